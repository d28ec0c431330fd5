package position

import (
	"cmp"
	"slices"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
	"github.com/bridle-go/bridle/risk/internal/amount"
	"github.com/bridle-go/bridle/risk/internal/ids"
	"github.com/bridle-go/bridle/risk/internal/orders"
)

// Stops returns the stops that stand on the position and that keep selects, tightest first.
func (s *Symbol) Stops(keep func(*orders.Order) bool) (stops []*orders.Order) {
	side := amount.SideOf(s.ExpectedSize())
	for _, order := range s.Orders.Triggers {
		if order.Kind == bridle.StopLoss && order.Protects(side) && (keep == nil || keep(order)) {
			stops = append(stops, order)
		}
	}
	sortTightestFirst(side, stops, func(order *orders.Order) decimal.Decimal { return order.Trigger })
	return stops
}

// SortedLots returns the lots that have a stop, tightest first.
func (s *Symbol) SortedLots() []*Lot {
	lots := make([]*Lot, 0, len(s.Trade.Lots))
	for i := range s.Trade.Lots {
		if lot := &s.Trade.Lots[i]; bridle.IsSet(lot.Stop) {
			lots = append(lots, lot)
		}
	}
	sortTightestFirst(s.Position.Side(), lots, func(lot *Lot) decimal.Decimal { return lot.Stop })
	return lots
}

// sortTightestFirst is a stable sort by [CompareTightness]. It converts each level once, and takes
// linear time for the usual pyramid, whose stops tighten with each entry.
func sortTightestFirst[T any](side bridle.Side, items []T, levelOf func(T) decimal.Decimal) {
	if len(items) < 2 {
		return
	}
	type key struct {
		// level is lower the tighter it is.
		level   exact.Number
		isUnset bool
		index   int
		item    T
	}
	keys := make([]key, len(items))
	for i, item := range items {
		level := levelOf(item)
		keys[i] = key{exact.Of(level), !bridle.IsSet(level), i, item}
		if side != bridle.Sell {
			keys[i].level = keys[i].level.Neg()
		}
	}
	slices.SortFunc(keys, func(a, b key) int {
		return cmp.Or(amount.CountIf(a.isUnset)-amount.CountIf(b.isUnset), a.level.Cmp(b.level), a.index-b.index)
	})
	for i := range keys {
		items[i] = keys[i].item
	}
}

// HasMatchingStops reports whether the position's only stops are one for each lot, of its size and at its level.
// That is the usual state. It has no gap and no surplus, which this finds without a sort.
func (s *Symbol) HasMatchingStops() bool {
	lots, side, size := s.Trade.Lots, amount.SideOf(s.ExpectedSize()), s.Position.Size.Abs()
	for _, order := range s.Orders.Triggers {
		if order.Kind != bridle.StopLoss || !order.Protects(side) {
			continue
		}
		if len(lots) == 0 || order.Role == ids.External || !bridle.IsSet(order.Trigger) || !exact.Equal(order.Trigger, lots[0].Stop) || !exact.Equal(order.CoveredSize(size), lots[0].Size) {
			return false
		}
		lots = lots[1:]
	}
	return len(lots) == 0
}

// OwnStops returns the gates' stops whose level is known.
func (s *Symbol) OwnStops() []*orders.Order {
	return s.Stops(func(order *orders.Order) bool { return order.Role != ids.External && bridle.IsSet(order.Trigger) })
}

// TotalCoverage returns the sum of the sizes that stops cover, which may exceed positionSize.
func TotalCoverage(stops []*orders.Order, positionSize decimal.Decimal) decimal.Decimal {
	var size exact.Number
	for _, order := range stops {
		size = size.Add(exact.Of(order.CoveredSize(positionSize)))
	}
	return amount.Reuse(decimal.Decimal{}, size)
}

// CoverageGap is size that has no stop as tight as it must have.
type CoverageGap struct {
	Level, Size decimal.Decimal
	// Lot is the latest lot at the level.
	Lot *Lot
}

// CoverageGaps matches lots with stops, which are tightest first. Any stop at least
// as tight as a lot's own will do, whoever placed it.
func (s *Symbol) CoverageGaps(stops []*orders.Order) (gaps []CoverageGap) {
	side, size := s.Position.Side(), s.Position.Size.Abs()
	lots := s.SortedLots()
	var surplusSize exact.Number
	for i, t := range lots {
		for len(stops) > 0 && !IsTighter(side, t.Stop, stops[0].Trigger) {
			surplusSize, stops = surplusSize.Add(exact.Of(stops[0].CoveredSize(size))), stops[1:]
		}
		surplusSize = surplusSize.Sub(exact.Of(t.Size))
		if surplusSize.Sign() < 0 && (i == len(lots)-1 || !lots[i+1].Stop.Equal(t.Stop)) {
			gaps, surplusSize = append(gaps, CoverageGap{t.Stop, surplusSize.Neg().Decimal(), t}), exact.Number{}
		}
	}
	return gaps
}

// AwaitsTighter reports whether a stop tighter than level is waiting for its turn to be sent.
func (s *Symbol) AwaitsTighter(level decimal.Decimal) bool {
	return slices.ContainsFunc(s.Trade.Lots, func(t Lot) bool { return bridle.IsSet(t.PreviousStop) && IsTighter(s.Position.Side(), t.Stop, level) })
}
