package account

import (
	"maps"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/internal/amount"
	"github.com/bridle-go/bridle/risk/internal/clock"
	"github.com/bridle-go/bridle/risk/internal/ids"
	"github.com/bridle-go/bridle/risk/internal/orders"
)

// SellableSize returns how much of a holding the gates bought and are not selling already.
func (a *Account) SellableSize(slot ids.Slot, h *bridle.Holding) decimal.Decimal {
	p := a.Spot.Find(slot, h.Token)
	if p == nil {
		return amount.Zero
	}
	size := amount.PositiveDifference(p.Size, a.Orders.SellingSize(slot, h.Token))
	return amount.Min(size, amount.PositiveDifference(h.Size, p.OwnerSize))
}

// LoadHoldings takes balances whose read began at readAt.
func (a *Account) LoadHoldings(readAt clock.Moment, holdings []bridle.Holding, now time.Time) {
	isOlder := func(m clock.Moment) bool { return a.precedes(m, &Read{Moment: readAt, venueTime: readAt.Time}) }
	for _, order := range a.Spot.SetHoldings(readAt, holdings, isOlder, now) {
		a.SetApplied(order, order.Filled, now)
	}
}

// completeSwap ends a swap with what it did.
func (a *Account) completeSwap(order *orders.Order, fill bridle.SwapFill, now time.Time) {
	if order.IsFinal() {
		return
	}
	order.SetSwapOutput(fill)
	a.Update(order, &bridle.OrderState{Status: bridle.Filled, Filled: fill.In}, orders.FromReply, now)
	a.Spot.ApplySwap(order, a.PnL.Ledger.Day, now)
	if a.Spot.SpendsCollateral {
		a.RequestSnapshot(now)
	}
	if err := order.CheckMinOut(); err != nil {
		a.Emit(TroubleEvent, now, order.Symbol, "%v", err)
	}
}

// failSwap ends a swap that traded nothing. Its fee, if any, counts in the PnL.
func (a *Account) failSwap(order *orders.Order, fill bridle.SwapFill, err error, now time.Time) {
	hasFee := !order.IsFinal() && amount.IsValid(fill.Fee)
	if hasFee {
		order.SetSwapOutput(bridle.SwapFill{Fee: fill.Fee, Transaction: fill.Transaction})
	}
	a.Update(order, orders.RejectedState(err), orders.FromReply, now)
	if hasFee {
		a.Spot.ApplySwap(order, a.PnL.Ledger.Day, now)
	}
}

// releaseCollateral ends the reservations of the purchases that the read r reflects.
func (a *Account) releaseCollateral(r *Read, now time.Time) {
	// The order does not matter: each release is one term of a sum.
	for _, order := range slices.Collect(maps.Keys(a.Spot.Paying)) {
		if order.IsFinal() && a.precedes(order.UpdatedAt, r) {
			order.MarkPaid()
			a.Portfolio.AddCollateral(a.Spot.FollowOrder(order).Neg())
		} else if order.IsFinal() {
			a.RequestSnapshot(now)
		}
	}
}
