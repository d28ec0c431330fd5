package pretrade

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
	"github.com/bridle-go/bridle/risk/internal/amount"
	"github.com/bridle-go/bridle/risk/internal/config"
	"github.com/bridle-go/bridle/risk/internal/ids"
	"github.com/bridle-go/bridle/risk/internal/portfolio"
	"github.com/bridle-go/bridle/risk/internal/position"
)

// limit names a cap. They are tested in this order.
type limit int

const (
	withinLimits limit = iota
	tradeRisk
	positionCap
	netExposure
	gapLoss
	accountLeverage
	tradeLeverage
	liquidationFirst
	liquidationDistance
	lossBudget
	spendCap
	transactionCap
	priceBand
	freeMargin
)

type breach struct {
	limit         limit
	bound, actual decimal.Decimal
	// symbol is the market that is too near to liquidation.
	symbol *position.Symbol
	// isOfStrategy is true if the limit is the strategy's own.
	isOfStrategy bool
}

// evaluation judges one entry at any size.
type evaluation struct {
	*Checker
	draft *OrderDraft
	pool  *portfolio.Sums
	// totals are those of every scope in the draft's market.
	totals *position.Totals
	equity decimal.Decimal
	// sideExposure is the symbol's worst case so far on the entry's side.
	sideExposure decimal.Decimal
}

func (c *Checker) newEvaluation(draft *OrderDraft) evaluation {
	c.account.Portfolio.Refresh()
	t := evaluation{Checker: c, draft: draft, pool: c.account.Portfolio.BackingPool(draft.Symbol), equity: c.account.Portfolio.Equity(), totals: draft.Symbol.MarketTotals()}
	t.sideExposure = t.totals.ExposureOn(draft.Order.Side)
	return t
}

// checkCap returns the breach of a cap, if got is above most.
func checkCap(l limit, bound decimal.Decimal, got exact.Number) breach {
	if got.Above(exact.Of(bound)) {
		return breach{limit: l, bound: bound, actual: got.Decimal()}
	}
	return breach{}
}

// firstBreach returns the first cap that the entry would pass at size, worth usd.
func (e *evaluation) firstBreach(size, usd decimal.Decimal) breach {
	draft, l, f := e.draft, e.Limits, e.totals
	value := exact.Of(usd)
	if e.isStrategy() {
		if b := e.strategyBreach(size, usd); b.limit != withinLimits {
			return b
		}
	}
	if maxRisk := config.EffectiveCap(l.MaxTradeRisk, l.MaxTradeRiskOfEquity, e.equity); bridle.IsSet(maxRisk) {
		if b := checkCap(tradeRisk, maxRisk, e.tradeRisk(size)); b.limit != withinLimits {
			return b
		}
	}
	worst := exact.Of(e.sideExposure).Add(value)
	if b := checkCap(positionCap, config.EffectiveCap(l.MaxPosition, l.MaxPositionOfEquity, e.equity), worst); b.limit != withinLimits {
		return b
	}
	if b := e.portfolioBreach(value); b.limit != withinLimits {
		return b
	}
	added := worst.Sub(exact.Of(f.Exposure))
	if added.Sign() < 0 {
		added = exact.Number{}
	}
	exposure := exact.Of(e.account.Portfolio.All.Exposure).Add(added)
	if !e.equity.IsPositive() || exposure.Above(exact.Of(l.MaxLeverage).Mul(exact.Of(e.equity))) {
		return breach{limit: accountLeverage, bound: l.MaxLeverage, actual: exposure.Decimal()}
	}
	if b := e.overTradeLeverage(l); b.limit != withinLimits {
		return b
	}
	loss := e.addedLoss(size)
	if b := e.checkLiquidation(size, exposure, exact.Of(e.account.Portfolio.All.Loss).Add(loss)); b.limit != withinLimits {
		return b
	}
	if bridle.IsSet(draft.groupMaxLoss) { // the budget has the group's MaxLoss already
		loss = loss.Sub(exact.Of(size).Mul(exact.Of(draft.unitLoss)))
	}
	if b := e.overBudget(loss, loss); b.limit != withinLimits {
		return b
	}
	if b := e.overSpendingCaps(usd); b.limit != withinLimits {
		return b
	}
	if b := e.overPriceBand(l); b.limit != withinLimits {
		return b
	}
	share := exact.Of(e.marginRate())
	need := added.Mul(share).Add(value.Mul(exact.Of(draft.market.TakerFee)))
	if draft.ChangesLeverage && !draft.Leverage.Isolated && !draft.Symbol.Position.Leverage.Isolated {
		need = need.Add(exact.Of(f.Exposure).Mul(share)).Sub(f.Initial)
	}
	if free := e.pool.Equity().Sub(e.pool.Initial); need.Above(free) {
		return breach{limit: freeMargin, bound: free.Decimal(), actual: need.Decimal()}
	}
	return breach{}
}

