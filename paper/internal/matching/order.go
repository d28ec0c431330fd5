package matching

import (
	"maps"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
)

// OrderRecord has the fields of package paper's OrderRecord, which documents them.
type OrderRecord struct {
	bridle.OrderState
	Parent  int64
	Updated time.Time
	Detail  string
}

// The reasons for which the exchange cancels an order.
const (
	byUser        = "canceled"
	byMargin      = "marginCanceled"
	bySelfTrade   = "selfTradeCanceled"
	byReduceOnly  = "reduceOnlyCanceled"
	bySibling     = "siblingFilledCanceled"
	byLiquidation = "liquidatedCanceled"
)

// order is a working order.
type order struct {
	OrderRecord
	// linkedIDs are a bracket entry's children, or a child's sibling.
	linkedIDs []int64
	// filledNotional is in USD, and builderFee is the rate when the order was sent.
	filledNotional exact.Number
	builderFee     decimal.Decimal
	isOnLadder     bool // it is on a ladder
	isSaved        bool // the account's file has it as it is
}

func (o *order) isTrigger() bool { return o.Kind != bridle.LimitOrder }

// level is the trigger price, or else the limit price.
func (o *order) level() decimal.Decimal {
	if o.isTrigger() {
		return o.Trigger
	}
	return o.Price
}

func (o *order) remaining() decimal.Decimal {
	switch {
	case o.Filled.IsZero():
		return o.Size
	case o.Filled.Equal(o.Size):
		return zero
	}
	return o.Size.Sub(o.Filled)
}

// restingOrders returns the ladder of resting orders on side.
func (l *Ledger) restingOrders(side bridle.Side) *ladder {
	if side == bridle.Buy {
		return &l.bids
	}
	return &l.asks
}

func (l *Ledger) ladderOf(o *order) *ladder {
	switch {
	case !o.isTrigger():
		return l.restingOrders(o.Side)
	case (o.Kind == bridle.StopLoss) == (o.Side == bridle.Sell):
		return &l.fallingTriggers
	}
	return &l.risingTriggers
}

func (l *Ledger) addOrder(o *order) {
	l.ladderOf(o).add(o)
	o.isOnLadder = true
	l.reserve(o, exact.Of(o.remaining()))
}

func (l *Ledger) removeOrder(o *order) {
	if o.isOnLadder {
		l.reserve(o, exact.Of(o.remaining()).Neg())
		l.ladderOf(o).remove(o)
		o.isOnLadder = false
	}
}

// reserve counts size more of a resting order toward the margin in use.
func (l *Ledger) reserve(o *order, size exact.Number) {
	switch {
	case o.ReduceOnly || o.isTrigger():
	case o.Side == bridle.Buy:
		l.bidNotional = l.bidNotional.Add(size.Mul(exact.Of(o.Price)))
	default:
		l.askNotional = l.askNotional.Add(size.Mul(exact.Of(o.Price)))
	}
}

// isReducedBy reports whether an order on side would shrink the position.
func (l *Ledger) isReducedBy(side bridle.Side) bool { return !l.IsFlat() && l.position.Side() != side }

// fillableSize returns how much of o may trade now.
func (l *Ledger) fillableSize(o *order) decimal.Decimal {
	switch {
	case !o.ReduceOnly:
		return o.remaining()
	case !l.isReducedBy(o.Side):
		return zero
	case o.WholePosition:
		return l.position.Size.Abs()
	}
	return decimal.Min(o.remaining(), l.position.Size.Abs())
}

// filterOrders returns the orders on the ladders that match, oldest first.
func (l *Ledger) filterOrders(match func(*order) bool) []*order {
	var found []*order
	for _, d := range l.ladders() {
		for _, o := range d.orders {
			if match(o) {
				found = append(found, o)
			}
		}
	}
	slices.SortFunc(found, byID)
	return found
}

func byID(a, b *order) int { return int(a.ID - b.ID) }

