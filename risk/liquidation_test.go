package risk_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/paper"
	"github.com/bridle-go/bridle/risk"
)

func TestPastLiquidationIsNotFarFromIt(t *testing.T) {
	prices := paper.NewManual(paper.ManualConfig{})
	prices.SetPrice("BTC", bridle.USD(100_000))
	prices.SetPrice("ETH", bridle.USD(2000))
	gate, err := risk.Open(t.Context(), paper.New(prices, paper.Config{Balance: bridle.USD(2000)}), risk.Config{Limits: risk.Limits{
		Symbols: []string{"BTC", "ETH"}, MaxPosition: bridle.USD(5000), MaxDailyLoss: bridle.USD(500), MinLiquidationDistance: bridle.Percent(1),
	}})
	require.NoError(t, err)
	defer gate.Close()
	for _, o := range []bridle.Order{
		{Symbol: "BTC", Side: bridle.Sell, SizeUSD: bridle.USD(1000), Stop: bridle.USD(101_000), Leverage: 1, Isolated: true, Reason: "a test"},
		{Symbol: "ETH", Side: bridle.Buy, SizeUSD: bridle.USD(200), Stop: bridle.USD(1980), Reason: "a test"},
	} {
		_, err := gate.Place(t.Context(), o)
		require.NoError(t, err)
	}

	// Its isolated margin would be more than all that backs ETH.
	_, err = gate.Place(t.Context(), bridle.Order{
		Symbol: "BTC", Side: bridle.Buy, SizeUSD: bridle.USD(1020), Price: bridle.USD(99_000), Stop: bridle.USD(98_000), Reason: "a test",
	})
	require.ErrorIs(t, err, bridle.LiquidationTooClose)
}

func TestEveryViewOfAPositionHasItsLiquidationPrice(t *testing.T) {
	runScenario(t, scenario{modes: storeModes}, func(f *fixture) {
		f.enter(withIsolatedLeverage(10, buy("ETH", 2, 2000, 1950)))
		f.wait(protectionDeadline)
		stored, err := risk.Inspect(f.ctx, f.store)
		f.NoError(err)
		expected := f.venueSnapshot().Positions[0]
		for _, actual := range []bridle.Position{f.gate.Position("ETH"), f.gate.Status().Positions[0].Position, stored.Positions[0]} {
			f.InDelta(expected.Liquidation.InexactFloat64(), actual.Liquidation.InexactFloat64(), 0.01)
			f.requireDecimal(400, actual.Margin)
			f.Equal(expected.Leverage, actual.Leverage)
		}
	})
}
