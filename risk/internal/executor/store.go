package executor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/internal/core"
	"github.com/bridle-go/bridle/risk/internal/replication"
)

const (
	// storeTimeout is how long a call waits for access to the store.
	storeTimeout = 10 * time.Second
	// bestEffortStoreTimeout is for a call that must not depend on the store.
	bestEffortStoreTimeout = 200 * time.Millisecond
)

// joinStore reads the store, and makes the gate a member.
func (e *Executor) joinStore(ctx context.Context, seed []any) error {
	if e.store == nil {
		return nil
	}
	err := e.loadStore(ctx, storeTimeout)
	for err == nil {
		join := &core.Join{Seed: seed}
		e.start(join)
		if join.Err != nil {
			err = join.Err
			break
		}
		err = e.commit(ctx, core.CommitOptions{Joining: true})
		if !errors.Is(err, replication.ErrConflict) {
			break
		}
		err = nil
	}
	if err != nil {
		e.step(core.JoinFailure{})
		return fmt.Errorf("risk: opening the store: %w", err)
	}
	return nil
}

func (e *Executor) leaveStore(ctx context.Context) error {
	if !Query(e, core.View.IsMember) {
		return nil
	}
	if err := e.commit(ctx, core.CommitOptions{Leaving: true}); err != nil {
		return fmt.Errorf("risk: saving to the store: %w", err)
	}
	return nil
}

func (e *Executor) storePosition() core.StorePosition {
	if e.store == nil {
		return core.StorePosition{}
	}
	return Query(e, core.View.StorePosition)
}

// isStoreUnchanged reports whether the gate has read every commit.
func (e *Executor) isStoreUnchanged(ctx context.Context) bool {
	if e.store == nil {
		return true
	}
	known := e.storePosition().Version
	_, version, err := e.store.Load(ctx, known)
	return err == nil && version == known
}

// replicate reads the other gates' rows, and writes this gate's.
func (e *Executor) replicate(ctx context.Context) {
	err := e.loadStore(ctx, storeTimeout)
	e.reportError("reading the store", err)
	if err == nil {
		e.commitIfDue(ctx)
	}
}

func (e *Executor) commitIfDue(ctx context.Context) {
	e.reportError("writing the store", e.commit(ctx, core.CommitOptions{}))
}

// tryLoadStore reads the store if it answers at once.
func (e *Executor) tryLoadStore(ctx context.Context) {
	if e.store == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, bestEffortStoreTimeout)
	defer cancel()
	_ = e.loadStore(ctx, bestEffortStoreTimeout) // replicate reports a store that fails
}

func (e *Executor) loadStore(ctx context.Context, accessTimeout time.Duration) error {
	if e.store == nil {
		return nil
	}
	if err := acquire(ctx, e.storeAccess, accessTimeout); err != nil {
		return err
	}
	defer e.storeAccess.Release(1)
	return e.loadRows(ctx)
}

// loadRows is called with storeAccess held.
func (e *Executor) loadRows(ctx context.Context) error {
	load := &core.StoreLoad{}
	e.start(load)
	rows, version, err := e.store.Load(ctx, load.Version)
	var rollback error
	switch {
	case errors.Is(err, replication.ErrStoreRolledBack) && load.Version > 0:
		rollback = err
		rows, version, err = e.store.Load(ctx, 0)
		rows = replication.UnexpiredRows(rows, e.venue.Now())
	case err == nil && version < load.Version:
		err = fmt.Errorf("the store has gone back from version %d to %d", load.Version, version)
	}
	var values []any
	if err == nil {
		values, err = replication.DecodeRows(rows)
	}
	loaded := &core.StoreRows{Load: load, Values: values, Version: version, Rollback: rollback, Err: err}
	e.step(loaded)
	return loaded.Err
}

// commit writes what the store lacks. It returns ErrConflict only if options depend on what another gate has since changed.
func (e *Executor) commit(ctx context.Context, options core.CommitOptions) error {
	if e.store == nil {
		return nil
	}
	if err := acquire(ctx, e.storeAccess, storeTimeout); err != nil {
		return err
	}
	defer e.storeAccess.Release(1)
	for {
		commit := &core.StoreCommit{Options: options, Stopping: e.scheduler.ctx.Err() != nil}
		e.start(commit)
		if commit.IsOutdated {
			return replication.ErrConflict
		}
		if len(commit.Rows) == 0 {
			return nil
		}
		version, err := e.store.Commit(ctx, commit.Position.Version, commit.Rows, commit.Time)
		result := &core.StoreCommitResult{Commit: commit, Version: version, Err: err}
		e.step(result)
		e.setLane(result.Lane)
		if !result.IsConflict {
			return err
		}
		if err := e.loadRows(ctx); err != nil {
			return err
		}
		switch {
		case e.storePosition() == commit.Position:
			return errors.New("the store reports a conflict, but has nothing new")
		case options.Joining:
			return replication.ErrConflict
		}
	}
}

func (e *Executor) setLane(lane int) {
	if setter, hasLanes := e.venue.(bridle.LaneSetter); hasLanes && lane >= 0 && lane != e.lane {
		e.lane = lane
		setter.SetLane(lane)
	}
}

// checkForNewStore pauses entries if a store with no history meets a live account on which Bridle has traded.
func (e *Executor) checkForNewStore(ctx context.Context) error {
	if !e.info.Live {
		return nil
	}
	if err := e.loadStore(ctx, storeTimeout); err != nil { // a gate that opened at the same time may have traded already
		return fmt.Errorf("risk: opening the store: %w", err)
	}
	e.step(core.NewStoreCheck{})
	if Query(e, core.View.Freshness).HasUnstoredHalt {
		e.reportError("storing a halt", e.commit(ctx, core.CommitOptions{}))
	}
	return nil
}
