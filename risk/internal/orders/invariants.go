package orders

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
	"github.com/bridle-go/bridle/risk/internal/amount"
)

// CheckInvariants recomputes the sums over the live orders, and checks their indexes.
func (b *Book) CheckInvariants() error {
	if len(b.change.Orders) > 0 {
		return errors.New("a change to the orders was not passed on")
	}
	openCount := 0
	for order := range b.Live {
		openCount += order.Reservation.orderCount
		if order.Status != statuses[order.state] || order.AppliedSize.GreaterThan(order.Filled) {
			return fmt.Errorf("order %s has status %q in state %d, and has applied %s of %s filled", order.Ref, order.Status, order.state, order.AppliedSize, order.Filled)
		}
		if order.list != nil && !slices.Contains(*order.list, order) {
			return fmt.Errorf("order %s is missing from its symbol's index", order.Ref)
		}
	}
	if openCount != b.OpenCount {
		return fmt.Errorf("the open order count is %d, but recomputes to %d", b.OpenCount, openCount)
	}
	return nil
}

// CheckInvariants recomputes the sums over the symbol's reservations.
func (i *Index) CheckInvariants(b *Book) error {
	var sum reservationSums
	for order := range b.Live {
		if order.index != i {
			continue
		}
		h := &order.Reservation
		if order.Side == bridle.Buy {
			sum.BuySize, sum.BuyValue = amount.Add(sum.BuySize, h.Size), amount.Add(sum.BuyValue, h.value)
		} else {
			sum.SellSize, sum.sellValue = amount.Add(sum.SellSize, h.Size), amount.Add(sum.sellValue, h.value)
		}
		sum.Loss, sum.Pending, sum.PendingCount = amount.Add(sum.Loss, h.loss), amount.Add(sum.Pending, h.Pending), sum.PendingCount+amount.CountIf(!h.Pending.IsZero())
	}
	w := &i.Reserved
	return cmp.Or(
		amount.CheckSum("the working buy size", exact.Of(w.BuySize), exact.Of(sum.BuySize)), amount.CheckSum("the working buy value", exact.Of(w.BuyValue), exact.Of(sum.BuyValue)),
		amount.CheckSum("the working sell size", exact.Of(w.SellSize), exact.Of(sum.SellSize)), amount.CheckSum("the working sell value", exact.Of(w.sellValue), exact.Of(sum.sellValue)),
		amount.CheckSum("the working loss", exact.Of(w.Loss), exact.Of(sum.Loss)), amount.CheckSum("the pending size", exact.Of(w.Pending), exact.Of(sum.Pending)),
		amount.CheckSum("the pending order count", exact.New(int64(w.PendingCount), 0), exact.New(int64(sum.PendingCount), 0)),
	)
}
