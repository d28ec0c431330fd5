//go:build unix

package crashtest

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/hyperliquid/hyperliquidtest"
	"github.com/bridle-go/bridle/internal/pgtest"
	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/risk/sqlstore"
)

const (
	// protectionTimeout is the time within which the gate restores stop coverage.
	protectionTimeout = 10 * time.Second
	// settleTimeout bounds every other wait, with a margin for a busy machine.
	settleTimeout = 40 * time.Second
	// shortExpiry is for tests that wait for an action to expire.
	shortExpiry = 3 * time.Second
	// leaseDuration is how long a dead gate keeps its lease.
	leaseDuration = 6 * time.Second
)

// Entries of $100 in ETH, whose price is 2,000.
var (
	restingEntry   = Order{Symbol: "ETH", Side: bridle.Buy, Size: 0.0625, Price: 1600, Stop: 1440}
	immediateEntry = Order{Symbol: "ETH", Side: bridle.Buy, Size: 0.05, Stop: 1800}
)

func (o Order) withID(format string, args ...any) Order {
	o.ID = fmt.Sprintf(format, args...)
	return o
}

func newSQLitePath(tb testing.TB) string { return filepath.Join(tb.TempDir(), "store.db") }

var stores = []struct {
	name string
	make func(testing.TB) string
}{{"sqlite", newSQLitePath}, {"postgres", pgtest.URL}}

func runOnBothStores(t *testing.T, test func(t *testing.T, a *account)) {
	t.Helper()
	for _, store := range stores {
		t.Run(store.name, func(t *testing.T) { test(t, newAccount(t, store.make(t))) })
	}
}

// account is one account at an exchange of its own. Its bots share a store, a log and an API wallet.
type account struct {
	*hyperliquidtest.Account
	t        *testing.T
	exchange *hyperliquidtest.Exchange
	setup    Setup
}

// waitUntilPastMidnight waits if midnight is near, since it would end the day's halts and spend during a test.
func waitUntilPastMidnight() {
	if left := time.Until(time.Now().Truncate(24 * time.Hour).Add(24 * time.Hour)); left < 90*time.Second {
		time.Sleep(left)
	}
}

func newAccount(t *testing.T, store string) *account {
	t.Helper()
	waitUntilPastMidnight()
	exchange := hyperliquidtest.NewWith(t, hyperliquidtest.Config{NoRateLimits: true, Account: hyperliquidtest.AccountConfig{Balance: bridle.USD(100_000)}})
	return &account{exchange.Account, t, exchange, newSetup(t, exchange, store, "ETH", "SOL")}
}

func newSetup(tb testing.TB, exchange *hyperliquidtest.Exchange, store string, symbols ...string) Setup {
	return Setup{
		URL: exchange.URL, Account: exchange.Account.Address.Hex(), Key: exchange.Account.SignerHex,
		Store: store, Log: filepath.Join(tb.TempDir(), "decisions.jsonl"), Symbols: symbols,
	}
}

func (a *account) startBot() *bot {
	a.t.Helper()
	b := spawnBot(a.t)
	b.mustCall("Open", a.setup)
	return b
}

// startBots starts bots that create and join the store concurrently.
func (a *account) startBots() (f botGroup) {
	a.t.Helper()
	for range botCount {
		f = append(f, spawnBot(a.t))
	}
	f.runConcurrently(func(_ int, b *bot) { assert.Empty(a.t, b.call("Open", a.setup).Error) })
	require.False(a.t, a.t.Failed(), "not every bot opened")
	return f
}

// openStore opens the store as an owner with no gate would.
func (a *account) openStore() *sqlstore.Store {
	a.t.Helper()
	store, err := sqlstore.Open(a.t.Context(), a.setup.Store)
	require.NoError(a.t, err)
	a.t.Cleanup(func() { _ = store.Close() })
	return store
}

// waitUntil polls check until it returns nil, and fails the test with its last error after timeout.
func (a *account) waitUntil(timeout time.Duration, check func() error) {
	a.t.Helper()
	deadline := time.Now().Add(timeout)
	for interval := 5 * time.Millisecond; ; interval = min(2*interval, 100*time.Millisecond) {
		expired := time.Now().After(deadline)
		err := check()
		if err == nil {
			return
		}
		if expired {
			require.NoError(a.t, err, "after %s", timeout)
		}
		time.Sleep(interval)
	}
}

