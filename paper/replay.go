package paper

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
	"github.com/bridle-go/bridle/paper/internal/matching"
)

// ReplayConfig sets up a [Replay]. Its zero value is ready to use.
type ReplayConfig struct {
	// Markets default to [DefaultMarkets]. Any other symbol in a recording gets
	// 3× leverage and a lot worth less than $1. Such a market, and a default one whose
	// prices are far below today's, keeps five significant digits at any price.
	Markets []bridle.Market
	// Spread and Depth shape the book of a market that has only candles or trades.
	// Spread is the distance from bid to ask as a fraction of the price, rounded
	// out to whole ticks. Default: 0.02%. Depth is the USD on offer at each of the
	// two prices in each step. Default: 1,000,000.
	Spread, Depth decimal.Decimal
	// Start and End limit the replay to the prices from Start up to, but not including,
	// End. Earlier prices are still there as candles to look back on. Default: no limit.
	Start, End time.Time
}

var defaultDepth = bridle.USD(1_000_000)

// Replay is a market that plays recordings on a virtual clock, merged by time. It
// shows nothing past that clock, reads as it goes, and gives the same result on
// every run. It is safe for concurrent use, but must not be stepped from an event
// handler. Create one with [NewReplay].
type Replay struct {
	feed
	spread, depth     decimal.Decimal
	cursors           []*cursor
	symbols           []string
	updates           []matching.Update
	books             bookAllocator
	hasDefaultMarkets bool
	end               time.Time
}

// NewReplay returns a market that stands at the first timestamp of its recordings.
// If one cannot be read, [Replay.Err] and every call on its accounts say why.
// A replay that is left before its end should be closed.
func NewReplay(cfg ReplayConfig, recordings ...Recording) *Replay {
	r := &Replay{spread: cmp.Or(cfg.Spread, bridle.Percent(0.02)), depth: cmp.Or(cfg.Depth, defaultDepth), end: cfg.End}
	r.updatesUntil, r.hasDefaultMarkets = r.nextUpdates, cfg.Markets == nil
	r.init(cfg.Markets)
	r.fail(cmp.Or(checkRange("Spread", r.spread, zero, bridle.Percent(10)), withPrefix(checkPositive("Depth", r.depth))))
	for _, recording := range recordings {
		if r.err() == nil && len(recording.settlements) == 0 {
			r.fail(r.load(recording))
		}
	}
	if r.err() == nil {
		r.fail(r.indexFunding(recordings))
	}
	if r.err() == nil && len(r.nextUpdates(time.Time{})) == 0 {
		r.fail(errors.New("paper: the replay has no prices"))
	}
	for r.err() == nil && r.now().Before(cfg.Start) {
		if len(r.nextUpdates(time.Time{})) == 0 {
			r.fail(fmt.Errorf("paper: the replay has no prices after its Start, %s", cfg.Start.Format(time.RFC3339)))
		}
	}
	if r.err() != nil {
		r.Close()
	}
	return r
}

// load starts a recording, and learns its markets from its beginning.
func (r *Replay) load(recording Recording) error {
	if recording.read == nil {
		return errors.New("paper: a Recording is empty")
	}
	c := newCursor(recording)
	r.cursors = append(r.cursors, c)
	if first, err := c.peek(); first == nil {
		return cmp.Or(err, fmt.Errorf("paper: %s: there are no prices", recording.name))
	}
	for i := range c.batch {
		it := &c.batch[i]
		if it.kind == rateItem {
			continue
		}
		m, err := r.market(it.symbol, it.price())
		if err != nil {
			return c.wrapError(it, err)
		}
		if r.hasDefaultMarkets && isTickAbove(m, it.price(), maxDefaultTick) {
			m.PriceDecimals = assumedPriceDecimals // the catalog is not shared yet
		}
		r.interval = max(r.interval, it.interval)
		if !slices.Contains(r.symbols, m.Symbol) {
			r.symbols = append(r.symbols, m.Symbol)
		}
		// A kind of data that is recorded is never synthesized, even before it begins.
		q := r.quote(m)
		q.hasRecordedBook = q.hasRecordedBook || it.kind == bookItem
		q.hasRecordedMark = q.hasRecordedMark || it.kind == markItem
		q.hasRecordedTrades = q.hasRecordedTrades || it.kind == tradeItem || it.kind == candleItem
		if it.kind == candleItem {
			if q.history.base != 0 && q.history.base != it.interval {
				return c.wrapError(it, errors.New("another recording has its candles at another interval"))
			}
			q.history.base = it.interval
			q.hasVolume = q.hasVolume || it.candle.Volume.IsPositive()
		}
	}
	return nil
}

