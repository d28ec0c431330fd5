package sizer

import (
	"context"
	"errors"
	"sync"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/internal/exact"
	"github.com/bridle-go/bridle/internal/param"
	"github.com/bridle-go/bridle/internal/sizerview"
	"github.com/bridle-go/bridle/risk/internal/candles"
)

// Gate is what a view reads from the gate, on behalf of one order. Each method takes the gate's locks itself.
type Gate interface {
	// ClosedTrades returns a slice that is never modified afterwards.
	ClosedTrades() []bridle.ClosedTrade
	Positions() []bridle.OpenPosition
	OpenRisk(symbol string) decimal.Decimal
	LossBudget() decimal.Decimal
	// FindAllowedSymbol returns the venue's spelling of symbol, or else symbol itself, and whether it may be traded.
	FindAllowedSymbol(symbol string) (string, bool)
	// FindMaxSize implements [bridle.SizerView.MaxSize] for a valid, positive upTo.
	FindMaxSize(ctx context.Context, upTo decimal.Decimal) (decimal.Decimal, bridle.Code)
}

// Stage is a gate's sizer with the caches behind its view. It is safe for concurrent use.
type Stage struct {
	sizer   bridle.Sizer
	windows sizerview.Windows
	feed    *candles.Feed
	// stepped is true if the venue's candles are in memory, and so are read on demand.
	stepped bool

	mu     sync.Mutex
	stats  cachedStats
	series map[seriesKey]cachedSeries
}

// NewStage returns an error if sizer declares an invalid candle window.
func NewStage(sizer bridle.Sizer, feed *candles.Feed, stepped bool) (*Stage, error) {
	windows, err := sizerview.CollectWindows(sizer)
	if err != nil {
		return nil, err
	}
	return &Stage{sizer: sizer, windows: windows, feed: feed, stepped: stepped, series: map[seriesKey]cachedSeries{}}, nil
}

// Result is a sizer's answer.
type Result struct {
	Size  decimal.Decimal
	Parts []decisionlog.SizingPart
	// Fitted is true if Size is within a size that the view's MaxSize returned. The
	// gate may then lower it at admission, if other orders have taken the headroom.
	Fitted bool
	// BoundBy is the code of the limit that Size was clipped to, if any.
	BoundBy bridle.Code
}

// Size calls the sizer. The error is a [bridle.SizerDeclined] refusal if the size is
// zero. Parts is set even with an error.
func (s *Stage) Size(ctx context.Context, p *bridle.Proposal, gate Gate, pending []Pending) (Result, error) {
	applyPending(&p.Account, pending)
	v := &view{Gate: gate, stage: s, pending: pending, ctx: ctx, now: p.Time, equity: p.Account.Equity, spotValue: p.Account.SpotValue}
	p.View = v
	size, err := s.sizer.Size(ctx, p)
	result := Result{Parts: v.parts}
	if err != nil {
		return result, err
	}
	inRange := param.Trim(&size)
	if !inRange || size.IsNegative() {
		return result, errors.New("it returned a size that is negative or not finite")
	}
	result.Size = exact.Of(size).Truncate(8).Decimal()
	if result.Size.IsZero() {
		return result, bridle.Refuse(bridle.SizerDeclined, "the sizer returned a size of zero")
	}
	result.Fitted = v.maxSize.IsPositive() && !exact.Above(result.Size, v.maxSize)
	if result.Fitted && !exact.Above(v.maxSize, result.Size) {
		result.BoundBy = v.boundBy
	}
	return result, nil
}
