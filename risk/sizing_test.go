package risk_test

import (
	"context"
	"math"
	"sync"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/exposure"
	"github.com/bridle-go/bridle/paper"
	"github.com/bridle-go/bridle/paper/backtest"
	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/risk/slippage"
	"github.com/bridle-go/bridle/sizing"
)

func withoutSize(o bridle.Order) bridle.Order { return withNotional(decimal.Decimal{}, o) }

func withSizer(sizer bridle.Sizer, s scenario) scenario {
	s.Sizer = sizer
	return s
}

// newObserver returns a sizer that calls observe and returns $100.
func newObserver(observe func(ctx context.Context, p *bridle.Proposal)) bridle.Sizer {
	return bridle.SizerFunc(func(ctx context.Context, p *bridle.Proposal) (decimal.Decimal, error) {
		observe(ctx, p)
		return n(100), nil
	})
}

var (
	oversized = sizing.FixedUSD{Amount: n(1e6)}
	// restingUnsized risks 1% of its notional.
	restingUnsized = withoutSize(buy("ETH", 0, 1900, 1881))
)

func TestSizerSeesTradesPositionsAndHeadroom(t *testing.T) {
	var trades []bridle.ClosedTrade
	var stats bridle.OutcomeStats
	var positions []bridle.OpenPosition
	var budget, openRisk, maxSize decimal.Decimal
	var boundBy bridle.Code
	sizer := newObserver(func(ctx context.Context, p *bridle.Proposal) {
		trades, stats, positions = p.View.ClosedTrades(5), p.View.OutcomeStats(5), p.View.Positions()
		budget, openRisk = p.View.LossBudget(), p.View.OpenRisk("sol")
		maxSize, boundBy = p.View.MaxSize(ctx, decimal.Decimal{})
	})
	runScenario(t, withSizer(sizer, scenario{}), func(f *fixture) {
		for _, exitPrice := range []float64{2100, 1975} {
			f.enter(buy("ETH", 1, 2000, 1950))
			f.closeAt("ETH", exitPrice)
			f.requireAdmitted(restingUnsized)
		}
		f.enter(sell("SOL", 10, 100, 105))
		f.setPrice("SOL", 99)
		if f.mode != memoryMode {
			f.restart(func() {})
		}
		f.requireAdmitted(restingUnsized)

		f.Len(trades, 2)
		f.Equal(bridle.OutcomeStats{Count: 2, WinCount: 1, LossCount: 1, WinSum: 2, LossSum: -0.5, WinSumSquares: 4, LossSumSquares: 0.25, Worst: -0.5}, stats)
		f.Len(positions, 1)
		f.requireDecimal(-10, positions[0].Size)
		f.requireDecimal(99, positions[0].Mark)
		f.requireDecimal(105, positions[0].Stop)
		f.requireDecimal(60, openRisk)
		f.Equal(f.gate.Status().LossBudget.String(), budget.String())
		f.InDelta(5000, maxSize.InexactFloat64(), 0.2)
		f.Equal(bridle.PositionTooLarge, boundBy)
	})
}

func TestSizeOfZeroDeclines(t *testing.T) {
	runScenario(t, withSizer(sizing.Min(oversized, newFixedSizer(decimal.Zero)), scenario{}), func(f *fixture) {
		f.requireRefused(bridle.SizerDeclined, restingUnsized)
		f.Len(f.lastRecord(decisionlog.PlaceOrder).Sizing.Parts, 3)
	})
}

func TestFitToLimitsClipsToTheTightestLimit(t *testing.T) {
	withCheck := func(check bridle.Check) scenario { return scenario{Config: risk.Config{Checks: []bridle.Check{check}}} }
	refuseWithoutHint := bridle.CheckFunc(func(p *bridle.Proposal) error {
		if p.Order.SizeUSD.GreaterThan(n(777)) {
			return bridle.Refuse("CUSTOM", "too large")
		}
		return nil
	})
	for code, c := range map[bridle.Code]struct {
		scenario
		expected float64
	}{
		bridle.PositionTooLarge:    {scenario{}, 5000},
		bridle.TradeRiskTooLarge:   {withLimits(risk.Limits{MaxTradeRisk: n(20)}), 2000},
		bridle.LossBudgetExceeded:  {withLimits(risk.Limits{MaxDailyLoss: n(30)}), 3000},
		bridle.TransactionTooLarge: {withLimits(risk.Limits{MaxTransaction: n(400)}), 400},
		bridle.LeverageTooHigh:     {withLimits(risk.Limits{MaxLeverage: n(0.25)}), 2500},
		exposure.TooLarge:          {withCheck(exposure.Limits{PerToken: n(1200)}), 1200},
		"CUSTOM":                   {withCheck(refuseWithoutHint), 777},
	} {
		t.Run(string(code), func(t *testing.T) {
			runScenario(t, withSizer(sizing.FitToLimits(oversized), c.scenario), func(f *fixture) {
				result := f.place(restingUnsized)
				f.True(result.Clipped)
				f.InDelta(c.expected-0.1, result.Order.SizeUSD.InexactFloat64(), 0.11)
				parts := f.lastRecord(decisionlog.PlaceOrder).Sizing.Parts
				f.Equal([]string{"fixed_usd", "fit_to_limits"}, []string{parts[0].Name, parts[1].Name})
				f.requireDecimal(1e6, parts[0].SizeUSD)
				f.Equal(code, parts[1].BoundBy)
			})
		})
	}
}

