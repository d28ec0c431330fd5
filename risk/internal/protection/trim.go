package protection

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
	"github.com/bridle-go/bridle/risk/internal/amount"
	"github.com/bridle-go/bridle/risk/internal/clock"
	"github.com/bridle-go/bridle/risk/internal/ids"
	"github.com/bridle-go/bridle/risk/internal/orders"
	"github.com/bridle-go/bridle/risk/internal/position"
)

// trim is the triggers that a partial exit has left too large, so that they would
// close a later entry at a level that was never its own. They go once the smaller
// ones that they call for are in.
type trim struct {
	oversized []*orders.Order
	smaller   []TriggerRequest
}

// trimAttempt is when smaller triggers were last sent, and for what size of position.
type trimAttempt struct {
	at           time.Time
	positionSize decimal.Decimal
}

// planTrim returns the oversized triggers that can go now, and reports whether any stop is oversized.
func (p *planner) planTrim(symbol *position.Symbol, plan *Plan) (toCancel []*orders.Order, stops bool) {
	if symbol.Position.Size.IsZero() {
		return nil, false
	}
	trims := [...]trim{p.trimStops(symbol), p.trimTakeProfits(symbol)}
	var smaller []TriggerRequest
	for _, t := range trims {
		if len(t.oversized) == 0 {
			continue
		}
		symbol.MarkDue()
		if !p.areAllPurposesKnown(symbol, t.oversized[0].Kind) {
			continue
		}
		smaller = append(smaller, t.smaller...)
		if len(t.smaller) == 0 {
			toCancel = append(toCancel, t.oversized...)
		}
	}
	if tracker := p.tracker; len(trims[0].oversized)+len(trims[1].oversized) == 0 {
		tracker.trimmed.positionSize = decimal.Decimal{}
	} else if len(smaller) > 0 {
		// The large one protects meanwhile, so there is no hurry to try again.
		rest := unauthorizedRetryInterval
		if !tracker.trimmed.positionSize.Equal(symbol.Position.Size) {
			rest = 0
			if p.Venue.Live {
				rest = clock.RetryInterval
			}
		}
		if p.Leads && (rest == 0 || !clock.IsWithin(rest, tracker.trimmed.at, p.now)) {
			plan.Triggers, plan.trims = append(plan.Triggers, smaller...), true
		}
	}
	return toCancel, len(trims[0].oversized) > 0
}

// areAllPurposesKnown reports whether it is known what each of the gates' triggers of a kind is for.
func (p *planner) areAllPurposesKnown(symbol *position.Symbol, kind bridle.Kind) bool {
	return !slices.ContainsFunc(symbol.Orders.Triggers, func(order *orders.Order) bool {
		return order.Role != ids.External && order.Kind == kind && order.IsArmed() && (!p.isPurposeKnown(order) || order.AwaitsLevel() || order.IsLevelUnknown())
	})
}

// trimStops finds the stops from before an exit that reach into lots, or working
// entries, with a looser level. One that is merely larger than the position does no harm,
// and is left, unless it could close size outside the scope.
// A later one is left too: gates may differ on the level that a rule has given a lot.
func (p *planner) trimStops(symbol *position.Symbol) (t trim) {
	all := symbol.Trade.Lots
	if p.hasMatchingStops || symbol.Trade.Reduced.IsZero() || symbol.Trade.Guessed || slices.ContainsFunc(all, func(t position.Lot) bool { return t.Unread }) {
		return t
	}
	side, size, whole := symbol.Position.Side(), symbol.Position.Size.Abs(), symbol.Trade.Size(nil)
	stops := symbol.OwnStops()
	older := func(order *orders.Order) bool {
		return !order.Placed.IsZero() && !order.Placed.After(symbol.Trade.Reduced)
	}
	// Of two at one level, one from after the exit stays, and then as in leftovers: the larger, the newer.
	slices.SortStableFunc(stops, func(a, b *orders.Order) int {
		if order := position.CompareTightness(side, a.Trigger, b.Trigger); order != 0 {
			return order
		}
		return cmp.Or(amount.CountIf(older(a))-amount.CountIf(older(b)), b.CoveredSize(size).Cmp(a.CoveredSize(size)), cmp.Compare(b.ID, a.ID))
	})
	lots := symbol.SortedLots()
	var loosest *orders.Intent
	for _, order := range symbol.WorkingEntries() {
		if order.Side == side && order.Intent != nil && (loosest == nil || position.IsTighter(side, loosest.Stop, order.Intent.Stop)) {
			loosest = order.Intent
		}
	}
	var kept []*orders.Order
	var need, coverage exact.Number
	for _, order := range stops {
		for ; len(lots) > 0 && !position.IsTighter(side, order.Trigger, lots[0].Stop); lots = lots[1:] {
			need = need.Add(exact.Of(lots[0].Size))
		}
		with := coverage.Add(exact.Of(order.CoveredSize(size)))
		looser := symbol.IsShared() || p.hasOutOfScopeSize(symbol) || exact.Of(whole).Above(need) || loosest != nil && !loosest.Joins && position.IsTighter(side, order.Trigger, loosest.Stop)
		if older(order) && looser && !order.WholePosition && with.Above(need) {
			t.oversized = append(t.oversized, order)
		} else {
			kept, coverage = append(kept, order), with
		}
	}
	if len(t.oversized) == 0 {
		return t
	}
	for _, g := range symbol.CoverageGaps(kept) {
		// Nothing may be loosened to a level that is only this gate's idea of where a rule put it.
		entry := p.account.Orders.ByRef[g.Lot.Entry]
		asked := entry != nil && entry.Intent != nil && entry.Intent.Stop.Equal(g.Level)
		if !asked && !slices.ContainsFunc(t.oversized, func(order *orders.Order) bool { return order.Trigger.Equal(g.Level) }) {
			return trim{}
		}
		t.smaller = append(t.smaller, smallerTrigger(symbol, ids.RepairStop, g.Size, g.Level))
	}
	return t
}

func smallerTrigger(symbol *position.Symbol, role ids.Role, size, level decimal.Decimal) TriggerRequest {
	return TriggerRequest{Role: role, Size: size, Level: level, Reason: fmt.Sprintf("After an exit, only %s %s is left to close at %s.", size, symbol.Market.Symbol, level)}
}
