package executor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/internal/amount"
	"github.com/bridle-go/bridle/risk/internal/clock"
	"github.com/bridle-go/bridle/risk/internal/core"
	"github.com/bridle-go/bridle/risk/internal/position"
)

// markReadTimeout bounds how long a stale feed can delay an exit.
const markReadTimeout = time.Second

// readDueAccount reconciles the state with the venue.
func (e *Executor) readDueAccount(ctx context.Context) {
	due := &core.DueAccountReads{}
	e.start(due)
	if due.Snapshot {
		e.reportError("reading the account", e.readAccount(ctx))
		e.confirmBreach(ctx)
	}
	for _, order := range due.Lookups {
		e.lookUp(ctx, order)
	}
}

func (e *Executor) confirmBreach(ctx context.Context) {
	confirmation := &core.BreachConfirmation{}
	e.start(confirmation)
	if confirmation.IsDue {
		e.reportError("reading the account", e.readAccount(ctx))
	}
}

// readDueReferences reads what stop coverage does not depend on.
func (e *Executor) readDueReferences(ctx context.Context) {
	due := &core.DueReferenceReads{}
	e.start(due)
	if due.Markets {
		markets, err := e.venue.Markets(ctx)
		e.step(core.MarketsReply{Markets: markets, Err: err})
		e.reportError("reading the markets", err)
	}
	if due.OpeningPrices {
		e.readOpeningPrices(ctx)
	}
	if due.Holdings {
		e.reportError("reading the holdings", e.readHoldings(ctx))
	}
}

// refresh reads what new risk cannot be evaluated without. In steady state that is nothing.
func (e *Executor) refresh(ctx context.Context) {
	e.step(core.LossCheck{})
	freshness := Query(e, core.View.Freshness)
	if freshness.HasUnstoredHalt && !freshness.StoreFailing { // a halt that a caller has seen must survive a crash
		e.reportError("storing a halt", e.commit(ctx, core.CommitOptions{}))
	}
	switch {
	case !freshness.NeedsSnapshot && !freshness.NeedsOpeningPrices:
	case e.info.Live && !e.info.Stepped: // callers share the background reads, so that they cannot multiply them
		signal(e.scheduler.read)
		e.waitWhile(ctx, clock.EventTimeout, func(v core.View) bool { return v.Freshness().AwaitsSnapshot })
	case freshness.NeedsSnapshot:
		e.reportError("reading the account", e.readAccount(ctx))
		fallthrough
	default:
		e.readOpeningPrices(ctx)
	}
	if freshness.NeedsStore {
		e.tryLoadStore(ctx)
	}
}

func (e *Executor) readAccount(ctx context.Context) error {
	defer e.latencies.snapshot.observeSince(time.Now())
	read := &core.SnapshotRead{}
	e.start(read)
	snapshot, err := e.venue.Snapshot(ctx, read.Since)
	// Positions must still be protected and closed, so the gate accepts less history.
	for retry := 0; retry < 2 && errors.Is(err, bridle.ErrHistoryLost); retry++ {
		e.reportError("reading the fills", err)
		e.start(read)
		snapshot, err = e.venue.Snapshot(ctx, read.Since)
	}
	reply := &core.SnapshotReply{Read: read, Snapshot: &snapshot, Err: err}
	e.step(reply)
	return reply.Err
}

// tryReadAccount is readAccount for an exit, which must not wait long for it.
func (e *Executor) tryReadAccount(ctx context.Context) {
	ctx, cancel := e.withTimeout(ctx, clock.EventTimeout)
	defer cancel()
	e.reportError("reading the account", e.readAccount(ctx))
}

