package hyperliquid

import (
	"context"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/hyperliquid/internal/ratelimit"
)

// rollForward applies the fills and funding that came after the balances were read.
func (c *Client) rollForward(ctx context.Context, s *pendingSnapshot) error {
	symbols, bySymbol := groupFills(s.Fills)
	for _, f := range s.Funding {
		if dex := s.dexes[listingNameOf(f.Symbol)]; f.Time.After(dex.at) {
			s.Pools[dex.pool] = s.Pools[dex.pool].Add(f.Amount)
		}
	}
	var changed []string
	for _, symbol := range symbols {
		rolled := s.applyLateFills(symbol, bySymbol[symbol])
		if rolled {
			changed = append(changed, symbol)
		}
	}
	s.mayDoubleCount = s.settings.mode != Standard && len(changed) > 0
	s.Positions = slices.DeleteFunc(s.Positions, func(p bridle.Position) bool { return p.Size.IsZero() })
	for i := range s.Positions {
		if p := &s.Positions[i]; slices.Contains(changed, p.Symbol) {
			if err := c.estimateMargin(ctx, s, p); err != nil {
				return err
			}
		}
	}
	return nil
}

// groupFills returns the fills of each symbol, and the symbols in order of their first fill.
func groupFills(fills []bridle.Fill) (symbols []string, bySymbol map[string][]*bridle.Fill) {
	bySymbol = map[string][]*bridle.Fill{}
	for i := range fills {
		fill := &fills[i]
		if bySymbol[fill.Symbol] == nil {
			symbols = append(symbols, fill.Symbol)
		}
		bySymbol[fill.Symbol] = append(bySymbol[fill.Symbol], fill)
	}
	return symbols, bySymbol
}

// applyLateFills applies a symbol's late fills, and reports whether there were any.
func (s *pendingSnapshot) applyLateFills(symbol string, fills []*bridle.Fill) bool {
	i := slices.IndexFunc(s.Positions, func(p bridle.Position) bool { return p.Symbol == symbol })
	if i < 0 {
		i, s.Positions = len(s.Positions), append(s.Positions, bridle.Position{Symbol: symbol, Mark: fills[len(fills)-1].Price})
	}
	p, dex := &s.Positions[i], s.dexes[listingNameOf(symbol)]
	seen, _ := countReflected(fills, p.Size, dex.at)
	for _, f := range fills[seen:] {
		if p.Size.IsZero() {
			p.Entry = f.Price
		}
		p.Size = f.StartPosition
		p.Trade(f.Side, f.Size, f.Price)
		// Margin moves with the size, and is worked out afresh for a new position.
		if before := f.StartPosition; before.Sign()*p.Size.Sign() > 0 {
			p.Margin = p.Margin.Mul(p.Size).DivRound(before, 6)
		} else {
			p.Margin = decimal.Decimal{}
		}
		s.Pools[dex.pool] = s.Pools[dex.pool].Add(f.Side.Signed(f.Size).Mul(p.Mark.Sub(f.Price))).Sub(f.Fee)
	}
	return seen < len(fills)
}

// countReflected returns how many of a symbol's fills are in a position of size that
// was read at a time, and whether they lead to that size. The size decides among
// fills of that very millisecond.
func countReflected(fills []*bridle.Fill, size decimal.Decimal, at time.Time) (int, bool) {
	upTo := len(fills)
	for upTo > 0 && fills[upTo-1].Time.After(at) {
		upTo--
	}
	for n := upTo; ; n-- {
		positionSize := fills[min(n, len(fills)-1)].StartPosition
		if n == len(fills) {
			positionSize = positionSize.Add(fills[n-1].Side.Signed(fills[n-1].Size))
		}
		if positionSize.Equal(size) {
			return n, true
		}
		if n == 0 || fills[n-1].Time.Before(at) {
			return upTo, false
		}
	}
}

// estimateMargin estimates the margin and liquidation price of a position that was
// rolled forward. The next snapshot has the exchange's own.
func (c *Client) estimateMargin(ctx context.Context, s *pendingSnapshot, p *bridle.Position) error {
	market, err := c.resolveMarket(ctx, ratelimit.State, p.Symbol)
	if err != nil {
		return err
	}
	if p.Leverage.Multiple == 0 {
		if p.Leverage, err = c.readLeverage(ctx, ratelimit.State, p.Symbol); err != nil {
			return err
		}
	}
	if !p.Margin.IsPositive() {
		p.Margin = p.Value().Abs().DivRound(decimal.NewFromInt(int64(p.Leverage.Multiple)), 6)
	}
	backing := p.Margin
	if !p.Leverage.Isolated {
		pool := s.dexes[listingNameOf(p.Symbol)].pool
		backing = s.Pools[pool]
		for i := range s.Positions {
			switch other := &s.Positions[i]; {
			case other == p || s.dexes[listingNameOf(other.Symbol)].pool != pool:
			case other.Leverage.Isolated:
				backing = backing.Sub(other.Margin)
			default:
				m, err := c.resolveMarket(ctx, ratelimit.State, other.Symbol)
				if err != nil {
					return err
				}
				backing = backing.Sub(m.MaintenanceMargin(other.Value().Abs()))
			}
		}
	}
	p.Liquidation = market.LiquidationPrice(p.Size, p.Mark, backing)
	return nil
}
