//go:build unix

package crashtest

import (
	"database/sql"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/hyperliquid/hyperliquidtest"
	"github.com/bridle-go/bridle/internal/pgtest"
	"github.com/bridle-go/bridle/risk"
)

// runOnBothOutages gives a test a store that it can make unavailable: a file that is moved, or a server that crashes.
func runOnBothOutages(t *testing.T, test func(t *testing.T, a *account, stopStore, startStore func())) {
	t.Helper()
	t.Run("sqlite", func(t *testing.T) {
		t.Parallel()
		path := newSQLitePath(t)
		test(t, newAccount(t, path),
			func() { require.NoError(t, os.Rename(path, path+".away")) },
			func() { require.NoError(t, os.Rename(path+".away", path)) })
	})
	t.Run("postgres", func(t *testing.T) {
		t.Parallel()
		server := pgtest.NewServer(t)
		test(t, newAccount(t, server.URL), server.Stop, server.Start)
	})
}

// waitForEntry waits for a bot to trade again by itself.
func (a *account) waitForEntry(b *bot, o Order) {
	a.t.Helper()
	a.waitUntil(settleTimeout, func() error {
		r := b.call("Place", o)
		return errorUnless(r.Error == "", "an entry got %+v", r)
	})
}

func TestEachBotRepairsOnlyItsOwnStopsDuringAStoreOutage(t *testing.T) {
	t.Parallel()
	runOnBothOutages(t, func(t *testing.T, a *account, stopStore, startStore func()) {
		bots := a.startBots()
		for i, b := range bots {
			o := immediateEntry
			o.Stop += float64(10 * i)
			b.mustCall("Place", o)
		}
		time.Sleep(quiescenceDelay)
		stopStore()
		time.Sleep(leaseDuration - 2*time.Second) // the leader has released its lease

		a.cancelStops("ETH")
		a.waitUntil(protectionTimeout, a.checkStopCoverage)
		time.Sleep(quiescenceDelay)
		for i, b := range bots {
			assert.Equal(t, 1, b.countRepairs(), "repairs by bot %d", i)
			assert.Equal(t, 1, b.countEvents(risk.RepairEvent, "placed a stop at "+bridle.Num(1800+10*i).String()), "repairs by bot %d of its own", i)
		}
		assert.Len(t, a.armedStops("ETH"), botCount)

		startStore()
		a.waitForEntry(bots[0], restingEntry)
		time.Sleep(quiescenceDelay)
		assert.NoError(t, a.checkStopCoverage())
		assert.Len(t, a.armedStops("ETH"), botCount)
	})
}

func TestTwoBotsThatRepairedOneStopDoNotCancelBoth(t *testing.T) {
	t.Parallel()
	a := newAccount(t, newSQLitePath(t))
	bots := botGroup{a.startBot(), a.startBot()}
	bots[0].mustCall("Place", immediateEntry)
	time.Sleep(quiescenceDelay)
	require.NoError(t, os.Rename(a.setup.Store, a.setup.Store+".away"))

	// The first repair is so slow that the other bot repairs too, and their cancels overlap.
	const slowCancel = 2500 * time.Millisecond
	a.exchange.Inject(hyperliquidtest.Fault{On: "order", Delay: 5 * time.Second})
	a.cancelStops("ETH")
	a.waitUntil(protectionTimeout, a.checkStopCoverage)
	a.exchange.Inject(hyperliquidtest.Fault{On: "cancel", Delay: slowCancel, Times: hyperliquidtest.Forever})
	a.waitUntil(settleTimeout, func() error { return errorUnless(a.exchange.Count("cancel") > 0, "the spare stop is still there") })
	time.Sleep(slowCancel)

	assert.Len(t, a.armedStops("ETH"), 1)
	assert.Equal(t, 2, bots[0].countRepairs()+bots[1].countRepairs(), "a third repair means that the position was left unprotected")
}

