package executor

import (
	"context"
	"testing"
	"time"

	"github.com/bridle-go/bridle/risk/internal/replication"
)

type instantStore struct{ replication.Store }

func (instantStore) Commit(context.Context, int64, []replication.Row, time.Time) (int64, error) {
	return 0, nil
}

// BenchmarkMetricsTimeOrder is the timing of one order's commit and send.
func BenchmarkMetricsTimeOrder(b *testing.B) {
	store := timedStore{instantStore{}, &latencies{}}
	for b.Loop() {
		_, _ = store.Commit(b.Context(), 0, nil, time.Time{})
		store.latencies.send.observeSince(time.Now())
	}
}
