package pnl

import (
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle/internal/exact"
	"github.com/bridle-go/bridle/risk/internal/amount"
	"github.com/bridle-go/bridle/risk/internal/clock"
	"github.com/bridle-go/bridle/risk/internal/env"
	"github.com/bridle-go/bridle/risk/internal/orders"
	"github.com/bridle-go/bridle/risk/internal/portfolio"
	"github.com/bridle-go/bridle/risk/internal/position"
	"github.com/bridle-go/bridle/risk/internal/spot"
)

const (
	// maxOpeningMarkAge is how old a mark may be and still start the day.
	maxOpeningMarkAge = 30 * time.Second
	// maxQueuedDays bounds the days that wait to be logged.
	maxQueuedDays = 31
)

// Tracker computes the daily PnL and the drawdown.
type Tracker struct {
	*env.Env
	positions *position.Book
	portfolio *portfolio.Portfolio
	orders    *orders.Book
	spot      *spot.Book

	Ledger Ledger
	bounds valueBounds
}

// New returns a tracker with an empty ledger.
func New(e *env.Env, book *position.Book, sums *portfolio.Portfolio, tokens *spot.Book) *Tracker {
	return &Tracker{Env: e, positions: book, portfolio: sums, orders: book.Orders, spot: tokens}
}

// Ledger is the trading result of the managed symbols, today and over time. It
// is kept as cash flows, so deposits and withdrawals never enter it.
type Ledger struct {
	Day time.Time `json:"day,omitzero"`
	// Incomplete is true if the venue no longer had all of the day's fills.
	Incomplete bool `json:"incomplete,omitempty"`
	// Ended are the days that the log has yet to be told of, and Missed those that wait for a price first.
	Ended  []DayEnd    `json:"ended,omitempty"`
	Missed []MissedDay `json:"missed,omitempty"`

	// Flow is all the USD that trades and funding have brought. With the positions'
	// value it is the result to date, whose Peak was reached at PeakEquity.
	Flow        decimal.Decimal `json:"flow,omitzero"`
	Peak        decimal.Decimal `json:"peak,omitzero"`
	PeakEquity  decimal.Decimal `json:"peakEquity,omitzero"`
	MaxDrawdown decimal.Decimal `json:"maxDrawdown,omitzero"`

	LosingStreak int                  `json:"losingStreak,omitempty"`
	LastLoss     time.Time            `json:"lastLoss,omitzero"`
	StopOuts     map[string]time.Time `json:"stopOuts,omitempty"`
	// Resumes counts the resumes that the history has started afresh for.
	Resumes int `json:"resumes,omitempty"`
	// PeakResets counts those that lifted a drawdown halt.
	PeakResets int `json:"peakResets,omitempty"`
	// Strategies has each strategy's peak, streaks and resumes, in the order of their slots.
	Strategies []Ledger `json:"strategies,omitempty"`

	// Unexplained is the day's change in equity that no fill explains, for a State without a gate.
	Unexplained exact.Number `json:"-"`

	// base is the day's result less the positions' value. It leaves out the
	// symbols held overnight whose price at midnight is unknown, which unopened counts.
	base          exact.Number
	UnpricedCount int `json:"-"`
	// trough is the result under which the drawdown is a new record.
	trough   decimal.Decimal
	Tomorrow time.Time `json:"-"`
	// Changed is true if the store lacks something, and urgent if that is what has been logged.
	Changed, Urgent bool `json:"-"`
}

// DayEnd holds the totals of a UTC day that has ended.
type DayEnd struct {
	Day      time.Time       `json:"day"`
	Result   decimal.Decimal `json:"result"`
	Realized decimal.Decimal `json:"realized"`
	Fees     decimal.Decimal `json:"fees"`
	Funding  decimal.Decimal `json:"funding"`
	Limit    decimal.Decimal `json:"limit"`
	Equity   decimal.Decimal `json:"equity"`
}

func (e *DayEnd) add(part *position.Day) {
	e.Realized, e.Fees, e.Funding = amount.Add(e.Realized, part.Realized), amount.Add(e.Fees, part.Fees), amount.Add(e.Funding, part.Funding)
}

// DaySoFar returns the day as it would end now, and whether its result is known.
func (t *Tracker) DaySoFar() (day DayEnd, known bool) {
	day.Day, day.Equity = t.Ledger.Day, t.portfolio.Equity()
	day.Result, known = t.DailyPnL()
	day.Limit = t.MaxDailyLoss(day.Equity)
	for _, symbol := range t.positions.Active {
		if !symbol.Unmanaged {
			day.add(&symbol.Day)
		}
	}
	return day, known
}

func (l *Ledger) end(day DayEnd) {
	l.Ended, l.Changed = append(l.Ended[max(0, len(l.Ended)-maxQueuedDays+1):], day), true
}

// AdvanceDay starts a new day if now is in one.
func (t *Tracker) AdvanceDay(now time.Time) {
	l := &t.Ledger
	if now.Before(l.Tomorrow) {
		return
	}
	if day, known := t.DaySoFar(); known && !l.Day.IsZero() {
		l.end(day)
	}
	t.startDay(clock.Midnight(now))
}

