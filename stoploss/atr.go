package stoploss

import (
	"cmp"
	"fmt"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
	"github.com/bridle-go/bridle/internal/param"
)

// ATR puts an entry's first stop a multiple of the average true range from its price, and then leaves it.
// While the candles are not available it gives no stop, so an entry without a Stop of its own is refused.
type ATR struct {
	// Multiple is the distance, in average true ranges. Default: 3.
	Multiple decimal.Decimal
	// Interval and Window select the closed candles to average. Default: 14 of one hour.
	Interval time.Duration
	Window   int
}

// Name is the rule's name in the log.
func (ATR) Name() string { return "atr" }

// Validate reports the first field that is out of range.
func (r ATR) Validate() error {
	if r.Window < 0 || r.Window >= bridle.CandleWindowSize {
		return fmt.Errorf("stoploss: Window must be from 1 to %d, but is %d", bridle.CandleWindowSize-1, r.Window)
	}
	return param.Positive.Optional("stoploss: Multiple", r.Multiple)
}

// CandleWindows declares the candles that the rule reads.
func (r ATR) CandleWindows() []bridle.CandleWindow { return []bridle.CandleWindow{r.window()} }

func (r ATR) window() bridle.CandleWindow {
	return bridle.CandleWindow{Interval: cmp.Or(r.Interval, time.Hour), Count: cmp.Or(r.Window, 14) + 1}
}

// Exit implements [bridle.ExitRule].
func (r ATR) Exit(t bridle.Trade) bridle.Exit {
	if bridle.IsSet(t.Stop) {
		return bridle.Exit{}
	}
	return r.stopFrom(t.Entry, &t, r.Name())
}

func (r ATR) stopFrom(price decimal.Decimal, t *bridle.Trade, reason string) bridle.Exit {
	if t.Candles == nil {
		return bridle.Exit{}
	}
	window := r.window()
	candles, err := t.Candles.Candles(t.Symbol, window.Interval, window.Count)
	if err != nil || len(candles) < window.Count {
		return bridle.Exit{}
	}
	var sum exact.Number
	for i := 1; i < len(candles); i++ {
		previous := exact.Of(candles[i-1].Close)
		sum = sum.Add(exact.Max(exact.Of(candles[i].High), previous)).Add(exact.Max(exact.Of(candles[i].Low).Neg(), previous.Neg()))
	}
	if sum.IsZero() {
		return bridle.Exit{}
	}
	distance := sum.Mul(exact.Of(cmp.Or(r.Multiple, bridle.Num(3)))).DivRound(exact.New(int64(len(candles)-1), 0), exact.QuotientDecimals(price, 10))
	return bridle.Exit{Stop: price.Sub(t.Side.Signed(distance.Decimal())), Reason: reason}
}

// Chandelier trails the best price since the entry by a multiple of the average true range. Its fields are those of [ATR].
type Chandelier ATR

// Name is the rule's name in the log.
func (Chandelier) Name() string { return "chandelier" }

// Validate reports the first field that is out of range.
func (r Chandelier) Validate() error { return ATR(r).Validate() }

// CandleWindows declares the candles that the rule reads.
func (r Chandelier) CandleWindows() []bridle.CandleWindow { return ATR(r).CandleWindows() }

// Exit implements [bridle.ExitRule].
func (r Chandelier) Exit(t bridle.Trade) bridle.Exit {
	return ATR(r).stopFrom(getBestPrice(&t), &t, r.Name())
}
