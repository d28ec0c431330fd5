package spot

import (
	"github.com/bridle-go/bridle/internal/exact"
	"github.com/bridle-go/bridle/risk/internal/ids"
)

// SumExposure returns the value of the tokens bought and of the purchases in flight,
// for the strategy in slot, or for the whole account if that is the default slot.
func (b *Book) SumExposure(slot ids.Slot) (bought, buying exact.Number) {
	for _, p := range b.Bought {
		if slot == ids.DefaultSlot || p.Slot == slot {
			bought = bought.Add(exact.Of(p.Value()))
		}
	}
	for _, order := range b.Buying {
		if (slot == ids.DefaultSlot || order.Slot() == slot) && !order.IsFinal() {
			buying = buying.Add(exact.Of(order.Size))
		}
	}
	return bought, buying
}
