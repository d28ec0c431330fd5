package cli

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	fake "github.com/bridle-go/bridle/hyperliquid/hyperliquidtest"
)

const closeETH = `{"symbol":"ETH","reason":"a test"}`

func TestEveryRoute(t *testing.T) {
	t.Parallel()
	for mode, newFixture := range map[string]func(testing.TB) *fixture{"paper": newPaperFixture, "live": newLiveFixture} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			s := f.serveHTTP()
			health := s.expectAs("", 200, "GET /health", "")
			require.Equal(t, mode, health["mode"])
			require.Equal(t, "testnet", health["network"])
			require.Len(t, health["routes"], 10)

			require.EqualValues(t, 5000, s.expect(200, "GET /limits/", "")["limits"].(object)["maxPositionUsd"])
			require.Len(t, s.expect(200, "GET /book?symbol=sol&depth=3", "")["bids"], 3)
			require.Len(t, s.expect(200, "GET /candles?symbol=ETH&interval=1m&count=250", "")["candles"], 250)
			require.EqualValues(t, 1900, s.expect(200, "POST /preview", ethEntry)["stopLoss"])
			s.expect(200, "POST /hold", `{"reason":"too quiet"}`)

			require.Equal(t, "filled", s.expect(200, "POST /orders", ethEntry)["kind"])
			moved := s.expect(200, "POST /stops", `{"symbol":"ETH","triggerPrice":"1950","reason":"tighter"}`)
			require.EqualValues(t, 1950, moved["stopLoss"].(object)["triggerPrice"])
			positions := s.expect(200, "GET /positions", "")
			require.InDelta(t, 1000, positions["positionsUsd"].(object)["ETH"], 2)
			require.Len(t, positions["stopLosses"], 1)
			require.Empty(t, positions["unprotected"])

			require.Subset(t, s.expect(200, "GET /markets", "")["markets"].([]any)[1], object{"symbol": "ETH", "markPrice": 2000.0})
			require.Contains(t, s.expect(200, "GET /markets", "")["markets"].([]any)[1], "hourlyFundingPct")
			s.expect(200, "POST /take-profits", `{"symbol":"ETH","triggerPrice":2200,"reason":"the range's top"}`)
			require.Equal(t, "0.2497", s.expect(200, "POST /reduce", `{"symbol":"ETH","percent":50,"reason":"half"}`)["totalSize"])

			resting := s.expect(200, "POST /orders", `{"symbol":"BTC","side":"buy","sizeUsd":"500","price":99000,"stopLoss":98000,"tif":"","reduceOnly":"false","reason":"a dip"}`)
			require.Equal(t, "resting", resting["kind"])
			require.Equal(t, resting["oid"], s.expect(200, "POST /cancel", fmt.Sprintf(`{"symbol":"BTC","orderId":%.0f}`, resting["oid"]))["cancelled"])
			require.Equal(t, true, s.expect(200, "POST /close", closeETH)["closed"])
			require.Equal(t, false, s.expect(200, "POST /close", closeETH)["closed"])
			require.Contains(t, fmt.Sprint(s.expect(200, "GET /decisions?limit=500", "")), "too quiet")

			s.stop()
			require.Empty(t, f.ex.Account.Positions())
			require.Empty(t, f.ex.Account.Orders())
			require.Equal(t, mode == "live", f.ex.Count(fake.AnyAction) > 0)
		})
	}
}

