package sqlstore_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/paper"
	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/risk/sqlstore"
)

// The owner sets the kill switch in the file, as another process could, and the gate obeys.
func Example() {
	ctx := context.Background()
	directory, err := os.MkdirTemp("", "store")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(directory)
	store, err := sqlstore.Open(ctx, filepath.Join(directory, "bridle.db")) // or a postgres:// URL
	if err != nil {
		log.Fatal(err)
	}
	defer store.Close()

	market := paper.NewManual(paper.ManualConfig{})
	market.SetPrice("ETH", bridle.USD(2000))
	gate, err := risk.Open(ctx, paper.New(market, paper.Config{}), risk.Config{
		Limits: risk.Limits{Symbols: []string{"ETH"}, MaxPosition: bridle.USD(5000), MaxDailyLoss: bridle.USD(500)},
		Store:  store,
	})
	if err != nil {
		log.Fatal(err)
	}
	defer gate.Close()

	if err := risk.Kill(ctx, store, risk.Pause, "away until Monday"); err != nil {
		log.Fatal(err)
	}
	_, err = gate.Place(ctx, bridle.Order{Symbol: "ETH", Side: bridle.Buy, SizeUSD: bridle.USD(100), Stop: bridle.USD(1950), Reason: "breakout"})
	fmt.Println(err)
	// Output: BLOCKED (KILL_SWITCH_ACTIVE): the kill switch is on (pause) until the owner lifts it: away until Monday
}
