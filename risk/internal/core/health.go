package core

import (
	"fmt"
	"slices"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/internal/account"
	"github.com/bridle-go/bridle/risk/internal/clock"
	"github.com/bridle-go/bridle/risk/internal/ids"
	"github.com/bridle-go/bridle/risk/internal/pretrade"
)

const (
	// alertDelay is how long a problem must last, or be gone, before an alert says so. A fill is briefly without its stop.
	alertDelay = 2 * time.Second

	// The thresholds of the warnings.
	signerExpiryWarning = 7 * clock.Day
	lowRequestBudget    = 1000
	maxClockSkew        = 5 * time.Second
)

// Problem has the same fields as its namesake in package risk, which documents them.
type Problem struct {
	Code                      bridle.Code
	Strategy, Symbol, Message string
	Since                     time.Time
	Warning                   bool
}

// healthState is what the problems depend on besides the account, and their history.
type healthState struct {
	venue                        bridle.VenueHealth
	isStoreStalled, isLogStalled bool
	tracked                      []trackedProblem
	checkedAt                    time.Time
}

type foundProblem struct {
	Problem
	// isLocal is true if it stops only the entries in its Symbol.
	isLocal bool
}

type trackedProblem struct {
	Problem
	lastSeen time.Time
	// isAlerted is true once subscribers know of it.
	isAlerted, isHalt bool
}

// VenueHealthReply is the venue's report on the account's access.
type VenueHealthReply struct{ Health bridle.VenueHealth }

func (r VenueHealthReply) apply(m *Machine, _ time.Time) { m.health.venue = r.Health }

// HealthCheck finds the problems, and alerts those that have begun or ended. Starting it sets CanEnter and Problems.
type HealthCheck struct {
	// IsStoreStalled and IsLogStalled are true if a call has not returned in time.
	IsStoreStalled, IsLogStalled bool

	Time     time.Time
	CanEnter bool
	Problems []Problem
}

func (t *HealthCheck) start(m *Machine, now time.Time) {
	m.health.isStoreStalled, m.health.isLogStalled = t.IsStoreStalled, t.IsLogStalled
	t.Time = now
	problems := m.checkHealth(now)
	isUsable := func(name string) bool {
		return !slices.ContainsFunc(problems, func(p foundProblem) bool { return p.isLocal && p.Symbol == name })
	}
	symbols := m.checker.AllowedNames()
	t.CanEnter = len(symbols) == 0 || slices.ContainsFunc(symbols, isUsable) // a gate with none only swaps
	for _, problem := range problems {
		isBinding := problem.Strategy == "" || problem.Strategy == m.name
		if isBinding || m.seesAll {
			t.Problems = append(t.Problems, problem.Problem)
		}
		t.CanEnter = t.CanEnter && (!isBinding || problem.Warning || problem.isLocal)
	}
}

// checkHealth returns the problems of every scope.
func (m *Machine) checkHealth(now time.Time) []foundProblem {
	problems := m.findProblems(now)
	h := m.health
	h.checkedAt = now
	for i := range problems {
		problem := &problems[i].Problem
		index := slices.IndexFunc(h.tracked, func(t trackedProblem) bool {
			return t.Code == problem.Code && t.Symbol == problem.Symbol && t.Strategy == problem.Strategy
		})
		if index < 0 {
			isHalt := !problem.Since.IsZero() // it has had a HaltEvent
			index, h.tracked = len(h.tracked), append(h.tracked, trackedProblem{Problem: Problem{Since: now}, isAlerted: isHalt, isHalt: isHalt})
		}
		if problem.Since.IsZero() {
			problem.Since = h.tracked[index].Since
		}
		h.tracked[index].Problem, h.tracked[index].lastSeen = *problem, now
	}
	h.tracked = slices.DeleteFunc(h.tracked, func(t trackedProblem) bool { return !t.isAlerted && !t.lastSeen.Equal(now) })
	m.alertProblems(now)
	return problems
}

func (m *Machine) alertProblems(now time.Time) {
	remaining := m.health.tracked[:0]
	for _, t := range m.health.tracked {
		switch {
		case !clock.IsWithin(alertDelay, t.lastSeen, now):
			message := fmt.Sprintf("%s has ended after %s", t.Code, t.lastSeen.Sub(t.Since).Round(time.Second))
			m.account.EmitEvent(&account.Event{Kind: account.RecoveryEvent, Time: now, Strategy: t.Strategy, Symbol: t.Symbol, Code: t.Code, Message: message})
			continue
		case !t.isAlerted && t.Code != bridle.RateLimited && !clock.IsWithin(alertDelay, t.Since, now): // a strategy may run at its rate limit
			t.isAlerted = true
			m.account.EmitEvent(t.newEvent(now))
		}
		remaining = append(remaining, t)
	}
	m.health.tracked = remaining
}

