package paper_test

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/paper"
	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/stoploss"
)

func openETHGate(t *testing.T, a account, rules ...bridle.ExitRule) *risk.Manager {
	t.Helper()
	gate, err := risk.Open(t.Context(), a.Client, risk.Config{
		Limits:    risk.Limits{Symbols: []string{"ETH"}, MaxPosition: num("5000"), MaxDailyLoss: num("500")},
		ExitRules: rules,
	})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, gate.Close()) })
	return gate
}

var entryWithStop = bridle.Order{Symbol: "ETH", Side: bridle.Buy, Size: num("1"), Stop: num("1950"), Reason: "test"}

func TestTheGateRunsOnLivePrices(t *testing.T) {
	ex, client := newReadOnlyClient(t)
	gate := openETHGate(t, openAccount(t, filepath.Join(t.TempDir(), "account"), client, noFees))
	result, err := gate.Place(t.Context(), entryWithStop)
	require.NoError(t, err)
	assert.Equal(t, "2000.1", result.AvgPrice.String())

	ex.SetPrice("ETH", num("1940"))
	require.Eventually(t, func() bool { return gate.Position("ETH").Size.IsZero() }, time.Minute, time.Millisecond)
	assert.InDelta(t, -60.15, gate.Status().DayResult.InexactFloat64(), 0.051, "on the new book, or at the mark if that came first")
}

func TestTheGateClosesWhatAGapLeftUncovered(t *testing.T) {
	for _, candle := range []string{"1700 1700 1700 1700", "1700 2050 1700 2050", "1700 1700 1600 1600"} {
		a := newReplayAccount(t, noFees, minuteCandles(flatCandle, candle))
		_, err := openETHGate(t, a.account).Place(t.Context(), entryWithStop)
		require.NoError(t, err)
		a.finish()
		assert.Equal(t, []string{"buy 1 at 2000.2", "sell 1 at 1699.8"}, a.fills(), candle)
	}
}

func TestATrailingStopFollowsACandlesHigh(t *testing.T) {
	a := newReplayAccount(t, noFees, minuteCandles(flatCandle, "2000 2200 2000 2050", "2050 2500 2050 2500"))
	_, err := openETHGate(t, a.account, stoploss.Trailing{Distance: bridle.Percent(5)}).Place(t.Context(), entryWithStop)
	require.NoError(t, err)
	a.finish()
	assert.Equal(t, []string{"buy 1 at 2000.2", "sell 1 at 2049.7"}, a.fills(), "every path falls 5% from the high")
}

func TestALossInsideACandleHalts(t *testing.T) {
	const day = 24 * time.Hour
	// The first dip reaches no order, and the second comes in a candle that fills one.
	for _, candle := range []string{"2600 2600 2050 2600", "2600 2800 2050 2600"} {
		a := newReplayAccount(t, noFees, paper.Candles("ETH", day, parseCandles(noon.Truncate(day), day, flatCandle, "2000 2600 2000 2600", candle)))
		gate := openETHGate(t, a.account)
		_, err := gate.Place(t.Context(), entryWithStop)
		require.NoError(t, err)
		_, err = gate.Place(t.Context(), bridle.Order{Symbol: "ETH", Side: bridle.Sell, Size: num("0.01"), Price: num("2700"), ReduceOnly: true, Reason: "test"})
		require.NoError(t, err)
		require.True(t, a.Step())
		require.Empty(t, gate.Status().Halts)
		require.True(t, a.Step())
		require.Len(t, gate.Status().Halts, 1, candle)
		assert.Equal(t, bridle.HaltedDailyLoss, gate.Status().Halts[0].Code)
	}
}

func TestCandlesGoStaleByTheirOwnInterval(t *testing.T) {
	a := newReplayAccount(t, noFees, minuteCandles(flatCandle), paper.Candles("BTC", time.Minute, parseCandles(noon, time.Minute, flatCandle, flatCandle, flatCandle)))
	gate := openETHGate(t, a.account)
	require.True(t, a.Step())
	_, err := gate.Preview(t.Context(), entryWithStop)
	require.NoError(t, err, "a minute old")
	require.True(t, a.Step())
	_, err = gate.Preview(t.Context(), entryWithStop)
	require.ErrorIs(t, err, bridle.StaleData)
}

// futuresMarket has none of Hyperliquid's rules.
var futuresMarket = bridle.Market{
	Symbol: "ETH", MaxLeverage: 10, TickSize: num("0.25"), LotSize: num("0.025"), MinOrderValue: num("75"), MaintenanceRate: num("0.08"),
}

func TestTheGateFollowsOtherMarketRules(t *testing.T) {
	market := paper.NewManual(paper.ManualConfig{Markets: []bridle.Market{futuresMarket}})
	market.SetPrice("ETH", num("2000"))
	a := account{paper.New(market, noFees), t}
	gate := openETHGate(t, a, stoploss.Trailing{Distance: bridle.Percent(3.33)})
	entry := bridle.Order{Symbol: "ETH", Side: bridle.Buy, SizeUSD: num("60"), Stop: num("1950.1"), Reason: "test"}
	_, err := gate.Place(t.Context(), entry)
	require.ErrorContains(t, err, "75")
	require.ErrorIs(t, err, bridle.ErrRefused)

	// Isolated at 10×, a maintenance rate of 8% liquidates near 1957, and the default of 5% near 1895.
	a.setLeverage("ETH", 10, true)
	entry.SizeUSD = num("1000")
	_, err = gate.Place(t.Context(), entry)
	require.ErrorIs(t, err, bridle.LiquidationTooClose)

	a.setLeverage("ETH", 10, false)
	_, err = gate.Place(t.Context(), entry)
	require.NoError(t, err)
	assert.Equal(t, "1950.25", a.snapshot().Orders[0].Trigger.String())
	market.SetPrice("ETH", num("2100"))
	market.Advance(time.Minute)
	assert.Equal(t, "2030.25", a.snapshot().Orders[0].Trigger.String())
	market.SetPrice("ETH", num("2030"))
	assert.Equal(t, []string{"buy 0.475 at 2000.25", "sell 0.475 at 2029.75"}, a.fills())
}

func TestTheGateIsNeverRejectedUnderOtherMarketRules(t *testing.T) {
	for seed := range uint64(5) {
		prices := paper.NewReplay(paper.ReplayConfig{Markets: []bridle.Market{futuresMarket}},
			paper.Generate(paper.Walk{Symbol: "ETH", Price: num("2000"), Seed: seed, Steps: 500, Volatility: num("0.1")}))
		a := account{paper.New(prices, paper.Config{}), t}
		_, err := a.Watch(t.Context(), nil, func(event bridle.Event) {
			if order, ok := event.(bridle.OrderEvent); ok {
				assert.Nil(t, order.Rejection)
			}
		})
		require.NoError(t, err)
		gate := openETHGate(t, a, stoploss.Trailing{Distance: bridle.Percent(0.77)})
		for step := 1; prices.Step(); step++ {
			side := []bridle.Side{bridle.Buy, bridle.Sell}[step/50%2]
			if _, err := gate.Place(t.Context(), bridle.Order{Symbol: "ETH", Side: side, SizeUSD: bridle.USD(step % 97 * 3), Reason: "test"}); err != nil {
				require.ErrorIs(t, err, bridle.ErrRefused)
			}
		}
		assert.Greater(t, len(a.fills()), 100)
	}
}
