package bridle

import (
	"context"
	"time"

	"github.com/shopspring/decimal"
)

// Venue is an account at an exchange of perpetuals, real or simulated. It applies
// no risk limits: those are in the gate that drives it. Package
// risk/venuetest checks an implementation against this contract.
// Implementations are safe for concurrent use.
type Venue interface {
	MarketData

	// Info describes the venue. It does no I/O and does not change.
	Info() VenueInfo
	// Now returns the time on the venue's clock, without I/O.
	Now() time.Time

	// Snapshot reads the account, with its fills and funding at or after since.
	// If it cannot reach back so far, the error matches [ErrHistoryLost].
	Snapshot(ctx context.Context, since time.Time) (Snapshot, error)
	// Watch calls handle with the account's events, the books of symbols, and the
	// marks of symbols and of every open position, until stop is called. The
	// context bounds only the set-up, and by the time Watch returns no later
	// account event goes missing without a ResyncEvent. Calls to handle do not
	// overlap, may come from inside the venue's other methods, and must return
	// quickly. Only for a TickEvent may handle call the venue, Now aside.
	Watch(ctx context.Context, symbols []string, handle func(Event)) (stop func(), err error)

	// Send places an action and returns one state for each ticket, in order.
	// An error that matches [ErrRejected] or [ErrNotPlaced] means that nothing was
	// placed. After any other error the outcome is unknown. Send never repeats an
	// action that may have run, and does not keep a.Tickets.
	Send(ctx context.Context, a Action) ([]OrderState, error)
	// Cancel cancels orders, each named by Symbol and ID, or by Ref if ID is zero.
	// It returns one item for each: nil, or its [Rejection]. It is as urgent as an
	// [Action] with Urgent set.
	Cancel(ctx context.Context, orders []OrderState) ([]error, error)
	// Lookup returns the state of the order sent with ref, in an action that ran
	// out at expires. If the venue knows no such order, the error matches
	// [ErrNotPlaced] once its clock has passed expires, and [ErrOutcomeUnknown] before.
	Lookup(ctx context.Context, ref Ref, expires time.Time) (OrderState, error)

	// Leverage returns a market's margin setting, and SetLeverage changes it.
	Leverage(ctx context.Context, symbol string) (Leverage, error)
	SetLeverage(ctx context.Context, symbol string, l Leverage) error
}

// VenueInfo describes a [Venue].
type VenueInfo struct {
	// Name, Network and Account identify the account, as in "hyperliquid",
	// "testnet" and an address. A store serves one account only.
	Name, Network, Account string
	// Chain is the [Token.Chain] of its markets, for caps by chain. Default: its Name.
	Chain string
	// Live is true if orders leave the process, so the gate needs a durable store.
	Live bool
	// Stepped is true if the clock moves only when its owner steps it, as in a
	// replay. The venue ends each step with a TickEvent, and the gate does its
	// reconciliation inside that event instead of on goroutines.
	Stepped bool
	// Lossless is true if events are never lost, late or out of order, so that
	// the gate rarely needs to read a snapshot.
	Lossless bool
	// PriceInterval is the time between prices, where they come more slowly than
	// a live feed's, as candles do. Data may be that much older before it is stale.
	PriceInterval time.Duration
	// Limits are the venue's own limits on orders and requests.
	Limits VenueLimits
}

// VenueLimits are the order-count and request limits that a gate must stay
// within. A zero field means that the venue states no such limit, and the gate
// then assumes a conservative one.
type VenueLimits struct {
	// MaxOpenOrders is the number of open orders and triggers at which the venue
	// rejects further triggers and reduce-only orders.
	MaxOpenOrders int
	// MaxCancelBatch is the maximum number of orders in one [Venue.Cancel] call.
	MaxCancelBatch int
	// Snapshots and Lookups are the call rates of [Venue.Snapshot] and
	// [Venue.Lookup] that fit the venue's request weights together.
	Snapshots, Lookups RequestRate
}

