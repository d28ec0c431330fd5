package position

import (
	"cmp"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
	"github.com/bridle-go/bridle/risk/internal/amount"
	"github.com/bridle-go/bridle/risk/internal/clock"
	"github.com/bridle-go/bridle/risk/internal/ids"
	"github.com/bridle-go/bridle/risk/internal/orders"
	"github.com/bridle-go/bridle/risk/internal/trades"
)

// Trade is the gates' part in an open position. What its lots leave out is someone else's.
type Trade struct {
	// Lots are oldest first. The slice is replaced, never changed, since the tape keeps old ones.
	Lots   []Lot           `json:"tranches,omitempty"`
	Opened time.Time       `json:"opened,omitzero"`
	Best   decimal.Decimal `json:"best,omitzero"`
	// Result is what the position has realised so far, after fees.
	Result decimal.Decimal `json:"result,omitzero"`
	// Mover is the latest stop that replaced the others, sent at Moved.
	Mover bridle.Ref `json:"mover,omitzero"`
	Moved time.Time  `json:"moved,omitzero"`
	// Taker and Taken are the same for take-profits.
	Taker bridle.Ref `json:"taker,omitzero"`
	Taken time.Time  `json:"taken,omitzero"`
	// Reduced is when something other than a stop last closed a part of it, or the position that it flipped.
	Reduced time.Time `json:"reduced,omitzero"`
	// Guessed is true if a lot has its level from the stops that were found, not from its entry.
	Guessed bool `json:"guessed,omitempty"`
	// RoundTrip accounts for the whole position, external size included.
	RoundTrip trades.RoundTrip `json:"roundTrip,omitzero"`
	// CloseReason is why an exit rule wants it closed.
	CloseReason string `json:"-"`
}

// Lot is a part of a position with the stop that it must have.
type Lot struct {
	Entry bridle.Ref      `json:"entry,omitzero"`
	Size  decimal.Decimal `json:"size"`
	Stop  decimal.Decimal `json:"stop,omitzero"`
	// Price is its entry price. Where that is not set, the position's mean entry price applies.
	Price decimal.Decimal `json:"price,omitzero"`
	// PreviousStop is where the stop still stands while a tighter one waits to be sent.
	PreviousStop decimal.Decimal `json:"was,omitzero"`
	// TakeProfit is where it is to be taken, if anywhere. Known is false where nothing has told that.
	TakeProfit decimal.Decimal `json:"takeProfit,omitzero"`
	Known      bool            `json:"known,omitempty"`
	// Unarmed is true until it is known whether the venue has armed the entry's own take-profit.
	Unarmed bool `json:"unarmed,omitempty"`
	// Adopted marks someone else's size that the gate was asked to set a stop on.
	// It keeps that stop, but never closes the size by itself.
	Adopted bool `json:"adopted,omitempty"`
	// Unread is true until the entry's row has been read.
	Unread bool `json:"unread,omitempty"`
}

// CurrentStop returns where the lot's stop is now.
func (l *Lot) CurrentStop() decimal.Decimal {
	if bridle.IsSet(l.PreviousStop) {
		return l.PreviousStop
	}
	return l.Stop
}

// IsTighter reports whether a position on side is closed sooner by a stop at a than at b. No stop is the loosest.
func IsTighter(side bridle.Side, a, b decimal.Decimal) bool {
	return bridle.IsSet(a) && (!bridle.IsSet(b) || side.Beyond(a, b))
}

// CompareTightness orders the stops a and b by [IsTighter], tightest first.
func CompareTightness(side bridle.Side, a, b decimal.Decimal) int {
	switch {
	case IsTighter(side, a, b):
		return -1
	case IsTighter(side, b, a):
		return 1
	}
	return 0
}

// Size returns the total size of the lots that satisfy keep, or of all lots if keep is nil.
func (t *Trade) Size(keep func(*Lot) bool) decimal.Decimal {
	if len(t.Lots) == 1 && keep == nil {
		return t.Lots[0].Size
	}
	var size exact.Number
	for i := range t.Lots {
		if keep == nil || keep(&t.Lots[i]) {
			size = size.Add(exact.Of(t.Lots[i].Size))
		}
	}
	return amount.Reuse(decimal.Decimal{}, size)
}

// OpenedSize returns the size that the gates opened themselves.
func (t *Trade) OpenedSize() decimal.Decimal { return t.Size(func(t *Lot) bool { return !t.Adopted }) }

