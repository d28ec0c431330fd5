package risk_test

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/paper"
	"github.com/bridle-go/bridle/risk"
)

func TestEntriesSentTogetherAreEvaluatedAtTheLeverageTheyGet(t *testing.T) {
	wide, tight := buy("ETH", 1, 1990, 1700), buy("ETH", 0.1, 1990, 1980)
	for name, c := range map[string]struct {
		orders   []bridle.Order
		second   bridle.Code
		leverage int
	}{
		"the second would change the first's": {[]bridle.Order{withIsolatedLeverage(2, wide), withIsolatedLeverage(20, tight)}, bridle.InvalidOrder, 2},
		"the second gets the first's":         {[]bridle.Order{withIsolatedLeverage(20, tight), wide}, bridle.LiquidationTooClose, 20},
	} {
		t.Run(name, func(t *testing.T) {
			runScenario(t, scenario{}, func(f *fixture) {
				results, _ := f.gate.PlaceBatch(f.ctx, c.orders)
				f.NoError(results[0].Err)
				f.requireRefusal(c.second, results[1].Err)
				leverage, err := f.account.Leverage(f.ctx, "ETH")
				f.NoError(err)
				f.Equal(bridle.Leverage{Multiple: c.leverage, Isolated: true}, leverage)
			})
		})
	}
}

type leverageCounter struct {
	bridle.Venue
	sets atomic.Int32
}

func (v *leverageCounter) SetLeverage(ctx context.Context, symbol string, l bridle.Leverage) error {
	v.sets.Add(1)
	return v.Venue.SetLeverage(ctx, symbol, l)
}

func TestABatchSetsItsLeverageOnce(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		venue := &leverageCounter{Venue: f.venue}
		f.reopenOn(venue)
		_, err := f.gate.PlaceBatch(f.ctx, slices.Repeat([]bridle.Order{withIsolatedLeverage(5, smallEntry)}, 10))
		f.NoError(err)
		f.EqualValues(1, venue.sets.Load())
	})
}

// With $880 of $1,000 isolated for ETH, BTC would be liquidated near 95,200.
func TestIsolatedMarginCannotBeTakenFromBehindACrossStop(t *testing.T) {
	s := scenario{paper: paper.Config{Balance: n(1000)}}
	btc := withCrossLeverage(20, buy("BTC", 0.02, 100_000, 90_000))
	t.Run("cross first", func(t *testing.T) {
		runScenario(t, s, func(f *fixture) {
			f.enter(btc)
			refusal := f.requireRefused(bridle.LiquidationTooClose, withIsolatedLeverage(1, buy("ETH", 0.44, 2000, 1990)))
			f.Contains(refusal.Reason, "BTC would be liquidated")
			f.requireAdmitted(withNotional(refusal.MaxSizeUSD, withIsolatedLeverage(1, buy("ETH", 1, 2000, 1990))))
			f.InDelta(775, refusal.MaxSizeUSD.InexactFloat64(), 5)
		})
	})
	t.Run("isolated rests first", func(t *testing.T) {
		runScenario(t, s, func(f *fixture) {
			f.place(withIsolatedLeverage(1, buy("ETH", 0.44, 1995, 1990)))
			f.requireRefused(bridle.LiquidationTooClose, btc)
		})
	})
}

func TestALooserCrossStopAllowsForTheOthersFiringFirst(t *testing.T) {
	s := withLimits(risk.Limits{MaxDailyLoss: n(5000), MaxLeverage: n(10)})
	s.paper.Balance = n(1000)
	runScenario(t, s, func(f *fixture) {
		f.enter(withCrossLeverage(20, buy("BTC", 0.04, 100_000, 85_000)))
		f.enter(withCrossLeverage(20, buy("ETH", 2, 2000, 1950)))
		_, err := f.gate.SetStop(f.ctx, "ETH", n(1700), "more room")
		f.requireRefusal(bridle.LiquidationTooClose, err)
		f.setStop("ETH", 1900)
	})
}

func TestALateEventDoesNotUndoALeverageThatWasJustSet(t *testing.T) {
	for name, late := range map[string]func(f *fixture, old bridle.Snapshot){
		"event": func(f *fixture, old bridle.Snapshot) {
			f.venue.emitEvent(bridle.LeverageEvent{Symbol: "ETH", Leverage: old.Positions[0].Leverage})
		},
		"snapshot": func(f *fixture, old bridle.Snapshot) {
			f.venue.setFaults(faults{snapshot: func(s *bridle.Snapshot) error { *s = old; return nil }})
			f.venue.emitEvent(bridle.ResyncEvent{})
			f.wait(0)
		},
	} {
		t.Run(name, func(t *testing.T) {
			runScenario(t, scenario{}.inModes(liveModeOnly), func(f *fixture) {
				f.enter(withIsolatedLeverage(2, buy("ETH", 0.1, 2000, 1990)))
				f.wait(3 * time.Second)
				old := f.venueSnapshot()
				f.place(withIsolatedLeverage(20, buy("ETH", 0.1, 1995, 1990)))
				late(f, old)
				f.requireRefused(bridle.LiquidationTooClose, buy("ETH", 1, 1990, 1700))
			})
		})
	}
}
