package pretrade

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
	"github.com/bridle-go/bridle/risk/internal/amount"
	"github.com/bridle-go/bridle/risk/internal/clock"
	"github.com/bridle-go/bridle/risk/internal/ids"
	"github.com/bridle-go/bridle/risk/internal/orders"
	"github.com/bridle-go/bridle/risk/internal/position"
)

// Normalize finds the order's market and price, and whether it is an exit. An exit is then complete.
func (c *Checker) Normalize(draft *OrderDraft, original *bridle.Order, now time.Time) error {
	*draft = OrderDraft{Order: *original, maxValue: original.SizeUSD}
	o := &draft.Order
	if err := o.Validate(); err != nil {
		return err
	}
	draft.Asked = orders.NewAskedOrder(o)
	o.TimeInForce = draft.Asked.TimeInForce
	if err := draft.checkTriggerPrices(); err != nil {
		return err
	}
	symbol := c.findSymbol(o.Symbol)
	switch {
	case symbol == nil && o.ReduceOnly:
		return bridle.Refuse(bridle.InvalidOrder, "the venue has no market %q", o.Symbol)
	case symbol == nil:
		return c.refuseSymbol(o.Symbol)
	}
	draft.Symbol, draft.market, draft.book, draft.mark, o.Symbol = symbol, symbol.Market, symbol.Book, symbol.Position.Mark, symbol.Market.Symbol
	if !o.ExpiresAt.IsZero() && (o.TimeInForce == bridle.Immediate || !o.ExpiresAt.After(now) || o.ExpiresAt.Sub(now) > maxOrderLifetime) {
		return bridle.Refuse(bridle.InvalidOrder, "ExpiresAt needs an order that can rest, and must be within ten years after %s", clock.Format(now))
	}
	if bridle.IsSet(o.Price) {
		o.Price = draft.market.RoundPrice(o.Price, o.Side)
		if !o.Price.IsPositive() {
			return bridle.Refuse(bridle.InvalidOrder, "Price %s is under the smallest that %s allows", draft.Asked.Price, o.Symbol)
		}
	}
	if size := symbol.ExpectedSize(); o.ReduceOnly || o.TimeInForce == bridle.Immediate && draft.IsSized() && !size.IsZero() && amount.SideOf(size) != o.Side {
		if err := c.normalizeExit(draft, size, now); err != nil || draft.Exit {
			return err
		}
	}

	switch {
	case !symbol.Allowed:
		return c.refuseSymbol(o.Symbol)
	case draft.market.Delisted:
		return refuseDelisted(o.Symbol)
	}
	r := c.checkPreconditions(symbol, now)
	if r != nil && r.Code == bridle.RateLimited && c.account.Orders.HasUncommittedEntry() {
		// Those may yet be withdrawn, so the rate is left to admission, which waits for them.
		r = cmp.Or(c.CheckStaleness(now), c.checkPrices(symbol, now))
	}
	if !bridle.IsSet(o.Price) && position.IsValidBook(&draft.book) {
		o.Price = draft.market.Through(draft.book.Against(o.Side)[0].Price, c.Config.CrossBy, o.Side)
	}
	if r != nil {
		// A malformed order is called so first, where that can be told.
		if err := draft.checkTriggerPrices(); err != nil && r.Code != bridle.StaleData {
			return err
		}
		return r
	}
	draft.Leverage, draft.NeedsLeverage = symbol.Position.Leverage, !symbol.KnowsLeverage()
	if o.Leverage > 0 {
		draft.Leverage = bridle.Leverage{Multiple: o.Leverage, Isolated: o.Isolated || draft.market.OnlyIsolated}
		draft.ChangesLeverage = draft.Leverage != symbol.Position.Leverage
	}
	return nil
}

// checkMarginChange refuses a leverage that would move the liquidation price of orders that were judged at another.
func (d *OrderDraft) checkMarginChange() *bridle.Refusal {
	symbol, next := d.Symbol, d.Symbol.NextLeverage()
	if d.Order.Leverage == 0 || d.Leverage == next || !d.Leverage.Isolated && !next.Isolated || symbol.Orders.Reserved.BuySize.IsZero() && symbol.Orders.Reserved.SellSize.IsZero() {
		return nil
	}
	return bridle.Refuse(bridle.InvalidOrder, "Leverage would change the margin of the orders that rest in %s: cancel them first", d.Order.Symbol)
}

func (c *Checker) refuseSymbol(symbol string) *bridle.Refusal {
	return bridle.Refuse(bridle.SymbolNotAllowed, "%s is not on the list of symbols that may be traded: %s", symbol, strings.Join(c.AllowedNames(), ", "))
}

// Reserve makes the draft an order that counts against the limits.
func (c *Checker) Reserve(draft *OrderDraft, clipped bool, now time.Time) *orders.Order {
	o, t, role := &draft.Order, draft.ticket(), ids.Entry
	if draft.Exit {
		role = ids.Exit
	}
	t.Ref = c.IDs.NewRef(role, c.Slot)
	intent := orders.Intent{
		ClientID: o.ClientID, Asked: draft.Asked, Sent: now, Expires: now.Add(c.Config.ActionExpiry), Stop: o.Stop, TakeProfit: o.TakeProfit,
		CancelAt: o.ExpiresAt.UTC(), Joins: draft.joins, Clipped: clipped, Value: o.SizeUSD, UnitLoss: draft.unitLoss,
	}
	if intent.ClientID == "" {
		intent.ClientID = ids.ClientIDFor(t.Ref)
	}
	return c.account.Reserve(&t, &intent)
}

