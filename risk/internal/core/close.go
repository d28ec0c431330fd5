package core

import (
	"fmt"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/risk/internal/amount"
	"github.com/bridle-go/bridle/risk/internal/audit"
	"github.com/bridle-go/bridle/risk/internal/ids"
	"github.com/bridle-go/bridle/risk/internal/orders"
	"github.com/bridle-go/bridle/risk/internal/position"
)

// A close first reaches initialChase through the best price. Each attempt that leaves size triples that, maxChaseSteps times at most.
var initialChase = decimal.New(2, -3)

const maxChaseSteps = 6

// CloseRequest is one immediate, reduce-only order for size of a position on side, by the gate or for a [Closure].
type CloseRequest struct {
	progress Progress
	symbol   *position.Symbol
	side     bridle.Side
	size     decimal.Decimal
	role     ids.Role
	attempt  int
	reason   string
	// closure is nil if the gate closes by itself. With includesExternal it may close size that no gate opened.
	closure          *Closure
	includesExternal bool

	ticket   bridle.Ticket
	notional decimal.Decimal
	midPrice decimal.Decimal
	crosses  bool
	// filled and avgPrice are as far as the reply shows.
	filled, avgPrice decimal.Decimal
}

// Progress implements [Request].
func (r *CloseRequest) Progress() *Progress { return &r.progress }

func (r *CloseRequest) normalize(*Machine, time.Time) Prerequisite {
	if r.progress.normalizeCount > 0 {
		return Prerequisite{}
	}
	return Prerequisite{Symbol: r.symbol, Mark: true}
}

// reserve checks the side and the size again, and reserves nothing if the position is no longer the one to close.
func (r *CloseRequest) reserve(m *Machine, _ bool, now time.Time) {
	p, symbol, side := &r.progress, r.symbol, r.side.Opposite()
	size := amount.Min(r.size, symbol.ExpectedSize().Abs())
	if !r.includesExternal {
		size = amount.Min(size, symbol.Trade.OpenedSize())
		if external := symbol.UnopenedSize(); external.IsPositive() { // a second close would take external size
			size = amount.Min(size, amount.PositiveDifference(symbol.ExitableSize(false), external))
		}
	}
	if !symbol.IsWholePosition() { // a second close would take another scope's size
		size = amount.Min(size, symbol.ExitableSize(false))
	}
	if size.IsZero() || amount.SideOf(symbol.ExpectedSize()) != r.side {
		return
	}
	chase := m.chaseFor(r.attempt)
	p.stages.SetContext(audit.ContextOf(m.account))
	r.ticket = bridle.Ticket{Symbol: symbol.Market.Symbol, Side: side, Size: size, TimeInForce: bridle.Immediate, ReduceOnly: true}
	r.notional, r.midPrice = amount.Mul(size, symbol.Position.Mark), position.GetMidPrice(&symbol.Book)
	var limit decimal.Decimal
	if r.closure == nil && symbol.Position.Mark.IsPositive() { // a second order would have to wait for the first one's fills
		limit = symbol.Market.Through(m.checker.SweepPrice(symbol, side, size, now), chase, side)
	}
	price, _, err := m.checker.ExitPrice(symbol, side, limit, chase, now)
	if err == nil && r.closure != nil {
		r.crosses = m.checker.Crosses(symbol, side, price, now)
		err = m.checker.TakeExitAttempt(symbol, r.crosses, now)
	}
	if err != nil {
		p.err = err
		return
	}
	r.ticket.Price, r.ticket.Ref = price, m.account.IDs.NewRef(r.role, symbol.Slot)
	p.reserved = m.account.Reserve(&r.ticket, &orders.Intent{Sent: now, Expires: now.Add(m.config.ActionExpiry), Value: r.notional, ByGate: r.closure == nil})
	if r.closure != nil {
		r.closure.sent = append(r.closure.sent, r.ticket.Ref)
	}
}

