package risk

import (
	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/internal/core"
)

// Result is what became of an order.
type Result struct {
	// Order is the order as it was sent, or would be: spelled as the venue does,
	// sized, rounded, and with its ClientID. ReduceOnly is true if it is an exit.
	// It has both a Size and a SizeUSD, so it cannot be placed as it is.
	Order bridle.Order
	// OrderID is the venue's id, for [Trader.Cancel].
	OrderID int64
	// RestingID, after a replace, is the id of the order that now rests in this
	// place: the new one, or the old one if that stayed. It is zero if neither does.
	RestingID int64
	// Status is Open while the order rests. It is empty if nothing was sent or
	// the outcome is unknown.
	Status bridle.Status
	// Filled is the size traded so far, in units, at a mean of AvgPrice.
	Filled, AvgPrice decimal.Decimal
	// Stop is the stop that went with an entry, at its Trigger. Its Status is Dormant
	// while the entry rests, and its ID is zero until the venue gives one.
	Stop bridle.OrderState
	// RiskUSD is what the order would lose at its stop, without fees.
	RiskUSD decimal.Decimal
	// Clipped is true if the sizer's size was cut to the per-transaction cap.
	Clipped bool
	// LimitClamped is true if an exit's Price was further than [Config.StopSlippage]
	// from the mark, and was moved to that bound.
	LimitClamped bool
	// Repeat is true if the ClientID was already used: this is the first order's
	// outcome, and nothing was sent.
	Repeat bool

	// StopWarning says that the stop is not in place yet, and what the gate is doing
	// about it; or that the order was an exit, so its Stop and TakeProfit were dropped.
	StopWarning error
	// LogWarning says that the log failed. The order stands all the same.
	LogWarning error
	// Err is this order's own error in a batch.
	Err error
}

// StopResult is what became of setting a stop or a take-profit.
type StopResult struct {
	// Order is the new trigger order.
	Order bridle.OrderState
	// Replaced has the ids of the triggers that were cancelled for it.
	Replaced []int64
	// Pending is true if stops are being moved faster than the request budget
	// allows. The old stop stands, and the gate sends the latest move shortly.
	Pending bool
	// Warning says that an old trigger would not cancel. The gate keeps trying.
	Warning error
	// LogWarning is as in [Result].
	LogWarning error
}

// CancelResult is what became of a cancel.
type CancelResult struct {
	// Canceled has the ids of the orders that the venue cancelled.
	Canceled []int64
	// LogWarning is as in [Result].
	LogWarning error
}

// CloseResult is what became of closing a position. If there was none, Filled
// and Remaining are both zero.
type CloseResult struct {
	Symbol string
	// SizeUSD is the position's worth beforehand, without its sign.
	SizeUSD decimal.Decimal
	// OrderID is that of the last order that filled.
	OrderID int64
	// Filled is the size closed, in units, at a mean of AvgPrice.
	Filled, AvgPrice decimal.Decimal
	// Remaining is the signed size still open. Its stops stay.
	Remaining decimal.Decimal
	// CanceledStops has the ids of the triggers removed once it was flat.
	CanceledStops []int64
	// Warning says that an entry in the symbol has not been cancelled, and may open
	// a position again. The gate keeps trying.
	Warning error
	// LogWarning is as in [Result].
	LogWarning error
}

// SwapResult is what became of a swap.
type SwapResult struct {
	ClientID string
	// Quote is the offer that was judged, and MinOut the least that would be accepted.
	Quote  bridle.Quote
	MinOut decimal.Decimal
	// SizeUSD is the swap's value.
	SizeUSD decimal.Decimal
	// Fill is what was traded. It is zero in a preview.
	Fill bridle.SwapFill
	// LimitClamped is true if a sale was reduced to the size that sells within
	// [Config.StopSlippage] of the token's price.
	LimitClamped bool
	// Clipped, Repeat and LogWarning are as in [Result].
	Clipped, Repeat bool
	LogWarning      error
}

func toResults(results []core.Result) []Result {
	converted := make([]Result, len(results))
	for i := range results {
		converted[i] = Result(results[i])
	}
	return converted
}
