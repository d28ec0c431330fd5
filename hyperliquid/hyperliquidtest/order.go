package hyperliquidtest

import (
	"fmt"
	"slices"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
)

// order has the oid as its ID and the cloid as its Ref.
type order struct {
	bridle.OrderState
	market *market
	// tif and word are its time in force and status on the wire.
	tif, wireStatus, cancelStatus string
	updated                       time.Time
	limitTrigger                  bool
	forPosition                   bool
	children                      []*order
	builder                       common.Address
	builderFee                    decimal.Decimal
	parent                        *order
	trailing                      *trailingStop
	// twapID is set on a TWAP slice, which no read or feed of orders shows.
	twapID int64

	// revision counts the engine orders that were replaced under this oid, and
	// filledEarlier is their filled size. detached is true while it has none.
	revision      uint64
	filledEarlier decimal.Decimal
	detached      bool
	// shrunk is the size removed from a reduce-only order without a trade.
	shrunk decimal.Decimal
	// fired is true once a trigger has fired, and resting once its remainder is on the book.
	fired, resting bool
}

// state returns the true state of the order.
func (o *order) state() bridle.OrderState {
	state := o.OrderState
	if o.isTrigger() && !o.fired && !o.shrunk.IsZero() {
		state.Size = o.remaining()
	}
	return state
}

func (a *Account) register(o *order) { a.orders, a.byID[o.ID] = append(a.orders, o), o }

func (a *Account) newOrder(m *market, t bridle.Ticket) *order {
	t.Symbol = m.Symbol
	return &order{
		OrderState: bridle.OrderState{Ticket: t, ID: a.ex.nextID(), Placed: a.ex.now},
		market:     m, tif: string(t.TimeInForce), forPosition: t.WholePosition,
	}
}

func (o *order) isWorking() bool { return !o.Status.Ended() }

func (o *order) isTrigger() bool { return o.Kind != bridle.LimitOrder }

func (o *order) remaining() decimal.Decimal {
	return decimal.Max(zero, o.Size.Sub(o.Filled).Sub(o.shrunk))
}

func (a *Account) openOrdersOn(dex string) []*order {
	return filter(a.orders, func(o *order) bool { return o.isWorking() && o.market.dex == dex })
}

// findOrder returns the order with an oid, or the latest with a cloid, a working one first.
func (a *Account) findOrder(id wireOrderID) (found *order) {
	if id.cloid == "" {
		return a.byID[id.oid]
	}
	ref := id.cloid.ref()
	for _, o := range slices.Backward(a.orders) {
		if o.Ref == ref && o.isWorking() {
			return o
		}
		if o.Ref == ref && found == nil {
			found = o
		}
	}
	return found
}

func (o *order) commonFields() object {
	return object{"coin", o.Symbol, "side", sideLetter(o.Side), "limitPx", o.Price, "sz", o.remaining(), "oid", o.ID, "timestamp", o.Placed}
}

// basicFields is the form of openOrders and orderUpdates, which says nothing of triggers.
func (o *order) basicFields() object {
	return append(o.commonFields(), "origSz", o.Size).with(o.ReduceOnly, "reduceOnly", true).with(o.Ref != bridle.Ref{}, "cloid", o.Ref)
}

// detailedFields is the form of frontendOpenOrders. Nothing in it marks a child as dormant,
// except that its parent lists it.
func (o *order) detailedFields() object {
	triggerPrice := o.Trigger
	if o.fired {
		triggerPrice = zero
	}
	return append(o.commonFields(),
		"triggerCondition", o.condition(), "isTrigger", o.isTrigger() && !o.fired, "triggerPx", triggerPrice,
		"children", listOf(filter(o.children, func(c *order) bool { return c.Status == bridle.Dormant }), (*order).detailedFields),
		"isPositionTpsl", o.forPosition, "reduceOnly", o.ReduceOnly, "orderType", o.typeName(), "origSz", o.Size,
		"tif", orNull(o.tif), "cloid", orNull(o.Ref))
}

func (o *order) withStatus(wire object) object {
	return object{"order", wire, "status", o.wireStatus, "statusTimestamp", o.updated}
}

func (o *order) condition() string {
	switch {
	case !o.isTrigger():
		return "N/A"
	case o.fired:
		return "Triggered"
	case o.trailing != nil && o.Status == bridle.Dormant:
		return fmt.Sprintf("Activation at %s, retracement %s%%, best waiting", o.trailing.activation, o.trailing.retracement.Shift(2))
	case o.trailing != nil:
		return fmt.Sprintf("Activation immediate, retracement %s%%, best %s", o.trailing.retracement.Shift(2), o.trailing.best)
	case (o.Kind == bridle.StopLoss) == (o.Side == bridle.Sell):
		return fmt.Sprint("Price below ", o.Trigger)
	}
	return fmt.Sprint("Price above ", o.Trigger)
}

func (o *order) typeName() string {
	if o.trailing != nil {
		return "Trailing Stop Market"
	}
	name := "Market"
	if o.limitTrigger || !o.isTrigger() && timesInForce[o.tif] != "" && o.tif != "FrontendMarket" {
		name = "Limit"
	}
	return map[bridle.Kind]string{bridle.StopLoss: "Stop ", bridle.TakeProfit: "Take Profit "}[o.Kind] + name
}

// rejectionText is the exchange's wording where it differs from the engine's.
func (o *order) rejectionText() string {
	switch cause := o.Rejection.Cause; {
	case cause == bridle.BadPrice && o.isTrigger():
		return "Invalid TP/SL price."
	case cause == bridle.BadPrice:
		return "Price must be divisible by tick size."
	case cause == bridle.BadSize && o.Size.IsZero():
		return "Order has zero size."
	case cause == bridle.BadSize:
		return "Order has invalid size."
	}
	return o.Rejection.Message
}

func itemError(text string, asset uint32) object {
	return object{"error", fmt.Sprintf("%s asset=%d", text, asset)}
}

// replyStatus is the order's entry in the statuses of a reply.
func (o *order) replyStatus(grouping string) any {
	ids := object{"oid", o.ID}.with(o.Ref != bridle.Ref{}, "cloid", o.Ref)
	switch grouped := o.isTrigger() && grouping != ungrouped; {
	case o.Status == bridle.Rejected:
		return itemError(o.rejectionText(), o.market.asset)
	case grouped && (o.Status == bridle.Dormant || o.Status == bridle.Canceled):
		return "waitingForFill"
	case grouped:
		return "waitingForTrigger"
	case o.Status == bridle.Filled && !o.isTrigger():
		return object{"filled", append(object{"totalSz", o.Filled, "avgPx", o.AvgPrice}, ids...)}
	}
	return object{"resting", ids}
}
