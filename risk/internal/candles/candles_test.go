package candles_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/paper"
	"github.com/bridle-go/bridle/risk/internal/candles"
)

// startTime is where synctest's clock starts.
var startTime = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

func reportOpen() error { return nil }

// makeCandle returns the candle that opens minute minutes after startTime. It closes at 10000+minute.
func makeCandle(minute int) bridle.Candle {
	price := bridle.USD(10_000 + minute)
	return bridle.Candle{Time: startTime.Add(time.Duration(minute) * time.Minute), Open: price, High: price, Low: price, Close: price, Volume: bridle.Num(1)}
}

func makeRecording(symbol string, minutes ...int) paper.Recording {
	var recorded []bridle.Candle
	for _, minute := range minutes {
		recorded = append(recorded, makeCandle(minute))
	}
	return paper.Candles(symbol, time.Minute, recorded)
}

func makeRange(from, to int) (minutes []int) {
	for minute := from; minute < to; minute++ {
		minutes = append(minutes, minute)
	}
	return minutes
}

func newReplayFeed(t *testing.T, config paper.ReplayConfig, recordings ...paper.Recording) (*candles.Feed, *paper.Replay) {
	replay := paper.NewReplay(config, recordings...)
	t.Cleanup(replay.Close)
	return candles.NewFeed(paper.New(replay, paper.Config{}), func(err error) { t.Error(err) }), replay
}

func formatUpdate(update bridle.CandleUpdate) string {
	parts := []string{update.Time.UTC().Format("15:04")}
	for _, series := range update.Series {
		parts = append(parts, fmt.Sprintf("%s=%s/%d", series.Symbol, series.Last().Close, len(series.Window)))
	}
	if update.Late {
		parts = append(parts, "late")
	}
	return strings.Join(parts, " ")
}

func collectUpdates(t *testing.T, feed *candles.Feed, interval time.Duration, maxCount int, symbols ...string) (updates []string) {
	for update, err := range feed.Stream(t.Context(), interval, symbols, reportOpen) {
		require.NoError(t, err)
		updates = append(updates, formatUpdate(update))
		if len(updates) == maxCount {
			break
		}
	}
	return updates
}

func TestReplayYieldsEachRecordedCandleOnce(t *testing.T) {
	feed, _ := newReplayFeed(t, paper.ReplayConfig{}, makeRecording("BTC", 0, 1, 2, 5), makeRecording("ETH", 1, 5, 6))
	assert.Equal(t, []string{
		"00:01 BTC=10000/1", "00:02 ETH=10001/1 BTC=10001/2", "00:03 BTC=10002/3", "00:06 ETH=10005/2 BTC=10005/4", "00:07 ETH=10006/3",
	}, collectUpdates(t, feed, time.Minute, 0, "ETH", "BTC"))
}

func TestReplayBuildsOnlyCompleteLongerCandles(t *testing.T) {
	feed, replay := newReplayFeed(t, paper.ReplayConfig{}, makeRecording("BTC", makeRange(3, 18)...))
	var actual []string
	for update, err := range feed.Stream(t.Context(), 5*time.Minute, []string{"BTC"}, reportOpen) {
		require.NoError(t, err)
		assert.Equal(t, update.Time.Add(-time.Millisecond), replay.Now(), "the clock is not past the close")
		last := update.Series[0].Last()
		actual = append(actual, fmt.Sprint(last.Time.Minute(), last.Open, last.High, last.Low, last.Close, last.Volume))
	}
	assert.Equal(t, []string{"5 10005 10009 10005 10009 5", "10 10010 10014 10010 10014 5"}, actual)
}

func TestReplayStartAndEndBoundTheUpdates(t *testing.T) {
	config := paper.ReplayConfig{Start: startTime.Add(10 * time.Minute), End: startTime.Add(12 * time.Minute)}
	feed, _ := newReplayFeed(t, config, makeRecording("BTC", makeRange(0, 20)...))
	assert.Equal(t, []string{"00:11 BTC=10010/11", "00:12 BTC=10011/12"}, collectUpdates(t, feed, time.Minute, 0, "BTC"))
}

func TestWindowsAreBoundedAndNeverChange(t *testing.T) {
	const candleCount = 7500 // more than a replay keeps at its own interval
	feed, _ := newReplayFeed(t, paper.ReplayConfig{}, makeRecording("BTC", makeRange(0, candleCount)...))
	var windows [][]bridle.Candle
	for update, err := range feed.Stream(t.Context(), time.Minute, []string{"BTC"}, reportOpen) {
		require.NoError(t, err)
		windows = append(windows, update.Window("btc"))
		_ = append(update.Window("BTC"), bridle.Candle{})
		require.Same(t, &update.Window("BTC")[0], &feed.Window("BTC", time.Minute)[0], "the cache shares the window")
	}
	require.Len(t, windows, candleCount)
	for i, window := range windows {
		require.Len(t, window, min(i+1, bridle.CandleWindowSize))
		require.Equal(t, makeCandle(i).Time, window[len(window)-1].Time)
		require.Equal(t, makeCandle(i+1-len(window)).Time, window[0].Time)
	}
}

