package core

import (
	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/internal/amount"
	"github.com/bridle-go/bridle/risk/internal/config"
	"github.com/bridle-go/bridle/risk/internal/position"
)

var defaultTargetTolerance = decimal.New(1, -2)

// TargetSymbol returns the venue's name for target's symbol, or "" if it has no such market.
func (v View) TargetSymbol(target *bridle.Target) string {
	symbol := v.m.account.Positions.Find(target.Symbol)
	if symbol == nil {
		return ""
	}
	return symbol.Name
}

// TargetSize converts target to the venue's symbol and a signed size, or refuses it.
func (v View) TargetSize(target *bridle.Target) (name string, size decimal.Decimal, err error) {
	if err := target.Validate(); err != nil {
		return target.Symbol, amount.Zero, err
	}
	symbol, err := v.m.checker.ExitSymbol(target.Symbol, target.Reason, false, v.now)
	if err != nil {
		return target.Symbol, amount.Zero, err
	}
	side, size, mark := amount.SideOf(target.Amount), target.Amount.Abs(), symbol.Position.Mark
	switch {
	case size.IsZero():
	case !v.m.account.IsFresh(symbol.MarkTime, v.now) && target.Unit != bridle.InUnits:
		return symbol.Name, amount.Zero, bridle.Refuse(bridle.StaleData, "%s has no current price to convert the target at", symbol.Name)
	case bridle.IsSet(target.Stop) && mark.IsPositive() && !side.Beyond(mark, target.Stop):
		return symbol.Name, amount.Zero, bridle.Refuse(bridle.InvalidOrder, "the Stop at %s is on the wrong side of the market at %s for a target of %s", target.Stop, mark, target.Amount)
	case target.Unit == bridle.OfEquity:
		size = symbol.Market.SizeFor(size.Mul(amount.Max(v.Account(nil).Equity, amount.Zero)), mark)
	case target.Unit == bridle.InUSD:
		size = symbol.Market.SizeFor(size, mark)
	}
	return symbol.Name, side.Signed(symbol.Market.RoundSize(size)), nil
}

// TargetStep is what remains to be done about a target. One field is done at a time, and the state read again after each.
type TargetStep struct {
	Position decimal.Decimal
	// Close is true if the whole position must go.
	Close  bool
	Cancel []int64
	// Order is an exit or an entry, unless its Size is zero.
	Order bridle.Order
}

// IsDone reports whether nothing remains.
func (s *TargetStep) IsDone() bool { return !s.Close && len(s.Cancel) == 0 && s.Order.Size.IsZero() }

// NextTargetStep compares the scope's position and working orders with size. An exit is priced for its attempt, from 0.
func (v View) NextTargetStep(target *bridle.Target, size decimal.Decimal, attempt int) (step TargetStep) {
	symbol, side := v.m.findPart(target.Symbol), amount.SideOf(size)
	if symbol == nil {
		symbol = v.m.account.Positions.Find(target.Symbol).Detached(v.m.slot)
	}
	scopedSize := v.m.account.ScopedSize(symbol)
	step.Position = amount.OrZero(amount.SideOf(symbol.ExpectedSize()).Signed(scopedSize))
	if !step.Position.IsZero() && (size.IsZero() || amount.SideOf(step.Position) != side) {
		step.Close = true
		return step
	}
	outOfScopeSize := amount.Sub(symbol.ExpectedSize().Abs(), scopedSize)
	held, goal := amount.PositiveDifference(symbol.ExitableSize(false), outOfScopeSize), size.Abs()
	tolerance := goal.Mul(v.targetTolerance(target, symbol))
	expected := held
	for _, order := range symbol.WorkingEntries() { // oldest first, so the newest are the excess
		with := amount.Add(expected, amount.PositiveDifference(order.Size, order.Filled))
		switch {
		case !order.IsUnconfirmed() && (order.Side != side || with.GreaterThan(goal.Add(tolerance))):
			step.Cancel = append(step.Cancel, order.ID)
		case order.Side == side:
			expected = with
		}
	}
	mark := symbol.Position.Mark
	order := bridle.Order{Symbol: symbol.Name, Side: side, Size: amount.PositiveDifference(goal, expected), TimeInForce: bridle.Immediate, Stop: target.Stop, Reason: target.Reason}
	if held.GreaterThan(goal) {
		order.Side, order.Size, order.ReduceOnly, order.Stop = side.Opposite(), held.Sub(goal), true, decimal.Decimal{}
		if mark.IsPositive() {
			order.Price = symbol.Market.Through(v.m.checker.SweepPrice(symbol, order.Side, order.Size, v.now), v.m.chaseFor(attempt), order.Side)
		}
	}
	if order.Size.GreaterThan(tolerance) && (!mark.IsPositive() || !order.Size.Mul(mark).LessThan(symbol.Market.MinValue())) {
		step.Order = order
	}
	return step
}

func (v View) targetTolerance(target *bridle.Target, symbol *position.Symbol) decimal.Decimal {
	exceedsCap := func(limits *config.Limits, equity, size decimal.Decimal) bool {
		return amount.Mul(size.Abs(), symbol.Position.Mark).GreaterThan(config.EffectiveCap(limits.MaxPosition, limits.MaxPositionOfEquity, equity))
	}
	s := v.m.account
	switch {
	case exceedsCap(s.Limits, s.Portfolio.Equity(), symbol.NetSize()), exceedsCap(s.ConfigOf(v.m.slot).Limits(), v.Account(nil).Equity, symbol.Position.Size):
		return amount.Zero
	case bridle.IsSet(target.Tolerance) || target.Unit == bridle.InUnits:
		return amount.OrZero(target.Tolerance)
	}
	return defaultTargetTolerance
}
