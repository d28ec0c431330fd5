//go:build unix

package crashtest

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk"
)

const newerFormatError = "a newer one may have written it"

// releaseBotPath returns the path of a bot that was built at the latest release.
func releaseBotPath(t *testing.T) string {
	t.Helper()
	path := os.Getenv("BRIDLE_RELEASE_BOT")
	if path == "" {
		t.Skip("BRIDLE_RELEASE_BOT is not set")
	}
	return path
}

func (a *account) startReleaseBot(path string) *bot {
	a.t.Helper()
	b := spawnExecutable(a.t, path)
	b.mustCall("Open", a.setup)
	return b
}

func TestUpgradeFromTheLatestRelease(t *testing.T) {
	t.Parallel()
	path := releaseBotPath(t)

	t.Run("positions, orders and ids carry over", func(t *testing.T) {
		t.Parallel()
		runOnBothStores(t, func(t *testing.T, a *account) {
			a.setup.MaxPosition = 350
			old := a.startReleaseBot(path)
			filled := old.mustCall("Place", immediateEntry.withID("filled"))
			resting := old.mustCall("Place", restingEntry.withID("resting"))
			old.mustCall("SetStop", Order{Symbol: "ETH", Stop: 1900})
			old.mustCall("Close", nil)

			b := a.startBot()
			assert.Equal(t, filled, b.call("Place", immediateEntry.withID("filled")))
			assert.Equal(t, resting, b.call("Place", restingEntry.withID("resting")))
			b.mustCall("Place", restingEntry) // the store is not taken for a foreign one
			assert.Equal(t, bridle.PositionTooLarge, b.call("Place", restingEntry).Code)

			a.cancelStops("ETH")
			a.waitUntil(settleTimeout, a.checkStopCoverage)
			assert.Equal(t, "1900", a.armedStops("ETH")[0].Trigger.String())
			b.mustCall("ClosePosition", "ETH")
			a.waitUntil(settleTimeout, a.checkFlat)
			a.waitUntil(settleTimeout, a.checkFillsLoggedOnce)
		})
	})

	t.Run("a halt carries over", func(t *testing.T) {
		t.Parallel()
		runOnBothStores(t, func(t *testing.T, a *account) {
			old := a.startReleaseBot(path)
			old.mustCall("Place", immediateEntry)
			old.mustCall("Kill", risk.Pause)
			old.kill()

			b := a.startBot()
			assert.Equal(t, bridle.KillSwitchActive, b.call("Place", restingEntry).Code)
			require.NoError(t, a.checkStopCoverage())
			b.mustCall("Resume", nil)
			b.mustCall("Place", restingEntry)
		})
	})

	t.Run("an old process stops", func(t *testing.T) {
		t.Parallel()
		runOnBothStores(t, func(t *testing.T, a *account) {
			old := a.startReleaseBot(path)
			old.mustCall("Place", immediateEntry)
			a.startBot()

			r := old.call("Place", restingEntry)
			assert.Equal(t, bridle.StoreUnavailable, r.Code)
			assert.Contains(t, r.Error, newerFormatError)
			assert.Contains(t, spawnExecutable(t, path).call("Open", a.setup).Error, newerFormatError)
			old.mustCall("ClosePosition", "ETH")
			assert.Empty(t, a.Positions())
		})
	})
}
