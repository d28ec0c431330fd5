package matching

import (
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
)

// crossCandle executes the orders that a candle reached. A candle does not say whether its
// high or its low came first, so both are tried and the worse one is kept.
func (e *Engine) crossCandle(l *Ledger, u *Update) {
	if l.IsIdle() {
		return
	}
	p := e.newCandlePath(l, u)
	_, _, down := p.nextReached(bridle.Sell, u.Candle.Low)
	_, _, up := p.nextReached(bridle.Buy, u.Candle.High)
	if !down && !up {
		best, worst := u.Candle.High, u.Candle.Low
		if l.position.Side() == bridle.Sell {
			best, worst = worst, best
		}
		p.emitExtreme(best)
		p.emitExtreme(worst)
		return
	}
	first := bridle.Sell
	if e.simulatePath(l, u, bridle.Buy).LessThan(e.simulatePath(l, u, bridle.Sell)) {
		first = bridle.Buy
	}
	p.run(first)
}

// simulatePath returns the equity that a candle would leave if it first moved toward first.
func (e *Engine) simulatePath(l *Ledger, u *Update, first bridle.Side) decimal.Decimal {
	t := *e
	t.cross, t.lastLedger = crossMarginSum{}, nil
	t.journal, t.repriced, t.ledgers, t.sortedLedgers, t.working = nil, nil, nil, nil, map[int64]*order{}
	own := t.copyLedger(l, e)
	t.openPositions = slices.Clone(e.openPositions)
	for i, other := range t.openPositions {
		t.openPositions[i] = own
		if other != l {
			t.openPositions[i] = other.withoutOrders()
		}
	}
	p := t.newCandlePath(own, u)
	p.run(first)
	return t.Equity()
}

func (l *Ledger) withoutOrders() *Ledger {
	c := *l
	c.consumedLevels = nil
	for _, d := range c.ladders() {
		d.orders = nil
	}
	return &c
}

// copyLedger copies l and its orders from another engine.
func (e *Engine) copyLedger(l *Ledger, from *Engine) *Ledger {
	c := l.withoutOrders()
	adopt := func(o *order) *order {
		clone := *o
		e.working[o.ID] = &clone
		return &clone
	}
	for i, d := range c.ladders() {
		for _, o := range l.ladders()[i].orders {
			d.orders = append(d.orders, adopt(o))
			for _, id := range o.linkedIDs {
				if child := from.working[id]; child != nil && !child.isOnLadder {
					adopt(child)
				}
			}
		}
	}
	return c
}

// candlePath moves the price through a candle.
type candlePath struct {
	e *Engine
	l *Ledger
	u *Update
	// openTime is when the candle opened. What was placed or traded later may have
	// missed its prices.
	openTime time.Time
	// isPositionOlder is true if the position is as old as the candle, and so is exposed to all of it.
	isPositionOlder bool
	// volume is what is left for resting orders, if the candle gives any.
	volume decimal.Decimal
}

func (e *Engine) newCandlePath(l *Ledger, u *Update) candlePath {
	p := candlePath{e: e, l: l, u: u, openTime: u.Candle.Time, isPositionOlder: !l.tradedAt.After(u.Candle.Time)}
	p.volume = u.Volume
	if p.volume.IsPositive() && l.openingVolume.IsPositive() {
		p.volume = decimal.Max(p.volume.Sub(l.openingVolume), zero)
	}
	return p
}

func (p *candlePath) run(first bridle.Side) {
	c := &p.u.Candle
	p.e.setMark(p.l, c.Open)
	p.moveTo(c.Open, true)
	extremes := [...]decimal.Decimal{c.High, c.Low}
	if first == bridle.Sell {
		slices.Reverse(extremes[:])
	}
	for _, extreme := range extremes {
		p.moveTo(extreme, false)
		p.emitExtreme(extreme)
	}
	p.moveTo(c.Close, false)
}

// emitExtreme emits as a mark an extreme during which the position was open. A gate
// that saw only closes would miss the peak that it trails and the loss that halts it.
func (p *candlePath) emitExtreme(extreme decimal.Decimal) {
	if j := p.e.journal; j != nil && p.u.EmitsExtremes && p.isPositionOlder && !p.l.IsFlat() && !exact.Equal(extreme, p.u.Candle.Close) {
		j.events, j.extremes = append(j.events, nil), append(j.extremes, bridle.MarkEvent{Symbol: p.l.market.Symbol, Time: p.u.Time, Price: extreme})
	}
}

