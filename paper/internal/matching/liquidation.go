package matching

import (
	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
)

var two, three = decimal.NewFromInt(2), decimal.NewFromInt(3)

// crossMarginSum is the running sum, over the cross positions, of unrealized PnL minus maintenance margin.
type crossMarginSum struct {
	sum     exact.Number
	isValid bool
}

// revalue updates the sum after a change in the mark of l, a cross position.
func (c *crossMarginSum) revalue(l *Ledger) {
	if c.isValid {
		c.sum = c.sum.Sub(l.crossTerm)
		c.add(l)
	}
}

func (c *crossMarginSum) add(l *Ledger) {
	size, mark := exact.Of(l.position.Size), exact.Of(l.position.Mark)
	l.crossTerm = size.Mul(mark.Sub(exact.Of(l.position.Entry))).Sub(l.maintenanceMarginFor(size.Mul(mark).Abs()))
	c.sum = c.sum.Add(l.crossTerm)
}

// invalidateMargin discards the cached margin totals and liquidation prices. Every
// change to collateral, a position or a market's rules calls it.
func (e *Engine) invalidateMargin() {
	e.version++
	e.cross.isValid = false
}

// excessMargin returns the equity that backs l, minus the maintenance margin that it must cover.
func (e *Engine) excessMargin(l *Ledger) exact.Number {
	if l.isIsolated() {
		return l.isolatedEquity().Sub(l.maintenanceMargin())
	}
	if !e.cross.isValid {
		e.cross = crossMarginSum{isValid: true}
		for _, position := range e.openPositions {
			if !position.isIsolated() {
				e.cross.add(position)
			}
		}
	}
	return e.cash.Add(e.cross.sum)
}

func (e *Engine) isLiquidatable(l *Ledger) bool { return !l.IsFlat() && e.excessMargin(l).Sign() < 0 }

// liquidationPrice returns the mark at which l is liquidated, or zero.
func (e *Engine) liquidationPrice(l *Ledger) decimal.Decimal {
	if l.liquidationVersion != e.version {
		backing := e.excessMargin(l).Add(l.maintenanceMargin())
		l.liquidation, l.liquidationVersion = l.market.LiquidationPrice(l.position.Size, l.position.Mark, backing.Decimal()), e.version
	}
	return l.liquidation
}

// isFarFromLiquidation reports, without a division, that the liquidation price of l is
// certainly further from its mark than price is. A move costs at most its size in PnL
// and as much again in maintenance margin; the rest is a margin for rounding.
func (e *Engine) isFarFromLiquidation(l *Ledger, price decimal.Decimal) bool {
	mark := exact.Of(l.position.Mark)
	distance := exact.Of(price).Sub(mark).Abs().Add(mark.Mul(exact.New(1, -3)))
	return e.excessMargin(l).Above(exact.Of(l.position.Size).Abs().Mul(distance).Mul(exact.New(3, 0)))
}

// closeout is the forced close of one position.
type closeout struct {
	ledger     *Ledger
	price, fee decimal.Decimal
}

// liquidate closes l and every position that shares its margin. It closes l at
// price if that is set, and the rest on their books.
func (e *Engine) liquidate(l *Ledger, price decimal.Decimal) {
	closeouts, remaining := []closeout{{ledger: l, price: price}}, l.margin
	if !l.isIsolated() {
		remaining = e.cash
		for _, other := range e.openPositions {
			if other != l && !other.isIsolated() {
				closeouts = append(closeouts, closeout{ledger: other})
			}
		}
	}
	if bridle.IsSet(price) {
		e.setMark(l, price)
	}
	var maintenance, fees exact.Number
	excess, largest := e.excessMargin(l), &closeouts[0]
	for i := range closeouts {
		c := &closeouts[i]
		p := &c.ledger.position
		if !bridle.IsSet(c.price) {
			c.price = e.closeOnBook(c.ledger)
		}
		c.fee = e.fees.feeFor(exact.Of(p.Size).Abs().Mul(exact.Of(c.price)), true, zero, e.now).Decimal()
		remaining, fees = remaining.Add(exact.Of(p.Size.Mul(c.price.Sub(p.Entry)))), fees.Add(exact.Of(c.fee))
		maintenance = maintenance.Add(c.ledger.maintenanceMargin())
		if c.ledger.notional().Above(largest.ledger.notional()) {
			largest = c
		}
	}

	// Below two thirds of the maintenance margin, the backstop takes the positions
	// with all their margin and no more. The fill price reflects that, to keep the account
	// equal to the sum of its fills.
	backstop := maintenance.Mul(exact.Of(two)).Above(excess.Add(maintenance).Mul(exact.Of(three))) || fees.Above(remaining)
	if backstop {
		if bankrupt := largest.price.Sub(remaining.Decimal().DivRound(largest.ledger.position.Size, exact.QuotientDecimals(largest.price, 12))); bankrupt.IsPositive() {
			largest.price = bankrupt.Normalize()
		}
	}
	for _, c := range closeouts {
		if backstop {
			c.fee = zero
		}
		e.forceClose(c)
	}
	if !l.isIsolated() {
		for _, other := range e.sortedLedgers {
			if !other.isIsolated() {
				e.cancelAll(other)
			}
		}
	}
}

// closeOnBook takes the liquidity to close l, and returns the mean price. Any size beyond
// the book fills at the worse of its last price and the mark.
func (e *Engine) closeOnBook(l *Ledger) decimal.Decimal {
	side, size := l.position.Side().Opposite(), l.position.Size.Abs()
	remaining, value, last := size, zero, l.position.Mark
	for levels := l.book.Against(side); len(levels) > 0 && remaining.IsPositive(); levels = l.book.Against(side) {
		part := decimal.Min(remaining, levels[0].Size)
		remaining, value = remaining.Sub(part), value.Add(part.Mul(l.forcedPrice(side, levels[0].Price)))
		if side.Beyond(levels[0].Price, last) {
			last = levels[0].Price
		}
		e.consumeLevel(l, side, part)
	}
	return value.Add(remaining.Mul(last)).DivRound(size, exact.QuotientDecimals(last, 10)).Normalize()
}

func (e *Engine) cancelAll(l *Ledger) {
	for _, o := range l.filterOrders(func(*order) bool { return true }) {
		e.cancelOrder(l, o, byLiquidation)
	}
}

func (e *Engine) forceClose(c closeout) {
	l := c.ledger
	o := e.acceptTicket(bridle.Ticket{
		Side: l.position.Side().Opposite(), Size: l.position.Size.Abs(), Price: c.price, TimeInForce: bridle.Immediate, ReduceOnly: true,
	}, l.market)
	e.recordFill(l, o, bridle.Fill{Size: o.Size, Price: c.price, Fee: c.fee, Taker: true, Liquidation: true})
	e.endOrder(l, o, bridle.Filled, "filled")
	e.cancelAll(l)
}
