package hyperliquid_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/crypto"
	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/hyperliquid"
	"github.com/bridle-go/bridle/hyperliquid/hyperliquidtest"
	"github.com/bridle-go/bridle/internal/property"
	"github.com/bridle-go/bridle/signing"
)

// The fake's tests tie these texts to the SDK's hashes, and the fake accepts the
// client's signatures.
func TestActionsAreSpelledAsTheSDKSpellsThem(t *testing.T) {
	t.Parallel()
	s, ctx := newStub(), t.Context()
	client := s.open(t)
	const order = `{"a":1,"b":true,"p":"100","s":"100","r":false,"t":{"limit":{"tif":"Gtc"}}`
	ticket := limitTicket(bridle.Buy, "100.000", "1e2", bridle.GoodTillCancel)
	withRef, trigger := ticket, bridle.Ticket{Symbol: "ETH", Side: bridle.Buy, Kind: bridle.StopLoss, Size: num("100"), Price: num("113.3"), Trigger: num("103")}
	limitTrigger := trigger
	limitTrigger.Price = num("104")
	withRef.Ref[15] = 1
	byID, byRef := bridle.OrderState{ID: 41569113380, Ticket: ticket}, bridle.OrderState{Ticket: withRef}
	for expected, act := range map[string]func(){
		`{"type":"order","orders":[` + order + `}],"grouping":"na"}`:                                          func() { send(t, client, action(ticket)) },
		`{"type":"order","orders":[` + order + `,"c":"0x00000000000000000000000000000001"}],"grouping":"na"}`: func() { send(t, client, action(withRef)) },
		`{"type":"order","orders":[` + order + `}],"grouping":"na","builder":{"b":"` + someBuilder + `","f":20}}`: func() {
			send(t, s.open(t, withBuilder), action(ticket))
		},
		`{"type":"order","orders":[{"a":1,"b":true,"p":"113.3","s":"100","r":false,"t":{"trigger":{"isMarket":true,"triggerPx":"103","tpsl":"sl"}}}],"grouping":"na"}`: func() {
			send(t, client, action(trigger))
		},
		`{"type":"order","orders":[{"a":1,"b":true,"p":"104","s":"100","r":false,"t":{"trigger":{"isMarket":false,"triggerPx":"103","tpsl":"sl"}}}],"grouping":"na"}`: func() {
			send(t, client, action(limitTrigger))
		},
		`{"type":"cancel","cancels":[{"a":1,"o":41569113380}]}`:                                         func() { _, _ = client.Cancel(ctx, []bridle.OrderState{byID}) },
		`{"type":"cancelByCloid","cancels":[{"asset":1,"cloid":"0x00000000000000000000000000000001"}]}`: func() { _, _ = client.Cancel(ctx, []bridle.OrderState{byRef}) },
		`{"type":"batchModify","modifies":[{"oid":41569113380,"order":` + order + `}}]}`:                func() { _, _ = client.Modify(ctx, byID, ticket) },
		`{"type":"updateLeverage","asset":1,"isCross":true,"leverage":5}`:                               func() { _ = client.SetLeverage(ctx, "ETH", bridle.Leverage{Multiple: 5}) },
		`{"type":"updateIsolatedMargin","asset":1,"isBuy":true,"ntli":-1500000}`:                        func() { _ = client.AddMargin(ctx, "ETH", num("-1.5")) },
		`{"type":"scheduleCancel"}`:                  func() { _ = client.ScheduleCancel(ctx, time.Time{}) },
		`{"type":"scheduleCancel","time":123456789}`: func() { _ = client.ScheduleCancel(ctx, time.UnixMilli(123456789)) },
		`{"type":"noop"}`:                            func() { _ = client.Noop(ctx) },
	} {
		act()
		calls := s.take()
		require.Len(t, calls, 1, expected)
		assert.Equal(t, expected, string(calls[0].Action))
		assert.InDelta(t, calls[0].Nonce+10_000, calls[0].ExpiresAfter, 100, "every action expires")
	}
}

