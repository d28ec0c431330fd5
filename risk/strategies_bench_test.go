package risk_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/paper"
	"github.com/bridle-go/bridle/risk"
)

// BenchmarkStrategyOrder has one strategy open and close a position, while each of the others holds one in the same ten markets.
func BenchmarkStrategyOrder(b *testing.B) {
	for _, strategyCount := range []int{1, 50} {
		b.Run(fmt.Sprintf("strategies=%d", strategyCount), func(b *testing.B) {
			limits := risk.Limits{MaxPosition: n(1e8), MaxDailyLoss: n(1e8), MaxOrdersPerMinute: 1 << 30}
			var markets []bridle.Market
			for i := range 10 {
				markets = append(markets, bridle.Market{Symbol: fmt.Sprint("C", i), SizeDecimals: 4, MaxLeverage: 20})
				limits.Symbols = append(limits.Symbols, markets[i].Symbol)
			}
			market := paper.NewManual(paper.ManualConfig{Markets: markets})
			for _, symbol := range limits.Symbols {
				market.SetPrice(symbol, n(2000))
			}
			gate, err := risk.Open(b.Context(), paper.New(market, paper.Config{Balance: n(1e9)}), risk.Config{Limits: limits})
			require.NoError(b, err)
			defer gate.Close()
			var trader *risk.Trader
			place := func(o bridle.Order) {
				if _, err := trader.Place(b.Context(), o); err != nil {
					b.Fatal(err)
				}
			}
			// The account has the same 50 lots either way, so only the number of strategies differs.
			for i := range 50 {
				if i < strategyCount {
					trader, err = gate.AddStrategy(b.Context(), fmt.Sprint("s", i), risk.StrategyConfig{Limits: limits, Capital: n(1e9)})
					require.NoError(b, err)
				}
				place(buy(limits.Symbols[i%10], 1, 0, float64(1200+i)))
			}
			for i := 0; b.Loop(); i++ {
				market.Advance(time.Second)
				place(buy("C0", 1, 0, 1100))
				place(reduceOnly(sell("C0", 1, 0, 0)))
			}
		})
	}
}