// emitStatus records a change in o.
func (e *Engine) emitStatus(o *order, status bridle.Status, detail string) {
	o.Status, o.Detail, o.Updated, o.isSaved = status, detail, e.now, false
	e.journal.emitOrder(&o.OrderRecord)
}

func (e *Engine) openOrder(l *Ledger, o *order) {
	l.addOrder(o)
	e.emitStatus(o, bridle.Open, "open")
}

// endOrder ends o, and arms, cancels or rejects the other orders of its bracket.
func (e *Engine) endOrder(l *Ledger, o *order, status bridle.Status, detail string) {
	l.removeOrder(o)
	delete(e.working, o.ID)
	e.emitStatus(o, status, detail)
	for _, id := range o.linkedIDs {
		switch other := e.working[id]; {
		case other == nil:
		case o.Parent != 0:
			if status == bridle.Filled {
				e.cancelOrder(l, other, bySibling)
			}
		case status == bridle.Rejected:
			e.rejectOrder(l, other, rejection{o.Rejection, detail})
		case o.Filled.LessThan(o.Size):
			e.cancelOrder(l, other, byUser)
		case l.isReducedBy(other.Side):
			e.openOrder(l, other)
		default:
			e.cancelOrder(l, other, byReduceOnly)
		}
	}
}

func (e *Engine) cancelOrder(l *Ledger, o *order, reason string) {
	e.endOrder(l, o, bridle.Canceled, reason)
}

func (e *Engine) rejectOrder(l *Ledger, o *order, r rejection) {
	o.Rejection = r.rejection
	e.endOrder(l, o, bridle.Rejected, r.detail)
}

// cancelStaleReduceOnly cancels the reduce-only orders of a position that has closed or flipped.
func (e *Engine) cancelStaleReduceOnly(l *Ledger) {
	if !l.needsReduceOnlyCheck {
		return
	}
	l.needsReduceOnlyCheck = false
	for _, o := range l.filterOrders(func(o *order) bool { return o.ReduceOnly && !l.isReducedBy(o.Side) }) {
		e.cancelOrder(l, o, byReduceOnly)
	}
}

// findWorking returns the working order with id or, if id is zero, with ref.
func (e *Engine) findWorking(id int64, ref bridle.Ref) *order {
	if id == 0 {
		o, _ := e.OrderByRef(ref)
		id = o.ID
	}
	return e.working[id]
}

// Order returns the order with id, working or ended. It searches the newest first.
func (e *Engine) Order(id int64) (OrderRecord, bool) {
	if o := e.working[id]; o != nil {
		return o.OrderRecord, true
	}
	for _, o := range slices.Backward(e.journal.ended.items) {
		if o.ID == id {
			return *o, true
		}
	}
	return OrderRecord{}, false
}

// OrderByRef returns the latest order with ref. It is called too rarely to need an index.
func (e *Engine) OrderByRef(ref bridle.Ref) (latest OrderRecord, found bool) {
	if ref == (bridle.Ref{}) {
		return latest, false
	}
	consider := func(o *OrderRecord) {
		if o.Ref == ref && o.ID > latest.ID {
			latest, found = *o, true
		}
	}
	for _, o := range e.working {
		consider(&o.OrderRecord)
	}
	for _, o := range e.journal.ended.items {
		consider(o)
	}
	return latest, found
}

// workingOrders returns the open and dormant orders, oldest first.
func (e *Engine) workingOrders() []*order { return slices.SortedFunc(maps.Values(e.working), byID) }

// OrdersEvicted returns when the latest order that is no longer on record ended, or zero.
func (e *Engine) OrdersEvicted() time.Time { return e.journal.ordersEvicted }

// Cancel cancels the working order of m that has id or, if id is zero, ref. If m is nil, it finds none.
func (e *Engine) Cancel(m *bridle.Market, id int64, ref bridle.Ref) error {
	o := e.findWorking(id, ref)
	if o == nil || m == nil || o.Symbol != m.Symbol {
		return &bridle.Rejection{Cause: bridle.NotOpen, Message: "Order was never placed, already canceled, or filled."}
	}
	e.cancelOrder(e.Ledger(m), o, byUser)
	return nil
}
