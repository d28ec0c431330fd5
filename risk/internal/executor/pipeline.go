package executor

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/internal/amount"
	"github.com/bridle-go/bridle/risk/internal/audit"
	"github.com/bridle-go/bridle/risk/internal/clock"
	"github.com/bridle-go/bridle/risk/internal/core"
	"github.com/bridle-go/bridle/risk/internal/orders"
	"github.com/bridle-go/bridle/risk/internal/pretrade"
	"github.com/bridle-go/bridle/risk/internal/replication"
)

// admissionMode says whether requests are to be sent, or only evaluated.
type admissionMode int

const (
	sendRequests admissionMode = iota
	dryRun
)

// maxConflicts bounds how often a request is evaluated again because other gates committed first.
const maxConflicts = 200

// submit takes requests that share one action through the whole pipeline.
func (e *Executor) submit(ctx context.Context, requests ...core.Request) {
	for _, request := range requests {
		e.normalize(ctx, request)
	}
	e.admit(ctx, sendRequests, requests...)
	e.dispatch(ctx, requests...)
}

// normalize resolves request against the state, reading first whatever that needs.
func (e *Executor) normalize(ctx context.Context, request core.Request) {
	for {
		var need core.Prerequisite
		e.mutate(func(m *core.Machine, now time.Time) { need = m.Normalize(request, now) })
		if need == (core.Prerequisite{}) {
			return
		}
		if need.Snapshot {
			e.tryReadAccount(ctx)
		}
		if need.Mark {
			e.refreshMark(ctx, need.Symbol)
		}
		if need.Store {
			e.tryLoadStore(ctx)
		}
		if need.Refresh {
			e.refresh(ctx)
		}
		if need.Fills {
			e.waitWhile(ctx, clock.MaxReadLag, func(v core.View) bool { return !v.ShowsFills(need.Symbol) })
		}
	}
}

// admit checks and reserves the requests that are alive. An exit waits for no lock, stage or store.
func (e *Executor) admit(ctx context.Context, mode admissionMode, requests ...core.Request) {
	riskCount := 0
	for _, request := range requests {
		p := request.Progress()
		if p.IsAlive() && !p.AddsRisk() {
			e.reserveExit(ctx, mode, request)
		}
		riskCount += amount.CountIf(p.IsAlive() && p.AddsRisk())
	}
	if riskCount < len(requests) && riskCount > 0 {
		requests = slices.DeleteFunc(slices.Clone(requests), func(r core.Request) bool { return !r.Progress().IsAlive() || !r.Progress().AddsRisk() })
	}
	if riskCount > 0 {
		e.admitRisk(ctx, mode, nil, requests)
	}
}

func (e *Executor) reserve(request core.Request, keep bool) {
	e.mutate(func(m *core.Machine, now time.Time) { m.Reserve(request, keep, now) })
}

func (e *Executor) reserveExit(ctx context.Context, mode admissionMode, request core.Request) {
	for {
		before := e.storePosition()
		e.reserve(request, mode == sendRequests)
		if !request.Progress().PrefersCommit() {
			return
		}
		commitCtx, cancel := context.WithTimeout(ctx, bestEffortStoreTimeout)
		err := e.commit(commitCtx, core.CommitOptions{Reservations: core.ReservedOrders([]core.Request{request}), Epoch: before.Epoch})
		cancel()
		if !errors.Is(err, replication.ErrConflict) {
			return
		}
		e.step(core.Withdrawal{Requests: []core.Request{request}})
	}
}

// admitRisk evaluates requests in order, and stores the reservations of those that pass. It commits only if no
// other gate has added risk since, and evaluates them again otherwise. The orders of replacement, if any, do not count.
func (e *Executor) admitRisk(ctx context.Context, mode admissionMode, replacement *core.Replacement, requests []core.Request) {
	if len(requests) == 0 {
		return
	}
	for attempt := 0; ; attempt++ {
		if err := e.acquireAdmission(ctx); err != nil {
			restartAll(requests)
			failAll(requests, err)
			return
		}
		err := e.attemptAdmission(ctx, mode, replacement, requests, attempt)
		if errors.Is(err, replication.ErrConflict) && attempt < maxConflicts {
			if attempt > 2 && !e.info.Stepped {
				sleep(ctx, rand.N(time.Duration(attempt)*time.Millisecond))
			}
			continue
		}
		if err != nil {
			failAll(requests, cmp.Or(ctx.Err(), error(bridle.Refuse(bridle.StoreUnavailable, "new risk must be stored before it is taken: %v", err))))
		}
		if mode == sendRequests {
			e.latchHalts(ctx, requests)
		}
		return
	}
}

