package paper

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
)

// maxCandleCount is how many candles of an interval the exchange keeps.
const maxCandleCount = 5000

// history is a market's past in bounded memory. The oldest candles of each
// series are folded into the next, coarser one.
type history struct {
	// base is the interval of the finest series. Zero means a minute.
	base   time.Duration
	series [3][]bridle.Candle
}

func (h *history) interval(level int) time.Duration {
	base := cmp.Or(h.base, time.Minute)
	if coarse := [...]time.Duration{0, time.Hour, 24 * time.Hour}[level]; coarse > base && coarse%base == 0 {
		return coarse
	}
	return base
}

// truncateTime returns the start of the interval that contains t, counted from 1970 as the exchange does.
func truncateTime(t time.Time, interval time.Duration) time.Time {
	return t.Add(-time.Duration(t.UnixNano() % int64(interval)))
}

// mergeCandle adds c to a series, as part of the candle that opens at opens.
func mergeCandle(series []bridle.Candle, c *bridle.Candle, opens time.Time) []bridle.Candle {
	if len(series) == 0 || series[len(series)-1].Time.Before(opens) {
		series = append(series, *c)
		series[len(series)-1].Time = opens
		return series
	}
	last := &series[len(series)-1]
	extendCandle(last, c)
	if !c.Volume.IsZero() {
		last.Volume = last.Volume.Add(c.Volume)
	}
	return series
}

// extendCandle includes the prices of next, but not its volume, in c.
func extendCandle(c, next *bridle.Candle) {
	if exact.Above(next.High, c.High) {
		c.High = next.High
	}
	if exact.Above(c.Low, next.Low) {
		c.Low = next.Low
	}
	c.Close = next.Close
}

// mergeCandles is mergeCandle for each of candles, with one allocation for each interval's volume.
func mergeCandles(series, candles []bridle.Candle, interval time.Duration) []bridle.Candle {
	for len(candles) > 0 {
		merged, volume := candles[0], exact.Number{}
		openTime := truncateTime(merged.Time, interval)
		for closeTime := openTime.Add(interval); len(candles) > 0 && candles[0].Time.Before(closeTime); candles = candles[1:] {
			extendCandle(&merged, &candles[0])
			volume = volume.Add(exact.Of(candles[0].Volume))
		}
		if !volume.IsZero() {
			merged.Volume = volume.Decimal()
		}
		series = mergeCandle(series, &merged, openTime)
	}
	return series
}

func flatCandle(t time.Time, price, volume decimal.Decimal) bridle.Candle {
	return bridle.Candle{Time: t, Open: price, High: price, Low: price, Close: price, Volume: volume}
}

func (h *history) addPrice(t time.Time, price, size decimal.Decimal) {
	c := flatCandle(truncateTime(t, h.interval(0)), price, size)
	h.add(&c)
}

func (h *history) add(c *bridle.Candle) {
	const batch = maxCandleCount / 5
	h.series[0] = mergeCandle(h.series[0], c, c.Time)
	for level := 0; level < len(h.series) && len(h.series[level]) >= maxCandleCount+batch; level++ {
		if next := level + 1; next < len(h.series) {
			h.series[next] = mergeCandles(h.series[next], h.series[level][:batch], h.interval(next))
		}
		h.series[level] = slices.Delete(h.series[level], 0, batch)
	}
}

// candles returns those that open from from to to. An interval without a price
// repeats the close before it.
func (h *history) candles(interval time.Duration, from, to time.Time) ([]bridle.Candle, error) {
	if base := h.interval(0); interval <= 0 || interval%base != 0 {
		return nil, fmt.Errorf("paper: candles of %s cannot be made from prices every %s", interval, base)
	}
	if to.Before(from) || to.Unix() < 0 {
		return nil, nil
	}
	last := truncateTime(to, interval)
	if from.Unix() < 0 {
		from = time.Unix(0, 0)
	}
	if last.Sub(from)/interval >= maxCandleCount {
		from = last.Add(-(maxCandleCount - 1) * interval)
	}
	first := truncateTime(from.Add(interval-1), interval).UTC()

	var (
		out      []bridle.Candle
		previous decimal.Decimal
	)
	pad := func(until time.Time) {
		next := first
		if n := len(out); n > 0 {
			next, previous = out[n-1].Time.Add(interval), out[n-1].Close
		}
		for ; bridle.IsSet(previous) && next.Before(until); next = next.Add(interval) {
			out = append(out, flatCandle(next, previous, zero))
		}
	}
	end := last.Add(interval)
	for level, series := range slices.Backward(h.series[:]) {
		if interval%h.interval(level) != 0 {
			continue
		}
		i := sort.Search(len(series), func(i int) bool { return !series[i].Time.Before(first) })
		if i > 0 {
			previous = series[i-1].Close
		}
		for ; i < len(series) && series[i].Time.Before(end); i++ {
			opens := truncateTime(series[i].Time, interval)
			pad(opens)
			out = mergeCandle(out, &series[i], opens)
		}
	}
	pad(end)
	return out, nil
}
