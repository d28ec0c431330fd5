// Package candles delivers closed candles in the same way from a replay and from
// a live venue: as a stream for a strategy, and as cached windows for stages.
//
// # Invariants
//
//   - A candle is delivered once, in order, and only after it has closed.
//   - A window never has a candle from after the venue's time.
package candles

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bridle-go/bridle"
)

const (
	// finalityDelay is how long after its close time a live candle without a
	// successor is taken as final. Until then the venue may still be adding trades.
	finalityDelay = 5 * time.Second
	// maxConcurrentReads bounds the requests in flight to a live venue.
	maxConcurrentReads = 4
)

// Venue is the part of a [bridle.Venue] that a [Feed] reads. It may also be a [bridle.ReplayProvider].
type Venue interface {
	Info() bridle.VenueInfo
	Now() time.Time
	Candles(ctx context.Context, symbol string, interval time.Duration, from, to time.Time) ([]bridle.Candle, error)
}

// Feed reads one venue's closed candles. Symbols have the venue's spelling. It is safe for concurrent use.
type Feed struct {
	venue   Venue
	stepped bool
	// replay is nil unless the venue trades on one.
	replay bridle.Replay
	// clockOffset is a millisecond on a replay of candles, whose clock stops at each candle's last millisecond.
	clockOffset time.Duration
	reportError func(error)

	mu      sync.Mutex
	windows map[windowKey]*window
}

type windowKey struct {
	symbol   string
	interval time.Duration
}

// window is the cache entry of one symbol and interval. Feed.mu guards it.
type window struct{ candles []bridle.Candle }

// NewFeed returns a feed. reportError receives the read errors that a stream retries.
func NewFeed(venue Venue, reportError func(error)) *Feed {
	info := venue.Info()
	feed := &Feed{venue: venue, stepped: info.Stepped, reportError: reportError, windows: map[windowKey]*window{}}
	if provider, ok := venue.(bridle.ReplayProvider); ok {
		feed.replay = provider.Replay()
	}
	if feed.replay != nil && info.PriceInterval > 0 {
		feed.clockOffset = time.Millisecond
	}
	return feed
}

func (f *Feed) now() time.Time { return f.venue.Now().Add(f.clockOffset) }

// Window returns the latest closed candles that a stream has yielded or [Feed.Refresh] has
// read: at most [bridle.CandleWindowSize], oldest first and read-only. It does no I/O.
func (f *Feed) Window(symbol string, interval time.Duration) []bridle.Candle {
	f.mu.Lock()
	defer f.mu.Unlock()
	if cached := f.windows[windowKey{symbol, interval}]; cached != nil {
		return slices.Clip(cached.candles)
	}
	return nil
}

// Refresh reads the closed candles that [Feed.Window] lacks. It makes no request
// for a window that is current, and never advances a replay.
func (f *Feed) Refresh(ctx context.Context, interval time.Duration, symbols ...string) error {
	if err := validateInterval(interval); err != nil {
		return err
	}
	all := f.newSeries(interval, symbols)
	err := f.read(ctx, all, interval, f.now())
	for _, s := range all {
		f.publish(s.cache, s.candles[max(0, len(s.candles)-bridle.CandleWindowSize):])
	}
	return err
}

func validateInterval(interval time.Duration) error {
	const maxInterval = 31 * 24 * time.Hour
	if interval < time.Second || interval > maxInterval {
		return fmt.Errorf("risk: the candle interval must be from 1s to %s, but is %s", maxInterval, interval)
	}
	return nil
}

// series is one reader's closed candles in a symbol. It only appends, so slices of it stay valid.
type series struct {
	symbol  string
	cache   *window
	candles []bridle.Candle
	// nextIndex is that of the first candle that a stream has not yielded.
	nextIndex int
}

// newSeries starts each symbol from its cached window.
func (f *Feed) newSeries(interval time.Duration, symbols []string) []*series {
	f.mu.Lock()
	defer f.mu.Unlock()
	all := make([]*series, len(symbols))
	for i, symbol := range symbols {
		key := windowKey{symbol, interval}
		if f.windows[key] == nil {
			f.windows[key] = &window{}
		}
		all[i] = &series{symbol: symbol, cache: f.windows[key], candles: slices.Clip(f.windows[key].candles)}
	}
	return all
}

// publish caches candles unless the cache has a later one.
func (f *Feed) publish(cache *window, candles []bridle.Candle) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !getLastOpenTime(candles).Before(getLastOpenTime(cache.candles)) {
		cache.candles = candles
	}
}

func getLastOpenTime(candles []bridle.Candle) time.Time {
	if len(candles) == 0 {
		return time.Time{}
	}
	return candles[len(candles)-1].Time
}

// isCurrent reports whether s has the latest candle that could have closed by now.
func (s *series) isCurrent(interval time.Duration, now time.Time) bool {
	return now.Before(getLastOpenTime(s.candles).Add(2 * interval))
}

// read appends to each series the candles that had closed by now.
func (f *Feed) read(ctx context.Context, all []*series, interval time.Duration, now time.Time) error {
	if f.stepped {
		for _, s := range all {
			if err := f.readSeries(ctx, s, interval, now); err != nil {
				return err
			}
		}
		return nil
	}
	var group errgroup.Group
	group.SetLimit(maxConcurrentReads)
	for _, s := range all {
		group.Go(func() error { return f.readSeries(ctx, s, interval, now) })
	}
	return group.Wait()
}

func (f *Feed) readSeries(ctx context.Context, s *series, interval time.Duration, now time.Time) (err error) {
	if s.isCurrent(interval, now) {
		return nil
	}
	from := getLastOpenTime(s.candles).Add(interval)
	if len(s.candles) == 0 {
		from = floorTime(now, interval).Add(-bridle.CandleWindowSize * interval)
	}
	if f.replay != nil {
		s.candles, err = f.replay.AppendClosedCandles(s.candles, s.symbol, interval, from)
	} else {
		s.candles, err = f.appendFinalCandles(ctx, s, interval, from, now)
	}
	if err != nil {
		return fmt.Errorf("risk: reading the %s candles of %s: %w", interval, s.symbol, err)
	}
	return nil
}

// appendFinalCandles leaves out a candle that may still be forming. now precedes the request.
func (f *Feed) appendFinalCandles(ctx context.Context, s *series, interval time.Duration, from, now time.Time) ([]bridle.Candle, error) {
	received, err := f.venue.Candles(ctx, s.symbol, interval, from, now)
	if err != nil {
		return s.candles, err
	}
	candles := s.candles
	for i, candle := range received {
		finalAt := candle.Time.Add(interval)
		if i == len(received)-1 {
			finalAt = finalAt.Add(f.getFinalityDelay(interval))
		}
		if !now.Before(finalAt) && candle.Time.After(getLastOpenTime(candles)) {
			candles = append(candles, candle)
		}
	}
	return candles, nil
}

func (f *Feed) getFinalityDelay(interval time.Duration) time.Duration {
	if f.stepped {
		return 0
	}
	return min(finalityDelay, interval/2)
}

// floorTime returns the start of the interval that contains t, counted from 1970 as exchanges do.
func floorTime(t time.Time, interval time.Duration) time.Time {
	return t.Add(-time.Duration(t.UnixNano() % int64(interval)))
}