func TestOversizedResultIsRefusedWithoutFitToLimits(t *testing.T) {
	exceedMaxSize := bridle.SizerFunc(func(ctx context.Context, p *bridle.Proposal) (decimal.Decimal, error) {
		size, _ := p.View.MaxSize(ctx, n(1e6))
		return size.Add(n(10)), nil
	})
	for _, sizer := range []bridle.Sizer{sizing.FixedUSD{Amount: n(6000)}, exceedMaxSize} {
		runScenario(t, withSizer(sizer, scenario{}), func(f *fixture) { f.requireRefused(bridle.PositionTooLarge, restingUnsized) })
	}
}

func TestFitToLimitsDoesNotEvadeAHalt(t *testing.T) {
	s := withSizer(sizing.FitToLimits(sizing.FixedUSD{Amount: n(1000)}), scenario{})
	s.Checks = []bridle.Check{bridle.CheckFunc(func(p *bridle.Proposal) error {
		if p.Order.SizeUSD.GreaterThan(n(500)) {
			return &bridle.Refusal{Code: "SUSPICIOUS", Reason: "a large order", Halt: true}
		}
		return nil
	})}
	runScenario(t, s, func(f *fixture) {
		f.requireRefused("SUSPICIOUS", restingUnsized)
		f.Len(f.gate.Status().Halts, 1)
	})
}

func TestFitToLimitsSharesTheHeadroom(t *testing.T) {
	s := withSizer(sizing.FitToLimits(sizing.FixedUSD{Amount: n(1900)}), scenario{})
	t.Run("batch", func(t *testing.T) {
		runScenario(t, s, func(f *fixture) {
			results, err := f.gate.PlaceBatch(f.ctx, []bridle.Order{restingUnsized, restingUnsized, restingUnsized, restingUnsized})
			f.ErrorIs(err, bridle.PositionTooLarge)
			f.Equal([]bool{false, false, true}, []bool{results[0].Clipped, results[1].Clipped, results[2].Clipped})
			f.requireRestingOrders("ETH", "1@1900", "1@1900", "0.6315@1900")
		})
	})
	t.Run("goroutines", func(t *testing.T) {
		runScenario(t, s, func(f *fixture) {
			var group sync.WaitGroup
			for range 8 {
				group.Go(func() { _, _ = f.gate.Place(f.ctx, restingUnsized) })
			}
			group.Wait()
			f.ElementsMatch([]string{"1@1900", "1@1900", "0.6315@1900"}, f.orderLevels("ETH", bridle.LimitOrder))
		})
	})
}

func TestFitToLimitsClipsASwap(t *testing.T) {
	purchase := bridle.Swap{Token: pepe, Side: bridle.Buy, Confidence: n(0.5), Reason: "a test"}
	s := withSizer(sizing.FitToLimits(sizing.ScaleByConfidence(oversized)), withPools(risk.Limits{}))
	runScenario(t, s, func(f *fixture) {
		f.requireDecimal(2000, f.swap(purchase).SizeUSD)
		f.requireDecimal(500, f.swap(purchase).SizeUSD)
		f.requireSwapRefused(bridle.DailySpendExceeded, purchase)
	})
	s.paper.Pools = []paper.Pool{{Token: pepe, Tokens: n(30_000), USD: n(30_000), Fee: n(0)}}
	s.Checks = []bridle.Check{slippage.Default()}
	runScenario(t, s, func(f *fixture) {
		f.InDelta(597, f.swap(purchase).SizeUSD.InexactFloat64(), 3, "an impact of 2%")
		f.Equal(slippage.ImpactTooHigh, f.lastRecord(decisionlog.Swap).Sizing.Parts[2].BoundBy)
	})
}

func TestRepeatingASignalDoesNotMultiplyTheKellyRisk(t *testing.T) {
	s := withSizer(sizing.FitToLimits(sizing.KellyAtStop{FallbackRisk: n(0.004)}), scenario{}) // $40, which is $4,000 of notional
	runScenario(t, s, func(f *fixture) {
		results, _ := f.gate.PlaceBatch(f.ctx, []bridle.Order{restingUnsized, restingUnsized})
		f.InDelta(4000, results[0].Order.SizeUSD.InexactFloat64(), 0.2)
		f.ErrorIs(results[1].Err, bridle.SizerDeclined)
		f.requireRefused(bridle.SizerDeclined, restingUnsized)

		replacement, err := f.gate.Replace(f.ctx, results[0].OrderID, restingUnsized)
		f.NoError(err)
		f.InDelta(4000, replacement.Order.SizeUSD.InexactFloat64(), 0.2, "the replaced order does not count")

		f.setPrice("ETH", 1885)
		f.wait(time.Second)
		f.requireRefused(bridle.SizerDeclined, withoutSize(buy("ETH", 0, 1884, 1870)))
	})
}