func TestEveryLimitReachesTheGate(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, value, code, order string }{
		{"SYMBOLS", "BTC", "SYMBOL_NOT_ALLOWED", ethEntry},
		{"MAX_POSITION_USD", "900", "POSITION_TOO_LARGE", ethEntry},
		{"CONFIRM_ABOVE_USD", "900", "CONFIRMATION_REQUIRED", ethEntry},
		{"MAX_POSITION_PCT", "9", "POSITION_TOO_LARGE", ethEntry},
		{"DAILY_LOSS_USD", "40", "LOSS_BUDGET_EXCEEDED", ethEntry},
		{"DAILY_LOSS_PCT", "0.4", "LOSS_BUDGET_EXCEEDED", ethEntry},
		{"MAX_TRADE_RISK_USD", "40", "TRADE_RISK_TOO_LARGE", ethEntry},
		{"MAX_TRADE_RISK_PCT", "0.4", "TRADE_RISK_TOO_LARGE", ethEntry},
		{"MAX_LEVERAGE", "0.09", "LEVERAGE_TOO_HIGH", ethEntry},
		{"PAPER_BALANCE", "300", "LEVERAGE_TOO_HIGH", ethEntry},
		{"REQUIRE_STOP_LOSS", "", "NO_STOP_LOSS", `{"symbol":"ETH","side":"buy","sizeUsd":100,"reason":"a test"}`},
		{"MODE", "paper", "INVALID_ORDER", `{"symbol":"ETH","side":"buy","sizeUsd":0,"reason":"a test"}`},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			answer := newPaperFixture(t).with(vars{prefix + c.name: c.value}).serveHTTP().expect(400, "POST /orders", c.order)
			require.Equal(t, c.code, answer["code"], answer["error"])
			require.Regexp(t, `^BLOCKED \(`+c.code+`\): .`, answer["error"])
		})
	}
	s := newPaperFixture(t).with(vars{"BRIDLE_MAX_ORDERS_PER_MIN": "1", "BRIDLE_MIN_LIQUIDATION_DISTANCE_PCT": "15"}).serveHTTP()
	require.EqualValues(t, 15, s.expect(200, "GET /limits", "")["limits"].(object)["minLiquidationDistancePct"])
	s.expect(200, "POST /orders", ethEntry)
	require.Equal(t, "RATE_LIMITED", s.expect(400, "POST /orders", ethEntry)["code"])
	s.expect(200, "POST /close", closeETH)
}

func TestCapHoldsForManyCallersOfTwoSidecars(t *testing.T) {
	t.Parallel()
	f := newLiveFixture(t).with(vars{"BRIDLE_MAX_ORDERS_PER_MIN": "1000"})
	servers := []*server{f.serveHTTP(), f.serveHTTP()}
	var callers sync.WaitGroup
	for i := range 64 {
		callers.Go(func() { _, _, _ = servers[i%2].send(t.Context(), testToken, "POST /orders", ethEntry) })
	}
	callers.Wait()
	held := f.ex.Account.Position("ETH")
	require.InDelta(t, 3000, held.Value().InexactFloat64(), 2000, "some fill, and no more than the cap of 5,000")
}

func TestTokenGuardsAllButHealth(t *testing.T) {
	t.Parallel()
	f := newLiveFixture(t)
	s := f.serveHTTP()
	for _, r := range append(routes[1:], route{"GET", "/nope", ""}) {
		for _, token := range []string{"", "wrong", testToken + "x", testToken[:len(testToken)-1]} {
			require.Contains(t, s.expectAs(token, 401, r.method+" "+r.path, ethEntry)["error"], "token")
		}
	}
	require.Zero(t, f.ex.Count(fake.AnyAction))

	s = newPaperFixture(t).with(vars{"BRIDLE_HTTP_TOKEN": ""}).serveHTTP()
	s.expectAs("", 401, "GET /limits", "")
	s.expectAs(regexp.MustCompile(`Bearer ([\w-]{32})\n`).FindStringSubmatch(s.stderr.String())[1], 200, "GET /limits", "")

	s = newPaperFixture(t).serveHTTP("--token", "the-flag-wins-over-it")
	s.expect(401, "GET /limits", "")
	s.expectAs("the-flag-wins-over-it", 200, "GET /limits", "")
}

func TestBadRequestsLeaveItRunning(t *testing.T) {
	t.Parallel()
	f := newLiveFixture(t)
	s := f.serveHTTP()
	for _, c := range []struct{ route, body, says string }{
		{"POST /orders", `{"symbol":`, "not valid JSON"},
		{"POST /orders", `[]`, "JSON object"},
		{"POST /orders", ``, "symbol is required"},
		{"POST /orders", strings.Repeat(`{"a":`, 12_000), "not valid JSON"},
		{"POST /orders", strings.Replace(ethEntry, "stopLoss", "stoploss", 1), "stoploss"},
		{"POST /orders", strings.Replace(ethEntry, "1000", "1e999999999", 1), "sizeUsd"},
		{"POST /orders", ethEntry + strings.Repeat(" ", maxBody+1-len(ethEntry)), "larger than 65536"},
		{"POST /orders?reduceOnly=true", ethEntry, "not in the query"},
		{"POST /stops", `{"symbol":"ETH","triggerPrice":1900,"reason":"none held"}`, "position"},
		{"GET /book", "", "symbol is required"},
		{"GET /book?symbol=ETH&symbol=BTC", "", "twice"},
		{"GET /book?symbol=%zz", "", "malformed"},
		{"GET /book?symbol=NOPE", "", "NOPE"},
		{"GET /book?symbol=ETH&deep=2", "", "deep"},
	} {
		require.Contains(t, s.expect(400, c.route, c.body)["error"], c.says)
	}
	for _, route := range []string{"GET /nope", "GET /orders", "POST /health", "POST /kill", "POST /unkill"} {
		require.Len(t, s.expect(404, route, "")["routes"], 10)
	}
	require.Zero(t, f.ex.Count(fake.AnyAction))
	s.expect(200, "POST /orders", ethEntry+strings.Repeat(" ", maxBody-len(ethEntry)))
}

