package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/examples/internal/cli"
	"github.com/bridle-go/bridle/paper"
)

type options struct {
	candlePaths, fundingPaths     []string
	symbol, reportPath            string
	interval                      time.Duration
	fast, slow                    int
	trainDays, testDays           int
	sweep, walkForward, printJSON bool
}

func parseOptions(args []string, stderr io.Writer) (*options, error) {
	o := &options{}
	appendTo := func(paths *[]string) func(string) error {
		return func(path string) error {
			*paths = append(*paths, path)
			return nil
		}
	}
	flags := flag.NewFlagSet("backtest", flag.ContinueOnError)
	flags.SetOutput(stderr)
	flags.Func("candles", "`file` of candles; may be repeated (default: a generated market)", appendTo(&o.candlePaths))
	flags.Func("funding", "`file` of funding rates; may be repeated", appendTo(&o.fundingPaths))
	flags.StringVar(&o.symbol, "symbol", "", "`market` of a file that names none (default: from the file's name)")
	flags.DurationVar(&o.interval, "interval", 0, "candle interval to trade on, such as 4h (default: the file's)")
	flags.IntVar(&o.fast, "fast", 10, "length of the fast moving average, in `candles`")
	flags.IntVar(&o.slow, "slow", 40, "length of the slow moving average, in `candles`")
	flags.BoolVar(&o.sweep, "sweep", false, "try a grid of lengths, and show the best")
	flags.BoolVar(&o.walkForward, "walk-forward", false, "choose the lengths on each training period, and trade them on the next test period")
	flags.IntVar(&o.trainDays, "train", 14, "training period of -walk-forward, in `days`")
	flags.IntVar(&o.testDays, "test", 7, "test period of -walk-forward, in `days`")
	flags.StringVar(&o.reportPath, "report", "", "write an HTML report to this `file`")
	flags.BoolVar(&o.printJSON, "json", false, "print the result as JSON")
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	const maxDays = 36_500
	isReportPath := func(path string) bool { return cli.IsSameFile(path, o.reportPath) }
	switch {
	case flags.NArg() > 0:
		return nil, fmt.Errorf("%q needs a flag before it, such as -candles", flags.Arg(0))
	case o.fast < 1 || o.slow <= o.fast || o.slow > bridle.CandleWindowSize:
		return nil, fmt.Errorf("-fast and -slow must satisfy 0 < fast < slow <= %d, but are %d and %d", bridle.CandleWindowSize, o.fast, o.slow)
	case min(o.trainDays, o.testDays) < 1 || max(o.trainDays, o.testDays) > maxDays:
		return nil, fmt.Errorf("-train and -test must be from 1 to %d days, but are %d and %d", maxDays, o.trainDays, o.testDays)
	case o.sweep && o.walkForward:
		return nil, errors.New("give -sweep or -walk-forward, not both")
	case slices.ContainsFunc(slices.Concat(o.candlePaths, o.fundingPaths), isReportPath):
		return nil, fmt.Errorf("-report %s is an input file, so it cannot be written to", o.reportPath)
	}
	return o, nil
}

func (o *options) listRecordings() (recordings []paper.Recording) {
	for _, path := range o.candlePaths {
		recordings = append(recordings, paper.CandleFile(path, cmp.Or(o.symbol, cli.InferSymbol(path))))
	}
	if len(recordings) == 0 {
		walk := paper.Walk{Symbol: cmp.Or(o.symbol, "ETH"), Price: bridle.USD(2000), Seed: 1, Interval: time.Hour, Steps: 24 * 180}
		recordings = append(recordings, paper.Generate(walk))
	}
	for _, path := range o.fundingPaths {
		recordings = append(recordings, paper.FundingFile(path, cmp.Or(o.symbol, cli.InferSymbol(path))))
	}
	return recordings
}
