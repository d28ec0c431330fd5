package sizing_test

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/bridle-go/bridle/internal/property"
	"github.com/bridle-go/bridle/sizing"
)

var referenceConstraint = sizing.DrawdownConstraint{MaxDrawdown: 0.3, Probability: 0.1}

// buildBet returns 100 outcomes, of which winCount gain payoff and the others are stop-outs.
func buildBet(winCount int, payoff float64) []float64 {
	return slices.Concat(slices.Repeat([]float64{payoff}, winCount), slices.Repeat([]float64{-1}, 100-winCount))
}

// The unconstrained values follow Thorp (2006), and the others the bound of Busseti, Ryu and Boyd (2016).
func TestSolveKellyMatchesReferenceValues(t *testing.T) {
	for _, c := range []struct {
		outcomes                   []float64
		unconstrained, constrained float64
	}{
		{buildBet(53, 1), 0.06, 0.016111},
		{buildBet(55, 1.5), 0.25, 0.066771},
		{buildBet(60, 1), 0.2, 0.054257},
		{buildBet(50, 1), 0, 0},
		{buildBet(0, 1), 0, 0},
	} {
		actual, err := sizing.SolveKelly(c.outcomes, sizing.DrawdownConstraint{})
		require.NoError(t, err)
		require.InDelta(t, c.unconstrained, actual, 1e-9)
		actual, err = sizing.SolveKelly(c.outcomes, referenceConstraint)
		require.NoError(t, err)
		require.InDelta(t, c.constrained, actual, 1e-6)
	}
}

func TestSolveKellyRejectsInvalidInput(t *testing.T) {
	for expected, outcomes := range map[string][]float64{
		"is empty":    nil,
		"outcomes[1]": {1, math.NaN(), -1},
		"outcomes[0]": {math.Inf(1), -1},
		"has no loss": {1, 0, 2},
	} {
		_, err := sizing.SolveKelly(outcomes, sizing.DrawdownConstraint{})
		require.ErrorContains(t, err, expected)
	}
	for _, constraint := range []sizing.DrawdownConstraint{{MaxDrawdown: 30, Probability: 0.1}, {MaxDrawdown: 0.3}, {MaxDrawdown: 0.3, Probability: math.NaN()}} {
		_, err := sizing.SolveKelly(buildBet(60, 1), constraint)
		require.ErrorContains(t, err, "DrawdownConstraint")
	}
}

func TestSolveKellyNeverRisksMoreThanEquity(t *testing.T) {
	fraction, err := sizing.SolveKelly([]float64{1, -1e-9}, sizing.DrawdownConstraint{})
	require.NoError(t, err)
	require.InDelta(t, 1, fraction, 0)
}

// solveByBisection is an independent solution: the largest fraction at which growth still rises and the bound holds.
func solveByBisection(outcomes []float64, constraint sizing.DrawdownConstraint) float64 {
	riskAversion := math.Log(constraint.Probability) / math.Log(1-constraint.MaxDrawdown)
	low, high := 0.0, min(1, -1/slices.Min(outcomes))
	for range 60 {
		f := (low + high) / 2
		var slope, bound float64
		for _, r := range outcomes {
			slope += r / (1 + f*r)
			bound += math.Pow(1+f*r, -riskAversion) - 1
		}
		if slope > 0 && bound <= 0 {
			low = f
		} else {
			high = f
		}
	}
	return low
}

func drawOutcomes(t *rapid.T) []float64 {
	common := rapid.SliceOfN(rapid.Float64Range(-1.5, 4), 1, 40).Draw(t, "common")
	outliers := rapid.SliceOfN(rapid.Float64Range(-50, 1000), 0, 2).Draw(t, "outliers")
	return slices.Concat(slices.Repeat(common, rapid.IntRange(1, 20).Draw(t, "repeats")), outliers, []float64{-1})
}

func TestSolveKellyAgreesWithBisection(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		outcomes := drawOutcomes(t)
		constraint := sizing.DrawdownConstraint{
			MaxDrawdown: rapid.Float64Range(0.001, 0.99).Draw(t, "maxDrawdown"),
			Probability: rapid.Float64Range(0.0001, 0.99).Draw(t, "probability"),
		}
		actual, err := sizing.SolveKelly(outcomes, constraint)
		require.NoError(t, err)
		expected := solveByBisection(outcomes, constraint)
		require.InDelta(t, expected, actual, 1e-8+1e-6*expected)
	})
}
