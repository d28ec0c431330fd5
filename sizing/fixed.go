package sizing

import (
	"cmp"
	"context"
	"errors"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
	"github.com/bridle-go/bridle/internal/param"
)

// FixedUSD gives every entry the same notional.
type FixedUSD struct {
	// Amount is the entry's value in USD. It is required.
	Amount decimal.Decimal
}

// Name returns "fixed_usd".
func (FixedUSD) Name() string { return "fixed_usd" }

// Validate returns an error that names a field that is missing or out of range.
func (s FixedUSD) Validate() error { return param.Positive.Required("sizing: Amount", s.Amount) }

// Size returns Amount.
func (s FixedUSD) Size(context.Context, *bridle.Proposal) (decimal.Decimal, error) {
	return s.Amount.Truncate(2), nil
}

// FixedFraction sizes an entry as a fraction of equity.
type FixedFraction struct {
	// Fraction is the entry's value over equity, at most 1. It is required.
	Fraction decimal.Decimal
}

// Name returns "fixed_fraction".
func (FixedFraction) Name() string { return "fixed_fraction" }

// Validate returns an error that names a field that is missing or out of range.
func (s FixedFraction) Validate() error {
	return param.Fraction.Required("sizing: Fraction", s.Fraction)
}

// Size returns Fraction of equity.
func (s FixedFraction) Size(_ context.Context, p *bridle.Proposal) (decimal.Decimal, error) {
	return takeEquityFraction(p, s.Fraction)
}

// FixedRisk sizes an entry so that it loses a fixed amount at its stop, without
// fees. The amount is the lowest of Risk, RiskOfEquity and the gate's per-trade
// limit, so the size always passes that limit, and the zero FixedRisk uses all
// of it. A swap has no stop, and must specify its size.
type FixedRisk struct {
	// Risk is in USD, and RiskOfEquity is a fraction of equity.
	Risk, RiskOfEquity decimal.Decimal
}

// Name returns "fixed_risk".
func (FixedRisk) Name() string { return "fixed_risk" }

// Validate returns an error that names a field that is out of range.
func (s FixedRisk) Validate() error {
	return cmp.Or(
		param.Positive.Optional("sizing: Risk", s.Risk),
		param.Fraction.Optional("sizing: RiskOfEquity", s.RiskOfEquity),
	)
}

// Size returns the value that loses the amount between the order's Price and its Stop.
func (s FixedRisk) Size(_ context.Context, p *bridle.Proposal) (decimal.Decimal, error) {
	o := &p.Order
	if err := checkStop(o); err != nil {
		return decimal.Decimal{}, err
	}
	risk := minOptional(s.Risk, p.MaxTradeRisk)
	if bridle.IsSet(s.RiskOfEquity) {
		equityRisk, err := takeEquityFraction(p, s.RiskOfEquity)
		if err != nil {
			return decimal.Decimal{}, err
		}
		risk = minOptional(risk, equityRisk)
	}
	if !bridle.IsSet(risk) {
		return decimal.Decimal{}, errors.New("sizing: FixedRisk needs Risk, RiskOfEquity or a per-trade limit")
	}
	return bridle.SizeForRisk(risk, o.Price, o.Stop), nil
}

// minOptional returns the lower of two optional amounts.
func minOptional(a, b decimal.Decimal) decimal.Decimal {
	if !bridle.IsSet(a) || bridle.IsSet(b) && exact.Above(a, b) {
		return b
	}
	return a
}
