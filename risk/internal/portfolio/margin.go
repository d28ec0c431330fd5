package portfolio

import (
	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
	"github.com/bridle-go/bridle/risk/internal/amount"
	"github.com/bridle-go/bridle/risk/internal/position"
)

// ExcessMargin returns the equity that the cross positions of a pool can lose before they are liquidated.
func (s *Sums) ExcessMargin() exact.Number {
	return s.Equity().Sub(exact.Of(s.Isolated)).Sub(s.Maintenance)
}

// LiquidationPrice returns the mark at which symbol's position is liquidated, or zero if there is none.
func (p *Portfolio) LiquidationPrice(symbol *position.Symbol, spent decimal.Decimal) decimal.Decimal {
	p.Refresh()
	totals := symbol.MarketTotals()
	backing := totals.Isolated
	if !symbol.Position.Leverage.Isolated {
		pool := p.BackingPool(symbol)
		backing = pool.ExcessMargin().Sub(exact.Of(spent)).Add(totals.Maintenance).Decimal()
	}
	return symbol.Market.LiquidationPrice(symbol.NetSize(), symbol.Position.Mark, backing)
}

// SharesCross reports whether symbol draws on the cross margin of the pool that backs other.
func (p *Portfolio) SharesCross(symbol, other *position.Symbol) bool {
	return !symbol.Position.Leverage.Isolated && (!p.Pooled || symbol.Market.Pool == other.Market.Pool)
}

// CrossLoss returns what the stops of the other symbols would take out of the cross margin of symbol's pool.
func (p *Portfolio) CrossLoss(symbol *position.Symbol) (loss decimal.Decimal) {
	p.Refresh()
	for _, other := range p.positions.Active {
		if other.Root() != symbol.Root() && p.SharesCross(other, symbol) {
			loss = amount.Add(loss, other.Totals.Loss)
		}
	}
	return loss
}

// WithMargin returns p, a position in symbol, with its margin and liquidation price.
func (p *Portfolio) WithMargin(symbol *position.Symbol, reported bridle.Position) bridle.Position {
	if reported.Size.IsZero() {
		return reported
	}
	reported.Liquidation, reported.Margin = p.LiquidationPrice(symbol, amount.Zero), symbol.Totals.Isolated
	if !reported.Leverage.Isolated {
		reported.Margin = amount.Mul(amount.Mul(reported.Size.Abs(), reported.Mark), symbol.MarginRate())
	}
	return reported
}
