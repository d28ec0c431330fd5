package risk_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/paper"
	"github.com/bridle-go/bridle/risk"
)

// openExampleGate opens a $10,000 paper account with ETH at 2,000 and SOL at 100.
func openExampleGate(ctx context.Context) (*risk.Manager, *paper.Manual) {
	market := paper.NewManual(paper.ManualConfig{})
	market.SetPrice("ETH", bridle.USD(2000))
	market.SetPrice("SOL", bridle.USD(100))
	gate, err := risk.Open(ctx, paper.New(market, paper.Config{}), risk.Config{
		Limits: risk.Limits{Symbols: []string{"ETH", "SOL"}, MaxPosition: bridle.USD(5000), MaxDailyLoss: bridle.USD(500)},
	})
	if err != nil {
		log.Fatal(err)
	}
	return gate, market
}

// A strategy is held to its own limit, although the account has room.
func ExampleManager_AddStrategy() {
	ctx := context.Background()
	gate, _ := openExampleGate(ctx)
	defer gate.Close()

	trend, err := gate.AddStrategy(ctx, "trend", risk.StrategyConfig{
		Capital: bridle.USD(4000),
		Limits:  risk.Limits{Symbols: []string{"ETH"}, MaxPosition: bridle.USD(3000), MaxDailyLoss: bridle.USD(100)},
	})
	if err != nil {
		log.Fatal(err)
	}
	_, err = trend.Place(ctx, bridle.Order{Symbol: "ETH", Side: bridle.Buy, Size: bridle.Num(1), Stop: bridle.USD(1850), Reason: "breakout"})
	fmt.Println(errors.Is(err, bridle.LossBudgetExceeded))
	// Output: true
}

// One leg of a pair moves against it, and the gate closes both.
func ExampleTrader_PlaceGroup() {
	ctx := context.Background()
	gate, market := openExampleGate(ctx)
	defer gate.Close()
	pair := gate.Trader

	result, err := pair.PlaceGroup(ctx, risk.Group{
		Orders: []bridle.Order{
			{Symbol: "ETH", Side: bridle.Buy, SizeUSD: bridle.USD(2000), Stop: bridle.Num(1600)},
			{Symbol: "SOL", Side: bridle.Sell, SizeUSD: bridle.USD(2000), Stop: bridle.Num(120)},
		},
		MaxLoss: bridle.USD(80),
		Reason:  "The spread is two deviations wide.",
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("filled:", result.Fraction, "positions:", len(gate.Status().Positions))
	market.SetPrice("SOL", bridle.USD(104))
	fmt.Println("positions:", len(gate.Status().Positions))
	// Output:
	// filled: 1 positions: 2
	// positions: 0
}

func ExampleTrader_SetTargetPosition() {
	ctx := context.Background()
	gate, _ := openExampleGate(ctx)
	defer gate.Close()
	trader := gate.Trader

	for range 2 {
		result, err := trader.SetTargetPosition(ctx, bridle.Target{
			Symbol: "ETH", Amount: bridle.Percent(-40), Unit: bridle.OfEquity,
			Stop: bridle.Num(2050), Reason: "The trend has turned down.",
		})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println("traded", result.Traded, "and holds", result.Position)
	}
	// Output:
	// traded -2 and holds -2
	// traded 0 and holds -2
}
