package agent_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/exposure"
	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/risk/agent"
	"github.com/bridle-go/bridle/risk/tokens"
	"github.com/bridle-go/bridle/stoploss"
)

func TestNoToolReachesTheOwnersAssets(t *testing.T) {
	for _, config := range []agent.Config{{}, autopilot} {
		f := newFixture(t, config, func(c *risk.Config) { c.Limits.Unmanaged = []string{"BTC"} })
		f.useConfirmer(true)
		states, err := f.venue.Send(t.Context(), bridle.Action{Tickets: []bridle.Ticket{
			{Symbol: "BTC", Side: bridle.Buy, Size: bridle.Num(0.1), Price: bridle.USD(91_000), TimeInForce: bridle.Immediate},
			{Symbol: "BTC", Side: bridle.Buy, Size: bridle.Num(0.01), Price: bridle.USD(80_000), TimeInForce: bridle.GoodTillCancel},
		}})
		require.NoError(t, err)
		uni := bridle.Token{Symbol: "UNI", Chain: "ethereum", Address: "0x1f98"}
		_, err = f.venue.Swap(t.Context(), bridle.SwapTicket{
			Ref: bridle.Ref{1}, Token: uni, Side: bridle.Buy, In: bridle.USD(1000), MinOut: bridle.Num(1), Expires: f.market.Now().Add(time.Minute),
		})
		require.NoError(t, err)
		f.market.Advance(time.Minute)

		for _, call := range [][2]string{
			{"close_position", `{}`},
			{"reduce_position", `{"percent":100}`},
			{"place_order", `{"side":"sell","sizeUsd":5000}`},
			{"place_order", `{"side":"sell","sizeUsd":5000,"reduceOnly":true}`},
			{"set_stop_loss", `{"triggerPrice":89990}`},
			{"set_take_profit", `{"triggerPrice":90010}`},
			{"cancel_order", fmt.Sprintf(`{"orderId":%d}`, states[1].ID)},
			{"swap", `{"symbol":"UNI","side":"sell","all":true}`},
			{"swap", `{"symbol":"UNI","side":"sell","size":10}`},
		} {
			f.requireError(bridle.SymbolNotAllowed, call[0], with(`{"symbol":"BTC","reason":"a test"}`, call[1]))
		}
	}
}

func TestNewRefusesAManagerBuiltFromATrader(t *testing.T) {
	_, err := agent.New(&risk.Manager{Trader: newFixture(t, autopilot).gate.Trader}, autopilot)
	require.ErrorContains(t, err, "risk.Open")
}

func TestClosingEverythingIsExplicit(t *testing.T) {
	f := newFixture(t, autopilot)
	f.openLong()
	f.mustCall("swap", smallSwap)
	assert.ErrorContains(t, f.requireFailure(bridle.InvalidOrder, "swap", `{"symbol":"UNI","side":"sell","reason":"a test"}`), "sizeUsd or all")
	assert.ErrorContains(t, f.requireFailure(bridle.InvalidOrder, "place_order", with(closeETH, `{"side":"sell","reduceOnly":true}`)), "close_position")
}

func TestAnExitReportsItsClampedLimitAndDroppedStop(t *testing.T) {
	for _, config := range []agent.Config{{}, autopilot} {
		f := newFixture(t, config)
		f.openLong()
		exit := with(closeETH, `{"side":"sell","sizeUsd":500,"price":500,"tif":"Ioc","stopLoss":2100,"clientOrderId":"exit"}`)
		answer := f.mustCall("place_order", exit)
		assert.Subset(t, answer, object{"limitPrice": 1800.0, "limitClamped": true})
		assert.Contains(t, answer, "stopLossWarning")
		assert.NotContains(t, answer, "repeat")
		assert.Equal(t, true, f.mustCall("place_order", exit)["repeat"])
	}
}

func TestRepeatedCallsDoNotGrowTheLogWithoutBound(t *testing.T) {
	f := newFixture(t, autopilot)
	args := with(closeETH, fmt.Sprintf(`{"reason":%q}`, strings.Repeat("x", 8000)))
	for range 2000 {
		_, _ = f.call("close_position", args)
	}
	assert.Less(t, len(f.logRecords(decisionlog.Filter{Tool: decisionlog.ToolCall})), 1100)
	assert.Contains(t, f.mustCall("close_position", args), "logWarning")
	assert.NotContains(t, f.mustCall("place_order", buy), "logWarning", "an entry is always logged")

	f.market.Advance(time.Second)
	f.mustCall("get_limits", "")
	assert.Regexp(t, `^\d{3} tool calls exceeded`, f.logRecords(decisionlog.Filter{Tool: decisionlog.Hold, NewestFirst: true})[0].Reason)
}

// remoteSizer is a host's stage with a secret.
type remoteSizer struct{ APIKey string }

func (remoteSizer) Size(context.Context, *bridle.Proposal) (decimal.Decimal, error) {
	return bridle.USD(100), nil
}

func TestGetLimitsDescribesEveryStage(t *testing.T) {
	f := newFixture(t, autopilot, func(c *risk.Config) {
		c.Limits.Symbols = []string{"BTC", "ETH"}
		c.Tokens, c.Sizer = tokens.Policy{Block: []string{"btc"}}, remoteSizer{APIKey: "secret"}
		c.Checks = []bridle.Check{exposure.Limits{Total: bridle.USD(900), Tokens: map[string]decimal.Decimal{"ETH": bridle.USD(0)}}}
		c.ExitRules = []bridle.ExitRule{&stoploss.Timed{MaxAge: time.Hour}}
	})
	answer := f.mustCall("get_limits", "")
	assert.Equal(t, []any{"ETH"}, answer["limits"].(object)["symbolAllowlist"])
	assert.Contains(t, answer["blockedSymbols"].(object)["BTC"], "block list")
	assert.Equal(t, []any{
		object{"kind": "tokens", "name": "tokens", "settings": object{"block": []any{"btc"}}},
		object{"kind": "sizer", "name": "custom"},
		object{"kind": "check", "name": "exposure", "settings": object{"total": 900.0, "tokens": object{"ETH": 0.0}}},
		object{"kind": "exitRule", "name": "time_based", "settings": object{"maxAge": "1h0m0s"}},
	}, answer["stages"])
	assert.Len(t, f.mustCall("get_markets", "")["markets"], 1)
}
