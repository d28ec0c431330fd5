package sizing_test

import (
	"context"
	"fmt"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/sizing"
)

func ExampleFixedFraction() {
	sizer := sizing.FixedFraction{Fraction: bridle.Percent(2)}
	fmt.Println(sizer.Size(context.Background(), &bridle.Proposal{Account: bridle.Account{Equity: bridle.USD(10_000)}}))
	// Output: 200 <nil>
}

// A stop 5% away and $50 to lose make an order of $1,000.
func ExampleFixedRisk() {
	order := bridle.Order{Side: bridle.Buy, Price: bridle.USD(2_000), Stop: bridle.USD(1_900)}
	fmt.Println(sizing.FixedRisk{Risk: bridle.USD(50)}.Size(context.Background(), &bridle.Proposal{Order: order}))
	// Output: 1000 <nil>
}

func ExampleKelly() {
	p := &bridle.Proposal{Account: bridle.Account{Equity: bridle.USD(10_000)}}
	p.Order.PayoffRatio = bridle.Num(2)
	for _, win := range []int{60, 30} {
		p.Order.WinProbability = bridle.Percent(win)
		fmt.Println(sizing.Kelly{}.Size(context.Background(), p))
	}
	// Output:
	// 2000 <nil>
	// 0 BLOCKED (NO_EDGE): a win probability of 0.3 at a payoff of 2 is not expected to gain
}

// The same half-Kelly share of 12.5% as position value, and as the amount at risk at a stop 10% away.
func ExampleKellyAtStop() {
	p := &bridle.Proposal{Account: bridle.Account{Equity: bridle.USD(10_000)}, Order: bridle.Order{
		Side: bridle.Buy, Price: bridle.USD(2_000), Stop: bridle.USD(1_800), WinProbability: bridle.Percent(55), PayoffRatio: bridle.Num(1.5),
	}}
	fmt.Println(sizing.Kelly{}.Size(context.Background(), p))
	fmt.Println(sizing.KellyAtStop{}.Size(context.Background(), p))
	// Output:
	// 1250 <nil>
	// 12500 <nil>
}

func ExampleSolveKelly() {
	outcomes := []float64{1, 1, 1, -1, -1}
	for _, constraint := range []sizing.DrawdownConstraint{{}, {MaxDrawdown: 0.3, Probability: 0.1}} {
		fraction, err := sizing.SolveKelly(outcomes, constraint)
		fmt.Printf("%.4f %v\n", fraction, err)
	}
	// Output:
	// 0.2000 <nil>
	// 0.0543 <nil>
}

// Risk 1% at the stop, trade at most half of equity, and halve that in a 10% drawdown.
func ExampleMin() {
	sizer := sizing.ScaleByDrawdown(sizing.Min(
		sizing.FixedRisk{RiskOfEquity: bridle.Percent(1)},
		sizing.FixedFraction{Fraction: bridle.Percent(50)},
	), bridle.Percent(20))

	fmt.Println(sizer.Size(context.Background(), &bridle.Proposal{
		Order:   bridle.Order{Side: bridle.Buy, Price: bridle.USD(2_000), Stop: bridle.USD(1_990)},
		Account: bridle.Account{Equity: bridle.USD(10_000), History: bridle.History{Drawdown: bridle.Percent(10)}},
	}))
	// Output: 2500 <nil>
}
