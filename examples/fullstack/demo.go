package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/paper"
	"github.com/bridle-go/bridle/risk"
)

// demo plays a careless strategy, and prints what the gate makes of it.
type demo struct {
	out    io.Writer
	gate   *risk.Manager
	prices *paper.Manual
	// err has what went wrong other than a refusal.
	err error
}

func (t *demo) run(ctx context.Context) {
	t.printf("Token safety")
	t.swap(ctx, "SQUID is trending", bridle.Token{Symbol: "SQUID", Chain: "bsc"}, 100)
	t.swap(ctx, "USDC from a link in a chat", bridle.Token{Symbol: "USDC", Chain: "base", Address: thinToken.Address}, 100)
	t.buy(ctx, bridle.Order{Symbol: "DOGE", SizeUSD: bridle.USD(100), Reason: "DOGE on a whim"})

	t.printf("\nSizing")
	t.buy(ctx, bridle.Order{Symbol: "ETH", WinProbability: bridle.Percent(30), PayoffRatio: bridle.Num(2), Reason: "ETH, a long shot"})
	t.buy(ctx, bridle.Order{Symbol: "ETH", WinProbability: bridle.Percent(70), PayoffRatio: bridle.Num(2), Reason: "ETH, a strong signal"})

	t.printf("\nExposure")
	t.swap(ctx, "$1,500 more ETH, on Base", bridle.Token{Symbol: "ETH", Chain: "8453"}, 1500)
	t.swap(ctx, "$500 more ETH, on Base", bridle.Token{Symbol: "ETH", Chain: "8453"}, 500)

	t.printf("\nSlippage")
	t.swap(ctx, "a token with a $10,000 pool", thinToken, 800)

	t.printf("\nThe limits")
	t.buy(ctx, bridle.Order{Symbol: "BTC", SizeUSD: bridle.USD(1400), Stop: bridle.USD(60_000), Reason: "BTC with a distant stop"})

	t.printf("\nA trailing stop")
	for _, price := range []int{2000, 2100, 2200, 2150, 2085} {
		t.prices.Advance(time.Minute)
		t.prices.SetPrice("ETH", bridle.USD(price))
		if s := t.gate.Status(); len(s.Positions) == 0 {
			t.printf("  ETH at %d: stopped out, $%s up after fees", price, s.Realized.StringFixed(2))
		} else {
			for _, stop := range s.Positions[0].Stops {
				t.printf("  ETH at %d: the stop is at %s", price, stop.Trigger)
			}
		}
	}

	t.printf("\nA breaker")
	t.buy(ctx, bridle.Order{Symbol: "ETH", SizeUSD: bridle.USD(500), Reason: "straight back into ETH"})
	t.prices.Advance(12 * time.Hour) // past midnight, when the gate logs the day's result
}

func (t *demo) buy(ctx context.Context, order bridle.Order) {
	order.Side = bridle.Buy
	r, err := t.gate.Place(ctx, order)
	done := fmt.Sprintf("bought %s %s at %s, stop at %s", r.Filled, order.Symbol, r.AvgPrice, r.Order.Stop)
	if r.Clipped {
		done += "; the size was clipped to the per-transaction cap"
	}
	t.printResult(order.Reason, done, err, r.LogWarning)
}

func (t *demo) swap(ctx context.Context, reason string, token bridle.Token, usd int) {
	r, err := t.gate.Swap(ctx, bridle.Swap{Token: token, Side: bridle.Buy, SizeUSD: bridle.USD(usd), Reason: reason})
	t.printResult(reason, fmt.Sprintf("bought %s %s at %s", r.Fill.Out.Round(4), r.Quote.Token.Symbol, r.Quote.Token.Address), err, r.LogWarning)
}

func (t *demo) printResult(reason, done string, err, logWarning error) {
	if err != nil {
		done = err.Error()
	}
	t.printf("  %s\n    %s", reason, done)
	if errors.Is(err, bridle.ErrRefused) {
		err = nil
	}
	t.err = errors.Join(t.err, err, logWarning)
}

func (t *demo) printf(format string, args ...any) { fmt.Fprintf(t.out, format+"\n", args...) }
