package sizing_test

import (
	"context"
	"errors"
	"math"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/sizing"
)

var (
	num = bridle.Num[float64]
	now = time.Date(2026, 3, 2, 12, 30, 0, 0, time.UTC)
)

func newProposal(o bridle.Order) *bridle.Proposal {
	o.Symbol = "ETH"
	return &bridle.Proposal{Time: now, Order: o, Account: bridle.Account{Equity: num(10_000), SpotValue: num(5_000)}}
}

func TestSizes(t *testing.T) {
	long := bridle.Order{Side: bridle.Buy, Price: num(2000), Stop: num(1900)}
	short := bridle.Order{Side: bridle.Sell, Price: num(2000), Stop: num(2060)}
	withOdds := func(p, b float64) bridle.Order { return bridle.Order{WinProbability: num(p), PayoffRatio: num(b)} }
	for name, c := range map[string]struct {
		sizer    bridle.Sizer
		order    bridle.Order
		expected string
		code     bridle.Code
	}{
		"fixed":                   {sizer: sizing.FixedUSD{Amount: num(250)}, expected: "250"},
		"fraction":                {sizer: sizing.FixedFraction{Fraction: num(0.02)}, expected: "200"},
		"fraction rounds down":    {sizer: sizing.FixedFraction{Fraction: num(0.0333339)}, expected: "333.33"},
		"risk, long":              {sizer: sizing.FixedRisk{Risk: num(50)}, order: long, expected: "1000"},
		"risk, short":             {sizer: sizing.FixedRisk{Risk: num(50)}, order: short, expected: "1666.66"},
		"risk, the lower applies": {sizer: sizing.FixedRisk{Risk: num(500), RiskOfEquity: num(0.01)}, order: long, expected: "2000"},
		"risk, no stop":           {sizer: sizing.FixedRisk{Risk: num(50)}, code: bridle.NoStopLoss},
		"risk, stop at entry":     {sizer: sizing.FixedRisk{Risk: num(50)}, order: bridle.Order{Side: bridle.Buy, Price: num(5), Stop: num(5)}, code: bridle.InvalidOrder},
		"half Kelly":              {sizer: sizing.Kelly{}, order: withOdds(0.6, 2), expected: "2000"},
		"quarter Kelly":           {sizer: sizing.Kelly{Multiplier: num(0.25)}, order: withOdds(0.55, 1.5), expected: "625"},
		"Kelly without p":         {sizer: sizing.Kelly{}, order: bridle.Order{PayoffRatio: num(2)}, expected: "200"},
		"Kelly without b":         {sizer: sizing.Kelly{Fallback: num(0.01)}, order: bridle.Order{WinProbability: num(0.6)}, expected: "100"},
		"Kelly, fair bet":         {sizer: sizing.Kelly{}, order: withOdds(0.5, 1), code: sizing.NoEdge},
		"Kelly, losing bet":       {sizer: sizing.Kelly{}, order: withOdds(0.3, 2), code: sizing.NoEdge},
		"Kelly, p of 0":           {sizer: sizing.Kelly{}, order: withOdds(0, 2), code: bridle.InvalidOrder},
		"Kelly, p of 1":           {sizer: sizing.Kelly{}, order: withOdds(1, 2), code: bridle.InvalidOrder},
		"Kelly, p of NaN":         {sizer: sizing.Kelly{}, order: withOdds(math.NaN(), 2), code: bridle.InvalidOrder},
		"Kelly, b of 0":           {sizer: sizing.Kelly{}, order: withOdds(0.6, 0), code: bridle.InvalidOrder},
	} {
		t.Run(name, func(t *testing.T) {
			size, err := c.sizer.Size(t.Context(), newProposal(c.order))
			if c.code != "" {
				require.ErrorIs(t, err, c.code)
				return
			}
			require.NoError(t, err)
			require.Equal(t, c.expected, size.String())
		})
	}
}

func TestOnlyASwapCountsSpotBalances(t *testing.T) {
	p := newProposal(bridle.Order{})
	p.Spot = true
	size, err := sizing.FixedFraction{Fraction: num(0.02)}.Size(t.Context(), p)
	require.NoError(t, err)
	require.Equal(t, "300", size.String())
}

func TestNoEquityIsRefused(t *testing.T) {
	p := newProposal(bridle.Order{})
	p.Account.Equity = num(-5)
	_, err := sizing.FixedFraction{Fraction: num(0.02)}.Size(t.Context(), p)
	require.ErrorIs(t, err, bridle.InsufficientMargin)
}

