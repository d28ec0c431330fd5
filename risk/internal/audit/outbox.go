package audit

import (
	"slices"
	"time"

	"github.com/shopspring/decimal"
	"golang.org/x/time/rate"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/risk/internal/account"
	"github.com/bridle-go/bridle/risk/internal/clock"
	"github.com/bridle-go/bridle/risk/internal/ids"
	"github.com/bridle-go/bridle/risk/internal/orders"
	"github.com/bridle-go/bridle/risk/internal/replication"
)

const (
	// maxPostponed bounds the records kept while the log is failing.
	maxPostponed = 10_000
	// lateSuffix ends the id of a postponed record, which may come after newer ones.
	lateSuffix = "-late"
	// orphanTimeout is how long past its expiry an order's sender has to log it.
	orphanTimeout = 5 * time.Second
	// maxFillsPerRecord keeps a record's line short.
	maxFillsPerRecord = 200
)

// Outbox is what the gate has yet to log besides its calls.
type Outbox struct {
	account *account.Account
	replica *replication.Replica

	// Counts has every decision since the gate opened, logged or not.
	Counts DecisionCounts

	postponed []Entry
	// trusted is true while the log is known to have nothing since trustedSince that this gate would write again.
	trusted      bool
	trustedSince time.Time
	failedAt     time.Time

	// budget is the log rate limit. It has dropped suppressedCount records since suppressedSince.
	budget          *rate.Limiter
	suppressedCount int
	suppressedSince time.Time
}

// NewOutbox returns an empty outbox.
func NewOutbox(state *account.Account, replica *replication.Replica) *Outbox {
	return &Outbox{account: state, replica: replica, budget: rate.NewLimiter(logBytesPerSecond, logBurstBytes)}
}

// HasWork reports whether anything may be waiting to be logged.
func (b *Outbox) HasWork() bool {
	s := b.account
	return len(b.postponed) > 0 || b.suppressedCount > 0 || len(s.Orders.Unfinished) > 0 || len(s.History.Unlogged) > 0 ||
		len(s.PnL.Ledger.Ended) > 0 || len(s.Halts.Stored.Notes) > len(s.Halts.LoggedIDs) || s.Positions.Trades.HasUnlogged()
}

// IsFailing reports whether the log has failed to take a record that is still queued.
func (b *Outbox) IsFailing() bool { return len(b.postponed) > 0 || !b.failedAt.IsZero() }

// RequireScan notes that the log may have records that this gate does not know of.
func (b *Outbox) RequireScan() { b.trusted = false }

// EndAppend takes the log's answer to entry, and postpones it if that is an error.
func (b *Outbox) EndAppend(entry Entry, err error, now time.Time) {
	if err == nil {
		b.markLogged(entry.Order, entry.Record)
		return
	}
	if len(b.postponed) < maxPostponed {
		b.postponed = append(b.postponed, Entry{Record: new(*entry.Record), Order: entry.Order})
	} else if order := entry.Order; order != nil {
		order.EndLogging()
		b.account.Reindex(order, now)
	}
	b.RequireScan() // some part of the log may have taken it
}

// markLogged notes that the log has r as the outcome of order, which may be nil.
func (b *Outbox) markLogged(order *orders.Order, r *decisionlog.Record) {
	if order == nil || order.Intent.Logged && !order.Logging {
		return
	}
	order.MarkLogged(reportsFills(r))
	// Its fills, if they have come, are the latest.
	if fills := b.account.History.Unlogged; reportsFills(r) && len(fills) > 0 && fills[len(fills)-1].Ref == order.Ref {
		b.account.History.DropUnlogged(func(f account.CausedFill) bool { return f.Ref == order.Ref })
	}
	b.account.Orders.Enqueue(order)
}

func reportsFills(r *decisionlog.Record) bool {
	return r.Tool != decisionlog.ExchangeFill && r.Outcome != nil && r.Outcome.TotalSize.IsPositive()
}

// Batch is what is ready to be logged, in order.
type Batch struct {
	items []outboxItem
	// isAppending is true while the record of the first item is with the log.
	isAppending bool
	// Since is the time of the oldest, and NeedsScan is true if the log may have some already.
	Since     time.Time
	NeedsScan bool
}

// outboxItem is one thing to log. build returns its record, or nil if the log has that, and done marks it as logged.
type outboxItem struct {
	build func(logged *LoggedRecords) *decisionlog.Record
	done  func()
}

func (b *Batch) include(at time.Time) {
	if b.Since.IsZero() || at.Before(b.Since) {
		b.Since = at
	}
}

