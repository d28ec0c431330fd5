package protection

import (
	"errors"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/internal/account"
	"github.com/bridle-go/bridle/risk/internal/amount"
	"github.com/bridle-go/bridle/risk/internal/clock"
	"github.com/bridle-go/bridle/risk/internal/env"
	"github.com/bridle-go/bridle/risk/internal/orders"
	"github.com/bridle-go/bridle/risk/internal/position"
	"github.com/bridle-go/bridle/risk/internal/pretrade"
)

// The timing of reconciliation. Stop coverage is promised within ten seconds.
const (
	// eventDelay is how long related events may take to all arrive.
	eventDelay = 300 * time.Millisecond
	// standbyDelay is how long the standby leaves work to the gate that has the lease.
	// The others wait followerDelay, by when a dead gate's lease has passed to another.
	standbyDelay  = 4 * time.Second
	followerDelay = clock.LeaseDuration + time.Second
	// stopDeadline is how long a stop may fail to be placed before the position is closed instead.
	stopDeadline = 6 * time.Second
	// unauthorizedRetryInterval is how slow retries become while the venue does not accept the key.
	unauthorizedRetryInterval = 30 * time.Second
	// MaxImmediateCloses is how many closes are tried in a row without a delay.
	MaxImmediateCloses = 5
)

// Protector plans the reconciliation of every symbol.
type Protector struct {
	*env.Env
	account  *account.Account
	moves    *pretrade.MoveBudget
	trackers map[*position.Symbol]*tracker
}

// NewProtector returns the protector of state. It takes the moves of trailing stops from moves.
func NewProtector(state *account.Account, moves *pretrade.MoveBudget) *Protector {
	return &Protector{Env: state.Env, account: state, moves: moves, trackers: map[*position.Symbol]*tracker{}}
}

func (p *Protector) trackerOf(symbol *position.Symbol) *tracker {
	if p.trackers[symbol] == nil {
		p.trackers[symbol] = &tracker{}
	}
	return p.trackers[symbol]
}

// HasWork reports whether any symbol is due, or in a round.
func (p *Protector) HasWork() bool {
	return slices.ContainsFunc(p.account.Positions.Active, func(symbol *position.Symbol) bool { return symbol.IsDue || p.trackerOf(symbol).busy })
}

// TakeDue returns the symbols that are due and in no round. Each is busy until [protector.begin] gets an empty plan for it.
func (p *Protector) TakeDue() (due []*position.Symbol) {
	for _, symbol := range p.account.Positions.Active {
		if symbol.IsDue && !p.trackerOf(symbol).busy {
			p.trackerOf(symbol).busy, due = true, append(due, symbol)
		}
	}
	return due
}

// Plan returns what to do about symbol now, and leaves symbol due if there will be more.
func (p *Protector) Plan(symbol *position.Symbol, lease LeaseRole, now time.Time) Plan {
	round := planner{Env: p.Env, account: p.account, LeaseRole: lease, now: now, tracker: p.trackerOf(symbol), moves: p.moves}
	return round.plan(symbol)
}

// Begin notes that todo is being carried out. It returns how many closes in a row have left size.
func (p *Protector) Begin(symbol *position.Symbol, plan *Plan, now time.Time) (closeCount int) {
	tracker := p.trackerOf(symbol)
	if plan.trims {
		tracker.trimmed = trimAttempt{now, symbol.Position.Size}
	}
	if plan.profits {
		tracker.takeProfitTriedAt = now
	}
	tracker.busy = !plan.IsEmpty()
	return tracker.closeCount
}

// PlanOutcome is what came of a plan.
type PlanOutcome struct {
	StopErr, CancelErr, CloseErr error
	TriedClose                   bool
	ClosedSize                   decimal.Decimal
}

// Finish takes the outcome of todo, and returns its errors joined.
func (p *Protector) Finish(symbol *position.Symbol, plan *Plan, outcome *PlanOutcome, now time.Time) error {
	tracker := p.trackerOf(symbol)
	if len(plan.Triggers) > 0 && outcome.StopErr == nil {
		tracker.transition(symbol, stopsPlaced, now)
	} else if len(plan.Triggers) > 0 {
		tracker.transition(symbol, stopsFailed, now)
	}
	if outcome.TriedClose {
		tracker.closeCount++
		if outcome.ClosedSize.Equal(plan.CloseSize) || symbol.ExpectedSize().IsZero() {
			tracker.closeCount = 0
		}
	}
	if errors.Is(outcome.CloseErr, bridle.NothingToClose) {
		p.account.RequestSnapshot(now)
	}
	// A close that matched nothing reaches further at once.
	failure := errors.Join(outcome.StopErr, outcome.CloseErr, outcome.CancelErr)
	if failure != nil && (!errors.Is(outcome.CloseErr, bridle.NoMatch) || tracker.closeCount >= MaxImmediateCloses) {
		tracker.backOff(failure, now)
	} else {
		tracker.failedAt = time.Time{}
	}
	symbol.MarkDue()
	return failure
}

// BeginStopDrop keeps order from being placed again, if it is a stop, while a caller cancels it under AllowUnprotected.
func (p *Protector) BeginStopDrop(order *orders.Order) {
	p.trackerOf(p.account.Positions.SymbolOf(order)).dropCount += amount.CountIf(order.Role.Kind() == bridle.StopLoss)
}

// EndStopDrop follows BeginStopDrop. If order is a stop and was cancelled, its lots no longer need one.
func (p *Protector) EndStopDrop(order *orders.Order, canceled bool) {
	symbol := p.account.Positions.SymbolOf(order)
	p.trackerOf(symbol).dropCount -= amount.CountIf(order.Role.Kind() == bridle.StopLoss)
	if canceled && order.Kind == bridle.StopLoss {
		p.account.Positions.DropMissingStops(symbol)
	}
}
