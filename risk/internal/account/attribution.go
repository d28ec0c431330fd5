package account

import (
	"cmp"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
	"github.com/bridle-go/bridle/risk/internal/amount"
	"github.com/bridle-go/bridle/risk/internal/ids"
	"github.com/bridle-go/bridle/risk/internal/orders"
	"github.com/bridle-go/bridle/risk/internal/position"
)

// appliedShare is a share of a counted fill, with what is needed to undo it.
type appliedShare struct {
	position.Share
	before position.Savepoint
}

func cashFlowOf(f *bridle.Fill) decimal.Decimal {
	return exact.Of(f.Side.Signed(f.Size)).Mul(exact.Of(f.Price)).Add(exact.Of(f.Fee)).Neg().Decimal()
}

// moveParts applies fill f of order to each part of its market that it moves. If isRepeat, f has been
// counted before and rewound, so the history has it already.
func (a *Account) moveParts(f *bridle.Fill, order *orders.Order, isRepeat bool) (applied []appliedShare) {
	var buffer [1]position.Share
	own, closedPnL := a.Positions.PartOf(a.Positions.FindOrAdd(f.Symbol), order.Slot()), f.ClosedPnL
	for _, share := range position.SplitFill(buffer[:0], own, f) {
		part, fill, cause := share.Symbol, share.Fill, order
		if part != own {
			cause = &orders.Order{} // to another part it is an external trade
		}
		applied, closedPnL = append(applied, appliedShare{share, part.Save()}), amount.Sub(closedPnL, fill.ClosedPnL)
		a.recordShare(share, false)
		if !isRepeat {
			kind := causeOf(fill, cause)
			a.PnL.RecordFill(part, fill, kind == CauseStop || kind == CauseLiquidation || cause.Role == ids.EmergencyClose)
			part.UnprotectedTimer.Elapsed(f.Time)
		}
		a.applyRoundTripFill(part, fill, cause)
		a.Positions.ApplyFill(part, fill, cause)
		part.AssumeMark(f.Price)
		part.MarkDue()
	}
	if !closedPnL.IsZero() {
		// The exchange realizes PnL against the mean entry of all parts. The root has the difference, so that the sum is the exchange's.
		difference := position.Share{Symbol: own.Root(), Fill: &bridle.Fill{Time: f.Time, ClosedPnL: closedPnL}}
		applied = append(applied, appliedShare{difference, own.Root().Save()})
		a.recordShare(difference, false)
	}
	return applied
}

// recordShare enters a share's cash flow, fee and realized PnL, or with isUndo takes them out.
func (a *Account) recordShare(share position.Share, isUndo bool) {
	fill := *share.Fill
	if isUndo {
		fill.Size, fill.Fee, fill.ClosedPnL = fill.Size.Neg(), fill.Fee.Neg(), fill.ClosedPnL.Neg()
	}
	if day := a.PnL.RecordFlow(share.Symbol, fill.Time, cashFlowOf(&fill), fill.Side.Signed(fill.Size)); day != nil {
		day.AddFill(&fill)
	}
}

// rewindFills undoes counted fills, so that they can be applied again in another order.
func (a *Account) rewindFills(root *position.Symbol, items []*countedItem) {
	slices.SortFunc(items, func(x, y *countedItem) int { return cmp.Compare(y.sequence, x.sequence) })
	for _, item := range items {
		for _, share := range slices.Backward(item.shares) {
			a.recordShare(share.Share, true)
			a.Positions.Rewind(&share.before)
		}
	}
	// The lots have lost the levels that were applied since.
	for part := range root.Family {
		for _, order := range part.Orders.Triggers {
			order.SetLevelApplied(order.IsLevelApplied && order.UpdatedAt.Sequence < items[len(items)-1].sequence)
		}
	}
}

// correctParts changes a market's position by a signed size that no fill explains, as an external trade at price would.
func (a *Account) correctParts(root *position.Symbol, change, price decimal.Decimal, at time.Time) {
	for _, share := range position.SplitFill(nil, root, &bridle.Fill{Side: amount.SideOf(change), Size: change.Abs(), Price: price}) {
		a.correctPart(share.Symbol, share.Fill.Side.Signed(share.Fill.Size), price, at)
	}
}

func (a *Account) correctPart(part *position.Symbol, change, price decimal.Decimal, at time.Time) {
	a.PnL.RecordFlow(part, at, amount.Mul(change, price).Neg(), change)
	a.Positions.ApplyFill(part, &bridle.Fill{Side: amount.SideOf(change), Size: change.Abs(), Price: price}, &orders.Order{})
}

// recoverParts gives each strategy the external size that its stops cover, where no record of its entries is left.
func (a *Account) recoverParts(root *position.Symbol) {
	side := root.Position.Side()
	for part := range root.Family {
		var covered decimal.Decimal
		for _, order := range part.Orders.Triggers {
			if part != root && order.Kind == bridle.StopLoss && order.Protects(side) {
				covered = amount.Add(covered, amount.Sub(order.Size, order.Filled))
			}
		}
		external := amount.PositiveDifference(root.Position.Size.Abs(), root.Trade.Size(nil))
		if size := amount.Min(external, amount.PositiveDifference(covered, part.Position.Size.Abs())); size.IsPositive() {
			entry := root.Position.Entry
			a.correctPart(root, side.Signed(size).Neg(), entry, time.Time{})
			a.correctPart(part, side.Signed(size), entry, time.Time{})
		}
	}
}
