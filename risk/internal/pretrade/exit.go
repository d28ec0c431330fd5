package pretrade

import (
	"fmt"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/internal/amount"
	"github.com/bridle-go/bridle/risk/internal/config"
	"github.com/bridle-go/bridle/risk/internal/orders"
	"github.com/bridle-go/bridle/risk/internal/position"
)

// normalizeExit completes d as an exit, if it is one.
func (c *Checker) normalizeExit(draft *OrderDraft, size decimal.Decimal, now time.Time) error {
	o := draft.Order
	if !c.Standalone && !c.account.InScope(draft.Symbol, now) || draft.Symbol.Unmanaged {
		return c.refuseOutOfScope(draft.Symbol)
	}
	price, clamped, err := c.ExitPrice(draft.Symbol, o.Side, o.Price, c.Config.CrossBy, now)
	if err != nil {
		return err
	}
	o.Price = price
	unit := draft.valueAt(o.Price)
	if bridle.IsSet(o.Size) {
		o.Size = draft.market.RoundSize(o.Size)
	} else {
		o.Size = draft.market.SizeFor(o.SizeUSD, unit)
	}
	if !o.ReduceOnly && o.Size.GreaterThan(size.Abs()) {
		return nil
	}
	if draft.Symbol.IsShared() { // the venue would trim the exit to the whole position, not to this scope's part
		if size.IsZero() || amount.SideOf(size) == o.Side {
			return refusePointlessExit(&o)
		}
		o.Size = amount.Min(o.Size, size.Abs())
	}
	o.ReduceOnly, o.Stop, o.TakeProfit, o.Leverage, o.Isolated, o.SizeUSD = true, decimal.Decimal{}, decimal.Decimal{}, 0, false, o.Size.Mul(unit)
	draft.Order, draft.Exit, draft.Clamped = o, true, clamped && bridle.IsSet(draft.Asked.Price)
	draft.closes = o.TimeInForce == bridle.Immediate && !size.IsZero() && amount.SideOf(size) != o.Side && c.Crosses(draft.Symbol, o.Side, o.Price, now)
	draft.urgent = true
	if err := draft.validate(size); err != nil {
		return err
	}
	return c.checkExitSize(draft.Symbol, o.Side, o.Size)
}

// referencePrice returns the price that an exit's band is measured from: a fresh mark,
// else the mid of a valid book that is fresh or newer than the mark, else the last mark.
func (c *Checker) referencePrice(symbol *position.Symbol, now time.Time) decimal.Decimal {
	if !c.IsFresh(symbol.MarkTime, now) && c.hasUsableBook(symbol, now) {
		return symbol.Book.Mid()
	}
	return symbol.Position.Mark
}

func (c *Checker) hasUsableBook(symbol *position.Symbol, now time.Time) bool {
	return position.IsValidBook(&symbol.Book) && (c.IsFresh(symbol.Book.Time, now) || !symbol.MarkTime.After(symbol.Book.Time))
}

// ExitPrice returns the limit of every exit. It is limit or, if that is not set, the best price
// crossed by crossBy; clamped is true if it had to be moved to within StopSlippage of the mark.
func (c *Checker) ExitPrice(symbol *position.Symbol, side bridle.Side, limit, crossBy decimal.Decimal, now time.Time) (price decimal.Decimal, clamped bool, err error) {
	reference := c.referencePrice(symbol, now)
	if !reference.IsPositive() {
		return price, false, refuseStale("the price of "+symbol.Market.Symbol, time.Time{}, now)
	}
	if !bridle.IsSet(limit) {
		limit = symbol.Market.Through(c.bestPrice(symbol, side, now), crossBy, side)
	}
	if bound := symbol.Market.Through(reference, c.Config.StopSlippage, side); side.Beyond(limit, bound) {
		return bound, true, nil
	}
	return limit, false, nil
}

// bestPrice returns where an order on side starts to trade: in the book if that is usable, else at the mark.
func (c *Checker) bestPrice(symbol *position.Symbol, side bridle.Side, now time.Time) decimal.Decimal {
	if c.hasUsableBook(symbol, now) {
		return symbol.Book.Against(side)[0].Price
	}
	return symbol.Position.Mark
}

