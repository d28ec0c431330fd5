package hyperliquid_test

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/hyperliquid"
	"github.com/bridle-go/bridle/hyperliquid/hyperliquidtest"
)

type client = hyperliquid.Client

// reads has a call for each type of read.
var reads = map[string]func(context.Context, *client) error{
	"l2Book":           func(x context.Context, c *client) error { return try(c.Book(x, "ETH")).err },
	"allMids":          func(x context.Context, c *client) error { return try(c.Mids(x)).err },
	"metaAndAssetCtxs": func(x context.Context, c *client) error { return try(c.Tickers(x)).err },
	"spotMeta":         func(x context.Context, c *client) error { return try(c.SpotMarkets(x)).err },
	"perpDexs":         func(x context.Context, c *client) error { return try(c.State(x, "xyz")).err },
	"meta":             func(x context.Context, c *client) error { return try(c.Leverage(x, "xyz:TSLA")).err },
	"candleSnapshot": func(x context.Context, c *client) error {
		return try(c.Candles(x, "ETH", 30*24*time.Hour, time.Now().AddDate(0, -1, 0), time.Time{})).err
	},
	"fundingHistory":     func(x context.Context, c *client) error { return try(c.FundingRates(x, "ETH", epoch, time.Time{})).err },
	"clearinghouseState": func(x context.Context, c *client) error { return try(c.Snapshot(x, epoch)).err },
	"userFillsByTime":    func(x context.Context, c *client) error { return try(c.Snapshot(x, epoch)).err },
	"frontendOpenOrders": func(x context.Context, c *client) error { return try(c.OpenOrders(x)).err },
	"historicalOrders":   func(x context.Context, c *client) error { return try(c.OrderHistory(x)).err },
	"orderStatus":        func(x context.Context, c *client) error { return try(c.Lookup(x, bridle.Ref{1}, epoch)).err },
	"activeAssetData":    func(x context.Context, c *client) error { return try(c.Leverage(x, "ETH")).err },
	"userFunding":        func(x context.Context, c *client) error { return collectRows(c.Funding(x, epoch, time.Time{})).err },
	"userFees":           func(x context.Context, c *client) error { return try(c.Fees(x)).err },
	"userAbstraction":    func(x context.Context, c *client) error { return try(c.Mode(x)).err },
	"userRateLimit":      func(x context.Context, c *client) error { return try(c.RateLimit(x)).err },
	"userRole":           func(x context.Context, c *client) error { return try(c.Role(x, common.Address{})).err },
	"extraAgents":        func(x context.Context, c *client) error { return try(c.APIWallets(x, common.Address{})).err },
	"referral":           func(x context.Context, c *client) error { return try(c.BuilderRewards(x, common.Address{})).err },
	"maxBuilderFee": func(x context.Context, c *client) error {
		return try(c.MaxBuilderFee(x, common.Address{}, common.Address{})).err
	},
	"spotClearinghouseState":      func(x context.Context, c *client) error { return try(c.Holdings(x)).err },
	"userNonFundingLedgerUpdates": func(x context.Context, c *client) error { return collectRows(c.Ledger(x, epoch, time.Time{})).err },
}

// newPopulatedFake has an account with something to give in every read.
func newPopulatedFake(t testing.TB) *hyperliquidtest.Exchange {
	ex, client := openFakeClient(t)
	send(t, client, bracket(limitTicket(bridle.Buy, "1", "2001", bridle.Immediate)))
	ex.PayFunding("ETH", num("0.0001"))
	return ex
}

func TestBadReplyIsAnErrorThatNamesTheCall(t *testing.T) {
	t.Parallel()
	ex := newPopulatedFake(t)
	for kind, read := range reads {
		require.NoError(t, read(t.Context(), open(t, fakeConfig(ex), withoutRateLimit)), kind)
		client := open(t, fakeConfig(ex), withoutRateLimit)
		for _, f := range []hyperliquidtest.Fault{
			{Body: "null"}, {Body: "{}"}, {Body: "[{}]"}, {Body: "[null]"}, {Body: " "}, {Body: "<html>"}, {Body: `[{"coin":"ETH"`}, {Body: `"text"`}, {Body: "-1"},
			{Body: strings.Repeat("[", 100_000)}, {Status: 500, Body: "[]"}, {LoseReply: true},
		} {
			if kind == "perpDexs" && f.Body == "[null]" {
				continue // a network with no HIP-3 dex
			}
			f.On, f.Times = kind, hyperliquidtest.Forever
			remove := ex.Inject(f)
			assert.ErrorContains(t, read(t.Context(), client), "hyperliquid: "+kind+": ", "%.20s", f.Body)
			remove()
		}
	}
}

func TestMissingOrAbsurdFieldIsNeverAZero(t *testing.T) {
	t.Parallel()
	s := newStub()
	client := s.serve(t)
	const position = `{"position":{"coin":"ETH","szi":"1","entryPx":"2","positionValue":"3","marginUsed":"4","leverage":{"type":"cross","value":5}}}`
	good := stateJSON("1000", time.Now(), position)
	for _, field := range []string{"accountValue", "assetPositions", "coin", "szi", "entryPx", "positionValue", "marginUsed", "leverage"} {
		s.set("clearinghouseState", strings.Replace(good, `"`+field+`"`, `"renamed"`, 1))
		assert.ErrorContains(t, try(client.Snapshot(t.Context(), epoch)).err, field+" is missing")
	}
	for _, value := range []string{"NaN", "1e999999999", "1,000", strings.Repeat("9", 1000)} {
		s.set("clearinghouseState", stateJSON(value, time.Now()))
		assert.ErrorContains(t, try(client.Snapshot(t.Context(), epoch)).err, "accountValue")
	}
	s.set("clearinghouseState", `{"new":{"a":[1,null]},`+good[1:])
	assertDecimal(t, "1000", try(client.Snapshot(t.Context(), epoch)).must(t).Equity)
}

