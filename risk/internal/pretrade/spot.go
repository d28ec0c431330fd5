package pretrade

import (
	"cmp"
	"fmt"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
	"github.com/bridle-go/bridle/risk/internal/amount"
	"github.com/bridle-go/bridle/risk/internal/config"
	"github.com/bridle-go/bridle/risk/internal/ids"
	"github.com/bridle-go/bridle/risk/internal/orders"
	"github.com/bridle-go/bridle/risk/internal/position"
)

// CheckSpend is the floor for what has no stop: a purchase, or a host's own spending.
func (c *Checker) CheckSpend(value decimal.Decimal, now time.Time) *bridle.Refusal {
	if r := c.CheckHalts(c.ActiveHalts(now)); r != nil || value.IsZero() {
		return r
	}
	b := c.overSpendingCaps(value)
	if b.limit == withinLimits {
		return nil
	}
	r := c.nameLimit(b, c.spendRefusal(b))
	suggestSize(r, c.spendable(value))
	return r
}

// spendable returns the most of value that the spending caps allow.
func (c *Checker) spendable(value decimal.Decimal) decimal.Decimal {
	if c.isStrategy() {
		value = capSpend(c.ownLimits(), c.account.Orders.SpentBy(c.Slot), value)
	}
	return capSpend(c.Limits, c.account.Orders.Spent, value)
}

func capSpend(l *config.Limits, spent, value decimal.Decimal) decimal.Decimal {
	if bridle.IsSet(l.MaxTransaction) {
		value = amount.Min(value, l.MaxTransaction)
	}
	if bridle.IsSet(l.MaxDailySpend) {
		value = amount.Min(value, amount.PositiveDifference(l.MaxDailySpend, spent).RoundFloor(2))
	}
	return value
}

// checkPurchase runs the limits on a purchase that spends value, and loses entryCost of that at once.
func (c *Checker) checkPurchase(quote *bridle.Quote, entryCost decimal.Decimal, isGroupLeg bool, now time.Time) *bridle.Refusal {
	value := quote.In
	if r := cmp.Or(c.CheckSpend(value, now), c.CheckStaleness(now), c.checkPortfolioPurchase(value), c.checkCollateral(value), c.checkStrategyPurchase(value), c.checkGroupedMarket("", quote.Token, isGroupLeg)); r != nil {
		return r
	}
	loss := exact.Of(entryCost)
	if !isGroupLeg { // or else the budget has the group's MaxLoss already
		loss = loss.Add(exact.Of(value).Mul(exact.Of(c.Limits.AssumedMove)))
	}
	if b := c.overBudget(loss, loss); b.limit != withinLimits {
		return c.budgetRefusal(b, "this purchase "+amount.FormatUSD(loss.Decimal()), nil)
	}
	return nil
}

// checkCollateral tests the leverage and liquidation limits with spent taken out of the margin collateral.
func (c *Checker) checkCollateral(spent decimal.Decimal) *bridle.Refusal {
	c.account.Portfolio.Refresh()
	exposure, equity := c.account.Portfolio.All.Exposure, amount.Sub(c.account.Portfolio.Equity(), spent)
	if !c.account.Spot.SpendsCollateral || exposure.IsZero() {
		return nil
	}
	if exposure.GreaterThan(amount.Mul(c.Limits.MaxLeverage, equity)) {
		r := bridle.Refuse(bridle.LeverageTooHigh, "this purchase would leave %s of equity behind %s of exposure, and the limit is %sx", amount.FormatUSD(equity), amount.FormatUSD(exposure), c.Limits.MaxLeverage)
		r.Limit = c.Limits.MaxLeverage
		if equity.IsPositive() {
			r.Got = exposure.DivRound(equity, 8).RoundCeil(2)
		}
		return r
	}
	for _, symbol := range c.account.Positions.Active {
		if symbol.Position.Leverage.Isolated || symbol.Totals.Exposure.IsZero() || c.account.Portfolio.Pooled && symbol.Market.Pool != "" {
			continue
		}
		if size, from, stop := symbol.WorstCase(); bridle.IsSet(stop) {
			backing := c.account.Portfolio.BackingPool(symbol).ExcessMargin().Add(symbol.MarketTotals().Maintenance).Sub(exact.Of(spent)).Sub(exact.Of(c.account.Portfolio.CrossLoss(symbol))).Decimal()
			if price := symbol.Market.LiquidationPrice(size, from, backing); price.IsPositive() && !amount.SideOf(size).Beyond(stop, price) {
				return refuseStopPastLiquidation(symbol.Market.Symbol, price, stop)
			}
		}
		minimum := c.Limits.MinLiquidationDistance
		if price := c.account.Portfolio.LiquidationPrice(symbol, spent); bridle.IsSet(minimum) && position.IsNearLiquidation(symbol.Position.Side(), price, symbol.Position.Mark, minimum) {
			b := nearBreach(symbol, symbol.Position.Side(), price, symbol.Position.Mark, minimum)
			r := bridle.Refuse(bridle.LiquidationTooClose, "%s would be %s from liquidation, and the least allowed is %s", symbol.Market.Symbol, amount.FormatPercent(b.actual), amount.FormatPercent(minimum))
			r.Limit, r.Got = minimum, b.actual
			return r
		}
	}
	return nil
}

