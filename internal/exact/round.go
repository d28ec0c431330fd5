package exact

import (
	"math/bits"

	"github.com/shopspring/decimal"
)

// Quo returns n ÷ m, truncated toward zero to places decimals. It panics if m is zero.
func (n Number) Quo(m Number, places int32) Number {
	// With exponents that differ by places, the coefficients divide as whole numbers.
	numerator, numeratorFits := n.Abs().scaled(m.exp - places)
	denominator, denominatorFits := m.Abs().scaled(numerator.exp + places)
	if !numeratorFits || !denominatorFits || denominator.hi != 0 {
		q, _ := n.Decimal().QuoRem(m.Decimal(), places)
		return Of(q)
	}
	q := Number{hi: int64(uint64(numerator.hi) / denominator.lo), exp: -places}
	q.lo, _ = bits.Div64(uint64(numerator.hi)%denominator.lo, numerator.lo, denominator.lo)
	if n.Sign() != m.Sign() {
		return q.negated()
	}
	return q
}

// DivRound returns n ÷ m to places decimals, with a half rounded away from zero.
func (n Number) DivRound(m Number, places int32) Number {
	q := n.Quo(m, places+1)
	return q.Add(New(5*int64(q.Sign()), -places-1)).Truncate(places)
}

// Truncate rounds n toward zero, to at most places decimals.
func (n Number) Truncate(places int32) Number {
	if n.exponent() >= -places {
		return n
	}
	return n.Quo(New(1, 0), places)
}

// Ceil rounds n up, to at most places decimals.
func (n Number) Ceil(places int32) Number {
	truncated := n.Truncate(places)
	if n.Above(truncated) {
		return truncated.Add(New(1, -places))
	}
	return truncated
}

// Floor rounds n down, to at most places decimals.
func (n Number) Floor(places int32) Number { return n.Neg().Ceil(places).Neg() }

// FloorToMultiple rounds n down to a multiple of step, which must be positive.
func (n Number) FloorToMultiple(step Number) Number {
	if step.lo == 1 && step.hi == 0 && n.exp == step.exp && n.wide == nil {
		return n
	}
	multiple := n.Quo(step, 0).Mul(step)
	if multiple.Above(n) {
		return multiple.Sub(step)
	}
	return multiple
}

// IntegerDigits returns the number of digits of d before the decimal point. Below
// 0.1 it is negative: minus the number of leading zeros after the point.
func IntegerDigits(d decimal.Decimal) int32 { return int32(d.NumDigits()) + d.Exponent() }

// QuotientDecimals returns the decimals to keep in a computed price near price:
// minDecimals, or more where a very small price would keep under 8 significant digits.
func QuotientDecimals(price decimal.Decimal, minDecimals int32) int32 {
	const significantDigits, maxDecimals = 8, 30
	return max(minDecimals, min(significantDigits-IntegerDigits(price), maxDecimals))
}

func (n Number) exponent() int32 {
	if n.wide != nil {
		return n.wide.Exponent()
	}
	return n.exp
}
