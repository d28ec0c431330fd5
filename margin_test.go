package bridle_test

import (
	"testing"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/property"
)

var tiered = bridle.Market{MaxLeverage: 40, Tiers: []bridle.MarginTier{
	{From: d("0"), MaxLeverage: 40}, {From: d("1000000"), MaxLeverage: 20}, {From: d("2000000"), MaxLeverage: 5},
}}

func TestEachTierChargesItsRateOnItsOwnPart(t *testing.T) {
	for value, expected := range map[string]string{"0": "0", "1000": "12.5", "1000000": "12500", "1500000": "25000", "3000000": "137500"} {
		require.Equal(t, expected, tiered.MaintenanceMargin(d(value)).String(), value)
	}
	require.Equal(t, "50", (&bridle.Market{}).MaintenanceMargin(d("100")).String(), "unknown leverage counts as 1")
}

func TestLiquidationPrice(t *testing.T) {
	m := bridle.Market{MaxLeverage: 40}
	require.Equal(t, "96.20", m.LiquidationPrice(d("1"), d("100"), d("5")).StringFixed(2))
	require.Equal(t, "103.70", m.LiquidationPrice(d("-1"), d("100"), d("5")).StringFixed(2))
	require.True(t, m.LiquidationPrice(d("1"), d("100"), d("100")).IsZero(), "a long that is paid for")
	require.Equal(t, "8.10", tiered.LiquidationPrice(d("20000"), d("100"), d("1840000")).StringFixed(2), "two tiers below the mark's")
	require.True(t, m.LiquidationPrice(d("0"), d("100"), d("5")).IsZero())
}

func TestAtTheLiquidationPriceEquityEqualsMaintenanceMargin(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		side := rapid.SampledFrom([]bridle.Side{bridle.Buy, bridle.Sell}).Draw(t, "side")
		size, mark := side.Signed(bridle.Num(1000*rapid.IntRange(1, 50).Draw(t, "size"))), d("100")
		backing := size.Abs().Mul(bridle.Num(rapid.IntRange(1, 99).Draw(t, "margin per unit")))
		price := tiered.LiquidationPrice(size, mark, backing)
		equity := backing.Add(size.Mul(price.Sub(mark)))
		require.InDelta(t, tiered.MaintenanceMargin(size.Abs().Mul(price)).InexactFloat64(), equity.InexactFloat64(), 0.001)
	})
}

func TestPositionTrade(t *testing.T) {
	var p bridle.Position
	for _, step := range []struct {
		side                  bridle.Side
		size, price, expected string
	}{
		{bridle.Buy, "1", "100", "1 at 100, closed 0"},
		{bridle.Buy, "3", "120", "4 at 115, closed 0"},
		{bridle.Sell, "1", "125", "3 at 115, closed 10"},
		{bridle.Sell, "5", "110", "-2 at 110, closed -15"},
		{bridle.Buy, "1", "100", "-1 at 110, closed 10"},
	} {
		closed := p.Trade(step.side, d(step.size), d(step.price))
		require.Equal(t, step.expected, p.Size.String()+" at "+p.Entry.String()+", closed "+closed.String())
	}
	require.Equal(t, bridle.Sell, p.Side())
}

func TestClosedAndUnrealizedPnLAddUpToTheCashFlow(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		p := bridle.Position{Mark: d("100")}
		var cash, closed decimal.Decimal
		for range rapid.IntRange(1, 20).Draw(t, "trades") {
			side := rapid.SampledFrom([]bridle.Side{bridle.Buy, bridle.Sell}).Draw(t, "side")
			size, price := bridle.Num(rapid.IntRange(1, 9).Draw(t, "size")), bridle.Num(rapid.IntRange(50, 150).Draw(t, "price"))
			closed, cash = closed.Add(p.Trade(side, size, price)), cash.Sub(side.Signed(size).Mul(price))
		}
		require.InDelta(t, cash.Add(p.Value()).InexactFloat64(), closed.Add(p.Size.Mul(p.Mark.Sub(p.Entry))).InexactFloat64(), 1e-6)
	})
}

func TestExposureIsItsWorseSide(t *testing.T) {
	require.Equal(t, "3", (&bridle.Exposure{Long: d("3"), Short: d("2")}).Worst().String())
	require.Equal(t, "2", (&bridle.Exposure{Short: d("2")}).Worst().String())
}
