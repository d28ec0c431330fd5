package core

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/risk/internal/account"
	"github.com/bridle-go/bridle/risk/internal/amount"
	"github.com/bridle-go/bridle/risk/internal/pretrade"
)

// GroupRequest is entries that are admitted together or not at all.
type GroupRequest struct {
	Orders []OrderRequest
	Swaps  []*SwapRequest

	maxLoss decimal.Decimal
	// group is nil unless it is registered.
	group *account.Group
	// id is kept through every evaluation. isMaybeStored is true if another commit may have written an earlier one.
	id            string
	isMaybeStored bool
	// legSizes has each leg's expected size after the alignment, in the order of Legs.
	legSizes []decimal.Decimal
	// begin and seal are evaluated before and after the legs.
	begin, seal groupStep
}

// NewGroupRequest returns a request for legs that may lose maxLoss together.
func NewGroupRequest(orderLegs []bridle.Order, swapLegs []bridle.Swap, maxLoss decimal.Decimal) *GroupRequest {
	r := &GroupRequest{Orders: make([]OrderRequest, len(orderLegs)), maxLoss: maxLoss}
	for i := range orderLegs {
		r.Orders[i].Init(&orderLegs[i])
		r.Orders[i].groupMaxLoss = maxLoss
	}
	for i := range swapLegs {
		r.Swaps = append(r.Swaps, NewSwapRequest(&swapLegs[i]))
		r.Swaps[i].isGroupLeg = true
	}
	r.begin = groupStep{progress: Progress{addsRisk: true}, evaluate: r.register}
	r.seal = groupStep{progress: Progress{addsRisk: true}, evaluate: r.requireAll}
	return r
}

// Legs returns the requests of the orders, and then of the swaps.
func (r *GroupRequest) Legs() (legs []Request) {
	for i := range r.Orders {
		legs = append(legs, &r.Orders[i])
	}
	for _, swap := range r.Swaps {
		legs = append(legs, swap)
	}
	return legs
}

// Admission returns the requests to evaluate, in order, once every leg is prepared.
func (r *GroupRequest) Admission() []Request {
	return slices.Concat([]Request{&r.begin}, r.Legs(), []Request{&r.seal})
}

// FailTogether ends every leg if one has failed, is a repeat or is no entry. It returns that leg's error, or nil.
func (r *GroupRequest) FailTogether() error {
	err := r.begin.progress.err
	for _, leg := range r.Legs() {
		switch p := leg.Progress(); {
		case p.repeats != nil:
			err = cmp.Or(err, error(bridle.Refuse(bridle.InvalidOrder, "ClientID %q has been used, so the group is not sent again", p.repeats.Intent.ClientID)))
		case p.err != nil:
			err = cmp.Or(err, p.err)
		case !p.addsRisk:
			err = cmp.Or(err, error(bridle.Refuse(bridle.InvalidOrder, "every leg of a group must be an entry, but one would reduce a position")))
		}
	}
	for _, leg := range r.Legs() {
		if p := leg.Progress(); err != nil && (p.err == nil || r.begin.progress.err != nil) {
			p.err, p.repeats = err, nil
		}
	}
	return err
}

func (r *GroupRequest) register(m *Machine, now time.Time) error {
	if r.id == "" {
		r.id = m.account.IDs.NewRecordID()
	} else {
		r.isMaybeStored = m.replica.Enabled
	}
	m.account.RemoveGroup(r.group, false) // from an evaluation that another gate's commit outdated
	r.group = nil
	(&GroupWatch{}).start(m, now) // a group that has just ended frees its markets
	var legs []account.GroupLeg
	for i := range r.Orders {
		legs = append(legs, account.GroupLeg{Symbol: r.Orders[i].draft.Symbol.Name})
	}
	for _, swap := range r.Swaps {
		legs = append(legs, account.GroupLeg{Token: swap.quote.Token})
	}
	for i, leg := range legs {
		if slices.Contains(legs[:i], leg) {
			return bridle.Refuse(bridle.InvalidOrder, "%s is in two legs of the group", cmp.Or(leg.Symbol, leg.Token.Symbol))
		}
	}
	// The deadline leaves time to send the legs, to resolve them and to bring them in line.
	deadline := now.Add(m.config.ActionExpiry + m.config.CloseTimeout)
	group := &account.Group{ID: r.id, Slot: m.slot, MaxLoss: r.maxLoss, Legs: legs, OpenedAt: now, Deadline: deadline}
	refusal := m.account.AddGroup(group)
	if refusal == nil {
		r.group = group
	}
	return pretrade.AsError(refusal)
}

