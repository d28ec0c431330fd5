// Customsizing plugs a sizer of its own into the gate, backtests it on a generated
// market, and compares it with three built-in sizers on the same trades. It runs offline.
//
//	go run ./examples/customsizing [-chart sizing.html]
package main

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/sizing"
	"github.com/bridle-go/bridle/sizing/sizingtest"
)

// sizeByRecentTrades risks 2% of equity at the stop, or 0.5% if the last ten trades lost in total.
func sizeByRecentTrades(ctx context.Context, p *bridle.Proposal) (decimal.Decimal, error) {
	risk := bridle.Percent(2)
	if recent := p.View.OutcomeStats(10); recent.WinSum+recent.LossSum < 0 {
		risk = bridle.Percent(0.5)
	}
	return sizing.FixedRisk{RiskOfEquity: risk}.Size(ctx, p)
}

func main() {
	chartPath := flag.String("chart", "", "write the table and the fan chart to this HTML `file`")
	flag.Parse()
	if err := run(context.Background(), os.Stdout, *chartPath); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer, chartPath string) error {
	custom := bridle.SizerFunc(sizeByRecentTrades)
	if err := sizingtest.TestSizer(custom); err != nil {
		return err
	}
	trades, err := runBacktest(ctx, sizing.FitToLimits(custom))
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "The sizer meets the contract, and made %d trades through the gate.\n\n", len(trades))

	comparison, err := sizingtest.Compare(ctx, sizingtest.Config{Trades: trades, Paths: 2000, RuinLoss: 0.3},
		sizingtest.Candidate{Name: "custom", Sizer: custom},
		sizingtest.Candidate{Sizer: sizing.FixedRisk{RiskOfEquity: bridle.Percent(1)}},
		sizingtest.Candidate{Sizer: sizing.EstimatedKelly{}},
		sizingtest.Candidate{Sizer: sizing.EstimatedKelly{Constraint: sizing.DrawdownConstraint{MaxDrawdown: 0.3, Probability: 0.1}}},
	)
	if err != nil {
		return err
	}
	fmt.Fprint(out, comparison)
	if chartPath == "" {
		return nil
	}
	var page bytes.Buffer
	if err := comparison.WriteHTML(&page); err != nil {
		return err
	}
	return os.WriteFile(chartPath, page.Bytes(), 0o600)
}