func (e *evaluation) overPriceBand(l *config.Limits) breach {
	draft, maxDeviation := e.draft, l.MaxPriceDeviation
	if through := amount.UnitPnL(draft.Order.Side, draft.mark, draft.Order.Price); through.Above(exact.Of(draft.mark).Mul(exact.Of(maxDeviation))) {
		return breach{limit: priceBand, bound: maxDeviation, actual: through.Decimal().DivRound(draft.mark, 6)}
	}
	return breach{}
}

func (e *evaluation) marginRate() decimal.Decimal {
	if e.draft.ChangesLeverage {
		return position.Inverse(e.draft.Leverage.Multiple)
	}
	return e.draft.Symbol.MarginRate()
}

func (c *Checker) overSpendingCaps(value decimal.Decimal) breach {
	b := checkSpendingCaps(c.Limits, c.account.Orders.Spent, value)
	if b.limit == withinLimits && c.isStrategy() {
		return checkSpendingCaps(c.ownLimits(), c.account.Orders.SpentBy(c.Slot), value).ofStrategy()
	}
	return b
}

func checkSpendingCaps(l *config.Limits, spent, value decimal.Decimal) breach {
	if bridle.IsSet(l.MaxDailySpend) {
		if b := checkCap(spendCap, l.MaxDailySpend, exact.Of(spent).Add(exact.Of(value))); b.limit != withinLimits {
			return b
		}
	}
	if bridle.IsSet(l.MaxTransaction) {
		return checkCap(transactionCap, l.MaxTransaction, exact.Of(value))
	}
	return breach{}
}

// maxPassingValue returns the greatest value, up to the entry's own, that passes every
// cap. Each cap only tightens with size, so bisection finds it.
func (e *evaluation) maxPassingValue() decimal.Decimal {
	draft := e.draft
	passes, fails := amount.Zero, draft.Order.Size
	if e.firstBreach(fails, draft.Order.SizeUSD).limit == withinLimits {
		return draft.Order.SizeUSD
	}
	// One lot less is tried first, since a sizer's search probes just above the maximum.
	for size := fails.Sub(draft.market.Lot()); size.GreaterThan(passes); size = draft.market.RoundSize(passes.Add(fails).Mul(amount.Half)) {
		if e.firstBreach(size, size.Mul(draft.unitValue)).limit == withinLimits {
			passes = size
		} else {
			fails = size
		}
	}
	// One cent up still rounds down to this size, unless a lot is worth less than that.
	value := passes.Mul(draft.unitValue).RoundCeil(2)
	if draft.market.SizeFor(value, draft.unitValue).GreaterThan(passes) {
		value = passes.Mul(draft.unitValue).RoundFloor(2)
	}
	if draft.market.SizeFor(value, draft.unitValue).Mul(amount.Min(draft.Order.Price, draft.mark)).LessThan(draft.market.MinValue()) {
		return amount.Zero
	}
	return value
}

