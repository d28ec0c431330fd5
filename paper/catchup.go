package paper

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/paper/internal/matching"
)

// catchUpIntervals are the candles tried in turn, as the finer ones run out.
var catchUpIntervals = [...]time.Duration{time.Minute, 5 * time.Minute, 15 * time.Minute, time.Hour, 4 * time.Hour, 24 * time.Hour}

// candleSpan is a candle with its last millisecond.
type candleSpan struct {
	bridle.Candle
	end time.Time
}

// readCandles covers from to to with the finest candles that the exchange still has, oldest first.
func (s *liveSource) readCandles(ctx context.Context, symbol string, from, to time.Time, level int) (spans []candleSpan, err error) {
	interval := catchUpIntervals[level]
	from = truncateTime(from, interval)
	if level+1 < len(catchUpIntervals) {
		const safeCandleCount = maxCandleCount - 20 // the clock moves on while reading
		coarser := catchUpIntervals[level+1]
		if oldest := truncateTime(s.now().Add(-safeCandleCount*interval), coarser).Add(coarser); from.Before(oldest) {
			if spans, err = s.readCandles(ctx, symbol, from, oldest.Add(-time.Millisecond), level+1); err != nil {
				return nil, err
			}
			from = oldest
		}
	}
	candles, err := s.prices.Candles(ctx, symbol, interval, from, to)
	if err != nil {
		return nil, err
	}
	for _, c := range candles {
		c.Time = c.Time.UTC()
		if c.Time.Before(from) || c.Time.After(to) {
			continue
		}
		if err := checkCandle(&c); err != nil {
			return nil, fmt.Errorf("the candle of %s: %w", c.Time.Format(time.RFC3339), err)
		}
		from = c.Time.Add(interval)
		spans = append(spans, candleSpan{c, from.Add(-time.Millisecond)})
	}
	return spans, nil
}

type baseline struct {
	market  *bridle.Market
	forming matching.FormingCandle
}

// readBaselines returns this minute's candle so far, for the markets that are about
// to get orders and whose candles are not being read anyway. It reads a streamed
// market once a minute. Where a read fails, an order is matched only against the candle's close.
func (s *liveSource) readBaselines(ctx context.Context, c *Client, markets []*bridle.Market, readings []*marketRead, now time.Time) (baselines []baseline) {
	for n, m := range markets {
		i := slices.IndexFunc(readings, func(r *marketRead) bool { return r.market.Symbol == m.Symbol })
		if slices.Contains(markets[:n], m) || i >= 0 && !readings[i].settled.IsZero() {
			continue
		}
		c.mu.Lock()
		known := c.engine.Ledger(m).Forming
		c.mu.Unlock()
		if i < 0 && known.Opened.Equal(truncateTime(now, time.Minute)) {
			baselines = append(baselines, baseline{m, known})
		} else if spans, _ := s.readCandles(ctx, m.Symbol, now, now, 0); len(spans) > 0 {
			baselines = append(baselines, baseline{m, matching.NewFormingCandle(&spans[0].Candle, now)})
		}
	}
	return baselines
}

// appendUpdates appends the updates that r has for l: its candles, and then its book and mark.
func (r *marketRead) appendUpdates(updates []matching.Update, l *matching.Ledger, now time.Time) []matching.Update {
	halfSpread := r.market.Tick(r.mark)
	if r.book.Sound() {
		halfSpread = r.book.Asks[0].Price.Sub(r.book.Mid())
	}
	last := matching.Update{Market: r.market, Time: now, HasBook: true, Bids: r.book.Bids, Asks: r.book.Asks, Mark: r.mark, HalfSpread: halfSpread}
	hasVolume := slices.ContainsFunc(r.candles, func(s candleSpan) bool { return s.Volume.IsPositive() })
	for _, s := range r.candles {
		c, hasChanged := s.Candle, true
		if c.Time.Equal(l.Forming.Opened) {
			c, hasChanged = l.CandleDelta(c)
		}
		// The exchange fills an interval without trades with a flat candle.
		var volume decimal.Decimal
		if c.Volume.IsPositive() || hasVolume && s.Volume.IsZero() && s.High.Equal(s.Low) {
			volume = cmp.Or(c.Volume, zero)
		}
		switch {
		case !hasChanged:
		case s.end.Before(now):
			u := matching.Update{Market: r.market, Time: s.end, Candle: c, Volume: volume, Mark: c.Close, HalfSpread: halfSpread}
			setSyntheticBook(&u, c.Close, halfSpread, decimal.Max(s.Volume, r.market.SizeFor(defaultDepth, c.Close)))
			updates = append(updates, u)
		default:
			last.Candle, last.Volume = c, volume
		}
	}
	if n := len(r.candles); n > 0 {
		l.Forming = matching.NewFormingCandle(&r.candles[n-1].Candle, now)
	}
	return append(updates, last)
}
