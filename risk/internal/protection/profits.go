package protection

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

// takeProfitLevel is the gates' take-profits at one level, and the size that is to be taken there.
type takeProfitLevel struct {
	level, requiredSize decimal.Decimal
	orders              []*orders.Order
}

// takeProfitLevels returns symbol's take-profit levels in ascending order.
func takeProfitLevels(symbol *position.Symbol) (levels []takeProfitLevel) {
	var parts []takeProfitLevel
	for _, order := range symbol.Orders.Triggers {
		if order.Kind == bridle.TakeProfit && order.Role != ids.External && order.Protects(symbol.Position.Side()) {
			parts = append(parts, takeProfitLevel{level: order.Trigger, orders: []*orders.Order{order}})
		}
	}
	for i := range symbol.Trade.Lots {
		if t := &symbol.Trade.Lots[i]; bridle.IsSet(t.TakeProfit) {
			parts = append(parts, takeProfitLevel{level: t.TakeProfit, requiredSize: t.Size})
		}
	}
	slices.SortFunc(parts, func(a, b takeProfitLevel) int { return a.level.Cmp(b.level) })
	for _, part := range parts {
		if last := len(levels) - 1; last >= 0 && levels[last].level.Equal(part.level) {
			levels[last].requiredSize, levels[last].orders = amount.Add(levels[last].requiredSize, part.requiredSize), append(levels[last].orders, part.orders...)
		} else {
			levels = append(levels, part)
		}
	}
	return levels
}

func (l *takeProfitLevel) missingSize(size decimal.Decimal) decimal.Decimal {
	return amount.PositiveDifference(l.requiredSize, position.TotalCoverage(l.orders, size))
}

// trimTakeProfits keeps the gates' take-profits at each level within the lots that are to be taken there.
func (p *planner) trimTakeProfits(symbol *position.Symbol) (t trim) {
	levels, positionSize := takeProfitLevels(symbol), symbol.Position.Size.Abs()
	if len(levels) == 0 {
		return t
	}
	// Any one of unknown purpose may be meant for someone else's size, for a lot that
	// does not tell, or for one whose own has been moved by hand.
	surplusSize := amount.PositiveDifference(positionSize, symbol.Trade.Size(func(t *position.Lot) bool { return t.Known }))
	for i := range levels {
		surplusSize = amount.Add(surplusSize, levels[i].missingSize(positionSize))
	}
	for _, r := range levels {
		list := slices.DeleteFunc(r.orders, func(order *orders.Order) bool { return order.WholePosition })
		// One that an entry carries stays before any other, then the newer.
		slices.SortFunc(list, func(a, b *orders.Order) int {
			return cmp.Or(cmp.Compare(amount.CountIf(b.Role.IsLeg()), amount.CountIf(a.Role.IsLeg())), cmp.Compare(b.ID, a.ID))
		})
		availableSize, before := r.requiredSize, len(t.oversized)
		if slices.ContainsFunc(list, func(order *orders.Order) bool { return symbol.Trade.Guessed || !p.asEntered(order) }) {
			availableSize = amount.Add(availableSize, surplusSize)
		}
		for _, order := range list {
			if size := order.CoveredSize(positionSize); size.GreaterThan(availableSize) {
				t.oversized = append(t.oversized, order)
			} else {
				availableSize = amount.Sub(availableSize, size)
			}
		}
		if len(t.oversized) > before && availableSize.IsPositive() {
			t.smaller = append(t.smaller, smallerTrigger(symbol, ids.StandaloneTakeProfit, availableSize, r.level))
		}
	}
	return t
}

// asEntered reports whether order is known to be an entry's own take-profit, where that put it.
func (p *planner) asEntered(order *orders.Order) bool {
	parent := p.account.Orders.Leg(order, ids.Entry)
	return order.Role.IsLeg() && parent != nil && parent.Intent != nil && parent.Intent.TakeProfit.Equal(order.Trigger)
}

// planTakeProfits places the take-profits that the venue dropped with entries that filled only in part.
func (p *planner) planTakeProfits(symbol *position.Symbol, plan *Plan) {
	ended := func(t position.Lot) bool {
		order := p.account.Orders.ByRef[t.Entry]
		return t.Unarmed && bridle.IsSet(t.TakeProfit) && (order == nil || order.IsFinal())
	}
	tracker := p.tracker
	if !slices.ContainsFunc(symbol.Trade.Lots, ended) {
		return
	}
	levels, isMissing := takeProfitLevels(symbol), false
	sends := p.Leads && (tracker.takeProfitTriedAt.IsZero() || !clock.IsWithin(unauthorizedRetryInterval, tracker.takeProfitTriedAt, p.now))
	var settled []int
	for i, t := range symbol.Trade.Lots {
		if !ended(t) {
			continue
		}
		at, _ := slices.BinarySearchFunc(levels, t.TakeProfit, func(r takeProfitLevel, level decimal.Decimal) int { return r.level.Cmp(level) })
		size := amount.Min(t.Size, levels[at].missingSize(symbol.Position.Size.Abs()))
		if order := p.account.Orders.ByRef[t.Entry]; order == nil || order.IsFullyFilled() || size.IsZero() {
			settled = append(settled, i)
		} else {
			isMissing = true
			if sends {
				reason := fmt.Sprintf("%s %s%s had no take-profit, since the entry filled only in part.", size, symbol.Market.Symbol, p.describeEntry(&t))
				plan.Triggers, plan.profits = append(plan.Triggers, TriggerRequest{Role: ids.StandaloneTakeProfit, Size: size, Level: t.TakeProfit, Reason: reason}), true
			}
		}
	}
	symbol.MarkDue()
	if !isMissing {
		tracker.takeProfitTriedAt = time.Time{}
	}
	if len(settled) > 0 {
		p.account.Positions.ConfirmTakeProfits(symbol, settled)
	}
}
