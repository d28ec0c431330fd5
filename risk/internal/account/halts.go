package account

import (
	"fmt"
	"slices"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/internal/exact"
	"github.com/bridle-go/bridle/risk/internal/halts"
	"github.com/bridle-go/bridle/risk/internal/ids"
	"github.com/bridle-go/bridle/risk/internal/position"
	"github.com/bridle-go/bridle/risk/internal/spot"
)

// ActiveHalts returns the halts in force at now, including those that are not stored yet.
func (a *Account) ActiveHalts(now time.Time) []halts.Halt { return a.Halts.Merged().Active(now) }

// ApplyHaltNote applies a change to the halts.
func (a *Account) ApplyHaltNote(n halts.Note) {
	a.ChangeHalts(n.Halt.Since, func() { a.Halts.Add(n, a.HasStore) })
}

// ChangeHalts makes a change, and acts on what it did.
func (a *Account) ChangeHalts(now time.Time, change func()) {
	before := a.Halts.Merged()
	change()
	after := a.Halts.Merged()
	for slot := range len(after.Strategies) + 1 {
		a.emitNewHalts(ids.Slot(slot), &before, &after, now)
	}
	if since := halts.FlattenSince(after.Active(now)); !since.Equal(a.Halts.FlattenSince) {
		a.Halts.SetFlatten(since, a.NewMoment(now).Sequence)
		if !since.IsZero() {
			a.RequestSnapshot(now) // there may be a position that no event has told of
		}
	}
	a.applyResumes(now)
	for _, symbol := range a.Positions.Active {
		symbol.MarkDue()
	}
}

// NewHaltEvent returns the alert that halt began at now.
func NewHaltEvent(halt *halts.Halt, now time.Time) *Event {
	refusal := halt.Refusal()
	return &Event{Kind: HaltEvent, Time: now, Message: refusal.Error(), Code: halt.Code, Err: refusal}
}

// applyResumes resets the history for the resumes that the ledger has not seen.
func (a *Account) applyResumes(now time.Time) {
	stored := &a.Halts.Stored
	if !a.Positions.Loaded {
		return
	}
	if stored.Resumes > a.PnL.Ledger.Resumes {
		a.PnL.Resume(stored.Resumes, stored.PeakResets)
		a.Emit(ResumeEvent, now, "", "the owner has resumed trading")
	}
	for i := range stored.Strategies {
		if own, slot := &stored.Strategies[i], ids.Slot(i+1); own.Resumes > 0 && a.PnL.ResumeStrategy(slot, own.Resumes, own.PeakResets) {
			a.EmitFor(slot, ResumeEvent, now, "", "the owner has resumed strategy %s", a.StrategyName(slot))
		}
	}
}

// FlattenedSince returns the Since of the kill switch if its flattening is known to be done, or zero.
func (a *Account) FlattenedSince(now time.Time) time.Time {
	b := &a.Halts
	open := func(symbol *position.Symbol) bool {
		return !symbol.Unmanaged && (!symbol.ExpectedSize().IsZero() || !symbol.IsSettled() || len(symbol.WorkingEntries()) > 0)
	}
	if b.FlattenSince.IsZero() || a.Reads.Last.Sequence < b.FlattenSequence || a.NeedsResync() || a.IsUnconfirmed(now) || a.Reads.Truncated ||
		slices.ContainsFunc(a.Positions.Active, open) || slices.ContainsFunc(a.Spot.Bought, (*spot.Purchase).IsSellable) {
		return time.Time{}
	}
	return b.FlattenSince
}

// Latch makes a halt of a refusal, unless one with its code holds already.
func (a *Account) Latch(slot ids.Slot, r *bridle.Refusal, now time.Time) {
	if !slices.ContainsFunc(a.Halts.Merged().Of(slot).Active(now), func(h halts.Halt) bool { return h.Code == r.Code }) {
		h := halts.Halt{Code: r.Code, Reason: r.Reason, Limit: r.Limit, Got: r.Got, Since: now, Until: r.Until}
		a.ApplyHaltNote(halts.Note{ID: a.IDs.NewRecordID(), Tool: decisionlog.Halt, Halt: h, Slot: slot})
	}
}

// CheckLossLimits latches the loss limits that the account has reached, so that a recovery cannot undo
// that. Closing waits for [State.confirmBreaches], unless the venue's events are lossless.
func (a *Account) CheckLossLimits(now time.Time) {
	if !a.Positions.Loaded || slices.ContainsFunc(a.Positions.StaleValues, (*position.Symbol).HasBufferedFills) {
		return
	}
	a.applyResumes(now)
	var breaches [2]*bridle.Refusal
	if !a.PnL.IsWithinBounds() {
		if !a.Reads.Suspect {
			a.PnL.UpdatePeak()
		}
		breaches = a.PnL.LossBreaches(exact.Number{})
	}
	a.Reads.UnconfirmedBreach = false
	a.latchBreaches(ids.DefaultSlot, breaches, now)
	if len(a.Strategies) > 0 {
		a.checkStrategyLossLimits(now)
	}
}

