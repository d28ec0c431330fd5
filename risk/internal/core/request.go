package core

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/risk/internal/audit"
	"github.com/bridle-go/bridle/risk/internal/orders"
	"github.com/bridle-go/bridle/risk/internal/position"
	"github.com/bridle-go/bridle/risk/internal/pretrade"
)

// Request is an order, a trigger change, a swap, a spend, a close or a repair. Each goes through
// [Machine.Normalize], [Machine.Reserve], [Machine.Authorize], a [Reply] and [Machine.Complete].
type Request interface {
	// Progress returns the part that every kind has.
	Progress() *Progress
	// normalize validates the request and resolves it against the state.
	normalize(m *Machine, now time.Time) Prerequisite
	// reserve runs the limits. If they pass and keep is true, the request counts against them from then on.
	reserve(m *Machine, keep bool, now time.Time)
	// addTo adds what a reserved request sends to dispatch.
	addTo(dispatch *Dispatch, m *Machine)
	// complete sets the result. It returns the record without its verdict, or nil if there is nothing to log.
	complete(m *Machine, now time.Time) *decisionlog.Record
}

// Progress is how far a [Request] has come. It belongs to the goroutine that runs the request.
type Progress struct {
	stages pretrade.StageResults
	// preparedStageCount is the number of stages that ran before admission, which a retry keeps.
	preparedStageCount int
	normalizeCount     int

	// addsRisk is true if it must pass the checks and be stored before it is sent.
	addsRisk bool
	// prefersCommit is true if it should be stored first, but must not depend on the store.
	prefersCommit bool
	// isRefusedByOwnCheck is true if one of a strategy's own checks refused it.
	isRefusedByOwnCheck bool
	// err ends the request. So does repeats, the earlier order with its ClientID.
	err     error
	repeats *orders.Order
	// reserved is its order, once that counts against the limits.
	reserved *orders.Order
	done     bool

	logWarning error
}

// Progress returns p.
func (p *Progress) Progress() *Progress { return p }

// Err returns the error that ended the request, or nil.
func (p *Progress) Err() error { return p.err }

// Fail ends the request with err, unless err is nil or it has ended already.
func (p *Progress) Fail(err error) {
	if p.IsAlive() {
		p.err = err
	}
}

// IsAlive reports whether the request has neither failed nor turned out to be a repeat.
func (p *Progress) IsAlive() bool { return p.err == nil && p.repeats == nil }

// AddsRisk reports whether the request must pass the checks and be stored before it is sent.
func (p *Progress) AddsRisk() bool { return p.addsRisk }

// PrefersCommit reports whether a reserved exit should be stored first, if the store answers at once.
func (p *Progress) PrefersCommit() bool { return p.prefersCommit && p.reserved != nil }

// IsReserved reports whether the request counts against the limits.
func (p *Progress) IsReserved() bool { return p.reserved != nil }

// IsDone reports whether [Machine.Complete] has run.
func (p *Progress) IsDone() bool { return p.done }

// Repeated returns the earlier order with the request's ClientID, or nil.
func (p *Progress) Repeated() *orders.Order { return p.repeats }

// Stages returns where the stages record their decisions.
func (p *Progress) Stages() *pretrade.StageResults { return &p.stages }

// EndPreparation marks the stages so far as those that run only once.
func (p *Progress) EndPreparation() { p.preparedStageCount = len(p.stages.Decisions) }

// Restart discards the verdict of an earlier admission.
func (p *Progress) Restart() {
	p.err, p.repeats, p.reserved = nil, nil, nil
	p.stages.Truncate(p.preparedStageCount)
}

// LogWarning returns the error of writing the request's record, or nil.
func (p *Progress) LogWarning() error { return p.logWarning }

// SetLogWarning records that the request's record could not be written.
func (p *Progress) SetLogWarning(err error) { p.logWarning = err }

// Prerequisite is I/O to do before [Machine.Normalize] is called again. The zero value asks for none.
type Prerequisite struct {
	Symbol *position.Symbol
	// Snapshot asks for the account, Mark for Symbol's stale mark, and Store for the latest rows.
	Snapshot, Mark, Store bool
	// Refresh asks for whatever new risk cannot be evaluated without, and Fills for a wait until Symbol shows its fills.
	Refresh, Fills bool
}

// Normalize validates request and resolves it against the state.
func (m *Machine) Normalize(request Request, now time.Time) Prerequisite {
	m.account.PnL.AdvanceDay(now)
	prerequisite := request.normalize(m, now)
	request.Progress().normalizeCount++
	return prerequisite
}

// Reserve runs the limits on request. If they pass and keep is true, it counts against them
// from the same instant. An exit that turns out to add risk is left unreserved: see [Progress.AddsRisk].
func (m *Machine) Reserve(request Request, keep bool, now time.Time) {
	m.account.PnL.AdvanceDay(now)
	request.reserve(m, keep, now)
}

