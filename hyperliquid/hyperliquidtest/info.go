package hyperliquidtest

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
)

// The exchange's page sizes.
const (
	fillsPage  = 2000
	fillsKept  = 10_000
	ordersPage = 2000
	rowsPage   = 500
	// frontendOrdersLimit is the number of rows in a truncated frontendOpenOrders.
	frontendOrdersLimit = 100
)

// query is the body of a request to /info.
type query struct {
	Type, Dex, Coin string
	User, Builder   *common.Address
	OID             *wireOrderID
	span
	Req *struct {
		Coin, Interval string
		span
	}
}

// span is a range of milliseconds, both ends included.
type span struct{ StartTime, EndTime *int64 }

func (s span) end() int64 {
	if s.EndTime == nil {
		return math.MaxInt64
	}
	return *s.EndTime
}

// row is an item of a history.
type row struct {
	time time.Time
	wire object
}

func wireOf(r row) object { return r.wire }

// page returns the first rows within the span, at most size of them.
func (s span) page(rows []row, size int) []row {
	rows = filter(rows, func(r row) bool { return *s.StartTime <= r.time.UnixMilli() && r.time.UnixMilli() <= s.end() })
	return rows[:min(len(rows), size)]
}

func latest[T any](items []T, n int) []T { return items[max(0, len(items)-n):] }

func newestFirst(items list) list {
	slices.Reverse(items)
	return items
}

func (q *query) weight() int {
	switch q.Type {
	case "l2Book", "allMids", "clearinghouseState", "orderStatus", "spotClearinghouseState", "exchangeStatus":
		return 2
	case "userRole":
		return 60
	}
	return 20
}

// itemsPerWeight lists the reads that cost more the more they return.
var itemsPerWeight = map[string]int{
	"userFills": 20, "userFillsByTime": 20, "historicalOrders": 20, "fundingHistory": 20,
	"userTwapSliceFills": 20, "userTwapSliceFillsByTime": 20,
	"userFunding": 20, "userNonFundingLedgerUpdates": 20, "candleSnapshot": 60,
}

func (e *Exchange) read(q *query) (out reply, surcharge int) {
	if !slices.Contains(e.dexes, q.Dex) {
		return serverError, 0
	}
	var result any
	if q.User != nil {
		result = e.readAccount(q, e.accountOrEmpty(*q.User))
	} else {
		result = e.readMarket(q)
	}
	if failure, failed := result.(reply); failed {
		return failure, 0
	}
	if items, isList := result.(list); isList && itemsPerWeight[q.Type] > 0 {
		surcharge = len(items) / itemsPerWeight[q.Type]
	}
	return okReply(result), surcharge
}

func (e *Exchange) readMarket(q *query) any {
	m := e.coin(q.Coin)
	switch {
	case q.Type == "exchangeStatus":
		return object{"specialStatuses", nil, "time", e.now}
	case q.Type == "meta":
		return e.meta(q.Dex)
	case q.Type == "metaAndAssetCtxs":
		return list{e.meta(q.Dex), listOf(e.perps(q.Dex), e.assetContext)}
	case q.Type == "spotMeta":
		return e.spotMeta()
	case q.Type == "spotMetaAndAssetCtxs":
		return list{e.spotMeta(), listOf(e.pairs(), e.assetContext)}
	case q.Type == "perpDexs":
		return append(list{nil}, listOf(e.dexes[1:], wireDex)...)
	case q.Type == "allMids":
		return e.mids(q.Dex)
	case q.Type == "l2Book" && m == nil:
		return nil
	case q.Type == "l2Book":
		return wireBook(m.visiblePrices(e.now).book, m.Symbol, bookDepth)
	case q.Type == "fundingHistory" && q.StartTime != nil:
		if m == nil {
			return serverError
		}
		return listOf(q.page(m.fundings, rowsPage), wireOf)
	case q.Type == "candleSnapshot" && q.Req != nil && q.Req.StartTime != nil && intervals[q.Req.Interval] != 0:
		if m = e.coin(q.Req.Coin); m == nil {
			return serverError
		}
		return m.wireCandles(q.Req.Interval, *q.Req.StartTime, q.Req.end(), e.now)
	}
	return malformed
}

