package hyperliquid

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/hyperliquid/internal/ratelimit"
	"github.com/bridle-go/bridle/hyperliquid/internal/wire"
)

// OrderUpdate is an order's state with the exchange's own account of it.
type OrderUpdate struct {
	// Status is the exchange's word if it is none that this package knows.
	bridle.OrderState
	// Time is when the order came to this state.
	Time time.Time
	// Detail is the exchange's word for the state, such as "marginCanceled".
	Detail string
}

func (u *OrderUpdate) identity() (time.Time, string) {
	return u.Time, strconv.FormatInt(u.ID, 10) + u.Detail
}

// Order reads an order by the exchange's id, and reports whether it is known. It
// calls a dormant trigger open.
func (c *Client) Order(ctx context.Context, id int64) (OrderUpdate, bool, error) {
	u, err := c.readOrderUpdate(ctx, ratelimit.History, id)
	return u, u.ID != 0, err
}

// OrderHistory returns the latest 2000 changes to the account's orders, oldest first.
func (c *Client) OrderHistory(ctx context.Context) ([]OrderUpdate, error) {
	updates, err := readAccountInfo(ctx, c, ratelimit.History, wire.Query{Type: "historicalOrders"}, wire.ConvertEach(convertUpdate))
	c.limiter.Charge(ratelimit.History, len(updates)/20)
	slices.Reverse(updates)
	slices.SortStableFunc(updates, func(a, b OrderUpdate) int { return a.Time.Compare(b.Time) })
	return updates, err
}

type wireOrderStatus struct {
	Status string
	Order  wire.OrderUpdate
}

func (w *wireOrderStatus) isUnknown() bool { return w.Status == "unknownOid" }

// readOrderStatus reads an order by its oid or cloid.
func (c *Client) readOrderStatus(ctx context.Context, priority ratelimit.Priority, id any) (wireOrderStatus, error) {
	return readAccountInfo(ctx, c, priority, wire.Query{Type: "orderStatus", Oid: id}, func(w *wireOrderStatus) (_ wireOrderStatus, err error) {
		if !w.isUnknown() {
			_, err = convertUpdate(&w.Order)
		}
		return *w, err
	})
}

// readOrderUpdate returns the zero update for an order that the exchange does not know.
func (c *Client) readOrderUpdate(ctx context.Context, priority ratelimit.Priority, id any) (OrderUpdate, error) {
	status, err := c.readOrderStatus(ctx, priority, id)
	if err != nil || status.isUnknown() {
		return OrderUpdate{}, err
	}
	return convertUpdate(&status.Order)
}

// Lookup settles an order whose reply was lost. The error matches
// [bridle.ErrNotPlaced] only if the exchange reported a time 10 seconds past
// expires, which allows for lagging history, and then knew no order with this ref.
// Every other error matches
// [bridle.ErrOutcomeUnknown], so ask again.
func (c *Client) Lookup(ctx context.Context, ref bridle.Ref, expires time.Time) (bridle.OrderState, error) {
	state, err := c.lookupOrder(ctx, ref, expires)
	if err != nil && !errors.Is(err, bridle.ErrNotPlaced) {
		return bridle.OrderState{}, fmt.Errorf("order %s: %w: %w", ref, bridle.ErrOutcomeUnknown, err)
	}
	return state, err
}

// orderStatusRetention is how long orderStatus is trusted to know an ended order. A
// busy account's are said to age out.
const orderStatusRetention = time.Minute

func (c *Client) lookupOrder(ctx context.Context, ref bridle.Ref, expires time.Time) (none bridle.OrderState, err error) {
	if ref == (bridle.Ref{}) {
		return none, errors.New("hyperliquid: an order without a Ref cannot be looked up")
	}
	u, err := c.readOrderUpdate(ctx, ratelimit.State, ref.String())
	if err != nil {
		return none, err
	}
	if u.ID == 0 {
		// Our estimate of the clock runs on while the chain is halted, so it will not do.
		now, err := c.syncClock(ctx, ratelimit.State)
		if err != nil {
			return none, err
		}
		if expires.IsZero() || now.Sub(expires) <= historyLag {
			return none, errors.New("hyperliquid: the order is not known, but its action may still run")
		}
		if u, err = c.readOrderUpdate(ctx, ratelimit.State, ref.String()); err != nil {
			return none, err
		}
		if u.ID == 0 {
			return c.lookupForgotten(ctx, ref, expires, now)
		}
	}
	if u.FilledUnknown && u.Status.Ended() {
		return c.resolveFilledSize(ctx, &u)
	}
	if u.Status != bridle.Open || u.Kind == bridle.LimitOrder {
		return u.OrderState, nil
	}
	return c.resolveTriggerStatus(ctx, &u.OrderState)
}

