package position

import (
	"cmp"
	"slices"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
	"github.com/bridle-go/bridle/risk/internal/amount"
	"github.com/bridle-go/bridle/risk/internal/config"
	"github.com/bridle-go/bridle/risk/internal/ids"
	"github.com/bridle-go/bridle/risk/internal/orders"
)

// A market has one Symbol for the default scope, which also has any external size, and one more for each
// strategy that has traded it: a part. The exchange nets them, so the sizes of all have one sign and sum to its position.

// Root returns the default scope's symbol in s's market, which has the other parts.
func (s *Symbol) Root() *Symbol { return cmp.Or(s.root, s) }

// IsShared reports whether any strategy has a part in s's market. A reduce-only order can then close another part's size.
func (s *Symbol) IsShared() bool { return len(s.Root().parts) > 0 }

// Family yields every symbol of s's market, the root first.
func (s *Symbol) Family(yield func(*Symbol) bool) {
	root := s.Root()
	if !yield(root) {
		return
	}
	for _, part := range root.parts {
		if !yield(part) {
			return
		}
	}
}

// NetSize returns the signed position at the exchange.
func (s *Symbol) NetSize() decimal.Decimal {
	if !s.IsShared() {
		return s.Position.Size
	}
	var size exact.Number
	for part := range s.Family {
		size = size.Add(exact.Of(part.Position.Size))
	}
	return size.Decimal()
}

// IsWholePosition reports whether no other part has a position or a working entry in s's market.
func (s *Symbol) IsWholePosition() bool {
	for part := range s.Family {
		if part != s && (part.hasExposure(bridle.Buy) || part.hasExposure(bridle.Sell)) {
			return false
		}
	}
	return true
}

// FindOpposite returns another part that has a position or a working entry against side, or nil.
func (s *Symbol) FindOpposite(side bridle.Side) *Symbol {
	for part := range s.Family {
		if part != s && part.hasExposure(side.Opposite()) {
			return part
		}
	}
	return nil
}

func (s *Symbol) hasExposure(side bridle.Side) bool {
	if side == bridle.Buy {
		return s.Position.Size.IsPositive() || s.Orders.Reserved.BuySize.IsPositive()
	}
	return s.Position.Size.IsNegative() || s.Orders.Reserved.SellSize.IsPositive()
}

// HasBufferedFills reports whether a fill in s's market waits for an earlier one. It could be any part's.
func (s *Symbol) HasBufferedFills() bool { return len(s.Root().BufferedFills) > 0 }

// MarketTotals returns the totals of every part in s's market together. The portfolio must be up to date.
func (s *Symbol) MarketTotals() *Totals {
	if !s.IsShared() {
		return &s.Totals
	}
	var value, long, short, loss, isolated exact.Number
	var sum Totals
	for part := range s.Family {
		if t := &part.Totals; part.root == nil || !t.Exposure.IsZero() {
			value, long, short = value.Add(t.Value), long.Add(exact.Of(t.Long)), short.Add(exact.Of(t.Short))
			loss, isolated = loss.Add(exact.Of(t.Loss)), isolated.Add(exact.Of(t.Isolated))
			sum.Initial, sum.Maintenance = sum.Initial.Add(t.Initial), sum.Maintenance.Add(t.Maintenance)
		}
	}
	sum.Value, sum.Long, sum.Short, sum.Loss, sum.Isolated = value, long.Decimal(), short.Decimal(), loss.Decimal(), isolated.Decimal()
	sum.Exposure = amount.Max(sum.Long, sum.Short)
	return &sum
}

// FindPart returns the part of s's market that belongs to slot, or nil if that has never traded it.
func (s *Symbol) FindPart(slot ids.Slot) *Symbol {
	root := s.Root()
	if slot == ids.DefaultSlot {
		return root
	}
	if i, found := root.searchParts(slot); found {
		return root.parts[i]
	}
	return nil
}

func (s *Symbol) searchParts(slot ids.Slot) (index int, found bool) {
	return slices.BinarySearchFunc(s.parts, slot, func(part *Symbol, slot ids.Slot) int { return cmp.Compare(part.Slot, slot) })
}