func (e *evaluation) refusal(b breach) *bridle.Refusal {
	o := &e.draft.Order
	var r *bridle.Refusal
	switch b.limit {
	case tradeRisk:
		r = bridle.Refuse(bridle.TradeRiskTooLarge, "this order would lose %s at its stop, and the limit is %s", amount.FormatUSD(b.actual), amount.FormatUSD(b.bound))
	case positionCap:
		r = bridle.Refuse(bridle.PositionTooLarge, "%s could reach %s, and the cap is %s", o.Symbol, amount.FormatUSD(b.actual), amount.FormatUSD(b.bound))
	case netExposure, gapLoss:
		r = e.portfolioRefusal(b, o.Side)
	case accountLeverage:
		equity, exposure := e.equity, b.actual
		if b.isOfStrategy {
			equity = e.account.PnL.StrategyTotals(e.Slot).Equity
		}
		if !equity.IsPositive() {
			return e.nameLimit(b, bridle.Refuse(bridle.LeverageTooHigh, "the account's equity is %s", amount.FormatUSD(equity)))
		}
		b.actual = exposure.DivRound(equity, 8).RoundCeil(2)
		r = bridle.Refuse(bridle.LeverageTooHigh, "%s of exposure on %s of equity is %sx, and the limit is %sx", amount.FormatUSD(exposure), amount.FormatUSD(equity), b.actual, b.bound)
	case tradeLeverage:
		r = bridle.Refuse(bridle.LeverageTooHigh, "%s would trade at %sx, and the limit is %sx", o.Symbol, b.actual, b.bound)
	case liquidationFirst:
		r = refuseStopPastLiquidation(cmp.Or(b.symbol, e.draft.Symbol).Market.Symbol, b.bound, b.actual)
	case liquidationDistance:
		r = bridle.Refuse(bridle.LiquidationTooClose, "%s would be %s from liquidation, and the least allowed is %s", b.symbol.Market.Symbol, amount.FormatPercent(b.actual), amount.FormatPercent(b.bound))
	case lossBudget:
		r = e.budgetRefusal(b, "this order "+amount.FormatUSD(e.addedLoss(o.Size).Decimal()), nil)
	case priceBand:
		r = bridle.Refuse(bridle.PriceTooFar, "a %s at %s is %s through the market at %s, and the limit is %s", o.Side, o.Price, amount.FormatPercent(b.actual), e.draft.mark, amount.FormatPercent(b.bound))
	case freeMargin:
		r = bridle.Refuse(bridle.InsufficientMargin, "this order needs %s of margin and fees, and %s is free", amount.FormatUSD(b.actual), amount.FormatUSD(b.bound))
	default:
		r = e.spendRefusal(b)
	}
	r.Limit, r.Got = b.bound, b.actual
	if b.limit != lossBudget {
		r = e.nameLimit(b, r)
	}
	if b.limit == tradeLeverage || b.limit == priceBand {
		return r
	}
	if maxValue := e.maxPassingValue(); maxValue.IsPositive() || b.limit != liquidationFirst && b.limit != liquidationDistance {
		suggestSize(r, maxValue)
	}
	return r
}

// suggestSize tells the caller what would pass.
func suggestSize(r *bridle.Refusal, maxValue decimal.Decimal) {
	r.MaxSizeUSD = amount.OrZero(maxValue)
	if maxValue.IsPositive() {
		r.Reason += "; " + amount.FormatUSD(maxValue) + " would pass"
	} else {
		r.Reason += "; no size would pass"
	}
}

func (c *Checker) spendRefusal(b breach) *bridle.Refusal {
	r := bridle.Refuse(bridle.TransactionTooLarge, "%s is more than the %s allowed in one transaction", amount.FormatUSD(b.actual), amount.FormatUSD(b.bound))
	if b.limit == spendCap {
		r = bridle.Refuse(bridle.DailySpendExceeded, "the day's spend would reach %s, and the cap is %s", amount.FormatUSD(b.actual), amount.FormatUSD(b.bound))
		r.Until = c.account.PnL.Ledger.Tomorrow
	}
	r.Limit, r.Got = b.bound, b.actual
	return r
}

