package settings_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/risk/settings"
	"github.com/bridle-go/bridle/sizing"
)

// laterSizingKeys has a value for each sizing key that the version 1 sample lacks.
var laterSizingKeys = map[string]string{
	"fallbackRiskFraction": "0.01", "maxRiskFraction": "0.1", "maxDrawdown": "0.3", "drawdownProbability": "0.1",
	"tradeWindow": "500", "minTrades": "30", "priorTrades": "50", "atrMultiple": "3", "volatilityTarget": "0.02",
	"headroomShare": "0.25", "maxSizeFraction": "2", "candleIntervalMs": "900000", "candleWindow": "20",
	"zeroAtDrawdown": "0.2", "scaleByConfidence": "true", "fitToLimits": "true",
}

func parseSizer(members string) (bridle.Sizer, error) {
	s, err := settings.Parse([]byte(`{"safety": {"sizing": {` + members + `}}}`))
	if err != nil {
		return nil, err
	}
	config, err := s.Apply(risk.Config{Limits: risk.Limits{Symbols: []string{"ETH"}, MaxPosition: num(5000), MaxDailyLoss: num(500)}})
	return config.Sizer, err
}

func TestEachSizerCanBeChosen(t *testing.T) {
	const bound = `"maxDrawdown": 0.3, "drawdownProbability": 0.1`
	constraint := sizing.DrawdownConstraint{MaxDrawdown: 0.3, Probability: 0.1}
	for _, c := range []struct {
		members  string
		expected bridle.Sizer
	}{
		{`"strategy": "kelly_at_stop", ` + bound, sizing.KellyAtStop{Constraint: constraint}},
		{`"strategy": "kelly_at_stop", "kellyMultiplier": 0.25, "maxRiskFraction": 0.02`, sizing.KellyAtStop{Multiplier: num(0.25), MaxRisk: num(0.02)}},
		{
			`"strategy": "estimated_kelly", "fallbackRiskFraction": 0.01, "tradeWindow": 200, "minTrades": 30, "priorTrades": 50`,
			sizing.EstimatedKelly{FallbackRisk: num(0.01), Window: 200, MinTrades: 30, PriorTrades: 50},
		},
		{`"strategy": "risk_constrained_kelly", ` + bound, sizing.EstimatedKelly{Constraint: constraint}},
		{
			`"strategy": "atr", "riskFraction": 0.01, "atrMultiple": 3, "candleIntervalMs": 900000, "candleWindow": 20`,
			sizing.ATR{RiskOfEquity: num(0.01), Multiple: num(3), Interval: 15 * time.Minute, Window: 20},
		},
		{
			`"strategy": "portfolio_volatility", "volatilityTarget": 0.01, "headroomShare": 0.25, "maxSizeFraction": 2`,
			sizing.PortfolioVolatility{Target: num(0.01), Share: num(0.25), Max: num(2)},
		},
	} {
		actual, err := parseSizer(c.members)
		require.NoError(t, err)
		require.Equal(t, c.expected, actual)
	}
}

func TestSizingKeysScaleTheStrategy(t *testing.T) {
	sizer, err := parseSizer(`"strategy": "fixed_usd", "zeroAtDrawdown": 0.2, "scaleByConfidence": true, "fitToLimits": true`)
	require.NoError(t, err)
	require.Equal(t, "fit_to_limits", sizer.(interface{ Name() string }).Name())
	size, err := sizer.Size(t.Context(), &bridle.Proposal{
		Order: bridle.Order{Confidence: num(0.5)}, Account: bridle.Account{History: bridle.History{Drawdown: num(0.1)}},
	})
	require.NoError(t, err)
	require.Equal(t, "25", size.String())
}

func TestIncompleteSizingIsRejected(t *testing.T) {
	for members, expected := range map[string]string{
		`"strategy": "risk_constrained_kelly"`:                            "needs safety.sizing.maxDrawdown",
		`"strategy": "kelly_at_stop", "maxDrawdown": 0.3`:                 "must be set together",
		`"strategy": "atr"`:                                               "needs safety.sizing.riskFraction",
		`"strategy": "portfolio_volatility"`:                              "needs safety.sizing.volatilityTarget",
		`"strategy": "estimated_kelly", "tradeWindow": 5`:                 "safety.sizing: MinTrades must be",
		`"strategy": "atr", "riskFraction": 0.01, "candleIntervalMs": 60`: "whole minutes",
	} {
		_, err := parseSizer(members)
		require.ErrorContains(t, err, expected)
	}
}
