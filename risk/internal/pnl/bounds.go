package pnl

import (
	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
	"github.com/bridle-go/bridle/risk/internal/config"
)

// valueBounds is the range of the positions' value that sets no new peak or trough, and reaches no loss limit.
type valueBounds struct {
	// inputs are what the range was computed from. Decimals are immutable, so comparing them by identity finds any change.
	inputs    boundInputs
	low, high exact.Number
	// includesLow is true if low is the trough, and false if a limit is reached there.
	includesLow bool
}

type boundInputs struct {
	flow, peak, peakEquity, trough   decimal.Decimal
	base, spotTotalPnL, spotDailyPnL exact.Number
	limits                           *config.Limits
}

// IsWithinBounds is true only if [Tracker.UpdatePeak] would change nothing and [Tracker.LossBreaches]
// would find none. While only prices change, it takes two comparisons.
func (t *Tracker) IsWithinBounds() bool {
	l, b, limits := &t.Ledger, &t.bounds, t.Limits
	if l.UnpricedCount != 0 || !bridle.IsSet(l.trough) {
		return false
	}
	inputs := boundInputs{l.Flow, l.Peak, l.PeakEquity, l.trough, l.base, t.spot.TotalPnL, t.spot.DailyPnL, limits}
	if inputs != b.inputs {
		if !l.PeakEquity.IsPositive() {
			return false
		}
		*b = inputs.computeBounds()
	}
	value := t.portfolio.ManagedValue()
	if fromLow := value.Cmp(b.low); fromLow < 0 || fromLow == 0 && !b.includesLow || value.Above(b.high) {
		return false
	}
	// A limit that is a fraction of equity moves with the prices.
	return !bridle.IsSet(limits.MaxDailyLossOfEquity) || t.CheckDailyLoss(exact.Number{}) == nil
}

func (in *boundInputs) computeBounds() valueBounds {
	realized := exact.Of(in.flow).Add(in.spotTotalPnL)
	b := valueBounds{inputs: *in, low: exact.Of(in.trough).Sub(realized), high: exact.Of(in.peak).Sub(realized), includesLow: true}
	atLimit := b.high.Sub(exact.Of(in.peakEquity).Mul(exact.Of(in.limits.MaxDrawdown)))
	if bridle.IsSet(in.limits.MaxDailyLoss) {
		atLimit = exact.Max(atLimit, in.base.Add(in.spotDailyPnL).Add(exact.Of(in.limits.MaxDailyLoss)).Neg())
	}
	if !b.low.Above(atLimit) {
		b.low, b.includesLow = atLimit, false
	}
	return b
}
