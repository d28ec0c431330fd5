package executor

import (
	"context"
	"slices"
	"sync"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exits"
	"github.com/bridle-go/bridle/risk/internal/core"
	"github.com/bridle-go/bridle/risk/internal/position"
	"github.com/bridle-go/bridle/risk/internal/protection"
)

// maxRounds bounds the follow-ups in one pass, as from a new stop to cancelling the old.
const maxRounds = 4

var reconciliations = sync.Pool{New: func() any { return new(core.Reconciliation) }}

// reconcileSymbols reconciles each symbol that is due, concurrently unless the venue is stepped.
func (e *Executor) reconcileSymbols(ctx context.Context) {
	due := &core.DueSymbols{}
	e.start(due)
	for _, symbol := range due.Symbols {
		if e.info.Stepped {
			e.reconcileSymbol(ctx, symbol)
		} else {
			e.scheduler.group.Go(func() { e.reconcileSymbol(ctx, symbol) })
		}
	}
}

func (e *Executor) reconcileSymbol(ctx context.Context, symbol *position.Symbol) {
	r, _ := reconciliations.Get().(*core.Reconciliation)
	defer func() {
		*r = core.Reconciliation{}
		reconciliations.Put(r)
	}()
	hasReadStore := false
	for round := 0; ; round++ {
		*r = core.Reconciliation{Symbol: symbol, IsLast: round >= maxRounds || ctx.Err() != nil, HasReadStore: hasReadStore}
		e.start(r)
		if r.NeedsStore {
			e.tryLoadStore(ctx)
			hasReadStore = true
			continue
		}
		if r.IsEmpty() {
			return
		}
		for repairs := range slices.Chunk(r.Repairs, MaxBatch) {
			e.submit(ctx, repairs...)
		}
		cancelCtx := ctx
		if !r.Cancellation.IsEmpty() && !r.CancelsNeedReserve() {
			cancelCtx = bridle.WithReserve(ctx, false)
		}
		_ = e.cancel(cancelCtx, &r.Cancellation) // the records are queued for retry
		if request := r.NewCloseRequest(); request != nil {
			e.submit(ctx, request)
		}
		e.step(core.ReconciliationEnd{Reconciliation: r})
	}
}

// runExitRules asks the exit rules about each trade that the gates opened.
func (e *Executor) runExitRules(ctx context.Context) {
	if len(e.stages.Config.ExitRules) == 0 {
		return
	}
	trades := Query(e, core.View.WatchedTrades)
	for i := range trades {
		trade := &trades[i]
		shown := trade.Trade
		shown.Candles = e.newRuleReader(ctx)
		verdict, err := exits.Evaluate(e.stages.Config.ExitRules, shown)
		e.reportError("running the exit rules", err)
		if ctx.Err() != nil {
			continue
		}
		if trade.Bought == nil {
			e.step(core.ExitVerdict{Trade: trade, Verdict: &verdict})
		} else if reason := protection.CloseReason(&trade.Trade, &verdict); reason != "" {
			e.sellPurchase(ctx, trade.Bought, reason)
		}
	}
}
