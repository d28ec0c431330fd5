package hyperliquid_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/hyperliquid"
)

func recordings(t testing.TB, pattern string) []string {
	t.Helper()
	dir := os.Getenv("BRIDLE_RECORDINGS")
	if dir == "" {
		t.Skip("BRIDLE_RECORDINGS does not name a directory of recorded replies")
	}
	paths := try(filepath.Glob(filepath.Join(dir, pattern))).must(t)
	require.NotEmpty(t, paths, pattern)
	return paths
}

func recording(t testing.TB, name string) string {
	t.Helper()
	return string(try(os.ReadFile(recordings(t, name)[0])).must(t))
}

var epoch = time.Unix(0, 0)

// recorded is a client whose next read of one type gets a recorded reply.
type recorded struct {
	*testing.T
	*hyperliquid.Client
	stub  *stub
	reply string
}

func (r recorded) rows() int {
	var rows []json.RawMessage
	require.NoError(r, json.Unmarshal([]byte(r.reply), &rows))
	return len(rows)
}

func (r recorded) fills() []hyperliquid.Fill {
	fills := collectRows(r.Fills(r.Context(), epoch, time.Time{})).must(r)
	require.Len(r, fills, r.rows())
	return fills
}

func (r recorded) market(symbol string) bridle.Market {
	m, ok := bridle.FindMarket(try(r.Markets(r.Context())).must(r), symbol)
	require.True(r, ok, symbol)
	return m
}

func (r recorded) assetID(symbol string) int {
	var body struct {
		Action struct{ Orders []struct{ A int } }
	}
	ticket := limitTicket(bridle.Buy, "1", "100", bridle.Immediate)
	ticket.Symbol = symbol
	require.NoError(r, json.Unmarshal(try(r.Sign(r.Context(), action(ticket))).must(r), &body))
	return body.Action.Orders[0].A
}

func (r recorded) order() hyperliquid.OrderUpdate {
	u, _, err := r.Order(r.Context(), 1)
	require.NoError(r, err)
	return u
}

