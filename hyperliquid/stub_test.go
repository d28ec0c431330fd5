package hyperliquid_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/hyperliquid"
	"github.com/bridle-go/bridle/signing"
)

// The Python SDK's public test key.
const (
	testKey     = "0x0123456789012345678901234567890123456789012345678901234567890123"
	testAddress = "0x14791697260e4c9a71f18484c9f997b308e59325"
	someBuilder = "0x8c967e73e7b15087c42a10d344cff4c96d877f1d"
)

// call is a request as a stub sees it.
type call struct {
	Type, Dex, Coin, User string
	StartTime, EndTime    int64
	Action                json.RawMessage
	Nonce, ExpiresAfter   int64
	body                  []byte
	at                    time.Time
}

// stub is a transport with canned replies, for what the fake exchange is too
// well-behaved to say, and for tests in virtual time. Actions have the type
// "exchange". A reply that starts with "HTTP " gives a status instead.
type stub struct {
	mu      sync.Mutex
	replies map[string]func(call) string
	calls   []call
}

const (
	stubMeta = `{"universe":[{"name":"BTC","szDecimals":5,"maxLeverage":40},{"name":"ETH","szDecimals":4,"maxLeverage":25},{"name":"kPEPE","szDecimals":0,"maxLeverage":10}]}`
	resting  = `{"resting":{"oid":77}}`
)

func statusesReply(entries ...string) string {
	return `{"status":"ok","response":{"type":"order","data":{"statuses":[` + strings.Join(entries, ",") + `]}}}`
}

func refusalReply(text string) string { return fmt.Sprintf(`{"status":"err","response":%q}`, text) }

func stateJSON(value string, at time.Time, positions ...string) string {
	return fmt.Sprintf(`{"marginSummary":{"accountValue":%q,"totalMarginUsed":"0"},"withdrawable":"0","time":%d,"assetPositions":[%s]}`,
		value, at.UnixMilli(), strings.Join(positions, ","))
}

func newStub() *stub {
	s := &stub{replies: map[string]func(call) string{}}
	s.on("exchangeStatus", func(call) string { return fmt.Sprintf(`{"time":%d}`, time.Now().UnixMilli()) })
	s.on("clearinghouseState", func(call) string { return stateJSON("1000", time.Now()) })
	for kind, reply := range map[string]string{
		"meta": stubMeta, "userRole": `{"role":"user"}`, "userAbstraction": `"default"`, "maxBuilderFee": "100",
		"userFees":           `{"userCrossRate":"0.00045","userAddRate":"0.00015","userSpotCrossRate":"0.0007","userSpotAddRate":"0.0004"}`,
		"userRateLimit":      `{"cumVlm":"0","nRequestsUsed":0,"nRequestsCap":1000000000000}`,
		"frontendOpenOrders": "[]", "userFillsByTime": "[]", "userTwapSliceFillsByTime": "[]", "userFunding": "[]", "exchange": statusesReply(resting),
		"orderStatus":     `{"status":"unknownOid"}`,
		"activeAssetData": `{"coin":"ETH","leverage":{"type":"cross","value":10}}`,
	} {
		s.set(kind, reply)
	}
	return s
}

func (s *stub) on(kind string, reply func(call) string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.replies[kind] = reply
}

// set gives the replies in turn, and then the last for ever.
func (s *stub) set(kind string, replies ...string) {
	s.on(kind, func(call) string {
		reply := replies[0]
		replies = replies[min(1, len(replies)-1):]
		return reply
	})
}

func (s *stub) RoundTrip(r *http.Request) (*http.Response, error) {
	c := call{at: time.Now()}
	c.body, _ = io.ReadAll(r.Body)
	if err := json.Unmarshal(c.body, &c); err != nil {
		return nil, err
	}
	if c.Action != nil {
		c.Type = "exchange"
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls = append(s.calls, c)
	status, body := http.StatusOK, "HTTP 422"
	if reply := s.replies[c.Type]; reply != nil {
		body = reply(c)
	}
	if strings.HasPrefix(body, "HTTP ") {
		_, _ = fmt.Sscanf(body, "HTTP %d", &status)
	}
	return &http.Response{StatusCode: status, Body: io.NopCloser(bytes.NewReader([]byte(body)))}, nil
}

func (s *stub) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if response, err := s.RoundTrip(r); err == nil {
		defer response.Body.Close()
		w.WriteHeader(response.StatusCode)
		_, _ = io.Copy(w, response.Body)
	}
}

