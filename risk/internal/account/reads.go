package account

import (
	"time"

	"github.com/bridle-go/bridle/risk/internal/clock"
)

// ReadState is how well the account is known.
type ReadState struct {
	// Restored is true if the ledger came from the store.
	Restored bool
	// skipped is true if fills were left out of the next snapshot.
	skipped bool
	// Last is the start of the latest read that was loaded.
	Last clock.Moment
	// ConfirmedAt is the last word of the account, and streaming the last that its events flow.
	ConfirmedAt, StreamingAt time.Time
	// resyncSequence is when events were last said to be missing.
	resyncSequence int64
	// SnapshotRequest runs while a snapshot is due.
	SnapshotRequest clock.Stopwatch
	requestSequence int64
	// Suspect is true if the latest snapshot disagreed with the events, so that no halt may latch
	// before the next. UnconfirmedBreach is true while a loss limit waits for that or any snapshot.
	Suspect, UnconfirmedBreach bool
	// corrected is true if the latest snapshot changed a position without a fill.
	corrected bool
	// disputed is true if it was rejected for lacking a position.
	disputed bool
	// Truncated is true if it may have omitted open orders.
	Truncated bool
}

// Read is a snapshot that is under way.
type Read struct {
	clock.Moment
	Since time.Time
	// venueTime is how far the venue had come in it, which a node that lags puts before its start.
	venueTime time.Time
}

// RequireResync marks the account stale until a snapshot whose read begins after this call is loaded.
func (a *Account) RequireResync() {
	a.Reads.resyncSequence = a.NewMoment(time.Time{}).Sequence
}

// NeedsResync reports whether the positions are not loaded, or the last snapshot predates [Account.RequireResync].
func (a *Account) NeedsResync() bool {
	return !a.Positions.Loaded || a.Reads.resyncSequence > a.Reads.Last.Sequence
}

// RequestSnapshot asks for a snapshot soon.
func (a *Account) RequestSnapshot(now time.Time) {
	a.Reads.SnapshotRequest.Elapsed(now)
	a.Reads.requestSequence = a.NewMoment(now).Sequence
}

// BeginRead returns the Read to pass to [Account.LoadSnapshot]. It restarts the day if the clock has moved back
// past the history's horizon.
func (a *Account) BeginRead(now time.Time) Read {
	a.PnL.AdvanceDay(now)
	if a.History.Horizon.IsZero() {
		a.History.Horizon = clock.Midnight(now)
	}
	if a.History.Horizon.After(now.Add(SnapshotOverlap)) || a.PnL.Ledger.Day.After(now.Add(SnapshotOverlap)) {
		// The clock was wrong. What it had counted into another day is counted again.
		a.PnL.RestartDay(clock.Midnight(now))
		a.Positions.SetLoaded(false)
		a.History.Horizon = a.PnL.Ledger.Day
		clear(a.History.Counted)
	}
	return Read{a.NewMoment(now), a.History.Horizon, now}
}

// SkipHistory gives up on the fills before today or, failing that, before now.
func (a *Account) SkipHistory(now time.Time) {
	a.Positions.SetLoaded(false)
	a.Reads.skipped = true
	a.PnL.Ledger.DropMissedAfter(a.History.Horizon)
	if a.History.Horizon.Before(a.PnL.Ledger.Day) {
		a.History.Horizon = a.PnL.Ledger.Day
	} else {
		a.History.Horizon = now
		a.PnL.Ledger.MarkIncomplete()
	}
}

// precedes reports whether the venue had done at m what the read must show.
func (a *Account) precedes(m clock.Moment, r *Read) bool {
	return m.Sequence < r.Sequence && (!a.Venue.Live || !a.Positions.Loaded || r.venueTime.Sub(m.Time) >= clock.MaxReadLag || m.Time.Sub(r.Time) >= clock.MaxReadLag)
}

// MarkSnapshotDue is want for a periodic snapshot, which one that is under way satisfies.
func (a *Account) MarkSnapshotDue(now time.Time) { a.Reads.SnapshotRequest.Elapsed(now) }
