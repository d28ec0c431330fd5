package hyperliquidtest

import (
	"cmp"
	"context"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
)

// This file has the order transitions that the matching engine does not model. Each
// replaces the engine's order with a new revision under the same oid.

// marketTriggerSlippage is how far past its trigger price a market trigger fills.
var marketTriggerSlippage = bridle.Percent(10)

// engineTicket returns the ticket of the order's current revision.
func (a *Account) engineTicket(o *order) bridle.Ticket {
	ticket := o.Ticket
	ticket.Ref = o.engineRef()
	switch {
	case o.fired:
		ticket.Kind, ticket.Trigger, ticket.WholePosition = bridle.LimitOrder, decimal.Decimal{}, false
		ticket.TimeInForce = bridle.GoodTillCancel
	case o.isTrigger() && o.market.Validate(&ticket, zero, zero) == nil:
		ticket.Price = a.firedLimit(o)
	}
	if o.revision > 0 {
		ticket.Size = o.remaining()
	}
	return ticket
}

// firedLimit returns the limit price that a trigger has once it fires.
func (a *Account) firedLimit(o *order) decimal.Decimal {
	if o.limitTrigger || a.ex.config.Behavior.KeepMarketTriggerLimit {
		return o.Price
	}
	return o.market.Through(o.Trigger, marketTriggerSlippage, o.Side)
}

// resubmit replaces the engine's order with one for the order's current terms.
func (a *Account) resubmit(o *order) {
	engine, previous := a.engineOf(o.market), o.engineRef()
	o.revision, o.filledEarlier, o.detached = o.revision+1, o.Filled, false
	target := bridle.OrderState{Ticket: bridle.Ticket{Symbol: o.Symbol, Ref: previous}}
	_, err := engine.Cancel(context.Background(), []bridle.OrderState{target})
	if err == nil {
		_, err = engine.Send(context.Background(), bridle.Action{Tickets: []bridle.Ticket{a.engineTicket(o)}})
	}
	if err != nil {
		o.detached = true
		a.cancel(o, "internalCancel")
	}
}

// outlivesEngineOrder reports whether o keeps working although the engine has
// ended its revision with status.
func (a *Account) outlivesEngineOrder(o *order, status bridle.Status) bool {
	switch {
	case !status.Ended() || o.cancelStatus != "":
		return false
	case o.Status == bridle.Dormant:
		return o.parent != nil && o.parent.wireStatus == "marginCanceled" && o.parent.Filled.IsPositive()
	case o.Status != bridle.Triggered || o.resting || status == bridle.Canceled:
		return false
	case !o.limitTrigger && a.ex.config.Behavior.CancelFiredRemainder:
		return false
	}
	return o.remaining().IsPositive() && (!o.ReduceOnly || a.reducibleSize(o).IsPositive())
}

// reducibleSize returns the size of the position that o would reduce.
func (a *Account) reducibleSize(o *order) decimal.Decimal {
	return decimal.Max(zero, o.Side.Signed(a.position(o.market).Size).Neg())
}

// markFired turns a trigger into the Gtc order that the exchange lists from then on.
func (a *Account) markFired(o *order, events []bridle.Event) {
	o.Price, o.Placed, o.tif, o.fired = a.firedLimit(o), a.ex.now, string(bridle.GoodTillCancel), true
	if !o.WholePosition {
		return
	}
	o.Size = a.reducibleSize(o)
	for _, event := range events {
		if fill, isFill := event.(bridle.FillEvent); isFill && fill.Ref == o.engineRef() {
			o.Size = fill.StartPosition.Abs()
			return
		}
	}
}

// advanceOrders applies at most one pending transition, and reports whether it did.
func (a *Account) advanceOrders() bool {
	for _, o := range a.orders {
		if !o.isWorking() {
			continue
		}
		switch {
		case o.siblingFilled():
			a.cancel(o, "siblingFilledCanceled")
		case o.trailing != nil && !o.fired && o.trailing.advance(o):
			a.resubmit(o)
		case o.detached && (o.trailing == nil || o.fired):
			o.resting = o.fired
			a.resubmit(o)
			if o.fired {
				o.wireStatus = "open"
				a.publish("orderUpdates", list{o.withStatus(o.basicFields())})
			}
		case !a.shrink(o):
			continue
		}
		return true
	}
	return false
}

