package paper

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/paper/internal/matching"
)

// feed is a simulated market: the part that [Manual] and [Replay] share. It
// pushes each update to the accounts that trade on it.
type feed struct {
	// clock is nil if time moves only with the updates.
	clock    func() time.Time
	interval time.Duration
	// rate is each market's funding rate until it is given one.
	rate decimal.Decimal
	// fundingHistories is by symbol, and is not modified after construction.
	fundingHistories map[string]matching.FundingHistory
	// updatesUntil returns the next updates if they come by deadline. It is nil if the
	// future is not known. mu is held.
	updatesUntil func(deadline time.Time) []matching.Update

	nanos   atomic.Int64
	markets atomic.Pointer[catalog]
	failure atomic.Pointer[error]

	// stepping serializes steps. It is held through the TickEvent, and taken before mu.
	stepping sync.Mutex
	// mu guards the rest. It is taken before an account's lock, and is never held
	// while events are delivered.
	mu       sync.Mutex
	quotes   map[*bridle.Market]*quote
	accounts []*Client // replaced, never changed
}

// quote is what a feed knows of one market.
type quote struct {
	market   *bridle.Market
	book     bridle.Book
	mark     decimal.Decimal
	markTime time.Time
	rate     decimal.Decimal
	// Each of these is true once the feed has had data of that kind, which is then no
	// longer synthesized from the other kinds.
	hasRecordedMark, hasRecordedBook, hasRecordedTrades bool
	// hasVolume is true once a candle has had a volume. From then on, a volume of zero means no trades.
	hasVolume bool
	synthetic syntheticBook
	history   history
}

var errZeroMarket = errors.New("paper: the market is a zero value: create it with NewManual or NewReplay")

func (f *feed) init(markets []bridle.Market) {
	if markets == nil {
		markets = DefaultMarkets()
	}
	known, err := newCatalog(markets)
	f.markets.Store(known)
	f.quotes = map[*bridle.Market]*quote{}
	f.fail(err)
}

func (f *feed) simulation() *feed { return f }

// fail records the first error.
func (f *feed) fail(err error) {
	if err != nil {
		first := err
		f.failure.CompareAndSwap(nil, &first)
	}
}

func (f *feed) err() error {
	if err := f.failure.Load(); err != nil {
		return *err
	}
	if f.markets.Load() == nil {
		return errZeroMarket
	}
	return nil
}

func (f *feed) now() time.Time {
	if f.clock != nil {
		return f.clock().UTC()
	}
	return time.Unix(0, f.nanos.Load()).UTC()
}

// market returns the market of symbol, and assumes one if it is new. mu is held.
func (f *feed) market(symbol string, price decimal.Decimal) (*bridle.Market, error) {
	m, err := f.markets.Load().find(symbol)
	switch {
	case err == nil:
		return m, nil
	case symbol == "":
		return nil, errors.New("a price needs a symbol")
	case !price.IsPositive():
		return nil, fmt.Errorf("%.40q is not a known market", symbol)
	}
	known := f.markets.Load().with(assumeMarket(symbol, price))
	f.markets.Store(known)
	return known.find(symbol)
}

func (f *feed) quote(m *bridle.Market) *quote {
	q := f.quotes[m]
	if q == nil {
		q = &quote{market: m, book: bridle.Book{Symbol: m.Symbol}, rate: f.rate}
		f.quotes[m] = q
	}
	return q
}

// record stores the prices of u, and gives it the market's funding rate.
func (q *quote) record(u *matching.Update) {
	if u.HasBook {
		q.book.Time, q.book.Bids, q.book.Asks = u.Time, u.Bids, u.Asks
	}
	if bridle.IsSet(u.Mark) {
		q.mark, q.markTime = u.Mark, u.Time
	}
	q.rate = cmp.Or(u.FundingRate, q.rate)
	u.FundingRate = q.rate
}

// push applies updates to every account. With confirm, all other prices get the current time. mu is held.
func (f *feed) push(updates []matching.Update, confirm bool) {
	now := f.now()
	for _, c := range f.accounts {
		// A file that cannot be written is reported by the account's next call.
		_ = c.update(func(e *matching.Engine) error {
			// Funding that is due now uses the rates of these updates, in every market.
			for i := range updates {
				e.Ledger(updates[i].Market).FundingRate = updates[i].FundingRate
			}
			e.Advance(now)
			for i := range updates {
				e.Apply(&updates[i])
			}
			if confirm {
				e.ConfirmPrices()
			}
			return nil
		})
	}
}

// applyChange runs change with mu held, and then delivers the resulting events.
func (f *feed) applyChange(change func() bool) (accounts []*Client, moved bool) {
	func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		moved, accounts = f.err() == nil && change(), f.accounts
	}()
	if moved {
		for _, c := range accounts {
			c.flush()
		}
	}
	return accounts, moved
}

// step is applyChange, ended by a TickEvent.
func (f *feed) step(change func() bool) bool {
	f.stepping.Lock()
	defer f.stepping.Unlock()
	accounts, moved := f.applyChange(change)
	if moved && f.clock == nil {
		for _, c := range accounts {
			c.emitTick()
		}
	}
	return moved
}

