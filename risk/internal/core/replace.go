package core

import (
	"errors"
	"fmt"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/internal/orders"
)

// Replacement pairs resting orders with the requests that replace them.
type Replacement struct {
	ids      []int64
	requests []OrderRequest
	// replaced has the order that each request replaces, or nil.
	replaced []*orders.Order
}

// NewReplacement returns the replacement of each of ids by the request at its index. An id of zero replaces nothing.
func NewReplacement(ids []int64, requests []OrderRequest) *Replacement {
	return &Replacement{ids: ids, requests: requests, replaced: make([]*orders.Order, len(ids))}
}

// remaining yields the orders that are to be replaced by requests that are still alive.
func (r *Replacement) remaining(yield func(*orders.Order, *OrderRequest) bool) {
	for i, order := range r.replaced {
		if order != nil && r.requests[i].progress.IsAlive() && !yield(order, &r.requests[i]) {
			return
		}
	}
}

// ReplacedOrder finds the order to replace at Index, and fails its request if that cannot be replaced.
type ReplacedOrder struct {
	Replacement *Replacement
	Index       int
}

func (e ReplacedOrder) apply(m *Machine, now time.Time) {
	id, p := e.Replacement.ids[e.Index], &e.Replacement.requests[e.Index].progress
	switch order := m.findOrder(id); {
	case order == nil || order.Status.Ended():
		p.err = fmt.Errorf("%w: %w: order %d is not open", bridle.ErrNotPlaced, ErrNoOrder, id)
	case order.Kind != bridle.LimitOrder:
		p.err = bridle.Refuse(bridle.InvalidOrder, "order %d is a trigger: move it with SetStop or SetTakeProfit", id)
	default:
		e.Replacement.replaced[e.Index], p.err = order, m.checker.CheckCancel(order, nil, now)
	}
}

// ReplacementDryRun leaves the replaced orders out of the limits while Active, so that their replacements can be evaluated.
type ReplacementDryRun struct {
	Replacement *Replacement
	Active      bool
}

func (e ReplacementDryRun) apply(m *Machine, _ time.Time) {
	for i, order := range e.Replacement.replaced {
		if order != nil && (e.Active && e.Replacement.requests[i].progress.IsAlive() || !e.Active && order.Ignored) {
			m.account.SetIgnored(order, e.Active)
		}
	}
}

// ReplacementCancel selects the orders whose replacements would pass.
type ReplacementCancel struct {
	Replacement *Replacement

	Cancellation Cancellation
	owners       []*OrderRequest
}

func (t *ReplacementCancel) start(m *Machine, _ time.Time) {
	for order, request := range t.Replacement.remaining {
		t.Cancellation.add(m, order)
		t.owners = append(t.owners, request)
	}
	if len(t.owners) > 0 {
		t.Cancellation.reason = "Replaced: " + t.owners[0].original.Reason
	}
}

// FailUncanceled fails each request whose order was not cancelled, and returns all the orders.
func (t *ReplacementCancel) FailUncanceled() []*orders.Order {
	for i, err := range t.Cancellation.errs {
		if err == nil {
			continue
		}
		if !orders.IsDefiniteFailure(err) {
			err = errors.New(err.Error()) // the cancel's unknown outcome must not read as the new order's
		}
		t.owners[i].progress.err = fmt.Errorf("%w: the order to replace was not cancelled: %w", bridle.ErrNotPlaced, err)
	}
	return t.Cancellation.orders
}

// ReplacementEnd gives each result the id of the order that now rests for it: the old one, or else the new.
type ReplacementEnd struct{ Replacement *Replacement }

func (e ReplacementEnd) apply(m *Machine, _ time.Time) {
	for i, id := range e.Replacement.ids {
		result := &e.Replacement.requests[i].result
		if old := m.findOrder(id); old != nil && old.Kind == bridle.LimitOrder && !old.Status.Ended() {
			result.RestingID = id
		} else if result.Status == bridle.Open {
			result.RestingID = result.OrderID
		}
	}
}
