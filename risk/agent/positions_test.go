package agent_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/agent"
)

func TestGetPositionsShowsWhetherAPositionIsWinning(t *testing.T) {
	f := newFixture(t, autopilot)
	f.mustCall("place_order", `{"symbol":"ETH","side":"sell","sizeUsd":1000,"stopLoss":2100,"reason":"a test"}`)
	f.market.SetPrice("ETH", bridle.USD(1950))
	expected := object{"symbol": "ETH", "size": -0.5, "entryPrice": 1999.9, "markPrice": 1950.0, "unrealizedPnlUsd": 24.95}
	assert.Equal(t, []any{expected}, f.mustCall("get_positions", "")["positions"])
}

func TestEachRestingEntryShowsItsOwnTriggers(t *testing.T) {
	f := newFixture(t, autopilot)
	f.mustCall("place_order", restingBuy)
	f.mustCall("place_order", with(restingBuy, `{"stopLoss":1850,"takeProfit":2200}`))
	orders := f.mustCall("get_positions", "")["openOrders"].([]any)
	require.Len(t, orders, 2)
	assert.Subset(t, orders[0], object{"limitPrice": 1980.0, "stopLoss": 1900.0})
	assert.NotContains(t, orders[0], "takeProfit")
	assert.Subset(t, orders[1], object{"limitPrice": 1980.0, "stopLoss": 1850.0, "takeProfit": 2200.0})

	closed := f.mustCall("close_position", closeETH)
	assert.Equal(t, false, closed["closed"])
	assert.Contains(t, closed["detail"], "entries were cancelled")
	assert.Equal(t, []any{orders[0].(object)["orderId"], orders[1].(object)["orderId"]}, closed["cancelledEntries"])
}

func TestSetTakeProfitIsAnExitAndIsShownAtItsTrigger(t *testing.T) {
	f := newFixture(t, agent.Config{})
	const args = `{"symbol":"eth","triggerPrice":2200,"reason":"a test"}`
	f.requireError(agent.Failed, "set_take_profit", args)
	f.openLong()
	f.pause()
	f.requireError(bridle.InvalidOrder, "set_take_profit", with(args, `{"triggerPrice":1950}`))
	first := f.mustCall("set_take_profit", args)["takeProfit"].(object)
	assert.Equal(t, []any{first["orderId"]}, f.mustCall("set_take_profit", with(args, `{"triggerPrice":2100}`))["replaced"])
	orders := f.mustCall("get_positions", "")["openOrders"].([]any)
	require.Len(t, orders, 1)
	assert.Subset(t, orders[0], object{"size": 1.0, "limitPrice": 2100.0, "takeProfit": 2100.0})
	f.market.SetPrice("ETH", bridle.USD(2100))
	assert.Equal(t, "0", f.venuePositionSize())
}

func TestReducePosition(t *testing.T) {
	f := newFixture(t, agent.Config{})
	half := with(closeETH, `{"percent":50,"clientOrderId":"half"}`)
	f.requireError(agent.Failed, "reduce_position", half)
	f.openLong()
	f.pause()
	for range 2 {
		assert.Subset(t, f.mustCall("reduce_position", half), object{"kind": "filled", "totalSize": "0.5"})
		assert.Equal(t, "0.5", f.venuePositionSize())
	}
	f.requireError(agent.Failed, "reduce_position", with(half, `{"symbol":"BTC"}`))

	f.agent = f.agent.WithLooseRanges()
	for _, invalid := range []string{`{}`, `{"percent":50,"size":0.1}`, `{"percent":101}`} {
		f.requireError(agent.BadArguments, "reduce_position", with(closeETH, invalid))
	}
	for _, invalid := range []string{`{"percent":0}`, `{"percent":-50}`, `{"size":0}`} {
		f.requireError(bridle.InvalidOrder, "reduce_position", with(closeETH, invalid))
	}
	f.mustCall("reduce_position", with(closeETH, `{"size":0.2}`))
	assert.Equal(t, "0.3", f.venuePositionSize())
	f.mustCall("reduce_position", with(closeETH, `{"size":5}`))
	assert.Equal(t, "0", f.venuePositionSize(), "it never reverses the position")
}