func (e *Exchange) readAccount(q *query, a *Account) any {
	switch ranged := q.StartTime != nil; {
	case q.Type == "clearinghouseState":
		return a.clearinghouseState(q.Dex)
	case q.Type == "spotClearinghouseState":
		return a.spotState()
	case q.Type == "userAbstraction":
		return a.mode()
	case q.Type == "openOrders":
		return newestFirst(listOf(a.openOrdersOn(q.Dex), (*order).basicFields))
	case q.Type == "frontendOpenOrders":
		return a.frontendOrders(q.Dex)
	case q.Type == "orderStatus" && q.OID != nil:
		if o := a.findOrder(*q.OID); o != nil && e.isInOrderHistory(o) {
			return object{"status", "order", "order", o.withStatus(o.detailedFields())}
		}
		return object{"status", "unknownOid"}
	case q.Type == "historicalOrders":
		return newestFirst(listOf(latest(filter(a.orders, e.isInOrderHistory), ordersPage), func(o *order) object { return o.withStatus(o.detailedFields()) }))
	case q.Type == "userFills":
		return newestFirst(listOf(latest(e.indexedRows(a.fillRows), fillsPage), wireOf))
	case q.Type == "userFillsByTime" && ranged:
		return listOf(q.page(latest(e.indexedRows(a.fillRows), fillsKept), fillsPage), wireOf)
	case q.Type == "userTwapSliceFills":
		return newestFirst(listOf(latest(e.indexedRows(a.twapRows), fillsPage), wireOf))
	case q.Type == "userTwapSliceFillsByTime" && ranged:
		return listOf(q.page(e.indexedRows(a.twapRows), fillsPage), wireOf)
	case q.Type == "userFunding" && ranged:
		return listOf(q.page(a.fundings, rowsPage), func(r row) object {
			return object{"time", r.time, "hash", hashOf(0), "delta", append(object{"type", "funding"}, r.wire...)}
		})
	case q.Type == "userNonFundingLedgerUpdates" && ranged:
		return listOf(q.page(a.ledger, rowsPage), wireOf)
	case q.Type == "activeAssetData":
		if m := e.coin(q.Coin); m != nil && !m.Spot {
			return a.assetData(m)
		}
		return serverError
	}
	return e.readProfile(q, a)
}

func (e *Exchange) isInOrderHistory(o *order) bool { return o.twapID == 0 && e.isIndexed(o.Placed) }

func (e *Exchange) readProfile(q *query, a *Account) any {
	switch {
	case q.Type == "userFees":
		return object{
			"dailyUserVlm", list{}, "userCrossRate", takerFee, "userAddRate", makerFee, "userSpotCrossRate", spotTakerFee,
			"userSpotAddRate", spotMakerFee, "activeReferralDiscount", zero, "activeStakingDiscount", object{"bpsOfMaxSupply", zero, "discount", zero},
			"feeSchedule", object{"cross", takerFee, "add", makerFee, "spotCross", spotTakerFee, "spotAdd", spotMakerFee},
		}
	case q.Type == "userRole":
		return e.role(a.Address)
	case q.Type == "extraAgents":
		return listOf(filterNamed(a.agents), func(g agent) object { return object{"name", g.name, "address", g.address, "validUntil", g.validUntil} })
	case q.Type == "maxBuilderFee" && q.Builder != nil:
		return a.builders[*q.Builder]
	case q.Type == "approvedBuilders":
		return append([]common.Address{}, slices.SortedFunc(maps.Keys(a.builders), common.Address.Cmp)...)
	case q.Type == "userRateLimit":
		return object{"cumVlm", a.volume, "nRequestsUsed", a.requests, "nRequestsCap", a.requestCap(), "nRequestsSurplus", 0}
	case q.Type == "referral":
		earned := zero
		for _, user := range e.accounts {
			earned = earned.Add(user.builderFees[a.Address])
		}
		state := object{"cumVlm", a.volume, "unclaimedRewards", earned, "claimedRewards", zero, "builderRewards", earned}
		return slices.Concat(object{"referredBy", nil}, state,
			object{"referrerState", object{"stage", "needToCreateCode"}, "rewardHistory", list{}, "tokenToState", list{list{0, state}}})
	}
	return malformed
}

