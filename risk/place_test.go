package risk_test

import (
	"reflect"
	"testing"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/exposure"
	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/stoploss"
)

func TestPlaceReportsTheOrderAsSent(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		result := f.place(withIsolatedLeverage(3, withNotional(n(1000), buy("eth", 0, 1250, 1200))))
		f.Equal("ETH", result.Order.Symbol)
		f.NotEmpty(result.Order.ClientID)
		f.Equal(bridle.GoodTillCancel, result.Order.TimeInForce)
		f.Equal(bridle.Open, result.Status)
		f.Equal(bridle.Dormant, result.Stop.Status)
		f.requireDecimal(0.8, result.Order.Size)
		f.requireDecimal(40, result.RiskUSD)
		leverage, err := f.account.Leverage(f.ctx, "ETH")
		f.NoError(err)
		f.Equal(bridle.Leverage{Multiple: 3, Isolated: true}, leverage)

		f.setPrice("ETH", 1240)
		result, err = f.gate.Resolve(f.ctx, result.Order.ClientID)
		f.NoError(err)
		f.Equal(bridle.Filled, result.Status)
		f.requireDecimal(1250, result.AvgPrice)
		f.requirePosition("ETH", 0.8, "0.8@1200")
	})
}

func TestARejectionIsNeitherARefusalNorUnknown(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		_, err := f.gate.Place(f.ctx, with(buy("ETH", 2, 1900, 1800), func(o *bridle.Order) { o.TimeInForce = bridle.Immediate }))
		var rejection *bridle.Rejection
		f.ErrorAs(err, &rejection)
		f.Equal(bridle.NoMatch, rejection.Cause)
		f.NotErrorIs(err, bridle.ErrRefused)
		f.NotErrorIs(err, bridle.ErrOutcomeUnknown)
		f.Equal(decisionlog.Rejected, f.lastRecord(decisionlog.PlaceOrder).Outcome.Kind)
		f.Equal(5000.0, f.maxOrderNotional(bridle.Buy))
	})
}

func TestPreviewChangesNothing(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		order := withClientID("a", withCrossLeverage(2, withNotional(n(4000), buy("ETH", 0, 0, 1900))))
		before := f.gate.Status()
		var preview risk.Result
		for range 20 {
			preview = f.requireAdmitted(order)
		}
		f.Equal(before, f.gate.Status())
		f.Empty(f.logRecords(""))
		f.Empty(f.venue.sentActions())
		result := f.place(order)
		f.Equal(result.Order, preview.Order)
		f.Equal(result.RiskUSD.String(), preview.RiskUSD.String())
	})
}

func TestABatchSendsItsExitsFirst(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.enter(buy("ETH", 2.5, 2000, 1900))
		results, err := f.gate.PlaceBatch(f.ctx, []bridle.Order{buy("ETH", 2, 1950, 1900), {}, sell("ETH", 2.5, 0, 0)})
		f.ErrorIs(err, bridle.InvalidOrder)
		f.NoError(results[0].Err)
		f.requireDecimal(2.5, results[2].Filled)
		f.requireRestingOrders("ETH", "2@1950")

		_, err = f.gate.PlaceBatch(f.ctx, make([]bridle.Order, risk.MaxBatch+1))
		f.ErrorContains(err, "at most 100")
		results, err = f.gate.PlaceBatch(f.ctx, nil)
		f.NoError(err)
		f.Empty(results)
	})
}

func TestReplace(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		old := f.place(buy("ETH", 2.5, 1950, 1900))
		next, err := f.gate.Replace(f.ctx, old.OrderID, buy("ETH", 2.5, 1960, 1900))
		f.NoError(err, "the old order does not count against the new")
		f.requireRestingOrders("ETH", "2.5@1960")

		_, err = f.gate.Replace(f.ctx, next.OrderID, buy("ETH", 3, 1960, 1900))
		f.requireRefusal(bridle.PositionTooLarge, err)
		f.requireRestingOrders("ETH", "2.5@1960")
		f.Equal(100.0, f.maxOrderNotional(bridle.Buy))

		f.venue.setFaults(faults{cancel: errDown})
		_, err = f.gate.Replace(f.ctx, next.OrderID, buy("ETH", 0.01, 1970, 1900))
		f.ErrorIs(err, bridle.ErrNotPlaced)
		f.NotErrorIs(err, bridle.ErrOutcomeUnknown)
		f.requireRestingOrders("ETH", "2.5@1960")

		f.venue.setFaults(faults{})
		_, err = f.gate.Replace(f.ctx, old.OrderID, smallEntry)
		f.ErrorIs(err, risk.ErrNoOrder)
		f.setPrice("ETH", 1950)
		_, err = f.gate.Replace(f.ctx, f.openOrders("ETH", bridle.StopLoss)[0].ID, smallEntry)
		f.requireRefusal(bridle.InvalidOrder, err)
		f.requireRestingOrders("SOL")
	})
}

