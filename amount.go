package bridle

import (
	"errors"
	"fmt"
	"math"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle/internal/exact"
)

// The bounds on an amount. Comparing decimals rescales them, so one number
// with a huge exponent could otherwise stall the gate.
const (
	maxDigits   = 60
	maxDecimals = 40
	maxExponent = 18
)

// notANumber stands for a NaN or infinite float. It is out of bounds, so
// whatever receives it refuses it.
var notANumber = decimal.New(-1, maxExponent+81)

// Number is a Go number that an amount can be written as.
type Number interface{ int | int64 | float64 }

// Num returns v as a decimal: Num(0.1) is exactly 0.1. NaN and the infinities
// give a value that [CheckAmount] rejects.
func Num[T Number](v T) decimal.Decimal {
	f, isFloat := any(v).(float64)
	switch {
	case !isFloat:
		return decimal.NewFromInt(int64(v))
	case math.IsNaN(f) || math.IsInf(f, 0):
		return notANumber
	}
	return decimal.NewFromFloat(f)
}

// USD returns a sum or a price in US dollars. It is [Num] under a name that
// states the unit.
func USD[T Number](v T) decimal.Decimal { return Num(v) }

// Percent returns v percent as a fraction: Percent(2) is 0.02. Every ratio in
// Bridle is a fraction.
func Percent[T Number](v T) decimal.Decimal { return Num(v).Shift(-2) }

// IsSet reports whether d was given a value. An optional amount that is left
// out is not set; one that was computed as zero is. So a price that comes out
// as zero is refused instead of being read as "at market". [decimal.Zero] is the
// same as leaving an amount out: write Num(0) for a zero that counts.
func IsSet(d decimal.Decimal) bool { return d != decimal.Decimal{} }

// ParseAmount reads a decimal from text, within the bounds of [CheckAmount].
func ParseAmount(s string) (decimal.Decimal, error) {
	if len(s) > 2*maxDigits {
		return decimal.Decimal{}, fmt.Errorf("%.20q… is too long for a number", s)
	}
	d, err := decimal.NewFromString(s)
	if err != nil {
		return decimal.Decimal{}, fmt.Errorf("%q is not a number", s)
	}
	if err := CheckAmount(d); err != nil {
		return decimal.Decimal{}, fmt.Errorf("%q %w", s, err)
	}
	return d, nil
}

var errAmountRange = errors.New("is not a finite number of at most 60 digits, 40 of them decimals, and an exponent up to 18")

// CheckAmount rejects a number with more than 60 digits, more than 40 decimals
// or an exponent above 18. Call it on a number from outside before any
// arithmetic. The error reads on from the field's name.
func CheckAmount(d decimal.Decimal) error {
	if e := d.Exponent(); e < -maxDecimals || e > maxExponent || IsSet(d) && d.NumDigits() > maxDigits {
		return errAmountRange
	}
	return nil
}

// RiskToStop returns the USD lost when size units bought or sold at limit are
// closed at stop, without fees. It is what the per-trade limit caps.
func RiskToStop(size, limit, stop decimal.Decimal) decimal.Decimal {
	return exact.Of(limit).Sub(exact.Of(stop)).Abs().Mul(exact.Of(size)).Decimal()
}

// SizeForRisk is the inverse of [RiskToStop]: the order value in USD, rounded
// down to a cent, that loses risk at the stop. It is zero if the prices are equal.
func SizeForRisk(risk, limit, stop decimal.Decimal) decimal.Decimal {
	perUnit := exact.Of(limit).Sub(exact.Of(stop)).Abs()
	if perUnit.IsZero() {
		return decimal.NewFromInt(0)
	}
	return exact.Of(risk).Mul(exact.Of(limit)).Quo(perUnit, 2).Decimal()
}

var one = decimal.NewFromInt(1)