// indexFunding builds each market's funding history from all the recordings.
func (r *Replay) indexFunding(recordings []Recording) error {
	bySymbol := map[string][]bridle.Funding{}
	for _, recording := range recordings {
		for _, settlement := range recording.settlements {
			m, err := r.market(settlement.Symbol, zero)
			if err != nil {
				return fmt.Errorf("paper: %s: %w", recording.name, err)
			}
			bySymbol[m.Symbol] = append(bySymbol[m.Symbol], settlement)
		}
	}
	r.fundingHistories = map[string]matching.FundingHistory{}
	for symbol, settlements := range bySymbol {
		r.fundingHistories[symbol] = matching.NewFundingHistory(settlements)
	}
	return nil
}

// Symbols returns the markets with which the recordings begin.
func (r *Replay) Symbols() []string { return slices.Clone(r.symbols) }

// Step moves to the next timestamp in the recordings: orders fill, stops fire and the
// gate reconciles before it returns. A candle's time is its last
// millisecond. Step returns false at the end or on an error; see [Replay.Err].
func (r *Replay) Step() bool {
	r.step(r.playGaps)
	moved := r.step(func() bool {
		updates := r.nextUpdates(time.Time{})
		if len(updates) > 0 {
			r.push(updates, false)
		}
		return len(updates) > 0
	})
	if !moved {
		r.Close()
	}
	return moved
}

// playGaps plays the open of each next candle that gaps through a stop or a resting
// entry as a step of its own. The gate then closes what is unprotected there, as it
// would live, and not at a close that may have recovered. mu is held.
func (r *Replay) playGaps() bool {
	r.updates = r.updates[:0]
	next, at := r.nextTime(), r.now()
	for _, c := range r.cursors {
		it, _ := c.peek()
		if it == nil || it.kind != candleItem || it.at.After(next) {
			continue
		}
		q, err := r.quoteOf(c, it.symbol, zero)
		if err != nil || !r.opensWithGap(q, &it.candle) {
			continue // a market that is new has no orders
		}
		open := it.candle.Open
		u := matching.Update{Market: q.market, Mark: open, IsOpening: true, Volume: q.volumeOf(&it.candle)}
		q.synthetic.fit(q.market, open, r.spread, r.depth)
		r.books.setBook(&u, &q.synthetic, open)
		r.updates = append(r.updates, u)
		if it.candle.Time.After(at) {
			at = it.candle.Time
		}
	}
	if len(r.updates) == 0 {
		return false
	}
	r.nanos.Store(at.UnixNano())
	for i := range r.updates {
		u := &r.updates[i]
		u.Time = at
		r.quote(u.Market).record(u)
	}
	r.push(r.updates, false)
	return true
}

// opensWithGap reports whether candle opens through an order of any account.
func (r *Replay) opensWithGap(q *quote, candle *bridle.Candle) bool {
	if q.hasRecordedBook || q.hasRecordedMark || exact.Equal(candle.Open, q.mark) {
		return false
	}
	return slices.ContainsFunc(r.accounts, func(c *Client) bool { return c.hasOrderInGap(q.market, candle) })
}

// quoteOf returns the quote of symbol, which c has just read at price.
func (r *Replay) quoteOf(c *cursor, symbol string, price decimal.Decimal) (*quote, error) {
	if c.quote == nil || c.lastSymbol != symbol {
		m, err := r.market(symbol, price)
		if err != nil {
			return nil, err
		}
		c.quote, c.lastSymbol = r.quote(m), symbol
	}
	return c.quote, nil
}

