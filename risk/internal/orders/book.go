package orders

import (
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/internal/amount"
	"github.com/bridle-go/bridle/risk/internal/env"
	"github.com/bridle-go/bridle/risk/internal/ids"
)

// Change is what the layers above must follow after a call on the book.
type Change struct {
	// Orders have changed, in this order. One may appear twice.
	Orders []*Order
	// NeedsSnapshot is true if an update left something that only a snapshot can resolve.
	NeedsSnapshot bool
}

// Index is the working orders of one symbol.
type Index struct {
	// Slot is the scope whose orders these are.
	Slot ids.Slot
	// Resting has the limit orders that may still trade, and triggers the armed ones.
	Resting, Triggers []*Order
	Reserved          reservationSums
	// Superseded are the triggers that callers set, and that were cancelled before this gate had applied them.
	Superseded []*Order
	// LeverageOrder is the latest entry that named a leverage.
	LeverageOrder *Order
	// FillCount rises whenever an order is known to have traded more.
	FillCount int

	isUnmanaged bool
	// assumedLossRate is the fraction of its value at which an order with no stop is budgeted.
	assumedLossRate decimal.Decimal
}

// Configure sets what the symbol's reservations depend on.
func (i *Index) Configure(isUnmanaged bool, assumedLossRate decimal.Decimal) {
	i.isUnmanaged, i.assumedLossRate = isUnmanaged, assumedLossRate
}

// ClearSuperseded follows applying the superseded triggers.
func (i *Index) ClearSuperseded() { i.Superseded = nil }

// Book is every order that the gate knows, with its indexes and reservations.
type Book struct {
	*env.Env
	// day is the UTC day whose spend is summed.
	day    time.Time
	change Change

	ByRef      map[bridle.Ref]*Order
	ByID       map[int64]*Order
	byClientID map[clientKey]*Order
	// Live has the orders that hold something or may still trade.
	Live map[*Order]struct{}
	// named and other have the ended orders, oldest first.
	named, unnamed []*Order
	// Unfinished have an outcome to settle or to log, and unsaved differ from their rows.
	Unfinished, Unsaved []*Order
	// Unclaimed are the entries with Bridle's tag whose row has not been looked for.
	Unclaimed []*Order

	// OpenCount counts the orders at the venue, spent is the day's spend in USD, and
	// sent has the times of the latest entries, in order.
	OpenCount int
	Spent     decimal.Decimal
	sentTimes []time.Time
	usages    map[ids.Slot]*usage
}

// NewBook returns an empty book.
func NewBook(e *env.Env) *Book {
	return &Book{
		Env: e, ByRef: map[bridle.Ref]*Order{}, ByID: map[int64]*Order{}, byClientID: map[clientKey]*Order{}, usages: map[ids.Slot]*usage{}, Live: map[*Order]struct{}{},
	}
}

// TakeChange returns what has changed since its last call. The result is valid until the book changes again.
func (b *Book) TakeChange() Change {
	change := b.change
	b.change = Change{Orders: change.Orders[:0]}
	return change
}

// Find goes by the venue's id first: an order that is changed by hand keeps its Ref under a new id.
func (b *Book) Find(name Name) *Order {
	if order := b.ByID[name.ID]; order != nil {
		return order
	}
	return b.ByRef[name.Ref]
}

// Leg returns the order that has role in order's bracket, or nil.
func (b *Book) Leg(order *Order, role ids.Role) *Order { return b.ByRef[ids.WithRole(order.Ref, role)] }

// SelectLive returns the live orders that keep selects, oldest first.
func (b *Book) SelectLive(keep func(*Order) bool) (orders []*Order) {
	for order := range b.Live {
		if keep(order) {
			orders = append(orders, order)
		}
	}
	slices.SortFunc(orders, func(a, b *Order) int { return int(a.CreatedSequence - b.CreatedSequence) })
	return orders
}

// attachIntent ties an order to the decision behind it.
func (b *Book) attachIntent(order *Order, intent *Intent) {
	order.Intent = intent
	if intent.Void {
		return
	}
	// An id whose order was rejected can be used again, and rows arrive in any order. An order
	// that is still being sent may yet be withdrawn for this very row.
	known := b.byClientID[order.clientKey()]
	isSuperseded := known != nil && !known.Sending && known.Status != bridle.Rejected && intent.Sent.Before(known.Intent.Sent)
	if intent.ClientID != "" && !isSuperseded {
		b.byClientID[order.clientKey()] = order
	}
	if order.Role == ids.Entry {
		i, _ := slices.BinarySearchFunc(b.sentTimes, intent.Sent.Add(1), time.Time.Compare)
		b.sentTimes = slices.Insert(b.sentTimes, i, intent.Sent)
		b.trackEntry(order)
		if intent.Asked.Leverage > 0 {
			order.index.LeverageOrder = order
		}
	}
}

