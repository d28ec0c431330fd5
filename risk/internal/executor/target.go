package executor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/risk/internal/amount"
	"github.com/bridle-go/bridle/risk/internal/core"
	"github.com/bridle-go/bridle/risk/internal/protection"
)

// TargetResult is what became of a target. Package risk documents the fields.
type TargetResult struct {
	Symbol                   string
	Target, Position, Traded decimal.Decimal
	Reached                  bool
	Canceled                 []int64
	Err                      error
}

// SetTargets trades toward each target, every reduction first. It sends nothing unless all are valid.
func (e *Executor) SetTargets(ctx context.Context, targets []bridle.Target) ([]TargetResult, error) {
	if len(targets) > MaxBatch {
		return nil, fmt.Errorf("risk: at most %d targets can be set at once, not %d", MaxBatch, len(targets))
	}
	if e.closed.Load() {
		return nil, ErrClosed
	}
	// Two calls at once would each see the same difference, and trade it twice.
	for _, symbol := range e.listSymbolsToLock(targets) {
		stored, _ := e.targetLocks.LoadOrStore(symbol, semaphore.NewWeighted(1))
		lock, _ := stored.(*semaphore.Weighted)
		if err := lock.Acquire(ctx, 1); err != nil {
			return nil, err
		}
		defer lock.Release(1)
	}
	results := make([]TargetResult, len(targets))
	var invalid error
	for i := range targets {
		result := Query(e, func(v core.View) TargetResult {
			symbol, size, err := v.TargetSize(&targets[i])
			return TargetResult{Symbol: symbol, Target: size, Position: v.Position(symbol).Size, Traded: amount.Zero, Err: err}
		})
		if (result.Err == nil || errors.Is(result.Err, bridle.StaleData)) && slices.ContainsFunc(results[:i], func(other TargetResult) bool { return other.Symbol == result.Symbol }) {
			result.Err = bridle.Refuse(bridle.InvalidOrder, "%s has two targets", result.Symbol)
		}
		if result.Err != nil && invalid == nil {
			refusal := e.Refuse(ctx, decisionlog.PlaceOrder, targets[i].Reason, result.Err)
			if !errors.Is(result.Err, bridle.StaleData) { // a stale mark must not block another symbol's exit
				invalid = refusal
			}
		}
		results[i] = result
	}
	if invalid != nil {
		for i := range results {
			results[i].Err = cmp.Or(results[i].Err, fmt.Errorf("%w: another target is invalid", bridle.ErrNotPlaced))
		}
		return results, nil
	}
	var reductions []func()
	for i := range targets {
		if results[i].Err == nil {
			reductions = append(reductions, func() { results[i].Err = e.reduceToTarget(ctx, &targets[i], &results[i]) })
		}
	}
	forEach(e, reductions, func(reduce func()) { reduce() })
	e.addToTargets(ctx, targets, results)
	for i := range targets {
		step := e.nextTargetStep(&targets[i], &results[i], 0)
		results[i].Position, results[i].Reached = step.Position, step.IsDone() && results[i].Err == nil
	}
	return results, nil
}

// listSymbolsToLock returns the markets of targets, sorted so that two calls cannot deadlock.
// A target of zero needs no lock, since a repeated close trades nothing.
func (e *Executor) listSymbolsToLock(targets []bridle.Target) (symbols []string) {
	for i := range targets {
		symbol := Query(e, func(v core.View) string { return v.TargetSymbol(&targets[i]) })
		if symbol != "" && !targets[i].Amount.IsZero() {
			symbols = append(symbols, symbol)
		}
	}
	slices.Sort(symbols)
	return slices.Compact(symbols)
}

func (e *Executor) nextTargetStep(target *bridle.Target, result *TargetResult, attempt int) core.TargetStep {
	return Query(e, func(v core.View) core.TargetStep { return v.NextTargetStep(target, result.Target, attempt) })
}

// reduceToTarget closes, cancels and exits until only an entry can remain.
func (e *Executor) reduceToTarget(ctx context.Context, target *bridle.Target, result *TargetResult) error {
	deadline := time.Now().Add(e.config.CloseTimeout)
	var cancelErr error
	for attempt, round := 0, 0; ; round++ {
		step := e.nextTargetStep(target, result, attempt)
		if cancelErr != nil || attempt == 0 && step.Order.ReduceOnly { // a slow or failed cancel must not delay the exit
			step.Cancel = nil
		}
		var err error
		switch {
		case !step.Close && len(step.Cancel) == 0 && !step.Order.ReduceOnly:
			return cancelErr
		case round >= 2*protection.MaxImmediateCloses || round > 0 && !time.Now().Before(deadline):
			return fmt.Errorf("%w: %s %s is still held or on order", bridle.NoMatch, step.Position, result.Symbol)
		case step.Close:
			var closed core.CloseResult
			closed, err = e.ClosePosition(ctx, result.Symbol, target.Reason)
			result.Traded = result.Traded.Sub(amount.SideOf(step.Position).Signed(amount.OrZero(closed.Filled)))
		case len(step.Cancel) > 0:
			var canceled core.CancelResult
			canceled, err = e.Cancel(ctx, target.Reason, step.Cancel)
			result.Canceled = append(result.Canceled, canceled.Canceled...)
			if err != nil && !errors.Is(err, bridle.NotOpen) {
				cancelErr = err
			}
			continue
		default:
			if attempt > 1 && !e.info.Stepped {
				sleep(ctx, closeRetryDelay<<min(attempt-2, 3))
			}
			var exit core.Result
			exit, err = e.Place(ctx, &step.Order)
			result.Traded = result.Traded.Add(step.Order.Side.Signed(amount.OrZero(exit.Filled)))
			attempt++
		}
		if err != nil && (step.Close || !errors.Is(err, bridle.NoMatch) && !errors.Is(err, bridle.NotOpen)) {
			return err
		}
	}
}

// addToTargets sends the entries that remain as one batch.
func (e *Executor) addToTargets(ctx context.Context, targets []bridle.Target, results []TargetResult) {
	var entries []bridle.Order
	var owners []*TargetResult
	for i := range targets {
		if step := e.nextTargetStep(&targets[i], &results[i], 0); results[i].Err == nil && step.Order.Size.IsPositive() && !step.Order.ReduceOnly {
			entries, owners = append(entries, step.Order), append(owners, &results[i])
		}
	}
	if len(entries) == 0 {
		return
	}
	placed, _ := e.PlaceBatch(ctx, entries) // each result has its own error
	for i, result := range owners {
		result.Traded, result.Err = result.Traded.Add(entries[i].Side.Signed(amount.OrZero(placed[i].Filled))), placed[i].Err
	}
}
