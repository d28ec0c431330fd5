package position

import (
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/internal/amount"
	"github.com/bridle-go/bridle/risk/internal/ids"
	"github.com/bridle-go/bridle/risk/internal/orders"
)

// ApplyOrderLevels gives lots the stops and take-profits that orders have since told of.
func (b *Book) ApplyOrderLevels(symbol *Symbol, now time.Time) {
	if slices.ContainsFunc(symbol.Trade.Lots, b.hasUnreadLevels) {
		b.editLots(symbol, func(all []Lot) []Lot {
			for i, t := range all {
				if !b.hasUnreadLevels(t) {
					continue
				}
				learned := b.newLot(symbol, b.Orders.ByRef[t.Entry], t.Size)
				if t.Unread {
					all[i].Stop, all[i].PreviousStop, all[i].Unread = learned.Stop, learned.PreviousStop, false
					symbol.Trade.RoundTrip.SetInitialStop(learned.Stop)
				}
				if !t.Known {
					all[i].TakeProfit, all[i].Known, all[i].Unarmed = learned.TakeProfit, learned.Known, learned.Unarmed
				}
			}
			return all
		})
	}
	if !symbol.IsSettled() || !b.Loaded {
		return
	}
	// The stops that such a move replaced are gone all the same.
	for _, order := range symbol.Orders.Superseded {
		t, last := &symbol.Trade, symbol.Trade.Moved
		if order.Role == ids.StandaloneTakeProfit {
			last = t.Taken
		}
		if len(t.Lots) > 0 && order.Intent.Sent.After(last) && !order.Intent.Sent.Before(t.Opened) {
			b.applyTriggerLevel(symbol, order, now)
		}
	}
	symbol.Orders.ClearSuperseded()
	for _, order := range symbol.Orders.Triggers {
		if order.AwaitsLevel() && order.Intent != nil && !order.IsUnconfirmed() {
			order.SetLevelApplied(true)
			b.Invalidate(symbol)
			b.applyTriggerLevel(symbol, order, now)
		}
	}
}

func (b *Book) hasUnreadLevels(t Lot) bool {
	if !t.Unread && t.Known {
		return false
	}
	order := b.Orders.ByRef[t.Entry]
	return order != nil && (order.Intent != nil || t.Unread && !b.newLot(b.SymbolOf(order), order, t.Size).Unread)
}

// areRacing reports whether two gates each moved a stop before hearing of the other,
// and the tighter must hold. So it must if both tightened, since the looser was
// never judged as new risk, and if neither was later, so that the gates agree.
func areRacing(a, b *orders.Order) bool {
	isIndependentMove := func(order, other *orders.Order) bool {
		return order.Role == ids.MovedStop && order.IsArmed() && order.Intent != nil &&
			!slices.ContainsFunc(order.Intent.Replaces, func(name orders.Name) bool { return name.Ref == other.Ref })
	}
	return b != nil && isIndependentMove(a, b) && isIndependentMove(b, a) && !a.Trigger.Equal(b.Trigger) &&
		(!a.Intent.Loosens && !b.Intent.Loosens || a.Intent.Sent.Equal(b.Intent.Sent))
}

// applyTriggerLevel makes a trigger that some gate placed the one that the position must keep.
func (b *Book) applyTriggerLevel(symbol *Symbol, order *orders.Order, now time.Time) {
	for _, name := range order.Intent.Replaces {
		if old := b.Orders.Find(name); old != nil {
			b.RequestCancel(old)
		}
	}
	size, side, t := symbol.Position.Size.Abs(), symbol.Position.Side(), &symbol.Trade
	if size.IsZero() || order.Side == side || order.Ref == t.Mover {
		return
	}
	if order.Role == ids.StandaloneTakeProfit {
		b.applyTakeProfitLevel(symbol, order)
		return
	}
	outdated := order.Intent.Sent.Before(t.Moved)
	if current := b.Orders.ByRef[t.Mover]; areRacing(order, current) {
		outdated = IsTighter(side, current.Trigger, order.Trigger)
	}
	if outdated || order.Role == ids.MovedStop && order.ShouldCancel {
		if order.Role == ids.MovedStop {
			b.RequestCancel(order)
		}
		return
	}
	left := order.CoveredSize(size)
	if order.Role == ids.MovedStop {
		if old := b.Orders.ByRef[t.Mover]; old != nil {
			b.RequestCancel(old)
		}
		t.Mover, t.Moved = order.Ref, order.Intent.Sent
		if owned := t.Size(nil); left.GreaterThan(owned) && size.GreaterThan(owned) {
			b.openLot(symbol, Lot{Size: amount.Min(left, size).Sub(owned), Adopted: true}, symbol.Position.Mark, now)
		}
	}
	b.editLots(symbol, func(all []Lot) []Lot {
		for i := 0; i < len(all) && left.IsPositive(); i++ {
			if order.Role == ids.TrailStop && !IsTighter(side, order.Trigger, all[i].CurrentStop()) {
				continue
			}
			all = splitLot(all, i, left)
			part := &all[i]
			left, part.Unread = left.Sub(part.Size), false
			if bridle.IsSet(part.PreviousStop) && IsTighter(side, part.Stop, order.Trigger) {
				part.PreviousStop = order.Trigger
			} else {
				part.Stop, part.PreviousStop = order.Trigger, decimal.Decimal{}
			}
		}
		return all
	})
}

// applyTakeProfitLevel gives the level of a take-profit that a caller set to the lots that it was set on.
func (b *Book) applyTakeProfitLevel(symbol *Symbol, order *orders.Order) {
	t, left := &symbol.Trade, order.CoveredSize(symbol.Position.Size.Abs())
	if !order.Intent.Sets || order.WholePosition || order.Ref == t.Taker || order.Intent.Sent.Before(t.Taken) || order.ShouldCancel && order.IsArmed() {
		return
	}
	t.Taker, t.Taken = order.Ref, order.Intent.Sent
	b.editLots(symbol, func(all []Lot) []Lot {
		for i := 0; i < len(all) && left.IsPositive(); i++ {
			if own := b.Orders.ByRef[ids.WithRole(all[i].Entry, ids.TakeProfitLeg)]; own != nil && own.IsArmed() && !own.ShouldCancel {
				continue // it came later, or its own would have been replaced
			}
			all = splitLot(all, i, left)
			left, all[i].TakeProfit, all[i].Known, all[i].Unarmed = left.Sub(all[i].Size), order.Trigger, true, false
		}
		return all
	})
}

// splitLot makes lot i no larger than maxSize, with the rest of it after.
func splitLot(all []Lot, i int, maxSize decimal.Decimal) []Lot {
	rest := all[i]
	if !maxSize.LessThan(rest.Size) {
		return all
	}
	all[i].Size, rest.Size = maxSize, rest.Size.Sub(maxSize)
	return slices.Insert(all, i+1, rest)
}
