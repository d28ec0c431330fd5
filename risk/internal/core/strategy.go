package core

import (
	"errors"
	"fmt"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/internal/amount"
	"github.com/bridle-go/bridle/risk/internal/config"
	"github.com/bridle-go/bridle/risk/internal/env"
	"github.com/bridle-go/bridle/risk/internal/halts"
	"github.com/bridle-go/bridle/risk/internal/ids"
	"github.com/bridle-go/bridle/risk/internal/orders"
	"github.com/bridle-go/bridle/risk/internal/position"
)

// ForOwner returns a handle on m's state that sees every scope's positions, orders and trades.
func (m *Machine) ForOwner() *Machine {
	return &Machine{gateState: m.gateState, checker: m.checker, seesAll: true}
}

// Name returns the name of the handle's strategy, which is empty for the default scope.
func (m *Machine) Name() string { return m.name }

// SeesAll reports whether this is the owner's handle.
func (m *Machine) SeesAll() bool { return m.seesAll }

// sees reports whether what belongs to the scope in slot is visible through this handle.
func (m *Machine) sees(slot ids.Slot) bool { return m.seesAll || slot == m.slot }

// StrategyStart runs Strategy in this gate, under Config. With a store, a commit must have registered it.
// Starting it sets Machine to the strategy's handle, or Err.
type StrategyStart struct {
	Strategy env.Strategy
	Config   *config.Config

	Machine *Machine
	Err     error
}

func (t *StrategyStart) start(m *Machine, now time.Time) {
	t.Err = m.View(now).CheckNewStrategy(t.Strategy.Name, t.Config)
	if t.Err != nil {
		return
	}
	if !m.replica.Enabled {
		m.replica.AddStrategy(&t.Strategy)
	}
	slot := m.account.FindStrategy(t.Strategy.Name)
	if slot == ids.DefaultSlot {
		t.Err = fmt.Errorf("an account has at most %d strategies", ids.MaxStrategies)
		return
	}
	m.account.RunStrategy(slot, t.Config, now)
	t.Machine = &Machine{gateState: m.gateState, checker: m.checker.ForStrategy(slot), slot: slot, name: t.Strategy.Name}
	m.effects.Reconcile = true
	m.replicateHalts()
}

// CheckNewStrategy returns why this gate cannot run a strategy called name under settings, or nil.
func (v View) CheckNewStrategy(name string, settings *config.Config) error {
	s := v.m.account
	if slot := s.FindStrategy(name); slot != ids.DefaultSlot && s.ConfigOf(slot) != nil {
		return errors.New("this gate runs it already")
	}
	for _, symbol := range settings.Limits().Symbols {
		if !config.IsListed(s.Limits.Symbols, symbol) {
			return fmt.Errorf("Limits.Symbols: %q is not among the account's symbols", symbol)
		}
	}
	return nil
}

// FindStrategy returns the slot of the strategy called name, or DefaultSlot if there is none.
func (v View) FindStrategy(name string) ids.Slot { return v.m.account.FindStrategy(name) }

// StrategyStatus is one scope's part of the account. Package risk documents the fields.
type StrategyStatus struct {
	Name                                      string
	Capital, Equity, PnL, DayResult, Exposure decimal.Decimal
	Halts                                     []halts.Halt
	Running                                   bool
}

// strategyStatuses returns every strategy and last the rest of the account, which together sum to whole.
func (v View) strategyStatuses(whole *Status) (statuses []StrategyStatus) {
	s := v.m.account
	if len(s.Strategies) == 0 {
		return nil
	}
	rest := StrategyStatus{Equity: whole.Equity, PnL: s.PnL.ToDate().Decimal(), DayResult: whole.DayResult, Exposure: v.managedExposure(), Running: true}
	if s.Spot.SpendsCollateral {
		rest.Equity = amount.Add(rest.Equity, s.Spot.Value)
	}
	for i, strategy := range s.Strategies {
		slot := ids.Slot(i + 1)
		totals := s.PnL.StrategyTotals(slot)
		own := StrategyStatus{
			Name: strategy.Name, Capital: strategy.Capital, Equity: totals.Equity, PnL: totals.ToDate.Decimal(), DayResult: totals.DailyPnL.Decimal(),
			Exposure: totals.Exposure.Add(totals.SpotExposure).Decimal(), Halts: s.Halts.Merged().Of(slot).Active(v.now), Running: strategy.Config != nil,
		}
		rest.Equity, rest.PnL = rest.Equity.Sub(own.Equity), rest.PnL.Sub(own.PnL)
		rest.DayResult, rest.Exposure = rest.DayResult.Sub(own.DayResult), rest.Exposure.Sub(own.Exposure)
		statuses = append(statuses, own)
	}
	rest.Capital = rest.Equity.Sub(rest.PnL)
	return append(statuses, rest)
}

