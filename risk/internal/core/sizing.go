package core

import (
	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
	"github.com/bridle-go/bridle/risk/internal/amount"
	"github.com/bridle-go/bridle/risk/internal/config"
	"github.com/bridle-go/bridle/risk/internal/ids"
	"github.com/bridle-go/bridle/risk/internal/position"
	"github.com/bridle-go/bridle/risk/internal/sizer"
)

// CopyWithValue returns an entry like r at another value in USD, to be evaluated and discarded.
func (r *OrderRequest) CopyWithValue(value decimal.Decimal) (*OrderRequest, error) {
	candidate := &OrderRequest{progress: Progress{addsRisk: true}, original: r.original, draft: r.draft}
	return candidate, candidate.draft.Resize(value)
}

// OpenPositions returns the positions in managed symbols, each with its loosest armed stop.
func (v View) OpenPositions() []bridle.OpenPosition {
	active := v.m.account.Positions.Active
	positions := make([]bridle.OpenPosition, 0, len(active))
	for _, symbol := range active {
		current := &symbol.Position
		if symbol.Unmanaged || symbol.Slot != v.m.slot || current.Size.IsZero() {
			continue
		}
		p, side := bridle.OpenPosition{Symbol: symbol.Market.Symbol, Size: current.Size, Entry: current.Entry, Mark: current.Mark}, current.Side()
		for _, order := range symbol.Orders.Triggers {
			isStop := order.Kind == bridle.StopLoss && order.IsArmed() && order.Side != side
			if isStop && (!bridle.IsSet(p.Stop) || side.Beyond(p.Stop, order.Trigger)) {
				p.Stop = order.Trigger
			}
		}
		positions = append(positions, p)
	}
	return positions
}

// OpenRisk returns the loss at the stops in the market called name, from the mark or from the entry prices, whichever is greater.
func (v View) OpenRisk(name string) decimal.Decimal {
	symbol := v.m.findPart(name)
	if symbol == nil {
		return amount.Zero
	}
	v.m.account.Portfolio.Refresh()
	return amount.Max(symbol.Totals.Loss, symbol.Totals.AtRisk)
}

// LossBudget returns what is left of the daily limit were every stop to fire.
func (v View) LossBudget() decimal.Decimal {
	limit := v.m.account.PnL.MaxDailyLoss(v.m.account.Portfolio.Equity())
	budget := exact.Of(limit).Sub(v.m.checker.BudgetUsed(exact.Number{}, exact.Number{})).Decimal()
	if slot := v.m.slot; slot != ids.DefaultSlot {
		totals := v.m.account.PnL.StrategyTotals(slot)
		used := v.m.checker.StrategyBudgetUsed(&totals, exact.Number{}, exact.Number{})
		budget = amount.Min(budget, v.m.account.PnL.StrategyDailyLimit(slot, totals.Equity).Sub(used.Decimal()))
	}
	return budget
}

// FindAllowedSymbol returns the venue's spelling of name, or else name itself, and whether it may be entered.
func (v View) FindAllowedSymbol(name string) (string, bool) {
	if symbol := v.m.account.Positions.Find(name); symbol != nil {
		return symbol.Market.Symbol, symbol.Allowed && config.IsListed(v.m.account.ConfigOf(v.m.slot).Limits().Symbols, symbol.Name)
	}
	return name, false
}

// CheckSpend returns the refusal of a purchase of value by the halts or the spending caps, or nil.
func (v View) CheckSpend(value decimal.Decimal) *bridle.Refusal {
	return v.m.checker.CheckSpend(value, v.now)
}

// ReplacedEntries returns the reservations that replacement will release, as negative amounts.
func (v View) ReplacedEntries(replacement *Replacement) (released []sizer.Pending) {
	for order := range replacement.remaining {
		value, loss := order.ReservedAmounts()
		token := position.PerpetualToken(&v.m.venue, order.Symbol)
		released = append(released, sizer.Pending{Token: token, Side: order.Side, Notional: value.Neg(), Risk: loss.Neg()})
	}
	return released
}
