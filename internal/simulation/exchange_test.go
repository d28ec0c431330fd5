package simulation

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/paper"
)

// exchange adds to a paper account the behaviors in which an order changes under its
// own ID. It cancels the paper order, places a replacement, and reports both as one order.
type exchange struct {
	*paper.Client
	sim *simulator
	// byID indexes replacements by the reported ID, and byPaperID by the paper account's.
	byID, byPaperID map[int64]*replacement
	// hidden has the paper orders that have been replaced.
	hidden map[int64]bool
	// placing is the replacement that is being sent. The first ID above lastPaperID is its own.
	placing     *replacement
	lastPaperID int64
	// firingID is the trigger that fired last, and unfilled are the fired triggers whose end is withheld.
	firingID int64
	unfilled []bridle.OrderState
	// marginCanceled has the entries whose cancel armed their bracket.
	marginCanceled map[int64]bool
	// muted keeps the current order events from the gates.
	muted bool
}

// replacement is a paper order that continues an earlier one.
type replacement struct {
	// original is the reported state at the time of the replacement.
	original bridle.OrderState
	paperID  int64
}

func newExchange(sim *simulator, account *paper.Client) *exchange {
	return &exchange{
		Client: account, sim: sim, byID: map[int64]*replacement{}, byPaperID: map[int64]*replacement{},
		hidden: map[int64]bool{}, marginCanceled: map[int64]bool{},
	}
}

func (x *exchange) paperID(id int64) int64 {
	if r := x.byID[id]; r != nil {
		return r.paperID
	}
	return id
}

// translateState returns a paper order's state as the exchange reports it.
func (x *exchange) translateState(s bridle.OrderState) bridle.OrderState {
	s.BracketArmed = x.marginCanceled[s.ID]
	r := x.byPaperID[s.ID]
	if r == nil {
		return s
	}
	reported := r.original
	if s.Filled.IsPositive() {
		cost := reported.Filled.Mul(reported.AvgPrice).Add(s.Filled.Mul(s.AvgPrice))
		reported.Filled = reported.Filled.Add(s.Filled)
		reported.AvgPrice = cost.DivRound(reported.Filled, 10)
	}
	switch s.Status {
	case bridle.Open:
	case bridle.Rejected:
		reported.Status = bridle.Canceled
	default:
		reported.Status = s.Status
	}
	return reported
}

func (x *exchange) translateFill(f bridle.Fill) bridle.Fill {
	if r := x.byPaperID[f.OrderID]; r != nil {
		f.OrderID = r.original.ID
	}
	return f
}

func (x *exchange) registerID(paperID int64) {
	if r := x.placing; r != nil && paperID > x.lastPaperID {
		r.paperID, x.byPaperID[paperID], x.placing = paperID, r, nil
	}
	x.lastPaperID = max(x.lastPaperID, paperID)
}

// forwardEvent passes a paper event on to the simulator.
func (x *exchange) forwardEvent(event bridle.Event) {
	switch e := event.(type) {
	case bridle.FillEvent:
		x.registerID(e.OrderID)
		event = bridle.FillEvent{Fill: x.translateFill(e.Fill)}
	case bridle.OrderEvent:
		x.registerID(e.ID)
		if x.hidden[e.ID] {
			return
		}
		state := x.translateState(e.OrderState)
		unmatched := e.Status == bridle.Rejected && errors.Is(e.Rejection, bridle.NoMatch)
		if e.Status == bridle.Triggered {
			x.firingID = e.ID
		} else if e.ID == x.firingID && x.sim.scenario.firedTriggersRest && (unmatched || e.Status == bridle.Filled) {
			x.unfilled = append(x.unfilled, state)
			return
		}
		event = bridle.OrderEvent{OrderState: state}
	}
	x.sim.handleVenueEvent(event)
}

// replaceOrder continues an order as ticket. The order is reported as state while ticket is open.
func (x *exchange) replaceOrder(state bridle.OrderState, ticket bridle.Ticket) {
	old := bridle.OrderState{Ticket: ticket, ID: x.paperID(state.ID)}
	x.hidden[old.ID] = true
	_, err := x.Client.Cancel(ctx, []bridle.OrderState{old}) // it may have ended
	x.sim.requireNoError(err)
	x.placing = &replacement{original: state}
	x.byID[state.ID] = x.placing
	_, err = x.Client.Send(ctx, bridle.Action{Tickets: []bridle.Ticket{ticket}})
	x.sim.requireNoError(err)
}

// applyPendingChanges runs after each change to the paper account, whose event handlers cannot place orders.
func (x *exchange) applyPendingChanges() {
	x.restFiredTriggers()
	if x.sim.scenario.resizesTriggers {
		x.resizeTriggers()
		x.restFiredTriggers()
	}
}

