package bridle_test

import (
	"errors"
	"fmt"

	"github.com/bridle-go/bridle"
)

func ExampleOrder_Validate() {
	order := bridle.Order{Symbol: "ETH", Side: bridle.Buy, SizeUSD: bridle.USD(1000), Stop: bridle.USD(1950)}
	fmt.Println(order.Validate())
	order.Reason = "breakout retest"
	fmt.Println(order.Validate())
	// Output:
	// BLOCKED (INVALID_ORDER): Reason is required: say why
	// <nil>
}

// Each kind of failure needs a different response.
func ExampleRefusal() {
	for _, err := range []error{
		bridle.Refuse(bridle.StaleData, "the book of ETH is crossed"),
		&bridle.Rejection{Cause: bridle.WouldCross, Message: "Post only order would have immediately matched."},
		bridle.ErrOutcomeUnknown,
	} {
		switch refusal, refused := errors.AsType[*bridle.Refusal](err); {
		case refused:
			fmt.Println("nothing was sent:", refusal.Code)
		case errors.Is(err, bridle.WouldCross):
			fmt.Println("quote further from the market")
		case errors.Is(err, bridle.ErrOutcomeUnknown):
			fmt.Println("ask again with the same ClientID")
		}
	}
	// Output:
	// nothing was sent: STALE_DATA
	// quote further from the market
	// ask again with the same ClientID
}

// A check is a function of a proposal, so it can be tested without a gate.
func ExampleCheckFunc() {
	small := bridle.CheckFunc(func(p *bridle.Proposal) error {
		most := p.Account.Equity.Mul(bridle.Percent(10))
		if p.Order.SizeUSD.LessThanOrEqual(most) {
			return nil
		}
		refusal := bridle.Refuse("ORDER_TOO_LARGE", "one order may be $%s at most", most)
		refusal.MaxSizeUSD = most
		return refusal
	})
	fmt.Println(small.Check(&bridle.Proposal{
		Order:   bridle.Order{SizeUSD: bridle.USD(1500)},
		Account: bridle.Account{Equity: bridle.USD(10_000)},
	}))
	// Output: BLOCKED (ORDER_TOO_LARGE): one order may be $1000 at most
}

func ExampleMarket() {
	eth := bridle.Market{Symbol: "ETH", SizeDecimals: 4, MaxLeverage: 25}
	price := eth.RoundPrice(bridle.USD(2345.678), bridle.Buy)
	size := eth.SizeFor(bridle.USD(1000), price)
	fmt.Println("buy", size, "at", price)
	fmt.Println("with $100 of margin, liquidated at", eth.LiquidationPrice(size, price, bridle.USD(100)).Round(1))
	// Output:
	// buy 0.4263 at 2345.6
	// with $100 of margin, liquidated at 2154.1
}

func ExampleSizeForRisk() {
	// To lose $50 at the stop, buying at 2000 with a stop at 1950:
	fmt.Println(bridle.SizeForRisk(bridle.USD(50), bridle.USD(2000), bridle.USD(1950)))
	// Output: 2000
}

func ExampleParseAmount() {
	fmt.Println(bridle.ParseAmount("1950.25"))
	_, err := bridle.ParseAmount("1e999")
	fmt.Println(err)
	// Output:
	// 1950.25 <nil>
	// "1e999" is not a finite number of at most 60 digits, 40 of them decimals, and an exponent up to 18
}

// A price that is left out means "at market". One that came out as zero is a mistake.
func ExampleIsSet() {
	order := bridle.Order{Symbol: "ETH", Side: bridle.Buy, SizeUSD: bridle.USD(100), Reason: "breakout"}
	fmt.Println(bridle.IsSet(order.Price), order.Validate())

	price := bridle.USD(2000)
	order.Price = price.Sub(price)
	fmt.Println(bridle.IsSet(order.Price), order.Validate())
	// Output:
	// false <nil>
	// true BLOCKED (INVALID_ORDER): Price must be above 0, but is 0
}