func TestSignedOrderMatchesTheSDKsHash(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(time.UnixMilli(1700000000000)))
		a := action(limitTicket(bridle.Buy, "100", "100", bridle.GoodTillCancel))
		a.Expires = time.UnixMilli(1700000005000)
		var body struct{ Signature signing.Signature }
		require.NoError(t, json.Unmarshal(try(newStub().open(t).Sign(t.Context(), a)).must(t), &body))

		agent := crypto.Keccak256(crypto.Keccak256([]byte("Agent(string source,bytes32 connectionId)")), crypto.Keccak256([]byte("b")),
			common.FromHex("0xc067be2a6326b0487a839088338001b55e253876523a14f66dc76d90eb930298"))
		digest := crypto.Keccak256Hash(common.FromHex("0x1901d79297fcdf2ffcd4ae223d01edaa2ba214ff8f401d7c9300d995d17c82aa4040"), agent)
		assert.Equal(t, common.HexToAddress(testAddress), try(signing.Recover(digest, body.Signature)).must(t))
	})
}

// The fake hashes its own encoding, so it accepts only what was spelled canonically.
func TestAnyBatchRecoversToItsSigner(t *testing.T) {
	t.Parallel()
	_, client := openFakeClient(t)
	property.Check(t, func(t *rapid.T) {
		amount := func(maxValue int64, decimals int32) decimal.Decimal {
			padding := rapid.Int32Range(0, 20).Draw(t, "padding")
			d := decimal.New(rapid.Int64Range(1, maxValue).Draw(t, "digits"), rapid.Int32Range(-decimals, 1).Draw(t, "exponent"))
			return d.Round(decimals + padding)
		}
		var a bridle.Action
		for range rapid.SampledFrom([]int{1, 2, 15, 16, 17}).Draw(t, "tickets") {
			ticket := bridle.Ticket{Symbol: "kPEPE", Side: bridle.Sell, ReduceOnly: true, TimeInForce: bridle.Immediate, Size: amount(1e9, 0), Price: amount(99999, 6)}
			if rapid.Bool().Draw(t, "trigger") {
				ticket.Kind, ticket.TimeInForce, ticket.Trigger = bridle.TakeProfit, "", amount(99999, 6)
			}
			ticket.Ref[0] = rapid.Byte().Draw(t, "ref")
			a.Tickets = append(a.Tickets, ticket)
		}
		states, err := client.Send(t.Context(), a)
		require.NotErrorIs(t, err, bridle.Unauthorized)
		if err != nil {
			require.ErrorIs(t, err, bridle.BadPrice, "only the price band turns down a whole batch")
		}
		for _, state := range states {
			require.NotZero(t, state.Placed, "it was sent")
		}
	})
}

// classifyError names the one kind of ending that err matches.
func classifyError(err error) (name string) {
	for _, target := range []error{bridle.ErrRejected, bridle.ErrNotPlaced, bridle.ErrOutcomeUnknown} {
		if errors.Is(err, target) {
			name += target.Error()
		}
	}
	return name
}

func TestEachFaultHasOneEndingAndIsSettledByAsking(t *testing.T) {
	t.Parallel()
	type fault = hyperliquidtest.Fault
	for name, c := range map[string]struct {
		fault    fault
		expected error
		ran      bool
	}{
		"reply lost":           {fault{LoseReply: true}, bridle.ErrOutcomeUnknown, true},
		"request lost":         {fault{LoseRequest: true}, bridle.ErrOutcomeUnknown, false},
		"502 after running":    {fault{Status: 502, Body: "<html>", Execute: true}, bridle.ErrOutcomeUnknown, true},
		"500 before running":   {fault{Status: 500}, bridle.ErrOutcomeUnknown, false},
		"408":                  {fault{Status: 408, Execute: true}, bridle.ErrOutcomeUnknown, true},
		"reply cut short":      {fault{Body: `{"status":"ok","respo`, Execute: true}, bridle.ErrOutcomeUnknown, true},
		"null":                 {fault{Body: `null`, Execute: true}, bridle.ErrOutcomeUnknown, true},
		"no statuses":          {fault{Body: statusesReply(), Execute: true}, bridle.ErrOutcomeUnknown, true},
		"a status that is new": {fault{Body: statusesReply(`"queued"`), Execute: true}, bridle.ErrOutcomeUnknown, true},
		"a fill with no size":  {fault{Body: statusesReply(`{"filled":{"oid":1}}`), Execute: true}, bridle.ErrOutcomeUnknown, true},
		"a copy ran first":     {fault{Body: refusalReply("Invalid nonce: duplicate nonce 1"), Execute: true}, bridle.ErrOutcomeUnknown, true},
		"429":                  {fault{Status: 429}, bridle.ErrRejected, false},
		"422":                  {fault{Status: 422}, bridle.ErrRejected, false},
		"refused whole":        {fault{Refuse: "Something new."}, bridle.ErrRejected, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ex, client := openFakeClient(t)
			c.fault.On = "order"
			ex.Inject(c.fault)
			a := action(limitTicket(bridle.Buy, "1", "2001", bridle.Immediate))
			a.Tickets[0].Ref, a.Expires = bridle.Ref{9}, client.Now().Add(time.Minute)
			_, err := client.Send(t.Context(), a)
			require.Equal(t, c.expected.Error(), classifyError(err), "%v", err)
			assert.Equal(t, 1, ex.Count("order"), "it is never sent again")

			state, err := client.Lookup(t.Context(), a.Tickets[0].Ref, a.Expires)
			if c.ran {
				require.NoError(t, err)
				assertDecimal(t, "1", state.Filled)
				return
			}
			require.Equal(t, "outcome unknown", classifyError(err), "it could still arrive")
			ex.Advance(71 * time.Second)
			assert.Equal(t, "not placed", classifyError(try(client.Lookup(t.Context(), a.Tickets[0].Ref, a.Expires)).err))
		})
	}
}

