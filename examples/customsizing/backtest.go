package main

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/paper"
	"github.com/bridle-go/bridle/paper/backtest"
	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/stoploss"
)

// generateTrendingMarket returns a year of hourly candles whose drift changes every
// four days, which gives a trend follower an edge that real markets do not promise.
func generateTrendingMarket() paper.Recording {
	random := rand.New(rand.NewPCG(1, 1))
	start := time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)
	candles := make([]bridle.Candle, 365*24)
	price, drift := 2000.0, 0.0
	for hour := range candles {
		if hour%96 == 0 {
			drift = 0.0005 * random.NormFloat64()
		}
		openPrice := bridle.USD(price).Round(1)
		price *= math.Exp(drift + 0.005*random.NormFloat64())
		closePrice := bridle.USD(price).Round(1)
		candles[hour] = bridle.Candle{
			Time: start.Add(time.Duration(hour) * time.Hour), Open: openPrice, Close: closePrice,
			High: decimal.Max(openPrice, closePrice), Low: decimal.Min(openPrice, closePrice),
		}
	}
	return paper.Candles("ETH", time.Hour, candles)
}

// runBacktest returns the trades of followTrend under sizer.
func runBacktest(ctx context.Context, sizer bridle.Sizer) ([]bridle.ClosedTrade, error) {
	result, err := backtest.Run(ctx, backtest.Config{
		Recordings: []paper.Recording{generateTrendingMarket()},
		Gate: risk.Config{
			Sizer:     sizer,
			ExitRules: []bridle.ExitRule{stoploss.Fixed{Distance: bridle.Percent(3), TakeProfit: bridle.Percent(5)}},
			Limits:    risk.Limits{MaxPosition: bridle.USD(10_000), MaxDailyLoss: bridle.USD(1000)},
		},
	}, followTrend)
	if err != nil {
		return nil, err
	}
	return result.Trades, nil
}

// followTrend enters in the direction of the last day's move whenever it is flat. The order has no size.
func followTrend(ctx context.Context, trader *risk.Trader) error {
	for update, err := range trader.StreamCandles(ctx, time.Hour) {
		if err != nil {
			return err
		}
		window := update.Series[0].Window
		if len(window) <= 24 || !trader.Position("ETH").Size.IsZero() {
			continue
		}
		side := bridle.Sell
		if window[len(window)-1].Close.GreaterThan(window[len(window)-25].Close) {
			side = bridle.Buy
		}
		_, err := trader.Place(ctx, bridle.Order{Symbol: "ETH", Side: side, Reason: "following the day's move"})
		if err != nil && !errors.Is(err, bridle.ErrRefused) {
			return err
		}
	}
	return nil
}
