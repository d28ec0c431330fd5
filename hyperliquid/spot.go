package hyperliquid

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/hyperliquid/internal/ratelimit"
	"github.com/bridle-go/bridle/hyperliquid/internal/wire"
)

const (
	// chain is the Chain of a spot token, and the venue's name.
	chain = "hyperliquid"
	usdc  = 0 // its token index
)

type token struct {
	bridle.Token
	index, decimals int
	canonical       bool
	// isQuote is set if pairs are priced in the token, which makes it a dollar.
	isQuote bool
	// pair is where it is priced: against USDC if it can be. It is nil if it has none.
	pair *asset
}

type wireSpotMeta struct {
	Universe []struct {
		Name   string
		Tokens []int
		Index  *int64
	}
	Tokens []struct {
		Name, TokenID string
		SzDecimals    *int32
		Index         *int
		IsCanonical   bool
	}
}

// toListing goes by each index field, which is not the position in the list.
func (w *wireSpotMeta) toListing() (*listing, error) {
	var f wire.Fields
	f.Require("universe or tokens", w.Universe != nil && w.Tokens != nil)
	l := &listing{tokens: map[int]*token{}}
	for _, t := range w.Tokens {
		if f.Require("a token's index", t.Index != nil); f.Err != nil {
			return nil, f.Err
		}
		l.tokens[*t.Index] = &token{
			Token: bridle.Token{Symbol: f.Text("name", t.Name), Chain: chain, Address: strings.ToLower(f.Text("tokenId", t.TokenID))},
			index: *t.Index, decimals: int(f.SizeDecimals(t.SzDecimals)), canonical: t.IsCanonical, isQuote: *t.Index == usdc,
		}
	}
	for _, p := range w.Universe {
		if f.Require("a pair's index or tokens", p.Index != nil && *p.Index >= 0 && len(p.Tokens) == 2); f.Err != nil {
			return nil, f.Err
		}
		base, quote := l.tokens[p.Tokens[0]], l.tokens[p.Tokens[1]]
		if base == nil || quote == nil {
			continue // it cannot be traded, but must not keep the others from it
		}
		a := &asset{id: 10_000 + *p.Index, base: base, quote: quote, Market: bridle.Market{
			Symbol: f.Text("name", p.Name), SizeDecimals: int32(base.decimals), Spot: true,
		}}
		if quote.isQuote = true; base.pair == nil || quote.index == usdc {
			base.pair = a
		}
		l.assets = append(l.assets, a)
	}
	return l.index(), f.Err
}

// SpotMarket is a spot pair. Its Symbol, such as "@107", is what books, streams
// and tickets take.
type SpotMarket struct {
	bridle.Market
	Base, Quote bridle.Token
}

// SpotMarkets lists the spot pairs. The list may be a minute old.
func (c *Client) SpotMarkets(ctx context.Context) ([]SpotMarket, error) {
	l, err := c.getListing(ctx, ratelimit.History, spotList, marketsMaxAge)
	if err != nil {
		return nil, err
	}
	markets := make([]SpotMarket, len(l.assets))
	for i, a := range l.assets {
		markets[i] = SpotMarket{a.Market, a.base.Token, a.quote.Token}
		markets[i].TakerFee = c.spotFee(bridle.Sell)
	}
	return markets, nil
}

func (c *Client) spotFee(side bridle.Side) decimal.Decimal {
	fee := c.settings.Load().fees.SpotTaker
	if side == bridle.Sell && c.builder != nil {
		return fee.Add(builderRate(c.builder.spotFee))
	}
	return fee
}

