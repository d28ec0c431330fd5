// Package matching is the simulated exchange's side of one paper account: its
// orders, fills, margin, funding and liquidations.
//
// Invariants:
//   - An [Engine] is deterministic. It does no I/O, reads no clock and takes no lock.
//   - Its clock never goes back.
//   - Equity is the starting balance plus transfers, funding, realized and unrealized
//     PnL, minus fees. It is computed independently of package risk, whose tests use it as their oracle.
//   - Every change to an order, a position or the collateral emits an event.
//   - A price update that reaches no order and no liquidation takes constant time.
package matching

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
)

var zero = decimal.NewFromInt(0)

// Config has the settings of package paper's Config that an [Engine] uses.
type Config struct {
	Balance, CandleSlippage        decimal.Decimal
	TakerFee, MakerFee, BuilderFee decimal.Decimal
}

// Engine is one account. It is not safe for concurrent use.
type Engine struct {
	now time.Time
	// cash is the collateral outside isolated positions, without unrealized PnL.
	cash    exact.Number
	ledgers map[string]*Ledger
	// lastLedger caches the latest lookup.
	lastLedger *Ledger
	// sortedLedgers has every ledger, and openPositions those with a position, by symbol.
	sortedLedgers, openPositions []*Ledger
	// repriced has the ledgers with a price that has not been published.
	repriced []*Ledger
	working  map[int64]*order

	lastOrderID, lastFillID int64
	// version changes with anything that can move a liquidation price.
	version  int64
	cross    crossMarginSum
	slippage decimal.Decimal
	fees     feeSchedule
	funding  fundingState
	// journal is nil in a dry run, whose outcome is discarded.
	journal *journal
}

// Update is a market data update. Any of its parts may be absent.
type Update struct {
	Market *bridle.Market
	Time   time.Time

	HasBook    bool
	Bids, Asks []bridle.Level
	// ResetsLiquidity is true if the book has its full size, whatever the account consumed of the previous one.
	ResetsLiquidity bool
	Mark            decimal.Decimal
	// IsMarkOnly is true if the book may have moved with the mark.
	IsMarkOnly bool
	Trade      bridle.Level
	// FundingRate is the hourly rate from now on. ImmediateFundingRate is that of one payment to make now.
	FundingRate, ImmediateFundingRate decimal.Decimal

	// Candle ends at Time. HalfSpread is the USD that a taker pays inside it.
	Candle     bridle.Candle
	HalfSpread decimal.Decimal
	// EmitsExtremes is true if the candle's high and low are published as marks.
	EmitsExtremes bool
	// Volume caps the size that resting orders fill during the candle. Unset means no cap.
	Volume decimal.Decimal
	// IsOpening marks the open of a candle whose remainder follows. The two share Volume.
	IsOpening bool
}

func (u *Update) hasCandle() bool { return bridle.IsSet(u.Candle.Close) }

// hasNoTrades reports whether the update is a candle in which nothing traded.
func (u *Update) hasNoTrades() bool { return bridle.IsSet(u.Volume) && u.Volume.IsZero() }

// NewEngine returns a flat account.
func NewEngine(cfg Config) *Engine {
	return &Engine{
		cash: exact.Of(cfg.Balance), ledgers: map[string]*Ledger{}, working: map[int64]*order{}, version: 1,
		slippage: cfg.CandleSlippage, fees: feeSchedule{taker: cfg.TakerFee, maker: cfg.MakerFee, builder: cfg.BuilderFee}, journal: &journal{},
	}
}

// CheckTime rejects a time that the engine's clock cannot have.
func CheckTime(t time.Time) error {
	const year2200 = 7_258_118_400
	if s := t.Unix(); s <= 0 || s >= year2200 {
		return fmt.Errorf("the time %s is not between 1970 and 2200", t.Format(time.RFC3339))
	}
	return nil
}

// Now returns the time up to which the account has been simulated.
func (e *Engine) Now() time.Time { return e.now }

// Ledger returns the ledger of m's symbol, which it creates if necessary, and gives it the rules of m.
func (e *Engine) Ledger(m *bridle.Market) *Ledger {
	if l := e.lastLedger; l != nil && l.market == m {
		return l
	}
	l := e.ledgers[m.Symbol]
	if l == nil {
		l = newLedger(m)
		e.ledgers[m.Symbol], e.sortedLedgers = l, insertLedger(e.sortedLedgers, l)
	}
	if l.market != m {
		l.setMarket(m)
		e.invalidateMargin()
	}
	e.lastLedger = l
	return l
}

// FindLedger returns the ledger of symbol, or nil.
func (e *Engine) FindLedger(symbol string) *Ledger { return e.ledgers[symbol] }

