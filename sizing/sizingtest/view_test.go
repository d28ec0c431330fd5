package sizingtest_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/sizing"
	"github.com/bridle-go/bridle/sizing/sizingtest"
)

func TestContractNamesEachMisuseOfTheView(t *testing.T) {
	divideByRange := newSizer(func(p *bridle.Proposal) decimal.Decimal {
		candles, err := p.View.Candles(p.Order.Symbol, time.Hour, 5)
		if err != nil {
			return decimal.Zero
		}
		return num(100).Div(candles[0].High.Sub(candles[0].Low))
	})
	for expected, sizer := range map[string]bridle.Sizer{
		"sizing.WithCandles": divideByRange,
		"flat market: panic": sizing.WithCandles(divideByRange, time.Hour, 5),
		"Count must be":      sizing.WithCandles(divideByRange, time.Hour, 5000),
		"no history: panic":  newSizer(func(p *bridle.Proposal) decimal.Decimal { return p.View.ClosedTrades(1)[0].Size }),
		"modified":           newSizer(func(p *bridle.Proposal) decimal.Decimal { slices.Reverse(p.View.ClosedTrades(9)); return num(1) }),
	} {
		assert.ErrorContains(t, sizingtest.TestSizer(sizer), expected)
	}
}

func TestEstimatedKellyKeepsTheDrawdownBound(t *testing.T) {
	fatTails := slices.Concat(buildBet(40, 1), []float64{-3, -2, 4, 6, 9, 15, 20})
	for _, outcomes := range [][]float64{buildBet(53, 1), buildBet(55, 1.5), buildBet(60, 1), buildBet(93, 0.1), fatTails} {
		config := sizingtest.Config{Outcomes: outcomes, Paths: 400, TradesPerPath: 1000, BlockLength: 1, RuinLoss: 0.3}
		result := compareSizers(t, config, sizing.EstimatedKelly{Constraint: referenceConstraint})[0]
		t.Log(result.RuinProbability, result.GrowthRate, result.RefusedFraction)
		assert.Less(t, result.RuinProbability, referenceConstraint.Probability)
		assert.Positive(t, result.GrowthRate)
	}
}

func TestLossBudgetRefusesOrClips(t *testing.T) {
	oversized := sizing.FixedRisk{RiskOfEquity: num(0.05)}
	results := compareSizers(t, sizingtest.Config{Outcomes: []float64{-1}, Paths: 1, LossBudget: 0.01}, oversized, sizing.FitToLimits(oversized))
	assert.InDelta(t, 1, results[0].RefusedFraction, 0)
	assert.InDelta(t, 9900, results[1].FinalEquity.Median, 0.01)
}

// allCandles returns every candle whatever the range, those in a trade's future included.
type allCandles struct {
	bridle.MarketData
	candles []bridle.Candle
}

func (c allCandles) Candles(context.Context, string, time.Duration, time.Time, time.Time) ([]bridle.Candle, error) {
	return c.candles, nil
}

func TestCompareShowsOnlyThePast(t *testing.T) {
	start := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	var prices allCandles
	var trades []bridle.ClosedTrade
	for hour := range 60 {
		openTime := start.Add(time.Duration(hour) * time.Hour)
		prices.candles = append(prices.candles, bridle.Candle{Time: openTime, Open: num(100), High: num(101), Low: num(99), Close: num(100)})
		trades = append(trades, bridle.ClosedTrade{
			Symbol: "ETH", Side: bridle.Sell, OpenedAt: openTime.Add(time.Minute), Size: num(2), EntryPrice: num(100), InitialRisk: num(8), RMultiple: 1,
		})
	}
	var expectedCount int
	observer := sizing.WithCandles(newSizer(func(p *bridle.Proposal) decimal.Decimal {
		candles, err := p.View.Candles("ETH", time.Hour, 3)
		assert.NoError(t, err)
		assert.Equal(t, time.Hour+time.Minute, p.Time.Sub(candles[2].Time))
		assert.Len(t, p.View.ClosedTrades(100), expectedCount)
		assert.Equal(t, min(3, expectedCount), p.View.OutcomeStats(3).WinCount)
		expectedCount++
		return num(100)
	}), time.Hour, 3)
	config := sizingtest.Config{Trades: trades[20:], Prices: prices, Paths: 1, TradesPerPath: 10}
	atr := sizing.ATR{RiskOfEquity: num(0.01)} // two true ranges of 2% equal the stop distance
	results := compareSizers(t, config, observer, atr, sizing.FixedRisk{RiskOfEquity: num(0.01)})
	assert.Equal(t, 10, expectedCount)
	assert.InDelta(t, results[2].FinalEquity.Median, results[1].FinalEquity.Median, 0.1)

	config.Prices = nil
	_, err := sizingtest.Compare(t.Context(), config, sizingtest.Candidate{Sizer: atr})
	assert.ErrorContains(t, err, "Config.Prices")
}
