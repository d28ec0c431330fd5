package pnl

import (
	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
	"github.com/bridle-go/bridle/risk/internal/amount"
	"github.com/bridle-go/bridle/risk/internal/clock"
	"github.com/bridle-go/bridle/risk/internal/config"
)

// MaxDailyLoss returns the daily loss limit in USD. A limit that is a fraction of equity also counts spot capital.
func (t *Tracker) MaxDailyLoss(equity decimal.Decimal) decimal.Decimal {
	if t.spot.SpendsCollateral && bridle.IsSet(t.Limits.MaxDailyLossOfEquity) {
		equity = amount.Add(equity, t.spot.Exposure()) // a purchase is no loss, so it must not lower the limit
	}
	if t.spot.HasWallet() && bridle.IsSet(t.Limits.MaxDailyLossOfEquity) {
		equity = amount.Add(equity, t.spot.Capital())
	}
	return config.EffectiveCap(t.Limits.MaxDailyLoss, t.Limits.MaxDailyLossOfEquity, equity)
}

// CheckDailyLoss returns the refusal for a day that has lost its limit, or nil. The PnL is adjusted by offset.
func (t *Tracker) CheckDailyLoss(offset exact.Number) *bridle.Refusal {
	result, known := t.ExactDailyPnL()
	result = result.Add(offset)
	if !known || result.Sign() >= 0 {
		return nil
	}
	limit := t.Limits.MaxDailyLoss
	if bridle.IsSet(t.Limits.MaxDailyLossOfEquity) {
		limit = t.MaxDailyLoss(t.portfolio.Equity())
	}
	return t.checkDailyLimit(result, limit)
}

func (t *Tracker) checkDailyLimit(result exact.Number, limit decimal.Decimal) *bridle.Refusal {
	if result.Sign() >= 0 || exact.Of(limit).Above(result.Neg()) {
		return nil
	}
	loss := result.Neg().Decimal()
	r := bridle.Refuse(bridle.HaltedDailyLoss, "the day's loss reached %s, and the limit is %s; entries are halted until %s",
		amount.FormatUSD(loss), amount.FormatUSD(limit), clock.Format(t.Ledger.Tomorrow))
	r.Limit, r.Got, r.Until = limit, loss, t.Ledger.Tomorrow
	return r
}

// CheckDrawdown is CheckDailyLoss for MaxDrawdown.
func (t *Tracker) CheckDrawdown(offset exact.Number) *bridle.Refusal {
	if !t.positions.Loaded {
		return nil
	}
	return t.Ledger.checkDrawdown(t.ToDate().Add(offset), t.Limits.MaxDrawdown)
}

func (l *Ledger) checkDrawdown(result exact.Number, limit decimal.Decimal) *bridle.Refusal {
	if !l.PeakEquity.IsPositive() || exact.Of(l.PeakEquity).Mul(exact.Of(limit)).Above(exact.Of(l.Peak).Sub(result)) {
		return nil
	}
	drawdown := l.drawdown(result)
	r := bridle.Refuse(bridle.HaltedDrawdown, "the drawdown from the peak reached %s, and the limit is %s; entries are halted until the owner resumes",
		amount.FormatPercent(drawdown), amount.FormatPercent(limit))
	r.Limit, r.Got = limit, drawdown
	return r
}

// LossBreaches returns the refusals of the loss limits that are reached, or nil for each that is not.
func (t *Tracker) LossBreaches(offset exact.Number) [2]*bridle.Refusal {
	return [...]*bridle.Refusal{t.CheckDailyLoss(offset), t.CheckDrawdown(offset)}
}