func TestGetMarkets(t *testing.T) {
	newFixture(t, agent.Config{}).requireAnswer("get_markets", "", `{"markets":[{"symbol":"ETH","midPrice":2000,"takerFeePct":0.045,"maxLeverage":25}]}`)

	var tickerErr error
	f := newFixture(t, agent.Config{Tickers: func(context.Context) (map[string]agent.Ticker, error) {
		return map[string]agent.Ticker{"ETH": {Mark: bridle.USD(2001), FundingRate: bridle.Num(-0.0000125)}}, tickerErr
	}})
	assert.Subset(t, f.mustCall("get_markets", "")["markets"].([]any)[0], object{"markPrice": 2001.0, "hourlyFundingPct": -0.00125})
	tickerErr = errors.New("connection reset")
	f.requireError(agent.ExchangeFailed, "get_markets", "")
}

func TestARejectionNamesItsCause(t *testing.T) {
	_, err := newFixture(t, autopilot).call("place_order", with(buy, `{"price":2010,"tif":"alo"}`))
	assert.ErrorContains(t, err, "Cause: post-only order would cross. Move the price")
}

func TestConfirmAboveAsksOnlyForLargerCalls(t *testing.T) {
	for _, autopilot := range []bool{false, true} {
		f := newFixture(t, agent.Config{Autopilot: autopilot, ConfirmAbove: bridle.USD(500), SmallSwap: bridle.USD(1000)})
		const purchase = `{"symbol":"UNI","side":"buy","sizeUsd":501,"reason":"a test"}`
		assert.ErrorContains(t, f.requireFailure(agent.ConfirmationRequired, "place_order", buy), "largest sizeUsd that would pass is 500")
		f.requireError(agent.ConfirmationRequired, "swap", purchase)

		confirmer := f.useConfirmer(true)
		f.mustCall("place_order", with(buy, `{"sizeUsd":500}`))
		f.mustCall("swap", with(purchase, `{"sizeUsd":500}`))
		assert.Empty(t, confirmer.requests)
		f.mustCall("place_order", buy)
		f.mustCall("swap", purchase)
		f.mustCall("swap", purchase)
		assert.Len(t, confirmer.requests, 3)

		f.mustCall("set_stop_loss", `{"symbol":"ETH","triggerPrice":1890,"reason":"a looser stop has no size"}`)
		assert.Equal(t, autopilot, len(confirmer.requests) == 3)
	}
}

func TestGetClosedTradesGivesTheLatestFirst(t *testing.T) {
	f := newFixture(t, autopilot)
	f.requireAnswer("get_closed_trades", "", `{"trades":[]}`)
	short := `{"symbol":"ETH","side":"sell","sizeUsd":1000,"stopLoss":2100,"reason":"a test"}`
	f.mustCall("place_order", short)
	f.mustCall("close_position", closeETH)
	f.mustCall("place_order", short)
	f.market.SetPrice("ETH", bridle.USD(2100))
	assert.Len(t, f.mustCall("get_closed_trades", `{"symbol":"eth"}`)["trades"], 2)
	assert.Empty(t, f.mustCall("get_closed_trades", `{"symbol":"BTC"}`)["trades"])
	latest := f.mustCall("get_closed_trades", `{"limit":1}`)["trades"].([]any)
	require.Len(t, latest, 1)
	assert.Subset(t, latest[0], object{"side": "sell", "size": 0.5, "entryPrice": 1999.9, "exitPrice": 2100.1, "netPnlUsd": -51.022499, "rMultiple": -1.02, "exitCause": "stop_loss"})
}

func TestGetLimitsSaysWhyNoEntryCanPass(t *testing.T) {
	f := newFixture(t, autopilot)
	assert.NotContains(t, f.mustCall("get_limits", ""), "problems")
	f.mustCall("place_order", restingBuy)
	limits := f.gate.Config().Limits
	limits.MaxOpenOrders = 3
	require.NoError(t, f.gate.SetLimits(t.Context(), limits, "a test"))
	assert.Subset(t, f.mustCall("get_limits", "")["problems"].([]any)[0], object{"code": "TOO_MANY_OPEN_ORDERS"})
}
