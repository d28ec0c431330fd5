package core

import (
	"slices"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/pricebatch"
	"github.com/bridle-go/bridle/risk/internal/clock"
	"github.com/bridle-go/bridle/risk/internal/halts"
	"github.com/bridle-go/bridle/risk/internal/ids"
	"github.com/bridle-go/bridle/risk/internal/orders"
)

// VenueEvent is an event from the venue's stream, other than a tick.
type VenueEvent struct{ Event bridle.Event }

func (e *VenueEvent) apply(m *Machine, now time.Time) {
	s := m.account
	if batch, isBatch := e.Event.(*pricebatch.Batch); isBatch { // only from a stepped venue
		for i := range batch.Marks {
			s.ApplyMark(&batch.Marks[i])
			s.CheckLossLimits(now)
		}
		for i := range batch.Books {
			s.ApplyBook(&batch.Books[i], now)
		}
		return
	}
	s.Apply(e.Event, now)
	if _, isMark := e.Event.(bridle.MarkEvent); isMark {
		s.CheckLossLimits(now) // one step can have several marks, as from a candle's high to its low
	}
	if m.venue.Stepped || s.Standalone {
		return
	}
	// Only what may leave a position without its stop cannot wait for the next heartbeat.
	switch event := e.Event.(type) {
	case bridle.FundingEvent:
		s.CheckLossLimits(now)
	case bridle.FillEvent:
		s.CheckLossLimits(now)
		order := s.Orders.Find(orders.Name{ID: event.OrderID, Ref: event.Ref})
		m.effects.Reconcile = order == nil || !order.Sending && s.Orders.LacksStop(order)
	case bridle.OrderEvent:
		order := s.Orders.Find(orders.Name{ID: event.ID, Ref: event.Ref})
		m.effects.Reconcile = order != nil && order.Kind == bridle.StopLoss && event.Status.Ended() && !s.Positions.SymbolOf(order).ExpectedSize().IsZero()
	case bridle.ResyncEvent:
		m.effects.Read = true
	}
	m.effects.Read = m.effects.Read || s.Reads.UnconfirmedBreach
	m.effects.Replicate = len(s.Orders.Unclaimed) > 0 && !m.replica.Failing
	m.replicateHalts()
}

// Tick ends a step of a stepped venue, or a call on one. See [Effects.Idle].
type Tick struct{}

func (Tick) apply(m *Machine, now time.Time) {
	m.account.CheckLossLimits(now)
	m.checkHealthForAlerts(now)
	m.effects.Idle = m.isIdle(now)
}

// isIdle is true for most steps of a replay, which then run no background task.
func (m *Machine) isIdle(now time.Time) bool {
	s := m.account
	if !m.replica.IsIdle(now) || m.dueReads(now) != (dueReads{}) || m.outbox.HasWork() || len(s.Spot.Bought) > 0 || len(s.Groups) > 0 {
		return false
	}
	for _, symbol := range s.Positions.Active {
		if symbol.IsDue || len(symbol.Trade.Lots) > 0 && s.HasExitRules(symbol.Slot) {
			return false
		}
	}
	return true
}

// BackgroundError is a failure that no caller waits for.
type BackgroundError struct {
	Activity string
	Err      error
}

func (e BackgroundError) apply(m *Machine, now time.Time) { m.reportError(e.Activity, e.Err, now) }

// Subscription says which events have a subscriber, so that the others are never formatted.
type Subscription struct{ Alerts, OrderFills bool }

func (s Subscription) apply(m *Machine, _ time.Time) { m.account.Subscribe(s.Alerts, s.OrderFills) }

// maxAbsence is how far back a gate with no stored ledger looks for fills that its log lacks.
const maxAbsence = 7 * clock.Day

// SessionStart names the gate's session from Seed, before the account is read.
type SessionStart struct {
	Seed []any
	// LastLogged is the time of the log's latest record.
	LastLogged time.Time
}

func (e SessionStart) apply(m *Machine, now time.Time) {
	m.account.IDs.StartSession(e.Seed...)
	if !m.account.Reads.Restored && e.LastLogged.Before(clock.Midnight(now)) && clock.IsWithin(maxAbsence, e.LastLogged, now) {
		m.account.ReplayFillsSince(e.LastLogged)
	}
}

// AccountOpened follows the first snapshot. Seed is that of [SessionStart].
type AccountOpened struct{ Seed []any }

func (e AccountOpened) apply(m *Machine, now time.Time) {
	s := m.account
	// With no store, only the account distinguishes this gate from an earlier one.
	s.IDs.StartSession(append(slices.Clip(e.Seed), s.Portfolio.Equity().String(), len(s.History.Counted), len(s.Orders.ByID))...)
	s.ChangeHalts(now, func() {})
}

// HaltChange is the owner's kill, or a resume on a gate with no store.
type HaltChange struct{ Note halts.Note }

func (e HaltChange) apply(m *Machine, _ time.Time) {
	m.account.ApplyHaltNote(e.Note)
	m.effects.Reconcile = true
}

// LossCheck latches a loss limit that is reached, and the halt of a check's Refusal if there is one.
type LossCheck struct {
	Refusal *bridle.Refusal
	// IsOwn is true if it is from one of the strategy's own checks, and so halts only that.
	IsOwn bool
}

func (e LossCheck) apply(m *Machine, now time.Time) {
	m.account.CheckLossLimits(now)
	if r := e.Refusal; r != nil && r.Halt && (r.Until.IsZero() || r.Until.After(now)) {
		slot := ids.DefaultSlot
		if e.IsOwn {
			slot = m.slot
		}
		m.account.Latch(slot, r, now)
	}
}
