package paper

import (
	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
	"github.com/bridle-go/bridle/paper/internal/matching"
)

// setSyntheticBook gives u a book of one level a side, halfSpread or more from price.
func setSyntheticBook(u *matching.Update, price, halfSpread, size decimal.Decimal) {
	setLevels(u, []bridle.Level{
		{Price: u.Market.RoundPrice(price.Sub(halfSpread), bridle.Buy), Size: size},
		{Price: u.Market.RoundPrice(price.Add(halfSpread), bridle.Sell), Size: size},
	})
}

// setLevels gives u a book of the bid levels[0] and the ask levels[1].
func setLevels(u *matching.Update, levels []bridle.Level) {
	u.HasBook, u.ResetsLiquidity, u.Bids, u.Asks = true, true, levels[:1:1], levels[1:2:2]
	if !levels[0].Price.IsPositive() {
		u.Bids = nil
	}
}

// syntheticBook is the shape of the book of a market that has none recorded. It is
// valid for prices between low and high.
type syntheticBook struct {
	low, high        exact.Number
	halfSpread, size decimal.Decimal
	// tick is that of every bid and ask in the range, or zero if it varies.
	tick exact.Number
}

var refitBand = bridle.Percent(2)

// fit recomputes the shape if price is outside its range.
func (b *syntheticBook) fit(m *bridle.Market, price, spread, depth decimal.Decimal) (changed bool) {
	if p := exact.Of(price); b.high.Above(p) && p.Above(b.low) {
		return false
	}
	tick, low, high := m.Tick(price), m.Through(price, refitBand, bridle.Sell), m.Through(price, refitBand, bridle.Buy)
	tickCount := price.Mul(spread).DivRound(tick.Add(tick), 6).Ceil()
	*b = syntheticBook{
		low: exact.Of(low), high: exact.Of(high),
		halfSpread: tick.Mul(decimal.NewFromInt(max(tickCount.IntPart(), 1))), size: decimal.Max(m.SizeFor(depth, price), m.Lot()),
	}
	minBid, maxAsk := decimal.Min(low, price).Sub(b.halfSpread), decimal.Max(high, price).Add(b.halfSpread)
	if minBid.IsPositive() && m.Tick(minBid).Equal(m.Tick(maxAsk)) {
		b.tick = exact.Of(tick)
	}
	return true
}

// bookAllocator builds synthetic books with few allocations.
type bookAllocator struct {
	prices exact.Cache
	// freeLevels is the unused part of a slab.
	freeLevels []bridle.Level
}

// setBook has the result of setSyntheticBook, for a price that shape was fitted to.
func (a *bookAllocator) setBook(u *matching.Update, shape *syntheticBook, price decimal.Decimal) {
	const slabSize = 128
	if shape.tick.IsZero() {
		setSyntheticBook(u, price, shape.halfSpread, shape.size)
		return
	}
	if len(a.freeLevels) == 0 {
		a.freeLevels = make([]bridle.Level, slabSize)
	}
	// The half spread is a whole number of ticks, so it can be applied after rounding.
	exactPrice, halfSpread := exact.Of(price), exact.Of(shape.halfSpread)
	floor := exactPrice.FloorToMultiple(shape.tick)
	ceiling := floor
	if exactPrice.Above(floor) {
		ceiling = floor.Add(shape.tick)
	}
	a.freeLevels[0] = bridle.Level{Price: a.prices.Decimal(floor.Sub(halfSpread)), Size: shape.size}
	a.freeLevels[1] = bridle.Level{Price: a.prices.Decimal(ceiling.Add(halfSpread)), Size: shape.size}
	setLevels(u, a.freeLevels)
	a.freeLevels = a.freeLevels[2:]
}
