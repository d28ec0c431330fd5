package replication

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/risk/internal/account"
	"github.com/bridle-go/bridle/risk/internal/clock"
	"github.com/bridle-go/bridle/risk/internal/halts"
	"github.com/bridle-go/bridle/risk/internal/ids"
	"github.com/bridle-go/bridle/risk/internal/orders"
)

// detectForeignEntries pauses if an entry with Bridle's tag, known since sequence, has no row.
// Every entry is stored before it is sent, so its gate uses another store.
func (r *Replica) detectForeignEntries(sequence int64, now time.Time) {
	if !r.account.Positions.Loaded || clock.IsWithin(rollbackGracePeriod, r.rolledBackAt, now) {
		return
	}
	var foreign []*orders.Order
	for _, order := range r.account.Orders.TakeUnclaimed(sequence) {
		if order.Intent == nil && (order.Status == bridle.Open || clock.IsWithin(minRowAge, order.FilledAt, now)) {
			foreign = append(foreign, order)
		}
	}
	r.pauseForForeign(foreign, "an entry with Bridle's tag has no row in this store", now)
}

// pauseForForeign sets the kill switch for the orders that have not been reported before.
func (r *Replica) pauseForForeign(list []*orders.Order, cause string, now time.Time) {
	if len(list) == 0 {
		return
	}
	s := r.account
	reported := s.Halts.Merged().Foreign
	var refs []bridle.Ref
	for _, order := range list {
		if !ids.IsReported(reported, order.Ref) {
			refs = append(refs, order.Ref)
		}
	}
	if len(refs) == 0 {
		return
	}
	reason := fmt.Sprintf("%s %s (order %s). Another gate uses, or used, a different store for this account: use that one, or check the account and resume.",
		foreignStorePrefix, cause, refs[0])
	if slices.ContainsFunc(s.ActiveHalts(now), func(h halts.Halt) bool { return h.Code == bridle.KillSwitchActive }) {
		s.EmitError(errors.New(reason), now)
	}
	s.ApplyHaltNote(halts.Note{ID: s.IDs.NewRecordID(), Tool: decisionlog.Kill, Halt: halts.Halt{Code: bridle.KillSwitchActive, Reason: reason, Since: now, Mode: halts.Pause}, Foreign: refs})
}

// foreignStorePrefix starts the reason of a pause that a foreign store caused.
const foreignStorePrefix = "A foreign store was detected:"

// minRowAge is how long after its last fill an entry's row is certain to be in its store.
const minRowAge = 23 * time.Hour

// DetectNewStore pauses if a store with no history meets an account on which Bridle has
// open orders or has traded today. Its halts and reservations are then in another store.
func (r *Replica) DetectNewStore(now time.Time) {
	s := r.account
	if s.Reads.Restored || r.StoredLedger != nil {
		return
	}
	var foreign []*orders.Order
	for _, order := range s.Orders.ByRef {
		if order.Intent != nil {
			return
		}
		if !order.IsUnconfirmed() && !order.Status.Ended() || !order.FilledAt.Before(s.PnL.Ledger.Day) {
			foreign = append(foreign, order)
		}
	}
	slices.SortFunc(foreign, func(a, b *orders.Order) int { return cmp.Compare(a.CreatedSequence, b.CreatedSequence) })
	r.pauseForForeign(foreign, "this store is new, but the account has open orders or fills of today with Bridle's tag", now)
}

// ForeignStoreAlerts returns the alert of a pause for a foreign store, while that holds.
// Nobody can subscribe before a gate has opened, which is when one is usually detected.
func (r *Replica) ForeignStoreAlerts(now time.Time) (alerts []account.Event) {
	for _, h := range r.account.ActiveHalts(now) {
		if strings.HasPrefix(h.Reason, foreignStorePrefix) {
			alerts = append(alerts, *account.NewHaltEvent(&h, h.Since))
		}
	}
	return alerts
}
