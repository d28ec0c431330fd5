package risk

import (
	"context"
	"time"

	"github.com/bridle-go/bridle/risk/internal/replication"
)

// Store is where gates on one account keep their holds, halts, kill switch and
// counters. It is a map of rows with a version that every commit raises. A gate
// checks an entry against what it has read and commits the hold only if nothing
// has been written since, which makes the two one step across processes.
//
// Package risk/sqlstore implements it. Implementations are safe for concurrent use.
type Store interface {
	// Load returns the rows written after version after, oldest first, and the
	// store's version, from one consistent view. A row that has been overwritten,
	// or has expired, may be left out or not. An empty store is at version 0.
	Load(ctx context.Context, after int64) (rows []Row, version int64, err error)
	// Commit writes all of rows or none, and returns the new version. It returns
	// [ErrConflict] unless the store is still at version seen. After any other
	// error the rows may or may not have been written. Now is the time on the
	// venue's clock, by which rows expire. There is always at least one row.
	Commit(ctx context.Context, seen int64, rows []Row, now time.Time) (version int64, err error)
	// Durable reports whether a commit outlives a crash of the machine.
	Durable() bool
}

// Row is one item of a [Store]. It replaces any earlier row with its Key.
type Row struct {
	Key string
	// Value is a JSON object.
	Value []byte
	// Expires is when the store may forget the row. Zero means never.
	Expires time.Time
}

// ErrConflict is returned by [Store.Commit] when another gate has committed first.
var ErrConflict = replication.ErrConflict

// ErrStoreRolledBack is wrapped by the error of [Store.Load] or [Store.Commit] when a
// commit up to the given version has been lost, as in a database failover. Loading from
// version 0 must still work. The gate then writes its lost rows again, and refuses
// entries until it has reconciled with the venue.
var ErrStoreRolledBack = replication.ErrStoreRolledBack

// storeAdapter converts rows between a [Store] and package replication.
type storeAdapter struct{ store Store }

// adaptStore returns nil for a nil store.
func adaptStore(store Store) replication.Store {
	if store == nil {
		return nil
	}
	return storeAdapter{store}
}

func (a storeAdapter) Load(ctx context.Context, after int64) ([]replication.Row, int64, error) {
	rows, version, err := a.store.Load(ctx, after)
	converted := make([]replication.Row, len(rows))
	for i, row := range rows {
		converted[i] = replication.Row(row)
	}
	return converted, version, err
}

func (a storeAdapter) Commit(ctx context.Context, seen int64, rows []replication.Row, now time.Time) (int64, error) {
	converted := make([]Row, len(rows))
	for i, row := range rows {
		converted[i] = Row(row)
	}
	return a.store.Commit(ctx, seen, converted, now)
}
