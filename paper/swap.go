package paper

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/paper/internal/accountfile"
	"github.com/bridle-go/bridle/paper/internal/matching"
)

const tokenDecimals = 18

// Pool is a constant-product market between a token on any chain and USD. The
// token's price is USD ÷ Tokens, and swaps move it. With a Market it is a spot
// order book instead.
type Pool struct {
	// Token needs a Symbol and a Chain.
	Token bridle.Token
	// Tokens and USD are the reserves. Both are required without a Market.
	Tokens, USD decimal.Decimal
	// Fee is the fraction of a swap's input that the pool keeps. Default: 0.3%,
	// or 0.07% with a Market.
	Fee decimal.Decimal
	// Market is a symbol of the account's prices. Swaps then take that market's book, and
	// holdings are valued at its mark. Name the perpetual itself for a spot market with no
	// basis, or a symbol with a recording of its own.
	Market string
}

func (p *Pool) validate() error {
	if p.Token.Symbol == "" || p.Token.Chain == "" {
		return errors.New("paper: a pool's Token needs a Symbol and a Chain")
	}
	name := "the " + p.Token.Symbol + " pool's "
	if p.Market != "" {
		if !p.Tokens.IsZero() || !p.USD.IsZero() {
			return fmt.Errorf("paper: give %sMarket or its reserves, not both", name)
		}
		return checkRange(name+"Fee", p.Fee, zero, bridle.Percent(10))
	}
	return cmp.Or(withPrefix(checkPositive(name+"Tokens", p.Tokens)), withPrefix(checkPositive(name+"USD", p.USD)),
		checkRange(name+"Fee", p.Fee, zero, bridle.Percent(10)))
}

func (p *Pool) price() decimal.Decimal { return p.USD.DivRound(p.Tokens, 2*tokenDecimals).Normalize() }

// quote prices a swap of in. The output is rounded down.
func (p *Pool) quote(side bridle.Side, in decimal.Decimal) bridle.Quote {
	from, to, decimals := p.USD, p.Tokens, int32(tokenDecimals)
	if side == bridle.Sell {
		from, to, decimals = p.Tokens, p.USD, matching.USDDecimals
	}
	net := in.Mul(one.Sub(p.Fee))
	out, _ := to.Mul(net).QuoRem(from.Add(net), decimals)
	// A buyer's mean price is (from+net)/from times the pool's, and a seller's from/(from+net).
	base := from
	if side == bridle.Sell {
		base = from.Add(net)
	}
	return bridle.Quote{Token: p.Token, Side: side, In: in, Out: out.Normalize(), Price: p.price(), Impact: net.DivRound(base, 12).Normalize()}
}

// pool is a Pool with the tokens that the account holds.
type pool struct {
	Pool
	balance  decimal.Decimal
	consumed consumedDepth
}

// spot is the account's pools and swaps.
type spot struct {
	pools        []*pool
	swaps        matching.History[accountfile.Swap]
	swapsEvicted time.Time
}

// sameAddress ignores letter case only in hex addresses, where it is a checksum.
func sameAddress(a, b string) bool {
	return a == b || strings.HasPrefix(a, "0x") && strings.EqualFold(a, b)
}

// matchesToken reports whether requested, which may be partial, describes t.
func matchesToken(requested, t bridle.Token) bool {
	if requested.Chain != "" && !strings.EqualFold(requested.Chain, t.Chain) {
		return false
	}
	if requested.Address != "" && t.Address != "" {
		return sameAddress(requested.Address, t.Address)
	}
	return strings.EqualFold(requested.Symbol, t.Symbol)
}

func (s *spot) poolOf(t bridle.Token) *pool {
	for _, p := range s.pools {
		if matchesToken(t, p.Token) && sameAddress(t.Address, p.Token.Address) {
			return p
		}
	}
	return nil
}

func (s *spot) setPool(p Pool) *pool {
	if p.Market != "" {
		p.Fee = cmp.Or(p.Fee, spotTakerFee)
	}
	p.Fee = cmp.Or(p.Fee, bridle.Percent(0.3))
	known := s.poolOf(p.Token)
	if known == nil {
		known = &pool{}
		s.pools = append(s.pools, known)
	}
	known.Pool = p
	return known
}

// find returns the one pool that a swap means.
func (s *spot) find(t bridle.Token, side bridle.Side, in decimal.Decimal) (*pool, error) {
	if side != bridle.Buy && side != bridle.Sell {
		return nil, &bridle.Rejection{Message: "Side must be buy or sell."}
	}
	if err := checkPositive("The amount", in); err != nil {
		return nil, &bridle.Rejection{Cause: bridle.BadSize, Message: err.Error() + "."}
	}
	var found *pool
	for _, p := range s.pools {
		if !matchesToken(t, p.Token) {
			continue
		}
		if found != nil {
			return nil, &bridle.Rejection{Cause: bridle.UnknownMarket, Message: fmt.Sprintf("Several pools trade %.40q: give its chain and address.", t.Symbol)}
		}
		found = p
	}
	if found == nil {
		return nil, &bridle.Rejection{Cause: bridle.UnknownMarket, Message: fmt.Sprintf("No pool trades %.70q on chain %.40q.", cmp.Or(t.Address, t.Symbol), t.Chain)}
	}
	return found, nil
}

