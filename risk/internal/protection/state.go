package protection

import (
	"errors"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/internal/clock"
	"github.com/bridle-go/bridle/risk/internal/position"
)

// protectionState is how a symbol's stops stand against its lots.
type protectionState uint8

const (
	// protected has a stop for every lot that needs one, as far as is known.
	protected protectionState = iota
	// unprotected has a lot whose stop is missing or too loose. The gate places one.
	unprotected
	// stopFailing could not place it. The gate closes that size once the deadline has passed.
	stopFailing
)

// protectionEvent is what a round of reconciliation found or did.
type protectionEvent uint8

const (
	noGapFound protectionEvent = iota
	gapFound
	stopsPlaced
	stopsFailed
)

// nextProtectionState is the lifecycle of a symbol's protection.
func nextProtectionState(from protectionState, event protectionEvent) protectionState {
	switch event {
	case gapFound:
		return max(from, unprotected)
	case stopsFailed:
		return stopFailing
	}
	return protected
}

// transition is the only writer of a symbol's protection state. It starts and stops the timers that depend on that.
func (t *tracker) transition(symbol *position.Symbol, event protectionEvent, now time.Time) {
	t.state = nextProtectionState(t.state, event)
	if t.state == protected {
		t.coverageGap.Reset()
		symbol.UnprotectedTimer.Reset()
	} else if event == gapFound && !t.coverageGap.IsRunning() {
		t.coverageGap.Elapsed(now)
		t.failedAt = time.Time{} // a new gap does not wait out an old failure
	}
}

// tracker is one symbol's reconciliation: its protection state, timers and retry delays.
type tracker struct {
	state protectionState
	// busy is true while a round is under way.
	busy bool

	unsettled, unknownLevel, coverageGap, passed, cleanup, closing, failing clock.Stopwatch
	// passedSequence is the sequence at which the mark was last seen to have passed a stop.
	passedSequence int64
	// failedAt is when a request last failed. The next is due rest after that; answered is true if the venue rejected it.
	failedAt    time.Time
	retryDelay  time.Duration
	wasRejected bool
	// dropCount counts the stops that a caller is cancelling under AllowUnprotected, which must not be placed again.
	dropCount int
	// closeCount counts the closes in a row that have left size.
	closeCount int
	trimmed    trimAttempt
	// takeProfitTriedAt is when a missing take-profit was last sent.
	takeProfitTriedAt time.Time
}

// backOff puts off the next request.
func (t *tracker) backOff(err error, now time.Time) {
	slowest := clock.MaxRetryInterval
	if errors.Is(err, bridle.Unauthorized) {
		slowest = unauthorizedRetryInterval
	}
	// The end of an outage starts the ten seconds again.
	answered := errors.Is(err, bridle.ErrRejected)
	if !clock.IsWithin(2*unauthorizedRetryInterval, t.failedAt, now) || answered && !t.wasRejected {
		t.failing.Reset()
	}
	t.failedAt, t.wasRejected, t.retryDelay = now, answered, min(max(clock.RetryInterval, t.failing.Elapsed(now)/8), slowest)
}
