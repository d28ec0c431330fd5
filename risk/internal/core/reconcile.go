package core

import (
	"errors"
	"fmt"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/internal/exits"
	"github.com/bridle-go/bridle/risk/internal/account"
	"github.com/bridle-go/bridle/risk/internal/audit"
	"github.com/bridle-go/bridle/risk/internal/ids"
	"github.com/bridle-go/bridle/risk/internal/orders"
	"github.com/bridle-go/bridle/risk/internal/position"
	"github.com/bridle-go/bridle/risk/internal/pretrade"
	"github.com/bridle-go/bridle/risk/internal/protection"
)

// DueSymbols selects the symbols to reconcile. Each stays taken until a [Reconciliation] of it is empty.
type DueSymbols struct{ Symbols []*position.Symbol }

func (t *DueSymbols) start(m *Machine, _ time.Time) { t.Symbols = m.protector.TakeDue() }

// Reconciliation is one round of bringing a symbol's orders in line with what its position requires.
type Reconciliation struct {
	Symbol *position.Symbol
	// IsLast releases the symbol without a plan. HasReadStore is true once NeedsStore has been answered.
	IsLast, HasReadStore bool

	// NeedsStore is true if another gate may be moving the stop that seems to be missing. There is no plan then.
	NeedsStore bool
	// Repairs are sent first, then Cancellation, and last [Reconciliation.NewCloseRequest].
	Repairs      []Request
	Cancellation Cancellation

	plan               protection.Plan
	closeAttempt       int
	cancelsNeedReserve bool
	close              *CloseRequest
}

func (t *Reconciliation) start(m *Machine, now time.Time) {
	replica := m.replica
	if !t.IsLast {
		t.plan = m.protector.Plan(t.Symbol, protection.LeaseRole{Leads: replica.Leads(now), IsStandby: replica.IsStandby(), IsDisconnected: replica.Failing}, now)
	}
	triggers := t.plan.Triggers
	t.NeedsStore = len(triggers) > 0 && triggers[0].Role == ids.RepairStop && !t.HasReadStore && replica.HasPeers && !replica.Failing
	if t.NeedsStore {
		return
	}
	t.Cancellation = Cancellation{reason: t.plan.CancelReason, byGate: true}
	for _, order := range t.plan.Cancels {
		t.cancelsNeedReserve = t.cancelsNeedReserve || order.Kind != bridle.TakeProfit || !order.ShouldCancel
		t.Cancellation.add(m, order)
	}
	for i := range triggers {
		t.Repairs = append(t.Repairs, &repairRequest{symbol: t.Symbol, side: t.plan.Side, trigger: &triggers[i]})
	}
	t.closeAttempt = m.protector.Begin(t.Symbol, &t.plan, now)
	m.effects.Read = m.account.Reads.SnapshotRequest.IsRunning()
}

// IsEmpty reports whether there is nothing to do.
func (t *Reconciliation) IsEmpty() bool { return t.plan.IsEmpty() }

// NewCloseRequest returns the close that is still needed after the repairs, or nil.
func (t *Reconciliation) NewCloseRequest() *CloseRequest {
	p := &t.plan
	if !p.CloseSize.IsPositive() || p.UnlessCovered && len(t.Repairs) > 0 && t.stopError() == nil {
		return nil
	}
	t.close = &CloseRequest{symbol: t.Symbol, side: p.Side, size: p.CloseSize, role: p.CloseRole, attempt: t.closeAttempt, reason: p.CloseReason, includesExternal: p.Flattens}
	return t.close
}

// stopError joins the errors of the stops among the repairs.
func (t *Reconciliation) stopError() (err error) {
	for i, repair := range t.Repairs {
		if t.plan.Triggers[i].Role != ids.StandaloneTakeProfit {
			err = errors.Join(err, repair.Progress().err)
		}
	}
	return err
}

// ReconciliationEnd follows the requests of a [Reconciliation].
type ReconciliationEnd struct{ Reconciliation *Reconciliation }

