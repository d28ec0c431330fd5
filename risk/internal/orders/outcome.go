package orders

import (
	"errors"
	"fmt"

	"github.com/bridle-go/bridle"
)

// notPlaced is the cause kept for an order that never reached the venue.
const notPlaced bridle.Cause = "not placed"

// IsDefiniteFailure reports whether err says for certain that nothing was placed.
func IsDefiniteFailure(err error) bool {
	return errors.Is(err, bridle.ErrRejected) || errors.Is(err, bridle.ErrNotPlaced)
}

// RejectedState returns the state of an order that failed with err, using the [bridle.Rejection] in err if there
// is one.
func RejectedState(err error) *bridle.OrderState {
	r, ok := errors.AsType[*bridle.Rejection](err)
	if !ok {
		r = &bridle.Rejection{Cause: notPlaced, Message: err.Error()}
	}
	return &bridle.OrderState{Status: bridle.Rejected, Rejection: r}
}

// OutcomeOf returns the error that an order has come to, or nil.
func OutcomeOf(order *Order) error {
	switch {
	case order.IsUnconfirmed() && order.Intent.ClientID != "":
		return fmt.Errorf("%w: order %s may be live", bridle.ErrOutcomeUnknown, order.Intent.ClientID)
	case order.IsUnconfirmed():
		return bridle.ErrOutcomeUnknown
	case order.Status != bridle.Rejected:
		return nil
	case order.Rejection == nil:
		return &bridle.Rejection{Message: "no reason was given"}
	case order.Rejection.Cause == notPlaced:
		return fmt.Errorf("%w: the order never reached the venue", bridle.ErrNotPlaced)
	}
	return &bridle.Rejection{Cause: order.Rejection.Cause, Message: order.Rejection.Message}
}

// ErrNoPosition means that there is no position to reduce or to set a trigger on.
var ErrNoPosition = errors.New("no open position")
