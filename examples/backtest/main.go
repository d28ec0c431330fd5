// Backtest runs a moving-average strategy through the gate, and prints its statistics.
//
//	go run ./examples/backtest
//	go run ./examples/backtest -candles btc.csv -report run.html
//	go run ./examples/backtest -candles btc.csv -sweep
//	go run ./examples/backtest -candles btc.csv -walk-forward -json
//
// With no file it uses a generated market. The strategy is in strategy.go.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/examples/internal/cli"
	"github.com/bridle-go/bridle/paper/backtest"
	"github.com/bridle-go/bridle/paper/report"
	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/sizing"
	"github.com/bridle-go/bridle/stoploss"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "backtest:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	o, err := parseOptions(args, stderr)
	if err != nil {
		return err
	}
	config := backtest.Config{
		Recordings: o.listRecordings(),
		Gate: risk.Config{
			Limits:    risk.Limits{MaxPosition: bridle.USD(5000), MaxDailyLoss: bridle.USD(500)},
			Sizer:     sizing.FixedRisk{Risk: bridle.USD(50)},
			ExitRules: []bridle.ExitRule{stoploss.Fixed{Distance: bridle.Percent(2)}},
		},
		Progress: cli.NewProgressLine(stderr),
	}
	if o.reportPath != "" {
		config.Report = &report.Page{Title: "Moving-average crossover"}
	}
	result, err := runBacktest(ctx, o, config)
	if err != nil {
		return err
	}
	if config.Report != nil {
		config.Report.Note = result.description
		if err := config.Report.WriteFile(ctx, o.reportPath, result.Log); err != nil {
			return err
		}
		fmt.Fprintln(stderr, "Wrote", o.reportPath)
	}
	if o.printJSON {
		decimal.MarshalJSONWithoutQuotes = true
		return result.writeJSON(stdout, stderr)
	}
	return result.writeText(stdout)
}

func runBacktest(ctx context.Context, o *options, config backtest.Config) (result output, err error) {
	search := backtest.Search{
		Grid: backtest.Grid{"fast": {5, 10, 20, 30}, "slow": {20, 40, 60, 80, 120}},
		NewStrategy: func(parameters backtest.Parameters, _ *risk.Config) backtest.Strategy {
			if parameters["fast"] >= parameters["slow"] {
				return nil
			}
			return newCrossover(o.interval, int(parameters["fast"]), int(parameters["slow"]))
		},
	}
	if o.walkForward {
		const day = 24 * time.Hour
		walk, err := backtest.WalkForward(ctx, config, search, backtest.Schedule{Train: time.Duration(o.trainDays) * day, Test: time.Duration(o.testDays) * day})
		if err != nil {
			return result, err
		}
		return output{Result: walk.Result, Folds: walk.Folds, description: "The test periods, joined"}, nil
	}

	parameters := backtest.Parameters{"fast": float64(o.fast), "slow": float64(o.slow)}
	result.description = parameters.String()
	if o.sweep {
		// The best run is repeated for its trades, so the files are decoded first: a pipe can be read only once.
		for i, recording := range config.Recordings {
			config.Recordings[i], err = recording.Preload(ctx)
			if err != nil {
				return result, err
			}
		}
		result.Sweep, err = backtest.Sweep(ctx, config, search)
		if err != nil {
			return result, err
		}
		parameters = result.Sweep.Trials[0].Parameters
		result.description = "The best run, " + parameters.String()
	}
	result.Result, err = backtest.Run(ctx, config, search.NewStrategy(parameters, &config.Gate))
	return result, err
}
