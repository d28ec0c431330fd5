package executor

import (
	"context"
	"iter"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/internal/core"
)

// finalSnapshotTimeout bounds the read with which a closing gate confirms its pending trades.
const finalSnapshotTimeout = 3 * time.Second

// StreamCandles yields the closed candles of the markets called names.
func (e *Executor) StreamCandles(ctx context.Context, interval time.Duration, names []string) iter.Seq2[bridle.CandleUpdate, error] {
	return func(yield func(bridle.CandleUpdate, error) bool) {
		var symbols []string
		err := Query(e, func(v core.View) (err error) {
			symbols, err = v.ResolveSymbols(names)
			return err
		})
		if err != nil {
			yield(bridle.CandleUpdate{}, err)
			return
		}
		e.candles.Stream(ctx, interval, symbols, e.checkOpen)(yield)
	}
}

func (e *Executor) checkOpen() error {
	if e.closed.Load() {
		return ErrClosed
	}
	return nil
}

// confirmTrades reads a snapshot if trades are pending, so that the gate can log them before it closes.
// If the read fails they stay in the store, for the next gate.
func (e *Executor) confirmTrades(ctx context.Context) {
	if !Query(e, core.View.HasPendingTrades) {
		return
	}
	ctx, cancel := e.withTimeout(ctx, finalSnapshotTimeout)
	defer cancel()
	readAt := e.venue.Now()
	if err := e.readAccount(ctx); err == nil {
		e.step(core.TradesConfirmed{Through: readAt})
	}
}
