package risk

import (
	"context"
	"iter"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/risk/internal/core"
	"github.com/bridle-go/bridle/risk/internal/executor"
)

// Status returns the account against its limits, from what the gate knows. It does no I/O.
func (t *Trader) Status() Status {
	if !t.isOpened() {
		return Status{}
	}
	return toStatus(executor.Query(t.executor, core.View.Status))
}

// Position returns the position in a symbol, whose Size is zero if there is none.
// It is the cheap way to ask at every step of a strategy.
func (t *Trader) Position(symbol string) bridle.Position {
	if !t.isOpened() {
		return bridle.Position{}
	}
	return executor.Query(t.executor, func(v core.View) bridle.Position { return v.Position(symbol) })
}

// Book returns a copy of the book by which the gate would judge an entry in one of
// [Limits.Symbols]. It comes from the venue's stream, so unlike a read through
// [Trader.MarketData] it costs no request and never waits. It reports false if the
// book is missing, stale, crossed or lacks a side.
func (t *Trader) Book(symbol string) (book bridle.Book, ok bool) {
	if !t.isOpened() {
		return bridle.Book{}, false
	}
	book = executor.Query(t.executor, func(v core.View) bridle.Book { return v.Book(symbol) })
	return book, len(book.Bids) > 0
}

// Now returns the time on the venue's clock. A strategy that uses it in place of
// time.Now runs unchanged in a replay.
func (t *Trader) Now() time.Time {
	if !t.isOpened() {
		return time.Time{}
	}
	return t.executor.Venue().Now()
}

// MarketData returns the venue's markets and prices, without a way to trade on it.
// Its reads go to the venue; see also [Trader.Book].
func (t *Trader) MarketData() bridle.MarketData {
	if !t.isOpened() {
		return nil
	}
	return marketData{t.executor.Venue()}
}

// Decisions returns the latest n records of the log, newest first, without an agent's tool calls.
// A strategy gets only its own, and without their Context, which describes the whole account.
func (t *Trader) Decisions(ctx context.Context, n int) ([]decisionlog.Record, error) {
	if !t.isOpened() {
		return nil, errNotOpened
	}
	return decisionlog.Recent(ctx, scopedLog{t.executor.Log(), t.executor}, n)
}

// scopedLog reads only the records that a Trader may see.
type scopedLog struct {
	decisionlog.Log
	scope *executor.Executor
}

func (l scopedLog) Records(ctx context.Context, filter decisionlog.Filter) iter.Seq2[decisionlog.Record, error] {
	return func(yield func(decisionlog.Record, error) bool) {
		for record, err := range l.Log.Records(ctx, filter) {
			if l.scope.Name() != "" {
				record.Context = nil // it has the whole account, with other strategies' positions
			}
			if (err != nil || l.scope.Sees(record.Strategy)) && !yield(record, err) {
				return
			}
		}
	}
}

// marketData does not embed its source, since reflection can read an embedded field.
type marketData struct{ source bridle.MarketData }

func (d marketData) Markets(ctx context.Context) ([]bridle.Market, error) {
	return d.source.Markets(ctx)
}

func (d marketData) Book(ctx context.Context, symbol string) (bridle.Book, error) {
	return d.source.Book(ctx, symbol)
}

func (d marketData) Candles(ctx context.Context, symbol string, interval time.Duration, from, to time.Time) ([]bridle.Candle, error) {
	return d.source.Candles(ctx, symbol, interval, from, to)
}