func TestHugeBodyIsAnsweredUnread(t *testing.T) {
	t.Parallel()
	s := newPaperFixture(t).serveHTTP()
	huge := strings.Repeat("x", 8<<20)
	for _, c := range []struct {
		token, rest string
		status      int
	}{
		{testToken, "Content-Length: 9999999999\r\n\r\n", 400},
		{"wrong", "Content-Length: 9999999999\r\n\r\n", 401},
		{testToken, "Content-Length: 8388608\r\n\r\n" + huge, 400},
		{testToken, "Transfer-Encoding: chunked\r\n\r\n800000\r\n" + huge, 400},
	} {
		connection, err := net.Dial("tcp", strings.TrimPrefix(s.url, "http://"))
		require.NoError(t, err)
		_, err = io.WriteString(connection, "POST /orders HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer "+c.token+"\r\n"+c.rest)
		require.NoError(t, err)
		response, err := http.ReadResponse(bufio.NewReader(connection), nil)
		require.NoError(t, err)
		require.Equal(t, c.status, response.StatusCode)
		answer, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		require.Regexp(t, "larger than|token", string(answer))
		require.NoError(t, response.Body.Close())
		require.NoError(t, connection.Close())
	}
	s.expect(200, "POST /orders", ethEntry)
}

func TestExchangeFailures(t *testing.T) {
	t.Parallel()
	f := newLiveFixture(t)
	s := f.serveHTTP()
	f.ex.Inject(fake.Fault{On: "order", Reject: "Insufficient margin to place order."})
	require.Contains(t, s.expect(502, "POST /orders", ethEntry)["error"], "Insufficient margin")

	named := strings.Replace(ethEntry, "{", `{"clientOrderId":"mine",`, 1)
	f.ex.SetStreamFault(fake.StreamFault{Mute: true, Channels: []string{"userFills", "orderUpdates"}})
	fix := f.ex.Inject(fake.Fault{On: fake.AnyRead, Status: 500, Times: fake.Forever})
	f.ex.Inject(fake.Fault{On: "order", LoseReply: true})
	answer := s.expect(504, "POST /orders", named)
	require.Equal(t, "OUTCOME_UNKNOWN", answer["code"])
	require.Equal(t, "mine", answer["clientOrderId"])
	fix()
	waitUntil(t, "the order is settled", func() bool {
		status, _, err := s.send(t.Context(), testToken, "POST /orders", named)
		return err == nil && status == 200
	})
	require.Len(t, f.ex.Account.Fills(), 1)
}

func TestLiveWithoutAKeyIsReadOnly(t *testing.T) {
	t.Parallel()
	f := newLiveFixture(t).with(vars{"BRIDLE_PRIVATE_KEY": ""})
	f.ex.Account.Trade("ETH", bridle.Buy, bridle.Num(1))
	f.ex.Account.Place(bridle.Ticket{
		Symbol: "ETH", Side: bridle.Sell, Kind: bridle.StopLoss, ReduceOnly: true, Size: bridle.Num(1), Trigger: bridle.USD(1950), Price: bridle.USD(1800),
	})
	s := f.serveHTTP()
	require.Contains(t, s.stderr.String(), "read-only")
	require.Equal(t, object{"ETH": 2000.0}, s.expect(200, "GET /positions", "")["positionsUsd"])
	require.Regexp(t, "^Failed: .*read-only", s.expect(400, "POST /orders", ethEntry)["error"])
	require.Contains(t, s.expect(400, "POST /close", closeETH)["error"], "BRIDLE_PRIVATE_KEY")
	require.Zero(t, f.ex.Count(fake.AnyAction))
}

// blockNextOrder blocks the next order request at the exchange until release is called.
func blockNextOrder(tb testing.TB, ex *fake.Exchange) (arrived <-chan struct{}, release func()) {
	at, open := make(chan struct{}), make(chan struct{})
	ex.Inject(fake.Fault{On: "order", Before: func() { close(at); <-open }})
	release = sync.OnceFunc(func() { close(open) })
	tb.Cleanup(release)
	return at, release
}

