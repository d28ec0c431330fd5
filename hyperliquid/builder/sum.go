package builder

import (
	"errors"
	"math/big"
	"math/bits"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
)

// amount is digits × 10^−places, or long if that is set. It and sum are exact like
// a Decimal, but allocating Decimals would take longer than reading the file.
type amount struct {
	digits uint64
	places int
	long   decimal.Decimal
}

func parseAmount(text string) (amount, error) {
	if digits, places, ok := parseShort(text); ok {
		return amount{digits: digits, places: places}, nil
	}
	d, err := bridle.ParseAmount(text)
	if err == nil && d.IsNegative() {
		err = errors.New("it is negative")
	}
	return amount{long: d}, err
}

func (a amount) decimal() decimal.Decimal {
	if bridle.IsSet(a.long) {
		return a.long
	}
	return decimal.NewFromUint64(a.digits).Shift(-int32(a.places))
}

// parseShort reads a plain decimal that is sure to fit 64 bits.
func parseShort(text string) (digits uint64, places int, ok bool) {
	for i := range len(text) {
		switch c := text[i]; {
		case '0' <= c && c <= '9':
			digits = digits*10 + uint64(c-'0')
		case c == '.' && places == 0 && i < len(text)-1:
			places = len(text) - 1 - i
		default:
			return 0, 0, false
		}
	}
	return digits, places, 0 < len(text) && len(text) <= 19
}

// sum has a subtotal for each number of decimal places, so adding never rescales.
type sum struct {
	short [][3]uint64 // 192 bits, the lowest first
	long  decimal.Decimal
}

func (s *sum) addProduct(a, b amount) {
	if bridle.IsSet(a.long) || bridle.IsSet(b.long) {
		s.long = s.long.Add(a.decimal().Mul(b.decimal()))
		return
	}
	for len(s.short) <= a.places+b.places {
		s.short = append(s.short, [3]uint64{})
	}
	var carry uint64
	words := &s.short[a.places+b.places]
	high, low := bits.Mul64(a.digits, b.digits)
	words[0], carry = bits.Add64(words[0], low, 0)
	words[1], carry = bits.Add64(words[1], high, carry)
	words[2] += carry
}

func (s *sum) total() decimal.Decimal {
	total := decimal.NewFromInt(0).Add(s.long)
	for places, words := range s.short {
		digits := new(big.Int)
		for _, word := range [...]uint64{words[2], words[1], words[0]} {
			digits.Lsh(digits, 64).Add(digits, new(big.Int).SetUint64(word))
		}
		total = total.Add(decimal.NewFromBigInt(digits, -int32(places)))
	}
	return total
}
