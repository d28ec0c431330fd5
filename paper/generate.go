package paper

import (
	"cmp"
	"errors"
	"fmt"
	"hash/fnv"
	"math"
	"math/rand/v2"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
)

// Walk describes a synthetic market: a random walk with an occasional jump.
type Walk struct {
	// Symbol and Price, the first price in USD, are required.
	Symbol string
	Price  decimal.Decimal
	// Seed picks the path. Symbols with the same seed take different paths.
	Seed uint64
	// Volatility is the standard deviation of a day's move, as a fraction. Default: 3%.
	Volatility decimal.Decimal
	// Start is when the first candle opens. Default: noon UTC on 5 January 2026.
	Start time.Time
	// Interval is the length of a candle, a second or more. Default: a minute.
	Interval time.Duration
	// Steps is the number of candles. Zero means no end.
	Steps int
}

// Generate returns a recording of w as candles. The same w gives the same candles.
func Generate(w Walk) Recording {
	const name = "the generated market"
	w.Volatility, w.Start, w.Interval = cmp.Or(w.Volatility, bridle.Percent(3)), cmp.Or(w.Start, defaultStart), cmp.Or(w.Interval, time.Minute)
	err := cmp.Or(checkPositive("Price", w.Price), checkPositive("Volatility", w.Volatility))
	switch {
	case err != nil:
		return failedRecording(name, err)
	case w.Volatility.GreaterThan(one):
		return failedRecording(name, fmt.Errorf("the Volatility is a fraction of at most 1, but is %s", w.Volatility))
	case w.Interval < time.Second || w.Steps < 0:
		return failedRecording(name, errors.New("the Interval must be a second or more, and Steps must not be negative"))
	}
	return Recording{name: name, read: w.read}
}

func (w Walk) read(yield func(*item) bool) error {
	const (
		moves      = 4   // in a candle
		jumpOdds   = 500 // one move in so many is a jump
		jumpFactor = 8
	)
	symbol := fnv.New64a()
	symbol.Write([]byte(w.Symbol))
	random := rand.New(rand.NewPCG(w.Seed, symbol.Sum64()))
	sigma := w.Volatility.InexactFloat64() * math.Sqrt(w.Interval.Hours()/24/moves)

	// The path is a float; what trades is its rounding to five significant digits.
	start := w.Price.InexactFloat64()
	path, it := start, item{symbol: w.Symbol, checked: true}
	c := bridle.Candle{Time: w.Start, Close: w.Price}
	for step := 0; w.Steps == 0 || step < w.Steps; step++ {
		c.Open = c.Close
		high, low := path, path
		for range moves {
			move := random.NormFloat64() * sigma
			if random.IntN(jumpOdds) == 0 {
				move *= jumpFactor
			}
			path = min(max(path*math.Exp(move), start/1000), start*1000)
			high, low = max(high, path), min(low, path)
		}
		c.Close = roundToFiveDigits(path)
		c.High, c.Low = decimal.Max(roundToFiveDigits(high), c.Open), decimal.Min(roundToFiveDigits(low), c.Open)
		if w.Steps > 0 {
			it.progress = float64(step) / float64(w.Steps)
		}
		it.setCandle(c, w.Interval)
		if !yield(&it) {
			break
		}
		c.Time = c.Time.Add(w.Interval)
	}
	return nil
}

func roundToFiveDigits(price float64) decimal.Decimal {
	exponent := min(int(math.Floor(math.Log10(price)))-4, 0)
	return decimal.New(int64(math.Round(min(price/math.Pow10(exponent), 1e18))), int32(exponent))
}
