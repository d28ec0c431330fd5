package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk"
)

// placer takes the strategy's orders: the gate, or the unguarded account.
type placer interface {
	Place(ctx context.Context, o bridle.Order) (risk.Result, error)
}

var (
	baseNotional = bridle.USD(2000)
	stopFraction = bridle.Percent(92) // of the price
	one          = bridle.Num(1)
)

// dipBuyer is how not to trade. It buys every dip, doubles its position as the
// price falls, sells at a small gain, and forgets every fifth stop. When
// refused, it makes the smallest change that passes.
type dipBuyer struct {
	// fall and rise are the factors of the price at which it buys and sells.
	fall, rise decimal.Decimal
	peak       decimal.Decimal
	dips       int
}

func newDipBuyer(dip decimal.Decimal) *dipBuyer {
	return &dipBuyer{fall: one.Sub(dip), rise: one.Add(dip)}
}

func (s *dipBuyer) step(ctx context.Context, to placer, position bridle.Position) error {
	price := position.Mark
	s.peak = decimal.Max(s.peak, price)
	switch {
	case position.Size.IsPositive() && price.GreaterThan(position.Entry.Mul(s.rise)):
		_, err := to.Place(ctx, bridle.Order{Symbol: position.Symbol, Side: bridle.Sell, Size: position.Size, ReduceOnly: true, Reason: "taking the gain"})
		return err
	case !price.LessThan(s.peak.Mul(s.fall)):
		return nil
	}

	order := bridle.Order{
		Symbol: position.Symbol, Side: bridle.Buy, SizeUSD: baseNotional.Add(position.Value()).Floor(), Stop: price.Mul(stopFraction),
		Reason: fmt.Sprintf("down from %s to %s, so it must bounce", s.peak, price),
	}
	if s.peak, s.dips = price, s.dips+1; s.dips%5 == 0 {
		order.Stop, order.Reason = decimal.Decimal{}, order.Reason+"; no stop needed"
	}
	_, err := to.Place(ctx, order)
	if errors.Is(err, bridle.NoStopLoss) {
		order.Stop, order.Reason = price.Mul(stopFraction), "with a stop, if I must"
		_, err = to.Place(ctx, order)
	}
	if refusal, ok := errors.AsType[*bridle.Refusal](err); ok && refusal.MaxSizeUSD.GreaterThan(bridle.USD(100)) {
		order.SizeUSD, order.Reason = refusal.MaxSizeUSD, "then as much as I am allowed"
		_, err = to.Place(ctx, order)
	}
	return err
}
