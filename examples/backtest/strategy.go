package main

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/paper/backtest"
	"github.com/bridle-go/bridle/risk"
)

// newCrossover returns a strategy that buys when the fast moving average crosses above the slow
// one, and sells when it crosses below. The gate's sizer and exit rule supply the size and the stop.
func newCrossover(interval time.Duration, fast, slow int) backtest.Strategy {
	return func(ctx context.Context, trader *risk.Trader) error {
		averagesBySymbol := map[string]averages{}
		for update, err := range trader.StreamCandles(ctx, cmp.Or(interval, trader.Status().Venue.PriceInterval)) {
			if err != nil {
				return err
			}
			for _, series := range update.Series {
				previous, started := averagesBySymbol[series.Symbol]
				if !started { // live, the first window has history to start from
					previous = averages{}.addCandles(series.Window[:len(series.Window)-1], fast, slow)
				}
				current := previous.addCandles(series.Window[len(series.Window)-1:], fast, slow)
				averagesBySymbol[series.Symbol] = current
				if update.Late || len(series.Window) < slow || current.getSide() == previous.getSide() {
					continue
				}
				err := reversePosition(ctx, trader, series.Symbol, current.getSide())
				if err != nil && !errors.Is(err, bridle.ErrRefused) && !errors.Is(err, bridle.ErrRejected) {
					return err
				}
			}
		}
		return nil
	}
}

func reversePosition(ctx context.Context, trader *risk.Trader, symbol string, side bridle.Side) error {
	const reason = "the moving averages crossed"
	if !trader.Position(symbol).Size.IsZero() {
		if _, err := trader.ClosePosition(ctx, symbol, reason); err != nil {
			return err
		}
	}
	_, err := trader.Place(ctx, bridle.Order{Symbol: symbol, Side: side, Reason: reason})
	return err
}

// averages are two exponential moving averages of the close.
type averages struct{ fast, slow float64 }

func (a averages) addCandles(candles []bridle.Candle, fastLength, slowLength int) averages {
	for _, candle := range candles {
		price := candle.Close.InexactFloat64()
		a = cmp.Or(a, averages{price, price})
		a.fast += (price - a.fast) * 2 / float64(fastLength+1)
		a.slow += (price - a.slow) * 2 / float64(slowLength+1)
	}
	return a
}

func (a averages) getSide() bridle.Side {
	if a.fast > a.slow {
		return bridle.Buy
	}
	return bridle.Sell
}
