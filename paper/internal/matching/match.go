package matching

import (
	"slices"
	"strconv"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
)

// triggerTolerance is the furthest past its trigger that the exchange fills a trigger.
var triggerTolerance = bridle.Percent(10)

// consumedLevel is liquidity that orders on side have used. The real market never
// saw them, so its next book still shows it.
type consumedLevel struct {
	side  bridle.Side
	price decimal.Decimal
	size  exact.Number
}

// setBook installs a book, less what was taken at prices that it still shows.
func (l *Ledger) setBook(u *Update) {
	l.book.Time, l.book.Bids, l.book.Asks = u.Time, u.Bids, u.Asks
	if u.ResetsLiquidity {
		l.consumedLevels = l.consumedLevels[:0]
	}
	kept := l.consumedLevels[:0]
	for _, t := range l.consumedLevels {
		levels := l.book.Against(t.side)
		if i := slices.IndexFunc(levels, func(v bridle.Level) bool { return v.Price.Equal(t.price) }); i >= 0 {
			if shown := exact.Of(levels[i].Size); t.size.Above(shown) {
				t.size = shown
			}
			l.depleteLevel(t.side, i, t.size)
			kept = append(kept, t)
		}
	}
	l.consumedLevels = kept
}

// depleteLevel removes size from level i of what side takes. Levels are shared, so it copies them.
func (l *Ledger) depleteLevel(side bridle.Side, i int, size exact.Number) {
	levels := slices.Clone(l.book.Against(side))
	levels[i].Size = exact.Of(levels[i].Size).Sub(size).Decimal()
	if !levels[i].Size.IsPositive() {
		levels = slices.Delete(levels, i, i+1)
	}
	if side == bridle.Buy {
		l.book.Asks = levels
	} else {
		l.book.Bids = levels
	}
}

// consumeLevel takes size from the best level that side takes.
func (e *Engine) consumeLevel(l *Ledger, side bridle.Side, size decimal.Decimal) {
	price := l.book.Against(side)[0].Price
	l.depleteLevel(side, 0, exact.Of(size))
	e.markRepriced(l, false, true)
	for i := range l.consumedLevels {
		if t := &l.consumedLevels[i]; t.side == side && t.price.Equal(price) {
			t.size = t.size.Add(exact.Of(size))
			return
		}
	}
	l.consumedLevels = append(l.consumedLevels, consumedLevel{side, price, exact.Of(size)})
}

// fillAgainstBook trades o against the book, no further than limit. An order of the
// account's own that it crosses is cancelled.
func (e *Engine) fillAgainstBook(l *Ledger, o *order, limit decimal.Decimal) {
	for size := l.fillableSize(o); size.IsPositive(); size = l.fillableSize(o) {
		levels, price := l.book.Against(o.Side), limit
		matches := len(levels) > 0
		if matches {
			price = levels[0].Price
			if o.isTrigger() {
				price = l.forcedPrice(o.Side, price)
			}
			if o.Side.Beyond(price, limit) {
				price, matches = limit, false
			}
		}
		if own := l.restingOrders(o.Side.Opposite()).first(); own != nil && !o.Side.Beyond(own.Price, price) {
			e.cancelOrder(l, own, bySelfTrade)
			continue
		}
		if !matches {
			return
		}
		size = decimal.Min(size, levels[0].Size)
		e.consumeLevel(l, o.Side, size)
		size = l.market.RoundSize(size)
		if size.IsPositive() {
			e.fillOrder(l, o, size, price, true)
		}
	}
}

// forcedPrice is the price that a trigger or a liquidation pays at a level of the book.
// A book that is older than the mark gives no better price than the mark.
func (l *Ledger) forcedPrice(side bridle.Side, level decimal.Decimal) decimal.Decimal {
	if mark := l.position.Mark; l.isBookStale && side.Beyond(mark, level) {
		return mark
	}
	return level
}

// firstCrossed returns the first resting order on side that price is strictly through.
// At its own price an order waits in a queue of unknown length, so it does not fill.
func (l *Ledger) firstCrossed(side bridle.Side, price decimal.Decimal) *order {
	if o := l.restingOrders(side).first(); o != nil && side.Beyond(o.Price, price) {
		return o
	}
	return nil
}

var sides = [...]bridle.Side{bridle.Buy, bridle.Sell}

// crossBook fills the resting orders that the book has moved through, up to
// maxSize if that is set, and returns the size filled.
func (e *Engine) crossBook(l *Ledger, maxSize decimal.Decimal) (filled decimal.Decimal) {
	if len(l.bids.orders)+len(l.asks.orders) == 0 || len(l.book.Bids) > 0 && len(l.book.Asks) > 0 && !l.book.Sound() {
		return filled
	}
	for _, side := range sides {
		for levels := l.book.Against(side); len(levels) > 0; levels = l.book.Against(side) {
			o := l.firstCrossed(side, levels[0].Price)
			if o == nil {
				break
			}
			offered := l.market.RoundSize(levels[0].Size)
			if offered.IsZero() {
				e.consumeLevel(l, side, levels[0].Size)
				continue
			}
			if bridle.IsSet(maxSize) {
				offered = decimal.Min(offered, l.market.RoundSize(maxSize.Sub(filled)))
			}
			if offered.IsZero() {
				return filled
			}
			size := e.fillResting(l, o, offered)
			if size.IsPositive() {
				e.consumeLevel(l, side, size)
				filled = filled.Add(size)
			}
		}
	}
	return filled
}

