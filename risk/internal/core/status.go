package core

import (
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/internal/amount"
	"github.com/bridle-go/bridle/risk/internal/config"
	"github.com/bridle-go/bridle/risk/internal/halts"
	"github.com/bridle-go/bridle/risk/internal/ids"
	"github.com/bridle-go/bridle/risk/internal/orders"
	"github.com/bridle-go/bridle/risk/internal/position"
)

// Status is the account against its limits. Package risk documents the fields.
type Status struct {
	Time   time.Time
	Venue  bridle.VenueInfo
	Limits config.Limits

	MaxPosition, MaxDailyLoss, MaxTradeRisk         decimal.Decimal
	Equity, DayResult, Realized, Fees, Funding      decimal.Decimal
	LossRemaining, LossBudget, WorstCaseLoss, Spent decimal.Decimal
	OrdersRemaining                                 int
	Halts                                           []halts.Halt
	Stale                                           bool

	Positions  []PositionStatus
	Orders     []bridle.OrderState
	Unsettled  []string
	Holdings   []bridle.Holding
	Strategies []StrategyStatus
	Groups     []GroupStatus
}

// PositionStatus is an open position with its stop coverage.
type PositionStatus struct {
	bridle.Position
	Stops                         []bridle.OrderState
	Uncovered, Headroom, TradePnL decimal.Decimal
	Unmanaged                     bool
}

// Status returns the account against its limits.
func (v View) Status() Status {
	s, now, limits := v.m.account, v.now, *v.m.config.Limits()
	s.Portfolio.Refresh()
	limits.Symbols, limits.Unmanaged = s.Positions.AllowedNames(), slices.Clone(limits.Unmanaged)
	day, _ := s.PnL.DaySoFar()
	status := Status{
		Time: now, Venue: v.m.venue, Limits: limits, Equity: day.Equity, MaxDailyLoss: day.Limit,
		MaxPosition:  config.EffectiveCap(limits.MaxPosition, limits.MaxPositionOfEquity, day.Equity),
		MaxTradeRisk: config.EffectiveCap(limits.MaxTradeRisk, limits.MaxTradeRiskOfEquity, day.Equity),
		DayResult:    amount.OrZero(day.Result), Realized: amount.OrZero(day.Realized), Fees: amount.OrZero(day.Fees), Funding: amount.OrZero(day.Funding), Spent: amount.OrZero(s.Orders.Spent),
		OrdersRemaining: max(0, limits.MaxOrdersPerMinute-len(s.Orders.SentInLastMinute(now))),
		Halts:           v.Halts(), Stale: v.m.checker.CheckStaleness(now) != nil, Holdings: slices.Clone(s.Spot.Holdings),
	}
	status.LossRemaining = day.Limit.Add(amount.Min(day.Result, amount.Zero))
	status.LossBudget = v.LossBudget()
	status.WorstCaseLoss = amount.Add(day.Limit, amount.Mul(v.managedExposure(), v.m.config.StopSlippage))
	if v.m.slot != ids.DefaultSlot {
		v.narrowToStrategy(&status)
	}
	for _, symbol := range s.Positions.Active {
		if v.m.sees(symbol.Slot) && !symbol.ExpectedSize().IsZero() {
			status.Positions = append(status.Positions, v.positionStatus(symbol, status.MaxPosition))
		}
	}
	for _, order := range s.Orders.SelectLive(func(order *orders.Order) bool { return !order.Status.Ended() && v.m.sees(order.Slot()) }) {
		if !order.IsUnconfirmed() {
			status.Orders = append(status.Orders, order.OrderState)
		} else if order.Intent != nil && order.Intent.ClientID != "" {
			status.Unsettled = append(status.Unsettled, order.Intent.ClientID)
		}
	}
	status.Positions, status.Groups = netPositions(status.Positions), v.groupStatuses()
	if v.m.seesAll {
		status.Strategies = v.strategyStatuses(&status)
	}
	return status
}

func (v View) positionStatus(symbol *position.Symbol, maxPosition decimal.Decimal) PositionStatus {
	p := PositionStatus{Position: v.m.account.Portfolio.WithMargin(symbol, symbol.ExpectedPosition()), Unmanaged: symbol.Unmanaged, Headroom: amount.Zero}
	size := p.Size.Abs()
	p.Uncovered, p.TradePnL = size, v.m.account.Positions.Trades.ComputeOpenPnL(&symbol.Trade.RoundTrip, symbol.Name, p.Mark, v.m.account.StrategyName(symbol.Slot))
	for _, order := range symbol.Orders.Triggers {
		if order.Kind == bridle.StopLoss && order.IsArmed() && order.Side != p.Side() {
			p.Stops, p.Uncovered = append(p.Stops, order.OrderState), amount.PositiveDifference(p.Uncovered, order.CoveredSize(size))
		}
	}
	totals := &symbol.Totals
	if v.m.slot == ids.DefaultSlot { // the account's cap is on the whole market
		totals = symbol.MarketTotals()
	}
	exposure := totals.Long
	if p.Side() == bridle.Sell {
		exposure = totals.Short
	}
	if symbol.Allowed {
		p.Headroom = amount.PositiveDifference(maxPosition, exposure)
	}
	return p
}

// Position returns the position in the market called name, whose Size is zero if there is none.
func (v View) Position(name string) bridle.Position {
	p := bridle.Position{Symbol: name}
	if symbol := v.m.account.Positions.Find(name); symbol != nil {
		p = bridle.Position{Symbol: symbol.Name, Mark: symbol.Position.Mark, Leverage: symbol.Position.Leverage}
		for part := range symbol.Family {
			if !v.m.sees(part.Slot) || part.ExpectedSize().IsZero() {
				continue
			}
			if own := v.m.account.Portfolio.WithMargin(part, part.ExpectedPosition()); p.Size.IsZero() {
				p = own
			} else {
				position.AddPart(&p, &own)
			}
		}
	}
	// Copied into an order, a zero that is not set would mean "at market" or "ask the sizer".
	p.Size, p.Entry, p.Mark = amount.OrZero(p.Size), amount.OrZero(p.Entry), amount.OrZero(p.Mark)
	return p
}

// Book returns a copy of the book of the market called name, or the zero Book if that is stale or invalid.
func (v View) Book(name string) bridle.Book {
	symbol := v.m.account.Positions.Find(name)
	if symbol == nil || !position.IsValidBook(&symbol.Book) || !v.HasFreshBook(symbol) {
		return bridle.Book{}
	}
	book := symbol.Book
	book.Bids, book.Asks = slices.Clone(book.Bids), slices.Clone(book.Asks)
	return book
}
