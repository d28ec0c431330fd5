package simulation

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"time"

	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/risk"
)

var (
	errStore = errors.New("injected store fault")
	errLog   = errors.New("injected log fault")
)

// store is the shared store as one process reaches it.
type store struct{ *process }

func (s store) injectFault(f fault) bool {
	if !s.checkCrashed() && !s.hasFault(storeDown) && !s.sim.injects(f) {
		return false
	}
	s.storeFaultAt = s.sim.now
	for _, c := range s.sim.calls {
		c.storeFailed = true
	}
	return true
}

func (s store) Durable() bool { return true }

func (s store) Load(ctx context.Context, after int64) ([]risk.Row, int64, error) {
	if s.injectFault(storeFails) {
		return nil, 0, errStore
	}
	return s.sim.store.Load(ctx, after)
}

func (s store) Commit(ctx context.Context, seen int64, rows []risk.Row, now time.Time) (int64, error) {
	if s.injectFault(storeFails) {
		return 0, errStore
	}
	version, err := s.sim.store.Commit(ctx, seen, rows, now)
	s.sim.digests.addCommit(rows)
	switch {
	case err != nil:
		s.sim.increment("store conflicts")
		return 0, err
	case s.injectFault(commitUnconfirmed):
		return 0, errStore
	}
	s.sim.currentCall().committed = true
	for i := range rows {
		s.recordStoredSwaps(&rows[i])
	}
	return version, nil
}

// log is the shared log as one process reaches it.
type log struct{ *process }

func (l log) Append(ctx context.Context, r *decisionlog.Record) error {
	// The gate calls Append on another goroutine, and would turn a panic into a log error.
	defer func() { l.sim.pendingPanic = cmp.Or(l.sim.pendingPanic, recover()) }()
	if l.checkCrashed() {
		return errLog
	}
	failed := l.hasFault(logDown) || l.sim.injects(logFails)
	l.sim.digests.addRecord(r)
	l.sim.checkRecord(l.process, r, failed)
	if failed {
		return errLog
	}
	err := l.sim.log.Append(ctx, r)
	l.checkCrashed() // the process may crash before it records the write
	return err
}

func (l log) Records(ctx context.Context, f decisionlog.Filter) iter.Seq2[decisionlog.Record, error] {
	if l.checkCrashed() || l.hasFault(logDown) {
		return func(yield func(decisionlog.Record, error) bool) { yield(decisionlog.Record{}, errLog) }
	}
	return l.sim.log.Records(ctx, f)
}