// CheckEntry runs the limits on an entry as the checks left it. They ended in checkRefusal, or in checkErr, if either is not nil.
func (c *Checker) CheckEntry(draft *OrderDraft, results *StageResults, checkRefusal *bridle.Refusal, checkErr error, now time.Time) error {
	o, err := &draft.Order, checkErr
	if o.Leverage == 0 {
		draft.Leverage = draft.Symbol.NextLeverage()
	}
	draft.ChangesLeverage = draft.Leverage != draft.Symbol.Position.Leverage
	isBounded := bridle.IsSet(draft.preparedLimit) && o.Price != draft.preparedLimit
	if mark := draft.Symbol.Position.Mark; err == nil && (mark != draft.mark || isBounded || draft.repriced || c.isStrategy() && !bridle.IsSet(o.Stop)) {
		draft.mark, draft.repriced = mark, true
		err = draft.computeUnitValues(c.Limits)
		if err == nil {
			err = draft.recomputeSize()
		}
	}
	if checkRefusal != nil {
		if bridle.IsSet(checkRefusal.MaxSizeUSD) && err == nil {
			t := c.newEvaluation(draft)
			if maxValue := t.maxPassingValue(); maxValue.LessThan(amount.Min(checkRefusal.MaxSizeUSD, o.SizeUSD)) {
				checkRefusal.MaxSizeUSD, checkRefusal.Reason = maxValue, checkRefusal.Reason+"; other limits allow only "+amount.FormatUSD(maxValue)
			}
		}
		return checkRefusal
	}
	if err != nil {
		return err
	}
	refusal := c.checkLimits(draft, now)
	if !c.Standalone {
		results.RecordDecision(LimitsStageName, refusal)
	}
	return AsError(refusal)
}

// checkLimits is the last word on an entry, exactly as it will be sent.
func (c *Checker) checkLimits(draft *OrderDraft, now time.Time) *bridle.Refusal {
	if r := draft.checkMarginChange(); r != nil {
		return r
	}
	if r := c.checkPreconditions(draft.Symbol, now); r != nil {
		return r
	}
	if r := cmp.Or(c.checkStops(draft), c.checkOtherScopes(draft)); r != nil {
		return r
	}
	t := c.newEvaluation(draft)
	if b := t.firstBreach(draft.Order.Size, draft.Order.SizeUSD); b.limit != withinLimits {
		return t.refusal(b)
	}
	return c.checkOpenOrders()
}

func (c *Checker) checkStops(draft *OrderDraft) *bridle.Refusal {
	if !bridle.IsSet(draft.Order.Stop) && !c.allowsUnprotected() {
		return bridle.Refuse(bridle.NoStopLoss, "an entry needs a stop: give the price at which you would be wrong")
	}
	if c.Limits.AllowUnprotected {
		return nil
	}
	c.account.Portfolio.Refresh()
	if c.account.Portfolio.UnprotectedCount > 0 {
		symbol := c.account.Positions.Active[slices.IndexFunc(c.account.Positions.Active, func(symbol *position.Symbol) bool { return symbol.Totals.UnprotectedSize.IsPositive() })]
		return refuseUnprotected(symbol)
	}
	return nil
}

// RecheckEntry repeats, for an entry that is already reserved, the checks that time and prices can change.
func (c *Checker) RecheckEntry(draft *OrderDraft, reservedAt, now time.Time) *bridle.Refusal {
	if !draft.Symbol.Allowed { // the limits changed since the order was reserved
		return c.refuseSymbol(draft.Symbol.Name)
	}
	if r := c.CheckHalts(c.ActiveHalts(now)); r != nil {
		return r
	}
	if !clock.IsWithin(clock.MaxReadLag, reservedAt, now) {
		if r := c.CheckStaleness(now); r != nil {
			return r
		}
	}
	if draft.Symbol.Position.Mark == draft.mark {
		return nil
	}
	draft.mark = draft.Symbol.Position.Mark
	if r, isRefused := errors.AsType[*bridle.Refusal](draft.checkTriggerPrices()); isRefused {
		return r
	}
	t := c.newEvaluation(draft)
	if b := t.overPriceBand(c.Limits); b.limit != withinLimits {
		return t.refusal(b)
	}
	if b := c.overBudget(exact.Number{}, exact.Number{}); b.limit != withinLimits {
		return c.budgetRefusal(b, "this order is included", nil)
	}
	return nil
}

// AsError keeps a nil refusal from becoming an error that is not nil.
func AsError(r *bridle.Refusal) error {
	if r == nil {
		return nil
	}
	return r
}

// maxOrderLifetime keeps ExpiresAt within the years that a row can encode.
const maxOrderLifetime = 3653 * clock.Day
