package pretrade

import (
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
	"github.com/bridle-go/bridle/risk/internal/amount"
	"github.com/bridle-go/bridle/risk/internal/config"
	"github.com/bridle-go/bridle/risk/internal/ids"
	"github.com/bridle-go/bridle/risk/internal/position"
)

// Blocker is a condition that refuses entries of any size.
type Blocker struct {
	Refusal *bridle.Refusal
	// Symbol is the market that causes it, if one does. With IsLocal, only entries in that market are refused.
	Symbol  string
	IsLocal bool
}

// FindBlockers returns every condition, halts aside, for which the limits refuse entries of any size.
func (c *Checker) FindBlockers(now time.Time) (blockers []Blocker) {
	c.account.Portfolio.Refresh()
	equity := c.account.Portfolio.Equity()
	for _, refusal := range []*bridle.Refusal{
		c.CheckStaleness(now), c.checkOrderRate(now), c.checkOpenOrders(),
		checkLeverageLeft(c.Limits, c.account.Portfolio.All.Exposure, equity),
		checkBudgetLeft(c.BudgetUsed(exact.Number{}, exact.Number{}), c.account.PnL.MaxDailyLoss(equity)),
		checkSpendLeft(c.Limits, c.account.Orders.Spent),
	} {
		if refusal != nil {
			blockers = append(blockers, Blocker{Refusal: refusal})
		}
	}
	for _, symbol := range c.account.Positions.Active {
		if symbol != symbol.Root() {
			continue
		}
		if refusal := c.checkMarket(symbol, now); refusal != nil {
			blockers = append(blockers, Blocker{Refusal: refusal, Symbol: symbol.Name, IsLocal: true})
		}
		if refusal := c.checkLiquidationDistanceLeft(symbol); refusal != nil {
			blockers = append(blockers, Blocker{Refusal: refusal, Symbol: symbol.Name})
		}
	}
	if !c.Limits.AllowUnprotected {
		blockers = append(blockers, c.findUnprotected()...)
	}
	return blockers
}

// FindStrategyBlockers is FindBlockers for the own limits of the strategy in slot, which this gate runs.
func (c *Checker) FindStrategyBlockers(slot ids.Slot, now time.Time) (blockers []Blocker) {
	c = &Checker{Env: c.Env, account: c.account, Slot: slot} // it takes no token, so it needs no rate limiter
	totals, limits := c.account.PnL.StrategyTotals(slot), c.ownLimits()
	for _, refusal := range []*bridle.Refusal{
		checkLeverageLeft(limits, totals.Exposure.Add(totals.SpotExposure).Decimal(), totals.Equity),
		checkBudgetLeft(c.StrategyBudgetUsed(&totals, exact.Number{}, exact.Number{}), c.account.PnL.StrategyDailyLimit(slot, totals.Equity)),
		checkSpendLeft(limits, c.account.Orders.SpentBy(slot)),
	} {
		if refusal != nil {
			blockers = append(blockers, Blocker{Refusal: c.account.PnL.NameStrategy(slot, refusal)})
		}
	}
	if refusal := c.checkStrategyRate(now); refusal != nil {
		blockers = append(blockers, Blocker{Refusal: refusal})
	}
	if c.Limits.AllowUnprotected && !limits.AllowUnprotected {
		blockers = append(blockers, c.findUnprotected()...)
	}
	return blockers
}

// findUnprotected returns one blocker for each market in which some size has no stop.
func (c *Checker) findUnprotected() (blockers []Blocker) {
	for _, symbol := range c.account.Positions.Active {
		if symbol.Totals.UnprotectedSize.IsPositive() {
			blockers = append(blockers, Blocker{Refusal: refuseUnprotected(symbol), Symbol: symbol.Name})
		}
	}
	return slices.CompactFunc(blockers, func(a, b Blocker) bool { return a.Symbol == b.Symbol })
}

func (c *Checker) checkMarket(symbol *position.Symbol, now time.Time) *bridle.Refusal {
	switch {
	case !symbol.Allowed:
		return nil
	case symbol.Market.Delisted:
		return refuseDelisted(symbol.Name)
	}
	return c.checkPrices(symbol, now)
}

func checkLeverageLeft(limits *config.Limits, exposure, equity decimal.Decimal) *bridle.Refusal {
	if len(limits.Symbols) == 0 { // the gate only swaps
		return nil
	}
	if equity.IsPositive() && !exact.Of(exposure).Above(exact.Of(limits.MaxLeverage).Mul(exact.Of(equity))) {
		return nil
	}
	return bridle.Refuse(bridle.LeverageTooHigh, "an exposure of %s on an equity of %s leaves no room under a leverage of %s", amount.FormatUSD(exposure), amount.FormatUSD(equity), limits.MaxLeverage)
}

func checkBudgetLeft(used exact.Number, limit decimal.Decimal) *bridle.Refusal {
	if exact.Of(limit).Above(used) {
		return nil
	}
	return bridle.Refuse(bridle.LossBudgetExceeded, "the day's loss and the open risk take %s of the daily limit of %s", amount.FormatUSD(used.Decimal()), amount.FormatUSD(limit))
}

func checkSpendLeft(limits *config.Limits, spent decimal.Decimal) *bridle.Refusal {
	if limit := limits.MaxDailySpend; bridle.IsSet(limit) && !spent.LessThan(limit) {
		return bridle.Refuse(bridle.DailySpendExceeded, "all of the daily spend of %s is used", amount.FormatUSD(limit))
	}
	return nil
}

func (c *Checker) checkLiquidationDistanceLeft(symbol *position.Symbol) *bridle.Refusal {
	minimum := c.Limits.MinLiquidationDistance
	for part := range symbol.Family {
		if !bridle.IsSet(minimum) || part.Position.Size.IsZero() {
			continue
		}
		p := c.account.Portfolio.WithMargin(part, part.Position)
		if p.Liquidation.IsPositive() && p.Mark.Sub(p.Liquidation).Abs().LessThan(p.Mark.Mul(minimum)) {
			return bridle.Refuse(bridle.LiquidationTooClose, "%s is marked at %s and liquidated at %s, which is nearer than Limits.MinLiquidationDistance", symbol.Name, p.Mark, p.Liquidation)
		}
	}
	return nil
}

func (c *Checker) checkOpenOrders() *bridle.Refusal {
	if c.account.Orders.OpenCount+config.BracketOrderCount <= c.Limits.MaxOpenOrders {
		return nil
	}
	r := bridle.Refuse(bridle.TooManyOpenOrders, "%d orders and stops are open, and entries end at %d to leave room for stops", c.account.Orders.OpenCount, c.Limits.MaxOpenOrders)
	r.Limit, r.Got = bridle.Num(c.Limits.MaxOpenOrders), bridle.Num(c.account.Orders.OpenCount)
	return r
}

func refuseUnprotected(symbol *position.Symbol) *bridle.Refusal {
	return bridle.Refuse(bridle.NoStopLoss, "%s %s is held without a stop: set one, close it, or list the symbol as unmanaged", symbol.Totals.UnprotectedSize, symbol.Market.Symbol)
}

func refuseDelisted(symbol string) *bridle.Refusal {
	return bridle.Refuse(bridle.SymbolNotAllowed, "%s has been delisted", symbol)
}
