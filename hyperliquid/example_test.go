package hyperliquid_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/hyperliquid"
	"github.com/bridle-go/bridle/hyperliquid/hyperliquidtest"
)

// onFake opens a client of a fake exchange, which stands in for testnet here.
func onFake() (ex *hyperliquidtest.Exchange, client *hyperliquid.Client, done func()) {
	ex, err := hyperliquidtest.Start(hyperliquidtest.Config{})
	if err != nil {
		log.Fatal(err)
	}
	if client, err = hyperliquid.Open(context.Background(), fakeConfig(ex)); err != nil {
		log.Fatal(err)
	}
	return ex, client, func() { _, _ = client.Close(), ex.Close() }
}

// Market data needs no account and no key. Leave BaseURL out to read the real network.
func ExampleOpen() {
	ex, err := hyperliquidtest.Start(hyperliquidtest.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer ex.Close()

	ctx := context.Background()
	client, err := hyperliquid.Open(ctx, hyperliquid.Config{Network: hyperliquid.Testnet, BaseURL: ex.URL})
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()
	book, err := client.Book(ctx, "eth")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(book.Symbol, book.Bids[0].Price, book.Asks[0].Price)
	// Output: ETH 1999.9 2000.1
}

// An entry and its stop go in one request. No limit applies: for that, use package risk.
func ExampleClient_Send() {
	_, client, done := onFake()
	defer done()

	states, err := client.Send(context.Background(), bridle.Action{Bracket: true, Tickets: []bridle.Ticket{
		{Symbol: "ETH", Side: bridle.Buy, Size: bridle.Num(0.5), Price: bridle.USD(2001), TimeInForce: bridle.Immediate},
		{Symbol: "ETH", Side: bridle.Sell, Size: bridle.Num(0.5), Price: bridle.USD(1805), Kind: bridle.StopLoss, Trigger: bridle.USD(1900), ReduceOnly: true},
	}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("entry", states[0].Status, "at", states[0].AvgPrice)
	fmt.Println("stop", states[1].Status)
	// Output:
	// entry filled at 2000.1
	// stop open
}

// After a lost reply, ask. Sending again could fill twice.
func ExampleClient_Lookup() {
	ex, client, done := onFake()
	defer done()
	ex.Inject(hyperliquidtest.Fault{On: "order", LoseReply: true})

	ctx := context.Background()
	ticket := bridle.Ticket{Ref: bridle.Ref{1}, Symbol: "ETH", Side: bridle.Buy, Size: bridle.Num(1), Price: bridle.USD(2001), TimeInForce: bridle.Immediate}
	expires := client.Now().Add(10 * time.Second)
	_, err := client.Send(ctx, bridle.Action{Tickets: []bridle.Ticket{ticket}, Expires: expires})

	var state bridle.OrderState
	for errors.Is(err, bridle.ErrOutcomeUnknown) {
		time.Sleep(100 * time.Millisecond)
		state, err = client.Lookup(ctx, ticket.Ref, expires)
	}
	fmt.Println(state.Status, state.Filled, err)
	// Output: filled 1 <nil>
}

func ExampleClient_StreamFills() {
	ex, client, done := onFake()
	defer done()
	since := client.Now()
	ex.Account.Trade("ETH", bridle.Buy, bridle.Num(1))

	for fill, err := range client.StreamFills(context.Background(), since.Add(-time.Second)) {
		if err != nil {
			log.Print(err) // the stream carries on
			continue
		}
		fmt.Println(fill.Side, fill.Size, fill.Symbol, "at", fill.Price, "fee", fill.Fee)
		break
	}
	// Output: buy 1 ETH at 2000.1 fee 0.900045
}

func ExampleClient_Quote() {
	_, client, done := onFake()
	defer done()

	quote, err := client.Quote(context.Background(), bridle.Token{Symbol: "PURR"}, bridle.Buy, bridle.USD(100))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(quote.In, "USDC buys", quote.Out, quote.Token.Symbol)
	// Output: 99.80499 USDC buys 498.6507 PURR
}