// resolveSpotPair finds the USDC pair of a token. Anyone can list a token under a famous
// name, so a name alone will do only for those that the exchange calls canonical.
func (c *Client) resolveSpotPair(ctx context.Context, priority ratelimit.Priority, expected bridle.Token) (*asset, error) {
	if expected.Chain != "" && !strings.EqualFold(expected.Chain, chain) {
		return nil, fmt.Errorf("hyperliquid: %w: tokens of chain %.40q are not traded here", ErrUnknownMarket, expected.Chain)
	}
	var found []*token
	for _, age := range []time.Duration{anyAge, missingSymbolMaxAge} {
		l, err := c.getListing(ctx, priority, spotList, age)
		if err != nil {
			return nil, err
		}
		for _, t := range l.tokens {
			if strings.EqualFold(t.Address, expected.Address) || expected.Address == "" && strings.EqualFold(t.Symbol, expected.Symbol) {
				found = append(found, t)
			}
		}
		if len(found) > 0 {
			break
		}
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("hyperliquid: %w: no spot token is %.60q", ErrUnknownMarket, cmp.Or(expected.Address, expected.Symbol))
	}
	switch t := found[0]; {
	case len(found) > 1 || expected.Address == "" && !t.canonical:
		return nil, fmt.Errorf("hyperliquid: %w: anyone can name a spot token %q: check its token id and give that as the Address", ErrUnknownMarket, t.Symbol)
	case expected.Symbol != "" && !strings.EqualFold(expected.Symbol, t.Symbol):
		return nil, fmt.Errorf("hyperliquid: %w: spot token %s is %q, not %.40q", ErrUnknownMarket, t.Address, t.Symbol, expected.Symbol)
	case t.pair == nil || t.pair.quote.index != usdc:
		return nil, fmt.Errorf("hyperliquid: %w: spot token %q has no USDC pair", ErrUnknownMarket, t.Symbol)
	default:
		return t.pair, nil
	}
}

type balance struct{ total, locked, cost decimal.Decimal }

// readSpotBalances returns the spot balances by token index.
func (c *Client) readSpotBalances(ctx context.Context, priority ratelimit.Priority) (map[int]balance, error) {
	type reply struct {
		Balances []struct {
			Token                 *int
			Total, Hold, EntryNtl string
		}
	}
	return readAccountInfo(ctx, c, priority, wire.Query{Type: "spotClearinghouseState"}, func(w *reply) (map[int]balance, error) {
		var f wire.Fields
		f.Require("balances", w.Balances != nil)
		balances := map[int]balance{}
		for _, b := range w.Balances {
			if b.Token != nil { // an outcome has none, and is not USDC
				balances[*b.Token] = balance{f.Decimal("total", b.Total), f.OptionalDecimal("hold", b.Hold), f.OptionalDecimal("entryNtl", b.EntryNtl)}
			}
		}
		return balances, f.Err
	})
}

// Holdings lists the spot balances at their mid prices, except the collateral
// that a snapshot counts as equity. A token that has no price is left out if it
// was a gift, and is an error if it was bought.
func (c *Client) Holdings(ctx context.Context) ([]bridle.Holding, error) {
	balances, err := c.readSpotBalances(ctx, ratelimit.State)
	if err != nil {
		return nil, err
	}
	if c.settings.Load().mode != Standard {
		dexes, err := c.loadActiveDexes(ctx, ratelimit.State, anyAge)
		if err != nil {
			return nil, err
		}
		for _, l := range dexes {
			delete(balances, l.collateral)
		}
	}
	mids, err := c.readMids(ctx, ratelimit.State, mainDex)
	if err != nil {
		return nil, err
	}
	var holdings []bridle.Holding
	for _, index := range slices.Sorted(maps.Keys(balances)) {
		b := balances[index]
		if b.total.IsZero() {
			continue
		}
		l, err := c.getListing(ctx, ratelimit.State, spotList, anyAge)
		if err == nil && l.tokens[index] == nil {
			l, err = c.getListing(ctx, ratelimit.State, spotList, marketsMaxAge)
		}
		if err != nil {
			return nil, err
		}
		switch t := l.tokens[index]; {
		case t != nil && t.isQuote:
			holdings = append(holdings, bridle.Holding{Token: t.Token, Size: b.total, Price: one, Cash: true})
		case t != nil && t.pair != nil && mids[t.pair.Symbol].IsPositive():
			holdings = append(holdings, bridle.Holding{Token: t.Token, Size: b.total, Price: mids[t.pair.Symbol]})
		case b.cost.IsPositive():
			return nil, fmt.Errorf("hyperliquid: allMids: spot token %d is held but has no price", index)
		}
	}
	return holdings, nil
}
