package account

import (
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
	"github.com/bridle-go/bridle/risk/internal/amount"
	"github.com/bridle-go/bridle/risk/internal/config"
	"github.com/bridle-go/bridle/risk/internal/halts"
	"github.com/bridle-go/bridle/risk/internal/ids"
)

// ActiveHaltsOf returns the halts that bind the scope in slot: the account's and its own, the strictest kill switch first.
func (a *Account) ActiveHaltsOf(slot ids.Slot, now time.Time) []halts.Halt {
	return a.Halts.Merged().ActiveFor(slot, now)
}

// RunStrategy starts to enforce the limits of the strategy in slot.
func (a *Account) RunStrategy(slot ids.Slot, settings *config.Config, now time.Time) {
	a.Env.RunStrategy(slot, settings)
	a.Positions.UpdateAllowedParts(slot)
	a.Positions.MarkStrategyChanged(slot)
	a.CheckLossLimits(now)
}

// checkStrategyLossLimits is CheckLossLimits for each strategy whose PnL may have changed.
func (a *Account) checkStrategyLossLimits(now time.Time) {
	for _, p := range a.Spot.Bought {
		a.Positions.MarkStrategyChanged(p.Slot)
	}
	var buffer [16]ids.Slot
	for _, slot := range a.Positions.TakeChangedStrategies(buffer[:0]) {
		if a.Strategy(slot) == nil {
			continue
		}
		if !a.Reads.Suspect {
			a.PnL.UpdateStrategyPeak(slot)
		}
		if a.latchBreaches(slot, a.PnL.StrategyBreaches(slot, exact.Number{}), now) {
			a.Positions.MarkStrategyChanged(slot) // until a snapshot has decided
		}
	}
}

// markStrategiesChanged has every strategy's limits checked again.
func (a *Account) markStrategiesChanged() {
	for i := range a.Strategies {
		a.Positions.MarkStrategyChanged(ids.Slot(i + 1))
	}
}

// countBreaches returns how many scopes have reached a loss limit that this gate enforces.
func (a *Account) countBreaches() (count int) {
	for slot := range len(a.Strategies) + 1 {
		count += amount.CountIf(a.LossBreaches(ids.Slot(slot), exact.Number{}) != [2]*bridle.Refusal{})
	}
	return count
}

// LossBreaches returns the loss limits that the strategy in slot, or else the account, has reached with offset added to its PnL.
func (a *Account) LossBreaches(slot ids.Slot, offset exact.Number) [2]*bridle.Refusal {
	if slot == ids.DefaultSlot {
		return a.PnL.LossBreaches(offset)
	}
	return a.PnL.StrategyBreaches(slot, offset)
}

// StrategySummary is Summary for the stages of the strategy in slot, which see only its part of the account.
func (a *Account) StrategySummary(slot ids.Slot, exposures []bridle.Exposure) bridle.Account {
	totals := a.PnL.StrategyTotals(slot)
	for _, part := range a.Positions.PartsOf(slot) {
		if partTotals := &part.Totals; !partTotals.Exposure.IsZero() {
			exposures = append(exposures, bridle.Exposure{Token: a.token(part), Position: part.Position.Size, Long: partTotals.Long, Short: partTotals.Short})
		}
	}
	for _, p := range a.Spot.Bought {
		if p.Slot == slot && p.Size.IsPositive() {
			exposures = append(exposures, bridle.Exposure{Token: p.Token, Spot: true, Position: p.Size, Long: p.Value()})
		}
	}
	return bridle.Account{
		Equity: totals.Equity, DayResult: totals.DailyPnL.Decimal(), Exposures: exposures, History: a.PnL.StrategyHistory(slot),
		TotalExposure: totals.Exposure.Add(totals.SpotExposure).Decimal(),
	}
}

// EmitFor is Emit for an event that concerns the scope in slot.
func (a *Account) EmitFor(slot ids.Slot, kind EventKind, now time.Time, symbol, format string, args ...any) {
	queuedCount := len(a.events)
	a.Emit(kind, now, symbol, format, args...)
	if len(a.events) > queuedCount {
		a.events[queuedCount].Strategy = a.StrategyName(slot)
	}
}
