package audit

import (
	"errors"
	"fmt"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/risk/internal/clock"
	"github.com/bridle-go/bridle/risk/internal/orders"
)

// Records for which nothing was sent share logBurstBytes at once, and then logBytesPerSecond.
// Each counts as recordOverhead plus the length of its reason.
const (
	logBurstBytes     = 4 << 20
	logBytesPerSecond = 2 << 10
	recordOverhead    = 256
)

// ErrLogRateLimited is the warning for a record that the log rate limit dropped.
var ErrLogRateLimited = errors.New("holds and refusals exceed the log rate limit of 2 KiB a second, so this one is only counted")

var allowed = &decisionlog.Risk{Allowed: true}

// Entry is a record on its way to the log. With no record there is nothing to write, and err may say why.
type Entry struct {
	Record *decisionlog.Record
	Err    error
	// Order is the order whose outcome the record gives, if any.
	Order *orders.Order
	// Urgent is true if an exit may be waiting behind it.
	Urgent bool
}

// EntryFor completes r with the verdict err, and with the outcome of order if that was sent.
func (b *Outbox) EntryFor(r *decisionlog.Record, order *orders.Order, err error, now time.Time) Entry {
	r.Risk = allowed
	refusal, isRefused := errors.AsType[*bridle.Refusal](err)
	switch rejection, isRejected := errors.AsType[*bridle.Rejection](err); {
	case isRefused:
		r.Risk = &decisionlog.Risk{Code: refusal.Code, Detail: refusal.Reason}
		b.account.EmitRefusal(refusal, r.Strategy, r.Request.Symbol, r.Request.ClientID, now)
	case isRejected:
		r.Outcome = &decisionlog.Outcome{Kind: decisionlog.Rejected, Message: rejection.Message}
		addSwapCost(r.Outcome, order)
	case err != nil && !errors.Is(err, orders.ErrBelowMinOut):
		r.Error = err.Error()
	case order != nil:
		r.Outcome = outcomeRecord(order)
	}
	b.Counts.add(r)
	if order == nil {
		return b.UnsentEntry(r, now)
	}
	if order.IsUnconfirmed() { // its outcome gets a record of its own once it is known
		order.EndLogging()
		b.account.Reindex(order, now)
		order = nil
	}
	b.Stamp(r, now)
	return Entry{Record: r, Order: order, Urgent: isExitRecord(r)}
}

// UnsentEntry returns the entry of a record for which nothing was sent. Past the log rate limit, it only counts that.
func (b *Outbox) UnsentEntry(r *decisionlog.Record, now time.Time) Entry {
	truncateRequest(r)
	if b.budget.AllowN(now, recordOverhead+len(r.Reason)) {
		b.Stamp(r, now)
		return Entry{Record: r, Urgent: isExitRecord(r)}
	}
	if b.suppressedCount == 0 {
		b.suppressedSince = now
		b.account.EmitError(fmt.Errorf("writing the log: %w", ErrLogRateLimited), now)
	}
	b.suppressedCount++
	return Entry{Err: ErrLogRateLimited}
}

// UrgentEntry returns the entry of a record that an exit may be waiting behind.
func (b *Outbox) UrgentEntry(r *decisionlog.Record, now time.Time) Entry {
	b.Stamp(r, now)
	return Entry{Record: r, Urgent: true}
}

// SummarizeSuppressed returns, once a minute and on closing, the record of how many the log rate limit dropped.
func (b *Outbox) SummarizeSuppressed(isClosing bool, now time.Time) Entry {
	if b.suppressedCount == 0 || clock.IsWithin(time.Minute, b.suppressedSince, now) && !isClosing {
		return Entry{}
	}
	reason := fmt.Sprintf("%d holds and refusals since %s exceeded the log rate limit, and were not logged.", b.suppressedCount, clock.Format(b.suppressedSince))
	b.suppressedCount = 0
	return b.UrgentEntry(&decisionlog.Record{Tool: decisionlog.Hold, ByGate: true, Reason: reason}, now)
}

// Stamp gives r an id and a time, where it has none.
func (b *Outbox) Stamp(r *decisionlog.Record, now time.Time) {
	if r.ID == "" {
		r.ID = b.account.IDs.NewRecordID()
	}
	if r.Time.IsZero() {
		r.Time = now
	}
}
