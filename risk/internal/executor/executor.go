package executor

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/internal/candles"
	"github.com/bridle-go/bridle/risk/internal/config"
	"github.com/bridle-go/bridle/risk/internal/core"
	"github.com/bridle-go/bridle/risk/internal/pretrade"
	"github.com/bridle-go/bridle/risk/internal/replication"
	"github.com/bridle-go/bridle/risk/internal/sizer"
)

// ErrClosed is returned by every call after [Executor.Close].
var ErrClosed = errors.New("risk: the gate is closed")

// Executor is a running gate. It is safe for concurrent use.
type Executor struct {
	*gate
	// machine is guarded by mu.
	machine *core.Machine
	stages  *pretrade.StageRunner
	// ruleCandles is nil unless an exit rule reads candles.
	sizer, ruleCandles *sizer.Stage
	// targetLocks maps a symbol to the *semaphore.Weighted that lets one call at a time trade toward a target in it.
	targetLocks *sync.Map
}

// gate is what the executors of all scopes share.
type gate struct {
	// root is the default scope's executor, which also runs the background tasks.
	root   *Executor
	venue  bridle.Venue
	info   bridle.VenueInfo
	config *config.Config
	// store is nil if the gate has none.
	store     replication.Store
	log       logWriter
	candles   *candles.Feed
	logger    *eventLogger
	latencies *latencies

	// admission lets one call at a time through the checks and into group. It guards exposures.
	admission *semaphore.Weighted
	exposures []bridle.Exposure
	group     commitGroup
	// storeAccess lets one call at a time use the store. It guards lane.
	storeAccess *semaphore.Weighted
	lane        int

	// mu guards what follows. It is never held during I/O or a host's code.
	mu sync.Mutex
	// inlineStrategies are those whose exit rules run at each step of a stepped venue.
	inlineStrategies []*Executor
	subscribers      []subscriber
	// changed, if not nil, is closed at the next change of state.
	changed chan struct{}

	// reconfiguration lets one change of the limits at a time replace stopWatch.
	reconfiguration *semaphore.Weighted
	stopWatch       atomic.Pointer[func()]
	scheduler       scheduler
	callCount       atomic.Int32
	closed          atomic.Bool
	// runningSales has the purchases that a goroutine is selling.
	runningSales sync.Map
}

// Venue returns the venue, for its clock and its market data.
func (e *Executor) Venue() bridle.Venue { return e.venue }

// CanSwap reports whether the gate has a swap venue.
func (e *Executor) CanSwap() bool { return e.config.Swaps != nil }

// mutate is the only way to change the machine. It then carries out the effects, and returns them.
func (e *Executor) mutate(change func(m *core.Machine, now time.Time)) core.Effects {
	now := e.venue.Now()
	e.mu.Lock()
	defer e.mu.Unlock()
	change(e.machine, now)
	effects := e.machine.Ready(now)
	for i := range effects.Events {
		e.publish(&effects.Events[i])
	}
	e.scheduler.wake(&effects)
	if e.changed != nil {
		close(e.changed)
		e.changed = nil
	}
	return effects
}

func (e *Executor) step(input core.Input) core.Effects {
	return e.mutate(func(m *core.Machine, now time.Time) { m.Step(input, now) })
}

func (e *Executor) start(task core.Task) {
	e.mutate(func(m *core.Machine, now time.Time) { m.Start(task, now) })
}

// Query returns what read finds in e's state.
func Query[T any](e *Executor, read func(core.View) T) T {
	now := e.venue.Now()
	e.mu.Lock()
	defer e.mu.Unlock()
	return read(e.machine.View(now))
}

// waitWhile waits until isPending is false, for timeout at most. It is evaluated after each change of
// state, which background tasks cause at every heartbeat. On a stepped venue waiting would change nothing.
func (e *Executor) waitWhile(ctx context.Context, timeout time.Duration, isPending func(core.View) bool) {
	if e.info.Stepped {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for {
		changed := Query(e, func(v core.View) <-chan struct{} {
			if !isPending(v) {
				return nil
			}
			if e.changed == nil {
				e.changed = make(chan struct{})
			}
			return e.changed
		})
		if changed == nil {
			return
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

// withTimeout bounds a read that an exit or a repair waits for, but can do without. A stepped venue has no real time.
func (e *Executor) withTimeout(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	if e.info.Stepped {
		return ctx, func() {}
	}
	return context.WithTimeout(ctx, timeout)
}

// reportError emits a background error, unless err is nil.
func (e *Executor) reportError(activity string, err error) {
	if err != nil && !e.closed.Load() {
		e.step(core.BackgroundError{Activity: activity, Err: err})
	}
}

// beginCall starts a call that [Executor.Close] waits for, and that must end with endCall.
// The context that it returns cannot spend the requests kept for stop repair and flattening.
func (e *Executor) beginCall(ctx context.Context) (context.Context, error) {
	if e.closed.Load() {
		return ctx, ErrClosed
	}
	e.callCount.Add(1)
	return bridle.WithReserve(ctx, false), nil
}

func (e *Executor) endCall() {
	e.callCount.Add(-1)
	if e.info.Stepped {
		e.root.runInline(false)
	} else if e.closed.Load() {
		e.step(core.Tick{}) // Close may be waiting
	}
}

// forEach calls do for every item and waits for all: concurrently, unless the venue is stepped.
func forEach[T any](e *Executor, items []T, do func(T)) {
	var group sync.WaitGroup
	for _, item := range items {
		if e.info.Stepped {
			do(item)
		} else {
			group.Go(func() { do(item) })
		}
	}
	group.Wait()
}

// acquire takes lock, and waits for timeout at most.
func acquire(ctx context.Context, lock *semaphore.Weighted, timeout time.Duration) error {
	if lock.TryAcquire(1) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return lock.Acquire(ctx, 1)
}

// sleep returns after duration, or when ctx ends.
func sleep(ctx context.Context, duration time.Duration) {
	select {
	case <-time.After(duration):
	case <-ctx.Done():
	}
}
