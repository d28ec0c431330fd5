package stoploss_test

import (
	"math"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/property"
	"github.com/bridle-go/bridle/stoploss"
)

var (
	num   = bridle.Num[float64]
	start = time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)
)

func TestRules(t *testing.T) {
	fixed := stoploss.Fixed{Distance: num(0.1), TakeProfit: num(0.2)}
	trailing := stoploss.Trailing{Distance: num(0.1)}
	breakEven := stoploss.BreakEven{After: num(0.05), Keep: num(0.001)}
	timed := stoploss.Timed{MaxAge: 3 * time.Minute, TakeProfit: num(0.5)}
	// Each trade opens at 100 and sees a price a minute. It must exit on the last, and no sooner.
	for name, c := range map[string]struct {
		rule   bridle.ExitRule
		side   bridle.Side
		prices []float64
		reason string
	}{
		"fixed, long":        {fixed, bridle.Buy, []float64{119.99, 90.01, 90}, "fixed_percent"},
		"fixed, short":       {fixed, bridle.Sell, []float64{80.01, 109.99, 110}, "fixed_percent"},
		"take-profit, long":  {fixed, bridle.Buy, []float64{119.99, 120}, "fixed_percent take-profit"},
		"take-profit, short": {fixed, bridle.Sell, []float64{80.01, 80}, "fixed_percent take-profit"},
		"trailing, long":     {trailing, bridle.Buy, []float64{95, 150, 140, 135.01, 135}, "trailing"},
		"trailing, short":    {trailing, bridle.Sell, []float64{105, 50, 54.99, 55}, "trailing"},
		"never in profit":    {trailing, bridle.Buy, []float64{95, 90.01, 90}, "trailing"},
		"break-even, long":   {breakEven, bridle.Buy, []float64{104.99, 99, 105, 100.11, 100.1}, "break_even"},
		"break-even, short":  {breakEven, bridle.Sell, []float64{95.01, 101, 95, 99.89, 99.9}, "break_even"},
		"to the entry":       {stoploss.BreakEven{After: num(0.05)}, bridle.Buy, []float64{105, 100.01, 100}, "break_even"},
		"age":                {timed, bridle.Buy, []float64{1, 149, 100}, "time_based"},
		"gain before age":    {timed, bridle.Sell, []float64{50}, "time_based take-profit"},
		"invalid prices are ignored": {
			trailing, bridle.Buy, []float64{0, -1, math.NaN(), math.Inf(1), 91, 90}, "trailing",
		},
	} {
		t.Run(name, func(t *testing.T) {
			trade := bridle.Trade{Side: c.side, Entry: num(100), Opened: start}
			for i, price := range c.prices {
				reason, shouldExit, err := stoploss.Update(&trade, num(price), start.Add(time.Duration(i+1)*time.Minute), c.rule)
				require.NoError(t, err)
				require.Equal(t, i == len(c.prices)-1, shouldExit, "at %v", price)
				if shouldExit {
					require.Equal(t, c.reason, reason)
				}
			}
		})
	}
}

func TestAShortHasNoTargetBelowZero(t *testing.T) {
	exit := stoploss.Fixed{Distance: num(0.1), TakeProfit: num(1.5)}.Exit(bridle.Trade{Side: bridle.Sell, Entry: num(100)})
	require.False(t, bridle.IsSet(exit.TakeProfit))
}

func TestAnUnknownAgeClosesNothing(t *testing.T) {
	require.False(t, stoploss.Timed{MaxAge: time.Hour}.Exit(bridle.Trade{Side: bridle.Buy, Entry: num(100), Now: start}).Close)
}

func TestATrailingStopNeverLoosens(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		rule := stoploss.Trailing{Distance: decimal.New(rapid.Int64Range(1, 999).Draw(t, "distance"), -3)}
		trade := bridle.Trade{Side: rapid.SampledFrom([]bridle.Side{bridle.Buy, bridle.Sell}).Draw(t, "side"), Entry: num(100)}
		stop := rule.Exit(trade).Stop
		for _, cents := range rapid.SliceOf(rapid.Int64Range(1, 30_000)).Draw(t, "prices") {
			_, _, _ = stoploss.Update(&trade, decimal.New(cents, -2), start, rule)
			next := rule.Exit(trade).Stop
			require.False(t, trade.Side.Beyond(stop, next))
			stop = next
		}
	})
}

func TestValidateNamesTheField(t *testing.T) {
	for expected, r := range map[string]interface{ Validate() error }{
		"Distance is required":       stoploss.Fixed{},
		"Distance must be below 1":   stoploss.Trailing{Distance: num(1)},
		"TakeProfit must be above 0": stoploss.Fixed{Distance: num(0.1), TakeProfit: num(-1)},
		"MaxAge must be above 0":     stoploss.Timed{},
		"Keep must be below After":   stoploss.BreakEven{After: num(0.01), Keep: num(0.01)},
	} {
		require.ErrorContains(t, r.Validate(), expected)
	}
}

func TestUpdateNamesTheRuleThatDecides(t *testing.T) {
	wide, tight := stoploss.Fixed{Distance: bridle.Percent(10), TakeProfit: bridle.Percent(5)}, stoploss.Trailing{Distance: bridle.Percent(2)}
	for mark, expected := range map[int]string{80: "trailing", 105: "fixed_percent take-profit"} {
		reason, _, _ := stoploss.Update(&bridle.Trade{Side: bridle.Buy, Entry: bridle.USD(100)}, bridle.USD(mark), start, wide, tight)
		require.Equal(t, expected, reason)
	}
}

func TestUpdateReportsAnInvalidRuleAndEvaluatesTheOthers(t *testing.T) {
	valid := stoploss.Fixed{Distance: bridle.Percent(5)}
	for _, invalid := range []bridle.ExitRule{stoploss.Fixed{}, stoploss.Timed{MaxAge: 3600}, (*stoploss.Trailing)(nil), nil} {
		for _, mark := range []int{99, 94} {
			trade := bridle.Trade{Side: bridle.Buy, Entry: bridle.USD(100), Opened: start}
			_, shouldExit, err := stoploss.Update(&trade, bridle.USD(mark), start.Add(time.Second), invalid, valid)
			require.Error(t, err, "%#v", invalid)
			require.Equal(t, mark == 94, shouldExit, "%#v", invalid)
		}
	}
}

// The cost of an update must not grow with the number of earlier updates.
func BenchmarkUpdate(b *testing.B) {
	for name, earlierCount := range map[string]int{"new": 0, "old": 1_000_000} {
		b.Run(name, func(b *testing.B) {
			rules := []bridle.ExitRule{stoploss.Trailing{Distance: num(0.05)}, stoploss.Timed{MaxAge: time.Hour}}
			trade := bridle.Trade{Side: bridle.Buy, Entry: num(2000), Opened: start}
			i := 0
			step := func() { i++; _, _, _ = stoploss.Update(&trade, decimal.New(int64(200_000+i%997), -2), start, rules...) }
			for range earlierCount {
				step()
			}
			for b.Loop() {
				step()
			}
		})
	}
}
