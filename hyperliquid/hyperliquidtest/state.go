package hyperliquidtest

import (
	"context"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
)

// poolPositions returns the positions that share a dex's collateral.
func (a *Account) poolPositions(dex string) []bridle.Position {
	g := a.engines[dex]
	if g == nil {
		return nil
	}
	if positions, read := a.ex.positions[g]; read {
		return positions
	}
	s, err := g.Snapshot(context.Background(), a.ex.now.Add(time.Hour)) // excludes all history
	if err != nil {
		a.ex.reportUsageError("read the positions: %w", err)
	}
	if a.ex.positions != nil {
		a.ex.positions[g] = s.Positions
	}
	return s.Positions
}

func (a *Account) positionsOn(dex string) []bridle.Position {
	return filter(a.poolPositions(dex), func(p bridle.Position) bool { return a.ex.coin(p.Symbol).dex == dex })
}

func (a *Account) position(m *market) bridle.Position {
	for _, p := range a.poolPositions(m.dex) {
		if p.Symbol == m.Symbol {
			return p
		}
	}
	return bridle.Position{Symbol: m.Symbol, Size: zero}
}

func (a *Account) leverage(m *market) bridle.Leverage {
	if g := a.engineOf(m); g != nil {
		if l, err := g.Leverage(context.Background(), m.Symbol); err == nil {
			return l
		}
	}
	return bridle.Leverage{Multiple: min(20, m.MaxLeverage), Isolated: m.OnlyIsolated}
}

func (a *Account) poolEquity(dex string) decimal.Decimal {
	if g := a.engines[dex]; g != nil {
		return g.Equity()
	}
	return zero
}

func marginUsed(positions []bridle.Position) decimal.Decimal {
	used := zero
	for _, p := range positions {
		used = used.Add(p.Margin)
	}
	return used
}

func isCross(p bridle.Position) bool { return !p.Leverage.Isolated }

// maintenance returns the maintenance margin of the cross positions.
func (e *Exchange) maintenance(positions []bridle.Position) decimal.Decimal {
	sum := zero
	for _, p := range filter(positions, isCross) {
		sum = sum.Add(e.coin(p.Symbol).MaintenanceMargin(p.Value().Abs()))
	}
	return sum.Truncate(usdDecimals)
}

func ratio(part, whole decimal.Decimal) decimal.Decimal {
	if whole.IsZero() {
		return zero
	}
	return part.DivRound(whole, 10)
}

func summary(equity decimal.Decimal, positions []bridle.Position) object {
	gross, net := zero, zero
	for _, p := range positions {
		gross, net = gross.Add(p.Value().Abs()), net.Add(p.Value())
	}
	return object{"accountValue", equity, "totalNtlPos", gross, "totalRawUsd", equity.Sub(net), "totalMarginUsed", marginUsed(positions)}
}

func (a *Account) clearinghouseState(dex string) object {
	positions, equity := a.positionsOn(dex), a.poolEquity(dex)
	used, cross := marginUsed(positions), filter(positions, isCross)
	if a.config.unified() {
		equity = used // the summaries mean nothing in these modes, and need not be zero
	}
	if a.config.Mode == DexAbstraction && dex != "" {
		equity = used
	} else if a.config.Mode == DexAbstraction {
		equity = equity.Sub(marginUsed(a.poolPositions(dex))).Add(used)
	}
	a.ex.lastStateTime = a.ex.now
	return object{
		"marginSummary", summary(equity, positions),
		"crossMarginSummary", summary(equity.Sub(used).Add(marginUsed(cross)), cross),
		"crossMaintenanceMarginUsed", a.ex.maintenance(positions),
		"withdrawable", decimal.Max(zero, equity.Sub(used)),
		"assetPositions", listOf(positions, a.wirePosition),
		"time", a.ex.now,
	}
}

func (a *Account) wirePosition(p bridle.Position) object {
	m := a.ex.coin(p.Symbol)
	unrealized, paid := p.Size.Mul(p.Mark.Sub(p.Entry)), a.paid[m]
	var liquidation any
	if p.Liquidation.IsPositive() {
		liquidation = p.Liquidation
	}
	return object{"type", "oneWay", "position", object{
		"coin", p.Symbol, "szi", p.Size, "leverage", wireLeverage(p.Leverage, &p), "entryPx", p.Entry, "positionValue", p.Value().Abs(),
		"unrealizedPnl", unrealized, "returnOnEquity", ratio(unrealized.Mul(bridle.Num(p.Leverage.Multiple)), p.Size.Abs().Mul(p.Entry)),
		"liquidationPx", liquidation, "marginUsed", p.Margin, "maxLeverage", m.MaxLeverage,
		"cumFunding", object{"allTime", paid.allTime, "sinceOpen", paid.sinceOpen, "sinceChange", paid.sinceOpen},
	}}
}

func wireLeverage(l bridle.Leverage, p *bridle.Position) object {
	if l.Isolated {
		return object{"type", "isolated", "value", l.Multiple, "rawUsd", p.Margin.Sub(p.Value())}
	}
	return object{"type", "cross", "value", l.Multiple}
}

func (a *Account) assetData(m *market) object {
	l, p, mark := a.leverage(m), a.position(m), m.visiblePrices(a.ex.now).mark
	free := decimal.Max(zero, a.poolEquity(m.dex).Sub(marginUsed(a.poolPositions(m.dex))))
	maxValue := m.SizeFor(free.Mul(bridle.Num(l.Multiple)), mark)
	return object{
		"user", a.Address, "coin", m.Symbol, "leverage", wireLeverage(l, &p),
		"maxTradeSzs", list{maxValue, maxValue}, "availableToTrade", list{free, free}, "markPx", mark,
	}
}
