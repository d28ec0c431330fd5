package risk

import (
	"context"
	"slices"
	"sort"
	"sync"
	"time"

	"github.com/bridle-go/bridle/risk/internal/replication"
)

// NewMemoryStore returns a store that lasts as long as the process, for gates on
// paper and in tests that share an account or are opened again.
func NewMemoryStore() Store { return &memoryStore{} }

type memoryStore struct {
	mu sync.Mutex
	// journal has every write in order. Version is that of the latest.
	journal []versionedRow
	version int64
	// compactAt is the length at which dead rows are dropped.
	compactAt int
}

type versionedRow struct {
	Row
	version int64
}

func (m *memoryStore) Durable() bool { return false }

func (m *memoryStore) Load(_ context.Context, after int64) (rows []Row, version int64, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, r := range m.journal[sort.Search(len(m.journal), func(i int) bool { return m.journal[i].version > after }):] {
		rows = append(rows, r.Row)
	}
	return rows, m.version, nil
}

func (m *memoryStore) Commit(_ context.Context, seen int64, rows []Row, now time.Time) (int64, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if seen != m.version {
		return 0, ErrConflict
	}
	m.version++
	for _, r := range rows {
		r.Value = slices.Clone(r.Value)
		m.journal = append(m.journal, versionedRow{r, m.version})
	}
	if len(m.journal) > m.compactAt {
		m.journal = slices.DeleteFunc(replication.LatestRows(m.journal, func(r *versionedRow) string { return r.Key }), func(r versionedRow) bool {
			return !r.Expires.IsZero() && r.Expires.Before(now)
		})
		m.compactAt = 2*len(m.journal) + 64
	}
	return m.version, nil
}
