// Package exact does arithmetic on decimals without allocating, which every
// operation on a [decimal.Decimal] does. It is for running sums and for the steps
// of a calculation. Nothing is rounded implicitly: a value too wide for 126 bits is
// delegated to package decimal.
package exact

import (
	"cmp"
	"encoding/binary"
	"math/big"
	"math/bits"

	"github.com/shopspring/decimal"
)

// Number is a decimal number. The zero Number is 0.
type Number struct {
	// The value is hi·2⁶⁴ + lo, times 10^exp, unless wide is set.
	hi   int64
	lo   uint64
	exp  int32
	wide *decimal.Decimal
}

// maxHigh bounds hi, so that neither a sum nor a negation can overflow.
const maxHigh = 1 << 62

// New returns coefficient × 10^exp.
func New(coefficient int64, exp int32) Number {
	return Number{hi: coefficient >> 63, lo: uint64(coefficient), exp: exp}
}

// Of returns d, which must be a bounded amount.
func Of(d decimal.Decimal) Number {
	if d == (decimal.Decimal{}) {
		return Number{}
	}
	if d.NumDigits() <= 18 {
		return New(d.CoefficientInt64(), d.Exponent())
	}
	return ofLong(d)
}

func ofLong(d decimal.Decimal) Number {
	c := d.Coefficient()
	if c.BitLen() > 126 {
		return Number{wide: new(d)}
	}
	var b [16]byte
	c.FillBytes(b[:])
	n := Number{hi: int64(binary.BigEndian.Uint64(b[:8])), lo: binary.BigEndian.Uint64(b[8:]), exp: d.Exponent()}
	if c.Sign() < 0 {
		return n.negated()
	}
	return n
}

// Decimal returns n as a decimal that is set, even if it is zero.
func (n Number) Decimal() decimal.Decimal {
	switch {
	case n.wide != nil:
		return *n.wide
	case n.hi == int64(n.lo)>>63:
		return decimal.New(int64(n.lo), n.exp)
	}
	c := big.NewInt(n.hi)
	return decimal.NewFromBigInt(c.Lsh(c, 64).Add(c, new(big.Int).SetUint64(n.lo)), n.exp)
}

// Sign returns -1, 0 or 1.
func (n Number) Sign() int {
	switch {
	case n.wide != nil:
		return n.wide.Sign()
	case n.hi < 0:
		return -1
	case n.hi == 0 && n.lo == 0:
		return 0
	}
	return 1
}

// IsZero reports whether n is 0.
func (n Number) IsZero() bool { return n.Sign() == 0 }

// Abs returns n without its sign.
func (n Number) Abs() Number {
	if n.Sign() < 0 {
		return n.Neg()
	}
	return n
}

// Neg returns −n.
func (n Number) Neg() Number {
	if n.wide != nil {
		return Number{wide: new(n.wide.Neg())}
	}
	return n.negated()
}

func (n Number) negated() Number {
	lo, borrow := bits.Sub64(0, n.lo, 0)
	return Number{hi: -n.hi - int64(borrow), lo: lo, exp: n.exp}
}

// Add returns n + m.
func (n Number) Add(m Number) Number {
	if n.exp > m.exp {
		n, m = m, n
	}
	scaled, ok := m, m.wide == nil
	if m.exp != n.exp {
		scaled, ok = m.scaled(n.exp)
	}
	if ok && n.wide == nil {
		lo, carry := bits.Add64(n.lo, scaled.lo, 0)
		if hi := n.hi + scaled.hi + int64(carry); -maxHigh < hi && hi < maxHigh {
			return Number{hi: hi, lo: lo, exp: n.exp}
		}
	}
	return Of(n.Decimal().Add(m.Decimal()))
}

// Sub returns n − m.
func (n Number) Sub(m Number) Number {
	if m.wide == nil {
		return n.Add(m.negated()) // inlined, unlike Neg
	}
	return n.Add(m.Neg())
}