// SentInLastMinute returns the times of the entries sent in the last minute.
func (b *Book) SentInLastMinute(now time.Time) []time.Time {
	for len(b.sentTimes) > 0 && now.Sub(b.sentTimes[0]) >= time.Minute {
		b.sentTimes = b.sentTimes[1:]
	}
	for len(b.sentTimes) > 0 && b.sentTimes[len(b.sentTimes)-1].Sub(now) > time.Minute {
		b.sentTimes = b.sentTimes[:len(b.sentTimes)-1] // the clock has been set back
	}
	return b.sentTimes
}

// HasUncommittedEntry reports whether an entry is reserved, and waits for its row to be stored.
func (b *Book) HasUncommittedEntry() bool {
	if !b.HasStore {
		return false
	}
	for order := range b.Live {
		if order.Sending && order.Role == ids.Entry && !order.Stored.Written {
			return true
		}
	}
	return false
}

// Enqueue lists order for the store and for reconciliation, if they have anything to do about it.
func (b *Book) Enqueue(order *Order) {
	if b.HasStore && order.Intent != nil && !order.Sending && !order.unsaved && !order.Progress().Equal(order.Stored) {
		order.unsaved, b.Unsaved = true, append(b.Unsaved, order)
	}
	if !order.isWatched && !order.Sending && order.isUnfinished() {
		order.isWatched, b.Unfinished = true, append(b.Unfinished, order)
	}
}

func (o *Order) updateIndex() {
	var list *[]*Order
	switch {
	case !o.IsPerpetual(), o.Status == bridle.Dormant, o.isInert():
	case o.Kind == bridle.LimitOrder || !o.ReduceOnly:
		list = &o.index.Resting
	case !o.Status.Ended():
		list = &o.index.Triggers
	}
	if list == o.list {
		return
	}
	if from := o.list; from != nil {
		// The latest order is the likeliest to end.
		i := len(*from) - 1
		for (*from)[i] != o {
			i--
		}
		*from = slices.Delete(*from, i, i+1)
	}
	o.list = list
	if list != nil {
		*list = append(*list, o)
	}
}

// UsedBy returns the order that has used up clientID, or nil. A rejected order placed nothing, so it uses up no id.
func (b *Book) UsedBy(slot ids.Slot, clientID string) *Order {
	if order := b.FindByClientID(slot, clientID); order != nil && order.Status != bridle.Rejected {
		return order
	}
	return nil
}

// LacksStop reports whether order is an entry that has filled without the venue arming its stop.
func (b *Book) LacksStop(order *Order) bool {
	if order.Role != ids.Entry || order.Filled.IsZero() {
		return false
	}
	leg := b.Leg(order, ids.StopLeg)
	return leg == nil || !leg.IsArmed()
}

// SellingSize returns the size of the sales of token whose outcome is not known yet.
func (b *Book) SellingSize(slot ids.Slot, token bridle.Token) (size decimal.Decimal) {
	for order := range b.Live {
		if order.Role == ids.SpotSwap && order.Side == bridle.Sell && !order.IsFinal() && order.Intent != nil && order.Intent.Swap.Token == token && order.Slot() == slot {
			size = amount.Add(size, order.Size)
		}
	}
	return size
}

// Register starts to track the order that t describes, among the orders in index. That is nil for a swap or a spend.
func (b *Book) Register(t *bridle.Ticket, role ids.Role, index *Index, now time.Time) *Order {
	order := &Order{Role: role, index: index, UpdatedAt: b.NewMoment(now)}
	order.Ticket, order.CreatedSequence = *t, order.UpdatedAt.Sequence
	if role != ids.External {
		b.ByRef[t.Ref], order.IsOwn = order, b.IDs.IsOwn(t.Ref)
		order.Kind, order.ReduceOnly = role.Kind(), role != ids.Entry && role < ids.SpotSwap
	}
	if role == ids.Entry && !order.IsOwn && b.Venue.Live {
		b.Unclaimed = append(b.Unclaimed, order)
	}
	return order
}

