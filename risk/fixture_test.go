package risk_test

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/paper"
	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/risk/sqlstore"
)

// A mode is one of the ways in which a gate runs.
type mode string

const (
	memoryMode mode = "memory" // reconciliation inside each step, and no store
	sqliteMode mode = "sqlite" // the same with a SQLite store and a log file
	liveMode   mode = "live"   // reconciliation on goroutines, a store, and a venue that may lose events
)

var (
	storeModes   = []mode{sqliteMode, liveMode}
	steppedModes = []mode{memoryMode, sqliteMode}
	liveModeOnly = []mode{liveMode}

	noon     = time.Date(2026, time.January, 5, 12, 0, 0, 0, time.UTC)
	midnight = noon.Add(12 * time.Hour)
)

// protectionDeadline is how long a position may be without a stop.
const protectionDeadline = 10 * time.Second

// scenario says how a fixture differs from the default: $10,000 at noon, no fees, ETH
// at 2000, SOL at 100 and BTC at 100,000, a $5,000 position cap and a $500 daily
// loss limit, in every mode.
type scenario struct {
	risk.Config
	paper   paper.Config
	markets []bridle.Market
	start   time.Time
	modes   []mode
	// fees enables the exchange's fees, and lossy makes a stepped venue report that it can lose events.
	fees, lossy bool
	// beforeOpen runs before the gate opens.
	beforeOpen func(*fixture)
}

func withLimits(l risk.Limits) scenario { return scenario{Config: risk.Config{Limits: l}} }

func (s scenario) inModes(modes []mode) scenario {
	s.modes = modes
	return s
}

type fixture struct {
	*require.Assertions
	t    *testing.T
	ctx  context.Context
	mode mode

	market  *paper.Manual
	account *paper.Client
	venue   *faultyVenue
	store   *faultyStore
	log     *faultyLog
	config  risk.Config
	gate    *risk.Manager
	events  <-chan risk.Event
}

// runScenario runs test on a new fixture in each of the scenario's modes.
func runScenario(t *testing.T, s scenario, test func(f *fixture)) {
	t.Helper()
	if s.modes == nil {
		s.modes = []mode{memoryMode, sqliteMode, liveMode}
	}
	for _, m := range s.modes {
		t.Run(string(m), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { test(newFixture(t, m, s)) })
		})
	}
}

func newFixture(t *testing.T, m mode, s scenario) *fixture {
	f := &fixture{Assertions: require.New(t), t: t, ctx: t.Context(), mode: m, config: s.Config}
	market := paper.ManualConfig{Markets: s.markets, Start: cmp.Or(s.start, noon)}
	if m == liveMode {
		time.Sleep(time.Until(market.Start))
		market.Clock = time.Now
	}
	f.market = paper.NewManual(market)
	f.market.SetPrice("ETH", n(2000))
	f.market.SetPrice("SOL", n(100))
	f.market.SetPrice("BTC", n(100_000))
	if !s.fees {
		s.paper.TakerFee, s.paper.MakerFee = n(0), n(0)
	}
	f.account = paper.New(f.market, s.paper)
	t.Cleanup(func() { _ = f.account.Close() })
	f.venue = &faultyVenue{Client: f.account, live: m == liveMode, lossy: s.lossy}
	f.log = &faultyLog{Log: decisionlog.NewMemory(0)}

	c := &f.config
	c.Limits, c.Log, c.Logger = withRequiredLimits(c.Limits), f.log, slog.New(slog.DiscardHandler)
	if m != memoryMode {
		f.store = &faultyStore{Store: risk.NewMemoryStore()}
		c.Store = f.store
	}
	if m == sqliteMode {
		f.useFiles(t.TempDir())
	}
	if len(s.paper.Pools) > 0 {
		c.Swaps = f.venue
	}
	if s.beforeOpen != nil {
		s.beforeOpen(f)
	}
	f.openGate()
	return f
}

func (f *fixture) useFiles(directory string) {
	store, err := sqlstore.Open(f.ctx, filepath.Join(directory, "store.db"))
	f.NoError(err)
	log, err := decisionlog.Open(filepath.Join(directory, "log.jsonl"))
	f.NoError(err)
	f.t.Cleanup(func() { f.NoError(errors.Join(store.Close(), log.Close())) })
	f.store.Store, f.log.Log = store, log
}

