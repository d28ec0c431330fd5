package position

import (
	"slices"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/internal/orders"
)

func (s *Symbol) recordFiredTrigger(order *orders.Order) {
	switch order.Kind {
	case bridle.StopLoss:
		s.FiredLevel = order.Trigger
	case bridle.TakeProfit:
		s.FiredTakeProfit = order.Trigger
	}
}

// CloseFiredTakeProfit has the lots closed that a fired take-profit has left, once its order has
// ended. It treats the take-profit's level as a stop that has fired, so one mechanism closes both.
func (b *Book) CloseFiredTakeProfit(symbol *Symbol) {
	level := symbol.FiredTakeProfit
	if !bridle.IsSet(level) {
		return
	}
	isWorking := func(order *orders.Order) bool {
		return order.Kind == bridle.TakeProfit && order.Trigger.Equal(level) && (order.Status == bridle.Triggered || order.IsArmed())
	}
	if !symbol.IsSettled() || slices.ContainsFunc(symbol.Orders.Triggers, isWorking) {
		return
	}
	symbol.FiredTakeProfit = decimal.Decimal{}
	isLeft := func(lot *Lot) bool {
		return !lot.Adopted && lot.TakeProfit.Equal(level) && IsTighter(symbol.Position.Side(), level, lot.Stop)
	}
	if symbol.Trade.Size(isLeft).IsPositive() {
		b.TightenStops(symbol, level, "The take-profit has fired, and its remainder did not fill.", isLeft)
		symbol.FiredLevel = level
	}
}