var recordedReads = map[string]struct {
	kind  string
	check func(r recorded)
}{
	"meta": {"meta", func(r recorded) {
		assert.Equal(r, []int{0, 1, 5, 15, 159}, []int{r.assetID("BTC"), r.assetID("eth"), r.assetID("SOL"), r.assetID("KPEPE"), r.assetID("HYPE")})
		assert.True(r, r.market("MATIC").Delisted)
		assert.Equal(r, 20, r.market("BTC").Tiers[1].MaxLeverage)
		assertDecimal(r, "150000000", r.market("BTC").Tiers[1].From)
	}},
	"meta_testnet": {"meta", func(r recorded) {
		assert.Equal(r, []int{0, 3, 4}, []int{r.assetID("SOL"), r.assetID("BTC"), r.assetID("ETH")})
	}},
	"meta_and_asset_ctxs": {"metaAndAssetCtxs", func(r recorded) {
		marks := try(r.Marks(r.Context())).must(r)
		assert.Len(r, marks, 228-38)
		assert.NotContains(r, marks, "MATIC", "a delisted market's mark is stale")
	}},
	"meta_and_asset_ctxs_xyz": {"metaAndAssetCtxs", func(r recorded) {
		assert.True(r, try(r.Tickers(r.Context())).must(r)["xyz:TSLA"].Oracle.IsPositive())
	}},
	"perp_dexs": {"perpDexs", func(r recorded) {
		var parts []json.RawMessage
		require.NoError(r, json.Unmarshal([]byte(recording(r, "info/meta_and_asset_ctxs_xyz.json")), &parts))
		r.stub.set("meta", string(parts[0]))
		assert.Equal(r, 110001, r.assetID("XYZ:tsla"))
		assert.True(r, r.market("xyz:TSLA").OnlyIsolated)
		assertDecimal(r, "0.00009", r.market("xyz:TSLA").TakerFee, "twice the rate, and a tenth in growth mode")
	}},
	"spot_meta": {"spotMeta", func(r recorded) {
		markets := try(r.SpotMarkets(r.Context())).must(r)
		assert.Equal(r, "HYPE", markets[slices.IndexFunc(markets, func(m hyperliquid.SpotMarket) bool { return m.Symbol == "@107" })].Base.Symbol)
		last := markets[len(markets)-1].Symbol
		assert.NotEqual(r, fmt.Sprint("@", len(markets)-1), last, "the index is not the position in the list")
		assert.Equal(r, last, fmt.Sprint("@", r.assetID(last)-10_000))
	}},
	"all_mids": {"allMids", func(r recorded) { assertDecimal(r, "28.718", try(r.Mids(r.Context())).must(r)["@107"]) }},
	"l2_book_dydx_2023": {"l2Book", func(r recorded) {
		book := try(r.Book(r.Context(), "ETH")).must(r)
		assert.True(r, book.Sound())
		assert.Len(r, book.Asks, 20)
		assertDecimal(r, "134.4", book.Bids[0].Size)
	}},
	"candles_kpepe_1h_2023": {"candleSnapshot", func(r recorded) {
		candles := try(r.Candles(r.Context(), "kPEPE", time.Hour, epoch, time.Time{})).must(r)
		require.Len(r, candles, r.rows())
		assert.EqualValues(r, 1684699200000, candles[0].Time.UnixMilli(), "t, not T")
		assertDecimal(r, "0.001604", candles[0].Close)
	}},
	"clearinghouse_state_empty": {"clearinghouseState", func(r recorded) {
		state := try(r.State(r.Context(), "")).must(r)
		assert.True(r, bridle.IsSet(state.Value) && state.Value.IsZero() && state.Positions == nil)
	}},
	"clearinghouse_state_2023": {"clearinghouseState", func(r recorded) {
		positions := try(r.State(r.Context(), "")).must(r).Positions
		assertDecimal(r, "-0.00785", positions[0].Size)
		assertDecimal(r, "26961.2", positions[0].Mark)
		assert.False(r, bridle.IsSet(positions[1].Liquidation))
	}},
	"spot_clearinghouse_state": {"spotClearinghouseState", func(r recorded) {
		r.stub.set("userAbstraction", `"unifiedAccount"`)
		assertDecimal(r, "19.9969993", try(r.stub.serve(r).Snapshot(r.Context(), time.Now())).must(r).Equity)
	}},
	"active_asset_data": {"activeAssetData", func(r recorded) {
		assert.Equal(r, bridle.Leverage{Multiple: 10}, try(r.Leverage(r.Context(), "ETH")).must(r))
	}},
	"frontend_open_orders_tpsl_2023": {"frontendOpenOrders", func(r recorded) {
		var lines []string
		for _, o := range try(r.OpenOrders(r.Context())).must(r) {
			lines = append(lines, fmt.Sprint(o.Status, " ", o.Kind, " ", o.Size, o.Trigger))
		}
		assert.ElementsMatch(r, []string{"open  12.5 0", "dormant stop_loss 12.5 9.995", "dormant take_profit 12.5 10.004"}, lines)
	}},
	"open_orders_2023": {"frontendOpenOrders", func(r recorded) {
		r.stub.set("openOrders", r.reply)
		orders := try(r.OpenOrders(r.Context())).must(r)
		require.Len(r, orders, r.rows())
		assertDecimal(r, "208.7", orders[0].Size)
	}},
	"order_status_filled_buy": {"orderStatus", func(r recorded) {
		assert.Equal(r, bridle.Immediate, r.order().TimeInForce)
	}},
	"order_status_filled_sell": {"orderStatus", func(r recorded) { assert.True(r, r.order().FilledUnknown, "it is reduce-only") }},
	"order_status_unknown":     {"orderStatus", func(r recorded) { assert.Zero(r, r.order()) }},
	"historical_orders": {"historicalOrders", func(r recorded) {
		updates := try(r.OrderHistory(r.Context())).must(r)
		require.Len(r, updates, r.rows())
		assert.ErrorIs(r, updates[len(updates)-1].Rejection, bridle.NoMatch)
	}},
	"user_fills_2023": {"userFillsByTime", func(r recorded) {
		ids := map[string]bool{}
		for _, f := range r.fills() {
			ids[f.ID] = true
		}
		assert.Len(r, ids, r.rows(), "fills without a tid still have ids of their own")
	}},
	"user_fills_by_time_round_trip": {"userFillsByTime", func(r recorded) { assertDecimal(r, "-0.00925", r.fills()[1].ClosedPnL) }},
	"user_fills_liquidated": {"userFillsByTime", func(r recorded) {
		assert.False(r, r.fills()[0].Liquidation, "it names another account")
		r.stub.set("userFillsByTime", strings.ReplaceAll(r.reply, "0xba4d1d35bce0e8f28e5a3403e7a0b996c5d50ac4", testAddress))
		assert.True(r, r.fills()[0].Liquidation)
	}},
	"user_fills_mixed": {"userFillsByTime", func(r recorded) {
		fills := r.fills()
		assert.Equal(r, []any{true, "USOL", false}, []any{fills[0].Spot, fills[0].FeeToken, fills[4].Spot})
	}},
	"user_funding_2023": {"userFunding", func(r recorded) {
		payments := collectRows(r.Funding(r.Context(), epoch, time.Time{})).must(r)
		require.Len(r, payments, r.rows())
		assertDecimal(r, "0.145796", payments[0].Amount)
	}},
	"funding_history_btc_2023": {"fundingHistory", func(r recorded) {
		r.stub.set("fundingHistory", r.reply, "[]")
		assert.Len(r, try(r.FundingRates(r.Context(), "BTC", epoch, time.Time{})).must(r), r.rows())
	}},
	"ledger_updates": {"userNonFundingLedgerUpdates", func(r recorded) {
		entries := collectRows(r.Ledger(r.Context(), epoch, time.Time{})).must(r)
		require.Len(r, entries, r.rows())
		assertDecimal(r, "2703997.4500000002", entries[0].USD)
	}},
	"extra_agents": {"extraAgents", func(r recorded) {
		assert.EqualValues(r, 1771174068515, try(r.APIWallets(r.Context(), common.Address{})).must(r)[1].Expires.UnixMilli())
	}},
	"user_rate_limit": {"userRateLimit", func(r recorded) {
		assert.EqualValues(r, 170043731737-36589831368, try(r.RateLimit(r.Context())).must(r).Left)
	}},
	"user_role_vault": {"userRole", func(r recorded) {
		assert.Equal(r, hyperliquid.RoleVault, try(r.Role(r.Context(), common.Address{})).must(r).Kind)
	}},
}

