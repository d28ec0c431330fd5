package uniswap_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/tokens"
	"github.com/bridle-go/bridle/risk/uniswap"
)

func TestOpenChecksTheDeployment(t *testing.T) {
	f := newParallelFixture(t)
	unpaired := common.HexToAddress(f.createToken("DAI", 18).Address)
	for expected, change := range map[string]func(*uniswap.Config){
		"name a network":                         func(c *uniswap.Config) { c.Deployment = uniswap.Deployment{} },
		"chain id is 31337, but Deployment.Chai": func(c *uniswap.Config) { c.Deployment = uniswap.Base() },
		"no contract at Deployment.Quoter":       func(c *uniswap.Config) { c.Deployment.Quoter = common.Address{1} },
		"Deployment.Router is required":          func(c *uniswap.Config) { c.Deployment.Router = common.Address{} },
		"Router.factory() is":                    func(c *uniswap.Config) { c.Deployment.Router = c.Deployment.Cash },
		"gas has no price":                       func(c *uniswap.Config) { c.Deployment.Cash = unpaired },
		"Confirmations must be from 1":           func(c *uniswap.Config) { c.Deployment.Confirmations = 0 },
		"BlockTime":                              func(c *uniswap.Config) { c.Deployment.BlockTime = 0 },
		"MaxGasCost":                             func(c *uniswap.Config) { c.MaxGasCost = num("-1") },
		"MaxSlippage":                            func(c *uniswap.Config) { c.MaxSlippage = num("2") },
		"Signer is required":                     func(c *uniswap.Config) { c.Signer = nil },
		"uniswap: URL must be an http":           func(c *uniswap.Config) { c.URL = "" },
		"SendURL must be an http":                func(c *uniswap.Config) { c.SendURL = "node.ipc" },
	} {
		config := f.config
		change(&config)
		_, err := uniswap.Open(f.ctx, config)
		assert.ErrorContains(t, err, expected)
	}
}

func TestBuiltInDeploymentsUseTheCanonicalUSDC(t *testing.T) {
	for _, deployment := range []uniswap.Deployment{uniswap.Ethereum(), uniswap.Arbitrum(), uniswap.Base(), uniswap.Optimism(), uniswap.Polygon()} {
		expected, err := new(tokens.Policy).Resolve(t.Context(), bridle.Token{Symbol: "USDC", Chain: fmt.Sprint(deployment.ChainID)}, true)
		require.NoError(t, err)
		assert.Equal(t, expected, bridle.Token{Symbol: "USDC", Chain: deployment.Chain, Address: deployment.Cash.Hex()})
	}
}

func TestCredentialsStayOutOfErrorsAndLogs(t *testing.T) {
	f := newParallelFixture(t)
	var receivedURI atomic.Value
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		receivedURI.Store(user + ":" + password + r.RequestURI)
		http.Error(w, fmt.Sprint("unknown key: ", r.RequestURI, r.URL.Query(), user, password, r.Header.Get("Authorization")), http.StatusUnauthorized)
	}))
	config := f.config
	config.SendURL = uniswap.Endpoint(strings.Replace(server.URL, "//", "//SECRETuser:SECRETpassword@", 1) + "/v2/SECRETpath?key=SECRET%2Fquery")
	client, err := uniswap.Open(f.ctx, config)
	require.NoError(t, err)
	done := startSwap(f.ctx, client, f.newTicket(bridle.Buy, "400"))
	f.waitUntil("a transaction is sent", func() bool { return receivedURI.Load() != nil })
	f.passDeadline()
	sendError := (<-done).err
	assert.ErrorContains(t, sendError, "401 Unauthorized")
	assert.Equal(t, "SECRETuser:SECRETpassword/v2/SECRETpath?key=SECRET%2Fquery", receivedURI.Load())

	config.URL = config.SendURL
	_, replyError := uniswap.Open(f.ctx, config)
	assert.ErrorContains(t, replyError, "401 Unauthorized")
	server.Close()
	config.URL += "\x00"
	_, parseError := uniswap.Open(f.ctx, config)

	var output bytes.Buffer
	for _, value := range []any{sendError, replyError, parseError, config, client} {
		fmt.Fprintf(&output, "%v %+v %#v %s %q\n", value, value, value, value, value)
		slog.New(slog.NewJSONHandler(&output, nil)).Info("", "value", value)
		_ = json.NewEncoder(&output).Encode(value)
	}
	assert.NotContains(t, output.String(), "SECRET")
	assert.NotContains(t, output.String(), "U0VDUkVU", "the basic credentials, in base64")
}

func TestRateLimitedNode(t *testing.T) {
	f := newParallelFixture(t)
	var requestCount, sendCount atomic.Int32
	f.proxy.setHandler(func(w http.ResponseWriter, body []byte) bool {
		counter := &requestCount
		if bytes.Contains(body, []byte("eth_sendRawTransaction")) {
			counter = &sendCount
		}
		isLimited := counter.Add(1)%3 != 0
		if isLimited {
			w.WriteHeader(http.StatusTooManyRequests)
		}
		return isLimited
	})
	assertDecimal(t, f.swap(bridle.Buy, "400").Out, f.readBalance(f.token))
	assertDecimal(t, num("9600"), f.readBalance(f.Cash))

	f.proxy.setHandler(nil)
	f.proxy.setInterceptor(replaceMethod("eth_call", `"error":{"code":-32005,"message":"limit exceeded"}`))
	_, err := f.client.Holdings(f.ctx)
	assert.ErrorIs(t, err, bridle.Throttled, "a failed read must not count as a balance or a price of zero")
}

func TestLaggingNode(t *testing.T) {
	f := newParallelFixture(t)
	ticket := f.newTicket(bridle.Buy, "400")
	f.proxy.setInterceptor(func(method string, _ gjson.Result, forward func() gjson.Result) string {
		if method != "eth_getBlockByNumber" {
			return ""
		}
		block := forward()
		return `"result":` + strings.Replace(block.Raw, `"timestamp":`+block.Get("timestamp").Raw, fmt.Sprintf(`"timestamp":"%#x"`, time.Now().Add(-2*time.Minute).Unix()), 1)
	})
	_, err := f.client.Quote(f.ctx, f.token.Token, bridle.Buy, num("400"))
	assert.ErrorIs(t, err, bridle.StaleData)
	_, err = f.client.Holdings(f.ctx)
	assert.ErrorContains(t, err, "old, and the limit is 30s")
	_, err = f.client.Swap(f.ctx, ticket)
	assert.ErrorIs(t, err, bridle.ErrNotPlaced)
	assert.Empty(t, f.proxy.listTransactions())

	ticket.Expires = time.Now().Add(-time.Minute)
	_, err = f.openClient().LookupSwap(f.ctx, ticket)
	assert.ErrorIs(t, err, bridle.ErrOutcomeUnknown, "the node has not reached the deadline")
}

func TestOversizedAndMalformedReplies(t *testing.T) {
	f := newParallelFixture(t)
	for expected, reply := range map[string]string{
		"larger than 33554432 bytes": `["` + strings.Repeat("0", 33<<20),
		"invalid character":          "<html>",
		"did not contain a response": "[]",
	} {
		f.proxy.setHandler(func(w http.ResponseWriter, _ []byte) bool {
			_, _ = w.Write([]byte(reply))
			return true
		})
		_, err := f.client.Holdings(f.ctx)
		assert.ErrorContains(t, err, expected)
	}
}
