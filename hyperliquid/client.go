package hyperliquid

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ethereum/go-ethereum/common"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/hyperliquid/internal/ratelimit"
	"github.com/bridle-go/bridle/hyperliquid/internal/socket"
	"github.com/bridle-go/bridle/hyperliquid/internal/wire"
)

// BuilderNotApproved is the cause of a [bridle.Rejection] of an order whose
// builder fee the account does not allow, or no longer.
const BuilderNotApproved bridle.Cause = wire.BuilderNotApproved

// Errors for [errors.Is].
var (
	// ErrReadOnly comes from an action on a client without a Signer. It matches
	// [bridle.Unauthorized], as trying again cannot help.
	ErrReadOnly error = readOnlyError{}
	// ErrNoAccount comes from a read of the account on a client without one.
	ErrNoAccount = errors.New("the client has no account: Config.Account is not set")
	// ErrUnknownMarket means that the exchange lists no such symbol, dex or token.
	ErrUnknownMarket error = bridle.UnknownMarket
	// ErrClosed comes from a call that needs the exchange, after [Client.Close].
	ErrClosed = errors.New("the client is closed")
)

type readOnlyError struct{}

func (readOnlyError) Error() string { return "the client is read-only: Config.Signer is not set" }

func (readOnlyError) Unwrap() error { return bridle.Unauthorized }

// Client is an account at Hyperliquid, or just its markets. It is safe for
// concurrent use. Cancelling the context of an action that is on its way does not
// stop the action: the error then matches [bridle.ErrOutcomeUnknown]. Make one with
// [Open].
type Client struct {
	cfg     Config
	account string         // in lower case, or empty
	vault   common.Address // the account, if it is a sub-account or a vault
	builder *builderCode
	// builderRevoked spares exits a first attempt that is sure to fail.
	builderRevoked atomic.Bool

	lifetime context.Context // ends with Close
	close    context.CancelFunc

	http           *http.Client
	info, exchange *http.Request
	clock          clock
	limiter        *ratelimit.Limiter
	leaveLimiter   func()
	budget         ratelimit.Budget
	approval       approval
	nonces         *nonceGenerator // nil without a Signer
	lane           atomic.Int64

	catalog      catalog
	settings     atomic.Pointer[accountSettings]
	funding      fundingCache
	fillCache    fillCache
	orderDetails *detailCache
	// lastEquity is the whole USD in the latest snapshot.
	lastEquity atomic.Int64

	// streams is the socket of the Stream methods. Each Watch has its own.
	streams                   *socket.Socket
	watchers                  sync.Map // of *watcher
	pingInterval, pongTimeout time.Duration
}

var (
	_ bridle.Venue             = (*Client)(nil)
	_ bridle.SwapVenue         = (*Client)(nil)
	_ bridle.CollateralSpender = (*Client)(nil)
	_ bridle.HealthReader      = (*Client)(nil)
	_ bridle.LaneSetter        = (*Client)(nil)
)

// Open checks the set-up against the exchange and loads its markets. It sends
// no action. The context bounds only the opening.
func Open(ctx context.Context, cfg Config) (*Client, error) {
	c, err := newClient(cfg)
	if err != nil {
		return nil, fmt.Errorf("hyperliquid: %w", err)
	}
	if err := c.initialize(ctx); err != nil {
		_ = c.Close()
		return nil, err
	}
	return c, nil
}

func newClient(cfg Config) (*Client, error) {
	cfg, err := cfg.withDefaults()
	if err != nil {
		return nil, err
	}
	c := &Client{
		cfg: cfg, http: newHTTPClient(cfg.HTTPClient),
		pingInterval: pingInterval, pongTimeout: pongTimeout,
	}
	if c.info, err = newEndpoint(cfg.BaseURL + "/info"); err != nil {
		return nil, err
	}
	// Lets net/http repeat a read that met a stale connection. The key is not sent.
	c.info.Header["Idempotency-Key"] = nil
	if c.exchange, err = newEndpoint(cfg.BaseURL + "/exchange"); err != nil {
		return nil, err
	}
	if cfg.Account != "" {
		if c.account, err = normalizeAddress(cfg.Account); err != nil {
			return nil, fmt.Errorf("Config.Account: %w", err)
		}
	}
	if c.builder, err = cfg.Builder.toWireFormat(); err != nil {
		return nil, err
	}
	c.cfg.Dexes = []string{mainDex}
	for _, dex := range cfg.Dexes {
		if dex = strings.ToLower(strings.TrimSpace(dex)); !slices.Contains(c.cfg.Dexes, dex) {
			c.cfg.Dexes = append(c.cfg.Dexes, dex)
		}
	}
	c.nonces = sharedNonceGenerator(&cfg)
	c.lane.Store(noLane)
	c.orderDetails = newDetailCache()
	c.clock.start = time.Now()
	c.limiter, c.leaveLimiter = ratelimit.Join(cfg.BaseURL, cfg.WeightLimit, c.account != "")
	c.settings.Store(&defaultSettings)
	c.catalog.listings, c.catalog.used = map[string]*listing{}, map[string]time.Time{}
	c.catalog.known.Store(new(map[string]*asset))
	c.lifetime, c.close = context.WithCancel(context.Background())
	c.streams = c.newSocket(nil, nil)
	return c, nil
}

// Close ends every stream and watch. Orders and positions stay as they are, and
// requests that are on their way finish. The error is always nil.
func (c *Client) Close() error {
	c.close()
	c.leaveLimiter()
	if c.cfg.HTTPClient == nil {
		c.http.CloseIdleConnections()
	}
	return nil
}

// Info names the venue, the network and the account's address in lower case.
func (c *Client) Info() bridle.VenueInfo {
	return bridle.VenueInfo{Name: chain, Network: string(c.cfg.Network), Account: c.account, Live: true, Limits: venueLimits}
}

// venueLimits gives snapshots 630 and lookups 240 of the weight of 1,200 a minute.
var venueLimits = bridle.VenueLimits{
	MaxOpenOrders:  1000,
	MaxCancelBatch: 5000,
	Snapshots:      bridle.RequestRate{Interval: 4 * time.Second, Burst: 4},
	Lookups:        bridle.RequestRate{Interval: time.Second, Burst: 50},
}

// String names the network and the account. It keeps fmt out of the Signer.
func (c *Client) String() string {
	return strings.TrimSpace(chain + " " + string(c.cfg.Network) + " " + c.account)
}

// GoString is [Client.String].
func (c *Client) GoString() string { return c.String() }

// sleep waits for d, or returns why it could not.
func (c *Client) sleep(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-c.lifetime.Done():
		return ErrClosed
	}
}
