package position

import (
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/internal/amount"
	"github.com/bridle-go/bridle/risk/internal/ids"
)

// ProtectOrphanLots gives a stop level to the lots whose entry's row has been pruned or lost: that of
// the loosest stop of the gates or, if there is none, AssumedMove from the mark.
func (b *Book) ProtectOrphanLots(symbol *Symbol) {
	isOrphan := func(t Lot) bool { return t.Unread && t.Entry == bridle.Ref{} }
	if b.Standalone || !slices.ContainsFunc(symbol.Trade.Lots, isOrphan) {
		return
	}
	var level decimal.Decimal
	if stops := symbol.OwnStops(); len(stops) > 0 {
		level = stops[len(stops)-1].Trigger
	} else if !b.Limits.AllowUnprotected {
		level = symbol.Market.Through(symbol.Position.Mark, b.Limits.AssumedMove, symbol.Position.Side().Opposite())
	}
	b.editLots(symbol, func(all []Lot) []Lot {
		for i := range all {
			if isOrphan(all[i]) {
				all[i].Stop, all[i].Unread = level, false
			}
		}
		return all
	})
	symbol.Trade.Guessed = true
}

// RecoverLots claims the part of a position that a gate's stops cover, where no
// record of its entries is left.
func (b *Book) RecoverLots(symbol *Symbol, now time.Time) {
	positionSize, side := symbol.Position.Size.Abs(), symbol.Position.Side()
	stops := symbol.OwnStops()
	unread := symbol.Trade.Size(func(t *Lot) bool { return t.Unread })
	if len(stops) > 0 && unread.IsPositive() {
		b.editLots(symbol, func(all []Lot) []Lot {
			for i := range all {
				if all[i].Unread {
					all[i].Stop, all[i].Unread = stops[len(stops)-1].Trigger, false
				}
			}
			return all
		})
		symbol.Trade.Guessed = true
	}
	explained := symbol.Trade.Size(nil)
	free := amount.PositiveDifference(positionSize, explained)
	for _, order := range stops {
		size := order.CoveredSize(positionSize)
		if part := amount.Min(free, amount.PositiveDifference(size, explained)); part.IsPositive() && order.Side != side {
			b.openLot(symbol, Lot{Size: part, Stop: order.Trigger, Adopted: order.Role == ids.MovedStop}, symbol.Position.Entry, now)
			free, symbol.Trade.Guessed = free.Sub(part), true
		}
		explained = amount.PositiveDifference(explained, size)
	}
}

// DropMissingStops forgets the stops that symbol's lots have lost, under AllowUnprotected.
func (b *Book) DropMissingStops(symbol *Symbol) {
	gaps := symbol.CoverageGaps(symbol.Stops(nil))
	b.editLots(symbol, func(all []Lot) []Lot {
		for i, t := range all {
			if slices.ContainsFunc(gaps, func(g CoverageGap) bool { return g.Level.Equal(t.Stop) }) {
				all[i].Stop, all[i].PreviousStop = decimal.Decimal{}, decimal.Decimal{}
			}
		}
		return all
	})
}
