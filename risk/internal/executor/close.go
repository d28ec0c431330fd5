package executor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/risk/internal/clock"
	"github.com/bridle-go/bridle/risk/internal/core"
	"github.com/bridle-go/bridle/risk/internal/orders"
	"github.com/bridle-go/bridle/risk/internal/protection"
)

const (
	// closeRetryDelay is the first delay between attempts. It doubles three times.
	closeRetryDelay = 250 * time.Millisecond
	// entryCancelTimeout is how long a close waits for the entries to be cancelled first.
	entryCancelTimeout = time.Second
)

// ClosePosition cancels the gate's entries in symbol and closes the position: within the Trader's scope, unless byOwner.
func (e *Executor) ClosePosition(ctx context.Context, symbol, reason string) (core.CloseResult, error) {
	return e.closePart(ctx, &core.Closure{Name: symbol, Reason: reason})
}

func (e *Executor) closePart(ctx context.Context, closure *core.Closure) (core.CloseResult, error) {
	ctx, err := e.beginCall(ctx)
	if err != nil {
		return core.CloseResult{}, err
	}
	defer e.endCall()
	c := closer{executor: e, closure: closure}
	e.start(c.closure)
	if err := c.closure.Err; err != nil {
		c.logUnsent(ctx, closure.Name, err)
		return core.CloseResult{LogWarning: c.logWarning}, err
	}
	return c.finish(ctx, 0, nil)
}

// finish closes what is left after attemptCount orders, the last of which ended in lastErr, and returns the result.
func (c *closer) finish(ctx context.Context, attemptCount int, lastErr error) (core.CloseResult, error) {
	err := c.run(bridle.WithReserve(ctx, true), attemptCount, lastErr)
	hadCancels := len(c.cancels) > 0
	c.waitForCancels(nil)
	c.executor.step(core.ClosureEnd{Closure: c.closure, WaitedForCancels: hadCancels})
	result := c.closure.Result()
	result.LogWarning = c.logWarning
	if !result.Remaining.IsZero() {
		err = errors.Join(fmt.Errorf("%w: %s %s is left, with its stops", core.ErrNotFlat, result.Remaining, result.Symbol), err)
	}
	return result, err
}

// closer closes one position for a caller.
type closer struct {
	executor *Executor
	closure  *core.Closure
	// cancels are the cancels of entries that are under way. Each yields the log's warning.
	cancels    []chan error
	logWarning error
	// isBatched is true in a call of ClosePositions, which does not wait for the triggers to be cancelled.
	isBatched bool
}

func (c *closer) run(ctx context.Context, attempt int, err error) error {
	e := c.executor
	deadline := time.Now().Add(e.config.CloseTimeout)
	isVerified := false
	for {
		c.cancelEntries(ctx)
		status := &core.ClosureStatus{Closure: c.closure, Attempt: attempt}
		e.start(status)
		if status.IsFlat && len(c.cancels) > 0 {
			c.waitForCancels(nil) // an entry may yet fill
			continue
		}
		if status.IsFlat && status.IsUncertain && !isVerified {
			isVerified = true
			if c.verifyFlat(ctx, attempt) == nil {
				continue
			}
			if attempt == 0 {
				symbol := c.closure.Result().Symbol
				err = fmt.Errorf("%w: the account could not be read, so the position in %s is not known", bridle.ErrNotPlaced, symbol)
				c.logUnsent(ctx, symbol, err)
				return err
			}
		}
		if status.IsFlat {
			c.cancelTriggers(ctx, attempt)
			return nil
		}
		isExhausted := ctx.Err() != nil || !time.Now().Before(deadline) || e.info.Stepped && attempt >= protection.MaxImmediateCloses
		if attempt > 0 && (isExhausted || errors.Is(err, bridle.Unauthorized)) {
			return err
		}
		if attempt > 1 && !e.info.Stepped {
			sleep(ctx, min(closeRetryDelay<<min(attempt-2, 3), time.Until(deadline)))
		}
		err = c.sendOrder(ctx, attempt, err)
		attempt++
	}
}

func (c *closer) verifyFlat(ctx context.Context, attempt int) error {
	timeout := clock.EventTimeout
	if attempt == 0 { // nothing else shows whether there is a position
		timeout = c.executor.config.CloseTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return c.executor.readAccount(ctx)
}

// sendOrder makes one attempt. It returns that attempt's error or, if it was backed off, previousErr.
func (c *closer) sendOrder(ctx context.Context, attempt int, previousErr error) error {
	request := c.closure.NewRequest(attempt)
	c.executor.submit(ctx, request)
	return c.endAttempt(ctx, request, attempt, previousErr)
}

func (c *closer) endAttempt(ctx context.Context, request *core.CloseRequest, attempt int, previousErr error) error {
	e := c.executor
	c.logWarning = cmp.Or(request.Progress().LogWarning(), c.logWarning)
	err := request.Progress().Err()
	switch {
	case errors.Is(err, bridle.RateLimited):
		return cmp.Or(previousErr, err)
	case err == nil, errors.Is(err, bridle.NoMatch), errors.Is(err, bridle.Unauthorized):
	case attempt == 0 || Query(e, core.View.AllowsSnapshot):
		e.tryReadAccount(ctx)
	}
	return err
}

func (c *closer) cancelEntries(ctx context.Context) {
	e, entries := c.executor, &core.ClosureEntries{Closure: c.closure}
	e.start(entries)
	if entries.Cancellation.IsEmpty() {
		return
	}
	done := make(chan error, 1)
	c.cancels = append(c.cancels, done)
	cancel := func() { done <- e.cancel(bridle.WithReserve(ctx, false), &entries.Cancellation) }
	if e.info.Stepped {
		cancel()
	} else {
		go cancel()
	}
	c.waitForCancels(time.After(entryCancelTimeout))
}

func (c *closer) waitForCancels(timeout <-chan time.Time) {
	for ; len(c.cancels) > 0; c.cancels = c.cancels[1:] {
		select {
		case warning := <-c.cancels[0]:
			c.logWarning = cmp.Or(warning, c.logWarning)
		case <-timeout:
			return
		}
	}
}

// cancelTriggers removes the triggers of the position that was closed or, if there was none, logs that.
func (c *closer) cancelTriggers(ctx context.Context, attemptCount int) {
	if attemptCount == 0 {
		c.logUnsent(ctx, c.closure.Result().Symbol, orders.ErrNoPosition)
		return
	}
	triggers := &core.ClosureTriggers{Closure: c.closure, InBackground: c.isBatched && !c.executor.info.Stepped}
	c.executor.start(triggers)
	_ = c.executor.cancel(ctx, &triggers.Cancellation) // the records are queued for retry
}

func (c *closer) logUnsent(ctx context.Context, symbol string, err error) {
	record := &core.UnsentRecord{Tool: decisionlog.ClosePosition, Reason: c.closure.Reason, Request: decisionlog.Request{Symbol: symbol}, Err: err}
	c.logWarning = c.executor.logUnsent(ctx, record)
}