func (t *Tracker) startDay(day time.Time) {
	l := &t.Ledger
	l.Day, l.Tomorrow, l.Incomplete, l.Changed = day, day.Add(clock.Day), false, true
	for _, symbol := range t.positions.Active {
		var open decimal.Decimal
		if clock.IsWithin(maxOpeningMarkAge, symbol.MarkTime, day) || t.Standalone {
			open = symbol.Position.Mark
		}
		symbol.StartDay(open)
	}
	l.Unexplained = exact.Number{}
	t.spot.StartDay(day)
	t.Rebase()
	t.orders.StartDay(day)
}

// Rebase recomputes the part of the daily PnL that does not depend on marks, and UnpricedCount.
func (t *Tracker) Rebase() {
	l := &t.Ledger
	l.base, l.UnpricedCount = exact.Number{}, 0
	for _, symbol := range t.positions.Active {
		if symbol.LacksOpeningPrice() {
			l.UnpricedCount++
		} else if !symbol.Unmanaged {
			l.base = l.base.Add(exact.Of(symbol.Day.Flow)).Sub(exact.Of(symbol.OvernightSize()).Mul(exact.Of(symbol.Day.Open)))
		}
	}
}

// RecordFlow enters USD that came in at a time, for a signed size traded. The caller moves
// the position. It returns the symbol's part of that day, or nil if the day is closed.
func (t *Tracker) RecordFlow(symbol *position.Symbol, at time.Time, flow, traded decimal.Decimal) *position.Day {
	l, day := &t.Ledger, &symbol.Day
	t.portfolio.AddCash(symbol, flow)
	symbol.AddFlow(flow)
	t.positions.MarkStrategyChanged(symbol.Slot)
	l.Changed = true
	if !symbol.Unmanaged {
		l.Flow = amount.Add(l.Flow, flow)
	}
	if at.Before(l.Day) {
		l.UnpricedCount = -1 // what was held overnight is about to change
		day = l.missedPart(symbol.Position.Symbol, at)
	} else if !symbol.Unmanaged {
		l.base = l.base.Add(exact.Of(flow))
	}
	if day != nil {
		day.AddFlow(flow, traded)
	}
	return day
}

// DailyPnL returns the day's result in USD, and whether it is known.
func (t *Tracker) DailyPnL() (decimal.Decimal, bool) {
	result, known := t.ExactDailyPnL()
	return result.Decimal(), known
}

// ExactDailyPnL returns the daily PnL, and whether it is complete: the positions are loaded, and no opening price
// or history is missing.
func (t *Tracker) ExactDailyPnL() (exact.Number, bool) {
	l := &t.Ledger
	if l.UnpricedCount != 0 {
		t.Rebase()
	}
	result := l.base.Add(t.portfolio.ManagedValue()).Add(t.spot.DailyPnL)
	if l.UnpricedCount > 0 {
		for _, symbol := range t.positions.Active {
			if symbol.LacksOpeningPrice() { // its overnight size counts as unchanged
				result = result.Add(exact.Of(amount.Sub(symbol.Day.Flow, amount.Mul(symbol.OvernightSize(), symbol.Position.Mark))))
			}
		}
	}
	return result, t.positions.Loaded && l.UnpricedCount == 0 && !l.Incomplete
}

// Date returns Day as YYYY-MM-DD.
func (e *DayEnd) Date() string { return e.Day.Format(time.DateOnly) }

// SetOpeningPrice sets symbol's price at the start of the day.
func (t *Tracker) SetOpeningPrice(symbol *position.Symbol, price decimal.Decimal) {
	symbol.Day.SetOpen(price)
	t.Ledger.Changed = true
}

// RestartDay starts day again after the clock was wrong.
func (t *Tracker) RestartDay(day time.Time) {
	t.startDay(day)
	t.Ledger.Missed = nil
}

// RestoreLedger takes a checkpoint's ledger. The caller then restores the symbols, and calls rebase.
func (t *Tracker) RestoreLedger(stored *Ledger) {
	t.Ledger = *stored
	t.Ledger.Tomorrow, t.Ledger.Missed = stored.Day.Add(clock.Day), slices.Clone(stored.Missed)
	t.Ledger.Strategies = slices.Clone(stored.Strategies)
	t.orders.StartDay(stored.Day)
}

// AddFlow changes the PnL to date, and not that of the day.
func (l *Ledger) AddFlow(flow decimal.Decimal) { l.Flow = amount.Add(l.Flow, flow) }

// AddUnexplained adds a change in equity that no fill explains.
func (l *Ledger) AddUnexplained(change decimal.Decimal) {
	l.Unexplained = l.Unexplained.Add(exact.Of(change))
}

// MarkIncomplete notes that some of the day's fills are unknown.
func (l *Ledger) MarkIncomplete() { l.Incomplete = true }

// DropEnded removes the ended days that match, since the log has them.
func (l *Ledger) DropEnded(matches func(DayEnd) bool) {
	l.Ended = slices.DeleteFunc(slices.Clone(l.Ended), matches)
}

// MarkUrgent asks for a checkpoint soon, since the stored one does not show what has been logged.
func (l *Ledger) MarkUrgent() { l.Changed, l.Urgent = true, true }

// MarkChanged asks for a checkpoint.
func (l *Ledger) MarkChanged() { l.Changed = true }

// MarkSaved notes that a checkpoint has the ledger.
func (l *Ledger) MarkSaved() { l.Changed, l.Urgent = false, false }
