package executor

import (
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/internal/core"
)

// activity is the [bridle.Activity] of one scope. It reads the state only when a stage asks.
type activity struct{ e *Executor }

func (a activity) Entries(since time.Time) []bridle.SentEntry {
	return Query(a.e, func(v core.View) []bridle.SentEntry { return v.EntriesSince(since) })
}

func (a activity) Marks(symbol string, since time.Time) []bridle.MarkRange {
	return Query(a.e, func(v core.View) []bridle.MarkRange { return v.MarkRanges(symbol, since) })
}