func (c *Client) hasOrderInGap(m *bridle.Market, candle *bridle.Candle) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	l := c.engine.FindLedger(m.Symbol)
	return l != nil && l.GapsThroughOrder(candle)
}

// Err returns what stopped the replay before its end, or nil.
func (r *Replay) Err() error { return r.err() }

// Progress returns the approximate fraction of the replay that has been played, from 0 to 1.
func (r *Replay) Progress() float64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	minimum := 1.0
	for _, c := range r.cursors {
		if it, _ := c.peek(); it != nil {
			minimum = min(minimum, it.progress)
		}
	}
	return minimum
}

// Close ends the replay where it stands, and closes its files.
func (r *Replay) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range r.cursors {
		c.stop()
	}
	r.cursors = nil
}

// nextTime returns the time of the next item, or zero at the end or on an error. mu is held.
func (r *Replay) nextTime() (at time.Time) {
	for _, c := range r.cursors {
		it, err := c.peek()
		if err != nil {
			r.fail(err)
			return time.Time{}
		}
		if it != nil && (at.IsZero() || it.at.Before(at)) {
			at = it.at
		}
	}
	if !r.end.IsZero() && !at.Before(r.end) {
		return time.Time{}
	}
	return at
}

// nextUpdates moves the clock to the next timestamp and returns its updates, unless that is
// past a deadline that is not zero. mu is held.
func (r *Replay) nextUpdates(deadline time.Time) []matching.Update {
	at := r.nextTime()
	if at.IsZero() || !deadline.IsZero() && at.After(deadline) {
		return nil
	}
	r.updates = r.updates[:0]
	for _, c := range r.cursors {
		// An error here is returned again at the next step, once this one has been played.
		for it, _ := c.peek(); it != nil && !it.at.After(at); it, _ = c.peek() {
			r.updates = append(r.updates, matching.Update{Time: at})
			if err := r.buildUpdate(c, it, &r.updates[len(r.updates)-1]); err != nil {
				r.fail(c.wrapError(it, err))
				return nil
			}
			c.next++
		}
	}
	r.nanos.Store(at.UnixNano())
	return r.updates
}

// buildUpdate converts an item to an update, and synthesizes the book and the mark that the recordings lack.
func (r *Replay) buildUpdate(c *cursor, it *item, u *matching.Update) error {
	price := it.price()
	q, err := r.quoteOf(c, it.symbol, price)
	if err != nil {
		return err
	}
	u.Market = q.market
	switch it.kind {
	case rateItem:
		u.FundingRate = it.value
	case markItem:
		q.hasRecordedMark, u.Mark, u.IsMarkOnly = true, it.value, true
	case bookItem:
		q.hasRecordedBook, u.HasBook, u.Bids, u.Asks = true, true, it.bids, it.asks
		if bridle.IsSet(price) && !q.hasRecordedTrades {
			q.history.addPrice(u.Time, price, zero)
		}
	case tradeItem:
		u.Trade = bridle.Level{Price: price, Size: it.size}
		q.history.addPrice(u.Time, price, it.size)
	case candleItem:
		u.Candle, u.Volume = it.candle, q.volumeOf(&it.candle)
		q.history.add(&it.candle)
	}
	if it.kind == tradeItem || it.kind == candleItem {
		refitted := q.synthetic.fit(u.Market, price, r.spread, r.depth)
		if refitted {
			if err := checkTick(u.Market, price); err != nil {
				return err
			}
		}
		u.HalfSpread = q.synthetic.halfSpread
		if !q.hasRecordedBook {
			r.books.setBook(u, &q.synthetic, price)
		}
	}
	if u.HasBook && (!q.hasRecordedMark || !bridle.IsSet(q.mark)) {
		u.Mark, u.EmitsExtremes = price, !q.hasRecordedMark
	}
	q.record(u)
	return nil
}

// volumeOf returns the volume of c, or an unset value if the recording has no volumes.
func (q *quote) volumeOf(c *bridle.Candle) decimal.Decimal {
	q.hasVolume = q.hasVolume || c.Volume.IsPositive()
	if !q.hasVolume {
		return decimal.Decimal{}
	}
	return cmp.Or(c.Volume, zero)
}
