package trades

import (
	"slices"

	"github.com/bridle-go/bridle"
)

// maxOutboxSize bounds memory and the checkpoint while the log or the store fails.
const maxOutboxSize = 10_000

// outbox has the final trades that the log or the store still lacks.
type outbox struct {
	// unlogged and unstored are oldest first. A trade moves from the first to the second.
	unlogged, unstored []bridle.ClosedTrade
	nextSequence       int64
}

func (o *outbox) add(trade bridle.ClosedTrade) { o.unlogged = appendBounded(o.unlogged, trade) }

func appendBounded(trades []bridle.ClosedTrade, trade bridle.ClosedTrade) []bridle.ClosedTrade {
	return append(trades[max(0, len(trades)-maxOutboxSize+1):], trade)
}

// removeTrade removes a trade, in constant time if it is the first.
func removeTrade(trades []bridle.ClosedTrade, key tradeKey) (remaining []bridle.ClosedTrade, found bool) {
	index := slices.IndexFunc(trades, func(trade bridle.ClosedTrade) bool { return getKey(&trade) == key })
	if index < 0 {
		return trades, false
	}
	copy(trades[1:], trades[:index])
	return trades[1:], true
}

// HasUnlogged reports whether [Ledger.Unlogged] would return any trade.
func (l *Ledger) HasUnlogged() bool { return len(l.outbox.unlogged) > 0 }

// Unlogged returns a copy of the final trades that may be missing from the log, oldest first.
func (l *Ledger) Unlogged() []bridle.ClosedTrade { return slices.Clone(l.outbox.unlogged) }

// MarkLogged records that the log has trade.
func (l *Ledger) MarkLogged(trade *bridle.ClosedTrade) {
	remaining, found := removeTrade(l.outbox.unlogged, getKey(trade))
	l.outbox.unlogged = remaining
	if found && l.Persistent {
		l.outbox.unstored = appendBounded(l.outbox.unstored, *trade)
	}
}

// Row is a logged trade as the store has it.
type Row struct {
	Sequence int64              `json:"sequence"`
	Trade    bridle.ClosedTrade `json:"trade"`
}

// Slot identifies the row in the store. Rows form a ring: each replaces the one [HistorySize] before it.
func (r *Row) Slot() int { return int(r.Sequence % HistorySize) }

// HasUnstored reports whether [Ledger.UnstoredRows] would return any row.
func (l *Ledger) HasUnstored() bool { return len(l.outbox.unstored) > 0 }

// UnstoredRows returns the rows to commit. Pass each to [Ledger.MergeRow] once it is committed.
func (l *Ledger) UnstoredRows() []Row {
	rows := make([]Row, min(len(l.outbox.unstored), HistorySize))
	for i := range rows {
		rows[i] = Row{l.outbox.nextSequence + int64(i), l.outbox.unstored[i]}
	}
	return rows
}

// MergeRow applies a row that this process or another has committed.
func (l *Ledger) MergeRow(row *Row) {
	l.addToHistory(row.Trade)
	l.outbox.unlogged, _ = removeTrade(l.outbox.unlogged, getKey(&row.Trade))
	l.outbox.unstored, _ = removeTrade(l.outbox.unstored, getKey(&row.Trade))
	l.outbox.nextSequence = max(l.outbox.nextSequence, row.Sequence+1)
}

// Checkpoint is the state of a [Ledger] that its rows do not have.
type Checkpoint struct {
	Pending  []bridle.ClosedTrade `json:"pending,omitempty"`
	Payments []Payment            `json:"payments,omitempty"`
	Outbox   []bridle.ClosedTrade `json:"outbox,omitempty"`
}

// Checkpoint returns a copy of the state, to be stored together with every [RoundTrip].
func (l *Ledger) Checkpoint() Checkpoint {
	return Checkpoint{slices.Clone(l.pending), slices.Clone(l.payments), slices.Concat(l.outbox.unstored, l.outbox.unlogged)}
}

// Restore loads a checkpoint into a new ledger, before any row is merged. The
// caller checks the log for the restored trades before it logs them.
func (l *Ledger) Restore(checkpoint *Checkpoint) {
	l.pending, l.payments = slices.Clone(checkpoint.Pending), slices.Clone(checkpoint.Payments)
	for _, trade := range checkpoint.Outbox {
		l.addToHistory(trade)
		l.outbox.add(trade)
	}
}
