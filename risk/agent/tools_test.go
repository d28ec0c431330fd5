package agent_test

import (
	"context"
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/risk/agent"
)

func TestToolList(t *testing.T) {
	required := map[string][]string{}
	for _, spec := range newFixture(t, agent.Config{}).tools.Tools() {
		var schema jsonschema.Schema
		require.NoError(t, json.Unmarshal(spec.Schema, &schema))
		_, err := schema.Resolve(&jsonschema.ResolveOptions{ValidateDefaults: true})
		require.NoError(t, err, spec.Name)
		assert.Equal(t, "object", schema.Type)
		assert.Contains(t, string(spec.Schema), `"properties":{`)
		assert.Contains(t, string(spec.Schema), `"additionalProperties":false`)
		required[fmt.Sprint(spec.Name, " ", spec.Tier)] = schema.Required
	}
	assert.Equal(t, map[string][]string{
		"set_take_profit 3": {"symbol", "triggerPrice", "reason"}, "reduce_position 3": {"symbol", "reason"},
		"get_markets 1": nil, "get_closed_trades 1": nil, "get_limits 1": nil, "get_positions 1": nil, "get_recent_decisions 1": nil,
		"get_book 1": {"symbol"}, "get_candles 1": {"symbol"}, "hold 1": {"reason"}, "preview_order 1": {"symbol", "side"},
		"place_order 3": {"symbol", "side", "reason"}, "set_stop_loss 3": {"symbol", "triggerPrice", "reason"},
		"cancel_order 3": {"symbol", "orderId"}, "close_position 3": {"symbol", "reason"}, "swap 3": {"side", "reason"},
	}, required)

	newFixture(t, autopilot, func(c *risk.Config) { c.Swaps = nil }).requireError(agent.BadArguments, "swap", `{"symbol":"UNI","side":"sell","all":true,"reason":"r"}`)
}

func TestGetLimits(t *testing.T) {
	f := newFixture(t, autopilot, func(c *risk.Config) {
		c.Limits.MaxDailyLoss, c.Limits.MaxDailyLossOfEquity = decimal.Decimal{}, bridle.Percent(5)
	})
	f.requireAnswer("get_limits", ``, `{
		"limits": {"maxPositionUsd":3000, "dailyLossLimitUsd":null, "dailyLossLimitPct":5, "maxLeverage":3, "symbolAllowlist":["ETH"],
			"maxOrdersPerMinute":12, "requireStopLoss":true, "maxDrawdownPct":50, "maxTransactionUsd":4000, "maxDailySpendUsd":8000},
		"inForceUsd": {"maxPositionUsd":3000, "dailyLossLimitUsd":500, "atAccountValueUsd":10000},
		"halted":false, "ordersRemainingThisMinute":12, "accountValueUsd":10000, "realizedPnlTodayUsd":0, "dayResultUsd":0,
		"lossRemainingUsd":500, "lossBudgetUsd":500, "worstCaseLossUsd":500, "spentTodayUsd":0, "exposure":{}}`)
	f.openLong()
	f.pause()
	limits := f.mustCall("get_limits", `{}`)
	assert.Equal(t, object{"ETH": object{"currentUsd": 2000.0, "headroomUsd": 1000.0}}, limits["exposure"])
	assert.Equal(t, true, limits["halted"])
	assert.Equal(t, "KILL_SWITCH_ACTIVE", limits["halts"].([]any)[0].(object)["code"])
}

