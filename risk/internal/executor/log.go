package executor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/internal/inlinelog"
	"github.com/bridle-go/bridle/internal/preview"
	"github.com/bridle-go/bridle/risk/internal/audit"
	"github.com/bridle-go/bridle/risk/internal/clock"
	"github.com/bridle-go/bridle/risk/internal/core"
	"github.com/bridle-go/bridle/risk/internal/pretrade"
)

const (
	// appendTimeout is how long a call waits for the log, and urgentAppendTimeout how long an exit does.
	appendTimeout       = 2 * time.Second
	urgentAppendTimeout = 200 * time.Millisecond
	// appendDeadline is when the context of an append that has timed out is cancelled.
	appendDeadline = 10 * time.Second
)

var errLogStalled = errors.New("an append has timed out, so the record is queued for retry")

// logWriter bounds how long the decision log can delay a call.
type logWriter struct {
	decisionlog.Log
	// closing is closed when the gate stops.
	closing <-chan struct{}
	// blockedCount counts the appends that have timed out and not returned.
	blockedCount atomic.Int32
	// isStalled is true from an append that was slow to fail until one succeeds. Calls queue their records meanwhile.
	isStalled atomic.Bool
}

// appendWithin appends r, and returns within timeout even if the log ignores its context.
// While an append that timed out is still running, others fail at once.
func (w *logWriter) appendWithin(ctx context.Context, r *decisionlog.Record, timeout time.Duration) error {
	if _, inMemory := w.Log.(*decisionlog.Memory); inMemory || inlinelog.IsMarked(w.Log) {
		return w.Append(ctx, r)
	}
	if w.blockedCount.Load() > 0 {
		return errLogStalled
	}
	ctx, cancel := context.WithCancel(ctx)
	record, done := *r, make(chan struct{}) // the caller may reuse r after a timeout
	var appendErr error
	go func() {
		appendErr = pretrade.RecoverPanic(func() error { return w.Append(ctx, &record) })
		close(done)
	}()
	timer := time.NewTimer(timeout)
	defer timer.Stop()
	select {
	case <-done:
		cancel()
		return appendErr
	case <-timer.C:
	}
	w.blockedCount.Add(1)
	go func() {
		defer w.blockedCount.Add(-1)
		defer cancel()
		select {
		case <-done:
			return
		case <-time.After(appendDeadline):
		case <-w.closing:
		}
		cancel()
		<-done
	}()
	return errLogStalled
}

// writeEntry appends entry, unless it is empty. If that fails the record is queued for retry, and the error is a warning.
func (e *Executor) writeEntry(ctx context.Context, entry audit.Entry) error {
	record := entry.Record
	if record == nil {
		return entry.Err
	}
	record.TraceID = decisionlog.TraceID(ctx)
	if record.Sizing == nil && !record.ByGate && (record.Tool == decisionlog.PlaceOrder || record.Tool == decisionlog.Swap) {
		record.Sizing = preview.LoadSizing(ctx)
	}
	err, timeout := errLogStalled, appendTimeout
	if entry.Urgent {
		timeout = urgentAppendTimeout
	}
	if !e.log.isStalled.Load() {
		began := time.Now()
		err = e.log.appendWithin(ctx, record, timeout)
		if err != nil && !e.info.Stepped && time.Since(began) >= min(timeout, clock.RetryInterval) {
			e.log.isStalled.Store(true)
		}
	}
	if err != nil || entry.Order != nil {
		e.step(core.AppendResult{Entry: entry, Err: err})
	}
	if err != nil {
		return fmt.Errorf("the decision log could not be written: %w", err)
	}
	return nil
}

// logUnsent logs a call for which nothing was sent, and returns the log's warning.
func (e *Executor) logUnsent(ctx context.Context, record *core.UnsentRecord) error {
	e.start(record)
	return e.writeEntry(ctx, record.Entry)
}

// Hold logs a decision to wait.
func (e *Executor) Hold(ctx context.Context, symbol, reason string) error {
	if e.closed.Load() {
		return ErrClosed
	}
	record := &core.UnsentRecord{Tool: decisionlog.Hold, Reason: reason, Request: decisionlog.Request{Symbol: symbol}, Err: bridle.ValidateReason(reason)}
	err := e.logUnsent(ctx, record)
	if errors.Is(err, audit.ErrLogRateLimited) {
		err = bridle.Refuse(bridle.RateLimited, "%v", err)
	}
	return cmp.Or(record.Err, err)
}

// Record appends a host's own record.
func (e *Executor) Record(ctx context.Context, record *decisionlog.Record) error {
	e.step(core.HostRecord{Record: record})
	return e.log.appendWithin(ctx, record, appendTimeout)
}

// Log returns the decision log.
func (e *Executor) Log() decisionlog.Log { return e.log.Log }

// flushOutbox logs what happened without a call, each thing once.
func (e *Executor) flushOutbox(ctx context.Context) {
	if e.store == nil && e.log.blockedCount.Load() == 0 && !Query(e, core.View.HasUnlogged) {
		return
	}
	suppressed := &core.SuppressedRecords{IsClosing: e.closed.Load()}
	e.start(suppressed)
	_ = e.writeEntry(ctx, suppressed.Entry) // it is queued for retry
	if e.log.blockedCount.Load() > 0 {
		e.reportError("writing the log", errLogStalled) // that append may yet succeed, so nothing can be retried
		return
	}
	flush := &core.OutboxFlush{}
	e.start(flush)
	if flush.Since.IsZero() {
		return
	}
	err := e.writeOutbox(ctx, flush)
	e.step(core.OutboxFlushEnd{Err: err})
	e.reportError("writing the log", err)
}

func (e *Executor) writeOutbox(ctx context.Context, flush *core.OutboxFlush) (err error) {
	logged := &audit.LoggedRecords{}
	if flush.NeedsScan {
		logged, err = audit.Scan(ctx, e.log.Log, flush.Since)
	}
	timeout := appendTimeout
	if e.info.Stepped {
		timeout = urgentAppendTimeout // the next step's exits wait for this one
	}
	for err == nil {
		next := &core.OutboxRecord{Flush: flush, Logged: logged}
		e.start(next)
		if next.Record == nil {
			e.log.isStalled.Store(false)
			break
		}
		err = e.log.appendWithin(ctx, next.Record, timeout)
	}
	return err
}