func TestOversizedReply(t *testing.T) {
	t.Parallel()
	s := newStub()
	s.set("frontendOpenOrders", "[]"+strings.Repeat(" ", 16<<20))
	assert.ErrorContains(t, try(s.serve(t).OpenOrders(t.Context())).err, "frontendOpenOrders: reply is larger than 16 MiB")
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestEveryCallHasATimeout(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s, hang := newStub(), false
		client := s.open(t, func(c *hyperliquid.Config) {
			c.HTTPClient.Transport = roundTripper(func(r *http.Request) (*http.Response, error) {
				if hang {
					<-r.Context().Done()
					return nil, r.Context().Err()
				}
				return s.RoundTrip(r)
			})
		})
		began := time.Now()
		hang = true
		assert.ErrorIs(t, try(client.Book(t.Context(), "ETH")).err, context.DeadlineExceeded)
		assert.Equal(t, "outcome unknown", classifyError(try(client.Send(t.Context(), entryAction())).err))
		assert.Equal(t, 20*time.Second, time.Since(began))
	})
}

func TestBookKeepsNothingOfTheLastMessage(t *testing.T) {
	t.Parallel()
	message := bookMessage(1)
	book := try(hyperliquid.ParseBook(message)).must(t)
	clear(message)
	assert.Equal(t, "ETH", book.Symbol)
	assert.ErrorContains(t, try(hyperliquid.ParseBook([]byte(`{"data":{"coin":"ETH","time":1,"levels":[[{"px":"1"}],[]]}}`))).err, "sz is missing")
	assert.ErrorContains(t, try(hyperliquid.ParseBook([]byte(`{"data":{"coin":"ETH","time":1}}`))).err, "0 sides")
}

func FuzzReply(f *testing.F) {
	ex := newPopulatedFake(f)
	for _, read := range reads {
		require.NoError(f, read(f.Context(), open(f, fakeConfig(ex), withoutRateLimit)))
	}
	good := map[string]string{}
	for _, r := range ex.Requests() {
		if reads[r.Type] != nil && good[r.Type] == "" && json.Valid([]byte(r.Reply)) {
			good[r.Type] = r.Reply
			f.Add(r.Type, r.Reply)
		}
	}
	f.Add("exchange", statusesReply(`{"filled":{"totalSz":"0.1","avgPx":"1900","oid":5}}`, `"waitingForTrigger"`))
	f.Add("exchange", refusalReply("Invalid nonce: nonce too low 1 < 2"))
	f.Fuzz(func(t *testing.T, kind, reply string) {
		s := newStub()
		client := s.open(t, withoutRateLimit)
		if strings.HasPrefix(reply, "HTTP ") {
			return
		}
		s.set(kind, reply)
		if read := reads[kind]; read != nil {
			if err := read(t.Context(), client); err != nil {
				require.NotContains(t, err.Error(), "unreadable JSON", "the decoder panicked")
			}
		} else if states, err := client.Send(t.Context(), bracket(entryAction().Tickets[0])); err != nil {
			require.Contains(t, []string{"rejected by the venue", "outcome unknown"}, classifyError(err))
		} else {
			require.True(t, len(states) == 2 && states[0].Status != "" && states[1].Status != "")
		}
	})
}

func FuzzMessage(f *testing.F) {
	f.Add(bookMessage(0))
	for channel, data := range map[string]string{
		"bbo": `{"coin":"ETH","time":1,"bbo":[null,{"px":"1","sz":"1"}]}`, "userFills": `{"fills":` + list(fillJSON(time.Now(), 1, "0")) + `}`,
		"trades": `[{"coin":"ETH","side":"B","px":"1","sz":"1","time":1,"tid":1}]`, "candle": `{"t":1,"T":2,"o":"1","h":"1","l":"1","c":"1","v":"0"}`,
		"activeAssetCtx": `{"coin":"ETH","ctx":{"markPx":"1"}}`, "error": `"Already subscribed: {\"type\":\"bbo\"}"`,
		"orderUpdates":         `[{"order":{"coin":"ETH","side":"B","limitPx":"1","sz":"1","origSz":"1","oid":3,"timestamp":1},"status":"open","statusTimestamp":1}]`,
		"userFundings":         `{"fundings":[{"time":1,"coin":"ETH","usdc":"1","fundingRate":"1"}]}`,
		"clearinghouseState":   `{"clearinghouseState":` + stateJSON("1", time.Now()) + `}`,
		"subscriptionResponse": `{"method":"subscribe","subscription":{"type":"bbo"}}`,
	} {
		f.Add([]byte(`{"channel":"` + channel + `","data":` + data + `}`))
	}
	client := newStub().open(f)
	f.Fuzz(func(t *testing.T, frame []byte) {
		client.Receive(frame)
		rows, _ := client.Decode(frame)
		for _, row := range rows {
			if book, ok := row.(bridle.Book); ok {
				for _, l := range append(book.Bids, book.Asks...) {
					require.True(t, l.Price.IsPositive() && bridle.IsSet(l.Size) && bridle.CheckAmount(l.Price) == nil)
				}
			}
		}
	})
}
