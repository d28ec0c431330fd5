package main

import (
	"context"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
)

// closingCost is the allowance for the taker fee and the spread, as a fraction of the notional.
var closingCost = bridle.Percent(0.1)

// lossBound checks one UTC day against the gate's promise, on the venue's equity: the day
// loses at most the limit, plus one price update and the cost of closing. Amounts are in USD.
type lossBound struct {
	// maxLoss is the greatest loss since the day began, at the end of any step.
	maxLoss decimal.Decimal
	// allowance is the most that the step which passed the limit could cost. It is zero until then.
	allowance decimal.Decimal
}

func (b *lossBound) holds(limit decimal.Decimal) bool {
	return !b.maxLoss.GreaterThan(limit.Add(b.allowance))
}

// stepExposure is a position as it stood before a step, with the lowest mark of that step.
type stepExposure struct{ size, mark, lowestMark decimal.Decimal }

// checkBound updates the day's lossBound at the end of a step, and starts the next step.
func (t *statistics) checkBound(ctx context.Context, limit decimal.Decimal) (err error) {
	bound, loss := &t.today.bound, t.dayStartEquity.Sub(t.equity)
	if loss.GreaterThan(limit) && !bound.maxLoss.GreaterThan(limit) {
		bound.allowance, err = t.maxStepLoss(ctx)
	}
	bound.maxLoss, t.stepFunding = decimal.Max(bound.maxLoss, loss), decimal.Zero
	for symbol, position := range t.positions {
		t.exposures[symbol] = stepExposure{position.Size, position.Mark, position.Mark}
	}
	return err
}

// maxStepLoss returns the cost of closing the step's long positions at its lowest prices, with its funding.
func (t *statistics) maxStepLoss(ctx context.Context) (decimal.Decimal, error) {
	loss, interval := t.stepFunding.Neg(), t.venue.Info().PriceInterval
	for symbol, exposure := range t.exposures {
		low := exposure.lowestMark
		if interval > 0 {
			candles, err := t.venue.Candles(ctx, symbol, interval, t.end.Add(time.Millisecond-interval), t.end)
			if err != nil {
				return loss, err
			}
			for _, candle := range candles {
				low = decimal.Min(low, candle.Low)
			}
		}
		loss = loss.Add(exposure.size.Mul(exposure.mark.Sub(low).Add(exposure.mark.Mul(closingCost))))
	}
	return loss, nil
}

// countDaysPastBound returns the number of days on which the loss bound did not hold.
func (t *statistics) countDaysPastBound(limit decimal.Decimal) (count int) {
	for _, d := range t.days {
		if !d.bound.holds(limit) {
			count++
		}
	}
	return count
}
