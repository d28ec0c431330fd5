package executor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/internal/core"
	"github.com/bridle-go/bridle/risk/internal/orders"
	"github.com/bridle-go/bridle/risk/internal/position"
)

const (
	// MaxBatch is the maximum number of orders in one call.
	MaxBatch = 100
	// maxConcurrentSends bounds the actions of one batch that are in flight together.
	maxConcurrentSends = 32
	// maxCancelCount bounds one call on a venue that states no limit.
	maxCancelCount = 5000
)

// singleOrder is the memory of one call of Place, which a pool saves each order.
type singleOrder struct {
	orders   [1]core.OrderRequest
	requests [1]core.Request
}

var singleOrders = sync.Pool{New: func() any { return new(singleOrder) }}

// Place puts an order through the gate.
func (e *Executor) Place(ctx context.Context, order *bridle.Order) (core.Result, error) {
	single, _ := singleOrders.Get().(*singleOrder)
	defer func() {
		*single = singleOrder{}
		singleOrders.Put(single)
	}()
	single.orders[0].Init(order)
	if err := e.place(ctx, single.orders[:], single.requests[:0]); err != nil {
		return core.Result{}, err
	}
	result := single.orders[0].Result()
	return result, result.Err
}

// PlaceBatch places orders, each evaluated with the ones before it counted.
func (e *Executor) PlaceBatch(ctx context.Context, batch []bridle.Order) ([]core.Result, error) {
	requests, err := newOrderRequests(batch)
	if err == nil {
		err = e.place(ctx, requests, nil)
	}
	return collectResults(requests, err)
}

func newOrderRequests(batch []bridle.Order) ([]core.OrderRequest, error) {
	if len(batch) > MaxBatch {
		return nil, fmt.Errorf("risk: a batch takes at most %d orders, not %d", MaxBatch, len(batch))
	}
	requests := make([]core.OrderRequest, len(batch))
	for i := range batch {
		requests[i].Init(&batch[i])
	}
	return requests, nil
}

// collectResults gives every result callErr if that is not nil, and otherwise joins their own errors.
func collectResults(requests []core.OrderRequest, callErr error) ([]core.Result, error) {
	results := make([]core.Result, len(requests))
	var errs []error
	for i := range requests {
		result := requests[i].Result()
		if callErr != nil {
			result.Err = callErr
		} else if result.Err != nil {
			errs = append(errs, fmt.Errorf("order %d: %w", i, result.Err))
		}
		results[i] = result
	}
	return results, cmp.Or(callErr, errors.Join(errs...))
}

// Preview evaluates an order, and sends, reserves and logs nothing.
func (e *Executor) Preview(ctx context.Context, order *bridle.Order) (core.Result, error) {
	if e.closed.Load() {
		return core.Result{}, ErrClosed
	}
	requests := make([]core.OrderRequest, 1)
	requests[0].Init(order)
	e.normalize(ctx, &requests[0])
	e.admit(ctx, dryRun, e.prepareEntries(ctx, requests, nil, nil)...)
	e.step(core.PreviewEnd{Request: &requests[0]})
	result := requests[0].Result()
	return result, result.Err
}

// Resolve returns what has become of the order with clientID.
func (e *Executor) Resolve(ctx context.Context, clientID string) (core.Result, error) {
	if e.closed.Load() {
		return core.Result{}, ErrClosed
	}
	find := func(v core.View) *orders.Order { return v.OrderByClientID(clientID) }
	order := Query(e, find)
	if order == nil {
		if err := e.loadStore(ctx, storeTimeout); err != nil {
			return core.Result{}, fmt.Errorf("%w: reading the store: %w", bridle.ErrOutcomeUnknown, err)
		}
		order = Query(e, find)
	}
	if order == nil {
		return core.Result{}, fmt.Errorf("%w: none has the ClientID %q", core.ErrNoOrder, clientID)
	}
	e.lookUpForCaller(ctx, order)
	result := Query(e, func(v core.View) core.Result { return v.Result(order) })
	return result, result.Err
}

// place sends the exits before it starts on the entries. It may use buffer for lists of requests.
func (e *Executor) place(ctx context.Context, requests []core.OrderRequest, buffer []core.Request) error {
	ctx, err := e.beginCall(ctx)
	if err != nil {
		return err
	}
	defer e.endCall()
	for i := range requests {
		e.normalize(ctx, &requests[i])
	}
	e.sendExits(ctx, requests, buffer)
	e.admit(ctx, sendRequests, e.prepareEntries(ctx, requests, nil, buffer)...)
	e.sendEntries(ctx, requests, buffer)
	return nil
}

