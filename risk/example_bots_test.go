package risk_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/paper"
	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/sizing"
	"github.com/bridle-go/bridle/stoploss"
)

// A strategy that takes its candles from the Trader runs unchanged on a replay, on
// paper and live. Package paper/backtest adds statistics and parameter sweeps.
func Example_replay() {
	breakout := func(ctx context.Context, trader *risk.Trader) error {
		for update, err := range trader.StreamCandles(ctx, time.Hour, "ETH") {
			if err != nil {
				return err
			}
			candles := update.Window("ETH")
			last := len(candles) - 1
			if update.Late || last < 24 || !trader.Position("ETH").Size.IsZero() {
				continue
			}
			var high decimal.Decimal
			for _, candle := range candles[last-24 : last] {
				high = decimal.Max(high, candle.High)
			}
			if candles[last].Close.GreaterThan(high) {
				// The gate's sizer gives it a size, and its exit rule a stop.
				_, err := trader.Place(ctx, bridle.Order{Symbol: "ETH", Side: bridle.Buy, Reason: "above the day's high"})
				if err != nil && !errors.Is(err, bridle.ErrRefused) {
					return err
				}
			}
		}
		return nil
	}

	ctx := context.Background()
	replay := paper.NewReplay(paper.ReplayConfig{}, paper.Generate(paper.Walk{Symbol: "ETH", Price: bridle.USD(2000), Seed: 1, Interval: time.Hour, Steps: 24 * 30}))
	gate, err := risk.Open(ctx, paper.New(replay, paper.Config{}), risk.Config{
		Limits:    risk.Limits{Symbols: []string{"ETH"}, MaxPosition: bridle.USD(5000), MaxDailyLoss: bridle.USD(500)},
		Sizer:     sizing.FixedRisk{Risk: bridle.USD(100)},
		ExitRules: []bridle.ExitRule{stoploss.Trailing{Distance: bridle.Percent(3)}},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer gate.Close()
	if err := breakout(ctx, gate.Trader); err != nil {
		log.Fatal(err)
	}
	fmt.Println("equity", gate.Status().Equity.StringFixed(2))
	// Output: equity 9911.92
}

// A market maker moves 20 quotes in two requests, and has one stop for whatever fills.
func ExampleTrader_ReplaceBatch() {
	ctx := context.Background()
	market := paper.NewManual(paper.ManualConfig{})
	market.SetPrice("ETH", bridle.USD(2000))
	gate, err := risk.Open(ctx, paper.New(market, paper.Config{}), risk.Config{
		Limits:            risk.Limits{Symbols: []string{"ETH"}, MaxPosition: bridle.USD(5000), MaxDailyLoss: bridle.USD(500), MaxOrdersPerMinute: 300},
		ExitRules:         []bridle.ExitRule{stoploss.Fixed{Distance: bridle.Percent(1)}},
		WholePositionStop: true,
	})
	if err != nil {
		log.Fatal(err)
	}
	defer gate.Close()

	ids := make([]int64, 20)
	for _, price := range []float64{2000, 2000.5, 1998, 1998} {
		market.SetPrice("ETH", bridle.USD(price))
		book, fresh := gate.Book("ETH")
		if !fresh {
			continue
		}
		var quotes []bridle.Order
		for step := 1; step <= 10; step++ {
			for _, side := range []bridle.Side{bridle.Buy, bridle.Sell} {
				quotes = append(quotes, bridle.Order{
					Symbol: "ETH", Side: side, Size: bridle.Num(0.1), TimeInForce: bridle.PostOnly,
					Price: book.Mid().Sub(side.Signed(bridle.USD(step))), Reason: "quote",
				})
			}
		}
		// A quote that has filled is not replaced: its Err says so, and the next round fills its place.
		results, _ := gate.ReplaceBatch(ctx, ids, quotes)
		moved := 0
		for i, result := range results {
			if ids[i] = result.RestingID; result.Err == nil {
				moved++
			}
		}
		fmt.Println(moved, "quotes placed, position", gate.Position("ETH").Size)
	}
	fmt.Println("stop at", gate.Status().Positions[0].Stops[0].Trigger)
	// Output:
	// 20 quotes placed, position 0
	// 20 quotes placed, position 0
	// 18 quotes placed, position 0.2
	// 20 quotes placed, position 0.2
	// stop at 1979.6
}
