package exact

import "github.com/shopspring/decimal"

// Cache converts numbers to decimals, and reuses the decimal of a recent equal
// number. Prices repeat, so most conversions do not allocate. The zero Cache is
// ready to use. It is not safe for concurrent use.
type Cache struct {
	// slots is a direct-mapped cache, allocated on first use.
	slots *[1 << cacheBits]cacheSlot
}

const cacheBits = 12

type cacheSlot struct {
	coefficient int64
	value       decimal.Decimal
}

// Decimal returns the same value and exponent as [Number.Decimal].
func (c *Cache) Decimal(n Number) decimal.Decimal {
	coefficient := int64(n.lo)
	if n.wide != nil || n.hi != coefficient>>63 || coefficient == 0 {
		return n.Decimal()
	}
	if c.slots == nil {
		c.slots = new([1 << cacheBits]cacheSlot)
	}
	const fibonacciHash = 0x9e3779b97f4a7c15
	slot := &c.slots[n.lo*fibonacciHash>>(64-cacheBits)]
	if slot.coefficient != coefficient || slot.value.Exponent() != n.exp {
		*slot = cacheSlot{coefficient, decimal.New(coefficient, n.exp)}
	}
	return slot.value
}

// ParsePlain parses up to 18 digits with an optional decimal point. For any other
// text, such as a sign or an exponent, ok is false.
func ParsePlain[Text string | []byte](text Text) (n Number, ok bool) {
	var coefficient int64
	digitCount, point := 0, -1
	for i := range len(text) {
		switch digit := text[i] - '0'; {
		case digit <= 9:
			coefficient = 10*coefficient + int64(digit)
			digitCount++
		case text[i] == '.' && point < 0:
			point = i
		default:
			return Number{}, false
		}
	}
	var exponent int32
	if point >= 0 {
		exponent = int32(point - digitCount)
	}
	return New(coefficient, exponent), digitCount > 0 && digitCount <= 18
}
