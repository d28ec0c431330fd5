package executor

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/internal/core"
)

// batchedClose is one symbol of a call of ClosePositions.
type batchedClose struct {
	closer
	// request is its first order, if that is in the shared action.
	request *core.CloseRequest
	result  core.CloseResult
	err     error
}

// ClosePositions is ClosePosition for each of symbols. The first orders of those with no working entry share one action.
func (e *Executor) ClosePositions(ctx context.Context, reason string, symbols []string) ([]core.CloseResult, error) {
	if len(symbols) > MaxBatch {
		return nil, fmt.Errorf("risk: ClosePositions takes at most %d symbols, not %d", MaxBatch, len(symbols))
	}
	ctx, err := e.beginCall(ctx)
	if err != nil {
		return make([]core.CloseResult, len(symbols)), err
	}
	defer e.endCall()
	closes := make([]*batchedClose, len(symbols))
	var shared, refused []*batchedClose
	var jobs []func()
	for i, symbol := range symbols {
		c := &batchedClose{closer: closer{executor: e, closure: &core.Closure{Name: symbol, Reason: reason}, isBatched: true}}
		e.start(c.closure)
		closes[i], c.result, c.err = c, c.closure.Result(), c.closure.Err
		if c.err != nil {
			refused = append(refused, c)
			continue
		}
		if first := slices.IndexFunc(closes[:i], func(other *batchedClose) bool { return other.result.Symbol == c.result.Symbol }); first >= 0 {
			closes[i] = closes[first]
			continue
		}
		status := &core.ClosureStatus{Closure: c.closure}
		e.start(status)
		if status.IsFlat || status.HasEntries {
			jobs = append(jobs, func() { c.result, c.err = c.finish(ctx, 0, nil) })
		} else {
			c.request, shared = c.closure.NewRequest(0), append(shared, c)
		}
	}
	jobs = slices.Insert(jobs, 0, func() { e.closeTogether(ctx, shared) })
	forEach(e, jobs, func(job func()) { job() })
	for _, c := range refused {
		c.logUnsent(ctx, c.closure.Name, c.err)
		c.result = core.CloseResult{LogWarning: c.logWarning}
	}

	results, errs := make([]core.CloseResult, len(symbols)), make([]error, len(symbols))
	for i, c := range closes {
		results[i] = c.result
		if c.err != nil {
			errs[i] = fmt.Errorf("closing %.40q: %w", symbols[i], c.err)
		}
	}
	return results, errors.Join(errs...)
}

// closeTogether sends the first order of each of closes in one action. Each then closes its own remainder.
func (e *Executor) closeTogether(ctx context.Context, closes []*batchedClose) {
	ctx = bridle.WithReserve(ctx, true)
	forEach(e, closes, func(c *batchedClose) { e.normalize(ctx, c.request) }) // each may have to read its mark
	requests := make([]core.Request, len(closes))
	for i, c := range closes {
		requests[i] = c.request
	}
	e.admit(ctx, sendRequests, requests...)
	e.dispatch(ctx, requests...)
	forEach(e, closes, func(c *batchedClose) { c.result, c.err = c.finish(ctx, 1, c.endAttempt(ctx, c.request, 0, nil)) })
}
