package core

import (
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/internal/ids"
	"github.com/bridle-go/bridle/risk/internal/position"
)

// EntriesSince implements [bridle.Activity.Entries].
func (v View) EntriesSince(since time.Time) (entries []bridle.SentEntry) {
	for _, order := range v.m.account.Orders.EntriesSince(since) {
		if v.m.slot != ids.DefaultSlot && order.Slot() != v.m.slot {
			continue
		}
		entry := bridle.SentEntry{Time: order.Intent.Sent, Side: order.Side}
		if swap := order.Intent.Swap; swap != nil {
			entry.Token, entry.Spot, entry.SizeUSD = swap.Token, true, order.Size
		} else {
			entry.Token = position.PerpetualToken(&v.m.account.Venue, order.Symbol)
			entry.SizeUSD, entry.Size, entry.Price, entry.TimeInForce = order.Intent.Value, order.Size, order.Price, order.TimeInForce
		}
		entries = append(entries, entry)
	}
	return entries
}

// MarkRanges implements [bridle.Activity.Marks].
func (v View) MarkRanges(name string, since time.Time) []bridle.MarkRange {
	if symbol := v.m.account.Positions.Symbols[name]; symbol != nil {
		return symbol.MarkRanges(since)
	}
	return nil
}
