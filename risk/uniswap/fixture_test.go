package uniswap_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/ethereum/go-ethereum/core/types"
	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/uniswap"
	"github.com/bridle-go/bridle/risk/uniswap/uniswaptest"
)

const waitTimeout = 25 * time.Second

func num(text string) decimal.Decimal { return decimal.RequireFromString(text) }

// fixture is a chain of its own with a token at $40, and a wallet that reaches it through a proxy.
type fixture struct {
	*uniswaptest.Chain
	t      testing.TB
	ctx    context.Context
	token  uniswaptest.Token
	pool   uniswaptest.Pool
	config uniswap.Config
	wallet common.Address
	client *uniswap.Client
	proxy  *proxy
}

func newFixture(t testing.TB, options ...func(*uniswap.Config)) *fixture {
	t.Helper()
	chain, err := uniswaptest.Start(t.Context())
	if errors.Is(err, uniswaptest.ErrNotInstalled) {
		t.Skip(err)
	}
	require.NoError(t, err)
	t.Cleanup(chain.Close)
	f := &fixture{Chain: chain, t: t, ctx: t.Context(), proxy: newProxy(t, chain.URL)}
	f.token, f.pool = f.addToken("TOKEN", 18)
	f.config, err = chain.NewWallet(f.ctx)
	require.NoError(t, err)
	f.config.URL = uniswap.Endpoint(f.proxy.url)
	for _, option := range options {
		option(&f.config)
	}
	f.wallet, f.client = f.config.Signer.Address(), f.openClient()
	return f
}

// newParallelFixture is for tests that spend most of their time waiting for blocks.
func newParallelFixture(t *testing.T, options ...func(*uniswap.Config)) *fixture {
	t.Parallel()
	return newFixture(t, options...)
}

func (f *fixture) check(err error) {
	f.t.Helper()
	require.NoError(f.t, err)
}

func (f *fixture) openClient() *uniswap.Client {
	client, err := uniswap.Open(f.ctx, f.config)
	f.check(err)
	return client
}

func (f *fixture) createToken(symbol string, decimals uint8) uniswaptest.Token {
	token, err := f.CreateToken(f.ctx, symbol, decimals)
	f.check(err)
	return token
}

func (f *fixture) addToken(symbol string, decimals uint8) (uniswaptest.Token, uniswaptest.Pool) {
	pool := uniswaptest.Pool{Token: f.createToken(symbol, decimals), Base: f.Cash, Fee: 3000}
	f.check(f.AddPool(f.ctx, pool, num("40"), num("1000000")))
	return pool.Token, pool
}

// newTicket quotes a swap of the fixture's token, and allows it to yield 1% less.
func (f *fixture) newTicket(side bridle.Side, in string) bridle.SwapTicket {
	f.t.Helper()
	quote, err := f.client.Quote(f.ctx, f.token.Token, side, num(in))
	f.check(err)
	ticket := bridle.SwapTicket{Token: quote.Token, Side: side, In: quote.In, MinOut: quote.Out.Mul(num("0.99")), Expires: time.Now().Add(30 * time.Second)}
	rand.Read(ticket.Ref[:])
	return ticket
}

func (f *fixture) swap(side bridle.Side, in string) bridle.SwapFill {
	f.t.Helper()
	fill, err := f.client.Swap(f.ctx, f.newTicket(side, in))
	f.check(err)
	return fill
}

type swapResult struct {
	fill bridle.SwapFill
	err  error
}

func startSwap(ctx context.Context, client *uniswap.Client, ticket bridle.SwapTicket) <-chan swapResult {
	done := make(chan swapResult, 1)
	go func() {
		fill, err := client.Swap(ctx, ticket)
		done <- swapResult{fill, err}
	}()
	return done
}

// startPendingSwap pauses mining, and returns once the ticket's swap is in the node's pool.
func (f *fixture) startPendingSwap(ctx context.Context, ticket bridle.SwapTicket) <-chan swapResult {
	f.PauseMining(true)
	done := startSwap(ctx, f.client, ticket)
	f.waitUntil("the swap is sent", func() bool {
		return slices.ContainsFunc(f.proxy.listTransactions(), func(t *types.Transaction) bool {
			return *t.To() == f.Deployment.Router && bytes.HasSuffix(t.Data(), ticket.Ref[:])
		})
	})
	return done
}

func (f *fixture) waitUntil(condition string, isMet func() bool) {
	f.t.Helper()
	require.Eventually(f.t, isMet, waitTimeout, 20*time.Millisecond, condition)
}

func (f *fixture) callNode(method string, args ...any) {
	f.t.Helper()
	f.check(f.RPC.CallContext(f.ctx, nil, method, args...))
}