func TestTimeoutIsOutcomeUnknownAndTheOrderMayStillLand(t *testing.T) {
	t.Parallel()
	ex, client := openFakeClient(t)
	ctx, giveUp := context.WithCancel(t.Context())
	release := make(chan struct{})
	ex.Inject(hyperliquidtest.Fault{On: "order", Before: func() { giveUp(); <-release }})
	assert.Equal(t, "outcome unknown", classifyError(try(client.Send(ctx, entryAction())).err))
	close(release)
	waitUntil(t, "the order", func() bool { return len(ex.Account.Orders()) == 1 })
	assert.Equal(t, "not placed", classifyError(try(client.Send(ctx, entryAction())).err), "a context that has ended sends nothing")
}

func TestUnreachableExchangeIsNotPlaced(t *testing.T) {
	t.Parallel()
	ex, client := openFakeClient(t, func(c *hyperliquid.Config) {
		c.HTTPClient = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	})
	require.NoError(t, ex.Close())
	assert.Equal(t, "not placed", classifyError(try(client.Send(t.Context(), entryAction())).err))
	assert.Equal(t, "outcome unknown", classifyError(try(client.Lookup(t.Context(), bridle.Ref{1}, epoch)).err), "a failed read proves nothing")
}

func TestRedirectIsNotFollowed(t *testing.T) {
	t.Parallel()
	s := newStub()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/exchange" {
			http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
		} else {
			s.ServeHTTP(w, r)
		}
	}))
	defer server.Close()
	assert.Equal(t, "outcome unknown", classifyError(s.open(t, withBaseURL(server.URL)).Noop(t.Context())))
	assert.Empty(t, s.take())
}

func TestLookupGoesByTheExchangesClock(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := newStub()
		client, expires := s.open(t), time.Now().Add(10*time.Second)
		s.set("exchangeStatus", fmt.Sprintf(`{"time":%d}`, time.Now().UnixMilli()))
		time.Sleep(time.Hour)
		assert.Equal(t, "outcome unknown", classifyError(try(client.Lookup(t.Context(), bridle.Ref{1}, expires)).err), "the chain has halted")

		s.set("exchangeStatus", fmt.Sprintf(`{"time":%d}`, time.Now().UnixMilli()))
		s.set("userFillsByTime", list(fillJSON(expires.Add(-time.Second), 1, "0", `"cloid":"`+bridle.Ref{1}.String()+`"`)))
		assertDecimal(t, "1", try(client.Lookup(t.Context(), bridle.Ref{1}, expires)).must(t).Filled, "the order has aged out, but its fill has not")
	})
}

func TestStatusesOfABatch(t *testing.T) {
	t.Parallel()
	s := newStub()
	client := s.serve(t)
	for reply, expected := range map[string]string{
		statusesReply(resting, `"waitingForFill"`):                                                  "open 77, dormant 0, ",
		statusesReply(`{"filled":{"totalSz":"0.1","avgPx":"1900","oid":5}}`, `"waitingForTrigger"`): "filled 5, open 0, ",
		statusesReply(resting, `{"error":"Invalid TP/SL price. asset=1"}`):                          "open 77, rejected 0, ",
		statusesReply(`{"error":"Price too far from oracle"}`):                                      "rejected 0, rejected 0, ",
	} {
		s.set("exchange", reply)
		text := ""
		for _, state := range send(t, client, bracket(entryAction().Tickets[0])) {
			text += fmt.Sprintf("%s %d, ", state.Status, state.ID)
		}
		assert.Equal(t, expected, text)
	}
	s.set("exchange", statusesReply(resting))
	assert.Equal(t, "outcome unknown", classifyError(try(client.Send(t.Context(), bracket(entryAction().Tickets[0]))).err), "one status for two orders")
}

