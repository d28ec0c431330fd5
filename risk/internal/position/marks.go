package position

import (
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
)

// recordMark adds a mark to the root s's ranges. It must run before the mark is applied.
func (s *Symbol) recordMark(price decimal.Decimal, at time.Time) {
	if at.Before(s.MarkTime) { // the clock has been set back
		s.markRanges = s.markRanges[:s.findMarkRange(at)]
	}
	if len(s.markRanges) == 0 || !at.Before(s.markRanges[len(s.markRanges)-1].End) {
		previous := price
		if len(s.markRanges) > 0 {
			previous = s.Position.Mark
		}
		for len(s.markRanges) > 0 && at.Sub(s.markRanges[0].End) > bridle.MarkRetention {
			s.markRanges = s.markRanges[1:]
		}
		end := at.Truncate(bridle.MarkRangeInterval).Add(bridle.MarkRangeInterval)
		s.markRanges = append(s.markRanges, bridle.MarkRange{End: end, Low: previous, High: previous})
	}
	if latest := &s.markRanges[len(s.markRanges)-1]; exact.Above(price, latest.High) {
		latest.High = price
	} else if exact.Above(latest.Low, price) {
		latest.Low = price
	}
}

// findMarkRange returns the index of the first range that ends after since.
func (s *Symbol) findMarkRange(since time.Time) int {
	index, _ := slices.BinarySearchFunc(s.markRanges, since.Add(1), func(r bridle.MarkRange, t time.Time) int { return r.End.Compare(t) })
	return index
}

// MarkRanges returns a copy of the root s's ranges that end after since.
func (s *Symbol) MarkRanges(since time.Time) []bridle.MarkRange {
	return slices.Clone(s.markRanges[s.findMarkRange(since):])
}
