package pretrade

import (
	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
	"github.com/bridle-go/bridle/risk/internal/amount"
	"github.com/bridle-go/bridle/risk/internal/ids"
	"github.com/bridle-go/bridle/risk/internal/position"
)

func refuseStopPastLiquidation(symbol string, liquidation, stop decimal.Decimal) *bridle.Refusal {
	places := max(2, 4-int32(liquidation.NumDigits())-liquidation.Exponent())
	r := bridle.Refuse(bridle.LiquidationTooClose, "%s would be liquidated at %s, before its stop at %s", symbol, liquidation.StringFixed(places), stop)
	r.Limit, r.Got = liquidation, stop
	return r
}

func nearBreach(symbol *position.Symbol, side bridle.Side, liquidation, mark, minimum decimal.Decimal) breach {
	return breach{limit: liquidationDistance, bound: minimum, actual: amount.Max(amount.Zero, amount.UnitPnLDecimal(side, liquidation, mark)).DivRound(mark, 6), symbol: symbol}
}

// checkLiquidation tests an entry of size, with which the account has exposure and would lose loss at its stops.
func (e *evaluation) checkLiquidation(size decimal.Decimal, exposure, loss exact.Number) breach {
	draft, minimum := e.draft, e.Limits.MinLiquidationDistance
	excessMargin := e.pool.ExcessMargin()
	value := exact.Of(size).Mul(exact.Of(draft.unitValue))
	worst := exact.Of(e.sideExposure).Add(value)
	var spent exact.Number
	if draft.Leverage.Isolated {
		spent = value.Mul(exact.Of(e.marginRate()))
		if b := e.checkIsolatedMargin(size); b.limit != withinLimits {
			return b
		}
	} else if f := e.totals; worst.Above(exact.Of(f.Exposure)) || draft.Symbol.Position.Leverage.Isolated {
		spent = exact.Of(draft.market.MaintenanceMargin(amount.Max(worst.Decimal(), f.Exposure))).Sub(f.Maintenance)
	}
	excessMargin = excessMargin.Sub(spent)
	if e.account.Portfolio.Pooled {
		loss = loss.Sub(exact.Of(e.account.Portfolio.All.Loss)).Add(exact.Of(e.pool.Loss))
	}

	// Liquidation prices take a division each, and most accounts are nowhere near one.
	stopsFirst := !draft.Leverage.Isolated && !bridle.IsSet(draft.Order.Stop) || excessMargin.Above(loss)
	meetsMinDistance := !bridle.IsSet(minimum) || e.account.Portfolio.NearLiquidationCount == 0 && !e.account.Portfolio.Pooled && excessMargin.Above(exposure.Add(exposure).Mul(exact.Of(minimum)))
	if stopsFirst && meetsMinDistance {
		return breach{}
	}
	if draft.Leverage.Isolated && !stopsFirst {
		if b := e.checkCrossMargin(spent.Decimal()); b.limit != withinLimits {
			return b
		}
	}
	if !draft.Leverage.Isolated {
		whole := draft.Order.Side.Signed(worst.Decimal().DivRound(draft.unitValue, 12))
		backing := amount.Add(excessMargin.Decimal(), draft.market.MaintenanceMargin(worst.Decimal()))
		if !stopsFirst {
			// The other stops may fire first, and take their loss out of the same margin.
			left := amount.Sub(backing, amount.Sub(loss.Decimal(), whole.Abs().Mul(draft.UnitRisk)))
			if price := draft.market.LiquidationPrice(whole, draft.Order.Price, left); price.IsPositive() && !draft.Order.Side.Beyond(draft.Order.Stop, price) {
				return breach{limit: liquidationFirst, bound: price, actual: draft.Order.Stop}
			}
		}
		if price := draft.market.LiquidationPrice(whole, draft.unitValue, backing); !meetsMinDistance && position.IsNearLiquidation(draft.Order.Side, price, draft.unitValue, minimum) {
			return nearBreach(draft.Symbol, draft.Order.Side, price, draft.unitValue, minimum)
		}
	}
	for _, symbol := range e.account.Positions.Active {
		if meetsMinDistance || symbol.Position.Size.IsZero() {
			continue
		}
		taken := spent.Decimal()
		if e.account.Portfolio.Pooled && symbol.Market.Pool != draft.market.Pool {
			taken = amount.Zero
		}
		if price := e.account.Portfolio.LiquidationPrice(symbol, taken); position.IsNearLiquidation(symbol.Position.Side(), price, symbol.Position.Mark, minimum) {
			return nearBreach(symbol, symbol.Position.Side(), price, symbol.Position.Mark, minimum)
		}
	}
	return breach{}
}