// attemptAdmission is called with the admission lock held, and releases it. After an error nothing is reserved.
func (e *Executor) attemptAdmission(ctx context.Context, mode admissionMode, replacement *core.Replacement, requests []core.Request, attempt int) error {
	isLocked := true
	defer func() {
		if isLocked {
			e.admission.Release(1)
		}
	}()
	if replacement != nil {
		e.step(core.ReplacementDryRun{Replacement: replacement, Active: true})
		defer e.step(core.ReplacementDryRun{Replacement: replacement})
	}
	hadMembers := e.group.memberCount.Load() > 0
	before := e.evaluateAll(mode, requests)
	if e.canCommitInGroup(mode, requests) {
		isLocked = false
		return e.commitInGroup(ctx, requests, before.Epoch)
	}
	if hadMembers { // the verdicts counted reservations that may yet be withdrawn
		e.step(core.Withdrawal{Requests: requests})
		if err := e.group.waitUntilEmpty(ctx); err != nil {
			restartAll(requests)
			return err
		}
		before = e.evaluateAll(mode, requests)
	}
	err := e.confirmWithStore(ctx, mode, requests, before, attempt)
	e.withdrawOnError(mode, requests, err)
	return err
}

// evaluateAll returns the store's position before the first evaluation.
func (e *Executor) evaluateAll(mode admissionMode, requests []core.Request) core.StorePosition {
	before := e.storePosition()
	for i, request := range requests {
		keep := mode == sendRequests || i < len(requests)-1
		e.evaluate(request, keep)
		isResized := e.refit(request)
		if isResized {
			e.evaluate(request, keep)
		}
	}
	return before
}

// withdrawOnError releases the reservations of a dry run, and those whose commit ended in err.
func (e *Executor) withdrawOnError(mode admissionMode, requests []core.Request, err error) {
	if err != nil || mode == dryRun {
		e.step(core.Withdrawal{Requests: requests, MaybeStored: err != nil && !errors.Is(err, replication.ErrConflict) && mode == sendRequests})
	}
}

// restartAll discards the verdicts of an attempt that was withdrawn.
func restartAll(requests []core.Request) {
	for _, request := range requests {
		request.Progress().Restart()
	}
}

func (e *Executor) acquireAdmission(ctx context.Context) error {
	timeout := e.config.Limits().StaleAfter
	if err := acquire(ctx, e.admission, timeout); err != nil {
		if ctx.Err() != nil {
			return err
		}
		return bridle.Refuse(bridle.CheckFailed, "an earlier entry has been in the checks for over %s", timeout)
	}
	if e.closed.Load() { // no background task would protect the position
		e.admission.Release(1)
		return ErrClosed
	}
	return nil
}

func failAll(requests []core.Request, err error) {
	for _, request := range requests {
		request.Progress().Fail(err)
	}
}

// proposer is a request that the host's checks see.
type proposer interface {
	Proposal(*pretrade.StageRunner) *bridle.Proposal
	ApplyChecks(*pretrade.StageRunner, *bridle.Proposal, *bridle.Refusal)
}

// evaluate runs the host's checks, and then the limits on the request as the checks leave it.
func (e *Executor) evaluate(request core.Request, keep bool) {
	p := request.Progress()
	p.Restart()
	if checked, hasChecks := request.(proposer); hasChecks {
		stages := e.stages
		if !stages.HasChecks() {
			stages = e.root.stages
		}
		if proposal := checked.Proposal(stages); proposal != nil {
			checked.ApplyChecks(e.stages, proposal, e.runChecks(p, proposal))
		}
	}
	e.reserve(request, keep)
}

// describe completes proposal with the account, and returns its exposures, which are appended to buffer.
func (e *Executor) describe(proposal *bridle.Proposal, buffer []bridle.Exposure) []bridle.Exposure {
	proposal.Activity = activity{e}
	return Query(e, func(v core.View) []bridle.Exposure {
		v.Describe(proposal, buffer)
		return proposal.Account.Exposures
	})
}

// confirmWithStore commits the reservations. If there are none, it returns ErrConflict if the verdicts may be out of date.
func (e *Executor) confirmWithStore(ctx context.Context, mode admissionMode, requests []core.Request, before core.StorePosition, attempt int) error {
	if e.store == nil {
		return nil
	}
	if mode == sendRequests && slices.ContainsFunc(requests, func(r core.Request) bool { return r.Progress().IsReserved() }) {
		return e.commit(ctx, core.CommitOptions{Reservations: core.ReservedOrders(requests), Epoch: before.Epoch})
	}
	if err := e.loadStore(ctx, storeTimeout); err != nil {
		return err
	}
	// Another gate may have freed room, or taken it, since the store was last read.
	// Its fill can also come before its row, and look like a position with no stop.
	lacksStop := slices.ContainsFunc(requests, func(r core.Request) bool { return errors.Is(r.Progress().Err(), bridle.NoStopLoss) })
	if (attempt == 0 || lacksStop && attempt < maxConflicts) && e.storePosition().Version != before.Version {
		return replication.ErrConflict
	}
	return nil
}

