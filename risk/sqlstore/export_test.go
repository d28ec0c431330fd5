package sqlstore

import (
	"context"
	"database/sql"
	"time"
)

// Writer returns the connections that commit, to read or change their settings.
func (s *Store) Writer() *sql.DB { return s.writer }

// Prune prunes at once, due or not.
func (s *Store) Prune(ctx context.Context, now time.Time) error {
	plan, err := s.planPrune(ctx)
	if err != nil {
		return err
	}
	return s.prune(ctx, plan, now)
}

// StartPrune plans a prune, and returns the function that executes it.
func (s *Store) StartPrune(ctx context.Context, now time.Time) (finish func() error, err error) {
	plan, err := s.planPrune(ctx)
	return func() error { return s.prune(ctx, plan, now) }, err
}
