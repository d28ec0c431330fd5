package risk_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/paper"
	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/sizing"
)

// openGateWithHistory returns a gate with 1,000 closed trades, and a position and 80 hourly candles in each of 20 symbols.
func openGateWithHistory(b *testing.B, sizer bridle.Sizer) *risk.Manager {
	var symbols []string
	var markets []bridle.Market
	for i := range 21 {
		symbols = append(symbols, fmt.Sprint("COIN", i))
		markets = append(markets, bridle.Market{Symbol: symbols[i], SizeDecimals: 3, MaxLeverage: 20})
	}
	market := paper.NewManual(paper.ManualConfig{Markets: markets})
	for hour := range 80 {
		market.Advance(time.Hour)
		for i, symbol := range symbols {
			market.SetPrice(symbol, bridle.USD(100+hour*(i+1)%3))
		}
	}
	gate, err := risk.Open(b.Context(), paper.New(market, paper.Config{}), risk.Config{
		Sizer:  sizer,
		Limits: risk.Limits{Symbols: symbols, MaxPosition: n(20_000), MaxDailyLoss: n(4000), MaxOrdersPerMinute: 10_000},
	})
	require.NoError(b, err)
	b.Cleanup(func() { _ = gate.Close() })
	for i := range 1000 {
		market.SetPrice("COIN0", n(100))
		_, err = gate.Place(b.Context(), buy("COIN0", 1, 0, 95))
		require.NoError(b, err)
		market.SetPrice("COIN0", bridle.USD(97+i%9))
		_, err = gate.ClosePosition(b.Context(), "COIN0", "a benchmark")
		require.NoError(b, err)
	}
	for _, symbol := range symbols[1:] {
		_, err = gate.Place(b.Context(), buy(symbol, 1, 0, 95))
		require.NoError(b, err)
	}
	market.Advance(time.Second)
	return gate
}

// BenchmarkSizers previews an order. A sizer's cost is its difference from NoSizer, whose order has a size.
func BenchmarkSizers(b *testing.B) {
	for _, c := range []struct {
		name  string
		sizer bridle.Sizer
	}{
		{"NoSizer", nil},
		{"FixedRisk", sizing.FixedRisk{Risk: n(50)}},
		{"KellyAtStop", sizing.KellyAtStop{MaxRisk: n(0.01)}},
		{"EstimatedKelly", sizing.EstimatedKelly{MaxRisk: n(0.01)}},
		{"RiskConstrained", sizing.EstimatedKelly{MaxRisk: n(0.01), Constraint: sizing.DrawdownConstraint{MaxDrawdown: 0.3, Probability: 0.1}}},
		{"ATR", sizing.ATR{RiskOfEquity: n(0.01)}},
		{"PortfolioVolatility", sizing.PortfolioVolatility{Target: n(0.05)}},
		{"FitToLimits", sizing.FitToLimits(sizing.FixedRisk{Risk: n(50)})},
		{"FitToLimitsClipping", sizing.FitToLimits(oversized)},
	} {
		b.Run(c.name, func(b *testing.B) {
			gate, order := openGateWithHistory(b, c.sizer), buy("COIN0", 1, 0, 90)
			if c.sizer != nil {
				order = withoutSize(order)
				order.WinProbability, order.PayoffRatio = n(0.55), n(1.5)
			}
			for b.Loop() {
				if _, err := gate.Preview(b.Context(), order); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
