package builder_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/hyperliquid/builder"
	"github.com/bridle-go/bridle/signing"
)

func ExampleOffer_Approval() {
	me, _ := signing.ParseAddress("0x8c967e73e7b15087c42a10d344cff4c96d877f1d")
	offer := builder.Offer{Network: signing.Testnet, Builder: me, MaxFee: bridle.Percent(0.02)}
	approval, err := offer.Approval(42161, time.Now()) // the chain that the wallet is on
	if err != nil {
		log.Fatal(err)
	}
	data, _ := approval.TypedData() // as JSON, for eth_signTypedData_v4
	fmt.Println(data.PrimaryType, data.Message["maxFeeRate"])
	// Output: HyperliquidTransaction:ApproveBuilderFee 0.02%
}

func ExampleFetch() {
	// A local server with one day's file. Leave BaseURL and Now out for the real ones.
	server := fileServer(map[string][]byte{"20260308": compress(header + row(1, "BTC", "100000", "0.01", true, false, "0.2"))})
	defer server.Close()

	stats, err := builder.Fetch(context.Background(), builder.Query{Builder: address, Days: 7, BaseURL: server.URL, Now: noon})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("$%s earned on $%s; %d days not yet published\n", stats.Fees, stats.Volume, len(stats.Pending))
	// Output: $0.2 earned on $1000; 2 days not yet published
}
