package paper_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/paper"
)

func TestMarginMustCoverTheFeeAndRestingOrders(t *testing.T) {
	_, a := newManualAccount(t, paper.Config{Balance: num("100")})
	a.setLeverage("ETH", 3, false)
	require.ErrorIs(t, a.send(buy("0.15", "2010"))[0].Rejection, bridle.NoMargin)
	a.place(bid("0.1", "1990"))
	require.ErrorIs(t, a.send(buy("0.06", "2010"))[0].Rejection, bridle.NoMargin)
	require.ErrorIs(t, a.Withdraw(t.Context(), num("34")), bridle.NoMargin)
	require.ErrorIs(t, a.SetLeverage(t.Context(), "ETH", bridle.Leverage{Multiple: 1}), bridle.NoMargin)
	a.place(buy("0.05", "2010"))
	require.NoError(t, a.Deposit(t.Context(), num("50")))
	require.NoError(t, a.Withdraw(t.Context(), num("34")))
	assert.Equal(t, "115.949998", a.Equity().String())
}

func TestMarginIsCheckedAgainAtTheMatch(t *testing.T) {
	market, a := newManualAccount(t, paper.Config{Balance: num("200")})
	market.SetPrice("SOL", num("100"))
	a.place(withSymbol("SOL", buy("10", "101")))
	resting := a.place(bid("1", "1990"))
	market.SetPrice("SOL", num("90"))
	market.SetPrice("ETH", num("1980"))
	assert.Equal(t, "marginCanceled", a.detail(resting))
}

func TestMarginTiers(t *testing.T) {
	market, a := newManualAccount(t, paper.Config{Balance: num("10000000"), TakerFee: num("0")})
	market.SetPrice("HYPE", num("40"))
	assert.Equal(t, "perpMaxPositionRejected", a.detail(a.send(withSymbol("HYPE", buy("1000000", "41")))[0]))
	a.setLeverage("HYPE", 5, true)
	a.trade(market, "HYPE", bridle.Buy, "1000000", "40")
	// 8M + 1M × (p − 40) = 1M × p × 10% − 20M × 5%
	assert.Equal(t, "34.4444", a.snapshot().Positions[0].Liquidation.StringFixed(4))
}

func TestIsolatedLiquidationComesBeforeAFartherStop(t *testing.T) {
	market, a := newManualAccount(t, noFees)
	a.setLeverage("BTC", 20, true)
	a.trade(market, "BTC", bridle.Buy, "10", "100")
	guard := a.place(withSymbol("BTC", stop("10", "95", "90")))
	assert.Equal(t, "96.20", a.snapshot().Positions[0].Liquidation.StringFixed(2))

	market.SetPrice("BTC", num("96.3"))
	require.Len(t, a.snapshot().Positions, 1)
	market.SetPrice("BTC", num("96.2"))
	assert.Equal(t, "sell 10 at 96.1 forced", a.fills()[1])
	assert.Equal(t, "liquidatedCanceled", a.detail(guard))
	assert.Equal(t, "9961", a.Equity().String(), "what is left of the margin stays")
}

func TestBackstopTakesAnIsolatedMarginAndNoMore(t *testing.T) {
	for _, price := range []string{"1820", "1000"} {
		market, a := newManualAccount(t, noFees)
		a.setLeverage("ETH", 10, true)
		a.trade(market, "ETH", bridle.Buy, "1", "2000")
		market.SetPrice("ETH", num(price))
		assert.Equal(t, "9800", a.Equity().String())
	}
}

func TestCrossLiquidationSparesIsolatedPositions(t *testing.T) {
	cfg := noFees
	cfg.Balance = num("400")
	market, a := newManualAccount(t, cfg)
	a.setLeverage("HYPE", 4, true)
	a.trade(market, "HYPE", bridle.Buy, "10", "40")
	a.trade(market, "SOL", bridle.Sell, "10", "100")
	a.trade(market, "ETH", bridle.Buy, "1", "2000")
	// 300 + (p − 2000) = 2% of p + 2.5% of 1,000
	assert.Equal(t, "1760.20", a.snapshot().Positions[0].Liquidation.StringFixed(2))
	market.SetPrice("SOL", num("110"))
	assert.Equal(t, "1864.80", a.snapshot().Positions[0].Liquidation.StringFixed(2))

	market.SetPrice("ETH", num("1864"))
	assert.Equal(t, []string{"sell 1 at 1863.9 forced", "buy 10 at 110.01 forced"}, a.fills()[3:])
	assert.Len(t, a.snapshot().Positions, 1)
	assert.Equal(t, "163.8", a.Equity().String())
}

func TestFundingDrainsAnIsolatedMargin(t *testing.T) {
	market, a := newManualAccount(t, noFees)
	a.setLeverage("ETH", 20, true)
	a.trade(market, "ETH", bridle.Buy, "1", "2000")
	require.NoError(t, a.AddMargin(t.Context(), "ETH", num("5")))
	require.ErrorIs(t, a.AddMargin(t.Context(), "ETH", num("-5")), bridle.NoMargin)
	market.SetFundingRate("ETH", num("0.005"))
	market.Advance(24 * time.Hour)
	assert.Len(t, a.payments(), 7, "105 of margin falls by 10 an hour to under 40")
	assert.Equal(t, "sell 1 at 2000 forced", a.fills()[1])
}
