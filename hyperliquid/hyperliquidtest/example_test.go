package hyperliquidtest_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/hyperliquid"
	"github.com/bridle-go/bridle/hyperliquid/hyperliquidtest"
)

// An order fills, and its reply is lost. In a test, start with hyperliquidtest.New(t).
func Example() {
	ex, err := hyperliquidtest.Start(hyperliquidtest.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer ex.Close()
	ctx := context.Background()
	client, err := hyperliquid.Open(ctx, hyperliquid.Config{
		Network: ex.Network, BaseURL: ex.URL, Account: ex.Account.Address.Hex(), Signer: ex.Signer,
	})
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	ex.SetPrice("ETH", bridle.USD(2500))
	ex.Inject(hyperliquidtest.Fault{On: "order", LoseReply: true})
	_, err = client.Send(ctx, bridle.Action{Tickets: []bridle.Ticket{
		{Symbol: "ETH", Side: bridle.Buy, Size: bridle.Num(1), Price: bridle.USD(2501), TimeInForce: bridle.Immediate},
	}})
	fmt.Println("outcome unknown:", errors.Is(err, bridle.ErrOutcomeUnknown))
	fmt.Println("position:", ex.Account.Position("ETH").Size, "after", ex.Count("order"), "order")
	// Output:
	// outcome unknown: true
	// position: 1 after 1 order
}
