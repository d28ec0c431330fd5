package breaker_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/breaker"
)

func TestBreakers(t *testing.T) {
	now := time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)
	ago := func(minutes int) time.Time { return now.Add(-time.Duration(minutes) * time.Minute) }
	stopped := func(symbol string, minutes int) bridle.History {
		return bridle.History{StopOuts: map[string]time.Time{symbol: ago(minutes), "DOGE": ago(500)}}
	}
	drawdown := breaker.Drawdown{Max: bridle.Percent(10)}
	cooldown := breaker.Cooldown{For: time.Hour}
	streak := breaker.LosingStreak{Losses: 3, Pause: time.Hour}

	for name, c := range map[string]struct {
		check    bridle.Check
		history  bridle.History
		expected *bridle.Refusal
	}{
		"short of the drawdown": {drawdown, bridle.History{MaxDrawdown: bridle.Percent(9.99)}, nil},
		"recovered from it":     {drawdown, bridle.History{MaxDrawdown: bridle.Percent(10)}, &bridle.Refusal{Code: breaker.HaltedDrawdown, Halt: true}},

		"never stopped out": {cooldown, bridle.History{}, nil},
		"cooling":           {cooldown, stopped("ETH", 59), &bridle.Refusal{Code: breaker.CoolingDown, Until: ago(-1)}},
		"cooled":            {cooldown, stopped("ETH", 60), nil},
		"another symbol":    {cooldown, stopped("BTC", 1), nil},
		"all symbols": {
			breaker.Cooldown{For: time.Hour, AllSymbols: true}, stopped("BTC", 1), &bridle.Refusal{Code: breaker.CoolingDown, Until: ago(-59)},
		},

		"a short streak": {streak, bridle.History{LosingStreak: 2, LastLoss: now}, nil},
		"a streak": {
			streak, bridle.History{LosingStreak: 3, LastLoss: ago(10)}, &bridle.Refusal{Code: breaker.HaltedLosingStreak, Until: ago(-50), Halt: true},
		},
		"after the pause": {streak, bridle.History{LosingStreak: 3, LastLoss: ago(60)}, nil},
		"until resumed": {
			breaker.LosingStreak{Losses: 3}, bridle.History{LosingStreak: 4, LastLoss: ago(9999)}, &bridle.Refusal{Code: breaker.HaltedLosingStreak, Halt: true},
		},
	} {
		t.Run(name, func(t *testing.T) {
			err := c.check.Check(&bridle.Proposal{Time: now, Order: bridle.Order{Symbol: "ETH"}, Account: bridle.Account{History: c.history}})
			if c.expected == nil {
				require.NoError(t, err)
				return
			}
			r, ok := errors.AsType[*bridle.Refusal](err)
			require.True(t, ok, "got %v", err)
			require.Equal(t, c.expected, &bridle.Refusal{Code: r.Code, Until: r.Until, Halt: r.Halt})
		})
	}
}

func TestValidateNamesTheField(t *testing.T) {
	for expected, b := range map[string]interface{ Validate() error }{
		"Max is required":            breaker.Drawdown{},
		"Max must be below 1":        breaker.Drawdown{Max: bridle.Num(10)},
		"For must be above 0":        breaker.Cooldown{},
		"Losses must be at least 1":  breaker.LosingStreak{},
		"Pause must not be negative": breaker.LosingStreak{Losses: 1, Pause: -1},
	} {
		require.ErrorContains(t, b.Validate(), expected)
	}
}
