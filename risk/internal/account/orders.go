package account

import (
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/internal/amount"
	"github.com/bridle-go/bridle/risk/internal/ids"
	"github.com/bridle-go/bridle/risk/internal/orders"
)

// findOrRegister returns the order that st describes, known or new, or nil if st makes no sense.
func (a *Account) findOrRegister(reported *bridle.OrderState, now time.Time) *orders.Order {
	role := ids.RoleOf(reported.Ref)
	if !amount.AreBounded(reported.Size, reported.Price, reported.Trigger, reported.Filled, reported.AvgPrice) || role == ids.External && reported.ID == 0 {
		a.RequireResync()
		return nil
	}
	order := a.Orders.Find(orders.Name{ID: reported.ID, Ref: reported.Ref})
	switch {
	case order == nil:
		return a.RegisterObserved(reported, reported.Placed, now)
	case order.ID != 0 && reported.ID != 0 && order.ID != reported.ID:
		return a.Orders.RegisterReplacement(order, &reported.Ticket, a.indexOf(reported.Symbol, order.Slot()), now)
	}
	return order
}

// RegisterObserved registers an order that was not known. One that was placed before the last snapshots
// and that they did not list ended long ago, so the position shows its fills.
func (a *Account) RegisterObserved(reported *bridle.OrderState, placed, now time.Time) *orders.Order {
	order := a.register(&reported.Ticket, now)
	if a.Positions.Loaded && reported.Status.Ended() && !placed.IsZero() && placed.Before(a.History.Horizon) && !a.Venue.Lossless {
		order.AssumeApplied(reported.Filled)
	}
	return order
}

// ApplyOrderState applies a venue's report to its order, which it registers if it is new. An unreadable report is
// ignored.
func (a *Account) ApplyOrderState(reported *bridle.OrderState, from orders.Source, now time.Time) {
	if order := a.findOrRegister(reported, now); order != nil {
		a.Update(order, reported, from, now)
	}
}

// OrderOf returns the order that f belongs to, which a fill may be the first report of.
func (a *Account) OrderOf(f *bridle.Fill, now time.Time) *orders.Order {
	order := a.Orders.Find(orders.Name{ID: f.OrderID, Ref: f.Ref})
	if order == nil {
		order = a.register(&bridle.Ticket{Ref: f.Ref, Symbol: f.Symbol, Side: f.Side}, now)
	} else if order.Role == ids.Entry && order.ID != 0 && f.OrderID != 0 && order.ID != f.OrderID {
		order = a.Orders.RegisterReplacement(order, &bridle.Ticket{Ref: f.Ref, Symbol: f.Symbol, Side: f.Side}, a.indexOf(f.Symbol, order.Slot()), now)
	}
	a.Orders.SetID(order, f.OrderID)
	return order
}

// ApplySwapReply completes or fails the swap order. An ambiguous err or an out-of-range fill leaves its outcome
// unknown.
func (a *Account) ApplySwapReply(order *orders.Order, fill bridle.SwapFill, err error, now time.Time) {
	switch {
	case err == nil && amount.AreBounded(fill.In, fill.Out, fill.Fee):
		a.completeSwap(order, fill, now)
	case orders.IsDefiniteFailure(err):
		a.failSwap(order, fill, err, now)
	default:
		a.Reindex(order, now)
	}
}

// followOrders passes the order book's changes on to the positions, the spot book and the equity.
func (a *Account) followOrders(now time.Time) {
	change := a.Orders.TakeChange()
	if change.NeedsSnapshot {
		a.RequestSnapshot(now)
	}
	for _, order := range change.Orders {
		if order.IsPerpetual() {
			a.Positions.FollowOrder(order, now)
			a.emitStatusChange(order, now)
		} else if order.Role == ids.SpotSwap {
			a.Portfolio.AddCollateral(a.Spot.FollowOrder(order).Neg())
		}
	}
}

// indexFor returns the orders of t's symbol, or nil if t is a swap or a spend.
func (a *Account) indexFor(t *bridle.Ticket) *orders.Index {
	if ids.RoleOf(t.Ref) >= ids.SpotSwap {
		return nil
	}
	return a.indexOf(t.Symbol, ids.SlotOf(t.Ref))
}

func (a *Account) indexOf(symbol string, slot ids.Slot) *orders.Index {
	return a.Positions.PartOf(a.Positions.FindOrAdd(symbol), slot).Orders
}

func (a *Account) register(t *bridle.Ticket, now time.Time) *orders.Order {
	return a.Orders.Register(t, ids.RoleOf(t.Ref), a.indexFor(t), now)
}

// Update merges reported into order.
func (a *Account) Update(order *orders.Order, reported *bridle.OrderState, from orders.Source, now time.Time) {
	a.Orders.Update(order, reported, from, order.IsPerpetual() && !a.Positions.SymbolOf(order).ExpectedSize().IsZero(), now)
	a.followOrders(now)
}

// Reserve reserves an order that this gate is about to send.
func (a *Account) Reserve(t *bridle.Ticket, intent *orders.Intent) *orders.Order {
	order := a.Orders.Reserve(t, intent, a.indexFor(t))
	a.followOrders(intent.Sent)
	return order
}

// Void releases an order that was never sent, but that the store may have.
func (a *Account) Void(order *orders.Order, now time.Time) {
	a.Orders.Void(order, now)
	a.followOrders(now)
}

// Erase forgets an order that neither the venue nor the store has seen.
func (a *Account) Erase(order *orders.Order, now time.Time) {
	a.Orders.Erase(order, now)
	a.followOrders(now)
}

// Reindex recomputes everything that depends on order.
func (a *Account) Reindex(order *orders.Order, now time.Time) {
	a.Orders.Reindex(order, now)
	a.followOrders(now)
}

// EndCancel takes the venue's answer to cancelling order.
func (a *Account) EndCancel(order *orders.Order, err error, now time.Time) {
	a.Orders.EndCancel(order, err, now)
	a.followOrders(now)
}

// SetApplied notes that the position, or the spot balance, shows size of order.
func (a *Account) SetApplied(order *orders.Order, size decimal.Decimal, now time.Time) {
	a.Orders.SetApplied(order, size, now)
	a.followOrders(now)
}

// SetIgnored leaves order out of the limits, or counts it again.
func (a *Account) SetIgnored(order *orders.Order, ignored bool) {
	a.Orders.SetIgnored(order, ignored)
	a.Positions.Invalidate(a.Positions.SymbolOf(order))
}
