package backtest_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/paper"
	"github.com/bridle-go/bridle/paper/backtest"
	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/sizing"
	"github.com/bridle-go/bridle/stoploss"
)

// newBreakout returns a strategy that buys a close above the highs of the previous lookback hours.
func newBreakout(lookback int) backtest.Strategy {
	return func(ctx context.Context, trader *risk.Trader) error {
		for update, err := range trader.StreamCandles(ctx, time.Hour) {
			if err != nil {
				return err
			}
			for _, series := range update.Series {
				last := len(series.Window) - 1
				if update.Late || last < lookback || !trader.Position(series.Symbol).Size.IsZero() {
					continue
				}
				var high decimal.Decimal
				for _, candle := range series.Window[last-lookback : last] {
					high = decimal.Max(high, candle.High)
				}
				if series.Last().Close.GreaterThan(high) {
					_, err := trader.Place(ctx, bridle.Order{Symbol: series.Symbol, Side: bridle.Buy, Reason: "breakout"})
					if err != nil && !errors.Is(err, bridle.ErrRefused) {
						return err
					}
				}
			}
		}
		return nil
	}
}

func newConfig() backtest.Config {
	return backtest.Config{
		// With real prices: paper.CandleFile("eth_1h.csv", "ETH").
		Recordings: []paper.Recording{paper.Generate(paper.Walk{Symbol: "ETH", Price: bridle.USD(2000), Seed: 1, Interval: time.Hour, Steps: 24 * 60})},
		Gate: risk.Config{
			Limits:    risk.Limits{MaxPosition: bridle.USD(5000), MaxDailyLoss: bridle.USD(500)},
			Sizer:     sizing.FixedRisk{Risk: bridle.USD(100)},
			ExitRules: []bridle.ExitRule{stoploss.Trailing{Distance: bridle.Percent(3)}},
		},
	}
}

func newSearch() backtest.Search {
	return backtest.Search{
		Grid: backtest.Grid{"lookback": {12, 24, 48}, "trail": {3, 5}},
		NewStrategy: func(parameters backtest.Parameters, gate *risk.Config) backtest.Strategy {
			gate.ExitRules[0] = stoploss.Trailing{Distance: bridle.Percent(parameters["trail"])}
			return newBreakout(int(parameters["lookback"]))
		},
	}
}

func Example() {
	result, err := backtest.Run(context.Background(), newConfig(), newBreakout(24))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(len(result.Trades), "trades, win rate", result.Stats.WinRate.Percent())
	// Output: 20 trades, win rate 45.00%
}

func ExampleSweep() {
	sweep, err := backtest.Sweep(context.Background(), newConfig(), newSearch())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("best:", sweep.Trials[0].Parameters)
	confidence, _ := sweep.DeflatedSharpe.Probability.Float64()
	fmt.Println("more than luck:", confidence >= 0.95)
	// Output:
	// best: lookback=24 trail=5
	// more than luck: false
}

func ExampleWalkForward() {
	const day = 24 * time.Hour
	result, err := backtest.WalkForward(context.Background(), newConfig(), newSearch(), backtest.Schedule{Train: 30 * day, Test: 10 * day})
	if err != nil {
		log.Fatal(err)
	}
	for _, fold := range result.Folds {
		fmt.Println(fold.TestStart.Format(time.DateOnly), fold.Best.Parameters)
	}
	// Output:
	// 2026-02-04 lookback=24 trail=5
	// 2026-02-14 lookback=48 trail=3
	// 2026-02-24 lookback=24 trail=5
}
