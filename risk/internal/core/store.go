package core

import (
	"errors"
	"time"

	"github.com/bridle-go/bridle/risk/internal/account"
	"github.com/bridle-go/bridle/risk/internal/env"
	"github.com/bridle-go/bridle/risk/internal/halts"
	"github.com/bridle-go/bridle/risk/internal/orders"
	"github.com/bridle-go/bridle/risk/internal/replication"
)

// StorePosition is how much of the store a gate has read.
type StorePosition struct {
	Version int64
	// Epoch counts the times that another gate has added risk or changed the halts.
	Epoch int64
}

// StorePosition returns how much of the store the gate has read.
func (v View) StorePosition() StorePosition {
	return StorePosition{Version: v.m.replica.Version, Epoch: v.m.replica.Epoch}
}

// IsMember reports whether the gate has joined its store.
func (v View) IsMember() bool { return v.m.replica.Name != "" }

// StandingAlerts returns the alerts that still hold, and that came before anyone could subscribe.
func (v View) StandingAlerts() []account.Event {
	return append(v.m.replica.ForeignStoreAlerts(v.now), v.standingProblemAlerts()...)
}

// StoreLoad is a read of the rows after Version.
type StoreLoad struct {
	Version int64

	sequence int64
}

func (t *StoreLoad) start(m *Machine, _ time.Time) {
	t.Version, t.sequence = m.replica.Version, m.account.Sequence
}

// StoreRows ends a [StoreLoad] with decoded rows. Err is then set if they could not be used.
type StoreRows struct {
	Load    *StoreLoad
	Values  []any
	Version int64
	// Rollback, if set, is why the whole store was read again.
	Rollback, Err error
}

func (r *StoreRows) apply(m *Machine, now time.Time) {
	if r.Rollback == nil {
		r.Err = m.replica.ApplyRows(r.Values, r.Version, r.Load.sequence, r.Err, now)
	} else {
		r.Err = m.replica.RecoverFromRollback(r.Values, r.Version, r.Rollback, r.Err, now)
		m.outbox.RequireScan() // halt notes that were logged may be back in the store
		m.effects.Read, m.effects.Replicate = r.Err == nil, r.Err == nil
	}
	m.effects.Reconcile = len(r.Values) > 0 && len(m.account.ActiveHalts(now)) > 0
	m.replicateHalts()
}

// CommitOptions is what a commit carries besides the rows that are due.
type CommitOptions struct {
	// Reservations are committed only while the store is at Epoch.
	Reservations []*orders.Order
	Epoch        int64
	Resume       *halts.Note
	// Strategy is one to register.
	Strategy *env.Strategy
	// Joining and Leaving start and end the gate's membership.
	Joining, Leaving bool
}

// ReservedOrders returns the orders of those requests that are reserved.
func ReservedOrders(requests []Request) (reserved []*orders.Order) {
	for _, request := range requests {
		if order := request.Progress().reserved; order != nil {
			reserved = append(reserved, order)
		}
	}
	return reserved
}

// StoreCommit is a write of Rows on top of Position. It has no rows if none is due, or if IsOutdated.
type StoreCommit struct {
	Options CommitOptions
	// Stopping keeps the gate's lease from being renewed.
	Stopping bool

	Rows     []replication.Row
	Position StorePosition
	Time     time.Time
	// IsOutdated is true if the reservations must be evaluated again.
	IsOutdated bool

	batch    replication.Batch
	sequence int64
}

func (t *StoreCommit) start(m *Machine, now time.Time) {
	options := &t.Options
	t.Position, t.Time, t.sequence = View{m, now}.StorePosition(), now, m.account.Sequence
	t.IsOutdated = len(options.Reservations) > 0 && options.Epoch != t.Position.Epoch
	if t.IsOutdated {
		return
	}
	m.replica.Gather(&t.batch, &replication.CommitOptions{Reservations: options.Reservations, Note: options.Resume, Strategy: options.Strategy, Joining: options.Joining, Leaving: options.Leaving, Stopping: t.Stopping}, now)
	t.Rows = t.batch.Rows
}

// StoreCommitResult ends a [StoreCommit]. It sets IsConflict, and Lane to the gate's nonce partition or -1.
type StoreCommitResult struct {
	Commit  *StoreCommit
	Version int64
	Err     error

	IsConflict bool
	Lane       int
}

func (r *StoreCommitResult) apply(m *Machine, now time.Time) {
	r.IsConflict = errors.Is(r.Err, replication.ErrConflict) || errors.Is(r.Err, replication.ErrStoreRolledBack)
	r.Lane = m.replica.EndCommit(&r.Commit.batch, r.Version, r.Commit.sequence, r.Err == nil, r.IsConflict, now)
	m.effects.Reconcile = r.Err == nil && len(m.account.ActiveHalts(now)) > 0
	m.replicateHalts()
}

// Join names the gate from Seed for its next commit, or sets Err if it cannot share the store with those that run.
type Join struct {
	Seed []any

	Err error
}

func (t *Join) start(m *Machine, now time.Time) { t.Err = m.replica.Join(t.Seed, now) }

// JoinFailure follows a [Join] whose commit failed.
type JoinFailure struct{}

func (JoinFailure) apply(m *Machine, _ time.Time) { m.replica.AbandonJoin() }

// NewStoreCheck pauses entries if the store has no history, and the account shows that Bridle has traded on it.
type NewStoreCheck struct{}

func (NewStoreCheck) apply(m *Machine, now time.Time) { m.replica.DetectNewStore(now) }
