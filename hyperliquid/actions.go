package hyperliquid

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/hyperliquid/internal/ratelimit"
	"github.com/bridle-go/bridle/hyperliquid/internal/wire"
)

// Cancel cancels orders, each named by Symbol and ID, or by Ref if ID is zero. It
// returns an item for each: nil, or a [bridle.Rejection]. One whose cause is
// [bridle.NotOpen] may have filled. The client never rate limits a cancel, unless
// [bridle.WithReserve] restricts ctx.
// After an error some may have been cancelled, and it is safe to call again.
func (c *Client) Cancel(ctx context.Context, orders []bridle.OrderState) ([]error, error) {
	results := make([]error, len(orders))
	var byID, byRef []cancelRequest
	for i := range orders {
		o := &orders[i]
		market, err := c.resolveMarket(ctx, ratelimit.Reserve, o.Symbol)
		switch {
		case errors.Is(err, ErrUnknownMarket):
			results[i] = asRejection(err)
		case err != nil:
			return nil, wrapNotPlaced("cancel", err)
		case o.ID != 0:
			byID = append(byID, cancelRequest{o, market.id, &results[i]})
		case o.Ref != bridle.Ref{}:
			byRef = append(byRef, cancelRequest{o, market.id, &results[i]})
		default:
			results[i] = &bridle.Rejection{Message: "An order to cancel needs an ID or a Ref."}
		}
	}
	// The two kinds take a request each, and neither waits on the other's success.
	errID, errRef := c.sendCancels(ctx, "cancel", byID), c.sendCancels(ctx, "cancelByCloid", byRef)
	switch err := errors.Join(errID, errRef); {
	case err == nil:
		return results, nil
	case len(byID) > 0 && len(byRef) > 0:
		return nil, wrapOutcomeUnknown("cancel", errors.New(err.Error())) // unwrapped, it could claim that nothing was done
	default:
		return nil, err
	}
}

type cancelRequest struct {
	order  *bridle.OrderState
	asset  int64
	result *error
}

func (c *Client) sendCancels(ctx context.Context, kind string, cancels []cancelRequest) error {
	if len(cancels) == 0 {
		return nil
	}
	// A fast cancel has priority in the mempool. The exchange refuses it for a trigger, so each order must be known not to be one.
	isFast := !slices.ContainsFunc(cancels, func(x cancelRequest) bool {
		return x.order.Kind != bridle.LimitOrder || x.order.TimeInForce != bridle.PostOnly
	})
	e := wire.NewAction(kind, 1+wire.Count(isFast))
	e.Key("cancels").BeginArray(len(cancels))
	for _, x := range cancels {
		if e.BeginObject(2); x.order.ID != 0 {
			e.Key("a").PutInt(x.asset)
			e.Key("o").PutInt(x.order.ID)
		} else {
			e.Key("asset").PutInt(x.asset)
			e.Key("cloid").PutRef(x.order.Ref)
		}
	}
	if isFast {
		e.Key("f").PutBool(true)
	}
	statuses, err := c.sendAction(ctx, kind, ratelimit.Reserve, e, len(cancels), time.Time{})
	if err != nil {
		return err
	}
	if statuses, err = wire.ExpandStatuses(statuses, len(cancels)); err != nil {
		return wrapOutcomeUnknown(kind, err)
	}
	for i, s := range statuses {
		switch {
		case s.Object.Error != "":
			*cancels[i].result = wire.ParseRejection(s.Object.Error)
		case s.Word != "success":
			return wrapOutcomeUnknown(kind, fmt.Errorf("bad reply: status %d is none that is known: %.40q", i, s.Word))
		}
	}
	return nil
}

