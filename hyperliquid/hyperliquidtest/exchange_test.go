package hyperliquidtest_test

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/hyperliquid"
	"github.com/bridle-go/bridle/hyperliquid/hyperliquidtest"
)

// bot speaks plain HTTP, and uses the client only to sign.
type bot struct {
	*testing.T
	*hyperliquidtest.Exchange
	client *hyperliquid.Client
}

func newBot(t *testing.T, config hyperliquidtest.Config) bot {
	t.Parallel()
	ex := hyperliquidtest.NewWith(t, config)
	client, err := hyperliquid.Open(t.Context(), hyperliquid.Config{Network: ex.Network, BaseURL: ex.URL, Account: ex.Account.Address.Hex(), Signer: ex.Signer})
	require.NoError(t, err)
	t.Cleanup(func() { _ = client.Close() })
	ex.ResetRequests()
	return bot{t, ex, client}
}

func (b bot) post(path, body string) string {
	response, err := http.Post(b.URL+path, "application/json", strings.NewReader(body))
	require.NoError(b, err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	require.NoError(b, err)
	if response.StatusCode != http.StatusOK {
		return response.Status
	}
	return string(reply)
}

func (b bot) read(kind, more string) string {
	return b.post("/info", fmt.Sprintf(`{"type":%q,"user":%q%s}`, kind, b.Account.Address.Hex(), more))
}

func (b bot) sign(a bridle.Action) string {
	body, err := b.client.Sign(b.Context(), a)
	require.NoError(b, err)
	return string(body)
}

func (b bot) send(a bridle.Action) string { return b.post("/exchange", b.sign(a)) }

func buy(size, price float64) bridle.Action {
	return bridle.Action{Tickets: []bridle.Ticket{{Symbol: "ETH", Side: bridle.Buy, Size: bridle.Num(size), Price: bridle.USD(price), TimeInForce: bridle.GoodTillCancel}}}
}

func withStop(a bridle.Action) bridle.Action {
	stop := bridle.Ticket{Symbol: "ETH", Side: bridle.Sell, Kind: bridle.StopLoss, Size: a.Tickets[0].Size, Trigger: bridle.USD(1800), Price: bridle.USD(1710), ReduceOnly: true}
	return bridle.Action{Tickets: append(a.Tickets, stop), Bracket: true}
}

func TestSignatureNonceAndExpiry(t *testing.T) {
	b := newBot(t, hyperliquidtest.Config{})
	body := b.sign(buy(1, 1900))
	assert.Contains(t, b.post("/exchange", strings.Replace(body, `"1900"`, `"1901"`, 1)), "does not exist")
	assert.Contains(t, b.post("/exchange", body), "resting")
	assert.Contains(t, b.post("/exchange", body), "duplicate nonce")
	assert.Equal(t, "422 Unprocessable Entity", b.post("/exchange", strings.Replace(body, `"order"`, `"withdraw3"`, 1)))

	delayed := b.sign(buy(1, 1900))
	b.Advance(11 * time.Second)
	assert.Equal(t, `{"status":"err","response":"Action already expired"}`, b.post("/exchange", delayed))
	assert.Contains(t, b.read("userRateLimit", ""), `"nRequestsUsed":6`, "a late action costs five")

	b.Account.RevokeAgent(b.Signer.Address())
	assert.Contains(t, b.send(buy(1, 1900)), strings.ToLower(b.Signer.Address().Hex())+" does not exist")
	assert.Len(t, b.Account.Orders(), 1)
}

func TestOnlyTheHundredHighestNoncesAreKept(t *testing.T) {
	b := newBot(t, hyperliquidtest.Config{})
	first, second := b.sign(buy(1, 1900)), b.sign(buy(1, 1900))
	for range 99 {
		require.NoError(t, b.client.Noop(t.Context()))
	}
	assert.Contains(t, b.post("/exchange", second), "resting", "order does not matter")
	assert.Contains(t, b.post("/exchange", first), "nonce too low")
}

func TestTickRulesAndMinimum(t *testing.T) {
	b := newBot(t, hyperliquidtest.Config{})
	// A client that believes in finer sizes than the exchange has.
	b.Inject(hyperliquidtest.Fault{On: "meta", Body: `{"universe":[{"name":"ETH","szDecimals":0,"maxLeverage":1},{"name":"x","szDecimals":0,"maxLeverage":1},{"name":"PEPE","szDecimals":2,"maxLeverage":1}]}`})
	wrong, err := hyperliquid.Open(t.Context(), hyperliquid.Config{Network: b.Network, BaseURL: b.URL, Account: b.Account.Address.Hex(), Signer: b.Signer})
	require.NoError(t, err)
	defer wrong.Close()
	assert.Contains(t, b.send(buy(0.001, 1900)), "Order must have minimum value of $10. asset=4")
	b.client = wrong
	a := buy(10_000.5, 0.01)
	a.Tickets[0].Symbol = "PEPE"
	assert.Contains(t, b.send(a), "Order has invalid size. asset=2")
	b.SetPrice("SOL", bridle.USD(1))
	assert.Contains(t, b.send(buy(100, 0.99999)), "Price must be divisible by tick size.")
}

func TestWeightAndBudget(t *testing.T) {
	b := newBot(t, hyperliquidtest.Config{})
	batch := bridle.Action{Tickets: slices.Repeat(buy(0.01, 1900).Tickets, 80)}
	b.send(batch)
	b.read("clearinghouseState", "")
	b.read("frontendOpenOrders", "")
	assert.Equal(t, 3+2+20, b.Weight())

	b.Account.SetRequestsLeft(0)
	assert.Contains(t, b.send(buy(1, 1900)), "Too many cumulative requests")
	for range 20 {
		b.read("userRole", "")
	}
	assert.Equal(t, "429 Too Many Requests", b.read("userRole", ""))
	b.Advance(time.Minute)
	assert.Equal(t, `{"role":"user"}`, b.read("userRole", ""))
}

func TestPartlyFilledEntryLeavesItsStopDormant(t *testing.T) {
	b := newBot(t, hyperliquidtest.Config{})
	assert.Contains(t, b.send(withStop(buy(1, 1900))), `"waitingForFill"`)
	b.PrintTrade("ETH", bridle.Sell, bridle.Num(0.4), bridle.USD(1899))
	b.SetMark("ETH", bridle.USD(1790))
	assert.Equal(t, "0.4", b.Account.Position("ETH").Size.String(), "the stop did not fire")
	assert.Equal(t, bridle.Dormant, b.Account.Orders()[1].Status)
	assert.Equal(t, 2, strings.Count(b.read("frontendOpenOrders", ""), `"Stop Limit"`), "listed as a child, and like an armed one")
}

func TestRepeatedCloidTradesAgain(t *testing.T) {
	b := newBot(t, hyperliquidtest.Config{})
	a := buy(1, 2001)
	a.Tickets[0].Ref = bridle.Ref{1}
	b.send(a)
	b.send(a)
	assert.Equal(t, "2", b.Account.Position("ETH").Size.String())
}

func TestStopsAreRefusedAtAThousandOpenOrders(t *testing.T) {
	b := newBot(t, hyperliquidtest.Config{})
	b.Account.Trade("ETH", bridle.Buy, bridle.Num(1))
	b.send(bridle.Action{Tickets: slices.Repeat(buy(0.01, 1900).Tickets, 1000)})
	require.Len(t, b.Account.Orders(), 1000)
	assert.Contains(t, b.send(bridle.Action{Tickets: withStop(buy(1, 1)).Tickets[1:]}), `"error"`)
}

func TestFaultSkipsAndRepeats(t *testing.T) {
	b := newBot(t, hyperliquidtest.Config{})
	b.Inject(hyperliquidtest.Fault{On: "userAbstraction", Skip: 1, Times: 2, Status: 503})
	var replies []string
	for range 4 {
		assert.Equal(t, "[]", b.read("openOrders", ""))
		replies = append(replies, b.read("userAbstraction", ""))
	}
	assert.Equal(t, []string{`"default"`, "503 Service Unavailable", "503 Service Unavailable", `"default"`}, replies)
}

func TestSocket(t *testing.T) {
	b := newBot(t, hyperliquidtest.Config{})
	conn, _, err := websocket.Dial(t.Context(), b.URL+"/ws", nil) //nolint:bodyclose // the library owns it
	require.NoError(t, err)
	defer conn.CloseNow() //nolint:errcheck // the test is over
	expect := func(message string, replies ...string) {
		t.Helper()
		if message != "" {
			require.NoError(t, conn.Write(t.Context(), websocket.MessageText, []byte(message)))
		}
		for _, expected := range replies {
			_, text, err := conn.Read(t.Context())
			require.NoError(t, err)
			require.Contains(t, string(text), expected)
		}
	}
	subscribe := `{"method":"subscribe","subscription":{"type":"userFills","user":"` + b.Account.Address.Hex() + `"}}`
	expect(`{"method":"ping"}`, "Websocket connection established.", `{"channel":"pong"}`)
	expect(subscribe, "subscriptionResponse", `"isSnapshot":true`)
	expect(subscribe, "Already subscribed")
	expect(`{"method":"subscribe","subscription":{"type":"candle","coin":"ETH","interval":"7m"}}`, "Invalid subscription")
	expect(`{"method":"post","id":7,"request":{"type":"action","payload":`+b.sign(buy(1, 1900))+`}}`, `"id":7,"response":{"type":"action","payload":{"status":"ok"`)

	b.SetStreamFault(hyperliquidtest.StreamFault{Channels: []string{"userFills"}, Repeat: true})
	b.Account.Trade("SOL", bridle.Buy, bridle.Num(1))
	expect("", `"Open Long"`, `"Open Long"`)
	b.SetStreamFault(hyperliquidtest.StreamFault{Channels: []string{"userFills"}, Delay: time.Hour})
	b.Account.Trade("SOL", bridle.Buy, bridle.Num(1))
	expect(`{"method":"ping"}`, "pong")
	b.DropSockets()
	_, _, err = conn.Read(t.Context())
	assert.Error(t, err)
}

func TestMistakeInATestIsReported(t *testing.T) {
	ex, err := hyperliquidtest.Start(hyperliquidtest.Config{})
	require.NoError(t, err)
	ex.SetPrice("NOPE", bridle.USD(1))
	ex.SetPrice("ETH", bridle.USD(0))
	ex.Account.Trade("ETH", bridle.Buy, bridle.Num(1000))
	err = ex.Close()
	for _, expected := range []string{`no market "NOPE"`, "above 0", "Insufficient margin"} {
		assert.ErrorContains(t, err, expected)
	}
}

func recording(t *testing.T, name string) (value any) {
	dir := os.Getenv("BRIDLE_RECORDINGS")
	if dir == "" {
		t.Skip("BRIDLE_RECORDINGS does not name a directory of recorded replies")
	}
	text, err := os.ReadFile(filepath.Join(dir, name))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &value))
	return value
}

