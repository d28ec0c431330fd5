package slippage_test

import (
	"fmt"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/slippage"
)

func ExampleDefault() {
	book := bridle.Book{
		Bids: []bridle.Level{{Price: bridle.USD(99.9), Size: bridle.Num(20)}},
		Asks: []bridle.Level{{Price: bridle.USD(100.1), Size: bridle.Num(20)}, {Price: bridle.USD(104), Size: bridle.Num(100)}},
	}
	for _, size := range []int{15, 40} {
		p := &bridle.Proposal{Book: book, Order: bridle.Order{Side: bridle.Buy, Size: bridle.Num(size), SizeUSD: bridle.USD(size * 100)}}
		if err := slippage.Default().Check(p); err != nil {
			fmt.Println(err)
			continue
		}
		fmt.Println("passes, at no more than", p.WorstPrice)
	}
	// Output:
	// passes, at no more than 101
	// BLOCKED (PRICE_IMPACT_TOO_HIGH): an order of $4000.00 would have a price impact of 2.05%, over the 1% allowed at that size; at most $2600.00 would pass
}

func ExampleLimits() {
	limits := slippage.Limits{
		Tiers: []slippage.Tier{
			{UpTo: bridle.USD(500), MaxImpact: bridle.Percent(1)},
			{MaxImpact: bridle.Percent(0.25)},
		},
		MinOutput: bridle.Percent(98),
	}
	// This token keeps a tenth of every transfer.
	quote := bridle.Quote{In: bridle.USD(100), Out: bridle.Num(45), Price: bridle.USD(2), Impact: bridle.Percent(0.1)}
	fmt.Println(limits.Check(&bridle.Proposal{Spot: true, Quote: quote}))
	// Output: BLOCKED (OUTPUT_TOO_LOW): $100.00 would buy tokens worth 90% of that, and the least allowed is 98%
}
