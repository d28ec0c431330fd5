package paper

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/shopspring/decimal"
	"golang.org/x/sync/semaphore"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/paper/internal/matching"
)

// MarkSource is implemented by live prices that know the exchange's marks.
// Without it, the middle of the book is the mark.
type MarkSource interface {
	// Marks returns the mark price of every market, by symbol.
	Marks(ctx context.Context) (map[string]decimal.Decimal, error)
}

// FundingSource is implemented by live prices that know the exchange's funding.
// Without it, longs and shorts alike pay the default rate.
type FundingSource interface {
	// FundingRates returns the Time and hourly Rate of each settlement from from to to.
	FundingRates(ctx context.Context, symbol string, from, to time.Time) ([]bridle.Funding, error)
}

// liveSource is a real market, which one account reads.
type liveSource struct {
	prices       bridle.MarketData
	clock        func() time.Time
	pollInterval time.Duration
	markets      atomic.Pointer[catalog]
	// lifetime ends when the account is closed.
	lifetime context.Context
	cancel   context.CancelFunc

	// refreshLock lets one pass over the market run at a time, and guards the rest. It
	// is taken before the account's lock.
	refreshLock   *semaphore.Weighted
	freshness     map[string]*priceFreshness
	nextRatesRead time.Time // when to ask again for funding rates that are late
}

// priceFreshness has the times of one market's latest prices.
type priceFreshness struct {
	// book and mark are when the stream last gave one, and polled when a read did.
	book, mark, polled time.Time
}

// streamGap is the silence after which a stream counts as interrupted.
const streamGap = 10 * time.Second

func newLive(prices bridle.MarketData, poll time.Duration) *liveSource {
	s := &liveSource{prices: prices, clock: sourceClock(prices), pollInterval: poll, refreshLock: semaphore.NewWeighted(1), freshness: map[string]*priceFreshness{}}
	s.lifetime, s.cancel = context.WithCancel(context.Background())
	return s
}

func (s *liveSource) now() time.Time { return s.clock().UTC() }

func (s *liveSource) attach(c *Client) error {
	return c.update(func(e *matching.Engine) error {
		if _, ok := s.prices.(FundingSource); ok {
			e.DeferFunding()
		}
		return nil
	})
}

func (s *liveSource) detach(*Client) { s.cancel() }

func (s *liveSource) catalog(ctx context.Context, reload bool) (*catalog, error) {
	if known := s.markets.Load(); known != nil && !reload {
		return known, nil
	}
	markets, err := s.prices.Markets(ctx)
	if err != nil {
		return nil, fmt.Errorf("paper: reading the markets: %w", err)
	}
	known, err := newCatalog(markets)
	if err != nil {
		return nil, err
	}
	s.markets.Store(known)
	return known, nil
}

// discover finds a market that the prices list only once they are asked about it,
// as Hyperliquid's do with a HIP-3 dex that their configuration does not name.
func (s *liveSource) discover(ctx context.Context, symbol string) *bridle.Market {
	if _, err := s.prices.Book(ctx, symbol); err != nil {
		return nil
	}
	known, err := s.catalog(ctx, true)
	if err != nil {
		return nil
	}
	m, _ := known.find(symbol)
	return m
}

