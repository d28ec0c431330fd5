package orders

import (
	"slices"

	"github.com/bridle-go/bridle"
)

// state is where an order stands. Other than by a snapshot, it only moves down this list.
type state uint8

const (
	// stateUnconfirmed is in flight, of unknown outcome, or known only by its fills.
	stateUnconfirmed state = iota
	stateDormant
	stateOpen
	stateTriggered
	// stateCancelUnconfirmed is cancelled, but may have filled first, so it keeps its reservation.
	stateCancelUnconfirmed
	stateFilled
	stateCanceled
	stateRejected
)

var statuses = [...]bridle.Status{
	stateDormant: bridle.Dormant, stateOpen: bridle.Open, stateTriggered: bridle.Triggered,
	stateCancelUnconfirmed: bridle.Canceled, stateFilled: bridle.Filled, stateCanceled: bridle.Canceled, stateRejected: bridle.Rejected,
}

// stateOf returns the state for a venue's status. A status that is not known confirms nothing.
func stateOf(status bridle.Status) state {
	if status == bridle.Canceled {
		return stateCanceled
	}
	return state(max(0, slices.Index(statuses[:], status)))
}

// orderEvent is evidence about an order. Each comes with the state that it claims.
type orderEvent uint8

const (
	// eventReported is a stream update, a reply or a row. It may be late or repeated.
	eventReported orderEvent = iota
	// eventProven is a newer snapshot, a complete fill, or the gate's knowledge that it never sent the order.
	eventProven
	// eventEntryEnded is the end of the entry that a bracket's trigger waits for.
	eventEntryEnded
)

// nextState is the order lifecycle. It returns from unless event allows the move to claimed.
func nextState(from state, event orderEvent, claimed state) state {
	isAllowed := false
	switch event {
	case eventReported:
		isAllowed = from < stateFilled && claimed > from
	case eventProven:
		isAllowed = true
	case eventEntryEnded:
		isAllowed = from == stateDormant
	}
	if isAllowed {
		return claimed
	}
	return from
}

// transition is the only writer of an order's state and Status. It reports whether they changed.
func (o *Order) transition(event orderEvent, claimed state) bool {
	from := o.state
	o.state = nextState(from, event, claimed)
	o.Status = statuses[o.state]
	return o.state != from
}

// IsUnconfirmed reports whether the venue has given o no status yet.
func (o *Order) IsUnconfirmed() bool { return o.state == stateUnconfirmed }

// IsCancelUnconfirmed reports whether o was cancelled, but what it had filled by then is not known.
func (o *Order) IsCancelUnconfirmed() bool { return o.state == stateCancelUnconfirmed }
