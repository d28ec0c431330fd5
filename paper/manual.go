package paper

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/paper/internal/matching"
)

// defaultStart is a Monday, half a day from either midnight.
var defaultStart = time.Date(2026, time.January, 5, 12, 0, 0, 0, time.UTC)

var manualDepth = bridle.USD(1_000_000_000)

// ManualConfig sets up a [Manual] market. Its zero value is ready to use.
type ManualConfig struct {
	// Markets default to [DefaultMarkets]. Any other symbol that is given a price
	// gets 3× leverage and a lot worth less than $1.
	Markets []bridle.Market
	// Start is the time on the clock at first. Default: noon UTC on 5 January 2026.
	Start time.Time
	// Clock, such as [time.Now], replaces the virtual clock. Prices then stay fresh
	// by themselves, and accounts are not stepped.
	Clock func() time.Time
}

// Manual is a market that is moved by method calls, for tests and examples. Any number of
// accounts can trade on it; they do not see each other. It is safe for concurrent
// use, but must not be moved from an event handler. Create one with [NewManual].
//
// Each move is one step: orders fill, stops fire and the gate reconciles
// before the method returns. An invalid move, such as to a negative
// price, fails the market: [Manual.Err] and every later call on its accounts say why.
type Manual struct{ feed }

// NewManual returns a market that has no prices yet.
func NewManual(cfg ManualConfig) *Manual {
	m := &Manual{feed{clock: cfg.Clock, rate: zero}}
	m.init(cfg.Markets)
	start := cmp.Or(cfg.Start, defaultStart)
	m.fail(withPrefix(matching.CheckTime(start)))
	m.nanos.Store(start.UnixNano())
	return m
}

// Err returns the error that failed the market, or nil.
func (m *Manual) Err() error { return m.err() }

// applyUpdate makes a step of one update to symbol, which trades near price.
func (m *Manual) applyUpdate(symbol string, price decimal.Decimal, invalid error, fill func(*quote, *matching.Update)) {
	m.step(func() bool {
		var market *bridle.Market
		if invalid == nil {
			market, invalid = m.market(symbol, price)
		}
		if invalid != nil {
			m.fail(fmt.Errorf("paper: %.40q: %w", symbol, invalid))
			return false
		}
		q, updates := m.quote(market), []matching.Update{{Market: market, Time: m.now(), ResetsLiquidity: true}}
		fill(q, &updates[0])
		q.record(&updates[0])
		m.push(updates, false)
		return true
	})
}

// SetPrice jumps to price: that is the mark, and a deep book stands one tick to each side of it.
func (m *Manual) SetPrice(symbol string, price decimal.Decimal) {
	m.applyUpdate(symbol, price, checkPositive("the price", price), func(q *quote, u *matching.Update) {
		q.hasRecordedMark, u.Mark = false, price
		setSyntheticBook(u, price, u.Market.Tick(price), decimal.Max(u.Market.SizeFor(manualDepth, price), u.Market.Lot()))
		q.history.addPrice(u.Time, price, zero)
	})
}

// SetBook replaces the book of book.Symbol, and ignores book.Time. A side may be
// empty, and the book may be crossed. If it is valid, the mark moves to its
// middle unless SetMark has pinned it.
func (m *Manual) SetBook(book bridle.Book) { m.SetMarket(book, decimal.Decimal{}) }

// SetMarket is SetBook and SetMark in one step.
func (m *Manual) SetMarket(book bridle.Book, mark decimal.Decimal) {
	err := checkBook(&book)
	if err == nil && bridle.IsSet(mark) {
		err = checkPositive("the mark", mark)
	}
	top := cmp.Or(matching.BestPrice(book.Bids), matching.BestPrice(book.Asks), mark)
	m.applyUpdate(book.Symbol, top, err, func(q *quote, u *matching.Update) {
		u.HasBook, u.Bids, u.Asks = true, slices.Clone(book.Bids), slices.Clone(book.Asks)
		q.hasRecordedMark, u.Mark = q.hasRecordedMark || bridle.IsSet(mark), cmp.Or(mark, q.mark, top)
		if book.Sound() {
			q.history.addPrice(u.Time, book.Mid(), zero)
			if !q.hasRecordedMark {
				u.Mark = book.Mid()
			}
		}
	})
}

// SetMark moves the mark and not the book. It is pinned there until the next SetMark or SetPrice.
func (m *Manual) SetMark(symbol string, price decimal.Decimal) {
	m.applyUpdate(symbol, price, checkPositive("the mark", price), func(q *quote, u *matching.Update) { q.hasRecordedMark, u.Mark = true, price })
}

// PrintTrade has others trade size units at price, and leaves the book and the mark
// alone. Resting orders that price is strictly through fill, up to that size.
func (m *Manual) PrintTrade(symbol string, size, price decimal.Decimal) {
	m.applyUpdate(symbol, price, cmp.Or(checkPositive("the price", price), checkPositive("the size", size)), func(q *quote, u *matching.Update) {
		u.Trade = bridle.Level{Price: price, Size: size}
		q.history.addPrice(u.Time, price, size)
	})
}

// SetFundingRate sets the fraction that longs pay shorts on each hour from now on. It starts at zero.
func (m *Manual) SetFundingRate(symbol string, hourly decimal.Decimal) {
	m.applyUpdate(symbol, zero, checkRate(hourly), func(_ *quote, u *matching.Update) { u.FundingRate = cmp.Or(hourly, zero) })
}

// PayFunding settles one payment at rate now, whatever the hour.
func (m *Manual) PayFunding(symbol string, rate decimal.Decimal) {
	m.applyUpdate(symbol, zero, checkRate(rate), func(_ *quote, u *matching.Update) { u.ImmediateFundingRate = cmp.Or(rate, zero) })
}

// Advance moves the clock on by d, while prices stand still and stay fresh.
// Advance(0) is a step in which nothing changes.
func (m *Manual) Advance(d time.Duration) { m.advanceClock(d, true) }

// Stall moves the clock on by d with no price updates, as in an outage of the feed.
func (m *Manual) Stall(d time.Duration) { m.advanceClock(d, false) }

func (m *Manual) advanceClock(d time.Duration, confirm bool) {
	m.step(func() bool {
		now := m.now().Add(d)
		err := matching.CheckTime(now)
		if d < 0 || d > 0 && m.clock != nil {
			err = errors.New("only a virtual clock can be moved, and only forward")
		}
		if err != nil {
			m.fail(withPrefix(err))
			return false
		}
		m.nanos.Store(now.UnixNano())
		for _, q := range m.quotes {
			if confirm && !q.book.Time.IsZero() {
				q.book.Time, q.markTime = now, now
			}
		}
		m.push(nil, confirm)
		return true
	})
}
