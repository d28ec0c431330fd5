package risk_test

import (
	"testing"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/paper"
	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/stoploss"
)

// newPair is $2,000 a side. Its stops would lose $800, which is over the daily limit.
func newPair(maxLoss float64) risk.Group {
	return risk.Group{Orders: []bridle.Order{buy("ETH", 1, 0, 1600), sell("SOL", 20, 0, 120)}, MaxLoss: n(maxLoss), Reason: "a pair"}
}

func (f *fixture) placeGroup(group risk.Group) risk.GroupResult {
	f.t.Helper()
	result, err := f.gate.PlaceGroup(f.ctx, group)
	f.NoError(err)
	f.wait(time.Second)
	return result
}

func (f *fixture) requirePairClosed() {
	f.t.Helper()
	f.wait(protectionDeadline)
	f.requirePosition("ETH", 0)
	f.requirePosition("SOL", 0)
	f.Empty(f.gate.Status().Groups)
}

func TestAGroupIsBudgetedAndClosedAtItsMaxLoss(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		before := f.venueEquity()
		result := f.placeGroup(newPair(100))
		f.requireDecimal(1, result.Fraction)
		f.requirePosition("ETH", 1, "1@1600")
		f.requirePosition("SOL", -20, "20@120")
		status := f.gate.Status()
		f.InDelta(400, status.LossBudget.InexactFloat64(), 2)
		f.Equal(result.ID, status.Groups[0].ID)
		f.InDelta(800, status.Groups[0].OfflineLoss.InexactFloat64(), 2)
		f.requireRefused(bridle.InvalidOrder, buy("ETH", 0.1, 2000, 1990))

		for step := 1.0; step <= 10; step++ { // the hedge holds through a fall of 10%
			f.setPrice("ETH", 2000-20*step)
			f.setPrice("SOL", 100-step)
			f.wait(time.Second)
		}
		f.requirePosition("ETH", 1, "1@1600")
		for price := 90.5; price < 100; price += 0.5 {
			f.setPrice("SOL", price)
			f.wait(time.Second)
		}
		f.requirePairClosed()
		f.InDelta(before-105, f.venueEquity(), 7)
	})
}

func TestAGroupIsAdmittedWholeOrNotAtAll(t *testing.T) {
	runScenario(t, withLimits(risk.Limits{MaxTradeRisk: n(600)}), func(f *fixture) {
		oversized, repeated, lone := newPair(100), newPair(100), newPair(100)
		oversized.Orders[1].Size, repeated.Orders[1], lone.Orders = n(60), repeated.Orders[0], lone.Orders[:1]
		for i, group := range []risk.Group{oversized, repeated, lone, newPair(0), newPair(550), newPair(700)} {
			code := []bridle.Code{bridle.PositionTooLarge, bridle.InvalidOrder, bridle.InvalidOrder, bridle.InvalidOrder, bridle.LossBudgetExceeded, bridle.TradeRiskTooLarge}[i]
			f.requireRefusal(code, errorOf(f.gate.PlaceGroup(f.ctx, group)))
		}
		f.Empty(f.venue.sentActions())
		f.Empty(f.gate.Status().Groups)
		f.requireDecimal(500, f.gate.Status().LossBudget)

		f.enter(buy("ETH", 0.1, 2000, 1990))
		f.requireRefusal(bridle.InvalidOrder, errorOf(f.gate.PlaceGroup(f.ctx, newPair(100))))
	})
}

func TestALegThatFillsShortReducesTheOthers(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.setTopOfBook("SOL", bridle.Sell, 100, 5)
		f.requireDecimal(0.25, f.placeGroup(newPair(150)).Fraction)
		f.setPrice("SOL", 100)
		f.wait(protectionDeadline)
		f.Equal(0.25, f.venuePositionSize("ETH"))
		f.requirePosition("SOL", -5, "5@120")
		f.Len(f.gate.Status().Groups, 1)
	})
}

func TestALegThatFailsClosesTheOthers(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		group := newPair(100)
		group.Orders[1].Price = n(101)
		result, err := f.gate.PlaceGroup(f.ctx, group)
		f.ErrorIs(err, bridle.NoMatch)
		f.Empty(result.ID)
		f.requirePairClosed()
	})
}

