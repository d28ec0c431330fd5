package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/bridle-go/bridle/hyperliquid/livecheck"
	"github.com/bridle-go/bridle/signing"
)

type liveCheckCmd struct {
	Trade   bool   `help:"Also place, move and close smallest orders, with the account's money."`
	SizeUSD amount `name:"size-usd" default:"12" help:"Value of each order, from 10 to 100."`
	Symbol  string `default:"BTC" help:"The market to use. With --trade it must have no position or order."`
	Record  string `placeholder:"DIR" help:"Save the exchange's raw replies in this new or empty directory, with addresses replaced."`
	Network string `enum:",testnet,mainnet" default:"" placeholder:"NAME" help:"testnet or mainnet. Default: BRIDLE_NETWORK, or else mainnet, but only for reading."`
}

func (c *liveCheckCmd) Run(ctx context.Context, e *env) error {
	network := signing.Network(c.Network)
	if network == "" {
		network = e.network("")
	}
	client := exchangeConfig(e, cmp.Or(network, signing.Mainnet))
	client.Account, client.Builder = e.account(), readBuilder(e)
	if e.err() == nil { // or a bad key would be named twice
		client.Signer = e.key()
	}
	if err := e.err(); err != nil {
		return err
	}
	if c.Trade && network == "" {
		return errors.New("--trade needs --network or BRIDLE_NETWORK: real money is never a default")
	}

	doing := "reading only"
	if c.Trade {
		doing = "with real orders"
	}
	fmt.Printf("Checking %s on %s, %s.\n", client.Account, client.Network, doing)
	report, err := livecheck.Run(ctx, livecheck.Config{
		Client: client, Symbol: c.Symbol, Trade: c.Trade, SizeUSD: c.SizeUSD.Decimal, RecordDirectory: c.Record,
		Progress: func(step livecheck.Step) {
			step.Detail = settingNames.Replace(step.Detail)
			fmt.Println(step)
		},
	})
	if err != nil {
		return err
	}
	fmt.Printf("%d passed, %d failed, %d skipped\n", report.Count(livecheck.Passed), report.Count(livecheck.Failed), report.Count(livecheck.Skipped))
	if !report.OK() {
		return errors.New("the check failed")
	}
	return nil
}