func TestRejectionsAreTyped(t *testing.T) {
	t.Parallel()
	s := newStub()
	for text, expected := range map[string]bridle.Cause{
		"Price must be divisible by tick size.": bridle.BadPrice, "Invalid TP/SL price.": bridle.BadPrice, "Price too far from oracle": bridle.BadPrice,
		"Order price cannot be more than 80% away from the reference price": bridle.BadPrice,
		"Order has invalid size.": bridle.BadSize, "Order has zero size.": bridle.BadSize, "Insufficient margin to place order.": bridle.NoMargin,
		"Post only order would have immediately matched, bbo was 73452@73453.": bridle.WouldCross,
		"Order could not immediately match against any resting orders.":        bridle.NoMatch,
		"No liquidity available for market order.":                             bridle.NoMatch,
		"L1 error: User or API Wallet 0x12 does not exist.":                    bridle.Unauthorized,
		"Must deposit before performing actions. User: 0x12":                   bridle.Unauthorized,
		"Too many cumulative requests sent (2 > 1) for cumulative volume":      bridle.Throttled,
		"Builder fee has not been approved.":                                   hyperliquid.BuilderNotApproved,
		"Order would increase open interest while open interest is capped":     bridle.OpenInterestCap,
		"A message that is new.":                                               "",
	} {
		s.set("exchange", statusesReply(fmt.Sprintf(`{"error":"%s asset=1"}`, text)))
		assert.Equal(t, &bridle.Rejection{Cause: expected, Message: text + " asset=1"}, send(t, s.open(t), entryAction())[0].Rejection)
	}
}

func TestBadTicketsAreNotSent(t *testing.T) {
	t.Parallel()
	ex, client := openFakeClient(t)
	for name, spoil := range map[string]func(*bridle.Ticket){
		"off the tick": func(t *bridle.Ticket) { t.Price = num("1900.05") }, "off the lot": func(t *bridle.Ticket) { t.Size = num("0.10001") },
		"no price": func(t *bridle.Ticket) { t.Price = decimal.Decimal{} }, "negative": func(t *bridle.Ticket) { t.Size = num("-1") },
		"huge": func(t *bridle.Ticket) { t.Size = decimal.New(1, 999999999) }, "no side": func(t *bridle.Ticket) { t.Side = "" },
		"unknown symbol": func(t *bridle.Ticket) { t.Symbol = "NOPE" }, "a quote in the text": func(t *bridle.Ticket) { t.TimeInForce = `Gtc"` },
		"a whole-position limit order": func(t *bridle.Ticket) { t.WholePosition = true },
	} {
		for _, a := range []bridle.Action{entryAction(), bracket(entryAction().Tickets[0])} {
			spoil(&a.Tickets[0])
			states, err := client.Send(t.Context(), a)
			if err != nil {
				assert.Equal(t, "not placed", classifyError(err), name)
			}
			for _, state := range states {
				assert.Equal(t, bridle.Rejected, state.Status, name)
			}
		}
	}
	a := bracket(entryAction().Tickets[0])
	a.Tickets[1].Trigger = num("1800.05")
	assert.Equal(t, bridle.Rejected, send(t, client, a)[0].Status, "an entry does not go without its stop")
	assert.Equal(t, "not placed", classifyError(try(client.Send(t.Context(), bridle.Action{})).err))
	assert.Zero(t, ex.Count(hyperliquidtest.AnyAction))
}

func TestCloseUnderTheMinimumAndWithoutMarginIsSent(t *testing.T) {
	t.Parallel()
	ex, client := openFakeClient(t)
	ex.Account.Trade("ETH", bridle.Buy, num("0.013"))
	ex.Account.Trade("ETH", bridle.Sell, num("0.01"))
	ex.Account.Deposit(try(client.State(t.Context(), "")).must(t).Withdrawable.Sub(num("0.31")).Neg().Round(2))
	a := exitAction()
	a.Tickets[0].Size = num("0.003")
	assert.Equal(t, bridle.Filled, send(t, client, a)[0].Status)
	assert.Empty(t, ex.Account.Positions())
}

