package agent_test

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/risk/agent"
)

func TestARefusalNamesArgumentsAsTheToolDoes(t *testing.T) {
	f := newFixture(t, autopilot)
	_, err := f.agent.Call(t.Context(), "place_order", []byte(with(buy, `{"clientOrderId":"Stop"}`)))
	require.NoError(t, err)
	for change, says := range map[string]string{
		`{"sizeUsd":null}`:                       "give sizeUsd: there is no sizing strategy",
		`{"stopLoss":2500}`:                      "the stopLoss of a buy must be below",
		`{"clientOrderId":"Stop","sizeUsd":123}`: `clientOrderId "Stop" was used`,
	} {
		assert.ErrorContains(t, f.requireFailure(agent.Refused, "place_order", with(buy, change)), says)
	}
}

func TestABadArgumentIsNamed(t *testing.T) {
	f := newFixture(t, autopilot)
	for _, bad := range []struct{ args, field, says string }{
		{with(buy, `{"reason":null}`), "reason", "is required"},
		{with(buy, `{"symbol":""}`), "symbol", "is required"},
		{with(buy, `{"stop_loss":1900}`), "stop_loss", "is not an argument"},
		{with(buy, `{"SizeUsd":9000}`), "SizeUsd", "is not an argument"},
		{`{"sizeUsd":10,"size\u0055sd":9000}`, "sizeUsd", "is given twice"},
		{with(buy, `{"side":"long"}`), "side", "one of [buy sell]"},
		{with(buy, `{"symbol":7}`), "symbol", "must be a string"},
		{with(buy, `{"sizeUsd":"1,000"}`), "sizeUsd", "must be a number"},
		{with(buy, `{"sizeUsd":"NaN"}`), "sizeUsd", "must be a number"},
		{with(buy, `{"sizeUsd":[1]}`), "sizeUsd", "must be a number"},
		{with(buy, `{"sizeUsd":1e999999999}`), "sizeUsd", "must be a number"},
		{with(buy, `{"sizeUsd":`+strings.Repeat("9", 1<<16)+`}`), "sizeUsd", "too long"},
		{with(buy, `{"price":0}`), "price", "above 0"},
		{with(buy, `{"leverage":2.5}`), "leverage", "whole number"},
		{with(buy, `{"leverage":99999999999999999999}`), "leverage", "out of range"},
		{with(buy, `{"reduceOnly":"yes"}`), "reduceOnly", "true or false"},
		{with(buy, `{"reason":"`+strings.Repeat("x", 8193)+`"}`), "reason", "8192 at most"},
		{`[]`, "", "JSON object"},
		{buy[:20], "", "not valid JSON"},
		{buy + buy, "", "not valid JSON"},
		{`{"symbol":` + strings.Repeat("[", 1<<20), "", "not valid JSON"},
		{strings.Repeat(" ", 4<<20) + buy, "", "at most"},
	} {
		failure := f.requireFailure(agent.BadArguments, "place_order", bad.args)
		assert.Equal(t, bad.field, failure.Field, failure.Error())
		assert.ErrorContains(t, failure, bad.field)
		assert.ErrorContains(t, failure, bad.says)
		assert.Less(t, len(failure.Error()), 400)
	}
	f.requireError(agent.BadArguments, "get_candles", `{"symbol":"ETH","interval":"1M"}`)
	assert.Empty(t, f.logRecords(decisionlog.Filter{}))
}

func TestArgumentsAsModelsWriteThem(t *testing.T) {
	f := newFixture(t, autopilot)
	expected := f.mustCall("preview_order", buy)
	for _, change := range []string{
		`{"side":"BUY","symbol":"eth","tif":"IOC"}`,
		`{"sizeUsd":"1000","stopLoss":" 1900.00 ","reduceOnly":"False"}`,
		`{"sizeUsd":1e3,"price":null,"takeProfit":"","clientOrderId":""}`,
	} {
		assert.Equal(t, expected, f.mustCall("preview_order", with(buy, change)), change)
	}
}

type allTypesArgs struct {
	Legs []struct {
		Side string          `json:"side" enum:"buy,sell"`
		USD  decimal.Decimal `json:"usd" minimum:"0.1"`
	} `json:"legs,omitempty"`
	Weights map[string]uint8 `json:"weights,omitempty"`
	Count   *int             `json:"count,omitempty" default:"3"`
	When    time.Time        `json:"when,omitzero"`
	Extra   any              `json:"extra,omitempty"`
	Raw     json.RawMessage  `json:"raw,omitempty"`
	Note    string           `json:"note,omitempty"`
}

const allGiven = `{"legs":[{"side":"SELL","usd":"0.1000000000000000000001"}],"weights":{"a\"b":"7"},"when":"2026-01-05T12:00:00Z","extra":[{"x":null}],"raw":{"a":1}}`

func TestAHostsArgumentsAtEveryDepth(t *testing.T) {
	f := newFixture(t, agent.Config{Tools: []agent.Tool{echo[allTypesArgs]("echo")}})
	f.requireAnswer("echo", allGiven, `{"legs":[{"side":"sell","usd":"0.1000000000000000000001"}],"weights":{"a\"b":7},"count":3,
		"when":"2026-01-05T12:00:00Z","extra":[{"x":null}],"raw":{"a":1}}`)
	f.requireAnswer("echo", "{ \"count\" :\t1 ,\n\"extra\" : true\r, \"weights\" : { \"a\\\\\" : 1 } }", `{"count":1,"extra":true,"weights":{"a\\":1}}`)
	for args, field := range map[string]string{
		`{"legs":[{"side":"buy","usd":1},{"side":"buy","usd":0.09}]}`: "legs[1].usd",
		`{"legs":[null]}`:       "legs[0]",
		`{"legs":{}}`:           "legs",
		`{"weights":{"a":256}}`: "weights.a",
		`{"when":"tomorrow"}`:   "when",
	} {
		assert.Equal(t, field, f.requireFailure(agent.BadArguments, "echo", args).Field)
	}
}

// FuzzArguments checks that any input is either named as bad or is shown in a
// form that gives the same answer, since that form is what a person says yes to.
func FuzzArguments(f *testing.F) {
	for _, seed := range []string{allGiven, `{"note":"\ud83d\u0000é"}`, "{\"note\":\"\xff\"}", `{"count":" 1e2"}`, `null`, "{ \"count\" :\t1 ,\n\"extra\" : true\r, \"weights\" : { \"a\\\\\" : 1 } }"} {
		f.Add(seed)
	}
	var view json.RawMessage
	shared := newFixture(f, agent.Config{Tools: []agent.Tool{echo[allTypesArgs]("echo")}, Hooks: []agent.Hook{
		{Name: "spy", Check: func(_ context.Context, call agent.Call) error { view = call.Args; return nil }},
	}}, func(c *risk.Config) { c.Log = decisionlog.NewMemory(10) })
	f.Fuzz(func(t *testing.T, args string) {
		first, err := shared.agent.Call(t.Context(), "echo", []byte(args))
		if errors.Is(err, agent.BadArguments) {
			return
		}
		require.NoError(t, err)
		require.True(t, json.Valid([]byte(strings.TrimSpace(args))) || strings.TrimSpace(args) == "", "it is not JSON")
		second, err := shared.agent.Call(t.Context(), "echo", view)
		require.NoError(t, err)
		require.Equal(t, string(first.JSON), string(second.JSON))
	})
}
