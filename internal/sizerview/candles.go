// Package sizerview has the logic that every [bridle.SizerView] shares, so that a
// sizer sees the same data under the gate and in package sizingtest.
package sizerview

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
)

const (
	maxInterval = 7 * 24 * time.Hour
	// maxLagIntervals is how many intervals may have passed since the latest candle closed.
	maxLagIntervals = 2
	// clockResolution is added to the time, since a replay's clock stops at a candle's last millisecond.
	clockResolution = time.Millisecond
)

// Windows is the candle count that a sizer has declared for each interval.
type Windows map[time.Duration]int

// CollectWindows returns the windows that stages declare, or an error that names an invalid one.
func CollectWindows[Stage any](stages ...Stage) (Windows, error) {
	var declared []bridle.CandleWindow
	for _, stage := range stages {
		if declarer, ok := any(stage).(interface{ CandleWindows() []bridle.CandleWindow }); ok {
			declared = append(declared, declarer.CandleWindows()...)
		}
	}
	windows := Windows{}
	for _, w := range declared {
		if w.Interval < time.Minute || w.Interval > maxInterval || w.Interval%time.Minute != 0 {
			return nil, fmt.Errorf("a declared candle Interval must be whole minutes, up to a week, but is %s", w.Interval)
		}
		if w.Count < 1 || w.Count > bridle.CandleWindowSize {
			return nil, fmt.Errorf("a declared candle Count must be from 1 to %d, but is %d", bridle.CandleWindowSize, w.Count)
		}
		windows[w.Interval] = max(windows[w.Interval], w.Count)
	}
	return windows, nil
}

// Check returns an error unless count candles of interval were declared. A replay
// could serve them regardless, but the sizer would then fail only when live.
func (w Windows) Check(interval time.Duration, count int) error {
	if count < 1 || count > w[interval] {
		return fmt.Errorf("the sizer reads %d candles of %s but declares %d: wrap it in sizing.WithCandles", count, interval, w[interval])
	}
	return nil
}

// SelectClosed returns the latest count of the sorted candles that had closed by now.
func SelectClosed(symbol string, candles []bridle.Candle, interval time.Duration, count int, now time.Time) ([]bridle.Candle, error) {
	end, found := slices.BinarySearchFunc(candles, now.Add(clockResolution-interval), func(c bridle.Candle, t time.Time) int { return c.Time.Compare(t) })
	if found {
		end++
	}
	if end == 0 {
		return nil, bridle.Refuse(bridle.StaleData, "no closed %s candle of %s is available", interval, symbol)
	}
	if latest := candles[end-1].Time; now.Sub(latest) > (1+maxLagIntervals)*interval {
		return nil, bridle.Refuse(bridle.StaleData, "the latest %s candle of %s is from %s", interval, symbol, latest.UTC().Format(time.RFC3339))
	}
	return candles[max(0, end-count):end:end], nil
}

// CountLag returns the number of whole intervals between the close of the last candle and now.
func CountLag(candles []bridle.Candle, interval time.Duration, now time.Time) int {
	return int(now.Add(clockResolution).Sub(candles[len(candles)-1].Time)/interval) - 1
}

// NewPriceSeries converts the result of [SelectClosed] for the same arguments.
func NewPriceSeries(symbol string, candles []bridle.Candle, interval time.Duration, count int, now time.Time) (bridle.PriceSeries, error) {
	last := &candles[len(candles)-1]
	lag, latestClose := CountLag(candles, interval, now), exact.Of(last.Close).Float64()
	countIntervalsAfter := func(c *bridle.Candle) int { return int(last.Time.Sub(c.Time)/interval) + lag }
	returns := make([]float64, min(count-1, countIntervalsAfter(&candles[0])))
	trueRanges := make([]float64, 0, len(returns))

	var previousClose float64
	for i := range candles {
		c := &candles[i]
		high, low, closePrice := exact.Of(c.High).Float64(), exact.Of(c.Low).Float64(), exact.Of(c.Close).Float64()
		if low <= 0 || closePrice < low || closePrice > high {
			return bridle.PriceSeries{}, bridle.Refuse(bridle.StaleData, "the %s candle of %s at %s has invalid prices", interval, symbol, c.Time.UTC().Format(time.RFC3339))
		}
		if index := len(returns) - 1 - countIntervalsAfter(c); i > 0 && index >= 0 {
			returns[index] += math.Log(closePrice / previousClose)
			trueRanges = append(trueRanges, (max(high, previousClose)-min(low, previousClose))/latestClose)
		}
		previousClose = closePrice
	}
	return bridle.PriceSeries{Returns: returns, TrueRanges: trueRanges}, nil
}
