package core

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/internal/account"
	"github.com/bridle-go/bridle/risk/internal/clock"
	"github.com/bridle-go/bridle/risk/internal/pnl"
	"github.com/bridle-go/bridle/risk/internal/position"
)

// SnapshotRead is a read of the account, with its fills from Since. Starting it again skips history that the venue has lost.
type SnapshotRead struct {
	Since time.Time

	read      account.Read
	isStarted bool
}

func (t *SnapshotRead) start(m *Machine, now time.Time) {
	if t.isStarted {
		m.account.SkipHistory(now)
	} else {
		m.schedule.snapshotAt = now
		m.schedule.snapshots.Allow()
		m.schedule.inFlightCount++
	}
	t.read, t.isStarted = m.account.BeginRead(now), true
	t.Since = t.read.Since
}

// SnapshotReply ends a [SnapshotRead]. Err is then set if the snapshot could not be used.
type SnapshotReply struct {
	Read     *SnapshotRead
	Snapshot *bridle.Snapshot
	Err      error
}

func (r *SnapshotReply) apply(m *Machine, now time.Time) {
	if r.Err != nil {
		r.Err = fmt.Errorf("risk: reading the account: %w", r.Err)
	} else {
		r.Err = m.account.LoadSnapshot(&r.Read.read, r.Snapshot, now)
		m.effects.Reconcile = true
	}
	if m.venue.Live && r.Err == nil {
		m.schedule.setSnapshotInterval(r.Snapshot.Pace)
	}
	m.schedule.failing = r.Err != nil
	m.schedule.inFlightCount--
	m.replicateHalts()
}

// MarketsReply is the venue's list of markets.
type MarketsReply struct {
	Markets []bridle.Market
	Err     error
}

func (r MarketsReply) apply(m *Machine, now time.Time) {
	m.schedule.marketsAt = now
	if r.Err == nil {
		m.account.SetMarkets(r.Markets)
	}
}

// BookReply is a book that was read for a stale mark.
type BookReply struct{ Book bridle.Book }

func (r BookReply) apply(m *Machine, now time.Time) {
	m.account.Apply(bridle.BookEvent{Book: r.Book}, now)
}

// LeverageReading is a market's leverage as the venue gave it. An event that came first takes precedence.
type LeverageReading struct {
	Symbol   *position.Symbol
	Leverage bridle.Leverage
}

func (r LeverageReading) apply(m *Machine, _ time.Time) {
	if !r.Symbol.KnowsLeverage() {
		m.account.Positions.SetLeverage(r.Symbol, r.Leverage)
	}
}

// HoldingsRead is a read of the spot balances.
type HoldingsRead struct {
	// Tokens is set to those that the read must include.
	Tokens    []bridle.Token
	startedAt clock.Moment
}

func (t *HoldingsRead) start(m *Machine, now time.Time) {
	t.startedAt, m.schedule.holdingsAt = m.account.NewMoment(now), now
	t.Tokens = m.account.Spot.OpenTokens()
}

// HoldingsReply ends a [HoldingsRead] that succeeded.
type HoldingsReply struct {
	Read     *HoldingsRead
	Holdings []bridle.Holding
}

func (r HoldingsReply) apply(m *Machine, now time.Time) {
	m.account.LoadHoldings(r.Read.startedAt, r.Holdings, now)
	m.account.CheckLossLimits(now)
}

// OpeningPriceReads selects the symbols that were held at the start of Day, when no gate saw their price.
type OpeningPriceReads struct {
	Day     time.Time
	Symbols []*position.Symbol
}

func (t *OpeningPriceReads) start(m *Machine, now time.Time) {
	s := m.account
	t.Day, m.schedule.openingPricesAt = s.PnL.Ledger.Day, now
	if _, known := s.PnL.DailyPnL(); !known {
		t.Symbols = slices.DeleteFunc(slices.Clone(s.Positions.Active), func(symbol *position.Symbol) bool { return !symbol.LacksOpeningPrice() })
	}
}

// OpeningPrice is a symbol's price at the start of Day. It is not set if nothing has traded since.
type OpeningPrice struct {
	Symbol *position.Symbol
	Day    time.Time
	Price  decimal.Decimal
}

func (r OpeningPrice) apply(m *Machine, now time.Time) {
	if s, symbol := m.account, r.Symbol; s.PnL.Ledger.Day.Equal(r.Day) && symbol.LacksOpeningPrice() {
		s.PnL.SetOpeningPrice(symbol, cmp.Or(r.Price, symbol.Position.Mark))
		s.CheckLossLimits(now)
	}
}

// MissedDayRead selects the oldest day that ended while no gate ran, and the positions to value at its End.
type MissedDayRead struct {
	// End is zero if there is no such day.
	End       time.Time
	Positions []bridle.Position

	valuation pnl.MissedValuation
}

func (t *MissedDayRead) start(m *Machine, _ time.Time) {
	if s := m.account; len(s.PnL.Ledger.Missed) > 0 && s.Positions.Loaded {
		t.valuation = s.PnL.BeginMissedDay()
		t.End, t.Positions = t.valuation.Day.Day.Add(clock.Day), t.valuation.Positions
	}
}

// MissedDayPrices ends a [MissedDayRead], with a price or an unset value for each position.
type MissedDayPrices struct {
	Read   *MissedDayRead
	Prices []decimal.Decimal
}

func (r MissedDayPrices) apply(m *Machine, _ time.Time) {
	m.account.PnL.EndMissedDay(&r.Read.valuation, r.Prices)
	m.outbox.RequireScan() // the last gate may have logged the day, and died before it could store that
}
