// Command uniswap trades through a gate on Uniswap v3's bytecode, on a local chain
// that it starts. Run it with run.sh, which installs the node.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/risk/slippage"
	"github.com/bridle-go/bridle/risk/sqlstore"
	"github.com/bridle-go/bridle/risk/uniswap"
	"github.com/bridle-go/bridle/risk/uniswap/uniswaptest"
	"github.com/bridle-go/bridle/stoploss"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Stdout)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, output io.Writer) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	chain, err := uniswaptest.Start(ctx)
	if err != nil {
		return err
	}
	defer chain.Close()
	// On a public chain this is uniswap.Config{Deployment: uniswap.Base(), URL: ..., Signer: ...}.
	walletConfig, err := chain.NewWallet(ctx)
	if err != nil {
		return err
	}
	wallet, err := uniswap.Open(ctx, walletConfig)
	if err != nil {
		return err
	}

	directory, err := os.MkdirTemp("", "bridle-uniswap")
	if err != nil {
		return err
	}
	defer os.RemoveAll(directory)
	store, err := sqlstore.Open(ctx, filepath.Join(directory, "store.db"))
	if err != nil {
		return err
	}
	defer store.Close()
	gate, err := risk.Open(ctx, nil, risk.Config{
		Swaps:     wallet,
		Store:     store,
		Limits:    risk.Limits{MaxDailyLoss: bridle.USD(200), MaxTransaction: bridle.USD(1000), MaxDailySpend: bridle.USD(2000)},
		Checks:    []bridle.Check{slippage.Default()},
		ExitRules: []bridle.ExitRule{stoploss.Fixed{Distance: bridle.Percent(5)}},
	})
	if err != nil {
		return err
	}
	defer gate.Close()
	return trade(ctx, output, chain, gate)
}

func trade(ctx context.Context, output io.Writer, chain *uniswaptest.Chain, gate *risk.Manager) error {
	deep, deepError := addPool(ctx, chain, "DEEP", 1_000_000, uniswaptest.Standard)
	honeypot, honeypotError := addPool(ctx, chain, "HONEY", 1_000_000, uniswaptest.BlocksSales)
	thin, thinError := addPool(ctx, chain, "THIN", 5_000, uniswaptest.Standard)
	if err := errors.Join(deepError, honeypotError, thinError); err != nil {
		return err
	}
	for _, pool := range []uniswaptest.Pool{deep, honeypot, thin} {
		fmt.Fprintf(output, "Buy $500 of %s\n", pool.Token.Symbol)
		result, err := gate.Swap(ctx, bridle.Swap{Token: pool.Token.Token, Side: bridle.Buy, SizeUSD: bridle.USD(500), Reason: "example"})
		switch {
		case errors.Is(err, bridle.ErrRefused):
			fmt.Fprintf(output, "  %v\n", err)
		case err != nil:
			return err
		default:
			fmt.Fprintf(output, "  received %s %s, gas $%s, transaction %s\n", result.Fill.Out, pool.Token.Symbol, result.Fill.Fee.StringFixed(2), result.Fill.Transaction)
		}
	}

	fmt.Fprintln(output, "DEEP falls from $40 to $37, past its 5% stop")
	events := gate.Events(ctx)
	if err := chain.SetPrice(ctx, deep, bridle.USD(37)); err != nil {
		return err
	}
	for event := range events {
		if event.Kind == risk.CloseEvent {
			fmt.Fprintf(output, "  %s\nDaily PnL, with gas: %s USD\n", event.Message, gate.Status().DayResult.StringFixed(2))
			return nil
		}
	}
	return ctx.Err()
}

// addPool creates a token at $40, in a pool that has reserveUSD of cash.
func addPool(ctx context.Context, chain *uniswaptest.Chain, symbol string, reserveUSD int, behavior uniswaptest.Behavior) (uniswaptest.Pool, error) {
	token, err := chain.CreateToken(ctx, symbol, 18)
	if err != nil {
		return uniswaptest.Pool{}, err
	}
	pool := uniswaptest.Pool{Token: token, Base: chain.Cash, Fee: 3000}
	return pool, errors.Join(chain.AddPool(ctx, pool, bridle.USD(40), bridle.USD(reserveUSD)), chain.SetBehavior(ctx, token, behavior))
}
