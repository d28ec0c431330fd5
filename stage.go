package bridle

import (
	"context"
	"time"

	"github.com/shopspring/decimal"
)

// Proposal is an entry that the gate is evaluating: a perpetual order or a spot
// purchase. Exits never become proposals. A stage must not keep it, and changes
// the order only through [Proposal.BoundPrice] and [Proposal.BoundOutput].
type Proposal struct {
	// Time is on the venue's clock. Use it in place of time.Now, so that the
	// stage works in a replay.
	Time time.Time
	// Order has the venue's Symbol, a rounded Price and a TimeInForce, and the
	// Stop that will be sent. A [Check] also gets its Size and SizeUSD. For a
	// swap, Price is the token's price and there is no Stop.
	Order Order
	// Token is what is traded. See [Exposure.Token].
	Token Token
	// Spot is true for a swap, which a Check gets with its Quote. A perpetual
	// order has a Market, a Book and a Mark instead.
	Spot   bool
	Quote  Quote
	Market Market
	Book   Book
	Mark   decimal.Decimal
	// Account is as it stands before this order.
	Account Account
	// MaxTradeRisk is the per-trade limit in force, in USD, or zero if there is none.
	MaxTradeRisk decimal.Decimal
	// View gives a [Sizer] past trades, candles, positions and headroom. It is nil for a [Check].
	View SizerView
	// Activity gives any stage the recent entries and marks.
	Activity Activity

	// WorstPrice and MinOutput are the tightest bounds asked for so far.
	WorstPrice, MinOutput decimal.Decimal
}

// BoundPrice keeps a perpetual order from trading at a price worse than worst.
// It can only tighten the order's limit.
func (p *Proposal) BoundPrice(worst decimal.Decimal) {
	if !IsSet(p.WorstPrice) || p.Order.Side.Beyond(p.WorstPrice, worst) {
		p.WorstPrice = worst
	}
}

// BoundOutput makes a swap fail unless it yields at least minimum tokens.
func (p *Proposal) BoundOutput(minimum decimal.Decimal) {
	if !IsSet(p.MinOutput) || minimum.GreaterThan(p.MinOutput) {
		p.MinOutput = minimum
	}
}

// TokenResolver is the first stage: it turns the token that a strategy named
// into the real one, or refuses it. It may do I/O.
type TokenResolver interface {
	// Resolve is asked about every entry. For a perpetual order spot is false,
	// and only the error counts.
	Resolve(ctx context.Context, token Token, spot bool) (Token, error)
}

// Sizer chooses the value, in USD, of an entry that names no size. It may do
// I/O, and may be called from several goroutines at once. A size of zero
// declines the entry, which is refused as [SizerDeclined].
type Sizer interface {
	Size(ctx context.Context, p *Proposal) (decimal.Decimal, error)
}

// SizerFunc makes a function a [Sizer].
type SizerFunc func(ctx context.Context, p *Proposal) (decimal.Decimal, error)

// Size calls f.
func (f SizerFunc) Size(ctx context.Context, p *Proposal) (decimal.Decimal, error) { return f(ctx, p) }

// Check is a rule that an entry must pass. It returns nil or a [Refusal]; any
// other error, or a panic, refuses the entry as [CheckFailed]. A gate runs one
// check at a time, and may run it again for the same order, so a check should
// be quick, do no I/O and change nothing.
//
// A stage of any kind may have two more methods. Validate() error is called
// when the gate opens, and Name() string names the stage in the log.
type Check interface {
	Check(p *Proposal) error
}

// CheckFunc makes a function a [Check].
type CheckFunc func(p *Proposal) error

// Check calls f.
func (f CheckFunc) Check(p *Proposal) error { return f(p) }

// Trade is an open position or spot holding, as an [ExitRule] sees it. An entry
// that is about to be sent is shown as a trade just opened at its limit.
type Trade struct {
	Symbol string
	// Side is Buy for a long position or a holding.
	Side Side
	Spot bool
	// Entry is the mean price paid, Mark the price now, and Best the most
	// favourable mark since it was opened.
	Entry, Mark, Best decimal.Decimal
	// Opened and Now are on the venue's clock.
	Opened, Now time.Time

	// Size is the perpetual position in units, without its sign. InitialStop is the mean of its entries' first
	// stops, and Stop its loosest stop now. Each is unset where there is none, as for an entry about to be sent.
	Size, InitialStop, Stop decimal.Decimal
	// Candles is nil unless an exit rule declares the candles that it reads, with
	// the method CandleWindows of [CandleSizer].
	Candles CandleReader
}

// CandleReader gives the latest closed candles of a symbol, oldest first. They must not be modified.
type CandleReader interface {
	Candles(symbol string, interval time.Duration, count int) ([]Candle, error)
}

// Exit is the result of an [ExitRule]. The zero Exit asks for nothing.
type Exit struct {
	// Stop is where the stop should be. The gate only ever tightens.
	Stop decimal.Decimal
	// TakeProfit is the price at which to take the gain.
	TakeProfit decimal.Decimal
	// Close requests an immediate exit.
	Close bool
	// Reason names the rule, for the log.
	Reason string
}

// ExitRule decides when to exit. The gate keeps each trade's best price and
// age, asks the rule as prices move, and does the trading. A rule may be called
// from several goroutines at once.
type ExitRule interface {
	Exit(t Trade) Exit
}

// ExitRuleFunc makes a function an [ExitRule].
type ExitRuleFunc func(t Trade) Exit

// Exit calls f.
func (f ExitRuleFunc) Exit(t Trade) Exit { return f(t) }
