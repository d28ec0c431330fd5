package pretrade

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/internal/amount"
	"github.com/bridle-go/bridle/risk/internal/clock"
	"github.com/bridle-go/bridle/risk/internal/ids"
	"github.com/bridle-go/bridle/risk/internal/orders"
	"github.com/bridle-go/bridle/risk/internal/position"
)

func (c *Checker) refuseOutOfScope(symbol *position.Symbol) error {
	if symbol.Unmanaged {
		return bridle.Refuse(bridle.SymbolNotAllowed, "%s is unmanaged, so only the owner's Manager can close it", symbol.Market.Symbol)
	}
	return bridle.Refuse(bridle.SymbolNotAllowed, "%s is not in Limits.Symbols, so only what this gate opened in it can be changed", symbol.Market.Symbol)
}

// checkOrderScope refuses to cancel an order that a Trader may not touch.
func (c *Checker) checkOrderScope(order *orders.Order, now time.Time) error {
	if symbol := c.account.Positions.SymbolOf(order); symbol.Allowed || order.Role != ids.External && c.account.InScope(symbol, now) {
		return nil
	}
	return c.refuseOutOfScope(c.account.Positions.SymbolOf(order))
}

// checkExitSize refuses an exit that, with those already working, could reach size outside the scope.
func (c *Checker) checkExitSize(symbol *position.Symbol, side bridle.Side, size decimal.Decimal) error {
	available := c.account.ScopedSize(symbol)
	if available.Equal(symbol.ExpectedSize().Abs()) {
		return nil
	}
	for _, order := range symbol.Orders.Resting {
		if order.ReduceOnly && order.Role != ids.External && order.Side == side && !order.IsFinal() {
			size = amount.Add(size, amount.PositiveDifference(order.Size, order.Filled))
		}
	}
	if size.GreaterThan(available) {
		return c.refuseOutOfScope(symbol)
	}
	return nil
}

// checkStopCancel refuses to take away a stop that is needed, given that all of with are being cancelled.
func (c *Checker) checkStopCancel(order *orders.Order, with []*orders.Order) error {
	symbol := c.account.Positions.SymbolOf(order)
	if order.Kind != bridle.StopLoss || !order.ReduceOnly || order.Status.Ended() || c.allowsUnprotected() && !symbol.Unmanaged {
		return nil
	}
	if order.Status == bridle.Dormant {
		if order.Role != ids.External && slices.Contains(with, c.account.Orders.Leg(order, ids.Entry)) {
			return nil
		}
		return bridle.Refuse(bridle.NoStopLoss, "order %d is the stop of an entry that still rests: cancel the entry instead", order.ID)
	}
	size := symbol.ExpectedSize()
	if size.IsZero() || order.Side == amount.SideOf(size) {
		return nil
	}
	// External size has no stored stop level, so only a stop that is as tight can replace its stop.
	hasExternal := size.Abs().GreaterThan(symbol.Trade.OpenedSize())
	rest := symbol.Stops(func(other *orders.Order) bool {
		return other != order && (!hasExternal || !position.IsTighter(amount.SideOf(size), order.Trigger, other.Trigger))
	})
	// Another gate may be cancelling the stops that its own has replaced.
	if order.AwaitsLevel() || position.TotalCoverage(rest, size.Abs()).LessThan(size.Abs()) || len(symbol.CoverageGaps(rest)) > 0 {
		return bridle.Refuse(bridle.NoStopLoss, "the position in %s needs stop %d: move the stop or close the position instead", order.Symbol, order.ID)
	}
	return nil
}

// CheckCancel returns why a caller's cancel of order is not sent, or nil.
func (c *Checker) CheckCancel(order *orders.Order, with []*orders.Order, now time.Time) error {
	if err := c.checkOrderScope(order, now); err != nil && !order.Status.Ended() {
		return err
	}
	if order.Status.Ended() {
		return &bridle.Rejection{Cause: bridle.NotOpen, Message: fmt.Sprintf("order %d has already ended as %s", order.ID, order.Status)}
	}
	return cmp.Or(c.checkStopCancel(order, with), c.checkCancelBackoff(order, now))
}

// checkCancelBackoff keeps a loop from repeating a cancel that a live venue keeps failing.
func (c *Checker) checkCancelBackoff(order *orders.Order, now time.Time) error {
	if !c.Venue.Live || order.CancelFailures < freeExitAttempts || !clock.IsWithin(clock.RetryInterval, order.CancelFailedAt, now) {
		return nil
	}
	r := bridle.Refuse(bridle.RateLimited, "the last %d cancels of order %d failed, so the next waits %s", order.CancelFailures, order.ID, clock.RetryInterval)
	r.Until = order.CancelFailedAt.Add(clock.RetryInterval)
	return r
}

// ExitSymbol returns the symbol called name for a close or a trigger, or a refusal.
func (c *Checker) ExitSymbol(name, reason string, byOwner bool, now time.Time) (*position.Symbol, error) {
	if err := bridle.ValidateReason(reason); err != nil {
		return nil, err
	}
	symbol := c.findSymbol(name)
	switch {
	case symbol == nil:
		return nil, bridle.Refuse(bridle.InvalidOrder, "the venue has no market %.40q", name)
	case !byOwner && !c.account.InScope(symbol, now) && (symbol.Unmanaged || !symbol.ExpectedSize().IsZero() || len(symbol.Orders.Resting) > 0):
		return nil, c.refuseOutOfScope(symbol)
	}
	return symbol, nil
}
