package livecheck

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
)

// Prices, as multiples of the best bid or ask.
const (
	farBid    = 0.97
	nearBid   = 0.98
	farAsk    = 1.03
	crossAsk  = 1.002
	underFill = 0.99 // a resting entry's stop, as a multiple of its price
)

func (r *run) runTradingSteps(ctx context.Context) {
	r.runStep(ctx, "Nothing in the way", r.prepare)
	r.runStep(ctx, "Expired order", r.sendExpired)
	r.runStep(ctx, "Post-only order with a stop", r.placeResting)
	r.runStep(ctx, "Short order list", r.checkShortList)
	r.runStep(ctx, "Cancel", r.cancelResting)
	r.runStep(ctx, "Entry", r.enter)
	r.runStep(ctx, "Fill in history", r.checkHistoryLag)
	r.runStep(ctx, "Equity while open", r.readOpenAccount)
	r.runStep(ctx, "Stop placed", r.placeStop)
	r.runStep(ctx, "Stop moved", r.moveStop)
	r.runStep(ctx, "Stop beside other exits", r.checkStopBesideOtherExits)
	r.runStep(ctx, "Unrealized PnL in equity", r.checkUnrealizedPnL)
	r.runStep(ctx, "Oversized reduce-only order", r.checkOversizedExit)
	r.runStep(ctx, "Stop with a tight limit", r.checkStopLimit)
	r.runStep(ctx, "Partial close", r.sellPart)

	// A close that is under way, and the cleaning up, outlast the caller's context.
	detached, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTimeout)
	defer cancel()
	if r.positionSize.IsPositive() {
		r.forceStep(detached, "Close", r.closePosition)
	} else {
		r.runStep(ctx, "Close", r.closePosition)
	}
	r.runStep(ctx, "Stops after the close", r.cancelLeftoverStops)
	r.runStep(ctx, "Entry with a stop", r.enterProtected)
	r.runStep(ctx, "Stop fired", r.fireStop)

	if len(r.sent) == 0 {
		r.runStep(ctx, "Nothing left", r.cleanUp)
		return
	}
	detached, cancel = context.WithTimeout(context.WithoutCancel(ctx), cleanUpTimeout)
	defer cancel()
	r.forceStep(detached, "Nothing left", r.cleanUp)
}

func (r *run) prepare(ctx context.Context) (_ string, err error) {
	symbol := r.market.Symbol
	if r.before, err = r.client.Snapshot(ctx, r.client.Now()); err != nil {
		return "", err
	}
	if slices.ContainsFunc(r.before.Positions, func(p bridle.Position) bool { return p.Symbol == symbol }) ||
		slices.ContainsFunc(r.before.Orders, func(o bridle.OrderState) bool { return o.Symbol == symbol }) {
		return "", fmt.Errorf("the account has a position or an order in %s: choose another symbol", symbol)
	}
	bid, ask, err := r.readBestPrices(ctx)
	if err != nil {
		return "", err
	}
	// One size must clear the minimum at the lowest price used, and the cap at the
	// highest. A little room is left for the market to move.
	low, high := r.scalePrice(decimal.Min(bid, r.stream.latestMark()), farBid*underFill, bridle.Buy), r.scalePrice(ask, crossAsk, bridle.Buy)
	minSize := r.market.SizeFor(r.market.MinValue(), low).Add(r.market.Lot())
	maxSize := r.market.SizeFor(bridle.USD(MaxSizeUSD*0.99), high)
	if minSize.GreaterThan(maxSize) {
		return "", fmt.Errorf("the smallest order in %s is worth $%s, and the most is $%d: choose another symbol", symbol, minSize.Mul(high).StringFixed(2), MaxSizeUSD)
	}
	// One more lot lets a partial close leave a remainder.
	r.size = decimal.Min(maxSize, decimal.Max(minSize.Add(r.market.Lot()), r.market.SizeFor(r.SizeUSD, high)))
	return fmt.Sprintf("no position or order in %s; each order is for %s, about $%s", symbol, r.size, r.size.Mul(ask).StringFixed(2)), nil
}