func TestStoreOutageDuringTrading(t *testing.T) {
	t.Parallel()
	runOnBothOutages(t, func(t *testing.T, a *account, stopStore, startStore func()) {
		const capacity = 50
		a.setup.MaxPosition = 100*capacity + 50
		bots := a.startBots()
		short := Order{Symbol: "SOL", Side: bridle.Sell, Size: 3, Stop: 110}
		bots[0].mustCall("Place", short)
		first := bots[1].mustCall("Place", restingEntry)
		// An entry has each bot read the store, and so learn the short's stop.
		require.Equal(t, map[string]int{"": botCount}, bots.placeConcurrently(restingEntry))

		var confirmed atomic.Int64
		var trading sync.WaitGroup
		trading.Go(func() {
			bots.runConcurrently(func(_ int, b *bot) {
				r := b.call("Place", restingEntry)
				for ; r.Error == ""; r = b.call("Place", restingEntry) {
					confirmed.Add(1)
					time.Sleep(150 * time.Millisecond)
				}
				assert.Contains(t, []bridle.Code{bridle.StoreUnavailable, bridle.PositionTooLarge}, r.Code, r.Error)
			})
		})
		a.waitUntil(settleTimeout, func() error { return errorUnless(confirmed.Load() > 0, "nothing is traded") })
		stopStore()
		trading.Wait()

		// Every kind of exit works, from bots that did not send the entry.
		bots[2].mustCall("Cancel", first.OrderID)
		assert.Equal(t, map[string]int{string(bridle.StoreUnavailable): botCount}, bots.placeConcurrently(Order{Symbol: "SOL", Side: bridle.Sell, Size: 1, Stop: 110}))
		bots[3].mustCall("SetStop", Order{Symbol: "SOL", Stop: 105})
		bots[4].mustCall("Place", Order{Symbol: "SOL", Side: bridle.Buy, Size: 1, ReduceOnly: true})
		bots[5].mustCall("ClosePosition", "SOL")
		assert.True(t, a.Position("SOL").Size.IsZero())
		assert.Len(t, filterEntries(a.Orders()), botCount+int(confirmed.Load()))

		startStore()
		for _, b := range bots {
			a.waitForEntry(b, Order{Symbol: "SOL", Side: bridle.Sell, Size: 1, Price: 110, Stop: 120})
		}
		// Reservations with an unconfirmed commit are released, and none is lost.
		a.waitUntil(settleTimeout, func() error {
			outcomes := bots.placeConcurrently(restingEntry)
			return errorUnless(len(filterEntries(a.Orders())) >= capacity+botCount, "capacity is left, and entries get %v", outcomes)
		})
		assert.Equal(t, map[string]int{string(bridle.PositionTooLarge): botCount}, bots.placeConcurrently(restingEntry))
		assert.Len(t, filterEntries(a.Orders()), capacity+botCount)
		store := a.openStore()
		a.waitUntil(settleTimeout, func() error { return a.checkReservations(store) })
		a.waitUntil(settleTimeout, a.checkFillsLoggedOnce)
	})
}

// A store that hangs is worse than one that fails, since whatever waits for it hangs too.
func TestAHungStoreBlocksNoExitOrRepair(t *testing.T) {
	t.Parallel()
	a := newAccount(t, newSQLitePath(t))
	bots := botGroup{a.startBot(), a.startBot()}
	bots[1].mustCall("Place", immediateEntry)

	db, err := sql.Open("sqlite", a.setup.Store+"?_txlock=immediate&_pragma=busy_timeout(30000)")
	require.NoError(t, err)
	defer db.Close()
	lock, err := db.Begin()
	require.NoError(t, err)
	defer lock.Rollback()

	var entering sync.WaitGroup
	entering.Go(func() {
		assert.Equal(t, map[string]int{string(bridle.StoreUnavailable): 2}, bots.placeConcurrently(restingEntry))
	})
	defer entering.Wait()
	a.cancelStops("ETH")
	a.waitUntil(protectionTimeout, a.checkStopCoverage)
	bots[0].mustCall("ClosePosition", "ETH")
	assert.Empty(t, a.Positions())
}
