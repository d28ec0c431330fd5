package matching

import (
	"errors"
	"fmt"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
)

const (
	// MaxOpenOrders is the order count from which triggers and reduce-only orders are rejected.
	MaxOpenOrders = 1000
	// maxRestingOrders is the order count from which every order that could rest is rejected.
	maxRestingOrders = 5000
)

var (
	bandLow  = exact.Of(bridle.Percent(20))
	bandHigh = exact.Of(bridle.Percent(180))
)

// rejection is the error and the status detail of a rejected order.
type rejection struct {
	rejection *bridle.Rejection
	detail    string
}

func newRejection(cause bridle.Cause, detail, message string) rejection {
	return rejection{&bridle.Rejection{Cause: cause, Message: message}, detail}
}

func noMatch() rejection {
	return newRejection(bridle.NoMatch, "iocCancelRejected", "Order could not immediately match against any resting orders.")
}

// Send runs an action whose tickets are in the given markets.
func (e *Engine) Send(a bridle.Action, markets []*bridle.Market) ([]bridle.OrderState, error) {
	if err := e.checkAction(a, markets); err != nil {
		return nil, err
	}
	orders := make([]*order, len(a.Tickets))
	for i, m := range markets {
		orders[i] = e.acceptTicket(a.Tickets[i], m)
		switch {
		case !a.Bracket:
			e.placeOrder(e.Ledger(m), orders[i])
		case i == len(markets)-1: // a bracket is in one market
			e.placeBracket(e.Ledger(m), orders[0], orders[1:])
		}
	}
	for _, m := range markets {
		e.checkMark(e.Ledger(m)) // a trigger that is already passed fires at once
	}
	states := make([]bridle.OrderState, len(orders))
	for i, o := range orders {
		states[i] = o.OrderState
	}
	return states, nil
}

// checkAction returns the error for which the exchange rejects a whole action.
func (e *Engine) checkAction(a bridle.Action, markets []*bridle.Market) error {
	switch {
	case len(a.Tickets) == 0:
		return &bridle.Rejection{Message: "Orders are empty."}
	case !a.Expires.IsZero() && e.now.After(a.Expires):
		return &bridle.Rejection{Cause: bridle.Expired, Message: "Action already expired"}
	}
	for i := range a.Tickets {
		t, l := &a.Tickets[i], e.Ledger(markets[i])
		if err := t.Validate(); err != nil {
			return err
		}
		if l.markTime.IsZero() {
			return fmt.Errorf("paper: %s has no price yet: %w", l.market.Symbol, bridle.ErrNotPlaced)
		}
		if t.Kind == bridle.LimitOrder && bridle.CheckAmount(t.Price) == nil && t.Price.IsPositive() &&
			(exact.Of(l.position.Mark).Mul(bandLow).Above(exact.Of(t.Price)) || exact.Of(t.Price).Above(exact.Of(l.position.Mark).Mul(bandHigh))) {
			return &bridle.Rejection{Cause: bridle.BadPrice, Message: "Order price cannot be more than 80% away from the reference price"}
		}
	}
	if a.Bracket {
		return e.checkBracket(a.Tickets, markets)
	}
	return nil
}

func (e *Engine) checkBracket(tickets []bridle.Ticket, markets []*bridle.Market) error {
	entry, children := &tickets[0], tickets[1:]
	switch {
	case entry.Kind != bridle.LimitOrder:
		return &bridle.Rejection{Message: "Main order cannot be trigger order."}
	case len(children) > 2 || len(children) == 2 && children[0].Kind == children[1].Kind:
		return &bridle.Rejection{Message: "An order can carry one stop loss and one take-profit."}
	}
	for i := range children {
		t := &children[i]
		if t.Kind == bridle.LimitOrder || !t.ReduceOnly || t.Side == entry.Side || markets[i+1] != markets[0] {
			return &bridle.Rejection{Message: "TP/SL orders must be reduce-only triggers on the other side of the main order."}
		}
		if err := markets[0].Validate(t, zero, zero); err != nil {
			return err
		}
	}
	return nil
}

// acceptTicket gives a ticket its id.
func (e *Engine) acceptTicket(t bridle.Ticket, m *bridle.Market) *order {
	e.lastOrderID++
	t.Symbol = m.Symbol
	// A number that is out of bounds must not stay in the records. Without it
	// the order is rejected all the same.
	for _, amount := range [...]*decimal.Decimal{&t.Size, &t.Price, &t.Trigger} {
		if bridle.CheckAmount(*amount) != nil {
			*amount = decimal.Decimal{}
		}
	}
	o := &order{builderFee: e.fees.builder}
	o.OrderState = bridle.OrderState{Ticket: t, ID: e.lastOrderID, Status: bridle.Dormant, Placed: e.now}
	e.working[o.ID] = o
	return o
}

