package executor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/risk/internal/core"
)

// Replace cancels the resting order with orderID, and places order.
func (e *Executor) Replace(ctx context.Context, orderID int64, order *bridle.Order) (core.Result, error) {
	requests := make([]core.OrderRequest, 1)
	requests[0].Init(order)
	if err := e.replace(ctx, []int64{orderID}, requests); err != nil {
		return core.Result{}, err
	}
	result := requests[0].Result()
	return result, result.Err
}

// ReplaceBatch replaces each of orderIDs with the order at its index.
func (e *Executor) ReplaceBatch(ctx context.Context, orderIDs []int64, batch []bridle.Order) ([]core.Result, error) {
	if len(orderIDs) != len(batch) {
		return nil, fmt.Errorf("risk: ReplaceBatch has %d ids for %d orders", len(orderIDs), len(batch))
	}
	requests, err := newOrderRequests(batch)
	if err == nil {
		err = e.replace(ctx, orderIDs, requests)
	}
	return collectResults(requests, err)
}

func (e *Executor) replace(ctx context.Context, orderIDs []int64, requests []core.OrderRequest) error {
	replacement := core.NewReplacement(orderIDs, requests)
	defer e.step(core.ReplacementEnd{Replacement: replacement})
	ctx, err := e.beginCall(ctx)
	if err != nil {
		return err
	}
	defer e.endCall()
	for i := range requests {
		e.normalize(ctx, &requests[i])
	}
	for i, id := range orderIDs {
		if id != 0 && requests[i].Progress().IsAlive() {
			e.readUnknownOrders(ctx, id)
			e.step(core.ReplacedOrder{Replacement: replacement, Index: i})
		}
	}
	entries := e.prepareEntries(ctx, requests, replacement, nil)
	e.admitRisk(ctx, dryRun, replacement, entries)

	cancel := &core.ReplacementCancel{Replacement: replacement}
	e.start(cancel)
	_ = e.cancel(ctx, &cancel.Cancellation) // the records are queued for retry
	replaced := cancel.FailUncanceled()

	e.sendExits(ctx, requests, nil)
	entries = slices.DeleteFunc(entries, func(r core.Request) bool { return !r.Progress().IsAlive() })
	e.admitRisk(ctx, sendRequests, nil, entries)
	// A cancelled order keeps its reservation until its last fills are known, which matters only near a cap.
	refused := slices.DeleteFunc(entries, func(r core.Request) bool { return r.Progress().IsAlive() })
	if len(refused) > 0 {
		for _, order := range replaced {
			e.lookUp(ctx, order)
		}
		e.admitRisk(ctx, sendRequests, nil, refused)
	}
	e.sendEntries(ctx, requests, nil)
	return nil
}

// Cancel cancels orders and triggers by their venue ids.
func (e *Executor) Cancel(ctx context.Context, reason string, orderIDs []int64) (core.CancelResult, error) {
	ctx, err := e.beginCall(ctx)
	if err != nil {
		return core.CancelResult{}, err
	}
	defer e.endCall()
	if maxCount := cmp.Or(e.info.Limits.MaxCancelBatch, maxCancelCount); len(orderIDs) > maxCount {
		err = bridle.Refuse(bridle.InvalidOrder, "one call cancels at most %d orders, not %d", maxCount, len(orderIDs))
	} else if len(reason) > bridle.MaxReasonLength {
		err = bridle.ValidateReason(reason)
	}
	if err != nil {
		return core.CancelResult{LogWarning: e.logUnsent(ctx, &core.UnsentRecord{Tool: decisionlog.CancelOrder, Reason: reason, Err: err})}, err
	}
	e.readUnknownOrders(ctx, orderIDs...)
	request := &core.CancelRequest{Reason: reason, IDs: orderIDs}
	e.start(request)
	logWarning := e.cancel(ctx, &request.Cancellation)
	for _, refusal := range request.Refusals {
		logWarning = errors.Join(logWarning, e.logUnsent(ctx, refusal))
	}
	canceledIDs, err := request.Result()
	return core.CancelResult{Canceled: canceledIDs, LogWarning: logWarning}, err
}

// readUnknownOrders reads the account if one of orderIDs is unknown.
func (e *Executor) readUnknownOrders(ctx context.Context, orderIDs ...int64) {
	if Query(e, func(v core.View) bool { return v.NeedsSnapshotFor(orderIDs) }) {
		e.reportError("reading the account", e.readAccount(ctx))
	}
}

// SetTrigger places a stop or a take-profit, and then cancels those that it replaces.
func (e *Executor) SetTrigger(ctx context.Context, request *core.TriggerRequest) (core.StopResult, error) {
	ctx, err := e.beginCall(ctx)
	if err != nil {
		return core.StopResult{}, err
	}
	defer e.endCall()
	e.submit(ctx, request)
	cleanup := &core.TriggerCleanup{Request: request}
	e.start(cleanup)
	_ = e.cancel(ctx, &cleanup.Cancellation) // it logs nothing
	return cleanup.Result(), request.Progress().Err()
}

// Evaluate returns the error that a trigger or a spend would end in. It sends, reserves and logs nothing.
func (e *Executor) Evaluate(ctx context.Context, request core.Request) error {
	if e.closed.Load() {
		return ErrClosed
	}
	e.normalize(ctx, request)
	e.admit(ctx, dryRun, request)
	return request.Progress().Err()
}

// Spend runs a host's own action under the halts and the spending caps.
func (e *Executor) Spend(ctx context.Context, request *core.SpendRequest) error {
	ctx, err := e.beginCall(ctx)
	if err != nil {
		return err
	}
	defer e.endCall()
	e.submit(ctx, request)
	e.reportError("writing the log", request.Progress().LogWarning())
	return request.Progress().Err()
}
