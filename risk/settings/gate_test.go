package settings_test

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/paper"
	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/risk/sqlstore"
)

var weth = bridle.Token{Symbol: "WETH", Chain: "base", Address: "0x4200000000000000000000000000000000000006"}

// fixture is a real gate, composed from settings, over a paper account and a SQLite store.
type fixture struct {
	*risk.Manager
	t      *testing.T
	prices *paper.Manual
	venue  *paper.Client
	log    *decisionlog.Memory
	// members is the inside of the safety section.
	members string
	path    string
	store   *sqlstore.Store
}

// newFixture starts with ETH at 2,000, on the perpetual market and in a pool, and BTC at 100,000.
func newFixture(t *testing.T, members string) *fixture {
	f := &fixture{t: t, prices: paper.NewManual(paper.ManualConfig{}), log: decisionlog.NewMemory(0), members: members, path: filepath.Join(t.TempDir(), "state.db")}
	f.prices.SetPrice("ETH", num(2000))
	f.prices.SetPrice("BTC", num(100_000))
	f.venue = paper.New(f.prices, paper.Config{})
	f.setPool(2000, 10_000_000)
	f.openGate()
	t.Cleanup(f.closeGate)
	return f
}

func (f *fixture) openGate() {
	config, err := safety(f.t, f.members).Apply(hostConfig())
	require.NoError(f.t, err)
	f.store, err = sqlstore.Open(f.t.Context(), f.path)
	require.NoError(f.t, err)
	config.Store, config.Log, config.Swaps = f.store, f.log, f.venue
	f.Manager, err = risk.Open(f.t.Context(), f.venue, config)
	require.NoError(f.t, err)
}

func (f *fixture) closeGate() {
	if f.Manager != nil {
		require.NoError(f.t, f.Close())
		require.NoError(f.t, f.store.Close())
		f.Manager = nil
	}
}

func (f *fixture) restart() {
	f.closeGate()
	f.openGate()
}

// movePrice takes ETH through prices, a minute apart.
func (f *fixture) movePrice(prices ...float64) {
	for _, price := range prices {
		f.prices.Advance(time.Minute)
		f.prices.SetPrice("ETH", num(price))
	}
}

// setPool gives the WETH pool a price and a depth in USD, a minute from now.
func (f *fixture) setPool(price, usd float64) {
	require.NoError(f.t, f.venue.SetPool(paper.Pool{Token: weth, Tokens: num(usd).Div(num(price)), USD: num(usd)}))
	f.prices.Advance(time.Minute)
}

// tryPlace sends an order, by default to buy ETH.
func (f *fixture) tryPlace(o bridle.Order) (risk.Result, error) {
	if o.Symbol == "" {
		o.Symbol = "ETH"
	}
	if o.Side == "" {
		o.Side = bridle.Buy
	}
	o.Reason = "a test"
	return f.Place(f.t.Context(), o)
}

func (f *fixture) place(o bridle.Order) risk.Result {
	f.t.Helper()
	r, err := f.tryPlace(o)
	require.NoError(f.t, err)
	return r
}

func (f *fixture) requireRefused(code bridle.Code, o bridle.Order) bridle.Refusal {
	f.t.Helper()
	_, err := f.tryPlace(o)
	require.ErrorIs(f.t, err, code)
	var refusal *bridle.Refusal
	require.ErrorAs(f.t, err, &refusal)
	return *refusal
}

// swap buys so many dollars of WETH. Zero names no size.
func (f *fixture) swap(side bridle.Side, usd float64) (risk.SwapResult, error) {
	s := bridle.Swap{Token: bridle.Token{Symbol: "eth", Chain: "8453"}, Side: side, All: side == bridle.Sell && usd == 0, Reason: "a test"}
	if usd > 0 {
		s.SizeUSD = num(usd)
	}
	return f.Swap(f.t.Context(), s)
}

// requireVenueState is what the venue says: the positions' sizes, their stops' triggers and the spot holdings.
func (f *fixture) requireVenueState() (positions, stops, holdings []string) {
	snapshot, err := f.venue.Snapshot(f.t.Context(), f.venue.Now())
	require.NoError(f.t, err)
	for _, p := range snapshot.Positions {
		positions = append(positions, p.Size.String())
	}
	for _, o := range snapshot.Orders {
		if o.Kind == bridle.StopLoss {
			stops = append(stops, o.Trigger.String())
		}
	}
	spot, err := f.venue.Holdings(f.t.Context())
	require.NoError(f.t, err)
	for _, h := range spot {
		holdings = append(holdings, h.Token.Symbol)
	}
	return positions, stops, holdings
}

func (f *fixture) venuePositions() []string { p, _, _ := f.requireVenueState(); return p }
func (f *fixture) venueStops() []string     { _, s, _ := f.requireVenueState(); return s }
func (f *fixture) venueHoldings() []string  { _, _, h := f.requireVenueState(); return h }

func (f *fixture) logRecords(filter decisionlog.Filter) (all []decisionlog.Record) {
	for r, err := range f.log.Records(f.t.Context(), filter) {
		require.NoError(f.t, err)
		all = append(all, r)
	}
	return all
}

func (f *fixture) lastRecord() decisionlog.Record {
	return f.logRecords(decisionlog.Filter{NewestFirst: true})[0]
}