func TestMarketReads(t *testing.T) {
	f := newFixture(t, agent.Config{})
	level := func(price float64) bridle.Level {
		return bridle.Level{Price: bridle.USD(price), Size: bridle.Num(1.5), Orders: 2}
	}
	f.market.SetBook(bridle.Book{Symbol: "BTC", Bids: []bridle.Level{level(89_999), level(89_998)}, Asks: []bridle.Level{level(90_002)}})
	f.requireAnswer("get_book", `{"symbol":"btc","depth":1}`, `{"symbol":"BTC","bestBid":89999,"bestAsk":90002,"spread":3,
		"bids":[{"px":"89999","sz":"1.5","n":2}],"asks":[{"px":"90002","sz":"1.5","n":2}]}`)
	f.market.SetBook(bridle.Book{Symbol: "BTC"})
	f.requireAnswer("get_book", `{"symbol":"BTC"}`, `{"symbol":"BTC","bids":[],"asks":[]}`)

	for _, price := range []int{2010, 2030, 2100} {
		f.market.SetPrice("ETH", bridle.USD(price))
		f.market.Advance(time.Minute)
	}
	f.market.SetPrice("ETH", bridle.USD(2500))
	answer := f.mustCall("get_candles", `{"symbol":"eth","interval":"1m","count":3}`)
	candles := answer["candles"].([]any)
	require.Len(t, candles, 3)
	assert.Equal(t, "2026-01-05T12:01:00.000Z", candles[0].(object)["time"])
	span := func(i int) float64 {
		return candles[i].(object)["high"].(float64) - candles[i].(object)["low"].(float64)
	}
	assert.InDelta(t, (span(0)+span(1))/2, answer["averageRange"], 1e-9, "the forming candle must be left out")
	assert.Equal(t, []any{"ETH", "1m", false}, []any{answer["symbol"], answer["interval"], answer["lastCandleComplete"]})

	for _, tool := range []string{"get_book", "get_candles"} {
		assert.ErrorContains(t, f.requireFailure(agent.Failed, tool, `{"symbol":"NOPE"}`), "no market")
	}
}

func TestATradeFromEntryToClose(t *testing.T) {
	f := newFixture(t, autopilot)
	f.requireAnswer("get_positions", `{}`, `{"positionsUsd":{},"accountValueUsd":10000,"realizedPnlTodayUsd":0,"stopLosses":[],"unprotected":[]}`)
	preview := f.mustCall("preview_order", with(buy, `{"reason":null}`))
	assert.Zero(t, f.venue.sent.Load())

	placed := f.mustCall("place_order", buy)
	size := preview["size"].(float64)
	assert.Equal(t, []any{"filled", fmt.Sprint(size), "2000.1", 1000.0}, []any{placed["kind"], placed["totalSize"], placed["avgPrice"], placed["sizeUsd"]})
	stops := f.mustCall("get_positions", `{}`)["stopLosses"].([]any)
	require.Len(t, stops, 1)
	id := stops[0].(object)["orderId"]
	assert.Equal(t, object{"orderId": id, "symbol": "ETH", "side": "sell", "size": size, "triggerPrice": 1900.0}, stops[0])
	assert.Subset(t, stops[0], placed["stopLoss"])
	f.requireError(bridle.NoStopLoss, "cancel_order", fmt.Sprintf(`{"symbol":"ETH","orderId":%.0f}`, id))

	moved := f.mustCall("set_stop_loss", `{"symbol":"eth","triggerPrice":1950,"reason":"trail"}`)
	assert.Equal(t, []any{id}, moved["replaced"])
	assert.Subset(t, moved["stopLoss"], object{"symbol": "ETH", "side": "sell", "size": size, "triggerPrice": 1950.0})

	closed := f.mustCall("close_position", closeETH)
	assert.Subset(t, closed, object{"closed": true, "kind": "filled", "totalSize": placed["totalSize"], "avgPrice": "1999.9"})
	assert.Equal(t, []any{moved["stopLoss"].(object)["orderId"]}, closed["cancelledStopLosses"])
	f.requireAnswer("close_position", closeETH, `{"closed":false,"detail":"There is no open position in ETH."}`)
	f.requireError(agent.Failed, "set_stop_loss", `{"symbol":"ETH","triggerPrice":1950,"reason":"trail"}`)
}

