package sizing_test

import (
	"context"
	"math"
	"testing"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/sizing"
)

func newConstantSizer(size float64) bridle.Sizer {
	return bridle.SizerFunc(func(context.Context, *bridle.Proposal) (decimal.Decimal, error) { return num(size), nil })
}

func TestMinTakesTheSmallestSize(t *testing.T) {
	p := newLong(1900)
	require.InDelta(t, 300, requireSize(t, sizing.Min(newConstantSizer(500), sizing.FixedUSD{Amount: num(300)}, sizing.Kelly{}), p), 0)
	require.Zero(t, requireSize(t, sizing.Min(newConstantSizer(500), newConstantSizer(0)), p))
	requireRefusal(t, bridle.NoStopLoss, sizing.Min(newConstantSizer(500), sizing.KellyAtStop{}), newProposal(bridle.Order{}))
}

func TestInvalidCompositionFailsValidationAndSizing(t *testing.T) {
	for expected, sizer := range map[string]bridle.Sizer{
		"at least one":       sizing.Min(),
		"nil sizer":          sizing.Min(sizing.Kelly{}, bridle.SizerFunc(nil)),
		"Amount is required": sizing.ScaleByConfidence(sizing.Min(sizing.FixedUSD{})),
		"zeroAt must be":     sizing.ScaleByDrawdown(sizing.Kelly{}, num(20)),
	} {
		require.ErrorContains(t, sizer.(interface{ Validate() error }).Validate(), expected)
		_, err := sizer.Size(t.Context(), newLong(1900))
		require.ErrorContains(t, err, expected)
	}
	for _, size := range []float64{-1, math.NaN()} {
		_, err := sizing.Min(newConstantSizer(5), newConstantSizer(size)).Size(t.Context(), newLong(1900))
		require.ErrorContains(t, err, "negative or not finite")
	}
}

func TestScaleByDrawdown(t *testing.T) {
	sizer, p := sizing.ScaleByDrawdown(newConstantSizer(1000), num(0.2)), newLong(1900)
	for drawdown, expected := range map[float64]float64{-0.1: 1000, 0: 1000, 0.05: 750, 0.19: 50} {
		p.Account.History.Drawdown = num(drawdown)
		require.InDelta(t, expected, requireSize(t, sizer, p), 0)
	}
	p.Account.History.Drawdown = num(0.2)
	requireRefusal(t, bridle.SizerDeclined, sizer, p)
}

func TestScaleByConfidence(t *testing.T) {
	sizer, p := sizing.ScaleByConfidence(newConstantSizer(1000)), newLong(1900)
	requireRefusal(t, bridle.InvalidOrder, sizer, p)
	for confidence, expected := range map[float64]float64{0: 0, 0.333339: 333.33, 1: 1000} {
		p.Order.Confidence = num(confidence)
		require.InDelta(t, expected, requireSize(t, sizer, p), 0)
	}
	for _, confidence := range []float64{-0.1, 80, math.NaN()} {
		p.Order.Confidence, p.Order.Reason = num(confidence), "a test"
		requireRefusal(t, bridle.InvalidOrder, sizer, p)
		require.ErrorContains(t, p.Order.Validate(), "Confidence")
	}
}