func TestRecordedReads(t *testing.T) {
	t.Parallel()
	for _, path := range recordings(t, "info/*.json") {
		name := strings.TrimSuffix(filepath.Base(path), ".json")
		t.Run(name, func(t *testing.T) {
			read, ok := recordedReads[name]
			require.True(t, ok, "no test reads this recording")
			s, reply := newStub(), recording(t, "info/"+name+".json")
			s.set(read.kind, reply)
			read.check(recorded{t, s.serve(t), s, reply})
		})
	}
}

func TestRecordedActionReplies(t *testing.T) {
	t.Parallel()
	expected := map[string]string{
		"cancel_by_cloid": "open; done", "cancel_by_cloid_unknown": "order is not open", "cancel_unknown_oid": "order is not open",
		"cancel_twice": "open; done; order is not open", "order_below_minimum": "below the minimum value", "order_resting": "open",
		"order_cloid": "signer not accepted; below the minimum value; open", "order_unknown_signer": "signer not accepted",
		"response_filled": "filled", "response_reduce_only_error": "reduce-only order would not reduce",
		"testnet_approve_agent_revoke": "done", "testnet_order_expires_after": "action expired", "testnet_order_reduce_only": "reduce-only order would not reduce",
	}
	type exchange struct {
		Request  struct{ Action struct{ Type string } }
		Response json.RawMessage
	}
	s := newStub()
	client := s.serve(t)
	for _, path := range append(recordings(t, "exchange/*.json"), recordings(t, "signed/*.json")...) {
		name, text := strings.TrimSuffix(filepath.Base(path), ".json"), try(os.ReadFile(path)).must(t)
		exchanges := []exchange{{Response: text}}
		if text[0] == '[' {
			require.NoError(t, json.Unmarshal(text, &exchanges))
		} else if bytes.Contains(text, []byte(`"request"`)) {
			exchanges[0].Response = nil
			require.NoError(t, json.Unmarshal(text, &exchanges[0]))
		}
		var outcomes []string
		for _, x := range exchanges {
			s.set("exchange", string(x.Response))
			var err error
			outcome := "done"
			switch cmp.Or(x.Request.Action.Type, "order") {
			case "order":
				var states []bridle.OrderState
				if states, err = client.Send(t.Context(), entryAction()); err == nil {
					if outcome = string(states[0].Status); states[0].Rejection != nil {
						err = states[0].Rejection
					}
				}
			case "approveAgent":
				err = client.Noop(t.Context())
			default:
				err = try(client.Cancel(t.Context(), []bridle.OrderState{{ID: 1, Ticket: bridle.Ticket{Symbol: "ETH"}}})).must(t)[0]
			}
			if err != nil {
				r, ok := errors.AsType[*bridle.Rejection](err)
				require.True(t, ok, "%s: %v", name, err)
				outcome = string(r.Cause)
			}
			outcomes = append(outcomes, outcome)
		}
		assert.Equal(t, expected[name], strings.Join(outcomes, "; "), name)
	}
}

