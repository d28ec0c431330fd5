package executor

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/bridle-go/bridle/risk/internal/replication"
)

// LatencyBounds are the inclusive upper bounds of a [Histogram]'s buckets. One more bucket has no bound.
var LatencyBounds = [...]time.Duration{
	100 * time.Microsecond, time.Millisecond, 5 * time.Millisecond, 25 * time.Millisecond, 100 * time.Millisecond,
	250 * time.Millisecond, 500 * time.Millisecond, time.Second, 2500 * time.Millisecond, 10 * time.Second,
}

// Histogram counts durations. It is safe for concurrent use.
type Histogram struct {
	Counts [len(LatencyBounds) + 1]atomic.Uint64
	// Sum is in nanoseconds.
	Sum atomic.Int64
}

func (h *Histogram) observeSince(startedAt time.Time) {
	elapsed := time.Since(startedAt)
	bucket, _ := slices.BinarySearch(LatencyBounds[:], elapsed)
	h.Counts[bucket].Add(1)
	h.Sum.Add(int64(elapsed))
}

// latencies has the real time that each kind of I/O took.
type latencies struct {
	send, snapshot, storeCommit Histogram
	// storeCallStartedAt is nil unless a call of the store is under way.
	storeCallStartedAt atomic.Pointer[time.Time]
}

// Latencies returns the histograms by operation.
func (e *Executor) Latencies() map[string]*Histogram {
	l := e.latencies
	return map[string]*Histogram{"send": &l.send, "snapshot": &l.snapshot, "store_commit": &l.storeCommit}
}

// timedStore times the calls of a store, which do not overlap.
type timedStore struct {
	replication.Store
	latencies *latencies
}

func (s timedStore) Load(ctx context.Context, after int64) ([]replication.Row, int64, error) {
	s.latencies.storeCallStartedAt.Store(new(time.Now()))
	defer s.latencies.storeCallStartedAt.Store(nil)
	return s.Store.Load(ctx, after)
}

func (s timedStore) Commit(ctx context.Context, version int64, rows []replication.Row, now time.Time) (int64, error) {
	startedAt := time.Now()
	s.latencies.storeCallStartedAt.Store(&startedAt)
	defer s.latencies.storeCallStartedAt.Store(nil)
	defer s.latencies.storeCommit.observeSince(startedAt)
	return s.Store.Commit(ctx, version, rows, now)
}
