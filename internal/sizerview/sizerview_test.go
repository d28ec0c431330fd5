package sizerview_test

import (
	"math"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/property"
	"github.com/bridle-go/bridle/internal/sizerview"
)

func TestFindMaxSizeFindsTheTightestCap(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		caps := rapid.SliceOfNDistinct(rapid.IntRange(1, 100_000), 1, 12, rapid.ID).Draw(t, "caps")
		hinted := rapid.SliceOfN(rapid.Bool(), len(caps), len(caps)).Draw(t, "hinted")
		upTo := rapid.IntRange(10, 1_000_000).Draw(t, "upTo")
		expected, expectedCode := upTo, bridle.Code("")
		for i := range caps {
			caps[i] *= 10
			if caps[i] < expected {
				expected, expectedCode = caps[i], bridle.Code('A'+rune(i))
			}
		}
		search := sizerview.Search{MinSize: bridle.USD(10), Step: bridle.USD(0.01), Evaluate: func(size decimal.Decimal) *bridle.Refusal {
			for i, limit := range caps {
				if size.GreaterThan(bridle.USD(limit)) {
					refusal := &bridle.Refusal{Code: bridle.Code('A' + rune(i))}
					if hinted[i] {
						refusal.MaxSizeUSD = bridle.USD(limit)
					}
					return refusal
				}
			}
			return nil
		}}
		actual, code := search.FindMaxSize(bridle.USD(upTo))
		require.Nil(t, search.Evaluate(actual))
		require.InDelta(t, expected, actual.InexactFloat64(), 0.011)
		require.Equal(t, expectedCode, code)
	})
}

func TestFindMaxSizeDoesNotEvadeARefusalOfAnySize(t *testing.T) {
	for _, refusal := range []*bridle.Refusal{{Code: "COOLDOWN"}, {Code: "FULL", MaxSizeUSD: bridle.USD(0)}, {Code: "HALT", Halt: true}} {
		search := sizerview.Search{MinSize: bridle.USD(10), Evaluate: func(size decimal.Decimal) *bridle.Refusal {
			if refusal.Halt && size.LessThan(bridle.USD(500)) {
				return nil
			}
			return refusal
		}}
		size, code := search.FindMaxSize(bridle.USD(1000))
		require.True(t, size.IsZero())
		require.Equal(t, refusal.Code, code)
	}
}

func TestPriceSeriesAlignsAroundMissingCandles(t *testing.T) {
	start := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	var candles []bridle.Candle
	for _, hour := range []int{0, 1, 3, 6} {
		price := bridle.USD(100 + hour)
		candles = append(candles, bridle.Candle{Time: start.Add(time.Duration(hour) * time.Hour), Open: price, High: price, Low: price, Close: price})
	}
	now := start.Add(5*time.Hour + time.Minute)
	closed, err := sizerview.SelectClosed("ETH", candles, time.Hour, 10, now)
	require.NoError(t, err)
	series, err := sizerview.NewPriceSeries("ETH", closed, time.Hour, 10, now)
	require.NoError(t, err)
	require.InDeltaSlice(t, []float64{math.Log(1.01), 0, math.Log(103.0 / 101), 0}, series.Returns, 1e-12)
	require.InDeltaSlice(t, []float64{1.0 / 103, 2.0 / 103}, series.TrueRanges, 1e-12)

	for _, now := range []time.Time{start, start.Add(10 * time.Hour)} {
		_, err = sizerview.SelectClosed("ETH", candles, time.Hour, 10, now)
		require.ErrorIs(t, err, bridle.StaleData)
	}
	closed[1].Close = decimal.Decimal{}
	_, err = sizerview.NewPriceSeries("ETH", closed, time.Hour, 10, now)
	require.ErrorIs(t, err, bridle.StaleData)
}