func TestReplaceCountsWhatTheOldOrderFilledBeforeItsEvent(t *testing.T) {
	for _, filled := range []float64{1, 2.5} {
		runScenario(t, scenario{lossy: true}, func(f *fixture) {
			old := f.place(buy("ETH", 2.5, 1950, 1900))
			f.venue.setFaults(faults{drop: isAccountEvent})
			f.market.PrintTrade("ETH", n(filled), n(1949))
			_, err := f.gate.Replace(f.ctx, old.OrderID, buy("ETH", 2.5, 1960, 1900))
			f.Error(err)
			f.requireRestingOrders("ETH")
		})
	}
}

func TestReplaceBatch(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		bid, ask := f.place(buy("ETH", 2, 1990, 1950)), f.place(sell("ETH", 2, 2010, 2050))
		ids, orders := []int64{bid.OrderID, ask.OrderID, 0}, []bridle.Order{withClientID("b", buy("ETH", 2, 1991, 1950)), withClientID("a", sell("ETH", 2, 2009, 2050)), withClientID("s", smallEntry)}
		for range 2 {
			_, err := f.gate.ReplaceBatch(f.ctx, ids, orders)
			f.NoError(err)
			f.requireRestingOrders("ETH", "2@1991", "2@2009")
			f.requireRestingOrders("SOL", "1@99")
		}
		_, cancels := f.venue.requestCounts()
		f.Equal(1, cancels)
		_, err := f.gate.ReplaceBatch(f.ctx, ids[:1], orders)
		f.ErrorContains(err, "1 ids for 3 orders")
	})
}

func TestCancelReportsEachOrder(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		filled, a, b := f.enter(buy("ETH", 1, 2000, 1900)), f.place(smallEntry), f.place(smallEntry)
		result, err := f.gate.Cancel(f.ctx, "", a.OrderID, a.OrderID, filled.OrderID, 999)
		f.Equal([]int64{a.OrderID}, result.Canceled)
		f.ErrorIs(err, bridle.NotOpen)
		f.ErrorIs(err, risk.ErrNoOrder)

		f.venue.setFaults(faults{cancel: errDown})
		_, err = f.gate.Cancel(f.ctx, "", b.OrderID)
		f.ErrorIs(err, bridle.ErrOutcomeUnknown)
		f.wait(protectionDeadline)
		f.requireDecimal(99+2000, f.gate.Status().Spent, "it may still rest")
	})
}

func TestATriggerOnTheWrongSideIsRefused(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.enter(sell("ETH", 1, 2000, 2100))
		_, err := f.gate.SetStop(f.ctx, "ETH", n(2000), "why")
		f.requireRefusal(bridle.InvalidOrder, err)
		_, err = f.gate.SetTakeProfit(f.ctx, "ETH", n(2000), "why")
		f.requireRefusal(bridle.InvalidOrder, err)
		_, err = f.gate.SetStop(f.ctx, "ETH", n(2050), "")
		f.requireRefusal(bridle.InvalidOrder, err)
		f.requirePosition("ETH", -1, "1@2100")
	})
}

func TestStatusShowsPositionsWithTheirStops(t *testing.T) {
	runScenario(t, withLimits(risk.Limits{MaxTradeRiskOfEquity: bridle.Percent(2)}), func(f *fixture) {
		f.enter(withIsolatedLeverage(5, sell("SOL", 10, 100, 110)))
		f.enter(withCrossLeverage(4, buy("ETH", 1, 2000, 1900)))
		f.place(buy("BTC", 0.01, 90_000, 89_000))
		f.setPrice("SOL", 95)
		s := f.gate.Status()
		f.requireDecimal(10_050, s.Equity)
		f.requireDecimal(201, s.MaxTradeRisk)
		f.requireDecimal(500+50-150-100-10, s.LossBudget)
		f.Equal(9, s.OrdersRemaining)
		f.Len(s.Orders, 4)
		f.Len(s.Positions, 2)
		for i, expected := range f.venueSnapshot().Positions {
			actual := s.Positions[i]
			f.Equal(expected.Symbol, actual.Symbol)
			f.Equal(expected.Leverage, actual.Leverage)
			f.requireDecimal(expected.Margin.InexactFloat64(), actual.Margin)
			f.InDelta(expected.Liquidation.InexactFloat64(), actual.Liquidation.InexactFloat64(), 0.01)
			f.Len(actual.Stops, 1)
			f.requireDecimal(0, actual.Uncovered)
		}
	})
}

