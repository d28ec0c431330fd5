package matching

import (
	"cmp"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
	"github.com/bridle-go/bridle/paper/internal/accountfile"
)

// defaultFundingRate is the exchange's hourly interest rate, which is the whole rate at a small premium.
var defaultFundingRate = decimal.New(125, -7)

// fundingState schedules funding payments.
type fundingState struct {
	next time.Time
	// deferred is true where each hour's rate is published after the hour. Until
	// it is, the payment waits in due.
	deferred bool
	due      []accountfile.DeferredFunding
	rates    PublishedRates
	// histories has the recorded settlements of a replay, by symbol.
	histories map[string]FundingHistory
}

// PublishedRates has, for each symbol whose history was read, the rates by the Unix time of their hour.
type PublishedRates map[string]map[int64]decimal.Decimal

// DeferFunding makes each payment wait for [Engine.PayDeferredFunding].
func (e *Engine) DeferFunding() { e.funding.deferred = true }

// DeferredFunding returns the payments that wait for their rate, oldest first. The slice is read-only.
func (e *Engine) DeferredFunding() []accountfile.DeferredFunding { return e.funding.due }

// SetPublishedRates sets the rates that apply until the end of the next [Engine.PayDeferredFunding].
func (e *Engine) SetPublishedRates(rates PublishedRates) { e.funding.rates = rates }

// SetFundingHistories sets the recorded settlements, by symbol.
func (e *Engine) SetFundingHistories(histories map[string]FundingHistory) {
	e.funding.histories = histories
}

// payFunding settles the hours after now, up to and including to.
func (e *Engine) payFunding(to time.Time) {
	f := &e.funding
	if f.next.IsZero() {
		f.next = e.now.Truncate(time.Hour).Add(time.Hour)
	}
	for !f.next.After(to) {
		if len(e.openPositions) == 0 {
			f.next = to.Truncate(time.Hour).Add(time.Hour)
			return
		}
		e.now, f.next = f.next, f.next.Add(time.Hour)
		for _, l := range e.openPositions {
			if rate, known := f.rates[l.market.Symbol][e.now.Unix()]; known || !f.deferred {
				e.applyFunding(l, l.position.Value(), cmp.Or(rate, f.histories[l.market.Symbol].rateAt(e.now), l.FundingRate))
			} else {
				f.due = append(f.due, accountfile.DeferredFunding{Hour: e.now, Symbol: l.market.Symbol, Value: l.position.Value()})
				e.journal.dirty = true
			}
		}
		for _, l := range e.sortedLedgers {
			if !l.markTime.IsZero() && e.isLiquidatable(l) {
				e.liquidate(l, decimal.Decimal{})
			}
		}
	}
}

// PayDeferredFunding makes the payments whose rate has been published, or never will be.
func (e *Engine) PayDeferredFunding() {
	const timeout = 10 * time.Minute
	f := &e.funding
	f.due = slices.DeleteFunc(f.due, func(due accountfile.DeferredFunding) bool {
		rates, read := f.rates[due.Symbol]
		rate, known := rates[due.Hour.Unix()]
		if f.deferred && !known && (!read || e.now.Sub(due.Hour) < timeout) {
			return false
		}
		e.applyFunding(e.ledgers[due.Symbol], due.Value, rate)
		e.now, e.journal.dirty = e.now.Add(time.Microsecond), true // a payment is identified by its time
		return true
	})
	f.rates = nil
}

// applyFunding pays funding on a position with the signed notional value. Where the rate is not known,
// longs and shorts alike pay defaultFundingRate.
func (e *Engine) applyFunding(l *Ledger, value, rate decimal.Decimal) {
	switch {
	case !bridle.IsSet(rate) && value.IsNegative():
		rate = defaultFundingRate.Neg()
	case !bridle.IsSet(rate):
		rate = defaultFundingRate
	case rate.IsZero():
		return
	}
	amount := value.Mul(rate).Neg().Truncate(USDDecimals)
	if l.isIsolated() && !l.IsFlat() {
		l.margin = l.margin.Add(exact.Of(amount))
	} else {
		e.cash = e.cash.Add(exact.Of(amount))
	}
	e.invalidateMargin()
	e.journal.emitFunding(bridle.Funding{Time: e.now, Symbol: l.market.Symbol, Amount: amount, Rate: rate})
}
