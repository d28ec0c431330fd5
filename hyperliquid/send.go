package hyperliquid

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/hyperliquid/internal/ratelimit"
	"github.com/bridle-go/bridle/hyperliquid/internal/wire"
)

// leg is a ticket on its way, and where its outcome goes.
type leg struct {
	*bridle.Ticket
	asset *asset
	fault *bridle.Rejection
	state *bridle.OrderState
}

// Send places orders on perpetual or spot markets in one request, and returns a
// state for each ticket. A ticket that breaks the tick or lot rules is rejected
// without being sent, and takes the rest of its bracket with it. Triggers of a
// bracket and whole-position triggers come back with no ID, so give each a Ref.
//
// The error is nil if the request was processed, even if every order in it was
// rejected: check each state's Status and Rejection, or use [Client.Place].
//
// An error that matches [bridle.ErrRejected] or [bridle.ErrNotPlaced] means that
// nothing was placed. Any other matches [bridle.ErrOutcomeUnknown]: settle it with
// [Client.Lookup], and do not send again. The default expiry is 10 seconds.
func (c *Client) Send(ctx context.Context, a bridle.Action) ([]bridle.OrderState, error) {
	legs, err := c.prepareLegs(ctx, &a)
	if err != nil {
		return nil, err
	}
	states, legs := initializeStates(&a, legs)
	if len(legs) == 0 {
		return states, nil
	}
	builder := c.builder
	if builder != nil && c.builderRevoked.Load() && !slices.ContainsFunc(legs, func(l leg) bool { return !l.isExit(&a) }) {
		builder = nil
	}
	err = c.sendOrders(ctx, &a, legs, builder)
	if builder != nil {
		err = c.resendExits(ctx, &a, legs, err)
	}
	if err != nil {
		return nil, err
	}
	return states, nil
}

// Sign returns the request body that [Client.Send] would post, for a transport of
// your own. Nothing is sent or rate limited. Whoever has the body can place the orders
// until it expires.
func (c *Client) Sign(ctx context.Context, a bridle.Action) ([]byte, error) {
	legs, err := c.prepareLegs(ctx, &a)
	if err != nil {
		return nil, err
	}
	for _, l := range legs {
		if l.fault != nil {
			return nil, l.fault
		}
	}
	e := encodeOrders(&a, legs, c.builder)
	defer e.Release()
	body, err := c.signAction(ctx, e, a.Expires)
	if err != nil {
		return nil, wrapNotPlaced("order", err)
	}
	return body, nil
}

func actionPriority(urgent bool) ratelimit.Priority {
	if urgent {
		return ratelimit.Reserve
	}
	return ratelimit.Entry
}

// prepareLegs returns a leg for each ticket. Those unfit to send have a fault.
func (c *Client) prepareLegs(ctx context.Context, a *bridle.Action) ([]leg, error) {
	if c.cfg.Signer == nil {
		return nil, wrapNotPlaced("order", ErrReadOnly)
	}
	if err := checkGrouping(a); err != nil {
		return nil, wrapNotPlaced("order", err)
	}
	legs := make([]leg, len(a.Tickets))
	for i := range legs {
		t := &a.Tickets[i]
		market, err := c.resolveMarket(ctx, actionPriority(a.Urgent), t.Symbol)
		if err == nil {
			err = checkTicket(market, t)
		} else if !errors.Is(err, ErrUnknownMarket) {
			return nil, wrapNotPlaced("order", err)
		}
		if legs[i] = (leg{Ticket: t, asset: market}); err != nil {
			legs[i].fault = asRejection(err)
		} else if market.id >= firstDexID {
			c.markDexActive(market.Symbol)
		}
	}
	return legs, nil
}

// initializeStates returns a state for each leg, and the legs that are fit to send.
func initializeStates(a *bridle.Action, legs []leg) ([]bridle.OrderState, []leg) {
	states := make([]bridle.OrderState, len(legs))
	var fault *bridle.Rejection
	for i := range legs {
		l := &legs[i]
		l.state = &states[i]
		if l.state.Ticket = *l.Ticket; l.fault != nil {
			fault, l.state.Status, l.state.Rejection = l.fault, bridle.Rejected, l.fault
		} else {
			l.state.Symbol = l.asset.Symbol
		}
	}
	legs = slices.DeleteFunc(legs, func(l leg) bool { return l.fault != nil })
	if a.Bracket && fault != nil {
		rejectLegs(legs, fault)
		return states, nil
	}
	return states, legs
}

func asRejection(err error) *bridle.Rejection {
	if r, ok := errors.AsType[*bridle.Rejection](err); ok {
		return r
	}
	return &bridle.Rejection{Message: err.Error()}
}

func rejectLegs(legs []leg, r *bridle.Rejection) {
	for _, l := range legs {
		l.state.Status, l.state.Rejection = bridle.Rejected, r
	}
}

