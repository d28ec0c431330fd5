// Package exits combines the results of exit rules, for the gate and for package stoploss.
package exits

import (
	"errors"
	"fmt"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/param"
)

// Decision is the combined result of the rules: the tightest stop, the nearest
// take-profit, and a close if any requests one. Each comes with its rule's Reason.
type Decision struct {
	Stop, TakeProfit                    decimal.Decimal
	Close                               bool
	StopRule, TakeProfitRule, CloseRule string
}

// Evaluate runs every rule on trade. A rule that fails is skipped, and named in the error.
func Evaluate(rules []bridle.ExitRule, trade bridle.Trade) (d Decision, err error) {
	for i, rule := range rules {
		exit, failure := callRule(rule, &trade)
		if failure != nil {
			err = fmt.Errorf("exit rule %d failed: %w", i+1, failure)
			continue
		}
		if isNearer(trade.Side, exit.Stop, d.Stop) {
			d.Stop, d.StopRule = exit.Stop, exit.Reason
		}
		if isNearer(trade.Side.Opposite(), exit.TakeProfit, d.TakeProfit) {
			d.TakeProfit, d.TakeProfitRule = exit.TakeProfit, exit.Reason
		}
		if exit.Close && !d.Close {
			d.Close, d.CloseRule = true, exit.Reason
		}
	}
	return d, err
}

func callRule(rule bridle.ExitRule, trade *bridle.Trade) (exit bridle.Exit, err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("panic: %v", r)
		}
	}()
	exit = rule.Exit(*trade)
	if !param.Trim(&exit.Stop, &exit.TakeProfit) {
		err = errors.New("its price is not a finite number")
	}
	return exit, err
}

func isNearer(direction bridle.Side, level, best decimal.Decimal) bool {
	return level.IsPositive() && (!bridle.IsSet(best) || direction.Beyond(level, best))
}

// Cause is the reason to close a trade now.
type Cause int

// The causes, in order of priority.
const (
	None Cause = iota
	CloseRequested
	StopReached
	TakeProfitReached
)

// CloseCause reports whether trade must be closed at its mark, and by which rule.
func (d *Decision) CloseCause(trade *bridle.Trade) (cause Cause, rule string) {
	switch {
	case d.Close:
		return CloseRequested, d.CloseRule
	case bridle.IsSet(d.Stop) && !trade.Side.Beyond(trade.Mark, d.Stop):
		return StopReached, d.StopRule
	case bridle.IsSet(d.TakeProfit) && !trade.Side.Beyond(d.TakeProfit, trade.Mark):
		return TakeProfitReached, d.TakeProfitRule
	}
	return None, ""
}
