package breaker_test

import (
	"fmt"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/breaker"
)

func Example() {
	noon := time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)
	// The gate fills this in for each entry.
	p := &bridle.Proposal{Time: noon.Add(time.Minute), Order: bridle.Order{Symbol: "ETH"}}
	p.Account.History = bridle.History{
		MaxDrawdown:  bridle.Percent(12),
		LosingStreak: 3,
		LastLoss:     noon,
		StopOuts:     map[string]time.Time{"ETH": noon},
	}

	for _, check := range []bridle.Check{
		breaker.Drawdown{Max: bridle.Percent(10)},
		breaker.Cooldown{For: 30 * time.Minute},
		breaker.LosingStreak{Losses: 3, Pause: 4 * time.Hour},
	} {
		fmt.Println(check.Check(p))
	}
	// Output:
	// BLOCKED (HALTED_DRAWDOWN): the drawdown from the peak reached 12%, and the limit is 10%; entries are halted until the owner resumes
	// BLOCKED (COOLING_DOWN): ETH was stopped out at 2026-03-02T12:00:00Z; the cooldown ends at 2026-03-02T12:30:00Z
	// BLOCKED (HALTED_LOSING_STREAK): the last 3 positions ended in a loss; entries are halted until 2026-03-02T16:00:00Z
}
