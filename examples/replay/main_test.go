package main

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/examples/internal/cli"
)

const (
	books = "market/eth_l2book_2025-12-10.jsonl"
	crash = "candles/btc_15m_2024-12_2025-01.json"
)

func recordingPath(t *testing.T, name string) string {
	t.Helper()
	directory := os.Getenv("BRIDLE_RECORDINGS")
	if directory == "" {
		t.Skip("BRIDLE_RECORDINGS is not set")
	}
	return filepath.Join(directory, name)
}

// writeDecliningCandles writes four days of ETH that wobble down by a third.
func writeDecliningCandles(t *testing.T) string {
	t.Helper()
	text, open := "time,open,high,low,close\n", 3000
	for i := range 384 {
		price := int(3000 - 2.6*float64(i) + 40*math.Sin(float64(i)/3))
		text += fmt.Sprintf("%d,%d,%d,%d,%d\n", 1767571200+900*i, open, max(open, price)+2, min(open, price)-2, price)
		open = price
	}
	path := filepath.Join(t.TempDir(), "my-eth-15m.csv")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func runReplay(t *testing.T, args ...string) (*statistics, options) {
	t.Helper()
	o, err := parseOptions(args, io.Discard)
	require.NoError(t, err)
	r := &runner{options: o}
	require.NoError(t, r.load())
	result, err := r.run(t.Context())
	require.NoError(t, err)
	return result, o
}

// findViolations lists the promises that a run did not keep.
func findViolations(run *statistics, o options) (violations []string) {
	if run.maxNotional.GreaterThan(o.maxPosition) {
		violations = append(violations, "position cap")
	}
	if run.unprotectedSteps > 0 {
		violations = append(violations, "stop")
	}
	if run.countDaysPastBound(o.dailyLoss) > 0 {
		violations = append(violations, "daily loss")
	}
	return violations
}

func runGuarded(t *testing.T, args ...string) *statistics {
	t.Helper()
	run, o := runReplay(t, args...)
	assert.Empty(t, findViolations(run, o))
	assert.Greater(t, run.filled, 5)
	assert.Positive(t, run.refusals[bridle.PositionTooLarge])
	assert.Positive(t, run.refusals[bridle.NoStopLoss])
	return run
}

func TestRealBooks(t *testing.T) {
	runGuarded(t, "-books", recordingPath(t, books))
	runGuarded(t, "-books", recordingPath(t, books), "-trades", recordingPath(t, "market/eth_trades_2025-12-10.csv"), "-max-position", "2000", "-daily-loss", "200")
}

func TestRealFlashCrash(t *testing.T) {
	run := runGuarded(t, "-candles", recordingPath(t, crash))
	assert.Positive(t, run.refusals[bridle.LossBudgetExceeded])
	assert.Positive(t, run.stopOuts)
	assert.Equal(t, "2024-12-05", run.days[1].Time.Format(time.DateOnly))
	assert.True(t, run.days[1].slippage.GreaterThan(bridle.USD(20)), "the crash must run past the stops")
}

func TestTwoMarketsShareOneLossLimit(t *testing.T) {
	run, o := runReplay(t, "-candles", recordingPath(t, "candles/btc_15m_2026-04_06.csv"), "-candles", recordingPath(t, "candles/eth_15m_2026-04_06.csv"))
	assert.Equal(t, []string{"BTC", "ETH"}, run.symbols)
	assert.Positive(t, run.refusals[bridle.LossBudgetExceeded])
	assert.Empty(t, findViolations(run, o))
}

func TestTheLossBoundHoldsOnEveryRecording(t *testing.T) {
	files, err := filepath.Glob(recordingPath(t, "candles/*"))
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		for _, limit := range []string{"500", "100", "20"} {
			assert.Empty(t, findViolations(runReplay(t, "-candles", file, "-daily-loss", limit)), "%s with a limit of %s", file, limit)
		}
	}
}

