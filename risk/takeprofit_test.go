package risk_test

import (
	"testing"
	"time"

	"github.com/bridle-go/bridle"
)

func (f *fixture) setTakeProfit(level float64) {
	f.t.Helper()
	_, err := f.gate.SetTakeProfit(f.ctx, "ETH", n(level), "a test")
	f.NoError(err)
}

// requireTakeProfits checks the take-profits in ETH, after reconciliation has run.
func (f *fixture) requireTakeProfits(expected ...string) {
	f.t.Helper()
	f.wait(time.Minute)
	f.ElementsMatch(expected, f.orderLevels("ETH", bridle.TakeProfit), "the take-profits")
}

func TestAnExitLeavesTheOwnersTakeProfit(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.tradeExternally("ETH", 1, 2000)
		f.setTakeProfit(2300)
		f.setStop("ETH", 1950)
		f.enter(withTakeProfit(2100, buy("ETH", 1, 2000, 1900)))
		f.requireTakeProfits("1@2300", "1@2100")
		f.reducePosition(1)
		f.requireTakeProfits("1@2300")
		f.requirePosition("ETH", 1, "1@1950")
	})
}

func TestAnExitLeavesNoTriggerOnTheOwnersPosition(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.tradeExternally("ETH", 1, 2000)
		f.sendExternalTicket(bridle.Ticket{Symbol: "ETH", Side: bridle.Sell, Kind: bridle.StopLoss, Size: n(1), Trigger: n(1850), Price: n(1700), ReduceOnly: true})
		f.wait(protectionDeadline)
		f.enter(withTakeProfit(2100, buy("ETH", 1, 2000, 1900)))
		f.reducePosition(1)
		f.requireTakeProfits()
		f.requirePosition("ETH", 1, "1@1850")
	})
}

func TestAnExitLeavesTheTakeProfitOfAnExternalEntry(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		if f.mode == memoryMode { // with no store, a restart forgets what the entry asked for
			f.enter(withTakeProfit(2300, buy("ETH", 1, 2000, 1950)))
			f.restart(nil)
		} else {
			f.openPeer().enter(withTakeProfit(2300, buy("ETH", 1, 2000, 1950)))
		}
		f.wait(protectionDeadline)
		f.enter(withTakeProfit(2100, buy("ETH", 1, 2000, 1900)))
		f.reducePosition(1)
		f.requireTakeProfits("1@2300")
	})
}

func TestATakeProfitReportedLateDoesNotPassToTheNextEntry(t *testing.T) {
	runScenario(t, scenario{modes: storeModes}, func(f *fixture) {
		other := f.openPeer()
		f.enter(buy("ETH", 1, 2000, 1980))
		f.wait(protectionDeadline)
		other.store.failing.Store(true)
		other.setTakeProfit(2100)
		f.wait(time.Second)
		f.enter(withTakeProfit(2300, buy("ETH", 1, 2000, 1800)))
		f.setPrice("ETH", 1975)
		f.wait(protectionDeadline)
		other.store.failing.Store(false)
		f.requireTakeProfits("1@2300")
	})
}

func TestATakeProfitMovedExternallyStays(t *testing.T) {
	runScenario(t, scenario{modes: storeModes}, func(f *fixture) {
		f.enter(withTakeProfit(2100, buy("ETH", 1, 2000, 1900)))
		old := f.openOrders("ETH", bridle.TakeProfit)
		_, err := f.account.Cancel(f.ctx, old)
		f.NoError(err)
		old[0].Trigger = n(2200) // it keeps its Ref
		f.sendExternalTicket(old[0].Ticket)
		f.requireTakeProfits("1@2200")
		f.restart(nil)
		f.requireTakeProfits("1@2200")
	})
}

func TestTakeProfitsThatFiredWhileNoGateRanCloseTheirOwnEntries(t *testing.T) {
	for _, age := range []time.Duration{protectionDeadline, 27 * time.Hour} {
		runScenario(t, scenario{modes: []mode{sqliteMode}}, func(f *fixture) {
			f.enter(withTakeProfit(2020, buy("ETH", 0.5, 2000, 1950)))
			f.enter(withTakeProfit(2020, buy("ETH", 0.5, 2000, 1950)))
			f.enter(withTakeProfit(2300, buy("ETH", 0.5, 2000, 1800)))
			f.wait(age)
			f.restart(func() { f.setPrice("ETH", 2025) })
			f.requireTakeProfits("0.5@2300")
			f.requirePosition("ETH", 0.5, "0.5@1800")
		})
	}
}

func TestAPartlyFilledEntryGetsItsTakeProfitThoughTheFirstTryFails(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.place(withTakeProfit(2100, buy("ETH", 1, 1990, 1900)))
		f.setTopOfBook("ETH", bridle.Buy, 1989, 0.4)
		f.setPrice("ETH", 2000)
		f.wait(protectionDeadline)
		f.venue.setFaults(faults{send: func(bridle.Action, sendFunc) ([]bridle.OrderState, error) { return nil, bridle.ErrNotPlaced }})
		_, err := f.account.Cancel(f.ctx, f.openOrders("ETH", bridle.LimitOrder))
		f.NoError(err)
		f.wait(time.Second)
		f.venue.setFaults(faults{})
		f.requireTakeProfits("0.4@2100")
	})
}

func TestAFollowersPartlyFilledEntryGetsItsTakeProfit(t *testing.T) {
	runScenario(t, scenario{modes: storeModes}, func(f *fixture) {
		f.openPeer().enterPartially(0.4, withTakeProfit(2100, buy("ETH", 1, 2000, 1900)))
		f.requireTakeProfits("0.4@2100")
	})
}
