package risk_test

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk"
)

// A loss halt closes positions, so data that may be wrong must not cause one.

func TestOneInconsistentSnapshotHaltsAndClosesNothing(t *testing.T) {
	for name, corrupt := range map[string]func(*bridle.Snapshot){
		"equity misses a transfer in flight": func(s *bridle.Snapshot) { s.Equity = s.Equity.Sub(n(6000)) },
		"equity counts a transfer twice":     func(s *bridle.Snapshot) { s.Equity = s.Equity.Add(n(20_000)) },
		"a position is missing":              func(s *bridle.Snapshot) { s.Positions = nil },
		"orders are missing":                 func(s *bridle.Snapshot) { s.Orders = nil },
		"fills are missing":                  func(s *bridle.Snapshot) { s.Fills = nil },
		"a position is ahead of its fills":   func(s *bridle.Snapshot) { s.Positions[0].Size = n(5) },
	} {
		t.Run(name, func(t *testing.T) {
			s := withLimits(risk.Limits{MaxDailyLossOfEquity: bridle.Percent(5)})
			s.lossy = true
			runScenario(t, s, func(f *fixture) {
				f.enter(buy("ETH", 2, 2000, 1800))
				f.setPrice("ETH", 1849)
				f.wait(protectionDeadline)
				var corrupted atomic.Bool
				f.venue.setFaults(faults{snapshot: func(s *bridle.Snapshot) error {
					if corrupted.CompareAndSwap(false, true) {
						corrupt(s)
					}
					return nil
				}})
				f.wait(time.Minute)
				f.True(corrupted.Load())
				f.Empty(f.haltCodes())
				f.requirePosition("ETH", 2, "2@1800")
				f.requireDecimal(-302, f.gate.Status().DayResult)
			})
		})
	}
}

func TestAMarkThatNoSnapshotConfirmsClosesNothing(t *testing.T) {
	for name, snapshot := range map[string]func(*bridle.Snapshot) error{"contradicted": nil, "unreadable": failSnapshot} {
		t.Run(name, func(t *testing.T) {
			s := withLimits(risk.Limits{AllowUnprotected: true})
			s.lossy = true
			runScenario(t, s, func(f *fixture) {
				f.enter(buy("ETH", 2, 2000, 0))
				f.venue.setFaults(faults{snapshot: snapshot})
				f.venue.emitEvent(bridle.MarkEvent{Symbol: "ETH", Time: f.gate.Now(), Price: n(1700)})
				f.wait(time.Minute)
				f.requirePosition("ETH", 2)
			})
		})
	}
}

func TestAWithdrawalIsNoDrawdown(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.enter(buy("ETH", 1, 2000, 1800))
		f.setPrice("ETH", 1900)
		f.NoError(f.account.Withdraw(f.ctx, n(8000)))
		f.wait(time.Minute)
		f.Empty(f.haltCodes())
		f.requirePosition("ETH", 1, "1@1800")
	})
}

func TestMissingSpotBalancesAreNoLoss(t *testing.T) {
	swaps := &laggingHoldings{}
	s := withPools(risk.Limits{MaxDailySpend: n(9000)})
	s.beforeOpen = func(f *fixture) { swaps.SwapVenue, f.config.Swaps = f.venue, swaps }
	runScenario(t, s, func(f *fixture) {
		f.enter(buy("ETH", 1, 2000, 1900))
		f.swap(newPurchase(2000))
		f.wait(time.Minute)
		swaps.lagging.Store(true)
		f.wait(25 * time.Second) // after 30 seconds they count as withdrawn
		swaps.lagging.Store(false)
		f.wait(time.Minute)
		f.Empty(f.haltCodes())
		f.requirePosition("ETH", 1, "1@1900")
		f.swap(sellAll)
		f.requireTokenBalance(0)
	})
}
