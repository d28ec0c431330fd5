package hyperliquidtest

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/paper"
)

// Market is a listing.
type Market struct {
	// Symbol is "BTC" for a main perpetual, "xyz:TSLA" for one on a HIP-3 dex, or
	// "HYPE/USDC" for a spot pair. Methods also take a pair's wire name, as "@107".
	Symbol       string
	SizeDecimals int32
	// MaxLeverage is required on a perpetual. Tiers may be empty.
	MaxLeverage int
	Tiers       []bridle.MarginTier
	// Price is the opening price, in USD.
	Price                  decimal.Decimal
	OnlyIsolated, Delisted bool
}

// DefaultMarkets returns SOL at 100, MATIC (delisted), kPEPE at 0.01, BTC at
// 100,000, ETH at 2,000, HYPE at 40, xyz:XYZ100 at 25,000 (isolated only), xyz:TSLA
// at 400, and the pairs PURR/USDC at 0.2 and HYPE/USDC (@107) at 40.
func DefaultMarkets() []Market {
	tiers := func(first int, from int64, second int) []bridle.MarginTier {
		return []bridle.MarginTier{{From: bridle.USD(0), MaxLeverage: first}, {From: bridle.USD(from), MaxLeverage: second}}
	}
	return []Market{
		{Symbol: "SOL", SizeDecimals: 2, MaxLeverage: 20, Tiers: tiers(20, 70e6, 10), Price: bridle.USD(100)},
		{Symbol: "MATIC", SizeDecimals: 1, MaxLeverage: 20, Price: bridle.USD(0.4), Delisted: true},
		{Symbol: "kPEPE", MaxLeverage: 10, Price: bridle.USD(0.01)},
		{Symbol: "BTC", SizeDecimals: 5, MaxLeverage: 40, Tiers: tiers(40, 150e6, 20), Price: bridle.USD(100_000)},
		{Symbol: "ETH", SizeDecimals: 4, MaxLeverage: 25, Tiers: tiers(25, 100e6, 15), Price: bridle.USD(2000)},
		{Symbol: "HYPE", SizeDecimals: 2, MaxLeverage: 10, Price: bridle.USD(40)},
		{Symbol: "xyz:XYZ100", SizeDecimals: 4, MaxLeverage: 25, Price: bridle.USD(25_000), OnlyIsolated: true},
		{Symbol: "xyz:TSLA", SizeDecimals: 3, MaxLeverage: 10, Price: bridle.USD(400)},
		{Symbol: "PURR/USDC", Price: bridle.USD(0.2)},
		{Symbol: "HYPE/USDC", SizeDecimals: 2, Price: bridle.USD(40)},
	}
}

const (
	bookDepth  = 20
	spotAssets = 10_000
	usdc       = "USDC"
)

type market struct {
	// Market has the wire name as its Symbol.
	bridle.Market
	listedAs string
	asset    uint32
	dex      string
	// token is a spot pair's base, with its index field.
	token      string
	tokenIndex int

	prices
	frozen  *prices
	opening decimal.Decimal
	candles []bridle.Candle
	// hasRecordedCandles is true if a playback provides the candles, so that prices do not.
	hasRecordedCandles bool
	rate               decimal.Decimal
	fundings           []row
}

type prices struct {
	book bridle.Book
	mark decimal.Decimal
}

// visiblePrices returns the prices that reads and feeds give.
func (m *market) visiblePrices(now time.Time) prices {
	if m.frozen != nil {
		return *m.frozen
	}
	p := m.prices
	p.book.Time = now
	return p
}

func (p prices) mid() decimal.Decimal {
	if mid := p.book.Mid(); mid.IsPositive() {
		return mid
	}
	return p.mark
}

