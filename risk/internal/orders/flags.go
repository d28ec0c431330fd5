package orders

import (
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle/risk/internal/clock"
)

// These methods record what the gate has done about an order. None changes its state or its reservation.

// EndSending notes that the reply has come, or has been lost.
func (o *Order) EndSending() { o.Sending = false }

// HandOff leaves sending and logging to the host of a standalone state.
func (o *Order) HandOff() { o.Sending, o.Intent.Logged = false, true }

// MarkLookedUp notes that the venue was asked about o at now.
func (o *Order) MarkLookedUp(now time.Time) { o.LookedUpAt = now }

// RequestCancel asks reconciliation to cancel o.
func (o *Order) RequestCancel() { o.ShouldCancel = true }

// BeginCancel keeps others from cancelling o until [Book.EndCancel].
func (o *Order) BeginCancel() { o.Cancelling = true }

// MarkCancelFailureLogged notes that the log has a failed cancel of the gate's own.
func (o *Order) MarkCancelFailureLogged() { o.IsCancelFailureLogged = true }

// MarkListed notes that a snapshot has listed o.
func (o *Order) MarkListed() { o.Listed = true }

// SetLevelApplied records whether the lots have taken the level of trigger o.
func (o *Order) SetLevelApplied(isApplied bool) { o.IsLevelApplied = isApplied }

// MarkPaid notes that the equity shows what purchase o spent.
func (o *Order) MarkPaid() { o.Paid = true }

// EndLogging leaves o's record to the outbox.
func (o *Order) EndLogging() { o.Logging = false }

// MarkLogged notes that the log has o's outcome and, with hasFills, its fills.
func (o *Order) MarkLogged(hasFills bool) {
	o.Intent.Logged, o.Logging = true, false
	o.Intent.Reported = o.Intent.Reported || hasFills
}

// SetStored records what the store's row says of o.
func (o *Order) SetStored(stored Progress) { o.Stored = stored }

// MarkShrinkable notes that the venue may have shrunk trigger o to a position of size, at a moment.
func (o *Order) MarkShrinkable(size decimal.Decimal, at clock.Moment) {
	o.minPosition, o.ShrinkableSince = size, at
}

// ConfirmSize notes that a snapshot from after that has given o's size.
func (o *Order) ConfirmSize() { o.minPosition = decimal.Decimal{} }

// TakeStatusChange reports whether Status has changed since the previous call.
func (o *Order) TakeStatusChange() bool {
	previous := o.announcedState
	o.announcedState = o.state
	return statuses[previous] != o.Status && o.Status != ""
}