// Promise 1: nothing handed to a strategy can change a limit.
func TestAStrategyCannotChangeALimit(t *testing.T) {
	s := scenario{beforeOpen: func(f *fixture) {
		f.config.Limits.Symbols, f.config.Limits.Unmanaged = []string{"ETH"}, []string{"XRP"}
	}}
	runScenario(t, s, func(f *fixture) {
		trader := f.gate.Trader
		for _, name := range []string{"Kill", "Resume", "Close", "Log", "Record"} {
			f.False(reflect.ValueOf(trader).MethodByName(name).IsValid(), name)
		}
		_, canTrade := trader.MarketData().(bridle.Venue)
		f.False(canTrade)
		b, err := trader.MarketData().Book(f.ctx, "ETH")
		f.NoError(err)
		f.requireDecimal(2000, b.Mid())

		trader.Status().Limits.Symbols[0], f.config.Limits.Symbols[0] = "SOL", "SOL"
		f.requireRefused(bridle.SymbolNotAllowed, smallEntry)
		trader.Status().Limits.Unmanaged[0], f.config.Limits.Unmanaged[0] = "BTC", "BTC"
		f.tradeExternally("BTC", 0.01, 100_000)
		f.requireRefused(bridle.NoStopLoss, buy("ETH", 1, 2000, 1900))
		f.NoError(f.gate.Kill(f.ctx, risk.Pause, "a break"))
		trader.Status().Halts[0].Until = noon.Add(-time.Hour)
		f.requireRefused(bridle.KillSwitchActive, buy("ETH", 1, 2000, 1900))
	})
}

func TestAClosedGateDoesNothing(t *testing.T) {
	runScenario(t, withPools(risk.Limits{}), func(f *fixture) {
		g, ctx := f.gate, f.ctx
		f.NoError(g.Close())
		f.NoError(g.Close())
		second := func(_ any, err error) error { return err }
		for i, err := range []error{
			second(g.Place(ctx, smallEntry)), second(g.Preview(ctx, smallEntry)), second(g.PlaceBatch(ctx, []bridle.Order{smallEntry})),
			second(g.Replace(ctx, 1, smallEntry)), second(g.ReplaceBatch(ctx, []int64{1}, []bridle.Order{smallEntry})),
			second(g.Resolve(ctx, "a")), second(g.Cancel(ctx, "", 1)), second(g.ClosePosition(ctx, "ETH", "why")),
			second(g.SetStop(ctx, "ETH", n(1), "why")), second(g.TightenStop(ctx, "ETH", n(1), "why")),
			second(g.SetTakeProfit(ctx, "ETH", n(1), "why")), second(g.PreviewStop(ctx, "ETH", n(1))),
			second(g.Swap(ctx, newPurchase(10))), second(g.PreviewSwap(ctx, newPurchase(10))),
			g.Spend(ctx, n(1), "why", spendNothing), g.PreviewSpend(ctx, n(1)),
			g.Hold(ctx, "", "why"), g.Kill(ctx, risk.Pause, "why"), g.Resume(ctx, "why"),
		} {
			f.ErrorIs(err, risk.ErrClosed, "call %d", i)
		}
		for _, events := range []<-chan risk.Event{f.events, g.Events(ctx)} {
			_, open := <-events
			f.False(open)
		}
		f.Empty(f.venue.sentActions())
	})
}

func TestARuleMeasuresFromWhereTheOrderWillFill(t *testing.T) {
	s := scenario{Config: risk.Config{ExitRules: []bridle.ExitRule{stoploss.Fixed{Distance: bridle.Percent(2), TakeProfit: bridle.Percent(3)}}}}
	runScenario(t, s, func(f *fixture) {
		f.setTopOfBook("ETH", bridle.Buy, 2000, 1e6)
		for limit, expected := range map[float64][2]float64{1900: {1862, 1957}, 2030: {1960, 2060}, 2080: {1960, 0}} {
			order := f.requireAdmitted(buy("ETH", 1, limit, 0)).Order
			f.requireDecimal(expected[0], order.Stop)
			f.requireDecimal(expected[1], order.TakeProfit, "one short of the limit is left to the rule")
		}
	})
}

func TestAChainCapBindsOnPaperAsItDoesLive(t *testing.T) {
	runScenario(t, scenario{Config: risk.Config{Checks: []bridle.Check{exposure.Limits{Chains: map[string]decimal.Decimal{"hyperliquid": n(50)}}}}}, func(f *fixture) {
		f.requireRefused(exposure.TooLarge, smallEntry)
	})
}

func TestTheMinimumValueIsExplainedAtTheLimitThatFailsIt(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.enter(buy("ETH", 1, 2000, 1900))
		f.Contains(f.requireRefused(bridle.InvalidOrder, reduceOnly(sell("ETH", 0.005, 1900, 0))).Reason, "0.005 ETH at 1900 is worth $9.50")
	})
}
