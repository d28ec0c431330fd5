package hyperliquidtest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/ethereum/go-ethereum/common"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/paper"
	"github.com/bridle-go/bridle/signing"
)

// Config describes an exchange. The zero value is testnet, with the default
// markets, the real limits and one standard account of $10,000.
type Config struct {
	// Network is what signatures must be made for. Zero means testnet.
	Network signing.Network
	// Markets replaces [DefaultMarkets].
	Markets []Market
	// Account describes [Exchange.Account].
	Account AccountConfig
	// ClockSkew is how far the exchange's clock is ahead of the wall clock.
	ClockSkew time.Duration
	// WeightLimit is the weight allowed in any minute to all callers together,
	// who share one IP address. Zero means 1,200.
	WeightLimit int
	// NoRateLimits lifts WeightLimit, the accounts' request budgets and the limit
	// of ten sockets. Requests are still counted.
	NoRateLimits bool
	// Heartbeat is how often unchanged books, marks and account states are sent
	// again to their subscribers. Zero means half a second.
	Heartbeat time.Duration
	// Behavior selects between readings of the exchange that are unverified.
	Behavior Behavior
}

// Exchange is a fake Hyperliquid on loopback. It is safe for concurrent use. A
// method that changes a market returns after orders and triggers have been matched
// against it. A mistake in a call, such as an unknown symbol, changes nothing and is
// reported by [Exchange.Close], or fails the test given to [New]. Make one with
// [New], [NewWith] or [Start].
type Exchange struct {
	// URL is the base URL, to which /info, /exchange and /ws are added.
	URL     string
	Network signing.Network
	// Account is a funded account, and Signer is an API wallet approved for it.
	Account *Account
	Signer  *signing.Key

	config  Config
	server  *http.Server
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu sync.Mutex
	// now is the time at which mu was last taken, in whole milliseconds.
	now time.Time
	// lastStateTime is the time of the latest account state given out.
	lastStateTime time.Time
	// positions spares each subscription of one refresh its own read of the account.
	positions   map[*engine][]bridle.Position
	skew        time.Duration
	prices      *paper.Manual
	markets     []*market
	dexes       []string
	accounts    []*Account
	nonces      map[common.Address][]uint64
	lastID      int64
	faults      []*Fault
	streamFault StreamFault
	postOnly    bool
	historyLag  time.Duration
	settling    bool
	sockets     map[*socket]struct{}
	requests    []Request
	spent       []charge
	spentTotal  int
	usageErrors []error
	report      func(args ...any)
}

// TB is the part of [testing.TB] that [New] uses.
type TB interface {
	Helper()
	Error(args ...any)
	Fatal(args ...any)
	Cleanup(func())
}

// New starts an exchange with the zero [Config], and closes it when the test ends.
func New(t TB) *Exchange {
	t.Helper()
	return NewWith(t, Config{})
}

// NewWith is [New] with a configuration.
func NewWith(t TB, config Config) *Exchange {
	t.Helper()
	e, err := Start(config)
	if err != nil {
		t.Fatal(err)
		return nil
	}
	defer e.lock()()
	e.report = t.Error
	t.Cleanup(func() {
		if err := e.Close(); err != nil {
			t.Error(err)
		}
	})
	return e
}

// Start starts an exchange outside a test. Call [Exchange.Close] when done.
func Start(config Config) (*Exchange, error) {
	e := &Exchange{
		Network: cmp.Or(config.Network, signing.Testnet),
		config:  config,
		skew:    config.ClockSkew,
		nonces:  map[common.Address][]uint64{},
		sockets: map[*socket]struct{}{},
		lastID:  41_000_000_000, // real ids need more than 32 bits
	}
	defer e.lock()()
	if err := e.open(); err != nil {
		return nil, fmt.Errorf("hyperliquidtest: %w", err)
	}
	return e, nil
}

func (e *Exchange) open() (err error) {
	if e.config.Heartbeat < 0 || e.config.WeightLimit < 0 {
		return errors.New("neither Heartbeat nor WeightLimit may be negative")
	}
	if err := errors.Join(e.Network.Validate(), e.listMarkets(e.config.Markets)); err != nil {
		return err
	}
	if e.Account, err = e.newAccount(e.config.Account); err != nil {
		return err
	}
	e.Signer = e.Account.Signer
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	e.URL = "http://" + listener.Addr().String()
	e.ctx, e.cancel = context.WithCancel(context.Background())
	e.server = &http.Server{Handler: e.routes(), ReadHeaderTimeout: time.Minute}
	e.running.Go(func() { _ = e.server.Serve(listener) })
	e.running.Go(func() {
		for e.sleep(cmp.Or(e.config.Heartbeat, 500*time.Millisecond)) {
			e.runHeartbeat()
		}
	})
	return nil
}

// Close stops the exchange and drops its connections. It returns the mistakes made
// in calls to an exchange from [Start]. It may be called more than once.
func (e *Exchange) Close() error {
	unlock := e.lock()
	e.cancel()
	e.report = nil
	usageErrors := errors.Join(e.usageErrors...)
	unlock()
	err := e.server.Close()
	e.running.Wait()
	if errors.Is(err, net.ErrClosed) {
		err = nil
	}
	return errors.Join(usageErrors, err)
}

// Now returns the time on the exchange's clock.
func (e *Exchange) Now() time.Time {
	defer e.lock()()
	return e.now
}

// Advance moves the exchange's clock forward by d, from where it runs on. Actions
// and API wallets expire, and scheduled cancels fire. A client's clock stays behind.
func (e *Exchange) Advance(d time.Duration) {
	unlock := e.lock()
	if d < 0 {
		e.reportUsageError("Advance: the clock cannot go back; use Config.ClockSkew")
	} else {
		e.skew += d
	}
	unlock()
	e.runHeartbeat()
}

func (e *Exchange) lock() (unlock func()) {
	e.mu.Lock()
	e.readClock()
	return e.mu.Unlock
}

func (e *Exchange) readClock() {
	if now := time.UnixMilli(time.Now().Add(e.skew).UnixMilli()).UTC(); now.After(e.now) {
		e.now = now
	}
}

// newBlock comes before any change to an account. An account state stamped T
// reflects every fill up to T, so once one is out, changes wait for T+1.
func (e *Exchange) newBlock() {
	for !e.now.After(e.lastStateTime) {
		time.Sleep(200 * time.Microsecond)
		e.readClock()
	}
	if behind := e.now.Sub(e.prices.Now()); behind > 0 {
		e.prices.Stall(behind)
	}
}

// lockForUpdate is lock for a method that may change an account.
func (e *Exchange) lockForUpdate() (unlock func()) {
	unlock = e.lock()
	e.newBlock()
	return unlock
}

func (e *Exchange) runHeartbeat() {
	defer e.lockForUpdate()()
	for _, a := range e.accounts {
		a.runScheduledCancel()
	}
	e.refresh(func(s *subscription) bool { return feeds[s.Type].periodic })
}

func (e *Exchange) nextID() int64 {
	e.lastID++
	return e.lastID
}

// reportUsageError reports a caller's mistake, or a failure of the matching engine.
func (e *Exchange) reportUsageError(format string, args ...any) {
	err := fmt.Errorf("hyperliquidtest: "+format, args...)
	if e.report != nil {
		e.report(err)
	} else {
		e.usageErrors = append(e.usageErrors, err)
	}
}

func sleep(ctx context.Context, d time.Duration) bool {
	if d > 0 {
		timer := time.NewTimer(d)
		defer timer.Stop()
		select {
		case <-timer.C:
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}
