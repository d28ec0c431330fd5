package agent_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/risk/agent"
)

func TestAStrategysToolsSeeAndTouchOnlyItsPart(t *testing.T) {
	f := newFixture(t, autopilot)
	config := agent.Config{Autopilot: true, Strategy: "trend"}
	_, err := agent.New(f.gate, config)
	require.ErrorContains(t, err, `runs no strategy "trend"`)
	_, err = f.gate.AddStrategy(t.Context(), "trend", risk.StrategyConfig{
		Capital: bridle.USD(2000), Limits: risk.Limits{Symbols: []string{"ETH"}, MaxPosition: bridle.USD(600), MaxDailyLoss: bridle.USD(100)},
	})
	require.NoError(t, err)
	tools, err := agent.New(f.gate, config)
	require.NoError(t, err)
	call := func(tool, args string) string {
		result, err := tools.Conversation(nil).Call(t.Context(), tool, json.RawMessage(args))
		if err != nil {
			return err.Error()
		}
		return string(result.JSON)
	}

	const entry = `{"symbol":"ETH","side":"sell","sizeUsd":500,"stopLoss":2100,"reason":"a test"}`
	f.mustCall("place_order", with(entry, `{"reason":"the default scope"}`))
	require.Contains(t, call("get_limits", "{}"), `{"strategy":"trend","limits":{"maxPositionUsd":600`)
	require.Contains(t, call("get_positions", "{}"), `"positionsUsd":{}`)
	require.Contains(t, call("place_order", entry), `"filled"`)
	require.Contains(t, call("place_order", entry), "POSITION_TOO_LARGE")
	require.Contains(t, call("close_position", closeETH), `"closed":true`)
	require.Equal(t, "-0.25", f.gate.Position("ETH").Size.String())
	require.NotContains(t, call("get_recent_decisions", "{}"), "the default scope")
	require.Len(t, f.mustCall("get_recent_decisions", "")["decisions"], 1)
	require.Contains(t, call("get_closed_trades", "{}"), `"exitCause":"order"`)
	require.Empty(t, f.mustCall("get_closed_trades", "")["trades"])

	callCount := 0
	for _, err := range f.gate.Log().Records(t.Context(), decisionlog.Filter{Tool: decisionlog.ToolCall, Strategy: "trend"}) {
		require.NoError(t, err)
		callCount++
	}
	require.Equal(t, 7, callCount)
}
