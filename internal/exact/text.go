package exact

import (
	"strconv"

	"github.com/shopspring/decimal"
)

// Append writes d, which must be bounded, in plain digits with no trailing zeros,
// whatever package decimal's settings are.
func Append(b []byte, d decimal.Decimal) []byte {
	var buffer [24]byte
	var digits []byte
	if d.NumDigits() <= 18 {
		digits = strconv.AppendInt(buffer[:0], d.CoefficientInt64(), 10)
	} else {
		digits = d.Coefficient().Append(buffer[:0], 10)
	}
	exponent := int(d.Exponent())
	switch digits[0] {
	case '0':
		exponent = 0
	case '-':
		b, digits = append(b, '-'), digits[1:]
	}
	for exponent < 0 && digits[len(digits)-1] == '0' {
		digits, exponent = digits[:len(digits)-1], exponent+1
	}
	switch whole := len(digits) + exponent; {
	case exponent >= 0:
		return appendZeros(append(b, digits...), exponent)
	case whole > 0:
		return append(append(append(b, digits[:whole]...), '.'), digits[whole:]...)
	default:
		return append(appendZeros(append(b, "0."...), -whole), digits...)
	}
}

// String is [Append] to a new string.
func String(d decimal.Decimal) string { return string(Append(make([]byte, 0, 32), d)) }

func appendZeros(b []byte, n int) []byte {
	for range n {
		b = append(b, '0')
	}
	return b
}
