package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"github.com/schollz/progressbar/v3"
	"github.com/shopspring/decimal"
	"golang.org/x/term"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/hyperliquid"
	"github.com/bridle-go/bridle/hyperliquid/builder"
	"github.com/bridle-go/bridle/risk/agent"
	"github.com/bridle-go/bridle/signing"
)

type builderFlag struct {
	Builder string `placeholder:"ADDRESS" help:"The builder. Default: BRIDLE_BUILDER_ADDRESS."`
}

func (f *builderFlag) address(e *env) (common.Address, error) {
	if f.Builder != "" {
		return flagAddress("--builder", f.Builder)
	}
	if address := e.address("BUILDER_ADDRESS"); address != "" {
		return common.HexToAddress(address), e.err()
	}
	return common.Address{}, errors.New("--builder or BRIDLE_BUILDER_ADDRESS is required: no builder is built in")
}

func flagAddress(flag, text string) (common.Address, error) {
	address, err := signing.ParseAddress(text)
	if err != nil {
		err = fmt.Errorf("%s is not an address: %w", flag, err)
	}
	return address, err
}

type statsCmd struct {
	builderFlag
	Days int  `default:"30" help:"Length of the period that ends today, from 1 to 365."`
	JSON bool `name:"json" help:"Print JSON instead of a table."`
}

func (c *statsCmd) Run(ctx context.Context, e *env) error {
	if c.Days < 1 || c.Days > 365 {
		return fmt.Errorf("--days must be from 1 to 365, not %d", c.Days)
	}
	address, err := c.address(e)
	if err != nil {
		return err
	}
	bar := progressbar.NewOptions(c.Days, progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetDescription("Reading days"),
		progressbar.OptionShowCount(), progressbar.OptionClearOnFinish(), progressbar.OptionSetRenderBlankState(true),
		progressbar.OptionSetVisibility(term.IsTerminal(int(os.Stderr.Fd()))))
	stats, err := builder.Fetch(ctx, builder.Query{
		Builder: address, Days: c.Days, BaseURL: e.text("STATS_URL"),
		Progress: func(done, _ int) { _ = bar.Set(done) },
		Rewards: func(ctx context.Context, address common.Address) (decimal.Decimal, error) {
			client, err := hyperliquid.Open(ctx, exchangeConfig(e, signing.Mainnet))
			if err != nil {
				return decimal.Decimal{}, err
			}
			defer client.Close()
			return client.BuilderRewards(ctx, address)
		},
	})
	_ = bar.Clear() // only for show
	if err != nil && e.text("STATS_URL") != "" {
		return fmt.Errorf("reading from BRIDLE_STATS_URL: %w", err)
	} else if err != nil {
		return err
	}
	if stats.CreditedErr != nil {
		fmt.Fprintln(os.Stderr, "The fees credited could not be read:", stats.CreditedErr)
	}
	if !c.JSON {
		return printStats(&stats)
	}
	text, err := indented(stats)
	if err == nil {
		_, err = os.Stdout.Write(text)
	}
	return err
}

func printStats(s *builder.Stats) error {
	fmt.Printf("Builder %s, %s to %s (UTC)\n", s.Builder, s.From.Format(time.DateOnly), s.To.Format(time.DateOnly))
	t := newTable(os.Stdout)
	t.row("days with trading", "%d", len(s.Days))
	t.row("accounts", "%d", s.Accounts)
	t.row("trades", "%d, of which %d as maker and %d by triggers", s.Trades, s.MakerTrades, s.StopsFired)
	t.row("volume", "%s", formatUSD(s.Volume))
	t.row("fees", "%s", formatUSD(s.Fees))
	if bridle.IsSet(s.Credited) {
		t.row("credited in all time", "%s", formatUSD(s.Credited))
	}
	for _, day := range s.Pending {
		t.row("not yet published", "%s", day.Format(time.DateOnly))
	}
	if len(s.Days) == 0 {
		return t.Flush()
	}
	fmt.Fprintln(t)
	t.row("market", "volume")
	for _, m := range s.Markets {
		t.row(agent.Clean(m.Symbol), "%s", formatUSD(m.Volume))
	}
	fmt.Fprintln(t)
	t.row("day", "accounts\tnew\ttrades\tvolume\tfees")
	for _, d := range s.Days {
		t.row(d.Date.Format(time.DateOnly), "%d\t%d\t%d\t%s\t%s", d.Accounts, d.NewAccounts, d.Trades, formatUSD(d.Volume), formatUSD(d.Fees))
	}
	return t.Flush()
}
