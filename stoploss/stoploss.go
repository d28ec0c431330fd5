// Package stoploss decides when to exit a trade. It never trades.
//
// # Choosing rules
//
//   - [Fixed] keeps a stop at a fixed distance from the entry.
//   - [Trailing] keeps it at a fixed distance from the best price so far.
//   - [BreakEven] moves it to the entry once the gain reaches a threshold.
//   - [Timed] exits after a fixed time.
//
// Each serves longs, shorts and spot holdings. Distances are fractions of the
// price, not of the margin. The rules keep no state, take the same time however
// old a trade is, and are safe for concurrent use.
//
// # Under the gate
//
// Give rules to the gate as its ExitRules. It keeps each trade's best price and
// age across restarts, takes the tightest of the rules' answers and only ever
// tightens. On a perpetual market the stop rests at the exchange, so that it
// outlives the process, and an entry without a stop gets the rules' own. [Timed]
// and [BreakEven] give none at entry, so pair them with a rule that does.
//
// # Without the gate
//
// Keep a [bridle.Trade] and call [Update] with each price.
//
// # Writing a rule
//
// A rule is the one method of [bridle.ExitRule], or one function wrapped in
// [bridle.ExitRuleFunc].
//
// # What this does not protect against
//
// A gap can jump a stop. While the host is down a stop does not trail, no age
// is reached, and a spot holding has no stop at all.
package stoploss

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exits"
	"github.com/bridle-go/bridle/internal/param"
)

// Fixed exits at a fixed loss from the entry.
type Fixed struct {
	// Distance is the fraction of the entry price to lose, below 1. It is required.
	Distance decimal.Decimal
	// TakeProfit is the fraction of the entry price at which to take the gain. Default: none.
	TakeProfit decimal.Decimal
}

// Name returns "fixed_percent".
func (Fixed) Name() string { return "fixed_percent" }

// Validate returns an error that names a field that is missing or out of range.
func (r Fixed) Validate() error { return validateDistances(r.Distance, r.TakeProfit) }

// Exit puts the stop Distance behind the entry.
func (r Fixed) Exit(t bridle.Trade) bridle.Exit {
	return bridle.Exit{Stop: offsetPrice(t.Entry, r.Distance, t.Side.Opposite()), TakeProfit: offsetPrice(t.Entry, r.TakeProfit, t.Side), Reason: r.Name()}
}

// Trailing exits at a fixed retracement from the best price since the entry.
type Trailing struct {
	// Distance is the fraction of the best price that may be retraced, below 1. It is required.
	Distance decimal.Decimal
	// TakeProfit is as in [Fixed].
	TakeProfit decimal.Decimal
	// Activation is the gain, as a fraction of the entry price, from which it trails. Until then it gives
	// no stop, so the entry needs another. Default: it trails from the start.
	Activation decimal.Decimal
}

// Name returns "trailing".
func (Trailing) Name() string { return "trailing" }

// Validate returns an error that names a field that is missing or out of range.
func (r Trailing) Validate() error {
	return cmp.Or(validateDistances(r.Distance, r.TakeProfit), param.BelowOne.Optional("stoploss: Activation", r.Activation))
}

// Exit puts the stop Distance behind the best price, or behind the entry if that is better.
func (r Trailing) Exit(t bridle.Trade) bridle.Exit {
	exit, best := bridle.Exit{TakeProfit: offsetPrice(t.Entry, r.TakeProfit, t.Side), Reason: r.Name()}, getBestPrice(&t)
	if !bridle.IsSet(r.Activation) || hasReached(best, offsetPrice(t.Entry, r.Activation, t.Side), t.Side) {
		exit.Stop = offsetPrice(best, r.Distance, t.Side.Opposite())
	}
	return exit
}

// Timed exits when a trade reaches a fixed age.
type Timed struct {
	// MaxAge is how long a trade may stay open. It is required.
	MaxAge time.Duration
	// TakeProfit is as in [Fixed].
	TakeProfit decimal.Decimal
}

// Name returns "time_based".
func (Timed) Name() string { return "time_based" }

// Validate returns an error that names a field that is missing or out of range.
func (r Timed) Validate() error {
	return cmp.Or(param.RequiredDuration("stoploss: MaxAge", r.MaxAge), param.Positive.Optional("stoploss: TakeProfit", r.TakeProfit))
}

