package protection

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/internal/account"
	"github.com/bridle-go/bridle/risk/internal/amount"
	"github.com/bridle-go/bridle/risk/internal/clock"
	"github.com/bridle-go/bridle/risk/internal/env"
	"github.com/bridle-go/bridle/risk/internal/halts"
	"github.com/bridle-go/bridle/risk/internal/ids"
	"github.com/bridle-go/bridle/risk/internal/orders"
	"github.com/bridle-go/bridle/risk/internal/position"
	"github.com/bridle-go/bridle/risk/internal/pretrade"
)

// Plan is what reconciliation should do about one symbol now.
type Plan struct {
	Triggers []TriggerRequest
	// trims is true if some of them stand in for larger ones, and profits if some are owed take-profits.
	trims, profits bool
	// CloseSize is the size to close, as an order with role as.
	CloseSize decimal.Decimal
	// Side is the position's side when this was planned. With flattens the close includes external size.
	Side        bridle.Side
	Flattens    bool
	CloseRole   ids.Role
	CloseReason string
	// UnlessCovered drops the close if the triggers can be placed after all.
	UnlessCovered bool

	Cancels      []*orders.Order
	CancelReason string
}

// IsEmpty reports whether p has nothing to place, cancel or close.
func (p *Plan) IsEmpty() bool {
	return len(p.Triggers) == 0 && len(p.Cancels) == 0 && p.CloseSize.IsZero()
}

// TriggerRequest is a trigger to place.
type TriggerRequest struct {
	Role        ids.Role
	Size, Level decimal.Decimal
	Reason      string
	// Replaces are the triggers that it stands in for.
	Replaces []*orders.Order
}

// LeaseRole is this gate's part among those on its store.
type LeaseRole struct {
	// Leads is true if it has the lease, IsStandby if it is the standby, and IsDisconnected if it cannot reach the store.
	Leads, IsStandby, IsDisconnected bool
}

// planner plans one round for one symbol.
type planner struct {
	*env.Env
	account *account.Account
	LeaseRole
	now     time.Time
	tracker *tracker
	moves   *pretrade.MoveBudget
	// hasMatchingStops is true once the round has found no stop to add, trim or remove.
	hasMatchingStops bool
}

// isResponsible reports whether it is for this gate to do what has been waiting for so long.
func (p *planner) isResponsible(waited time.Duration, own bool) bool {
	return p.Leads || own && p.IsDisconnected || p.IsStandby && waited >= standbyDelay || waited >= followerDelay
}

// plan leaves symbol due if there will be more to do.
func (p *planner) plan(symbol *position.Symbol) (plan Plan) {
	tracker := p.tracker
	symbol.ClearDue()
	if !p.account.Positions.Loaded {
		return plan
	}
	if symbol.IsSettled() {
		tracker.unsettled.Reset()
	} else {
		symbol.MarkDue()
		if tracker.unsettled.Elapsed(p.now) > clock.MaxReadLag {
			p.account.RequestSnapshot(p.now)
		}
	}
	if !slices.ContainsFunc(symbol.Orders.Triggers, (*orders.Order).IsLevelUnknown) {
		tracker.unknownLevel.Reset()
	} else {
		symbol.MarkDue()
		if tracker.unknownLevel.Elapsed(p.now) >= clock.MaxReadLag {
			p.account.RequestSnapshot(p.now)
		}
	}
	halts := p.account.ActiveHaltsOf(symbol.Slot, p.now)
	plan.Side = amount.SideOf(symbol.ExpectedSize())
	p.planCancels(symbol, halts, &plan)
	p.planExpiries(symbol, &plan)
	p.planFiredTriggers(symbol, &plan)
	p.planExcessExits(symbol, &plan)
	p.account.Positions.CloseFiredTakeProfit(symbol)
	if !p.planExit(symbol, halts, &plan) {
		tracker.closing.Reset()
	}
	if covered := p.planStopCoverage(symbol, &plan); covered && symbol.IsSettled() {
		p.planCleanup(symbol, &plan)
	}
	if !plan.IsEmpty() {
		symbol.MarkDue()
		if !tracker.failedAt.IsZero() && clock.IsWithin(tracker.retryDelay, tracker.failedAt, p.now) {
			return Plan{}
		}
	}
	return plan
}

func (p *planner) planCancels(symbol *position.Symbol, active []halts.Halt, plan *Plan) {
	if len(active) == 0 && !slices.ContainsFunc(symbol.Orders.Resting, func(order *orders.Order) bool { return order.ShouldCancel }) {
		return
	}
	plan.CancelReason = "The position was closed while this entry was on its way."
	if len(active) > 0 {
		plan.CancelReason = fmt.Sprintf("Entries are halted (%s).", active[0].Code)
	}
	for _, order := range symbol.WorkingEntries() {
		if (len(active) > 0 || order.ShouldCancel) && order.Status == bridle.Open && !order.Cancelling {
			plan.Cancels = append(plan.Cancels, order)
		}
	}
}

