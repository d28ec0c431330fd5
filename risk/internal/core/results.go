package core

import (
	"cmp"
	"errors"
	"slices"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/internal/amount"
)

// The results have the same fields as their namesakes in package risk, which documents and converts them.
type (
	// Result is what became of an order.
	Result struct {
		Order            bridle.Order
		OrderID          int64
		RestingID        int64
		Status           bridle.Status
		Filled, AvgPrice decimal.Decimal
		Stop             bridle.OrderState
		RiskUSD          decimal.Decimal
		Clipped          bool
		LimitClamped     bool
		Repeat           bool
		StopWarning      error
		LogWarning       error
		Err              error
	}
	// StopResult is what became of a [TriggerRequest].
	StopResult struct {
		Order               bridle.OrderState
		Replaced            []int64
		Pending             bool
		Warning, LogWarning error
	}
	// CancelResult is what became of a [CancelRequest].
	CancelResult struct {
		Canceled   []int64
		LogWarning error
	}
	// CloseResult is what became of a [Closure].
	CloseResult struct {
		Symbol                      string
		SizeUSD                     decimal.Decimal
		OrderID                     int64
		Filled, AvgPrice, Remaining decimal.Decimal
		CanceledStops               []int64
		Warning, LogWarning         error
	}
	// SwapResult is what became of a [SwapRequest].
	SwapResult struct {
		ClientID                      string
		Quote                         bridle.Quote
		MinOut, SizeUSD               decimal.Decimal
		Fill                          bridle.SwapFill
		LimitClamped, Clipped, Repeat bool
		LogWarning                    error
	}
)

// Errors that package risk exports.
var (
	ErrNoOrder = errors.New("no such order")
	ErrNotFlat = errors.New("the position is not flat")
)

// Add returns r together with the close of another part of the same position.
func (r *CloseResult) Add(part *CloseResult) CloseResult {
	sum := *r
	sum.SizeUSD, sum.Filled, sum.Remaining = amount.OrZero(amount.Add(r.SizeUSD, part.SizeUSD)), amount.OrZero(amount.Add(r.Filled, part.Filled)), amount.OrZero(amount.Add(r.Remaining, part.Remaining))
	if part.Filled.IsPositive() {
		sum.OrderID, sum.AvgPrice = part.OrderID, amount.Add(amount.Mul(r.Filled, r.AvgPrice), amount.Mul(part.Filled, part.AvgPrice)).DivRound(sum.Filled, 10).Normalize()
	}
	sum.CanceledStops = slices.Concat(r.CanceledStops, part.CanceledStops)
	sum.Warning, sum.LogWarning = errors.Join(r.Warning, part.Warning), cmp.Or(r.LogWarning, part.LogWarning)
	return sum
}
