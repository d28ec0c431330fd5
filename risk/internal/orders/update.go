package orders

import (
	"errors"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/internal/amount"
	"github.com/bridle-go/bridle/risk/internal/ids"
)

// Source is where a report of an order comes from.
type Source int

// The sources, from the least authoritative to the most.
const (
	FromStream  Source = iota // may be terse, late or repeated
	FromReply                 // an answer about this order, or its row
	FromListing               // a snapshot that is newer than all else known of it
)

// isShrunkBy reports whether reported says that the venue has resized trigger o to fit the position.
func (o *Order) isShrunkBy(reported *bridle.OrderState) bool {
	return o.Kind != bridle.LimitOrder && reported.Status == bridle.Open && o.state <= stateOpen &&
		reported.Size.IsPositive() && reported.Size.LessThan(o.Size)
}

// Update merges a reported state into order. Except in a listing, a report only moves an order forward.
func (b *Book) Update(order *Order, reported *bridle.OrderState, from Source, hasPosition bool, now time.Time) {
	b.SetID(order, reported.ID)
	if order.Size.IsZero() || from == FromListing {
		order.Size, order.Price = reported.Size, reported.Price
	}
	if order.isShrunkBy(reported) {
		order.Size = reported.Size
	}
	if bridle.IsSet(reported.Trigger) && reported.Kind != bridle.LimitOrder {
		order.Kind, order.Trigger, order.WholePosition = reported.Kind, reported.Trigger, reported.WholePosition
	}
	if reported.Trailing {
		order.Kind, order.Trailing = bridle.StopLoss, true
	}
	if reported.BracketArmed && !order.BracketArmed {
		order.BracketArmed = true
		b.change.NeedsSnapshot = true // confirms that the legs are armed
	}
	if order.Role == ids.External {
		order.ReduceOnly = reported.ReduceOnly
	}
	if order.TimeInForce == "" {
		order.TimeInForce = reported.TimeInForce
	}
	if order.Placed.IsZero() {
		order.Placed = reported.Placed
	}
	if reported.AvgPrice.IsPositive() && !reported.Filled.LessThan(order.Filled) {
		order.AvgPrice = reported.AvgPrice
	}
	b.raiseFilled(order, reported.Filled, now)

	status := reported.Status
	if from == FromStream && hasPosition && order.awaitsFills(reported) {
		status = order.Status
		if order.Kind != bridle.LimitOrder {
			status = bridle.Triggered
		} else if !order.Sending && !order.Status.Ended() {
			b.change.NeedsSnapshot = true // a resized order never reaches its Size
		}
	}
	if from == FromListing && status == bridle.Triggered {
		order.RestsFired = true
	}
	if from == FromStream && status == bridle.Open && order.Role.IsLeg() {
		status = bridle.Dormant // only its entry can tell
	}
	if from == FromStream && status == bridle.Open && order.Status == bridle.Dormant && !b.Venue.Lossless {
		status = bridle.Dormant // someone else's leg: only a snapshot can tell
		b.change.NeedsSnapshot = true
	}
	event := eventReported
	if from == FromListing {
		event = eventProven
	}
	changed := order.transition(event, stateOf(status))
	if changed {
		order.Rejection, order.UpdatedAt = reported.Rejection, b.NewMoment(now)
	} else if order.Status == bridle.Rejected && status == bridle.Open {
		b.change.NeedsSnapshot = true
	}
	if from == FromStream && order.Role == ids.External && order.ReduceOnly && !order.Listed && order.Status == bridle.Open && !bridle.IsSet(order.Trigger) && order.TimeInForce == "" && !order.index.isUnmanaged {
		b.change.NeedsSnapshot = true // it may be a stop
	}
	b.Reindex(order, now)
}

// SetID gives order the venue's id, unless it has one or id is zero.
func (b *Book) SetID(order *Order, id int64) {
	if order.ID == 0 && id != 0 {
		order.ID, b.ByID[id] = id, order
	}
}

// awaitsFills reports whether st, from the stream, calls a reduce-only order filled before the
// position shows its fills. Ending the order then would make the size look open and unprotected.
func (o *Order) awaitsFills(reported *bridle.OrderState) bool {
	return reported.Status == bridle.Filled && reported.FilledUnknown && !o.IsFullyFilled()
}

func (b *Book) raiseFilled(order *Order, filled decimal.Decimal, now time.Time) {
	if !filled.GreaterThan(order.Filled) {
		return
	}
	order.Filled, order.FilledMoment = filled, b.NewMoment(now)
	if order.IsPerpetual() {
		order.index.FillCount++
	}
	switch {
	case order.IsFullyFilled(), order.Status == bridle.Rejected:
		order.transition(eventProven, stateFilled)
		order.Rejection, order.UpdatedAt = nil, order.FilledMoment
	case order.Kind != bridle.LimitOrder && order.ReduceOnly && order.state < stateTriggered:
		order.transition(eventReported, stateTriggered)
		order.UpdatedAt = order.FilledMoment
	}
}

