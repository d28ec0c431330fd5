package core

import (
	"errors"
	"fmt"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/internal/ids"
	"github.com/bridle-go/bridle/risk/internal/orders"
)

// maxLookups bounds the lookups of one pass. A snapshot resolves more orders than that for less.
const maxLookups = 10

// Reply is the answer to a [Dispatch].
type Reply struct {
	Dispatch Dispatch
	// States answers an action, and Fill a swap.
	States []bridle.OrderState
	Fill   bridle.SwapFill
	Err    error

	// Unknown is set to the orders to look up, since the reply does not give their outcome.
	Unknown []*orders.Order
}

func (r *Reply) apply(m *Machine, now time.Time) {
	s, dispatch, err := m.account, &r.Dispatch, r.Err
	tickets := dispatch.Action.Tickets
	if err == nil && len(r.States) != len(tickets) {
		err = fmt.Errorf("the venue answered for %d of %d orders", len(r.States), len(tickets))
	}
	for _, request := range dispatch.requests {
		p := request.Progress()
		p.err = err
		p.reserved.EndSending()
	}
	first := dispatch.requests[0].Progress().reserved
	switch {
	case dispatch.Swap != nil:
		s.ApplySwapReply(first, r.Fill, err, now)
		m.effects.Replicate = true
	case dispatch.Spend != nil && (orders.IsDefiniteFailure(err) || errors.Is(err, bridle.ErrRefused)):
		s.Update(first, orders.RejectedState(err), orders.FromReply, now)
	case dispatch.Spend != nil:
		s.Update(first, &bridle.OrderState{Status: bridle.Filled, Filled: first.Size}, orders.FromReply, now)
	case err == nil:
		for i := range r.States {
			r.States[i].Ticket = tickets[i]
			s.ApplyOrderState(&r.States[i], orders.FromReply, now)
		}
	case orders.IsDefiniteFailure(err):
		for _, request := range dispatch.requests {
			s.Update(request.Progress().reserved, orders.RejectedState(err), orders.FromReply, now)
		}
	default:
		s.RequestSnapshot(now)
	}
	hasUnknown := false
	for _, request := range dispatch.requests {
		order := request.Progress().reserved
		if order.IsUnconfirmed() {
			hasUnknown = true
			s.Reindex(order, now)
		}
		m.effects.Reconcile = m.effects.Reconcile || s.Orders.LacksStop(order)
	}
	for i := 0; hasUnknown && i < min(len(dispatch.requests), maxLookups); i++ {
		r.Unknown = append(r.Unknown, dispatch.requests[i].Progress().reserved)
	}
}

// Lookup asks the venue for the outcome of Order. Neither Ref nor Swap is set if there is nothing to ask.
type Lookup struct {
	Order *orders.Order

	Ref     bridle.Ref
	Expires time.Time
	Swap    *bridle.SwapTicket
}

func (l *Lookup) start(m *Machine, now time.Time) {
	order := l.Order
	order.MarkLookedUp(now)
	switch {
	case !order.NeedsLookup():
	case order.Role == ids.HostSpend: // there is no one to ask, so it counts as spent
		m.account.Update(order, &bridle.OrderState{Status: bridle.Filled, Filled: order.Size}, orders.FromReply, now)
	case order.Role == ids.SpotSwap && m.config.Swaps != nil:
		l.Swap = new(order.SwapTicket())
	case order.IsPerpetual():
		l.Ref = order.Ref
		if order.Intent != nil {
			l.Expires = order.Intent.Expires
		}
	}
}

// LookupReply is the answer to a [Lookup]: State for an order, and Fill for a swap.
type LookupReply struct {
	Order *orders.Order
	State bridle.OrderState
	Fill  bridle.SwapFill
	Err   error
}

func (r LookupReply) apply(m *Machine, now time.Time) {
	s, order := m.account, r.Order
	switch {
	case !order.IsPerpetual():
		s.ApplySwapReply(order, r.Fill, r.Err, now)
	case r.Err == nil:
		r.State.Ref = order.Ref
		s.ApplyOrderState(&r.State, orders.FromReply, now)
	case errors.Is(r.Err, bridle.ErrNotPlaced) && order.IsUnconfirmed() && order.ID == 0:
		s.Update(order, orders.RejectedState(r.Err), orders.FromReply, now)
	case errors.Is(r.Err, bridle.ErrNotPlaced):
		s.RequestSnapshot(now)
	}
}

// withCause adds to an order's outcome the error of sending it.
func withCause(order *orders.Order, outcome, sendErr error) error {
	switch {
	case outcome == nil || sendErr == nil:
		return outcome
	case orders.IsDefiniteFailure(sendErr):
		return sendErr
	case !order.IsUnconfirmed():
		return outcome // the venue has answered since
	case !errors.Is(sendErr, bridle.ErrOutcomeUnknown):
		return fmt.Errorf("%w: %w", outcome, sendErr)
	}
	return fmt.Errorf("%w (%s)", outcome, sendErr.Error())
}
