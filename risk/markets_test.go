package risk_test

import (
	"slices"
	"testing"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk"
)

// changeMarket changes what the venue says of SOL.
func changeMarket(change func(*bridle.Market)) func([]bridle.Market) []bridle.Market {
	return func(markets []bridle.Market) []bridle.Market {
		change(&markets[slices.IndexFunc(markets, func(m bridle.Market) bool { return m.Symbol == "SOL" })])
		return markets
	}
}

func TestADelistedMarketTakesOnlyExits(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.enter(buy("SOL", 1, 100, 90))
		f.restart(func() { f.venue.setFaults(faults{markets: changeMarket(func(m *bridle.Market) { m.Delisted = true })}) })
		f.Contains(f.requireRefused(bridle.SymbolNotAllowed, smallEntry).Reason, "delisted")
		f.closeAt("SOL", 100)
		f.requirePosition("SOL", 0)
	})
}

func TestAMarketListedAfterOpeningCanBeClosed(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.setPrice("NEW", 25)
		f.tradeExternally("NEW", 4.25, 25)
		f.wait(3 * time.Second)
		f.requireRefused(bridle.NoStopLoss, smallEntry)
		f.requireRefusal(bridle.SymbolNotAllowed, errorOf(f.gate.SetStop(f.ctx, "new", n(24.555), "outside the scope")))
		f.closeAt("NEW", 25)
		f.requirePosition("NEW", 0)
	})
}

func TestLeverageIsIsolatedWhereTheMarketDemandsIt(t *testing.T) {
	s := scenario{beforeOpen: func(f *fixture) {
		f.venue.setFaults(faults{markets: changeMarket(func(m *bridle.Market) { m.OnlyIsolated = true })})
	}}
	runScenario(t, s, func(f *fixture) {
		f.requireRefused(bridle.LiquidationTooClose, withCrossLeverage(10, buy("SOL", 1, 100, 85)))
		f.enter(withCrossLeverage(5, buy("SOL", 1, 100, 85)))
		f.True(f.venueSnapshot().Positions[0].Leverage.Isolated)
	})
}

func TestMarginComesFromTheMarketsOwnPool(t *testing.T) {
	s := withLimits(risk.Limits{MaxPosition: n(20_000)})
	s.beforeOpen = func(f *fixture) {
		f.venue.setFaults(faults{
			markets:  changeMarket(func(m *bridle.Market) { m.Pool = "apart" }),
			snapshot: func(s *bridle.Snapshot) error { s.Pools = map[string]decimal.Decimal{"apart": n(1000)}; return nil },
		})
	}
	runScenario(t, s, func(f *fixture) {
		f.enter(withCrossLeverage(1, buy("SOL", 4, 100, 99)))
		f.wait(protectionDeadline)
		f.requireDecimal(600, f.requireRefused(bridle.InsufficientMargin, buy("SOL", 7, 100, 99)).MaxSizeUSD)
		f.requireDecimal(9000, f.requireRefused(bridle.InsufficientMargin, withCrossLeverage(1, buy("ETH", 5, 2000, 1999))).MaxSizeUSD)
	})
}

func TestUnprotectedDustUnderALargerPositionIsStillClosed(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.enter(buy("SOL", 10, 100, 80))
		f.place(buy("SOL", 1, 99, 95))
		f.venue.setFaults(faults{send: rejectStops})
		f.market.PrintTrade("SOL", n(0.05), n(98))
		f.wait(protectionDeadline)
		positionSize := f.venueSnapshot().Positions[0].Size.InexactFloat64()
		f.LessOrEqual(positionSize, 10.0)
		f.Greater(positionSize, 9.8, "no more than the $10 minimum calls for")
	})
}

func TestFillsThatFitThePositionByChanceAreReconciled(t *testing.T) {
	runScenario(t, scenario{lossy: true}, func(f *fixture) {
		f.place(buy("ETH", 1, 1990, 1980))
		f.place(buy("ETH", 0.5, 1950, 1800))
		f.venue.setFaults(faults{drop: isAccountEvent})
		f.setPrice("ETH", 1985)
		f.setTopOfBook("ETH", bridle.Sell, 1980, 10)
		f.venue.setFaults(faults{})
		f.setPrice("ETH", 1940) // this fill starts from flat, as the first did
		f.wait(protectionDeadline)
		f.requirePosition("ETH", 0.5, "0.5@1800")
		f.requireDecimal(0.5, f.gate.Position("ETH").Size)
		f.requireDecimal(-15, f.gate.Status().DayResult)
		f.requireDecimal(500-15-70, f.gate.Status().LossBudget)
		f.ElementsMatch([]string{"resting_order 1", "stop_loss 1", "resting_order 0.5"}, f.loggedFills())
	})
}
