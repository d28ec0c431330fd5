package stats

import (
	"math"
	"slices"
	"time"

	"github.com/shopspring/decimal"
	"gonum.org/v1/gonum/stat"

	"github.com/bridle-go/bridle/internal/exact"
)

const (
	dayLength   = 24 * time.Hour
	daysPerYear = 365
	// roundingError is the relative difference below which two floats count as equal.
	roundingError = 1e-12
)

// EquityCurve accumulates an account's equity, in memory that grows by one [Day] a day. The
// zero value is empty. A copy is a snapshot: it can be read, but not added to, while the original grows.
type EquityCurve struct {
	start, end time.Time
	// closedDays precede today.
	closedDays []Day
	today      Day
	tomorrow   time.Time
	// openingEquity is the previous day's last equity, or the first sample.
	openingEquity float64

	// Wealth is the growth of 1 at the start, which deposits and withdrawals do not change.
	openingWealth, peakWealth float64
	peakTime                  time.Time
	inDrawdown                bool
	maxDrawdown               float64
	longestDrawdown           time.Duration
}

// Add records the equity in USD at time t. The first sample is the starting balance, and every
// later change counts as PnL. A sample earlier than the previous one is ignored.
func (c *EquityCurve) Add(t time.Time, equity decimal.Decimal) {
	value := exact.Of(equity).Float64()
	if c.advance(t, value) {
		c.update(t, equity, value-c.openingEquity, c.openingEquity)
	}
}

// addWithPnL is Add for an account with deposits and withdrawals. The day's capital is the
// greater of the equity before them and after them, so that neither inflates a return.
func (c *EquityCurve) addWithPnL(t time.Time, equity, dailyPnL decimal.Decimal) {
	pnl := exact.Of(dailyPnL).Float64()
	capital := exact.Of(equity).Float64() - pnl
	if c.advance(t, capital) {
		c.update(t, equity, pnl, max(capital, c.openingEquity))
	}
}

func (c *EquityCurve) isEmpty() bool { return c.start.IsZero() }

// advance moves to t's day, and reports whether t is in order.
func (c *EquityCurve) advance(t time.Time, startingEquity float64) bool {
	switch {
	case c.isEmpty():
		*c = EquityCurve{start: t, openingEquity: startingEquity, openingWealth: 1, peakWealth: 1, peakTime: t}
	case t.Before(c.tomorrow):
		return !t.Before(c.end)
	default:
		c.closedDays = append(c.closedDays, c.today)
		c.openingEquity = exact.Of(c.today.Equity).Float64()
		c.openingWealth = c.computeWealth()
	}
	c.today = Day{Date: t.UTC().Truncate(dayLength)}
	c.tomorrow = c.today.Date.Add(dayLength)
	return true
}

func (c *EquityCurve) computeWealth() float64 { return c.openingWealth * (1 + c.today.Return) }

func (c *EquityCurve) update(t time.Time, equity decimal.Decimal, dailyPnL, capital float64) {
	c.end, c.today.Equity, c.today.Return = t, equity, 0
	if capital > 0 {
		c.today.Return = dailyPnL / capital
	}
	wealth := c.computeWealth()
	isBelowPeak := wealth < c.peakWealth*(1-roundingError)
	if isBelowPeak || c.inDrawdown {
		c.longestDrawdown = max(c.longestDrawdown, t.Sub(c.peakTime))
	}
	if isBelowPeak {
		c.maxDrawdown = max(c.maxDrawdown, 1-wealth/c.peakWealth)
	} else {
		c.peakWealth, c.peakTime = max(c.peakWealth, wealth), t
	}
	c.inDrawdown = isBelowPeak
}

// listDays returns every day from the first to today, carrying equity across days without a sample.
func (c *EquityCurve) listDays() []Day {
	var days []Day
	for _, day := range append(slices.Clip(c.closedDays), c.today) {
		for len(days) > 0 && days[len(days)-1].Date.Add(dayLength).Before(day.Date) {
			previous := days[len(days)-1]
			days = append(days, Day{Date: previous.Date.Add(dayLength), Equity: previous.Equity})
		}
		days = append(days, day)
	}
	return days
}

func (c *EquityCurve) summarize(summary *Summary) {
	if c.isEmpty() {
		return
	}
	summary.Days = c.listDays()
	wealth := c.computeWealth()
	if !c.end.After(c.start) && wealth == 1 {
		return // one sample has no return
	}
	summary.Return, summary.MaxDrawdown = NewMetric(wealth-1), NewMetric(c.maxDrawdown)
	summary.LongestDrawdownDays = NewMetric(c.longestDrawdown.Hours() / 24)
	returns := summary.listDailyReturns()
	if len(returns) < 2 {
		return
	}
	dayCount, annualization := float64(len(returns)), math.Sqrt(daysPerYear)
	annualReturn := math.Pow(max(wealth, 0), daysPerYear/dayCount) - 1
	mean, deviation := stat.MeanStdDev(returns, nil)
	var downsideSquares float64
	for _, dailyReturn := range returns {
		downsideSquares += min(dailyReturn, 0) * min(dailyReturn, 0)
	}
	summary.AnnualReturn, summary.Volatility = NewMetric(annualReturn), NewMetric(deviation*annualization)
	summary.Sharpe = divide(mean*annualization, deviation)
	summary.Sortino = divide(mean*annualization, math.Sqrt(downsideSquares/dayCount))
	summary.Calmar = divide(annualReturn, c.maxDrawdown)
}

func (s *Summary) listDailyReturns() []float64 {
	returns := make([]float64, len(s.Days))
	for i, day := range s.Days {
		returns[i] = day.Return
	}
	return returns
}

// divide is undefined if the denominator, which is never negative, is zero but for rounding.
func divide(numerator, denominator float64) Metric {
	if denominator < roundingError {
		return Metric{}
	}
	return NewMetric(numerator / denominator)
}
