package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/examples/internal/cli"
	"github.com/bridle-go/bridle/paper"
)

type options struct {
	inputs                 []input
	symbol, log, report    string
	maxPosition, dailyLoss decimal.Decimal
	unguarded              bool
}

type input struct {
	path string
	read func(path, symbol string) paper.Recording
}

func parseOptions(args []string, stderr io.Writer) (options, error) {
	o := options{maxPosition: bridle.USD(5000), dailyLoss: bridle.USD(500)}
	file := func(read func(path, symbol string) paper.Recording) func(string) error {
		return func(path string) error {
			o.inputs = append(o.inputs, input{path, read})
			return nil
		}
	}
	flags := flag.NewFlagSet("replay", flag.ContinueOnError)
	flags.SetOutput(stderr)
	flags.Func("candles", "`file` of candles, in CSV or the exchange's JSON; may be repeated", file(paper.CandleFile))
	flags.Func("books", "`file` of books, as examples/record writes it; may be repeated", file(paper.BookFile))
	flags.Func("trades", "`file` of trades, in CSV or the exchange's JSON; may be repeated", file(paper.TradeFile))
	flags.StringVar(&o.symbol, "symbol", "", "`market` of a file that names none (default: from the file's name)")
	flags.Func("max-position", "position cap in `USD` (default 5000)", parseUSDFlag(&o.maxPosition))
	flags.Func("daily-loss", "daily loss limit in `USD` (default 500)", parseUSDFlag(&o.dailyLoss))
	flags.BoolVar(&o.unguarded, "unguarded", false, "send the orders straight to the account, with no gate")
	flags.StringVar(&o.log, "log", "", "write the decisions to this `file`")
	flags.StringVar(&o.report, "report", "", "write an HTML report to this `file`")
	switch err := flags.Parse(args); {
	case err != nil:
		return o, err
	case flags.NArg() > 0:
		return o, fmt.Errorf("%q needs a flag before it, such as -candles", flags.Arg(0))
	case len(o.inputs) == 0:
		return o, errors.New("give -candles, -books or -trades and a file; -h lists the flags")
	}
	for _, in := range o.inputs {
		if cli.IsSameFile(in.path, o.log) || cli.IsSameFile(in.path, o.report) {
			return o, fmt.Errorf("%s holds the prices, so it cannot be written to", in.path)
		}
	}
	return o, nil
}

func parseUSDFlag(into *decimal.Decimal) func(string) error {
	return func(text string) (err error) {
		if *into, err = bridle.ParseAmount(text); err == nil && !into.IsPositive() {
			return errors.New("it must be above 0")
		}
		return err
	}
}

func (o *options) recordings() (list []paper.Recording) {
	for _, in := range o.inputs {
		list = append(list, in.read(in.path, cmp.Or(o.symbol, cli.InferSymbol(in.path))))
	}
	return list
}

// rereadable is false if prices come through a pipe.
func (o *options) rereadable() bool {
	return !slices.ContainsFunc(o.inputs, func(in input) bool {
		info, err := os.Stat(in.path)
		return err != nil || !info.Mode().IsRegular()
	})
}

func (o *options) mode() string {
	if o.unguarded {
		return "with no gate"
	}
	return "through the gate"
}