func TestRecordedRequestsRecoverToTheirSigners(t *testing.T) {
	b := newBot(t, hyperliquidtest.Config{})
	for name, signer := range map[string]string{
		"order_reduce_only": "0xc6e7df1339786bf130d2e5ad9dbba05c408d8efb", "order_expires_after": "0xc6e7df1339786bf130d2e5ad9dbba05c408d8efb",
		"approve_agent_revoke": "0xe7c2adb44064e705a2e955770440c527373967a1",
	} {
		body, err := json.Marshal(recording(t, "signed/testnet_"+name+".json").(map[string]any)["request"])
		require.NoError(t, err)
		assert.Contains(t, b.post("/exchange", string(body)), signer, name)
	}
}

// shape lists the path and JSON type of each value, going into the first item of a list.
func shape(path string, value any, into map[string]bool) map[string]bool {
	switch v := value.(type) {
	case nil:
	case map[string]any:
		for key, member := range v {
			shape(path+"."+key, member, into)
		}
	case []any:
		if len(v) > 0 {
			shape(path+"[]", v[0], into)
		}
	default:
		into[fmt.Sprintf("%s %T", path, v)] = true
	}
	return into
}

func TestRepliesHaveEveryFieldOfTheRecordedOnes(t *testing.T) {
	b := newBot(t, hyperliquidtest.Config{})
	b.send(withStop(buy(1, 2001)))
	b.PayFunding("ETH", bridle.Percent(0.01))
	for name, reply := range map[string]string{
		"meta":                          b.post("/info", `{"type":"meta"}`),
		"spot_meta":                     b.post("/info", `{"type":"spotMeta"}`),
		"l2_book_dydx_2023":             b.post("/info", `{"type":"l2Book","coin":"ETH"}`),
		"candles_kpepe_1h_2023":         b.post("/info", `{"type":"candleSnapshot","req":{"coin":"ETH","interval":"1M","startTime":1700000000000}}`),
		"funding_history_btc_2023":      b.post("/info", `{"type":"fundingHistory","coin":"ETH","startTime":0}`),
		"clearinghouse_state_empty":     b.read("clearinghouseState", ""),
		"active_asset_data":             b.read("activeAssetData", `,"coin":"ETH"`),
		"order_status_filled_buy":       b.read("orderStatus", fmt.Sprint(`,"oid":`, b.Account.AllOrders()[0].ID)),
		"user_fills_by_time_round_trip": b.read("userFillsByTime", `,"startTime":0`),
		"ledger_updates":                b.read("userNonFundingLedgerUpdates", `,"startTime":0`),
		"open_orders_2023":              b.read("openOrders", ""), "frontend_open_orders_tpsl_2023": b.read("frontendOpenOrders", ""),
		"extra_agents": b.read("extraAgents", ""), "user_rate_limit": b.read("userRateLimit", ""),
	} {
		var fake any
		require.NoError(t, json.Unmarshal([]byte(reply), &fake), name)
		missing, have := shape("", recording(t, "info/"+name+".json"), map[string]bool{}), shape("", fake, map[string]bool{})
		maps.DeleteFunc(missing, func(path string, _ bool) bool { return have[path] })
		assert.Empty(t, missing, name)
	}
}
