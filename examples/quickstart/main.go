// Quickstart trades on paper through the gate. It needs no network, key or file.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/paper"
	"github.com/bridle-go/bridle/risk"
)

func main() {
	ctx := context.Background()
	market := paper.NewManual(paper.ManualConfig{})
	market.SetPrice("ETH", bridle.USD(2000))

	gate, err := risk.Open(ctx, paper.New(market, paper.Config{}), risk.Config{
		Limits: risk.Limits{Symbols: []string{"ETH"}, MaxPosition: bridle.USD(5000), MaxDailyLoss: bridle.USD(500)},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer gate.Close()

	order := bridle.Order{Symbol: "ETH", Side: bridle.Buy, SizeUSD: bridle.USD(3000), Stop: bridle.USD(1950), Reason: "breakout retest"}
	result, err := gate.Place(ctx, order)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("bought", result.Filled, "ETH at", result.AvgPrice, "with a stop at", result.Stop.Trigger)

	order.Reason = "it can only go up"
	_, err = gate.Place(ctx, order)
	fmt.Println(err)

	market.SetPrice("ETH", bridle.USD(1948)) // the stop fires
	fmt.Println("the day's result:", gate.Status().DayResult.StringFixed(2))

	for r, err := range gate.Log().Records(ctx, decisionlog.Filter{}) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%-13s  refused=%-5t  %s\n", r.Tool, r.Refused(), r.Reason)
	}
}
