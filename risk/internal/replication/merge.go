package replication

import (
	"fmt"
	"strings"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/internal/account"
	"github.com/bridle-go/bridle/risk/internal/amount"
	"github.com/bridle-go/bridle/risk/internal/halts"
	"github.com/bridle-go/bridle/risk/internal/ids"
	"github.com/bridle-go/bridle/risk/internal/orders"
	"github.com/bridle-go/bridle/risk/internal/spot"
	"github.com/bridle-go/bridle/risk/internal/trades"
)

// merge takes in decoded rows.
func (r *Replica) merge(values []any, now time.Time) error {
	s := r.account
	for _, value := range values { // first, since the checkpoint's trades need their names
		if row, ok := value.(*strategiesRow); ok {
			s.MergeStrategies(row.Strategies)
		}
	}
	// The account and the ledger come first, since orders are counted into the ledger's day.
	for _, value := range values {
		switch v := value.(type) {
		case *accountRow:
			if info := &r.account.Venue; v.Name != info.Name || v.Network != info.Network || !strings.EqualFold(v.Account, info.Account) {
				return fmt.Errorf("it belongs to account %s on %s %s, not %s on %s %s", v.Account, v.Name, v.Network, info.Account, info.Name, info.Network)
			}
			r.bound = v.Format == storeFormat
		case *ledgerRow:
			r.StoredLedger, r.savedAt, r.flattened = v, v.Saved, v.Flattened
			if r.Version == 0 {
				restore(s, v, now)
			}
		}
	}
	if r.Version > 0 {
		s.PnL.AdvanceDay(now)
	}
	for _, value := range values {
		switch v := value.(type) {
		case *gatesRow:
			r.setMembers(v, now)
		case *halts.Row:
			r.Epoch++
			r.storedHalts(v, 0, now)
		case *orderRow:
			r.Epoch += int64(amount.CountIf(mergeOrder(s, v, now)))
		case *account.Group:
			r.Epoch += int64(amount.CountIf(s.MergeGroup(v)))
		case *trades.Row:
			s.Positions.Trades.MergeRow(v)
		case *spot.Purchase:
			s.Spot.Merge(v, s.PnL.Ledger.Day)
		}
	}
	if r.Version == 0 && r.StoredLedger != nil {
		restorePartial(s, r.StoredLedger, now)
	}
	return nil
}

// storedHalts takes in the halts' row, which includes the first takenCount of this gate's pending notes.
func (r *Replica) storedHalts(row *halts.Row, takenCount int, now time.Time) {
	r.account.ChangeHalts(now, func() { r.account.Halts.SetStored(row, takenCount) })
}

// ApplyRows ends a load that began at sequence, with its decoded values or with loadErr.
func (r *Replica) ApplyRows(values []any, version, sequence int64, loadErr error, now time.Time) error {
	err := loadErr
	if err == nil {
		err = r.merge(values, now)
	}
	r.Failing = err != nil
	if err == nil {
		r.Version = version
		r.detectForeignEntries(sequence, now)
	}
	return err
}

// mergeOrder takes in a row, and reports whether it adds risk that was not known.
func mergeOrder(s *account.Account, r *orderRow, now time.Time) (added bool) {
	reported := &bridle.OrderState{ID: r.ID, Status: r.Status, Filled: r.Filled, AvgPrice: r.AvgPrice, Rejection: r.Rejection, Ticket: bridle.Ticket{
		Ref: r.Ref, Symbol: r.Symbol, Side: r.Side, Kind: ids.RoleOf(r.Ref).Kind(), Size: r.Size, Price: r.Price, Trigger: r.Trigger,
		TimeInForce: r.TimeInForce, WholePosition: r.WholePosition,
	}}
	order := s.Orders.ByRef[r.Ref]
	if order == nil {
		if !r.Ended.IsZero() && now.Sub(r.Ended) > orders.NamedRetention && r.Ended.Before(s.History.Horizon) {
			return false
		}
		order = s.RegisterObserved(reported, r.Intent.Expires, now)
		if order.AppliedSize.IsPositive() {
			order.MarkPaid()
		}
	}
	added = s.Orders.MergeRow(order, &r.Intent, orders.Progress{Written: true, Logged: r.Intent.Logged, ShouldCancel: r.ShouldCancel, Status: r.Status, Filled: r.Filled}, now)
	if order.ID != 0 && r.ID != 0 && order.ID != r.ID {
		s.Reindex(order, now) // the row has the state of an order that o replaced at the venue
		return added
	}
	s.Update(order, reported, orders.FromReply, now)
	return added
}
