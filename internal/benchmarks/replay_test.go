//go:build unix

package benchmarks_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/paper"
	"github.com/bridle-go/bridle/risk"
)

// generateCandles returns one-minute candles of a random walk from 90,000.
func generateCandles(count int, seed uint64) []bridle.Candle {
	random, open := rand.New(rand.NewPCG(seed, 2)), int64(90_000)
	candles := make([]bridle.Candle, count)
	for i := range candles {
		price := max(open+random.Int64N(161)-80, 20_000)
		candles[i] = bridle.Candle{
			Time: time.Date(2025, 1, 1, 0, i, 0, 0, time.UTC), Open: decimal.New(10*open, -1), Close: decimal.New(10*price, -1),
			High: decimal.New(10*(max(open, price)+random.Int64N(40)), -1), Low: decimal.New(10*(min(open, price)-random.Int64N(40)), -1),
			Volume: decimal.New(1+random.Int64N(9_000_000), -5),
		}
		open = price
	}
	return candles
}

// generateRecordings divides candleCount among symbolCount symbols.
func generateRecordings(symbolCount, candleCount int) (symbols []string, recordings []paper.Recording) {
	for i := range symbolCount {
		symbols = append(symbols, fmt.Sprint("COIN", i))
		recordings = append(recordings, paper.Candles(symbols[i], time.Minute, generateCandles(candleCount/symbolCount, uint64(i))))
	}
	return symbols, recordings
}

// runReplay enters each symbol with a stop, or closes it, at every 100th candle. It returns the final equity.
func runReplay(b *testing.B, symbols []string, recordings []paper.Recording, store risk.Store) decimal.Decimal {
	ctx := b.Context()
	replay := paper.NewReplay(paper.ReplayConfig{}, recordings...)
	venue := paper.New(replay, paper.Config{Balance: bridle.USD(1_000_000)})
	gate, err := risk.Open(ctx, venue, risk.Config{Store: store, Limits: risk.Limits{
		Symbols: symbols, MaxPosition: bridle.USD(500_000), MaxDailyLoss: bridle.USD(50_000), MaxOrdersPerMinute: 1000,
	}})
	require.NoError(b, err)
	defer gate.Close()
	for step := 1; replay.Step(); step++ {
		for i := step % 100; i < len(symbols); i += 100 {
			if symbol := symbols[i]; gate.Position(symbol).Size.IsZero() {
				book, _ := venue.Book(ctx, symbol)
				_, err = gate.Place(ctx, bridle.Order{Symbol: symbol, Side: bridle.Buy, SizeUSD: bridle.USD(1000 + step%700), Stop: book.Mid().Mul(bridle.Percent(99)), Reason: "on schedule"})
			} else {
				_, err = gate.ClosePosition(ctx, symbol, "on schedule")
			}
			if err != nil {
				b.Fatal(err)
			}
		}
	}
	require.NoError(b, replay.Err())
	snapshot, err := venue.Snapshot(ctx, venue.Now())
	require.NoError(b, err)
	return snapshot.Equity
}

// BenchmarkGatedReplay plays candles from memory through the gate, in a position half the time.
func BenchmarkGatedReplay(b *testing.B) {
	const candleCount = 200_000
	for _, c := range []struct {
		name        string
		symbolCount int
		newStore    func() risk.Store
	}{
		{"symbols=1", 1, func() risk.Store { return nil }},
		{"symbols=50", 50, func() risk.Store { return nil }},
		{"store", 1, risk.NewMemoryStore},
	} {
		b.Run(c.name, func(b *testing.B) {
			symbols, recordings := generateRecordings(c.symbolCount, candleCount)
			timer := cpuTimer{b: b}
			var equity decimal.Decimal
			for b.Loop() {
				timer.measure(func() { equity = runReplay(b, symbols, recordings, c.newStore()) })
			}
			timer.report(candleCount, "candle")
			b.ReportMetric(equity.Sub(bridle.USD(1_000_000)).Shift(2).InexactFloat64(), "pnl-cents")
		})
	}
}
