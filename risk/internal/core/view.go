package core

import (
	"slices"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/internal/clock"
	"github.com/bridle-go/bridle/risk/internal/config"
	"github.com/bridle-go/bridle/risk/internal/halts"
	"github.com/bridle-go/bridle/risk/internal/ids"
	"github.com/bridle-go/bridle/risk/internal/orders"
	"github.com/bridle-go/bridle/risk/internal/position"
	"github.com/bridle-go/bridle/risk/internal/protection"
)

// View is read-only access to a [Machine] at one time.
type View struct {
	m   *Machine
	now time.Time
}

// AllowedSymbols returns Limits.Symbols as the venue spells them.
func (v View) AllowedSymbols() []string { return v.m.checker.AllowedNames() }

// AllowedMarkets returns the symbols that may be entered.
func (v View) AllowedMarkets() []*position.Symbol {
	return slices.DeleteFunc(slices.Clone(v.m.account.Positions.Active), func(symbol *position.Symbol) bool { return !symbol.Allowed })
}

// LacksPrices reports whether an allowed symbol has no mark or no book yet.
func (v View) LacksPrices() bool {
	return slices.ContainsFunc(v.m.account.Positions.Active, func(symbol *position.Symbol) bool {
		return symbol.Allowed && !symbol.Market.Delisted && (symbol.MarkTime.IsZero() || symbol.Book.Time.IsZero())
	})
}

// Halts returns the halts in force, the kill switch first.
func (v View) Halts() []halts.Halt { return v.m.checker.ActiveHalts(v.now) }

// IsReconciling reports whether any symbol is due for reconciliation, or being reconciled.
func (v View) IsReconciling() bool { return v.m.protector.HasWork() }

// Freshness is what must be read before new risk can be evaluated.
type Freshness struct {
	// NeedsSnapshot is true if events may have been missed, and AwaitsSnapshot if a read is under way or can start.
	NeedsSnapshot, AwaitsSnapshot bool
	NeedsOpeningPrices            bool
	// NeedsStore is true if a halt is in force, which another process may have lifted.
	NeedsStore bool
	// HasUnstoredHalt is true if a crash would lose a halt. StoreFailing is true if the latest store call failed.
	HasUnstoredHalt, StoreFailing bool
}

// Freshness returns what must be read before new risk can be evaluated.
func (v View) Freshness() Freshness {
	s, schedule := v.m.account, &v.m.schedule
	return Freshness{
		NeedsSnapshot:      s.NeedsResync(),
		AwaitsSnapshot:     s.NeedsResync() && !schedule.failing && (schedule.inFlightCount > 0 || schedule.allowsSnapshot()),
		NeedsOpeningPrices: s.PnL.Ledger.UnpricedCount != 0,
		NeedsStore:         v.m.replica.Enabled && len(v.Halts()) > 0,
		HasUnstoredHalt:    s.Halts.HasPending(), StoreFailing: v.m.replica.Failing,
	}
}

// AllowsSnapshot reports whether the venue's rate limit allows a snapshot now.
func (v View) AllowsSnapshot() bool { return v.m.schedule.allowsSnapshot() }

// NeedsSnapshotFor reports whether one of orderIDs is unknown, and a caller may cause a snapshot for that.
func (v View) NeedsSnapshotFor(orderIDs []int64) bool {
	m := v.m
	isUnknown := func(id int64) bool { return m.account.Orders.ByID[id] == nil }
	isAllowed := !m.venue.Live || !clock.IsWithin(minReadInterval, m.schedule.snapshotAt, v.now) && m.schedule.allowsSnapshot()
	return !m.venue.Lossless && isAllowed && slices.ContainsFunc(orderIDs, isUnknown)
}

// HasFreshBook reports whether the symbol's book is recent.
func (v View) HasFreshBook(symbol *position.Symbol) bool {
	return v.m.account.IsFresh(symbol.Book.Time, v.now)
}

// ShowsFills reports whether the symbol's position shows every fill that is known.
func (v View) ShowsFills(symbol *position.Symbol) bool { return symbol.IsSettled() }

// KnowsLeverage reports whether the symbol's leverage is known.
func (v View) KnowsLeverage(symbol *position.Symbol) bool { return symbol.KnowsLeverage() }

// Leverage returns the symbol's leverage as last known.
func (v View) Leverage(symbol *position.Symbol) bridle.Leverage { return symbol.Position.Leverage }

// OrderByClientID returns the latest order with clientID, or nil.
func (v View) OrderByClientID(clientID string) *orders.Order {
	return v.m.account.Orders.FindByClientID(v.m.slot, clientID)
}

// WasJustLookedUp reports whether order's outcome is unknown, and the venue was asked within the retry interval.
func (v View) WasJustLookedUp(order *orders.Order) bool {
	return order.IsUnconfirmed() && !order.Sending && clock.IsWithin(clock.RetryInterval, order.LookedUpAt, v.now)
}

// Result returns what has become of order.
func (v View) Result(order *orders.Order) Result { return v.m.resultOf(order) }

// Account returns the account as the stages see it. Its exposures are appended to buffer.
func (v View) Account(buffer []bridle.Exposure) bridle.Account {
	if v.m.slot != ids.DefaultSlot {
		return v.m.account.StrategySummary(v.m.slot, buffer)
	}
	return v.m.account.Summary(buffer)
}

// Describe completes proposal with the time, the account and the per-trade limit.
func (v View) Describe(proposal *bridle.Proposal, buffer []bridle.Exposure) {
	limits := v.m.account.ConfigOf(v.m.slot).Limits()
	proposal.Time, proposal.Account = v.now, v.Account(buffer)
	proposal.MaxTradeRisk = config.EffectiveCap(limits.MaxTradeRisk, limits.MaxTradeRiskOfEquity, proposal.Account.Equity)
}

// WatchedTrades returns the open trades that this gate's exit rules watch.
func (v View) WatchedTrades() []protection.WatchedTrade {
	positions, purchases := v.m.replica.WatchesForOthers(v.now)
	isStrategy := v.m.slot != ids.DefaultSlot // which only this gate runs
	return v.m.protector.WatchedTrades(v.m.slot, positions || isStrategy, purchases || isStrategy, v.now)
}