func (e ReconciliationEnd) apply(m *Machine, now time.Time) {
	t := e.Reconciliation
	name := t.Symbol.Market.Symbol
	outcome := protection.PlanOutcome{StopErr: t.stopError()}
	for _, err := range t.Cancellation.errs {
		if !errors.Is(err, bridle.NotOpen) {
			outcome.CancelErr = errors.Join(outcome.CancelErr, err)
		}
	}
	if canceledIDs := t.Cancellation.canceledIDs; len(canceledIDs) > 0 {
		m.account.EmitFor(t.Symbol.Slot, account.RepairEvent, now, name, "cancelled %v: %s", canceledIDs, t.plan.CancelReason)
	}
	if c := t.close; c != nil {
		outcome.TriedClose, outcome.ClosedSize, outcome.CloseErr = true, c.filled, c.progress.err
		if c.filled.IsPositive() {
			m.account.EmitFor(t.Symbol.Slot, account.CloseEvent, now, name, "closed %s %s at %s: %s", c.filled, name, c.avgPrice, c.reason)
		}
	}
	failure := m.protector.Finish(t.Symbol, &t.plan, &outcome, now)
	if outcome.CloseErr != nil {
		m.reportError("closing "+name, fmt.Errorf("%w, and the gate keeps trying: %w", ErrNotFlat, outcome.CloseErr), now)
	} else {
		m.reportError("reconciling "+name, failure, now)
	}
}

// repairRequest is a trigger that the gate places by itself, for a position on side.
type repairRequest struct {
	progress Progress
	symbol   *position.Symbol
	side     bridle.Side
	trigger  *protection.TriggerRequest
	ticket   bridle.Ticket
}

// Progress implements [Request].
func (r *repairRequest) Progress() *Progress { return &r.progress }

func (r *repairRequest) normalize(*Machine, time.Time) Prerequisite { return Prerequisite{} }

func (r *repairRequest) reserve(m *Machine, _ bool, now time.Time) {
	symbol, t := r.symbol, r.trigger
	if symbol.Position.Size.IsZero() || symbol.Position.Side() != r.side {
		return // the position has changed since the plan, and the next plan covers it
	}
	r.progress.stages.SetContext(audit.ContextOf(m.account))
	r.ticket = pretrade.NewTriggerTicket(&symbol.Market, t.Role, r.side.Opposite(), t.Size, t.Level, m.config)
	r.ticket.Ref = m.account.IDs.NewRef(t.Role, symbol.Slot)
	r.progress.reserved = m.account.Reserve(&r.ticket, &orders.Intent{Sent: now, Expires: now.Add(m.config.ActionExpiry)})
}

func (r *repairRequest) addTo(dispatch *Dispatch, _ *Machine) {
	dispatch.addTicket(r.ticket, r.trigger.Role != ids.StandaloneTakeProfit)
}

func (r *repairRequest) complete(m *Machine, now time.Time) *decisionlog.Record {
	order, t := r.progress.reserved, r.trigger
	if order == nil {
		return nil
	}
	if r.progress.err == nil {
		m.account.EmitFor(order.Slot(), account.RepairEvent, now, order.Symbol, "placed a %s at %s: %s", t.Role.TriggerName(), t.Level, t.Reason)
	}
	for _, old := range t.Replaces {
		if order.IsArmed() {
			m.account.Positions.RequestCancel(old)
		}
	}
	record := r.progress.stages.NewRecord(triggerTool(t.Role), t.Reason)
	record.Strategy = m.account.StrategyName(order.Slot())
	record.ByGate, record.Request = true, decisionlog.Request{Symbol: order.Symbol, Side: order.Side, Size: t.Size, TriggerPrice: t.Level}
	return record
}

// ExitVerdict is what the exit rules ask for a position. A close or a tighter stop is left to reconciliation.
type ExitVerdict struct {
	Trade   *protection.WatchedTrade
	Verdict *exits.Decision
}

func (e ExitVerdict) apply(m *Machine, _ time.Time) {
	m.effects.Reconcile = m.protector.ApplyExitDecision(e.Trade, e.Verdict)
}

// CancelsNeedReserve is false if every cancel is of a take-profit that a caller has replaced. A caller
// could otherwise spend the reserved requests whenever reconciliation sends its cancel first.
func (t *Reconciliation) CancelsNeedReserve() bool { return t.cancelsNeedReserve }
