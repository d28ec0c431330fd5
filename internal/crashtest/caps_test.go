//go:build unix

package crashtest

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/hyperliquid/hyperliquidtest"
)

// placeConcurrently has every bot place orders, all at once, and counts the replies by refusal code or error.
func (f botGroup) placeConcurrently(orders ...Order) map[string]int {
	var mu sync.Mutex
	outcomes := map[string]int{}
	f.runConcurrently(func(i int, b *bot) {
		for n := range orders {
			r := b.call("Place", orders[(i+n)%len(orders)])
			if r.Code != "" {
				r.Error = string(r.Code)
			}
			mu.Lock()
			outcomes[r.Error]++
			mu.Unlock()
		}
	})
	return outcomes
}

// committedAmounts returns the notional of the account's entries, and their loss at their stops before fees.
func (a *account) committedAmounts() (value, loss decimal.Decimal) {
	for _, o := range filterEntries(a.Orders()) {
		value = value.Add(o.Size.Mul(o.Price))
	}
	for _, p := range a.Positions() {
		value = value.Add(p.Value())
	}
	loss = value
	for _, o := range a.Orders() {
		if o.Kind == bridle.StopLoss {
			loss = loss.Sub(o.Size.Mul(o.Trigger))
		}
	}
	return value, loss
}

func TestEightBotsCannotJointlyExceedACap(t *testing.T) {
	t.Parallel()
	// Each cap admits 12 entries, which have a notional of $100 and lose $10 at their stop.
	for code, limit := range map[bridle.Code]func(*Setup){
		bridle.PositionTooLarge:   func(s *Setup) { s.MaxPosition = 1250 },
		bridle.DailySpendExceeded: func(s *Setup) { s.MaxDailySpend = 1250 },
		bridle.LossBudgetExceeded: func(s *Setup) { s.MaxDailyLoss = 127 },
	} {
		t.Run(string(code), func(t *testing.T) {
			runOnBothStores(t, func(t *testing.T, a *account) {
				limit(&a.setup)
				bots := a.startBots()
				// With the streams muted, a bot sees the others' orders only through the store.
				a.exchange.SetStreamFault(hyperliquidtest.StreamFault{Channels: []string{"userFills", "orderUpdates"}, Mute: true})

				outcomes := bots.placeConcurrently(restingEntry, immediateEntry, restingEntry, immediateEntry)
				assert.Equal(t, map[string]int{"": 12, string(code): 4*botCount - 12}, outcomes)
				value, loss := a.committedAmounts()
				assert.Equal(t, "1200 120", value.Round(0).String()+" "+loss.Round(0).String())

				bots.runConcurrently(func(_ int, b *bot) { b.kill() })
				assert.Equal(t, code, a.startBot().call("Place", restingEntry).Code, "after every bot has crashed")
			})
		})
	}
}

func TestEachBotChecksItsOwnLimitAgainstAllReservations(t *testing.T) {
	t.Parallel()
	runOnBothStores(t, func(t *testing.T, a *account) {
		a.setup.MaxPosition = 250
		strict := a.startBot()
		a.setup.MaxPosition = 450
		lenient := a.startBot()

		strict.mustCall("Place", restingEntry)
		lenient.mustCall("Place", restingEntry)
		assert.Equal(t, bridle.PositionTooLarge, strict.call("Place", restingEntry).Code)
		assert.Equal(t, map[string]int{"": 2, string(bridle.PositionTooLarge): 1}, botGroup{lenient}.placeConcurrently(restingEntry, restingEntry, restingEntry))
		assert.Len(t, filterEntries(a.Orders()), 4)
	})
}

func TestOneClientIDFromEightBotsIsOneOrder(t *testing.T) {
	t.Parallel()
	runOnBothStores(t, func(t *testing.T, a *account) {
		bots := a.startBots()
		const rounds = 5
		for round := range rounds {
			var id atomic.Int64
			bots.runConcurrently(func(_ int, b *bot) {
				r := b.call("Place", immediateEntry.withID("signal %d", round))
				for deadline := time.Now().Add(settleTimeout); r.Unknown && time.Now().Before(deadline); {
					r = b.call("Place", immediateEntry.withID("signal %d", round)) // another bot is still sending it
				}
				id.CompareAndSwap(0, r.OrderID)
				assert.Equal(t, Reply{OrderID: id.Load()}, r)
			})
		}
		assert.Len(t, filterEntries(a.AllOrders()), rounds)
		a.waitUntil(settleTimeout, a.checkFillsLoggedOnce)
	})
}
