package risk

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/internal/core"
	"github.com/bridle-go/bridle/risk/internal/executor"
)

// StreamCandles yields each candle of symbols as it closes: once, in order, and with all
// symbols of one close in one update. With no symbols it streams [Limits.Symbols]. Each
// update has a window of earlier candles, which starts filled from the venue's history.
//
// On a replay the loop advances the clock, and ends with the recording; interval may be
// any multiple of the recording's. Run only one such loop at a time. Anywhere else the loop waits
// for each close, never yields a candle that is still forming, and after an outage
// yields the candles that it missed as [bridle.CandleUpdate.Late].
//
// An error ends the sequence: an invalid symbol or interval, a failure of the first read or
// of the recording, the context's error, or [ErrClosed]. A later failed read is retried, and
// reported as a [TroubleEvent].
func (t *Trader) StreamCandles(ctx context.Context, interval time.Duration, symbols ...string) iter.Seq2[bridle.CandleUpdate, error] {
	if !t.isOpened() {
		return func(yield func(bridle.CandleUpdate, error) bool) { yield(bridle.CandleUpdate{}, errNotOpened) }
	}
	return t.executor.StreamCandles(ctx, interval, symbols)
}

// ClosedTrades returns the latest count round trips, oldest first, of the 1,000 that the gate and its
// store keep. They cover the account's perpetual markets except [Limits.Unmanaged], whoever
// traded. On a live venue a late fill or funding payment can still correct a trade
// for about two minutes, after which it is logged. It does no I/O.
func (t *Trader) ClosedTrades(ctx context.Context, count int) ([]bridle.ClosedTrade, error) {
	switch {
	case !t.isOpened():
		return nil, errNotOpened
	case count < 0:
		return nil, fmt.Errorf("risk: ClosedTrades: count must not be negative, but is %d", count)
	case ctx.Err() != nil:
		return nil, ctx.Err()
	}
	closed := executor.Query(t.executor, core.View.ClosedTrades)
	return slices.Clone(closed[max(0, len(closed)-count):]), nil
}
