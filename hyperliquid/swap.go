package hyperliquid

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/hyperliquid/internal/ratelimit"
)

const swapDecimals = 18

// buyPriceTolerance is how far a purchase lets the price rise between reading the book and
// reaching it. All of In is spent only at that price, so more would buy less.
var buyPriceTolerance = decimal.New(1002, -3)

// Quote prices a spot swap by walking the token's USDC book: in is USD for a
// purchase and tokens for a sale. Name the token by its id, as the Address. If the
// book is too thin, the quote's In is the part that it can take. A sale
// leaves out the tokens that resting orders have locked.
func (c *Client) Quote(ctx context.Context, token bridle.Token, side bridle.Side, in decimal.Decimal) (bridle.Quote, error) {
	if err := checkSwap(side, in); err != nil {
		return bridle.Quote{}, fmt.Errorf("hyperliquid: quote: %w", err)
	}
	priority := ratelimit.Prices
	if side == bridle.Sell {
		priority = ratelimit.State // a sale is an exit
	}
	market, err := c.resolveSpotPair(ctx, priority, token)
	if err != nil {
		return bridle.Quote{}, err
	}
	if side == bridle.Sell {
		if in, err = c.limitToFreeBalance(ctx, market, in); err != nil {
			return bridle.Quote{}, err
		}
	}
	book, err := c.readBook(ctx, priority, market)
	if err != nil {
		return bridle.Quote{}, err
	}
	size, value, _, err := walkBook(market, &book, side, in)
	if err != nil {
		return bridle.Quote{}, fmt.Errorf("hyperliquid: quote: %w", err)
	}
	price := book.Against(side)[0].Price
	if book.Sound() {
		price = book.Mid()
	}
	fill, fair := c.deductSwapFee(side, size, value), size.Mul(price)
	return bridle.Quote{
		Token: market.base.Token, Side: side, Time: book.Time, In: fill.In, Out: fill.Out,
		Price: price, Impact: value.Sub(fair).Abs().DivRound(fair, 8),
	}, nil
}

// limitToFreeBalance lowers the size of a sale by the locked tokens that it would need.
// The exchange rejects the whole order otherwise.
func (c *Client) limitToFreeBalance(ctx context.Context, market *asset, size decimal.Decimal) (decimal.Decimal, error) {
	if c.account == "" {
		return size, nil
	}
	balances, err := c.readSpotBalances(ctx, ratelimit.State)
	b := balances[market.base.index]
	if err != nil || !b.locked.IsPositive() {
		return size, nil //nolint:nilerr // a failed read must not block an exit
	}
	free := b.total.Sub(b.locked)
	if !market.RoundSize(free).IsPositive() {
		return size, fmt.Errorf("hyperliquid: quote: %w: resting orders lock %s of the %s %s", bridle.NoMargin, b.locked, b.total, market.base.Symbol)
	}
	return decimal.Min(size, free), nil
}

// SpendsCollateral reports whether a spot purchase lowers the equity that margins
// perpetuals, as it does in every mode but [Standard].
func (c *Client) SpendsCollateral() bool { return c.settings.Load().mode != Standard }

func checkSwap(side bridle.Side, amounts ...decimal.Decimal) error {
	if side != bridle.Buy && side != bridle.Sell {
		return fmt.Errorf("the side must be buy or sell, not %.20q", side)
	}
	for _, amount := range amounts {
		if bridle.CheckAmount(amount) != nil || !amount.IsPositive() {
			return errors.New("an amount must be a finite number above 0")
		}
	}
	return nil
}

// walkBook returns the tokens and the USD that a swap of in trades on a book, and the
// last price that it reaches.
func walkBook(market *asset, book *bridle.Book, side bridle.Side, in decimal.Decimal) (size, value, deepest decimal.Decimal, err error) {
	if len(book.Bids) > 0 && len(book.Asks) > 0 && !book.Sound() {
		return size, value, deepest, fmt.Errorf("the book of %s is crossed", market.base.Symbol)
	}
	levels := book.Against(side)
	for _, level := range levels {
		requested := market.RoundSize(in.Sub(size))
		if side == bridle.Buy {
			requested = market.SizeFor(in.Sub(value), level.Price)
		}
		if !requested.IsPositive() {
			break
		}
		taken := decimal.Min(requested, level.Size)
		size, value, deepest = size.Add(taken), value.Add(taken.Mul(level.Price)), level.Price
	}
	switch {
	case len(levels) == 0:
		err = fmt.Errorf("the book of %s has nothing to %s against", market.base.Symbol, side)
	case !size.IsPositive():
		err = fmt.Errorf("%s is less than one lot of %s, which is %s tokens", in, market.base.Symbol, market.Lot())
	}
	return size, value, deepest, err
}

// deductSwapFee takes the account's fee from what a trade brings in.
func (c *Client) deductSwapFee(side bridle.Side, size, value decimal.Decimal) bridle.SwapFill {
	kept := one.Sub(c.spotFee(side))
	if side == bridle.Buy {
		return bridle.SwapFill{In: value, Out: size.Mul(kept)}
	}
	return bridle.SwapFill{In: size, Out: value.Mul(kept)}
}