// GapsThroughOrder reports whether c opens through a resting entry, or so far past a trigger
// that it cannot fill. Either can leave a position without a stop.
func (l *Ledger) GapsThroughOrder(c *bridle.Candle) bool {
	for _, side := range sides {
		for _, o := range slices.Backward(l.restingOrders(side).orders) {
			if !side.Beyond(o.Price, c.Open) {
				break
			}
			if !o.ReduceOnly && !o.Placed.After(c.Time) {
				return true
			}
		}
	}
	for _, triggers := range [...]*ladder{&l.fallingTriggers, &l.risingTriggers} {
		for _, o := range slices.Backward(triggers.orders) {
			if !triggers.direction.Beyond(c.Open, o.Trigger) {
				break
			}
			if !o.Placed.After(c.Time) && o.Side.Beyond(c.Open, l.worstPrice(o)) {
				return true
			}
		}
	}
	return false
}

// moveTo moves the mark to end, and executes the orders that it reaches in turn. In a gap
// nothing trades on the way.
func (p *candlePath) moveTo(end decimal.Decimal, gap bool) {
	e, l := p.e, p.l
	for {
		// An order that the mark has already passed comes first, such as a stop just armed.
		toward := bridle.Sell
		o, at, found := p.nextReached(toward, l.position.Mark)
		if !found {
			toward = bridle.Buy
			o, at, found = p.nextReached(toward, l.position.Mark)
		}
		isAtMark := found
		if !found && !gap {
			if end.LessThan(l.position.Mark) {
				toward = bridle.Sell
			}
			o, at, found = p.nextReached(toward, end)
		}
		if !found {
			e.setMark(l, end)
			return
		}
		extreme := l.position.Mark
		if !isAtMark {
			e.setMark(l, at)
		}
		if !gap && !toward.Beyond(extreme, end) {
			extreme = end
		}
		if gap && p.isPositionOlder && e.isLiquidatable(l) {
			o = nil
		}
		p.execute(o, extreme)
	}
}

// nextReached returns what a move toward end reaches first, and at what price: an
// order or, if that is nil, the liquidation.
func (p *candlePath) nextReached(toward bridle.Side, end decimal.Decimal) (o *order, at decimal.Decimal, found bool) {
	l, triggers := p.l, &p.l.risingTriggers
	if toward == bridle.Sell {
		triggers = &l.fallingTriggers
	}
	// At equal prices, the later case here takes priority.
	at = end
	if r := l.restingOrders(toward.Opposite()).firstAt(p.openTime); r != nil && toward.Beyond(end, r.Price) && !p.isVolumeExhausted() {
		o, at, found = r, r.Price, true
	}
	if t := triggers.firstAt(p.openTime); t != nil && !toward.Beyond(t.Trigger, at) {
		o, at, found = t, t.Trigger, true
	}
	if p.isPositionOlder && l.isReducedBy(toward) && !p.e.isFarFromLiquidation(l, at) {
		if price := p.e.liquidationPrice(l); price.IsPositive() && !toward.Beyond(price, at) {
			o, at, found = nil, price, true
		}
	}
	return o, at, found
}

func (p *candlePath) isVolumeExhausted() bool {
	return bridle.IsSet(p.volume) && p.l.market.RoundSize(p.volume).IsZero()
}

// execute executes o, or the liquidation if o is nil, in a move that goes on to extreme.
func (p *candlePath) execute(o *order, extreme decimal.Decimal) {
	e, l := p.e, p.l
	switch {
	case o == nil:
		e.liquidate(l, p.takerPrice(l.position.Side().Opposite(), extreme))
	case o.isTrigger():
		price, limit := p.takerPrice(o.Side, extreme), l.worstPrice(o)
		if o.Side.Beyond(price, limit) && !o.Side.Beyond(l.position.Mark, limit) {
			price = limit // the market passed through it
		}
		e.fireTrigger(l, o, price)
	case bridle.IsSet(p.volume):
		p.volume = p.volume.Sub(e.fillResting(l, o, l.market.RoundSize(p.volume)))
	default:
		e.fillResting(l, o, o.Size)
	}
}

// takerPrice is what an order on side pays: the mark, the spread and, if the
// move runs against it, part of the rest of the move.
func (p *candlePath) takerPrice(side bridle.Side, extreme decimal.Decimal) decimal.Decimal {
	mark := p.l.position.Mark
	price := mark.Add(side.Signed(p.u.HalfSpread))
	if side.Beyond(extreme, mark) {
		price = price.Add(extreme.Sub(mark).Mul(p.e.slippage))
	}
	price = p.l.market.RoundPrice(price, side.Opposite())
	if !price.IsPositive() {
		return mark
	}
	return price
}
