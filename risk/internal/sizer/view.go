package sizer

import (
	"context"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/internal/param"
	"github.com/bridle-go/bridle/internal/sizerview"
)

// The bounds on what a sizer adds to a log record.
const (
	maxPartCount  = 64
	maxNameLength = 128
)

// maxLeverage is above any leverage that a limit allows.
var maxLeverage = bridle.Num(100)

// view is the [bridle.SizerView] of one call to the sizer.
type view struct {
	Gate
	stage   *Stage
	pending []Pending
	// ctx is the call's, for reading a stepped venue's candles.
	ctx               context.Context
	now               time.Time
	equity, spotValue decimal.Decimal

	parts []decisionlog.SizingPart
	// maxSize and boundBy are the largest result of MaxSize so far.
	maxSize decimal.Decimal
	boundBy bridle.Code
}

func (v *view) ClosedTrades(count int) []bridle.ClosedTrade {
	return sizerview.SelectLatest(v.Gate.ClosedTrades(), count)
}

// cachedStats summarizes the count trades from first. The pointer keeps their memory from being reused.
type cachedStats struct {
	first *bridle.ClosedTrade
	count int
	stats bridle.OutcomeStats
}

func (v *view) OutcomeStats(count int) bridle.OutcomeStats {
	trades := v.ClosedTrades(count)
	if len(trades) == 0 {
		return bridle.OutcomeStats{}
	}
	s := v.stage
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stats.first != &trades[0] || s.stats.count != len(trades) {
		s.stats = cachedStats{&trades[0], len(trades), sizerview.SummarizeOutcomes(trades)}
	}
	return s.stats.stats
}

func (v *view) MaxSize(ctx context.Context, upTo decimal.Decimal) (decimal.Decimal, bridle.Code) {
	if !bridle.IsSet(upTo) {
		upTo = v.equity.Add(v.spotValue).Mul(maxLeverage).Truncate(2)
	}
	inRange := param.Trim(&upTo)
	if !inRange || !upTo.IsPositive() {
		return bridle.USD(0), bridle.InvalidOrder
	}
	size, boundBy := v.FindMaxSize(ctx, upTo.Truncate(8))
	if size.GreaterThan(v.maxSize) {
		v.maxSize, v.boundBy = size, boundBy
	}
	return size, boundBy
}

func (v *view) RecordPart(name string, size decimal.Decimal, boundBy bridle.Code) {
	inRange := param.Trim(&size)
	if inRange && len(v.parts) < maxPartCount {
		name, boundBy = name[:min(len(name), maxNameLength)], boundBy[:min(len(boundBy), maxNameLength)]
		v.parts = append(v.parts, decisionlog.SizingPart{Name: name, SizeUSD: size, BoundBy: boundBy})
	}
}