// withRequiredLimits fills in the limits that have no default.
func withRequiredLimits(l risk.Limits) risk.Limits {
	if l.Symbols == nil {
		l.Symbols = []string{"BTC", "ETH", "SOL"}
	}
	if !bridle.IsSet(l.MaxPositionOfEquity) {
		l.MaxPosition = cmp.Or(l.MaxPosition, n(5000))
	}
	if !bridle.IsSet(l.MaxDailyLossOfEquity) {
		l.MaxDailyLoss = cmp.Or(l.MaxDailyLoss, n(500))
	}
	return l
}

func (f *fixture) openGate() {
	f.t.Helper()
	gate, err := risk.Open(f.ctx, f.venue, f.config)
	f.NoError(err)
	f.t.Cleanup(func() { _ = gate.Close() })
	f.gate, f.events = gate, gate.Events(f.ctx)
	synctest.Wait()
}

// restart closes the gate, runs duringDowntime, and opens a new gate.
func (f *fixture) restart(duringDowntime func()) {
	f.t.Helper()
	_ = f.gate.Close()
	if duringDowntime != nil {
		duringDowntime()
	}
	f.openGate()
}

// crash is a restart before which the gate can save nothing more.
func (f *fixture) crash(duringDowntime func()) {
	f.t.Helper()
	f.store.failing.Store(true)
	f.log.failing.Store(true)
	f.restart(func() {
		f.store.failing.Store(false)
		f.log.failing.Store(false)
		if duringDowntime != nil {
			duringDowntime()
		}
	})
}

// openPeer opens a second gate on the account, the store and the log, with faults of its own.
func (f *fixture) openPeer() *fixture {
	other := *f
	other.venue = &faultyVenue{Client: f.account, live: f.venue.live, lossy: f.venue.lossy}
	other.store = &faultyStore{Store: f.store.Store}
	other.config.Store = other.store
	other.openGate()
	return &other
}

// wait advances the clock by d at constant prices.
func (f *fixture) wait(d time.Duration) {
	if f.mode == liveMode {
		time.Sleep(d)
		synctest.Wait()
		return
	}
	step := max(time.Second, d/20)
	for ; d > step; d -= step {
		f.market.Advance(step)
	}
	f.market.Advance(d)
}

func (f *fixture) setPrice(symbol string, price float64) {
	f.market.SetPrice(symbol, n(price))
	synctest.Wait()
}

// setTopOfBook sets the mark to price and has an order on side trade at exactly that, for up to size.
func (f *fixture) setTopOfBook(symbol string, side bridle.Side, price, size float64) {
	near := []bridle.Level{{Price: n(price), Size: n(size)}}
	far := []bridle.Level{{Price: n(price).Sub(side.Signed(n(0.1))), Size: n(1e6)}}
	book := bridle.Book{Symbol: symbol, Bids: far, Asks: near}
	if side == bridle.Sell {
		book.Bids, book.Asks = near, far
	}
	f.market.SetMarket(book, n(price))
	synctest.Wait()
}

// enter fills o at exactly its price, and leaves the market there.
func (f *fixture) enter(o bridle.Order) risk.Result {
	f.t.Helper()
	f.setTopOfBook(o.Symbol, o.Side, o.Price.InexactFloat64(), 1e6)
	result := f.place(o)
	f.Equal(bridle.Filled, result.Status)
	f.setPrice(o.Symbol, o.Price.InexactFloat64())
	return result
}

// enterPartially is enter for an immediate order of which only size fills.
func (f *fixture) enterPartially(size float64, o bridle.Order) {
	f.t.Helper()
	f.setTopOfBook(o.Symbol, o.Side, o.Price.InexactFloat64(), size)
	o.TimeInForce = bridle.Immediate
	f.place(o)
	f.setPrice(o.Symbol, o.Price.InexactFloat64())
}

// closeAt closes a position at exactly price.
func (f *fixture) closeAt(symbol string, price float64) {
	f.t.Helper()
	position := f.gate.Position(symbol)
	f.setTopOfBook(symbol, position.Side().Opposite(), price, 1e6)
	_, err := f.gate.ClosePosition(f.ctx, symbol, "done")
	f.NoError(err)
	f.setPrice(symbol, price)
}

func (f *fixture) place(o bridle.Order) risk.Result {
	f.t.Helper()
	result, err := f.gate.Place(f.ctx, o)
	f.NoError(err)
	synctest.Wait()
	return result
}

