package hyperliquid_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/hyperliquid"
)

// The tests in this file decode each mainnet capture with the client, and compare
// every row with the capture as encoding/json reads it.

// node is a JSON value.
type node struct{ value any }

func parseNode(t testing.TB, text string) (n node) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	require.NoError(t, decoder.Decode(&n.value))
	return n
}

func (n node) at(keys ...string) node {
	for _, key := range keys {
		object, _ := n.value.(map[string]any)
		n = node{object[key]}
	}
	return n
}

func (n node) items() (items []node) {
	values, _ := n.value.([]any)
	for _, value := range values {
		items = append(items, node{value})
	}
	return items
}

func (n node) members() map[string]any {
	object, _ := n.value.(map[string]any)
	return object
}

func (n node) String() string { return fmt.Sprint(n.value) }

func (n node) encode() string {
	text, _ := json.Marshal(n.value) // it came from JSON
	return string(text)
}

// number is zero for a missing value.
func (n node) number() decimal.Decimal {
	if n.value == nil {
		return decimal.Zero
	}
	return num(n.String())
}

// formatFields joins the values at keys, with decimals in canonical form.
func (n node) formatFields(keys ...string) string {
	var values []any
	for _, key := range keys {
		var value any = n.at(key)
		if number, err := decimal.NewFromString(n.at(key).String()); err == nil {
			value = number
		}
		values = append(values, value)
	}
	return fmt.Sprintln(values...)
}

var sideLetters = map[bridle.Side]string{bridle.Buy: "B", bridle.Sell: "A"}

func assertFills(t testing.TB, rows []node, fills []hyperliquid.Fill) {
	var expected, actual []string
	for _, row := range rows {
		if row.at("fill").value != nil {
			row = row.at("fill")
		}
		expected = append(expected, row.formatFields("coin", "side", "sz", "px", "startPosition", "closedPnl", "fee", "feeToken", "oid", "time", "crossed"))
	}
	for _, f := range fills {
		actual = append(actual, fmt.Sprintln(f.Symbol, sideLetters[f.Side], f.Size, f.Price, f.StartPosition, f.ClosedPnL, f.Fee, f.FeeToken, f.OrderID, f.Time.UnixMilli(), f.Taker))
	}
	assert.ElementsMatch(t, expected, actual)
}

var orderKinds = map[string]bridle.Kind{
	"Stop Market": bridle.StopLoss, "Stop Limit": bridle.StopLoss, "Trailing Stop Market": bridle.StopLoss, "Take Profit Market": bridle.TakeProfit,
}

func assertOrder(t testing.TB, row node, o bridle.OrderState) {
	assert.Equal(t, row.formatFields("oid", "coin", "side", "limitPx", "timestamp"), fmt.Sprintln(o.ID, o.Symbol, sideLetters[o.Side], o.Price, o.Placed.UnixMilli()))
	assert.Equal(t, orderKinds[row.at("orderType").String()], o.Kind, o.ID)
	assert.Equal(t, row.at("orderType").String() == "Trailing Stop Market", o.Trailing, o.ID)
	assertDecimal(t, row.at("triggerPx").number().String(), o.Trigger, o.ID)
	assertDecimal(t, row.at("origSz").String(), o.Size, o.ID)
	assert.Equal(t, row.at("isPositionTpsl").value == true && o.Size.IsZero(), o.WholePosition, o.ID)
	if row.at("reduceOnly").value == true {
		assert.True(t, o.ReduceOnly && o.Filled.IsZero(), o.ID)
	} else {
		assertDecimal(t, o.Size.Sub(row.at("sz").number()).String(), o.Filled, o.ID)
	}
}

func assertState(t testing.TB, row node, state hyperliquid.State) {
	assertDecimal(t, row.at("marginSummary", "accountValue").String(), state.Value)
	assertDecimal(t, row.at("withdrawable").String(), state.Withdrawable)
	require.Len(t, state.Positions, len(row.at("assetPositions").items()))
	for i, item := range row.at("assetPositions").items() {
		expected, p := item.at("position"), state.Positions[i]
		assert.Equal(t, expected.formatFields("coin", "szi", "entryPx", "marginUsed"), fmt.Sprintln(p.Symbol, p.Size, p.Entry, p.Margin))
		assert.Equal(t, expected.at("leverage", "type").String() == "isolated", p.Leverage.Isolated)
		assertDecimal(t, expected.at("liquidationPx").number().String(), p.Liquidation)
		assert.InEpsilon(t, expected.at("positionValue").number().InexactFloat64(), p.Value().Abs().InexactFloat64(), 1e-8)
	}
}

