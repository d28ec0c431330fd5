package bridle

import (
	"time"

	"github.com/shopspring/decimal"
)

// The bounds of what an [Activity] can report.
const (
	// EntryRetention is how long a gate remembers the entries that it sent.
	EntryRetention = 10 * time.Minute
	// MarkRetention is how long it remembers marks, in ranges of MarkRangeInterval.
	MarkRetention     = 2 * time.Hour
	MarkRangeInterval = 10 * time.Second
)

// Activity gives a stage the gate's recent entries and marks. It does no I/O, and returns copies.
type Activity interface {
	// Entries returns the entries and purchases sent after since that are working or have
	// traded, in no order. Those of other gates on the store are included. A strategy's
	// own stage gets only that strategy's.
	Entries(since time.Time) []SentEntry
	// Marks returns the ranges of a perpetual market's mark that end after since, oldest
	// first. They are not stored, so they begin when the gate opens.
	Marks(symbol string, since time.Time) []MarkRange
}

// SentEntry is an entry or a spot purchase as it was sent.
type SentEntry struct {
	Time time.Time
	// Token is as in [Proposal].
	Token Token
	Spot  bool
	Side  Side
	// SizeUSD is its value. A purchase has no Size, Price or TimeInForce.
	SizeUSD, Size, Price decimal.Decimal
	TimeInForce          TimeInForce
}

// MarkRange is the lowest and highest mark in the [MarkRangeInterval] that ends at End.
// It includes the mark that was in force when the interval began.
type MarkRange struct {
	End       time.Time
	Low, High decimal.Decimal
}