// crossTrade fills the resting orders that a trade went through, up to its size.
func (e *Engine) crossTrade(l *Ledger, trade bridle.Level) {
	remaining := l.market.RoundSize(trade.Size)
	for _, side := range sides {
		for o := l.firstCrossed(side, trade.Price); o != nil && remaining.IsPositive(); o = l.firstCrossed(side, trade.Price) {
			remaining = remaining.Sub(e.fillResting(l, o, remaining))
		}
	}
}

// fillResting fills at most offered of a resting order at its own price, and returns
// the size filled. If that is zero, the order has been cancelled.
func (e *Engine) fillResting(l *Ledger, o *order, offered decimal.Decimal) decimal.Decimal {
	size := decimal.Min(l.fillableSize(o), offered)
	switch {
	case size.IsZero():
		e.cancelOrder(l, o, byReduceOnly)
		return zero
	case !e.hasMarginForFill(l, o, size, o.Price):
		e.cancelOrder(l, o, byMargin)
		return zero
	}
	l.reserve(o, exact.Of(size).Neg())
	e.fillOrder(l, o, size, o.Price, false)
	if l.fillableSize(o).IsZero() {
		e.endOrder(l, o, bridle.Filled, "filled")
	} else {
		e.emitStatus(o, bridle.Open, "open")
	}
	e.cancelStaleReduceOnly(l)
	return size
}

// checkMark liquidates and fires triggers at the current mark. Where a gap passes both a stop and
// the liquidation price, the liquidation comes first.
func (e *Engine) checkMark(l *Ledger) {
	for {
		mark := l.position.Mark
		if e.isLiquidatable(l) {
			e.liquidate(l, decimal.Decimal{})
		}
		o := l.firstFiredTrigger(mark)
		if o == nil {
			return
		}
		e.fireTrigger(l, o, decimal.Decimal{})
	}
}

// firstFiredTrigger returns the first armed trigger that mark has reached, or nil.
func (l *Ledger) firstFiredTrigger(mark decimal.Decimal) *order {
	if o := l.fallingTriggers.first(); o != nil && !exact.Above(mark, o.Trigger) {
		return o
	}
	if o := l.risingTriggers.first(); o != nil && !exact.Above(o.Trigger, mark) {
		return o
	}
	return nil
}

// worstPrice is the tighter of a trigger's own limit and the exchange's.
func (l *Ledger) worstPrice(o *order) decimal.Decimal {
	if bound := l.market.Through(o.Trigger, triggerTolerance, o.Side); o.Side.Beyond(o.Price, bound) {
		return bound
	}
	return o.Price
}

// fireTrigger turns a trigger into an immediate order. It trades at price if that is
// set, and else on the book.
func (e *Engine) fireTrigger(l *Ledger, o *order, price decimal.Decimal) {
	l.removeOrder(o)
	e.emitStatus(o, bridle.Triggered, "triggered")
	if r := e.checkMargin(l, o, l.position.Mark); r.rejection != nil {
		e.rejectOrder(l, o, r)
		return
	}
	switch limit, size := l.worstPrice(o), l.fillableSize(o); {
	case !bridle.IsSet(price):
		e.fillAgainstBook(l, o, limit)
	case size.IsPositive() && !o.Side.Beyond(price, limit):
		e.fillOrder(l, o, size, price, true)
	}
	if o.Filled.IsPositive() {
		e.endOrder(l, o, bridle.Filled, "filled")
	} else {
		e.rejectOrder(l, o, noMatch())
	}
	e.cancelStaleReduceOnly(l)
}

func (e *Engine) fillOrder(l *Ledger, o *order, size, price decimal.Decimal, taker bool) {
	e.recordFill(l, o, bridle.Fill{Size: size, Price: price, Taker: taker, Fee: e.fees.feeFor(exact.Of(size).Mul(exact.Of(price)), taker, o.builderFee, e.now).Decimal()})
}

// recordFill records a fill of o, of which the size, price, fee and flags are given.
func (e *Engine) recordFill(l *Ledger, o *order, f bridle.Fill) {
	value := exact.Of(f.Size).Mul(exact.Of(f.Price))
	o.filledNotional = o.filledNotional.Add(value)
	if o.Filled.IsZero() {
		o.Filled, o.AvgPrice = f.Size, f.Price
	} else {
		o.Filled = o.Filled.Add(f.Size)
		o.AvgPrice = o.filledNotional.Decimal().DivRound(o.Filled, exact.QuotientDecimals(f.Price, 10)).Normalize()
	}

	e.lastFillID++
	f.ID, f.OrderID, f.Ref, f.Time = strconv.FormatInt(e.lastFillID, 10), o.ID, o.Ref, e.now
	f.Symbol, f.Side, f.StartPosition = o.Symbol, o.Side, l.position.Size
	f.ClosedPnL = l.position.Trade(o.Side, f.Size, f.Price)
	if f.ClosedPnL.Exponent() < -USDDecimals {
		f.ClosedPnL = f.ClosedPnL.Round(USDDecimals)
	}
	e.cash = e.cash.Add(exact.Of(f.ClosedPnL)).Sub(exact.Of(f.Fee))
	if l.isIsolated() {
		e.moveMargin(l, &f)
	}

	before, after := f.StartPosition.Sign(), l.position.Size.Sign()
	switch {
	case before == 0:
		e.openPositions = insertLedger(e.openPositions, l)
		e.markRepriced(l, true, false)
	case after == 0:
		e.openPositions = slices.DeleteFunc(e.openPositions, func(other *Ledger) bool { return other == l })
	}
	l.needsReduceOnlyCheck = l.needsReduceOnlyCheck || before != 0 && before != after
	l.tradedAt = e.now
	e.invalidateMargin()
	if e.journal != nil {
		e.fees.addVolume(value, e.now)
		e.journal.emitFill(&f)
	}
}