func TestSizerSeesOnlyClosedCandles(t *testing.T) {
	var candles []bridle.Candle
	var errs [3]error
	sizer := sizing.WithCandles(newObserver(func(_ context.Context, p *bridle.Proposal) {
		candles, errs[0] = p.View.Candles("sol", time.Minute, 3)
		_, errs[1] = p.View.Candles("SOL", time.Hour, 3)
		_, errs[2] = p.View.Candles("DOGE", time.Minute, 3)
	}), time.Minute, 3)
	runScenario(t, withSizer(sizer, scenario{}), func(f *fixture) {
		f.wait(30 * time.Second)
		for minute := range 5 {
			f.setPrice("SOL", float64(101+minute))
			f.wait(time.Minute)
			f.setPrice("SOL", float64(102+minute))
			f.requireAdmitted(restingUnsized)
			f.NoError(errs[0])
			f.Len(candles, min(3, minute+1))
			f.requireDecimal(float64(101+minute), candles[len(candles)-1].Close)
		}
		f.ErrorContains(errs[1], "sizing.WithCandles")
		f.ErrorIs(errs[2], bridle.SymbolNotAllowed)
	})
}

func TestLiveSizerMakesNoRequestAndRefusesStaleCandles(t *testing.T) {
	s := withSizer(sizing.ATR{RiskOfEquity: n(0.001), Interval: time.Minute, Window: 4}, scenario{}).inModes(liveModeOnly)
	runScenario(t, s, func(f *fixture) {
		f.requireRefused(bridle.StaleData, restingUnsized)
		for i := range 12 {
			f.setPrice("ETH", float64(1980+20*(i%2)))
			f.wait(30 * time.Second)
		}
		f.wait(10 * time.Second)
		f.venue.setFaults(faults{candles: errDown})
		f.InDelta(500, f.requireAdmitted(restingUnsized).Order.SizeUSD.InexactFloat64(), 0.2)
		f.wait(3 * time.Minute)
		f.requireRefused(bridle.StaleData, restingUnsized)
	})
}

func TestSizerInAReplaySeesTheStreamsCandlesAndNoLaterOnes(t *testing.T) {
	var recordings []paper.Recording
	for _, symbol := range []string{"ETH", "SOL"} {
		recordings = append(recordings, paper.Generate(paper.Walk{Symbol: symbol, Price: n(2000), Interval: 15 * time.Minute, Steps: 100}))
	}
	var streamed, other []bridle.Candle
	sizer := sizing.WithCandles(newObserver(func(_ context.Context, p *bridle.Proposal) {
		streamed, _ = p.View.Candles("ETH", time.Hour, 5)
		other, _ = p.View.Candles("SOL", time.Hour, 5)
	}), time.Hour, 5)
	config := backtest.Config{Recordings: recordings, Gate: risk.Config{Sizer: sizer, Limits: risk.Limits{MaxPosition: n(5000), MaxDailyLoss: n(500)}}}
	updateCount := 0
	_, err := backtest.Run(t.Context(), config, func(ctx context.Context, trader *risk.Trader) error {
		for update, err := range trader.StreamCandles(ctx, time.Hour, "ETH") {
			require.NoError(t, err)
			_, err = trader.Preview(ctx, withoutSize(buy("ETH", 0, 0, 1000)))
			require.NoError(t, err)
			window := update.Series[0].Window
			require.Equal(t, window[max(0, len(window)-5):], streamed)
			require.Equal(t, window[len(window)-1].Time, other[len(other)-1].Time)
			updateCount++
		}
		return nil
	})
	require.NoError(t, err)
	require.Equal(t, 25, updateCount)
}

func TestPortfolioVolatilityCountsTheEarlierEntriesOfABatch(t *testing.T) {
	sizer := sizing.PortfolioVolatility{Target: n(0.02), Interval: time.Minute, Window: 4}
	runScenario(t, withSizer(sizer, scenario{}), func(f *fixture) {
		f.wait(30 * time.Second)
		for minute := range 8 {
			factor := 1 + 0.005*float64(minute%2)
			f.setPrice("ETH", math.Round(2000*factor))
			f.setPrice("SOL", math.Round(1000*factor)/10)
			f.wait(time.Minute)
		}
		results, err := f.gate.PlaceBatch(f.ctx, []bridle.Order{withoutSize(buy("ETH", 0, 0, 1900)), withoutSize(buy("SOL", 0, 0, 95))})
		f.NoError(err)
		first := results[0].Order.SizeUSD.InexactFloat64()
		f.InEpsilon(100/(math.Log(1.005)*math.Sqrt(1440)), first, 0.01, "half of the size that reaches the target")
		f.InEpsilon(first/2, results[1].Order.SizeUSD.InexactFloat64(), 0.01)
		f.wait(time.Second)
		f.Greater(f.requireAdmitted(withoutSize(sell("SOL", 0, 0, 105))).Order.SizeUSD.InexactFloat64(), 1.5*first, "a hedge")
	})
}
