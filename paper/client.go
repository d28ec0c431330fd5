package paper

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/param"
	"github.com/bridle-go/bridle/paper/internal/accountfile"
	"github.com/bridle-go/bridle/paper/internal/matching"
)

// ErrClosed is returned by a [Client] that has been closed.
var ErrClosed = errors.New("paper: the account is closed")

var errZeroClient = errors.New("paper: the Client is a zero value: create it with New or Open")

// Client is a simulated account. It is a [bridle.Venue] and a [bridle.SwapVenue],
// and is safe for concurrent use. Create one with [New] or [Open].
type Client struct {
	prices  bridle.MarketData
	source  source
	info    bridle.VenueInfo
	latency time.Duration
	// network names the live exchange whose prices the account has traded at, if that is known.
	network string

	mu       sync.Mutex
	err      error // why the account cannot be used
	engine   *matching.Engine
	spot     spot
	file     *accountfile.File // nil if the account is in memory
	watchers []*watcher        // replaced, never changed
	queue    []delivery

	// delivering keeps events in order. It is taken before mu.
	delivering sync.Mutex
	spareQueue []delivery
}

var (
	_ bridle.Venue     = (*Client)(nil)
	_ bridle.SwapVenue = (*Client)(nil)
)

// source is where an account gets its clock and its prices.
type source interface {
	now() time.Time
	// attach starts giving prices to c, and detach stops.
	attach(c *Client) error
	detach(c *Client)
	// catalog returns the markets. With reload, it does not rely on a copy.
	catalog(ctx context.Context, reload bool) (*catalog, error)
	// discover returns a market that the catalog lacks, or nil.
	discover(ctx context.Context, symbol string) *bridle.Market
	// refresh brings c up to now, with current prices for markets. If trading is true,
	// orders in them will follow.
	refresh(ctx context.Context, c *Client, markets []*bridle.Market, trading bool) error
	// applyLatency lets the market move on for the time that a request is on its way.
	applyLatency(ctx context.Context, latency time.Duration) error
	// follow keeps c up to date, with prices for markets, until release is called.
	follow(ctx context.Context, c *Client, markets []*bridle.Market) (release func())
}

// New returns an account in memory that trades on prices: a [Manual] market, a
// [Replay], or any other source, which is taken to be live. It does no I/O. If
// cfg is invalid, every call returns an error that says why.
func New(prices bridle.MarketData, cfg Config) *Client {
	c := newClient(prices, cfg)
	if c.err == nil {
		c.err = c.source.attach(c)
	}
	return c
}

func newClient(prices bridle.MarketData, cfg Config) *Client {
	c := &Client{prices: prices, err: cfg.validate()}
	if prices == nil || param.IsTypedNil(prices) {
		prices, c.prices, c.err = nil, nil, errors.New("paper: prices is nil")
	}
	if c.err != nil {
		cfg = Config{}
	}
	cfg = cfg.withDefaults()
	c.latency, c.engine = cfg.Latency, matching.NewEngine(matching.Config{
		Balance: cfg.Balance, CandleSlippage: cfg.CandleSlippage, TakerFee: cfg.TakerFee, MakerFee: cfg.MakerFee, BuilderFee: cfg.BuilderFee,
	})
	c.info = bridle.VenueInfo{Name: "paper", Network: "paper", Account: cmp.Or(cfg.Account, "paper"), Chain: "hyperliquid", Lossless: true}
	c.info.Limits.MaxOpenOrders = matching.MaxOpenOrders
	for _, p := range cfg.Pools {
		c.spot.setPool(p)
	}
	if simulated, ok := prices.(interface{ simulation() *feed }); ok {
		f := simulated.simulation()
		c.source, c.info.Stepped, c.info.PriceInterval = f, f.clock == nil, f.interval
	} else {
		c.source = newLive(prices, cfg.PollInterval)
	}
	if venue, ok := prices.(interface{ Info() bridle.VenueInfo }); ok && venue.Info().Live {
		c.network = venue.Info().Name + " " + venue.Info().Network
	}
	return c
}

// Close ends the account's watches and releases its file. Orders and positions
// stay as they are. An account in memory need not be closed.
func (c *Client) Close() error {
	if c.source == nil {
		return errZeroClient
	}
	c.source.detach(c)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err != nil {
		return nil
	}
	c.err = ErrClosed
	for _, w := range c.watchers {
		w.stopped.Store(true)
	}
	if c.file == nil {
		return nil
	}
	return errors.Join(c.save(true), c.file.Close())
}