func TestARestingOrder(t *testing.T) {
	f := newFixture(t, autopilot)
	placed := f.mustCall("place_order", restingBuy)
	assert.Subset(t, placed, object{"kind": "resting", "limitPrice": 1980.0})
	assert.Contains(t, placed["stopLoss"], "placed")
	open := f.mustCall("get_positions", `{}`)["openOrders"].([]any)
	require.Len(t, open, 1)
	assert.Subset(t, open[0], object{"orderId": placed["oid"], "side": "buy", "limitPrice": 1980.0})

	cancel := fmt.Sprintf(`{"symbol":"eth","orderId":%.0f}`, placed["oid"])
	assert.ErrorContains(t, f.requireFailure(agent.Failed, "cancel_order", with(cancel, `{"symbol":"BTC"}`)), "is on ETH")
	assert.Equal(t, object{"cancelled": placed["oid"]}, f.mustCall("cancel_order", cancel))
	f.requireError(agent.Failed, "cancel_order", `{"symbol":"ETH","orderId":424242}`)
}

func TestACloseThatLeavesAPositionFails(t *testing.T) {
	f := newFixture(t, agent.Config{})
	f.openLong()
	book := bridle.Book{Symbol: "ETH", Asks: []bridle.Level{{Price: bridle.USD(2001), Size: bridle.Num(9)}}}
	book.Bids = []bridle.Level{{Price: bridle.USD(1999), Size: bridle.Num(0.25)}}
	f.market.SetBook(book)
	for range 2 { // the second call trades nothing
		_, err := f.call("close_position", closeETH)
		require.ErrorIs(t, err, agent.ExchangeFailed)
		require.ErrorIs(t, err, risk.ErrNotFlat)
		var failure *agent.Error
		require.ErrorAs(t, err, &failure)
		assert.Equal(t, agent.NotFlat, failure.Code)
		assert.Equal(t, "0.75", failure.Remaining.String())
		assert.Regexp(t, `^NOT_FLAT: .*0\.75 ETH`, err.Error())
	}
}

func TestARefusalSaysWhatWouldPass(t *testing.T) {
	f := newFixture(t, autopilot)
	big := with(buy, `{"sizeUsd":3500}`)
	failure := f.requireFailure(bridle.PositionTooLarge, "place_order", big)
	assert.Equal(t, agent.Refused, failure.Kind)
	assert.Equal(t, failure.Error(), f.requireFailure(bridle.PositionTooLarge, "preview_order", big).Error())
	require.Regexp(t, `^BLOCKED \(POSITION_TOO_LARGE\): [^;]*; \$[\d.]+ would pass$`, failure.Error())
	var refusal *bridle.Refusal
	require.ErrorAs(t, failure, &refusal)
	f.mustCall("place_order", with(buy, `{"sizeUsd":`+refusal.MaxSizeUSD.String()+`}`))
}

func TestAHostsRefusalSaysWhatWouldPassToo(t *testing.T) {
	f := newFixture(t, autopilot, func(c *risk.Config) {
		c.Checks = []bridle.Check{bridle.CheckFunc(func(*bridle.Proposal) error {
			return &bridle.Refusal{Code: "MINE", Reason: "too much", MaxSizeUSD: bridle.USD(250)}
		})}
	})
	assert.EqualError(t, f.requireFailure(agent.Refused, "place_order", buy), "BLOCKED (MINE): too much. The largest sizeUsd that would pass is 250.")
}

func TestARejectionIsNoRefusal(t *testing.T) {
	_, err := newFixture(t, autopilot).call("place_order", with(buy, `{"price":2010,"tif":"alo"}`))
	require.ErrorIs(t, err, agent.ExchangeFailed)
	assert.Regexp(t, "^Exchange error: ", err.Error())
}

func TestSwap(t *testing.T) {
	f := newFixture(t, autopilot)
	bought := f.mustCall("swap", `{"symbol":"UNI","chain":"ethereum","side":"buy","sizeUsd":100,"reason":"r"}`)
	assert.Subset(t, bought, object{"symbol": "UNI", "address": "0x1f98", "paid": 100.0, "price": 10.0})
	assert.InDelta(t, 9.97, bought["received"], 0.001)
	assert.Subset(t, f.mustCall("get_positions", ``)["holdings"].([]any)[0], object{"symbol": "UNI", "size": bought["received"]})
	assert.Equal(t, bought["received"], f.mustCall("swap", `{"symbol":"UNI","side":"sell","all":true,"reason":"r"}`)["paid"])
	f.requireError(agent.BadArguments, "swap", `{"side":"buy","sizeUsd":100,"reason":"r"}`)
}

