package orders

import (
	"slices"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/internal/ids"
)

// EntriesSince returns the entries and purchases sent after since that are working or have traded.
func (b *Book) EntriesSince(since time.Time) (entries []*Order) {
	collect := func(order *Order) {
		intent := order.Intent
		if intent == nil || intent.Void || order.Ignored || !intent.Sent.After(since) || order.IsFinal() && order.Filled.IsZero() {
			return
		}
		if order.Role == ids.Entry || intent.Swap != nil && order.Side == bridle.Buy {
			entries = append(entries, order)
		}
	}
	for order := range b.Live {
		collect(order)
	}
	for _, queue := range [][]*Order{b.named, b.unnamed} {
		for _, order := range slices.Backward(queue) {
			// Prune can move an order from unnamed to the end of named, so those that ended
			// within unnamedRetention of since may still be followed by later ones.
			if !order.endedAt.IsZero() && since.Sub(order.endedAt) > 2*unnamedRetention {
				break
			}
			collect(order)
		}
	}
	slices.SortFunc(entries, func(x, y *Order) int { return int(x.CreatedSequence - y.CreatedSequence) })
	return slices.Compact(entries)
}