// planFiredTriggers cancels the remainder of the gates' fired triggers. It may rest
// on the book at a limit that the market has left, where it protects nothing.
func (p *planner) planFiredTriggers(symbol *position.Symbol, plan *Plan) {
	for _, order := range symbol.Orders.Triggers {
		if order.Status != bridle.Triggered || order.Role == ids.External || order.Cancelling {
			continue
		}
		symbol.MarkDue()
		// Most fill at once, and their updates follow.
		age := p.now.Sub(order.UpdatedAt.Time)
		if (order.RestsFired || p.Venue.Lossless || age >= clock.MaxReadLag) && p.isResponsible(age, order.IsOwn) {
			plan.Cancels = append(plan.Cancels, order)
			plan.CancelReason = cmp.Or(plan.CancelReason, "The trigger has fired, and its remainder did not fill.")
		}
	}
}

// planExit reports whether the position is to be closed, for the kill switch or an exit rule.
func (p *planner) planExit(symbol *position.Symbol, active []halts.Halt, plan *Plan) bool {
	size, reason := symbol.Trade.OpenedSize(), symbol.Trade.CloseReason
	closesSymbol := func(c halts.CloseScope) bool { return slices.Contains(c.Symbols, symbol.Market.Symbol) }
	var haltReason string
	if len(active) > 0 {
		haltReason = p.account.CloseReason(symbol.Slot, closesSymbol, p.now)
	}
	reason = cmp.Or(reason, haltReason)
	flattens := len(active) > 0 && active[0].Mode == halts.Flatten && !symbol.Unmanaged
	if flattens {
		size, reason = symbol.ExpectedSize().Abs(), halts.FlattenReason(&active[0])
	}
	if reason == "" || size.IsZero() {
		return false
	}
	symbol.MarkDue()
	// Gates take turns to close a part, since a second close would take someone else's.
	atOnce := (symbol.Trade.CloseReason != "" || haltReason != "" && symbol.Allowed && symbol.IsWholePosition()) && !size.LessThan(symbol.ExpectedSize().Abs())
	if waited := p.tracker.closing.Elapsed(p.now); (atOnce || p.isResponsible(waited, flattens)) && p.mayClose(symbol, size) {
		plan.CloseSize, plan.CloseRole, plan.CloseReason, plan.Flattens = size, ids.Exit, reason, flattens
	}
	return true
}

// mayClose reports whether a close of size is safe beside those that are unaccounted
// for. One for the whole position cannot close too much, so it waits only briefly.
func (p *planner) mayClose(symbol *position.Symbol, size decimal.Decimal) bool {
	return !symbol.IsExiting() || !symbol.HasBufferedFills() && symbol.IsWholePosition() && !symbol.ExpectedSize().IsZero() && !size.LessThan(symbol.ExpectedSize().Abs()) && !slices.ContainsFunc(symbol.Orders.Resting, func(order *orders.Order) bool {
		return order.ReduceOnly && order.Intent != nil && order.TimeInForce == bridle.Immediate && clock.IsWithin(max(clock.EventTimeout, 3*p.tracker.retryDelay), order.Intent.Sent, p.now)
	})
}

// planCleanup removes leftover triggers, trims oversized ones, and places the take-profits that the venue dropped.
func (p *planner) planCleanup(symbol *position.Symbol, plan *Plan) {
	tracker := p.tracker
	if slices.ContainsFunc(symbol.Orders.Triggers, func(order *orders.Order) bool { return order.IsUnconfirmed() }) {
		return
	}
	toCancel, oversized := p.planTrim(symbol, plan)
	if left := append(p.unneededTriggers(symbol, oversized), toCancel...); len(left) == 0 {
		tracker.cleanup.Reset()
	} else {
		symbol.MarkDue()
		if p.isResponsible(tracker.cleanup.Elapsed(p.now), true) && len(plan.Cancels) == 0 {
			plan.Cancels, plan.CancelReason = left, "The position has no more use for this trigger."
		}
	}
	p.planTakeProfits(symbol, plan)
}

// planExpiries cancels the resting orders whose ExpiresAt has come.
func (p *planner) planExpiries(symbol *position.Symbol, plan *Plan) {
	for _, order := range symbol.Orders.Resting {
		intent := order.Origin().Intent
		if intent == nil || intent.CancelAt.IsZero() || order.Status != bridle.Open {
			continue
		}
		symbol.MarkDue()
		if age := p.now.Sub(intent.CancelAt); age >= 0 && p.isResponsible(age, true) && !order.Cancelling && !slices.Contains(plan.Cancels, order) {
			plan.Cancels, plan.CancelReason = append(plan.Cancels, order), cmp.Or(plan.CancelReason, "The order has expired.")
		}
	}
}