// Mul returns n × m.
func (n Number) Mul(m Number) Number {
	if n.isSmall() && m.isSmall() {
		return product(int64(n.lo), int64(m.lo), n.exp+m.exp)
	}
	if m.hi != int64(m.lo)>>63 {
		n, m = m, n
	}
	if factor := int64(m.lo); m.hi == factor>>63 && m.wide == nil && n.wide == nil {
		if result, ok := n.times(factor, n.exp+m.exp); ok {
			return result
		}
	}
	return Of(n.Decimal().Mul(m.Decimal()))
}

// Cmp returns -1, 0 or 1 as n is less than, equal to or greater than m.
func (n Number) Cmp(m Number) int {
	switch shift := n.exp - m.exp; {
	case shift > 0 && int(shift) < len(powers) && n.isSmall():
		n = product(int64(n.lo), powers[shift], m.exp)
	case shift < 0 && int(-shift) < len(powers) && m.isSmall():
		m = product(int64(m.lo), powers[-shift], n.exp)
	}
	if n.exp == m.exp && n.wide == nil && m.wide == nil {
		if n.hi != m.hi {
			return cmp.Compare(n.hi, m.hi)
		}
		return cmp.Compare(n.lo, m.lo)
	}
	return n.Sub(m).Sign()
}

// Above reports whether n > m.
func (n Number) Above(m Number) bool { return n.Cmp(m) > 0 }

// Max returns the greater of n and m.
func Max(n, m Number) Number {
	if m.Above(n) {
		return m
	}
	return n
}

// Above reports whether a > b. Unlike GreaterThan, it does not allocate when their exponents differ.
func Above(a, b decimal.Decimal) bool {
	if a.Exponent() == b.Exponent() {
		return a.GreaterThan(b)
	}
	return Of(a).Above(Of(b))
}

// Equal reports whether a = b, without allocating.
func Equal(a, b decimal.Decimal) bool {
	if a.Exponent() == b.Exponent() {
		return a.Equal(b)
	}
	return Of(a).Cmp(Of(b)) == 0
}

var powers = func() (p [19]int64) {
	p[0] = 1
	for i := 1; i < len(p); i++ {
		p[i] = 10 * p[i-1]
	}
	return p
}()

// isSmall reports whether the coefficient is within ±2⁶², so that its product with
// another such coefficient, or with one of powers, cannot overflow.
func (n Number) isSmall() bool {
	return n.wide == nil && n.hi == int64(n.lo)>>63 && n.lo+1<<62 < 1<<63
}

// product returns a × b × 10^exp.
func product(a, b int64, exp int32) Number {
	hi, lo := bits.Mul64(uint64(a), uint64(b))
	return Number{hi: int64(hi) - (a>>63)&b - (b>>63)&a, lo: lo, exp: exp}
}

// scaled returns n with an exponent no higher than its own, if that fits.
func (n Number) scaled(exp int32) (_ Number, ok bool) {
	if shift := n.exp - exp; shift >= 0 && int(shift) < len(powers) && n.isSmall() {
		return product(int64(n.lo), powers[shift], exp), true
	}
	for ok = n.wide == nil; ok && n.exp > exp; {
		step := min(n.exp-exp, int32(len(powers)-1))
		n, ok = n.times(powers[step], n.exp-step)
	}
	return n, ok
}

// times multiplies the coefficient, if the product fits.
func (n Number) times(factor int64, exp int32) (Number, bool) {
	negative, magnitude := n.hi < 0 != (factor < 0), uint64(factor)
	if n.hi < 0 {
		n = n.negated()
	}
	if factor < 0 {
		magnitude = -magnitude
	}
	carry, lo := bits.Mul64(n.lo, magnitude)
	overflow, hi := bits.Mul64(uint64(n.hi), magnitude)
	hi, highCarry := bits.Add64(hi, carry, 0)
	n = Number{hi: int64(hi), lo: lo, exp: exp}
	if negative {
		n = n.negated()
	}
	return n, overflow == 0 && highCarry == 0 && hi < maxHigh-1
}