func (r *CloseRequest) addTo(dispatch *Dispatch, _ *Machine) {
	// An action may spend the reserve if any of its orders may.
	dispatch.ForbidsReserve = r.closure != nil && !r.crosses && (dispatch.ForbidsReserve || len(dispatch.Action.Tickets) == 0)
	dispatch.addTicket(r.ticket, true)
}

func (r *CloseRequest) complete(m *Machine, _ time.Time) *decisionlog.Record {
	t := &r.ticket
	if t.Size.IsZero() {
		return nil
	}
	if order := r.progress.reserved; order != nil {
		r.filled, r.avgPrice = order.Filled, order.AvgPrice
	}
	record := r.progress.stages.NewRecord(decisionlog.ClosePosition, r.reason)
	record.ByGate, record.Strategy = r.closure == nil, m.account.StrategyName(r.symbol.Slot)
	record.Request = decisionlog.Request{Symbol: t.Symbol, Side: t.Side, SizeUSD: r.notional, Size: t.Size, LimitPrice: t.Price, ReduceOnly: true, TIF: t.TimeInForce}
	record.Request.ReferencePrice = r.midPrice
	return record
}

// Closure is a caller's close of a whole position, over any number of orders. Starting it sets Err if it is refused.
type Closure struct {
	Name, Reason string
	// ByOwner lifts the Trader's scope.
	ByOwner bool
	// Slot is the scope whose part the owner closes.
	Slot ids.Slot

	Err error

	symbol *position.Symbol
	// side is the position's side at the last attempt. A position that has reversed since is someone else's.
	side bridle.Side
	// remaining is the signed size that is left to close.
	remaining decimal.Decimal
	sent      []bridle.Ref
	// triggers are the position's triggers before the last attempt.
	triggers []*orders.Order
	result   CloseResult
}

func (c *Closure) start(m *Machine, now time.Time) {
	c.symbol, c.Err = m.checker.ExitSymbol(c.Name, c.Reason, c.ByOwner, now)
	if c.Err == nil {
		if c.ByOwner {
			c.symbol = m.account.Positions.PartOf(c.symbol, c.Slot)
		}
		c.result = CloseResult{Symbol: c.symbol.Position.Symbol, SizeUSD: amount.Zero, Filled: amount.Zero, AvgPrice: amount.Zero, Remaining: amount.Zero}
	}
}

// Result returns the result so far, without a LogWarning.
func (c *Closure) Result() CloseResult { return c.result }

// NewRequest returns the order for the size that the latest [ClosureStatus] found.
func (c *Closure) NewRequest(attempt int) *CloseRequest {
	return &CloseRequest{
		symbol: c.symbol, side: c.side, size: c.remaining.Abs(), role: ids.Exit, attempt: attempt, reason: c.Reason,
		closure: c, includesExternal: c.ByOwner || c.symbol.Allowed,
	}
}

func (c *Closure) updateRemaining(m *Machine) {
	symbol := c.symbol
	c.remaining = symbol.ExpectedSize()
	switch {
	case c.side != "" && amount.SideOf(c.remaining) != c.side && len(symbol.Trade.Lots) == 0 && symbol.IsSettled():
		c.remaining = amount.Zero
	case !c.ByOwner:
		c.remaining = amount.SideOf(c.remaining).Signed(m.account.ScopedSize(symbol))
	}
	c.result.Remaining = amount.OrZero(c.remaining)
}

// sumFills sums what the orders have filled, which after a lost reply only a later read shows.
func (c *Closure) sumFills(m *Machine) {
	var size, cost decimal.Decimal
	for _, ref := range c.sent {
		if order := m.account.Orders.ByRef[ref]; order != nil && order.Filled.IsPositive() {
			size, cost, c.result.OrderID = amount.Add(size, order.Filled), amount.Add(cost, order.Filled.Mul(order.AvgPrice)), order.ID
		}
	}
	if size.IsPositive() {
		c.result.Filled, c.result.AvgPrice = size, cost.DivRound(size, 10).Normalize()
	}
}

