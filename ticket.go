package bridle

import (
	"encoding/hex"
	"fmt"
	"strings"
	"time"

	"github.com/shopspring/decimal"
)

// Ref is the sender's own id for an order at the venue, Hyperliquid's cloid.
// The zero Ref means none.
type Ref [16]byte

// String returns "0x" and 32 lower-case hex digits.
func (r Ref) String() string {
	text, _ := r.MarshalText()
	return string(text)
}

// MarshalText returns the form of [Ref.String].
func (r Ref) MarshalText() ([]byte, error) {
	return hex.AppendEncode(append(make([]byte, 0, 34), "0x"...), r[:]), nil
}

// UnmarshalText reads the form of [Ref.String].
func (r *Ref) UnmarshalText(text []byte) error {
	if len(text) != 34 || !strings.HasPrefix(string(text), "0x") {
		return fmt.Errorf("order ref %.40q is not 0x and 32 hex digits", text)
	}
	if _, err := hex.Decode(r[:], text[2:]); err != nil {
		return fmt.Errorf("order ref %q: %w", text, err)
	}
	return nil
}

// Kind distinguishes a plain order from a trigger.
type Kind string

// The kinds of [Ticket]. A trigger watches the mark price, and when it fires
// becomes an order limited to its Price. The venue may cancel the unfilled
// remainder or leave it resting: see [Triggered].
const (
	LimitOrder Kind = ""
	StopLoss   Kind = "stop_loss"   // a sell fires at or below its trigger, a buy at or above
	TakeProfit Kind = "take_profit" // a sell fires at or above its trigger, a buy at or below
)

// Ticket is an order exactly as a [Venue] takes it: sized in units and rounded.
// Strategies write an [Order]; the gate writes tickets.
type Ticket struct {
	Ref    Ref
	Symbol string
	Side   Side
	Kind   Kind
	// Size is the whole size ordered. Price is the limit, of a trigger too.
	Size, Price decimal.Decimal
	// Trigger is the mark price at which a StopLoss or TakeProfit fires.
	Trigger decimal.Decimal
	// TimeInForce is required on a LimitOrder, and empty on a trigger.
	TimeInForce TimeInForce
	ReduceOnly  bool
	// WholePosition marks a reduce-only trigger that has no Size, and closes
	// the whole position when it fires.
	WholePosition bool
}

// Validate returns a [Rejection] if the ticket's side, kind, time in force or flags
// are malformed, or nil. [Market.Validate] checks its price and size.
func (t *Ticket) Validate() error {
	var message string
	switch tif := t.TimeInForce; {
	case t.Side != Buy && t.Side != Sell:
		message = fmt.Sprintf("Side must be buy or sell, not %.20q.", t.Side)
	case t.Kind != LimitOrder && t.Kind != StopLoss && t.Kind != TakeProfit:
		message = fmt.Sprintf("Kind must be a limit order, a stop loss or a take-profit, not %.20q.", t.Kind)
	case t.Kind == LimitOrder && tif != GoodTillCancel && tif != Immediate && tif != PostOnly:
		message = fmt.Sprintf("TimeInForce must be Gtc, Ioc or Alo, not %.20q.", tif)
	case t.WholePosition && (t.Kind == LimitOrder || !t.ReduceOnly):
		message = "WholePosition needs a reduce-only trigger."
	default:
		return nil
	}
	return &Rejection{Message: message}
}

// Action is the tickets that go to a venue in one request.
type Action struct {
	Tickets []Ticket
	// Bracket makes the tickets after the first its stop and take-profit. They
	// are dormant until the first has filled completely, and when one of them
	// fills the other is cancelled. They are cancelled with a first ticket that
	// ends earlier, unless [OrderState.BracketArmed] is set.
	Bracket bool
	// Expires is the time on the venue's clock after which the action must not
	// run. Zero leaves it to the venue's default.
	Expires time.Time
	// Urgent gives the action priority over entries in the request budget, and
	// lets it spend the reserve unless [WithReserve] forbids that.
	Urgent bool
}

// Status is the state of an order.
type Status string

// The statuses. No status means partly filled: see [OrderState.Filled].
//
// A Triggered order protects nothing. Until it ends, its remainder may rest on
// the book as a limit order under the same ID, and can be cancelled. It keeps
// its Kind, but Trigger may be unset, and a late [OrderEvent] may call it Open.
const (
	Open      Status = "open"      // resting, or an armed trigger
	Dormant   Status = "dormant"   // a trigger that cannot fire yet: its entry has not filled, or it is not activated
	Triggered Status = "triggered" // fired; what it filled is not known yet
	Filled    Status = "filled"    // ended by trading; an immediate order may have filled only in part
	Canceled  Status = "canceled"
	Rejected  Status = "rejected"
)

// Ended reports whether an order with this status can no longer trade.
func (s Status) Ended() bool { return s == Filled || s == Canceled || s == Rejected }

// OrderState is a venue's report of an order.
type OrderState struct {
	Ticket
	// ID is the venue's id for the order. It is zero until the venue gives one.
	// An order that is modified at the venue ends as Canceled, and is replaced by
	// one with the same Ref, a higher ID and its own Size, Price and Filled. The
	// two are reported in either order, and the replacement may have no bracket.
	ID     int64
	Status Status
	// Filled is the size known to have traded, and never more than has. Once the
	// order has ended it is exact, unless FilledUnknown is set. AvgPrice is its mean
	// price, or zero if unknown.
	Filled, AvgPrice decimal.Decimal
	// FilledUnknown is true if Filled is only a lower bound, and the order's fills
	// give the traded size. A venue may shrink a reduce-only order to fit the
	// position without a trade, so such an order can end as Filled short of its Size.
	// For a trigger that has not fired, Size is the size after any shrinking.
	// The results of [Venue.Send] and ended results of [Venue.Lookup] never set it.
	FilledUnknown bool
	// Trailing marks a StopLoss whose Trigger the venue moves, only ever tighter.
	// Until it is activated it is Dormant and has no Trigger.
	Trailing bool
	// BracketArmed is true for a Canceled entry whose bracket triggers the venue
	// armed at their full size, as after a partial fill and a margin cancel.
	BracketArmed bool
	// Placed is when the venue took the order, or zero if unknown.
	Placed time.Time
	// Rejection says why, when Status is Rejected.
	Rejection *Rejection
}
