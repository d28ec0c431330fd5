package slippage_test

import (
	"errors"
	"testing"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/property"
	"github.com/bridle-go/bridle/risk/slippage"
)

var num = bridle.Num[float64]

func quote(in, out, impact float64) *bridle.Proposal {
	return &bridle.Proposal{Spot: true, Quote: bridle.Quote{Side: bridle.Buy, In: num(in), Out: num(out), Price: num(1), Impact: num(impact)}}
}

func TestTheDefaultTiers(t *testing.T) {
	for usd, maxSize := range map[float64]float64{10: 0.02, 999.999: 0.02, 1000: 0.01, 10_000: 0.01, 10_000.01: 0.005} {
		require.NoError(t, slippage.Default().Check(quote(usd, usd*0.97, maxSize)), "$%v", usd)
		require.ErrorIs(t, slippage.Default().Check(quote(usd, usd*0.97, maxSize+0.00001)), slippage.ImpactTooHigh, "$%v", usd)
	}
}

func TestASwapIsBoundedByItsOutput(t *testing.T) {
	p := quote(500, 495, 0.005)
	require.NoError(t, slippage.Default().Check(p))
	require.Equal(t, "487.7206", p.MinOutput.StringFixed(4), "what it would yield at an impact of 2%")

	p = quote(500, 475, 0)
	require.NoError(t, slippage.Default().Check(p))
	require.Equal(t, "475", p.MinOutput.String(), "never under 95%")

	require.ErrorIs(t, slippage.Default().Check(quote(500, 474.99, 0)), slippage.OutputTooLow)
	require.ErrorIs(t, slippage.Limits{Tiers: slippage.Default().Tiers}.Check(quote(500, 0, 0)), slippage.OutputTooLow)
	require.ErrorIs(t, slippage.Default().Check(&bridle.Proposal{Spot: true}), bridle.StaleData)
}

// order meets a book around 100 with 5 units at each distance, and is valued at 100.
func order(side bridle.Side, size float64, distances ...float64) *bridle.Proposal {
	p := &bridle.Proposal{Order: bridle.Order{Symbol: "SOL", Side: side, TimeInForce: bridle.Immediate}}
	resize(p, num(size).Shift(2))
	for _, d := range distances {
		p.Book.Bids = append(p.Book.Bids, bridle.Level{Price: num(100).Sub(num(d)), Size: num(5)})
		p.Book.Asks = append(p.Book.Asks, bridle.Level{Price: num(100).Add(num(d)), Size: num(5)})
	}
	return p
}

func resize(p *bridle.Proposal, usd decimal.Decimal) {
	p.Order.SizeUSD, p.Order.Size = usd, usd.Shift(-2)
}

func limit(p *bridle.Proposal, price float64, tif bridle.TimeInForce) *bridle.Proposal {
	p.Order.Price, p.Order.TimeInForce = num(price), tif
	return p
}

func TestWalkingTheBook(t *testing.T) {
	for name, c := range map[string]struct {
		p    *bridle.Proposal
		code bridle.Code
		// expected is the worst price of an order that passes, or else the largest that would.
		expected string
	}{
		"a small buy":                   {order(bridle.Buy, 1, 0.1), "", "102"},
		"a small sell":                  {order(bridle.Sell, 1, 0.1), "", "98"},
		"a mean exactly at the limit":   {order(bridle.Buy, 10, 0.5, 1.5), "", "101"},
		"a mean past it":                {order(bridle.Sell, 10, 0.5, 1.51), slippage.ImpactTooHigh, "999.99"},
		"part of a level":               {order(bridle.Buy, 9, 1, 6), slippage.ImpactTooHigh, "625"},
		"a wide spread":                 {order(bridle.Buy, 1, 3), slippage.ImpactTooHigh, "0"},
		"a thin book":                   {order(bridle.Buy, 10.01, 0.1, 0.2), slippage.BookTooThin, "1000"},
		"a limit that does not cross":   {limit(order(bridle.Buy, 500, 3), 102.9, bridle.GoodTillCancel), "", "0"},
		"post-only":                     {limit(order(bridle.Buy, 500, 3), 104, bridle.PostOnly), "", "0"},
		"the rest waits at its limit":   {limit(order(bridle.Buy, 50, 0.1, 9), 100.2, bridle.GoodTillCancel), "", "101"},
		"an immediate order cannot":     {limit(order(bridle.Buy, 9, 1, 6), 101, bridle.Immediate), slippage.ImpactTooHigh, "625"},
		"a resting limit far past fair": {limit(order(bridle.Buy, 50, 0.1, 9), 104, bridle.GoodTillCancel), slippage.ImpactTooHigh, "975"},
		"no book":                       {order(bridle.Buy, 1), bridle.StaleData, "0"},
		"a crossed book":                {order(bridle.Buy, 1, -1), bridle.StaleData, "0"},
	} {
		t.Run(name, func(t *testing.T) {
			err := slippage.Default().Check(c.p)
			if c.code == "" {
				require.NoError(t, err)
				require.Equal(t, c.expected, c.p.WorstPrice.String())
				return
			}
			require.ErrorIs(t, err, c.code)
			r, _ := errors.AsType[*bridle.Refusal](err)
			require.Equal(t, c.expected, r.MaxSizeUSD.String())
		})
	}
}

func TestTheLargestSizePassesAndACentMoreDoesNot(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		var distances []float64
		cents := 0
		for _, step := range rapid.SliceOfN(rapid.IntRange(1, 40), 1, 30).Draw(t, "steps") {
			cents += step
			distances = append(distances, float64(cents)/100)
		}
		side := rapid.SampledFrom([]bridle.Side{bridle.Buy, bridle.Sell}).Draw(t, "side")
		p := order(side, float64(rapid.IntRange(1, 200).Draw(t, "size")), distances...)
		r, refused := errors.AsType[*bridle.Refusal](slippage.Default().Check(p))
		if !refused {
			return
		}
		require.True(t, r.Got.GreaterThan(r.Limit))
		resize(p, r.MaxSizeUSD)
		require.NoError(t, slippage.Default().Check(p))
		resize(p, r.MaxSizeUSD.Add(num(0.01)))
		require.ErrorIs(t, slippage.Default().Check(p), bridle.ErrRefused)
	})
}

func TestValidateNamesTheField(t *testing.T) {
	end := slippage.Tier{MaxImpact: num(0.01)}
	upTo := func(usd float64) slippage.Tier { return slippage.Tier{UpTo: num(usd), MaxImpact: num(0.01)} }
	require.NoError(t, slippage.Default().Validate())
	for expected, l := range map[string]slippage.Limits{
		"Tiers is required":                  {},
		"Tiers[0].MaxImpact must be below 1": {Tiers: []slippage.Tier{{MaxImpact: num(2)}}},
		"Tiers[0] is the last":               {Tiers: []slippage.Tier{upTo(5)}},
		"Tiers[0] needs one of":              {Tiers: []slippage.Tier{end, end}},
		"Tiers[1] must end above":            {Tiers: []slippage.Tier{upTo(5), upTo(4), end}},
		"MinOutput must be at most 1":        {Tiers: []slippage.Tier{end}, MinOutput: num(95)},
	} {
		require.ErrorContains(t, l.Validate(), expected)
	}
}