// checkCrossMargin tests whether the cross positions still reach their stops once an isolated entry has taken its margin.
func (e *evaluation) checkCrossMargin(margin decimal.Decimal) breach {
	loss := e.account.Portfolio.CrossLoss(e.draft.Symbol)
	for _, symbol := range e.account.Positions.Active {
		if symbol.Slot != ids.DefaultSlot || symbol == e.draft.Symbol.Root() || !e.account.Portfolio.SharesCross(symbol, e.draft.Symbol) {
			continue
		}
		size, from, stop := symbol.WorstCase()
		if !bridle.IsSet(stop) {
			continue
		}
		totals := symbol.MarketTotals()
		backing := e.pool.ExcessMargin().Add(totals.Maintenance).Sub(exact.Of(margin)).Sub(exact.Of(amount.Sub(loss, totals.Loss))).Decimal()
		if price := symbol.Market.LiquidationPrice(size, from, backing); price.IsPositive() && !amount.SideOf(size).Beyond(stop, price) {
			return breach{limit: liquidationFirst, bound: price, actual: stop, symbol: symbol}
		}
	}
	return breach{}
}

// checkIsolatedMargin tests an entry on its own margin: by itself, since what is held may be
// closed first, and together with what is held on its side.
func (e *evaluation) checkIsolatedMargin(size decimal.Decimal) breach {
	draft, symbol, side := e.draft, e.draft.Symbol, e.draft.Order.Side
	signed, margin := side.Signed(size), size.Mul(draft.Order.Price).Mul(e.marginRate())
	b := e.checkStopBeforeLiquidation(draft.market.LiquidationPrice(signed, draft.Order.Price, margin), draft.Order.Stop, draft.Order.Price)
	held := symbol.NetSize()
	if b.limit != withinLimits || held.IsZero() || amount.SideOf(held) != side || !symbol.Position.Leverage.Isolated {
		return b
	}
	stop := draft.Order.Stop
	for part := range symbol.Family {
		for i := range part.Trade.Lots {
			if other := part.Trade.Lots[i].CurrentStop(); bridle.IsSet(other) && position.IsTighter(side, stop, other) {
				stop = other
			}
		}
	}
	margin = margin.Add(e.totals.Isolated).Add(signed.Mul(draft.mark.Sub(draft.Order.Price)))
	return e.checkStopBeforeLiquidation(draft.market.LiquidationPrice(signed.Add(held), draft.mark, margin), stop, draft.mark)
}

func (e *evaluation) checkStopBeforeLiquidation(liquidation, stop, mark decimal.Decimal) breach {
	switch minimum := e.Limits.MinLiquidationDistance; {
	case liquidation.IsPositive() && bridle.IsSet(stop) && !e.draft.Order.Side.Beyond(stop, liquidation):
		return breach{limit: liquidationFirst, bound: liquidation, actual: stop}
	case bridle.IsSet(minimum) && position.IsNearLiquidation(e.draft.Order.Side, liquidation, mark, minimum):
		return nearBreach(e.draft.Symbol, e.draft.Order.Side, liquidation, mark, minimum)
	}
	return breach{}
}
