package backtest_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/decisionlog/stats"
	"github.com/bridle-go/bridle/paper"
	"github.com/bridle-go/bridle/paper/backtest"
	"github.com/bridle-go/bridle/paper/report"
	"github.com/bridle-go/bridle/risk"
)

const day = 24 * time.Hour

func generatePrices(symbol string, stepCount int) paper.Recording {
	return paper.Generate(paper.Walk{Symbol: symbol, Price: bridle.USD(2000), Seed: 7, Interval: time.Hour, Steps: stepCount})
}

func encodeJSON(t *testing.T, value any) string {
	text, err := json.Marshal(value)
	require.NoError(t, err)
	return string(text)
}

func assertTradesSumToEquityChange(t *testing.T, result *backtest.Result) {
	t.Helper()
	var netPnL decimal.Decimal
	for _, trade := range result.Trades {
		netPnL = netPnL.Add(trade.NetPnL)
	}
	assert.NotEmpty(t, result.Trades)
	assert.Empty(t, result.OpenPositions)
	assert.Equal(t, result.DailyEquity[len(result.DailyEquity)-1].Sub(result.DailyEquity[0]).StringFixed(4), netPnL.StringFixed(4))
	assert.Equal(t, netPnL.String(), result.Stats.NetPnL.String())
}

func TestRunEndsFlatAndAgreesWithItsLog(t *testing.T) {
	config := newConfig()
	config.Recordings = []paper.Recording{generatePrices("ETH", 24*40), generatePrices("SOL", 24*30)}
	config.Report = &report.Page{}
	result, err := backtest.Run(t.Context(), config, newBreakout(3))
	require.NoError(t, err)
	assertTradesSumToEquityChange(t, result)
	assert.Len(t, result.DailyEquity, 1+41)
	assert.Equal(t, "10000", result.DailyEquity[0].String())
	assert.True(t, result.Stats.Funding.IsNegative())
	assert.Empty(t, result.Stats.Warning())

	fromLog, err := stats.FromLog(t.Context(), result.Log, decisionlog.Filter{})
	require.NoError(t, err)
	fromLog.TimeInMarket = result.Stats.TimeInMarket // the log starts at its first record
	assert.JSONEq(t, encodeJSON(t, result.Stats.Trading), encodeJSON(t, fromLog.Trading))
	assert.Equal(t, result.Stats.Sharpe.String(), fromLog.Sharpe.String())
	assert.Equal(t, result.Stats.Return.Percent(), fromLog.Return.Percent())
	slippage, _ := fromLog.Slippage.Float64()
	assert.Positive(t, slippage)

	var page strings.Builder
	require.NoError(t, config.Report.Write(t.Context(), &page, result.Log))
	assert.Contains(t, page.String(), fmt.Sprintf(">%d stop-outs<", result.Stats.ExitCauses[bridle.ExitByStopLoss]))
}

func TestDailyEquityIncludesATradeAtTheDaysLastClose(t *testing.T) {
	var expected decimal.Decimal
	result, err := backtest.Run(t.Context(), newConfig(), func(ctx context.Context, trader *risk.Trader) error {
		for update, err := range trader.StreamCandles(ctx, time.Hour) {
			require.NoError(t, err)
			if update.Time.Hour() == 0 && !bridle.IsSet(expected) {
				_, err := trader.Place(ctx, bridle.Order{Symbol: "ETH", Side: bridle.Buy, Reason: "test"})
				require.NoError(t, err)
				expected = trader.Status().Equity
			}
		}
		return nil
	})
	require.NoError(t, err)
	assert.True(t, expected.LessThan(bridle.USD(10_000)))
	assert.Equal(t, expected.String(), result.DailyEquity[1].String())
}

func TestMostlyRefusedRunHasAWarning(t *testing.T) {
	config := newConfig()
	config.Gate.Limits.MaxPosition = bridle.USD(100)
	result, err := backtest.Run(t.Context(), config, newBreakout(24))
	require.NoError(t, err)
	assert.Contains(t, result.Stats.Warning(), "most often as POSITION_TOO_LARGE")
	assert.Contains(t, encodeJSON(t, result), `"trades":[]`)
}