func TestRefreshDoesNotAdvanceAReplay(t *testing.T) {
	feed, replay := newReplayFeed(t, paper.ReplayConfig{Start: startTime.Add(12 * time.Minute)}, makeRecording("BTC", makeRange(0, 20)...))
	before := replay.Now()
	require.NoError(t, feed.Refresh(t.Context(), 5*time.Minute, "BTC"))
	assert.Len(t, feed.Window("BTC", 5*time.Minute), 2)
	assert.Equal(t, before, replay.Now())
}

func TestErrorsEndTheStream(t *testing.T) {
	canceled, cancel := context.WithCancel(t.Context())
	cancel()
	for expected, test := range map[string]struct {
		ctx      context.Context
		interval time.Duration
		closed   error
	}{
		"must be from 1s":       {t.Context(), 0, nil},
		"from prices every 1m":  {t.Context(), 90 * time.Second, nil},
		"overlaps":              {t.Context(), time.Minute, nil},
		"context canceled":      {canceled, time.Minute, nil},
		"the gate is shut down": {t.Context(), time.Minute, errors.New("the gate is shut down")},
	} {
		feed, _ := newReplayFeed(t, paper.ReplayConfig{}, paper.Candles("BTC", time.Minute, []bridle.Candle{makeCandle(0), makeCandle(1), makeCandle(1)}))
		var errs []error
		for _, err := range feed.Stream(test.ctx, test.interval, []string{"BTC"}, func() error { return test.closed }) {
			errs = append(errs, err)
		}
		assert.ErrorContains(t, errs[len(errs)-1], expected)
	}
}

// liveVenue serves one-minute candles on the real clock. A forming candle closes at 1.
type liveVenue struct {
	// lag is how far each symbol's data trails the clock.
	lag          map[string]time.Duration
	isDown       func(elapsed time.Duration) bool
	requestCount atomic.Int32
}

func (*liveVenue) Info() bridle.VenueInfo { return bridle.VenueInfo{Live: true} }
func (*liveVenue) Now() time.Time         { return time.Now() }

func (v *liveVenue) Candles(_ context.Context, symbol string, _ time.Duration, from, to time.Time) (served []bridle.Candle, _ error) {
	v.requestCount.Add(1)
	if v.isDown != nil && v.isDown(time.Since(startTime)) {
		return nil, errors.New("connection refused")
	}
	dataTime := time.Now().Add(-v.lag[symbol])
	for minute := int(from.Sub(startTime).Minutes()); ; minute++ {
		candle := makeCandle(minute)
		if candle.Time.After(to) || candle.Time.After(dataTime) {
			return served, nil
		}
		if candle.Time.Add(time.Minute).After(dataTime) {
			candle.Close = bridle.USD(1)
		}
		served = append(served, candle)
	}
}

func TestLiveWarmsUpAndNeverYieldsAFormingCandle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(30 * time.Second)
		venue := &liveVenue{lag: map[string]time.Duration{"ETH": 3 * time.Second}}
		feed := candles.NewFeed(venue, func(err error) { t.Error(err) })
		assert.Equal(t, []string{"00:01 BTC=10000/1000 ETH=10000/1000", "00:02 BTC=10001/1000 ETH=10001/1000"},
			collectUpdates(t, feed, time.Minute, 2, "BTC", "ETH"))
		assert.Equal(t, 2*time.Minute+5*time.Second, time.Since(startTime))
		assert.EqualValues(t, 2+2*3, venue.requestCount.Load(), "only the lagging symbol is read twice")

		require.NoError(t, feed.Refresh(t.Context(), time.Minute, "BTC", "ETH"))
		assert.EqualValues(t, 2+2*3, venue.requestCount.Load(), "a current window costs no request")
	})
}

func TestLiveFillsTheGapAfterAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(30 * time.Second)
		venue := &liveVenue{isDown: func(elapsed time.Duration) bool {
			return elapsed > 90*time.Second && elapsed < 4*time.Minute+10*time.Second
		}}
		errorCount := 0
		feed := candles.NewFeed(venue, func(error) { errorCount++ })
		assert.Equal(t, []string{
			"00:01 BTC=10000/1000", "00:02 BTC=10001/1000 late", "00:03 BTC=10002/1000 late", "00:04 BTC=10003/1000", "00:05 BTC=10004/1000",
		}, collectUpdates(t, feed, time.Minute, 5, "BTC"))
		assert.Positive(t, errorCount)
		assert.Less(t, errorCount, 30)
	})
}

func TestLiveEndsWhenItsContextDoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(30 * time.Second)
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
		defer cancel()
		feed := candles.NewFeed(&liveVenue{isDown: func(elapsed time.Duration) bool { return elapsed > 40*time.Second }}, func(error) {})
		var errs []error
		for _, err := range feed.Stream(ctx, time.Minute, []string{"BTC"}, reportOpen) {
			errs = append(errs, err)
		}
		assert.Equal(t, []error{context.DeadlineExceeded}, errs)
	})
}