// update runs f on the account, saves it and queues its events.
func (c *Client) update(f func(*matching.Engine) error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.errLocked(); err != nil {
		return err
	}
	err := f(c.engine)
	if c.file != nil && c.engine.IsDirty() {
		err = cmp.Or(err, c.saveChanges())
	}
	c.publish()
	return err
}

// updateAndFlush is update, with the events delivered before it returns.
func (c *Client) updateAndFlush(f func(*matching.Engine) error) error {
	defer c.flush()
	return c.update(f)
}

// findMarkets returns the markets of symbols.
func (c *Client) findMarkets(ctx context.Context, symbols ...string) ([]*bridle.Market, error) {
	if err := cmp.Or(c.checkUsable(), ctx.Err()); err != nil {
		return nil, err
	}
	known, err := c.source.catalog(ctx, false)
	if err != nil {
		return nil, err
	}
	markets := make([]*bridle.Market, len(symbols))
	for i, symbol := range symbols {
		if markets[i], err = known.find(symbol); err != nil {
			markets[i] = c.source.discover(ctx, symbol)
		}
		if markets[i] == nil {
			return nil, err
		}
	}
	return markets, nil
}

func (c *Client) checkUsable() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.errLocked()
}

func (c *Client) errLocked() error {
	if c.engine == nil {
		return errZeroClient
	}
	return c.err
}

// prepare is findMarkets, with the account brought up to now.
func (c *Client) prepare(ctx context.Context, symbols ...string) ([]*bridle.Market, error) {
	markets, err := c.findMarkets(ctx, symbols...)
	if err != nil {
		return nil, err
	}
	return markets, c.source.refresh(ctx, c, markets, false)
}

// prepareRequest is prepare for a request that must first reach the market.
func (c *Client) prepareRequest(ctx context.Context, symbols []string) ([]*bridle.Market, error) {
	markets, err := c.findMarkets(ctx, symbols...)
	if err == nil {
		err = c.source.applyLatency(ctx, c.latency)
	}
	if err != nil {
		return nil, err
	}
	return markets, c.source.refresh(ctx, c, markets, true)
}

// updateCurrent runs f on the account as it is now.
func (c *Client) updateCurrent(ctx context.Context, f func(*matching.Engine) error) error {
	if _, err := c.prepare(ctx); err != nil {
		return err
	}
	return c.updateAndFlush(f)
}

// updateLedger runs f on one market's ledger as it is now.
func (c *Client) updateLedger(ctx context.Context, symbol string, f func(*matching.Engine, *matching.Ledger) error) error {
	markets, err := c.findMarkets(ctx, symbol)
	if err != nil {
		return err
	}
	return c.updateCurrent(ctx, func(e *matching.Engine) error { return f(e, e.Ledger(markets[0])) })
}

// Info implements [bridle.Venue].
func (c *Client) Info() bridle.VenueInfo { return c.info }

// Now returns the time on the clock of the account's prices.
func (c *Client) Now() time.Time {
	if c.source == nil {
		return time.Time{}
	}
	return c.source.now()
}

// Markets implements [bridle.MarketData], with the account's own taker fee.
func (c *Client) Markets(ctx context.Context) ([]bridle.Market, error) {
	if err := cmp.Or(c.checkUsable(), ctx.Err()); err != nil {
		return nil, err
	}
	known, err := c.source.catalog(ctx, true)
	if err != nil {
		return nil, err
	}
	markets, now := known.markets(), c.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	fee := c.engine.TakerFeeRate(now)
	for i := range markets {
		markets[i].TakerFee = fee
	}
	return markets, nil
}

// Book returns the market's book less the liquidity that the account has taken.
// The account's own orders are not in it.
func (c *Client) Book(ctx context.Context, symbol string) (book bridle.Book, err error) {
	markets, err := c.prepare(ctx, symbol)
	if err != nil {
		return book, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	book = c.engine.Ledger(markets[0]).Book()
	if book.Time.IsZero() {
		return bridle.Book{}, noPriceError(book.Symbol)
	}
	return book, nil
}

func noPriceError(symbol string) error { return fmt.Errorf("paper: %s has no price yet", symbol) }

// Candles returns the candles of the account's prices.
func (c *Client) Candles(ctx context.Context, symbol string, interval time.Duration, from, to time.Time) ([]bridle.Candle, error) {
	if err := c.checkUsable(); err != nil {
		return nil, err
	}
	return c.prices.Candles(ctx, symbol, interval, from, to)
}
