package decisionlog_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle/decisionlog"
)

func TestTradeRecordRoundTrips(t *testing.T) {
	const line = `{"v":1,"id":"a","time":"2026-01-05T00:05:00.000Z","tool":"trade_closed","reason":"","request":{"symbol":"ETH","referencePrice":100.5},
		"trade":{"id":"5","symbol":"ETH","side":"buy","openedAt":"2026-01-05T00:01:00.000Z","closedAt":"2026-01-05T00:05:00.000Z",
		"size":2,"entryPrice":105,"exitPrice":115,"fees":0.4,"funding":-0.6,"netPnl":19,"initialRisk":20,"rMultiple":0.95,
		"worstExcursion":-5,"bestExcursion":50,"exitCause":"stop_loss"}}`
	var decoded decisionlog.Record
	require.NoError(t, json.Unmarshal([]byte(line), &decoded))
	// A new record has no source line to fall back on.
	encoded, err := json.Marshal(decisionlog.Record{ID: decoded.ID, Time: decoded.Time, Tool: decoded.Tool, Request: decoded.Request, Trade: decoded.Trade})
	require.NoError(t, err)
	assert.JSONEq(t, line, string(encoded))
}

func TestRecentLeavesOutClosedTrades(t *testing.T) {
	log := decisionlog.NewMemory(0)
	for _, tool := range []string{decisionlog.ExchangeFill, decisionlog.TradeClosed} {
		require.NoError(t, log.Append(t.Context(), &decisionlog.Record{Tool: tool}))
	}
	records, err := decisionlog.Recent(t.Context(), log, 1)
	require.NoError(t, err)
	assert.Equal(t, decisionlog.ExchangeFill, records[0].Tool)
}

func TestFilterSelectsAStrategy(t *testing.T) {
	log := decisionlog.NewMemory(0)
	for _, strategy := range []string{"trend", "", "trend 2", "<é>"} {
		require.NoError(t, log.Append(t.Context(), &decisionlog.Record{Tool: decisionlog.Hold, Strategy: strategy}))
	}
	for _, expected := range []string{"trend", "<é>"} {
		var actual []string
		for record, err := range log.Records(t.Context(), decisionlog.Filter{Strategy: expected}) {
			require.NoError(t, err)
			actual = append(actual, record.Strategy)
		}
		assert.Equal(t, []string{expected}, actual)
	}
}
