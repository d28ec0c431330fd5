package executor

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/risk/internal/core"
)

// heartbeat is how often a background task looks for work.
const heartbeat = 250 * time.Millisecond

// scheduler runs the background tasks. On a stepped venue they run in turn inside each step.
// Otherwise each has a goroutine, so that one that hangs delays no other.
type scheduler struct {
	ctx    context.Context
	cancel context.CancelFunc
	group  sync.WaitGroup
	// isReady is true once the gate is open, and isRunningInline while a step's tasks run.
	isReady, isRunningInline atomic.Bool

	reconcile, read, replicate chan struct{}
}

func (s *scheduler) init(ctx context.Context) {
	s.ctx, s.cancel = context.WithCancel(bridle.WithReserve(decisionlog.WithTrace(context.WithoutCancel(ctx), ""), true))
	s.reconcile, s.read, s.replicate = make(chan struct{}, 1), make(chan struct{}, 1), make(chan struct{}, 1)
}

func (s *scheduler) stop() {
	s.isReady.Store(false)
	s.cancel()
	s.group.Wait()
}

func (s *scheduler) wake(effects *core.Effects) {
	if effects.Reconcile {
		signal(s.reconcile)
	}
	if effects.Read {
		signal(s.read)
	}
	if effects.Replicate {
		signal(s.replicate)
	}
}

func signal(wakeup chan struct{}) {
	select {
	case wakeup <- struct{}{}:
	default:
	}
}

func (s *scheduler) repeat(task func(context.Context), wakeup <-chan struct{}) {
	ticker := time.NewTicker(heartbeat)
	defer ticker.Stop()
	for s.ctx.Err() == nil {
		task(s.ctx)
		select {
		case <-ticker.C:
		case <-wakeup:
		case <-s.ctx.Done():
		}
	}
}

func (e *Executor) startBackgroundTasks() {
	s := &e.scheduler
	s.isReady.Store(true)
	if e.info.Stepped {
		e.runInline(true)
		return
	}
	s.group.Go(func() { s.repeat(e.reconcileSymbols, s.reconcile) })
	s.group.Go(func() { s.repeat(e.readDueAccount, s.read) })
	s.group.Go(func() { s.repeat(e.readDueReferences, nil) })
	s.group.Go(func() { s.repeat(e.flushOutbox, nil) })
	s.group.Go(func() { s.repeat(e.readVenueHealth, nil) })
	s.group.Go(func() { s.repeat(func(context.Context) { _, _ = e.CheckHealth() }, nil) }) // for its alerts
	s.group.Go(func() { s.repeat(e.watchGroups, nil) })
	if e.store != nil {
		s.group.Go(func() { s.repeat(e.replicate, s.replicate) })
	}
	if e.config.Swaps != nil {
		s.group.Go(func() { s.repeat(e.sellForHalts, nil) })
	}
	if len(e.config.ExitRules) > 0 {
		e.watchExitRules(e)
	}
}

func (e *Executor) handleEvent(input *core.VenueEvent, event bridle.Event) {
	if _, isTick := event.(bridle.TickEvent); !isTick {
		e.mutate(func(m *core.Machine, now time.Time) {
			*input = core.VenueEvent{Event: event}
			m.Step(input, now)
		})
	} else if e.info.Stepped {
		e.runInline(true)
	}
}

// runInline runs every task that is due, in an order that lets each build on the last. The reads run only at a tick.
func (e *Executor) runInline(isTick bool) {
	s := &e.scheduler
	if !s.isReady.Load() {
		return
	}
	isIdle := e.step(core.Tick{}).Idle
	if isIdle && (!isTick || e.isStoreUnchanged(s.ctx)) {
		return
	}
	if !s.isRunningInline.CompareAndSwap(false, true) {
		return
	}
	defer s.isRunningInline.Store(false)
	if isTick {
		e.replicate(s.ctx)
		e.readDueAccount(s.ctx)
		e.readDueReferences(s.ctx)
		e.runAllExitRules(s.ctx)
	}
	e.watchGroups(s.ctx)
	e.reconcileSymbols(s.ctx)
	e.sellForHalts(s.ctx)
	e.flushOutbox(s.ctx)
	e.commitIfDue(s.ctx)
}
