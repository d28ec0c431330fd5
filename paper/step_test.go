package paper_test

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/paper"
)

func reportPerItem(b *testing.B, itemCount int) {
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*itemCount), "ns/item")
}

func randomCandles(seed uint64, count int) []bridle.Candle {
	random, open := rand.New(rand.NewPCG(seed, 2)), 20_000
	candles := make([]bridle.Candle, count)
	for i := range candles {
		price := open + random.IntN(21) - 10
		candles[i] = bridle.Candle{
			Time: noon.Add(time.Duration(i) * time.Minute), Open: bridle.Num(open).Shift(-1), Close: bridle.Num(price).Shift(-1),
			High: bridle.Num(max(open, price) + random.IntN(8)).Shift(-1), Low: bridle.Num(min(open, price) - random.IntN(8)).Shift(-1),
			Volume: bridle.Num(1 + random.IntN(9_000_000)).Shift(-4),
		}
		open = price
	}
	return candles
}

// BenchmarkVenueStep replays candles with no gate, holding a long with a stop in every symbol.
func BenchmarkVenueStep(b *testing.B) {
	const candleCount = 100_000
	for _, symbolCount := range []int{1, 50} {
		var recordings []paper.Recording
		for i := range symbolCount {
			recordings = append(recordings, paper.Candles(fmt.Sprint("S", i), time.Minute, randomCandles(uint64(i), candleCount/symbolCount)))
		}
		b.Run(fmt.Sprint(symbolCount), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				prices := paper.NewReplay(paper.ReplayConfig{}, recordings...)
				venue := paper.New(prices, paper.Config{Balance: bridle.USD(100_000)})
				_, err := venue.Watch(b.Context(), prices.Symbols(), func(bridle.Event) {})
				require.NoError(b, err)
				for _, symbol := range prices.Symbols() {
					_, err := venue.Send(b.Context(), bridle.Action{Bracket: true, Tickets: []bridle.Ticket{withSymbol(symbol, buy("1", "2010")), withSymbol(symbol, stop("1", "1000", "900"))}})
					require.NoError(b, err)
				}
				for prices.Step() {
				}
				require.NoError(b, prices.Err())
			}
			reportPerItem(b, candleCount)
		})
	}
}

func writeLines(b *testing.B, count int, writeLine func(w *bufio.Writer, index int)) string {
	path := filepath.Join(b.TempDir(), "prices")
	file, err := os.Create(path)
	require.NoError(b, err)
	w := bufio.NewWriter(file)
	for i := range count {
		writeLine(w, i)
	}
	require.NoError(b, w.Flush())
	require.NoError(b, file.Close())
	return path
}

// BenchmarkBookFile replays books of 20 levels a side, in which a quarter of the sizes change on each line.
func BenchmarkBookFile(b *testing.B) {
	const bookCount = 5000
	random, middle, sizes := rand.New(rand.NewPCG(1, 2)), 20_000, map[int]int{}
	path := writeLines(b, bookCount, func(w *bufio.Writer, index int) {
		middle += random.IntN(3) - 1
		fmt.Fprintf(w, `{"coin":"ETH","time":%d,"levels":[`, noon.UnixMilli()+500*int64(index))
		for side, direction := range []int{-1, 1} {
			for depth := range 20 {
				price := middle + direction*(depth+1)
				if sizes[price] == 0 || random.IntN(4) == 0 {
					sizes[price] = 1 + random.IntN(9_000_000)
				}
				fmt.Fprintf(w, `%c{"px":"%d.%d","sz":"%d.%04d","n":%d}`, "[,"[min(depth, 1)], price/10, price%10, sizes[price]/10_000, sizes[price]%10_000, 1+depth)
			}
			fmt.Fprint(w, []string{"],", "]]}\n"}[side])
		}
	})
	b.ReportAllocs()
	for b.Loop() {
		prices := paper.NewReplay(paper.ReplayConfig{}, paper.BookFile(path, ""))
		for prices.Step() {
		}
		require.NoError(b, prices.Err())
	}
	reportPerItem(b, bookCount)
}

// A candle that reaches no order allocates its four events, and little else, for any number of positions.
func TestAQuietCandleAllocatesLittle(t *testing.T) {
	const stepCount = 500
	for _, symbolCount := range []int{1, 20} {
		var recordings []paper.Recording
		for i := range symbolCount {
			recordings = append(recordings, paper.Candles(fmt.Sprint("S", i), time.Minute, randomCandles(uint64(i), stepCount+2)))
		}
		a := newReplayAccount(t, noFees, recordings...)
		_, err := a.Watch(t.Context(), a.prices.Symbols(), func(bridle.Event) {})
		require.NoError(t, err)
		for _, symbol := range a.prices.Symbols() {
			a.place(withSymbol(symbol, buy("0.1", "2010")), withSymbol(symbol, stop("0.1", "1000", "900")))
		}
		require.LessOrEqual(t, testing.AllocsPerRun(stepCount, func() { a.Step() }), float64(6*symbolCount))
	}
}
