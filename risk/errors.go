package risk

import (
	"github.com/bridle-go/bridle/risk/internal/core"
	"github.com/bridle-go/bridle/risk/internal/executor"
	"github.com/bridle-go/bridle/risk/internal/orders"
)

// MaxBatch is the maximum number of orders in one call: 100.
const MaxBatch = executor.MaxBatch

// Errors for [errors.Is]. After each, nothing was sent.
var (
	// ErrNoPosition means that there is no position to reduce or to set a trigger on.
	ErrNoPosition = orders.ErrNoPosition
	// ErrNoOrder means that the gate knows no such order, or that it has ended.
	ErrNoOrder = core.ErrNoOrder
	// ErrClosed is returned by a gate after [Manager.Close].
	ErrClosed = executor.ErrClosed
)

// ErrNotFlat is wrapped by the error of a close that leaves a position. Its stops stay.
var ErrNotFlat = core.ErrNotFlat

// ErrBelowMinOut is wrapped by the error of a swap that traded, but yielded less than its
// MinOut, as when a token starts to take a fee. The result has the fill, which the gate counts.
var ErrBelowMinOut = orders.ErrBelowMinOut
