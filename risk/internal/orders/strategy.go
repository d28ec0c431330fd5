package orders

import (
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle/risk/internal/amount"
	"github.com/bridle-go/bridle/risk/internal/clock"
	"github.com/bridle-go/bridle/risk/internal/ids"
)

// Slot returns the scope that o belongs to. An external order belongs to the default one.
func (o *Order) Slot() ids.Slot {
	if o.Role == ids.External && o.index != nil {
		return o.index.Slot
	}
	return ids.SlotOf(o.Ref)
}

// clientKey identifies a ClientID, which each scope chooses for itself.
type clientKey struct {
	slot ids.Slot
	id   string
}

func (o *Order) clientKey() clientKey { return clientKey{o.Slot(), o.Intent.ClientID} }

// FindByClientID returns the latest order of the scope in slot with clientID, or nil.
func (b *Book) FindByClientID(slot ids.Slot, clientID string) *Order {
	return b.byClientID[clientKey{slot, clientID}]
}

// usage is what one strategy has used of its own rate and spending limits.
type usage struct {
	spent decimal.Decimal
	// entries are its latest, oldest first.
	entries []*Order
}

func (b *Book) usageOf(slot ids.Slot) *usage {
	if b.usages[slot] == nil {
		b.usages[slot] = &usage{}
	}
	return b.usages[slot]
}

// replaceSpend replaces one order's term in the daily spend of the account and of its strategy.
func (b *Book) replaceSpend(order *Order, old, spend decimal.Decimal) {
	amount.ReplaceTerm(&b.Spent, old, spend)
	if slot := order.Slot(); slot != ids.DefaultSlot {
		amount.ReplaceTerm(&b.usageOf(slot).spent, old, spend)
	}
}

// SpentBy returns the daily spend of the strategy in slot.
func (b *Book) SpentBy(slot ids.Slot) decimal.Decimal { return b.usageOf(slot).spent }

// trackEntry counts an entry toward its strategy's rate limit.
func (b *Book) trackEntry(order *Order) {
	if slot := order.Slot(); slot != ids.DefaultSlot {
		u := b.usageOf(slot)
		u.prune(order.Intent.Sent)
		u.entries = append(u.entries, order)
	}
}

// untrackEntry follows voiding an entry, which is most likely its strategy's latest.
func (b *Book) untrackEntry(order *Order) {
	if slot := order.Slot(); slot != ids.DefaultSlot {
		u := b.usageOf(slot)
		u.entries = slices.DeleteFunc(u.entries, func(other *Order) bool { return other == order })
	}
}

func (u *usage) prune(now time.Time) {
	for len(u.entries) > 0 && !clock.IsWithin(time.Minute, u.entries[0].Intent.Sent, now) {
		u.entries[0], u.entries = nil, u.entries[1:]
	}
}

// EntriesInLastMinute returns the entries that the strategy in slot sent in the last minute, oldest first.
func (b *Book) EntriesInLastMinute(slot ids.Slot, now time.Time) []*Order {
	u := b.usageOf(slot)
	u.prune(now)
	return u.entries
}
