package sizing_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/sizing"
)

// newLong returns a long at $2,000 with a stop at stop, on $10,000 of equity.
func newLong(stop float64) *bridle.Proposal {
	return newProposal(bridle.Order{Side: bridle.Buy, Price: num(2000), Stop: num(stop), WinProbability: num(0.55), PayoffRatio: num(1.5)})
}

func requireSize(t *testing.T, sizer bridle.Sizer, p *bridle.Proposal) float64 {
	t.Helper()
	size, err := sizer.Size(t.Context(), p)
	require.NoError(t, err)
	return size.InexactFloat64()
}

func requireRefusal(t *testing.T, code bridle.Code, sizer bridle.Sizer, p *bridle.Proposal) {
	t.Helper()
	_, err := sizer.Size(t.Context(), p)
	require.ErrorIs(t, err, code)
}

func TestKellyAtStopRisksTheShareAtAnyStop(t *testing.T) {
	for _, stop := range []float64{1800, 1900, 1990} {
		require.InDelta(t, 1250, requireSize(t, sizing.Kelly{}, newLong(stop)), 0)
		require.InDelta(t, 1250, requireSize(t, sizing.KellyAtStop{}, newLong(stop))*(2000-stop)/2000, 0.01)
	}
	short := newLong(2100)
	short.Order.Side = bridle.Sell
	require.InDelta(t, 25_000, requireSize(t, sizing.KellyAtStop{}, short), 0.01)
	require.InDelta(t, 667.71, requireSize(t, sizing.KellyAtStop{Constraint: referenceConstraint}, newLong(1900))*0.05, 0.01)
}

func TestKellyAtStopStaysBounded(t *testing.T) {
	p := newLong(1999.99)
	p.Market.TakerFee = bridle.Percent(0.05)
	require.Less(t, requireSize(t, sizing.KellyAtStop{}, p)*0.001, 1250.0, "the fees alone must fit the amount at risk")

	p = newLong(1900)
	p.Order.WinProbability, p.Order.PayoffRatio = num(0.999999), num(1e9)
	require.InDelta(t, 2500, requireSize(t, sizing.KellyAtStop{Multiplier: num(1)}, p)*0.05, 0.01, "MaxRisk caps an exaggerated estimate")
}

func TestKellyAtStopFallsBackAndRefuses(t *testing.T) {
	p := newProposal(bridle.Order{Side: bridle.Buy, Price: num(2000), Stop: num(1900)})
	require.InDelta(t, 1000, requireSize(t, sizing.KellyAtStop{}, p), 0)
	strict := sizing.KellyAtStop{Constraint: sizing.DrawdownConstraint{MaxDrawdown: 0.05, Probability: 0.01}}
	require.Less(t, requireSize(t, strict, p), 100.0)

	requireRefusal(t, bridle.NoStopLoss, sizing.KellyAtStop{}, newProposal(bridle.Order{}))
	requireRefusal(t, bridle.InvalidOrder, sizing.KellyAtStop{}, newLong(2000))
	p = newLong(1900)
	p.Order.WinProbability = num(0.4)
	requireRefusal(t, sizing.NoEdge, sizing.KellyAtStop{}, p)
}
