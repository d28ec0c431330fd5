package account

import (
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/internal/ids"
	"github.com/bridle-go/bridle/risk/internal/orders"
	"github.com/bridle-go/bridle/risk/internal/position"
)

// applyRoundTripFill precedes each application of a venue's fill to the position.
func (a *Account) applyRoundTripFill(symbol *position.Symbol, f *bridle.Fill, order *orders.Order) {
	if !a.Positions.TracksTrades(symbol) {
		return
	}
	fill := *f
	if a.Positions.Loaded || a.Reads.Restored && !a.Reads.skipped {
		// No fill is missing, so a different start means that the previous gate applied a later one first.
		fill.StartPosition = symbol.Trade.RoundTrip.Position
	}
	a.Positions.ApplyRoundTripFill(symbol, &fill, order, classifyExit(f, order))
	if a.Venue.Lossless && a.Positions.Loaded {
		a.Positions.Trades.Finalize(f.Time)
	}
}

func classifyExit(f *bridle.Fill, order *orders.Order) bridle.ExitCause {
	switch cause := causeOf(f, order); {
	case cause == CauseExternal:
		return bridle.ExitByExternal
	case cause == CauseOrder && (order.Role == ids.EmergencyClose || order.Intent != nil && order.Intent.ByGate):
		return bridle.ExitByGate
	default:
		return bridle.ExitCause(cause)
	}
}

// reconcileTrades follows a snapshot. It finalizes the trades that no later one can correct.
func (a *Account) reconcileTrades(now time.Time) {
	for _, symbol := range a.Positions.Active {
		a.Positions.ReconcileRoundTrip(symbol, now)
	}
	if a.Venue.Lossless {
		a.Positions.Trades.Finalize(now)
	} else {
		a.Positions.Trades.Finalize(a.History.Horizon.Add(-1))
	}
}