func assertBook(t testing.TB, row node, book bridle.Book) {
	assert.Equal(t, row.formatFields("coin", "time"), fmt.Sprintln(book.Symbol, book.Time.UnixMilli()))
	for side, levels := range [][]bridle.Level{book.Bids, book.Asks} {
		var expected []node
		if best := row.at("bbo").items(); best != nil {
			expected = best[side : side+1]
		} else {
			expected = row.at("levels").items()[side].items()
		}
		require.Len(t, levels, len(expected))
		for i, level := range levels {
			assert.Equal(t, expected[i].formatFields("px", "sz", "n"), fmt.Sprintln(level.Price, level.Size, level.Orders))
		}
	}
}

func assertCandle(t testing.TB, row node, c bridle.Candle) {
	assert.Equal(t, row.formatFields("t", "o", "h", "l", "c", "v"), fmt.Sprintln(c.Time.UnixMilli(), c.Open, c.High, c.Low, c.Close, c.Volume))
}

// assertMeta opens a client on the dex that meta describes, and returns its markets.
func assertMeta(r recorded, meta node) []bridle.Market {
	s, universe := newStub(), meta.at("universe").items()
	dex, _, isHIP3 := strings.Cut(universe[0].at("name").String(), ":")
	s.set("perpDexs", recording(r, "captures/df/hip3/perp_dexs_mainnet.json"))
	s.on("meta", func(c call) string {
		if isHIP3 && c.Dex == "" {
			return `{"universe":[]}`
		}
		return meta.encode()
	})
	markets := try(s.open(r, func(c *hyperliquid.Config) {
		if isHIP3 {
			c.Dexes = []string{dex}
		}
	}).Markets(r.Context())).must(r)
	require.Len(r, markets, len(universe))
	for i, m := range markets {
		assert.Equal(r, universe[i].formatFields("name", "szDecimals", "maxLeverage"), fmt.Sprintln(m.Symbol, m.SizeDecimals, m.MaxLeverage))
		assert.Equal(r, universe[i].at("isDelisted").value == true, m.Delisted)
	}
	return markets
}

func assertSpotMeta(r recorded, meta node) {
	r.stub.set("spotMeta", meta.encode())
	markets := try(r.SpotMarkets(r.Context())).must(r)
	require.Len(r, markets, len(meta.at("universe").items()))
	for i, pair := range meta.at("universe").items() {
		assert.Equal(r, pair.at("name").String(), markets[i].Symbol)
		assertDecimal(r, pair.at("index").String(), bridle.Num(r.assetID(markets[i].Symbol)-10_000))
	}
}

type captureCheck struct {
	// patterns match the file's base name, and queryType is the read that it answers.
	patterns, queryType string
	check               func(r recorded, capture node)
}

// unusedCaptures answer reads that the client never makes.
var unusedCaptures = []string{"portfolio_unified", "perp_dex_limits_xyz_mainnet", "max_market_order_ntls_mainnet", "perps_at_open_interest_cap_mainnet"}

