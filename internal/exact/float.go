package exact

import "math"

// Float64 returns n to within two units in the last place, for statistics. Unlike
// package decimal's conversion, it does not allocate when the coefficient fits an int64.
func (n Number) Float64() float64 {
	switch {
	case n.wide != nil || n.hi != int64(n.lo)>>63:
		return n.Decimal().InexactFloat64()
	case n.exp < 0:
		return float64(int64(n.lo)) / math.Pow10(int(-n.exp))
	}
	return float64(int64(n.lo)) * math.Pow10(int(n.exp))
}
