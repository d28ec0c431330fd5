package core

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/risk/internal/amount"
	"github.com/bridle-go/bridle/risk/internal/audit"
	"github.com/bridle-go/bridle/risk/internal/ids"
	"github.com/bridle-go/bridle/risk/internal/orders"
	"github.com/bridle-go/bridle/risk/internal/pretrade"
)

// OrderRequest is a caller's order on a perpetual market: an entry or an exit.
type OrderRequest struct {
	progress Progress
	// original is the order as the caller wrote it.
	original bridle.Order
	draft    pretrade.OrderDraft
	// groupMaxLoss is set for a leg of a group.
	groupMaxLoss decimal.Decimal
	// checkRefusal is what the checks made of an entry.
	checkRefusal *bridle.Refusal
	result       Result
}

// Init makes r a new request for order. A zero order releases what r refers to.
func (r *OrderRequest) Init(order *bridle.Order) { *r = OrderRequest{original: *order} }

// Progress implements [Request].
func (r *OrderRequest) Progress() *Progress { return &r.progress }

// Draft returns the order as far as it has been worked out, for the stages to complete.
func (r *OrderRequest) Draft() *pretrade.OrderDraft { return &r.draft }

// IsExit reports whether the order can only reduce a position.
func (r *OrderRequest) IsExit() bool { return r.draft.Exit }

// Result returns the result, once the request is complete.
func (r *OrderRequest) Result() Result {
	result := r.result
	result.LogWarning = r.progress.logWarning
	return result
}

func (r *OrderRequest) normalize(m *Machine, now time.Time) Prerequisite {
	p, draft, original := &r.progress, &r.draft, &r.original
	p.repeats = nil
	p.err = m.checker.Normalize(draft, original, now)
	draft.JoinGroup(r.groupMaxLoss)
	p.addsRisk = !draft.Exit
	if draft.Asked.TimeInForce != "" {
		r.findRepeat(m)
	}
	isExit := draft.Exit && p.IsAlive()
	lacksPrice := original.ReduceOnly && errors.Is(p.err, bridle.StaleData)
	switch {
	case p.normalizeCount > 0 || m.account.Standalone:
		return Prerequisite{}
	case draft.Symbol != nil && (isExit || lacksPrice) && !m.account.IsFresh(draft.Symbol.MarkTime, now):
		return Prerequisite{Symbol: draft.Symbol, Mark: true}
	case isExit: // another gate may have sent the same ClientID as an entry
		return Prerequisite{Store: !original.ReduceOnly && original.ClientID != "" && m.replica.Enabled}
	}
	return Prerequisite{Refresh: !draft.Exit && p.repeats == nil && errors.Is(p.err, bridle.ErrRefused) && !errors.Is(p.err, bridle.InvalidOrder)}
}

// findRepeat reports whether the ClientID is used up, and ends the request if so.
func (r *OrderRequest) findRepeat(m *Machine) bool {
	p, draft := &r.progress, &r.draft
	order := m.account.Orders.UsedBy(m.slot, draft.Order.ClientID)
	switch {
	case order == nil || m.account.Standalone:
		return false
	case order.IsPerpetual() && m.account.Positions.SymbolOf(order) == draft.Symbol && order.Side == draft.Order.Side && order.Intent.Asked.RepeatedBy(&draft.Asked, order.Role == ids.Exit):
		p.repeats, p.err = order, nil
	default:
		p.err = orders.RefuseReusedID(draft.Order.ClientID)
	}
	return true
}

// Proposal returns the entry as the checks are shown it, or nil if there are none.
func (r *OrderRequest) Proposal(stages *pretrade.StageRunner) *bridle.Proposal {
	r.checkRefusal = nil
	r.draft.ResetLimit()
	if !stages.HasChecks() {
		return nil
	}
	return stages.ProposalOf(&r.draft)
}

// ApplyChecks takes in what the checks made of the proposal. It may call the exit rules.
func (r *OrderRequest) ApplyChecks(stages *pretrade.StageRunner, proposal *bridle.Proposal, refusal *bridle.Refusal) {
	r.checkRefusal, r.progress.err = refusal, r.draft.ApplyBound(stages.Config, proposal, refusal == nil)
}

func (r *OrderRequest) reserve(m *Machine, keep bool, now time.Time) {
	p, draft := &r.progress, &r.draft
	if draft.Exit && !keep || r.findRepeat(m) {
		return
	}
	if !m.account.Standalone {
		p.stages.SetContext(audit.ContextOf(m.account))
	}
	if !draft.Exit {
		p.err = m.checker.CheckEntry(draft, &p.stages, r.checkRefusal, p.err, now)
	} else if !m.account.Standalone {
		p.err = m.checker.AdmitExit(draft, now)
	}
	if p.err == nil && keep {
		p.reserved = m.checker.Reserve(draft, p.stages.Clipped(), now)
	}
}

func (r *OrderRequest) addTo(dispatch *Dispatch, m *Machine) {
	action := r.draft.Action(m.config, r.progress.reserved)
	if dispatch.Action.Tickets == nil {
		dispatch.Action = action
	} else {
		dispatch.addTicket(action.Tickets[0], action.Urgent)
	}
	dispatch.AllowsReserve = dispatch.AllowsReserve || r.draft.ClosesAll
}