// Ledgers returns every ledger, sorted by symbol. The slice is read-only.
func (e *Engine) Ledgers() []*Ledger { return e.sortedLedgers }

func insertLedger(list []*Ledger, l *Ledger) []*Ledger {
	i, _ := slices.BinarySearchFunc(list, l, func(a, b *Ledger) int { return cmp.Compare(a.position.Symbol, b.position.Symbol) })
	return slices.Insert(list, i, l)
}

// Advance moves the clock forward, and pays the funding that falls due.
func (e *Engine) Advance(to time.Time) {
	if to.After(e.now) {
		e.payFunding(to)
		e.now = to
	}
}

// Apply matches the account's orders and position against u.
func (e *Engine) Apply(u *Update) {
	l := e.Ledger(u.Market)
	e.Advance(u.Time)
	if u.hasCandle() {
		l.book.Bids, l.book.Asks = nil, nil
		e.crossCandle(l, u)
		l.openingVolume = decimal.Decimal{}
	}
	if u.HasBook {
		l.setBook(u)
		l.isBookStale = false
		e.markRepriced(l, false, true)
	}
	if bridle.IsSet(u.Mark) {
		e.setMark(l, u.Mark)
		l.markTime, l.isBookStale = u.Time, u.IsMarkOnly
		e.markRepriced(l, true, false)
	}
	if l.IsIdle() {
		return
	}
	if bridle.IsSet(u.ImmediateFundingRate) && !l.IsFlat() {
		e.applyFunding(l, l.position.Value(), u.ImmediateFundingRate)
	}
	if bridle.IsSet(u.Trade.Price) {
		e.crossTrade(l, u.Trade)
	}
	switch {
	case u.IsOpening:
		l.openingVolume = e.crossBook(l, u.Volume)
	case u.HasBook && (!u.ResetsLiquidity || !u.hasNoTrades()): // a synthetic book is no evidence of a trade
		e.crossBook(l, decimal.Decimal{})
	}
	e.checkMark(l)
}

func (e *Engine) setMark(l *Ledger, mark decimal.Decimal) {
	l.position.Mark = mark
	if l.IsFlat() || l.isIsolated() {
		return
	}
	e.cross.revalue(l)
	// A cross position's mark moves every liquidation price but its own.
	if l.liquidationVersion == e.version {
		l.liquidationVersion++
	}
	e.version++
}

// markRepriced queues the mark or the book of l for [Engine.Publish].
func (e *Engine) markRepriced(l *Ledger, mark, book bool) {
	if !l.hasNewMark && !l.hasNewBook {
		e.repriced = append(e.repriced, l)
	}
	l.hasNewMark, l.hasNewBook = l.hasNewMark || mark, l.hasNewBook || book
}

// ConfirmPrices gives every known mark and book the current time, and publishes them again.
func (e *Engine) ConfirmPrices() {
	for _, l := range e.sortedLedgers {
		if !l.markTime.IsZero() {
			l.markTime = e.now
			e.markRepriced(l, true, false)
		}
		if !l.book.Time.IsZero() {
			l.book.Time = e.now
			e.markRepriced(l, false, true)
		}
	}
}

// Publish passes the account's new events and its repriced ledgers to deliver, which
// must not keep the slices, and then clears them. Each nil event stands for the next of extremes.
func (e *Engine) Publish(deliver func(events []bridle.Event, extremes []bridle.MarkEvent, repriced []*Ledger)) {
	deliver(e.journal.events, e.journal.extremes, e.repriced)
	e.journal.extremes = e.journal.extremes[:0]
	clear(e.journal.events)
	for _, l := range e.repriced {
		l.hasNewMark, l.hasNewBook = false, false
	}
	e.journal.events, e.repriced = e.journal.events[:0], e.repriced[:0]
}

// Emit queues an event for [Engine.Publish].
func (e *Engine) Emit(event bridle.Event) { e.journal.events = append(e.journal.events, event) }

// Snapshot returns the account with its fills and funding at or after since. A zero since means all that it has.
func (e *Engine) Snapshot(since time.Time) (s bridle.Snapshot, err error) {
	if evicted := e.journal.historyEvicted; !since.IsZero() && !evicted.IsZero() && !since.After(evicted) {
		return s, fmt.Errorf("paper: %w: the history is complete only after %s", bridle.ErrHistoryLost, evicted.Format(time.RFC3339Nano))
	}
	s.Equity = e.Equity()
	for _, o := range e.workingOrders() {
		s.Orders = append(s.Orders, o.OrderState)
	}
	s.Fills = itemsSince(&e.journal.fills, since, func(f *bridle.Fill) time.Time { return f.Time })
	s.Funding = itemsSince(&e.journal.funding, since, func(f *bridle.Funding) time.Time { return f.Time })
	s.Positions, err = e.positions()
	return s, err
}