// requireAll takes back every reservation unless each leg has one.
func (r *GroupRequest) requireAll(m *Machine, now time.Time) error {
	err := r.FailTogether()
	if err != nil {
		Withdrawal{Requests: r.Legs()}.apply(m, now)
		m.account.RemoveGroup(r.group, r.isMaybeStored)
		r.group = nil
	}
	return err
}

// GroupAbort takes back the legs that have not been sent, after one has failed.
type GroupAbort struct{ Request *GroupRequest }

func (e GroupAbort) apply(m *Machine, now time.Time) {
	unsent := slices.DeleteFunc(e.Request.Legs(), func(leg Request) bool { return leg.Progress().done })
	Withdrawal{Requests: unsent, MaybeStored: true}.apply(m, now)
	for _, leg := range unsent {
		leg.Progress().Fail(fmt.Errorf("%w: an earlier leg of the group failed", bridle.ErrNotPlaced))
	}
}

// groupStep is a part of a group's admission that reserves and sends nothing itself.
type groupStep struct {
	progress Progress
	evaluate func(*Machine, time.Time) error
}

// Progress implements [Request].
func (s *groupStep) Progress() *Progress { return &s.progress }

func (s *groupStep) normalize(*Machine, time.Time) Prerequisite       { return Prerequisite{} }
func (s *groupStep) reserve(m *Machine, _ bool, now time.Time)        { s.progress.err = s.evaluate(m, now) }
func (s *groupStep) addTo(*Dispatch, *Machine)                        {}
func (s *groupStep) complete(*Machine, time.Time) *decisionlog.Record { return nil }

// GroupAlignment finds, once every leg has been sent, what must be sold to bring the legs in line with the one that filled least.
type GroupAlignment struct {
	Request *GroupRequest

	// Fraction is how much of every leg is kept, from 0 to 1. At zero the group is closed whole.
	Fraction decimal.Decimal
	Exits    []bridle.Order
	Sales    []bridle.Swap
}

func (t *GroupAlignment) start(m *Machine, now time.Time) {
	r := t.Request
	t.Fraction = amount.One
	wasSent := false
	for _, leg := range r.Legs() {
		var fraction decimal.Decimal
		if order := leg.Progress().reserved; order != nil {
			wasSent, fraction = true, amount.Zero
			if order.IsFinal() {
				fraction = order.Filled.DivRound(order.Size, 12)
			}
		}
		t.Fraction = amount.Min(t.Fraction, amount.OrZero(fraction))
	}
	switch {
	case r.group == nil:
	case !wasSent:
		m.account.RemoveGroup(r.group, m.replica.Enabled)
		r.group = nil
	case t.Fraction.IsZero():
		m.account.CloseGroup(r.group, fmt.Sprintf("A leg of group %s did not fill, so the others are closed.", r.group.ID))
	default:
		t.findExcess(m, now)
	}
}

