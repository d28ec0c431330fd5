package replication

import (
	"context"
	"errors"
	"time"
)

// Store and Row are as in package risk, which documents the contract.
type (
	// Store is a versioned map of rows.
	Store interface {
		Load(ctx context.Context, after int64) (rows []Row, version int64, err error)
		Commit(ctx context.Context, seen int64, rows []Row, now time.Time) (version int64, err error)
	}
	// Row is one item of a [Store].
	Row struct {
		Key     string
		Value   []byte
		Expires time.Time
	}
)

// Errors of a store, which package risk exports.
var (
	ErrConflict        = errors.New("risk: the store has changed")
	ErrStoreRolledBack = errors.New("risk: the store has lost commits, as after a failover or a restore from backup")
)
