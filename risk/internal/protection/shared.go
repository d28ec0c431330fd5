package protection

import (
	"cmp"
	"slices"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/internal/amount"
	"github.com/bridle-go/bridle/risk/internal/ids"
	"github.com/bridle-go/bridle/risk/internal/orders"
	"github.com/bridle-go/bridle/risk/internal/position"
)

// hasOutOfScopeSize reports whether symbol has external size that no gate on the store may change.
func (p *planner) hasOutOfScopeSize(symbol *position.Symbol) bool {
	return !symbol.Allowed && symbol.UnopenedSize().IsPositive() && !p.account.IsListedByPeer(symbol, p.now)
}

// planExcessExits cancels the resting exits that exceed a part's own size less its take-profits. The exchange
// would not shrink them while another part of the market, or the owner, has size that they could close.
func (p *planner) planExcessExits(symbol *position.Symbol, plan *Plan) {
	hasOutOfScopeSize := p.hasOutOfScopeSize(symbol)
	if !symbol.IsShared() && !hasOutOfScopeSize || !symbol.IsSettled() {
		return
	}
	size := symbol.Position.Size
	availableSize := size.Abs()
	if hasOutOfScopeSize {
		availableSize = symbol.Trade.OpenedSize()
	}
	availableSize = amount.PositiveDifference(availableSize, symbol.TakeProfitSize())
	for _, order := range symbol.Orders.Resting {
		if !order.ReduceOnly || order.Role == ids.External || order.Status != bridle.Open || order.Cancelling || slices.Contains(plan.Cancels, order) {
			continue
		}
		if !symbol.IsShared() && order.Origin().Intent == nil { // a gate on another store placed it
			continue
		}
		remaining := amount.Sub(order.Size, order.Filled)
		if order.Side != amount.SideOf(size) && !remaining.GreaterThan(availableSize) {
			availableSize = amount.Sub(availableSize, remaining)
			continue
		}
		plan.Cancels = append(plan.Cancels, order)
		plan.CancelReason = cmp.Or(plan.CancelReason, "The exit is larger than what is left, and could close size outside its scope.")
	}
}

// findSupersededRepair returns a stop that was placed for an entry's partial fills, once the entry's own stop
// is armed at that level. Both would fire together, and the second would close another part's size.
func findSupersededRepair(symbol *position.Symbol) *orders.Order {
	if !symbol.IsShared() || len(symbol.Orders.Triggers) < 2 {
		return nil
	}
	stops := symbol.OwnStops()
	for i, repair := range stops {
		isOwnStop := func(order *orders.Order) bool {
			return order.Role == ids.StopLeg && order.Trigger.Equal(repair.Trigger) && !order.Size.GreaterThan(symbol.Position.Size.Abs())

		}
		if repair.Role != ids.RepairStop || !slices.ContainsFunc(stops, isOwnStop) {
			continue
		}
		rest := slices.Delete(slices.Clone(stops), i, i+1)
		coversLots := !position.TotalCoverage(rest, symbol.Position.Size.Abs()).LessThan(symbol.Trade.Size(nil))
		if coversLots && len(symbol.CoverageGaps(rest)) == 0 {
			return repair
		}
	}
	return nil
}
