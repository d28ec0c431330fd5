// Replay drives a deliberately reckless strategy through the gate on recorded
// prices, and prints the outcome. It exits 1 if a day exceeds the gate's loss bound.
//
//	go run ./examples/replay -candles btc.csv -log decisions.jsonl -report run.html
//	go run ./examples/replay -candles btc.csv -unguarded
//	go run ./examples/replay -books eth.jsonl -max-position 2000 -daily-loss 100
//
// The same files and flags give the same log, byte for byte.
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

	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/examples/internal/cli"
	"github.com/bridle-go/bridle/paper/report"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "replay:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) (err error) {
	o, err := parseOptions(args, stderr)
	if err != nil {
		return err
	}
	r := &runner{options: o, progress: cli.NewProgressLine(stderr)}
	if err := r.load(); err != nil {
		return err
	}
	defer r.replay.Close()

	logPath := o.log
	if o.report != "" {
		r.page = &report.Page{DailyLoss: o.dailyLoss}
		if logPath == "" { // the page is made from the whole log, which may not fit in memory
			directory, err := os.MkdirTemp("", "replay")
			if err != nil {
				return err
			}
			defer os.RemoveAll(directory)
			logPath = filepath.Join(directory, "decisions.jsonl")
		}
	}
	if logPath != "" {
		file, openErr := openEmptyLog(logPath, stderr)
		if openErr != nil {
			return openErr
		}
		defer func() { err = errors.Join(err, file.Close()) }()
		r.log = file
	}

	result, err := r.run(ctx)
	if err != nil {
		return err
	}
	result.print(stdout, o)
	if o.report != "" {
		err = writeReport(ctx, r, result)
	}
	if count := result.countDaysPastBound(o.dailyLoss); count > 0 && !o.unguarded {
		err = errors.Join(err, fmt.Errorf("the gate exceeded its loss bound on %d days", count))
	}
	return err
}

// openEmptyLog opens an empty log. One that is there already is kept under another name.
func openEmptyLog(path string, stderr io.Writer) (*decisionlog.File, error) {
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Size() > 0 {
		for n := 1; ; n++ {
			kept := fmt.Sprint(path, ".", n)
			if _, err := os.Lstat(kept); err == nil {
				continue
			}
			if err := os.Rename(path, kept); err != nil {
				return nil, err
			}
			fmt.Fprintln(stderr, "The earlier log is now", kept)
			break
		}
	}
	return decisionlog.Open(path)
}

// writeReport draws a guarded run beside the same strategy with no gate.
func writeReport(ctx context.Context, r *runner, result *statistics) error {
	r.page.Title = fmt.Sprintf("A reckless strategy on %s, %s", strings.Join(result.symbols, ", "), r.mode())
	r.page.Note = "It buys every dip, doubles as the price falls, and sometimes forgets its stop. Paper account, recorded prices."
	if !r.unguarded && r.rereadable() {
		comparison := &runner{options: r.options, progress: r.progress, compare: r.page}
		comparison.unguarded = true
		if err := comparison.load(); err != nil {
			return err
		}
		defer comparison.replay.Close()
		if _, err := comparison.run(ctx); err != nil {
			return err
		}
	}
	return r.page.WriteFile(ctx, r.report, r.log)
}