func errorUnless(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}

// filterEntries keeps the orders that can open a position, and that the exchange accepted.
func filterEntries(orders []bridle.OrderState) []bridle.OrderState {
	return slices.DeleteFunc(orders, func(o bridle.OrderState) bool { return o.ReduceOnly || o.Status == bridle.Rejected })
}

func (a *account) armedStops(symbol string) []bridle.OrderState {
	return slices.DeleteFunc(a.Orders(), func(o bridle.OrderState) bool {
		return o.Symbol != symbol || o.Kind != bridle.StopLoss || o.Status != bridle.Open
	})
}

// cancelStops cancels a position's stops directly at the exchange.
func (a *account) cancelStops(symbol string) {
	a.t.Helper()
	stops := a.armedStops(symbol)
	require.NotEmpty(a.t, stops)
	for _, o := range stops {
		a.Cancel(o.ID)
	}
}

// stopCoverage returns the size of the stops that would close p.
func (a *account) stopCoverage(p *bridle.Position) (size decimal.Decimal) {
	for _, o := range a.armedStops(p.Symbol) {
		if o.Side != p.Side() {
			size = size.Add(o.Size.Sub(o.Filled))
		}
	}
	return size
}

func (a *account) checkStopCoverage() error {
	for _, p := range a.Positions() {
		if coverage := a.stopCoverage(&p); coverage.LessThan(p.Size.Abs()) {
			return fmt.Errorf("the position of %s %s has stops for %s", p.Size, p.Symbol, coverage)
		}
	}
	return nil
}

func (a *account) checkFlat() error {
	positions, orders := a.Positions(), a.Orders()
	return errorUnless(len(positions)+len(orders) == 0, "left are positions %v and orders %v", positions, orders)
}

// checkReservations compares the store's reservations with the entries that rest at the exchange.
func (a *account) checkReservations(store risk.Store) error {
	stored, err := risk.Inspect(a.t.Context(), store)
	if err != nil {
		return err
	}
	var reserved, working []string
	for _, o := range stored.Holds {
		reserved = append(reserved, fmt.Sprint(o.Side, " ", o.Size, " ", o.Symbol))
	}
	for _, o := range filterEntries(a.Orders()) {
		working = append(working, fmt.Sprint(o.Side, " ", o.Size, " ", o.Symbol))
	}
	slices.Sort(reserved)
	slices.Sort(working)
	return errorUnless(slices.Equal(reserved, working), "the store reserves %q, and the exchange has %q", reserved, working)
}

func (a *account) readRecords(f decisionlog.Filter) (records []decisionlog.Record) {
	a.t.Helper()
	log, err := decisionlog.OpenReadOnly(a.setup.Log)
	require.NoError(a.t, err)
	defer log.Close()
	for r, err := range log.Records(context.Background(), f) {
		require.NoError(a.t, err)
		records = append(records, r)
	}
	return records
}

// checkFillsLoggedOnce compares, order by order, the size that the log reports with the size that traded.
func (a *account) checkFillsLoggedOnce() error {
	traded, logged, recordNames := map[int64]decimal.Decimal{}, map[int64]decimal.Decimal{}, map[int64][]string{}
	for _, f := range a.Fills() {
		traded[f.OrderID] = traded[f.OrderID].Add(f.Size)
	}
	for _, r := range a.readRecords(decisionlog.Filter{}) {
		if o := r.Outcome; o != nil && o.TotalSize.IsPositive() {
			logged[o.OrderID] = logged[o.OrderID].Add(o.TotalSize)
			recordNames[o.OrderID] = append(recordNames[o.OrderID], fmt.Sprint(r.Tool, " ", r.ID, " ", r.Time.Format("15:04:05.000")))
		}
	}
	for _, sizes := range []map[int64]decimal.Decimal{logged, traded} {
		for id := range sizes {
			if !logged[id].Equal(traded[id]) {
				return fmt.Errorf("order %d traded %s, and the log has %s in %q", id, traded[id], logged[id], recordNames[id])
			}
		}
	}
	return nil
}
