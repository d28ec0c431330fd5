package livecheck_test

import (
	"context"
	"fmt"
	"log"

	"github.com/bridle-go/bridle/hyperliquid"
	"github.com/bridle-go/bridle/hyperliquid/hyperliquidtest"
	"github.com/bridle-go/bridle/hyperliquid/livecheck"
)

func ExampleRun() {
	exchange, err := hyperliquidtest.Start(hyperliquidtest.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer exchange.Close()

	report, err := livecheck.Run(context.Background(), livecheck.Config{
		// Leave BaseURL out for the real exchange.
		Client:   hyperliquid.Config{Network: hyperliquid.Testnet, Account: exchange.Account.Address.Hex(), BaseURL: exchange.URL},
		Symbol:   "ETH",
		Progress: func(step livecheck.Step) { fmt.Println(step) },
	})
	fmt.Println(report.OK(), err)
	// Output:
	// pass  Account: $10000.00 in standard mode, with 0 positions
	// pass  Market: ETH is bid at 1999.9 and offered at 2000.1, and set to 20× cross
	// pass  Open orders: 0, of which 0 are stops
	// pass  Stream: the account's events are flowing, and the mark is 2000
	// true <nil>
}