func (e *Exchange) role(address common.Address) object {
	a := e.account(address)
	owner, _ := e.agent(address)
	switch {
	case a == nil && owner != nil:
		return object{"role", "agent", "data", object{"user", owner.Address}}
	case a == nil:
		return object{"role", "missing"}
	case a.config.Vault:
		return object{"role", "vault"}
	case a.config.Master != nil:
		return object{"role", "subAccount", "data", object{"master", a.config.Master.Address}}
	}
	return object{"role", "user"}
}

func (e *Exchange) meta(dex string) object {
	tables := list{}
	universe := listOf(e.perps(dex), func(m *market) object {
		// An id under 50 is itself the leverage of a single tier, and has no table.
		id, tiers := m.MaxLeverage, m.Tiers
		if len(tiers) == 0 {
			tiers = []bridle.MarginTier{{MaxLeverage: m.MaxLeverage}}
		}
		if len(tiers) > 1 || id >= 50 {
			id = 51 + len(tables)
			tables = append(tables, list{id, object{
				"description", fmt.Sprintf("tiered %dx", m.MaxLeverage),
				"marginTiers", listOf(tiers, func(t bridle.MarginTier) object { return object{"lowerBound", t.From, "maxLeverage", t.MaxLeverage} }),
			}})
		}
		return object{"szDecimals", m.SizeDecimals, "name", m.Symbol, "maxLeverage", m.MaxLeverage, "marginTableId", id}.
			with(m.OnlyIsolated, "onlyIsolated", true).with(m.OnlyIsolated, "marginMode", "noCross").with(m.Delisted, "isDelisted", true).
			with(dex != "", "deployerFeeScale", deployerFeeScale)
	})
	return object{"universe", universe, "marginTables", tables, "collateralToken", 0}
}

func wireDex(name string) object {
	return object{
		"name", name, "fullName", strings.ToUpper(name), "deployer", externalAddress, "oracleUpdater", nil, "feeRecipient", nil,
		"assetToStreamingOiCap", list{}, "subDeployers", list{}, "assetToFundingMultiplier", list{},
	}
}

func (e *Exchange) spotMeta() object {
	token := func(name string, sizeDecimals int32, index int) object {
		return object{
			"name", name, "szDecimals", sizeDecimals, "weiDecimals", tokenDecimals, "index", index, "tokenId", fmt.Sprintf("0x%032x", 0xf00d0000+index),
			"isCanonical", index <= 1, "evmContract", nil, "fullName", nil, "deployerTradingFeeShare", zero,
		}
	}
	return object{
		"universe", listOf(e.pairs(), func(m *market) object {
			return object{"tokens", list{m.tokenIndex, 0}, "name", m.Symbol, "index", m.asset - spotAssets, "isCanonical", m.asset == spotAssets}
		}),
		"tokens", append(list{token(usdc, tokenDecimals, 0)}, listOf(e.pairs(), func(m *market) object { return token(m.token, m.SizeDecimals, m.tokenIndex) })...),
	}
}

func (e *Exchange) mids(dex string) (mids object) {
	for _, m := range e.marketsWhere(func(m *market) bool { return m.dex == dex }) {
		mids = append(mids, m.Symbol, m.visiblePrices(e.now).mid())
	}
	return mids
}

func (e *Exchange) assetContext(m *market) object {
	p := m.visiblePrices(e.now)
	var mid, premium, impact any
	if len(p.book.Bids) > 0 && len(p.book.Asks) > 0 {
		mid, premium, impact = p.book.Mid(), zero, list{p.book.Bids[0].Price, p.book.Asks[0].Price}
	}
	shared := object{"prevDayPx", m.opening, "dayNtlVlm", zero, "markPx", p.mark, "midPx", mid, "dayBaseVlm", zero}
	if m.Spot {
		supply := decimal.New(1, 9)
		return append(shared, "circulatingSupply", supply, "coin", m.Symbol, "totalSupply", supply)
	}
	return append(shared, "funding", m.rate, "openInterest", zero, "premium", premium, "oraclePx", p.mark, "impactPxs", impact)
}

func wireBook(book bridle.Book, coin string, depth int) object {
	side := func(levels []bridle.Level) list { return listOf(levels[:min(len(levels), depth)], wireLevel) }
	return object{"coin", coin, "time", book.Time, "levels", list{side(book.Bids), side(book.Asks)}}
}

func wireLevel(l bridle.Level) object {
	return object{"px", l.Price, "sz", l.Size, "n", max(l.Orders, 1)}
}
