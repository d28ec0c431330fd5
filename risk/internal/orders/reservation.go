package orders

import (
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
	"github.com/bridle-go/bridle/risk/internal/amount"
	"github.com/bridle-go/bridle/risk/internal/ids"
)

// reservation is what one order takes of the limits. It lasts until the position shows
// the order's fills, so a gate whose stream lags counts them all the same.
type reservation struct {
	// Size can still be added to the position. It is worth value at its limit, and
	// would lose loss at its stop.
	Size, value, loss decimal.Decimal
	// Pending is the signed size that has filled, but that the position does not show.
	Pending    decimal.Decimal
	spend      decimal.Decimal
	orderCount int
}

// ReservedAmounts returns the USD value that the order can still add, and what that would lose at its stop.
func (o *Order) ReservedAmounts() (value, loss decimal.Decimal) {
	return o.Reservation.value, o.Reservation.loss
}

func (r *reservation) isEmpty() bool { return r.Size.IsZero() && r.Pending.IsZero() }

// reservationSums is the sum of a symbol's holds.
type reservationSums struct {
	BuySize, BuyValue, SellSize, sellValue, Loss, Pending decimal.Decimal
	// lowestSell is at or under the limit of every sell.
	lowestSell decimal.Decimal
	// PendingCount counts the orders with a pending fill.
	PendingCount int
}

func (b *Book) reservationOf(order *Order) (h reservation) {
	h.spend = b.spendOf(order)
	size := order.Size
	if order.IsFinal() || order.Ignored {
		size = order.Filled
	}
	if !order.IsPerpetual() {
		if order.Role == ids.SpotSwap && order.Side == bridle.Buy {
			h.Size = amount.PositiveDifference(size, order.AppliedSize)
		}
		return h
	}
	if behind := amount.PositiveDifference(order.Filled, order.AppliedSize); !behind.IsZero() {
		h.Pending = order.Side.Signed(behind)
	}
	switch {
	case order.IsUnconfirmed() && order.Intent == nil:
	case order.IsUnconfirmed() && order.Role == ids.Entry:
		h.orderCount = 3 // with its legs
	case !order.Status.Ended() && !order.Ignored:
		h.orderCount = 1
	}
	if order.ReduceOnly {
		return h
	}
	h.Size = amount.PositiveDifference(size, order.AppliedSize)
	h.value = amount.Reuse(order.Reservation.value, exact.Of(h.Size).Mul(exact.Of(order.Price)))
	if order.Intent != nil {
		h.loss = amount.Reuse(order.Reservation.loss, exact.Of(h.Size).Mul(exact.Of(order.Intent.UnitLoss)))
	} else if sent := order.Origin(); sent.Intent != nil {
		h.loss = amount.Mul(h.Size, amount.Max(amount.Zero, amount.Add(sent.Intent.UnitLoss, order.Side.Signed(amount.Sub(order.Price, sent.Price)))))
	} else {
		h.loss = amount.Mul(h.value, order.index.assumedLossRate)
	}
	return h
}

// spendOf reserves all of an order's value while it works, and then what it traded.
func (b *Book) spendOf(order *Order) decimal.Decimal {
	intent := order.Origin().Intent
	switch {
	case intent == nil, intent.Sent.Before(b.day), order.ReduceOnly, order.Role == ids.SpotSwap && order.Side == bridle.Sell:
		return amount.Zero
	case !order.IsFinal() && order.replaced != nil:
		return amount.Mul(order.Size, order.Price)
	case !order.IsFinal() && !order.Ignored:
		return intent.Value
	case !order.IsPerpetual():
		return order.Filled
	case order.AvgPrice.IsPositive():
		return amount.Mul(order.Filled, order.AvgPrice)
	}
	return amount.Mul(order.Filled, order.Price)
}

// setReservation replaces order's reservation with h.
func (b *Book) setReservation(order *Order, h reservation) {
	old := &order.Reservation
	b.OpenCount += h.orderCount - old.orderCount
	b.replaceSpend(order, old.spend, h.spend)
	if order.IsPerpetual() {
		w := &order.index.Reserved
		if order.Side == bridle.Buy {
			amount.ReplaceTerm(&w.BuySize, old.Size, h.Size)
			amount.ReplaceTerm(&w.BuyValue, old.value, h.value)
		} else {
			if !h.Size.IsZero() && (w.SellSize.IsZero() || order.Price.LessThan(w.lowestSell)) {
				w.lowestSell = order.Price
			}
			amount.ReplaceTerm(&w.SellSize, old.Size, h.Size)
			amount.ReplaceTerm(&w.sellValue, old.value, h.value)
		}
		amount.ReplaceTerm(&w.Loss, old.loss, h.loss)
		amount.ReplaceTerm(&w.Pending, old.Pending, h.Pending)
		w.PendingCount += h.Pending.Sign()&1 - old.Pending.Sign()&1
	}
	order.Reservation = h
}

// SetIgnored leaves order out of the limits, or counts it again, while an order that would replace it is evaluated.
func (b *Book) SetIgnored(order *Order, ignored bool) {
	order.Ignored = ignored
	b.setReservation(order, b.reservationOf(order))
}

// StartDay moves the daily spend to day.
func (b *Book) StartDay(day time.Time) {
	b.day = day
	for _, order := range b.ByRef {
		if spend := b.spendOf(order); !spend.Equal(order.Reservation.spend) {
			b.replaceSpend(order, order.Reservation.spend, spend)
			order.Reservation.spend = spend
		}
	}
}

// SellNotional returns the worth of the working sells, each at the higher of its limit and the mark.
func (i *Index) SellNotional(mark decimal.Decimal) decimal.Decimal {
	w := &i.Reserved
	if w.SellSize.IsZero() || !exact.Of(mark).Above(exact.Of(w.lowestSell)) {
		return w.sellValue
	}
	value, lowest := w.sellValue, mark
	for _, order := range i.Resting {
		if order.Side == bridle.Sell && !order.Reservation.Size.IsZero() && order.Price.LessThan(mark) {
			value, lowest = amount.Add(value, order.Reservation.Size.Mul(mark.Sub(order.Price))), amount.Min(lowest, order.Price)
		}
	}
	w.lowestSell = lowest
	return value
}
