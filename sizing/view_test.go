package sizing_test

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/property"
	"github.com/bridle-go/bridle/sizing"
)

// fakeView serves fixed outcomes, series and positions.
type fakeView struct {
	bridle.SizerView
	outcomes  []float64
	series    map[string]bridle.PriceSeries
	positions []bridle.OpenPosition
}

func (v *fakeView) OutcomeStats(count int) (stats bridle.OutcomeStats) {
	for _, outcome := range v.outcomes[max(0, len(v.outcomes)-count):] {
		stats.Add(outcome)
	}
	return stats
}

func (v *fakeView) PriceSeries(symbol string, _ time.Duration, _ int) (bridle.PriceSeries, error) {
	series, ok := v.series[symbol]
	if !ok {
		return series, bridle.Refuse(bridle.SymbolNotAllowed, "%s is not allowed", symbol)
	}
	return series, nil
}

func (v *fakeView) Positions() []bridle.OpenPosition { return v.positions }

// withOutcomes returns a long whose size in USD is 200,000 times the fraction of equity at risk.
func withOutcomes(outcomes []float64) *bridle.Proposal {
	p := newLong(1900)
	p.View = &fakeView{outcomes: outcomes}
	return p
}

func TestEstimatedKellyShrinksTowardTheFallback(t *testing.T) {
	computeRisk := func(sizer bridle.Sizer, outcomes []float64) float64 {
		return requireSize(t, sizer, withOutcomes(outcomes)) / 200_000
	}
	require.InDelta(t, 0.005, computeRisk(sizing.EstimatedKelly{}, nil), 0)
	require.InDelta(t, 0.005, computeRisk(sizing.EstimatedKelly{}, buildBet(100, 5)[:19]), 0)
	for _, repeats := range []int{1, 10} {
		outcomes, weight := slices.Repeat(buildBet(55, 1.5), repeats), float64(repeats)/float64(repeats+1)
		for constraint, multiplier := range map[sizing.DrawdownConstraint]float64{{}: 0.5, referenceConstraint: 1} {
			estimate, err := sizing.SolveKelly(append(outcomes, -1), constraint)
			require.NoError(t, err)
			require.InDelta(t, weight*multiplier*estimate+(1-weight)*0.005, computeRisk(sizing.EstimatedKelly{Constraint: constraint}, outcomes), 1e-6)
		}
	}
	require.InDelta(t, 0.25, computeRisk(sizing.EstimatedKelly{}, slices.Repeat([]float64{3}, 1000)), 1e-9, "only wins")
	require.InDelta(t, 0.0025, computeRisk(sizing.EstimatedKelly{}, buildBet(45, 1)), 1e-7, "an unlucky start keeps trading")
	requireRefusal(t, sizing.NoEdge, sizing.EstimatedKelly{}, withOutcomes(buildBet(25, 1)))
	requireRefusal(t, sizing.NoEdge, sizing.EstimatedKelly{Window: 25}, withOutcomes(buildBet(70, 2)))
}

func TestEstimatedKellyNeverExceedsTheExactSolution(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		outcomes := drawOutcomes(t)
		constraint := rapid.SampledFrom([]sizing.DrawdownConstraint{{}, referenceConstraint}).Draw(t, "constraint")
		sizer := sizing.EstimatedKelly{Multiplier: num(1), Constraint: constraint, FallbackRisk: num(1e-9), MaxRisk: num(0.99), MinTrades: 1, PriorTrades: 1}
		size, err := sizer.Size(t.Context(), withOutcomes(outcomes))
		if err != nil {
			require.ErrorIs(t, err, sizing.NoEdge)
		}
		limit, err := sizing.SolveKelly(outcomes, constraint)
		require.NoError(t, err)
		require.LessOrEqual(t, size.InexactFloat64()/200_000, limit+1e-7)
	})
}

// buildSeries returns 72 hourly returns that cycle through pattern, scaled so that ±1 is a daily volatility of 5%.
func buildSeries(pattern ...float64) (series bridle.PriceSeries) {
	for i := range 72 {
		value := pattern[i%len(pattern)] * 0.05 / math.Sqrt(24)
		series.Returns, series.TrueRanges = append(series.Returns, value), append(series.TrueRanges, math.Abs(value))
	}
	return series
}

// withPortfolio returns an order in ETH. BTC has the same returns, GOLD uncorrelated ones, and FLAT none.
func withPortfolio(side bridle.Side, notionals map[string]float64) *bridle.Proposal {
	view := &fakeView{series: map[string]bridle.PriceSeries{
		"ETH": buildSeries(1, -1), "BTC": buildSeries(1, -1), "GOLD": buildSeries(1, 1, -1, -1), "FLAT": buildSeries(0), "NEW": {},
	}}
	p := newProposal(bridle.Order{Side: side})
	p.View = view
	for symbol, notional := range notionals {
		view.positions = append(view.positions, bridle.OpenPosition{Symbol: symbol, Size: num(notional), Mark: num(1)})
		p.Account.Exposures = append(p.Account.Exposures, bridle.Exposure{
			Token: bridle.Token{Symbol: symbol}, Position: num(notional), Long: num(max(notional, 0)), Short: num(max(-notional, 0)),
		})
	}
	return p
}