// RequestRate is a token bucket: Burst calls at once, then one every Interval.
type RequestRate struct {
	Interval time.Duration
	Burst    int
}

type reserveKey struct{}

// WithReserve returns a context that says whether calls to a [Venue] or
// [SwapVenue] may spend the reserve: the last part of the request budget, which
// is kept for stop repair and flattening. The innermost setting applies.
//
// A cancel, sale or urgent action that may not spend the reserve still has
// priority over entries, and is rejected as [Throttled] when only the reserve is left.
func WithReserve(ctx context.Context, allowed bool) context.Context {
	return context.WithValue(ctx, reserveKey{}, allowed)
}

// ReserveAllowed returns the setting of [WithReserve], or true if ctx has none.
func ReserveAllowed(ctx context.Context) bool {
	allowed, isSet := ctx.Value(reserveKey{}).(bool)
	return allowed || !isSet
}

// Lanes is the number of processes that can share one signing key.
const Lanes = 16

// LaneSetter is implemented by a [Venue] whose requests carry a nonce. The gate
// gives each process on a store its own lane, from 0 to Lanes−1, and nonces
// from different lanes must differ.
type LaneSetter interface {
	SetLane(lane int)
}

// Snapshot is the account at one moment. Equity and Positions reflect exactly
// the Fills and Funding listed, and none that came later. Orders may be from a
// moment earlier, never later. Data that is missing is an error, never a zero.
type Snapshot struct {
	// Time is on the venue's clock, no later than the start of the read.
	Time time.Time
	// Equity is the USD collateral plus the positions' unrealized PnL at their marks.
	Equity decimal.Decimal
	// Pools is the part of Equity in each named [Market.Pool]. The rest backs
	// the markets that name none.
	Pools     map[string]decimal.Decimal
	Positions []Position
	// Orders are the orders on perpetual markets that can still trade: Open,
	// Dormant, or Triggered if a fired trigger's remainder rests on the book.
	Orders []OrderState
	// OrdersTruncated is true if Orders may omit such an order. Absence from
	// Orders then does not show that an order has ended, and exposure is unknown.
	OrdersTruncated bool
	// Fills and Funding are oldest first.
	Fills   []Fill
	Funding []Funding
	// Pace is how far apart such reads must be to stay within the venue's request
	// limits. It may be zero, and applies only if it is longer than [VenueLimits] requires.
	Pace time.Duration
}

// Event is an update from a [Venue]: one of the types named …Event in this package.
// Events may come late, twice or out of order.
type Event interface{ event() }

// The events.
type (
	// FillEvent reports a trade of the account.
	FillEvent struct{ Fill }
	// OrderEvent reports a change in an order. It need not give Kind, Trigger or
	// TimeInForce, and may call a dormant trigger Open.
	OrderEvent struct{ OrderState }
	// FundingEvent reports a funding payment.
	FundingEvent struct{ Funding }
	// BookEvent gives a market's whole book.
	BookEvent struct{ Book }
	// MarkEvent gives a market's mark price, last confirmed at Time.
	MarkEvent struct {
		Symbol string
		Time   time.Time
		Price  decimal.Decimal
	}
	// LeverageEvent gives a market's margin setting.
	LeverageEvent struct {
		Symbol   string
		Leverage Leverage
	}
	// AliveEvent confirms that the account's events are flowing. A live venue sends
	// one at least every five seconds while they are, and none while they are not.
	AliveEvent struct{}
	// ResyncEvent asks for a new snapshot: events may have been missed, or the
	// account changed in a way that has no event, such as a deposit.
	ResyncEvent struct{}
	// TickEvent ends a step of a stepped venue.
	TickEvent struct{}
)

func (FillEvent) event()     {}
func (OrderEvent) event()    {}
func (FundingEvent) event()  {}
func (BookEvent) event()     {}
func (MarkEvent) event()     {}
func (LeverageEvent) event() {}
func (AliveEvent) event()    {}
func (ResyncEvent) event()   {}
func (TickEvent) event()     {}
