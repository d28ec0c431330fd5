package settings_test

import (
	"fmt"
	"testing"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/risk/settings"
)

func TestPortfolioLimitsMergeToTheStricter(t *testing.T) {
	s, err := settings.Parse([]byte(`{"safety": {"limits": {"symbols": ["ETH", "SOL", "BTC"], "maxPositionUsd": 5000, "maxDailyLossUsd": 500,
		"maxPositionBySymbolUsd": {"eth": 900, "SOL": 300, "BTC": 100}, "maxNetExposureUsd": 4000, "maxGapLossUsd": 800, "gapMove": 0.08}}}`))
	require.NoError(t, err)
	config, err := s.Apply(risk.Config{Limits: risk.Limits{
		Symbols: []string{"ETH", "SOL"}, MaxPositionBySymbol: map[string]decimal.Decimal{"ETH": bridle.USD(1000), "sol": bridle.USD(200)},
		MaxGapLoss: bridle.USD(500), GapMove: bridle.Percent(5),
	}})
	require.NoError(t, err)
	l := config.Limits
	require.Equal(t, "map[ETH:900 SOL:200] 4000 500 0.08", fmt.Sprint(l.MaxPositionBySymbol, l.MaxNetExposure, l.MaxGapLoss, l.GapMove))
}