func (o *order) siblingFilled() bool {
	return o.parent != nil && !o.fired &&
		findFirst(o.parent.children, func(sibling *order) bool { return sibling.Status == bridle.Filled }) != nil
}

// shrink lowers a reduce-only order's size to the position, and reports whether it did.
func (a *Account) shrink(o *order) bool {
	behavior, untriggered := &a.ex.config.Behavior, o.isTrigger() && !o.fired
	if !o.ReduceOnly || o.Status == bridle.Dormant || untriggered && (behavior.KeepTriggerSize || o.WholePosition) {
		return false
	}
	reducible := a.reducibleSize(o)
	if reducible.IsZero() || !o.remaining().GreaterThan(reducible) {
		return false
	}
	o.shrunk = o.shrunk.Add(o.remaining().Sub(reducible))
	a.resubmit(o)
	if behavior.PublishResize {
		a.publish("orderUpdates", list{o.withStatus(o.basicFields())})
	}
	return true
}

// trailingStop is the state of a native trailing stop.
type trailingStop struct {
	retracement, activation decimal.Decimal
	// best is the best mark since activation, and is unset until then.
	best decimal.Decimal
}

// advance moves o's trigger with the mark, and reports whether it moved.
func (t *trailingStop) advance(o *order) bool {
	mark, positionSide := o.market.mark, o.Side.Opposite()
	switch {
	case bridle.IsSet(t.best) && !positionSide.Beyond(mark, t.best):
		return false
	case !bridle.IsSet(t.best) && bridle.IsSet(t.activation) && positionSide.Beyond(t.activation, mark):
		return false
	}
	t.best = mark
	o.setTrailingTrigger(mark)
	return true
}

func (o *order) setTrailingTrigger(best decimal.Decimal) {
	o.Trigger = o.market.Through(best, o.trailing.retracement, o.Side)
	o.Price = o.market.Through(o.Trigger, marketTriggerSlippage, o.Side)
}

// TrailingStop describes a native trailing stop.
type TrailingStop struct {
	Symbol string
	Side   bridle.Side
	Size   decimal.Decimal
	// Retracement is the fraction by which the mark must fall back from its best.
	Retracement decimal.Decimal
	// Activation is the mark at which the stop starts to trail. Not set means at once.
	Activation decimal.Decimal
}

// PlaceTrailingStop places a reduce-only trailing stop, as the web app does.
func (a *Account) PlaceTrailingStop(stop TrailingStop) bridle.OrderState {
	defer a.ex.lockForUpdate()()
	m := a.ex.find("PlaceTrailingStop", stop.Symbol)
	if m == nil {
		return bridle.OrderState{}
	}
	if err := cmp.Or(checkPrice(stop.Size), checkPrice(stop.Retracement), bridle.CheckAmount(stop.Activation)); err != nil {
		a.ex.reportUsageError("PlaceTrailingStop: Size, Retracement or Activation: %w", err)
		return bridle.OrderState{}
	}
	o := a.newOrder(m, bridle.Ticket{Side: stop.Side, Kind: bridle.StopLoss, Size: stop.Size, ReduceOnly: true})
	o.trailing = &trailingStop{retracement: stop.Retracement, activation: stop.Activation}
	o.setTrailingTrigger(cmp.Or(stop.Activation, m.mark))
	o.Trigger, o.Trailing, o.detached = decimal.Decimal{}, true, true
	o.Status, o.wireStatus, o.updated = bridle.Dormant, "open", a.ex.now
	a.register(o)
	a.publish("orderUpdates", list{o.withStatus(o.basicFields())})
	a.ex.processEvents()
	return o.state()
}
