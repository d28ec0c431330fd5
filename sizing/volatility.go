package sizing

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/param"
)

const (
	day                     = 24 * time.Hour
	defaultVolatilityWindow = 72
	maxVolatilityWindow     = 4000 // the exchange keeps about 5,000 candles of an interval
)

// Volatility sizes an entry so that one daily standard deviation of its market
// gains or loses a fixed fraction of equity. It requests candles for each entry, and
// refuses with [bridle.StaleData] if they are missing, stale or flat.
type Volatility struct {
	// Prices is the source of candles, such as the venue. It is required. A swap
	// is sized from the market with its token's ticker.
	Prices bridle.MarketData
	// Target is the fraction of equity that one daily standard deviation should
	// gain or lose. It is required.
	Target decimal.Decimal
	// Interval is the length of a candle. Default: an hour.
	Interval time.Duration
	// Window is the number of closed candles' returns to measure, from 2 to
	// 4,000. At least half must exist. Default: 72.
	Window int
	// Max caps the size in a low-volatility market, as a multiple of equity. Default: 1.
	Max decimal.Decimal
}

// Name returns "volatility".
func (Volatility) Name() string { return "volatility" }

// Validate returns an error that names a field that is missing or out of range.
func (s Volatility) Validate() error {
	if s.Prices == nil || param.IsTypedNil(s.Prices) {
		return errors.New("sizing: Prices is required")
	}
	return cmp.Or(validateWindow(s.Interval, s.Window, maxVolatilityWindow), param.Fraction.Required("sizing: Target", s.Target), param.Multiple.Optional("sizing: Max", s.Max))
}

func validateWindow(interval time.Duration, window, maxWindow int) error {
	switch {
	case interval < 0 || interval > 7*day:
		return fmt.Errorf("sizing: Interval must be from 0 to a week, but is %s", interval)
	case window < 0 || window == 1 || window > maxWindow:
		return fmt.Errorf("sizing: Window must be from 2 to %d, but is %d", maxWindow, window)
	}
	return param.Duration("sizing: Interval", interval)
}

// Size returns equity times Target over the market's daily volatility.
func (s Volatility) Size(ctx context.Context, p *bridle.Proposal) (decimal.Decimal, error) {
	if err := s.Validate(); err != nil {
		return decimal.Decimal{}, err
	}
	daily, err := s.measureDailyVolatility(ctx, p.Order.Symbol, p.Time)
	if err != nil {
		return decimal.Decimal{}, bridle.Refuse(bridle.StaleData, "cannot measure the volatility of %s: %v", p.Order.Symbol, err)
	}
	return takeEquityFraction(p, decimal.Min(s.Target.DivRound(daily, 12), cmp.Or(s.Max, one)))
}

// measureDailyVolatility returns the realized daily volatility, as a fraction of the price.
func (s Volatility) measureDailyVolatility(ctx context.Context, symbol string, now time.Time) (decimal.Decimal, error) {
	interval, window := cmp.Or(s.Interval, time.Hour), cmp.Or(s.Window, defaultVolatilityWindow)
	lastOpen := now.Add(-interval)
	candles, err := s.Prices.Candles(ctx, symbol, interval, lastOpen.Add(-time.Duration(window+1)*interval), lastOpen)
	if err != nil {
		return decimal.Decimal{}, err
	}
	candles = candles[max(0, len(candles)-window-1):]
	if required := max(2, window/2) + 1; len(candles) < required {
		return decimal.Decimal{}, fmt.Errorf("%d closed candles are required, and there are %d", required, len(candles))
	}
	first, last := candles[0].Time, candles[len(candles)-1].Time
	if lastOpen.Sub(last) > 2*interval {
		return decimal.Decimal{}, fmt.Errorf("the latest candle is from %s", last.UTC().Format(time.RFC3339))
	}

	var sumSquares, previous float64
	for i, c := range candles {
		if bridle.CheckAmount(c.Close) != nil || !c.Close.IsPositive() {
			return decimal.Decimal{}, fmt.Errorf("the candle of %s has no price", c.Time.UTC().Format(time.RFC3339))
		}
		logPrice := math.Log(c.Close.InexactFloat64())
		if i > 0 {
			sumSquares += (logPrice - previous) * (logPrice - previous)
		}
		previous = logPrice
	}
	if !last.After(first) {
		return decimal.Decimal{}, errors.New("the candles are out of order")
	}
	// Dividing by the time spanned, not the count, allows for missing candles.
	daily := bridle.Num(math.Sqrt(sumSquares * float64(day) / float64(last.Sub(first)))).Round(10)
	if daily.IsZero() {
		return decimal.Decimal{}, errors.New("its price has not moved")
	}
	return daily, nil
}