func (s *liveSource) applyLatency(ctx context.Context, latency time.Duration) error {
	if latency == 0 {
		return nil
	}
	select {
	case <-time.After(latency):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *liveSource) freshnessOf(symbol string) *priceFreshness {
	if s.freshness[symbol] == nil {
		s.freshness[symbol] = &priceFreshness{}
	}
	return s.freshness[symbol]
}

// marketRead is one market's part in a refresh.
type marketRead struct {
	market *bridle.Market
	// settled is the time up to which prices have been applied to its orders
	// and position. It is zero if there are none.
	settled time.Time
	book    bridle.Book
	mark    decimal.Decimal
	candles []candleSpan
}

func (s *liveSource) refresh(ctx context.Context, c *Client, markets []*bridle.Market, trading bool) error {
	if err := s.refreshLock.Acquire(ctx, 1); err != nil {
		return err
	}
	defer c.flush()
	defer s.refreshLock.Release(1)
	return s.catchUp(ctx, c, markets, trading)
}

// catchUp reads what the stream has not given, and applies it all to the account
// in one step, so that a read that fails changes nothing. refreshLock is held.
func (s *liveSource) catchUp(ctx context.Context, c *Client, markets []*bridle.Market, trading bool) error {
	startTime := s.now()
	readings, unpaidSince := s.planReads(c, markets, trading, startTime)
	var baselines []baseline
	if trading {
		baselines = s.readBaselines(ctx, c, markets, readings, startTime)
	}
	var marks map[string]decimal.Decimal
	source, hasMarks := s.prices.(MarkSource)
	if hasMarks && len(readings) > 0 {
		var err error
		if marks, err = source.Marks(ctx); err != nil {
			return fmt.Errorf("paper: reading the marks: %w", err)
		}
	}
	for _, r := range readings {
		r.mark = marks[r.market.Symbol]
		if err := s.read(ctx, r); err != nil {
			return fmt.Errorf("paper: reading %s: %w", r.market.Symbol, err)
		}
	}
	rates := s.readRates(ctx, unpaidSince)

	now := s.now()
	return c.update(func(e *matching.Engine) error {
		var updates []matching.Update
		for _, r := range readings {
			updates, s.freshnessOf(r.market.Symbol).polled = r.appendUpdates(updates, e.Ledger(r.market), now), now
		}
		slices.SortStableFunc(updates, func(a, b matching.Update) int { return a.Time.Compare(b.Time) })
		e.SetPublishedRates(rates)
		for i := range updates {
			e.Apply(&updates[i])
		}
		e.Advance(now)
		e.PayDeferredFunding()
		for _, r := range readings {
			l := e.Ledger(r.market)
			markTime := l.Mark().Time
			if !hasMarks {
				markTime = notAfter(r.book.Time, markTime)
			}
			l.SettledAt = now
			l.SetPriceTimes(notAfter(r.book.Time, now), markTime)
		}
		for _, b := range baselines {
			b.forming.At = e.Now()
			e.Ledger(b.market).Forming = b.forming
		}
		return nil
	})
}

// notAfter returns t, or limit if t is later or not given.
func notAfter(t, limit time.Time) time.Time {
	if t.IsZero() || t.After(limit) {
		return limit
	}
	return t.UTC()
}

// planReads returns the markets to read, and for each that may owe funding the first hour unpaid.
func (s *liveSource) planReads(c *Client, markets []*bridle.Market, trading bool, now time.Time) (readings []*marketRead, unpaidSince map[string]time.Time) {
	known := s.markets.Load()
	c.mu.Lock()
	defer c.mu.Unlock()
	e, unpaidSince := c.engine, map[string]time.Time{}
	for _, m := range markets {
		e.Ledger(m)
	}
	for _, l := range e.Ledgers() {
		symbol := l.Market().Symbol
		t, requested := s.freshnessOf(symbol), slices.ContainsFunc(markets, func(m *bridle.Market) bool { return m.Symbol == symbol })
		// An order does not spend the request budget on other markets that polling has just read.
		isRecentlyPolled := trading && len(markets) > 0 && now.Sub(t.polled) < streamGap
		if (requested || !l.IsIdle() && !isRecentlyPolled) && (now.Sub(t.book) > streamGap || now.Sub(t.mark) > streamGap) {
			r := &marketRead{market: l.Market()}
			if m, err := known.find(symbol); err == nil {
				r.market = m
			}
			readings = append(readings, r)
			if !l.IsIdle() {
				r.settled = cmp.Or(l.SettledAt, e.Now())
			}
		}
		if hour := e.Now().Truncate(time.Hour).Add(time.Hour); !l.IsIdle() && !hour.After(now) {
			unpaidSince[symbol] = hour
		}
	}
	for _, due := range slices.Backward(e.DeferredFunding()) {
		if _, asking := unpaidSince[due.Symbol]; asking || now.After(s.nextRatesRead) {
			unpaidSince[due.Symbol] = due.Hour
		}
	}
	return readings, unpaidSince
}

func (s *liveSource) read(ctx context.Context, r *marketRead) (err error) {
	if !r.settled.IsZero() {
		if r.candles, err = s.readCandles(ctx, r.market.Symbol, r.settled, s.now(), 0); err != nil {
			return err
		}
	}
	if r.book, err = s.prices.Book(ctx, r.market.Symbol); err != nil {
		return err
	}
	if err := checkBook(&r.book); err != nil {
		return err
	}
	if bridle.IsSet(r.mark) {
		return checkPositive("the mark", r.mark)
	}
	if r.book.Sound() {
		r.mark = r.book.Mid()
	}
	return nil
}

// readRates returns the funding rates that could be read. Funding can wait, so
// a failure blocks nothing else.
func (s *liveSource) readRates(ctx context.Context, unpaidSince map[string]time.Time) matching.PublishedRates {
	source, ok := s.prices.(FundingSource)
	if !ok || len(unpaidSince) == 0 {
		return nil
	}
	now, rates := s.now(), matching.PublishedRates{}
	s.nextRatesRead = now.Add(15 * time.Second)
	for symbol, from := range unpaidSince {
		history, err := source.FundingRates(ctx, symbol, from, now)
		if err != nil {
			continue
		}
		rates[symbol] = map[int64]decimal.Decimal{}
		for _, f := range history {
			if checkRate(f.Rate) == nil {
				rates[symbol][f.Time.Truncate(time.Hour).Unix()] = cmp.Or(f.Rate, zero)
			}
		}
	}
	return rates
}