// budgetRefusal names what uses the budget, the largest first, leaving out except's position and, for a strategy, those of other scopes.
func (c *Checker) budgetRefusal(b breach, this string, except *position.Symbol) *bridle.Refusal {
	if b.isOfStrategy {
		return c.strategyBudgetRefusal(b, this)
	}
	parts := []string{this}
	users := slices.DeleteFunc(slices.Clone(c.account.Positions.Active), func(symbol *position.Symbol) bool {
		isHidden := c.isStrategy() && symbol.Slot != c.Slot
		return isHidden || symbol == except || !symbol.Totals.Loss.IsPositive()
	})
	slices.SortStableFunc(users, func(a, b *position.Symbol) int { return b.Totals.Loss.Cmp(a.Totals.Loss) })
	for i, symbol := range users {
		if i == 5 {
			parts = append(parts, fmt.Sprintf("%d more symbols", len(users)-i))
			break
		}
		parts = append(parts, symbol.Market.Symbol+" "+amount.FormatUSD(symbol.Totals.Loss))
	}
	result, _ := c.account.PnL.DailyPnL()
	r := bridle.Refuse(bridle.LossBudgetExceeded, "if every stop fired the day would lose %s, and the limit is %s (the day stands at %s; at risk: %s)",
		amount.FormatUSD(b.actual), amount.FormatUSD(b.bound), amount.FormatUSD(result), strings.Join(parts, ", "))
	if c.account.Portfolio.All.AtRisk.GreaterThan(amount.Sub(c.account.Portfolio.All.Loss, result)) {
		r.Reason = fmt.Sprintf("the capital at risk, from entry prices to stops, would be %s, and the limit is %s: gains do not raise it (%s; already at risk: %s)",
			amount.FormatUSD(b.actual), amount.FormatUSD(b.bound), this, amount.FormatUSD(c.account.Portfolio.All.AtRisk))
	}
	r.Limit, r.Got = b.bound, b.actual
	return r
}

// BudgetUsed returns the part of the daily limit that is used with addedLoss more at
// the stops and addedRisk more capital at risk. It is the greater of two amounts: the
// day's loss were every stop to fire, and the capital at risk, which gains do not offset.
func (c *Checker) BudgetUsed(addedLoss, addedRisk exact.Number) exact.Number {
	c.account.Portfolio.Refresh()
	dailyPnL, _ := c.account.PnL.ExactDailyPnL()
	if len(c.account.Groups) > 0 {
		groupLoss, groupRisk := c.account.GroupBudgetChange(ids.DefaultSlot)
		addedLoss, addedRisk = addedLoss.Add(groupLoss), addedRisk.Add(groupRisk)
	}
	spotLoss := exact.Of(c.account.Spot.Exposure()).Mul(exact.Of(c.Limits.AssumedMove)).Add(exact.Of(c.account.Spot.ExpectedFees()))
	atStops := exact.Of(c.account.Portfolio.All.Loss).Add(addedLoss).Sub(dailyPnL)
	return exact.Max(atStops, exact.Of(c.account.Portfolio.All.AtRisk).Add(addedRisk)).Add(spotLoss)
}

// overBudget tests BudgetUsed against the daily limit.
func (c *Checker) overBudget(addedLoss, addedRisk exact.Number) breach {
	if c.isStrategy() {
		if b := c.overStrategyBudget(addedLoss, addedRisk); b.limit != withinLimits {
			return b
		}
	}
	return checkCap(lossBudget, c.account.PnL.MaxDailyLoss(c.account.Portfolio.Equity()), c.BudgetUsed(addedLoss, addedRisk))
}

// addedLoss returns what an entry of size would lose at its stop, with fees and the added cost of exiting.
func (e *evaluation) addedLoss(size decimal.Decimal) exact.Number {
	symbol, side := e.draft.Symbol, e.draft.Order.Side
	return exact.Of(size).Mul(exact.Of(e.draft.unitLoss)).Add(e.account.Positions.ExitCost(symbol, side, exact.Of(size))).Sub(e.account.Positions.ExitCost(symbol, side, exact.Number{}))
}

// tradeRisk returns what the per-trade limit counts for the entry at size.
func (e *evaluation) tradeRisk(size decimal.Decimal) exact.Number {
	if bridle.IsSet(e.draft.groupMaxLoss) {
		return exact.Of(e.draft.groupMaxLoss)
	}
	return exact.Of(size).Mul(exact.Of(e.draft.UnitRisk))
}

func (e *evaluation) overTradeLeverage(l *config.Limits) breach {
	draft := e.draft
	if maxLeverage := min(draft.market.MaxLeverage, cmp.Or(l.MaxTradeLeverage, draft.market.MaxLeverage)); (draft.Order.Leverage > 0 || draft.Leverage.Isolated) && draft.Leverage.Multiple > maxLeverage {
		return breach{limit: tradeLeverage, bound: bridle.Num(maxLeverage), actual: bridle.Num(draft.Leverage.Multiple)}
	}
	return breach{}
}
