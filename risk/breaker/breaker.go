// Package breaker stops entries when trading is going badly.
//
// # Choosing breakers
//
//   - [Drawdown] halts when the result has fallen too far from its peak.
//   - [Cooldown] keeps out of a market for a while after a stop-out.
//   - [LosingStreak] pauses after several losses in a row.
//   - [FundingRate] keeps off the side of a market that pays too much funding.
//   - [PriceMove] keeps out of a market for a while after an abnormal move.
//   - [RepeatedOrder] refuses the same order sent again under a new id.
//
// Add them to the gate's Checks. They keep no state and are safe for concurrent
// use: they read [bridle.History] and [bridle.Activity], as a rule of your own can.
// The gate keeps those in its store, so all but [PriceMove] survive a restart.
//
// # Where they stop
//
// A breaker is asked when an entry is proposed, so orders that are already
// resting stay until then. It closes nothing and never blocks an exit. The
// history is that of perpetual trading, though a halt blocks spot purchases too.
// It starts afresh when the owner resumes the gate.
package breaker

import (
	"fmt"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/param"
)

// The codes that the breakers refuse with.
const (
	HaltedDrawdown     bridle.Code = "HALTED_DRAWDOWN"
	CoolingDown        bridle.Code = "COOLING_DOWN"
	HaltedLosingStreak bridle.Code = "HALTED_LOSING_STREAK"
	FundingTooHigh     bridle.Code = "FUNDING_TOO_HIGH"
	AbnormalMove       bridle.Code = "ABNORMAL_PRICE_MOVE"
	OrderRepeated      bridle.Code = "ORDER_REPEATED"
)

// Drawdown halts entries until the owner resumes, once the trading result has
// been too far below its peak. A recovery does not lift it, and deposits and
// withdrawals neither trip nor hide it.
type Drawdown struct {
	// Max is the fall that trips it, as a fraction of the equity at the peak. It is required.
	Max decimal.Decimal
}

// Name returns "drawdown".
func (Drawdown) Name() string { return "drawdown" }

// Validate returns an error if Max is missing or out of range.
func (b Drawdown) Validate() error { return param.BelowOne.Required("breaker: Max", b.Max) }

// Check refuses with [HaltedDrawdown].
func (b Drawdown) Check(p *bridle.Proposal) error {
	worst := p.Account.History.MaxDrawdown
	if worst.LessThan(b.Max) {
		return nil
	}
	r := bridle.Refuse(HaltedDrawdown, "the drawdown from the peak reached %s, and the limit is %s; entries are halted until the owner resumes",
		param.Percent(worst), param.Percent(b.Max))
	r.Limit, r.Got, r.Halt = b.Max, worst, true
	return r
}

// Cooldown refuses entries for a while after a stop fires or a position is liquidated.
type Cooldown struct {
	// For is how long to keep out. It is required.
	For time.Duration
	// AllSymbols keeps out of every market, not only the one that was stopped out.
	AllSymbols bool
}

// Name returns "cooldown".
func (Cooldown) Name() string { return "cooldown" }

// Validate returns an error if For is missing or out of range.
func (b Cooldown) Validate() error {
	return param.RequiredDuration("breaker: For", b.For)
}

// Check refuses with [CoolingDown], and says until when.
func (b Cooldown) Check(p *bridle.Proposal) error {
	stopOuts := p.Account.History.StopOuts
	symbol, last := p.Order.Symbol, stopOuts[p.Order.Symbol]
	if b.AllSymbols {
		for other, at := range stopOuts {
			// The name breaks a tie, so that a replay always gives the same reason.
			if at.After(last) || at.Equal(last) && other < symbol {
				symbol, last = other, at
			}
		}
	}
	until := last.Add(b.For)
	if last.IsZero() || !p.Time.Before(until) {
		return nil
	}
	r := bridle.Refuse(CoolingDown, "%s was stopped out at %s; the cooldown ends at %s", symbol, formatTime(last), formatTime(until))
	r.Until = until
	return r
}

// LosingStreak halts entries after so many positions in a row have ended in a
// loss. Only a win ends the streak, so one more loss after a pause starts another.
type LosingStreak struct {
	// Losses is the streak that trips it. It is required.
	Losses int
	// Pause runs from the last loss. Zero means until the owner resumes.
	Pause time.Duration
}

// Name returns "losing_streak".
func (LosingStreak) Name() string { return "losing_streak" }

// Validate returns an error that names a field that is missing or out of range.
func (b LosingStreak) Validate() error {
	if b.Losses < 1 {
		return fmt.Errorf("breaker: Losses must be at least 1, but is %d", b.Losses)
	}
	return param.Duration("breaker: Pause", b.Pause)
}

// Check refuses with [HaltedLosingStreak], and says until when.
func (b LosingStreak) Check(p *bridle.Proposal) error {
	h := &p.Account.History
	if h.LosingStreak < b.Losses {
		return nil
	}
	var until time.Time
	end := "the owner resumes"
	if b.Pause > 0 {
		if until = h.LastLoss.Add(b.Pause); !p.Time.Before(until) {
			return nil
		}
		end = formatTime(until)
	}
	r := bridle.Refuse(HaltedLosingStreak, "the last %d positions ended in a loss; entries are halted until %s", h.LosingStreak, end)
	r.Limit, r.Got, r.Until, r.Halt = bridle.Num(b.Losses), bridle.Num(h.LosingStreak), until, true
	return r
}

func formatTime(t time.Time) string { return t.UTC().Format(time.RFC3339) }
