package core

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/risk/internal/audit"
	"github.com/bridle-go/bridle/risk/internal/ids"
	"github.com/bridle-go/bridle/risk/internal/orders"
	"github.com/bridle-go/bridle/risk/internal/pretrade"
)

// TriggerRequest is a caller's stop or take-profit for a whole position.
type TriggerRequest struct {
	progress Progress
	draft    pretrade.TriggerDraft
	// isShaped is true once the reads that the draft depends on are done.
	isShaped bool
	result   StopResult
}

// NewStopRequest returns a request for a stop at level, which may be looser than the present one only if mayLoosen.
func NewStopRequest(symbol string, level decimal.Decimal, reason string, mayLoosen bool) *TriggerRequest {
	return &TriggerRequest{draft: pretrade.TriggerDraft{Role: ids.MovedStop, Name: symbol, Level: level, Reason: reason, MayLoosen: mayLoosen}}
}

// NewTakeProfitRequest returns a request for a take-profit at level.
func NewTakeProfitRequest(symbol string, level decimal.Decimal, reason string) *TriggerRequest {
	return &TriggerRequest{draft: pretrade.TriggerDraft{Role: ids.StandaloneTakeProfit, Name: symbol, Level: level, Reason: reason}}
}

// Progress implements [Request].
func (r *TriggerRequest) Progress() *Progress { return &r.progress }

// Loosens reports whether the stop would be looser than the present one.
func (r *TriggerRequest) Loosens() bool { return r.draft.Loosens }

func (r *TriggerRequest) normalize(m *Machine, now time.Time) Prerequisite {
	p, d := &r.progress, &r.draft
	if p.normalizeCount == 0 {
		p.err = m.checker.FindTriggerSymbol(d, now)
		if p.err != nil {
			return Prerequisite{}
		}
		// The stream may have reported a trigger without its level.
		needsSnapshot := slices.ContainsFunc(d.Symbol.Orders.Triggers, (*orders.Order).IsLevelUnknown) && m.schedule.allowsSnapshot()
		if needsSnapshot || d.Role == ids.StandaloneTakeProfit {
			return Prerequisite{Symbol: d.Symbol, Snapshot: needsSnapshot, Mark: d.Role == ids.StandaloneTakeProfit}
		}
	}
	if r.isShaped {
		return Prerequisite{}
	}
	r.isShaped = true
	r.shape(m, now)
	if p.err != nil || !p.addsRisk {
		return Prerequisite{}
	}
	return Prerequisite{Symbol: d.Symbol, Refresh: true, Fills: true}
}

func (r *TriggerRequest) shape(m *Machine, now time.Time) {
	p := &r.progress
	p.stages.SetContext(audit.ContextOf(m.account))
	p.err = m.checker.NormalizeTrigger(&r.draft, now)
	p.addsRisk = r.draft.Loosens
}

func (r *TriggerRequest) reserve(m *Machine, keep bool, now time.Time) {
	p, d := &r.progress, &r.draft
	isAdmitting := p.addsRisk
	r.shape(m, now)
	if p.err != nil || d.Loosens && !isAdmitting {
		return
	}
	if d.Loosens {
		p.err = pretrade.AsError(m.checker.CheckLoosening(d.Symbol, d.Level, now))
	}
	if p.err == nil && keep {
		p.reserved, p.err = m.checker.ReserveTrigger(d, now)
	}
}

func (r *TriggerRequest) addTo(dispatch *Dispatch, _ *Machine) {
	dispatch.addTicket(r.draft.Ticket, r.draft.Urgent)
}

func (r *TriggerRequest) complete(*Machine, time.Time) *decisionlog.Record {
	p, d := &r.progress, &r.draft
	record := p.stages.NewRecord(triggerTool(d.Role), d.Reason)
	record.Request = decisionlog.Request{Symbol: d.Name, Side: d.Ticket.Side, Size: d.Ticket.Size, TriggerPrice: d.Level}
	for _, order := range d.Replaced {
		if order.ID != 0 {
			record.Request.Replaces = append(record.Request.Replaces, order.ID)
		}
	}
	switch {
	case p.reserved != nil:
		r.result.Order = p.reserved.OrderState
	case d.Pending:
		record.Outcome = &decisionlog.Outcome{Kind: decisionlog.Pending}
		r.result.Order.Ticket, r.result.Pending = d.Ticket, true
	}
	return record
}

func triggerTool(role ids.Role) string {
	if role == ids.StandaloneTakeProfit {
		return decisionlog.SetTakeProfit
	}
	return decisionlog.SetStopLoss
}

// TriggerCleanup selects the triggers that a completed Request has replaced.
type TriggerCleanup struct {
	Request *TriggerRequest

	Cancellation Cancellation
}

func (t *TriggerCleanup) start(m *Machine, _ time.Time) {
	r := t.Request
	t.Cancellation.isUnlogged = true // the request's own record names them
	if r.progress.reserved == nil || r.progress.err != nil {
		return
	}
	for _, order := range r.draft.Replaced {
		m.account.Positions.RequestCancel(order)
		if order.IsArmed() && !order.Cancelling && r.progress.reserved.IsArmed() {
			t.Cancellation.add(m, order)
		} else if order.ID != 0 && (order.Cancelling || order.Status == bridle.Canceled) {
			r.result.Replaced = append(r.result.Replaced, order.ID) // reconciliation was faster
		}
	}
}

// Result returns the request's result, once the cancellation has been sent.
func (t *TriggerCleanup) Result() StopResult {
	result, c := t.Request.result, &t.Cancellation
	result.LogWarning = t.Request.progress.logWarning
	for i, err := range c.errs {
		if err == nil {
			result.Replaced = append(result.Replaced, c.Orders[i].ID)
		} else if !errors.Is(err, bridle.NotOpen) {
			result.Warning = fmt.Errorf("the old trigger %d is still in place, and the gate keeps trying to cancel it: %w", c.Orders[i].ID, err)
		}
	}
	return result
}
