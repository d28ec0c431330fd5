package replication

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/internal/account"
	"github.com/bridle-go/bridle/risk/internal/orders"
	"github.com/bridle-go/bridle/risk/internal/spot"
)

// rollbackGracePeriod is how long other gates have to rewrite their lost rows
// before an entry with no row counts as evidence of a foreign store.
const rollbackGracePeriod = 30 * time.Second

// mergeSurvivingRows merges the whole store without losing anything that this gate knows.
func (r *Replica) mergeSurvivingRows(values []any, now time.Time) error {
	s := r.account
	if !slices.ContainsFunc(values, func(value any) bool { _, ok := value.(*accountRow); return ok }) {
		return fmt.Errorf("row %q is missing: the store was emptied or restored from a backup that is older than its first use", accountKey)
	}
	s.Halts.KeepThroughRollback(now)
	r.lostStrategies = len(s.Strategies) > 0
	for _, group := range s.Groups {
		group.MarkUnsaved()
	}

	for _, p := range s.Spot.Bought {
		values = restorePurchase(s, p, values, now)
	}

	var storedOrders []*orders.Order
	for _, order := range s.Orders.ByRef {
		if order.Stored.Written {
			order.SetStored(orders.Progress{}) // merge sets it again if the row has survived
			storedOrders = append(storedOrders, order)
		}
	}
	slices.SortFunc(storedOrders, func(a, b *orders.Order) int { return cmp.Compare(a.CreatedSequence, b.CreatedSequence) })
	r.lostOrders = append(r.lostOrders, storedOrders...)
	return r.merge(values, now)
}

// gatherLostOrders adds the order rows that a rollback lost, whichever gate sent them.
func (r *Replica) gatherLostOrders(b *Batch, now time.Time) {
	s := r.account
	r.lostOrders = slices.DeleteFunc(r.lostOrders, func(order *orders.Order) bool {
		return s.Orders.ByRef[order.Ref] != order || order.Progress().Equal(order.Stored)
	})
	for _, order := range r.lostOrders {
		b.addOrder(s, order, now)
	}
}

// restorePurchase queues the swaps of p that its row in values lacks. It removes
// that row from values unless the row has a swap that p does not include.
func restorePurchase(s *account.Account, p *spot.Purchase, values []any, now time.Time) []any {
	index := slices.IndexFunc(values, func(value any) bool {
		row, ok := value.(*spot.Purchase)
		return ok && row.Token == p.Token && row.Slot == p.Slot
	})
	var storedSwaps []bridle.Ref
	if index >= 0 {
		storedSwaps = values[index].(*spot.Purchase).Applied
	}
	p.Requeue(storedSwaps, s.Orders, now)
	hasNewSwap := len(storedSwaps) > 0 && !slices.Contains(p.Applied, storedSwaps[len(storedSwaps)-1])
	if index < 0 || hasNewSwap {
		return values
	}
	return slices.Delete(values, index, index+1)
}

// RecoverFromRollback takes the whole of a store that has lost commits, or loadErr. It queues what this gate knows
// and the store lacks, so that the next commit writes it again. Entries are refused until a new snapshot.
func (r *Replica) RecoverFromRollback(values []any, version int64, cause, loadErr error, now time.Time) error {
	err := loadErr
	if err == nil {
		err = r.mergeSurvivingRows(values, now)
	}
	r.Failing = err != nil
	if err != nil {
		return errors.Join(cause, err)
	}
	r.Version, r.rolledBackAt = version, now
	r.Epoch++
	r.savedAt = time.Time{} // the checkpoint is due
	r.account.RequireResync()
	r.account.EmitError(fmt.Errorf("%w; this gate is writing its rows again, and refuses entries until it has reconciled with the venue", cause), now)
	return nil
}