// Dispatch is what to send for some requests: an action, a swap, or a host's own spending.
type Dispatch struct {
	Action bridle.Action
	Swap   *bridle.SwapTicket
	Spend  func(context.Context) error
	// AllowsReserve and ForbidsReserve override whether the caller may spend the venue's reserved requests.
	AllowsReserve, ForbidsReserve bool

	requests []Request
}

// IsEmpty reports whether there is nothing to send.
func (d *Dispatch) IsEmpty() bool { return len(d.requests) == 0 }

func (d *Dispatch) addTicket(ticket bridle.Ticket, urgent bool) {
	d.Action.Tickets, d.Action.Urgent = append(d.Action.Tickets, ticket), d.Action.Urgent || urgent
}

// Authorize is the last check before sending, for every kind of request. It returns what to send
// for the reserved ones. If new risk is no longer allowed, it revokes them all instead.
func (m *Machine) Authorize(requests []Request, now time.Time) (dispatch Dispatch) {
	m.account.PnL.AdvanceDay(now)
	isUnreserved := func(r Request) bool { return !r.Progress().IsReserved() }
	if slices.ContainsFunc(requests, isUnreserved) {
		requests = slices.DeleteFunc(slices.Clone(requests), isUnreserved)
	}
	var refusal *bridle.Refusal
	for _, request := range requests {
		refusal = cmp.Or(refusal, m.recheck(request, now))
	}
	for _, request := range requests {
		if refusal != nil {
			m.revoke(request.Progress(), refusal, now)
		} else {
			request.addTo(&dispatch, m)
		}
	}
	if refusal == nil && len(requests) > 0 {
		dispatch.requests, dispatch.Action.Expires = requests, requests[0].Progress().reserved.Intent.Expires
	}
	return dispatch
}

func (m *Machine) recheck(request Request, now time.Time) *bridle.Refusal {
	p := request.Progress()
	if !p.addsRisk {
		return nil
	}
	if entry, isEntry := request.(*OrderRequest); isEntry {
		return m.checker.RecheckEntry(&entry.draft, p.reserved.Intent.Sent, now)
	}
	return m.checker.CheckHalts(m.checker.ActiveHalts(now))
}

func (m *Machine) revoke(p *Progress, refusal *bridle.Refusal, now time.Time) {
	m.account.Void(p.reserved, now)
	p.reserved, p.err = nil, refusal
	p.stages.Truncate(max(0, len(p.stages.Decisions)-1))
	p.stages.RecordDecision(pretrade.LimitsStageName, refusal)
}

// Complete gives request its result, and returns its log entry, which may be empty.
func (m *Machine) Complete(request Request, now time.Time) audit.Entry {
	m.account.PnL.AdvanceDay(now)
	p := request.Progress()
	record := m.conclude(request, now)
	if record == nil || p.repeats != nil {
		return audit.Entry{}
	}
	record.Strategy = cmp.Or(record.Strategy, m.name)
	return m.outbox.EntryFor(record, p.reserved, p.err, now)
}

// conclude replaces the request's error with its order's outcome, and completes it.
func (m *Machine) conclude(request Request, now time.Time) *decisionlog.Record {
	p := request.Progress()
	if _, isSpend := request.(*SpendRequest); !isSpend { // a spend returns the host's own error
		if order := cmp.Or(p.repeats, p.reserved); order != nil {
			p.err = withCause(order, orders.OutcomeOf(order), p.err)
		}
	}
	p.done = true
	return request.complete(m, now)
}

// PreviewEnd gives a request that was only evaluated its result, and logs nothing.
type PreviewEnd struct{ Request Request }

func (e PreviewEnd) apply(m *Machine, now time.Time) { m.conclude(e.Request, now) }

// Withdrawal releases the reservations of requests that will not be sent.
type Withdrawal struct {
	Requests []Request
	// MaybeStored is true if the store may have their rows, which must then be voided.
	MaybeStored bool
}

func (e Withdrawal) apply(m *Machine, now time.Time) {
	for _, request := range e.Requests {
		p := request.Progress()
		switch {
		case p.reserved == nil:
		case e.MaybeStored:
			m.account.Void(p.reserved, now)
		default:
			m.account.Erase(p.reserved, now)
		}
		p.reserved = nil
	}
}

// SetRefusedByOwnCheck notes whether one of a strategy's own checks has refused the request.
func (p *Progress) SetRefusedByOwnCheck(isRefused bool) { p.isRefusedByOwnCheck = isRefused }

// IsRefusedByOwnCheck returns what SetRefusedByOwnCheck noted.
func (p *Progress) IsRefusedByOwnCheck() bool { return p.isRefusedByOwnCheck }
