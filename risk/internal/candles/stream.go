package candles

import (
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/bridle-go/bridle"
)

const (
	// clockPollInterval bounds a sleep, because a venue's clock can jump.
	clockPollInterval = 100 * time.Millisecond
	// maxRetryDelay bounds the backoff after a failed read.
	maxRetryDelay = 15 * time.Second
	// readTimeout bounds one read of all symbols after the first, so that a hung request is retried.
	readTimeout = time.Minute
)

// Stream yields, once and in order, each candle that closes from the start of the
// loop on. Earlier candles only fill the windows. An error ends the sequence: that
// of the first read, of the replay, of ctx, or of checkOpen, which is called
// before every update and while waiting. Later read errors are retried.
func (f *Feed) Stream(ctx context.Context, interval time.Duration, symbols []string, checkOpen func() error) iter.Seq2[bridle.CandleUpdate, error] {
	return func(yield func(bridle.CandleUpdate, error) bool) {
		s := stream{feed: f, interval: interval, checkOpen: checkOpen}
		if err := s.run(ctx, symbols, yield); err != nil {
			yield(bridle.CandleUpdate{}, err)
		}
	}
}

type stream struct {
	feed      *Feed
	interval  time.Duration
	checkOpen func() error
	series    []*series
	// lastClose is the time of the latest update. No candle that closed by then is yielded.
	lastClose time.Time
}

func (s *stream) run(ctx context.Context, symbols []string, yield func(bridle.CandleUpdate, error) bool) error {
	if err := errors.Join(validateInterval(s.interval), s.checkRunning(ctx)); err != nil {
		return err
	}
	readAt := s.feed.now()
	s.series, s.lastClose = s.feed.newSeries(s.interval, symbols), readAt.Add(-1)
	if err := s.feed.read(ctx, s.series, s.interval, readAt); err != nil {
		return err
	}
	for {
		// An update has all symbols of one close, so it waits for a candle that may not be final yet.
		closeTime := floorTime(readAt, s.interval)
		nextRead := closeTime.Add(s.feed.getFinalityDelay(s.interval))
		if !readAt.Before(nextRead) || s.isCurrent(readAt) {
			for update, found := s.takeUpdate(); found; update, found = s.takeUpdate() {
				if err := s.checkRunning(ctx); err != nil {
					return err
				}
				if !yield(update, nil) {
					return nil
				}
			}
			// A fifth of the delay is enough for a liquid market to open its next candle.
			nextRead = closeTime.Add(s.interval + s.feed.getFinalityDelay(s.interval)/5)
		}
		reached, err := s.advanceTo(ctx, nextRead)
		if !reached {
			return err
		}
		readAt, err = s.readWithRetry(ctx)
		if err != nil {
			return err
		}
	}
}

func (s *stream) checkRunning(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return s.checkOpen()
}

func (s *stream) isCurrent(now time.Time) bool {
	return !slices.ContainsFunc(s.series, func(one *series) bool { return !one.isCurrent(s.interval, now) })
}

// takeUpdate returns the earliest close that has not been yielded.
func (s *stream) takeUpdate() (update bridle.CandleUpdate, found bool) {
	lastOpen := s.lastClose.Add(-s.interval)
	var openTime time.Time
	for _, one := range s.series {
		for one.nextIndex < len(one.candles) && !one.candles[one.nextIndex].Time.After(lastOpen) {
			one.nextIndex++
		}
		if one.nextIndex < len(one.candles) && (!found || one.candles[one.nextIndex].Time.Before(openTime)) {
			openTime, found = one.candles[one.nextIndex].Time, true
		}
	}
	if !found {
		return update, false
	}
	s.lastClose = openTime.Add(s.interval)
	update = bridle.CandleUpdate{
		Time: s.lastClose, Interval: s.interval, Series: make([]bridle.CandleSeries, 0, len(s.series)),
		Late: !s.feed.now().Before(s.lastClose.Add(s.interval)),
	}
	for _, one := range s.series {
		if one.nextIndex < len(one.candles) && one.candles[one.nextIndex].Time.Equal(openTime) {
			candles := one.takeWindow()
			s.feed.publish(one.cache, candles)
			update.Series = append(update.Series, bridle.CandleSeries{Symbol: one.symbol, Window: candles})
		}
	}
	return update, true
}

// takeWindow returns the window that ends with the next candle, and drops older candles.
func (s *series) takeWindow() []bridle.Candle {
	dropCount := max(0, s.nextIndex+1-bridle.CandleWindowSize)
	s.candles, s.nextIndex = s.candles[dropCount:], s.nextIndex+1-dropCount
	if len(s.candles) == cap(s.candles) {
		// With room for a whole window, each candle is copied once on average.
		s.candles = append(make([]bridle.Candle, 0, 2*len(s.candles)), s.candles...)
	}
	return s.candles[:s.nextIndex:s.nextIndex]
}

// advanceTo steps a replay, or waits, until the venue's clock reaches target. At
// the end of a replay reached is false and err is nil.
func (s *stream) advanceTo(ctx context.Context, target time.Time) (reached bool, err error) {
	for {
		if err := s.checkRunning(ctx); err != nil {
			return false, err
		}
		remaining := target.Sub(s.feed.now())
		switch {
		case remaining <= 0:
			return true, nil
		case s.feed.replay == nil:
			select {
			case <-time.After(min(remaining, clockPollInterval)):
			case <-ctx.Done():
			}
		case !s.feed.replay.Step():
			return false, s.feed.replay.Err()
		}
	}
}

// readWithRetry reads until it succeeds, and returns the time at which that read began.
func (s *stream) readWithRetry(ctx context.Context) (time.Time, error) {
	if s.feed.stepped {
		now := s.feed.now()
		return now, s.feed.read(ctx, s.series, s.interval, now)
	}
	delays := backoff.NewExponentialBackOff()
	delays.InitialInterval, delays.MaxInterval = time.Second, maxRetryDelay
	return backoff.Retry(ctx, func() (time.Time, error) {
		if err := s.checkRunning(ctx); err != nil {
			return time.Time{}, backoff.Permanent(err)
		}
		readCtx, cancel := context.WithTimeout(ctx, readTimeout)
		defer cancel()
		now := s.feed.now()
		return now, s.feed.read(readCtx, s.series, s.interval, now)
	}, backoff.WithBackOff(delays), backoff.WithMaxElapsedTime(0), backoff.WithNotify(func(err error, _ time.Duration) { s.feed.reportError(err) }))
}