// lookupForgotten searches open orders and fills for an order that orderStatus does not know.
func (c *Client) lookupForgotten(ctx context.Context, ref bridle.Ref, expires, now time.Time) (state bridle.OrderState, err error) {
	notFound := fmt.Errorf("hyperliquid: order %s: %w: the exchange does not know it, and its action has expired", ref, bridle.ErrNotPlaced)
	if now.Sub(expires) <= orderStatusRetention {
		return state, notFound
	}
	listings, err := c.loadActiveDexes(ctx, ratelimit.State, anyAge)
	if err != nil {
		return state, err
	}
	list, err := c.readOpenOrders(ctx, ratelimit.State, listings...)
	if err != nil {
		return state, err
	}
	if index := slices.IndexFunc(list.orders, func(o bridle.OrderState) bool { return o.Ref == ref }); index >= 0 {
		return list.orders[index], nil
	}
	if list.truncated {
		return state, errors.New("hyperliquid: the order is not known, but the list of open orders is truncated")
	}
	traded, last, err := c.sumFills(ctx, expires.Add(-orderStatusRetention), func(f *Fill) bool { return f.Ref == ref })
	switch {
	case err != nil:
		return state, err
	case traded.Size.IsZero():
		return state, notFound
	}
	return bridle.OrderState{
		Ticket: bridle.Ticket{Ref: ref, Symbol: last.Symbol, Side: last.Side, Size: traded.Size, Price: traded.Entry},
		ID:     last.OrderID, Status: bridle.Filled, Filled: traded.Size, AvgPrice: traded.Entry,
	}, nil
}

// sumFills returns the total size and mean price of the matching fills from since on, and the last of them.
func (c *Client) sumFills(ctx context.Context, since time.Time, matches func(*Fill) bool) (traded bridle.Position, last Fill, err error) {
	for fill, err := range c.iterateOrderFills(ctx, ratelimit.State, since) {
		if err != nil && !errors.Is(err, bridle.ErrHistoryLost) {
			return traded, last, err
		}
		if err == nil && matches(&fill) {
			traded.Trade(bridle.Buy, fill.Size, fill.Price)
			last = fill
		}
	}
	return traded, last, nil
}

// resolveFilledSize takes the filled size of an ended reduce-only order from its fills.
func (c *Client) resolveFilledSize(ctx context.Context, u *OrderUpdate) (bridle.OrderState, error) {
	isIndexed := c.Now().Sub(u.Time) > historyLag
	traded, last, err := c.sumFills(ctx, u.Placed, func(f *Fill) bool { return f.OrderID == u.ID })
	if err != nil {
		return bridle.OrderState{}, err
	}
	// History has a block whole, so a fill from the order's last block is its last.
	hasLastFill := traded.Size.IsPositive() && (traded.Size.Equal(u.Size) || !last.Time.Before(u.Time))
	if !isIndexed && !hasLastFill {
		return bridle.OrderState{}, errors.New("hyperliquid: the reduce-only order has ended, but its fills may not be in history yet")
	}
	state := u.OrderState
	state.Filled, state.AvgPrice, state.FilledUnknown = traded.Size, traded.Entry, false
	return state, nil
}

// resolveTriggerStatus finds whether an open trigger is armed or dormant, which orderStatus omits.
func (c *Client) resolveTriggerStatus(ctx context.Context, trigger *bridle.OrderState) (none bridle.OrderState, err error) {
	l, err := c.getListing(ctx, ratelimit.State, listingNameOf(trigger.Symbol), anyAge)
	if err != nil {
		return none, err
	}
	list, err := c.readOpenOrders(ctx, ratelimit.State, l)
	if err != nil {
		return none, err
	}
	if i := slices.IndexFunc(list.orders, func(o bridle.OrderState) bool { return o.ID == trigger.ID }); i >= 0 {
		return list.orders[i], nil
	}
	u, err := c.readOrderUpdate(ctx, ratelimit.State, trigger.ID)
	if err == nil && (u.ID == 0 || u.Status == bridle.Open) {
		return none, errors.New("hyperliquid: the trigger is called open, but is not among the open orders")
	}
	if err == nil && u.FilledUnknown && u.Status.Ended() {
		return c.resolveFilledSize(ctx, &u)
	}
	return u.OrderState, err
}

func convertUpdate(w *wire.OrderUpdate) (OrderUpdate, error) {
	state, updated, err := w.State()
	return OrderUpdate{state, updated, w.Status}, err
}

var zero = decimal.NewFromInt(0)
