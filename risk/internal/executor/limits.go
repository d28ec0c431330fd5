package executor

import (
	"context"
	"fmt"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/pricebatch"
	"github.com/bridle-go/bridle/risk/internal/config"
	"github.com/bridle-go/bridle/risk/internal/core"
)

// Limits returns the limits in force, which the caller must not change.
func (e *Executor) Limits() *config.Limits { return e.config.Limits() }

// SetLimits replaces the limits with limits, which must be valid and complete. After an error nothing has changed.
func (e *Executor) SetLimits(ctx context.Context, limits *config.Limits, reason string) error {
	ctx, err := e.beginCall(ctx)
	if err != nil {
		return err
	}
	defer e.endCall()
	if err := e.reconfiguration.Acquire(ctx, 1); err != nil {
		return err
	}
	defer e.reconfiguration.Release(1)
	resolution, err := e.resolveSymbols(ctx, limits.Symbols)
	if err != nil {
		return err
	}
	if resolution.AddsSymbols {
		if err := e.watch(ctx, resolution.Symbols); err != nil {
			return err
		}
	}
	change := &core.LimitsChange{Limits: limits, Reason: reason, MissedEvents: resolution.AddsSymbols}
	e.start(change)
	e.reportError("writing the log", e.writeEntry(ctx, change.Entry))
	if Query(e, core.View.Freshness).HasUnstoredHalt {
		e.reportError("storing a halt", e.commit(ctx, core.CommitOptions{}))
	}
	if resolution.AddsSymbols {
		e.waitWhile(ctx, firstPriceTimeout, core.View.LacksPrices) // spares the first entry a refusal
	}
	return nil
}

// resolveSymbols reads the markets again if one of names is unknown, since it may be newly listed.
func (e *Executor) resolveSymbols(ctx context.Context, names []string) (*core.SymbolResolution, error) {
	resolution := &core.SymbolResolution{Names: names}
	e.start(resolution)
	if resolution.Err == nil {
		return resolution, nil
	}
	markets, err := e.venue.Markets(ctx)
	if err != nil {
		return nil, fmt.Errorf("risk: reading the markets: %w", err)
	}
	e.step(core.MarketsReply{Markets: markets})
	e.start(resolution)
	return resolution, resolution.Err
}

// watch subscribes to symbols, and only then ends the previous subscription, so that no event is missed.
func (e *Executor) watch(ctx context.Context, symbols []string) error {
	var input core.VenueEvent // reused under mu, which saves an allocation for each event
	stop, err := e.venue.Watch(pricebatch.Request(ctx, e.venue), symbols, func(event bridle.Event) { e.handleEvent(&input, event) })
	if err != nil {
		return fmt.Errorf("risk: watching the venue: %w", err)
	}
	e.replaceWatch(&stop)
	if e.scheduler.ctx.Err() != nil { // the gate closed meanwhile
		e.replaceWatch(nil)
		return ErrClosed
	}
	return nil
}

func (e *Executor) replaceWatch(stop *func()) {
	previous := e.stopWatch.Swap(stop)
	if previous != nil {
		(*previous)()
	}
}
