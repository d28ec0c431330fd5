package risk_test

import (
	"testing"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/stoploss"
)

func TestASaleThatWasNeverStoredIsNotRepeatedWithTheOwnersTokens(t *testing.T) {
	s := withPools(risk.Limits{}).inModes(storeModes)
	s.beforeOpen = func(f *fixture) { f.buyTokensExternally(5000) }
	runScenario(t, s, func(f *fixture) {
		f.swap(newPurchase(1000))
		f.wait(5 * time.Second)
		f.store.failing.Store(true)
		f.swap(sellAll)
		f.crash(nil)

		f.Error(errorOf(f.gate.Swap(f.ctx, sellAll)))
		f.requireTokenBalance(5000)
	})
}

func TestTheGatesTokensCanBeSoldAfterTheOwnerSellsTheirOwn(t *testing.T) {
	s := withPools(risk.Limits{})
	s.beforeOpen = func(f *fixture) { f.buyTokensExternally(5000) }
	runScenario(t, s, func(f *fixture) {
		f.swap(newPurchase(1000))
		f.NoError(errorOf(f.account.Swap(f.ctx, bridle.SwapTicket{Token: pepe, Side: bridle.Sell, In: n(3000)})))
		f.wait(time.Minute)
		f.swap(sellAll)
		f.requireTokenBalance(2000)
	})
}

func TestALotWhoseEntryRowIsLostGetsAStop(t *testing.T) {
	runScenario(t, scenario{modes: storeModes}, func(f *fixture) {
		f.enter(buy("ETH", 1, 2000, 1950))
		f.crash(func() {
			f.cancelStopsExternally("ETH")
			f.wait(time.Minute)
			f.store.Store = risk.NewMemoryStore()
		})
		f.wait(protectionDeadline)
		f.requirePosition("ETH", 1, "1@1900")
	})
}

func TestTheGatesOwnCloseSweepsTheVisibleBookInOneOrder(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.enter(buy("ETH", 1, 2000, 1900))
		f.market.SetMarket(bridle.Book{
			Symbol: "ETH",
			Bids:   []bridle.Level{{Price: n(1999.9), Size: n(0.1)}, {Price: n(1980), Size: n(100)}},
			Asks:   []bridle.Level{{Price: n(2000.1), Size: n(100)}},
		}, n(2000))
		f.NoError(f.gate.Kill(f.ctx, risk.Flatten, "a test"))
		f.wait(time.Second)
		f.requirePosition("ETH", 0)
		f.Len(f.logRecords(decisionlog.ClosePosition), 1)
	})
}

func TestAClientIDThatAPeerUsedAMomentAgoIsNotSentAgain(t *testing.T) {
	runScenario(t, scenario{modes: storeModes}, func(f *fixture) {
		peer := f.openPeer()
		peer.venue.setFaults(faults{drop: func(bridle.Event) bool { return true }})
		order := withClientID("once", buy("ETH", 0.5, 1990, 1950))
		first := f.place(order)
		f.wait(time.Millisecond)
		f.Equal(first.OrderID, peer.place(order).OrderID)
		f.Len(f.openOrders("ETH", bridle.LimitOrder), 1)
	})
}

// setThinBids sets the mark of ETH, with only size on the bid within 20% of it.
func (f *fixture) setThinBids(mark, size float64) {
	f.market.SetMarket(bridle.Book{
		Symbol: "ETH",
		Bids:   []bridle.Level{{Price: n(mark - 1), Size: n(size)}, {Price: n(1000), Size: n(100)}},
		Asks:   []bridle.Level{{Price: n(mark + 1), Size: n(100)}},
	}, n(mark))
}

func TestTheRemainderOfAFiredTakeProfitIsClosed(t *testing.T) {
	for _, laterPrice := range []float64{2050, 2150} {
		runScenario(t, scenario{}, func(f *fixture) {
			f.enter(withTakeProfit(2100, buy("ETH", 1, 2000, 1950)))
			f.enter(buy("ETH", 0.5, 2000, 1900))
			f.setThinBids(2101, 0.3)
			f.wait(2 * time.Second)
			f.setPrice("ETH", laterPrice)
			f.wait(protectionDeadline)
			f.requirePosition("ETH", 0.5, "0.5@1900")
		})
	}
}

func TestClosesIntoAnEmptyBookAreBackedOff(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.enter(buy("ETH", 1, 2000, 1950))
		f.setThinBids(1940, 0.01)
		f.wait(time.Minute)
		before := len(f.venue.sentActions())
		f.wait(time.Minute)
		f.InDelta(12, len(f.venue.sentActions())-before, 2, "one close every five seconds")

		f.setPrice("ETH", 1940)
		f.wait(protectionDeadline)
		f.requirePosition("ETH", 0)
	})
}

func TestASaleThatIsStoredLateIsNotCountedAsAWithdrawal(t *testing.T) {
	s := withPools(risk.Limits{}).inModes(storeModes)
	s.paper.Pools[0].Fee = bridle.Percent(1)
	runScenario(t, s, func(f *fixture) {
		seller := f.openPeer()
		f.swap(newPurchase(1000))
		f.wait(time.Minute)
		seller.store.failing.Store(true)
		seller.swap(sellAll)
		f.wait(2 * time.Minute)
		seller.store.failing.Store(false)
		f.wait(time.Minute)
		f.InDelta(f.venueEquity()-10_000, f.gate.Status().DayResult.InexactFloat64(), 0.01)
	})
}

func TestAnExternalStopIsNotBudgetedForTwoSizes(t *testing.T) {
	s := scenario{Config: risk.Config{ExitRules: []bridle.ExitRule{stoploss.Fixed{Distance: bridle.Percent(1)}}}}
	runScenario(t, s, func(f *fixture) {
		f.tradeExternally("ETH", 1, 2000)
		f.sendExternalTicket(bridle.Ticket{Symbol: "ETH", Side: bridle.Sell, Kind: bridle.StopLoss, Size: n(1), Trigger: n(1990), Price: n(1800), ReduceOnly: true})
		f.wait(protectionDeadline)
		f.enter(buy("ETH", 1, 2000, 1700))
		f.wait(protectionDeadline)
		f.requirePosition("ETH", 2, "1@1990", "1@1700")
		f.requireDecimal(500-10-300, f.gate.Status().LossBudget)
	})
}