// refreshMark reads a stale mark again and, in case that fails, the book.
func (e *Executor) refreshMark(ctx context.Context, symbol *position.Symbol) {
	read := &core.MarkRead{Symbol: symbol}
	e.start(read)
	if !read.IsDue {
		return
	}
	ctx, cancel := e.withTimeout(ctx, markReadTimeout)
	defer cancel()
	var snapshot sync.WaitGroup
	defer snapshot.Wait()
	switch {
	case !read.Snapshot:
	case e.info.Stepped:
		e.tryReadAccount(ctx)
	default:
		snapshot.Go(func() { e.tryReadAccount(ctx) }) // beside the book, so that one that hangs does not use up the timeout
	}
	if Query(e, func(v core.View) bool { return v.HasFreshBook(symbol) }) {
		return
	}
	book, err := e.venue.Book(ctx, symbol.Name)
	e.reportError("reading a book", err)
	if err == nil {
		e.step(core.BookReply{Book: book})
	}
}

func (e *Executor) readLeverage(ctx context.Context, symbol *position.Symbol) error {
	if Query(e, func(v core.View) bool { return v.KnowsLeverage(symbol) }) {
		return nil
	}
	leverage, err := e.venue.Leverage(ctx, symbol.Name)
	if err != nil {
		return err
	}
	if leverage.Multiple < 1 {
		return fmt.Errorf("the venue gave %d", leverage.Multiple)
	}
	e.step(core.LeverageReading{Symbol: symbol, Leverage: leverage})
	return nil
}

func (e *Executor) readHoldings(ctx context.Context) error {
	if e.config.Swaps == nil {
		return nil
	}
	read := &core.HoldingsRead{}
	e.start(read)
	if tracker, ok := e.config.Swaps.(bridle.TokenTracker); ok {
		tracker.TrackTokens(read.Tokens...)
	}
	holdings, err := e.config.Swaps.Holdings(ctx)
	if i := slices.IndexFunc(holdings, func(h bridle.Holding) bool { return !amount.AreBounded(h.Size, h.Price) }); i >= 0 {
		err = fmt.Errorf("the balance of %s is unreadable", holdings[i].Token.Symbol)
	}
	if err != nil {
		return fmt.Errorf("risk: reading the holdings: %w", err)
	}
	e.step(core.HoldingsReply{Read: read, Holdings: holdings})
	return nil
}

// readOpeningPrices finds the price at midnight of what was held overnight, where no gate saw it.
func (e *Executor) readOpeningPrices(ctx context.Context) {
	reads := &core.OpeningPriceReads{}
	e.start(reads)
	for _, symbol := range reads.Symbols {
		price, err := e.readOpeningPrice(ctx, symbol.Name, reads.Day)
		e.reportError("reading the price at midnight", err)
		if err == nil {
			e.step(core.OpeningPrice{Symbol: symbol, Day: reads.Day, Price: price})
		}
	}
	e.reportError("reading the price at midnight", e.valueMissedDay(ctx))
}

// valueMissedDay prices what was held at the end of the oldest day that ended while no gate ran.
func (e *Executor) valueMissedDay(ctx context.Context) error {
	read := &core.MissedDayRead{}
	e.start(read)
	if read.End.IsZero() {
		return nil
	}
	var prices []decimal.Decimal
	for _, size := range read.Positions {
		price, err := e.readOpeningPrice(ctx, size.Symbol, read.End)
		if err != nil {
			return err
		}
		prices = append(prices, price)
	}
	e.step(core.MissedDayPrices{Read: read, Prices: prices})
	return nil
}

// readOpeningPrice returns the open of the 00:00 candle or, if that minute had no
// trade, the last price before it. It is not set if there are no candles at all.
func (e *Executor) readOpeningPrice(ctx context.Context, symbol string, day time.Time) (price decimal.Decimal, err error) {
	// A venue may not have candles of every interval.
	for _, interval := range []time.Duration{time.Minute, time.Hour, clock.Day} {
		var candles []bridle.Candle
		candles, err = e.venue.Candles(ctx, symbol, interval, day.Add(-10*interval), day)
		for _, c := range slices.Backward(candles) {
			switch {
			case !amount.IsValid(c.Open) || !amount.IsValid(c.Close):
			case c.Time.Before(day):
				return c.Close, nil
			case interval == time.Minute:
				return c.Open, nil
			default:
				price = c.Open
			}
		}
	}
	if bridle.IsSet(price) {
		return price, nil
	}
	return price, err
}
