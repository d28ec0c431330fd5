package risk_test

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/stoploss"
)

// runConcurrently runs work on 64 goroutines, spread over four gates where there is a store to share.
func (f *fixture) runConcurrently(work func(i int, gate *risk.Manager)) {
	gates := []*risk.Manager{f.gate}
	for f.mode != memoryMode && len(gates) < 4 {
		gates = append(gates, f.openPeer().gate)
	}
	var group sync.WaitGroup
	start := make(chan struct{})
	for i := range 64 {
		group.Go(func() {
			<-start
			work(i, gates[i%len(gates)])
		})
	}
	close(start)
	group.Wait()
}

func TestRacingEntriesFillACapExactly(t *testing.T) {
	for code, l := range map[bridle.Code]risk.Limits{
		bridle.PositionTooLarge:   {MaxPosition: n(990)},
		bridle.LossBudgetExceeded: {MaxDailyLoss: n(10)},
		bridle.DailySpendExceeded: {MaxDailySpend: n(990)},
		bridle.LeverageTooHigh:    {MaxLeverage: n(0.099)},
		bridle.RateLimited:        {MaxOrdersPerMinute: 10},
	} {
		t.Run(string(code), func(t *testing.T) {
			runScenario(t, withLimits(l), func(f *fixture) {
				var refused atomic.Int32
				f.runConcurrently(func(_ int, gate *risk.Manager) {
					_, err := gate.Place(f.ctx, smallEntry)
					if err != nil {
						f.ErrorIs(err, code)
						refused.Add(1)
					}
				})
				f.Len(f.openOrders("SOL", bridle.LimitOrder), 10)
				f.EqualValues(54, refused.Load())
				f.Len(f.logRecords(decisionlog.PlaceOrder), 64)
			})
		})
	}
}

func TestRacingRetriesSendOneOrder(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		errs := make([]error, 64)
		f.runConcurrently(func(i int, gate *risk.Manager) { _, errs[i] = gate.Place(f.ctx, withClientID("once", smallEntry)) })
		f.requireRestingOrders("SOL", "1@99")
		for _, err := range errs {
			if err != nil {
				f.ErrorIs(err, bridle.ErrOutcomeUnknown, "the first was still in flight")
			}
		}
	})
}

func TestRacingClosesNeverFlip(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.enter(buy("ETH", 1, 2000, 1900))
		f.runConcurrently(func(i int, gate *risk.Manager) {
			if i%8 < 4 {
				_, _ = gate.ClosePosition(f.ctx, "ETH", "out")
			} else {
				_, _ = gate.Place(f.ctx, sell("ETH", 0.7, 0, 0))
			}
		})
		f.wait(protectionDeadline)
		f.requirePosition("ETH", 0)
	})
}

func TestRacingStopMovesEndWithOneStop(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.enter(buy("ETH", 1, 2000, 1900))
		f.runConcurrently(func(i int, gate *risk.Manager) { _, _ = gate.SetStop(f.ctx, "ETH", n(float64(1870+i)), "mine") })
		f.wait(protectionDeadline)
		f.Len(f.openOrders("ETH", bridle.StopLoss), 1)
	})
}

func TestRacingTighteningsEndWithTheTightest(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.enter(buy("ETH", 1, 2000, 1900))
		f.runConcurrently(func(i int, gate *risk.Manager) {
			_, _ = gate.TightenStop(f.ctx, "ETH", n(float64(1901+i*37%64)), "mine")
		})
		f.wait(protectionDeadline)
		f.requirePosition("ETH", 1, "1@1964")
	})
}

func TestConcurrentOperationsEndProtectedAndReconciled(t *testing.T) {
	s := withLimits(risk.Limits{MaxOrdersPerMinute: 1000})
	s.fees, s.ExitRules = true, []bridle.ExitRule{stoploss.Trailing{Distance: bridle.Percent(3)}}
	runScenario(t, s, func(f *fixture) {
		f.runConcurrently(func(i int, gate *risk.Manager) {
			random := rand.New(rand.NewPCG(1, uint64(i)))
			var last risk.Result
			for j := range 10 {
				price := float64(1960 + random.IntN(80))
				o := withClientID(fmt.Sprint(i, "-", j), []bridle.Order{buy("ETH", 0.1, 0, 0), buy("ETH", 0.1, price, 0), sell("ETH", 0.1, price, 0), sell("ETH", 0.1, 0, 0)}[random.IntN(4)])
				switch random.IntN(12) {
				case 0:
					f.market.SetPrice("ETH", n(price))
				case 1:
					_, _ = gate.Cancel(f.ctx, "", last.OrderID)
				case 2:
					last, _ = gate.Replace(f.ctx, last.OrderID, o)
				case 3:
					_, _ = gate.SetStop(f.ctx, "ETH", n(price), "moving")
				case 4:
					_, _ = gate.Preview(f.ctx, o)
					_ = gate.Status()
					_ = gate.Events(f.ctx)
				case 5:
					_, _ = gate.ClosePosition(f.ctx, "ETH", "out")
				default:
					last, _ = gate.Place(f.ctx, o)
				}
				time.Sleep(time.Duration(random.IntN(3)) * 50 * time.Millisecond)
			}
		})
		f.wait(2 * protectionDeadline)
		truth, status := f.venueSnapshot(), f.gate.Status()
		f.NotEmpty(truth.Fills)
		f.Equal(truth.Equity.Round(2).String(), status.Equity.Round(2).String())
		f.InDelta(truth.Equity.InexactFloat64()-10_000, status.DayResult.InexactFloat64(), 0.01)
		f.Empty(status.Unsettled)
		for _, p := range truth.Positions {
			var coverage decimal.Decimal
			for _, o := range f.openOrders(p.Symbol, bridle.StopLoss) {
				if o.Side != p.Side() {
					coverage = coverage.Add(o.Size)
				}
			}
			f.False(coverage.LessThan(p.Size.Abs()), "%s is held and %s covered", p.Size, coverage)
		}
	})
}

func TestClosingTheGateWhileItIsInUse(t *testing.T) {
	runScenario(t, withLimits(risk.Limits{MaxOrdersPerMinute: 100}), func(f *fixture) {
		var placed atomic.Int32
		f.runConcurrently(func(i int, gate *risk.Manager) {
			if i%9 == 8 {
				_ = gate.Close()
			} else if _, err := gate.Place(f.ctx, buy("SOL", 0.5, 99, 98)); err == nil {
				placed.Add(1)
			}
		})
		f.Len(f.openOrders("SOL", bridle.LimitOrder), int(placed.Load()))
	})
}
