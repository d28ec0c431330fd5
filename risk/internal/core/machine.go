package core

import (
	"crypto/rand"
	"fmt"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/internal/account"
	"github.com/bridle-go/bridle/risk/internal/audit"
	"github.com/bridle-go/bridle/risk/internal/clock"
	"github.com/bridle-go/bridle/risk/internal/config"
	"github.com/bridle-go/bridle/risk/internal/ids"
	"github.com/bridle-go/bridle/risk/internal/pretrade"
	"github.com/bridle-go/bridle/risk/internal/protection"
	"github.com/bridle-go/bridle/risk/internal/replication"
)

// Machine is one scope's handle on a gate's whole state. No two handles on one state may be used concurrently.
type Machine struct {
	*gateState
	checker *pretrade.Checker
	slot    ids.Slot
	name    string
	// seesAll is true for the owner's handle, whose queries cover every scope.
	seesAll bool
	// visibleTrades has the scope's own closed trades among allTrades.
	visibleTrades, allTrades []bridle.ClosedTrade
}

type gateState struct {
	config *config.Config
	venue  bridle.VenueInfo

	account   *account.Account
	protector *protection.Protector
	replica   *replication.Replica
	outbox    *audit.Outbox
	schedule  readSchedule
	health    *healthState

	// errorTimes has when each background activity last reported an error.
	errorTimes map[string]time.Time
	effects    Effects
}

// Options says what surrounds a [Machine].
type Options struct {
	Venue bridle.VenueInfo
	// HasStore is true if the state is replicated through a store.
	HasStore bool
	// Standalone is true if no executor runs it: the host sends orders and supplies snapshots itself.
	Standalone bool
}

// New returns a machine that has not seen the account yet. It keeps settings, which only a [LimitsChange] may change.
func New(settings *config.Config, markets []bridle.Market, options Options, now time.Time) (*Machine, error) {
	state, err := account.New(settings, options.Venue, markets, options.Standalone, options.HasStore, now)
	if err != nil {
		return nil, err
	}
	m := &Machine{gateState: &gateState{config: settings, venue: options.Venue, account: state, errorTimes: map[string]time.Time{}, health: &healthState{}}}
	if options.Standalone {
		state.IDs.StartSession(rand.Text())
	}
	m.checker = pretrade.NewChecker(state)
	m.protector = protection.NewProtector(state, m.checker.Moves)
	m.replica = replication.New(state, options.HasStore)
	m.outbox = audit.NewOutbox(state, m.replica)
	m.schedule = newReadSchedule(&m.venue, now)
	return m, nil
}

// Input is something that has happened: a venue event, a reply, store rows, an owner's command or a tick.
type Input interface {
	apply(m *Machine, now time.Time)
}

// Step applies input.
func (m *Machine) Step(input Input, now time.Time) {
	m.account.PnL.AdvanceDay(now)
	input.apply(m, now)
}

// Task is I/O that the caller is about to do. Its result comes back as an [Input].
type Task interface {
	start(m *Machine, now time.Time)
}

// Start fills in task's exported fields with the work to do, and marks that work as under way.
func (m *Machine) Start(task Task, now time.Time) {
	m.account.PnL.AdvanceDay(now)
	task.start(m, now)
}

// Effects is what the calls since the last [Machine.Ready] ask of the caller.
type Effects struct {
	// Events are for subscribers. The slice is valid until the next call.
	Events []account.Event
	// Reconcile, Read and Replicate are true if that background task has work that should not wait for its timer.
	Reconcile, Read, Replicate bool
	// Idle is true after a [Tick] at which no background task has work.
	Idle bool
}

// Ready returns the pending effects, and clears them.
func (m *Machine) Ready(now time.Time) Effects {
	if invariantsEnabled {
		m.reportError("checking the state", m.account.CheckInvariants(), now)
	}
	effects := m.effects
	effects.Events, m.effects = m.account.TakeEvents(), Effects{}
	return effects
}

// View returns read-only access to the state at now. It is valid until the next call.
func (m *Machine) View(now time.Time) View {
	m.account.PnL.AdvanceDay(now)
	return View{m, now}
}

// errorInterval is how often one lasting failure is reported.
const errorInterval = 10 * time.Second

// reportError emits a background error, unless err is nil or activity reported one recently.
func (m *Machine) reportError(activity string, err error, now time.Time) {
	if err == nil {
		return
	}
	if last, seen := m.errorTimes[activity]; !seen || !clock.IsWithin(errorInterval, last, now) {
		m.errorTimes[activity] = now
		m.account.EmitError(fmt.Errorf("%s: %w", activity, err), now)
	}
}

// replicateHalts asks for a commit if a halt is not stored yet, since a crash would lose it.
func (m *Machine) replicateHalts() {
	if m.account.Halts.HasPending() && !m.replica.Failing {
		m.effects.Replicate = true
	}
}