// editLots changes a copy of the lots, drops those left empty and joins those left alike.
func (b *Book) editLots(symbol *Symbol, change func([]Lot) []Lot) {
	all := change(append(make([]Lot, 0, len(symbol.Trade.Lots)+1), symbol.Trade.Lots...))
	kept := all[:0]
	for _, t := range all {
		switch last := len(kept) - 1; {
		case !t.Size.IsPositive():
		case last >= 0 && canMerge(&kept[last], &t) && (kept[last].Entry == t.Entry || kept[last].Price.Equal(t.Price) || len(all) > maxPricedLots):
			kept[last].Price = meanPrice(&kept[last], &t)
			kept[last].Size, kept[last].Entry = kept[last].Size.Add(t.Size), t.Entry
		default:
			kept = append(kept, t)
		}
	}
	symbol.Trade.Lots = kept
	if len(kept) == 0 {
		symbol.Trade.CloseReason, symbol.Trade.Reduced, symbol.Trade.Guessed = "", time.Time{}, false
	}
	symbol.IsDue, b.LotsChanged = true, true
	b.Invalidate(symbol)
}

// maxPricedLots is the lot count past which lots that differ only in entry price are merged.
const maxPricedLots = 32

func meanPrice(a, b *Lot) decimal.Decimal {
	if !bridle.IsSet(a.Price) || !bridle.IsSet(b.Price) || a.Price.Equal(b.Price) {
		return cmp.Or(a.Price, b.Price)
	}
	cost := exact.Of(a.Size).Mul(exact.Of(a.Price)).Add(exact.Of(b.Size).Mul(exact.Of(b.Price)))
	return cost.DivRound(exact.Of(a.Size).Add(exact.Of(b.Size)), exact.QuotientDecimals(a.Price, 10)).Decimal()
}

// awaitsEntry reports whether the lot has more to learn from its entry.
func (l *Lot) awaitsEntry() bool {
	return l.Unread || l.Unarmed || !l.Known && l.Entry != (bridle.Ref{})
}

func canMerge(a, b *Lot) bool {
	plain := !a.awaitsEntry() && !b.awaitsEntry()
	return (plain || a.Entry == b.Entry) && a.Adopted == b.Adopted && a.Stop.Equal(b.Stop) && a.PreviousStop.Equal(b.PreviousStop) &&
		a.Known == b.Known && a.TakeProfit.Equal(b.TakeProfit)
}

// ApplyFill changes the position and its lots by a fill of order.
func (b *Book) ApplyFill(symbol *Symbol, f *bridle.Fill, order *orders.Order) {
	size, side := symbol.Position.Size.Abs(), symbol.Position.Side()
	opened := f.Size
	if !size.IsZero() && f.Side != side {
		closed := amount.Min(size, f.Size)
		opened = amount.Sub(f.Size, closed)
		b.reduceLots(symbol, closed, order)
		if (len(symbol.Trade.Lots) > 0 || opened.IsPositive()) && order.Kind != bridle.StopLoss && f.Time.After(symbol.Trade.Reduced) {
			symbol.Trade.Reduced = f.Time
		}
		if symbol.Position.Leverage.Isolated {
			symbol.isolatedCash = symbol.isolatedCash.Mul(amount.Sub(size, closed)).DivRound(size, 10)
		}
	}
	symbol.Position.Trade(f.Side, f.Size, f.Price)
	b.Invalidate(symbol)
	if opened.IsZero() {
		b.noteShrinkableTriggers(symbol, f.Time)
		return
	}
	if symbol.Position.Leverage.Isolated {
		value := opened.Mul(f.Price)
		symbol.isolatedCash = symbol.isolatedCash.Add(value.Mul(symbol.inverseLeverage)).Sub(f.Side.Signed(value))
	}
	if order.Role == ids.Entry {
		t := b.newLot(symbol, order, opened)
		if t.Unread && f.Time.Before(b.OpenedAt.Add(-clock.MaxReadLag)) {
			t.Entry = bridle.Ref{} // no row will come, so a day of such fills can be one lot
		}
		b.openLot(symbol, t, f.Price, f.Time)
	}
}

// noteShrinkableTriggers records the position on each armed trigger that is now larger.
func (b *Book) noteShrinkableTriggers(symbol *Symbol, filledAt time.Time) {
	if b.Venue.Lossless || symbol.Position.Size.IsZero() {
		return
	}
	size := symbol.NetSize().Abs()
	for _, order := range symbol.Orders.Triggers {
		if order.IsArmed() && !order.WholePosition && order.CoveredSize(size).GreaterThan(size) {
			order.MarkShrinkable(size, b.NewMoment(filledAt))
		}
	}
}

func (b *Book) openLot(symbol *Symbol, t Lot, price decimal.Decimal, at time.Time) {
	t.Price = price
	if len(symbol.Trade.Lots) == 0 {
		symbol.Trade.Opened, symbol.Trade.Best = at, price
	}
	b.editLots(symbol, func(all []Lot) []Lot { return append(all, t) })
}