func (e *Engine) placeBracket(l *Ledger, entry *order, children []*order) {
	for i, child := range children {
		child.Parent, entry.linkedIDs = entry.ID, append(entry.linkedIDs, child.ID)
		if len(children) == 2 {
			child.linkedIDs = []int64{children[1-i].ID}
		}
	}
	e.placeOrder(l, entry)
	for _, child := range children {
		if child.Status == bridle.Dormant {
			e.emitStatus(child, bridle.Dormant, "open")
		}
	}
}

func (e *Engine) placeOrder(l *Ledger, o *order) {
	if r := e.checkOrder(l, o); r.rejection != nil {
		e.rejectOrder(l, o, r)
		return
	}
	if o.isTrigger() {
		e.openOrder(l, o)
		return
	}
	e.fillAgainstBook(l, o, o.Price)
	switch {
	case l.fillableSize(o).IsZero() || o.TimeInForce == bridle.Immediate && o.Filled.IsPositive():
		e.endOrder(l, o, bridle.Filled, "filled")
	case o.TimeInForce == bridle.Immediate:
		e.rejectOrder(l, o, noMatch())
	default:
		e.openOrder(l, o)
		if o.ReduceOnly {
			e.trimReduceOnly(l, o)
		}
	}
	e.cancelStaleReduceOnly(l)
}

// checkOrder makes the exchange's checks on one order.
func (e *Engine) checkOrder(l *Ledger, o *order) rejection {
	var invalid *bridle.Rejection
	if errors.As(l.market.Validate(&o.Ticket, l.position.Mark, l.position.Size), &invalid) {
		return rejection{invalid, invalidDetail(invalid.Cause)}
	}
	others := len(e.working) - 1 - len(o.linkedIDs)
	switch {
	case l.market.Delisted:
		return newRejection("", "rejected", "Trading is halted.")
	case others >= MaxOpenOrders && (o.ReduceOnly || o.isTrigger() || len(o.linkedIDs) > 0), others >= maxRestingOrders && o.TimeInForce != bridle.Immediate:
		return newRejection("", "tooManyOpenOrdersRejected", "Too many open orders.")
	case o.ReduceOnly && !l.isReducedBy(o.Side):
		return newRejection(bridle.NothingToClose, "reduceOnlyRejected", "Reduce only order would increase position.")
	case o.isTrigger():
		return rejection{}
	}
	crosses := l.crosses(o)
	if crosses && o.TimeInForce == bridle.PostOnly {
		return newRejection(bridle.WouldCross, "badAloPxRejected",
			fmt.Sprintf("Post only order would have immediately matched, bbo was %s@%s.", BestPrice(l.book.Bids), BestPrice(l.book.Asks)))
	}
	if crosses {
		return e.checkMargin(l, o, l.position.Mark)
	}
	return e.checkMargin(l, o, o.Price)
}

func invalidDetail(cause bridle.Cause) string {
	switch cause { //nolint:exhaustive // the other causes have no status of their own
	case bridle.BadPrice:
		return "tickRejected"
	case bridle.BelowMinimum:
		return "minTradeNtlRejected"
	}
	return "rejected"
}

// crosses reports whether o crosses the book or one of the account's own orders.
func (l *Ledger) crosses(o *order) bool {
	if levels := l.book.Against(o.Side); len(levels) > 0 && !o.Side.Beyond(levels[0].Price, o.Price) {
		return true
	}
	own := l.restingOrders(o.Side.Opposite()).first()
	return own != nil && !o.Side.Beyond(own.Price, o.Price)
}

// trimReduceOnly cancels older resting reduce-only orders until those that are
// left, newest among them, fit the position.
func (e *Engine) trimReduceOnly(l *Ledger, newest *order) {
	resting := l.filterOrders(func(o *order) bool { return o.ReduceOnly && !o.isTrigger() })
	excess := l.position.Size.Abs().Neg()
	for _, o := range resting {
		excess = excess.Add(o.remaining())
	}
	for _, o := range resting {
		if o == newest || !excess.IsPositive() {
			return
		}
		excess = excess.Sub(o.remaining())
		e.cancelOrder(l, o, byReduceOnly)
	}
}

// BestPrice returns the price of the first level, or an unset value.
func BestPrice(levels []bridle.Level) (price decimal.Decimal) {
	if len(levels) > 0 {
		price = levels[0].Price
	}
	return price
}
