package main

import (
	"encoding/json"
	"fmt"
	"io"
	"text/tabwriter"
	"time"

	"github.com/bridle-go/bridle/paper/backtest"
)

// output is what the command prints.
type output struct {
	*backtest.Result
	Sweep       *backtest.SweepResult `json:"sweep,omitempty"`
	Folds       []backtest.Fold       `json:"folds,omitempty"`
	description string
}

func (o *output) writeJSON(stdout, stderr io.Writer) error {
	if warning := o.Stats.Warning(); warning != "" {
		fmt.Fprintln(stderr, "WARNING:", warning)
	}
	encoder := json.NewEncoder(stdout)
	encoder.SetIndent("", "  ")
	return encoder.Encode(o)
}

func (o *output) writeText(stdout io.Writer) error {
	table := tabwriter.NewWriter(stdout, 0, 0, 2, ' ', 0)
	if o.Sweep != nil {
		writeSweep(table, o.Sweep)
	}
	if o.Folds != nil {
		writeFolds(table, o.Folds)
	}
	fmt.Fprintf(table, "%s\n%s", o.description, o.Stats)
	for _, position := range o.OpenPositions {
		fmt.Fprintf(table, "WARNING: %s %s could not be closed at the end.\n", position.Size, position.Symbol)
	}
	return table.Flush()
}

func writeSweep(table io.Writer, sweep *backtest.SweepResult) {
	fmt.Fprintln(table, "Parameters\tSharpe\tReturn\tMax drawdown\tTrades\tEntries refused")
	for _, trial := range sweep.Trials {
		summary := trial.Stats
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%d\t%d\n",
			trial.Parameters, summary.Sharpe, summary.Return.Percent(), summary.MaxDrawdown.Percent(), summary.TradeCount, summary.RefusedEntryCount)
	}
	fmt.Fprintf(table, "\nSharpe ratio of the best of %d runs by chance alone: %s\n", len(sweep.Trials), sweep.DeflatedSharpe.Threshold)
	fmt.Fprintf(table, "Deflated Sharpe ratio (confidence that the best is above that; 95%% is the standard): %s\n\n", sweep.DeflatedSharpe.Probability.Percent())
}

func writeFolds(table io.Writer, folds []backtest.Fold) {
	fmt.Fprintln(table, "Test period from\tParameters\tTraining Sharpe\tTest return")
	for _, fold := range folds {
		best := backtest.Trial{}
		if fold.Best != nil {
			best = *fold.Best
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", fold.TestStart.Format(time.DateOnly), best.Parameters, best.Score, fold.TestReturn.Percent())
	}
	fmt.Fprintln(table)
}