// Modify replaces a resting order, named as for [Client.Cancel], with a limit
// order that rests too. The exchange cancels and then places, so the new order has
// a new ID, and if it is rejected the old one may be gone. To move a trigger, send
// the new one and then cancel the old. Errors are as for [Client.Send].
func (c *Client) Modify(ctx context.Context, old bridle.OrderState, t bridle.Ticket) (none bridle.OrderState, err error) {
	const call = "batchModify"
	switch {
	case old.ID == 0 && old.Ref == bridle.Ref{}:
		return none, wrapNotPlaced(call, errors.New("the order to replace needs an ID or a Ref"))
	case t.Kind != bridle.LimitOrder || t.TimeInForce == bridle.Immediate:
		return none, wrapNotPlaced(call, errors.New("the replacement must be a Gtc or Alo limit order"))
	}
	a := bridle.Action{Tickets: []bridle.Ticket{t}}
	legs, err := c.prepareLegs(ctx, &a)
	if err != nil {
		return none, err
	}
	states, legs := initializeStates(&a, legs)
	if len(legs) == 0 {
		return states[0], nil
	}
	e := wire.NewAction(call, 1)
	e.Key("modifies").BeginArray(1)
	if e.BeginObject(2); old.ID != 0 {
		e.Key("oid").PutInt(old.ID)
	} else {
		e.Key("oid").PutRef(old.Ref)
	}
	e.Key("order").PutOrder(legs[0].asset.id, &states[0].Ticket)
	statuses, err := c.sendAction(ctx, call, ratelimit.Entry, e, 1, time.Time{})
	if err != nil {
		return none, err
	}
	if err := c.applyStatuses(legs, statuses); err != nil {
		return none, wrapOutcomeUnknown(call, err)
	}
	return states[0], nil
}

// sendCommand sends an action whose reply has no statuses to give.
func (c *Client) sendCommand(ctx context.Context, call string, priority ratelimit.Priority, e *wire.Encoder) error {
	statuses, err := c.sendAction(ctx, call, priority, e, 1, time.Time{})
	if len(statuses) > 0 && statuses[0].Object.Error != "" {
		return wire.ParseRejection(statuses[0].Object.Error)
	}
	return err
}

// SetLeverage changes a market's margin setting. With a position open, the
// exchange lets the multiple change but not the mode.
func (c *Client) SetLeverage(ctx context.Context, symbol string, l bridle.Leverage) error {
	const call = "updateLeverage"
	market, err := c.resolvePerp(ctx, ratelimit.Entry, symbol)
	if err != nil {
		return wrapNotPlaced(call, err)
	}
	if l.Multiple < 1 {
		return &bridle.Rejection{Message: fmt.Sprintf("Leverage must be from 1 to %d, not %d.", market.MaxLeverage, l.Multiple)}
	}
	e := wire.NewAction(call, 3)
	e.Key("asset").PutInt(market.id)
	e.Key("isCross").PutBool(!l.Isolated)
	e.Key("leverage").PutInt(int64(l.Multiple))
	return c.sendCommand(ctx, call, ratelimit.Entry, e)
}

// AddMargin moves usd, in whole millionths, into the margin of an isolated
// position. A negative amount takes margin out.
func (c *Client) AddMargin(ctx context.Context, symbol string, usd decimal.Decimal) error {
	const call = "updateIsolatedMargin"
	if err := bridle.CheckAmount(usd); err != nil {
		return wrapNotPlaced(call, fmt.Errorf("the amount %w", err))
	}
	millionths := usd.Shift(6)
	if millionths.IsZero() || !millionths.IsInteger() || !millionths.BigInt().IsInt64() {
		return wrapNotPlaced(call, fmt.Errorf("the amount must be a whole number of millionths other than 0, not %s", usd))
	}
	priority := actionPriority(usd.IsPositive()) // more margin is less risk
	market, err := c.resolvePerp(ctx, priority, symbol)
	if err != nil {
		return wrapNotPlaced(call, err)
	}
	e := wire.NewAction(call, 3)
	e.Key("asset").PutInt(market.id)
	e.Key("isBuy").PutBool(true)
	e.Key("ntli").PutInt(millionths.IntPart())
	return c.sendCommand(ctx, call, priority, e)
}

// ScheduleCancel has the exchange cancel every open order at a time 5 seconds or
// more ahead. The zero time clears the schedule. It removes stops too and closes
// nothing, so it leaves positions without a stop; nothing in Bridle calls it. The
// exchange refuses it until the account has traded $1,000,000.
func (c *Client) ScheduleCancel(ctx context.Context, at time.Time) error {
	const call = "scheduleCancel"
	e := wire.NewAction(call, wire.Count(!at.IsZero()))
	if !at.IsZero() {
		e.Key("time").PutInt(wire.Milliseconds(at))
	}
	return c.sendCommand(ctx, call, ratelimit.Reserve, e)
}

// Noop sends an action that does nothing, which proves that the exchange accepts
// the signer. It spends one request of the address's budget.
func (c *Client) Noop(ctx context.Context) error {
	return c.sendCommand(ctx, "noop", ratelimit.Entry, wire.NewAction("noop", 0))
}