func (e *Executor) sendExits(ctx context.Context, requests []core.OrderRequest, exits []core.Request) {
	for i := range requests {
		if request := &requests[i]; request.IsExit() && request.Progress().IsAlive() {
			e.reserveExit(ctx, sendRequests, request)
			if request.Progress().IsReserved() {
				exits = append(exits, request)
			}
		}
	}
	if len(exits) > 0 {
		e.dispatch(ctx, exits...)
	}
}

// prepareEntries takes the entries through the stages that may do I/O, and appends those that are left to entries.
func (e *Executor) prepareEntries(ctx context.Context, requests []core.OrderRequest, replacement *core.Replacement, entries []core.Request) []core.Request {
	for i := range requests {
		request, p := &requests[i], requests[i].Progress()
		if request.IsExit() || !p.IsAlive() {
			continue
		}
		p.Fail(e.prepareEntry(ctx, request, requests[:i], replacement))
		p.EndPreparation()
		if p.IsAlive() {
			entries = append(entries, request)
		}
	}
	return entries
}

func (e *Executor) prepareEntry(ctx context.Context, request *core.OrderRequest, earlier []core.OrderRequest, replacement *core.Replacement) error {
	draft, results := request.Draft(), request.Progress().Stages()
	if err := ctx.Err(); err != nil {
		return err
	}
	if _, err := e.stages.ResolveToken(ctx, results, position.PerpetualToken(&e.info, draft.Order.Symbol), false); err != nil {
		return err
	}
	draft.SetCandles(e.newRuleReader(ctx))
	if err := draft.ApplyExitRules(e.stages.Config, e.venue.Now()); err != nil {
		return err
	}
	if draft.NeedsLeverage {
		if err := e.readLeverage(ctx, draft.Symbol); err != nil {
			return bridle.Refuse(bridle.StaleData, "the leverage of %s could not be read: %v", draft.Order.Symbol, err)
		}
	}
	if !draft.IsSized() {
		value, err := e.sizeEntry(ctx, request, earlier, replacement)
		if err != nil {
			return err
		}
		draft.SetValue(value)
	}
	return draft.ComputeSize()
}

// sendEntries sends the entries that were admitted, and completes every request. Those with no bracket share an action.
func (e *Executor) sendEntries(ctx context.Context, requests []core.OrderRequest, bracketed []core.Request) {
	var plain []core.Request
	for i := range requests {
		request, p := &requests[i], requests[i].Progress()
		if p.IsDone() || p.Repeated() != nil {
			continue
		}
		if p.IsReserved() && request.Draft().ChangesLeverage {
			e.setLeverage(ctx, request)
		}
		switch {
		case !p.IsReserved():
			e.complete(ctx, request)
		case request.Draft().HasBracket():
			bracketed = append(bracketed, request)
		default:
			plain = append(plain, request)
		}
	}
	e.dispatchAll(ctx, bracketed, plain)
	// A repeat may be of an order in this very batch, so it is answered last.
	for i := range requests {
		if !requests[i].Progress().IsDone() {
			e.complete(ctx, &requests[i])
		}
	}
}

// dispatchAll sends an action for each of separate and one for all of together, concurrently unless the venue is stepped.
func (e *Executor) dispatchAll(ctx context.Context, separate, together []core.Request) {
	actionCount := len(separate) + min(len(together), 1)
	requestsOf := func(index int) []core.Request {
		if index < len(separate) {
			return separate[index : index+1]
		}
		return together
	}
	if e.info.Stepped || actionCount <= 1 {
		for i := range actionCount {
			e.dispatch(ctx, requestsOf(i)...)
		}
		return
	}
	var group errgroup.Group
	group.SetLimit(maxConcurrentSends)
	for i := range actionCount {
		requests := requestsOf(i)
		group.Go(func() error { e.dispatch(ctx, requests...); return nil })
	}
	_ = group.Wait() // each request has its own error
}

func (e *Executor) setLeverage(ctx context.Context, request *core.OrderRequest) {
	draft := request.Draft()
	// An earlier order of the batch may have set it.
	if Query(e, func(v core.View) bridle.Leverage { return v.Leverage(draft.Symbol) }) != draft.Leverage {
		e.step(core.LeverageReply{Request: request, Err: e.venue.SetLeverage(ctx, draft.Order.Symbol, draft.Leverage)})
	}
}