func TestAGroupEndsWithAnyLeg(t *testing.T) {
	for name, end := range map[string]func(*fixture){
		"a close":          func(f *fixture) { f.closeAt("ETH", 2000) },
		"a partial exit":   func(f *fixture) { f.place(asImmediate(reduceOnly(sell("ETH", 0.5, 0, 0)))) },
		"an external sale": func(f *fixture) { f.tradeExternally("ETH", -1, 2000) },
		"flatten":          func(f *fixture) { f.NoError(f.gate.Kill(f.ctx, risk.Flatten, "a test")) },
		"a stop while the host is down": func(f *fixture) {
			f.crash(func() {
				f.setPrice("ETH", 1590)
				f.setPrice("SOL", 80)
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			runScenario(t, scenario{modes: storeModes}, func(f *fixture) {
				f.placeGroup(newPair(100))
				end(f)
				f.requirePairClosed()
			})
		})
	}
}

func TestAGroupIsWatchedAfterARestartAndByAPeer(t *testing.T) {
	runScenario(t, scenario{modes: storeModes}, func(f *fixture) {
		f.enter(buy("ETH", 1, 2000, 1990))
		f.closeAt("ETH", 2200) // an earlier gain in the same market must not count
		f.setPrice("ETH", 2000)
		f.placeGroup(newPair(100))
		f.restart(nil)
		peer := f.openPeer()
		f.InDelta(0, peer.gate.Status().Groups[0].PnL.InexactFloat64(), 2)
		f.InDelta(400, peer.gate.Status().LossBudget.InexactFloat64(), 2)
		f.setPrice("ETH", 1890)
		f.requirePairClosed()
		f.Empty(peer.gate.Status().Groups)
	})
}

func TestExitRulesSeeAGroupAsOneTrade(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		pair := f.addStrategy("pair", risk.StrategyConfig{ExitRules: []bridle.ExitRule{stoploss.Trailing{Distance: n(0.01)}}})
		f.NoError(errorOf(pair.PlaceGroup(f.ctx, newPair(100))))
		for _, price := range []float64{1990, 2100, 2070} { // 1% of the legs' $4,000 is $40
			f.setPrice("ETH", price)
			f.wait(2 * time.Second)
			f.requirePosition("ETH", 1, "1@1600")
		}
		f.Empty(f.gate.Trader.Status().Groups)
		f.setPrice("ETH", 2050)
		f.requirePairClosed()
	})
}

func TestAStopOnTheShortLegSellsTheSpotLeg(t *testing.T) {
	s := withPools(risk.Limits{MaxDailySpend: n(5000)})
	s.paper.Pools = []paper.Pool{{Token: pepe, Market: "ETH", Fee: n(0)}}
	runScenario(t, s, func(f *fixture) {
		before := f.venueEquity()
		f.placeGroup(risk.Group{Swaps: []bridle.Swap{newPurchase(1000)}, Orders: []bridle.Order{sell("ETH", 0.5, 0, 2100)}, MaxLoss: n(60), Reason: "funding"})
		f.InDelta(1050, f.gate.Status().Groups[0].OfflineLoss.InexactFloat64(), 2)
		for price := 2020.0; price <= 2100; price += 20 {
			f.setPrice("ETH", price)
			f.wait(6 * time.Second)
		}
		f.requirePairClosed()
		f.setPrice("ETH", 1000)
		f.InDelta(before, f.venueEquity(), 2)
	})
}

func TestAGroupCanFollowOneThatHasJustEnded(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		first := f.placeGroup(newPair(100))
		f.requireRefusal(bridle.InvalidOrder, errorOf(f.gate.PlaceGroup(f.ctx, newPair(100))))
		f.closeAt("ETH", 2000)
		for f.venuePositionSize("SOL") != 0 {
			f.wait(10 * time.Millisecond)
		}
		f.NotEqual(first.ID, f.placeGroup(newPair(100)).ID)
	})
}
