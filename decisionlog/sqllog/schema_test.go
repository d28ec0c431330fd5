package sqllog_test

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/decisionlog/sqllog"
	"github.com/bridle-go/bridle/paper"
	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/risk/agent"
	"github.com/bridle-go/bridle/sizing"
)

const countClipped = `SELECT COUNT(*) FROM audit WHERE tool_set = 'trade' AND json_extract(result_json, '$.sizing.clipped') = 1`

// restoreDump loads testdata/VERSION.sql, or for PostgreSQL VERSION-postgres.sql.
func restoreDump(t *testing.T, location, version string) {
	if strings.HasPrefix(location, "postgres") {
		version += "-postgres"
	} else {
		require.NoError(t, os.MkdirAll(filepath.Dir(location), 0o700))
	}
	dump, err := os.ReadFile(filepath.Join("testdata", version+".sql"))
	require.NoError(t, err)
	_, err = connect(t, location).ExecContext(t.Context(), string(dump))
	require.NoError(t, err)
}

func TestVersion1IsMigrated(t *testing.T) {
	runOnEachDatabase(t, func(t *testing.T, location string) {
		restoreDump(t, location, "v1")
		var group errgroup.Group
		for range 3 {
			group.Go(func() error {
				log, err := sqllog.Open(t.Context(), location)
				if err != nil {
					return err
				}
				return log.Close()
			})
		}
		require.NoError(t, group.Wait())

		log := openLog(t, location)
		assert.Equal(t, readLines(t, openSampleFile(t), decisionlog.Filter{}), readLines(t, log, decisionlog.Filter{}))
		require.NoError(t, log.Append(t.Context(), makeRefusal(noon, "ETH", "C")))
		assert.Equal(t, []string{"trade", "trade", "trade", "gate", "market", "gate", "gate", "trade"},
			queryRows(t, location, `SELECT tool_set FROM audit ORDER BY seq`))
		assert.Equal(t, []string{"3"}, queryRows(t, location, `SELECT count(*) FROM tier_events`))
		// Version 1 refuses to open a higher version.
		assert.Equal(t, []string{"2"}, queryRows(t, location, `SELECT schema_version FROM bridle_log`))
		if log.Path() != "" {
			assert.Equal(t, []string{"1"}, queryRows(t, location, countClipped))
			assert.Equal(t, []string{location}, decisionlog.Paths(log))
		}

		// This is what a version 1 process that is still running would insert.
		_, err := connect(t, location).ExecContext(t.Context(), `
INSERT INTO audit (created_at, trace_id, kind, tool_name, tool_set, reason, args_json, result_json, blocked, record_json)
VALUES ('2026-09-25T00:00:00.000Z', 't', 'place_order', 'place_order', 'gate', '', '{}', '{}', 0, '{}')`)
		assert.ErrorContains(t, err, "table audit is at schema version 2: upgrade Bridle")
	})
}

func TestVersion2Opens(t *testing.T) {
	path := filepath.Join(t.TempDir(), "audit.db")
	restoreDump(t, path, "v2")
	assert.Equal(t, readLines(t, openSampleFile(t), decisionlog.Filter{}), readLines(t, openLog(t, path), decisionlog.Filter{}))
	assert.Equal(t, []string{"1"}, queryRows(t, path, countClipped))
}

func TestAClippedOrderCountsOnce(t *testing.T) {
	path := filepath.Join(t.TempDir(), "audit.db")
	market := paper.NewManual(paper.ManualConfig{})
	market.SetPrice("ETH", bridle.USD(2000))
	gate, err := risk.Open(t.Context(), paper.New(market, paper.Config{}), risk.Config{
		Log: openLog(t, path), Sizer: sizing.FixedUSD{Amount: bridle.USD(900)},
		Limits: risk.Limits{
			Symbols: []string{"ETH"}, MaxPosition: bridle.USD(5000), MaxDailyLoss: bridle.USD(500),
			MaxTransaction: bridle.USD(400), MaxDailySpend: bridle.USD(20_000),
		},
	})
	require.NoError(t, err)
	defer gate.Close()
	requireCount := func(expected string) {
		t.Helper()
		require.Equal(t, []string{expected}, queryRows(t, path, countClipped))
	}

	order := bridle.Order{Symbol: "ETH", Side: bridle.Buy, Stop: bridle.USD(1950), Reason: "breakout", ClientID: "a"}
	for range 2 { // the second is a repeat
		_, err = gate.Place(t.Context(), order)
		require.NoError(t, err)
		requireCount("1")
	}
	order.ClientID, order.SizeUSD = "", bridle.USD(100)
	_, err = gate.Place(t.Context(), order)
	require.NoError(t, err)
	requireCount("1")

	for i, autopilot := range []bool{true, false} {
		tools, err := agent.New(gate, agent.Config{Autopilot: autopilot})
		require.NoError(t, err)
		approve := agent.ConfirmerFunc(func(context.Context, agent.Call) (bool, error) { return true, nil })
		_, err = tools.Conversation(approve).Call(t.Context(), "place_order", []byte(`{"symbol":"ETH","side":"buy","stopLoss":1950,"reason":"breakout"}`))
		require.NoError(t, err)
		requireCount(strconv.Itoa(2 + i))
	}
}