// requireAdmitted checks that o would be admitted.
func (f *fixture) requireAdmitted(o bridle.Order) risk.Result {
	f.t.Helper()
	result, err := f.gate.Preview(f.ctx, o)
	f.NoError(err)
	return result
}

// requireRefused checks that o is refused with code, in a preview too, and that this is logged and nothing is sent.
func (f *fixture) requireRefused(code bridle.Code, o bridle.Order) bridle.Refusal {
	f.t.Helper()
	_, err := f.gate.Preview(f.ctx, o)
	f.ErrorIs(err, code, "preview")
	before := len(f.venue.sentActions())
	_, err = f.gate.Place(f.ctx, o)
	refusal := f.requireRefusal(code, err)
	for _, a := range f.venue.sentActions()[before:] {
		f.True(a.Tickets[0].ReduceOnly, "a refused order was sent")
	}
	f.Equal(decisionlog.Risk{Code: code, Detail: refusal.Reason}, *f.lastRecord(decisionlog.PlaceOrder).Risk)
	return refusal
}

func (f *fixture) requireRefusal(code bridle.Code, err error) bridle.Refusal {
	f.t.Helper()
	var refusal *bridle.Refusal
	f.ErrorAs(err, &refusal)
	f.Equal(code, refusal.Code, refusal.Reason)
	return *refusal
}

func (f *fixture) setStop(symbol string, trigger float64) risk.StopResult {
	f.t.Helper()
	result, err := f.gate.SetStop(f.ctx, symbol, n(trigger), "moving the stop")
	f.NoError(err)
	synctest.Wait()
	return result
}

// sendExternalTicket sends a ticket to the account without the gate.
func (f *fixture) sendExternalTicket(t bridle.Ticket) bridle.OrderState {
	f.t.Helper()
	states, err := f.account.Send(f.ctx, bridle.Action{Tickets: []bridle.Ticket{t}})
	f.NoError(err)
	f.Nil(states[0].Rejection)
	f.wait(0)
	return states[0]
}

// tradeExternally trades a signed size at exactly price, without the gate.
func (f *fixture) tradeExternally(symbol string, size, price float64) {
	f.t.Helper()
	side := bridle.Buy
	if size < 0 {
		side = bridle.Sell
	}
	f.setTopOfBook(symbol, side, price, 1e6)
	f.sendExternalTicket(bridle.Ticket{Symbol: symbol, Side: side, Size: n(size).Abs(), Price: n(price), TimeInForce: bridle.Immediate})
	f.setPrice(symbol, price)
}

// cancelStopsExternally cancels a symbol's stops without the gate.
func (f *fixture) cancelStopsExternally(symbol string) {
	f.t.Helper()
	_, err := f.account.Cancel(f.ctx, f.openOrders(symbol, bridle.StopLoss))
	f.NoError(err)
}

// venueSnapshot returns the account's state at the venue, bypassing the gate.
func (f *fixture) venueSnapshot() bridle.Snapshot {
	f.t.Helper()
	snap, err := f.account.Snapshot(f.ctx, time.Time{})
	f.NoError(err)
	return snap
}

// requirePosition checks the venue's signed position, and its armed stops as "size@trigger".
func (f *fixture) requirePosition(symbol string, size float64, stops ...string) {
	f.t.Helper()
	var positionSize decimal.Decimal
	for _, p := range f.venueSnapshot().Positions {
		if p.Symbol == symbol {
			positionSize = p.Size
		}
	}
	f.requireDecimal(size, positionSize, "the position in "+symbol)
	f.ElementsMatch(stops, f.orderLevels(symbol, bridle.StopLoss), "the stops in "+symbol)
}

func (f *fixture) openOrders(symbol string, kind bridle.Kind) []bridle.OrderState {
	return slices.DeleteFunc(f.venueSnapshot().Orders, func(o bridle.OrderState) bool {
		return o.Symbol != symbol || o.Kind != kind || o.Status != bridle.Open
	})
}

// orderLevels lists the venue's open orders of a kind as "size@price".
func (f *fixture) orderLevels(symbol string, kind bridle.Kind) (levels []string) {
	for _, o := range f.openOrders(symbol, kind) {
		size := o.Size.Sub(o.Filled).String()
		if o.WholePosition {
			size = "all"
		}
		price := o.Trigger
		if kind == bridle.LimitOrder {
			price = o.Price
		}
		levels = append(levels, size+"@"+price.String())
	}
	return levels
}

