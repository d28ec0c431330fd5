package pretrade

import (
	"cmp"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
	"github.com/bridle-go/bridle/risk/internal/amount"
	"github.com/bridle-go/bridle/risk/internal/config"
	"github.com/bridle-go/bridle/risk/internal/halts"
	"github.com/bridle-go/bridle/risk/internal/ids"
	"github.com/bridle-go/bridle/risk/internal/pnl"
	"github.com/bridle-go/bridle/risk/internal/position"
)

// ForStrategy returns the checker of the strategy in slot. It runs that strategy's limits after the account's.
// The rate limits that bound the store are its own, so that one strategy cannot use up another's.
func (c *Checker) ForStrategy(slot ids.Slot) *Checker {
	own := NewChecker(c.account)
	own.Slot, own.Moves, own.urgentExits = slot, c.Moves, c.urgentExits
	return own
}

func (c *Checker) isStrategy() bool { return c.Slot != ids.DefaultSlot }

// ownLimits returns the limits of the checker's own scope.
func (c *Checker) ownLimits() *config.Limits {
	if c.isStrategy() {
		return c.ConfigOf(c.Slot).Limits()
	}
	return c.Limits
}

func (c *Checker) allowsUnprotected() bool {
	return c.Limits.AllowUnprotected && c.ownLimits().AllowUnprotected
}

// ActiveHalts returns the halts that bind the checker's scope.
func (c *Checker) ActiveHalts(now time.Time) []halts.Halt {
	return c.account.ActiveHaltsOf(c.Slot, now)
}

// findSymbol returns the scope's part of the market called name in any letter case, or nil if there is no such market.
func (c *Checker) findSymbol(name string) *position.Symbol {
	root := c.account.Positions.Find(name)
	if root == nil {
		return nil
	}
	if part := root.FindPart(c.Slot); part != nil {
		return part
	}
	if !config.IsListed(c.ownLimits().Symbols, name) {
		return root.Detached(c.Slot) // a part would make the market shared for nothing
	}
	return c.account.Positions.PartOf(root, c.Slot)
}

// AllowedNames returns the scope's symbols as the venue spells them.
func (c *Checker) AllowedNames() []string {
	names := c.account.Positions.AllowedNames()
	if !c.isStrategy() {
		return names
	}
	return slices.DeleteFunc(names, func(name string) bool { return !config.IsListed(c.ownLimits().Symbols, name) })
}

// checkOtherScopes refuses an entry that the exchange would net against another scope's size, or that would change its margin.
func (c *Checker) checkOtherScopes(draft *OrderDraft) *bridle.Refusal {
	symbol, side := draft.Symbol, draft.Order.Side
	if r := c.checkGroupedMarket(symbol.Name, bridle.Token{}, bridle.IsSet(draft.groupMaxLoss)); r != nil {
		return r
	}
	if !symbol.IsShared() {
		return nil
	}
	if other := symbol.FindOpposite(side); other != nil {
		return bridle.Refuse(bridle.OppositePosition, "%s has a position or an entry against a %s in %s, and the exchange would net the two", c.describeScope(other.Slot), side, symbol.Name)
	}
	if draft.Order.Leverage > 0 && draft.Leverage != symbol.NextLeverage() && !symbol.IsWholePosition() {
		return bridle.Refuse(bridle.InvalidOrder, "Leverage would change the margin of another strategy's size in %s: leave it out", symbol.Name)
	}
	return nil
}

func (c *Checker) describeScope(slot ids.Slot) string {
	if slot == ids.DefaultSlot {
		return "the account's default scope"
	}
	return "strategy " + c.StrategyName(slot)
}

// checkStrategyRate is the strategy's own limit on entries a minute.
func (c *Checker) checkStrategyRate(now time.Time) *bridle.Refusal {
	if !c.isStrategy() {
		return nil
	}
	entries, limit := c.account.Orders.EntriesInLastMinute(c.Slot, now), c.ownLimits().MaxOrdersPerMinute
	if len(entries) < limit {
		return nil
	}
	return c.account.PnL.NameStrategy(c.Slot, refuseRate(len(entries), limit, entries[len(entries)-limit].Intent.Sent, now))
}

// strategyBreach returns the first of the strategy's own caps that the entry would pass at size, worth usd.
// The loss budget and the spending caps are tested together with the account's.
func (e *evaluation) strategyBreach(size, usd decimal.Decimal) breach {
	draft, limits, totals := e.draft, e.ownLimits(), e.account.PnL.StrategyTotals(e.Slot)
	if maxRisk := config.EffectiveCap(limits.MaxTradeRisk, limits.MaxTradeRiskOfEquity, totals.Equity); bridle.IsSet(maxRisk) {
		if b := checkCap(tradeRisk, maxRisk, e.tradeRisk(size)); b.limit != withinLimits {
			return b.ofStrategy()
		}
	}
	own := &draft.Symbol.Totals
	worst := exact.Of(own.Long).Add(exact.Of(usd))
	if draft.Order.Side == bridle.Sell {
		worst = exact.Of(own.Short).Add(exact.Of(usd))
	}
	if b := checkCap(positionCap, config.EffectiveCap(limits.MaxPosition, limits.MaxPositionOfEquity, totals.Equity), worst); b.limit != withinLimits {
		return b.ofStrategy()
	}
	exposure := totals.Exposure.Add(totals.SpotExposure).Add(exact.Max(worst.Sub(exact.Of(own.Exposure)), exact.Number{}))
	if exposure.Above(exact.Of(limits.MaxLeverage).Mul(exact.Of(totals.Equity))) {
		return breach{limit: accountLeverage, bound: limits.MaxLeverage, actual: exposure.Decimal()}.ofStrategy()
	}
	if b := e.overTradeLeverage(limits); b.limit != withinLimits {
		return b.ofStrategy()
	}
	return e.overPriceBand(limits).ofStrategy()
}

