//go:build unix

package benchmarks_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/paper"
	"github.com/bridle-go/bridle/risk"
)

var largeLimits = risk.Limits{Symbols: []string{"ETH"}, MaxPosition: bridle.USD(1e8), MaxDailyLoss: bridle.USD(1e8), MaxOrdersPerMinute: 1 << 30}

func openPaperGate(b *testing.B) (*paper.Manual, *risk.Manager) {
	market := paper.NewManual(paper.ManualConfig{})
	market.SetPrice("ETH", bridle.USD(2000))
	gate, err := risk.Open(b.Context(), paper.New(market, paper.Config{Balance: bridle.USD(1e9)}), risk.Config{Limits: largeLimits, Log: decisionlog.NewMemory(1000)})
	require.NoError(b, err)
	b.Cleanup(func() { _ = gate.Close() })
	return market, gate
}

// BenchmarkPaperOrder places resting entries with their stops.
func BenchmarkPaperOrder(b *testing.B) {
	const orderCount = 50
	market, gate := openPaperGate(b)
	order := bridle.Order{Symbol: "ETH", Side: bridle.Buy, SizeUSD: bridle.USD(990), Price: bridle.USD(1980), Stop: bridle.USD(1900), Reason: "a bid under the market"}
	timer := cpuTimer{b: b}
	for b.Loop() {
		timer.measure(func() {
			for range orderCount {
				if _, err := gate.Place(b.Context(), order); err != nil {
					b.Fatal(err)
				}
			}
		})
		_, err := gate.ClosePosition(b.Context(), "ETH", "cancels the entries")
		require.NoError(b, err)
		market.Advance(time.Minute)
	}
	timer.report(orderCount, "order")
}

// BenchmarkManyLots moves the price under a position whose lots each have their own stop, adds a lot, and closes that size.
func BenchmarkManyLots(b *testing.B) {
	for _, lotCount := range []int{7, 70, 700} {
		b.Run(fmt.Sprint("lots=", lotCount), func(b *testing.B) {
			market, gate := openPaperGate(b)
			place := func(order bridle.Order) {
				order.Symbol, order.Size, order.Reason = "ETH", bridle.Num(1), "on schedule"
				if _, err := gate.Place(b.Context(), order); err != nil {
					b.Fatal(err)
				}
			}
			for i := range lotCount {
				place(bridle.Order{Side: bridle.Buy, Stop: bridle.USD(1200 + i)})
			}
			timer := cpuTimer{b: b}
			for i := 0; b.Loop(); i++ {
				timer.measure(func() {
					market.Advance(time.Second)
					market.SetPrice("ETH", bridle.USD(2000+i%7))
					place(bridle.Order{Side: bridle.Buy, Stop: bridle.USD(1100)})
					place(bridle.Order{Side: bridle.Sell, ReduceOnly: true})
				})
			}
			timer.report(1, "op")
		})
	}
}
