package wire

import (
	"cmp"
	"strings"
	"time"

	"github.com/bridle-go/bridle"
)

// OrderFields is an order without its children. Rows of openOrders and
// orderUpdates have no OrderType, and no trigger fields.
type OrderFields struct {
	Coin, Side, LimitPx, Sz, OrigSz, TriggerPx, TriggerCondition, OrderType, Tif, Cloid string
	Oid, Timestamp                                                                      int64
	IsTrigger, IsPositionTpsl, ReduceOnly                                               bool
}

// Order is an order with the triggers that wait for it to fill.
type Order struct {
	OrderFields
	Children []struct{ OrderFields }
}

// OpenStates converts a list of open orders, each once. A waiting child is listed
// at the top level too, where it looks armed, and armed siblings may list each
// other as children.
func OpenStates(orders []Order) ([]bridle.OrderState, error) {
	var f Fields
	states := make([]bridle.OrderState, 0, len(orders))
	dormant := map[int64]bool{}
	for i := range orders {
		for _, child := range orders[i].Children {
			if !orders[i].IsTrigger && !orders[i].hasFired() && !dormant[child.Oid] {
				dormant[child.Oid] = true
				states = append(states, f.order(&child.OrderFields, bridle.Dormant))
			}
		}
	}
	for i := range orders {
		if order := orders[i].OrderFields; !dormant[order.Oid] {
			order.OrigSz = cmp.Or(order.OrigSz, order.Sz) // without it, nothing is known to have filled
			states = append(states, f.order(&order, bridle.Open))
		}
	}
	return states, f.Err
}

// hasFired reports whether the order is a trigger that has become a limit order.
func (w *OrderFields) hasFired() bool {
	return !w.IsTrigger && (w.TriggerCondition == "Triggered" ||
		strings.Contains(w.OrderType, "Stop") || strings.HasPrefix(w.OrderType, "Take Profit"))
}

func (f *Fields) order(w *OrderFields, status bridle.Status) bridle.OrderState {
	f.Require("oid", w.Oid != 0)
	remaining := f.Size("sz", w.Sz)
	o := bridle.OrderState{ID: w.Oid, Status: status, Placed: f.Time("timestamp", w.Timestamp), Ticket: bridle.Ticket{
		Ref: f.Ref(w.Cloid), Symbol: f.Text("coin", w.Coin), Side: f.Side(w.Side), Size: f.Size("origSz", w.OrigSz),
		Price: f.Size("limitPx", w.LimitPx), TimeInForce: bridle.TimeInForce(w.Tif), ReduceOnly: w.ReduceOnly,
	}}
	if strings.HasSuffix(w.Tif, "Market") {
		o.TimeInForce = bridle.Immediate
	}
	if w.IsTrigger || w.hasFired() {
		f.trigger(w, &o)
	}
	if w.IsTrigger && (status == bridle.Open || status == bridle.Dormant) {
		o.Size = remaining // it has not traded, but may have shrunk
	}
	o.WholePosition = w.IsTrigger && w.IsPositionTpsl && o.Size.IsZero()

	switch reduction := o.Size.Sub(remaining); {
	case status == bridle.Rejected:
	case w.ReduceOnly:
		o.FilledUnknown = reduction.IsPositive() || status == bridle.Filled
	case reduction.IsPositive():
		o.Filled = reduction
	case status == bridle.Filled:
		o.Filled = o.Size
	}
	return o
}

// trigger sets the fields of o that describe a trigger, fired or not.
func (f *Fields) trigger(w *OrderFields, o *bridle.OrderState) {
	isTakeProfit := strings.HasPrefix(w.OrderType, "Take Profit")
	o.Kind, o.TimeInForce, o.Trailing = bridle.StopLoss, "", strings.HasPrefix(w.OrderType, "Trailing Stop")
	if isTakeProfit {
		o.Kind = bridle.TakeProfit
	}
	if !w.IsTrigger {
		if o.Status == bridle.Open {
			o.Status = bridle.Triggered
		}
		return
	}
	// An inactive trailing stop has no trigger price. A trigger of an unknown type is
	// reported in the same way, so that it is neither counted as a stop nor replaced.
	price := f.Size("triggerPx", w.TriggerPx)
	isKnownType := isTakeProfit || o.Trailing || strings.HasPrefix(w.OrderType, "Stop")
	if isKnownType && price.IsPositive() {
		o.Trigger = price
	} else if o.Status == bridle.Open {
		o.Status = bridle.Dormant
	}
}

// OrderUpdate is an order with its status, as in orderStatus, historicalOrders and orderUpdates.
type OrderUpdate struct {
	Order           OrderFields
	Status          string
	StatusTimestamp int64
}

// State returns the order's state, and the time at which it reached it.
func (w *OrderUpdate) State() (bridle.OrderState, time.Time, error) {
	var f Fields
	status := bridle.Status(f.Text("status", w.Status)) // open, filled and triggered are spelled alike
	switch word := strings.ToLower(w.Status); {
	case strings.HasSuffix(word, "canceled"), strings.HasSuffix(word, "cancel"):
		status = bridle.Canceled
	case strings.HasSuffix(word, "rejected"):
		status = bridle.Rejected
	}
	state := f.order(&w.Order, status)
	if status == bridle.Rejected {
		state.Rejection = ParseRejection(w.Status)
	}
	state.BracketArmed = w.Status == "marginCanceled" && state.Filled.IsPositive()
	updated := f.Time("statusTimestamp", w.StatusTimestamp)
	return state, updated, f.Err
}
