package replication

import (
	"strconv"
	"time"

	"github.com/bridle-go/bridle/risk/internal/account"
	"github.com/bridle-go/bridle/risk/internal/clock"
	"github.com/bridle-go/bridle/risk/internal/env"
	"github.com/bridle-go/bridle/risk/internal/halts"
	"github.com/bridle-go/bridle/risk/internal/ids"
	"github.com/bridle-go/bridle/risk/internal/orders"
)

// The checkpoint is saved urgentCheckpointDelay after a fill is logged, changedCheckpointDelay after any other change, and every maxCheckpointInterval regardless.
const (
	urgentCheckpointDelay  = time.Second
	changedCheckpointDelay = 3 * time.Second
	maxCheckpointInterval  = time.Minute
)

// CommitOptions is what a commit carries besides what is due.
type CommitOptions struct {
	Reservations []*orders.Order
	Note         *halts.Note
	// Strategy is one to register.
	Strategy *env.Strategy
	// Joining and leaving open and close the gate's place on the store.
	Joining, Leaving bool
	// Stopping keeps the lease from being renewed.
	Stopping bool
}

// Batch is the rows of one commit, and what to do under mu once it is known if they were written.
type Batch struct {
	Rows []Row
	done []func(written bool)
}

func (b *Batch) add(row Row, done func(written bool)) {
	b.Rows, b.done = append(b.Rows, row), append(b.done, done)
}

// Gather adds to b the rows that the store lacks.
func (r *Replica) Gather(b *Batch, extra *CommitOptions, now time.Time) {
	s := r.account
	if extra.Joining && !r.bound {
		row := accountRow{storeFormat, r.account.Venue.Name, r.account.Venue.Network, r.account.Venue.Account, r.account.Venue.Stepped}
		b.add(encodeRow(accountKey, row, time.Time{}), func(written bool) { r.bound = written })
	}
	r.gatherLostOrders(b, now) // no entry is stored without them
	for _, order := range extra.Reservations {
		b.addOrder(s, order, now)
	}
	r.gatherStrategies(b, extra.Strategy)
	r.gatherGroups(b, now)
	r.gatherHalts(b, extra.Note, now)
	if len(extra.Reservations) > 0 {
		return // an entry does not wait for the rest
	}

	leads := r.Leads(now)
	for _, order := range s.Orders.UnsavedOrders() {
		if order.IsOwn || leads || order.Progress().ShouldCancel && !order.Stored.ShouldCancel {
			b.addOrder(s, order, now)
		}
	}
	for _, p := range s.Spot.Bought {
		if p.Unsaved {
			key := boughtPrefix + p.Token.Chain + "/" + p.Token.Address + "/" + p.Token.Symbol
			if p.Slot != ids.DefaultSlot {
				key = boughtPrefix + strconv.Itoa(int(p.Slot)) + ":" + key[len(boughtPrefix):]
			}
			b.add(encodeRow(key, p, time.Time{}), p.BeginSave())
		}
	}
	r.gatherTrades(b)
	if leads && s.Positions.Loaded && (extra.Leaving || r.isCheckpointDue(now)) {
		s.PnL.Ledger.MarkSaved()
		s.Positions.MarkSaved()
		row := checkpointOf(s, now)
		b.add(encodeRow(ledgerKey, row, time.Time{}), func(written bool) {
			if written {
				r.savedAt, r.flattened = now, row.Flattened
			} else {
				s.PnL.Ledger.MarkChanged()
			}
		})
	}
	if extra.Leaving || r.isRenewalDue(now) && !extra.Stopping {
		gates := r.members.renewed(r.Name, r.memberConfig, now)
		if extra.Leaving {
			gates = r.members.without(r.Name)
		}
		b.add(encodeRow(gatesKey, gates, time.Time{}), func(written bool) {
			if written {
				r.setMembers(&gates, now)
			}
		})
	}
}

func (b *Batch) addOrder(s *account.Account, order *orders.Order, now time.Time) {
	progress := order.Progress()
	b.add(orderRowOf(order, now), func(written bool) {
		if written {
			order.SetStored(progress)
			s.Orders.Enqueue(order)
		}
	})
}

func (r *Replica) gatherHalts(b *Batch, note *halts.Note, now time.Time) {
	active := &r.account.Halts
	taken := len(active.Pending)
	if taken == 0 && len(active.LoggedIDs) == 0 && note == nil {
		return
	}
	row := active.Merged()
	if note != nil {
		row = row.With(*note)
	}
	b.add(encodeRow(haltsKey, row, time.Time{}), func(written bool) {
		if written {
			r.storedHalts(&row, taken, now)
		}
	})
}

func (r *Replica) isCheckpointDue(now time.Time) bool {
	s, interval := r.account, maxCheckpointInterval
	switch {
	case s.PnL.Ledger.Urgent:
		interval = urgentCheckpointDelay
	case r.isReplayingAlone():
		interval = r.replayCheckpointInterval()
	case s.PnL.Ledger.Changed || s.Positions.LotsChanged:
		interval = changedCheckpointDelay
	}
	return !clock.IsWithin(interval, r.savedAt, now) || !s.FlattenedSince(now).Equal(r.flattened)
}

// EndCommit ends the commit of b, which was gathered at sequence. It returns the gate's nonce partition, or -1.
func (r *Replica) EndCommit(b *Batch, version, sequence int64, written, isConflict bool, now time.Time) int {
	r.Failing = !written && !isConflict
	if written {
		r.Version = version
	}
	for _, done := range b.done {
		done(written)
	}
	if written {
		r.detectForeignEntries(sequence, now) // the commit shows that no row was unread
	}
	return r.members.indexOf(r.Name)
}
