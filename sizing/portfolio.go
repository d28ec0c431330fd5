package sizing

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/shopspring/decimal"
	"gonum.org/v1/gonum/floats"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
	"github.com/bridle-go/bridle/internal/param"
)

// correlationShrinkage is the part of an offset between two markets that is not trusted.
// Without it, a long and a short in perfectly correlated markets could grow without bound.
const correlationShrinkage = 0.1

// PortfolioVolatility sizes an entry from its covariance with what the account already
// holds, so that the whole portfolio stays within a daily volatility target. A second
// correlated long gets less than the first, and a hedge gets more.
//
// It finds the size that would bring the portfolio to Target, and takes Share of that.
// A portfolio above Target may add only what lowers its volatility. Working entries
// count where they add risk, and never as a hedge. A holding without candles, outside
// the allowed symbols, counts as more of the order's own market in the order's direction.
type PortfolioVolatility struct {
	// Target is the portfolio's daily standard deviation, as a fraction of equity. It is required.
	Target decimal.Decimal
	// Share is the fraction of the remaining headroom that one entry takes. Default: 0.5.
	Share decimal.Decimal
	// Interval, Window and Max are as in [Volatility], but Window is at most 999.
	Interval time.Duration
	Window   int
	Max      decimal.Decimal
}

// Name returns "portfolio_volatility".
func (PortfolioVolatility) Name() string { return "portfolio_volatility" }

// Validate returns an error that names a field that is missing or out of range.
func (s PortfolioVolatility) Validate() error {
	return cmp.Or(
		param.Fraction.Required("sizing: Target", s.Target),
		param.Fraction.Optional("sizing: Share", s.Share),
		validateWindow(s.Interval, s.Window, bridle.CandleWindowSize-1),
		param.Multiple.Optional("sizing: Max", s.Max),
	)
}

// CandleWindows implements [bridle.CandleSizer].
func (s PortfolioVolatility) CandleWindows() []bridle.CandleWindow {
	return []bridle.CandleWindow{s.window()}
}

func (s PortfolioVolatility) window() bridle.CandleWindow {
	return bridle.CandleWindow{Interval: cmp.Or(s.Interval, time.Hour), Count: cmp.Or(s.Window, defaultVolatilityWindow) + 1}
}

// Size refuses with [bridle.SizerDeclined] if the target leaves no headroom, and with
// [bridle.StaleData] if candles are missing or stale, or the order's market is flat.
func (s PortfolioVolatility) Size(_ context.Context, p *bridle.Proposal) (decimal.Decimal, error) {
	equityUSD, err := readEquity(p)
	if err != nil {
		return decimal.Decimal{}, err
	}
	window := s.window()
	moments, err := measurePortfolio(p, window)
	if err != nil {
		return decimal.Decimal{}, err
	}
	equity, intervalsPerDay := exact.Of(equityUSD).Float64(), float64(day)/float64(window.Interval)
	target := exact.Of(s.Target).Float64() * equity
	targetVariance := target * target / intervalsPerDay
	headroom := min(moments.sample.solveSize(targetVariance), moments.shrunk.solveSize(targetVariance))
	size := headroom * floatOr(s.Share, 0.5)
	if len(p.Account.Exposures) > 0 && isBelowMinimum(p, size) {
		return decimal.Decimal{}, bridle.Refuse(bridle.SizerDeclined, "the portfolio's daily volatility is $%.2f, and the target is $%.2f",
			math.Sqrt(max(moments.sample.portfolio, moments.shrunk.portfolio)*intervalsPerDay), target)
	}
	return roundToCents(min(size, equity*floatOr(s.Max, 1)))
}

// varianceCurve is the variance of one interval's PnL after an entry of x USD:
// portfolio + 2·covariance·x + market·x². No matrix is inverted, so a singular
// covariance needs no special case.
type varianceCurve struct{ portfolio, covariance, market float64 }

