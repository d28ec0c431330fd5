package sizingtest_test

import (
	"context"
	"encoding/xml"
	"errors"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/sizing"
	"github.com/bridle-go/bridle/sizing/sizingtest"
)

var referenceConstraint = sizing.DrawdownConstraint{MaxDrawdown: 0.3, Probability: 0.1}

// buildBet returns winCount wins of payoff, followed by stop-outs up to 100 outcomes.
func buildBet(winCount int, payoff float64) []float64 {
	return slices.Concat(slices.Repeat([]float64{payoff}, winCount), slices.Repeat([]float64{-1}, 100-winCount))
}

func compareSizers(tb testing.TB, config sizingtest.Config, sizers ...bridle.Sizer) []sizingtest.Result {
	tb.Helper()
	var candidates []sizingtest.Candidate
	for _, sizer := range sizers {
		candidates = append(candidates, sizingtest.Candidate{Sizer: sizer})
	}
	comparison, err := sizingtest.Compare(tb.Context(), config, candidates...)
	require.NoError(tb, err)
	return comparison.Results
}

// Thorp (2006): at even odds and a 53% win rate, risking 6% grows by 0.001801 a bet, and 11.9712% not at all.
func TestCompareReproducesThorpsGrowthRate(t *testing.T) {
	sizers := []bridle.Sizer{sizing.KellyAtStop{Multiplier: num(1)}, sizing.FixedRisk{RiskOfEquity: num(0.119712)}}

	// A block as long as the sample gives every path exactly 53 wins.
	results := compareSizers(t, sizingtest.Config{Outcomes: buildBet(53, 1), Paths: 10, BlockLength: 100, Equity: num(1e8)}, sizers...)
	assert.InDelta(t, 0.001801, results[0].GrowthRate, 1e-6)
	assert.InDelta(t, 0, results[1].GrowthRate, 1e-6)

	// The standard error over a million independent bets is 0.00006.
	results = compareSizers(t, sizingtest.Config{Outcomes: buildBet(53, 1), Paths: 1000, TradesPerPath: 1000, BlockLength: 1}, sizers[0])
	assert.InDelta(t, 0.001801, results[0].GrowthRate, 0.00018)
}

func TestRiskConstrainedKellyKeepsItsBound(t *testing.T) {
	for _, outcomes := range [][]float64{buildBet(53, 1), buildBet(55, 1.5), buildBet(60, 1)} {
		config := sizingtest.Config{Outcomes: outcomes, Paths: 2000, TradesPerPath: 200, BlockLength: 1, RuinLoss: 0.3}
		results := compareSizers(t, config, sizing.KellyAtStop{Constraint: referenceConstraint}, sizing.KellyAtStop{Multiplier: num(1)})
		const samplingError = 0.015
		assert.Less(t, results[0].RuinProbability, referenceConstraint.Probability+samplingError)
		assert.Greater(t, results[0].RuinProbability, 0.02, "the bound is not met by trading too little")
		assert.Greater(t, results[1].RuinProbability, 0.4, "full Kelly breaks it")
	}
}

func TestCompareComputesKnownPaths(t *testing.T) {
	results := compareSizers(t, sizingtest.Config{Outcomes: []float64{-1}, Paths: 3, TradesPerPath: 10},
		sizing.FixedRisk{Risk: num(100)}, sizing.FixedRisk{Risk: num(3000)}, newSizer(func(p *bridle.Proposal) decimal.Decimal {
			return bridle.USD(max(0, 4-p.Account.History.LosingStreak) * 50) // risks $4, $3, $2, $1
		}))
	assert.InDelta(t, 9000, results[0].FinalEquity.Median, 1e-6)
	assert.InDelta(t, 0.1, results[0].MaxDrawdown.P95, 1e-9)
	assert.InDelta(t, math.Log(0.9)/10, results[0].GrowthRate, 1e-9)
	assert.InDelta(t, 9500, results[0].Fan[5].Equity.P5, 1e-6)
	assert.Zero(t, results[0].RuinProbability)
	assert.InDelta(t, 1, results[1].RuinProbability, 0)
	assert.InDelta(t, 0.01, results[1].FinalEquity.P95, 0)
	assert.InDelta(t, 9990, results[2].FinalEquity.Median, 1e-6)
	assert.InDelta(t, 0.6, results[2].RefusedFraction, 1e-9)
	assert.Equal(t, []string{"fixed_risk", "sizer 3"}, []string{results[0].Name, results[2].Name})
}

