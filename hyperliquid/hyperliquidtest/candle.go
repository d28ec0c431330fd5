package hyperliquidtest

import (
	"errors"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
)

const candlesKept = 5000

var intervals = map[string]time.Duration{
	"1m": time.Minute, "3m": 3 * time.Minute, "5m": 5 * time.Minute, "15m": 15 * time.Minute, "30m": 30 * time.Minute,
	"1h": time.Hour, "2h": 2 * time.Hour, "4h": 4 * time.Hour, "8h": 8 * time.Hour, "12h": 12 * time.Hour,
	"1d": day, "3d": 3 * day, "1w": 7 * day, "1M": 30 * day,
}

// SetCandles replaces a market's past with candles of any one interval. Reads merge
// them into longer ones. Where there are none, candles are flat at the last price.
func (e *Exchange) SetCandles(symbol string, candles []bridle.Candle) {
	defer e.lock()()
	m := e.find("SetCandles", symbol)
	for _, c := range candles {
		err := errors.Join(checkPrice(c.Open), checkPrice(c.High), checkPrice(c.Low), checkPrice(c.Close), bridle.CheckAmount(c.Volume))
		if err != nil || c.Time.After(e.now) {
			e.reportUsageError("SetCandles: the candle of %s is in the future, or lacks a price above 0", c.Time)
			return
		}
	}
	if m != nil && len(candles) > 0 {
		m.candles = slices.SortedFunc(slices.Values(candles), func(a, b bridle.Candle) int { return a.Time.Compare(b.Time) })
		m.opening = m.candles[0].Open
	}
}

func flatCandle(at time.Time, price decimal.Decimal) bridle.Candle {
	return bridle.Candle{Time: at, Open: price, High: price, Low: price, Close: price}
}

func mergeCandle(into *bridle.Candle, c bridle.Candle) {
	into.High, into.Low = decimal.Max(into.High, c.High), decimal.Min(into.Low, c.Low)
	into.Close, into.Volume = c.Close, into.Volume.Add(c.Volume)
}

// closeBefore returns the last price ahead of the candle at index i.
func (m *market) closeBefore(i int) decimal.Decimal {
	if i == 0 {
		return m.opening
	}
	return m.candles[i-1].Close
}

// updateCandle adds a price to the current minute.
func (m *market) updateCandle(now time.Time, price, size decimal.Decimal) {
	if m.hasRecordedCandles {
		return
	}
	minute, n := now.Truncate(time.Minute), len(m.candles)
	if n == 0 || m.candles[n-1].Time.Before(minute) {
		m.candles = append(m.candles, flatCandle(minute, m.closeBefore(n)))
	}
	tick := flatCandle(minute, price)
	tick.Volume = size
	mergeCandle(&m.candles[len(m.candles)-1], tick)
}

// wireCandles returns the candles that overlap the milliseconds from start to end.
func (m *market) wireCandles(interval string, start, end int64, now time.Time) list {
	step := intervals[interval].Milliseconds()
	start = max(start, 0, now.UnixMilli()-(candlesKept-1)*step)
	open := start - start%step
	i, _ := slices.BinarySearchFunc(m.candles, time.UnixMilli(open), func(c bridle.Candle, t time.Time) int { return c.Time.Compare(t) })
	out := list{}
	for ; open >= 0 && open <= min(end, now.UnixMilli()); open += step {
		c, parts := flatCandle(time.UnixMilli(open), m.closeBefore(i)), 0
		for ; i < len(m.candles) && m.candles[i].Time.UnixMilli() < open+step; i, parts = i+1, parts+1 {
			if parts == 0 {
				c = m.candles[i]
			} else {
				mergeCandle(&c, m.candles[i])
			}
		}
		out = append(out, object{
			"t", open, "T", open + step - 1, "s", m.Symbol, "i", interval,
			"o", c.Open, "c", c.Close, "h", c.High, "l", c.Low, "v", c.Volume, "n", parts,
		})
	}
	return out
}
