package matching

import (
	"slices"
	"sort"
	"time"

	"github.com/bridle-go/bridle"
)

// HistoryLimit is the number of fills, of funding payments and of ended orders that
// an account keeps. The exchange has the same limit on fills.
const HistoryLimit = 10_000

// History keeps the latest HistoryLimit items added to it.
type History[T any] struct {
	items        []T // oldest first
	unsavedCount int
}

// Add appends item, and returns the item that it evicted, if any.
func (h *History[T]) Add(item T) (evicted T, ok bool) {
	ok = len(h.items) >= HistoryLimit
	if ok {
		evicted = h.items[0]
		clear(h.items[:1])
		h.items = h.items[1:]
	}
	h.items = append(h.items, item)
	h.unsavedCount++
	return evicted, ok
}

// Items returns the items, oldest first. The slice is read-only.
func (h *History[T]) Items() []T { return h.items }

// Checkpoint returns every item if complete is true, or else those added since [History.MarkSaved].
func (h *History[T]) Checkpoint(complete bool) []T {
	if complete {
		return h.items
	}
	return h.items[max(len(h.items)-h.unsavedCount, 0):]
}

// MarkSaved records that every item is on disk.
func (h *History[T]) MarkSaved() { h.unsavedCount = 0 }

// itemsSince returns a copy of the items whose time is t or later.
func itemsSince[T any](r *History[*T], t time.Time, timeOf func(*T) time.Time) (items []T) {
	later := r.items[sort.Search(len(r.items), func(i int) bool { return !timeOf(r.items[i]).Before(t) }):]
	items = slices.Grow(items, len(later))
	for _, item := range later {
		items = append(items, *item)
	}
	return items
}

// journal is the account's history and its unpublished events.
type journal struct {
	fills   History[*bridle.Fill]
	funding History[*bridle.Funding]
	ended   History[*OrderRecord]
	// ordersEvicted is when the latest order that was evicted ended.
	ordersEvicted time.Time
	// historyEvicted is the time of the latest fill or funding payment that was evicted.
	historyEvicted time.Time

	events []bridle.Event
	// extremes has the highs and lows of candles, one for each nil in events. They are kept apart to spare an allocation.
	extremes []bridle.MarkEvent
	dirty    bool // the account differs from its file
}

func (j *journal) emitChange(event bridle.Event) {
	j.events, j.dirty = append(j.events, event), true
}

func (j *journal) emitFill(f *bridle.Fill) {
	j.addFill(f)
	j.emitChange(bridle.FillEvent{Fill: *f})
}

func (j *journal) emitFunding(f bridle.Funding) {
	j.addFunding(&f)
	j.emitChange(bridle.FundingEvent{Funding: f})
}

// emitOrder does nothing on a nil journal.
func (j *journal) emitOrder(o *OrderRecord) {
	if j == nil {
		return
	}
	if o.Status.Ended() {
		j.addEnded(o)
	}
	j.emitChange(bridle.OrderEvent{OrderState: o.OrderState})
}

func (j *journal) addEnded(o *OrderRecord) {
	if old, ok := j.ended.Add(o); ok {
		j.ordersEvicted = old.Updated
	}
}

func (j *journal) addFill(f *bridle.Fill) {
	if old, ok := j.fills.Add(f); ok {
		j.markEvicted(old.Time)
	}
}

func (j *journal) addFunding(f *bridle.Funding) {
	if old, ok := j.funding.Add(f); ok {
		j.markEvicted(old.Time)
	}
}

func (j *journal) markEvicted(at time.Time) {
	if at.After(j.historyEvicted) {
		j.historyEvicted = at
	}
}