// ApplyFill notes that the position now shows fill f of order.
func (b *Book) ApplyFill(order *Order, f *bridle.Fill, now time.Time) {
	if order.AvgPrice.IsZero() {
		order.AvgPrice = f.Price
	} else if !order.AppliedSize.LessThan(order.Filled) {
		order.AvgPrice = order.AppliedSize.Mul(order.AvgPrice).Add(f.Size.Mul(f.Price)).DivRound(order.AppliedSize.Add(f.Size), 10).Normalize()
	}
	order.FilledAt = f.Time
	order.index.FillCount++
	b.SetApplied(order, amount.Add(order.AppliedSize, f.Size), now)
}

// SetApplied notes that the position, or the spot balance, shows size of order.
func (b *Book) SetApplied(order *Order, size decimal.Decimal, now time.Time) {
	order.AppliedSize = size
	b.raiseFilled(order, size, now)
	b.Reindex(order, now)
}

// AssumeApplied is for a new order that ended so long ago that the position shows all of its filled size.
func (o *Order) AssumeApplied(filled decimal.Decimal) { o.AppliedSize = filled }

// EndMissing ends an order that a snapshot should have listed, and did not.
func (b *Book) EndMissing(order *Order, now time.Time) {
	state := stateCanceled
	if order.ReduceOnly && order.Filled.IsPositive() {
		state = stateFilled
	}
	order.transition(eventProven, state)
	order.UpdatedAt = b.NewMoment(now)
	b.Reindex(order, now)
}

// EndCancel takes the venue's answer to cancelling order.
func (b *Book) EndCancel(order *Order, err error, now time.Time) {
	order.Cancelling = false
	if err != nil {
		order.CancelFailures, order.CancelFailedAt = order.CancelFailures+1, now
	}
	switch isGone := errors.Is(err, bridle.NotOpen); {
	case order.Status.Ended():
	case err == nil, isGone && !order.IsUnconfirmed():
		// It may have traded first, so an order that can open a position keeps its reservation for now.
		state := stateCanceled
		if !order.ReduceOnly || isGone {
			state = stateCancelUnconfirmed
		}
		order.transition(eventReported, state)
		order.UpdatedAt, order.LookedUpAt = b.NewMoment(now), now
	case !IsDefiniteFailure(err):
		b.change.NeedsSnapshot = true
	}
	b.Reindex(order, now)
}

// SetSwapOutput records what swap o yielded and cost.
func (o *Order) SetSwapOutput(fill bridle.SwapFill) {
	swap := o.Intent.Swap
	swap.Out, swap.Fee, swap.Transaction = fill.Out, fill.Fee, fill.Transaction
}

// MergeRow takes in the intent and the progress of order's row. It reports whether the intent is new.
func (b *Book) MergeRow(order *Order, intent *Intent, stored Progress, now time.Time) (isNew bool) {
	isNew = order.Intent == nil
	if isNew {
		b.attachIntent(order, intent)
	} else if intent.Void && !order.Intent.Void {
		b.Void(order, now)
	}
	if intent.Logged && !order.Intent.Logged {
		order.Intent.Logged, order.Intent.Reported = true, intent.Reported
	}
	if swap := intent.Swap; swap != nil && (swap.Out.IsPositive() || swap.Fee.IsPositive()) {
		order.SetSwapOutput(bridle.SwapFill{Out: swap.Out, Fee: swap.Fee, Transaction: swap.Transaction})
	}
	order.Stored, order.ShouldCancel = stored, order.ShouldCancel || stored.ShouldCancel
	return isNew
}

// updateLeg moves a bracket's dormant leg on as its entry does: the venue arms it
// when the entry fills completely, and drops it when the entry ends short of that.
func (b *Book) updateLeg(leg, parent *Order, now time.Time) (changed bool) {
	if leg == nil || parent == nil {
		return false
	}
	if intent := parent.Intent; intent != nil && !bridle.IsSet(leg.Trigger) {
		leg.Trigger, changed = intent.Stop, true
		if leg.Role == ids.TakeProfitLeg {
			leg.Trigger = intent.TakeProfit
		}
	}
	switch {
	case leg.Status != bridle.Dormant:
		return changed
	case parent.IsFullyFilled(), parent.BracketArmed:
		leg.transition(eventEntryEnded, stateOpen)
	case parent.IsFinal():
		leg.transition(eventEntryEnded, stateCanceled)
	default:
		return changed
	}
	leg.UpdatedAt = b.NewMoment(now)
	return true
}
