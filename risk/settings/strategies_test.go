package settings_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/paper"
	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/risk/settings"
)

const (
	strategyLimits = `"limits":{"symbols":["ETH"],"maxPositionUsd":300,"maxDailyLossUsd":50}`
	trendStrategy  = `{"name":"trend","capitalUsd":2000,` + strategyLimits + `,"sizing":{"strategy":"fixed_usd","fixedAmountUsd":200},"stopRules":[{"type":"fixed_percent","threshold_pct":0.05}]}`
)

func TestAStrategyFromTheFileTradesUnderItsOwnSettings(t *testing.T) {
	path := filepath.Join(t.TempDir(), "settings.json")
	require.NoError(t, os.WriteFile(path, []byte(`{"strategies":{"another":"program"},"safety":{"limits":{"symbols":["ETH"],"maxPositionUsd":5000,"maxDailyLossUsd":500}}}`), 0o600))
	require.NoError(t, settings.Set(path, "strategies", "["+trendStrategy+"]"))
	file, err := settings.Load(path)
	require.NoError(t, err)
	require.Equal(t, []string{"trend"}, file.StrategyNames())
	_, err = file.Strategy("carry")
	require.ErrorContains(t, err, `no strategy "carry", only ["trend"]`)

	config, err := file.Config()
	require.NoError(t, err)
	market := paper.NewManual(paper.ManualConfig{})
	market.SetPrice("ETH", bridle.USD(2000))
	gate, err := risk.Open(t.Context(), paper.New(market, paper.Config{}), config)
	require.NoError(t, err)
	defer gate.Close()
	own, err := file.Strategy("trend")
	require.NoError(t, err)
	trader, err := gate.AddStrategy(t.Context(), "trend", own)
	require.NoError(t, err)

	entry := bridle.Order{Symbol: "ETH", Side: bridle.Buy, Price: bridle.USD(1000), Reason: "a test"}
	result, err := trader.Place(t.Context(), entry)
	require.NoError(t, err)
	require.Equal(t, []string{"0.2", "950"}, []string{result.Order.Size.String(), result.Order.Stop.String()})
	_, err = trader.Place(t.Context(), entry)
	require.ErrorIs(t, err, bridle.PositionTooLarge)
}

func TestAnInvalidStrategyIsNamed(t *testing.T) {
	for items, expected := range map[string]string{
		trendStrategy + "," + trendStrategy:                                `safety.strategies has "trend" twice`,
		`{"name":"a",` + strategyLimits + `}`:                              "safety.strategies[0] needs a name and a capitalUsd",
		`{"name":"a","capitalUsd":1,"limits":{"symbols":["ETH"]}}`:         "safety.strategies[0] (a): limits.maxPositionUsd or maxPositionFraction is required",
		`{"name":"a","capitalUsd":1,"limits":{"staleAfterMs":1}}`:          "staleAfterMs",
		`{"name":"a","capitalUsd":1,"exposure":{"maxPerTokenUsd":1}}`:      "exposure",
		`{"name":"a","capitalUsd":1,"strategies":[` + trendStrategy + `]}`: "strategies[0].strategies",
	} {
		_, err := settings.Parse([]byte(`{"safety":{"strategies":[` + items + `]}}`))
		require.ErrorContains(t, err, expected)
	}
}
