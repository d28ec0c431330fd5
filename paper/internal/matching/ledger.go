package matching

import (
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
)

const defaultLeverage = 20

// Ledger is the account's position and orders in one market, and its latest prices.
// The price source owns the exported fields.
type Ledger struct {
	// FundingRate is the hourly rate, if it is known.
	FundingRate decimal.Decimal
	// SettledAt is the time up to which live prices have been applied.
	SettledAt time.Time
	// Forming is the latest live candle when it was last read. Only its later
	// changes can match an order that was placed by then.
	Forming FormingCandle

	market *bridle.Market
	// position keeps its Leverage and Mark while flat. Its Margin and Liquidation are not set.
	position bridle.Position
	// margin is the collateral of an isolated position, without its unrealized PnL.
	margin   exact.Number
	tradedAt time.Time
	// needsReduceOnlyCheck is true from a close or a flip until stale reduce-only orders are cancelled.
	needsReduceOnlyCheck bool

	// bids and asks are resting orders.
	bids, asks ladder
	// fallingTriggers and risingTriggers are the armed triggers that a move of the mark in that direction fires.
	fallingTriggers, risingTriggers ladder
	// bidNotional and askNotional sum the resting orders that may open a position.
	bidNotional, askNotional exact.Number

	book           bridle.Book // without consumedLevels
	consumedLevels []consumedLevel
	markTime       time.Time
	// openingVolume is the size that resting orders filled at the open of the next candle.
	openingVolume decimal.Decimal
	// isBookStale is true if the mark is newer than the book, which may have moved with it.
	isBookStale            bool
	hasNewMark, hasNewBook bool

	// firstTierRate is the maintenance rate of a notional below firstTierLimit.
	firstTierRate, firstTierLimit exact.Number
	// crossTerm is this position's term in the engine's crossMarginSum.
	crossTerm exact.Number
	// liquidation is the cached liquidation price, valid for the engine version liquidationVersion.
	liquidation        decimal.Decimal
	liquidationVersion int64
}

func newLedger(m *bridle.Market) *Ledger {
	leverage := bridle.Leverage{Multiple: min(defaultLeverage, m.MaxLeverage), Isolated: m.OnlyIsolated}
	return &Ledger{
		position: bridle.Position{Symbol: m.Symbol, Leverage: leverage},
		bids:     ladder{direction: bridle.Sell}, fallingTriggers: ladder{direction: bridle.Sell},
		asks: ladder{direction: bridle.Buy}, risingTriggers: ladder{direction: bridle.Buy},
		book: bridle.Book{Symbol: m.Symbol},
	}
}

func (l *Ledger) setMarket(m *bridle.Market) {
	l.market, l.firstTierLimit = m, exact.New(1, 15)
	if len(m.Tiers) > 1 {
		l.firstTierLimit = exact.Of(m.Tiers[1].From)
	}
	firstTier := *m
	firstTier.Tiers = m.Tiers[:min(len(m.Tiers), 1)]
	l.firstTierRate = exact.Of(firstTier.MaintenanceMargin(bridle.Num(1)))
}

// Market returns the rules that the ledger was last given.
func (l *Ledger) Market() *bridle.Market { return l.market }

// Leverage returns the margin setting.
func (l *Ledger) Leverage() bridle.Leverage { return l.position.Leverage }

// Book returns the latest book, less the liquidity that the account consumed. Its Time is zero if there is none.
func (l *Ledger) Book() bridle.Book { return l.book }

// Mark returns the latest mark. Its Time is zero if there is none.
func (l *Ledger) Mark() bridle.MarkEvent {
	return bridle.MarkEvent{Symbol: l.market.Symbol, Time: l.markTime, Price: l.position.Mark}
}

// HasNewMark reports whether the mark has not been published.
func (l *Ledger) HasNewMark() bool { return l.hasNewMark }

// HasNewBook reports whether the book has not been published.
func (l *Ledger) HasNewBook() bool { return l.hasNewBook }

// SetPriceTimes changes the times of the book and the mark, without publishing them.
func (l *Ledger) SetPriceTimes(book, mark time.Time) { l.book.Time, l.markTime = book, mark }

// IsFlat reports whether there is no position.
func (l *Ledger) IsFlat() bool { return l.position.Size.IsZero() }

// IsIdle reports whether there is no position and no order, so that no price can change the account.
func (l *Ledger) IsIdle() bool {
	return l.IsFlat() && len(l.bids.orders)+len(l.asks.orders)+len(l.fallingTriggers.orders)+len(l.risingTriggers.orders) == 0
}

func (l *Ledger) isIsolated() bool { return l.position.Leverage.Isolated }

func (l *Ledger) ladders() [4]*ladder {
	return [4]*ladder{&l.bids, &l.asks, &l.fallingTriggers, &l.risingTriggers}
}