func TestPortfolioVolatilityUsesTheCovariance(t *testing.T) {
	sizer := sizing.PortfolioVolatility{Target: num(0.01)} // $2,000 of ETH alone reaches it
	for name, c := range map[string]struct {
		side      bridle.Side
		notionals map[string]float64
		expected  float64
	}{
		"first entry":            {bridle.Buy, nil, 1000},
		"correlated long":        {bridle.Buy, map[string]float64{"BTC": 1000}, 500},
		"uncorrelated long":      {bridle.Buy, map[string]float64{"GOLD": 1000}, math.Sqrt(3) * 500},
		"hedge":                  {bridle.Sell, map[string]float64{"BTC": 1000}, (900 + math.Sqrt(900*900+3e6)) / 2},
		"hedge above the target": {bridle.Sell, map[string]float64{"BTC": 8000}, 3600},
		"holding without prices": {bridle.Sell, map[string]float64{"OTHER": 1000}, 500},
		"flat holding":           {bridle.Buy, map[string]float64{"FLAT": 5000}, 1000},
	} {
		require.InDelta(t, c.expected, requireSize(t, sizer, withPortfolio(c.side, c.notionals)), 0.011, name)
	}
	requireRefusal(t, bridle.SizerDeclined, sizer, withPortfolio(bridle.Buy, map[string]float64{"BTC": 2000}))
	requireRefusal(t, bridle.SizerDeclined, sizer, withPortfolio(bridle.Buy, map[string]float64{"GOLD": 3000}))
	requireRefusal(t, bridle.StaleData, sizer, withPortfolio(bridle.Buy, map[string]float64{"NEW": 1}))
}

func TestPortfolioVolatilityCountsWorkingEntriesOnlyAsRisk(t *testing.T) {
	sizer := sizing.PortfolioVolatility{Target: num(0.01)}
	for side, expected := range map[bridle.Side]float64{bridle.Buy: 1000, bridle.Sell: 500} {
		p := withPortfolio(side, nil)
		p.Account.Exposures = []bridle.Exposure{{Token: bridle.Token{Symbol: "BTC"}, Short: num(1000)}}
		require.InDelta(t, expected, requireSize(t, sizer, p), 0.011)
	}
}

func TestAlternatingHedgesStayBoundedOnASingularCovariance(t *testing.T) {
	notionals := map[string]float64{}
	for i := range 400 {
		symbol, side := []string{"ETH", "BTC"}[i%2], []bridle.Side{bridle.Buy, bridle.Sell}[i%2]
		p := withPortfolio(side, notionals)
		p.Order.Symbol = symbol
		size, _ := sizing.PortfolioVolatility{Target: num(0.01)}.Size(t.Context(), p)
		notionals[symbol] += side.Signed(size).InexactFloat64()
	}
	require.InDelta(t, 4500, notionals["ETH"], 500)
	require.InDelta(t, -4500, notionals["BTC"], 500)
}

func TestATR(t *testing.T) {
	p, averageRange := withPortfolio(bridle.Buy, nil), 0.05/math.Sqrt(24)
	require.InDelta(t, 100/(2*averageRange), requireSize(t, sizing.ATR{RiskOfEquity: num(0.01)}, p), 0.011)
	require.InDelta(t, 100/(4*averageRange), requireSize(t, sizing.ATR{RiskOfEquity: num(0.01), Multiple: num(4)}, p), 0.011)
	require.InDelta(t, 10_000, requireSize(t, sizing.ATR{RiskOfEquity: num(0.5)}, p), 0, "Max caps the size")
	for _, symbol := range []string{"FLAT", "NEW"} {
		p.Order.Symbol = symbol
		requireRefusal(t, bridle.StaleData, sizing.ATR{RiskOfEquity: num(0.01)}, p)
		requireRefusal(t, bridle.StaleData, sizing.PortfolioVolatility{Target: num(0.01)}, p)
	}
}

func TestViewSizersValidateTheirFields(t *testing.T) {
	for expected, sizer := range map[string]interface{ Validate() error }{
		"RiskOfEquity is required": sizing.ATR{},
		"from 2 to 999":            sizing.ATR{RiskOfEquity: num(0.01), Window: 1000},
		"Share must be at most 1":  sizing.PortfolioVolatility{Target: num(0.01), Share: num(2)},
		"MinTrades must be":        sizing.EstimatedKelly{Window: 10},
		"from 1 to 1000":           sizing.EstimatedKelly{Window: 1001},
	} {
		require.ErrorContains(t, sizer.Validate(), expected)
	}
}
