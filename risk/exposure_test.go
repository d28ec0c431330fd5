package risk_test

import (
	"testing"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk"
)

// Promise 2: caps hold in the worst case.

// maxOrderNotional returns what the position cap leaves for an order on side.
func (f *fixture) maxOrderNotional(side bridle.Side) float64 {
	f.t.Helper()
	o := buy("ETH", 100, 2000, 1999)
	if side == bridle.Sell {
		o = sell("ETH", 100, 2000, 2001)
	}
	return f.requireRefused(bridle.PositionTooLarge, o).MaxSizeUSD.InexactFloat64()
}

func TestExposureIsThePositionPlusRestingOrders(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.enter(buy("ETH", 1, 2000, 1900))
		resting := f.place(buy("ETH", 1, 1950, 1900))
		f.Equal(1050.0, f.maxOrderNotional(bridle.Buy))
		f.requireDecimal(1050, f.gate.Status().Positions[0].Headroom)

		f.market.PrintTrade("ETH", n(0.4), n(1949))
		f.Equal(1030.0, f.maxOrderNotional(bridle.Buy), "what filled is valued at the mark, and only once")
		_, err := f.gate.Cancel(f.ctx, "", resting.OrderID)
		f.NoError(err)
		f.wait(3 * time.Second)
		f.Equal(2200.0, f.maxOrderNotional(bridle.Buy))
	})
}

func TestOrdersAreNotNettedAgainstTheOppositeSide(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.enter(buy("ETH", 2, 2000, 1950))
		f.Equal(5000.0, f.maxOrderNotional(bridle.Sell))
		f.place(sell("ETH", 2, 2100, 2150))
		f.Equal(800.0, f.maxOrderNotional(bridle.Sell))
		f.Equal(1000.0, f.maxOrderNotional(bridle.Buy))
		f.place(reduceOnly(sell("ETH", 2, 2200, 0)))
		f.Equal(800.0, f.maxOrderNotional(bridle.Sell), "a reduce-only order adds nothing")
	})
}

func TestAnOrderInFlightCounts(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		var room float64
		f.venue.setFaults(faults{send: func(a bridle.Action, send sendFunc) ([]bridle.OrderState, error) {
			room = f.maxOrderNotional(bridle.Buy)
			return send(a)
		}})
		f.place(buy("ETH", 2, 2000, 1950))
		f.Equal(1000.0, room)
	})
}

func TestExternalOrdersCount(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.sendExternalTicket(bridle.Ticket{Symbol: "ETH", Side: bridle.Buy, Size: n(2), Price: n(1500), TimeInForce: bridle.GoodTillCancel})
		f.Equal(2000.0, f.maxOrderNotional(bridle.Buy))
	})
}

func TestOnlyAnImmediateOrderWithinThePositionIsAnExit(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.enter(buy("ETH", 1, 2000, 1900))
		f.requireRefused(bridle.NoStopLoss, sell("ETH", 0.5, 2100, 0))
		f.requireRefused(bridle.NoStopLoss, sell("ETH", 1.0001, 0, 0))
		f.requireDecimal(5000.2, f.requireRefused(bridle.PositionTooLarge, sell("ETH", 2.5001, 0, 2050)).Got, "a flip counts whole")

		result := f.place(withCrossLeverage(2, sell("ETH", 1, 0, 2050)))
		f.True(result.Order.ReduceOnly)
		action := f.venue.sentActions()[1]
		f.Len(action.Tickets, 1, "an exit carries no stop")
		f.True(action.Tickets[0].ReduceOnly)
		leverage, err := f.account.Leverage(f.ctx, "ETH")
		f.NoError(err)
		f.Equal(20, leverage.Multiple, "an exit sets no leverage")
		f.wait(protectionDeadline)
		f.requirePosition("ETH", 0)
	})
}

func TestAFlipEndsWithOnlyTheNewStop(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.enter(buy("ETH", 1, 2000, 1900))
		f.enter(sell("ETH", 1.5, 2000, 2100))
		f.wait(protectionDeadline)
		f.requireDecimal(-0.5, f.gate.Position("ETH").Size)
		stops := f.openOrders("ETH", bridle.StopLoss)
		f.Len(stops, 1)
		f.Equal(bridle.Buy, stops[0].Side)
		f.setPrice("ETH", 2100)
		f.wait(protectionDeadline)
		f.requirePosition("ETH", 0)
	})
}

