package bridle_test

import (
	"testing"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/property"
)

func TestFixedTicksAndLots(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		steps := rapid.SampledFrom([]string{"0.25", "5", "100", "0.00000003", "1"})
		market := bridle.Market{TickSize: d(steps.Draw(t, "tick")), LotSize: d(steps.Draw(t, "lot"))}
		price, usd := positive(t, "price"), positive(t, "usd")

		buy, sell := market.RoundPrice(price, bridle.Buy), market.RoundPrice(price, bridle.Sell)
		require.True(t, buy.Mod(market.TickSize).IsZero() && sell.Mod(market.TickSize).IsZero())
		require.True(t, buy.LessThanOrEqual(price) && buy.Add(market.Tick(price)).GreaterThan(price))
		require.True(t, sell.GreaterThanOrEqual(price) && sell.Sub(market.Tick(price)).LessThan(price))

		size := market.SizeFor(usd, price)
		require.True(t, size.Mod(market.LotSize).IsZero())
		require.True(t, size.Mul(price).LessThanOrEqual(usd) && size.Add(market.Lot()).Mul(price).GreaterThan(usd))
		require.True(t, market.RoundSize(usd.Neg()).Equal(market.SizeFor(usd, d("1")).Neg()))
	})
}

func TestPriceDecimalsAllowsSmallPrices(t *testing.T) {
	market := bridle.Market{PriceDecimals: 10}
	require.Equal(t, "0.000012345", market.RoundPrice(d("0.0000123456"), bridle.Buy).String())
	require.Equal(t, "0.0000000012", market.RoundPrice(d("0.00000000123456"), bridle.Buy).String())
}

func TestValidateUsesTheMarketRules(t *testing.T) {
	market := bridle.Market{TickSize: d("0.25"), LotSize: d("0.05"), MinOrderValue: d("100")}
	validate := func(size, price string) error {
		return market.Validate(&bridle.Ticket{Size: d(size), Price: d(price)}, decimal.Decimal{}, decimal.Decimal{})
	}
	require.NoError(t, validate("0.05", "2000.25"))
	require.ErrorIs(t, validate("0.05", "2000.1"), bridle.BadPrice)
	require.ErrorIs(t, validate("0.06", "2000"), bridle.BadSize)
	require.ErrorContains(t, validate("0.05", "1999.75"), "minimum value of $100.")
	market.MinOrderValue = bridle.Num(0)
	require.NoError(t, validate("0.05", "0.25"))
}

func TestMaintenanceRateOfMarketAndTiers(t *testing.T) {
	market := bridle.Market{MaxLeverage: 10, MaintenanceRate: d("0.08")}
	require.Equal(t, "80", market.MaintenanceMargin(d("1000")).String())
	require.Equal(t, "75", market.LiquidationPrice(d("1"), d("100"), d("31")).String())

	market.Tiers = []bridle.MarginTier{
		{MaxLeverage: 10}, {From: d("1000"), MaxLeverage: 8}, {From: d("2000"), MaxLeverage: 5}, {From: d("3000"), MaxLeverage: 2, MaintenanceRate: d("0.4")},
	}
	for notional, expected := range map[string]string{"1000": "80", "2000": "160", "3000": "260", "4000": "660"} {
		require.Equal(t, expected, market.MaintenanceMargin(d(notional)).String(), notional)
	}
}

func TestValidateRules(t *testing.T) {
	require.NoError(t, (&bridle.Market{}).ValidateRules())
	for expected, market := range map[string]bridle.Market{
		"TickSize must not be negative":      {TickSize: d("-1")},
		"LotSize is not a finite number":     {LotSize: huge},
		"MinOrderValue must not be negative": {MinOrderValue: d("-1")},
		"PriceDecimals must be from 0 to 18": {PriceDecimals: 19},
		"SizeDecimals must be from 0 to 18":  {SizeDecimals: -1},
		"initial margin of 1/20, but is 0.5": {MaxLeverage: 20, MaintenanceRate: d("0.5")},
		"initial margin of 1/2, but is 0.5":  {Tiers: []bridle.MarginTier{{MaxLeverage: 2, MaintenanceRate: d("0.5")}}},
	} {
		require.ErrorContains(t, market.ValidateRules(), expected)
	}
}
