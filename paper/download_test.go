package paper_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle/paper"
)

func TestDownloadCandlesExtendsAFile(t *testing.T) {
	prices, path := newPolledSource(paper.ManualConfig{}), filepath.Join(t.TempDir(), "history", "eth.csv")
	download := func() paper.Download {
		result, err := paper.DownloadCandles(t.Context(), prices, path, "ETH", time.Minute)
		require.NoError(t, err)
		return result
	}
	assert.Zero(t, download(), "the only candle is still forming")
	assert.NoFileExists(t, path)

	prices.tradeAt(time.Minute, "2010", "2020")
	assert.Equal(t, paper.Download{RowsAdded: 1, First: noon, Last: noon}, download(), "the second candle closed this instant")
	prices.tradeAt(90*time.Second, "2030")
	assert.Equal(t, paper.Download{RowsAdded: 2, First: noon, Last: noon.Add(2 * time.Minute)}, download())
	assert.Zero(t, download().RowsAdded)
	events, err := playRecordings(t, paper.CandleFile(path, ""))
	require.NoError(t, err)
	assert.Equal(t, []string{"12:00:59.999 ETH 2010", "12:01:59.999 ETH 2020", "12:02:59.999 ETH 2030"}, []string{events[0], events[2], events[4]})

	prices.market.Advance(5010 * time.Minute)
	result := download()
	assert.Equal(t, 4999, result.RowsAdded)
	assert.Equal(t, 11*time.Minute, result.Gap)
}

func TestAFailedDownloadLeavesTheFile(t *testing.T) {
	prices := newPolledSource(paper.ManualConfig{})
	prices.tradeAt(90*time.Second, "2010", "2020")
	const stored = "time,open,high,low,close,volume,close_time,symbol\n1767614400000,2000,2010,2000,2010,0,1767614459999,ETH\n"
	for expected, text := range map[string]string{
		`the header is "my notes"`:               "my notes",
		`the symbol is "BTC", not "ETH"`:         strings.Replace(stored, "ETH", "BTC", 1),
		"the candle is not 1m0s long":            strings.Replace(stored, "459999", "699999", 1),
		"the open 2001, but the source has 2000": strings.Replace(stored, ",2000,", ",2001,", 1),
		"its last row":                           stored + "1767614460000,20",
		"no candles":                             stored,
	} {
		prices.isDown.Store(text == stored)
		path := writeTempFile(t, text)
		_, err := paper.DownloadCandles(t.Context(), prices, path, "ETH", time.Minute)
		require.ErrorContains(t, err, expected)
		actual, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.Equal(t, text, string(actual))
	}
}

func TestFundingFiles(t *testing.T) {
	prices := paper.Candles("ETH", time.Hour, parseCandles(noon, time.Hour, flatCandle, flatCandle, flatCandle))
	for name, text := range map[string]string{
		"Hyperliquid":  `[{"coin":"ETH","fundingRate":"0.001","premium":"0","time":1767618000048},{"coin":"ETH","fundingRate":"-0.002","premium":"0","time":1767621600051}]`,
		"Binance":      "calc_time,funding_interval_hours,last_funding_rate\n1767618000000,1,0.001\n1767621600001,1,-2e-3\n",
		"newest first": "Date;Funding rate\n2026-01-05 14:00;-0,002\n2026-01-05 13:00;0,001\n",
	} {
		a := newReplayAccount(t, noFees, prices, paper.FundingFile(writeTempFile(t, text), "eth"))
		a.place(buy("1", "2010"))
		a.finish()
		assert.Equal(t, []string{"ETH -2", "ETH 4"}, a.payments(), name)
	}
	for expected, text := range map[string]string{
		"line 2: the funding rate \"0.01\" is a percentage": "time,Funding rate (%)\n1767618000,0.01\n",
		"within 4% an hour":               "time,rate\n1767618000,1\n",
		`"ETHUSDT" is not a known market`: "time,rate,symbol\n1767618000,0.001,ETHUSDT\n",
	} {
		_, err := playRecordings(t, prices, paper.FundingFile(writeTempFile(t, text), "ETH"))
		require.ErrorContains(t, err, expected)
	}
}
