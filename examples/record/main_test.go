package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/hyperliquid"
	"github.com/bridle-go/bridle/hyperliquid/hyperliquidtest"
	"github.com/bridle-go/bridle/paper"
)

func TestARecordingReplays(t *testing.T) {
	ex, path := hyperliquidtest.New(t), filepath.Join(t.TempDir(), "out.jsonl")
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	done := make(chan error, 1)
	go func() { done <- run(ctx, []string{"-url", ex.URL, "-out", path, "eth", "BTC"}, io.Discard) }()
	waitForText := func(text string, act func()) {
		require.Eventually(t, func() bool {
			act()
			data, _ := os.ReadFile(path)
			return strings.Contains(string(data), text)
		}, time.Minute, 20*time.Millisecond, text)
	}
	waitForText(`"fundingRate"`, func() {})
	waitForText(`"px":"1999.5","sz":"0.25"`, func() { ex.PrintTrade("ETH", bridle.Sell, bridle.Num(0.25), bridle.USD(1999.5)) })
	ex.SetPrice("ETH", bridle.USD(2100))
	waitForText(`"markPx":"2100"`, func() {})
	waitForText(`"px":"2100.1"`, func() {})
	interrupt()
	require.NoError(t, <-done)
	assert.Zero(t, ex.Count(hyperliquidtest.AnyAction))

	replay := paper.NewReplay(paper.ReplayConfig{}, paper.BookFile(path, ""))
	assert.ElementsMatch(t, []string{"BTC", "ETH"}, replay.Symbols())
	for replay.Step() {
	}
	require.NoError(t, replay.Err())
	book, err := replay.Book(t.Context(), "ETH")
	require.NoError(t, err)
	assert.Equal(t, "2100", book.Mid().String())
}

func TestInvalidArgumentsChangeNoFile(t *testing.T) {
	ex, path := hyperliquidtest.New(t), filepath.Join(t.TempDir(), "out.jsonl")
	runWith := func(args ...string) error {
		return run(t.Context(), append([]string{"-url", ex.URL, "-out", path, "-for", "1ms"}, args...), io.Discard)
	}
	require.ErrorContains(t, runWith(), "the symbols")
	require.ErrorContains(t, runWith("NOPE"), "NOPE")
	require.ErrorContains(t, runWith("-network", "main", "ETH"), "mainnet or testnet")
	assert.NoFileExists(t, path)

	require.NoError(t, os.WriteFile(path, []byte("yesterday"), 0o600))
	require.ErrorIs(t, runWith("ETH"), os.ErrExist)
}

var errFull = errors.New("the disk is full")

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, errFull }

func TestAFailedWriteEndsTheRecording(t *testing.T) {
	ex := hyperliquidtest.New(t)
	client, err := hyperliquid.Open(t.Context(), hyperliquid.Config{Network: ex.Network, BaseURL: ex.URL})
	require.NoError(t, err)
	defer client.Close()
	require.ErrorIs(t, record(t.Context(), client, []string{"ETH"}, paper.NewRecorder(fullDisk{}), log.New(io.Discard, "", 0)), errFull)
}

func TestHistoryIsDownloadedExtendedAndReplayed(t *testing.T) {
	ex, directory := hyperliquidtest.New(t), filepath.Join(t.TempDir(), "prices")
	start := ex.Now().UTC().Truncate(time.Hour).Add(-10 * time.Hour)
	var candles []bridle.Candle
	for hour := range 4 {
		price := bridle.USD(2000 + hour)
		candles = append(candles, bridle.Candle{Time: start.Add(time.Duration(hour) * time.Hour), Open: price, High: price, Low: price, Close: price, Volume: bridle.Num(1)})
	}
	ex.SetCandles("ETH", candles)
	download := func() string {
		var output strings.Builder
		require.NoError(t, run(t.Context(), []string{"-url", ex.URL, "-history", directory, "-interval", "1h", "eth"}, &output))
		return output.String()
	}
	ex.PayFunding("ETH", bridle.Num(0.001))
	assert.Contains(t, download(), "ETH_funding.csv: 1 new rows")

	// Cut the file back to an earlier run's, which ended before the last three candles.
	path := filepath.Join(directory, "ETH_1h.csv")
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	earlier, _, found := strings.Cut(string(data), fmt.Sprint(candles[1].Time.UnixMilli()))
	require.True(t, found)
	require.NoError(t, os.WriteFile(path, []byte(earlier), 0o600))
	output := download()
	assert.Contains(t, output, "ETH_funding.csv: 0 new rows")
	assert.Zero(t, ex.Count(hyperliquidtest.AnyAction))

	replay := paper.NewReplay(paper.ReplayConfig{},
		paper.CandleFile(path, ""), paper.FundingFile(filepath.Join(directory, "ETH_funding.csv"), ""))
	for replay.Step() {
	}
	require.NoError(t, replay.Err())
	replayed, err := replay.AppendClosedCandles(nil, "ETH", time.Hour, start)
	require.NoError(t, err)
	assert.Equal(t, fmt.Sprint(candles), fmt.Sprint(replayed[:len(candles)]))
}