func TestRunReportsWhatFailed(t *testing.T) {
	ignoreErrors := func(ctx context.Context, trader *risk.Trader) error {
		for update, err := range trader.StreamCandles(ctx, time.Hour) {
			t.Log(update.Time, err)
		}
		return nil
	}
	price := bridle.USD(100)
	first := bridle.Candle{Time: time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC), Open: price, High: price, Low: price, Close: price}
	repeatedCandle, noLimits, closedLog := newConfig(), newConfig(), newConfig()
	repeatedCandle.Recordings = []paper.Recording{paper.Candles("ETH", time.Hour, []bridle.Candle{first, first})}
	noLimits.Gate.Limits = risk.Limits{}
	file, err := decisionlog.Open(t.TempDir() + "/decisions.jsonl")
	require.NoError(t, err)
	require.NoError(t, file.Close())
	closedLog.Gate.Log = file

	for expected, test := range map[string]struct {
		config   backtest.Config
		strategy backtest.Strategy
	}{
		"strategy is nil":   {newConfig(), nil},
		"has no prices":     {backtest.Config{}, ignoreErrors},
		"overlaps":          {repeatedCandle, ignoreErrors},
		"MaxPosition":       {noLimits, ignoreErrors},
		"Gate.Log failed":   {closedLog, newBreakout(3)},
		"12:59:59: no edge": {newConfig(), func(context.Context, *risk.Trader) error { return errors.New("no edge") }},
		"without advancing": {newConfig(), func(context.Context, *risk.Trader) error { return nil }},
	} {
		_, err := backtest.Run(t.Context(), test.config, test.strategy)
		assert.ErrorContains(t, err, expected)
	}
}

func TestSweepIsIndependentOfOrderAndMatchesRun(t *testing.T) {
	config, search := newConfig(), newSearch()
	var progress []float64
	config.Progress = func(fraction float64) { progress = append(progress, fraction) }
	search.Workers = 1
	sequential, err := backtest.Sweep(t.Context(), config, search)
	require.NoError(t, err)
	assert.Equal(t, []float64{1. / 6, 2. / 6, 3. / 6, 4. / 6, 5. / 6, 1}, progress)

	search.Workers, search.Grid = 6, backtest.Grid{"lookback": {48, 12, 24, 12}, "trail": {5, 3}}
	concurrent, err := backtest.Sweep(t.Context(), config, search)
	require.NoError(t, err)
	assert.Equal(t, encodeJSON(t, sequential), encodeJSON(t, concurrent))

	for _, trial := range concurrent.Trials {
		config := newConfig()
		strategy := search.NewStrategy(trial.Parameters, &config.Gate)
		result, err := backtest.Run(t.Context(), config, strategy)
		require.NoError(t, err)
		assert.Equal(t, encodeJSON(t, result.Stats), encodeJSON(t, trial.Stats))
	}
}

// slowLog takes longer over one record than a gate lets an exit wait for the log.
type slowLog struct {
	decisionlog.Log
	delayOnce sync.Once
}

func (l *slowLog) Append(ctx context.Context, record *decisionlog.Record) error {
	if record.Tool == decisionlog.ExchangeFill {
		l.delayOnce.Do(func() { time.Sleep(400 * time.Millisecond) })
	}
	return l.Log.Append(ctx, record)
}

func TestSlowLogDoesNotChangeTheResult(t *testing.T) {
	config := newConfig()
	expected, err := backtest.Run(t.Context(), config, newBreakout(24))
	require.NoError(t, err)
	config.Gate.Log = &slowLog{Log: decisionlog.NewMemory(0)}
	actual, err := backtest.Run(t.Context(), config, newBreakout(24))
	require.NoError(t, err)
	assert.Equal(t, encodeJSON(t, expected), encodeJSON(t, actual))
}

func TestSweepSkipsCombinationsAndRanksByScore(t *testing.T) {
	search := backtest.Search{
		Grid:  backtest.Grid{"lookback": {0, 3, 48, 5000}},
		Score: func(summary *stats.Summary) stats.Metric { return stats.NewMetric(1 / float64(summary.TradeCount)) },
		NewStrategy: func(parameters backtest.Parameters, _ *risk.Config) backtest.Strategy {
			if parameters["lookback"] == 0 {
				return nil
			}
			return newBreakout(int(parameters["lookback"]))
		},
	}
	sweep, err := backtest.Sweep(t.Context(), newConfig(), search)
	require.NoError(t, err)
	var ranking []float64
	for _, trial := range sweep.Trials {
		ranking = append(ranking, trial.Parameters["lookback"])
	}
	assert.Equal(t, []float64{48, 3, 5000}, ranking)
}

func TestSweepStopsWhenCanceled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	config, search, doneCount := newConfig(), newSearch(), 0
	search.Workers = 1
	config.Progress = func(float64) {
		doneCount++
		cancel()
	}
	_, err := backtest.Sweep(ctx, config, search)
	require.ErrorIs(t, err, context.Canceled)
	assert.Equal(t, 1, doneCount)
}

