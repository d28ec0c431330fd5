package breaker

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/param"
)

// valueTolerance lets an order sized in USD match itself after rounding to another lot.
var valueTolerance = bridle.Percent(1)

// RepeatedOrder refuses an entry or purchase that was just sent under another id, as by a retry loop.
//
// Two orders are the same if they have one market and side, the same size or values within 1%,
// and the same price unless both are immediate. Only orders that are working or have traded
// count: previews, refusals and orders that ended unfilled do not.
type RepeatedOrder struct {
	// Within is how long an order counts. It is required, and at most [bridle.EntryRetention].
	Within time.Duration
	// Max is how many of the same order may be sent in that time. Default: 1.
	Max int
}

// Name returns "repeated_order".
func (RepeatedOrder) Name() string { return "repeated_order" }

// Validate returns an error that names a field that is missing or out of range.
func (b RepeatedOrder) Validate() error {
	switch {
	case b.Max < 0:
		return fmt.Errorf("breaker: Max must not be negative, but is %d", b.Max)
	case b.Within > bridle.EntryRetention:
		return fmt.Errorf("breaker: Within must be at most %s, but is %s", bridle.EntryRetention, b.Within)
	}
	return param.RequiredDuration("breaker: Within", b.Within)
}

// Check refuses with [OrderRepeated], and says until when.
func (b RepeatedOrder) Check(p *bridle.Proposal) error {
	if p.Activity == nil {
		return errNoActivity
	}
	same := slices.DeleteFunc(p.Activity.Entries(p.Time.Add(-b.Within)), func(sent bridle.SentEntry) bool { return !isSameOrder(&sent, p) })
	maxCount := cmp.Or(b.Max, 1)
	if len(same) < maxCount {
		return nil
	}
	slices.SortFunc(same, func(x, y bridle.SentEntry) int { return y.Time.Compare(x.Time) })
	r := bridle.Refuse(OrderRepeated, "the same %s of %s was sent at %s under another id, and the limit is %d in %s",
		p.Order.Side, cmp.Or(p.Token.Symbol, p.Token.Address), formatTime(same[0].Time), maxCount, b.Within)
	r.Limit, r.Got, r.Until = bridle.Num(maxCount), bridle.Num(len(same)+1), same[maxCount-1].Time.Add(b.Within)
	return r
}

func isSameOrder(sent *bridle.SentEntry, p *bridle.Proposal) bool {
	order := &p.Order
	if sent.Token != p.Token || sent.Spot != p.Spot || sent.Side != order.Side {
		return false
	}
	hasSameValue := !sent.SizeUSD.Sub(order.SizeUSD).Abs().GreaterThan(sent.SizeUSD.Mul(valueTolerance))
	if p.Spot {
		return hasSameValue
	}
	areImmediate := sent.TimeInForce == bridle.Immediate && order.TimeInForce == bridle.Immediate
	return (hasSameValue || sent.Size.Equal(order.Size)) && (areImmediate || sent.Price.Equal(order.Price))
}