func TestSlowEntryBlocksNoCloseAndSurvivesShutdown(t *testing.T) {
	t.Parallel()
	f := newLiveFixture(t)
	s := f.serveHTTP()
	s.expect(200, "POST /orders", ethEntry)
	arrived, release := blockNextOrder(t, f.ex)
	slow := make(chan int, 1)
	go func() {
		status, _, _ := s.send(t.Context(), testToken, "POST /orders", `{"symbol":"BTC","side":"buy","sizeUsd":500,"stopLoss":95000,"reason":"slow"}`)
		slow <- status
	}()
	<-arrived
	require.Equal(t, true, s.expect(200, "POST /close", closeETH)["closed"])

	require.NoError(t, s.Process.Signal(os.Interrupt))
	waitUntil(t, "it stops listening", func() bool {
		_, _, err := s.send(t.Context(), "", "GET /health", "")
		return err != nil
	})
	release()
	require.Equal(t, 200, <-slow)
	require.Zero(t, s.exitCode())
	require.Len(t, f.ex.Account.Orders(), 1, "the stop stays")
}

func TestCloseContinuesWhenItsCallerDisconnects(t *testing.T) {
	t.Parallel()
	f := newLiveFixture(t)
	s := f.serveHTTP()
	s.expect(200, "POST /orders", ethEntry)
	ctx, disconnect := context.WithCancel(t.Context())
	f.ex.Inject(fake.Fault{On: "order", Before: disconnect, Delay: 300 * time.Millisecond, Reject: "Order could not immediately match against any resting orders."})
	_, _, err := s.send(ctx, testToken, "POST /close", closeETH)
	require.Error(t, err)
	waitUntil(t, "the position is closed", func() bool { return len(f.ex.Account.Positions()) == 0 })
}

func TestPaperAccountSurvivesARestartUntilItsFileIsDeleted(t *testing.T) {
	t.Parallel()
	f := newPaperFixture(t).with(vars{"BRIDLE_PAPER_FILE": "~/new/paper.json", "BRIDLE_LOG_FILE": "logs/decisions.jsonl"})
	s := f.serveHTTP()
	s.expect(200, "POST /orders", ethEntry)
	require.Contains(t, f.runExpectingFailure("serve"), "in use")
	s.stop()

	s = f.serveHTTP()
	require.Len(t, s.expect(200, "GET /positions", "")["stopLosses"], 1)
	require.NotEmpty(t, s.expect(200, "GET /decisions", "")["decisions"])
	s.stop()

	require.NoError(t, os.Remove(filepath.Join(f.directory, "new/paper.json")))
	require.Empty(t, f.serveHTTP().expect(200, "GET /positions", "")["positionsUsd"])
}

func TestBuilderFeeIsPaid(t *testing.T) {
	t.Parallel()
	fee := vars{"BRIDLE_BUILDER_ADDRESS": testBuilder, "BRIDLE_BUILDER_FEE_TENTHS_BPS": "100"}
	live := newLiveFixture(t)
	live.ex.Account.ApproveBuilder(common.HexToAddress(testBuilder), bridle.Percent(0.1))
	for _, f := range []*fixture{newPaperFixture(t), live} {
		s := f.with(fee).serveHTTP()
		s.expect(200, "POST /orders", ethEntry)
		var paid float64
		waitUntil(t, "the fees show", func() bool {
			paid = -s.expect(200, "GET /limits", "")["realizedPnlTodayUsd"].(float64)
			return paid != 0
		})
		require.InDelta(t, 1000*(0.00045+0.001), paid, 0.02)
	}
}

func TestSettingsFile(t *testing.T) {
	t.Parallel()
	f := newPaperFixture(t).with(vars{"BRIDLE_SETTINGS": "settings.json", "BRIDLE_DAILY_LOSS_USD": ""})
	f.writeFile("settings.json", `{"safety":{"autopilotEnabled":false,"maxTransactionAmount":2000,"limits":{"maxPositionUsd":9000,"maxDailyLossUsd":300,"maxAccountLeverage":2}}}`)
	s := f.serveHTTP()
	require.Subset(t, s.expect(200, "GET /limits", "")["limits"], object{"maxPositionUsd": 5000.0, "dailyLossLimitUsd": 300.0, "maxLeverage": 2.0})
	require.Equal(t, "CONFIRMATION_REQUIRED", s.expect(400, "POST /orders", ethEntry)["code"])
	s.expect(200, "POST /close", closeETH)
}
