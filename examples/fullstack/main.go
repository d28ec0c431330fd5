// Fullstack puts every stage in front of a paper account, has each of them
// refuse or clip something, and leaves the SQL audit in a database.
//
//	go run ./examples/fullstack -db audit.db
//
// It needs no network. The queries in docs/log.md work on what it leaves.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/decisionlog/sqllog"
	"github.com/bridle-go/bridle/exposure"
	"github.com/bridle-go/bridle/paper"
	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/risk/breaker"
	"github.com/bridle-go/bridle/risk/slippage"
	"github.com/bridle-go/bridle/risk/tokens"
	"github.com/bridle-go/bridle/sizing"
	"github.com/bridle-go/bridle/stoploss"
)

func main() {
	db := flag.String("db", "audit.db", "SQLite `file` or postgres:// URL for the audit; a second run adds to it")
	flag.Parse()
	if flag.NArg() > 0 {
		log.Fatalf("unexpected argument %q: name the database with -db", flag.Arg(0))
	}
	ctx := context.Background()
	audit, err := sqllog.Open(ctx, *db)
	if err != nil {
		log.Fatal(err)
	}
	if err := errors.Join(run(ctx, os.Stdout, audit), audit.Close()); err != nil {
		log.Fatal(err)
	}
	fmt.Println("\nTables audit and tier_events have every decision and stage. docs/log.md has queries for them.")
}

// newConfig is the gate's stages, in the order that an entry meets them.
func newConfig(swaps bridle.SwapVenue, audit decisionlog.Log) risk.Config {
	caps := exposure.Default()
	caps.Tokens = map[string]decimal.Decimal{"ETH": bridle.USD(3000)}
	return risk.Config{
		Tokens: tokens.Policy{Block: []string{"DOGE"}},
		Sizer:  sizing.Kelly{},
		Checks: []bridle.Check{breaker.Cooldown{For: time.Hour}, caps, slippage.Default()},
		Limits: risk.Limits{
			Symbols:        []string{"BTC", "ETH", "DOGE"},
			MaxPosition:    bridle.USD(5000),
			MaxDailyLoss:   bridle.USD(500),
			MaxTransaction: bridle.USD(2000),
			MaxDailySpend:  bridle.USD(10_000),
		},
		ExitRules: []bridle.ExitRule{stoploss.Trailing{Distance: bridle.Percent(5)}},
		Swaps:     swaps,
		Log:       audit,
	}
}

var (
	weth      = bridle.Token{Symbol: "WETH", Chain: "base", Address: "0x4200000000000000000000000000000000000006"}
	thinToken = bridle.Token{Symbol: "THIN", Chain: "base", Address: "0x00000000000000000000000000000000000000aa"}
)

func run(ctx context.Context, out io.Writer, audit decisionlog.Log) error {
	prices := paper.NewManual(paper.ManualConfig{Start: time.Date(2026, time.September, 24, 12, 0, 0, 0, time.UTC)})
	prices.SetPrice("BTC", bridle.USD(100_000))
	prices.SetPrice("ETH", bridle.USD(2000))
	prices.SetPrice("DOGE", bridle.USD(0.2))
	venue := paper.New(prices, paper.Config{Pools: []paper.Pool{
		{Token: weth, Tokens: bridle.Num(5000), USD: bridle.USD(10_000_000)},
		{Token: thinToken, Tokens: bridle.Num(10_000), USD: bridle.USD(10_000)},
	}})
	gate, err := risk.Open(ctx, venue, newConfig(venue, audit))
	if err != nil {
		return err
	}
	t := &demo{out: out, gate: gate, prices: prices}
	t.run(ctx)
	return errors.Join(t.err, gate.Close())
}
