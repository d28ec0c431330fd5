package matching

import (
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
)

// FormingCandle is the state at the time At of the live candle that opened at Opened.
type FormingCandle struct {
	Opened, At               time.Time
	High, Low, Close, Volume decimal.Decimal
}

// NewFormingCandle returns the state of c at the given time.
func NewFormingCandle(c *bridle.Candle, at time.Time) FormingCandle {
	return FormingCandle{c.Time, at, c.High, c.Low, c.Close, c.Volume}
}

// Extend widens the candle to include a price that was just applied to the account.
func (f *FormingCandle) Extend(price decimal.Decimal, at time.Time) {
	if price.IsPositive() && !at.Before(f.At) && at.Sub(f.Opened) < time.Minute {
		f.At, f.High, f.Low = at, decimal.Max(f.High, price), decimal.Min(f.Low, price)
	}
}

// CandleDelta returns the part of c that is new since it was last read, as a candle
// that starts then, from where the account last saw the market.
func (l *Ledger) CandleDelta(c bridle.Candle) (delta bridle.Candle, hasChanged bool) {
	previous := &l.Forming
	higher, lower := c.High.GreaterThan(previous.High), c.Low.LessThan(previous.Low)
	if !higher && !lower && c.Close.Equal(previous.Close) && !c.Volume.GreaterThan(previous.Volume) {
		return c, false
	}
	// The mark is no trade, so it must not fill a resting order.
	open := l.position.Mark
	if o := l.firstCrossed(bridle.Buy, open); o != nil {
		open = o.Price
	} else if o := l.firstCrossed(bridle.Sell, open); o != nil {
		open = o.Price
	}
	delta = bridle.Candle{
		Time: previous.At, Open: open, High: decimal.Max(open, c.Close), Low: decimal.Min(open, c.Close), Close: c.Close, Volume: c.Volume.Sub(previous.Volume),
	}
	if higher {
		delta.High = decimal.Max(delta.High, c.High)
	}
	if lower {
		delta.Low = decimal.Min(delta.Low, c.Low)
	}
	return delta, true
}
