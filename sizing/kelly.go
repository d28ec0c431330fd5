package sizing

import (
	"cmp"
	"context"
	"math"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
	"github.com/bridle-go/bridle/internal/param"
)

// NoEdge is the code with which the Kelly sizers refuse a trade that is not expected to gain.
const NoEdge bridle.Code = "NO_EDGE"

var (
	defaultMultiplier = bridle.Num(0.5)
	defaultFallback   = bridle.Percent(2)
)

// Kelly uses the Kelly share as the position's value. With the order's
// WinProbability p and PayoffRatio b, it trades the share (p·b − (1 − p)) ÷ b of
// equity, times Multiplier. The zero Kelly is half Kelly.
//
// It ignores the stop: it trades the same $1,250 whether the stop risks $8 or $126
// of it. The Kelly criterion is about the amount at risk, so this is Kelly sizing only
// for a bet that can lose its whole value. For an order with a stop, use [KellyAtStop].
type Kelly struct {
	// Multiplier is the part of the full Kelly share to take, at most 1. Default: 0.5.
	Multiplier decimal.Decimal
	// Fallback is the fraction of equity for an order that lacks p or b. Default: 2%.
	Fallback decimal.Decimal
}

// Name returns "kelly".
func (Kelly) Name() string { return "kelly" }

// Validate returns an error that names a field that is out of range.
func (s Kelly) Validate() error {
	return cmp.Or(
		param.Fraction.Optional("sizing: Multiplier", s.Multiplier),
		param.Fraction.Optional("sizing: Fallback", s.Fallback),
	)
}

// Size refuses with [NoEdge] unless p·b exceeds 1 − p, and with
// [bridle.InvalidOrder] if p is outside (0, 1) or b is not above 0.
func (s Kelly) Size(_ context.Context, p *bridle.Proposal) (decimal.Decimal, error) {
	edge, known, err := computeEdge(&p.Order)
	if err != nil {
		return decimal.Decimal{}, err
	}
	if !known {
		return takeEquityFraction(p, cmp.Or(s.Fallback, defaultFallback))
	}
	equity, err := readEquity(p)
	if err != nil {
		return decimal.Decimal{}, err
	}
	multiplier := exact.Of(cmp.Or(s.Multiplier, defaultMultiplier))
	return exact.Of(equity).Mul(edge).Mul(multiplier).Quo(exact.Of(p.Order.PayoffRatio), 2).Decimal(), nil
}

// computeEdge returns p·b − (1 − p) from the order's estimates, or a refusal if that
// is not positive. known is false if the order lacks an estimate.
func computeEdge(o *bridle.Order) (edge exact.Number, known bool, err error) {
	win, payoff := o.WinProbability, o.PayoffRatio
	err = cmp.Or(param.BelowOne.Optional("WinProbability", win), param.Positive.Optional("PayoffRatio", payoff))
	if err != nil {
		return edge, false, bridle.Refuse(bridle.InvalidOrder, "%v", err)
	}
	if !bridle.IsSet(win) || !bridle.IsSet(payoff) {
		return edge, false, nil
	}
	unit := exact.New(1, 0)
	edge = exact.Of(win).Mul(exact.Of(payoff).Add(unit)).Sub(unit)
	if edge.Sign() <= 0 {
		r := bridle.Refuse(NoEdge, "a win probability of %s at a payoff of %s is not expected to gain", win, payoff)
		r.Limit, r.Got = one.DivRound(one.Add(payoff), 6), win
		return edge, true, r
	}
	return edge, true, nil
}

// KellyAtStop uses the Kelly share as the amount at risk: the entry loses that
// fraction of equity at its stop, taker fees included. The share comes from the
// order's WinProbability and PayoffRatio. The zero KellyAtStop is half Kelly.
//
// What is already at risk in the same symbol and direction is deducted, so repeating
// a signal does not multiply the bet. A swap has no stop, and must specify its size.
type KellyAtStop struct {
	// Multiplier is the part of the full Kelly share to take, at most 1. Default: 0.5,
	// or 1 with a Constraint.
	Multiplier decimal.Decimal
	// Constraint makes it risk-constrained Kelly: see [SolveKelly]. Default: none.
	Constraint DrawdownConstraint
	// FallbackRisk is the fraction of equity to risk without an estimate. Default:
	// 0.5%, or less under a strict Constraint.
	FallbackRisk decimal.Decimal
	// MaxRisk caps the fraction of equity at risk, whatever the estimate. Default: 25%.
	MaxRisk decimal.Decimal
}

