package pnl

import (
	"cmp"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/internal/amount"
	"github.com/bridle-go/bridle/risk/internal/clock"
	"github.com/bridle-go/bridle/risk/internal/config"
	"github.com/bridle-go/bridle/risk/internal/position"
)

// MissedDay is a day on which a gate stopped, and that ended before the next opened.
// Its later fills are added as they are read, so that the log still gets its result.
type MissedDay struct {
	Day time.Time `json:"day"`
	// Equity is that at its start. Limit and Unmanaged are those of the gate that stopped.
	Equity    decimal.Decimal `json:"equity"`
	Limit     decimal.Decimal `json:"limit"`
	Unmanaged []string        `json:"unmanaged,omitempty"`
	Parts     []MissedPart    `json:"parts,omitempty"`
}

// MissedPart is one symbol's overnight size and totals in a [MissedDay].
type MissedPart struct {
	Symbol    string          `json:"symbol"`
	Overnight decimal.Decimal `json:"overnight,omitzero"`
	Day       position.Day    `json:"day,omitzero"`
}

// missedPart returns a symbol's part of the missed day that has a time, or nil.
func (l *Ledger) missedPart(symbol string, at time.Time) *position.Day {
	day := slices.IndexFunc(l.Missed, func(m MissedDay) bool { return m.Day.Equal(clock.Midnight(at)) })
	if day < 0 || config.IsListed(l.Missed[day].Unmanaged, symbol) {
		return nil
	}
	m := &l.Missed[day]
	i := slices.IndexFunc(m.Parts, func(p MissedPart) bool { return p.Symbol == symbol })
	if i < 0 {
		i, m.Parts = len(m.Parts), append(m.Parts, MissedPart{Symbol: symbol})
	}
	return &m.Parts[i].Day
}

// MissDay keeps a restored day that has since ended, unless its PnL cannot be known. It has a part for each managed symbol.
func (l *Ledger) MissDay(missed MissedDay, parts []MissedPart) {
	missed.Parts = parts
	lacksOpen := func(p MissedPart) bool { return !p.Overnight.IsZero() && !bridle.IsSet(p.Day.Open) }
	if !l.Day.IsZero() && !l.Incomplete && !slices.ContainsFunc(missed.Parts, lacksOpen) {
		l.Missed = append(l.Missed[max(0, len(l.Missed)-maxQueuedDays+1):], missed)
	}
}

// DropMissedAfter drops the missed days that end after horizon, since their fills cannot be read.
func (l *Ledger) DropMissedAfter(horizon time.Time) {
	l.Missed = slices.DeleteFunc(l.Missed, func(m MissedDay) bool { return horizon.Before(m.Day.Add(clock.Day)) })
}

// MissedValuation is a missed day that lacks only the value of the positions at its end.
type MissedValuation struct {
	Day         DayEnd
	Positions   []bridle.Position
	startEquity decimal.Decimal
}

// BeginMissedDay returns the valuation of the oldest missed day.
func (t *Tracker) BeginMissedDay() MissedValuation {
	missed := t.Ledger.Missed[0]
	v := MissedValuation{Day: DayEnd{Day: missed.Day, Limit: missed.Limit}, startEquity: missed.Equity}
	for _, part := range missed.Parts {
		v.Day.add(&part.Day)
		v.Day.Result = amount.Add(v.Day.Result, amount.Sub(part.Day.Flow, amount.Mul(part.Overnight, part.Day.Open)))
		if size := amount.Add(part.Overnight, part.Day.Traded); !size.IsZero() {
			v.Positions = append(v.Positions, bridle.Position{Symbol: part.Symbol, Size: size, Mark: t.positions.FindOrAdd(part.Symbol).Position.Mark})
		}
	}
	return v
}

// EndMissedDay values v's positions at prices, or at their marks where one is not set, and queues the day for the log.
func (t *Tracker) EndMissedDay(v *MissedValuation, prices []decimal.Decimal) {
	day := v.Day
	for i, p := range v.Positions {
		day.Result = amount.Add(day.Result, amount.Mul(p.Size, cmp.Or(prices[i], p.Mark)))
	}
	day.Equity = amount.Add(v.startEquity, day.Result)
	t.Ledger.Missed = slices.DeleteFunc(t.Ledger.Missed, func(m MissedDay) bool { return m.Day.Equal(day.Day) })
	t.Ledger.end(day)
}