// sendExpired posts the order itself, since the client would not send it.
func (r *run) sendExpired(ctx context.Context) (string, error) {
	bid, _, err := r.readBestPrices(ctx)
	if err != nil {
		return "", err
	}
	action := bridle.Action{Tickets: []bridle.Ticket{r.buy(r.scalePrice(bid, farBid, bridle.Buy), bridle.PostOnly)}, Expires: r.client.Now().Add(-time.Minute)}
	orders, err := r.track(&action)
	if err != nil {
		return "", err
	}
	body, err := r.client.Sign(ctx, action)
	if err != nil {
		return "", err
	}
	reply, err := r.replies.post(ctx, "exchange", body)
	if err != nil {
		return "", err
	}
	if !bytes.Contains(reply, []byte("already expired")) {
		return "", errors.New("the exchange does not answer that an order a minute past its deadline has expired")
	}
	if _, err := r.client.Lookup(ctx, orders[0].Ref, action.Expires); !errors.Is(err, bridle.ErrNotPlaced) {
		return "", errors.Join(errors.New("the order was turned down, but a lookup does not say that it was never placed"), err)
	}
	return "it is turned down, and a lookup says that it was never placed", nil
}

func (r *run) placeResting(ctx context.Context) (string, error) {
	bid, _, err := r.readBestPrices(ctx)
	if err != nil {
		return "", err
	}
	price := r.scalePrice(bid, farBid, bridle.Buy)
	orders, err := r.send(ctx, bridle.Open, r.buy(price, bridle.PostOnly), r.stopAt(r.size, r.scalePrice(price, underFill, bridle.Sell)))
	if err != nil {
		return "", err
	}
	r.entry, r.stop = orders[0], orders[1]
	if err := r.expectListed(ctx, listing{r.entry, bridle.Open}, listing{orders[1], bridle.Dormant}); err != nil {
		return "", err
	}
	return describe(&r.entry.Ticket) + " rests, and its stop is seen to wait", r.expectLookup(ctx, r.entry, bridle.Open)
}

func (r *run) cancelResting(ctx context.Context) (string, error) {
	if err := r.cancel(ctx, r.entry.OrderState); err != nil {
		return "", err
	}
	if err := r.expectListed(ctx); err != nil {
		return "", err
	}
	return "the order is gone, and its stop with it", r.expectLookup(ctx, r.entry, bridle.Canceled)
}

func (r *run) enter(ctx context.Context) (string, error) {
	_, ask, err := r.readBestPrices(ctx)
	if err != nil {
		return "", err
	}
	orders, err := r.send(ctx, bridle.Filled, r.buy(r.scalePrice(ask, crossAsk, bridle.Buy), bridle.Immediate))
	if err != nil {
		return "", err
	}
	r.entry, r.positionSize = orders[0], orders[0].Filled
	if err := r.expectLookup(ctx, r.entry, bridle.Filled); err != nil {
		return "", err
	}
	var fill bridle.Fill
	err = r.retryUntilTimeout(ctx, func() (err error) {
		fill, err = r.stream.fillOf(r.entry)
		return err
	})
	return fmt.Sprintf("bought %s at %s, and the stream gave the fill, with a fee of $%s", r.positionSize, r.entry.AvgPrice, fill.Fee), err
}

func (r *run) placeStop(ctx context.Context) (_ string, err error) {
	if r.stop, err = r.newStop(ctx, farBid); err != nil {
		return "", err
	}
	return describe(&r.stop.Ticket) + " is armed", r.expectListed(ctx, listing{r.stop, bridle.Open})
}

func (r *run) newStop(ctx context.Context, factor float64) (*order, error) {
	bid, _, err := r.readBestPrices(ctx)
	if err != nil {
		return nil, err
	}
	orders, err := r.send(ctx, bridle.Open, r.stopAt(r.positionSize, r.scalePrice(bid, factor, bridle.Sell)))
	if err != nil {
		return nil, err
	}
	return orders[0], nil
}