func (f *feed) attach(c *Client) error {
	if f.markets.Load() == nil {
		return errZeroMarket
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	now := f.now()
	err := c.update(func(e *matching.Engine) error {
		if e.Now().After(now) && f.clock == nil {
			return fmt.Errorf("paper: the account has traded up to %s, but its prices stand at %s", e.Now().Format(time.RFC3339), now.Format(time.RFC3339))
		}
		e.SetFundingHistories(f.fundingHistories)
		for _, l := range e.Ledgers() {
			l.FundingRate = f.rate
		}
		for _, m := range f.markets.Load().list {
			if e.FindLedger(m.Symbol) != nil {
				e.Ledger(m)
			}
			if q := f.quotes[m]; q != nil {
				l := e.Ledger(m)
				l.FundingRate = q.rate
				e.Apply(&matching.Update{Market: m, Time: now, HasBook: !q.book.Time.IsZero(), Bids: q.book.Bids, Asks: q.book.Asks, Mark: q.mark})
				l.SetPriceTimes(q.book.Time, q.markTime)
			}
		}
		e.Advance(now)
		return nil
	})
	if err == nil {
		f.accounts = append(slices.Clip(f.accounts), c)
	}
	return err
}

func (f *feed) detach(c *Client) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.accounts = slices.DeleteFunc(slices.Clone(f.accounts), func(other *Client) bool { return other == c })
}

func (f *feed) catalog(context.Context, bool) (*catalog, error) { return f.markets.Load(), f.err() }

func (f *feed) discover(context.Context, string) *bridle.Market { return nil }

func (f *feed) refresh(_ context.Context, c *Client, markets []*bridle.Market, _ bool) error {
	if f.clock == nil {
		return nil
	}
	return c.updateAndFlush(func(e *matching.Engine) error {
		e.Advance(f.now())
		for _, m := range markets {
			// A read publishes no event.
			if l := e.Ledger(m); !l.Book().Time.IsZero() {
				l.SetPriceTimes(e.Now(), e.Now())
			}
		}
		return nil
	})
}

func (f *feed) applyLatency(_ context.Context, latency time.Duration) error {
	if f.updatesUntil == nil || latency == 0 {
		return nil
	}
	f.applyChange(func() (moved bool) {
		deadline := f.now().Add(latency)
		for updates := f.updatesUntil(deadline); len(updates) > 0; updates = f.updatesUntil(deadline) {
			f.push(updates, false)
			moved = true
		}
		return moved
	})
	return f.err()
}

func (f *feed) follow(_ context.Context, c *Client, _ []*bridle.Market) (release func()) {
	if f.clock == nil {
		return func() {}
	}
	done := make(chan struct{})
	go func() {
		ticker := time.NewTicker(time.Second)
		defer ticker.Stop()
		for {
			select {
			case <-done:
				return
			case <-ticker.C:
			}
			err := c.updateAndFlush(func(e *matching.Engine) error {
				e.Advance(f.now())
				e.ConfirmPrices()
				e.Emit(bridle.AliveEvent{})
				return nil
			})
			if errors.Is(err, ErrClosed) {
				return
			}
		}
	}()
	return func() { close(done) }
}

// Markets implements [bridle.MarketData].
func (f *feed) Markets(ctx context.Context) ([]bridle.Market, error) {
	if err := cmp.Or(f.err(), ctx.Err()); err != nil {
		return nil, err
	}
	return f.markets.Load().markets(), nil
}

// read runs use on what the feed knows of symbol.
func (f *feed) read(ctx context.Context, symbol string, use func(*quote) error) error {
	if err := cmp.Or(f.err(), ctx.Err()); err != nil {
		return err
	}
	m, err := f.markets.Load().find(symbol)
	if err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	return use(f.quote(m))
}

// Book implements [bridle.MarketData].
func (f *feed) Book(ctx context.Context, symbol string) (book bridle.Book, err error) {
	err = f.read(ctx, symbol, func(q *quote) error {
		if q.book.Time.IsZero() {
			return noPriceError(q.book.Symbol)
		}
		book = q.book
		if f.clock != nil {
			book.Time = f.now()
		}
		return nil
	})
	return book, err
}

// Candles implements [bridle.MarketData]. It returns at most the latest 5,000,
// and nothing past the clock. An interval is a whole number of the source's own,
// or of minutes.
func (f *feed) Candles(ctx context.Context, symbol string, interval time.Duration, from, to time.Time) (candles []bridle.Candle, err error) {
	err = f.read(ctx, symbol, func(q *quote) (err error) {
		if now := f.now(); to.After(now) {
			to = now
		}
		candles, err = q.history.candles(interval, from, to)
		return err
	})
	return candles, err
}

// Marks returns the mark of each market that has a price.
func (f *feed) Marks(ctx context.Context) (map[string]decimal.Decimal, error) {
	if err := cmp.Or(f.err(), ctx.Err()); err != nil {
		return nil, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	marks := map[string]decimal.Decimal{}
	for m, q := range f.quotes {
		if bridle.IsSet(q.mark) {
			marks[m.Symbol] = q.mark
		}
	}
	return marks, nil
}

// Now returns the time on the market's clock.
func (f *feed) Now() time.Time { return f.now() }
