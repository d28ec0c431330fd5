package settings_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/paper"
	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/risk/settings"
)

func Example() {
	s, err := settings.Parse([]byte(`{"safety": {
		"sizing": {"strategy": "fixed_fraction", "fraction": 0.10},
		"stopRules": [{"type": "trailing", "threshold_pct": 0.05}],
		"limits": {"symbols": ["ETH"], "maxPositionUsd": 5000, "maxDailyLossUsd": 500}
	}}`))
	if err != nil {
		log.Fatal(err)
	}
	config, err := s.Config()
	if err != nil {
		log.Fatal(err)
	}

	ctx, prices := context.Background(), paper.NewManual(paper.ManualConfig{})
	prices.SetPrice("ETH", bridle.USD(2000))
	gate, err := risk.Open(ctx, paper.New(prices, paper.Config{}), config)
	if err != nil {
		log.Fatal(err)
	}
	defer gate.Close()

	result, err := gate.Place(ctx, bridle.Order{Symbol: "ETH", Side: bridle.Buy, Price: bridle.USD(2000), Reason: "retest"})
	fmt.Println(result.Order.SizeUSD, "clipped:", result.Clipped, "stop:", result.Order.Stop, err)
	// Output: 500 clipped: true stop: 1900 <nil>
}

func ExampleSet() {
	directory, err := os.MkdirTemp("", "settings")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(directory)
	path := filepath.Join(directory, "settings.json")

	fmt.Println(settings.Set(path, "safety.dailySpendCap", "750"))
	fmt.Println(settings.Set(path, "safety.sizing.fraction", "5"))
	s, err := settings.Load(path)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(s.Get("dailySpendCap"))
	// Output:
	// <nil>
	// settings: safety.sizing.fraction must be at most 1, but is 5 (a ratio is a fraction: 0.05 is 5%)
	// {safety.dailySpendCap 750 true} <nil>
}
