package decisionlog_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
)

var (
	noon = time.Date(2026, 9, 24, 12, 0, 0, 0, time.UTC)
	num  = decimal.RequireFromString
)

// makeOrderRecord returns the record of the i-th order, a second after the last. Every tenth is refused.
func makeOrderRecord(i int) *decisionlog.Record {
	r := &decisionlog.Record{
		ID: strconv.Itoa(i), Time: noon.Add(time.Duration(i) * time.Second), Tool: decisionlog.PlaceOrder,
		Reason: "breakout retest on rising volume",
		Request: decisionlog.Request{
			Symbol: []string{"ETH", "kPEPE", "BTC"}[i%3], Side: bridle.Buy, SizeUSD: bridle.USD(1000 + i%977),
			LimitPrice: num("2501.50"), StopLoss: num("2450"), RiskUSD: num("20.5876"), TIF: bridle.Immediate,
		},
		Context: &decisionlog.Context{
			AccountValueUSD: num("10000.25"), RealizedPnLTodayUSD: num("-12.5"),
			PositionsUSD: []decisionlog.PositionValue{{Symbol: "BTC", USD: num("-400")}},
		},
		Stages:  []decisionlog.Stage{{Hook: "floor", Decision: decisionlog.Allow}},
		Risk:    &decisionlog.Risk{Allowed: true},
		Outcome: &decisionlog.Outcome{Kind: decisionlog.Filled, OrderID: int64(77 + i), TotalSize: num("0.3997"), AvgPrice: num("2500.1")},
	}
	if i%10 == 9 {
		r.Risk, r.Outcome = &decisionlog.Risk{Code: bridle.PositionTooLarge, Detail: "over the cap"}, nil
	}
	return r
}

func encodeRecord(t testing.TB, r *decisionlog.Record) string {
	t.Helper()
	line, err := r.MarshalJSON()
	require.NoError(t, err)
	require.True(t, json.Valid(line), "%.200s", line)
	return string(line)
}

func tempPath(t testing.TB) string { return filepath.Join(t.TempDir(), "log.jsonl") }

func openLog(t testing.TB, path string) *decisionlog.File {
	t.Helper()
	log, err := decisionlog.Open(path)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, log.Close()) })
	return log
}

func openText(t testing.TB, text string) *decisionlog.File {
	t.Helper()
	path := tempPath(t)
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return openLog(t, path)
}

func readRecords(t testing.TB, log decisionlog.Log, f decisionlog.Filter) (records []decisionlog.Record) {
	t.Helper()
	for r, err := range log.Records(t.Context(), f) {
		require.NoError(t, err)
		records = append(records, r)
	}
	return records
}

func listIDs(records []decisionlog.Record) (list []string) {
	for _, r := range records {
		list = append(list, r.ID)
	}
	return list
}
