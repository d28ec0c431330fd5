//go:build unix

package benchmarks_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/paper"
	"github.com/bridle-go/bridle/risk"
)

// accountFixture is a gate with a position in each of its symbols but the first two, and ten closed trades for each.
type accountFixture struct {
	market *paper.Manual
	gate   *risk.Manager
	limits risk.Limits
}

func newAccountFixture(b *testing.B, symbolCount int) *accountFixture {
	f := &accountFixture{market: paper.NewManual(paper.ManualConfig{}), limits: largeLimits}
	f.limits.Symbols = nil
	for i := range symbolCount {
		f.limits.Symbols = append(f.limits.Symbols, fmt.Sprint("COIN", i))
		f.market.SetPrice(f.limits.Symbols[i], bridle.USD(2000))
	}
	var err error
	f.gate, err = risk.Open(b.Context(), paper.New(f.market, paper.Config{Balance: bridle.USD(1e9)}), risk.Config{Limits: f.limits})
	require.NoError(b, err)
	b.Cleanup(func() { _ = f.gate.Close() })
	for range 10 {
		f.enter(b, f.limits.Symbols)
		_, err = f.gate.ClosePositions(b.Context(), "on schedule", f.limits.Symbols...)
		require.NoError(b, err)
		f.market.Advance(time.Minute)
	}
	f.enter(b, f.limits.Symbols[2:])
	return f
}

func newEntry(symbol string) bridle.Order {
	return bridle.Order{Symbol: symbol, Side: bridle.Buy, SizeUSD: bridle.USD(1000), Stop: bridle.USD(1900), Reason: "on schedule"}
}

func (f *accountFixture) enter(b *testing.B, symbols []string) {
	for _, symbol := range symbols {
		_, err := f.gate.Place(b.Context(), newEntry(symbol))
		require.NoError(b, err)
	}
}

// BenchmarkCalls times each call just after a new price, on accounts of two sizes. "price" is that price alone.
func BenchmarkCalls(b *testing.B) {
	calls := []struct {
		name string
		call func(*testing.B, *accountFixture) error
	}{
		{"price", func(*testing.B, *accountFixture) error { return nil }},
		{"Position", func(_ *testing.B, f *accountFixture) error { f.gate.Position("COIN2"); return nil }},
		{"Status", func(_ *testing.B, f *accountFixture) error { f.gate.Status(); return nil }},
		{"Health", func(_ *testing.B, f *accountFixture) error { f.gate.Health(); return nil }},
		{"Telemetry", func(_ *testing.B, f *accountFixture) error { f.gate.Telemetry(); return nil }},
		{"ClosedTrades", func(b *testing.B, f *accountFixture) error {
			_, err := f.gate.ClosedTrades(b.Context(), 10*len(f.limits.Symbols))
			return err
		}},
		{"SetLimits", func(b *testing.B, f *accountFixture) error {
			f.limits.MaxPosition = f.limits.MaxPosition.Add(bridle.USD(1))
			return f.gate.SetLimits(b.Context(), f.limits, "on schedule")
		}},
		{"SetTargetPosition", func(b *testing.B, f *accountFixture) error { // alternately an entry and an exit
			target := bridle.Target{Symbol: "COIN0", Amount: bridle.Num(0), Unit: bridle.InUSD, Reason: "on schedule"}
			if f.gate.Position("COIN0").Size.IsZero() {
				target.Amount, target.Stop = bridle.USD(1000), bridle.USD(1900)
			}
			_, err := f.gate.SetTargetPosition(b.Context(), target)
			return err
		}},
		{"PlaceGroup", func(b *testing.B, f *accountFixture) error {
			group := risk.Group{Orders: []bridle.Order{newEntry("COIN0"), newEntry("COIN1")}, MaxLoss: bridle.USD(50), Reason: "on schedule"}
			if _, err := f.gate.PlaceGroup(b.Context(), group); err != nil {
				return err
			}
			_, err := f.gate.ClosePositions(b.Context(), "on schedule", "COIN0", "COIN1")
			return err
		}},
	}
	for _, c := range calls {
		for _, symbolCount := range []int{10, 100} {
			b.Run(fmt.Sprintf("%s/symbols=%d", c.name, symbolCount), func(b *testing.B) {
				f, timer := newAccountFixture(b, symbolCount), cpuTimer{b: b}
				timer.measure(func() {
					for i := 0; b.Loop(); i++ {
						f.market.SetPrice("COIN2", bridle.USD(2000+i%7))
						if err := c.call(b, f); err != nil {
							b.Fatal(err)
						}
					}
				})
				timer.report(1, "op")
			})
		}
	}
}

// BenchmarkStreamCandles replays candles from memory for a strategy that takes a window of them at each step, and does not trade.
func BenchmarkStreamCandles(b *testing.B) {
	const candleCount = 100_000
	for _, symbolCount := range []int{1, 10} {
		b.Run(fmt.Sprint("symbols=", symbolCount), func(b *testing.B) {
			limits, timer := largeLimits, cpuTimer{b: b}
			var recordings []paper.Recording
			limits.Symbols, recordings = generateRecordings(symbolCount, candleCount)
			for b.Loop() {
				gate, err := risk.Open(b.Context(), paper.New(paper.NewReplay(paper.ReplayConfig{}, recordings...), paper.Config{}), risk.Config{Limits: limits})
				require.NoError(b, err)
				var window []bridle.Candle
				timer.measure(func() {
					for update, err := range gate.StreamCandles(b.Context(), time.Minute) {
						if err != nil {
							b.Fatal(err)
						}
						window = update.Series[0].Window
					}
				})
				require.Len(b, window, bridle.CandleWindowSize)
				require.NoError(b, gate.Close())
			}
			timer.report(candleCount, "candle")
		})
	}
}
