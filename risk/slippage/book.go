package slippage

import (
	"errors"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
	"github.com/bridle-go/bridle/internal/param"
)

var half = exact.Of(bridle.Num(0.5))

func (l Limits) checkBook(p *bridle.Proposal) error {
	o := &p.Order
	switch {
	case !o.Size.IsPositive() || !o.SizeUSD.IsPositive():
		return errors.New("slippage: the order needs both Size and SizeUSD")
	case !p.Book.Sound():
		return bridle.Refuse(bridle.StaleData, "the book of %s is empty on one side or crossed", o.Symbol)
	}
	w := walk{order: o, levels: p.Book.Against(o.Side)}
	if o.TimeInForce == bridle.PostOnly || w.pastLimit(w.levels[0].Price) {
		return nil
	}
	w.mid = exact.Of(p.Book.Bids[0].Price).Add(exact.Of(p.Book.Asks[0].Price)).Mul(half)
	limit := l.maxImpact(o.SizeUSD)
	worst := w.worstPrice(limit)
	if exact.Above(o.Size, w.capacity(worst)) {
		return l.refuseWalk(&w, limit)
	}
	p.BoundPrice(worst.Decimal())
	return nil
}

// walk simulates an order's fills against one side of a book.
type walk struct {
	order  *bridle.Order
	levels []bridle.Level
	mid    exact.Number
}

func (w *walk) pastLimit(price decimal.Decimal) bool {
	return bridle.IsSet(w.order.Price) && w.order.Side.Beyond(price, w.order.Price)
}

func (w *walk) worstPrice(impact decimal.Decimal) exact.Number {
	return w.mid.Add(w.signed(w.mid.Mul(exact.Of(impact))))
}

func (w *walk) signed(n exact.Number) exact.Number {
	if w.order.Side == bridle.Sell {
		return n.Neg()
	}
	return n
}

// effectiveLevel returns a level as the order meets it. Past its limit, an order that can
// rest waits at that limit for the remainder.
func (w *walk) effectiveLevel(level bridle.Level) (price, size decimal.Decimal) {
	if w.order.TimeInForce != bridle.Immediate && w.pastLimit(level.Price) {
		return w.order.Price, w.order.Size
	}
	return level.Price, level.Size
}

// capacity returns how much of the order, in units, trades at a mean price no
// worse than worst.
func (w *walk) capacity(worst exact.Number) decimal.Decimal {
	remaining := exact.Of(w.order.Size)
	// surplus is the USD by which the levels so far beat worst. Later ones may spend it.
	var surplus exact.Number
	for _, level := range w.levels {
		price, offered := w.effectiveLevel(level)
		size := exact.Of(offered)
		if size.Above(remaining) {
			size = remaining
		}
		gain := w.signed(worst.Sub(exact.Of(price)))
		next := surplus.Add(gain.Mul(size))
		if next.Sign() < 0 {
			affordable, _ := surplus.Decimal().QuoRem(gain.Neg().Decimal(), outputDecimals)
			remaining = remaining.Sub(exact.Of(affordable))
			break
		}
		if surplus, remaining = next, remaining.Sub(size); remaining.Sign() == 0 {
			return w.order.Size
		}
	}
	return w.order.Size.Sub(remaining.Decimal())
}

// cost returns the USD that the order would trade for, and the units that the book lacks.
func (w *walk) cost() (usd, unfilled decimal.Decimal) {
	unfilled = w.order.Size
	for _, level := range w.levels {
		price, size := w.effectiveLevel(level)
		size = decimal.Min(size, unfilled)
		usd, unfilled = usd.Add(size.Mul(price)), unfilled.Sub(size)
	}
	return usd, unfilled
}

func (l Limits) refuseWalk(w *walk, limit decimal.Decimal) *bridle.Refusal {
	o := w.order
	var r *bridle.Refusal
	if usd, unfilled := w.cost(); unfilled.IsPositive() {
		depth := o.Size.Sub(unfilled)
		r = bridle.Refuse(BookTooThin, "the order is for %s %s, and the book shows only %s", o.Size, o.Symbol, depth)
		r.Limit, r.Got = depth, o.Size
	} else {
		atMid := o.Size.Mul(w.mid.Decimal())
		r = newImpactRefusal(o.SizeUSD, usd.Sub(atMid).Abs().DivRound(atMid, outputDecimals).RoundCeil(6), limit)
	}
	r.MaxSizeUSD = l.maxPassingNotional(w)
	r.Reason += "; at most " + param.USD(r.MaxSizeUSD) + " would pass"
	return r
}

// maxPassingNotional returns the greatest smaller order that passes. Each tier has a
// candidate, since a smaller order may be allowed more impact.
func (l Limits) maxPassingNotional(w *walk) decimal.Decimal {
	largest := bridle.USD(0)
	for _, t := range l.Tiers {
		usd, _ := w.capacity(w.worstPrice(t.MaxImpact)).Mul(w.order.SizeUSD).QuoRem(w.order.Size, 2)
		switch {
		case bridle.IsSet(t.Below):
			usd = decimal.Min(usd, t.Below.Sub(cent))
		case bridle.IsSet(t.UpTo):
			usd = decimal.Min(usd, t.UpTo)
		}
		if !l.maxImpact(usd).LessThan(t.MaxImpact) {
			largest = decimal.Max(largest, usd)
		}
	}
	return largest
}
