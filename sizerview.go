package bridle

import (
	"context"
	"time"

	"github.com/shopspring/decimal"
)

// SizerView is what a [Sizer] can read beyond the fields of its [Proposal]. Each
// method does its work only when called. A view is valid until Size returns, and
// is for one goroutine. The slices that it returns are shared and read-only.
type SizerView interface {
	// ClosedTrades returns the strategy's latest count closed trades, oldest first.
	ClosedTrades(count int) []ClosedTrade
	// OutcomeStats summarizes the R multiples of the same trades.
	OutcomeStats(count int) OutcomeStats

	// Candles returns the latest count candles of an allowed symbol that had closed
	// by [Proposal.Time], oldest first, or fewer if the history is shorter. It
	// makes no request: the sizer must declare the window as a [CandleSizer].
	// Missing or stale candles give a [StaleData] refusal.
	Candles(symbol string, interval time.Duration, count int) ([]Candle, error)
	// PriceSeries returns the same candles as floats, computed once for each new candle.
	PriceSeries(symbol string, interval time.Duration, count int) (PriceSeries, error)

	// Positions returns the open perpetual positions.
	Positions() []OpenPosition
	// OpenRisk returns the USD that the position and the working entries in symbol
	// would lose at their stops, with fees.
	OpenRisk(symbol string) decimal.Decimal
	// LossBudget returns the USD that new entries may still put at risk today.
	LossBudget() decimal.Decimal
	// MaxSize returns the largest value of this order, at most upTo USD, that every
	// limit and check passes, or zero if there is none. If upTo is not set, only
	// the limits bound it. boundBy is the code with which a larger order would be
	// refused, and is empty if upTo passes. For a swap it requests quotes.
	MaxSize(ctx context.Context, upTo decimal.Decimal) (size decimal.Decimal, boundBy Code)

	// RecordPart adds an intermediate size to the order's record in the decision
	// log. boundBy is the code of the limit that determined it, if any.
	RecordPart(name string, size decimal.Decimal, boundBy Code)
}

// CandleSizer is a [Sizer] that reads candles from its [SizerView]. The gate keeps
// the declared windows up to date for every allowed symbol.
type CandleSizer interface {
	Sizer
	// CandleWindows is called once, when the gate opens.
	CandleWindows() []CandleWindow
}

// CandleWindow is the latest Count closed candles of length Interval. Count is at most
// [CandleWindowSize], and Interval is whole minutes, up to a week.
type CandleWindow struct {
	Interval time.Duration
	Count    int
}

// PriceSeries is a window of candles as floats, oldest first.
type PriceSeries struct {
	// Returns has one log return for each interval, and 0 where a candle is missing.
	// The series of all symbols end at the same interval.
	Returns []float64
	// TrueRanges has the true range of each candle but the first, as a fraction of the latest close.
	TrueRanges []float64
}

// OpenPosition is a position as a [Sizer] sees it.
type OpenPosition struct {
	Symbol string
	// Size is in units of the asset, and negative for a short.
	Size        decimal.Decimal
	Entry, Mark decimal.Decimal
	// Stop is the position's loosest stop. It is not set if there is none.
	Stop decimal.Decimal
}

// OutcomeStats summarizes trade outcomes in R multiples: -1 is a full stop-out.
type OutcomeStats struct {
	// Count includes the outcomes of exactly 0, which are neither wins nor losses.
	Count, WinCount, LossCount int
	// LossSum is negative, or 0 without losses.
	WinSum, LossSum               float64
	WinSumSquares, LossSumSquares float64
	// Worst is the lowest outcome, or 0 without losses.
	Worst float64
}

// Add includes one outcome.
func (s *OutcomeStats) Add(outcome float64) {
	s.Count++
	switch {
	case outcome > 0:
		s.WinCount++
		s.WinSum += outcome
		s.WinSumSquares += outcome * outcome
	case outcome < 0:
		s.LossCount++
		s.LossSum += outcome
		s.LossSumSquares += outcome * outcome
		s.Worst = min(s.Worst, outcome)
	}
}