var captureChecks = []captureCheck{
	{"agents_*", "extraAgents", func(r recorded, capture node) {
		wallets := try(r.APIWallets(r.Context(), common.Address{})).must(r)
		require.Len(r, wallets, len(capture.items()))
		for i, w := range wallets {
			assert.Equal(r, capture.items()[i].formatFields("name", "address", "validUntil"), fmt.Sprintln(w.Name, strings.ToLower(w.Address.Hex()), w.Expires.UnixMilli()))
		}
	}},
	{"fees_* user_fees", "userFees", func(r recorded, capture node) {
		fees := try(r.Fees(r.Context())).must(r)
		assert.Equal(r, capture.formatFields("userCrossRate", "userAddRate", "userSpotCrossRate", "userSpotAddRate"), fmt.Sprintln(fees.Taker, fees.Maker, fees.SpotTaker, fees.SpotMaker))
	}},
	{"fills_* user_fills*", "userFillsByTime", func(r recorded, capture node) { assertFills(r, capture.items(), r.fills()) }},
	{"user_twap_*", "userTwapSliceFillsByTime", func(r recorded, capture node) { assertFills(r, capture.items(), r.fills()) }},
	{"ledger*", "userNonFundingLedgerUpdates", func(r recorded, capture node) {
		if byName := capture.members(); byName != nil { // one row of each kind
			capture = node{slices.Collect(maps.Values(byName))}
			r.stub.set("userNonFundingLedgerUpdates", capture.encode())
		}
		var expected, actual []string
		for _, row := range capture.items() {
			delta := row.at("delta")
			usd := node{cmp.Or(delta.at("usdc").value, delta.at("usdcValue").value, delta.at("netWithdrawnUsd").value)}
			expected = append(expected, fmt.Sprintln(row.at("time"), delta.at("type"), usd.number()))
		}
		for _, e := range collectRows(r.Ledger(r.Context(), epoch, time.Time{})).must(r) {
			actual = append(actual, fmt.Sprintln(e.Time.UnixMilli(), e.Type, e.USD))
		}
		assert.ElementsMatch(r, expected, actual)
	}},
	{"max_builder_fee_*", "maxBuilderFee", func(r recorded, _ node) {
		assertDecimal(r, "0", try(r.MaxBuilderFee(r.Context(), common.Address{}, common.Address{})).must(r))
	}},
	{"mode_builder_* mode_fresh_* mode_standard_*", "userAbstraction", func(r recorded, _ node) {
		assert.Equal(r, hyperliquid.Standard, try(r.Mode(r.Context())).must(r))
	}},
	{"mode_*", "userAbstraction", func(r recorded, _ node) { assert.Equal(r, hyperliquid.Unified, try(r.Mode(r.Context())).must(r)) }},
	{"perp_dexs_*", "perpDexs", func(r recorded, capture node) {
		symbol := capture.items()[1].at("name").String() + ":X"
		r.stub.set("meta", `{"universe":[{"name":"`+symbol+`","szDecimals":0,"maxLeverage":3}]}`)
		assert.Equal(r, 110_000, r.assetID(symbol))
	}},
	{"perp_s* perp_u* clearinghouse*", "clearinghouseState", func(r recorded, capture node) {
		assertState(r, capture, try(r.State(r.Context(), "")).must(r))
	}},
	{"mainnet-clearinghouse", "", func(r recorded, capture node) {
		stateCount := 0
		for name := range capture.members() {
			if state := capture.at(name); state.at("marginSummary").value != nil {
				r.stub.set("clearinghouseState", state.encode())
				assertState(r, state, try(r.State(r.Context(), "")).must(r))
				stateCount++
			}
		}
		assert.Positive(r, stateCount)
	}},
	{"rate_limit_*", "userRateLimit", func(r recorded, capture node) {
		limit := try(r.RateLimit(r.Context())).must(r)
		assert.Equal(r, capture.formatFields("nRequestsUsed", "nRequestsCap", "cumVlm"), fmt.Sprintln(limit.Used, limit.Cap, limit.Volume))
		assert.Equal(r, limit.Cap-limit.Used, limit.Left)
	}},
	{"referral_*", "referral", func(r recorded, capture node) {
		assertDecimal(r, capture.at("builderRewards").String(), try(r.BuilderRewards(r.Context(), common.Address{})).must(r))
	}},
	{"role_*", "userRole", func(r recorded, capture node) {
		owner, _ := cmp.Or(capture.at("data", "user").value, capture.at("data", "master").value).(string)
		assert.Equal(r, hyperliquid.Role{Kind: capture.at("role").String(), Owner: common.HexToAddress(owner)}, try(r.Role(r.Context(), common.Address{})).must(r))
	}},
	{"spot_meta_and_*", "", func(r recorded, capture node) { assertSpotMeta(r, capture.items()[0]) }},
	{"spot_meta_*", "", assertSpotMeta},
	{"spot_*", "", func(r recorded, capture node) {
		s := newStub()
		s.set("userAbstraction", `"unifiedAccount"`)
		s.set("spotClearinghouseState", r.reply)
		assertDecimal(r, capture.at("balances").items()[0].at("total").String(), try(s.open(r).Snapshot(r.Context(), time.Now())).must(r).Equity)
	}},
	{"exchange_status_*", "", func(r recorded, _ node) {
		r.stub.set("exchangeStatus", r.reply)
		offset := time.Since(time.UnixMilli(1798150388614)).Abs()
		assert.ErrorContains(r, try(hyperliquid.Open(r.Context(), r.stub.config(r))).err, fmt.Sprintf("clock is %dh", int(offset.Hours())))
	}},
	{"all_perp_metas_*", "", func(r recorded, capture node) {
		var markets []bridle.Market
		for _, meta := range capture.items() {
			markets = append(markets, assertMeta(r, meta)...)
		}
		ansem, _ := bridle.FindMarket(markets, "para:ANSEM")
		assertDecimal(r, "0.000675", ansem.TakerFee, "1.5 times the account's rate")
	}},
	{"meta_and_*", "metaAndAssetCtxs", func(r recorded, capture node) {
		meta, tickers := capture.items()[0], try(r.Tickers(r.Context())).must(r)
		for i, market := range assertMeta(r, meta) {
			ticker, isListed := tickers[market.Symbol]
			assert.Equal(r, !market.Delisted, isListed)
			if isListed {
				expected := capture.items()[1].items()[i].formatFields("markPx", "oraclePx", "funding", "openInterest")
				assert.Equal(r, expected, fmt.Sprintln(ticker.Mark, ticker.Oracle, ticker.FundingRate, ticker.OpenInterest))
			}
		}
	}},
	{"meta_*", "", func(r recorded, capture node) { assertMeta(r, capture) }},
	{"l2_book*", "l2Book", func(r recorded, capture node) { assertBook(r, capture, try(r.Book(r.Context(), "ETH")).must(r)) }},
	{"active_asset_data_*", "activeAssetData", func(r recorded, _ node) {
		assert.Equal(r, bridle.Leverage{Multiple: 20}, try(r.Leverage(r.Context(), "BTC")).must(r))
	}},
	{"funding_history_*", "fundingHistory", func(r recorded, capture node) {
		rates := try(r.FundingRates(r.Context(), "BTC", epoch, time.Time{})).must(r)
		for i, row := range capture.items() {
			assert.Equal(r, row.formatFields("time", "fundingRate"), fmt.Sprintln(rates[i].Time.UnixMilli(), rates[i].Rate))
		}
	}},
	{"user_funding_*", "userFunding", func(r recorded, capture node) {
		payments := collectRows(r.Funding(r.Context(), epoch, time.Time{})).must(r)
		for i, row := range capture.items() {
			assert.Equal(r, row.at("delta").formatFields("coin", "usdc", "fundingRate"), fmt.Sprintln(payments[i].Symbol, payments[i].Amount, payments[i].Rate))
		}
	}},
	{"all_mids*", "allMids", func(r recorded, capture node) {
		mids := try(r.Mids(r.Context())).must(r)
		for symbol := range capture.members() {
			assertDecimal(r, capture.at(symbol).String(), mids[symbol])
		}
	}},
	{"candle_*", "candleSnapshot", func(r recorded, capture node) {
		candles := try(r.Candles(r.Context(), "BTC", time.Hour, epoch, time.UnixMilli(2e12))).must(r)
		for i, row := range capture.items() {
			assertCandle(r, row, candles[i])
		}
	}},
	{"frontend*", "frontendOpenOrders", func(r recorded, capture node) {
		orders := try(r.OpenOrders(r.Context())).must(r)
		for _, row := range capture.items() {
			index := slices.IndexFunc(orders, func(o bridle.OrderState) bool { return fmt.Sprint(o.ID) == row.at("oid").String() })
			assertOrder(r, row, orders[index])
			isInactive := strings.HasSuffix(row.at("triggerCondition").String(), "best waiting")
			assert.Equal(r, isInactive, orders[index].Status == bridle.Dormant, row)
		}
	}},
	{"historical*", "historicalOrders", func(r recorded, capture node) {
		updates := try(r.OrderHistory(r.Context())).must(r)
		for _, row := range capture.items() {
			index := slices.IndexFunc(updates, func(u hyperliquid.OrderUpdate) bool {
				return fmt.Sprint(u.ID) == row.at("order", "oid").String() && u.Detail == row.at("status").String()
			})
			assertOrder(r, row.at("order"), updates[index].OrderState)
			assert.True(r, strings.HasSuffix(strings.ToLower(updates[index].Detail), string(updates[index].Status)))
		}
	}},
	{"order_status_unknown", "orderStatus", func(r recorded, _ node) { assert.Zero(r, r.order()) }},
	{"order_status_*", "orderStatus", func(r recorded, capture node) {
		assertOrder(r, capture.at("order", "order"), r.order().OrderState)
		assert.EqualValues(r, capture.at("order", "status").String(), r.order().Status)
	}},
	{"order_execution", "", func(r recorded, capture node) {
		// The last two are reduce-only orders that shrank by 10000 and by 186.35.
		for oid, expected := range map[string]string{"585000471462": "19.7784", "577148510333": "20000", "574372010549": "0"} {
			r.stub.set("orderStatus", capture.at(oid, "orderStatus").encode())
			r.stub.set("userFillsByTime", capture.at(oid, "fills").encode())
			assertDecimal(r, expected, try(r.Lookup(r.Context(), bridle.Ref{1}, time.Time{})).must(r).Filled, oid)
		}
	}},
	{"websocket_post", "", checkPostedReplies},
	{"mainnet testnet vault", "", checkFrames},
}

