package pnl

import (
	"maps"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
	"github.com/bridle-go/bridle/risk/internal/amount"
	"github.com/bridle-go/bridle/risk/internal/ids"
	"github.com/bridle-go/bridle/risk/internal/position"
)

// RecordFill enters a fill in the history, before the position has moved by it.
func (t *Tracker) RecordFill(symbol *position.Symbol, f *bridle.Fill, isStopOut bool) {
	if symbol.Unmanaged {
		return
	}
	symbol.SetResult(position.AddRealizedPnL(symbol.Trade.Result, f))
	if f.StartPosition.IsZero() || f.Side == amount.SideOf(f.StartPosition) {
		return
	}
	isClosed := !f.Size.LessThan(f.StartPosition.Abs())
	t.Ledger.recordExit(symbol, f.Time, isStopOut, isClosed)
	if symbol.Slot != ids.DefaultSlot {
		t.ledgerOf(symbol.Slot).recordExit(symbol, f.Time, isStopOut, isClosed)
	}
	if isClosed {
		symbol.SetResult(decimal.Decimal{})
	}
}

func (l *Ledger) recordExit(symbol *position.Symbol, at time.Time, isStopOut, isClosed bool) {
	if isStopOut {
		stopOuts := map[string]time.Time{} // a check may still hold the old map
		maps.Copy(stopOuts, l.StopOuts)
		stopOuts[symbol.Market.Symbol], l.StopOuts = at, stopOuts
	}
	if isClosed && symbol.Trade.Result.IsNegative() {
		l.LosingStreak, l.LastLoss = l.LosingStreak+1, at
	} else if isClosed {
		l.LosingStreak = 0
	}
}

// ToDate returns the cumulative PnL of managed positions and spot purchases, realized and unrealized.
func (t *Tracker) ToDate() exact.Number {
	return exact.Of(t.Ledger.Flow).Add(t.portfolio.ManagedValue()).Add(t.spot.TotalPnL)
}

// UpdatePeak follows the result's peak and the deepest fall from one.
func (t *Tracker) UpdatePeak() { t.Ledger.updatePeak(t.ToDate(), t.capital) }

func (l *Ledger) updatePeak(result exact.Number, capital func() decimal.Decimal) {
	switch {
	case result.Above(exact.Of(l.Peak)), !l.PeakEquity.IsPositive():
		l.Peak, l.PeakEquity, l.trough, l.Changed = result.Decimal(), capital(), decimal.Decimal{}, true
	case !bridle.IsSet(l.trough):
		l.trough = l.Peak.Sub(amount.Mul(l.MaxDrawdown, l.PeakEquity))
		fallthrough
	default:
		if exact.Of(l.trough).Above(result) {
			l.MaxDrawdown, l.trough, l.Changed = amount.Max(l.MaxDrawdown, l.drawdown(result)), result.Decimal(), true
		}
	}
}

func (l *Ledger) drawdown(result exact.Number) decimal.Decimal {
	if !exact.Of(l.Peak).Above(result) || !l.PeakEquity.IsPositive() {
		return amount.Zero
	}
	return exact.Of(l.Peak).Sub(result).DivRound(exact.Of(l.PeakEquity), 8).Decimal()
}

// capital returns the equity that the drawdown is a fraction of, which includes the gate's spot.
func (t *Tracker) capital() decimal.Decimal {
	return amount.Add(t.portfolio.Equity(), t.spot.Capital())
}

// ResetPeak makes the current PnL and capital the peak from which drawdown is measured.
func (t *Tracker) ResetPeak() { t.Ledger.resetPeak(t.ToDate(), t.capital()) }

func (l *Ledger) resetPeak(result exact.Number, capital decimal.Decimal) {
	l.Peak, l.PeakEquity, l.MaxDrawdown, l.trough, l.Changed = result.Decimal(), capital, decimal.Decimal{}, decimal.Decimal{}, true
}

// ClearStreaks clears the losing streak and the recorded stop-outs.
func (t *Tracker) ClearStreaks() { t.Ledger.clearStreaks() }

func (l *Ledger) clearStreaks() {
	l.LosingStreak, l.LastLoss, l.StopOuts, l.Changed = 0, time.Time{}, nil, true
}

// RescalePeak adjusts the peak for deposits and withdrawals, so that the drawdown keeps
// its value and later losses count against the capital that is there now.
func (t *Tracker) RescalePeak() {
	l, capital := &t.Ledger, t.capital()
	result := t.ToDate().Decimal()
	fall := amount.Sub(l.Peak, result)
	expected := amount.Sub(l.PeakEquity, fall)
	if !capital.IsPositive() || !expected.IsPositive() || !DiffersMaterially(expected, capital) {
		return
	}
	fall = amount.Mul(fall, capital).DivRound(expected, 8)
	l.Peak, l.PeakEquity, l.trough, l.Changed = amount.Add(result, fall), amount.Add(capital, fall), decimal.Decimal{}, true
}

// DiffersMaterially reports whether actual is more than 1% from expected.
func DiffersMaterially(expected, actual decimal.Decimal) bool {
	return exact.Of(actual).Sub(exact.Of(expected)).Abs().Mul(exact.New(100, 0)).Above(exact.Of(expected).Abs())
}

// History returns what the stages are shown of past trading.
func (t *Tracker) History() bridle.History { return t.Ledger.history(t.ToDate()) }

func (l *Ledger) history(result exact.Number) bridle.History {
	drawdown := l.drawdown(result)
	return bridle.History{
		Drawdown: drawdown, MaxDrawdown: amount.Max(l.MaxDrawdown, drawdown),
		LosingStreak: l.LosingStreak, LastLoss: l.LastLoss, StopOuts: l.StopOuts,
	}
}

// Resume restarts the history, given the counts of resumes and of peak resets in the halts' row.
func (t *Tracker) Resume(resumeCount, peakResetCount int) {
	if peakResetCount > t.Ledger.PeakResets {
		t.ResetPeak()
	}
	t.Ledger.Resumes, t.Ledger.PeakResets = resumeCount, peakResetCount
	t.ClearStreaks()
}
