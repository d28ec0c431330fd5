//go:build unix

package crashtest

import (
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/risk"
)

// quiescenceDelay is long enough for every bot to run its background tasks several times.
const quiescenceDelay = time.Second

func TestTheKillSwitchInOneBotStopsAll(t *testing.T) {
	t.Parallel()
	runOnBothStores(t, func(t *testing.T, a *account) {
		t.Parallel()
		bots := a.startBots()
		stopped, passed := map[string]int{string(bridle.KillSwitchActive): botCount}, map[string]int{"": 2 * botCount}
		require.Equal(t, passed, bots.placeConcurrently(restingEntry, immediateEntry))

		bots[3].mustCall("Kill", risk.Pause)
		assert.Equal(t, stopped, bots.placeConcurrently(immediateEntry), "from the moment that Kill returns")
		a.waitUntil(settleTimeout, func() error { return errorUnless(len(filterEntries(a.Orders())) == 0, "entries still rest") })
		assert.Equal(t, "0.4", a.Position("ETH").Size.String())
		assert.NoError(t, a.checkStopCoverage())

		bots[3].kill()
		bots[3] = a.startBot()
		assert.Equal(t, stopped, bots.placeConcurrently(immediateEntry))
		bots[5].mustCall("Resume", nil)
		assert.Equal(t, passed, bots.placeConcurrently(restingEntry, immediateEntry))

		require.NoError(t, risk.Kill(t.Context(), a.openStore(), risk.Flatten, "the owner has no gate running"))
		assert.Equal(t, stopped, bots.placeConcurrently(immediateEntry))
		a.waitUntil(settleTimeout, a.checkFlat)
		a.waitUntil(settleTimeout, a.checkFillsLoggedOnce)
		a.waitUntil(settleTimeout, func() error {
			kills := a.readRecords(decisionlog.Filter{Tool: decisionlog.Kill})
			return errorUnless(len(kills) == 2, "the log has %d kills", len(kills))
		})
		assert.Len(t, filterEntries(a.AllOrders()), 4*botCount)
	})
}

// findRepairingBots cancels the stops of the position in ETH, and returns the bots that replace one.
func (a *account) findRepairingBots(bots botGroup) (repairers botGroup) {
	a.t.Helper()
	before := map[*bot]int{}
	for _, b := range bots {
		before[b] = b.countRepairs()
	}
	a.cancelStops("ETH")
	a.waitUntil(protectionTimeout, a.checkStopCoverage)
	time.Sleep(quiescenceDelay)
	for _, b := range bots {
		if b.countRepairs() > before[b] {
			repairers = append(repairers, b)
		}
	}
	return repairers
}

func TestOneBotAtATimeRepairsAndLogs(t *testing.T) {
	t.Parallel()
	for name, signal := range map[string]syscall.Signal{"killed": syscall.SIGKILL, "frozen": syscall.SIGSTOP} {
		t.Run("the leader is "+name, func(t *testing.T) {
			t.Parallel()
			runOnBothStores(t, func(t *testing.T, a *account) {
				t.Parallel()
				bots := a.startBots()
				bots[0].mustCall("Place", immediateEntry)
				first := a.findRepairingBots(bots)
				require.Len(t, first, 1)

				leader := first[0]
				require.NoError(t, leader.cmd.Process.Signal(signal))
				t.Cleanup(leader.kill)
				a.Trade("ETH", bridle.Sell, bridle.Num(0.01))
				others := bots.without(leader)
				assert.LessOrEqual(t, len(a.findRepairingBots(others)), 2, "only the standby and the next leader may both repair")
				a.waitUntil(settleTimeout, a.checkFillsLoggedOnce)
				assert.Len(t, a.findRepairingBots(others), 1, "once the lease has passed on")

				// A frozen leader resumes with stale state and an expired lease.
				_ = leader.cmd.Process.Signal(syscall.SIGCONT)
				time.Sleep(quiescenceDelay)
				assert.Len(t, a.armedStops("ETH"), 1)
				a.exchange.SetPrice("ETH", bridle.Num(1790))
				a.waitUntil(settleTimeout, a.checkFillsLoggedOnce)
				time.Sleep(quiescenceDelay)
				assert.NoError(t, a.checkFillsLoggedOnce())
				assert.NoError(t, a.checkFlat())
			})
		})
	}
}