func (b *Book) newLot(symbol *Symbol, order *orders.Order, size decimal.Decimal) Lot {
	t := Lot{Entry: order.Ref, Size: size}
	switch intent, leg := order.Origin().Intent, b.Orders.Leg(order, ids.StopLeg); {
	case intent != nil:
		t.Stop, t.TakeProfit, t.Known, t.Unarmed = intent.Stop, intent.TakeProfit, true, bridle.IsSet(intent.TakeProfit)
		if all := symbol.Trade.Lots; intent.Joins && len(all) > 0 && bridle.IsSet(all[0].Stop) {
			t.Stop, t.PreviousStop = all[0].Stop, all[0].PreviousStop
		}
	case leg != nil && bridle.IsSet(leg.Trigger):
		t.Stop = leg.Trigger
	default:
		t.Unread = true
	}
	return t
}

// reduceLots takes size out of the position. Others' orders close others' part first.
// Of the gates' part, a bracket's leg closes its own entry's, another take-profit those
// at its level, another stop those nearest to theirs, and anything else the ones that risk most.
func (b *Book) reduceLots(symbol *Symbol, size decimal.Decimal, by *orders.Order) {
	positionSize, side := symbol.Position.Size.Abs(), symbol.Position.Side()
	if len(symbol.Trade.Lots) == 0 || !size.LessThan(positionSize) {
		b.editLots(symbol, func([]Lot) []Lot { return nil })
		return
	}
	if by.Role == ids.External {
		size = amount.PositiveDifference(size, amount.PositiveDifference(positionSize, symbol.Trade.Size(nil)))
	}
	stopped := by.Kind == bridle.StopLoss || by.Role == ids.EmergencyClose
	first := func(x, y *Lot) bool {
		switch own := ids.WithRole(by.Ref, ids.Entry); {
		case x.Adopted != y.Adopted:
			return x.Adopted == (by.Role == ids.External)
		case by.Role.IsLeg() && (x.Entry == own) != (y.Entry == own):
			return x.Entry == own
		case by.Kind == bridle.TakeProfit && !bridle.IsSet(by.Trigger) && !x.TakeProfit.Equal(y.TakeProfit):
			return IsTighter(side.Opposite(), x.TakeProfit, y.TakeProfit) // known only by its fill, it is likeliest the nearest
		case by.Kind == bridle.TakeProfit && x.TakeProfit.Equal(by.Trigger) != y.TakeProfit.Equal(by.Trigger):
			return x.TakeProfit.Equal(by.Trigger)
		case stopped:
			return IsTighter(side, x.Stop, y.Stop)
		}
		return IsTighter(side, y.Stop, x.Stop)
	}
	b.editLots(symbol, func(all []Lot) []Lot {
		for size.IsPositive() {
			var next *Lot
			for i := range all {
				if t := &all[i]; t.Size.IsPositive() && (next == nil || first(t, next)) {
					next = t
				}
			}
			if next == nil {
				break
			}
			part := amount.Min(size, next.Size)
			next.Size, size = amount.Sub(next.Size, part), amount.Sub(size, part)
		}
		return all
	})
}

// TightenStops asks for a stop at level on the lots that keep selects. Reconciliation sends it.
func (b *Book) TightenStops(symbol *Symbol, level decimal.Decimal, reason string, keep func(*Lot) bool) {
	symbol.TightenReason = reason
	b.editLots(symbol, func(all []Lot) []Lot {
		for i := range all {
			if t := &all[i]; keep(t) {
				t.Stop, t.PreviousStop, t.Unread = level, t.CurrentStop(), false
			}
		}
		return all
	})
}

// ConfirmStops notes that every lot has a stop at its level, so that no move is pending.
func (b *Book) ConfirmStops(symbol *Symbol) {
	symbol.TightenReason, symbol.FiredLevel = "", decimal.Decimal{}
	if !slices.ContainsFunc(symbol.Trade.Lots, func(t Lot) bool { return bridle.IsSet(t.PreviousStop) }) {
		return
	}
	b.editLots(symbol, func(all []Lot) []Lot {
		for i := range all {
			all[i].PreviousStop = decimal.Decimal{}
		}
		return all
	})
}

// DropPendingMoves returns each lot to the stop that it has now.
func (b *Book) DropPendingMoves(symbol *Symbol) {
	b.editLots(symbol, func(all []Lot) []Lot {
		for i := range all {
			all[i].Stop, all[i].PreviousStop = all[i].CurrentStop(), decimal.Decimal{}
		}
		return all
	})
}

// ConfirmTakeProfits notes that the lots at indexes need no take-profit from the gate.
func (b *Book) ConfirmTakeProfits(symbol *Symbol, indexes []int) {
	b.editLots(symbol, func(all []Lot) []Lot {
		for _, i := range indexes {
			all[i].Unarmed = false
		}
		return all
	})
}

// LoosestStop returns the loosest level among the lots' stops. It is unset if a lot has none.
func (s *Symbol) LoosestStop() (level decimal.Decimal) {
	for i := range s.Trade.Lots {
		if stop := s.Trade.Lots[i].CurrentStop(); i == 0 || IsTighter(s.Position.Side(), level, stop) {
			level = stop
		}
	}
	return level
}