// Collect returns what is ready to be logged. Each gate logs its own orders, and the one with the lease all else.
func (b *Outbox) Collect(now time.Time) (c Batch) {
	s, leads := b.account, b.replica.Leads(now)
	if !b.failedAt.IsZero() && clock.IsWithin(clock.RetryInterval, b.failedAt, now) || !s.Positions.Loaded {
		return c
	}
	for _, entry := range b.postponed {
		c.items = append(c.items, b.postponedItem(entry))
	}
	if len(b.postponed) > 0 {
		c.include(b.postponed[0].Record.Time)
	}
	for _, order := range s.Orders.Unfinished {
		intent := order.Intent
		if intent != nil && !intent.Logged && !order.Logging && !order.IsUnconfirmed() && (order.IsOwn || leads && now.After(intent.Expires.Add(orphanTimeout))) {
			c.items, c.NeedsScan = append(c.items, b.outcomeItem(order)), true
			c.include(intent.Sent)
		}
	}
	c.NeedsScan = c.NeedsScan || !b.trusted
	b.dropLogged()
	if !leads {
		b.RequireScan()
		return c
	}
	b.addFills(&c, now)
	b.addTrades(&c)
	for _, note := range s.Halts.Stored.Notes {
		if !slices.Contains(s.Halts.LoggedIDs, note.ID) {
			c.items = append(c.items, b.haltItem(note))
			c.include(note.Halt.Since)
		}
	}
	for _, day := range s.PnL.Ledger.Ended {
		c.items = append(c.items, b.dayItem(day))
	}
	if len(s.PnL.Ledger.Ended) > 0 {
		c.include(s.PnL.Ledger.Ended[0].Day.Add(clock.Day))
	}
	c.NeedsScan = c.NeedsScan || c.Since.Before(b.trustedSince)
	return c
}

func (b *Outbox) addFills(c *Batch, now time.Time) {
	s := b.account
	var fills []account.CausedFill
	for _, f := range s.History.Unlogged {
		switch order := s.Orders.Find(orders.Name{ID: f.OrderID, Ref: f.Ref}); {
		case order != nil && order.Intent != nil && !order.Intent.Logged:
			continue
		case ids.RoleOf(f.Ref).Kind() == bridle.LimitOrder && ids.RoleOf(f.Ref) != ids.External && (order == nil || order.Intent == nil):
			// Its sender has not said whether its own record has it.
			if b.replica.Enabled && clock.IsWithin(s.Config.ActionExpiry+orphanTimeout, f.Time, now) {
				continue
			}
			c.NeedsScan = true
		}
		fills = append(fills, f)
		c.include(f.Time)
	}
	for _, group := range groupByOrder(fills) {
		c.items = append(c.items, b.fillItem(group))
	}
}

// groupByOrder groups the fills of each order, in the order of their first.
func groupByOrder(fills []account.CausedFill) (groups [][]account.CausedFill) {
	groupIndex := map[int64]int{}
	for _, f := range fills {
		i, found := groupIndex[f.OrderID]
		if !found || f.OrderID == 0 || len(groups[i]) == maxFillsPerRecord {
			i, groups = len(groups), append(groups, nil)
			groupIndex[f.OrderID] = i
		}
		groups[i] = append(groups[i], f)
	}
	return groups
}

// dropLogged forgets the fills and days that are in the log already.
func (b *Outbox) dropLogged() {
	s, checkpoint := b.account, b.replica.StoredLedger
	s.History.DropUnlogged(func(f account.CausedFill) bool {
		order := s.Orders.Find(orders.Name{ID: f.OrderID, Ref: f.Ref})
		return order != nil && order.Intent != nil && order.Intent.Reported || checkpoint != nil && checkpoint.HasLogged(&f.Fill)
	})
	if checkpoint != nil && len(s.PnL.Ledger.Ended) > 0 {
		s.PnL.Ledger.DropEnded(checkpoint.HasLoggedDay)
	}
}

// NextRecord marks the record that it last returned as logged. It returns the next one that logged lacks, or nil.
func (b *Outbox) NextRecord(c *Batch, logged *LoggedRecords, now time.Time) *decisionlog.Record {
	for ; len(c.items) > 0; c.items = c.items[1:] {
		if !c.isAppending {
			if r := c.items[0].build(logged); r != nil {
				b.Stamp(r, now)
				if reportsFills(r) && logged.hasExchangeFill[r.Outcome.OrderID] {
					r.Outcome.TotalSize = decimal.Decimal{} // another gate has begun to log its fills
				}
				c.isAppending = true
				return r
			}
		}
		c.items[0].done()
		c.isAppending = false
		b.account.PnL.Ledger.MarkUrgent()
	}
	return nil
}

// EndFlush ends a pass over a batch, which failed with err if that is not nil.
func (b *Outbox) EndFlush(err error, now time.Time) {
	// The log can be trusted only if no fill is left that it might have without this gate knowing.
	isTrusted := err == nil && b.replica.Leads(now) && len(b.postponed) == 0 && (b.trusted || len(b.account.History.Unlogged) == 0)
	if isTrusted && !b.trusted {
		b.trustedSince = now
	}
	b.trusted, b.failedAt = isTrusted, time.Time{}
	if err != nil {
		b.failedAt = now
	}
}
