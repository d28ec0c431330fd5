package stats

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
)

// Summary is the statistics of one run. Amounts are in USD.
type Summary struct {
	Start time.Time `json:"start,omitzero"`
	End   time.Time `json:"end,omitzero"`

	// Return is that of the whole run, and AnnualReturn compounds it over 365 days.
	Return       Metric `json:"return"`
	AnnualReturn Metric `json:"annualReturn"`
	// Volatility, Sharpe and Sortino are annualized. Like AnnualReturn and Calmar, they need two days.
	Volatility Metric `json:"volatility"`
	Sharpe     Metric `json:"sharpe"`
	Sortino    Metric `json:"sortino"`
	// Calmar is AnnualReturn divided by MaxDrawdown.
	Calmar Metric `json:"calmar"`
	// MaxDrawdown is the largest fall from a peak, over every sample and not only daily closes.
	MaxDrawdown Metric `json:"maxDrawdown"`
	// LongestDrawdownDays is the longest time from a peak to its recovery, or to End.
	LongestDrawdownDays Metric `json:"longestDrawdownDays"`

	// Trading is the total of BySymbol.
	Trading
	BySymbol map[string]Trading `json:"bySymbol"`
	// ByStrategy has the part of the total that belongs to each named strategy.
	ByStrategy map[string]Trading `json:"byStrategy,omitempty"`

	// Days has each UTC day that has an equity, with any day between two such days.
	Days []Day `json:"-"`
}

// Trading is the statistics of the closed trades and the requests, of one symbol, of one strategy or in total.
type Trading struct {
	TradeCount int `json:"tradeCount"`
	// NetPnL is after Fees, which are positive if paid, and Funding, which is positive if received.
	NetPnL  decimal.Decimal `json:"netPnl"`
	Fees    decimal.Decimal `json:"fees"`
	Funding decimal.Decimal `json:"funding"`
	// WinRate is the fraction of trades with a net PnL above zero.
	WinRate Metric `json:"winRate"`
	// ProfitFactor is the winning trades' net PnL divided by the losing trades'. It needs a loss.
	ProfitFactor Metric `json:"profitFactor"`
	// Expectancy is the mean net PnL of a trade, and MeanRMultiple the mean [bridle.ClosedTrade.RMultiple].
	Expectancy    Metric `json:"expectancy"`
	MeanRMultiple Metric `json:"meanRMultiple"`
	// TimeInMarket is the fraction of the run during which a trade was open.
	TimeInMarket Metric `json:"timeInMarket"`
	// ExitCauses counts the trades by how they ended.
	ExitCauses map[bridle.ExitCause]int `json:"exitCauses"`

	// Slippage is what fills lost against their reference price, as a fraction of their
	// value: against the mid for an order that filled at once, and the trigger for a stop or take-profit.
	Slippage Metric `json:"slippage"`

	// EntryCount counts the orders and purchases that could open a position, of which the gate refused RefusedEntryCount.
	EntryCount        int `json:"entryCount"`
	RefusedEntryCount int `json:"refusedEntryCount"`
	// Refusals counts the refused requests of every kind by code.
	Refusals map[bridle.Code]int `json:"refusals"`
	// HaltCount counts the halts that a limit or a check set.
	HaltCount int `json:"haltCount"`
}

// Warning explains why the statistics mislead, if more than half of the entries were refused. Otherwise it is empty.
func (t *Trading) Warning() string {
	if 2*t.RefusedEntryCount <= t.EntryCount || len(t.Refusals) == 0 {
		return ""
	}
	return fmt.Sprintf("%d of %d entries were refused, most often as %s. These figures describe the limits more than the strategy.",
		t.RefusedEntryCount, t.EntryCount, t.sortRefusalCodes()[0])
}

// sortRefusalCodes returns the most frequent code first.
func (t *Trading) sortRefusalCodes() []bridle.Code {
	codes := slices.Sorted(maps.Keys(t.Refusals))
	slices.SortStableFunc(codes, func(a, b bridle.Code) int { return t.Refusals[b] - t.Refusals[a] })
	return codes
}

// Day is one UTC day.
type Day struct {
	// Date is the day's midnight, and Equity its last equity.
	Date   time.Time
	Equity decimal.Decimal
	Return float64
}

// Month is the compounded return of the days in one calendar month.
type Month struct {
	Year   int
	Month  time.Month
	Return float64
}

// MonthlyReturns returns each month of the run, oldest first.
func (s *Summary) MonthlyReturns() []Month {
	var months []Month
	for _, day := range s.Days {
		year, month, dayOfMonth := day.Date.Date()
		if len(months) == 0 || dayOfMonth == 1 {
			months = append(months, Month{Year: year, Month: month})
		}
		last := &months[len(months)-1]
		last.Return = (1+last.Return)*(1+day.Return) - 1
	}
	return months
}
