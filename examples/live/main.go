// Live makes one small round trip on Hyperliquid's testnet through the gate: it
// buys $20 of ETH with a stop, has a larger order refused, and closes.
//
//	export BRIDLE_ACCOUNT_ADDRESS=0x… # the wallet that holds the funds
//	export BRIDLE_PRIVATE_KEY=0x…     # an API wallet that it has approved
//	go run ./examples/live
//
// It keeps live.db and live.jsonl in the current directory.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/hyperliquid"
	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/risk/sqlstore"
	"github.com/bridle-go/bridle/signing"
)

func main() {
	if err := run(context.Background(), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer) error {
	key, err := signing.ParseKey(os.Getenv("BRIDLE_PRIVATE_KEY"))
	if err != nil {
		return fmt.Errorf("BRIDLE_PRIVATE_KEY: %w", err)
	}
	client, err := hyperliquid.Open(ctx, hyperliquid.Config{
		Network: hyperliquid.Testnet,
		Account: os.Getenv("BRIDLE_ACCOUNT_ADDRESS"),
		Signer:  key,
		BaseURL: os.Getenv("BRIDLE_API_URL"), // empty, unless the exchange is a fake
	})
	if err != nil {
		return err
	}
	defer client.Close()

	// Halts and orders in flight must outlive the process, so a live gate needs a store.
	store, err := sqlstore.Open(ctx, "live.db")
	if err != nil {
		return err
	}
	defer store.Close()
	decisions, err := decisionlog.Open("live.jsonl")
	if err != nil {
		return err
	}
	defer decisions.Close()

	gate, err := risk.Open(ctx, client, risk.Config{
		Limits: risk.Limits{Symbols: []string{"ETH"}, MaxPosition: bridle.USD(100), MaxDailyLoss: bridle.USD(10)},
		Store:  store,
		Log:    decisions,
	})
	if err != nil {
		return err
	}
	defer gate.Close()
	return trade(ctx, gate.Trader, out)
}

// trade is the strategy. It would run unchanged on paper.
func trade(ctx context.Context, gate *risk.Trader, out io.Writer) error {
	for _, p := range gate.Status().Positions {
		if p.Symbol == "ETH" {
			return errors.New("the account already holds ETH, which this example would close")
		}
	}
	book, err := gate.MarketData().Book(ctx, "ETH")
	if err != nil {
		return err
	}
	order := bridle.Order{
		Symbol: "ETH", Side: bridle.Buy, SizeUSD: bridle.USD(20),
		Stop: book.Mid().Mul(bridle.Percent(97)), Reason: "trying Bridle on testnet",
	}
	bought, err := gate.Place(ctx, order)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "bought %s ETH at %s, stop at %s\n", bought.Filled, bought.AvgPrice, bought.Stop.Trigger)

	order.SizeUSD = bridle.USD(500)
	_, err = gate.Place(ctx, order)
	fmt.Fprintln(out, err)

	closed, err := gate.ClosePosition(ctx, "ETH", "the round trip is over")
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "sold %s ETH at %s\n", closed.Filled, closed.AvgPrice)
	return nil
}