// Name returns "kelly_at_stop".
func (KellyAtStop) Name() string { return "kelly_at_stop" }

// Validate returns an error that names a field that is out of range.
func (s KellyAtStop) Validate() error {
	return cmp.Or(
		param.Fraction.Optional("sizing: Multiplier", s.Multiplier),
		s.Constraint.Validate(),
		param.BelowOne.Optional("sizing: FallbackRisk", s.FallbackRisk),
		param.BelowOne.Optional("sizing: MaxRisk", s.MaxRisk),
	)
}

// Size refuses as [Kelly.Size] does, and with [bridle.NoStopLoss] if the order has no stop.
func (s KellyAtStop) Size(_ context.Context, p *bridle.Proposal) (decimal.Decimal, error) {
	_, known, err := computeEdge(&p.Order)
	if err != nil {
		return decimal.Decimal{}, err
	}
	params, err := s.resolveDefaults()
	if err != nil {
		return decimal.Decimal{}, err
	}
	risk := params.fallbackRisk
	if known {
		win, payoff := exact.Of(p.Order.WinProbability).Float64(), exact.Of(p.Order.PayoffRatio).Float64()
		risk = distribution{{payoff, win}, {-1, 1 - win}}.solve(params.multiplier, params.riskAversion)
	}
	return sizeAtStop(p, min(risk, params.maxRisk))
}

type kellyParams struct{ multiplier, riskAversion, fallbackRisk, maxRisk float64 }

func (s KellyAtStop) resolveDefaults() (kellyParams, error) {
	if err := s.Constraint.Validate(); err != nil {
		return kellyParams{}, err
	}
	riskAversion, multiplier := s.Constraint.computeRiskAversion(), 0.5
	if riskAversion > 0 {
		multiplier = 1
	}
	// A mean outcome of weakEdge at even odds meets the constraint up to about this risk.
	const weakEdge = 0.02
	fallbackRisk := min(0.005, 2*weakEdge/(riskAversion+1))
	return kellyParams{
		multiplier:   floatOr(s.Multiplier, multiplier),
		riskAversion: riskAversion,
		fallbackRisk: floatOr(s.FallbackRisk, fallbackRisk),
		maxRisk:      floatOr(s.MaxRisk, 0.25),
	}, nil
}

// sizeAtStop returns the notional that brings the loss at the stops in the order's
// symbol and direction to riskFraction of equity.
func sizeAtStop(p *bridle.Proposal, riskFraction float64) (decimal.Decimal, error) {
	if err := checkStop(&p.Order); err != nil {
		return decimal.Decimal{}, err
	}
	equity, err := readEquity(p)
	if err != nil {
		return decimal.Decimal{}, err
	}
	risk := exact.Of(equity).Float64() * riskFraction
	openRisk := readOpenRisk(p)
	// Fees keep the size bounded as the stop approaches the price.
	price, stop := exact.Of(p.Order.Price).Float64(), exact.Of(p.Order.Stop).Float64()
	unitLoss := math.Abs(price-stop) + (price+stop)*max(0, exact.Of(p.Market.TakerFee).Float64())
	size := (risk - openRisk) * price / unitLoss
	if openRisk > 0 && isBelowMinimum(p, size) {
		return decimal.Decimal{}, bridle.Refuse(bridle.SizerDeclined,
			"$%.2f is already at risk in %s, and the Kelly risk is $%.2f", openRisk, p.Order.Symbol, risk)
	}
	return roundToCents(size)
}

// readOpenRisk returns the USD at risk in the order's symbol, if any of it is in the order's direction.
func readOpenRisk(p *bridle.Proposal) float64 {
	for i := range p.Account.Exposures {
		e := &p.Account.Exposures[i]
		sameSide := e.Long
		if p.Order.Side == bridle.Sell {
			sameSide = e.Short
		}
		if p.View != nil && !e.Spot && e.Token.Symbol == p.Order.Symbol && sameSide.IsPositive() {
			return exact.Of(p.View.OpenRisk(p.Order.Symbol)).Float64()
		}
	}
	return 0
}