func sized(usd func() int) func(*risk.Config) {
	return func(c *risk.Config) {
		c.Sizer = bridle.SizerFunc(func(context.Context, *bridle.Proposal) (decimal.Decimal, error) { return bridle.USD(usd()), nil })
	}
}

func TestARepeatedIDSendsNothingAndAsksNobody(t *testing.T) {
	for name, call := range map[string][2]string{
		"entry":       {"place_order", with(buy, `{"sizeUsd":500}`)},
		"sized entry": {"place_order", with(buy, `{"sizeUsd":null}`)},
		"exit":        {"place_order", with(buy, `{"side":"sell","sizeUsd":1500,"stopLoss":2100}`)},
		"sized swap":  {"swap", `{"symbol":"UNI","side":"buy","reason":"r"}`},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, agent.Config{}, sized(func() int { return 500 }))
			f.openLong()
			p, args := f.useConfirmer(true), with(call[1], `{"clientOrderId":"mine"}`)
			first := f.mustCall(call[0], args)
			equity, asked := f.venue.Equity(), len(p.requests)
			f.pause()
			again := f.mustCall(call[0], args)
			for _, key := range []string{"kind", "oid", "totalSize", "received", "clientOrderId"} {
				assert.Equal(t, first[key], again[key], key)
			}
			assert.Equal(t, equity.String(), f.venue.Equity().String())
			assert.Len(t, p.requests, asked)
			f.requireError(bridle.InvalidOrder, call[0], with(args, `{"sizeUsd":77}`))
		})
	}
}

func TestALostReplyNamesTheOrder(t *testing.T) {
	for tool, args := range map[string]string{"place_order": restingBuy, "swap": smallSwap} {
		for _, config := range []agent.Config{{}, autopilot} {
			f := newFixture(t, config)
			f.useConfirmer(true)
			f.venue.losingReplies.Store(true)
			_, err := f.call(tool, args)
			var failure *agent.Error
			require.ErrorAs(t, err, &failure)
			require.ErrorIs(t, err, bridle.ErrOutcomeUnknown)
			assert.Regexp(t, "^OUTCOME_UNKNOWN: .*"+failure.ClientID, err.Error())

			f.useConfirmer(false)
			again := with(args, `{"clientOrderId":"`+failure.ClientID+`"}`)
			assert.Equal(t, failure.ClientID, f.requireFailure(agent.OutcomeUnknown, tool, again).ClientID)
			f.venue.losingReplies.Store(false)
			assert.Equal(t, failure.ClientID, f.mustCall(tool, again)["clientOrderId"])
			assert.EqualValues(t, 1, f.venue.sent.Load())
		}
	}
}

func TestRecentDecisions(t *testing.T) {
	f := newFixture(t, autopilot)
	f.requireAnswer("get_recent_decisions", ``, `{"decisions":[]}`)
	for i := range 60 {
		f.requireAnswer("hold", fmt.Sprintf(`{"reason":"wait %d"}`, i), `{"held":true}`)
	}
	decisions := f.mustCall("get_recent_decisions", ``)["decisions"].([]any)
	require.Len(t, decisions, 10)
	assert.Subset(t, decisions[1], object{"tool": decisionlog.Hold, "reason": "wait 58"})

	f.requireError(agent.BadArguments, "get_recent_decisions", `{"limit":51}`)
	f.agent = f.agent.WithLooseRanges()
	assert.Len(t, f.mustCall("get_recent_decisions", `{"limit":51}`)["decisions"], 50)
	f.requireError(bridle.InvalidOrder, "place_order", with(buy, `{"sizeUsd":0}`))
	f.requireError(bridle.InvalidOrder, "place_order", with(buy, `{"price":0}`))
}

func TestOurOwnFailuresAreNotTheExchanges(t *testing.T) {
	f := newFixture(t, autopilot)
	f.venue.keyless.Store(true)
	f.requireError(agent.Failed, "place_order", buy)
	require.NoError(t, f.gate.Close())
	f.requireError(agent.Failed, "place_order", buy)
	f.requireError(agent.Failed, "hold", `{"reason":"r"}`)
}
