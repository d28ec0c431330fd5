package livecheck

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
)

const (
	// cleanUpTimeout outlasts a wait for the request limit, which a run nearly spends.
	cleanUpTimeout = 3 * time.Minute
	settleTimeout  = 30 * time.Second
)

// dex returns the dex of the run's market, where "" is the main one.
func (r *run) dex() string {
	if dex, _, isHIP3 := strings.Cut(r.market.Symbol, ":"); isHIP3 {
		return dex
	}
	return ""
}

// readPosition returns the signed size held in the run's market.
func (r *run) readPosition(ctx context.Context) (decimal.Decimal, error) {
	state, err := r.client.State(ctx, r.dex())
	for _, p := range state.Positions {
		if p.Symbol == r.market.Symbol {
			return p.Size, err
		}
	}
	return decimal.Zero, err
}

func (r *run) expectFlat(ctx context.Context) error {
	return r.retryUntilTimeout(ctx, func() error {
		size, err := r.readPosition(ctx)
		if err == nil && !size.IsZero() {
			err = fmt.Errorf("%s %s is still held", size, r.market.Symbol)
		}
		return err
	})
}

// sellNow sells at no worse than factor times the best bid, or the mark if the book fails.
func (r *run) sellNow(ctx context.Context, size decimal.Decimal, factor float64) (*order, error) {
	price, _, err := r.readBestPrices(ctx)
	if err != nil {
		price = r.stream.latestMark()
	}
	orders, err := r.send(ctx, bridle.Filled, r.sell(size, r.scalePrice(price, factor, bridle.Sell), bridle.Immediate))
	if err != nil {
		return nil, err
	}
	return orders[0], nil
}

func (r *run) closePosition(ctx context.Context) (string, error) {
	sale, err := r.sellNow(ctx, r.positionSize, 0.998)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("sold %s at %s, worth $%s, and the account is flat", sale.Filled, sale.AvgPrice, sale.Filled.Mul(sale.AvgPrice).StringFixed(2)), r.expectFlat(ctx)
}

// cancelAll cancels the run's open orders that match, and says how many there were.
func (r *run) cancelAll(ctx context.Context, match func(*bridle.OrderState) bool) (n int, err error) {
	orders, err := r.listOwnOrders(ctx)
	for _, o := range orders {
		if match(&o) {
			n++
			if failure := r.cancel(ctx, o); !errors.Is(failure, bridle.NotOpen) {
				err = errors.Join(err, failure)
			}
		}
	}
	return n, err
}

// cleanUp trusts nothing that the steps believe, since one of them may have failed.
func (r *run) cleanUp(ctx context.Context) (string, error) {
	err := errors.Join(r.resolveUnknownOrders(ctx), r.retryUntilTimeout(ctx, func() error {
		_, err := r.cancelAll(ctx, func(o *bridle.OrderState) bool { return !o.ReduceOnly })
		return err
	}))
	// The stops go only once there is nothing for them to protect.
	if err = errors.Join(err, r.flatten(ctx)); err == nil {
		err = r.retryUntilTimeout(ctx, func() error {
			_, err := r.cancelAll(ctx, func(*bridle.OrderState) bool { return true })
			return err
		})
	}
	if err == nil {
		err = r.expectListed(ctx)
	}
	if err != nil {
		return "", fmt.Errorf("CHECK %s ON THE EXCHANGE NOW, as a position or an order may be left: %w", r.market.Symbol, err)
	}
	return "no position and no order of this run remains", nil
}

// resolveUnknownOrders waits until no order whose reply was lost can still arrive.
func (r *run) resolveUnknownOrders(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, settleTimeout)
	defer cancel()
	for _, o := range r.sent {
		for o.unknown {
			_, err := r.client.Lookup(ctx, o.Ref, o.expires)
			if o.unknown = err != nil && !errors.Is(err, bridle.ErrNotPlaced); o.unknown && sleep(ctx, 500*time.Millisecond) != nil {
				return fmt.Errorf("what became of %s is not known: %w", describe(&o.Ticket), err)
			}
		}
	}
	return nil
}

// flatten sells what the run can have bought, at a worse price each time.
func (r *run) flatten(ctx context.Context) (err error) {
	remaining, toppedUp := r.size, false
	for _, factor := range []float64{0.998, 0.99, 0.95} {
		var positionSize decimal.Decimal
		if positionSize, err = r.readPosition(ctx); err != nil {
			positionSize = remaining // a reduce-only order is safe to send blind
		}
		if !positionSize.IsPositive() || !remaining.IsPositive() {
			break
		}
		var sale *order
		if sale, err = r.sellNow(ctx, decimal.Min(positionSize, remaining), factor); err == nil {
			remaining = remaining.Sub(sale.Filled)
		} else if errors.Is(err, bridle.BelowMinimum) && !toppedUp {
			remaining, toppedUp = decimal.Min(positionSize, remaining).Add(r.increasePosition(ctx)), true
		}
	}
	if failure := r.expectFlat(ctx); failure != nil {
		return errors.Join(failure, err)
	}
	return nil
}
