package paper_test

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/paper"
	"github.com/bridle-go/bridle/risk"
)

const minutesInAYear = 525_600

// writeCandles writes n one-minute candles of BTC as the exchange gives them.
func writeCandles(b *testing.B, n int) string {
	path := filepath.Join(b.TempDir(), "candles.json")
	file, err := os.Create(path)
	require.NoError(b, err)
	w, random, open, separator := bufio.NewWriter(file), rand.New(rand.NewPCG(1, 2)), 90_000, '['
	for i := range int64(n) {
		t, price := 1735689600000+60_000*i, max(open+random.IntN(161)-80, 20_000)
		fmt.Fprintf(w, `%c{"t":%d,"T":%d,"s":"BTC","i":"1m","o":"%d.0","c":"%d.0","h":"%d.0","l":"%d.0","v":"%d.%05d","n":%d}`, separator,
			t, t+59_999, open, price, max(open, price)+random.IntN(40), min(open, price)-random.IntN(40), random.IntN(90), random.IntN(100_000), random.IntN(500))
		open, separator = price, ','
	}
	require.NoError(b, errors.Join(w.WriteByte(']'), w.Flush(), file.Close()))
	return path
}

// replayThroughGate enters with a stop, or closes, at every 100th candle.
func replayThroughGate(b *testing.B, path string) (trades int) {
	ctx := b.Context()
	replay := paper.NewReplay(paper.ReplayConfig{}, paper.CandleFile(path, ""))
	venue := paper.New(replay, paper.Config{Balance: bridle.USD(100_000)})
	gate, err := risk.Open(ctx, venue, risk.Config{Limits: risk.Limits{Symbols: []string{"BTC"}, MaxPosition: bridle.USD(5000), MaxDailyLoss: bridle.USD(500)}})
	require.NoError(b, err)
	defer gate.Close()
	for step := 1; replay.Step(); step++ {
		if step%100 != 0 {
			continue
		}
		if trades++; !gate.Position("BTC").Size.IsZero() {
			_, err = gate.ClosePosition(ctx, "BTC", "time is up")
		} else {
			book, _ := venue.Book(ctx, "BTC")
			_, err = gate.Place(ctx, bridle.Order{Symbol: "BTC", Side: bridle.Buy, SizeUSD: bridle.USD(1000 + step%700), Stop: book.Mid().Mul(bridle.Percent(99)), Reason: "on schedule"})
		}
		require.NoError(b, err)
	}
	require.NoError(b, replay.Err())
	return trades
}

func BenchmarkReplay(b *testing.B) {
	path := writeCandles(b, minutesInAYear)
	b.Run("bridle", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			require.Equal(b, (minutesInAYear-1)/100, replayThroughGate(b, path))
		}
	})
	b.Run("baseline", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			data, err := os.ReadFile(path)
			require.NoError(b, err)
			var candles []struct { // bridle.Candle, under the exchange's keys
				Opens  int64           `json:"t"`
				Closes int64           `json:"T"`
				Open   decimal.Decimal `json:"o"`
				High   decimal.Decimal `json:"h"`
				Low    decimal.Decimal `json:"l"`
				Close  decimal.Decimal `json:"c"`
				Volume decimal.Decimal `json:"v"`
			}
			require.NoError(b, json.Unmarshal(data, &candles))
			require.Len(b, candles, minutesInAYear)
		}
	})
}

// BenchmarkSend places and cancels one order among others that rest.
func BenchmarkSend(b *testing.B) {
	for _, resting := range []int{10, 990} {
		for _, kept := range []string{"memory", "file"} {
			b.Run(fmt.Sprint(kept, "/", resting), func(b *testing.B) {
				market, cfg := paper.NewManual(paper.ManualConfig{}), paper.Config{Balance: bridle.USD(1_000_000)}
				market.SetPrice("ETH", bridle.USD(2000))
				venue := paper.New(market, cfg)
				if kept == "file" {
					var err error
					venue, err = paper.Open(filepath.Join(b.TempDir(), "account"), market, cfg)
					require.NoError(b, err)
				}
				defer venue.Close()
				send := func(n int) []bridle.OrderState {
					tickets := make([]bridle.Ticket, n)
					for i := range tickets {
						tickets[i] = bid("0.1", "1000")
						tickets[i].Price = bridle.Num(1000 + rand.IntN(900))
					}
					states, err := venue.Send(b.Context(), bridle.Action{Tickets: tickets})
					require.NoError(b, err)
					return states
				}
				send(resting)
				for b.Loop() {
					_, err := venue.Cancel(b.Context(), send(1))
					require.NoError(b, err)
				}
			})
		}
	}
}
