package orders

import (
	"cmp"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/internal/amount"
	"github.com/bridle-go/bridle/risk/internal/clock"
	"github.com/bridle-go/bridle/risk/internal/ids"
)

// How long an order is remembered after it ends. A client id is good for 24 hours.
const (
	NamedRetention   = 25 * time.Hour
	unnamedRetention = 10 * time.Minute
)

// Order is all that is known of one order. Its Status is empty while it is in
// flight or its outcome is unknown.
type Order struct {
	bridle.OrderState
	Role ids.Role
	// state changes only in transition, which keeps Status in step with it.
	state state
	// announcedState is the state at the latest TakeStatusChange.
	announcedState state
	// index is nil for a swap or a host's spending.
	index *Index
	// Intent is nil for a bracket's legs, for orders from elsewhere, and until the store has been read.
	Intent *Intent
	// replaced is the entry that this order replaced at the venue. That one keeps the Ref, the intent and the legs.
	replaced *Order
	// minPosition is the smallest position since a snapshot listed this trigger, if that was below its size.
	// The venue may have shrunk it to that, unannounced, so it covers no more once the position grows again.
	minPosition     decimal.Decimal
	ShrinkableSince clock.Moment
	// RestsFired is true once a snapshot has listed a fired trigger's remainder.
	RestsFired bool

	// Paid is true once a snapshot shows what a purchase took from the equity.
	Paid bool

	// AppliedSize is the part of Filled that the position shows.
	AppliedSize decimal.Decimal
	// CreatedSequence, UpdatedAt and FilledMoment are when it was first known, last changed, and last known to have traded more.
	CreatedSequence         int64
	UpdatedAt, FilledMoment clock.Moment
	endedAt, LookedUpAt     time.Time
	// FilledAt is the time of its latest fill, and CancelFailedAt that of the latest failed cancel.
	FilledAt, CancelFailedAt time.Time
	CancelFailures           int
	Reservation              reservation
	list                     *[]*Order
	Stored                   Progress
	IsOwn, Sending           bool
	// ShouldCancel marks an order to cancel, and cancelling one whose cancel is under way.
	ShouldCancel, Cancelling bool
	Listed, IsLevelApplied   bool
	// IsCancelFailureLogged is true once the log has a cancel of the gate's own that failed.
	IsCancelFailureLogged bool
	// Ignored is true while an order that would replace it is being judged.
	Ignored bool
	// Logging is true while this gate still means to write its record.
	Logging            bool
	unsaved, isWatched bool
}

// Name identifies an order by the venue's ID and by its Ref. Either may be zero.
type Name struct {
	ID  int64      `json:"id,omitempty"`
	Ref bridle.Ref `json:"ref,omitzero"`
}

// Name returns the identifiers of o that are known so far.
func (o *Order) Name() Name { return Name{o.ID, o.Ref} }

// IsFinal reports whether o has reached a terminal state.
func (o *Order) IsFinal() bool { return o.state >= stateFilled }

// IsFullyFilled reports whether Filled has reached a positive Size, whatever the status.
func (o *Order) IsFullyFilled() bool { return o.Size.IsPositive() && !o.Filled.LessThan(o.Size) }

// IsArmed reports whether o is a trigger order that is open and has not fired.
func (o *Order) IsArmed() bool { return o.Kind != bridle.LimitOrder && o.Status == bridle.Open }

// IsLevelUnknown reports whether the stream has told of an armed trigger, but not of where it is.
func (o *Order) IsLevelUnknown() bool { return o.IsArmed() && !bridle.IsSet(o.Trigger) }

// isInert reports whether the order counts for nothing: it has ended, or is known only by its fills.
func (o *Order) isInert() bool {
	return (o.IsFinal() || o.IsUnconfirmed() && o.Intent == nil) && o.Reservation.isEmpty()
}

// IsLapsed reports whether o is a stop or a close of the gate's own making that got no
// reply, and had expired by then. An outage leaves more of them than can be looked up.
func (o *Order) IsLapsed(then time.Time) bool {
	return o.ReduceOnly && !o.Sending && o.Intent != nil && o.Intent.ClientID == "" && then.Sub(o.Intent.Expires) > clock.MaxReadLag
}