// SweepPrice returns the price of the level at which the visible book fills size on side, or of its last level.
func (c *Checker) SweepPrice(symbol *position.Symbol, side bridle.Side, size decimal.Decimal, now time.Time) decimal.Decimal {
	price := c.bestPrice(symbol, side, now)
	if !c.hasUsableBook(symbol, now) {
		return price
	}
	for _, level := range symbol.Book.Against(side) {
		if !size.IsPositive() || !amount.IsValid(level.Price) || !amount.IsValid(level.Size) {
			break
		}
		price, size = level.Price, amount.Sub(size, level.Size)
	}
	return price
}

// Crosses reports whether an order on side at limit is expected to trade at once.
func (c *Checker) Crosses(symbol *position.Symbol, side bridle.Side, limit decimal.Decimal, now time.Time) bool {
	if c.IsFresh(symbol.Book.Time, now) && len(symbol.Book.Against(side)) == 0 {
		return false
	}
	return !side.Beyond(c.bestPrice(symbol, side, now), limit)
}

// isPointlessExit reports whether the state shows that symbol has no position for an order on side to reduce.
func (c *Checker) isPointlessExit(symbol *position.Symbol, side bridle.Side, now time.Time) bool {
	if size := symbol.ExpectedSize(); !size.IsZero() && amount.SideOf(size) != side {
		return false
	}
	mayOpen := func(order *orders.Order) bool {
		return !order.ReduceOnly && order.Side != side && (order.IsUnconfirmed() || order.IsCancelUnconfirmed())
	}
	return !c.account.NeedsResync() && !c.account.IsUnconfirmed(now) && symbol.IsSettled() && !slices.ContainsFunc(symbol.Orders.Resting, mayOpen)
}

// AdmitExit keeps exits that close nothing from using up the requests and the open
// orders that closes and stops need.
func (c *Checker) AdmitExit(draft *OrderDraft, now time.Time) error {
	o := &draft.Order
	venueLimit := config.VenueOrderLimit(&c.Venue.Limits)
	openCount, maxOpenCount := c.account.Orders.OpenCount, max(venueLimit*9/10, (c.Limits.MaxOpenOrders+venueLimit)/2)
	err := c.checkExitSize(draft.Symbol, o.Side, o.Size)
	switch {
	case err != nil:
	case c.isPointlessExit(draft.Symbol, o.Side, now):
		if !c.Venue.Lossless {
			c.account.RequestSnapshot(now) // an event may have been lost
		}
		err = refusePointlessExit(o)
	case draft.Symbol.IsShared() && (amount.SideOf(draft.Symbol.ExpectedSize()) == o.Side || o.Size.GreaterThan(draft.Symbol.ExitableSize(o.TimeInForce != bridle.Immediate))):
		err = bridle.Refuse(bridle.InvalidOrder, "with the exits that are working, this one could close another strategy's size in %s: cancel one, or make it smaller", o.Symbol)
	case c.overlapsTakeProfits(draft, now):
		err = bridle.Refuse(bridle.InvalidOrder, "with the take-profits in %s, this resting exit could close another strategy's size: cancel them, or make it immediate", o.Symbol)
	case o.TimeInForce == bridle.Immediate:
		err = c.TakeExitAttempt(draft.Symbol, draft.closes, now)
	case openCount >= maxOpenCount:
		r := bridle.Refuse(bridle.TooManyOpenOrders, "%d orders and stops are open, and the venue takes no stop or close past its limit: cancel some, or make this order immediate", openCount)
		r.Limit, r.Got, err = bridle.Num(maxOpenCount), bridle.Num(openCount), r
	default:
		err = c.takeRestingExit(now)
	}
	if err != nil {
		return err
	}
	draft.ClosesAll = draft.closes && !o.Size.LessThan(draft.Symbol.ExpectedSize().Abs())
	draft.urgent = draft.closes || c.urgentExits.AllowN(now, 1)
	return nil
}

// overlapsTakeProfits reports whether draft would rest in a shared market for size that take-profits cover.
// One price move would fill both. An exit that crosses passes, and reconciliation cancels its remainder.
func (c *Checker) overlapsTakeProfits(draft *OrderDraft, now time.Time) bool {
	symbol, o := draft.Symbol, &draft.Order
	if !symbol.IsShared() || o.TimeInForce == bridle.Immediate || c.Crosses(symbol, o.Side, o.Price, now) {
		return false
	}
	return amount.Add(o.Size, symbol.TakeProfitSize()).GreaterThan(symbol.ExitableSize(true))
}

func refusePointlessExit(o *bridle.Order) error {
	return fmt.Errorf("%w in %s that a %s would reduce: %w", orders.ErrNoPosition, o.Symbol, o.Side, bridle.NothingToClose)
}
