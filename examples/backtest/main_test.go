package main

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/stat"
)

func runCommand(t *testing.T, args ...string) string {
	var stdout, stderr strings.Builder
	require.NoError(t, run(t.Context(), args, &stdout, &stderr))
	return stdout.String()
}

// writeCandleFile writes 20 days of hourly candles that follow a sine wave.
func writeCandleFile(t *testing.T) string {
	var text strings.Builder
	text.WriteString("time,open,high,low,close\n")
	getPrice := func(hour int) float64 { return 100 + 10*math.Sin(float64(hour)/20) }
	for hour := range 24 * 20 {
		open, closing := getPrice(hour), getPrice(hour+1)
		fmt.Fprintf(&text, "%d,%.2f,%.2f,%.2f,%.2f\n", 1767225600+3600*hour, open, max(open, closing), min(open, closing), closing)
	}
	path := filepath.Join(t.TempDir(), "prices.csv")
	require.NoError(t, os.WriteFile(path, []byte(text.String()), 0o600))
	return path
}

func TestJSONIsConsistentAndEndsFlat(t *testing.T) {
	var result struct {
		Stats struct {
			Sharpe, WinRate, NetPnl float64
			TradeCount              int
		}
		Trades []struct {
			Symbol string
			NetPnl float64
		}
		DailyEquity []float64
	}
	require.NoError(t, json.Unmarshal([]byte(runCommand(t, "-candles", writeCandleFile(t), "-symbol", "SOL", "-json")), &result))
	require.Len(t, result.DailyEquity, 1+20)
	require.Len(t, result.Trades, result.Stats.TradeCount)
	assert.Equal(t, "SOL", result.Trades[0].Symbol)

	var netPnL, winCount float64
	for _, trade := range result.Trades {
		netPnL += trade.NetPnl
		if trade.NetPnl > 0 {
			winCount++
		}
	}
	var returns []float64
	for day, equity := range result.DailyEquity[1:] {
		returns = append(returns, equity/result.DailyEquity[day]-1)
	}
	assert.InDelta(t, result.DailyEquity[20]-10_000, netPnL, 1e-6)
	assert.InDelta(t, netPnL, result.Stats.NetPnl, 1e-6)
	assert.InDelta(t, winCount/float64(len(result.Trades)), result.Stats.WinRate, 1e-9)
	assert.InDelta(t, stat.Mean(returns, nil)/stat.StdDev(returns, nil)*math.Sqrt(365), result.Stats.Sharpe, 1e-6)
}

func TestGeneratedMarketNeedsNoFile(t *testing.T) {
	assert.Regexp(t, `(?s)Sharpe ratio +-?\d.*Trades +\d\d`, runCommand(t))
}

func TestSweepAndWalkForwardWriteReports(t *testing.T) {
	candlePath, reportPath := writeCandleFile(t), filepath.Join(t.TempDir(), "run.html")
	for mode, expected := range map[string][2]string{"-sweep": {"Deflated Sharpe ratio", `id="heat-map"`}, "-walk-forward": {"2026-01-15", `id="trades"`}} {
		assert.Contains(t, runCommand(t, "-candles", candlePath, mode, "-report", reportPath), expected[0])
		page, err := os.ReadFile(reportPath)
		require.NoError(t, err)
		assert.Contains(t, string(page), expected[1])
	}
}

func TestInvalidArgumentsAreNamed(t *testing.T) {
	path := writeCandleFile(t)
	for expected, args := range map[string][]string{
		"needs a flag":        {path},
		"fast < slow":         {"-fast", "50"},
		"is an input file":    {"-candles", path, "-report", path},
		"missing.csv":         {"-candles", "missing.csv"},
		"prices every 1h0m0s": {"-interval", "15m"},
	} {
		var output strings.Builder
		assert.ErrorContains(t, run(t.Context(), args, &output, &output), expected)
	}
}