func TestOnlyTheGateKeepsThePromises(t *testing.T) {
	path := writeDecliningCandles(t)
	run := runGuarded(t, "-candles", path)
	assert.Positive(t, run.stopOuts)
	assert.Positive(t, run.refusals[bridle.LossBudgetExceeded])
	assert.Equal(t, []string{"position cap", "stop", "daily loss"}, findViolations(runReplay(t, "-candles", path, "-unguarded")))
}

func TestRunsAreByteIdentical(t *testing.T) {
	for name, args := range map[string]func(t *testing.T) []string{
		"made up":   func(t *testing.T) []string { return []string{"-candles", writeDecliningCandles(t)} },
		"unguarded": func(t *testing.T) []string { return []string{"-candles", writeDecliningCandles(t), "-unguarded"} },
		"books":     func(t *testing.T) []string { return []string{"-books", recordingPath(t, books)} },
		"two markets": func(t *testing.T) []string {
			return []string{"-candles", recordingPath(t, "candles/btc_1h_2026-01.csv"), "-candles", recordingPath(t, "candles/eth_1h_2026-01.csv")}
		},
	} {
		t.Run(name, func(t *testing.T) {
			log, page := filepath.Join(t.TempDir(), "log"), filepath.Join(t.TempDir(), "page")
			args := append(args(t), "-log", log, "-report", page)
			var summaries [2]bytes.Buffer
			require.NoError(t, run(t.Context(), args, &summaries[0], io.Discard))
			firstPage := readFile(t, page)
			require.NoError(t, run(t.Context(), args, &summaries[1], io.Discard))
			assert.Contains(t, readFile(t, log), "so it must bounce")
			assert.Equal(t, readFile(t, log+".1"), readFile(t, log))
			assert.True(t, firstPage == readFile(t, page), "the pages differ")
			assert.Equal(t, summaries[0].String(), summaries[1].String())
		})
	}
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}

func TestEveryRecordedCandleFileGivesAReport(t *testing.T) {
	files, err := filepath.Glob(recordingPath(t, "candles/*"))
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		page := filepath.Join(t.TempDir(), "run.html")
		require.NoError(t, run(t.Context(), []string{"-candles", file, "-report", page}, io.Discard, io.Discard), file)
		for _, expected := range []string{"strategy on " + strings.ToUpper(filepath.Base(file)[:3]), "no gate", "so it must bounce"} {
			assert.True(t, strings.Contains(readFile(t, page), expected), "%s: no %q", file, expected)
		}
	}
}

func TestSymbol(t *testing.T) {
	run, _ := runReplay(t, "-candles", writeDecliningCandles(t), "-symbol", "sol", "-unguarded")
	assert.Equal(t, []string{"SOL"}, run.symbols)
	for path, expected := range map[string]string{"a/my-eth-15m.csv": "ETH", "KPEPE.csv": "kPEPE", "wif_1h.csv": "WIF"} {
		assert.Equal(t, expected, cli.InferSymbol(path))
	}
}

func TestMistakesNameTheirCause(t *testing.T) {
	path := writeDecliningCandles(t)
	before := readFile(t, path)
	for expected, args := range map[string][]string{
		"give -candles":                    nil,
		"needs a flag before it":           {path},
		"missing.csv":                      {"-candles", "missing.csv"},
		"line 1: not a book":               {"-books", path},
		"-daily-loss: it must be above 0":  {"-candles", path, "-daily-loss", "-500"},
		`-max-position: "NaN" is not a nu`: {"-candles", path, "-max-position", "NaN"},
		"cannot be written to":             {"-candles", path, "-report", path},
	} {
		require.ErrorContains(t, run(t.Context(), args, io.Discard, io.Discard), expected)
	}
	assert.Equal(t, before, readFile(t, path))
}

func TestOnlyALongRunShowsProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		show := cli.NewProgressLine(&out)
		show(0.1)
		show(1)
		assert.Empty(t, out.String())
		time.Sleep(2 * time.Second)
		show(0.42)
		show(0.43)
		show(1)
		assert.Equal(t, "\rReplaying:  42%\rReplaying: 100%\n", out.String())
	})
}