func TestBlocksPreserveStreaks(t *testing.T) {
	computeDrawdown := func(blockLength int) float64 {
		config := sizingtest.Config{Outcomes: buildBet(60, 1), Paths: 200, BlockLength: blockLength}
		return compareSizers(t, config, sizing.FixedRisk{Risk: num(100)})[0].MaxDrawdown.Median
	}
	assert.Greater(t, computeDrawdown(0), 2*computeDrawdown(1))
}

func TestCompareIsDeterministicOnAnyCoreCount(t *testing.T) {
	config := sizingtest.Config{Outcomes: buildBet(55, 1.5), Paths: 100, Seed: 7}
	expected := compareSizers(t, config, sizing.Kelly{}, sizing.Kelly{})
	assert.Equal(t, expected[0], expected[1], "candidates get the same paths")
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(5))
	assert.Equal(t, expected[0], compareSizers(t, config, sizing.Kelly{})[0])
	config.Seed++
	assert.NotEqual(t, expected[0], compareSizers(t, config, sizing.Kelly{})[0])
}

func TestCompareRejectsInvalidInput(t *testing.T) {
	valid := []float64{1, -1}
	for expected, config := range map[string]sizingtest.Config{
		"exactly one of":    {},
		"Outcomes[1]":       {Outcomes: []float64{1, math.NaN()}},
		"Config.Paths":      {Outcomes: valid, Paths: -1},
		"Config.RuinLoss":   {Outcomes: valid, RuinLoss: 50},
		"Config.Equity":     {Outcomes: valid, Equity: num(0)},
		"has an R multiple": {Trades: make([]bridle.ClosedTrade, 1)},
		"Size is required":  {Trades: []bridle.ClosedTrade{{InitialRisk: num(1)}}},
		"overflowed":        {Outcomes: []float64{1e9}, TradesPerPath: 1000, Paths: 1},
	} {
		_, err := sizingtest.Compare(t.Context(), config, sizingtest.Candidate{Sizer: sizing.Kelly{}})
		assert.ErrorContains(t, err, expected)
	}
	for expected, sizer := range map[string]bridle.Sizer{
		"sizer 1: the sizer is nil": (*sizing.Kelly)(nil),
		"trade 1: panic":            newSizer(func(*bridle.Proposal) decimal.Decimal { panic("a bug") }),
		"disk failed": bridle.SizerFunc(func(context.Context, *bridle.Proposal) (decimal.Decimal, error) {
			return num(1), errors.New("disk failed")
		}),
	} {
		_, err := sizingtest.Compare(t.Context(), sizingtest.Config{Outcomes: valid}, sizingtest.Candidate{Sizer: sizer})
		assert.ErrorContains(t, err, expected)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := sizingtest.Compare(ctx, sizingtest.Config{Outcomes: valid}, sizingtest.Candidate{Sizer: sizing.Kelly{}})
	assert.ErrorIs(t, err, context.Canceled)
}

func TestReportEscapesNamesAndDrawsEachSizer(t *testing.T) {
	for _, outcomes := range [][]float64{{0}, {-1}, buildBet(55, 1.5)} {
		comparison, err := sizingtest.Compare(t.Context(), sizingtest.Config{Outcomes: outcomes, Paths: 20},
			sizingtest.Candidate{Name: `<script>"x"</script>`, Sizer: sizing.KellyAtStop{}}, sizingtest.Candidate{Sizer: sizing.Kelly{}})
		require.NoError(t, err)
		var page strings.Builder
		require.NoError(t, comparison.WriteHTML(&page))
		assert.Equal(t, 2, strings.Count(page.String(), "<polyline"))
		assert.NotRegexp(t, "<script|NaN|Inf", page.String())

		var figures figureList
		require.NoError(t, comparison.AddToReport(&figures))
		require.Len(t, figures, 2)
		require.NoError(t, xml.Unmarshal(figures[0], new(struct{})), "a figure is a well-formed SVG file")
	}
}

type figureList [][]byte

func (l *figureList) AddFigure(_ string, svg []byte) { *l = append(*l, svg) }

// BenchmarkCompare times 10,000 paths of 1,000 trades.
func BenchmarkCompare(b *testing.B) {
	for name, sizer := range map[string]bridle.Sizer{
		"FixedFraction":   sizing.FixedFraction{Fraction: num(0.5)},
		"FixedRisk":       sizing.FixedRisk{RiskOfEquity: num(0.01)},
		"Kelly":           sizing.Kelly{},
		"KellyAtStop":     sizing.KellyAtStop{},
		"EstimatedKelly":  sizing.EstimatedKelly{},
		"RiskConstrained": sizing.EstimatedKelly{Constraint: referenceConstraint},
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				compareSizers(b, sizingtest.Config{Outcomes: buildBet(53, 1), TradesPerPath: 1000, BlockLength: 1}, sizer)
			}
		})
	}
}