func TestRecordedMessages(t *testing.T) {
	t.Parallel()
	client := newStub().open(t)
	frames := recording(t, "ws/frames.jsonl") + recording(t, "ws/user_fill_liquidation_counterparty.json")
	// The client takes fills from userFills, whose rows are those of this channel.
	frames = strings.ReplaceAll(frames, `"channel":"user"`, `"channel":"userFills"`)
	var rows []string
	for frame := range strings.Lines(frames) {
		for _, row := range try(client.Decode([]byte(frame))).must(t) {
			switch row := row.(type) {
			case hyperliquid.Fill:
				rows = append(rows, fmt.Sprintln(row.Symbol, row.Size, row.BuilderFee, row.Liquidation))
			case hyperliquid.OrderUpdate:
				rows = append(rows, fmt.Sprintln(row.Status, row.Rejection.Cause))
			case bridle.Candle:
				rows = append(rows, fmt.Sprintln(row.Time.UnixMilli(), row.Close))
			case bridle.MarkEvent:
				rows = append(rows, fmt.Sprintln(row.Symbol, row.Price))
			}
		}
	}
	assert.Equal(t, `BTC 0.00018 0 false
xyz:SP500 1.149 4.268017 false
rejected post-only order would cross
1785053340000 64340
1785053340000 64346
1785053340000 64352
BTC 64254
BTC 0.001 0 false
`, strings.Join(rows, ""))
	assert.Empty(t, try(client.Decode([]byte(recording(t, "ws/all_dexs_asset_ctxs.json")))).must(t), "a channel that is not used passes")
}

func TestRecordedBooks(t *testing.T) {
	t.Parallel()
	n := 0
	for line := range strings.Lines(recording(t, "market/eth_l2book_2025-12-10.jsonl")) {
		book := try(hyperliquid.ParseBook([]byte(`{"channel":"l2Book","data":` + line + `}`))).must(t)
		require.True(t, book.Sound() && len(book.Bids) == 20 && len(book.Asks) == 20, line)
		n++
	}
	assert.Equal(t, 2081, n)
}