// restFiredTriggers leaves the remainder of each fired trigger on the book as a Gtc order.
func (x *exchange) restFiredTriggers() {
	for len(x.unfilled) > 0 {
		state := x.unfilled[0]
		x.unfilled = x.unfilled[1:]
		m := x.sim.market(state.Symbol)
		remainder := m.size.Abs()
		if !state.WholePosition {
			remainder = decimal.Min(remainder, state.Size.Sub(state.Filled))
		}
		if remainder.IsZero() || direction(state.Side) == m.dir() {
			x.sim.handleVenueEvent(bridle.OrderEvent{OrderState: state})
			continue
		}
		x.sim.increment("fired triggers left resting")
		state.Status, state.Rejection = bridle.Triggered, nil
		x.replaceOrder(state, bridle.Ticket{
			Ref: state.Ref, Symbol: state.Symbol, Side: state.Side, Size: remainder, Price: state.Price,
			TimeInForce: bridle.GoodTillCancel, ReduceOnly: true,
		})
	}
}

// resizeTriggers shrinks each armed trigger that is larger than the position.
func (x *exchange) resizeTriggers() {
	for _, m := range x.sim.markets {
		for _, o := range slices.Clone(m.orders) {
			oversized := o.Kind != bridle.LimitOrder && o.Status == bridle.Open && !o.WholePosition && o.remaining > m.absoluteSize()+epsilon
			if !oversized || m.position == 0 || x.hasSibling(m, o) {
				continue
			}
			x.sim.increment("triggers resized")
			state := o.OrderState
			state.Size = m.size.Abs()
			x.muted = !x.sim.scenario.pushesResize
			x.replaceOrder(state, state.Ticket)
			x.muted = false
		}
	}
}

// childrenOf returns the working triggers that were sent with the entry.
func (x *exchange) childrenOf(m *market, entryID int64) (children []*order) {
	for _, o := range m.orders {
		if record, _ := x.Client.Order(o.ID); record.Parent == entryID {
			children = append(children, o)
		}
	}
	return children
}

// hasSibling reports whether o cancels another trigger when it fills, which a replacement would not.
func (x *exchange) hasSibling(m *market, o *order) bool {
	record, _ := x.Client.Order(o.ID)
	return record.Parent != 0 && len(x.childrenOf(m, record.Parent)) > 1
}

// cancelForMargin cancels a partly filled entry and arms its stop at full size.
func (x *exchange) cancelForMargin(entry *order) {
	m := x.sim.market(entry.Symbol)
	children := x.childrenOf(m, entry.ID)
	if len(children) != 1 || m.position*entry.dir <= 0 {
		return
	}
	x.sim.increment("stops armed by a margin cancel")
	stop := children[0].OrderState
	x.hidden[stop.ID], x.marginCanceled[entry.ID] = true, true
	_, err := x.Client.Cancel(ctx, []bridle.OrderState{entry.OrderState})
	x.sim.requireNoError(err)
	stop.Status = bridle.Open
	x.replaceOrder(stop, stop.Ticket)
}

func (x *exchange) Order(id int64) (paper.OrderRecord, bool) {
	record, found := x.Client.Order(x.paperID(id))
	record.OrderState = x.translateState(record.OrderState)
	return record, found
}

func (x *exchange) Send(ctx context.Context, a bridle.Action) ([]bridle.OrderState, error) {
	states, err := x.Client.Send(ctx, a)
	x.restFiredTriggers()
	for i, s := range states {
		if x.byID[s.ID] != nil {
			record, _ := x.Order(s.ID)
			states[i] = record.OrderState
		}
	}
	return states, err
}

func (x *exchange) Cancel(ctx context.Context, orders []bridle.OrderState) ([]error, error) {
	orders = slices.Clone(orders)
	for i := range orders {
		orders[i].ID = x.paperID(orders[i].ID)
	}
	return x.Client.Cancel(ctx, orders)
}

func (x *exchange) Lookup(ctx context.Context, ref bridle.Ref, expires time.Time) (bridle.OrderState, error) {
	state, err := x.Client.Lookup(ctx, ref, expires)
	return x.translateState(state), err
}

func (x *exchange) Snapshot(ctx context.Context, since time.Time) (bridle.Snapshot, error) {
	s, err := x.Client.Snapshot(ctx, since)
	for i := range s.Orders {
		s.Orders[i] = x.translateState(s.Orders[i])
	}
	for i := range s.Fills {
		s.Fills[i] = x.translateFill(s.Fills[i])
	}
	return s, err
}