func (r *OrderRequest) complete(m *Machine, _ time.Time) *decisionlog.Record {
	p, draft := &r.progress, &r.draft
	switch {
	case p.repeats != nil:
		r.result = m.resultOf(p.repeats)
		r.result.Repeat = true
	case p.reserved != nil:
		r.result = m.resultOf(p.reserved)
		r.result.Order = draft.Order
		r.result.Order.ClientID = p.reserved.Intent.ClientID
	default:
		r.result = Result{Order: draft.Order, Filled: amount.Zero, AvgPrice: amount.Zero, Clipped: p.stages.Clipped()}
		if o := &draft.Order; bridle.IsSet(draft.UnitRisk) && bridle.IsSet(o.Stop) && bridle.IsSet(o.Size) {
			r.result.RiskUSD = o.Size.Mul(draft.UnitRisk)
		}
	}
	r.result.Err, r.result.LimitClamped = p.err, draft.Clamped
	if draft.Exit && (bridle.IsSet(draft.Asked.Stop) || bridle.IsSet(draft.Asked.TakeProfit)) {
		r.result.StopWarning = errors.New("the order only reduces the opposite position, so its Stop and TakeProfit were dropped")
	}
	return r.record(m)
}

func (r *OrderRequest) record(m *Machine) *decisionlog.Record {
	draft, o := &r.draft, &r.result.Order
	record := r.progress.stages.NewRecord(decisionlog.PlaceOrder, o.Reason)
	record.Request = decisionlog.Request{
		Symbol: o.Symbol, Side: o.Side, ClientID: o.ClientID, SizeUSD: cmp.Or(draft.Asked.SizeUSD, o.SizeUSD), Size: o.Size,
		LimitPrice: o.Price, StopLoss: o.Stop, TakeProfit: o.TakeProfit, RiskUSD: r.result.RiskUSD,
		Marketable: draft.Symbol != nil && !bridle.IsSet(draft.Asked.Price), ReduceOnly: o.ReduceOnly, TIF: o.TimeInForce, Leverage: o.Leverage,
		ReferencePrice: draft.MidPrice(),
	}
	if record.Context == nil && draft.Symbol != nil && draft.Symbol.Allowed {
		record.Context = audit.ContextOf(m.account)
	}
	return record
}

func (m *Machine) resultOf(order *orders.Order) Result {
	intent := order.Intent
	r := Result{
		Order: bridle.Order{
			Symbol: order.Symbol, Side: order.Side, SizeUSD: intent.Value, Size: order.Size, Price: order.Price, TimeInForce: order.TimeInForce, ReduceOnly: order.ReduceOnly,
			Stop: intent.Stop, TakeProfit: intent.TakeProfit, Leverage: intent.Asked.Leverage, Isolated: intent.Asked.Isolated, ClientID: intent.ClientID, ExpiresAt: intent.CancelAt,
		},
		OrderID: order.ID, Status: order.Status, Filled: amount.OrZero(order.Filled), AvgPrice: amount.OrZero(order.AvgPrice), Clipped: intent.Clipped, Err: orders.OutcomeOf(order),
	}
	if !bridle.IsSet(intent.Stop) {
		return r
	}
	r.RiskUSD = bridle.RiskToStop(order.Size, order.Price, intent.Stop)
	leg := m.account.Orders.Leg(order, ids.StopLeg)
	if leg != nil {
		r.Stop = leg.OrderState
	}
	switch {
	case intent.Joins || r.Err != nil || !order.Logging:
	case leg != nil && leg.Status == bridle.Rejected:
		r.StopWarning = fmt.Errorf("the stop was %s; the gate places another for what fills, or closes it", orders.OutcomeOf(leg).Error())
	case leg == nil:
		r.StopWarning = errors.New("the venue has not confirmed the stop; the gate checks, and places one if it is missing")
	case order.Filled.IsPositive() && !order.IsFullyFilled():
		r.StopWarning = errors.New("the venue does not arm the stop of a partly filled entry; the gate is placing one for what has filled")
	}
	return r
}

// LeverageReply is the venue's answer to setting the leverage for a reserved entry. An error ends the request.
type LeverageReply struct {
	Request *OrderRequest
	Err     error
}

func (e LeverageReply) apply(m *Machine, now time.Time) {
	p, draft := &e.Request.progress, &e.Request.draft
	if e.Err == nil {
		m.account.Positions.ConfirmLeverage(draft.Symbol, draft.Leverage, now)
		return
	}
	if !orders.IsDefiniteFailure(e.Err) {
		m.account.Positions.ForgetLeverage(draft.Symbol)
	}
	m.account.Void(p.reserved, now)
	p.reserved, p.err = nil, fmt.Errorf("%w: setting the leverage: %s", bridle.ErrNotPlaced, e.Err.Error())
	if errors.Is(e.Err, bridle.ErrRejected) {
		p.err = fmt.Errorf("setting the leverage: %w", e.Err)
	}
}

// StandalonePreparation sizes a normalized entry on a standalone machine, which has no stages to do that.
type StandalonePreparation struct{ Request *OrderRequest }

func (e StandalonePreparation) apply(m *Machine, now time.Time) {
	p, draft := &e.Request.progress, &e.Request.draft
	if draft.Exit || !p.IsAlive() {
		return
	}
	p.Fail(draft.ApplyExitRules(m.config, now))
	if !draft.IsSized() {
		p.Fail(pretrade.ErrNoSize())
	}
	if p.IsAlive() {
		p.Fail(draft.ComputeSize())
	}
}

// HandOff follows [Machine.Authorize] on a standalone machine, whose host sends the order and keeps its own log.
type HandOff struct{ Request *OrderRequest }

func (e HandOff) apply(m *Machine, now time.Time) {
	e.Request.progress.reserved.HandOff()
	m.account.PruneStandalone(now)
}
