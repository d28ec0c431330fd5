package matching

import (
	"errors"
	"fmt"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
)

// USDDecimals is the precision to which the exchange keeps collateral.
const USDDecimals = 6

// minMarginAfterWithdrawal is the part of a position's value that must remain after a transfer out.
var minMarginAfterWithdrawal = exact.Of(bridle.Percent(10))

func (l *Ledger) signedNotional() exact.Number {
	return exact.Of(l.position.Size).Mul(exact.Of(l.position.Mark))
}

func (l *Ledger) notional() exact.Number { return l.signedNotional().Abs() }

func (l *Ledger) unrealizedPnL() exact.Number {
	return exact.Of(l.position.Size).Mul(exact.Of(l.position.Mark).Sub(exact.Of(l.position.Entry)))
}

func (l *Ledger) maintenanceMargin() exact.Number { return l.maintenanceMarginFor(l.notional()) }

func (l *Ledger) maintenanceMarginFor(notional exact.Number) exact.Number {
	if l.firstTierLimit.Above(notional) {
		return notional.Mul(l.firstTierRate) // the same result without allocating
	}
	return exact.Of(l.market.MaintenanceMargin(notional.Decimal()))
}

// initialMargin returns the margin that value USD takes at the market's leverage.
func (l *Ledger) initialMargin(value exact.Number) exact.Number {
	return value.DivRound(exact.New(int64(l.position.Leverage.Multiple), 0), USDDecimals)
}

func (l *Ledger) positionMargin() exact.Number { return l.initialMargin(l.notional()) }

// isolatedEquity returns the margin and unrealized PnL of an isolated position.
func (l *Ledger) isolatedEquity() exact.Number { return l.margin.Add(l.unrealizedPnL()) }

// Equity returns the collateral plus the unrealized PnL.
func (e *Engine) Equity() decimal.Decimal {
	sum := e.cash
	for _, l := range e.openPositions {
		sum = sum.Add(l.isolatedEquity())
	}
	return sum.Decimal()
}

// crossEquityMinus returns the equity that cross positions share, minus need for each of them.
func (e *Engine) crossEquityMinus(need func(*Ledger) exact.Number) exact.Number {
	sum := e.cash
	for _, l := range e.openPositions {
		if !l.isIsolated() {
			sum = sum.Add(l.unrealizedPnL()).Sub(need(l))
		}
	}
	return sum
}

// exposureGrowth returns the USD by which the position could grow if the resting orders
// of one side filled, together with more of the given signed value.
func (l *Ledger) exposureGrowth(more exact.Number) exact.Number {
	value := l.signedNotional()
	long, short := value.Add(l.bidNotional), l.askNotional.Sub(value)
	if more.Sign() > 0 {
		long = long.Add(more)
	} else {
		short = short.Sub(more)
	}
	return exact.Max(long, short).Sub(value.Abs())
}

// reservedMargin returns the margin that resting orders reserve.
func (e *Engine) reservedMargin() (sum exact.Number) {
	for _, l := range e.sortedLedgers {
		if !l.bidNotional.IsZero() || !l.askNotional.IsZero() {
			sum = sum.Add(l.initialMargin(l.exposureGrowth(exact.Number{})))
		}
	}
	return sum
}

// freeCollateral returns the collateral that a new order can use.
func (e *Engine) freeCollateral() exact.Number {
	return e.crossEquityMinus((*Ledger).positionMargin).Sub(e.reservedMargin())
}

// CanWithdraw reports whether usd of the collateral may leave the account.
func (e *Engine) CanWithdraw(usd decimal.Decimal) bool {
	tenth := e.crossEquityMinus(func(l *Ledger) exact.Number { return l.notional().Mul(minMarginAfterWithdrawal) })
	return !usd.IsPositive() || !exact.Of(usd).Above(e.freeCollateral()) && !exact.Of(usd).Above(tenth)
}

// NoMargin returns a rejection for insufficient margin.
func NoMargin(message string) *bridle.Rejection {
	return &bridle.Rejection{Cause: bridle.NoMargin, Message: message}
}

func signed(side bridle.Side, amount exact.Number) exact.Number {
	if side == bridle.Sell {
		return amount.Neg()
	}
	return amount
}

// checkMargin checks the margin for a new order, valued at price.
func (e *Engine) checkMargin(l *Ledger, o *order, price decimal.Decimal) rejection {
	if o.ReduceOnly {
		return rejection{}
	}
	value := exact.Of(o.Size).Mul(exact.Of(price))
	growth := l.exposureGrowth(signed(o.Side, value))
	added := growth.Sub(l.exposureGrowth(exact.Number{}))
	switch {
	case added.Sign() <= 0:
	case l.position.Leverage.Multiple > maxLeverage(l.market, l.notional().Add(growth)):
		return newRejection(bridle.NoMargin, "perpMaxPositionRejected", "Order would cause position to exceed margin tier limit at current leverage")
	case l.initialMargin(added).Add(e.fees.feeFor(value, true, o.builderFee, e.now)).Above(e.freeCollateral()):
		return rejection{NoMargin("Insufficient margin to place order."), "perpMarginRejected"}
	}
	return rejection{}
}

