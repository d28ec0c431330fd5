package matching

import (
	"cmp"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
)

// maxFundingInterval is the longest time between two settlements that counts as
// an exchange's funding interval, and not as missing data.
const maxFundingInterval = 24 * time.Hour

// FundingHistory is one market's recorded settlements, sorted by hour.
type FundingHistory []bridle.Funding

// NewFundingHistory sorts settlements. Of several in one hour, the last is kept.
func NewFundingHistory(settlements []bridle.Funding) FundingHistory {
	history := slices.Clone(settlements)
	for i := range history {
		history[i].Time = history[i].Time.Truncate(time.Hour)
	}
	slices.Reverse(history)
	slices.SortStableFunc(history, func(a, b bridle.Funding) int { return a.Time.Compare(b.Time) })
	return slices.CompactFunc(history, func(a, b bridle.Funding) bool { return a.Time.Equal(b.Time) })
}

// rateAt returns the rate that is settled at hour: zero between two settlements,
// and unset if the history does not cover hour.
func (h FundingHistory) rateAt(hour time.Time) decimal.Decimal {
	index, found := slices.BinarySearchFunc(h, hour, func(f bridle.Funding, hour time.Time) int { return f.Time.Compare(hour) })
	switch {
	case found:
		return cmp.Or(h[index].Rate, zero)
	case len(h) == 0:
		return decimal.Decimal{}
	}
	// A settlement pays for the interval before it. After the last, the next is not yet due.
	index = min(index, len(h)-1)
	if h[index].Time.Sub(hour).Abs() < h.intervalAt(index) {
		return zero
	}
	return decimal.Decimal{}
}

// intervalAt returns the distance from the settlement at index to the nearest other one.
func (h FundingHistory) intervalAt(index int) time.Duration {
	interval := maxFundingInterval + time.Hour
	if index > 0 {
		interval = min(interval, h[index].Time.Sub(h[index-1].Time))
	}
	if index+1 < len(h) {
		interval = min(interval, h[index+1].Time.Sub(h[index].Time))
	}
	if interval > maxFundingInterval {
		return time.Hour
	}
	return interval
}
