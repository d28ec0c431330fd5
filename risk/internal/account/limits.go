package account

import (
	"time"

	"github.com/bridle-go/bridle/risk/internal/config"
	"github.com/bridle-go/bridle/risk/internal/orders"
)

// SetLimits replaces the limits, and recomputes everything that depends on them. A loss limit that is
// reached under the old or the new limits is latched. The gate's resting entries in a removed symbol are cancelled.
func (a *Account) SetLimits(limits *config.Limits, now time.Time) {
	a.CheckLossLimits(now)
	a.Env.SetLimits(limits)
	for _, symbol := range a.Positions.ApplyLimits() {
		for _, order := range symbol.WorkingEntries() {
			if order.IsOwn {
				a.Positions.RequestCancel(order)
			}
		}
	}
	for _, order := range a.Orders.SelectLive(func(order *orders.Order) bool { return order.IsPerpetual() }) {
		a.Reindex(order, now) // one without a stop is budgeted at AssumedMove
	}
	for _, symbol := range a.Positions.Active {
		symbol.MarkDue()
	}
	a.Portfolio.ResetSums()
	a.CheckLossLimits(now)
}
