package livecheck

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
)

// checkShortList checks what the client relies on to complete a truncated order list.
func (r *run) checkShortList(ctx context.Context) (string, error) {
	if !r.stop.Placed.Equal(r.entry.Placed) {
		return "", fmt.Errorf("the waiting stop has the timestamp %s, and its entry %s", r.stop.Placed, r.entry.Placed)
	}
	request, _ := json.Marshal(map[string]string{"type": "openOrders", "user": r.client.Info().Account, "dex": r.dex()}) // only strings
	reply, err := r.replies.post(ctx, "info", request)
	if err != nil {
		return "", err
	}
	type row struct {
		Oid        int64
		ReduceOnly bool
	}
	var rows []row
	if err := json.Unmarshal(reply, &rows); err != nil {
		return "", fmt.Errorf("openOrders: %w", err)
	}
	if !slices.Contains(rows, row{r.stop.ID, true}) {
		return "", fmt.Errorf("openOrders does not list stop %d as reduce-only", r.stop.ID)
	}
	return "openOrders lists the waiting stop as reduce-only, and it has its entry's timestamp", nil
}

// checkHistoryLag measures how long the entry's fill takes to appear in history.
func (r *run) checkHistoryLag(ctx context.Context) (string, error) {
	var lag time.Duration
	err := r.retryUntilTimeout(ctx, func() error {
		for fill, err := range r.client.Fills(ctx, r.before.Time, time.Time{}) {
			if err != nil {
				return err
			}
			if fill.OrderID == r.entry.ID {
				lag = r.client.Now().Sub(fill.Time)
				return nil
			}
		}
		return fmt.Errorf("history has no fill of order %d after %s", r.entry.ID, r.Patience)
	})
	return fmt.Sprintf("history had the fill within %s", lag.Round(time.Millisecond)), err
}

// checkOversizedExit rests a reduce-only order for twice the position, which the exchange may shrink.
func (r *run) checkOversizedExit(ctx context.Context) (string, error) {
	_, ask, err := r.readBestPrices(ctx)
	if err != nil {
		return "", err
	}
	orders, err := r.send(ctx, bridle.Open, r.sell(r.positionSize.Add(r.positionSize), r.scalePrice(ask, farAsk, bridle.Sell), bridle.PostOnly))
	if err == nil {
		err = r.cancel(ctx, orders[0].OrderState)
	}
	if err != nil {
		return "", err
	}
	var update bridle.OrderState
	err = r.retryUntilTimeout(ctx, func() (err error) {
		update, err = r.stream.finalUpdateOf(orders[0])
		return err
	})
	switch {
	case err != nil:
		return "", err
	case !update.ReduceOnly:
		return "", errors.New("the stream does not mark the order as reduce-only, so shrinking it would look like a fill")
	case update.FilledUnknown:
		return "the exchange shrank it to the position, and that was not taken for a fill", nil
	}
	return "the exchange left its size, and the stream marks it as reduce-only", nil
}

// checkStopLimit fires a stop whose limit is above every bid, as a gap would leave it.
func (r *run) checkStopLimit(ctx context.Context) (string, error) {
	_, ask, err := r.readBestPrices(ctx)
	if err != nil {
		return "", err
	}
	price := decimal.Max(ask, r.stream.latestMark())
	ticket := r.stopAt(r.positionSize, r.scalePrice(price, farAsk, bridle.Sell))
	ticket.Price = r.scalePrice(price, 1.02, bridle.Sell)
	orders, err := r.place(ctx, ticket)
	if errors.Is(err, bridle.ErrRejected) {
		return "", inconclusiveError(fmt.Sprintf("the exchange does not take a stop that the mark has passed (%v)", err))
	} else if err != nil {
		return "", err
	}
	var state bridle.OrderState
	err = r.retryUntilTimeout(ctx, func() (err error) {
		state, err = r.client.Lookup(ctx, orders[0].Ref, orders[0].expires)
		if err == nil && state.Status == bridle.Open {
			err = errors.New("a stop that the mark has passed is still listed as armed")
		}
		return err
	})
	switch {
	case err != nil:
		return "", err
	case state.Filled.IsPositive():
		return "", fmt.Errorf("a stop limited to %s sold %s at %s", ticket.Price, state.Filled, state.AvgPrice)
	case state.Status.Ended():
		return "it kept its limit, and the exchange cancelled what could not fill", nil
	}
	return "it kept its limit, was seen to rest as fired, and was cancelled", r.cancel(ctx, state)
}

// sellPart leaves less than the minimum order value, for the close that follows.
func (r *run) sellPart(ctx context.Context) (string, error) {
	bid, _, err := r.readBestPrices(ctx)
	if err != nil {
		return "", err
	}
	minSize := r.market.SizeFor(r.market.MinValue(), r.scalePrice(decimal.Min(bid, r.stream.latestMark()), underFill, bridle.Buy)).Add(r.market.Lot())
	remainder := decimal.Min(r.positionSize.Sub(minSize), r.market.SizeFor(bridle.USD(5), bid))
	if !remainder.IsPositive() {
		return "", inconclusiveError("the position is too small to divide")
	}
	sale, err := r.sellNow(ctx, r.positionSize.Sub(remainder), 0.998)
	if err != nil {
		return "", err
	}
	r.positionSize = r.positionSize.Sub(sale.Filled)
	return fmt.Sprintf("sold %s, which leaves $%s for the close", sale.Filled, r.positionSize.Mul(bid).StringFixed(2)), nil
}

// increasePosition buys the run's size, so that a position under the minimum value can be sold.
func (r *run) increasePosition(ctx context.Context) (bought decimal.Decimal) {
	_, ask, err := r.readBestPrices(ctx)
	if err != nil {
		return decimal.Zero
	}
	orders, err := r.send(ctx, bridle.Filled, r.buy(r.scalePrice(ask, crossAsk, bridle.Buy), bridle.Immediate))
	if err != nil {
		return decimal.Zero
	}
	return orders[0].Filled
}