// solveSize returns the largest size at which the variance is target or, if no size
// reaches that, the size that minimizes it. It is negative if any entry adds too much.
func (c varianceCurve) solveSize(target float64) float64 {
	discriminant := c.covariance*c.covariance + c.market*(target-c.portfolio)
	return (math.Sqrt(max(0, discriminant)) - c.covariance) / c.market
}

// portfolioMoments has the sample covariance, and the same with correlations shrunk toward zero.
type portfolioMoments struct{ sample, shrunk varianceCurve }

// measurePortfolio takes the mean return as zero, as [Volatility] does.
func measurePortfolio(p *bridle.Proposal, window bridle.CandleWindow) (portfolioMoments, error) {
	own, err := readSeries(p, p.Order.Symbol, window)
	if err != nil {
		return portfolioMoments{}, err
	}
	sample := varianceCurve{market: computeMeanProduct(own.Returns, own.Returns)}
	if sample.market == 0 {
		return portfolioMoments{}, refuseFlatMarket(p.Order.Symbol)
	}
	if len(p.Account.Exposures) == 0 {
		return portfolioMoments{sample, sample}, nil
	}

	direction := 1.0
	if p.Order.Side == bridle.Sell {
		direction = -1
	}
	positions := p.View.Positions()
	pnl := make([]float64, window.Count-1) // of the portfolio, in each interval
	uncorrelated := varianceCurve{market: sample.market}
	sharedLength := len(own.Returns)
	for i := range p.Account.Exposures {
		e := &p.Account.Exposures[i]
		var notional float64
		series, err := readSeries(p, e.Token.Symbol, window)
		switch {
		case err == nil:
			notional = selectWorstNotional(e, positions, direction*computeMeanProduct(series.Returns, own.Returns))
		case errors.Is(err, bridle.SymbolNotAllowed):
			series, notional = own, direction*exact.Of(e.Worst()).Float64()
		default:
			return portfolioMoments{}, err
		}
		floats.AddScaled(pnl[len(pnl)-len(series.Returns):], notional, series.Returns)
		sharedLength = min(sharedLength, len(series.Returns))
		uncorrelated.portfolio += notional * notional * computeMeanProduct(series.Returns, series.Returns)
		if e.Token.Symbol == p.Order.Symbol {
			uncorrelated.covariance += direction * notional * sample.market
		}
	}
	pnl = pnl[len(pnl)-sharedLength:]
	sample.portfolio, sample.covariance = computeMeanProduct(pnl, pnl), direction*computeMeanProduct(pnl, own.Returns)
	// All three terms must come from the same intervals. A market that was flat in those keeps its longer estimate.
	sample.market = cmp.Or(computeMeanProduct(own.Returns[len(own.Returns)-sharedLength:], own.Returns), sample.market)
	shrink := func(value, toward float64) float64 { return value + correlationShrinkage*(toward-value) }
	return portfolioMoments{sample, varianceCurve{
		portfolio:  shrink(sample.portfolio, uncorrelated.portfolio),
		covariance: shrink(sample.covariance, uncorrelated.covariance),
		market:     shrink(sample.market, uncorrelated.market),
	}}, nil
}

// selectWorstNotional returns the signed USD that e comes to if only those of its working
// entries fill that move with the order. covariance is that of a long in e with the order.
func selectWorstNotional(e *bridle.Exposure, positions []bridle.OpenPosition, covariance float64) float64 {
	var position float64
	if index := slices.IndexFunc(positions, func(p bridle.OpenPosition) bool { return p.Symbol == e.Token.Symbol }); index >= 0 && !e.Spot {
		position = exact.Of(positions[index].Size).Float64() * exact.Of(positions[index].Mark).Float64()
	}
	switch {
	case e.Spot:
		return exact.Of(e.Long).Float64()
	case covariance >= 0:
		return exact.Of(e.Long).Float64() + min(position, 0)
	}
	return max(position, 0) - exact.Of(e.Short).Float64()
}

// computeMeanProduct returns the mean of a·b over the latest intervals that both series have.
func computeMeanProduct(a, b []float64) float64 {
	length := min(len(a), len(b))
	return floats.Dot(a[len(a)-length:], b[len(b)-length:]) / float64(length)
}
