package hyperliquid

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/hyperliquid/internal/ratelimit"
)

// ErrTriggerNotArmed comes from [Client.Place] when the order stands or has
// filled, but its stop or take-profit does not.
var ErrTriggerNotArmed = errors.New("the order was placed, but its trigger is not armed")

// The limit prices of an order without one: from the mid, and from a trigger price.
var marketSlippage, triggerSlippage = bridle.Percent(1), bridle.Percent(10)

// PlacedOrder is the result of [Client.Place].
type PlacedOrder struct {
	bridle.OrderState
	// Stop and TakeProfit are the states of its triggers, if it has them.
	Stop, TakeProfit bridle.OrderState
	// Expires is the action's deadline, for [Client.Lookup].
	Expires time.Time
}

// Place sends one order with its stop and take-profit, without a gate: no limit
// applies, nothing is logged, and no stop is repaired. It rounds the size down and
// prices to no worse than given. An order without a Price is immediate, and limited
// to 1% past the mid. Reason is optional, and ClientID is refused, since only a gate
// can make a retry safe.
//
// Unlike [Client.Send], it returns a rejected order as an error that matches
// [bridle.ErrRejected]. After [bridle.ErrOutcomeUnknown], pass the result's Ref
// and Expires to [Client.Lookup]. The triggers are armed only once the order has
// filled completely; if one is rejected, or the order ends partly filled, the result
// comes with [ErrTriggerNotArmed].
func (c *Client) Place(ctx context.Context, order bridle.Order) (PlacedOrder, error) {
	action, err := c.buildAction(ctx, &order)
	if err != nil {
		return PlacedOrder{}, wrapNotPlaced("order", err)
	}
	if order.Leverage > 0 {
		err := c.SetLeverage(ctx, order.Symbol, bridle.Leverage{Multiple: order.Leverage, Isolated: order.Isolated})
		if errors.Is(err, bridle.ErrOutcomeUnknown) {
			err = wrapNotPlaced("order", errors.New(err.Error())) // only the leverage is unknown
		}
		if err != nil {
			return PlacedOrder{}, err
		}
	}
	action.Expires = c.Now().Add(defaultExpiry)
	placed := PlacedOrder{OrderState: bridle.OrderState{Ticket: action.Tickets[0]}, Expires: action.Expires}
	states, err := c.Send(ctx, action)
	if err != nil {
		return placed, err
	}
	placed.OrderState = states[0]
	if placed.Status == bridle.Rejected {
		return placed, placed.Rejection
	}
	for _, trigger := range states[1:] {
		if trigger.Kind == bridle.StopLoss {
			placed.Stop = trigger
		} else {
			placed.TakeProfit = trigger
		}
		if trigger.Status == bridle.Rejected {
			err = fmt.Errorf("hyperliquid: %w: %s: %s", ErrTriggerNotArmed, trigger.Kind, trigger.Rejection.Message)
		} else if placed.Status.Ended() && placed.Filled.LessThan(placed.Size) {
			err = fmt.Errorf("hyperliquid: %w: only %s of %s filled", ErrTriggerNotArmed, placed.Filled, placed.Size)
		}
	}
	return placed, err
}

func (c *Client) buildAction(ctx context.Context, order *bridle.Order) (action bridle.Action, err error) {
	order.Reason = cmp.Or(order.Reason, "none")
	switch err := order.Validate(); {
	case err != nil:
		return action, err
	case order.ClientID != "":
		return action, bridle.Refuse(bridle.InvalidOrder, "ClientID needs a gate: the exchange may fill a repeated order twice")
	case !bridle.IsSet(order.Size) && !bridle.IsSet(order.SizeUSD):
		return action, bridle.Refuse(bridle.InvalidOrder, "Size or SizeUSD is required")
	}
	priority := ratelimit.Prices
	if order.ReduceOnly {
		priority = ratelimit.State
	}
	market, err := c.resolveMarket(ctx, priority, order.Symbol)
	if err != nil {
		return action, err
	}
	ticket := bridle.Ticket{
		Ref: randomRef(), Symbol: market.Symbol, Side: order.Side, ReduceOnly: order.ReduceOnly,
		Price: market.RoundPrice(order.Price, order.Side), TimeInForce: cmp.Or(order.TimeInForce, bridle.GoodTillCancel),
	}
	// A marketable order fills near the mid whatever its limit, so the book values it.
	reference := ticket.Price
	hasTriggers := bridle.IsSet(order.Stop) || bridle.IsSet(order.TakeProfit)
	if !bridle.IsSet(order.Price) || bridle.IsSet(order.SizeUSD) || hasTriggers {
		mid, err := c.readMid(ctx, priority, market)
		if err != nil {
			return action, err
		}
		if !bridle.IsSet(order.Price) {
			ticket.Price, ticket.TimeInForce = market.Through(mid, marketSlippage, order.Side), cmp.Or(order.TimeInForce, bridle.Immediate)
		}
		reference = ticket.Price
		if order.Side.Beyond(reference, mid) {
			reference = mid
		}
	}
	ticket.Size = market.RoundSize(order.Size)
	if bridle.IsSet(order.SizeUSD) {
		ticket.Size = market.SizeFor(order.SizeUSD, reference)
	}
	action = bridle.Action{Tickets: []bridle.Ticket{ticket}, Bracket: hasTriggers, Urgent: order.ReduceOnly}
	return action, appendTriggers(&action, market, order, reference)
}

func (c *Client) readMid(ctx context.Context, priority ratelimit.Priority, market *asset) (decimal.Decimal, error) {
	book, err := c.readBook(ctx, priority, market)
	if err == nil && !book.Sound() {
		err = fmt.Errorf("the book of %s lacks a side or is crossed: give a Price and a Size", market.Symbol)
	}
	return book.Mid(), err
}

// appendTriggers adds the order's stop and take-profit. Each must be on its own side of
// entryPrice, since the exchange fires one that is not at once.
func appendTriggers(action *bridle.Action, market *asset, order *bridle.Order, entryPrice decimal.Decimal) error {
	exitSide := order.Side.Opposite()
	for _, trigger := range []struct {
		kind      bridle.Kind
		price     decimal.Decimal
		direction bridle.Side
	}{{bridle.StopLoss, order.Stop, exitSide}, {bridle.TakeProfit, order.TakeProfit, order.Side}} {
		if !bridle.IsSet(trigger.price) {
			continue
		}
		price := market.RoundPrice(trigger.price, exitSide)
		if !trigger.direction.Beyond(price, entryPrice) {
			return bridle.Refuse(bridle.InvalidOrder, "the %s at %s is on the wrong side of the entry price %s", trigger.kind, price, entryPrice)
		}
		action.Tickets = append(action.Tickets, bridle.Ticket{
			Ref: randomRef(), Symbol: market.Symbol, Side: exitSide, Kind: trigger.kind, ReduceOnly: true,
			Size: action.Tickets[0].Size, Trigger: price, Price: market.Through(price, triggerSlippage, exitSide),
		})
	}
	return nil
}

func randomRef() (ref bridle.Ref) {
	_, _ = rand.Read(ref[:]) // it cannot fail
	return ref
}
