package risk_test

import (
	"context"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/paper"
	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/risk/breaker"
	"github.com/bridle-go/bridle/sizing"
	"github.com/bridle-go/bridle/stoploss"
)

func TestConfigurationErrorsThatCompileDoNotStart(t *testing.T) {
	market := paper.NewManual(paper.ManualConfig{})
	open := func(venue bridle.Venue, c risk.Config) error {
		c.Limits = withRequiredLimits(c.Limits)
		_, err := risk.Open(t.Context(), venue, c)
		return err
	}
	for expected, c := range map[string]risk.Config{
		"StaleAfter must be at least 1ms, but is 20ns (a duration needs its unit, as in 20*time.Second)": {Limits: risk.Limits{StaleAfter: 20}},

		"ActionExpiry must be at least 1ms": {ActionExpiry: 10},
		"CloseTimeout must be at least 1ms": {CloseTimeout: 30},
		"MaxAge must be at least 1ms":       {ExitRules: []bridle.ExitRule{stoploss.Timed{MaxAge: 3600}}},
		"For must be at least 1ms":          {Checks: []bridle.Check{breaker.Cooldown{For: 60}}},
		"Pause must be at least 1ms":        {Checks: []bridle.Check{breaker.LosingStreak{Losses: 3, Pause: 60}}},
		"Store is a nil":                    {Store: (*faultyStore)(nil)},
		"Log is a nil *decisionlog.File":    {Log: (*decisionlog.File)(nil)},
		"Swaps is a nil *paper.Client":      {Swaps: (*paper.Client)(nil)},
		"Sizer is a nil":                    {Sizer: bridle.SizerFunc(nil)},
		"ExitRules[0] is a nil":             {ExitRules: []bridle.ExitRule{bridle.ExitRuleFunc(nil)}},
	} {
		assert.ErrorContains(t, open(paper.New(market, paper.Config{}), c), expected)
	}
	for expected, venue := range map[string]*paper.Client{
		"needs a venue":                     nil,
		"prices is nil":                     paper.New((*paper.Replay)(nil), paper.Config{}),
		"Latency must be at least 1ms":      paper.New(market, paper.Config{Latency: 250}),
		"PollInterval must be at least 1ms": paper.New(market, paper.Config{PollInterval: 5}),
	} {
		assert.ErrorContains(t, open(venue, risk.Config{}), expected)
	}
}

// Left out, a Size asks the sizer and a Price means "at market".
func TestAZeroFromTheGateIsNotAnAmountLeftOut(t *testing.T) {
	runScenario(t, scenario{Config: risk.Config{Sizer: sizing.FixedUSD{Amount: n(1000)}}}, func(f *fixture) {
		flat, resting := f.gate.Position("ETH"), f.place(smallEntry)
		refused, _ := f.gate.Place(f.ctx, bridle.Order{})
		closed, err := f.gate.ClosePosition(f.ctx, "ETH", "to be sure")
		f.NoError(err)
		for _, size := range []decimal.Decimal{flat.Size.Abs(), flat.Value(), resting.Filled, refused.Filled, closed.Filled, closed.Remaining} {
			f.requireRefused(bridle.InvalidOrder, with(sell("ETH", 1, 0, 2100), func(o *bridle.Order) { o.Size = size }))
		}
		for _, price := range []decimal.Decimal{flat.Entry, f.gate.Position("DOGE").Mark, resting.AvgPrice, closed.AvgPrice, new(bridle.Book).Mid()} {
			f.requireRefused(bridle.InvalidOrder, with(sell("ETH", 1, 0, 2100), func(o *bridle.Order) { o.Price = price }))
		}
	})
}

// withManyDecimals returns a value slightly above v with hundreds of decimals, as a moving average in decimals has.
func withManyDecimals(v float64) decimal.Decimal { return n(v).Add(decimal.New(1, -320)) }

func TestAStagesAmountsMayHaveAnyNumberOfDecimals(t *testing.T) {
	rule := bridle.ExitRuleFunc(func(t bridle.Trade) bridle.Exit { return bridle.Exit{Stop: t.Best.Sub(withManyDecimals(50))} })
	sizer := bridle.SizerFunc(func(context.Context, *bridle.Proposal) (decimal.Decimal, error) { return withManyDecimals(2001), nil })
	check := bridle.CheckFunc(func(p *bridle.Proposal) error {
		if p.Order.Symbol == "SOL" {
			return &bridle.Refusal{Code: "TOO_WILD", Got: withManyDecimals(0.3), Halt: true}
		}
		p.BoundPrice(withManyDecimals(2001))
		return nil
	})
	runScenario(t, scenario{Config: risk.Config{Sizer: sizer, Checks: []bridle.Check{check}, ExitRules: []bridle.ExitRule{rule}}}, func(f *fixture) {
		order := f.place(bridle.Order{Symbol: "ETH", Side: bridle.Buy, Reason: "a test"}).Order
		f.requireDecimal(2001, order.Price)
		f.setPrice("ETH", 2100)
		f.wait(time.Second)
		f.requirePosition("ETH", order.Size.InexactFloat64(), order.Size.String()+"@2050")

		_, err := f.gate.Place(f.ctx, smallEntry)
		f.requireDecimal(0.3, f.requireRefusal("TOO_WILD", err).Got)
		f.Len(f.gate.Status().Halts, 1)
	})
}

func TestATakeProfitIsLoggedUnderItsOwnRule(t *testing.T) {
	rules := []bridle.ExitRule{stoploss.Fixed{Distance: bridle.Percent(10), TakeProfit: bridle.Percent(5)}, stoploss.Trailing{Distance: bridle.Percent(2)}}
	runScenario(t, scenario{Config: risk.Config{ExitRules: rules, WholePositionStop: true}}, func(f *fixture) {
		f.enter(buy("ETH", 1, 2000, 0))
		f.setPrice("ETH", 2110)
		f.wait(time.Second)
		f.Contains(f.lastRecord(decisionlog.ClosePosition).Reason, "fixed_percent: the price at 2110 has reached the take-profit")
	})
}