func TestASellIsValuedAtTheHigherOfItsLimitAndTheMarket(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.requireDecimal(5100, f.requireRefused(bridle.PositionTooLarge, sell("ETH", 2.55, 1950, 2010)).Got)
		f.requireDecimal(5250, f.requireRefused(bridle.PositionTooLarge, sell("ETH", 2.5, 2100, 2110)).Got)
		f.requireDecimal(1, f.requireAdmitted(withNotional(n(2000), sell("ETH", 0, 1950, 2010))).Order.Size)

		f.place(sell("ETH", 1, 2100, 2300))
		f.market.SetMark("ETH", n(2200))
		f.requireDecimal(2200+4400, f.requireRefused(bridle.PositionTooLarge, sell("ETH", 2, 2200, 2210)).Got, "a resting one too")
	})
}

func TestAMovePastACapClosesNothing(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.enter(buy("ETH", 2.5, 2000, 1900))
		f.setPrice("ETH", 3000)
		f.wait(time.Minute)
		f.requirePosition("ETH", 2.5, "2.5@1900")
		f.requireDecimal(0, f.requireRefused(bridle.PositionTooLarge, buy("ETH", 0.01, 3000, 2990)).MaxSizeUSD)
	})
}

func TestAFillCountsBeforeItsEventArrives(t *testing.T) {
	runScenario(t, scenario{lossy: true}, func(f *fixture) {
		f.venue.setFaults(faults{drop: isAccountEvent, snapshot: failSnapshot})
		f.enter(buy("ETH", 2, 2000, 1950))
		f.Equal(1000.0, f.maxOrderNotional(bridle.Buy))
		f.requireDecimal(2, f.gate.Position("ETH").Size)
		f.venue.setFaults(faults{})
		f.wait(protectionDeadline)
		f.Equal(1000.0, f.maxOrderNotional(bridle.Buy), "and once after it has")
	})
}

func TestGatesOnOneStoreShareTheCaps(t *testing.T) {
	s := withLimits(risk.Limits{MaxOrdersPerMinute: 3, MaxDailySpend: n(6000)})
	runScenario(t, s.inModes(storeModes), func(f *fixture) {
		other := f.openPeer()
		f.place(buy("ETH", 2, 2000, 1800))
		other.Equal(1000.0, other.maxOrderNotional(bridle.Buy))
		other.requireDecimal(1000, other.requireRefused(bridle.LossBudgetExceeded, buy("SOL", 20, 100, 90)).MaxSizeUSD)
		other.requireDecimal(2000, other.requireRefused(bridle.DailySpendExceeded, buy("SOL", 30, 100, 99)).MaxSizeUSD)
		other.place(smallEntry)
		other.place(smallEntry)
		f.requireRefused(bridle.RateLimited, smallEntry)
	})
}

func TestAGateWhoseStreamLagsDoesNotUndercount(t *testing.T) {
	runScenario(t, scenario{lossy: true, modes: storeModes}, func(f *fixture) {
		lagging := f.openPeer()
		lagging.venue.setFaults(faults{drop: isAccountEvent, snapshot: failSnapshot})
		f.enter(buy("ETH", 2, 2000, 1950))
		f.wait(2 * time.Second)
		lagging.Equal(1000.0, lagging.maxOrderNotional(bridle.Buy))
	})
}

func TestEachGateChecksItsOwnLimits(t *testing.T) {
	runScenario(t, scenario{modes: storeModes}, func(f *fixture) {
		f.config.Limits.MaxPosition = n(3000)
		strict := f.openPeer()
		f.place(buy("ETH", 1, 2000, 1950))
		strict.Equal(1000.0, strict.maxOrderNotional(bridle.Buy))
		f.Equal(3000.0, f.maxOrderNotional(bridle.Buy))
	})
}

func TestABatchCountsItsEarlierOrders(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		o := buy("ETH", 1, 1900, 1890)
		results, err := f.gate.PlaceBatch(f.ctx, []bridle.Order{o, o, o, smallEntry})
		f.ErrorIs(err, bridle.PositionTooLarge)
		f.ErrorIs(results[2].Err, bridle.PositionTooLarge)
		f.NoError(results[3].Err)
		f.requireRestingOrders("ETH", "1@1900", "1@1900")
		f.requireRestingOrders("SOL", "1@99")
	})
}
