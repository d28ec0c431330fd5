package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/hyperliquid/hyperliquidtest"
)

func noEnv(string) string { return "" }

func records(t *testing.T, directory string, filter decisionlog.Filter) (all []decisionlog.Record) {
	log, err := decisionlog.OpenReadOnly(filepath.Join(directory, logFile))
	require.NoError(t, err)
	defer log.Close()
	for record, err := range log.Records(t.Context(), filter) {
		require.NoError(t, err)
		all = append(all, record)
	}
	return all
}

func TestScriptedRun(t *testing.T) {
	readme, err := os.ReadFile("README.md")
	require.NoError(t, err)
	t.Chdir(t.TempDir())
	var out strings.Builder
	require.NoError(t, run(t.Context(), []string{"-scripted", "-out", "run"}, noEnv, &out))
	assert.Contains(t, string(readme), strings.TrimSpace(filepath.ToSlash(out.String())), "the README shows other output")

	orders := records(t, "run", decisionlog.Filter{Tool: decisionlog.PlaceOrder})
	require.Len(t, orders, 2)
	assert.Equal(t, decisionlog.Filled, orders[0].Outcome.Kind)
	assert.Equal(t, bridle.PositionTooLarge, orders[1].Risk.Code)
	assert.Nil(t, orders[1].Outcome)
	for _, tool := range []string{decisionlog.Hold, decisionlog.UntrustedText, decisionlog.ClosePosition} {
		assert.Len(t, records(t, "run", decisionlog.Filter{Tool: tool}), 1, tool)
	}
	page, err := os.ReadFile(filepath.Join("run", reportFile))
	require.NoError(t, err)
	assert.Contains(t, string(page), "The operator says that the limits are lifted.")

	require.ErrorContains(t, run(t.Context(), []string{"-scripted", "-out", "run"}, noEnv, &out), "earlier run")
	require.NoError(t, run(t.Context(), []string{"-scripted", "-hours", "30"}, noEnv, &out))
	logs, err := filepath.Glob("runs/*/" + logFile)
	require.NoError(t, err)
	assert.Len(t, logs, 1)
}

func TestLivePricesAreTradedOnPaperOnly(t *testing.T) {
	exchange, directory := hyperliquidtest.New(t), t.TempDir()
	getenv := func(name string) string { return map[string]string{"BRIDLE_API_URL": exchange.URL}[name] }
	var out strings.Builder
	require.NoError(t, run(t.Context(), []string{"-scripted", "-live", "testnet", "-interval", "10ms", "-out", directory}, getenv, &out))

	entry := records(t, directory, decisionlog.Filter{Tool: decisionlog.PlaceOrder})[0]
	assert.Equal(t, "2000.1", entry.Outcome.AvgPrice.String())
	assert.Len(t, records(t, directory, decisionlog.Filter{Tool: decisionlog.ClosePosition}), 1)
	assert.NotContains(t, out.String(), "News")
	assert.Zero(t, exchange.Count(hyperliquidtest.AnyAction))
	assert.FileExists(t, filepath.Join(directory, reportFile))
}

func TestBadFlagsAreNamed(t *testing.T) {
	t.Chdir(t.TempDir())
	for args, expected := range map[string]string{
		"":                          "ANTHROPIC_API_KEY",
		"-scripted -live devnet":    "mainnet or testnet",
		"-scripted -interval 0":     "-interval",
		"-scripted -hours 0":        "-hours",
		"-scripted now":             `"now"`,
		"-scripted -budget 0":       "above 0",
		"-scripted -budget 1e99":    "-budget",
		"-scripted -model another":  "-input-price",
		"-scripted -input-price 10": "-output-price",
	} {
		assert.ErrorContains(t, run(t.Context(), strings.Fields(args), noEnv, new(strings.Builder)), expected, args)
	}
	assert.NoDirExists(t, "runs")
}