// passDeadline moves the chain's clock past any ticket's deadline, and mines again.
func (f *fixture) passDeadline() {
	f.callNode("evm_increaseTime", 40)
	f.PauseMining(false)
}

func (f *fixture) readBalance(token uniswaptest.Token) decimal.Decimal {
	balance, err := f.Balance(f.ctx, token, f.wallet)
	f.check(err)
	return balance
}

// readGasSpent returns the USD of gas that the wallet has paid.
func (f *fixture) readGasSpent() decimal.Decimal {
	balance, err := f.GasBalance(f.ctx, f.wallet)
	f.check(err)
	return num("1").Sub(balance).Mul(num("2000"))
}

func assertDecimal(t testing.TB, expected, actual decimal.Decimal) {
	t.Helper()
	assert.Equal(t, expected.String(), actual.String())
}

func assertNear(t testing.TB, expected, actual decimal.Decimal, relativeError float64) {
	t.Helper()
	assert.InEpsilon(t, expected.InexactFloat64(), actual.InexactFloat64(), relativeError)
}

// interceptor returns the result or error member of the reply to one JSON-RPC
// request, or "" to leave it to the node. It can call forward for the node's result.
type interceptor func(method string, params gjson.Result, forward func() gjson.Result) string

// proxy stands between a client and the node, to record and to inject faults.
type proxy struct {
	url, nodeURL string

	mu        sync.Mutex
	intercept interceptor
	// handle, if it returns true, has answered a whole HTTP request.
	handle       func(w http.ResponseWriter, body []byte) bool
	transactions []*types.Transaction
	requestCount int
	// requestsBeforeSend is requestCount at the first transaction.
	requestsBeforeSend int
}

func newProxy(t testing.TB, nodeURL string) *proxy {
	p := &proxy{nodeURL: nodeURL}
	server := httptest.NewServer(p)
	t.Cleanup(server.Close)
	p.url = server.URL
	return p
}

func (p *proxy) setInterceptor(intercept interceptor) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.intercept = intercept
}

func (p *proxy) setHandler(handle func(http.ResponseWriter, []byte) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.handle = handle
}

func (p *proxy) listTransactions() []*types.Transaction {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.transactions)
}

// countRequestsBeforeSend returns the HTTP requests that run makes before its first transaction.
func (p *proxy) countRequestsBeforeSend(run func()) int {
	p.mu.Lock()
	p.requestCount, p.requestsBeforeSend = 0, -1
	p.mu.Unlock()
	run()
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.requestsBeforeSend
}

func (p *proxy) forward(body []byte) []byte {
	response, err := http.Post(p.nodeURL, "application/json", bytes.NewReader(body))
	if err != nil {
		return nil
	}
	defer response.Body.Close()
	reply, _ := io.ReadAll(response.Body)
	return reply
}

func decodeTransaction(params gjson.Result) *types.Transaction {
	transaction := new(types.Transaction)
	if err := transaction.UnmarshalBinary(hexutil.MustDecode(params.Get("0").String())); err != nil {
		panic(err)
	}
	return transaction
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	message := gjson.ParseBytes(body)
	isSend := message.Get("method").String() == "eth_sendRawTransaction"
	p.mu.Lock()
	intercept, handle := p.intercept, p.handle
	if isSend && p.requestsBeforeSend < 0 {
		p.requestsBeforeSend = p.requestCount
	}
	p.requestCount++
	p.mu.Unlock()
	if isSend {
		defer func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.transactions = append(p.transactions, decodeTransaction(message.Get("params")))
		}()
	}
	switch {
	case handle != nil && handle(w, body):
	case intercept == nil:
		_, _ = w.Write(p.forward(body))
	case message.IsArray():
		var replies []json.RawMessage
		for _, request := range message.Array() {
			replies = append(replies, p.answer(request, intercept))
		}
		_ = json.NewEncoder(w).Encode(replies)
	default:
		_, _ = w.Write(p.answer(message, intercept))
	}
}

func (p *proxy) answer(request gjson.Result, intercept interceptor) []byte {
	forward := func() gjson.Result { return gjson.GetBytes(p.forward([]byte(request.Raw)), "result") }
	member := intercept(request.Get("method").String(), request.Get("params"), forward)
	if member == "" {
		return p.forward([]byte(request.Raw))
	}
	return []byte(`{"jsonrpc":"2.0","id":` + request.Get("id").Raw + "," + member + "}")
}

// replaceMethod returns an interceptor that gives one reply to every request for a method.
func replaceMethod(name, member string) interceptor {
	return func(method string, _ gjson.Result, _ func() gjson.Result) string {
		if method == name {
			return member
		}
		return ""
	}
}
