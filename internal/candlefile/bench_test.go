package candlefile_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/candlefile"
)

func BenchmarkRead(b *testing.B) {
	const n = 100_000
	objects := make([]string, n)
	random, p := rand.New(rand.NewPCG(1, 2)), 90000
	for i := range objects {
		t, move := 1733436900000+60000*int64(i), random.IntN(161)-80
		objects[i] = fmt.Sprintf(`{"t":%d,"T":%d,"s":"BTC","i":"1m","o":"%d.0","c":"%d.0","h":"%d.0","l":"%d.0","v":"%d.%05d","n":%d}`,
			t, t+59999, p, p+move, max(p, p+move)+random.IntN(40), min(p, p+move)-random.IntN(40), i%90, i*31%100000, i%500)
		p += move
	}
	forward := writeTempFile(b, "["+strings.Join(objects, ",")+"]")
	slices.Reverse(objects)
	run := func(path string) func(*testing.B) {
		return func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				require.NoError(b, forEachCandle(path, func(*candlefile.File, bridle.Candle) {}))
			}
		}
	}
	b.Run("json", run(forward))
	b.Run("newest-first", run(writeTempFile(b, "["+strings.Join(objects, ",")+"]")))
	b.Run("csv", run(writeTempFile(b, minuteRows(n, false))))
	b.Run("baseline", func(b *testing.B) {
		for b.Loop() {
			data, err := os.ReadFile(forward)
			require.NoError(b, err)
			var candles []struct {
				Opens  int64           `json:"t"`
				Closes int64           `json:"T"`
				Open   decimal.Decimal `json:"o"`
				High   decimal.Decimal `json:"h"`
				Low    decimal.Decimal `json:"l"`
				Close  decimal.Decimal `json:"c"`
				Volume decimal.Decimal `json:"v"`
			}
			require.NoError(b, json.Unmarshal(data, &candles))
		}
	})
}

// BenchmarkCSV reads candles with two decimals in each price and five in the volume.
func BenchmarkCSV(b *testing.B) {
	const candleCount = 100_000
	for name, formatTime := range map[string]func(time.Time) string{
		"unix": func(t time.Time) string { return fmt.Sprint(t.UnixMilli()) },
		"date": func(t time.Time) string { return t.Format(time.DateTime) },
	} {
		rows := []string{"time,open,high,low,close,volume"}
		random, open := rand.New(rand.NewPCG(1, 2)), 9_000_000
		for i := range int64(candleCount) {
			price := open + random.IntN(16_001) - 8000
			cents := func(n int) string { return fmt.Sprintf("%d.%02d", n/100, n%100) }
			rows = append(rows, strings.Join([]string{
				formatTime(time.Unix(1733436900+60*i, 0).UTC()), cents(open), cents(max(open, price) + random.IntN(4000)), cents(min(open, price) - random.IntN(4000)),
				cents(price), fmt.Sprintf("%d.%05d", random.IntN(90), random.IntN(100_000)),
			}, ","))
			open = price
		}
		path := writeTempFile(b, strings.Join(rows, "\n"))
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				require.NoError(b, forEachCandle(path, func(*candlefile.File, bridle.Candle) {}))
			}
		})
	}
}