// findExcess leaves out an excess that is under the market's minimum.
func (t *GroupAlignment) findExcess(m *Machine, now time.Time) {
	r := t.Request
	reason := fmt.Sprintf("A leg of group %s filled only in part, so the others are reduced to match.", r.group.ID)
	for i := range r.Orders {
		order, symbol := r.Orders[i].progress.reserved, r.Orders[i].draft.Symbol
		side, keptSize := order.Side.Opposite(), order.Filled
		excess := symbol.Market.RoundSize(amount.PositiveDifference(order.Filled, order.Size.Mul(t.Fraction)))
		limit := symbol.Market.Through(m.checker.SweepPrice(symbol, side, excess, now), initialChase, side)
		if !excess.Mul(amount.Min(limit, symbol.Position.Mark)).LessThan(symbol.Market.MinValue()) && excess.IsPositive() {
			t.Exits = append(t.Exits, bridle.Order{Symbol: symbol.Name, Side: side, Size: excess, Price: limit, TimeInForce: bridle.Immediate, ReduceOnly: true, Reason: reason})
			keptSize = keptSize.Sub(excess)
		}
		r.legSizes = append(r.legSizes, keptSize)
	}
	for _, swap := range r.Swaps {
		order := swap.progress.reserved
		keptSize := order.Intent.Swap.Out
		excessValue := amount.PositiveDifference(order.Filled, order.Size.Mul(t.Fraction))
		if !excessValue.LessThan((&bridle.Market{}).MinValue()) {
			size := order.Intent.Swap.Out.Mul(excessValue).DivRound(order.Filled, 18)
			t.Sales = append(t.Sales, bridle.Swap{Token: order.Intent.Swap.Token, Side: bridle.Sell, Size: size, Reason: reason})
			keptSize = keptSize.Sub(size)
		}
		r.legSizes = append(r.legSizes, keptSize)
	}
}

// GroupAligned follows the exits of a [GroupAlignment]. Unless they all succeeded, the group is closed. It sets ID if the group is open.
type GroupAligned struct {
	Request   *GroupRequest
	Succeeded bool

	ID string
}

func (e *GroupAligned) apply(m *Machine, _ time.Time) {
	group := e.Request.group
	if group == nil {
		return
	}
	if e.Succeeded {
		m.account.OpenGroup(group, e.Request.legSizes)
	} else {
		m.account.CloseGroup(group, fmt.Sprintf("The legs of group %s could not be brought in line, so they are closed.", group.ID))
	}
	if group.State == account.GroupOpen {
		e.ID = group.ID
	}
	m.effects.Replicate = true
}

// GroupWatch advances every group, and selects the tokens to sell for those that are closing.
type GroupWatch struct{ Sales []account.Sale }

func (t *GroupWatch) start(m *Machine, now time.Time) {
	if len(m.account.Groups) > 0 {
		// While the store fails there may be no leader, and MaxLoss must still act.
		sales := m.account.WatchGroups(m.replica.Leads(now) || m.replica.Failing, now)
		if m.config.Swaps != nil && m.replica.SellsForHalts(now) {
			t.Sales = sales
		}
		m.effects.Reconcile = true
	}
}

// GroupStatus is a group that is open or being closed. Package risk documents the fields.
type GroupStatus struct {
	ID, Strategy              string
	Symbols                   []string
	PnL, MaxLoss, OfflineLoss decimal.Decimal
	Closing                   bool
}

func (v View) groupStatuses() (statuses []GroupStatus) {
	s := v.m.account
	for _, group := range s.Groups {
		if group.State == account.GroupClosed || !v.m.sees(group.Slot) {
			continue
		}
		status := GroupStatus{
			ID: group.ID, Strategy: s.StrategyName(group.Slot), PnL: s.GroupPnL(group).Decimal(), MaxLoss: group.MaxLoss,
			OfflineLoss: s.GroupOfflineLoss(group), Closing: group.State == account.GroupClosing,
		}
		for _, leg := range group.Legs {
			status.Symbols = append(status.Symbols, cmp.Or(leg.Symbol, leg.Token.Symbol))
		}
		statuses = append(statuses, status)
	}
	return statuses
}