// listMarkets numbers the markets as the exchange does.
func (e *Exchange) listMarkets(listings []Market) error {
	if len(listings) == 0 {
		listings = DefaultMarkets()
	}
	e.dexes = []string{""}
	var rules []bridle.Market
	for _, l := range listings {
		token, spot := strings.CutSuffix(l.Symbol, "/"+usdc)
		switch {
		case l.Symbol == "" || e.lookUp(l.Symbol) != nil:
			return fmt.Errorf("market %q needs a Symbol of its own", l.Symbol)
		case checkPrice(l.Price) != nil || !spot && l.MaxLeverage < 1 || l.SizeDecimals < 0 || l.SizeDecimals > 6:
			return fmt.Errorf("market %s needs a Price and a MaxLeverage above 0, and SizeDecimals from 0 to 6", l.Symbol)
		}
		m := &market{listedAs: l.Symbol, opening: l.Price, rate: decimal.New(125, -7), Market: bridle.Market{
			Symbol: l.Symbol, SizeDecimals: l.SizeDecimals, MaxLeverage: l.MaxLeverage, Tiers: slices.Clone(l.Tiers),
			Spot: spot, OnlyIsolated: l.OnlyIsolated, Delisted: l.Delisted,
		}}
		if spot {
			e.numberPair(m, token)
		} else {
			e.numberPerp(m)
		}
		if m.mark, m.book.Symbol = l.Price, m.Symbol; !l.Delisted {
			m.book = m.bookAround(l.Price)
		}
		e.markets, rules = append(e.markets, m), append(rules, m.Market)
	}
	e.prices = paper.NewManual(paper.ManualConfig{Markets: rules, Start: e.now})
	for _, m := range e.markets {
		e.prices.SetMarket(m.book, m.mark)
	}
	return e.prices.Err()
}

func (e *Exchange) numberPerp(m *market) {
	if dex, _, found := strings.Cut(m.Symbol, ":"); found {
		if !slices.Contains(e.dexes, dex) {
			e.dexes = append(e.dexes, dex)
		}
		m.dex, m.asset = dex, uint32(100_000+10_000*slices.Index(e.dexes, dex))
	}
	m.asset += uint32(len(e.perps(m.dex)))
}

// numberPair gives index fields that differ from positions in the list, as real ones do.
func (e *Exchange) numberPair(m *market, token string) {
	m.token, m.tokenIndex, m.asset = token, 1, spotAssets
	if token != "PURR" {
		n := len(e.marketsWhere(func(o *market) bool { return o.Spot && o.token != "PURR" }))
		m.Symbol, m.tokenIndex, m.asset = fmt.Sprint("@", 107+n), 150+n, uint32(spotAssets+107+n)
	}
}

func (e *Exchange) marketsWhere(keep func(*market) bool) []*market { return filter(e.markets, keep) }

func (e *Exchange) perps(dex string) []*market {
	return e.marketsWhere(func(m *market) bool { return !m.Spot && m.dex == dex })
}

func (e *Exchange) pairs() []*market { return e.marketsWhere(func(m *market) bool { return m.Spot }) }

// coin finds a market as the wire does, by its exact name.
func (e *Exchange) coin(name string) *market {
	return findFirst(e.markets, func(m *market) bool { return m.Symbol == name })
}

func (e *Exchange) asset(id uint32) *market {
	return findFirst(e.markets, func(m *market) bool { return m.asset == id })
}

func (e *Exchange) lookUp(symbol string) *market {
	return findFirst(e.markets, func(m *market) bool {
		return strings.EqualFold(m.Symbol, symbol) || strings.EqualFold(m.listedAs, symbol)
	})
}

// find is lookUp for the exported method named by caller.
func (e *Exchange) find(caller, symbol string) *market {
	m := e.lookUp(symbol)
	if m == nil {
		e.reportUsageError("%s: no market %q", caller, symbol)
	}
	return m
}

func findFirst[T any](items []*T, match func(*T) bool) *T {
	if i := slices.IndexFunc(items, match); i >= 0 {
		return items[i]
	}
	return nil
}

func filter[T any](items []T, keep func(T) bool) (kept []T) {
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

var zero = decimal.NewFromInt(0)
