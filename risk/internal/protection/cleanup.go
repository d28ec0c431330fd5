package protection

import (
	"cmp"
	"slices"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/internal/amount"
	"github.com/bridle-go/bridle/risk/internal/ids"
	"github.com/bridle-go/bridle/risk/internal/orders"
	"github.com/bridle-go/bridle/risk/internal/position"
)

// isPurposeKnown is false of another gate's trigger, which may be for a fill that this one has not seen.
func (p *planner) isPurposeKnown(order *orders.Order) bool {
	return order.Role != ids.External && (order.IsOwn || order.Listed || p.Venue.Lossless)
}

// unneededTriggers returns the gates' triggers that the position has no use for. While a
// stop is oversized, a looser one only seems to be spare.
func (p *planner) unneededTriggers(symbol *position.Symbol, oversized bool) (list []*orders.Order) {
	positionSize, side := symbol.Position.Size.Abs(), symbol.Position.Side()
	for _, o := range symbol.Orders.Triggers {
		if o.IsArmed() && !o.Cancelling && (o.ShouldCancel || p.isPurposeKnown(o) && (positionSize.IsZero() || o.Side == side)) {
			list = append(list, o)
		}
	}
	if repair := findSupersededRepair(symbol); repair != nil && !oversized && p.isPurposeKnown(repair) {
		return append(list, repair)
	}
	if oversized || p.hasMatchingStops || len(symbol.Orders.Triggers)-len(list) < 2 && symbol.Trade.Size(nil).Equal(positionSize) || slices.ContainsFunc(symbol.Trade.Lots, func(t position.Lot) bool { return t.Unread }) {
		return list
	}
	own := symbol.OwnStops()
	surplusSize := amount.Sub(position.TotalCoverage(own, positionSize), symbol.Trade.Size(nil))
	if !surplusSize.IsPositive() || len(symbol.CoverageGaps(own)) > 0 {
		return list
	}
	// The loosest go first, and of two at one level the smaller, then the older. Every
	// gate must keep the same ones, or two that cancel at once could leave none.
	candidates := slices.Clone(own)
	slices.Reverse(candidates)
	slices.SortStableFunc(candidates, func(a, b *orders.Order) int {
		if order := position.CompareTightness(side, b.Trigger, a.Trigger); order != 0 {
			return order
		}
		return cmp.Or(a.CoveredSize(positionSize).Cmp(b.CoveredSize(positionSize)), cmp.Compare(a.ID, b.ID))
	})
	// A stop can go if every level that it serves has that much more cover than it needs.
	lots := symbol.SortedLots()
	slices.Reverse(lots)
	surplus, left := amount.Sub(position.TotalCoverage(own, positionSize), symbol.Trade.Size(func(t *position.Lot) bool { return bridle.IsSet(t.Stop) })), len(own)
	// The last stays, unless someone else's cover the whole position.
	others := symbol.Stops(func(o *orders.Order) bool { return o.Role == ids.External && bridle.IsSet(o.Trigger) })
	minStopCount := amount.CountIf(position.TotalCoverage(others, positionSize).LessThan(positionSize))
	for _, o := range candidates {
		if !surplusSize.IsPositive() {
			break
		}
		for ; len(lots) > 0 && !position.IsTighter(side, lots[0].Stop, o.Trigger); lots = lots[1:] {
			surplusSize, surplus = amount.Min(surplusSize, surplus), amount.Add(surplus, lots[0].Size)
		}
		size := o.CoveredSize(positionSize)
		surplus = amount.Sub(surplus, size)
		if !o.AwaitsLevel() && !size.GreaterThan(surplusSize) && left > minStopCount {
			left, surplusSize = left-1, surplusSize.Sub(size)
			if p.isPurposeKnown(o) {
				list = append(list, o)
			}
		}
	}
	return list
}
