package executor

import (
	"context"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/internal/clock"
	"github.com/bridle-go/bridle/risk/internal/core"
)

// CheckHealth returns the problems, and alerts those that have begun or ended. It does no I/O.
func (e *Executor) CheckHealth() (*core.HealthCheck, error) {
	if e.closed.Load() {
		return nil, ErrClosed
	}
	startedAt := e.latencies.storeCallStartedAt.Load()
	check := &core.HealthCheck{IsStoreStalled: startedAt != nil && time.Since(*startedAt) > 2*time.Second, IsLogStalled: e.log.blockedCount.Load() > 0}
	e.start(check)
	return check, nil
}

// readVenueHealth does nothing for a venue that reports none.
func (e *Executor) readVenueHealth(ctx context.Context) {
	reader, isReader := e.venue.(bridle.HealthReader)
	if !isReader {
		return
	}
	ctx, cancel := context.WithTimeout(bridle.WithReserve(ctx, false), clock.EventTimeout)
	defer cancel()
	health, err := reader.ReadHealth(ctx)
	e.step(core.VenueHealthReply{Health: health})
	e.reportError("reading the venue's health", err)
}