func TestFixedRiskRespectsThePerTradeLimit(t *testing.T) {
	p := newProposal(bridle.Order{Side: bridle.Buy, Price: num(2000), Stop: num(1900)})
	_, err := sizing.FixedRisk{}.Size(t.Context(), p)
	require.ErrorContains(t, err, "per-trade limit")

	p.MaxTradeRisk = num(20)
	for _, s := range []sizing.FixedRisk{{}, {Risk: num(50)}} {
		size, err := s.Size(t.Context(), p)
		require.NoError(t, err)
		require.Equal(t, "400", size.String())
	}
}

func TestValidateNamesTheField(t *testing.T) {
	for expected, s := range map[string]interface{ Validate() error }{
		"Amount is required":          sizing.FixedUSD{},
		"Amount is not a finite":      sizing.FixedUSD{Amount: decimal.New(1, 999_999_999)},
		"Fraction must be at most 1":  sizing.FixedFraction{Fraction: num(2)},
		"Risk must be above 0":        sizing.FixedRisk{Risk: num(-1)},
		"Multiplier must be above 0":  sizing.Kelly{Multiplier: num(0)},
		"Prices is required":          sizing.Volatility{Target: num(0.01)},
		"Target is required":          sizing.Volatility{Prices: candleSource{}},
		"MaxDrawdown must be above 0": sizing.KellyAtStop{Constraint: sizing.DrawdownConstraint{Probability: 0.1}},
		"MaxRisk must be below 1":     sizing.KellyAtStop{MaxRisk: num(1)},
		"Window must be":              sizing.Volatility{Prices: candleSource{}, Target: num(0.01), Window: 1},
	} {
		require.ErrorContains(t, s.Validate(), expected)
	}
}

// candleSource is a source of hourly candles.
type candleSource struct {
	bridle.MarketData
	candles []bridle.Candle
	err     error
}

func (h candleSource) Candles(_ context.Context, _ string, _ time.Duration, from, to time.Time) (selected []bridle.Candle, _ error) {
	for _, c := range h.candles {
		if !c.Time.Before(from) && !c.Time.After(to) {
			selected = append(selected, c)
		}
	}
	return selected, h.err
}

// buildAlternatingCandles returns n hourly candles, the last still forming, whose log returns are ±move.
func buildAlternatingCandles(n int, move float64) candleSource {
	var h candleSource
	for i := range n {
		openTime := now.Truncate(time.Hour).Add(time.Duration(i-n+1) * time.Hour)
		h.candles = append(h.candles, bridle.Candle{Time: openTime, Close: num(2000 * math.Exp(move*float64(i%2)))})
	}
	return h
}

func TestVolatility(t *testing.T) {
	computeSize := func(h candleSource) (float64, error) {
		size, err := sizing.Volatility{Prices: h, Target: num(0.01)}.Size(t.Context(), newProposal(bridle.Order{}))
		return size.InexactFloat64(), err
	}
	expected := 10_000 * 0.01 / (0.01 * math.Sqrt(24))
	actual, err := computeSize(buildAlternatingCandles(200, 0.01))
	require.NoError(t, err)
	require.InDelta(t, expected, actual, 0.02)

	actual, _ = computeSize(buildAlternatingCandles(200, 0.02))
	require.InDelta(t, expected/2, actual, 0.02, "twice the volatility halves the size")

	actual, _ = computeSize(buildAlternatingCandles(200, 0.00001))
	require.InDelta(t, 10_000, actual, 0, "a low-volatility market is capped at equity")

	spike := buildAlternatingCandles(200, 0.01)
	spike.candles[199].Close = num(9000)
	actual, _ = computeSize(spike)
	require.InDelta(t, expected, actual, 0.02, "the forming candle does not count")

	stale, missingPrice := buildAlternatingCandles(200, 0.01), buildAlternatingCandles(200, 0.01)
	stale.candles = stale.candles[:190]
	missingPrice.candles[180].Close = decimal.Decimal{}
	for cause, h := range map[string]candleSource{
		"has not moved": buildAlternatingCandles(200, 0),
		"there are 9":   buildAlternatingCandles(10, 0.01),
		"latest candle": stale,
		"has no price":  missingPrice,
		"feed is down":  {err: errors.New("feed is down")},
	} {
		_, err := computeSize(h)
		require.ErrorIs(t, err, bridle.StaleData)
		require.ErrorContains(t, err, cause)
	}
}
