package hyperliquidtest

import (
	"slices"
	"time"
)

// Behavior selects between readings of the exchange where the sources disagree or
// are silent. The zero value takes each reading that is worse for a bot.
type Behavior struct {
	// CancelFiredRemainder cancels what a fired market trigger cannot fill. By
	// default it rests as a Gtc order, as that of a limit trigger always does.
	CancelFiredRemainder bool
	// KeepMarketTriggerLimit bounds a market trigger by the limit that was sent. By
	// default it fills up to 10% past its trigger price.
	KeepMarketTriggerLimit bool
	// KeepTriggerSize exempts triggers from shrinking. By default every reduce-only
	// order shrinks to the position, and does not grow back.
	KeepTriggerSize bool
	// PublishResize sends an order update when an order shrinks.
	PublishResize bool
	// ListAllOrders lifts the limit of 100 rows on frontendOpenOrders.
	ListAllOrders bool
	// KeepSocketOpen keeps a connection that subscribes to an unknown or delisted
	// market. By default the exchange closes it.
	KeepSocketOpen bool
}

// postOnlyRejection is the text for any other order during a post-only period.
const postOnlyRejection = "Only post-only orders allowed immediately after network upgrade"

// SetPostOnly starts or ends a post-only period, as follows a network upgrade. It
// rejects every signed order that is not Alo, stops and closes included.
func (e *Exchange) SetPostOnly(enabled bool) {
	defer e.lock()()
	e.postOnly = enabled
}

// SetHistoryLag makes reads of fills and of order status omit what is younger than
// lag. Positions, open orders and the socket stay current.
func (e *Exchange) SetHistoryLag(lag time.Duration) {
	defer e.lock()()
	e.historyLag = lag
}

// isIndexed reports whether history reads include an event of eventTime.
func (e *Exchange) isIndexed(eventTime time.Time) bool {
	return e.now.Sub(eventTime) >= e.historyLag
}

// indexedRows returns the rows that history reads include.
func (e *Exchange) indexedRows(rows []row) []row {
	if index := slices.IndexFunc(rows, func(r row) bool { return !e.isIndexed(r.time) }); index >= 0 {
		return rows[:index]
	}
	return rows
}

// frontendOrders returns the rows of frontendOpenOrders. The real subset is not
// necessarily the newest, so a truncated reply has the oldest orders.
func (a *Account) frontendOrders(dex string) list {
	orders := a.openOrdersOn(dex)
	if !a.ex.config.Behavior.ListAllOrders {
		orders = orders[:min(len(orders), frontendOrdersLimit)]
	}
	return newestFirst(listOf(orders, (*order).detailedFields))
}