// latchHalts latches and stores the halts that refused requests.
func (e *Executor) latchHalts(ctx context.Context, requests []core.Request) {
	for _, request := range requests {
		refusal, isRefused := errors.AsType[*bridle.Refusal](request.Progress().Err())
		if !isRefused || !refusal.Halt && refusal.Code != bridle.HaltedDailyLoss {
			continue
		}
		e.step(core.LossCheck{Refusal: refusal, IsOwn: request.Progress().IsRefusedByOwnCheck()})
		if Query(e, core.View.Freshness).HasUnstoredHalt {
			e.reportError("storing a halt", e.commit(ctx, core.CommitOptions{}))
		}
	}
}

// dispatch authorizes the reserved requests and sends them together. It completes and logs every request.
func (e *Executor) dispatch(ctx context.Context, requests ...core.Request) {
	var dispatch core.Dispatch
	e.mutate(func(m *core.Machine, now time.Time) { dispatch = m.Authorize(requests, now) })
	if !dispatch.IsEmpty() {
		e.send(ctx, &dispatch)
	}
	for _, request := range requests {
		e.complete(ctx, request)
	}
}

// send is the only call that places anything. If the reply is lost it asks the venue once, and never sends again.
func (e *Executor) send(ctx context.Context, dispatch *core.Dispatch) {
	if dispatch.AllowsReserve || dispatch.ForbidsReserve {
		ctx = bridle.WithReserve(ctx, dispatch.AllowsReserve)
	}
	var states []bridle.OrderState
	var fill bridle.SwapFill
	var err error
	switch {
	case dispatch.Swap != nil:
		fill, err = e.config.Swaps.Swap(ctx, *dispatch.Swap)
	case dispatch.Spend != nil:
		err = pretrade.RecoverPanic(func() error { return dispatch.Spend(ctx) })
	default:
		startedAt := time.Now()
		states, err = e.venue.Send(ctx, dispatch.Action)
		e.latencies.send.observeSince(startedAt)
	}
	reply := &core.Reply{Dispatch: *dispatch, States: states, Fill: fill, Err: err}
	e.step(reply)
	if len(reply.Unknown) > 0 {
		lookupCtx, cancel := e.withTimeout(ctx, clock.EventTimeout)
		defer cancel()
		for i := 0; i < len(reply.Unknown) && lookupCtx.Err() == nil; i++ {
			e.lookUp(lookupCtx, reply.Unknown[i])
		}
	}
	if dispatch.Swap != nil {
		e.readAfterSwap(ctx)
	}
}

// complete gives request its result, and logs it unless it repeats an earlier order.
func (e *Executor) complete(ctx context.Context, request core.Request) {
	p := request.Progress()
	if order := p.Repeated(); order != nil {
		e.lookUpForCaller(ctx, order)
	}
	var entry audit.Entry
	e.mutate(func(m *core.Machine, now time.Time) { entry = m.Complete(request, now) })
	p.SetLogWarning(e.writeEntry(ctx, entry))
}

// lookUpForCaller is lookUp for a caller, who may be asking in a loop.
func (e *Executor) lookUpForCaller(ctx context.Context, order *orders.Order) {
	if e.info.Live {
		e.waitWhile(ctx, clock.RetryInterval, func(v core.View) bool { return v.WasJustLookedUp(order) })
	}
	e.lookUp(ctx, order)
}

// lookUp asks the venue about order, if its outcome is unknown.
func (e *Executor) lookUp(ctx context.Context, order *orders.Order) {
	lookup := &core.Lookup{Order: order}
	e.start(lookup)
	switch {
	case lookup.Swap != nil:
		ctx, cancel := e.withTimeout(ctx, clock.EventTimeout) // the account's reads wait for it
		defer cancel()
		fill, err := e.config.Swaps.LookupSwap(ctx, *lookup.Swap)
		e.step(core.LookupReply{Order: order, Fill: fill, Err: err})
	case lookup.Ref != bridle.Ref{}:
		state, err := e.venue.Lookup(ctx, lookup.Ref, lookup.Expires)
		e.step(core.LookupReply{Order: order, State: state, Err: err})
	}
}

// cancel sends cancellation and logs each of its orders. It returns the log's warning.
func (e *Executor) cancel(ctx context.Context, cancellation *core.Cancellation) (logWarning error) {
	if cancellation.IsEmpty() {
		return nil
	}
	e.start(cancellation)
	errs, err := e.venue.Cancel(ctx, cancellation.Orders)
	e.step(core.CancelReply{Cancellation: cancellation, Errs: errs, Err: err})
	for _, entry := range cancellation.Entries {
		logWarning = cmp.Or(e.writeEntry(ctx, entry), logWarning)
	}
	return logWarning
}