// hasMarginForFill is the second check, made when a resting order matches.
func (e *Engine) hasMarginForFill(l *Ledger, o *order, size, price decimal.Decimal) bool {
	positionSize := exact.Of(l.position.Size)
	added := positionSize.Add(signed(o.Side, exact.Of(size))).Abs().Sub(positionSize.Abs())
	need := l.initialMargin(added.Mul(exact.Of(price))).Add(e.fees.feeFor(exact.Of(size).Mul(exact.Of(price)), false, o.builderFee, e.now))
	return added.Sign() <= 0 || !need.Above(e.crossEquityMinus((*Ledger).positionMargin))
}

func maxLeverage(m *bridle.Market, value exact.Number) int {
	maximum := m.MaxLeverage
	for _, t := range m.Tiers {
		if !exact.Of(t.From).Above(value) {
			maximum = t.MaxLeverage
		}
	}
	return maximum
}

// moveMargin gives an isolated position the margin for what a fill opened, and
// takes back the share of what it closed.
func (e *Engine) moveMargin(l *Ledger, f *bridle.Fill) {
	before, opened, previous := l.margin, exact.Of(f.Size), f.StartPosition.Abs()
	if !previous.IsZero() && f.StartPosition.IsNegative() == (f.Side == bridle.Buy) {
		closed := exact.Of(decimal.Min(previous, f.Size))
		opened = opened.Sub(closed)
		l.margin = l.margin.Mul(exact.Of(previous).Sub(closed)).DivRound(exact.Of(previous), USDDecimals)
	}
	l.margin = l.margin.Add(l.initialMargin(opened.Mul(exact.Of(f.Price))))
	e.cash = e.cash.Add(before).Sub(l.margin)
}

// AddMargin moves usd into an isolated position, or out of it if negative.
func (e *Engine) AddMargin(l *Ledger, usd decimal.Decimal) error {
	switch {
	case l.IsFlat() || !l.isIsolated():
		return &bridle.Rejection{Message: "Position does not use isolated margin."}
	case !e.CanWithdraw(usd):
		return NoMargin("Account does not have sufficient margin available for increase.")
	case usd.IsNegative() && exact.Max(l.positionMargin(), l.notional().Mul(minMarginAfterWithdrawal)).Above(l.isolatedEquity().Add(exact.Of(usd))):
		return NoMargin("Position does not have sufficient margin for reduction.")
	}
	l.margin = l.margin.Add(exact.Of(usd))
	e.Credit(usd.Neg())
	return nil
}

// Credit changes the collateral in a way that has no event of its own.
func (e *Engine) Credit(usd decimal.Decimal) {
	e.cash = e.cash.Add(exact.Of(usd))
	e.invalidateMargin()
	e.journal.emitChange(bridle.ResyncEvent{})
}

// SetLeverage changes the margin setting of l.
func (e *Engine) SetLeverage(l *Ledger, to bridle.Leverage) error {
	from := l.position.Leverage
	switch {
	case to.Multiple < 1 || to.Multiple > maxLeverage(l.market, l.notional()):
		return &bridle.Rejection{Message: "Invalid leverage value"}
	case l.market.OnlyIsolated && !to.Isolated:
		return &bridle.Rejection{Message: "Cross margin is not allowed for this asset."}
	case !l.IsFlat() && to.Isolated != from.Isolated:
		return &bridle.Rejection{Message: "Cannot switch leverage type with open position."}
	}
	l.position.Leverage = to
	if to.Multiple < from.Multiple && !l.IsIdle() &&
		(e.freeCollateral().Sign() < 0 || !l.IsFlat() && to.Isolated && l.positionMargin().Above(l.isolatedEquity())) {
		l.position.Leverage = from
		return NoMargin("Insufficient margin to decrease leverage.")
	}
	e.journal.emitChange(bridle.LeverageEvent{Symbol: l.market.Symbol, Leverage: to})
	return nil
}

// positions returns the open positions as the exchange reports them.
func (e *Engine) positions() ([]bridle.Position, error) {
	var (
		positions []bridle.Position
		err       error
	)
	for _, l := range e.openPositions {
		if l.markTime.IsZero() {
			err = errors.Join(err, fmt.Errorf("paper: the position in %s has no price yet", l.market.Symbol))
		}
		p := l.position
		p.Liquidation, p.Margin = e.liquidationPrice(l), l.positionMargin().Decimal()
		if l.isIsolated() {
			p.Margin = l.isolatedEquity().Decimal()
		}
		positions = append(positions, p)
	}
	return positions, err
}