// Swap trades a token against USDC with one immediate order, priced so that it
// keeps the ratio of MinOut to In after fees. It may fill in part. Errors are as
// for [Client.Send].
func (c *Client) Swap(ctx context.Context, t bridle.SwapTicket) (bridle.SwapFill, error) {
	ticket, err := c.buildSwapTicket(ctx, &t)
	if err != nil {
		return bridle.SwapFill{}, wrapNotPlaced("swap", err)
	}
	sent := c.Now()
	states, err := c.Send(ctx, bridle.Action{Tickets: []bridle.Ticket{ticket}, Expires: t.Expires, Urgent: t.Side == bridle.Sell})
	if err != nil {
		return bridle.SwapFill{}, err
	}
	order := &states[0]
	switch order.Status {
	case bridle.Rejected:
		return bridle.SwapFill{}, order.Rejection
	case bridle.Filled:
	default:
		return bridle.SwapFill{}, wrapOutcomeUnknown("swap", fmt.Errorf("the immediate order is %s", order.Status))
	}
	// Only the fills give the fee. They may lag, and the swap has happened anyway.
	bounded, stop := context.WithTimeout(ctx, time.Second)
	defer stop()
	if fill, err := c.sumSwapFills(bounded, order, sent.Add(-time.Second)); err == nil {
		return fill, nil
	}
	return c.deductSwapFee(t.Side, order.Filled, order.Filled.Mul(order.AvgPrice)), nil
}

func (c *Client) buildSwapTicket(ctx context.Context, t *bridle.SwapTicket) (none bridle.Ticket, err error) {
	if err := checkSwap(t.Side, t.In, t.MinOut); err != nil {
		return none, err
	}
	market, err := c.resolveSpotPair(ctx, actionPriority(t.Side == bridle.Sell), t.Token)
	if err != nil {
		return none, err
	}
	ticket := bridle.Ticket{Ref: t.Ref, Symbol: market.Symbol, Side: t.Side, TimeInForce: bridle.Immediate}
	net := t.In.Mul(one.Sub(c.spotFee(t.Side)))
	if t.Side == bridle.Sell {
		ticket.Size, ticket.Price = market.RoundSize(t.In), market.RoundPrice(t.MinOut.DivRound(net, swapDecimals), t.Side)
		return ticket, nil
	}
	// An order is sized in tokens, so what In buys depends on the book.
	book, err := c.readBook(ctx, ratelimit.Entry, market)
	if err != nil {
		return none, err
	}
	_, _, deepest, err := walkBook(market, &book, t.Side, t.In)
	if err != nil {
		return none, err
	}
	worst := net.DivRound(t.MinOut, swapDecimals)
	ticket.Size = market.SizeFor(t.In, decimal.Min(worst, deepest.Mul(buyPriceTolerance)))
	// With coarse lots, leaving room must not cost a lot that MinOut counts on.
	if c.deductSwapFee(t.Side, ticket.Size, zero).Out.LessThan(t.MinOut) {
		ticket.Size = decimal.Max(ticket.Size, market.SizeFor(t.In, deepest))
	}
	if !ticket.Size.IsPositive() {
		return none, fmt.Errorf("%s USD buys less than one lot of %s", t.In, market.base.Symbol)
	}
	affordable, _ := t.In.QuoRem(ticket.Size, swapDecimals)
	ticket.Price = market.RoundPrice(decimal.Min(worst, affordable), t.Side)
	return ticket, nil
}

// sumSwapFills sums the fills of an order that has ended.
func (c *Client) sumSwapFills(ctx context.Context, order *bridle.OrderState, since time.Time) (bridle.SwapFill, error) {
	var size, value, fees decimal.Decimal
	for f, err := range c.iterateOrderFills(ctx, ratelimit.State, since) {
		if err != nil {
			return bridle.SwapFill{}, err
		}
		if f.OrderID == order.ID {
			size, value, fees = size.Add(f.Size), value.Add(f.Size.Mul(f.Price)), fees.Add(f.Fee)
		}
		if size.IsPositive() && size.Equal(order.Filled) {
			if order.Side == bridle.Buy {
				return bridle.SwapFill{In: value, Out: size.Sub(fees)}, nil
			}
			return bridle.SwapFill{In: size, Out: value.Sub(fees)}, nil
		}
	}
	return bridle.SwapFill{}, fmt.Errorf("the order filled %s, but its fills come to %s so far", order.Filled, size)
}

// LookupSwap settles a swap whose reply was lost, as [Client.Lookup] does an
// order. A swap that traded nothing matches [bridle.ErrNotPlaced].
func (c *Client) LookupSwap(ctx context.Context, t bridle.SwapTicket) (bridle.SwapFill, error) {
	order, err := c.Lookup(ctx, t.Ref, t.Expires)
	switch {
	case err != nil:
		return bridle.SwapFill{}, err
	case !order.Status.Ended():
		return bridle.SwapFill{}, wrapOutcomeUnknown("swap", fmt.Errorf("the immediate order is %s", order.Status))
	case order.Filled.IsZero():
		return bridle.SwapFill{}, wrapNotPlaced("swap", fmt.Errorf("its order was %s", order.Status))
	}
	fill, err := c.sumSwapFills(ctx, &order, cmp.Or(order.Placed, t.Expires.Add(-orderStatusRetention)))
	if err != nil {
		return bridle.SwapFill{}, wrapOutcomeUnknown("swap", err)
	}
	return fill, nil
}
