package bridle

import (
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle/internal/exact"
)

// Position is an account's position in one perpetual market.
type Position struct {
	Symbol string
	// Size is in units of the asset, and negative for a short.
	Size decimal.Decimal
	// Entry is the mean price at which it was opened, and Mark the price it is valued at.
	Entry, Mark decimal.Decimal
	Leverage    Leverage
	// Margin is the USD behind an isolated position at Mark, unrealized PnL
	// included, or the initial margin of a cross position.
	Margin decimal.Decimal
	// Liquidation is the mark at which it is liquidated, or zero if there is none.
	Liquidation decimal.Decimal
}

// Side returns Buy for a long position and Sell for a short one. It is Buy
// too if Size is zero.
func (p Position) Side() Side {
	if p.Size.IsNegative() {
		return Sell
	}
	return Buy
}

// Value returns the position's notional in USD at Mark, negative for a short.
func (p Position) Value() decimal.Decimal { return p.Size.Mul(p.Mark) }

// Trade changes Size and Entry as a fill of size units at price does, and
// returns the PnL in USD that the fill realizes, before fees.
func (p *Position) Trade(side Side, size, price decimal.Decimal) (closedPnL decimal.Decimal) {
	previousSide, before, units := p.Side(), exact.Of(p.Size), exact.Of(size)
	absoluteSize, traded := before.Abs(), units
	if side == Sell {
		traded = units.Neg()
	}
	after := before.Add(traded)
	p.Size = after.Decimal()
	switch {
	case absoluteSize.IsZero():
		p.Entry = price
	case side == previousSide:
		p.Entry = absoluteSize.Mul(exact.Of(p.Entry)).Add(units.Mul(exact.Of(price))).DivRound(after.Abs(), exact.QuotientDecimals(price, 12)).Decimal()
	case units.Above(absoluteSize):
		closedPnL, p.Entry = before.Mul(exact.Of(price).Sub(exact.Of(p.Entry))).Decimal(), price
	default:
		closedPnL = traded.Mul(exact.Of(p.Entry).Sub(exact.Of(price))).Decimal()
	}
	return closedPnL
}

// Fill is one trade of the account on a perpetual market.
type Fill struct {
	// ID is the same each time the venue reports this fill, and no other fill has it.
	ID string
	// OrderID and Ref name the order. Ref is zero if the order had none.
	OrderID int64
	Ref     Ref
	Time    time.Time
	Symbol  string
	Side    Side
	// Size is in units of the asset, and Price in USD.
	Size, Price decimal.Decimal
	// StartPosition is the signed position just before the fill.
	StartPosition decimal.Decimal
	// Fee is in USD and includes any builder fee; a rebate is negative.
	// ClosedPnL is the realized PnL in USD, before the fee.
	Fee, ClosedPnL decimal.Decimal
	// Taker is true if the fill took liquidity.
	Taker bool
	// Liquidation is true if the venue forced the fill on this account.
	Liquidation bool
}

// Funding is one funding payment. Time and Symbol identify it.
type Funding struct {
	Time   time.Time
	Symbol string
	// Amount is the USD received, negative if paid. Rate is the hourly rate.
	Amount, Rate decimal.Decimal
}

// Account is the gate's view of the account, as stages see it. Amounts are in USD.
type Account struct {
	// Equity is the collateral plus the unrealized PnL of the positions.
	Equity decimal.Decimal
	// SpotValue is the value of spot balances that Equity leaves out.
	SpotValue decimal.Decimal
	// DayResult is the UTC day's realized PnL less fees, plus funding and the
	// change in unrealized PnL.
	DayResult decimal.Decimal
	// Exposures has an item for each market and token that the account is in or
	// has an order for. Unmanaged symbols and quote balances are left out.
	Exposures []Exposure
	// TotalExposure is the sum of [Exposure.Worst] over Exposures.
	TotalExposure decimal.Decimal
	History       History
}

// Exposure is the maximum position that the account could have in one token on one
// market, were every working order to fill.
type Exposure struct {
	// Token of a perpetual market has its symbol, and [VenueInfo.Chain] as its chain.
	Token Token
	Spot  bool
	// Position is the current signed size, in units.
	Position decimal.Decimal
	// Long and Short are the worst case on each side, in USD and never negative.
	Long, Short decimal.Decimal
}

// Worst returns the greater of Long and Short.
func (e *Exposure) Worst() decimal.Decimal {
	if e.Short.IsPositive() && e.Short.GreaterThan(e.Long) {
		return e.Short
	}
	return e.Long
}

// History is the gate's summary of past perpetual trading. It is kept in
// the store, and is reset when the owner resumes.
type History struct {
	// Drawdown is the fall of the cumulative PnL from its peak, as a fraction of
	// the equity at that peak. MaxDrawdown is the greatest it has been.
	// Deposits and withdrawals move neither.
	Drawdown, MaxDrawdown decimal.Decimal
	// LosingStreak counts the latest positions in a row that ended in a loss
	// after fees, and LastLoss is when the last of them ended.
	LosingStreak int
	LastLoss     time.Time
	// StopOuts has the time of each symbol's latest stop-out or liquidation. It is read-only.
	StopOuts map[string]time.Time
}
