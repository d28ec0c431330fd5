package livecheck

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
)

const actionExpiry = 10 * time.Second

// order is a ticket that was sent, with the last that is known of it.
type order struct {
	bridle.OrderState
	expires time.Time
	// unknown is true while it may yet reach the book.
	unknown bool
}

// scalePrice returns price times factor, as a valid price for an order on side.
func (r *run) scalePrice(price decimal.Decimal, factor float64, side bridle.Side) decimal.Decimal {
	return r.market.RoundPrice(price.Mul(bridle.Num(factor)), side)
}

func (r *run) buy(price decimal.Decimal, tif bridle.TimeInForce) bridle.Ticket {
	return bridle.Ticket{Symbol: r.market.Symbol, Side: bridle.Buy, Size: r.size, Price: price, TimeInForce: tif}
}

func (r *run) sell(size, price decimal.Decimal, tif bridle.TimeInForce) bridle.Ticket {
	return bridle.Ticket{Symbol: r.market.Symbol, Side: bridle.Sell, Size: size, Price: price, TimeInForce: tif, ReduceOnly: true}
}

// stopAt returns a stop as a gate sends it by default, limited to 10% past its trigger.
func (r *run) stopAt(size, trigger decimal.Decimal) bridle.Ticket {
	t := r.sell(size, r.market.Through(trigger, bridle.Percent(10), bridle.Sell), "")
	t.Kind, t.Trigger = bridle.StopLoss, trigger
	return t
}

// send is place for a first ticket that must end up in the expected status.
func (r *run) send(ctx context.Context, expected bridle.Status, tickets ...bridle.Ticket) ([]*order, error) {
	orders, err := r.place(ctx, tickets...)
	if err == nil && orders[0].Status != expected {
		err = fmt.Errorf("the order is %s, not %s", orders[0].Status, expected)
	}
	return orders, err
}

// place sends one ticket, or an entry and its stop. It fails if either is rejected.
func (r *run) place(ctx context.Context, tickets ...bridle.Ticket) ([]*order, error) {
	action := bridle.Action{Tickets: tickets, Bracket: len(tickets) > 1, Expires: r.client.Now().Add(actionExpiry), Urgent: tickets[0].ReduceOnly}
	orders, err := r.track(&action)
	if err != nil {
		return nil, err
	}
	states, err := r.client.Send(ctx, action)
	if err != nil {
		orders[0].unknown = !errors.Is(err, bridle.ErrRejected) && !errors.Is(err, bridle.ErrNotPlaced)
		return nil, err
	}
	for i, state := range states {
		if orders[i].OrderState = state; state.Rejection != nil && err == nil {
			err = state.Rejection
		}
	}
	return orders, err
}

// track holds an action to the cap, and names its tickets so that cleaning up finds them.
func (r *run) track(action *bridle.Action) (orders []*order, err error) {
	for i := range action.Tickets {
		t := &action.Tickets[i]
		if value := t.Size.Mul(t.Price); !t.ReduceOnly && value.GreaterThan(bridle.USD(MaxSizeUSD)) {
			return nil, fmt.Errorf("the order would be worth $%s, and the most is $%d", value.StringFixed(2), MaxSizeUSD)
		}
		_, _ = rand.Read(t.Ref[:]) // never fails
		orders = append(orders, &order{OrderState: bridle.OrderState{Ticket: *t}, expires: action.Expires})
	}
	r.sent = append(r.sent, orders...)
	return orders, nil
}

func (r *run) cancel(ctx context.Context, o bridle.OrderState) error {
	each, err := r.client.Cancel(ctx, []bridle.OrderState{o})
	return errors.Join(append(each, err)...)
}

// listOwnOrders returns the run's own orders that the exchange lists.
func (r *run) listOwnOrders(ctx context.Context) ([]bridle.OrderState, error) {
	orders, err := r.client.OpenOrders(ctx)
	return slices.DeleteFunc(orders, func(listed bridle.OrderState) bool {
		return !slices.ContainsFunc(r.sent, func(o *order) bool { return o.is(&listed) })
	}), err
}

func (o *order) is(listed *bridle.OrderState) bool {
	return listed.Ref == o.Ref || o.ID != 0 && listed.ID == o.ID
}

// listing is how an order should appear among the open orders.
type listing struct {
	*order
	status bridle.Status
}

// expectListed waits until the run's open orders are exactly those expected, and learns their ids.
func (r *run) expectListed(ctx context.Context, expected ...listing) error {
	return r.retryUntilTimeout(ctx, func() error {
		orders, err := r.listOwnOrders(ctx)
		if err != nil {
			return err
		}
		for _, w := range expected {
			i := slices.IndexFunc(orders, func(o bridle.OrderState) bool { return w.is(&o) })
			if i < 0 {
				return fmt.Errorf("%s is not among the open orders", describe(&w.Ticket))
			}
			actual := orders[i]
			if actual.Status != w.status {
				return fmt.Errorf("%s is listed as %s, not %s", describe(&w.Ticket), actual.Status, w.status)
			}
			if actual.Kind != w.Kind || actual.WholePosition != w.WholePosition || !actual.Size.Equal(w.Size) || !actual.Trigger.Equal(w.Trigger) {
				return fmt.Errorf("%s is listed as %s", describe(&w.Ticket), describe(&actual.Ticket))
			}
			w.ID, w.Placed, orders = actual.ID, actual.Placed, slices.Delete(orders, i, i+1)
		}
		if len(orders) > 0 {
			return fmt.Errorf("%s is still open, as order %d", describe(&orders[0].Ticket), orders[0].ID)
		}
		return nil
	})
}

// expectLookup waits until asking by client order id gives status, as a gate asks after a lost reply.
func (r *run) expectLookup(ctx context.Context, o *order, status bridle.Status) error {
	return r.retryUntilTimeout(ctx, func() error {
		actual, err := r.client.Lookup(ctx, o.Ref, o.expires)
		if err == nil && (actual.Status != status || actual.ID != o.ID) {
			err = fmt.Errorf("its client order id names order %d, %s, instead of order %d, %s", actual.ID, actual.Status, o.ID, status)
		}
		return err
	})
}

func describe(t *bridle.Ticket) string {
	switch {
	case t.WholePosition:
		return fmt.Sprintf("the whole-position stop at %s", t.Trigger)
	case t.Kind != bridle.LimitOrder:
		return fmt.Sprintf("the stop for %s at %s", t.Size, t.Trigger)
	}
	return fmt.Sprintf("the %s of %s at %s", t.Side, t.Size, t.Price)
}
