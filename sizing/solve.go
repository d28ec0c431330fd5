package sizing

import (
	"errors"
	"fmt"
	"math"
)

// maxOutcome bounds the magnitude of an outcome, so that sums of squares stay finite.
const maxOutcome = 1e12

// DrawdownConstraint bounds the probability that equity ever falls by more than
// MaxDrawdown below its present value. {0.3, 0.1} allows at most a 10% chance of
// ever being under 70% of today's equity. The zero value is no constraint.
//
// The fall is measured from the start, not from each later peak: given enough
// trades, any fixed fraction has a peak-to-trough drawdown of any depth.
type DrawdownConstraint struct{ MaxDrawdown, Probability float64 }

// Validate returns an error unless both fields are zero, or both are between 0 and 1.
func (c DrawdownConstraint) Validate() error {
	switch {
	case c == DrawdownConstraint{}:
		return nil
	case !isProperFraction(c.MaxDrawdown):
		return fmt.Errorf("sizing: DrawdownConstraint.MaxDrawdown must be above 0 and below 1, but is %v", c.MaxDrawdown)
	case !isProperFraction(c.Probability):
		return fmt.Errorf("sizing: DrawdownConstraint.Probability must be above 0 and below 1, but is %v", c.Probability)
	}
	return nil
}

func isProperFraction(v float64) bool { return v > 0 && v < 1 }

// computeRiskAversion returns the exponent λ of the bound, or 0 for no constraint.
func (c DrawdownConstraint) computeRiskAversion() float64 {
	if c == (DrawdownConstraint{}) {
		return 0
	}
	return math.Log(c.Probability) / math.Log1p(-c.MaxDrawdown)
}

// SolveKelly returns the fraction of equity to risk on each trade that gives the
// fastest growth within constraint. Outcomes are equally likely results in
// multiples of the amount risked: -1 is a full stop-out.
//
// It maximizes E ln(1 + f·r) subject to E (1 + f·r)^−λ ≤ 1, where
// λ = ln Probability ÷ ln(1 − MaxDrawdown) (Busseti, Ryu and Boyd, 2016). The bound
// holds if future trades are independent draws from outcomes.
//
// The fraction is 0 if the mean outcome is not positive, and is never above 1.
// Outcomes that are empty, not finite or without a loss are an error.
func SolveKelly(outcomes []float64, constraint DrawdownConstraint) (fraction float64, err error) {
	if err := constraint.Validate(); err != nil {
		return 0, err
	}
	if len(outcomes) == 0 {
		return 0, errors.New("sizing: outcomes is empty")
	}
	bet := make(distribution, len(outcomes))
	hasLoss := false
	for i, outcome := range outcomes {
		if math.IsNaN(outcome) || math.Abs(outcome) > maxOutcome {
			return 0, fmt.Errorf("sizing: outcomes[%d] must be a finite number within ±%g, but is %v", i, maxOutcome, outcome)
		}
		bet[i] = pointMass{outcome: outcome, probability: 1 / float64(len(outcomes))}
		hasLoss = hasLoss || outcome < 0
	}
	if !hasLoss {
		return 0, errors.New("sizing: outcomes has no loss, so the Kelly fraction is unbounded: add -1 for a stop-out")
	}
	return bet.solve(1, constraint.computeRiskAversion()), nil
}

type pointMass struct{ outcome, probability float64 }

// distribution is the outcomes of a bet. Any probability left over is on an outcome of 0.
type distribution []pointMass

// solve returns multiplier times the Kelly fraction, lowered until it meets the
// drawdown bound with exponent riskAversion.
func (d distribution) solve(multiplier, riskAversion float64) float64 {
	var mean, meanAbsolute, meanSquare, worst float64
	for _, m := range d {
		mean += m.probability * m.outcome
		meanAbsolute += m.probability * math.Abs(m.outcome)
		meanSquare += m.probability * m.outcome * m.outcome
		worst = min(worst, m.outcome)
	}
	if mean <= 1e-12*meanAbsolute { // a fair bet, but for rounding
		return 0
	}
	// At 1/-worst the worst outcome loses all equity.
	maxFraction := min(1, (1-1e-9)/math.Abs(worst))
	fraction := multiplier * findRoot(d.evaluateGrowth, mean/meanSquare, maxFraction)
	if riskAversion <= 1 { // the full Kelly fraction meets the bound for λ = 1
		return fraction
	}
	evaluate := func(f float64) (value, slope float64) { return d.evaluateBound(f, riskAversion) }
	return findRoot(evaluate, 2*mean/meanSquare/(riskAversion+1), fraction)
}

// evaluateGrowth returns the negated derivative of E ln(1 + f·r), and its slope.
func (d distribution) evaluateGrowth(f float64) (value, slope float64) {
	for _, m := range d {
		term := m.outcome / (1 + f*m.outcome)
		value -= m.probability * term
		slope += m.probability * term * term
	}
	return value, slope
}

// evaluateBound returns ln E (1 + f·r)^−λ ÷ f, and its slope. Dividing by f removes
// the root at 0 and leaves a nearly linear function.
func (d distribution) evaluateBound(f, riskAversion float64) (value, slope float64) {
	var excess, derivative float64
	for _, m := range d {
		term := math.Expm1(-riskAversion * math.Log1p(f*m.outcome))
		excess += m.probability * term
		derivative -= m.probability * riskAversion * m.outcome * (1 + term) / (1 + f*m.outcome)
	}
	value = math.Log1p(excess) / f
	return value, (derivative/(1+excess) - value) / f
}

// findRoot returns the root in (0, limit] of an increasing function that is negative
// near 0, or limit if it has none there. It takes Newton steps from start, and bisects
// when a step leaves the bracket or overflows. Gonum has no scalar root finder.
func findRoot(evaluate func(x float64) (value, slope float64), start, limit float64) float64 {
	const maxIterations, tolerance = 200, 1e-5
	low, high, x := 0.0, limit, min(start, limit)
	limitEvaluated := false
	for range maxIterations {
		value, slope := evaluate(x)
		limitEvaluated = limitEvaluated || x == limit
		if value <= 0 {
			low = x
		} else {
			high = x
		}
		next := x - value/slope
		// Near a pole the steps are small although the root is far, so the step is
		// also compared with the distance to the limit.
		converged := math.Abs(next-x) <= tolerance*min(x, limit-x) && !math.IsInf(slope, 0)
		switch {
		case converged:
			return next
		case high-low <= 1e-12*high:
			return low
		case next > low && next < high && x < limit:
			x = next
		case next >= high && high == limit && !limitEvaluated:
			x = limit
		default:
			x = (low + high) / 2
		}
	}
	return low
}