// SetPool adds a pool, or replaces the reserves and fee of the token's pool,
// which is how its price moves. On a stepped venue the gate sees it at the next step.
func (c *Client) SetPool(p Pool) error {
	if err := p.validate(); err != nil {
		return err
	}
	return c.updateAndFlush(func(e *matching.Engine) error {
		c.spot.setPool(p)
		e.Emit(bridle.ResyncEvent{})
		e.MarkDirty()
		return nil
	})
}

// Quote implements [bridle.SwapVenue].
func (c *Client) Quote(ctx context.Context, token bridle.Token, side bridle.Side, in decimal.Decimal) (q bridle.Quote, err error) {
	err = c.updateSpot(ctx, func(e *matching.Engine) error {
		p, err := c.spot.find(token, side, in)
		if err == nil {
			q, err = p.computeQuote(e, side, in)
			q.Time = e.Now()
		}
		return err
	})
	return q, err
}

// Swap implements [bridle.SwapVenue]. Purchases are paid from the collateral of
// the perpetuals, and sales return to it.
func (c *Client) Swap(ctx context.Context, t bridle.SwapTicket) (bridle.SwapFill, error) {
	var fill bridle.SwapFill
	err := c.updateSpot(ctx, func(e *matching.Engine) (err error) {
		fill, err = c.spot.swap(e, &t)
		evicted, ok := c.spot.swaps.Add(accountfile.Swap{Ref: t.Ref, Time: e.Now(), In: fill.In, Out: fill.Out})
		if ok {
			c.spot.swapsEvicted = evicted.Time
		}
		return err
	})
	if err != nil {
		return bridle.SwapFill{}, classifyError(err, fill.In.IsPositive())
	}
	return fill, nil
}

func (s *spot) swap(e *matching.Engine, t *bridle.SwapTicket) (bridle.SwapFill, error) {
	p, err := s.find(t.Token, t.Side, t.In)
	if err != nil {
		return bridle.SwapFill{}, err
	}
	quote, err := p.computeQuote(e, t.Side, t.In)
	if err != nil {
		return bridle.SwapFill{}, err
	}
	in, out := quote.In, quote.Out
	switch {
	case !t.Expires.IsZero() && e.Now().After(t.Expires):
		return bridle.SwapFill{}, &bridle.Rejection{Cause: bridle.Expired, Message: "Action already expired"}
	case bridle.CheckAmount(t.MinOut) != nil:
		return bridle.SwapFill{}, &bridle.Rejection{Cause: bridle.BadSize, Message: "MinOut is out of range."}
	case t.Side == bridle.Buy && !e.CanWithdraw(in), t.Side == bridle.Sell && t.In.GreaterThan(p.balance):
		return bridle.SwapFill{}, matching.NoMargin("Insufficient balance for the swap.")
	case out.IsZero() || out.Mul(t.In).LessThan(t.MinOut.Mul(in)):
		return bridle.SwapFill{}, &bridle.Rejection{Cause: bridle.NoMatch, Message: fmt.Sprintf("The swap would return %s, which is too little.", out)}
	}
	tokens, usd := out, in.Neg()
	if t.Side == bridle.Sell {
		tokens, usd = in.Neg(), out
	}
	p.applySwap(t.Side, tokens, usd)
	e.Credit(usd)
	return bridle.SwapFill{In: in, Out: out}, nil
}

// LookupSwap implements [bridle.SwapVenue]. The account keeps its latest 10,000 swaps.
func (c *Client) LookupSwap(ctx context.Context, t bridle.SwapTicket) (fill bridle.SwapFill, err error) {
	err = c.updateCurrent(ctx, func(e *matching.Engine) error {
		for _, s := range slices.Backward(c.spot.swaps.Items()) {
			switch {
			case s.Ref != t.Ref:
			case s.In.IsZero():
				return fmt.Errorf("paper: swap %s was rejected: %w", t.Ref, bridle.ErrNotPlaced)
			default:
				fill = bridle.SwapFill{In: s.In, Out: s.Out}
				return nil
			}
		}
		return unknownRefError(t.Ref, t.Expires, e.Now(), c.spot.swapsEvicted)
	})
	return fill, err
}

// Holdings implements [bridle.SwapVenue]. Each token is valued at its pool's price.
func (c *Client) Holdings(ctx context.Context) (holdings []bridle.Holding, err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if symbols := c.listSpotMarkets(); len(symbols) > 0 {
		if _, err := c.prepare(ctx, symbols...); err != nil {
			return nil, err
		}
	}
	err = c.updateAndFlush(func(e *matching.Engine) error {
		for _, p := range c.spot.pools {
			if !p.balance.IsPositive() {
				continue
			}
			price, err := p.getCurrentPrice(e)
			if err != nil {
				return err
			}
			holdings = append(holdings, bridle.Holding{Token: p.Token, Size: p.balance, Price: price})
		}
		return nil
	})
	return holdings, err
}