// ClosureStatus finds what is left of a [Closure] before an attempt.
type ClosureStatus struct {
	Closure *Closure
	Attempt int

	// IsUncertain is true if IsFlat may be only a silent feed, or an order that is unaccounted for.
	IsFlat, IsUncertain bool
	// HasEntries is true if entries must be cancelled first.
	HasEntries bool
}

func (t *ClosureStatus) start(m *Machine, now time.Time) {
	c, s, symbol := t.Closure, m.account, t.Closure.symbol
	c.sumFills(m)
	c.updateRemaining(m)
	t.IsFlat, t.HasEntries = c.remaining.IsZero(), len(symbol.WorkingEntries()) > 0
	t.IsUncertain = s.NeedsResync() || s.IsUnconfirmed(now) || symbol.HasBufferedFills() || slices.ContainsFunc(symbol.Orders.Resting, (*orders.Order).IsCancelUnconfirmed)
	if t.Attempt == 0 {
		c.result.SizeUSD = amount.Mul(c.remaining.Abs(), symbol.Position.Mark)
	}
	if !t.IsFlat {
		c.side, c.triggers = amount.SideOf(c.remaining), slices.Clone(symbol.Orders.Triggers)
	}
}

// ClosureEntries selects the entries to cancel for a [Closure]. Reconciliation takes over those that are in flight or will not cancel.
type ClosureEntries struct {
	Closure *Closure

	Cancellation Cancellation
}

func (t *ClosureEntries) start(m *Machine, _ time.Time) {
	symbol := t.Closure.symbol
	t.Cancellation = Cancellation{reason: "The position is being closed: " + t.Closure.Reason, byGate: true}
	for _, order := range symbol.WorkingEntries() {
		if !order.ShouldCancel && !order.IsUnconfirmed() && !order.Cancelling {
			t.Cancellation.add(m, order)
		}
		m.account.Positions.RequestCancel(order)
		m.account.Orders.Enqueue(order)
		symbol.MarkDue()
	}
}

// ClosureTriggers selects the triggers of the position that a [Closure] has closed.
type ClosureTriggers struct {
	Closure *Closure
	// InBackground leaves them to reconciliation, and Cancellation empty.
	InBackground bool

	Cancellation Cancellation
}

func (t *ClosureTriggers) start(m *Machine, _ time.Time) {
	c := t.Closure
	t.Cancellation = Cancellation{reason: "The position has been closed.", byGate: true}
	for _, order := range c.triggers {
		if order.IsArmed() && !order.Cancelling && c.symbol.ExpectedSize().IsZero() && (c.ByOwner || c.symbol.Allowed || order.Role != ids.External) {
			if t.InBackground {
				m.account.Positions.RequestCancel(order)
				c.symbol.MarkDue()
				m.effects.Reconcile = true
			} else {
				t.Cancellation.add(m, order)
			}
		}
	}
}

// ClosureEnd completes the result of a [Closure].
type ClosureEnd struct {
	Closure *Closure
	// WaitedForCancels is true if an entry may have filled since the last [ClosureStatus].
	WaitedForCancels bool
}

func (e ClosureEnd) apply(m *Machine, _ time.Time) {
	c := e.Closure
	for _, order := range c.triggers {
		if c.remaining.IsZero() && order.Status == bridle.Canceled && order.ID != 0 {
			c.result.CanceledStops = append(c.result.CanceledStops, order.ID)
		}
	}
	if e.WaitedForCancels {
		c.updateRemaining(m)
	}
	entryCount := 0
	for _, order := range c.symbol.WorkingEntries() {
		entryCount += amount.CountIf(order.ShouldCancel)
	}
	if entryCount > 0 {
		c.result.Warning = fmt.Errorf("%d of the gate's entries in %s may still fill: the gate keeps trying to cancel them", entryCount, c.result.Symbol)
		m.effects.Replicate = true
	}
}

// chaseFor returns how far through the price an exit is sent at its attempt, from 0.
func (m *Machine) chaseFor(attempt int) decimal.Decimal {
	chase := initialChase
	for range min(attempt, maxChaseSteps) {
		chase = chase.Mul(bridle.Num(3))
	}
	return amount.Min(chase, m.config.StopSlippage)
}
