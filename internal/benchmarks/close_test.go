//go:build unix

package benchmarks_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
)

// BenchmarkClosePositions closes ten positions, each with a stop.
func BenchmarkClosePositions(b *testing.B) {
	f := newLiveFixture(b)
	gate := f.openGate(b, f.openClient(b), len(f.symbols))
	var entries []bridle.Order
	for _, symbol := range f.symbols {
		entries = append(entries, bridle.Order{Symbol: symbol, Side: bridle.Buy, SizeUSD: bridle.USD(100), Stop: bridle.USD(90), Reason: "on schedule"})
	}
	for b.Loop() {
		_, err := gate.PlaceBatch(b.Context(), entries)
		require.NoError(b, err)
		countRoundTrips(b, "close", func() { _, err = gate.ClosePositions(b.Context(), "on schedule", f.symbols...) })
		require.NoError(b, err)
	}
}
