package core

import (
	"cmp"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/internal/clock"
	"github.com/bridle-go/bridle/risk/internal/ids"
	"github.com/bridle-go/bridle/risk/internal/orders"
	"github.com/bridle-go/bridle/risk/internal/position"
	"github.com/bridle-go/bridle/risk/internal/spot"
)

// How often the account is read in the background.
const (
	// exposedReadInterval lets a stop that vanished without an event be replaced within ten seconds.
	exposedReadInterval  = 7 * time.Second
	idleReadInterval     = 30 * time.Second
	followerReadInterval = time.Minute
	losslessReadInterval = time.Hour
	// pollingInterval applies while the venue's events are not flowing.
	pollingInterval = 5 * time.Second
	// minReadInterval is the minimum time between reads that something has requested.
	minReadInterval    = 2 * time.Second
	marketReadInterval = time.Hour
	pruneInterval      = time.Minute
)

var (
	// Every live venue limits requests, so these rates apply to one that states none.
	defaultSnapshotRate = bridle.RequestRate{Interval: 4 * time.Second, Burst: 4}
	defaultLookupRate   = bridle.RequestRate{Interval: time.Second, Burst: 50}
	// confirmationRate is for the snapshots that a reached loss limit may request beyond the venue's rate.
	confirmationRate = bridle.RequestRate{Interval: 10 * time.Second, Burst: 3}
)

// readSchedule has the start of the latest read of each kind, and their rate limits.
type readSchedule struct {
	snapshotAt, marketsAt, holdingsAt, openingPricesAt, prunedAt time.Time
	markReadAt                                                   map[*position.Symbol]time.Time
	// failing is true if the latest snapshot failed, and inFlightCount counts those that have not ended.
	failing       bool
	inFlightCount int

	// snapshots and lookups are on the machine's clock, as the venue's request limits are.
	snapshotRate                      bridle.RequestRate
	snapshots, lookups, confirmations *rate.Limiter
}

func newReadSchedule(venue *bridle.VenueInfo, now time.Time) readSchedule {
	s := readSchedule{marketsAt: now, markReadAt: map[*position.Symbol]time.Time{}, confirmations: newLimiter(confirmationRate)}
	var lookupRate bridle.RequestRate
	if venue.Live {
		s.snapshotRate, lookupRate = cmp.Or(venue.Limits.Snapshots, defaultSnapshotRate), cmp.Or(venue.Limits.Lookups, defaultLookupRate)
	}
	s.snapshots, s.lookups = newLimiter(s.snapshotRate), newLimiter(lookupRate)
	return s
}

func newLimiter(r bridle.RequestRate) *rate.Limiter {
	return rate.NewLimiter(rate.Every(r.Interval), max(r.Burst, 1))
}

// setSnapshotInterval keeps to the interval that a snapshot asks for, where that is longer. The venue then has no room for a long burst.
func (s *readSchedule) setSnapshotInterval(interval time.Duration) {
	s.snapshots.SetLimit(rate.Every(min(max(interval, s.snapshotRate.Interval), idleReadInterval)))
	s.snapshots.SetBurst(max(s.snapshotRate.Burst, 1))
	if interval > s.snapshotRate.Interval {
		s.snapshots.SetBurst(2)
	}
}

func (s *readSchedule) allowsSnapshot() bool {
	return s.snapshots.Limit() == rate.Inf || s.snapshots.Tokens() >= 1
}

type dueReads struct {
	snapshot, confirmation, markets, holdings, openingPrices, prune bool
}

func (m *Machine) snapshotInterval(now time.Time) time.Duration {
	s := m.account
	switch {
	case m.venue.Lossless && m.venue.Stepped:
		return clock.Day
	case m.venue.Lossless:
		return losslessReadInterval
	case !clock.IsWithin(2*pollingInterval, s.Reads.StreamingAt, now):
		return pollingInterval
	case !m.replica.Leads(now) && !m.replica.Failing:
		return followerReadInterval
	case s.Orders.OpenCount > 0 || slices.ContainsFunc(s.Positions.Active, func(symbol *position.Symbol) bool { return !symbol.Position.Size.IsZero() }):
		return exposedReadInterval
	}
	return idleReadInterval
}

