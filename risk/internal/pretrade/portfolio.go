package pretrade

import (
	"strings"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
	"github.com/bridle-go/bridle/risk/internal/amount"
	"github.com/bridle-go/bridle/risk/internal/config"
	"github.com/bridle-go/bridle/risk/internal/ids"
)

// exposureSums are a scope's perpetuals and tokens in USD, as an entry on one side sees them.
type exposureSums struct {
	// net is the worst case on that side, less the positions on the other. gross is each market's larger side.
	net, gross exact.Number
}

func hasPortfolioLimit(l *config.Limits) bool {
	return bridle.IsSet(l.MaxNetExposure) || bridle.IsSet(l.MaxGapLoss)
}

// sumExposure sums the strategy in slot, or the whole account for the default slot.
func (c *Checker) sumExposure(slot ids.Slot, side bridle.Side) (sums exposureSums) {
	c.account.Portfolio.Refresh()
	parts := c.account.Positions.Active
	if slot != ids.DefaultSlot {
		parts = c.account.Positions.PartsOf(slot)
	}
	for _, part := range parts {
		totals := &part.Totals
		if part.Unmanaged || totals.Exposure.IsZero() {
			continue
		}
		sums.gross, sums.net = sums.gross.Add(exact.Of(totals.Exposure)), sums.net.Add(exact.Of(totals.ExposureOn(side)))
		if part.Position.Side() != side {
			sums.net = sums.net.Sub(totals.Value.Abs())
		}
	}
	bought, buying := c.account.Spot.SumExposure(slot)
	sums.gross = sums.gross.Add(bought).Add(buying)
	if side == bridle.Buy {
		sums.net = sums.net.Add(bought).Add(buying)
	} else {
		sums.net = sums.net.Sub(bought)
	}
	return sums
}

// overPortfolioLimits tests the strategy's and then the account's MaxNetExposure and MaxGapLoss, with added on side.
func (c *Checker) overPortfolioLimits(side bridle.Side, added exposureSums) breach {
	if c.isStrategy() {
		if b := c.overScopeLimits(c.ownLimits(), c.Slot, side, added); b.limit != withinLimits {
			return b.ofStrategy()
		}
	}
	return c.overScopeLimits(c.Limits, ids.DefaultSlot, side, added)
}

func (c *Checker) overScopeLimits(l *config.Limits, slot ids.Slot, side bridle.Side, added exposureSums) breach {
	if !hasPortfolioLimit(l) {
		return breach{}
	}
	sums := c.sumExposure(slot, side)
	if bridle.IsSet(l.MaxNetExposure) {
		if b := checkCap(netExposure, l.MaxNetExposure, sums.net.Add(added.net)); b.limit != withinLimits {
			return b
		}
	}
	if bridle.IsSet(l.MaxGapLoss) {
		return checkCap(gapLoss, l.MaxGapLoss, sums.gross.Add(added.gross).Mul(exact.Of(l.GapMove)))
	}
	return breach{}
}

// portfolioBreach returns the first of the optional portfolio limits that an entry worth value would pass.
func (e *evaluation) portfolioBreach(value exact.Number) breach {
	own, side, totals := e.ownLimits(), e.draft.Order.Side, &e.draft.Symbol.Totals
	if e.isStrategy() && len(own.MaxPositionBySymbol) > 0 {
		if b := e.overSymbolCap(own, exact.Of(totals.ExposureOn(side)).Add(value)); b.limit != withinLimits {
			return b.ofStrategy()
		}
	}
	if len(e.Limits.MaxPositionBySymbol) > 0 {
		if b := e.overSymbolCap(e.Limits, exact.Of(e.sideExposure).Add(value)); b.limit != withinLimits {
			return b
		}
	}
	if !hasPortfolioLimit(own) && !hasPortfolioLimit(e.Limits) {
		return breach{}
	}
	growth := exact.Of(totals.ExposureOn(side)).Add(value).Sub(exact.Of(totals.Exposure))
	return e.overPortfolioLimits(side, exposureSums{net: value, gross: exact.Max(growth, exact.Number{})})
}

func (e *evaluation) overSymbolCap(l *config.Limits, exposure exact.Number) breach {
	for name, maxValue := range l.MaxPositionBySymbol {
		if strings.EqualFold(name, e.draft.Symbol.Name) {
			return checkCap(positionCap, maxValue, exposure)
		}
	}
	return breach{}
}

func (c *Checker) portfolioRefusal(b breach, side bridle.Side) *bridle.Refusal {
	actual, bound := amount.FormatUSD(b.actual), amount.FormatUSD(b.bound)
	if b.limit == gapLoss {
		limits := c.Limits
		if b.isOfStrategy {
			limits = c.ownLimits()
		}
		return bridle.Refuse(bridle.GapLossTooLarge, "a gap of %s against every position would lose %s, and the limit is %s", amount.FormatPercent(limits.GapMove), actual, bound)
	}
	direction := "long"
	if side == bridle.Sell {
		direction = "short"
	}
	return bridle.Refuse(bridle.NetExposureTooLarge, "net exposure could reach %s %s, and the cap is %s", actual, direction, bound)
}

// checkPortfolioPurchase holds a purchase of value to MaxNetExposure and MaxGapLoss.
func (c *Checker) checkPortfolioPurchase(value decimal.Decimal) *bridle.Refusal {
	findBreach := func(usd decimal.Decimal) breach {
		return c.overPortfolioLimits(bridle.Buy, exposureSums{net: exact.Of(usd), gross: exact.Of(usd)})
	}
	b := findBreach(value)
	if b.limit == withinLimits {
		return nil
	}
	r := c.portfolioRefusal(b, bridle.Buy)
	r.Limit, r.Got = b.bound, b.actual
	r = c.nameLimit(b, r)
	passes, fails := amount.Zero, value.RoundCeil(2)
	for size := fails.Mul(amount.Half).RoundFloor(2); size.GreaterThan(passes); size = passes.Add(fails).Mul(amount.Half).RoundFloor(2) {
		if findBreach(size).limit == withinLimits {
			passes = size
		} else {
			fails = size
		}
	}
	suggestSize(r, c.spendable(passes))
	return r
}
