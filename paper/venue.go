package paper

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/paper/internal/matching"
)

// OrderRecord is all that the account knows of an order.
type OrderRecord struct {
	bridle.OrderState
	// Parent is the ID of the entry whose stop or take-profit this is, or zero.
	Parent int64
	// Updated is when it last changed.
	Updated time.Time
	// Detail is Hyperliquid's word for its status, such as "open", "filled",
	// "siblingFilledCanceled" or "badAloPxRejected".
	Detail string
}

// Snapshot implements [bridle.Venue]. The account keeps its latest 10,000
// fills and as many funding payments. A zero since lists them all; any other that
// reaches further back gives [bridle.ErrHistoryLost].
func (c *Client) Snapshot(ctx context.Context, since time.Time) (bridle.Snapshot, error) {
	var s bridle.Snapshot
	start := c.Now()
	err := c.updateCurrent(ctx, func(e *matching.Engine) (err error) {
		s, err = e.Snapshot(since)
		s.Time = start
		return err
	})
	if err != nil {
		return bridle.Snapshot{}, err
	}
	return s, nil
}

// Send implements [bridle.Venue]. The outcome is unknown only if the account's
// file could not be written.
func (c *Client) Send(ctx context.Context, a bridle.Action) (states []bridle.OrderState, err error) {
	symbols := make([]string, len(a.Tickets))
	for i := range a.Tickets {
		symbols[i] = a.Tickets[i].Symbol
	}
	markets, err := c.prepareRequest(ctx, symbols)
	if err == nil {
		err = c.updateAndFlush(func(e *matching.Engine) (err error) {
			states, err = e.Send(a, markets)
			return err
		})
	}
	if err != nil {
		return nil, classifyError(err, states != nil)
	}
	return states, nil
}

// classifyError makes the error of a request say whether the request ran.
func classifyError(err error, ran bool) error {
	switch {
	case ran:
		return fmt.Errorf("%w: %w", bridle.ErrOutcomeUnknown, err)
	case errors.Is(err, bridle.ErrRejected) || errors.Is(err, bridle.ErrNotPlaced):
		return err
	}
	return fmt.Errorf("%w: %w", bridle.ErrNotPlaced, err)
}

// Cancel implements [bridle.Venue]. An order that filled while the cancel was on
// its way is not open, and its item says so.
func (c *Client) Cancel(ctx context.Context, orders []bridle.OrderState) ([]error, error) {
	if _, err := c.prepareRequest(ctx, nil); err != nil {
		return nil, err
	}
	known, err := c.source.catalog(ctx, false)
	if err != nil {
		return nil, err
	}
	results := make([]error, len(orders))
	err = c.updateAndFlush(func(e *matching.Engine) error {
		for i := range orders {
			m, _ := known.find(orders[i].Symbol)
			results[i] = e.Cancel(m, orders[i].ID, orders[i].Ref)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return results, nil
}

// Lookup implements [bridle.Venue]. The account keeps its latest 10,000 ended orders.
func (c *Client) Lookup(ctx context.Context, ref bridle.Ref, expires time.Time) (state bridle.OrderState, err error) {
	err = c.updateCurrent(ctx, func(e *matching.Engine) error {
		o, found := e.OrderByRef(ref)
		state = o.OrderState
		if !found {
			return unknownRefError(ref, expires, e.Now(), e.OrdersEvicted())
		}
		return nil
	})
	return state, err
}

// unknownRefError is the error for a ref that is not on record, in an account that has
// evicted the orders that ended up to evicted.
func unknownRefError(ref bridle.Ref, expires, now, evicted time.Time) error {
	const maxActionLifetime = time.Minute
	if now.After(expires) && (evicted.IsZero() || evicted.Before(expires.Add(-maxActionLifetime))) {
		return fmt.Errorf("paper: order %s: %w", ref, bridle.ErrNotPlaced)
	}
	return fmt.Errorf("paper: order %s is not on record: %w", ref, bridle.ErrOutcomeUnknown)
}

// Leverage implements [bridle.Venue]. A market starts at 20× cross, or the most that it allows.
func (c *Client) Leverage(ctx context.Context, symbol string) (leverage bridle.Leverage, err error) {
	err = c.updateLedger(ctx, symbol, func(_ *matching.Engine, l *matching.Ledger) error {
		leverage = l.Leverage()
		return nil
	})
	return leverage, err
}

// SetLeverage implements [bridle.Venue].
func (c *Client) SetLeverage(ctx context.Context, symbol string, to bridle.Leverage) error {
	return c.updateLedger(ctx, symbol, func(e *matching.Engine, l *matching.Ledger) error { return e.SetLeverage(l, to) })
}

// Deposit adds usd to the account.
func (c *Client) Deposit(ctx context.Context, usd decimal.Decimal) error {
	if err := checkPositive("a deposit", usd); err != nil {
		return withPrefix(err)
	}
	return c.updateCurrent(ctx, func(e *matching.Engine) error {
		e.Credit(usd)
		return nil
	})
}

// Withdraw takes usd out of the account. What stays must cover the margin in use
// and a tenth of the cross positions' value, or the error matches [bridle.NoMargin].
func (c *Client) Withdraw(ctx context.Context, usd decimal.Decimal) error {
	if err := checkPositive("a withdrawal", usd); err != nil {
		return withPrefix(err)
	}
	return c.updateCurrent(ctx, func(e *matching.Engine) error {
		if !e.CanWithdraw(usd) {
			return matching.NoMargin("Insufficient balance for withdrawal.")
		}
		e.Credit(usd.Neg())
		return nil
	})
}

// AddMargin moves usd into an isolated position, or out of it if usd is negative.
func (c *Client) AddMargin(ctx context.Context, symbol string, usd decimal.Decimal) error {
	if err := checkRange("margin", usd, maxUSD.Neg(), maxUSD); err != nil {
		return err
	}
	return c.updateLedger(ctx, symbol, func(e *matching.Engine, l *matching.Ledger) error { return e.AddMargin(l, usd) })
}

// SetBuilderFee changes [Config.BuilderFee] for the orders sent from now on.
func (c *Client) SetBuilderFee(fraction decimal.Decimal) error {
	if err := checkRange("BuilderFee", fraction, zero, maxFee); err != nil {
		return err
	}
	return c.updateAndFlush(func(e *matching.Engine) error {
		e.SetBuilderFee(fraction)
		return nil
	})
}

// Order returns a working order, or one of the latest 10,000 to end. Unlike the
// methods of a venue, it may be called from any event handler.
func (c *Client) Order(id int64) (order OrderRecord, found bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.engine == nil {
		return order, false
	}
	record, found := c.engine.Order(id)
	return OrderRecord(record), found
}

// Equity returns [bridle.Snapshot.Equity] at the latest prices seen, without I/O.
// It is cheap enough to call on every step of a replay.
func (c *Client) Equity() decimal.Decimal {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.engine == nil {
		return zero
	}
	return c.engine.Equity()
}