func (p *Problem) newEvent(now time.Time) *account.Event {
	return &account.Event{Kind: account.ProblemEvent, Time: now, Strategy: p.Strategy, Symbol: p.Symbol, Code: p.Code, Message: string(p.Code) + ": " + p.Message}
}

// standingProblemAlerts returns the alerts of the handle's problems that have had no recovery yet.
func (v View) standingProblemAlerts() (alerts []account.Event) {
	for _, t := range v.m.health.tracked {
		if t.isAlerted && !t.isHalt && (v.m.seesAll || t.Strategy == "" || t.Strategy == v.m.name) {
			alerts = append(alerts, *t.newEvent(v.now))
		}
	}
	return alerts
}

// findProblems returns the account's problems, then each strategy's, and last the warnings. Only a halt has its Since.
func (m *Machine) findProblems(now time.Time) (problems []foundProblem) {
	addAll := func(list []Problem) {
		for _, problem := range list {
			problems = append(problems, foundProblem{Problem: problem})
		}
	}
	addScope := func(slot ids.Slot, blockers []pretrade.Blocker) {
		strategy := m.account.StrategyName(slot)
		for _, halt := range m.account.Halts.Merged().Of(slot).Active(now) {
			problems = append(problems, foundProblem{Problem: Problem{Code: halt.Code, Strategy: strategy, Message: halt.Reason, Since: halt.Since}})
		}
		for _, b := range blockers {
			problems = append(problems, foundProblem{Problem{Code: b.Refusal.Code, Strategy: strategy, Symbol: b.Symbol, Message: b.Refusal.Reason}, b.IsLocal})
		}
	}
	addScope(ids.DefaultSlot, m.checker.FindBlockers(now))
	addAll(m.findAccessProblems(now))
	for i, strategy := range m.account.Strategies {
		if slot := ids.Slot(i + 1); strategy.Config != nil {
			addScope(slot, m.checker.FindStrategyBlockers(slot, now))
		}
	}
	addAll(m.findWarnings(now))
	return problems
}

// findAccessProblems returns what would keep an entry that passed the limits from the venue.
func (m *Machine) findAccessProblems(now time.Time) (problems []Problem) {
	venue := &m.health.venue
	if venue.Unauthorized != "" {
		problems = append(problems, Problem{Code: bridle.SignerUnauthorized, Message: "no order, stop or close can be sent: " + venue.Unauthorized})
	} else if !venue.SignerExpires.IsZero() && !now.Before(venue.SignerExpires) {
		problems = append(problems, Problem{Code: bridle.SignerUnauthorized, Message: "no order, stop or close can be sent: the signer expired at " + clock.Format(venue.SignerExpires)})
	}
	if venue.HasRequestBudget && venue.EntryRequestsLeft <= 0 {
		problems = append(problems, Problem{Code: bridle.RequestBudgetExhausted, Message: "the rest of the account's request budget is kept for exits"})
	}
	if m.replica.Failing || m.health.isStoreStalled {
		problems = append(problems, Problem{Code: bridle.StoreUnavailable, Message: "the store fails or does not answer, and new risk must be stored before it is taken"})
	}
	return problems
}

func (m *Machine) findWarnings(now time.Time) (warnings []Problem) {
	add := func(code bridle.Code, format string, args ...any) {
		warnings = append(warnings, Problem{Code: code, Message: fmt.Sprintf(format, args...), Warning: true})
	}
	venue := &m.health.venue
	if now.Before(venue.SignerExpires) && venue.SignerExpires.Sub(now) < signerExpiryWarning {
		add(bridle.SignerExpiring, "the signer expires at %s", clock.Format(venue.SignerExpires))
	}
	if venue.HasRequestBudget && venue.EntryRequestsLeft > 0 && venue.EntryRequestsLeft < lowRequestBudget {
		add(bridle.RequestBudgetLow, "the account's request budget allows %d more orders that add risk", venue.EntryRequestsLeft)
	}
	if venue.ClockSkew.Abs() > maxClockSkew {
		add(bridle.ClockSkewed, "this machine's clock differs from the venue's by %s", venue.ClockSkew.Round(time.Second))
	}
	if m.health.isLogStalled || m.outbox.IsFailing() {
		add(bridle.LogUnavailable, "the decision log cannot be written, so records are queued in memory")
	}
	return warnings
}

// checkHealthForAlerts stands in, on a stepped venue, for the task that runs at every heartbeat.
func (m *Machine) checkHealthForAlerts(now time.Time) {
	if m.venue.Stepped && m.account.HasSubscribers() && !clock.IsWithin(time.Second, m.health.checkedAt, now) {
		m.checkHealth(now)
	}
}
