// Extending plugs a sizer, a check and an exit rule of its own into the gate, on paper.
package main

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/paper"
	"github.com/bridle-go/bridle/risk"
)

// riskHalfPercent sizes an order to lose 0.5% of equity at its stop.
func riskHalfPercent(_ context.Context, p *bridle.Proposal) (decimal.Decimal, error) {
	if !bridle.IsSet(p.Order.Stop) {
		return decimal.Zero, bridle.Refuse(bridle.NoStopLoss, "sizing by risk needs a stop")
	}
	return bridle.SizeForRisk(p.Account.Equity.Mul(bridle.Percent(0.5)), p.Order.Price, p.Order.Stop), nil
}

// weekdays refuses entries at the weekend.
type weekdays struct{}

func (weekdays) Name() string { return "weekdays" }

func (weekdays) Check(p *bridle.Proposal) error {
	if day := p.Time.UTC().Weekday(); day == time.Saturday || day == time.Sunday {
		return bridle.Refuse("WEEKEND", "no entries on a %s", day)
	}
	return nil
}

// keepHalf moves the stop to keep half of the best gain, once that is over 2%.
func keepHalf(t bridle.Trade) bridle.Exit {
	gain := t.Best.Sub(t.Entry)
	if gain.Abs().LessThan(t.Entry.Mul(bridle.Percent(2))) {
		return bridle.Exit{}
	}
	return bridle.Exit{Stop: t.Entry.Add(gain.Mul(bridle.Percent(50))), Reason: "keep half"}
}

func main() {
	ctx := context.Background()
	market := paper.NewManual(paper.ManualConfig{}) // its clock starts on a Monday
	market.SetPrice("ETH", bridle.USD(2000))
	venue := paper.New(market, paper.Config{})

	gate, err := risk.Open(ctx, venue, risk.Config{
		Limits:    risk.Limits{Symbols: []string{"ETH"}, MaxPosition: bridle.USD(5000), MaxDailyLoss: bridle.USD(500)},
		Sizer:     bridle.SizerFunc(riskHalfPercent),
		Checks:    []bridle.Check{weekdays{}},
		ExitRules: []bridle.ExitRule{bridle.ExitRuleFunc(keepHalf)},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer gate.Close()

	order := bridle.Order{Symbol: "ETH", Side: bridle.Buy, Stop: bridle.USD(1950), Reason: "breakout retest"}
	result, err := gate.Place(ctx, order)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("bought", result.Filled, "ETH, risking", result.RiskUSD.StringFixed(2))

	market.SetPrice("ETH", bridle.USD(2100))
	fmt.Println("the stop has moved to", gate.Status().Positions[0].Stops[0].Trigger)

	market.Advance(5 * 24 * time.Hour)
	_, err = gate.Place(ctx, order)
	fmt.Println(err)
}