func checkGrouping(a *bridle.Action) error {
	if len(a.Tickets) == 0 {
		return errors.New("the action has no tickets")
	}
	whole, exits := 0, 0
	for i := range a.Tickets {
		t := &a.Tickets[i]
		whole, exits = whole+wire.Count(t.WholePosition), exits+wire.Count(t.Kind != bridle.LimitOrder && t.ReduceOnly)
	}
	switch {
	case a.Bracket && (a.Tickets[0].Kind != bridle.LimitOrder || exits != len(a.Tickets)-1 || whole > 0):
		return errors.New("a bracket is a limit order followed by reduce-only triggers of a fixed size")
	case whole > 0 && exits != len(a.Tickets):
		return errors.New("an action with a WholePosition ticket may hold only reduce-only triggers")
	}
	return nil
}

// checkTicket leaves the minimum value to the exchange. It depends on the mark and
// the position, and a wrong guess here would block an exit.
func checkTicket(market *asset, t *bridle.Ticket) error {
	if err := t.Validate(); err != nil {
		return err
	}
	exempt := *t
	exempt.ReduceOnly = true
	return market.Validate(&exempt, zero, zero)
}

func encodeOrders(a *bridle.Action, legs []leg, builder *builderCode) *wire.Encoder {
	e := wire.NewAction("order", 2+wire.Count(builder != nil))
	e.Key("orders").BeginArray(len(legs))
	grouping, allSpot := "na", true
	for _, l := range legs {
		e.PutOrder(l.asset.id, l.Ticket)
		if allSpot = allSpot && l.asset.Spot; l.WholePosition {
			grouping = "positionTpsl"
		}
	}
	if a.Bracket && len(legs) > 1 {
		grouping = "normalTpsl"
	}
	e.Key("grouping").PutString(grouping)
	if builder != nil {
		e.Key("builder").BeginObject(2)
		e.Key("b").PutString(builder.address)
		if allSpot {
			e.Key("f").PutInt(builder.spotFee)
		} else {
			e.Key("f").PutInt(builder.fee)
		}
	}
	return e
}

func (c *Client) sendOrders(ctx context.Context, a *bridle.Action, legs []leg, builder *builderCode) error {
	statuses, err := c.sendAction(ctx, "order", actionPriority(a.Urgent), encodeOrders(a, legs, builder), len(legs), a.Expires)
	if err != nil {
		return err
	}
	if err := c.applyStatuses(legs, statuses); err != nil {
		return wrapOutcomeUnknown("order", err)
	}
	return nil
}

// applyStatuses gives each leg its outcome.
func (c *Client) applyStatuses(legs []leg, statuses []wire.Status) error {
	statuses, err := wire.ExpandStatuses(statuses, len(legs))
	if err != nil {
		return err
	}
	var f wire.Fields
	now := c.Now()
	for i, l := range legs {
		l.state.Placed, l.state.Rejection = now, nil
		switch word, o := statuses[i].Word, &statuses[i].Object; {
		case o.Error != "":
			l.state.Status, l.state.Rejection = bridle.Rejected, wire.ParseRejection(o.Error)
		case o.Resting.Oid != 0:
			l.state.Status, l.state.ID = bridle.Open, o.Resting.Oid
			c.orderDetails.recordResting(l.state)
		case o.Filled.Oid != 0:
			l.state.Status, l.state.ID = bridle.Filled, o.Filled.Oid
			l.state.Filled, l.state.AvgPrice = f.Size("totalSz", o.Filled.TotalSz), f.Price("avgPx", o.Filled.AvgPx)
		case word == "waitingForFill":
			l.state.Status = bridle.Dormant
		case word == "waitingForTrigger":
			l.state.Status = bridle.Open
		default:
			f.Fail("status %d is none that is known: %.40q", i, word)
		}
	}
	if f.Err != nil {
		return fmt.Errorf("bad reply: %w", f.Err)
	}
	return nil
}

// isExit is false for the stop of a bracket, which goes with its entry or not at all.
func (l leg) isExit(a *bridle.Action) bool {
	return !a.Bracket && (l.ReduceOnly || l.asset.Spot && l.Side == bridle.Sell)
}

// resendExits sends the exits that the builder code got rejected again without
// it, given the outcome of the first attempt.
func (c *Client) resendExits(ctx context.Context, a *bridle.Action, legs []leg, first error) error {
	if first != nil {
		if !errors.Is(first, BuilderNotApproved) {
			return first
		}
		rejectLegs(legs, asRejection(first))
	}
	var exits []leg
	revoked := false
	for _, l := range legs {
		if l.state.Rejection != nil && l.state.Rejection.Cause == BuilderNotApproved {
			if revoked = true; l.isExit(a) {
				exits = append(exits, l)
			}
		}
	}
	if c.builderRevoked.Store(revoked); len(exits) == 0 {
		return first
	}
	c.cfg.Logger.Warn("hyperliquid: the builder fee is no longer approved, so exits go without it")
	err := c.sendOrders(ctx, a, exits, nil)
	if err == nil || errors.Is(err, bridle.ErrOutcomeUnknown) || len(exits) == len(legs) {
		return err
	}
	rejectLegs(exits, asRejection(err)) // the other legs may stand
	return nil
}