func (f *fixture) requireRestingOrders(symbol string, expected ...string) {
	f.t.Helper()
	f.ElementsMatch(expected, f.orderLevels(symbol, bridle.LimitOrder), "the resting orders in "+symbol)
}

func (f *fixture) logRecords(tool string) (records []decisionlog.Record) {
	f.t.Helper()
	for record, err := range f.log.Records(f.ctx, decisionlog.Filter{Tool: tool}) {
		f.NoError(err)
		records = append(records, record)
	}
	return records
}

func (f *fixture) lastRecord(tool string) decisionlog.Record {
	f.t.Helper()
	records := f.logRecords(tool)
	f.NotEmpty(records, "no %s record", tool)
	return records[len(records)-1]
}

// drainEvents returns the events of a kind, and drops the others that were waiting.
func (f *fixture) drainEvents(kind risk.EventKind) (events []risk.Event) {
	for len(f.events) > 0 {
		if e := <-f.events; e.Kind == kind {
			events = append(events, e)
		}
	}
	return events
}

func (f *fixture) requireDecimal(expected float64, actual decimal.Decimal, description ...any) {
	f.t.Helper()
	f.Equal(n(expected).String(), actual.String(), description...)
}

func n(v float64) decimal.Decimal { return bridle.Num(v) }

// buy returns an order. A price or a stop of 0 is left out.
func buy(symbol string, size, price, stop float64) bridle.Order {
	o := bridle.Order{Symbol: symbol, Side: bridle.Buy, Size: n(size), Reason: "a test"}
	if price != 0 {
		o.Price = n(price)
	}
	if stop != 0 {
		o.Stop = n(stop)
	}
	return o
}

func sell(symbol string, size, price, stop float64) bridle.Order {
	return with(buy(symbol, size, price, stop), func(o *bridle.Order) { o.Side = bridle.Sell })
}

func with(o bridle.Order, change func(*bridle.Order)) bridle.Order {
	change(&o)
	return o
}

func withClientID(id string, o bridle.Order) bridle.Order {
	o.ClientID = id
	return o
}

func withNotional(usd decimal.Decimal, o bridle.Order) bridle.Order {
	o.Size, o.SizeUSD = decimal.Decimal{}, usd
	return o
}

func reduceOnly(o bridle.Order) bridle.Order {
	o.ReduceOnly = true
	return o
}

func withCrossLeverage(multiple int, o bridle.Order) bridle.Order {
	o.Leverage = multiple
	return o
}

func withIsolatedLeverage(multiple int, o bridle.Order) bridle.Order {
	o.Leverage, o.Isolated = multiple, true
	return o
}

// smallEntry is an entry that passes wherever entries are allowed at all.
var smallEntry = buy("SOL", 1, 99, 98)

var bothSides = []bridle.Side{bridle.Buy, bridle.Sell}

// signed returns amount, negated for a short.
func signed(side bridle.Side, amount float64) float64 { return side.Signed(n(amount)).InexactFloat64() }

// errorOf discards a call's result.
func errorOf[T any](_ T, err error) error { return err }

// newEntry returns an ETH entry on side at 2000, with its stop at stopDistance.
func newEntry(side bridle.Side, size, stopDistance float64) bridle.Order {
	return with(buy("ETH", size, 2000, 2000-signed(side, stopDistance)), func(o *bridle.Order) { o.Side = side })
}

// runBothSides runs test for a long and for a short.
func runBothSides(t *testing.T, s scenario, test func(f *fixture, side bridle.Side)) {
	t.Helper()
	for _, side := range bothSides {
		t.Run(string(side), func(t *testing.T) { runScenario(t, s, func(f *fixture) { test(f, side) }) })
	}
}

// venuePositionSize returns the signed position in symbol at the venue.
func (f *fixture) venuePositionSize(symbol string) float64 {
	for _, position := range f.venueSnapshot().Positions {
		if position.Symbol == symbol {
			return position.Size.InexactFloat64()
		}
	}
	return 0
}

// venueEquity returns the account's value at the venue, spot tokens included.
func (f *fixture) venueEquity() float64 {
	holdings, err := f.account.Holdings(f.ctx)
	f.NoError(err)
	equity := f.venueSnapshot().Equity
	for _, holding := range holdings {
		equity = equity.Add(holding.Size.Mul(holding.Price))
	}
	return equity.InexactFloat64()
}