func (r *run) moveStop(ctx context.Context) (_ string, err error) {
	old := r.stop
	if r.stop, err = r.newStop(ctx, nearBid); err != nil {
		return "", err
	}
	if err := r.expectListed(ctx, listing{old, bridle.Open}, listing{r.stop, bridle.Open}); err != nil {
		return "", err
	}
	// The next step sees that the old one has gone.
	return describe(&r.stop.Ticket) + " stood beside the old one, which was then cancelled", r.cancel(ctx, old.OrderState)
}

// checkStopBesideOtherExits has exits add up to three times the position.
func (r *run) checkStopBesideOtherExits(ctx context.Context) (string, error) {
	bid, ask, err := r.readBestPrices(ctx)
	if err != nil {
		return "", err
	}
	limit, err := r.send(ctx, bridle.Open, r.sell(r.positionSize, r.scalePrice(ask, farAsk, bridle.Sell), bridle.PostOnly))
	if err != nil {
		return "", err
	}
	ticket := r.stopAt(decimal.Decimal{}, r.scalePrice(bid, farBid, bridle.Sell))
	ticket.WholePosition = true
	whole, err := r.send(ctx, bridle.Open, ticket)
	if err != nil {
		return "", err
	}
	if err := r.expectListed(ctx, listing{r.stop, bridle.Open}, listing{limit[0], bridle.Open}, listing{whole[0], bridle.Open}); err != nil {
		return "", err
	}
	return "it stays armed beside a reduce-only order and a whole-position stop", r.cancel(ctx, limit[0].OrderState)
}

func (r *run) cancelLeftoverStops(ctx context.Context) (string, error) {
	remaining, err := r.cancelAll(ctx, func(*bridle.OrderState) bool { return true })
	if err != nil {
		return "", err
	}
	if remaining == 0 {
		return "the exchange removed them by itself", nil
	}
	return fmt.Sprintf("the exchange left %d, which were cancelled, as a gate does", remaining), r.expectListed(ctx)
}

func (r *run) enterProtected(ctx context.Context) (string, error) {
	bid, ask, err := r.readBestPrices(ctx)
	if err != nil {
		return "", err
	}
	orders, err := r.send(ctx, bridle.Filled, r.buy(r.scalePrice(ask, crossAsk, bridle.Buy), bridle.Immediate), r.stopAt(r.size, r.scalePrice(bid, farBid, bridle.Sell)))
	if err != nil {
		return "", err
	}
	if r.positionSize = orders[0].Filled; r.positionSize.LessThan(r.size) {
		return "", inconclusiveError(fmt.Sprintf("only %s of %s filled, so the stop is not expected to arm", r.positionSize, r.size))
	}
	return fmt.Sprintf("bought %s in one request with its stop, which is armed", r.positionSize), r.expectListed(ctx, listing{orders[1], bridle.Open})
}

// fireStop closes the position with a stop that the mark has already passed.
func (r *run) fireStop(ctx context.Context) (string, error) {
	orders, err := r.place(ctx, r.stopAt(r.positionSize, r.scalePrice(r.stream.latestMark(), 1.01, bridle.Sell)))
	if errors.Is(err, bridle.ErrRejected) {
		return "", inconclusiveError(fmt.Sprintf("the exchange does not take a stop that the mark has passed (%v)", err))
	} else if err != nil {
		return "", err
	}
	if err := r.expectFlat(ctx); err != nil {
		return "", fmt.Errorf("a stop that the mark had passed did not close the position: %w", err)
	}
	var fill bridle.Fill
	err = r.retryUntilTimeout(ctx, func() (err error) {
		fill, err = r.stream.fillOf(orders[0])
		return err
	})
	if err != nil {
		return "", fmt.Errorf("the stop closed the position, but %w", err)
	}
	return fmt.Sprintf("it sold at %s, under its own order id", fill.Price), r.expectLookup(ctx, orders[0], bridle.Filled)
}
