package bridle

import (
	"context"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle/internal/exact"
)

// MarketData is a source of markets and prices. Symbols match in any letter
// case. Implementations are safe for concurrent use.
type MarketData interface {
	// Markets lists the perpetual markets.
	Markets(ctx context.Context) ([]Market, error)
	// Book returns the current order book.
	Book(ctx context.Context, symbol string) (Book, error)
	// Candles returns the candles that open from from to to, both included,
	// oldest first. The last may still be forming.
	Candles(ctx context.Context, symbol string, interval time.Duration, from, to time.Time) ([]Candle, error)
}

// Level is one price of a book.
type Level struct {
	// Price is in USD and Size in units of the asset.
	Price, Size decimal.Decimal
	// Orders is the number of orders at the price, or zero if unknown.
	Orders int
}

// Book is a market's resting orders, best first. A side may be empty. Books
// share their levels, so treat them as read-only.
type Book struct {
	Symbol string
	// Time is when the book was last confirmed.
	Time       time.Time
	Bids, Asks []Level
}

// Against returns the levels that an order on side takes: the asks for a buy.
func (b *Book) Against(side Side) []Level {
	if side == Buy {
		return b.Asks
	}
	return b.Bids
}

// Sound reports whether the book is valid: it has both sides, priced above zero and not crossed.
func (b *Book) Sound() bool {
	return len(b.Bids) > 0 && len(b.Asks) > 0 && b.Bids[0].Price.IsPositive() && b.Bids[0].Price.LessThan(b.Asks[0].Price)
}

var half = decimal.New(5, -1)

// Mid returns the price halfway between the best bid and ask, or zero if a side is empty.
func (b *Book) Mid() decimal.Decimal {
	if len(b.Bids) == 0 || len(b.Asks) == 0 {
		return Num(0) // set, so that as an order's Price it is refused and not read as "at market"
	}
	return exact.Of(b.Bids[0].Price).Add(exact.Of(b.Asks[0].Price)).Mul(exact.Of(half)).Decimal()
}

// Candle summarizes the trades of one interval.
type Candle struct {
	// Time is when the interval opens.
	Time                   time.Time
	Open, High, Low, Close decimal.Decimal
	// Volume is in units of the asset.
	Volume decimal.Decimal
}
