package paper

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/paper/internal/matching"
)

// spotTakerFee is Hyperliquid's first tier for spot markets.
var spotTakerFee = bridle.Percent(0.07)

// consumedDepth is the size that swaps have taken from each side of the book of one time.
type consumedDepth struct {
	bookTime time.Time
	bySide   map[bridle.Side]decimal.Decimal
}

// updateSpot runs f with current prices for the pools that follow a market.
func (c *Client) updateSpot(ctx context.Context, f func(*matching.Engine) error) error {
	if _, err := c.prepare(ctx, c.listSpotMarkets()...); err != nil {
		return err
	}
	return c.updateAndFlush(f)
}

func (c *Client) listSpotMarkets() (symbols []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range c.spot.pools {
		if p.Market != "" {
			symbols = append(symbols, p.Market)
		}
	}
	return symbols
}

// findLedger returns the ledger of the pool's market, which must have a price.
func (p *pool) findLedger(e *matching.Engine) (*matching.Ledger, error) {
	for _, ledger := range e.Ledgers() {
		if strings.EqualFold(ledger.Market().Symbol, p.Market) && ledger.Mark().Price.IsPositive() {
			return ledger, nil
		}
	}
	return nil, noPriceError(p.Market)
}

// getCurrentPrice returns the USD price at which a holding is valued.
func (p *pool) getCurrentPrice(e *matching.Engine) (decimal.Decimal, error) {
	if p.Market == "" {
		return p.price(), nil
	}
	ledger, err := p.findLedger(e)
	if err != nil {
		return decimal.Decimal{}, err
	}
	return ledger.Mark().Price, nil
}

// computeQuote prices a swap of in. If the market's book is too thin, the quote's In is smaller.
func (p *pool) computeQuote(e *matching.Engine, side bridle.Side, in decimal.Decimal) (bridle.Quote, error) {
	if p.Market == "" {
		return p.quote(side, in), nil
	}
	ledger, err := p.findLedger(e)
	if err != nil {
		return bridle.Quote{}, err
	}
	book, price := ledger.Book(), ledger.Mark().Price
	if !book.Time.Equal(p.consumed.bookTime) {
		p.consumed = consumedDepth{book.Time, map[bridle.Side]decimal.Decimal{}}
	}
	afterFee := one.Sub(p.Fee)
	tokens, usd, isComplete := sweepLevels(book.Against(side), p.consumed.bySide[side], side, in.Mul(afterFee))
	if !tokens.IsPositive() {
		return bridle.Quote{}, &bridle.Rejection{Cause: bridle.NoMatch, Message: fmt.Sprintf("The book of %s has nothing to trade against.", book.Symbol)}
	}
	quote, spent, inDecimals := bridle.Quote{Token: p.Token, Side: side, In: in, Out: tokens, Price: price}, usd, int32(matching.USDDecimals)
	if side == bridle.Sell {
		quote.Out, spent, inDecimals = usd.RoundFloor(matching.USDDecimals), tokens, tokenDecimals
	}
	if !isComplete {
		quote.In = decimal.Min(in, spent.DivRound(afterFee, 2*tokenDecimals).RoundCeil(inDecimals))
	}
	valueAtPrice := tokens.Mul(price)
	quote.Impact = decimal.Max(zero, side.Signed(usd.Sub(valueAtPrice)).DivRound(valueAtPrice, 12))
	return quote, nil
}

// sweepLevels trades amount, in USD for a purchase and tokens for a sale, against what follows the first skippedSize of levels.
func sweepLevels(levels []bridle.Level, skippedSize decimal.Decimal, side bridle.Side, amount decimal.Decimal) (tokens, usd decimal.Decimal, isComplete bool) {
	for _, level := range levels {
		available := decimal.Max(zero, level.Size.Sub(skippedSize))
		skippedSize = decimal.Max(zero, skippedSize.Sub(level.Size))
		needed := amount.Sub(tokens)
		if side == bridle.Buy {
			needed, _ = amount.Sub(usd).QuoRem(level.Price, tokenDecimals)
		}
		size := decimal.Min(available, needed)
		tokens, usd = tokens.Add(size), usd.Add(size.Mul(level.Price))
		if size.Equal(needed) {
			return tokens, usd, true
		}
	}
	return tokens, usd, false
}

// applySwap moves the pool by a swap that changed the account's tokens and USD by these amounts.
func (p *pool) applySwap(side bridle.Side, tokens, usd decimal.Decimal) {
	p.balance = p.balance.Add(tokens)
	if p.Market == "" {
		p.Tokens, p.USD = p.Tokens.Sub(tokens), p.USD.Sub(usd)
	} else {
		p.consumed.bySide[side] = p.consumed.bySide[side].Add(tokens.Abs())
	}
}
