package core

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/risk/internal/audit"
	"github.com/bridle-go/bridle/risk/internal/orders"
)

// Cancellation is one request to cancel orders. Starting it sets Orders, and a [CancelReply] ends it.
type Cancellation struct {
	Orders []bridle.OrderState
	// Entries are the log entries of the reply.
	Entries []audit.Entry

	orders []*orders.Order
	reason string
	byGate bool
	// isUnlogged is true if another record covers it. With dropsStops, lots lose the stops that it cancels.
	isUnlogged, dropsStops bool
	// errs has an error or nil for each order, and canceledIDs the ids that succeeded.
	errs        []error
	canceledIDs []int64
}

// IsEmpty reports whether there is nothing to cancel.
func (c *Cancellation) IsEmpty() bool { return len(c.orders) == 0 }

func (c *Cancellation) add(m *Machine, order *orders.Order) {
	m.account.Positions.BeginCancel(order)
	c.orders = append(c.orders, order)
}

func (c *Cancellation) start(*Machine, time.Time) {
	c.Orders = make([]bridle.OrderState, len(c.orders))
	for i, order := range c.orders {
		c.Orders[i] = order.OrderState
	}
}

// CancelReply is the venue's answer to a [Cancellation].
type CancelReply struct {
	Cancellation *Cancellation
	Errs         []error
	Err          error
}

func (r CancelReply) apply(m *Machine, now time.Time) {
	c, err := r.Cancellation, r.Err
	if err == nil && len(r.Errs) != len(c.orders) {
		err = fmt.Errorf("the venue answered for %d of %d cancels", len(r.Errs), len(c.orders))
	}
	c.errs = r.Errs
	if err != nil {
		if !orders.IsDefiniteFailure(err) && !errors.Is(err, bridle.ErrOutcomeUnknown) {
			err = fmt.Errorf("%w: %w", bridle.ErrOutcomeUnknown, err)
		}
		c.errs = slices.Repeat([]error{err}, len(c.orders))
	}
	for i, order := range c.orders {
		c.Orders[i].ID = order.ID
		m.account.EndCancel(order, c.errs[i], now)
	}
	for i, order := range c.orders {
		if c.errs[i] == nil {
			c.canceledIDs = append(c.canceledIDs, order.ID)
		}
		if record := c.record(order, c.errs[i]); record != nil {
			record.Strategy = m.account.StrategyName(order.Slot())
			c.Entries = append(c.Entries, m.outbox.UrgentEntry(record, now))
		}
		if c.dropsStops {
			m.protector.EndStopDrop(order, c.errs[i] == nil)
		}
	}
}

// record returns the record of cancelling order, or nil if it needs none.
func (c *Cancellation) record(order *orders.Order, err error) *decisionlog.Record {
	if c.isUnlogged || c.byGate && errors.Is(err, bridle.NotOpen) {
		return nil
	}
	if c.byGate && err != nil {
		if order.IsCancelFailureLogged {
			return nil // the gate's retries would flood the log
		}
		order.MarkCancelFailureLogged()
	}
	r := &decisionlog.Record{Tool: decisionlog.CancelOrder, Reason: c.reason, ByGate: c.byGate, Request: decisionlog.Request{Symbol: order.Symbol, OrderID: order.ID}}
	switch rejection, isRejected := errors.AsType[*bridle.Rejection](err); {
	case err == nil:
		r.Outcome = &decisionlog.Outcome{Kind: decisionlog.Canceled}
	case isRejected:
		r.Outcome = &decisionlog.Outcome{Kind: decisionlog.Rejected, Message: rejection.Message}
	default:
		r.Error = err.Error()
	}
	return r
}

// CancelRequest is a caller's cancel of orders by their venue ids.
type CancelRequest struct {
	Reason string
	IDs    []int64

	// Cancellation has the orders that may be cancelled, and Refusals the others.
	Cancellation Cancellation
	Refusals     []*UnsentRecord
}

func (r *CancelRequest) start(m *Machine, now time.Time) {
	c := &r.Cancellation
	c.reason, c.dropsStops = r.Reason, m.config.Limits().AllowUnprotected
	requested := make([]*orders.Order, len(r.IDs))
	for i, id := range r.IDs {
		requested[i] = m.findOrder(id)
	}
	for i, order := range requested {
		request := decisionlog.Request{OrderID: r.IDs[i]}
		var err error
		if order == nil {
			err = fmt.Errorf("%w: none has the id %d", ErrNoOrder, r.IDs[i])
		} else {
			request.Symbol, err = order.Symbol, m.checker.CheckCancel(order, requested, now)
		}
		if err != nil {
			r.Refusals = append(r.Refusals, &UnsentRecord{Tool: decisionlog.CancelOrder, Reason: r.Reason, Request: request, Err: err})
		} else if !slices.Contains(c.orders, order) {
			c.add(m, order)
			if c.dropsStops {
				m.protector.BeginStopDrop(order)
			}
		}
	}
}

// Result returns the ids that were cancelled, and the joined errors of the others. A single error is not wrapped.
func (r *CancelRequest) Result() ([]int64, error) {
	var errs []error
	for _, refusal := range r.Refusals {
		errs = append(errs, refusal.Err)
	}
	errs = slices.DeleteFunc(append(errs, r.Cancellation.errs...), func(err error) bool { return err == nil })
	if len(errs) == 1 {
		return r.Cancellation.canceledIDs, errs[0]
	}
	return r.Cancellation.canceledIDs, errors.Join(errs...)
}