func (v View) managedExposure() decimal.Decimal {
	s := v.m.account
	return amount.Add(amount.Sub(s.Portfolio.All.Exposure, s.Portfolio.Unmanaged.Exposure), s.Spot.Exposure())
}

// narrowToStrategy replaces the account's figures in status with those of the handle's strategy. What is left of a limit is the lower of the two.
func (v View) narrowToStrategy(status *Status) {
	s, slot := v.m.account, v.m.slot
	totals, limits := s.PnL.StrategyTotals(slot), *s.ConfigOf(slot).Limits()
	limits.Symbols = v.m.checker.AllowedNames()
	status.Limits, status.Equity, status.DayResult = limits, totals.Equity, totals.DailyPnL.Decimal()
	status.MaxPosition = config.EffectiveCap(limits.MaxPosition, limits.MaxPositionOfEquity, totals.Equity)
	status.MaxTradeRisk = config.EffectiveCap(limits.MaxTradeRisk, limits.MaxTradeRiskOfEquity, totals.Equity)
	status.MaxDailyLoss, status.Spent = s.PnL.StrategyDailyLimit(slot, totals.Equity), amount.OrZero(s.Orders.SpentBy(slot))
	status.Realized, status.Fees, status.Funding = amount.Zero, amount.Zero, amount.Zero
	for _, part := range s.Positions.PartsOf(slot) {
		status.Realized, status.Fees = amount.Add(status.Realized, part.Day.Realized), amount.Add(status.Fees, part.Day.Fees)
		status.Funding = amount.Add(status.Funding, part.Day.Funding)
	}
	status.LossRemaining = amount.Min(status.LossRemaining, status.MaxDailyLoss.Add(amount.Min(status.DayResult, amount.Zero)))
	status.WorstCaseLoss = amount.Add(status.MaxDailyLoss, amount.Mul(totals.Exposure.Add(totals.SpotExposure).Decimal(), s.Config.StopSlippage))
	status.OrdersRemaining = min(status.OrdersRemaining, max(0, limits.MaxOrdersPerMinute-len(s.Orders.EntriesInLastMinute(slot, v.now))))
	status.Holdings = nil
	for _, p := range s.Spot.Bought {
		if p.Slot == slot && p.Size.IsPositive() {
			status.Holdings = append(status.Holdings, bridle.Holding{Token: p.Token, Size: p.Size, Price: p.Price})
		}
	}
}

// netPositions merges the parts of each market in positions, which are in order, into the position at the exchange.
func netPositions(positions []PositionStatus) (merged []PositionStatus) {
	for _, p := range positions {
		last := len(merged) - 1
		if last < 0 || merged[last].Symbol != p.Symbol {
			merged = append(merged, p)
			continue
		}
		net := &merged[last]
		position.AddPart(&net.Position, &p.Position)
		net.Stops = append(net.Stops, p.Stops...)
		net.Uncovered, net.TradePnL = amount.Add(net.Uncovered, p.Uncovered), amount.Add(net.TradePnL, p.TradePnL)
		net.Headroom = amount.Min(net.Headroom, p.Headroom)
	}
	return merged
}

// StrategiesIn returns the slots of the scopes that have a position or a working order in the market called name.
func (v View) StrategiesIn(name string) (slots []ids.Slot) {
	if root := v.m.account.Positions.Find(name); root != nil {
		for part := range root.Family {
			if !part.ExpectedSize().IsZero() || len(part.Orders.Resting) > 0 {
				slots = append(slots, part.Slot)
			}
		}
	}
	return slots
}

// findOrder returns the scope's own order with the venue's id, or nil.
func (m *Machine) findOrder(id int64) *orders.Order {
	if order := m.account.Orders.ByID[id]; order != nil && order.Slot() == m.slot {
		return order
	}
	return nil
}

// findPart returns the scope's part of the market called name, or nil if it has never traded it.
func (m *Machine) findPart(name string) *position.Symbol {
	if root := m.account.Positions.Find(name); root != nil {
		return root.FindPart(m.slot)
	}
	return nil
}
