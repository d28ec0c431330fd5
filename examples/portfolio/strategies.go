package main

import (
	"context"
	"errors"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/paper/backtest"
	"github.com/bridle-go/bridle/risk"
)

// lookback is the number of hourly candles that the strategies compare a close with.
const lookback = 48

var spotETH = bridle.Token{Symbol: "UETH", Chain: "hyperliquid"}

// enterWhenFlat returns a strategy that calls enter at each hourly close at which it has no
// position in symbol. It ends if a halt needs the owner to resume it.
func enterWhenFlat(symbol string, enter func(context.Context, *risk.Trader, []bridle.Candle) error) backtest.Strategy {
	return func(ctx context.Context, trader *risk.Trader) error {
		for update, err := range trader.StreamCandles(ctx, time.Hour, symbol) {
			if err != nil {
				return err
			}
			candles := update.Window(symbol)
			if update.Late || len(candles) <= lookback || !trader.Position(symbol).Size.IsZero() {
				continue
			}
			err := enter(ctx, trader, candles)
			if refusal, ok := errors.AsType[*bridle.Refusal](err); ok && refusal.Code == bridle.HaltedDrawdown {
				return nil
			}
			if err != nil && !errors.Is(err, bridle.ErrRefused) && !errors.Is(err, bridle.ErrRejected) {
				return err
			}
		}
		return nil
	}
}

// detectMove returns the direction of the move over the lookback, and whether it exceeds threshold.
func detectMove(candles []bridle.Candle, threshold decimal.Decimal) (side bridle.Side, isLarge bool) {
	earlier := candles[len(candles)-1-lookback].Close
	change := candles[len(candles)-1].Close.Sub(earlier)
	side = bridle.Buy
	if change.IsNegative() {
		side = bridle.Sell
	}
	return side, change.Abs().GreaterThan(earlier.Mul(threshold))
}

// followTrend trades BTC in the direction of a large move. Its trailing stop ends the trade.
func followTrend(ctx context.Context, trader *risk.Trader, candles []bridle.Candle) (err error) {
	if side, isLarge := detectMove(candles, bridle.Percent(5)); isLarge {
		_, err = trader.Place(ctx, bridle.Order{Symbol: "BTC", Side: side, Reason: "following a 5% move"})
	}
	return err
}

// fadeMove trades SOL against a large move, with a stop and a target 3% away.
func fadeMove(ctx context.Context, trader *risk.Trader, candles []bridle.Candle) (err error) {
	if side, isLarge := detectMove(candles, bridle.Percent(4)); isLarge {
		price := candles[len(candles)-1].Close
		distance := side.Signed(price.Mul(bridle.Percent(3)))
		_, err = trader.Place(ctx, bridle.Order{
			Symbol: "SOL", Side: side.Opposite(), Stop: price.Add(distance), TakeProfit: price.Sub(distance), Reason: "fading a 4% move",
		})
	}
	return err
}

// collectFunding holds spot ETH against a short perpetual. The gate closes both legs if either ends.
func collectFunding(ctx context.Context, trader *risk.Trader, candles []bridle.Candle) error {
	backstop := candles[len(candles)-1].Close.Mul(bridle.Percent(120))
	_, err := trader.PlaceGroup(ctx, risk.Group{
		Orders:  []bridle.Order{{Symbol: "ETH", Side: bridle.Sell, SizeUSD: bridle.USD(2000), Stop: backstop}},
		Swaps:   []bridle.Swap{{Token: spotETH, Side: bridle.Buy, SizeUSD: bridle.USD(2000)}},
		MaxLoss: bridle.USD(60),
		Reason:  "collecting funding",
	})
	return err
}