func TestInvalidSearchIsRejected(t *testing.T) {
	manyValues := make([]float64, 400)
	for i := range manyValues {
		manyValues[i] = float64(i)
	}
	for expected, change := range map[string]func(*backtest.Config, *backtest.Search){
		"Grid is empty": func(_ *backtest.Config, search *backtest.Search) { search.Grid = nil },
		"has no values": func(_ *backtest.Config, search *backtest.Search) { search.Grid["trail"] = nil },
		"more than 100000": func(_ *backtest.Config, search *backtest.Search) {
			search.Grid = backtest.Grid{"a": manyValues, "b": manyValues}
		},
		"NewStrategy is nil": func(_ *backtest.Config, search *backtest.Search) { search.NewStrategy = nil },
		"trail=-1: risk:":    func(_ *backtest.Config, search *backtest.Search) { search.Grid["trail"] = []float64{-1} },
		"Gate.Log must be":   func(config *backtest.Config, _ *backtest.Search) { config.Gate.Log = decisionlog.NewMemory(0) },
	} {
		config, search := newConfig(), newSearch()
		change(&config, &search)
		_, err := backtest.Sweep(t.Context(), config, search)
		assert.ErrorContains(t, err, expected)
	}
	_, err := backtest.WalkForward(t.Context(), newConfig(), newSearch(), backtest.Schedule{Train: 90 * day, Test: day})
	assert.ErrorContains(t, err, "leaves no test period")
}

func TestWalkForwardNeverTrainsOnItsTestPeriod(t *testing.T) {
	var mutex sync.Mutex
	var periods []string
	search := backtest.Search{Grid: backtest.Grid{"lookback": {3}}}
	search.NewStrategy = func(backtest.Parameters, *risk.Config) backtest.Strategy {
		return func(ctx context.Context, trader *risk.Trader) error {
			first := trader.Now()
			err := newBreakout(3)(ctx, trader)
			mutex.Lock()
			defer mutex.Unlock()
			periods = append(periods, first.Format("Jan 2 15:04")+" to "+trader.Now().Format("Jan 2 15:04"))
			return err
		}
	}
	result, err := backtest.WalkForward(t.Context(), newConfig(), search, backtest.Schedule{Train: 30 * day, Test: 20 * day})
	require.NoError(t, err)
	assert.Equal(t, []string{
		"Jan 5 12:59 to Feb 4 11:59", "Feb 4 12:59 to Feb 24 11:59",
		"Jan 25 12:59 to Feb 24 11:59", "Feb 24 12:59 to Mar 6 11:59",
	}, periods)
	assertTradesSumToEquityChange(t, result.Result)
	firstReturn, _ := result.Folds[0].TestReturn.Float64()
	secondReturn, _ := result.Folds[1].TestReturn.Float64()
	totalReturn, _ := result.Stats.Return.Float64()
	assert.InDelta(t, totalReturn, (1+firstReturn)*(1+secondReturn)-1, 1e-9)
}

func TestWalkForwardDoesNotTradeWithoutAScore(t *testing.T) {
	search := newSearch()
	search.Score = func(*stats.Summary) stats.Metric { return stats.Metric{} }
	result, err := backtest.WalkForward(t.Context(), newConfig(), search, backtest.Schedule{Train: 20 * day, Test: 20 * day, Anchored: true})
	require.NoError(t, err)
	assert.Empty(t, result.Trades)
	assert.Nil(t, result.Folds[1].Best)
	assert.Equal(t, result.Folds[0].TrainStart, result.Folds[1].TrainStart)
	assert.Len(t, result.DailyEquity, 1+41)
}

func newMinuteConfig(candleCount int) backtest.Config {
	config := newConfig()
	config.Recordings = []paper.Recording{paper.Generate(paper.Walk{Symbol: "ETH", Price: bridle.USD(2000), Steps: candleCount})}
	return config
}

// BenchmarkRun reports the live heap at the end of the run, which should grow only with its trades and days.
func BenchmarkRun(b *testing.B) {
	for _, candleCount := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprint(candleCount), func(b *testing.B) {
			var memory runtime.MemStats
			for b.Loop() {
				_, err := backtest.Run(b.Context(), newMinuteConfig(candleCount), func(ctx context.Context, trader *risk.Trader) error {
					err := newBreakout(24)(ctx, trader)
					runtime.GC()
					runtime.ReadMemStats(&memory)
					return err
				})
				require.NoError(b, err)
			}
			b.ReportMetric(float64(memory.HeapAlloc)/1e6, "heap-MB")
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*candleCount), "ns/candle")
		})
	}
}

// BenchmarkSweep measures scaling when run with -cpu 1,2.
func BenchmarkSweep(b *testing.B) {
	search := newSearch()
	search.Grid["lookback"] = slices.Concat(search.Grid["lookback"], []float64{6, 18, 36})
	for b.Loop() {
		_, err := backtest.Sweep(b.Context(), newMinuteConfig(50_000), search)
		require.NoError(b, err)
	}
}
