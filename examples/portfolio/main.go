// Portfolio runs a trend follower, a mean reverter and a hedged pair on one paper
// account, on generated prices. Each has its own capital and limits. The mean
// reverter reaches its drawdown limit, and the others trade on.
//
//	go run ./examples/portfolio
//	go run ./examples/portfolio -report portfolio.html
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"text/tabwriter"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/paper"
	"github.com/bridle-go/bridle/paper/backtest"
	"github.com/bridle-go/bridle/paper/report"
	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/sizing"
	"github.com/bridle-go/bridle/stoploss"
)

const hourCount = 24 * 120

var startTime = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)

func main() {
	err := run(context.Background(), os.Args[1:], os.Stdout)
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "portfolio:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, stdout io.Writer) error {
	flags := flag.NewFlagSet("portfolio", flag.ContinueOnError)
	reportPath := flags.String("report", "", "write an HTML report to this `file`")
	if err := flags.Parse(args); err != nil {
		return err
	}
	config := backtest.Config{
		Recordings: generatePrices(),
		Account:    paper.Config{Pools: []paper.Pool{{Token: spotETH, Market: "ETH"}}},
		// The account's limits bind the sum of the strategies.
		Gate: risk.Config{Limits: risk.Limits{
			MaxPosition: bridle.USD(5000), MaxDailyLoss: bridle.USD(600), MaxTransaction: bridle.USD(5000), MaxDailySpend: bridle.USD(50_000),
		}},
	}
	if *reportPath != "" {
		config.Report = &report.Page{Title: "Three strategies on one account", Note: "Generated prices."}
	}
	result, err := backtest.RunPortfolio(ctx, config, listMembers()...)
	if err != nil {
		return err
	}
	if config.Report != nil {
		if err := config.Report.WriteFile(ctx, *reportPath, result.Log); err != nil {
			return err
		}
	}
	return writeResult(stdout, result)
}

func listMembers() []backtest.Member {
	return []backtest.Member{
		{Name: "trend", Strategy: enterWhenFlat("BTC", followTrend), Config: risk.StrategyConfig{
			Capital:   bridle.USD(4000),
			Limits:    risk.Limits{Symbols: []string{"BTC"}, MaxPosition: bridle.USD(3000), MaxDailyLoss: bridle.USD(200)},
			Sizer:     sizing.FixedRisk{Risk: bridle.USD(60)},
			ExitRules: []bridle.ExitRule{stoploss.Trailing{Distance: bridle.Percent(4)}},
		}},
		{Name: "reversion", Strategy: enterWhenFlat("SOL", fadeMove), Config: risk.StrategyConfig{
			Capital: bridle.USD(2000),
			Limits:  risk.Limits{Symbols: []string{"SOL"}, MaxPosition: bridle.USD(2000), MaxDailyLoss: bridle.USD(150), MaxDrawdown: bridle.Percent(15)},
			Sizer:   sizing.FixedRisk{Risk: bridle.USD(40)},
		}},
		{Name: "hedge", Strategy: enterWhenFlat("ETH", collectFunding), Config: risk.StrategyConfig{
			Capital: bridle.USD(4000),
			Limits:  risk.Limits{Symbols: []string{"ETH"}, MaxPosition: bridle.USD(3000), MaxDailyLoss: bridle.USD(200)},
		}},
	}
}

// generatePrices returns three random walks. Longs in ETH pay shorts 0.002% an hour.
func generatePrices() []paper.Recording {
	generate := func(symbol string, price int) paper.Recording {
		return paper.Generate(paper.Walk{Symbol: symbol, Price: bridle.USD(price), Seed: 1, Start: startTime, Interval: time.Hour, Steps: hourCount})
	}
	rates := make([]bridle.Funding, hourCount-1)
	for i := range rates {
		rates[i] = bridle.Funding{Symbol: "ETH", Time: startTime.Add(time.Duration(i+1) * time.Hour), Rate: bridle.Percent(0.002)}
	}
	return []paper.Recording{generate("BTC", 60_000), generate("SOL", 150), generate("ETH", 2000), paper.FundingRates(rates)}
}

func writeResult(stdout io.Writer, result *backtest.Result) error {
	lastTradeDate := map[string]string{}
	for _, trade := range result.Trades {
		lastTradeDate[trade.Strategy] = trade.ClosedAt.Format(time.DateOnly)
	}
	table := tabwriter.NewWriter(stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "Strategy\tCapital\tPnL\tTrades\tLast trade\tState")
	for _, strategy := range result.Strategies {
		state := "active"
		for _, halt := range strategy.Halts {
			state = fmt.Sprintf("%s since %s", halt.Code, halt.Since.Format(time.DateOnly))
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%s\t%s\n", strategy.Name, strategy.Capital, strategy.PnL.StringFixed(2),
			result.Stats.ByStrategy[strategy.Name].TradeCount, lastTradeDate[strategy.Name], state)
	}
	starting, final := result.DailyEquity[0], result.DailyEquity[len(result.DailyEquity)-1]
	fmt.Fprintf(table, "account\t%s\t%s\t%d\n", starting, final.Sub(starting).StringFixed(2), result.Stats.TradeCount)
	return table.Flush()
}
