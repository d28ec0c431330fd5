package simulation

import (
	"context"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
)

// Hyperliquid allows a weight of 1,200 a minute. An action weighs 1, and a gate's reads take about half.
const (
	maxActionsPerMinute = 600
	// maxRoutineActionsPerMinute is where the client throttles actions that are not urgent.
	maxRoutineActionsPerMinute = 300
	// reservedActionsPerMinute is the part of the budget that [bridle.WithReserve] controls.
	reservedActionsPerMinute = 100
)

// spendBudget counts one action against the process's request budget, or returns the venue's rejection.
func (p *process) spendBudget(ctx context.Context, urgent bool) error {
	sim := p.sim
	for len(p.actionTimes) > 0 && sim.now.Sub(p.actionTimes[0]) >= time.Minute {
		p.actionTimes = p.actionTimes[1:]
	}
	routineSpent := p.hasFault(throttled) || len(p.actionTimes) >= maxRoutineActionsPerMinute
	onlyReserveLeft := len(p.actionTimes) >= maxActionsPerMinute-reservedActionsPerMinute
	if routineSpent && !urgent || onlyReserveLeft && !bridle.ReserveAllowed(ctx) {
		c := sim.currentCall()
		c.throttled, c.exitThrottled = true, c.exitThrottled || urgent
		return &bridle.Rejection{Cause: bridle.Throttled, Message: "Too many requests."}
	}
	p.actionTimes = append(p.actionTimes, sim.now)
	if len(p.actionTimes) >= maxActionsPerMinute {
		sim.failPromise(6, "gate %d sent %d actions in a minute, which leaves none for stop repair or flattening", p.slot, len(p.actionTimes))
	}
	return nil
}

// freeExitAttempts is the number of exits in a row that may fill nothing before a gate backs off.
const freeExitAttempts = 5

// mayBackOff reports whether the gate may rate-limit call c, which reduces risk in m. m is nil for a sale or a cancel.
func (sim *simulator) mayBackOff(c *call, m *market) bool {
	if c.purpose != decisionlog.ClosePosition && sim.now.Sub(c.loopedAt) <= time.Minute {
		return true
	}
	return m != nil && (m.unfilledExitCount >= freeExitAttempts || !c.hasExactState())
}