// latchBreaches halts the scope in slot for each breach. It reports whether one awaits a snapshot.
func (a *Account) latchBreaches(slot ids.Slot, breaches [2]*bridle.Refusal, now time.Time) (isUnconfirmed bool) {
	for _, r := range breaches {
		if r == nil {
			continue
		}
		if !a.Reads.Suspect {
			a.Latch(slot, r, now)
		}
		switch {
		case a.Reads.Suspect:
			isUnconfirmed = true
		case a.Venue.Lossless:
			a.closeForHalt(slot, r.Code, now)
		case a.missingCloses(slot, r.Code, now) != nil:
			isUnconfirmed = true
		}
	}
	a.Reads.UnconfirmedBreach = a.Reads.UnconfirmedBreach || isUnconfirmed
	return isUnconfirmed
}

// confirmBreaches closes for the loss limits that are reached at the marks of a consistent snapshot too.
func (a *Account) confirmBreaches(snapshot *bridle.Snapshot, now time.Time) {
	if !a.Reads.UnconfirmedBreach || a.Reads.Suspect || !a.IsFresh(snapshot.Time, now) {
		return
	}
	// offsets is how the PnL at the snapshot's marks differs, for the account and for each strategy.
	var offsets [ids.MaxStrategies + 1]exact.Number
	for i := range snapshot.Positions {
		p := &snapshot.Positions[i]
		for part := range a.Positions.Symbols[p.Symbol].Family {
			if part.Unmanaged {
				continue
			}
			offset := exact.Of(part.Position.Size).Mul(exact.Of(p.Mark).Sub(exact.Of(part.Position.Mark)))
			offsets[ids.DefaultSlot] = offsets[ids.DefaultSlot].Add(offset)
			if part.Slot != ids.DefaultSlot {
				offsets[part.Slot] = offsets[part.Slot].Add(offset)
			}
		}
	}
	for i := range len(a.Strategies) + 1 {
		slot := ids.Slot(i)
		current := a.LossBreaches(slot, exact.Number{})
		for i, r := range a.LossBreaches(slot, offsets[slot]) {
			if r != nil && current[i] != nil {
				a.closeForHalt(slot, r.Code, now)
			}
		}
	}
	a.CheckLossLimits(now)
}

func (a *Account) closeForHalt(slot ids.Slot, code bridle.Code, now time.Time) {
	if scope := a.missingCloses(slot, code, now); scope != nil {
		a.ApplyHaltNote(halts.Note{Halt: halts.Halt{Since: now}, Closes: scope, Slot: slot})
	}
}

// missingCloses returns the part of this gate's scope that the halt with code does not close yet, or nil.
func (a *Account) missingCloses(slot ids.Slot, code bridle.Code, now time.Time) *halts.CloseScope {
	if a.ConfigOf(slot).Limits().KeepPositionsOnHalt || a.Standalone {
		return nil
	}
	closes := slices.DeleteFunc(slices.Clone(a.Halts.Merged().Of(slot).Closes), func(c halts.CloseScope) bool { return c.Code != code })
	missing := halts.CloseScope{Code: code, Spot: a.Config.Swaps != nil && !slices.ContainsFunc(closes, func(c halts.CloseScope) bool { return c.Spot })}
	for _, symbol := range a.Positions.Active {
		name := symbol.Market.Symbol
		if slot != ids.DefaultSlot && symbol.Slot != slot || slices.Contains(missing.Symbols, name) {
			continue
		}
		if a.InScope(symbol, now) && !slices.ContainsFunc(closes, func(c halts.CloseScope) bool { return slices.Contains(c.Symbols, name) }) {
			missing.Symbols = append(missing.Symbols, name)
		}
	}
	if !missing.Spot && len(missing.Symbols) == 0 {
		return nil
	}
	return &missing
}

// CloseReason returns why a loss halt among halts closes what matches, or "".
func (a *Account) CloseReason(slot ids.Slot, matches func(halts.CloseScope) bool, now time.Time) string {
	merged := a.Halts.Merged()
	for _, row := range [...]halts.Row{merged, merged.Of(slot)} {
		for _, h := range row.Active(now) {
			if slices.ContainsFunc(row.Closes, func(c halts.CloseScope) bool { return c.Code == h.Code && matches(c) }) {
				return fmt.Sprintf("A loss limit closes what the gate opened (%s): %s.", h.Code, h.Reason)
			}
		}
	}
	return ""
}

func (a *Account) emitNewHalts(slot ids.Slot, before, after *halts.Row, now time.Time) {
	for _, h := range after.Of(slot).Active(now) {
		if !slices.ContainsFunc(before.Of(slot).Active(now), func(old halts.Halt) bool { return old.Code == h.Code && old.Mode == h.Mode }) {
			event := NewHaltEvent(&h, now)
			event.Strategy = a.StrategyName(slot)
			a.EmitEvent(event)
		}
	}
}
