package risk

import (
	"cmp"
	"context"
	"slices"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/internal/param"
	"github.com/bridle-go/bridle/risk/internal/core"
)

// maxGroupLegs bounds the legs of one [Group].
const maxGroupLegs = 10

// Group is 2 to 10 entries that hedge each other: a pair, or a token against a perpetual.
type Group struct {
	// Orders are the perpetual legs. Each is an immediate order, and needs a Stop as a backstop
	// at the exchange. Put that far enough away that MaxLoss acts first.
	Orders []bridle.Order
	// Swaps are the spot legs, which are purchases.
	Swaps []bridle.Swap
	// MaxLoss is the combined loss in USD, after fees and funding, at which the gate closes every leg.
	// The loss budget and the per-trade limit count it in place of the legs' stops. It is required.
	MaxLoss decimal.Decimal
	// Reason says why, for each leg that has no Reason of its own.
	Reason string
}

// GroupResult is what became of a [Group].
type GroupResult struct {
	// ID names the group in [Status.Groups]. It is empty unless the group is open.
	ID string
	// Fraction is how much of each leg is held, from 0 to 1: that of the leg that filled least.
	Fraction decimal.Decimal
	// Orders and Swaps have each leg's result as it was sent, before it was brought in line.
	Orders []Result
	Swaps  []SwapResult
}

// GroupStatus is a group that is open or being closed. Amounts are in USD.
type GroupStatus struct {
	ID, Strategy string
	// Symbols are those of its legs.
	Symbols []string
	// PnL is the legs' combined result after fees and funding.
	PnL, MaxLoss decimal.Decimal
	// OfflineLoss is how much more it could lose while the host is down, when MaxLoss cannot act:
	// each perpetual leg to its stop, and the whole value of its tokens.
	OfflineLoss decimal.Decimal
	Closing     bool
}

// PlaceGroup opens a hedge. Its legs are admitted together or not at all. If one then fills in part, the
// others are reduced to match; if one fails, the error says why and the gate closes the others.
//
// The gate closes every leg once the group has lost MaxLoss, or once any leg has ended or been reduced. So
// to end a group, close one of its legs. Exit rules are shown the group as one long trade, whose Entry is
// the legs' value and whose Mark is that plus the combined PnL. The Trader must have nothing in the legs'
// markets beforehand, and can enter them again only once the group has ended.
func (t *Trader) PlaceGroup(ctx context.Context, group Group) (GroupResult, error) {
	if !t.isOpened() {
		return GroupResult{}, errNotOpened
	}
	if err := group.normalize(); err != nil {
		return GroupResult{}, t.executor.Refuse(ctx, decisionlog.PlaceOrder, group.Reason, err)
	}
	request := core.NewGroupRequest(group.Orders, group.Swaps, group.MaxLoss)
	outcome, err := t.executor.PlaceGroup(ctx, request)
	result := GroupResult{ID: outcome.ID, Fraction: outcome.Fraction}
	for i := range request.Orders {
		result.Orders = append(result.Orders, Result(request.Orders[i].Result()))
	}
	for _, swap := range request.Swaps {
		swapResult, _ := swap.Result() // err has the first leg's error
		result.Swaps = append(result.Swaps, SwapResult(swapResult))
	}
	return result, err
}

// normalize validates g, and gives it its own copy of the legs with their defaults.
func (g *Group) normalize() error {
	if legCount := len(g.Orders) + len(g.Swaps); legCount < 2 || legCount > maxGroupLegs {
		return bridle.Refuse(bridle.InvalidOrder, "a group has 2 to %d legs, not %d", maxGroupLegs, legCount)
	}
	if err := param.Positive.Required("MaxLoss", g.MaxLoss); err != nil {
		return bridle.Refuse(bridle.InvalidOrder, "%v", err)
	}
	g.Orders, g.Swaps = slices.Clone(g.Orders), slices.Clone(g.Swaps)
	for i := range g.Orders {
		order := &g.Orders[i]
		order.Reason, order.TimeInForce = cmp.Or(order.Reason, g.Reason), cmp.Or(order.TimeInForce, bridle.Immediate)
		if order.TimeInForce != bridle.Immediate || !bridle.IsSet(order.Stop) {
			return bridle.Refuse(bridle.InvalidOrder, "Orders[%d] must be an immediate order with a Stop", i)
		}
	}
	for i := range g.Swaps {
		g.Swaps[i].Reason = cmp.Or(g.Swaps[i].Reason, g.Reason)
	}
	return nil
}
