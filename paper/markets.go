package paper

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
)

// DefaultMarkets returns BTC, ETH, SOL, XRP, HYPE, DOGE and kPEPE with the lot
// sizes and margin tiers that Hyperliquid gave them in December 2025.
func DefaultMarkets() []bridle.Market {
	market := func(symbol string, decimals int32, leverage, millions, above int) bridle.Market {
		return bridle.Market{Symbol: symbol, SizeDecimals: decimals, MaxLeverage: leverage, Tiers: []bridle.MarginTier{
			{From: zero, MaxLeverage: leverage},
			{From: bridle.USD(millions * 1_000_000), MaxLeverage: above},
		}}
	}
	return []bridle.Market{
		market("BTC", 5, 40, 150, 20),
		market("ETH", 4, 25, 100, 15),
		market("SOL", 2, 20, 70, 10),
		market("XRP", 0, 20, 40, 10),
		market("HYPE", 2, 10, 20, 5),
		market("DOGE", 0, 10, 20, 5),
		market("kPEPE", 0, 10, 20, 5),
	}
}

// assumeMarket gives a symbol with no known rules a lot worth under $1 where its
// price allows, five significant digits at any price, and the lowest leverage that the exchange lists.
func assumeMarket(symbol string, price decimal.Decimal) bridle.Market {
	return bridle.Market{Symbol: symbol, SizeDecimals: min(max(exact.IntegerDigits(price), 0), 5), PriceDecimals: assumedPriceDecimals, MaxLeverage: 3}
}

const assumedPriceDecimals = 18

const maxSizeDecimals = 8

// catalog is a list of markets. It does not change once it is shared.
type catalog struct {
	list []*bridle.Market
	// byName has each market under its own spelling and, unless taken, in lower case.
	byName map[string]*bridle.Market
}

func newCatalog(markets []bridle.Market) (*catalog, error) {
	c := &catalog{byName: map[string]*bridle.Market{}}
	for _, m := range markets {
		if m.Spot {
			m.MaxLeverage = max(m.MaxLeverage, 1) // it trades as a perpetual with spot's ticks
		}
		switch known := c.byName[m.Symbol]; {
		case m.Symbol == "" || m.MaxLeverage < 1 || m.SizeDecimals < 0 || m.SizeDecimals > maxSizeDecimals:
			return c, fmt.Errorf("paper: market %q needs a Symbol, a MaxLeverage and SizeDecimals from 0 to 8", m.Symbol)
		case known != nil && known.Symbol == m.Symbol:
			return c, fmt.Errorf("paper: market %q is listed twice", m.Symbol)
		}
		if err := m.ValidateRules(); err != nil {
			return c, withPrefix(err)
		}
		c.add(m)
	}
	return c, nil
}

func (c *catalog) add(m bridle.Market) {
	m.Pool, m.Tiers = "", slices.Clone(m.Tiers) // a paper account has one collateral
	c.list = append(c.list, &m)
	c.byName[m.Symbol] = &m
	if lower := strings.ToLower(m.Symbol); c.byName[lower] == nil {
		c.byName[lower] = &m
	}
}

func (c *catalog) with(m bridle.Market) *catalog {
	next := &catalog{slices.Clone(c.list), maps.Clone(c.byName)}
	next.add(m)
	return next
}

func (c *catalog) find(symbol string) (*bridle.Market, error) {
	if m := c.byName[symbol]; m != nil {
		return m, nil
	}
	if m := c.byName[strings.ToLower(symbol)]; m != nil {
		return m, nil
	}
	return nil, &bridle.Rejection{Message: fmt.Sprintf("Unknown market %.40q.", symbol)}
}

func (c *catalog) markets() []bridle.Market {
	markets := make([]bridle.Market, len(c.list))
	for i, m := range c.list {
		markets[i] = *m
		markets[i].Tiers = slices.Clone(m.Tiers)
	}
	return markets
}
