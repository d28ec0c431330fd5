package sizerview

import (
	"slices"

	"github.com/bridle-go/bridle"
)

// SelectLatest returns the last count items, with no capacity to append into.
func SelectLatest[T any](items []T, count int) []T {
	return slices.Clip(items[len(items)-min(max(count, 0), len(items)):])
}

// SummarizeOutcomes returns the statistics of the trades that have an R multiple.
func SummarizeOutcomes(trades []bridle.ClosedTrade) bridle.OutcomeStats {
	var stats bridle.OutcomeStats
	for i := range trades {
		if trades[i].HasRMultiple() {
			stats.Add(trades[i].RMultiple)
		}
	}
	return stats
}
