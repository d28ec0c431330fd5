// Package slippage refuses an entry that would move the price too far.
//
// # Setting limits
//
// Add [Default], or a [Limits] with a table of your own, to the gate's Checks,
// or call its Check method with a [bridle.Proposal] of your own.
//
// # How impact is measured
//
// Impact is how much worse the order's mean price is than the market's, without
// fees. For a swap it comes from the venue's quote. For a perpetual order it
// comes from a walk of the book, against the price halfway between bid and ask,
// so half the spread counts. An order that would not trade at once has none.
//
// # The bound travels with the order
//
// The market can move between the check and the fill. So an entry that passes
// is given a worst price, or a swap a minimum output, that holds it to its tier
// at the venue. An order may then fill in part, or a swap fail.
package slippage

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
	"github.com/bridle-go/bridle/internal/param"
)

// The codes that [Limits] refuses with.
const (
	ImpactTooHigh bridle.Code = "PRICE_IMPACT_TOO_HIGH"
	BookTooThin   bridle.Code = "BOOK_TOO_THIN"
	OutputTooLow  bridle.Code = "OUTPUT_TOO_LOW"
)

var (
	one  = bridle.Num(1)
	cent = bridle.USD(0.01)
)

// Limits is a [bridle.Check] on price impact. A value exactly at a limit passes.
// It is safe for concurrent use as long as Tiers is not changed.
type Limits struct {
	// Tiers gives the maximum impact by the order's value, smallest first. It is required.
	Tiers []Tier
	// MinOutput is the minimum that a swap must yield after fees, as a fraction of
	// the value put in. Default: no such limit.
	MinOutput decimal.Decimal
}

// Tier is a row of the table.
type Tier struct {
	// Below or UpTo ends the tier, in USD: Below leaves that value to the next
	// tier and UpTo includes it. The last tier has neither.
	Below, UpTo decimal.Decimal
	// MaxImpact is a fraction. It is required.
	MaxImpact decimal.Decimal
}

// Default allows an impact of 2% under $1,000, 1% up to $10,000 and 0.5% above,
// and requires a swap to yield 95% of what goes in.
func Default() Limits {
	return Limits{
		Tiers: []Tier{
			{Below: bridle.USD(1_000), MaxImpact: bridle.Percent(2)},
			{UpTo: bridle.USD(10_000), MaxImpact: bridle.Percent(1)},
			{MaxImpact: bridle.Percent(0.5)},
		},
		MinOutput: bridle.Percent(95),
	}
}

// Name returns "slippage".
func (Limits) Name() string { return "slippage" }

var errNoTiers = errors.New("slippage: Tiers is required: write a table, or use slippage.Default()")

// Validate returns an error that names the first field that is missing or out of range.
func (l Limits) Validate() error {
	if len(l.Tiers) == 0 {
		return errNoTiers
	}
	var previous decimal.Decimal
	for i, t := range l.Tiers {
		name := fmt.Sprintf("slippage: Tiers[%d]", i)
		err := cmp.Or(
			param.BelowOne.Required(name+".MaxImpact", t.MaxImpact),
			param.Positive.Optional(name+".Below", t.Below),
			param.Positive.Optional(name+".UpTo", t.UpTo),
		)
		end, last := cmp.Or(t.Below, t.UpTo), i == len(l.Tiers)-1
		switch {
		case err != nil:
			return err
		case last && bridle.IsSet(end):
			return fmt.Errorf("%s is the last and takes every larger order, so it cannot have Below or UpTo", name)
		case !last && bridle.IsSet(t.Below) == bridle.IsSet(t.UpTo):
			return fmt.Errorf("%s needs one of Below and UpTo", name)
		case !last && !end.GreaterThan(previous):
			return fmt.Errorf("%s must end above the tier before it, at %s, but ends at %s", name, previous, end)
		}
		previous = end
	}
	return param.Fraction.Optional("slippage: MinOutput", l.MinOutput)
}

// Check evaluates a swap by its Quote and a perpetual order by its Book, and
// bounds one that passes. Data that cannot be evaluated is [bridle.StaleData].
func (l Limits) Check(p *bridle.Proposal) error {
	switch {
	case len(l.Tiers) == 0:
		return errNoTiers
	case p.Spot:
		return l.checkQuote(p)
	}
	return l.checkBook(p)
}

func (l Limits) maxImpact(usd decimal.Decimal) decimal.Decimal {
	last := len(l.Tiers) - 1
	for _, t := range l.Tiers[:last] {
		if bridle.IsSet(t.Below) && exact.Above(t.Below, usd) || bridle.IsSet(t.UpTo) && !exact.Above(usd, t.UpTo) {
			return t.MaxImpact
		}
	}
	return l.Tiers[last].MaxImpact
}

// outputDecimals is the precision of a minimum output, that of most tokens.
const outputDecimals = 18

func (l Limits) checkQuote(p *bridle.Proposal) error {
	q := &p.Quote
	if !q.In.IsPositive() || !q.Price.IsPositive() {
		return bridle.Refuse(bridle.StaleData, "the quote for %s has no amount or no price", p.Order.Symbol)
	}
	limit := l.maxImpact(q.In)
	if q.Impact.GreaterThan(limit) {
		return newImpactRefusal(q.In, q.Impact, limit)
	}
	outputValue, needed := q.Out.Mul(q.Price), q.In.Mul(l.MinOutput)
	if outputValue.LessThan(needed) || !outputValue.IsPositive() {
		actual, _ := outputValue.QuoRem(q.In, 5)
		r := bridle.Refuse(OutputTooLow, "%s would buy tokens worth %s of that, and the least allowed is %s",
			param.USD(q.In), param.Percent(actual), param.Percent(l.MinOutput))
		r.Limit, r.Got = l.MinOutput, actual
		return r
	}
	// What the same swap, with the same fees, would yield at the tier's impact.
	atLimit := q.Out.Mul(one.Add(q.Impact)).DivRound(one.Add(limit), outputDecimals)
	p.BoundOutput(decimal.Min(q.Out, decimal.Max(atLimit, needed.DivRound(q.Price, outputDecimals))))
	return nil
}

func newImpactRefusal(usd, impact, limit decimal.Decimal) *bridle.Refusal {
	r := bridle.Refuse(ImpactTooHigh, "an order of %s would have a price impact of %s, over the %s allowed at that size",
		param.USD(usd), param.Percent(impact), param.Percent(limit))
	r.Limit, r.Got = limit, impact
	return r
}
