package sizing

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/shopspring/decimal"
	"gonum.org/v1/gonum/stat"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
	"github.com/bridle-go/bridle/internal/param"
)

// ATR sizes an entry so that a move of Multiple average true ranges gains or loses a
// fixed fraction of equity. The average is the simple mean over Window. It does not
// read the stop: to cap the loss there too, combine it with [FixedRisk] through [Min].
type ATR struct {
	// RiskOfEquity is the fraction of equity that the move is worth. It is required.
	RiskOfEquity decimal.Decimal
	// Multiple is the size of the move, in average true ranges. Default: 2.
	Multiple decimal.Decimal
	// Interval is the length of a candle. Default: an hour.
	Interval time.Duration
	// Window is the number of true ranges to average, from 2 to 999. At least half
	// must exist. Default: 14.
	Window int
	// Max caps the size in a low-volatility market, as a multiple of equity. Default: 1.
	Max decimal.Decimal
}

// Name returns "atr".
func (ATR) Name() string { return "atr" }

// Validate returns an error that names a field that is missing or out of range.
func (s ATR) Validate() error {
	return cmp.Or(
		param.Fraction.Required("sizing: RiskOfEquity", s.RiskOfEquity),
		param.Multiple.Optional("sizing: Multiple", s.Multiple),
		validateWindow(s.Interval, s.Window, bridle.CandleWindowSize-1),
		param.Multiple.Optional("sizing: Max", s.Max),
	)
}

// CandleWindows implements [bridle.CandleSizer].
func (s ATR) CandleWindows() []bridle.CandleWindow { return []bridle.CandleWindow{s.window()} }

func (s ATR) window() bridle.CandleWindow {
	return bridle.CandleWindow{Interval: cmp.Or(s.Interval, time.Hour), Count: cmp.Or(s.Window, 14) + 1}
}

// Size refuses with [bridle.StaleData] if the candles are missing, stale or flat.
func (s ATR) Size(_ context.Context, p *bridle.Proposal) (decimal.Decimal, error) {
	equity, err := readEquity(p)
	if err != nil {
		return decimal.Decimal{}, err
	}
	series, err := readSeries(p, p.Order.Symbol, s.window())
	if err != nil {
		return decimal.Decimal{}, err
	}
	averageRange := stat.Mean(series.TrueRanges, nil)
	if averageRange == 0 {
		return decimal.Decimal{}, refuseFlatMarket(p.Order.Symbol)
	}
	fraction := exact.Of(s.RiskOfEquity).Float64() / (floatOr(s.Multiple, 2) * averageRange)
	return roundToCents(exact.Of(equity).Float64() * min(fraction, floatOr(s.Max, 1)))
}

// readSeries returns the price series of symbol, if at least half of the window exists.
func readSeries(p *bridle.Proposal, symbol string, window bridle.CandleWindow) (bridle.PriceSeries, error) {
	if p.View == nil {
		return bridle.PriceSeries{}, errors.New("sizing: the Proposal has no View to read candles from")
	}
	series, err := p.View.PriceSeries(symbol, window.Interval, window.Count)
	if err != nil {
		return bridle.PriceSeries{}, err
	}
	if required := max(2, (window.Count-1)/2); len(series.TrueRanges) < required {
		return bridle.PriceSeries{}, bridle.Refuse(bridle.StaleData, "%d closed %s candles of %s are required, and there are %d",
			required+1, window.Interval, symbol, len(series.TrueRanges)+1)
	}
	return series, nil
}

func refuseFlatMarket(symbol string) error {
	return bridle.Refuse(bridle.StaleData, "cannot measure the volatility of %s: its price has not moved", symbol)
}