// CoveredSize returns how much of a position of size held a trigger would close.
func (o *Order) CoveredSize(size decimal.Decimal) decimal.Decimal {
	if o.WholePosition {
		return size
	}
	if bridle.IsSet(o.minPosition) && size.GreaterThan(o.minPosition) {
		return amount.Min(amount.Sub(o.Size, o.Filled), o.minPosition)
	}
	return amount.Sub(o.Size, o.Filled)
}

// isUnfinished reports whether the venue must be asked about o, or the log told.
func (o *Order) isUnfinished() bool {
	return o.IsCancelUnconfirmed() || o.Intent != nil && (o.IsUnconfirmed() || !o.Intent.Logged && !o.Logging)
}

// Retention returns how long o is kept after it ends: longer for a host's spend, or if its ClientID must still
// deduplicate retries.
func (o *Order) Retention() time.Duration {
	if intent := o.Intent; intent != nil && (intent.ClientID != "" && !intent.Void && !o.isRejectedUnnamedExit() || o.Role == ids.HostSpend) {
		return NamedRetention
	}
	return unnamedRetention
}

// isRejectedUnnamedExit reports whether o was rejected under a generated id, which no caller will ask for.
func (o *Order) isRejectedUnnamedExit() bool {
	return o.Status == bridle.Rejected && o.Role == ids.Exit && o.Intent.ClientID == ids.ClientIDFor(o.Ref)
}

// Origin returns the order that the gate sent: o itself, or the entry that o replaced.
func (o *Order) Origin() *Order { return cmp.Or(o.replaced, o) }

// Protects reports whether o is an armed trigger that would close a position on side, and is not on its way out.
func (o *Order) Protects(side bridle.Side) bool {
	return o.IsArmed() && o.Side != side && !o.ShouldCancel && !o.Cancelling
}

// AwaitsLevel reports whether o sets a new stop or take-profit level that the lots do not have yet.
func (o *Order) AwaitsLevel() bool {
	return !o.IsLevelApplied && (o.Role == ids.MovedStop || o.Role == ids.TrailStop || o.Role == ids.StandaloneTakeProfit)
}

// SwapTicket returns the venue request for o, which must be a swap.
func (o *Order) SwapTicket() bridle.SwapTicket {
	w := o.Intent.Swap
	return bridle.SwapTicket{Ref: o.Ref, Token: w.Token, Side: o.Side, In: o.Size, MinOut: w.MinOut, Expires: o.Intent.Expires}
}

// SwapFill returns the recorded result of o, which must be a swap.
func (o *Order) SwapFill() bridle.SwapFill {
	return bridle.SwapFill{In: o.Filled, Out: o.Intent.Swap.Out, Fee: o.Intent.Swap.Fee, Transaction: o.Intent.Swap.Transaction}
}

// Progress is what can change in an order's row.
type Progress struct {
	Written, Logged, ShouldCancel bool
	Status                        bridle.Status
	Filled                        decimal.Decimal
}

// Equal compares Filled by value, which == does not.
func (p Progress) Equal(other Progress) bool {
	return p.Written == other.Written && p.Logged == other.Logged && p.ShouldCancel == other.ShouldCancel && p.Status == other.Status && p.Filled.Equal(other.Filled)
}

// Progress returns the mutable part of o's row, in which an unconfirmed cancel counts as open. o must have an
// Intent.
func (o *Order) Progress() Progress {
	status := o.Status
	if o.IsCancelUnconfirmed() {
		status = bridle.Open // it keeps its hold
	}
	return Progress{true, o.Intent.Logged, o.ShouldCancel && o.Role == ids.Entry, status, o.Filled}
}

// IsPerpetual is false for a swap or a host's spending.
func (o *Order) IsPerpetual() bool { return o.index != nil }

// NeedsLookup reports whether only the venue can say what became of o.
func (o *Order) NeedsLookup() bool {
	return !o.Sending && (o.IsUnconfirmed() || o.IsCancelUnconfirmed())
}