// RegisterReplacement tracks an order that has the Ref of original under another ID, as after a modify at
// the venue. A replaced entry is still the gate's: a halt cancels it, and its fills get the original's stop.
func (b *Book) RegisterReplacement(original *Order, t *bridle.Ticket, index *Index, now time.Time) *Order {
	order := b.Register(t, ids.External, index, now)
	if original.Role == ids.Entry {
		order.Role, order.IsOwn, order.replaced = ids.Entry, original.IsOwn, original.Origin()
	}
	return order
}

// Reserve reserves an order that this gate is about to send.
func (b *Book) Reserve(t *bridle.Ticket, intent *Intent, index *Index) *Order {
	order := b.Register(t, ids.RoleOf(t.Ref), index, intent.Sent)
	order.Sending, order.Logging = true, true
	b.attachIntent(order, intent)
	b.Reindex(order, intent.Sent)
	return order
}

// Void releases an order that was never sent.
func (b *Book) Void(order *Order, now time.Time) {
	intent := order.Intent
	if b.byClientID[order.clientKey()] == order {
		delete(b.byClientID, order.clientKey())
	}
	if i, found := slices.BinarySearchFunc(b.sentTimes, intent.Sent, time.Time.Compare); found && order.Role == ids.Entry {
		b.sentTimes = slices.Delete(b.sentTimes, i, i+1)
		b.untrackEntry(order)
	}
	intent.Void, intent.Logged = true, true
	order.Sending, order.Logging = false, false
	order.transition(eventProven, stateCanceled)
	b.Reindex(order, now)
}

// Erase forgets an order that neither the venue nor the store has seen.
func (b *Book) Erase(order *Order, now time.Time) {
	order.endedAt, order.unsaved = now, true // which keeps it out of the queues
	b.Void(order, now)
	delete(b.ByRef, order.Ref)
}

// Reindex recomputes order's reservation, index membership and bracket legs.
func (b *Book) Reindex(order *Order, now time.Time) {
	if order.Role.IsLeg() {
		b.updateLeg(order, b.Leg(order, ids.Entry), now)
	}
	b.setReservation(order, b.reservationOf(order))
	order.updateIndex()
	if order.isInert() {
		delete(b.Live, order)
		b.retire(order, now)
	} else {
		b.Live[order] = struct{}{}
	}
	b.Enqueue(order)
	if order.Role == ids.Entry && order.replaced == nil {
		for _, role := range [...]ids.Role{ids.StopLeg, ids.TakeProfitLeg} {
			leg := b.Leg(order, role)
			changed := b.updateLeg(leg, order, now)
			if changed {
				b.Reindex(leg, now)
			}
		}
	}
	if order.IsPerpetual() && !order.IsLevelApplied && order.Status == bridle.Canceled && order.Intent != nil && order.Intent.Sets && order.ID != 0 {
		order.IsLevelApplied, order.index.Superseded = true, append(order.index.Superseded, order)
	}
	b.change.Orders = append(b.change.Orders, order)
}

// UnfinishedOrders returns the orders that have an outcome to resolve or to log.
func (b *Book) UnfinishedOrders() []*Order {
	b.Unfinished = slices.DeleteFunc(b.Unfinished, func(order *Order) bool {
		order.isWatched = order.isUnfinished()
		return !order.isWatched
	})
	return b.Unfinished
}

// UnsavedOrders returns the orders that differ from their rows.
func (b *Book) UnsavedOrders() []*Order {
	b.Unsaved = slices.DeleteFunc(b.Unsaved, func(order *Order) bool {
		order.unsaved = !order.Progress().Equal(order.Stored) && b.ByRef[order.Ref] == order
		return !order.unsaved
	})
	return b.Unsaved
}

// TakeUnclaimed removes and returns the entries of other gates that were known at sequence.
func (b *Book) TakeUnclaimed(sequence int64) (taken []*Order) {
	b.Unclaimed = slices.DeleteFunc(b.Unclaimed, func(order *Order) bool {
		if order.CreatedSequence <= sequence {
			taken = append(taken, order)
		}
		return order.CreatedSequence <= sequence
	})
	return taken
}

// ClearUnfinished is for a standalone state, which resolves and logs nothing.
func (b *Book) ClearUnfinished() {
	clear(b.Unfinished)
	b.Unfinished = b.Unfinished[:0]
}
