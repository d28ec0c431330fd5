package core

import (
	"context"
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

// SpendRequest is a host's own action that costs money.
type SpendRequest struct {
	progress Progress
	value    decimal.Decimal
	reason   string
	action   func(context.Context) error
}

// NewSpendRequest returns a request to run action, which costs value in USD.
func NewSpendRequest(value decimal.Decimal, reason string, action func(context.Context) error) *SpendRequest {
	return &SpendRequest{progress: Progress{addsRisk: true}, value: value, reason: reason, action: action}
}

// Progress implements [Request].
func (r *SpendRequest) Progress() *Progress { return &r.progress }

func (r *SpendRequest) normalize(*Machine, time.Time) Prerequisite {
	r.progress.err = bridle.ValidateReason(r.reason)
	if !amount.AreBounded(r.value) || r.value.IsNegative() {
		r.progress.err = bridle.Refuse(bridle.InvalidOrder, "the amount to spend must be a finite number of 0 or more")
	}
	return Prerequisite{}
}

func (r *SpendRequest) reserve(m *Machine, keep bool, now time.Time) {
	p := &r.progress
	p.err = pretrade.AsError(m.checker.CheckSpend(r.value, now))
	if !keep {
		return
	}
	p.stages.SetContext(audit.ContextOf(m.account))
	if p.err == nil {
		p.err = pretrade.AsError(m.checker.TakeSpend(now))
	}
	if p.err == nil {
		ticket := bridle.Ticket{Ref: m.account.IDs.NewRef(ids.HostSpend, m.slot), Side: bridle.Buy, Size: r.value}
		p.reserved = m.account.Reserve(&ticket, &orders.Intent{Sent: now, Expires: now.Add(m.config.ActionExpiry), Value: r.value})
	}
}

func (r *SpendRequest) addTo(dispatch *Dispatch, _ *Machine) { dispatch.Spend = r.action }

func (r *SpendRequest) complete(*Machine, time.Time) *decisionlog.Record {
	record := r.progress.stages.NewRecord(decisionlog.Spend, r.reason)
	record.Request.SizeUSD = r.value
	return record
}