func (m *Machine) dueReads(now time.Time) (due dueReads) {
	s, last := m.account, &m.schedule
	if s.Reads.UnconfirmedBreach || !clock.IsWithin(m.snapshotInterval(now), s.Reads.Last.Time, now) {
		s.MarkSnapshotDue(now)
	}
	isResyncDue := s.NeedsResync() && (last.snapshotAt.Equal(s.Reads.Last.Time) || !clock.IsWithin(clock.RetryInterval, last.snapshotAt, now))
	isRequested := s.Reads.SnapshotRequest.IsRunning() && !clock.IsWithin(minReadInterval, last.snapshotAt, now)
	due.confirmation = s.Reads.UnconfirmedBreach && last.confirmations.TokensAt(now) >= 1
	due.snapshot = (isResyncDue || isRequested) && last.allowsSnapshot() || due.confirmation
	due.markets = s.Positions.NeedsMarkets && !clock.IsWithin(minReadInterval, last.marketsAt, now) || !m.venue.Stepped && !clock.IsWithin(marketReadInterval, last.marketsAt, now)
	due.openingPrices = (s.PnL.Ledger.UnpricedCount != 0 || len(s.PnL.Ledger.Missed) > 0) && !clock.IsWithin(clock.RetryInterval, last.openingPricesAt, now)
	if m.config.Swaps != nil {
		isWatched := len(s.Spot.Buying) > 0 || slices.ContainsFunc(s.Spot.Bought, func(p *spot.Purchase) bool { return p.Size.IsPositive() })
		idleInterval := idleReadInterval
		if s.Spot.HasWallet() { // a read takes several round trips, which a purchase should not wait for
			idleInterval = min(idleInterval, m.config.Limits().StaleAfter/2)
		}
		due.holdings = isWatched && (m.venue.Stepped || !clock.IsWithin(pollingInterval, last.holdingsAt, now)) || !clock.IsWithin(idleInterval, last.holdingsAt, now)
	}
	due.prune = !clock.IsWithin(max(pruneInterval, 64*m.venue.PriceInterval), last.prunedAt, now)
	return due
}

// DueAccountReads selects the background reads that stop coverage depends on.
type DueAccountReads struct {
	Snapshot bool
	Lookups  []*orders.Order
}

func (t *DueAccountReads) start(m *Machine, now time.Time) {
	due := m.dueReads(now)
	if due.prune {
		m.schedule.prunedAt = now
		m.account.Prune(now)
	}
	if due.confirmation {
		m.schedule.confirmations.AllowN(now, 1)
	}
	t.Snapshot, t.Lookups = due.snapshot, m.dueLookups(now)
}

func (m *Machine) dueLookups(now time.Time) (due []*orders.Order) {
	s := m.account
	for _, order := range s.Orders.UnfinishedOrders() {
		switch {
		case !order.NeedsLookup(), clock.IsWithin(clock.RetryInterval, order.LookedUpAt, now):
		case order.IsUnconfirmed() && !order.IsOwn && m.isAwaitedBySender(order, now):
		case order.Role == ids.External:
			s.RequestSnapshot(now)
		default:
			due = append(due, order)
		}
	}
	if len(due) > maxLookups {
		// A snapshot finds those that were placed. Lookups are kept for showing that the rest never will be.
		s.RequestSnapshot(now)
		due = slices.DeleteFunc(due, func(order *orders.Order) bool {
			return m.venue.Live && (m.schedule.failing || order.IsCancelUnconfirmed() || now.Sub(order.Intent.Expires) <= 2*clock.MaxReadLag)
		})
	}
	slices.SortStableFunc(due, func(a, b *orders.Order) int { return a.LookedUpAt.Compare(b.LookedUpAt) })
	for i := range due {
		if i == maxLookups || !m.schedule.lookups.Allow() {
			return due[:i]
		}
	}
	return due
}

// DueReferenceReads selects the other background reads.
type DueReferenceReads struct{ Markets, OpeningPrices, Holdings bool }

func (t *DueReferenceReads) start(m *Machine, now time.Time) {
	due := m.dueReads(now)
	t.Markets, t.OpeningPrices, t.Holdings = due.markets, due.openingPrices, due.holdings
}

// BreachConfirmation asks for a second snapshot if only the latest shows that a loss limit is reached.
type BreachConfirmation struct{ IsDue bool }

func (t *BreachConfirmation) start(m *Machine, now time.Time) {
	reads := &m.account.Reads
	if reads.Suspect && reads.UnconfirmedBreach {
		t.IsDue = m.schedule.confirmations.AllowN(now, 1)
	}
}

// MarkRead asks for Symbol's mark if that is stale, at most once a second. With Snapshot, the account gives it.
type MarkRead struct {
	Symbol *position.Symbol

	IsDue, Snapshot bool
}

func (t *MarkRead) start(m *Machine, now time.Time) {
	symbol := t.Symbol.Root()
	t.IsDue = !m.account.IsFresh(symbol.MarkTime, now) && !clock.IsWithin(clock.RetryInterval, m.schedule.markReadAt[symbol], now)
	if t.IsDue {
		m.schedule.markReadAt[symbol] = now
		t.Snapshot = !t.Symbol.ExpectedSize().IsZero() && m.schedule.allowsSnapshot()
	}
}

// isAwaitedBySender reports whether the gate that sent order may still be waiting for the reply.
// A wallet's swap takes minutes to expire, so one from before a restart is looked up at once.
func (m *Machine) isAwaitedBySender(order *orders.Order, now time.Time) bool {
	if order.Role == ids.SpotSwap && m.account.Spot.HasWallet() && order.Intent.Sent.Before(m.account.OpenedAt) {
		return false
	}
	return now.Before(order.Intent.Expires.Add(clock.RetryInterval))
}
