package amount

import (
	"fmt"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
)

// Shared constants, which save an allocation at each use. Zero is set, unlike the zero value of a Decimal.
var (
	Zero = decimal.NewFromInt(0)
	One  = decimal.NewFromInt(1)
	Half = decimal.New(5, -1)
)

// Add returns a + b. It does not allocate if an operand is zero.
func Add(a, b decimal.Decimal) decimal.Decimal {
	switch {
	case b.IsZero():
		return a
	case a.IsZero():
		return b
	}
	return exact.Of(a).Add(exact.Of(b)).Decimal()
}

// Sub returns a - b. It does not allocate if b is zero.
func Sub(a, b decimal.Decimal) decimal.Decimal {
	switch {
	case b.IsZero():
		return a
	case a == b:
		return Zero
	}
	return exact.Of(a).Sub(exact.Of(b)).Decimal()
}

// Mul returns a * b, unrounded. It does not allocate if an operand is zero.
func Mul(a, b decimal.Decimal) decimal.Decimal {
	if a.IsZero() || b.IsZero() {
		return Zero
	}
	return exact.Of(a).Mul(exact.Of(b)).Decimal()
}

// Reuse returns now as a dec, which is old if nothing has changed.
func Reuse(old decimal.Decimal, now exact.Number) decimal.Decimal {
	if exact.Of(old).Cmp(now) == 0 {
		return old
	}
	return now.Decimal()
}

// PositiveDifference returns a − b, or zero if that is negative.
func PositiveDifference(a, b decimal.Decimal) decimal.Decimal {
	if !exact.Above(a, b) {
		return Zero
	}
	return Sub(a, b)
}

// Max returns the greater of a and b, or a if they are equal.
func Max(a, b decimal.Decimal) decimal.Decimal {
	if exact.Above(b, a) {
		return b
	}
	return a
}

// Min returns the lesser of a and b, or a if they are equal.
func Min(a, b decimal.Decimal) decimal.Decimal {
	if exact.Above(a, b) {
		return b
	}
	return a
}

// OrZero returns d as a value that is set, so that a zero shows in the log.
func OrZero(d decimal.Decimal) decimal.Decimal {
	if d.IsZero() {
		return Zero
	}
	return d
}

// UnitPnLDecimal returns what one unit held on side makes when the price goes from from to to.
func UnitPnLDecimal(side bridle.Side, from, to decimal.Decimal) decimal.Decimal {
	return UnitPnL(side, from, to).Decimal()
}

// UnitPnL is gain as a figure.
func UnitPnL(side bridle.Side, from, to decimal.Decimal) exact.Number {
	if side == bridle.Sell {
		from, to = to, from
	}
	return exact.Of(to).Sub(exact.Of(from))
}

// IsValid reports whether d is a price or a size that arithmetic can be done with.
func IsValid(d decimal.Decimal) bool { return d.IsPositive() && bridle.CheckAmount(d) == nil }

// AreBounded reports whether all amounts pass [bridle.CheckAmount].
func AreBounded(amounts ...decimal.Decimal) bool {
	for _, d := range amounts {
		if bridle.CheckAmount(d) != nil {
			return false
		}
	}
	return true
}

// ReplaceTerm replaces one term of a sum.
func ReplaceTerm(sum *decimal.Decimal, old, now decimal.Decimal) {
	switch {
	case old == now:
	case *sum == old:
		*sum = now
	default:
		*sum = Reuse(*sum, exact.Of(*sum).Sub(exact.Of(old)).Add(exact.Of(now)))
	}
}

// CountIf returns 1 if b is true, and otherwise 0.
func CountIf(b bool) int {
	if b {
		return 1
	}
	return 0
}

// SideOf returns the side of a signed size. Zero counts as Buy.
func SideOf(size decimal.Decimal) bridle.Side {
	if size.IsNegative() {
		return bridle.Sell
	}
	return bridle.Buy
}

// CheckSum returns an error if the running sum called name differs from its recomputed value.
func CheckSum(name string, running, recomputed exact.Number) error {
	if running.Cmp(recomputed) != 0 {
		return fmt.Errorf("%s is %s, but recomputes to %s", name, running.Decimal(), recomputed.Decimal())
	}
	return nil
}
