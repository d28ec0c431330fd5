package risk_test

import (
	"sync"
	"testing"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk"
)

func newTarget(symbol string, amount float64, unit bridle.Unit, stop float64) bridle.Target {
	target := bridle.Target{Symbol: symbol, Amount: n(amount), Unit: unit, Reason: "a target"}
	if stop != 0 {
		target.Stop = n(stop)
	}
	return target
}

func (f *fixture) setTarget(target bridle.Target) risk.TargetResult {
	f.t.Helper()
	result, err := f.gate.SetTargetPosition(f.ctx, target)
	f.NoError(err)
	f.True(result.Reached)
	f.wait(2 * time.Second)
	return result
}

func TestATargetFlipsByClosingFirst(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.setTarget(newTarget("eth", 0.4, bridle.OfEquity, 1950))
		f.requirePosition("ETH", 2, "2@1950")
		f.InDelta(-4, f.setTarget(newTarget("ETH", -0.4, bridle.OfEquity, 2050)).Traded.InexactFloat64(), 0.001)
		f.InDelta(-2, f.venuePositionSize("ETH"), 0.001)
		f.setTarget(newTarget("ETH", -1000, bridle.InUSD, 0))
		f.Equal(-0.5, f.venuePositionSize("ETH"))
		f.setTarget(newTarget("ETH", 0, bridle.InUnits, 0))
		f.requirePosition("ETH", 0)
	})
}

func TestARepeatedTargetTradesOnce(t *testing.T) {
	runScenario(t, scenario{fees: true}, func(f *fixture) {
		var group sync.WaitGroup
		for range 8 {
			group.Go(func() { _, _ = f.gate.SetTargetPosition(f.ctx, newTarget("ETH", 0.2, bridle.OfEquity, 1950)) })
		}
		group.Wait()
		f.setPrice("ETH", 2015)
		f.requireDecimal(0, f.setTarget(newTarget("ETH", 0.2, bridle.OfEquity, 1950)).Traded)
		f.requirePosition("ETH", 1, "1@1950")
	})
}

func TestATargetCountsWorkingEntries(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.place(buy("ETH", 0.5, 1990, 1950))
		newest := f.place(buy("ETH", 0.4, 1980, 1950))
		f.setTarget(newTarget("ETH", 1, bridle.InUnits, 1950))
		f.requirePosition("ETH", 0.1, "0.1@1950")
		f.Equal([]int64{newest.OrderID}, f.setTarget(newTarget("ETH", 0.6, bridle.InUnits, 1950)).Canceled)
		f.requireRestingOrders("ETH", "0.5@1990")
		f.setTarget(newTarget("ETH", 0, bridle.InUnits, 0))
		f.requireRestingOrders("ETH")
	})
}

func TestAToleranceLeavesNoPositionOverItsCap(t *testing.T) {
	runScenario(t, withLimits(risk.Limits{MaxPosition: n(2050)}), func(f *fixture) {
		target := newTarget("ETH", 2000, bridle.InUSD, 1950)
		target.Tolerance = n(0.2)
		f.setTarget(target)
		f.setPrice("ETH", 2040)
		f.requireDecimal(0, f.setTarget(target).Traded)
		f.setPrice("ETH", 2100)
		f.InDelta(2000, f.setTarget(target).Position.InexactFloat64()*2100, 1)
	})
}

func TestSeveralTargetsReduceFirstAndAreValidatedTogether(t *testing.T) {
	runScenario(t, withLimits(risk.Limits{MaxLeverage: n(0.5)}), func(f *fixture) {
		f.setTarget(newTarget("ETH", 4000, bridle.InUSD, 1950))
		rotation := []bridle.Target{newTarget("SOL", 4000, bridle.InUSD, 98), newTarget("ETH", 500, bridle.InUSD, 0)}
		sentCount := len(f.venue.sentActions())
		for _, invalid := range []bridle.Target{
			newTarget("BTC", 100, 0, 90_000), newTarget("BTC", 100, bridle.InUSD, 110_000), newTarget("sol", 1, bridle.InUnits, 98),
			{Symbol: "BTC", Unit: bridle.InUSD, Reason: "no amount"}, newTarget("NOPE", 1, bridle.InUnits, 0),
		} {
			f.ErrorIs(errorOf(f.gate.SetTargetPositions(f.ctx, append(rotation[:2:2], invalid))), bridle.InvalidOrder)
		}
		f.Len(f.venue.sentActions(), sentCount)
		f.NoError(errorOf(f.gate.SetTargetPositions(f.ctx, rotation)))
		f.requirePosition("SOL", 40, "40@98")
		f.Equal(0.25, f.venuePositionSize("ETH"))
	})
}

func TestATargetRetriesItsReductionAndReportsAShortfall(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.setTarget(newTarget("ETH", 1, bridle.InUnits, 1900))
		isFirst := true
		f.venue.setFaults(faults{send: func(action bridle.Action, send sendFunc) ([]bridle.OrderState, error) {
			if isFirst {
				isFirst, action.Tickets[0].Price = false, n(2100) // as if the market had moved away
			}
			return send(action)
		}})
		f.requireDecimal(0.5, f.setTarget(newTarget("ETH", 0.5, bridle.InUnits, 0)).Position)

		f.setTopOfBook("ETH", bridle.Buy, 2000, 0.2)
		result, err := f.gate.SetTargetPosition(f.ctx, newTarget("ETH", 1, bridle.InUnits, 1900))
		f.NoError(err)
		f.False(result.Reached)
		f.requireDecimal(0.2, result.Traded)
	})
}

func TestATargetKeepsToItsStrategy(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		a, b := f.addTwoStrategies()
		b.fill(buy("ETH", 1, 2000, 1900))
		f.NoError(errorOf(a.SetTargetPosition(f.ctx, newTarget("ETH", 0.2, bridle.OfEquity, 1950))))
		a.requireSize("ETH", 0.5)
		f.ErrorIs(errorOf(a.SetTargetPosition(f.ctx, newTarget("ETH", -1, bridle.InUnits, 2050))), bridle.OppositePosition)
		f.wait(protectionDeadline)
		f.requirePosition("ETH", 1, "1@1900")
	})
}