func (b breach) ofStrategy() breach {
	b.isOfStrategy = true
	return b
}

// nameLimit says in refusal whose limit b is, if that is the strategy's.
func (c *Checker) nameLimit(b breach, refusal *bridle.Refusal) *bridle.Refusal {
	if b.isOfStrategy {
		return c.account.PnL.NameStrategy(c.Slot, refusal)
	}
	return refusal
}

// StrategyBudgetUsed is BudgetUsed for the checker's strategy, with its totals.
func (c *Checker) StrategyBudgetUsed(totals *pnl.StrategyTotals, addedLoss, addedRisk exact.Number) exact.Number {
	atStops, atRisk := addedLoss.Sub(totals.DailyPnL), addedRisk
	for _, part := range c.account.Positions.PartsOf(c.Slot) {
		if part.Totals.Exposure.IsZero() {
			continue
		}
		exitCost := c.account.Positions.MarginalExitCost(part)
		atStops, atRisk = atStops.Add(exact.Of(part.Totals.Loss)).Add(exitCost), atRisk.Add(exact.Of(part.Totals.AtRisk)).Add(exitCost)
	}
	groupLoss, groupRisk := c.account.GroupBudgetChange(c.Slot)
	spotLoss := totals.SpotExposure.Mul(exact.Of(c.Limits.AssumedMove))
	return exact.Max(atStops.Add(groupLoss), atRisk.Add(groupRisk)).Add(spotLoss)
}

func (c *Checker) overStrategyBudget(addedLoss, addedRisk exact.Number) breach {
	totals := c.account.PnL.StrategyTotals(c.Slot)
	return checkCap(lossBudget, c.account.PnL.StrategyDailyLimit(c.Slot, totals.Equity), c.StrategyBudgetUsed(&totals, addedLoss, addedRisk)).ofStrategy()
}

func (c *Checker) strategyBudgetRefusal(b breach, this string) *bridle.Refusal {
	dailyPnL := c.account.PnL.StrategyTotals(c.Slot).DailyPnL.Decimal()
	r := bridle.Refuse(bridle.LossBudgetExceeded, "its loss at the stops, or its capital at risk, would be %s, and its limit is %s (its daily PnL is %s; at risk: %s)",
		amount.FormatUSD(b.actual), amount.FormatUSD(b.bound), amount.FormatUSD(dailyPnL), this)
	r.Limit, r.Got = b.bound, b.actual
	return c.nameLimit(b, r)
}

// checkStrategyPurchase holds a purchase of value to the strategy's capital, which its perpetuals and tokens share.
func (c *Checker) checkStrategyPurchase(value decimal.Decimal) *bridle.Refusal {
	if !c.isStrategy() {
		return nil
	}
	totals, maxLeverage := c.account.PnL.StrategyTotals(c.Slot), c.ownLimits().MaxLeverage
	exposure := totals.Exposure.Add(totals.SpotExposure).Add(exact.Of(value))
	if !exposure.Above(exact.Of(maxLeverage).Mul(exact.Of(totals.Equity))) {
		return nil
	}
	return c.account.PnL.NameStrategy(c.Slot, bridle.Refuse(bridle.LeverageTooHigh, "%s of exposure on %s of equity is over the limit of %sx",
		amount.FormatUSD(exposure.Decimal()), amount.FormatUSD(totals.Equity), maxLeverage))
}

// checkStrategyLoosening is the strategy's per-trade limit for a stop that would lose risk.
func (c *Checker) checkStrategyLoosening(risk decimal.Decimal) *bridle.Refusal {
	if !c.isStrategy() {
		return nil
	}
	return c.account.PnL.NameStrategy(c.Slot, checkStopRisk(c.ownLimits(), c.account.PnL.StrategyTotals(c.Slot).Equity, risk))
}

// checkGroupedMarket refuses an entry in a market that one of the scope's groups has, since it would escape the loss budget.
func (c *Checker) checkGroupedMarket(symbol string, token bridle.Token, isGroupLeg bool) *bridle.Refusal {
	if group := c.account.FindGroup(c.Slot, symbol, token); group != nil && !isGroupLeg {
		return bridle.Refuse(bridle.InvalidOrder, "%s is a leg of group %s, and takes no other entry until that has ended", cmp.Or(symbol, token.Symbol), group.ID)
	}
	return nil
}

// JoinGroup makes d a leg of a group that may lose maxLoss. With maxLoss unset it is no leg.
func (d *OrderDraft) JoinGroup(maxLoss decimal.Decimal) { d.groupMaxLoss = maxLoss }