// checkPostedReplies serves the payloads of socket posts, which are HTTP replies, over HTTP.
func checkPostedReplies(r recorded, capture node) {
	target := bridle.OrderState{ID: 1, Ticket: entryAction().Tickets[0]}
	for _, post := range capture.items() {
		payload := post.at("response", "payload")
		r.stub.set("exchange", payload.encode())
		switch cmp.Or(post.at("request", "payload", "action", "type").value, payload.at("type").value) {
		case "l2Book":
			r.stub.set("l2Book", payload.at("data").encode())
			assertBook(r, payload.at("data"), try(r.Book(r.Context(), "ETH")).must(r))
		case "order":
			assert.EqualValues(r, 566563303535, send(r, r.Client, entryAction())[0].ID)
		case "cancel", "cancelByCloid":
			assert.Equal(r, []error{nil}, try(r.Cancel(r.Context(), []bridle.OrderState{target})).must(r))
		case "batchModify":
			assert.EqualValues(r, 566563303537, try(r.Modify(r.Context(), target, target.Ticket)).must(r).ID)
		}
	}
}

func checkFrames(r recorded, capture node) {
	for name := range capture.at("frames").members() {
		text := capture.at("frames", name).String()
		rows := try(r.Decode([]byte(text))).must(r)
		frame := parseNode(r, text)
		switch data := frame.at("data"); frame.at("channel").String() {
		case "l2Book", "bbo":
			assertBook(r, data, convertRows[bridle.Book](rows)[0])
		case "candle":
			assertCandle(r, data, convertRows[bridle.Candle](rows)[0])
		case "trades":
			require.Len(r, rows, len(data.items()))
			for i, trade := range convertRows[hyperliquid.Trade](rows) {
				assert.Equal(r, data.items()[i].formatFields("side", "px", "sz", "tid"), fmt.Sprintln(sideLetters[trade.Side], trade.Price, trade.Size, trade.ID))
			}
		case "activeAssetCtx":
			assertDecimal(r, data.at("ctx", "markPx").String(), convertRows[bridle.MarkEvent](rows)[0].Price)
		case "activeAssetData":
			assertDecimal(r, data.at("leverage", "value").String(), bridle.Num(convertRows[bridle.LeverageEvent](rows)[0].Leverage.Multiple))
		case "userFills", "userTwapSliceFills":
			assertFills(r, append(data.at("fills").items(), data.at("twapSliceFills").items()...), convertRows[hyperliquid.Fill](rows))
		case "orderUpdates":
			assertOrder(r, data.items()[0].at("order"), convertRows[hyperliquid.OrderUpdate](rows)[0].OrderState)
		case "userFundings":
			for i, row := range data.at("fundings").items() {
				assertDecimal(r, row.at("usdc").String(), convertRows[bridle.Funding](rows)[i].Amount)
			}
		case "clearinghouseState":
			assertState(r, data.at("clearinghouseState"), convertRows[hyperliquid.State](rows)[0])
		default:
			assert.Empty(r, rows, "%s is on a channel that gives no rows", name)
		}
	}
}

func convertRows[T any](rows []any) (converted []T) {
	for _, row := range rows {
		if value, matches := row.(T); matches {
			converted = append(converted, value)
		}
	}
	return converted
}

func TestEveryCaptureDecodesToItsValues(t *testing.T) {
	t.Parallel()
	for _, file := range append(recordings(t, "captures/*/*.json"), recordings(t, "captures/*/*/*.json")...) {
		name := strings.TrimSuffix(filepath.Base(file), ".json")
		if slices.Contains(unusedCaptures, name) {
			continue
		}
		t.Run(name, func(t *testing.T) {
			index := slices.IndexFunc(captureChecks, func(c captureCheck) bool {
				return slices.ContainsFunc(strings.Fields(c.patterns), func(pattern string) bool { return try(path.Match(pattern, name)).must(t) })
			})
			require.GreaterOrEqual(t, index, 0, "no check matches this capture")
			s, reply := newStub(), string(try(os.ReadFile(file)).must(t))
			client := s.open(t, withoutRateLimit)
			s.set(captureChecks[index].queryType, reply)
			captureChecks[index].check(recorded{t, client, s, reply}, parseNode(t, reply))
		})
	}
}
