package paper_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/paper"
)

func ExampleManual() {
	ctx := context.Background()
	prices := paper.NewManual(paper.ManualConfig{})
	prices.SetPrice("ETH", bridle.USD(2000))
	venue := paper.New(prices, paper.Config{})

	_, err := venue.Send(ctx, bridle.Action{Bracket: true, Tickets: []bridle.Ticket{
		{Symbol: "ETH", Side: bridle.Buy, Size: bridle.Num(1), Price: bridle.USD(2002), TimeInForce: bridle.Immediate},
		{Symbol: "ETH", Side: bridle.Sell, Size: bridle.Num(1), Price: bridle.USD(1800), Kind: bridle.StopLoss, Trigger: bridle.USD(1950), ReduceOnly: true},
	}})
	if err != nil {
		log.Fatal(err)
	}
	prices.SetPrice("ETH", bridle.USD(1940)) // a jump past the stop

	account, err := venue.Snapshot(ctx, prices.Now())
	if err != nil {
		log.Fatal(err)
	}
	for _, f := range account.Fills {
		fmt.Println(f.Side, f.Size, "at", f.Price, "fee", f.Fee)
	}
	fmt.Println("equity", account.Equity)
	// Output:
	// buy 1 at 2000.1 fee 0.900045
	// sell 1 at 1939.9 fee 0.872955
	// equity 9938.027
}

func ExampleGenerate() {
	walk := paper.Generate(paper.Walk{Symbol: "BTC", Price: bridle.USD(100_000), Seed: 1, Steps: 60})
	replay := paper.NewReplay(paper.ReplayConfig{}, walk)
	venue := paper.New(replay, paper.Config{})
	for replay.Step() {
		// The strategy trades here.
	}
	if err := replay.Err(); err != nil {
		log.Fatal(err)
	}
	fmt.Println(venue.Now())
	// Output: 2026-01-05 12:59:59.999 +0000 UTC
}

func ExampleOpen() {
	directory, err := os.MkdirTemp("", "paper")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(directory)
	prices := paper.NewManual(paper.ManualConfig{}) // or a hyperliquid.Client without a signer

	for range 2 {
		venue, err := paper.Open(filepath.Join(directory, "account.jsonl"), prices, paper.Config{Balance: bridle.USD(500)})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(venue.Equity())
		if err := errors.Join(venue.Deposit(context.Background(), bridle.USD(100)), venue.Close()); err != nil {
			log.Fatal(err)
		}
	}
	// Output:
	// 500
	// 600
}

func ExamplePool() {
	uni := bridle.Token{Symbol: "UNI", Chain: "ethereum"}
	venue := paper.New(paper.NewManual(paper.ManualConfig{}), paper.Config{
		Pools: []paper.Pool{{Token: uni, Tokens: bridle.Num(10_000), USD: bridle.USD(80_000)}},
	})
	quote, err := venue.Quote(context.Background(), uni, bridle.Buy, bridle.USD(1000))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(quote.Out.Round(2), "UNI at", quote.Price, "with an impact of", quote.Impact)
	// Output: 123.09 UNI at 8 with an impact of 0.0124625
}
