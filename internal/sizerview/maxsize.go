package sizerview

import (
	"math"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
)

// maxHints bounds how many times a refusal's MaxSizeUSD is followed before bisecting.
const maxHints = 8

// Search finds the largest order value that passes.
type Search struct {
	// Evaluate returns the refusal of an order of size USD, or nil if it passes.
	Evaluate func(size decimal.Decimal) *bridle.Refusal
	// MinSize is the smallest valid order, and Step an increase that always makes an order larger, in USD.
	MinSize, Step decimal.Decimal
	// Tolerance is the relative precision of the result when a refusal gives no MaxSizeUSD.
	Tolerance float64
}

// FindMaxSize implements [bridle.SizerView.MaxSize]. Any positive result has
// itself passed Evaluate, even if the refusals are not monotonic in size.
func (s Search) FindMaxSize(upTo decimal.Decimal) (decimal.Decimal, bridle.Code) {
	size := upTo
	var boundBy bridle.Code
	for hintCount := 0; ; hintCount++ {
		refusal := s.Evaluate(size)
		switch {
		case refusal == nil && hintCount == 0:
			return size, ""
		case refusal == nil:
			return size, s.findBindingCode(size, boundBy)
		}
		hint := refusal.MaxSizeUSD
		switch {
		case refusal.Halt, bridle.IsSet(hint) && !hint.IsPositive():
			return bridle.USD(0), refusal.Code
		case !bridle.IsSet(hint), !hint.LessThan(size), hintCount == maxHints:
			return s.bisect(size, refusal.Code)
		}
		size, boundBy = hint, refusal.Code
	}
}

// findBindingCode returns the code that refuses one step above size. The last refusal's
// may differ: it names the first limit exceeded, but its MaxSizeUSD allows for them all.
func (s Search) findBindingCode(size decimal.Decimal, lastCode bridle.Code) bridle.Code {
	if refusal := s.Evaluate(size.Add(s.Step)); refusal != nil {
		return refusal.Code
	}
	return lastCode
}

// bisect searches below a size that was refused with boundBy.
func (s Search) bisect(refused decimal.Decimal, boundBy bridle.Code) (decimal.Decimal, bridle.Code) {
	passed := s.MinSize
	if !passed.LessThan(refused) || s.Evaluate(passed) != nil {
		return bridle.USD(0), boundBy
	}
	for {
		// The geometric mean keeps the step count low when the sizes differ by orders of magnitude.
		low, high := exact.Of(passed).Float64(), exact.Of(refused).Float64()
		middle := bridle.USD(math.Sqrt(low * high)).Round(2)
		if high-low <= s.Tolerance*low || !middle.GreaterThan(passed) || !middle.LessThan(refused) {
			return passed, boundBy
		}
		if refusal := s.Evaluate(middle); refusal != nil {
			refused, boundBy = middle, refusal.Code
		} else {
			passed = middle
		}
	}
}