// PartOf returns the part of symbol's market that belongs to slot, which it adds if there is none.
func (b *Book) PartOf(symbol *Symbol, slot ids.Slot) *Symbol {
	if part := symbol.FindPart(slot); part != nil {
		return part
	}
	root := symbol.Root()
	part := root.Detached(slot)
	root.MarkDue() // an oversized stop could now close another part
	b.Invalidate(root)
	b.applyMarket(part)
	b.updateAllowed(part)
	index, _ := root.searchParts(slot)
	root.parts = slices.Insert(root.parts, index, part)
	b.Active = slices.Insert(slices.Clip(b.Active), slices.Index(b.Active, root)+1+index, part)
	b.partsBySlot[slot] = append(b.partsBySlot[slot], part)
	return part
}

// Detached returns an empty part of the root s's market that is in no book, for a scope that may not trade it.
func (s *Symbol) Detached(slot ids.Slot) *Symbol {
	return &Symbol{
		Name: s.Name, Slot: slot, root: s, Orders: &orders.Index{Slot: slot}, Market: s.Market, Unmanaged: s.Unmanaged,
		Position: bridle.Position{Symbol: s.Name, Mark: s.Position.Mark, Leverage: s.Position.Leverage},
		MarkTime: s.MarkTime, Book: s.Book, inverseLeverage: s.inverseLeverage, isLeverageStale: s.isLeverageStale,
	}
}

// ExitableSize returns s's size less what its immediate exits on their way may close, and with includesResting the resting ones too.
func (s *Symbol) ExitableSize(includesResting bool) decimal.Decimal {
	size := s.ExpectedSize().Abs()
	for _, order := range s.Orders.Resting {
		if order.ReduceOnly && order.Role != ids.External && !order.IsFinal() && !order.Ignored && (includesResting || order.TimeInForce == bridle.Immediate) {
			size = amount.PositiveDifference(size, amount.PositiveDifference(order.Size, order.Filled))
		}
	}
	return size
}

// TakeProfitSize returns how much of s the gates' take-profits may close. One that waits for its entry is left out.
func (s *Symbol) TakeProfitSize() (size decimal.Decimal) {
	for _, order := range s.Orders.Triggers {
		if order.Kind == bridle.TakeProfit && order.Role != ids.External && (order.IsArmed() || order.IsUnconfirmed() && !order.Role.IsLeg()) {
			size = amount.Add(size, order.CoveredSize(s.Position.Size.Abs()))
		}
	}
	return size
}

// UnopenedSize returns the size of s's position that no gate opened.
func (s *Symbol) UnopenedSize() decimal.Decimal {
	return amount.PositiveDifference(s.Position.Size.Abs(), s.Trade.OpenedSize())
}

// MarketLotSize returns the size of the lots of every part in s's market.
func (s *Symbol) MarketLotSize() (size decimal.Decimal) {
	for part := range s.Family {
		size = amount.Add(size, part.Trade.Size(nil))
	}
	return size
}

// MarkStrategyChanged notes that the PnL of the strategy in slot may have changed.
func (b *Book) MarkStrategyChanged(slot ids.Slot) {
	if slot != ids.DefaultSlot && !b.isStrategyChanged[slot] {
		b.isStrategyChanged[slot], b.changedStrategies = true, append(b.changedStrategies, slot)
	}
}

// TakeChangedStrategies appends the marked strategies to slots, and clears their marks.
func (b *Book) TakeChangedStrategies(slots []ids.Slot) []ids.Slot {
	for _, slot := range b.changedStrategies {
		b.isStrategyChanged[slot], slots = false, append(slots, slot)
	}
	b.changedStrategies = b.changedStrategies[:0]
	return slots
}

// PartsOf returns a strategy's parts.
func (b *Book) PartsOf(slot ids.Slot) []*Symbol { return b.partsBySlot[slot] }

// UpdateAllowedParts follows a change in a strategy's symbols.
func (b *Book) UpdateAllowedParts(slot ids.Slot) {
	for _, part := range b.partsBySlot[slot] {
		b.updateAllowed(part)
	}
}

func (b *Book) updateAllowed(part *Symbol) {
	settings := b.ConfigOf(part.Slot)
	part.Allowed = part.root.Allowed && settings != nil && config.IsListed(settings.Limits().Symbols, part.Name)
}

// AddFlow adds to the USD that s's trades and funding have brought to date.
func (s *Symbol) AddFlow(flow decimal.Decimal) { s.Flow = amount.Add(s.Flow, flow) }

// AddPart adds part to net, which has other parts of the same market.
func AddPart(net, part *bridle.Position) {
	net.Trade(part.Side(), part.Size.Abs(), part.Entry)
	net.Margin, net.Liquidation = amount.Add(net.Margin, part.Margin), part.Liquidation
}
