package pnl

import (
	"fmt"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
	"github.com/bridle-go/bridle/risk/internal/amount"
	"github.com/bridle-go/bridle/risk/internal/config"
	"github.com/bridle-go/bridle/risk/internal/ids"
)

// StrategyTotals is one strategy's part of the account, in USD.
type StrategyTotals struct {
	// Equity is the strategy's capital plus ToDate, its PnL since it was first added.
	Equity           decimal.Decimal
	DailyPnL, ToDate exact.Number
	// Exposure is that of its perpetuals, and SpotExposure that of its tokens.
	Exposure, SpotExposure exact.Number
}

// StrategyTotals sums the parts and purchases of the strategy in slot.
func (t *Tracker) StrategyTotals(slot ids.Slot) StrategyTotals {
	t.portfolio.Refresh()
	totals := t.strategyPnL(slot)
	for _, part := range t.positions.PartsOf(slot) {
		totals.Exposure = totals.Exposure.Add(exact.Of(part.Totals.Exposure))
	}
	return totals
}

// strategyPnL is StrategyTotals without Exposure, which costs more to bring up to date.
func (t *Tracker) strategyPnL(slot ids.Slot) (totals StrategyTotals) {
	for _, part := range t.positions.PartsOf(slot) {
		value, open := exact.Of(part.Position.Size).Mul(exact.Of(part.Position.Mark)), part.Day.Open
		if part.LacksOpeningPrice() {
			open = part.Position.Mark
		}
		overnight := exact.Of(part.Position.Size).Sub(exact.Of(part.Day.Traded)).Mul(exact.Of(open))
		totals.DailyPnL = totals.DailyPnL.Add(exact.Of(part.Day.Flow)).Add(value).Sub(overnight)
		totals.ToDate = totals.ToDate.Add(exact.Of(part.Flow)).Add(value)
	}
	for _, p := range t.spot.Bought {
		if p.Slot == slot {
			value := exact.Of(p.Value())
			totals.DailyPnL, totals.ToDate = totals.DailyPnL.Add(exact.Of(p.DayFlow)).Add(value), totals.ToDate.Add(exact.Of(p.Flow)).Add(value)
			totals.SpotExposure = totals.SpotExposure.Add(value)
		}
	}
	for _, order := range t.spot.Buying {
		if order.Slot() == slot && !order.IsFinal() {
			totals.SpotExposure = totals.SpotExposure.Add(exact.Of(order.Size))
		}
	}
	totals.Equity = totals.ToDate.Add(exact.Of(t.capitalOf(slot))).Decimal()
	return totals
}

func (t *Tracker) capitalOf(slot ids.Slot) decimal.Decimal {
	if strategy := t.Strategy(slot); strategy != nil {
		return strategy.Capital
	}
	return amount.Zero
}

// ledgerOf returns the ledger that has the peak and the streaks of the scope in slot.
func (t *Tracker) ledgerOf(slot ids.Slot) *Ledger {
	if slot == ids.DefaultSlot {
		return &t.Ledger
	}
	for len(t.Ledger.Strategies) < int(slot) {
		t.Ledger.Strategies = append(t.Ledger.Strategies, Ledger{})
	}
	return &t.Ledger.Strategies[slot-1]
}

// UpdateStrategyPeak is UpdatePeak for a strategy, whose equity at its peak is its capital plus that PnL.
func (t *Tracker) UpdateStrategyPeak(slot ids.Slot) {
	l, totals, capital := t.ledgerOf(slot), t.strategyPnL(slot), t.capitalOf(slot)
	l.PeakEquity = amount.Reuse(l.PeakEquity, exact.Of(capital).Add(exact.Of(l.Peak)))
	l.updatePeak(totals.ToDate, func() decimal.Decimal { return totals.Equity })
	t.Ledger.Changed, l.Changed = t.Ledger.Changed || l.Changed, false
}

// StrategyDailyLimit returns the daily loss limit of a strategy that this gate runs, at its equity.
func (t *Tracker) StrategyDailyLimit(slot ids.Slot, equity decimal.Decimal) decimal.Decimal {
	limits := t.ConfigOf(slot).Limits()
	return config.EffectiveCap(limits.MaxDailyLoss, limits.MaxDailyLossOfEquity, equity)
}

// StrategyBreaches is LossBreaches for a strategy. One that this gate does not run has none.
func (t *Tracker) StrategyBreaches(slot ids.Slot, offset exact.Number) (breaches [2]*bridle.Refusal) {
	settings := t.ConfigOf(slot)
	if settings == nil || !t.positions.Loaded {
		return breaches
	}
	totals := t.strategyPnL(slot)
	if _, known := t.ExactDailyPnL(); known {
		breaches[0] = t.checkDailyLimit(totals.DailyPnL.Add(offset), t.StrategyDailyLimit(slot, totals.Equity))
	}
	breaches[1] = t.ledgerOf(slot).checkDrawdown(totals.ToDate.Add(offset), settings.Limits().MaxDrawdown)
	for i, refusal := range breaches {
		breaches[i] = t.NameStrategy(slot, refusal)
	}
	return breaches
}

// NameStrategy says in refusal, which may be nil, that the limit is that of the strategy in slot.
func (t *Tracker) NameStrategy(slot ids.Slot, refusal *bridle.Refusal) *bridle.Refusal {
	if refusal != nil && slot != ids.DefaultSlot {
		refusal.Reason = fmt.Sprintf("strategy %s: %s", t.StrategyName(slot), refusal.Reason)
	}
	return refusal
}

// StrategyHistory is History for a strategy.
func (t *Tracker) StrategyHistory(slot ids.Slot) bridle.History {
	return t.ledgerOf(slot).history(t.strategyPnL(slot).ToDate)
}

// ResumeStrategy is Resume for a strategy. It reports whether there was a resume that its ledger had not seen.
func (t *Tracker) ResumeStrategy(slot ids.Slot, resumeCount, peakResetCount int) bool {
	l := t.ledgerOf(slot)
	if resumeCount <= l.Resumes {
		return false
	}
	if totals := t.strategyPnL(slot); peakResetCount > l.PeakResets {
		l.resetPeak(totals.ToDate, totals.Equity)
	}
	l.Resumes, l.PeakResets, t.Ledger.Changed = resumeCount, peakResetCount, true
	l.clearStreaks()
	return true
}