// Exit requests a close once the trade is MaxAge old. A trade of unknown age is left open.
func (r Timed) Exit(t bridle.Trade) bridle.Exit {
	return bridle.Exit{
		Close:      !t.Opened.IsZero() && t.Now.Sub(t.Opened) >= r.MaxAge,
		TakeProfit: offsetPrice(t.Entry, r.TakeProfit, t.Side),
		Reason:     r.Name(),
	}
}

// BreakEven moves the stop to the entry once the gain has reached a threshold.
type BreakEven struct {
	// After is the gain that activates it, as a fraction of the entry price. It is required.
	After decimal.Decimal
	// Keep is the gain to lock in, to pay for fees, as a fraction below After. Default: none.
	Keep decimal.Decimal
}

// Name returns "break_even".
func (BreakEven) Name() string { return "break_even" }

// Validate returns an error that names a field that is missing or out of range.
func (r BreakEven) Validate() error {
	err := cmp.Or(param.BelowOne.Required("stoploss: After", r.After), param.NotNegative.Optional("stoploss: Keep", r.Keep))
	if err == nil && !r.Keep.LessThan(r.After) {
		return fmt.Errorf("stoploss: Keep must be below After, which is %s, but is %s", r.After, r.Keep)
	}
	return err
}

// Exit returns no stop until the best price is After ahead of the entry.
func (r BreakEven) Exit(t bridle.Trade) bridle.Exit {
	if !hasReached(getBestPrice(&t), offsetPrice(t.Entry, r.After, t.Side), t.Side) {
		return bridle.Exit{}
	}
	return bridle.Exit{Stop: cmp.Or(offsetPrice(t.Entry, r.Keep, t.Side), t.Entry), Reason: r.Name()}
}

// Update gives t a new price and time, and reports whether the rules require an
// exit now, as they would under the gate. The reason is the deciding rule's,
// followed by " take-profit" if it is the gain that was reached. A mark that is
// not above zero is invalid: it changes nothing and causes no exit.
//
// The error names a rule that is invalid or failed. The others still decide.
func Update(t *bridle.Trade, mark decimal.Decimal, now time.Time, rules ...bridle.ExitRule) (reason string, shouldExit bool, err error) {
	if bridle.CheckAmount(mark) != nil || !mark.IsPositive() {
		return "", false, nil
	}
	t.Mark, t.Now = mark, now
	t.Best = getBestPrice(t)
	if t.Side.Beyond(mark, t.Best) {
		t.Best = mark
	}
	rules, invalid := replaceInvalidRules(rules)
	decision, failed := exits.Evaluate(rules, *t)
	cause, reason := decision.CloseCause(t)
	if cause == exits.TakeProfitReached {
		reason += " take-profit"
	}
	return reason, cause != exits.None, errors.Join(invalid, failed)
}

// replaceInvalidRules returns rules with a no-op rule at the index of each invalid one.
func replaceInvalidRules(rules []bridle.ExitRule) (_ []bridle.ExitRule, invalid error) {
	for i, rule := range rules {
		v, ok := rule.(interface{ Validate() error })
		if !ok || param.IsTypedNil(rule) {
			continue
		}
		if err := v.Validate(); err != nil {
			rules, invalid = slices.Clone(rules), err
			rules[i] = bridle.ExitRuleFunc(func(bridle.Trade) bridle.Exit { return bridle.Exit{} })
		}
	}
	return rules, invalid
}

func validateDistances(distance, takeProfit decimal.Decimal) error {
	return cmp.Or(param.BelowOne.Required("stoploss: Distance", distance), param.Positive.Optional("stoploss: TakeProfit", takeProfit))
}

func getBestPrice(t *bridle.Trade) decimal.Decimal {
	if t.Best.IsPositive() && t.Side.Beyond(t.Best, t.Entry) {
		return t.Best
	}
	return t.Entry
}

// offsetPrice returns price offsetPrice by a fraction of itself: up for Buy, down for Sell.
// It is not set if the fraction is not, or if no price is that low.
func offsetPrice(price, fraction decimal.Decimal, direction bridle.Side) decimal.Decimal {
	if !bridle.IsSet(fraction) {
		return decimal.Decimal{}
	}
	step := price.Mul(fraction)
	if direction == bridle.Buy {
		return price.Add(step)
	}
	if !step.LessThan(price) {
		return decimal.Decimal{}
	}
	return price.Sub(step)
}

// hasReached reports whether level is set and price is at or past it in the direction.
func hasReached(price, level decimal.Decimal, direction bridle.Side) bool {
	return bridle.IsSet(level) && !direction.Beyond(level, price)
}
