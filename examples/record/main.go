// Record saves Hyperliquid's live books, marks, trades and funding rates in the
// form that examples/replay reads. It needs no key and places nothing.
//
//	go run ./examples/record -network mainnet -out eth.jsonl -for 1h ETH BTC
//	go run ./examples/replay -books eth.jsonl
//
// With -history it downloads past candles and funding rates instead, and extends
// the same files on each later run.
//
//	go run ./examples/record -network mainnet -history prices -interval 15m ETH BTC
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/hyperliquid"
	"github.com/bridle-go/bridle/paper"
	"github.com/bridle-go/bridle/signing"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:], os.Stderr)
	stop()
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "record:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, stderr io.Writer) (err error) {
	flags := flag.NewFlagSet("record [flags] SYMBOL...", flag.ContinueOnError)
	flags.SetOutput(stderr)
	networkName := flags.String("network", "testnet", "mainnet or testnet")
	baseURL := flags.String("url", "", "API host, in place of the network's")
	path := flags.String("out", "", "`file` to write, which must not exist")
	duration := flags.Duration("for", 0, "how long to record, such as 1h (default: until interrupted)")
	directory := flags.String("history", "", "`directory` in which to create or extend candle and funding files")
	interval := flags.Duration("interval", time.Minute, "length of the candles of -history")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if (*path == "") == (*directory == "") || flags.NArg() == 0 || *duration < 0 {
		return errors.New("give either -out FILE or -history DIRECTORY, and then the symbols, as in: -out eth.jsonl -for 1h ETH")
	}
	network, err := signing.ParseNetwork(*networkName)
	if err != nil {
		return err
	}

	client, err := hyperliquid.Open(ctx, hyperliquid.Config{Network: network, BaseURL: *baseURL})
	if err != nil {
		return err
	}
	defer client.Close()
	var symbols []string
	for _, symbol := range flags.Args() {
		book, err := client.Book(ctx, symbol)
		if err != nil {
			return err
		}
		symbols = append(symbols, book.Symbol) // as the exchange spells it
	}
	if *directory != "" {
		for _, symbol := range symbols {
			err = errors.Join(err, downloadHistory(ctx, client, *directory, symbol, *interval, stderr))
		}
		return err
	}
	file, err := os.OpenFile(*path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()

	if *duration > 0 {
		var cancel func()
		ctx, cancel = context.WithTimeout(ctx, *duration)
		defer cancel()
	}
	fmt.Fprintf(stderr, "Recording %v on %s to %s. Press Ctrl-C to stop.\n", symbols, network, *path)
	return record(ctx, client, symbols, paper.NewRecorder(file), log.New(stderr, "", log.LstdFlags))
}

// record runs until parent ends or a write fails. The client reconnects by itself.
func record(parent context.Context, client *hyperliquid.Client, symbols []string, recorder *paper.Recorder, warnings *log.Logger) error {
	ctx, cancel := context.WithCancelCause(parent)
	defer cancel(nil)
	cancelOnError := func(err error) {
		if err != nil {
			cancel(err)
		}
	}
	stop, err := client.Watch(ctx, symbols, func(e bridle.Event) { cancelOnError(recorder.Record(e)) })
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	defer stop()

	var streams sync.WaitGroup
	defer streams.Wait()
	for _, symbol := range symbols {
		streams.Go(func() {
			for trade, err := range client.StreamTrades(ctx, symbol) {
				if err != nil {
					warnings.Println("Some trades are missing:", err)
					continue
				}
				cancelOnError(recorder.RecordTrade(trade.Symbol, trade.Time, trade.Size, trade.Price))
			}
		})
	}

	for minutes := time.Tick(time.Minute); ctx.Err() == nil; {
		if tickers, err := client.Tickers(ctx); err == nil {
			for _, symbol := range symbols {
				cancelOnError(recorder.Record(bridle.FundingEvent{Funding: bridle.Funding{Time: client.Now(), Symbol: symbol, Rate: tickers[symbol].FundingRate}}))
			}
		} else if ctx.Err() == nil {
			warnings.Println("No funding rates this minute:", err)
		}
		select {
		case <-minutes:
		case <-ctx.Done():
		}
	}
	if parent.Err() != nil {
		return nil
	}
	return context.Cause(ctx)
}
