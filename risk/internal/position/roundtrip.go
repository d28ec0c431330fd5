package position

import (
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/internal/ids"
	"github.com/bridle-go/bridle/risk/internal/orders"
	"github.com/bridle-go/bridle/risk/internal/trades"
)

// TracksTrades reports whether the symbol's round trips are recorded.
func (b *Book) TracksTrades(symbol *Symbol) bool { return !symbol.Unmanaged && !b.Standalone }

// ApplyRoundTripFill applies a fill of order to the symbol's round trip, before [Book.ApplyFill] changes its lots.
func (b *Book) ApplyRoundTripFill(symbol *Symbol, fill *bridle.Fill, order *orders.Order, cause bridle.ExitCause) {
	var stop decimal.Decimal
	if order.Role == ids.Entry {
		stop = b.newLot(symbol, order, fill.Size).Stop
	}
	b.Trades.ApplyFill(&symbol.Trade.RoundTrip, fill, stop, cause, b.StrategyName(symbol.Slot))
}

// ReconcileRoundTrip follows a snapshot or a checkpoint, either of which can set a position without a fill.
func (b *Book) ReconcileRoundTrip(symbol *Symbol, now time.Time) {
	if b.TracksTrades(symbol) {
		b.Trades.Reconcile(&symbol.Trade.RoundTrip, &symbol.Position, now, b.StrategyName(symbol.Slot))
	} else {
		symbol.Trade.RoundTrip = trades.RoundTrip{}
	}
}

// GetMidPrice returns the mid of book, or an unset value if the book is invalid.
func GetMidPrice(book *bridle.Book) decimal.Decimal {
	if !IsValidBook(book) {
		return decimal.Decimal{}
	}
	return book.Mid()
}