// AdmitPurchase runs the limits on a quoted purchase, unless the checks ended in checkRefusal. With keep it counts toward the rate limit.
func (c *Checker) AdmitPurchase(quote *bridle.Quote, results *StageResults, checkRefusal *bridle.Refusal, isGroupLeg, keep bool, now time.Time) *bridle.Refusal {
	if checkRefusal != nil {
		if bridle.IsSet(checkRefusal.MaxSizeUSD) {
			checkRefusal.MaxSizeUSD = c.spendable(checkRefusal.MaxSizeUSD)
		}
		return checkRefusal
	}
	entryCost := amount.PositiveDifference(quote.In, amount.Mul(quote.Out, quote.Price)).Truncate(8)
	fees := amount.Add(quote.Fee, quote.Fee) // those of the purchase and of its sale
	refusal := c.checkPurchase(quote, amount.Add(entryCost, fees), isGroupLeg, now)
	if refusal == nil && !c.IsFresh(quote.Time, now) {
		refusal = refuseStale("the quote", quote.Time, now)
	}
	results.RecordDecision(LimitsStageName, refusal)
	if refusal == nil && keep {
		return c.TakeSpend(now)
	}
	return refusal
}

// SaleSize returns how much of holding a sale is for, and whether that is all that the gates bought.
func (c *Checker) SaleSize(slot ids.Slot, sale *bridle.Swap, holding *bridle.Holding) (size decimal.Decimal, sellsAll bool, err error) {
	sellable := c.account.SellableSize(slot, holding)
	size = cmp.Or(sale.Size, sellable)
	switch {
	case bridle.IsSet(sale.SizeUSD) && !holding.Price.IsPositive():
		return size, false, bridle.Refuse(bridle.InvalidOrder, "%s has no price, so give the Size to sell", holding.Token.Symbol)
	case sellable.IsZero():
		return size, false, bridle.Refuse(bridle.SymbolNotAllowed, "the gate did not buy the account's %s, or is selling its part already", holding.Token.Symbol)
	case bridle.IsSet(sale.SizeUSD):
		size, _ = sale.SizeUSD.QuoRem(holding.Price, 18)
	}
	return amount.Min(size, sellable), !size.LessThan(sellable), nil
}

// AdmitSale checks a quoted sale against those under way. A sale is not reduce-only, so if
// the token isShared with the owner, gates that sell at once must learn of each other.
func (c *Checker) AdmitSale(slot ids.Slot, quote *bridle.Quote, sellsAll bool, now time.Time) (isShared bool, err error) {
	holding := c.account.Spot.Holding(quote.Token)
	sellable := c.account.SellableSize(slot, &holding)
	if quote.In.GreaterThan(sellable) {
		return false, fmt.Errorf("%w: another sale of %s is under way", orders.ErrNoPosition, holding.Token.Symbol)
	}
	if !sellsAll {
		err = AsError(c.TakeSpend(now))
	}
	return holding.Size.GreaterThan(sellable), err
}
