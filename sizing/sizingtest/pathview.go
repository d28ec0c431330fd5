package sizingtest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/sizerview"
)

// pathView is the [bridle.SizerView] of a simulated account, which is flat between trades.
type pathView struct {
	simulation *simulation
	// loadCandles is sampleCandles.load under the worker's context.
	loadCandles func(symbol string, interval time.Duration) ([]bridle.Candle, error)
	// sampleIndex is the trade being sized, and equity what the sizer sees.
	sampleIndex int
	equity      float64

	// taken has the sample index of each trade so far, and stats summarizes them all.
	taken []int
	stats bridle.OutcomeStats
	// trades is a prefix of taken, copied only when a sizer asks for it.
	trades []bridle.ClosedTrade
	// series caches the price series by sample index.
	series [][]cachedSeries
}

type cachedSeries struct {
	symbol string
	window bridle.CandleWindow
	series bridle.PriceSeries
}

func newPathView(ctx context.Context, s *simulation) pathView {
	load := func(symbol string, interval time.Duration) ([]bridle.Candle, error) {
		return s.candles.load(ctx, symbol, interval)
	}
	return pathView{simulation: s, loadCandles: load, series: make([][]cachedSeries, len(s.sample))}
}

func (v *pathView) reset() {
	v.taken, v.trades, v.stats = v.taken[:0], v.trades[:0], bridle.OutcomeStats{}
}

func (v *pathView) addTrade(sampleIndex int) {
	v.taken = append(v.taken, sampleIndex)
	v.stats.Add(v.simulation.sample[sampleIndex].RMultiple)
}

func (v *pathView) ClosedTrades(count int) []bridle.ClosedTrade {
	for _, index := range v.taken[len(v.trades):] {
		v.trades = append(v.trades, v.simulation.sample[index].ClosedTrade)
	}
	return sizerview.SelectLatest(v.trades, count)
}

func (v *pathView) OutcomeStats(count int) bridle.OutcomeStats {
	if count >= len(v.taken) {
		return v.stats
	}
	return sizerview.SummarizeOutcomes(v.ClosedTrades(count))
}

func (v *pathView) Candles(symbol string, interval time.Duration, count int) ([]bridle.Candle, error) {
	if err := v.simulation.candles.windows.Check(interval, count); err != nil {
		return nil, err
	}
	candles, err := v.loadCandles(symbol, interval)
	if err != nil {
		return nil, err
	}
	return sizerview.SelectClosed(symbol, candles, interval, count, v.simulation.sample[v.sampleIndex].OpenedAt)
}

func (v *pathView) PriceSeries(symbol string, interval time.Duration, count int) (bridle.PriceSeries, error) {
	window, cache := bridle.CandleWindow{Interval: interval, Count: count}, &v.series[v.sampleIndex]
	for i := range *cache {
		if cached := &(*cache)[i]; cached.window == window && cached.symbol == symbol {
			return cached.series, nil
		}
	}
	candles, err := v.Candles(symbol, interval, count)
	if err != nil {
		return bridle.PriceSeries{}, err
	}
	series, err := sizerview.NewPriceSeries(symbol, candles, interval, count, v.simulation.sample[v.sampleIndex].OpenedAt)
	if err == nil {
		*cache = append(*cache, cachedSeries{symbol, window, series})
	}
	return series, err
}

func (*pathView) Positions() []bridle.OpenPosition { return nil }

func (*pathView) OpenRisk(string) decimal.Decimal { return bridle.USD(0) }

func (v *pathView) computeLossBudget() float64 {
	return v.equity * cmp.Or(v.simulation.config.LossBudget, 1)
}

func (v *pathView) computeMaxSize() float64 {
	const maxAmount = 1e16 // fits an int64 in cents
	return min(v.computeLossBudget()/v.simulation.sample[v.sampleIndex].stopDistance, maxAmount)
}

func (v *pathView) LossBudget() decimal.Decimal { return convertToUSD(v.computeLossBudget()) }

func (v *pathView) MaxSize(_ context.Context, upTo decimal.Decimal) (decimal.Decimal, bridle.Code) {
	return clipSize(upTo, convertToUSD(v.computeMaxSize()))
}

func (*pathView) RecordPart(string, decimal.Decimal, bridle.Code) {}

// sampleCandles loads each symbol's candles once, for the whole period of the sample.
type sampleCandles struct {
	prices                bridle.MarketData
	windows               sizerview.Windows
	firstEntry, lastEntry time.Time

	mu     sync.Mutex
	loaded map[candleKey][]bridle.Candle
}

type candleKey struct {
	symbol   string
	interval time.Duration
}

func newSampleCandles(config *Config, sample []sampleTrade, windows sizerview.Windows) (*sampleCandles, error) {
	if len(windows) > 0 && (config.Prices == nil || len(config.Trades) == 0) {
		return nil, errors.New("the sizer reads candles, so Config.Trades and Config.Prices are required")
	}
	compareEntries := func(a, b sampleTrade) int { return a.OpenedAt.Compare(b.OpenedAt) }
	return &sampleCandles{
		prices: config.Prices, windows: windows, loaded: map[candleKey][]bridle.Candle{},
		firstEntry: slices.MinFunc(sample, compareEntries).OpenedAt, lastEntry: slices.MaxFunc(sample, compareEntries).OpenedAt,
	}, nil
}

func (c *sampleCandles) load(ctx context.Context, symbol string, interval time.Duration) ([]bridle.Candle, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	key := candleKey{symbol, interval}
	if candles, ok := c.loaded[key]; ok {
		return candles, nil
	}
	from := c.firstEntry.Add(-time.Duration(c.windows[interval]+1) * interval)
	candles, err := c.prices.Candles(ctx, symbol, interval, from, c.lastEntry)
	if err != nil {
		return nil, fmt.Errorf("reading the %s candles of %s: %w", interval, symbol, err)
	}
	c.loaded[key] = candles
	return candles, nil
}
