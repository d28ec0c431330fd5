package account

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/internal/position"
)

// SnapshotOverlap is how far each snapshot reaches back before the one before it.
const SnapshotOverlap = time.Minute

// History has the fills and funding payments that have been counted since horizon.
// All that are older have been counted too.
type History struct {
	Horizon time.Time
	Counted map[string]*countedItem
	// Unlogged are the fills that the log may still need, oldest first.
	Unlogged []CausedFill
}

// countedItem is a fill or a payment with what is needed to count it again in another order.
type countedItem struct {
	Time     time.Time
	sequence int64
	// symbol is nil for one that an earlier gate counted.
	symbol *position.Symbol
	flow   decimal.Decimal
	// Fill is nil for a payment.
	Fill   *bridle.Fill
	shares []appliedShare
}

// CausedFill is a fill with its cause.
type CausedFill struct {
	bridle.Fill
	Cause string
}

// advance notes that everything up to t has been counted.
func (h *History) advance(to time.Time) {
	to = to.Add(-SnapshotOverlap)
	if !to.After(h.Horizon) {
		return
	}
	h.Horizon = to
	for id, c := range h.Counted {
		if c.Time.Before(to) {
			delete(h.Counted, id)
		}
	}
}

// truncate keeps the newest keepCount fills and payments, once there are twice as many.
func (h *History) truncate(keepCount int) {
	if len(h.Counted) < 2*keepCount {
		return
	}
	ids := slices.SortedFunc(maps.Keys(h.Counted), func(a, b string) int {
		return cmp.Or(h.Counted[a].Time.Compare(h.Counted[b].Time), cmp.Compare(h.Counted[a].sequence, h.Counted[b].sequence))
	})
	for _, id := range ids[:len(ids)-keepCount] {
		if horizon := h.Counted[id].Time.Add(1); horizon.After(h.Horizon) && !horizon.After(h.Counted[ids[len(ids)-keepCount]].Time) {
			h.Horizon = horizon
		}
		delete(h.Counted, id)
	}
}

// Remove drops fills from those to log. They are near the front, and in order.
func (h *History) Remove(fills []CausedFill) {
	for _, f := range fills {
		if i := slices.IndexFunc(h.Unlogged, func(other CausedFill) bool { return other.ID == f.ID }); i >= 0 {
			copy(h.Unlogged[1:], h.Unlogged[:i])
			h.Unlogged = h.Unlogged[1:]
		}
	}
}

// DropUnlogged removes the fills that match from those to log.
func (h *History) DropUnlogged(matches func(CausedFill) bool) {
	h.Unlogged = slices.DeleteFunc(h.Unlogged, matches)
}

// RestoreHistory takes a checkpoint's history. It has the time, in Unix milliseconds, of each id counted since horizon.
func (a *Account) RestoreHistory(horizon time.Time, countedAt map[string]int64, unlogged []CausedFill) {
	a.Reads.Restored = true
	a.History.Horizon, a.History.Unlogged = horizon, slices.Clone(unlogged)
	for id, at := range countedAt {
		a.History.Counted[id] = &countedItem{Time: time.UnixMilli(at + 1)}
	}
}

// ReplayFillsSince has the first snapshot reach back to before since.
func (a *Account) ReplayFillsSince(since time.Time) { a.History.Horizon = since.Add(-SnapshotOverlap) }
