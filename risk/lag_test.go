package risk_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk"
)

// A live exchange's reply often comes before the fill event on its stream.
func TestAStopCannotBeLoosenedPastTheLimitsBeforeTheFillEventArrives(t *testing.T) {
	for name, depth := range map[string]float64{"filled": 2, "partly filled": 1.5} {
		t.Run(name, func(t *testing.T) {
			runScenario(t, withLimits(risk.Limits{MaxTradeRisk: n(150)}).inModes(liveModeOnly), func(f *fixture) {
				f.setTopOfBook("ETH", bridle.Sell, 2000, depth)
				f.venue.setFaults(faults{drop: isAccountEvent})
				f.place(sell("ETH", 2, 0, 2050))
				_, err := f.gate.SetStop(f.ctx, "ETH", n(2900), "more room")
				f.ErrorIs(err, bridle.ErrRefused)
				f.wait(protectionDeadline)
				f.requirePosition("ETH", -depth, n(depth).String()+"@2050")
			})
		})
	}
}

func TestLooseningWaitsForAPendingFillEvent(t *testing.T) {
	runScenario(t, scenario{}.inModes(liveModeOnly), func(f *fixture) {
		f.venue.setFaults(faults{drop: isAccountEvent})
		f.place(buy("ETH", 1, 0, 1950))
		fill := f.venueSnapshot().Fills[0]
		time.AfterFunc(100*time.Millisecond, func() { f.venue.emitEvent(bridle.FillEvent{Fill: fill}) })
		f.setStop("ETH", 1900)
		f.requirePosition("ETH", 1, "1@1900")
	})
}

func TestAReadFromALaggingNodeReleasesNothing(t *testing.T) {
	runScenario(t, scenario{}.inModes(liveModeOnly), func(f *fixture) {
		old := f.venueSnapshot()
		f.venue.setFaults(faults{drop: isAccountEvent, snapshot: func(s *bridle.Snapshot) error { *s = old; return nil }})
		f.place(withClientID("first", buy("ETH", 2, 0, 1950)))
		f.wait(6 * time.Second)
		f.requireRefused(bridle.PositionTooLarge, buy("ETH", 2, 0, 1950))
		f.requireDecimal(2, f.gate.Position("ETH").Size)

		f.venue.setFaults(faults{})
		f.wait(protectionDeadline)
		f.requirePosition("ETH", 2, "2@1950")
		result, err := f.gate.Resolve(f.ctx, "first")
		f.NoError(err)
		f.requireDecimal(2, result.Filled)
	})
}

// laggingHoldings shows no balances while lagging is set.
type laggingHoldings struct {
	bridle.SwapVenue
	lagging atomic.Bool
}

func (v *laggingHoldings) Holdings(ctx context.Context) ([]bridle.Holding, error) {
	if v.lagging.Load() {
		return nil, nil
	}
	return v.SwapVenue.Holdings(ctx)
}

func TestAPurchaseCountsUntilTheBalancesShowIt(t *testing.T) {
	var exposure decimal.Decimal
	swaps := &laggingHoldings{}
	s := withPools(risk.Limits{}).inModes(liveModeOnly)
	s.Checks = []bridle.Check{bridle.CheckFunc(func(p *bridle.Proposal) error { exposure = p.Account.TotalExposure; return nil })}
	s.beforeOpen = func(f *fixture) { swaps.SwapVenue, f.config.Swaps = f.venue, swaps }
	runScenario(t, s, func(f *fixture) {
		f.swap(newPurchase(500))
		f.requireAdmitted(smallEntry)
		f.InDelta(500, exposure.InexactFloat64(), 1, "once, where the balances keep up")

		f.swap(sellAll)
		swaps.lagging.Store(true)
		f.swap(newPurchase(1000))
		f.requireAdmitted(smallEntry)
		f.InDelta(1000, exposure.InexactFloat64(), 1)

		swaps.lagging.Store(false)
		f.wait(protectionDeadline)
		f.requireAdmitted(smallEntry)
		f.InDelta(1000, exposure.InexactFloat64(), 1)
	})
}
