package sizer

import (
	"context"
	"errors"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/sizerview"
	"github.com/bridle-go/bridle/risk/internal/candles"
)

const (
	// refreshDelay is how long after a candle closes it is read: just after the feed takes it as final.
	refreshDelay = 6 * time.Second
	// retryDelay is the wait after a failed read.
	retryDelay = 15 * time.Second
)

// NeedsRefresh reports whether the gate must run [Stage.RefreshCandles] in the background.
func (s *Stage) NeedsRefresh() bool { return len(s.windows) > 0 && !s.stepped }

// RefreshCandles loads the declared windows of symbols, and returns how long to wait
// before the next call. now is on the venue's clock.
func (s *Stage) RefreshCandles(ctx context.Context, symbols []string, now func() time.Time) (wait time.Duration, err error) {
	start := now()
	next := start.Add(time.Hour)
	for interval := range s.windows {
		err = errors.Join(err, s.feed.Refresh(ctx, interval, symbols...))
		sinceDue := time.Duration(start.Add(-refreshDelay).UnixNano() % int64(interval))
		if due := start.Add(interval - sinceDue); due.Before(next) {
			next = due
		}
	}
	wait = max(next.Sub(now()), time.Second)
	if err != nil {
		wait = min(wait, retryDelay)
	}
	return wait, err
}

func (v *view) Candles(symbol string, interval time.Duration, count int) ([]bridle.Candle, error) {
	s := v.stage
	if err := s.windows.Check(interval, count); err != nil {
		return nil, err
	}
	venueSymbol, allowed := v.FindAllowedSymbol(symbol)
	if !allowed {
		return nil, bridle.Refuse(bridle.SymbolNotAllowed, "the sizer has no candles of %s, which is not an allowed symbol", symbol)
	}
	window := s.feed.Window(venueSymbol, interval)
	if s.stepped && (len(window) == 0 || sizerview.CountLag(window, interval, v.now) > 0) {
		if err := s.feed.Refresh(v.ctx, interval, venueSymbol); err != nil {
			return nil, bridle.Refuse(bridle.StaleData, "%v", err)
		}
		window = s.feed.Window(venueSymbol, interval)
	}
	return sizerview.SelectClosed(venueSymbol, window, interval, count, v.now)
}

type seriesKey struct {
	symbol string
	window bridle.CandleWindow
}

// cachedSeries is valid while the latest candle, the candle count and the lag stay the same.
type cachedSeries struct {
	latestOpen       time.Time
	candleCount, lag int
	series           bridle.PriceSeries
}

func (v *view) PriceSeries(symbol string, interval time.Duration, count int) (bridle.PriceSeries, error) {
	window, err := v.Candles(symbol, interval, count)
	if err != nil {
		return bridle.PriceSeries{}, err
	}
	key := seriesKey{symbol, bridle.CandleWindow{Interval: interval, Count: count}}
	latestOpen, lag := window[len(window)-1].Time, sizerview.CountLag(window, interval, v.now)
	s := v.stage
	s.mu.Lock()
	defer s.mu.Unlock()
	if cached := s.series[key]; cached.latestOpen.Equal(latestOpen) && cached.candleCount == len(window) && cached.lag == lag {
		return cached.series, nil
	}
	series, err := sizerview.NewPriceSeries(symbol, window, interval, count, v.now)
	if err == nil {
		s.series[key] = cachedSeries{latestOpen, len(window), lag, series}
	}
	return series, err
}

// NewRuleStage returns a stage with no sizer, which keeps the candles that rules declare. It is nil if they declare none.
func NewRuleStage(rules []bridle.ExitRule, feed *candles.Feed, stepped bool) (*Stage, error) {
	windows, err := sizerview.CollectWindows(rules...)
	if len(windows) == 0 {
		return nil, err
	}
	return &Stage{windows: windows, feed: feed, stepped: stepped}, nil
}

// NewReader returns the stage's candles as they stand at now.
func (s *Stage) NewReader(ctx context.Context, gate Gate, now time.Time) bridle.CandleReader {
	return candleReader{&view{Gate: gate, stage: s, ctx: ctx, now: now}}
}

// candleReader hides the rest of a view.
type candleReader struct{ bridle.CandleReader }
