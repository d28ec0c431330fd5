//go:build unix

package crashtest

import (
	"encoding/json"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/hyperliquid/hyperliquidtest"
	"github.com/bridle-go/bridle/risk"
)

// outcome is the effect of a call on the reservations.
type outcome string

const (
	admitted outcome = "admitted"
	refused  outcome = "refused"
	released outcome = "released"
)

// newCapModel models a cap of capacity equal reservations: an entry is refused if, and only if, it is full.
func newCapModel(capacity int) porcupine.Model {
	return porcupine.Model{
		Init: func() any { return 0 },
		Step: func(state, _, output any) (bool, any) {
			switch reserved := state.(int); output {
			case admitted:
				return reserved < capacity, reserved + 1
			case refused:
				return reserved == capacity, reserved
			default:
				return reserved > 0, reserved - 1
			}
		},
	}
}

// history is safe for concurrent use.
type history struct {
	start      time.Time
	mu         sync.Mutex
	operations []porcupine.Operation
}

func (h *history) add(client int, startTime time.Time, result outcome) {
	ended := time.Now()
	h.mu.Lock()
	defer h.mu.Unlock()
	h.operations = append(h.operations, porcupine.Operation{ClientId: client, Output: result, Call: int64(startTime.Sub(h.start)), Return: int64(ended.Sub(h.start))})
}

func (h *history) count(result outcome) (n int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, op := range h.operations {
		if op.Output == result {
			n++
		}
	}
	return n
}

func (a *account) isReserved(store risk.Store, id string) bool {
	stored, err := risk.Inspect(a.t.Context(), store)
	return !assert.NoError(a.t, err) || slices.ContainsFunc(stored.Holds, func(o bridle.Order) bool { return o.ClientID == id })
}

func TestReservationsAreLinearizable(t *testing.T) {
	t.Parallel()
	runOnBothStores(t, func(t *testing.T, a *account) {
		const capacity, minAdmitted = 4, 30
		a.setup.MaxPosition = 100*capacity + 50
		bots, store, h := a.startBots(), a.openStore(), &history{start: time.Now()}
		bots.runConcurrently(func(i int, b *bot) {
			for n := 0; h.count(admitted) < minAdmitted && assert.Less(t, time.Since(h.start), settleTimeout) && !t.Failed(); n++ {
				o, startTime := restingEntry.withID("%d/%d", i, n), time.Now()
				r := b.call("Place", o)
				if r.Code == bridle.PositionTooLarge {
					h.add(i, startTime, refused)
					time.Sleep(10 * time.Millisecond)
					continue
				}
				h.add(i, startTime, admitted)
				assert.Empty(t, r.Error)
				time.Sleep(time.Duration(3-(i*n)%4) * 50 * time.Millisecond)

				// A reservation outlasts the cancel's reply, until it is known that nothing filled first.
				startTime = time.Now()
				assert.Empty(t, b.call("Cancel", r.OrderID).Error)
				for a.isReserved(store, o.ID) && assert.Less(t, time.Since(startTime), settleTimeout, "%s is still reserved", o.ID) {
					time.Sleep(30 * time.Millisecond)
				}
				h.add(i, startTime, released)
			}
		})
		assert.Equal(t, porcupine.Ok, porcupine.CheckOperationsTimeout(newCapModel(capacity), h.operations, time.Minute))
		assert.Positive(t, h.count(refused), "the cap was never reached")
		assert.Len(t, filterEntries(a.AllOrders()), h.count(admitted))
		assert.NoError(t, a.checkFlat())
	})
}

func TestNoncesOnOneWalletDoNotCollide(t *testing.T) {
	t.Parallel()
	runOnBothStores(t, func(t *testing.T, a *account) {
		a.setup.Symbols = []string{"ETH"}
		bots := a.startBots()
		// A batch is admitted in one step, so its requests leave as fast as they can be signed.
		const ordersPerBot = 10
		bots.runConcurrently(func(_ int, b *bot) {
			assert.Empty(t, b.call("PlaceBatch", slices.Repeat([]Order{restingEntry}, ordersPerBot)).Error)
		})
		assert.Len(t, filterEntries(a.Orders()), ordersPerBot*botCount)

		used := map[int64]bool{}
		for _, r := range a.exchange.Requests() {
			if r.Action {
				var body struct{ Nonce int64 }
				require.NoError(t, json.Unmarshal([]byte(r.Body), &body))
				require.False(t, used[body.Nonce], "nonce %d was used twice", body.Nonce)
				used[body.Nonce] = true
			}
		}
	})
}

// killDuringSend kills a bot while its entry is at the exchange, which then runs it or loses it.
func (a *account) killDuringSend(b *bot, o Order, lost bool) {
	a.t.Helper()
	before := a.exchange.Count("order")
	a.exchange.Inject(hyperliquidtest.Fault{On: "order", Before: b.kill, LoseRequest: lost})
	require.True(a.t, b.call("Place", o).Unknown)
	a.waitUntil(settleTimeout, func() error {
		return errorUnless(a.exchange.Count("order") > before, "the exchange has not seen %s", o.ID)
	})
}

func TestPeersResolveADeadBotsReservations(t *testing.T) {
	t.Parallel()
	runOnBothStores(t, func(t *testing.T, a *account) {
		t.Parallel()
		a.setup.MaxPosition, a.setup.Expiry = 350, shortExpiry
		bots, store := a.startBots(), a.openStore()
		a.killDuringSend(bots[0], restingEntry.withID("rests"), false)
		a.killDuringSend(bots[1], immediateEntry.withID("fills"), false)
		sent := time.Now()
		a.killDuringSend(bots[2], restingEntry.withID("lost"), true)
		bots = bots[3:]

		a.waitForEntry(bots[0], restingEntry)
		assert.Greater(t, time.Since(sent), shortExpiry, "the reservation was released while its order could still run")
		assert.Equal(t, map[string]int{string(bridle.PositionTooLarge): len(bots)}, bots.placeConcurrently(restingEntry))
		// Once a bot knows that the id placed nothing, it treats a repeat as a new entry.
		a.waitUntil(settleTimeout, func() error {
			r := bots[1].call("Place", restingEntry.withID("lost"))
			return errorUnless(r.Code == bridle.PositionTooLarge, "the repeat got %+v", r)
		})
		bots[2].mustCall("Place", immediateEntry.withID("fills"))
		assert.Len(t, filterEntries(a.AllOrders()), 3)

		a.waitUntil(settleTimeout, func() error { return a.checkReservations(store) })
		var outcomes []string
		a.waitUntil(settleTimeout, func() error {
			outcomes = nil
			for _, r := range a.readRecords(decisionlog.Filter{Tool: decisionlog.Resolve}) {
				outcomes = append(outcomes, r.Request.ClientID+" "+r.Outcome.Kind)
			}
			return errorUnless(len(outcomes) >= 3, "the log has only the outcomes %q", outcomes)
		})
		assert.ElementsMatch(t, []string{"rests resting", "fills filled", "lost rejected"}, outcomes)
		assert.NoError(t, a.checkFillsLoggedOnce())
		assert.NoError(t, a.checkStopCoverage())
	})
}