func TestOneLegRejected(t *testing.T) {
	t.Parallel()
	ex, client := openFakeClient(t)
	ex.Inject(hyperliquidtest.Fault{On: "order", Reject: "Invalid TP/SL price.", Leg: 1})
	states := send(t, client, bracket(limitTicket(bridle.Buy, "1", "2001", bridle.Immediate)))
	assert.Equal(t, bridle.Filled, states[0].Status)
	assert.ErrorIs(t, states[1].Rejection, bridle.BadPrice)
	assert.Empty(t, ex.Account.Orders())
}

func TestBuilderFeeIsPaidAndNeverBlocksAnExit(t *testing.T) {
	t.Parallel()
	ex, builder := newFake(t), common.HexToAddress(someBuilder)
	ex.Account.ApproveBuilder(builder, bridle.Percent(0.02))
	client := open(t, fakeConfig(ex), withoutRateLimit, withBuilder)
	send(t, client, action(limitTicket(bridle.Buy, "1", "2001", bridle.Immediate)))
	assertDecimal(t, "0.40002", collectRows(client.Fills(t.Context(), epoch, time.Time{})).must(t)[0].BuilderFee)
	assertDecimal(t, "0.40002", try(client.BuilderRewards(t.Context(), builder)).must(t))
	assertDecimal(t, "0.00065", try(client.Markets(t.Context())).must(t)[0].TakerFee)

	ex.Account.ApproveBuilder(builder, num("0"))
	ex.ResetRequests()
	assert.Equal(t, bridle.Filled, send(t, client, exitAction())[0].Status)
	assert.Equal(t, bridle.Open, send(t, client, action(stopLoss("0.9", "1800", "1710")))[0].Status)
	assert.Equal(t, 3, ex.Count("order"), "only the first exit tries with the builder")
	assert.ErrorIs(t, try(client.Send(t.Context(), entryAction())).err, hyperliquid.BuilderNotApproved)

	mixed := send(t, client, action(entryAction().Tickets[0], exitAction().Tickets[0]))
	assert.Equal(t, []bridle.Status{bridle.Rejected, bridle.Filled}, []bridle.Status{mixed[0].Status, mixed[1].Status})
}

func TestOtherActions(t *testing.T) {
	t.Parallel()
	ex, client := openFakeClient(t)
	ctx := t.Context()

	old := send(t, client, entryAction())[0]
	moved := try(client.Modify(ctx, old, limitTicket(bridle.Buy, "0.2", "1950", bridle.GoodTillCancel))).must(t)
	require.Len(t, ex.Account.Orders(), 1)
	assert.Equal(t, moved.ID, ex.Account.Orders()[0].ID)
	assert.ErrorIs(t, try(client.Modify(ctx, old, moved.Ticket)).must(t).Rejection, bridle.NotOpen)

	require.NoError(t, client.SetLeverage(ctx, "SOL", bridle.Leverage{Multiple: 5, Isolated: true}))
	assert.ErrorIs(t, client.SetLeverage(ctx, "SOL", bridle.Leverage{Multiple: 21}), bridle.ErrRejected)
	ex.Account.Trade("SOL", bridle.Buy, num("10"))
	before := ex.Account.Position("SOL").Margin
	require.NoError(t, client.AddMargin(ctx, "SOL", num("50")))
	assertDecimal(t, "50", ex.Account.Position("SOL").Margin.Sub(before))
	assert.ErrorIs(t, client.AddMargin(ctx, "SOL", num("0.0000001")), bridle.ErrNotPlaced)

	assert.ErrorContains(t, client.ScheduleCancel(ctx, ex.Now().Add(time.Minute)), "enough volume")
	ex.Account.SetVolume(bridle.USD(1e6))
	require.NoError(t, client.ScheduleCancel(ctx, ex.Now().Add(time.Minute)))
	ex.Advance(time.Minute)
	u, known, err := client.Order(ctx, moved.ID)
	require.NoError(t, err)
	assert.Equal(t, []any{true, bridle.Canceled, "scheduledCancel"}, []any{known, u.Status, u.Detail})

	assert.ErrorIs(t, client.Noop(ctx), bridle.Expired, "the client's clock was left behind")
	assert.NoError(t, client.Noop(ctx), "and has caught up")
}
