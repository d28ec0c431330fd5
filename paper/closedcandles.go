package paper

import (
	"context"
	"fmt"
	"slices"
	"sort"
	"time"

	"github.com/bridle-go/bridle"
)

var _ bridle.ReplayProvider = (*Client)(nil)

// Replay implements [bridle.ReplayProvider].
func (c *Client) Replay() bridle.Replay {
	replay, _ := c.prices.(bridle.Replay)
	return replay
}

// AppendClosedCandles implements [bridle.Replay]. The interval is a whole number of
// the recording's own, or of minutes. A candle that opens before the available
// prices begin is incomplete, and is left out.
func (r *Replay) AppendClosedCandles(candles []bridle.Candle, symbol string, interval time.Duration, from time.Time) ([]bridle.Candle, error) {
	err := r.read(context.Background(), symbol, func(q *quote) error {
		if base := q.history.interval(0); interval <= 0 || interval%base != 0 {
			return fmt.Errorf("paper: candles of %s cannot be made from prices every %s", interval, base)
		}
		now := r.now()
		if r.interval > 0 {
			now = now.Add(time.Millisecond) // the clock is at a candle's last millisecond
		}
		candles = q.history.appendClosed(candles, interval, from, now)
		return nil
	})
	return candles, err
}

// appendClosed appends the complete candles that open at or after from and close by now.
func (h *history) appendClosed(candles []bridle.Candle, interval time.Duration, from, now time.Time) []bridle.Candle {
	isOldest := true
	for level, series := range slices.Backward(h.series[:]) {
		if len(series) == 0 || interval%h.interval(level) != 0 {
			continue
		}
		if isOldest && from.Before(series[0].Time) {
			from = series[0].Time
		}
		isOldest = false
		for i := sort.Search(len(series), func(i int) bool { return !series[i].Time.Before(from) }); i < len(series); i++ {
			openTime := series[i].Time
			if interval != h.interval(0) {
				openTime = truncateTime(openTime, interval)
			}
			if !openTime.Before(from) && !openTime.Add(interval).After(now) {
				candles = mergeCandle(candles, &series[i], openTime)
			}
		}
	}
	return candles
}
