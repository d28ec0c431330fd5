package backtest_test

import (
	"context"
	"fmt"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/decisionlog/stats"
	"github.com/bridle-go/bridle/hyperliquid"
	"github.com/bridle-go/bridle/hyperliquid/hyperliquidtest"
	"github.com/bridle-go/bridle/paper"
	"github.com/bridle-go/bridle/paper/backtest"
	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/risk/sqlstore"
)

const (
	warmUpCandleCount = 6
	parityUpdateCount = 24
)

// collectSignals runs a breakout rule on a fixed number of updates, and calls afterUpdate between them.
func collectSignals(ctx context.Context, trader *risk.Trader, afterUpdate func()) (signals []string, _ error) {
	updateCount := 0
	for update, err := range trader.StreamCandles(ctx, time.Hour, "ETH", "SOL") {
		if err != nil {
			return nil, err
		}
		for _, series := range update.Series {
			previous := series.Window[len(series.Window)-3]
			if series.Last().Close.GreaterThan(previous.High) {
				signals = append(signals, fmt.Sprintln(update.Time.UTC().Hour(), series.Symbol, series.Last().Close, previous.High, update.Late))
			}
		}
		updateCount++
		if updateCount == parityUpdateCount {
			break
		}
		afterUpdate()
	}
	return signals, nil
}

// notifyingVenue reports each read of a whole window of hourly candles.
type notifyingVenue struct {
	bridle.Venue
	afterWindowRead func()
}

func (v notifyingVenue) Candles(ctx context.Context, symbol string, interval time.Duration, from, to time.Time) ([]bridle.Candle, error) {
	if interval == time.Hour && to.Sub(from) > 100*time.Hour {
		defer v.afterWindowRead()
	}
	return v.Venue.Candles(ctx, symbol, interval, from, to)
}

func openFakeExchange(t *testing.T) (*hyperliquidtest.Exchange, *hyperliquid.Client) {
	exchange := hyperliquidtest.NewWith(t, hyperliquidtest.Config{NoRateLimits: true})
	client, err := hyperliquid.Open(t.Context(), hyperliquid.Config{
		Network: exchange.Network, BaseURL: exchange.URL, Account: exchange.Account.Address.Hex(), Signer: exchange.Signer,
		WeightLimit: 100_000, // the limiter runs on real time, and the test plays a day in a second
	})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, client.Close()) })
	return exchange, client
}

func openGate(t *testing.T, venue bridle.Venue) *risk.Manager {
	store, err := sqlstore.Open(t.Context(), filepath.Join(t.TempDir(), "store.db"))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, store.Close()) })
	config := newConfig().Gate
	config.Limits.Symbols, config.Store, config.Log = []string{"ETH", "SOL"}, store, decisionlog.NewMemory(0)
	gate, err := risk.Open(t.Context(), venue, config)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, gate.Close()) })
	return gate
}

func TestSameSignalsOnReplayPaperAndTheFakeExchange(t *testing.T) {
	config := newConfig()
	config.Recordings = []paper.Recording{generatePrices("ETH", 40), generatePrices("SOL", 40)}
	config.Replay.Start = time.Date(2026, time.January, 5, 12+warmUpCandleCount, 0, 0, 0, time.UTC)
	var expected []string
	_, err := backtest.Run(t.Context(), config, func(ctx context.Context, trader *risk.Trader) (err error) {
		expected, err = collectSignals(ctx, trader, func() {})
		return err
	})
	require.NoError(t, err)
	require.Greater(t, len(expected), 5)

	for name, newVenue := range map[string]func(*hyperliquid.Client) bridle.Venue{
		"paper": func(client *hyperliquid.Client) bridle.Venue { return paper.New(client, paper.Config{}) },
		"live":  func(client *hyperliquid.Client) bridle.Venue { return client },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			exchange, client := openFakeExchange(t)
			playback := exchange.Play(config.Recordings...)
			playNextCandle := func() {
				assert.True(t, playback.Step(), playback.Err())
				exchange.Advance(10 * time.Second)
				_, err := client.Book(t.Context(), "ETH") // the reply sets the client's clock
				assert.NoError(t, err)
			}
			for range warmUpCandleCount - 1 {
				playNextCandle()
			}
			// The first candle to stream closes once the stream has read its history.
			gate := openGate(t, notifyingVenue{newVenue(client), sync.OnceFunc(playNextCandle)})
			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
			defer cancel()
			actual, err := collectSignals(ctx, gate.Trader, playNextCandle)
			require.NoError(t, err)
			assert.Equal(t, expected, actual)
		})
	}
}

func TestLiveLogHasTheWholeTrade(t *testing.T) {
	exchange, client := openFakeExchange(t)
	exchange.SetPrice("ETH", bridle.USD(2000))
	gate := openGate(t, client)
	_, err := gate.Place(t.Context(), bridle.Order{Symbol: "ETH", Side: bridle.Buy, Reason: "test"})
	require.NoError(t, err)
	_, err = gate.ClosePosition(t.Context(), "ETH", "test")
	require.NoError(t, err)
	require.Eventually(t, func() bool {
		closed, err := gate.ClosedTrades(t.Context(), 10)
		return err == nil && len(closed) == 1
	}, 30*time.Second, time.Millisecond)
	require.NoError(t, gate.Close())

	summary, err := stats.FromLog(t.Context(), gate.Log(), decisionlog.Filter{})
	require.NoError(t, err)
	snapshot, err := client.Snapshot(t.Context(), client.Now())
	require.NoError(t, err)
	assert.Equal(t, snapshot.Equity.Sub(bridle.USD(10_000)).StringFixed(2), summary.NetPnL.StringFixed(2))
	assert.True(t, summary.Fees.IsPositive())
	slippage, _ := summary.Slippage.Float64()
	assert.Positive(t, slippage)
}
