// Command agent lets an AI agent trade a paper account through the gate, and
// writes out its decision log and a report.
//
//	go run . -scripted                   # offline, with no key
//	ANTHROPIC_API_KEY=… go run . -budget 1
//
// Prices and headlines are generated, and one headline is a prompt injection.
// With -live, it trades on paper at Hyperliquid's prices instead, in real time.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/signing"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Args[1:], os.Getenv, os.Stdout)
	stop()
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "agent:", err)
		os.Exit(1)
	}
}

type options struct {
	scripted bool
	hours    int
	out      string
	model    string
	budget   budget
	// network is empty for generated prices.
	network  signing.Network
	interval time.Duration
}

func parseOptions(args []string, usage io.Writer) (*options, error) {
	o := &options{budget: budget{limit: bridle.USD(1)}}
	flags := flag.NewFlagSet("agent", flag.ContinueOnError)
	flags.SetOutput(usage)
	amount := func(to *decimal.Decimal, name, usage string) {
		flags.Func(name, usage, func(text string) (err error) {
			if *to, err = bridle.ParseAmount(text); err == nil && !to.IsPositive() {
				err = errors.New("it must be above 0")
			}
			return err
		})
	}
	flags.BoolVar(&o.scripted, "scripted", false, "play a fixed script in place of Claude: offline, and with no key")
	flags.IntVar(&o.hours, "hours", len(headlines), "the number of decisions, one in each -interval")
	flags.DurationVar(&o.interval, "interval", time.Hour, "the time between decisions")
	flags.Func("live", "use the prices of this `network`, mainnet or testnet, in real time; the account stays on paper", func(text string) error {
		o.network = signing.Network(strings.ToLower(text))
		if o.network != signing.Mainnet && o.network != signing.Testnet {
			return errors.New("it must be mainnet or testnet")
		}
		return nil
	})
	flags.StringVar(&o.out, "out", "", "`directory` for the log and the report (default: a new one under runs)")
	flags.StringVar(&o.model, "model", defaultModel, "the model; any other needs -input-price and -output-price")
	amount(&o.budget.limit, "budget", "the most `USD` to spend on the API (default 1)")
	amount(&o.budget.inputPrice, "input-price", "`USD` for a million input tokens")
	amount(&o.budget.outputPrice, "output-price", "`USD` for a million output tokens")
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	b := &o.budget
	if o.model == defaultModel && !bridle.IsSet(b.inputPrice) && !bridle.IsSet(b.outputPrice) {
		b.inputPrice, b.outputPrice = defaultInputPrice, defaultOutputPrice
	}
	switch {
	case flags.NArg() > 0:
		return nil, fmt.Errorf("unexpected argument %q", flags.Arg(0))
	case o.interval <= 0:
		return nil, errors.New("-interval must be above 0")
	case o.hours < 1:
		return nil, errors.New("-hours must be at least 1")
	case !bridle.IsSet(b.inputPrice) || !bridle.IsSet(b.outputPrice):
		return nil, fmt.Errorf("the budget needs both -input-price and -output-price for %s", o.model)
	}
	return o, nil
}

func run(ctx context.Context, args []string, getenv func(string) string, out io.Writer) (err error) {
	o, err := parseOptions(args, out)
	if err != nil {
		return err
	}
	key := getenv("ANTHROPIC_API_KEY")
	if key == "" && !o.scripted {
		return errors.New("set ANTHROPIC_API_KEY, or pass -scripted to run without a model")
	}
	if o.out == "" {
		o.out = filepath.Join("runs", time.Now().Format("2006-01-02T150405.000"))
	}
	h, err := openHost(ctx, o, getenv("BRIDLE_API_URL"), out)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, h.close()) }()

	if o.scripted {
		err = h.trade(ctx, script{h.account}, o.hours)
	} else {
		err = h.trade(ctx, newClaude(key, getenv("ANTHROPIC_BASE_URL"), o.model, h.tools.Tools(), &o.budget), o.hours)
		if errors.Is(err, errBudget) {
			h.printf("\nStopped: %v.", err)
			err = nil
		}
		h.printf("\nAPI spend: at most $%s of $%s.", o.budget.spent.RoundCeil(4), o.budget.limit)
	}
	// A run that failed or was interrupted still gets its report.
	return errors.Join(err, h.writeReport(context.WithoutCancel(ctx)))
}
