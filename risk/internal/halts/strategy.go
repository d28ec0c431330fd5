package halts

import (
	"fmt"
	"slices"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/internal/ids"
)

// Of returns the part of r that has the halts of the scope in slot.
func (r Row) Of(slot ids.Slot) Row {
	switch {
	case slot == ids.DefaultSlot:
		return r
	case int(slot) > len(r.Strategies):
		return Row{}
	}
	return r.Strategies[slot-1]
}

// withStrategy returns r with the halts of the strategy in slot replaced.
func (r Row) withStrategy(slot ids.Slot, own Row) Row {
	strategies := make([]Row, max(len(r.Strategies), int(slot)))
	copy(strategies, r.Strategies)
	strategies[slot-1], r.Strategies = own, strategies
	return r
}

// withStrategyNote is With for a note that concerns one strategy. The notes to log stay in r itself.
func (r Row) withStrategyNote(n Note) Row {
	inner := n
	inner.Slot = ids.DefaultSlot
	own := r.Of(n.Slot).With(inner)
	if len(own.Notes) > 0 {
		r.Notes, own.Notes = append(slices.Clip(r.Notes[max(0, len(r.Notes)-maxNotes):]), n), nil
	}
	return r.withStrategy(n.Slot, own)
}

// ActiveFor returns the halts that bind the scope in slot at now: the account's and its own, the strictest kill switch first.
func (r Row) ActiveFor(slot ids.Slot, now time.Time) []Halt {
	active := r.Active(now)
	if slot == ids.DefaultSlot {
		return active
	}
	active = append(active, r.Of(slot).Active(now)...)
	slices.SortStableFunc(active, func(a, b Halt) int { return b.severity() - a.severity() })
	return active
}

func (h *Halt) severity() int { return slices.Index([]KillMode{Pause, Flatten}, h.Mode) }

// ForStrategy returns n as a change to the halts of the strategy in slot, which is called name.
func (n Note) ForStrategy(slot ids.Slot, name string) Note {
	n.Slot = slot
	if n.Halt.Code == bridle.KillSwitchActive {
		n.Halt.Reason = fmt.Sprintf("strategy %s: %s", name, n.Halt.Reason)
	}
	return n
}