// serve is open over a real socket.
func (s *stub) serve(t testing.TB, options ...option) *hyperliquid.Client {
	t.Helper()
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	return s.open(t, append(options, withoutRateLimit, withBaseURL(server.URL))...)
}

func withBaseURL(url string) option {
	return func(c *hyperliquid.Config) { c.BaseURL, c.HTTPClient = url, nil }
}

// take returns the calls since it was last called.
func (s *stub) take() []call {
	s.mu.Lock()
	defer s.mu.Unlock()
	calls := s.calls
	s.calls = nil
	return calls
}

func (s *stub) takeTypes() (types []string) {
	for _, c := range s.take() {
		types = append(types, c.Type)
	}
	return types
}

// stubs gives each client of a stub its own URL, and so its own nonces.
var stubs atomic.Int64

func (s *stub) config(t testing.TB) hyperliquid.Config {
	key, err := signing.ParseKey(testKey)
	require.NoError(t, err)
	return hyperliquid.Config{
		Network: hyperliquid.Testnet, Account: testAddress, Signer: key, NoSocket: true,
		BaseURL: fmt.Sprint("http://127.0.0.1:1/", stubs.Add(1)), HTTPClient: &http.Client{Transport: s},
	}
}

type option func(*hyperliquid.Config)

func withoutRateLimit(c *hyperliquid.Config) { c.WeightLimit = 1 << 30 }

func withBuilder(c *hyperliquid.Config) {
	c.Builder = hyperliquid.Builder{Address: someBuilder, Fee: bridle.Percent(0.02)}
}

func open(t testing.TB, cfg hyperliquid.Config, options ...option) *hyperliquid.Client {
	t.Helper()
	for _, o := range options {
		o(&cfg)
	}
	client, err := hyperliquid.Open(t.Context(), cfg)
	require.NoError(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func (s *stub) open(t testing.TB, options ...option) *hyperliquid.Client {
	t.Helper()
	defer s.take()
	return open(t, s.config(t), options...)
}

func num(text string) decimal.Decimal { return decimal.RequireFromString(text) }

func assertDecimal(t testing.TB, expected string, actual decimal.Decimal, about ...any) {
	t.Helper()
	assert.Equal(t, num(expected).String(), actual.String(), about...)
}

func limitTicket(side bridle.Side, size, price string, tif bridle.TimeInForce) bridle.Ticket {
	return bridle.Ticket{Symbol: "ETH", Side: side, Size: num(size), Price: num(price), TimeInForce: tif}
}

func stopLoss(size, trigger, price string) bridle.Ticket {
	return bridle.Ticket{Symbol: "ETH", Side: bridle.Sell, Kind: bridle.StopLoss, Size: num(size), Trigger: num(trigger), Price: num(price), ReduceOnly: true}
}

func action(tickets ...bridle.Ticket) bridle.Action { return bridle.Action{Tickets: tickets} }

func entryAction() bridle.Action {
	return action(limitTicket(bridle.Buy, "0.1", "1900", bridle.GoodTillCancel))
}

func exitAction() bridle.Action {
	a := action(limitTicket(bridle.Sell, "0.1", "1900", bridle.Immediate))
	a.Tickets[0].ReduceOnly, a.Urgent = true, true
	return a
}

func bracket(entry bridle.Ticket) bridle.Action {
	stop := stopLoss(entry.Size.String(), "1800", "1710")
	entry.Ref, stop.Ref = bridle.Ref{1}, bridle.Ref{2}
	return bridle.Action{Tickets: []bridle.Ticket{entry, stop}, Bracket: true}
}

// result holds a call's results, so that they can be passed on with a test.
type result[T any] struct {
	value T
	err   error
}

func try[T any](value T, err error) result[T] { return result[T]{value, err} }

func (g result[T]) must(t testing.TB) T {
	t.Helper()
	require.NoError(t, g.err)
	return g.value
}

func collectRows[T any](rows iter.Seq2[T, error]) (g result[[]T]) {
	for row, err := range rows {
		if g.err = err; err != nil {
			break
		}
		g.value = append(g.value, row)
	}
	return g
}

func send(t testing.TB, client *hyperliquid.Client, a bridle.Action) []bridle.OrderState {
	t.Helper()
	return try(client.Send(t.Context(), a)).must(t)
}

// waitTimeout is generous, for a busy machine. No test waits it out when it passes.
const waitTimeout = 30 * time.Second

func waitUntil(t testing.TB, what string, done func() bool) {
	t.Helper()
	require.Eventually(t, done, waitTimeout, 2*time.Millisecond, "waiting for %s", what)
}
