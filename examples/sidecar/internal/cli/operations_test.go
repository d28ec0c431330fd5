package cli

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/decisionlog/sqllog"
)

func TestWebhookRetriesInOrderAndNeverDelaysTrading(t *testing.T) {
	t.Parallel()
	var requestCount atomic.Int32
	release, alerts := make(chan struct{}), make(chan object, 100)
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if requestCount.Add(1) == 1 {
			<-release
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		var alert object
		_ = json.NewDecoder(r.Body).Decode(&alert)
		alerts <- alert
	}))
	t.Cleanup(receiver.Close)
	f := newLiveFixture(t).with(vars{"BRIDLE_WEBHOOK_URL": receiver.URL + "/secret-path"})
	s := f.serveHTTP()
	s.expect(200, "POST /orders", ethEntry)
	f.runExpectingSuccess("kill", "--reason", "maintenance")
	waitUntil(t, "the webhook is called", func() bool { return requestCount.Load() > 0 })
	require.Equal(t, true, s.expect(200, "POST /close", closeETH)["closed"])
	f.runExpectingSuccess("unkill")

	close(release)
	for _, kind := range []string{"halt", "resume"} {
		select {
		case alert := <-alerts:
			require.Subset(t, alert, object{"kind": kind, "mode": "live", "network": "testnet", "account": f.ex.Account.Address.Hex()})
		case <-time.After(testTimeout):
			require.FailNow(t, "no alert of kind "+kind)
		}
	}
	s.stop()
	require.NotContains(t, s.stderr.String(), "secret-path")
}

func TestAFailingWebhookIsReportedWithoutItsURL(t *testing.T) {
	t.Parallel()
	require.NotContains(t, newPaperFixture(t).with(vars{"BRIDLE_WEBHOOK_URL": "example.test/secret-path"}).runExpectingFailure("http"), "secret-path")

	var requestCount atomic.Int32
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		requestCount.Add(1)
		panic(http.ErrAbortHandler)
	}))
	t.Cleanup(receiver.Close)
	f := newLiveFixture(t).with(vars{"BRIDLE_WEBHOOK_URL": receiver.URL + "/secret-path"})
	s := f.serveHTTP()
	f.runExpectingSuccess("kill")
	waitUntil(t, "the alert is retried", func() bool { return requestCount.Load() > 1 })
	s.stop()
	require.Contains(t, s.stderr.String(), "not delivered to BRIDLE_WEBHOOK_URL")
	require.NotContains(t, s.stderr.String(), "secret-path")
}

func TestAuditGetsTheSameRecordsAsTheLog(t *testing.T) {
	t.Parallel()
	for _, logFile := range []string{"", "log.jsonl"} {
		f := newPaperFixture(t).with(vars{"BRIDLE_AUDIT": "audit.db", "BRIDLE_LOG_FILE": logFile})
		s := f.serveHTTP()
		s.expect(200, "POST /orders", ethEntry)
		require.Len(t, s.expect(200, "GET /decisions", "")["decisions"], 1)
		s.stop()

		audit, err := sqllog.Open(t.Context(), filepath.Join(f.directory, "audit.db"))
		require.NoError(t, err)
		records, err := decisionlog.Recent(t.Context(), audit, 10)
		require.NoError(t, err)
		require.NoError(t, audit.Close())
		require.Len(t, records, 1)
		require.Equal(t, decisionlog.PlaceOrder, records[0].Tool)
		if logFile != "" {
			require.Contains(t, f.readFile(logFile), records[0].ID)
		}
	}
}

func TestNoRouteReachesTheOwnersPosition(t *testing.T) {
	t.Parallel()
	f := newLiveFixture(t)
	f.ex.Account.Trade("SOL", bridle.Buy, bridle.Num(10))
	stop := f.ex.Account.Place(bridle.Ticket{
		Symbol: "SOL", Side: bridle.Sell, Kind: bridle.StopLoss, Size: bridle.Num(10), Trigger: bridle.USD(95), Price: bridle.USD(90), ReduceOnly: true,
	})
	s := f.serveHTTP()
	for route, arguments := range map[string]string{
		"POST /close":        `"symbol":"SOL"`,
		"POST /reduce":       `"symbol":"SOL","percent":100`,
		"POST /orders":       `"symbol":"SOL","side":"sell","sizeUsd":500,"reduceOnly":true`,
		"POST /stops":        `"symbol":"SOL","triggerPrice":99.9`,
		"POST /take-profits": `"symbol":"SOL","triggerPrice":100.1`,
		"POST /cancel":       fmt.Sprintf(`"symbol":"SOL","orderId":%d`, stop.ID),
	} {
		require.Equal(t, "SYMBOL_NOT_ALLOWED", s.expect(400, route, `{"reason":"a test",`+arguments+`}`)["code"], route)
	}
	require.Equal(t, "10", f.ex.Account.Position("SOL").Size.String())
	require.Len(t, f.ex.Account.Orders(), 1)
}

func TestLossLimitsCloseUnlessTheOwnerOptsOut(t *testing.T) {
	t.Parallel()
	for _, keep := range []bool{false, true} {
		f := newLiveFixture(t).with(vars{"BRIDLE_MAX_DRAWDOWN_PCT": "0.2", "BRIDLE_KEEP_POSITIONS_ON_HALT": fmt.Sprint(keep)})
		s := f.serveHTTP()
		limits := s.expect(200, "GET /limits", "")["limits"].(object)
		require.Equal(t, keep, limits["keepPositionsOnHalt"] == true)
		if keep {
			continue
		}
		s.expect(200, "POST /orders", ethEntry)
		f.ex.SetPrice("ETH", bridle.USD(1940))
		waitUntil(t, "the position is closed", func() bool { return len(f.ex.Account.Positions()) == 0 })
		require.Equal(t, "HALTED_DRAWDOWN", s.previewCode())
	}
}

// The gate retries a close for 30 seconds of real time.
func TestACloseThatLeavesAPositionIsAnError(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes 30 seconds")
	}
	t.Parallel()
	f := newLiveFixture(t)
	s := f.serveHTTP()
	s.expect(200, "POST /orders", ethEntry)
	level := func(price, size float64) bridle.Level {
		return bridle.Level{Price: bridle.Num(price), Size: bridle.Num(size)}
	}
	f.ex.SetBook(bridle.Book{Symbol: "ETH", Bids: []bridle.Level{level(1999, 0.1), level(500, 100)}, Asks: []bridle.Level{level(2001, 100)}})
	require.Subset(t, s.expect(502, "POST /close", closeETH), object{"code": "NOT_FLAT", "remainingSize": 0.3994})
}
