package risk_test

import (
	"context"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/internal/property"
	"github.com/bridle-go/bridle/paper"
	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/risk/sqlstore"
)

// tradeFixture is a gate that can be restarted on one paper account, store and log.
type tradeFixture struct {
	t       require.TestingT
	market  *paper.Manual
	account *paper.Client
	venue   bridle.Venue
	config  risk.Config
	gate    *risk.Manager
}

func newTradeFixture(t require.TestingT, store risk.Store) *tradeFixture {
	market := paper.NewManual(paper.ManualConfig{})
	market.SetPrice("ETH", bridle.USD(2000))
	market.SetFundingRate("ETH", bridle.Percent(0.01))
	account := paper.New(market, paper.Config{})
	f := &tradeFixture{t: t, market: market, account: account, venue: account, config: risk.Config{
		Limits: risk.Limits{Symbols: []string{"ETH"}, MaxPosition: bridle.USD(20_000), MaxDailyLoss: bridle.USD(2000), MaxOrdersPerMinute: 1000},
		Store:  store, Log: decisionlog.NewMemory(0),
	}}
	f.openGate()
	return f
}

func (f *tradeFixture) openGate() {
	gate, err := risk.Open(context.Background(), f.venue, f.config)
	require.NoError(f.t, err)
	f.gate = gate
}

func (f *tradeFixture) placeEntry(side bridle.Side, size float64, stop decimal.Decimal) error {
	_, err := f.gate.Place(context.Background(), bridle.Order{Symbol: "ETH", Side: side, Size: bridle.Num(size), Stop: stop, Reason: "test"})
	return err
}

func (f *tradeFixture) getClosedTrades() []bridle.ClosedTrade {
	closed, err := f.gate.ClosedTrades(context.Background(), 1000)
	require.NoError(f.t, err)
	return closed
}

func (f *tradeFixture) assertTradesSumToAccountPnL() {
	var netPnL decimal.Decimal
	for _, trade := range f.getClosedTrades() {
		netPnL = netPnL.Add(trade.NetPnL)
	}
	for _, position := range f.gate.Status().Positions {
		netPnL = netPnL.Add(position.TradePnL)
	}
	require.InDelta(f.t, f.account.Equity().InexactFloat64()-10_000, netPnL.InexactFloat64(), 1e-4) // the venue rounds each closed PnL
}

func (f *tradeFixture) assertEachTradeIsLoggedOnce() {
	var expected, actual []string
	for _, trade := range f.getClosedTrades() {
		expected = append(expected, fmt.Sprint(trade.ID, " ", trade.NetPnL))
	}
	for record, err := range f.config.Log.Records(context.Background(), decisionlog.Filter{Tool: decisionlog.TradeClosed}) {
		require.NoError(f.t, err)
		actual = append(actual, fmt.Sprint(record.Trade.ID, " ", record.Trade.NetPnL))
	}
	require.ElementsMatch(f.t, expected, actual)
}

func TestClosedTradesNameTheirExitCause(t *testing.T) {
	f := newTradeFixture(t, nil)
	require.NoError(t, f.placeEntry(bridle.Buy, 1, bridle.USD(1950)))
	f.market.SetPrice("ETH", bridle.USD(2040))
	f.market.SetPrice("ETH", bridle.USD(1950))
	require.NoError(t, f.placeEntry(bridle.Sell, 1, bridle.USD(2000)))
	_, err := f.gate.ClosePosition(t.Context(), "ETH", "test")
	require.NoError(t, err)
	require.NoError(t, f.placeEntry(bridle.Buy, 1, bridle.USD(1900)))
	_, err = f.gate.SetTakeProfit(t.Context(), "ETH", bridle.USD(1990), "test")
	require.NoError(t, err)
	f.market.SetPrice("ETH", bridle.USD(2000))
	require.NoError(t, f.placeEntry(bridle.Buy, 1, bridle.USD(1900)))
	require.NoError(t, f.gate.Kill(t.Context(), risk.Flatten, "test"))

	closed := f.getClosedTrades()
	var causes []bridle.ExitCause
	for _, trade := range closed {
		causes = append(causes, trade.ExitCause)
	}
	require.Equal(t, []bridle.ExitCause{bridle.ExitByStopLoss, bridle.ExitByOrder, bridle.ExitByTakeProfit, bridle.ExitByGate}, causes)
	assert.InDelta(t, -1.04, closed[0].RMultiple, 0.02)
	assert.InDelta(t, 40, closed[0].BestExcursion.InexactFloat64(), 0.5)
	f.assertTradesSumToAccountPnL()
	f.assertEachTradeIsLoggedOnce()

	latest, err := f.gate.ClosedTrades(t.Context(), 1)
	require.NoError(t, err)
	assert.Equal(t, closed[3:], latest)
	_, err = f.gate.ClosedTrades(t.Context(), -1)
	assert.ErrorContains(t, err, "must not be negative")
}

func TestLiquidationWhileTheGateIsDownIsAClosedTrade(t *testing.T) {
	store, err := sqlstore.Open(t.Context(), filepath.Join(t.TempDir(), "store.db"))
	require.NoError(t, err)
	defer store.Close()
	f := newTradeFixture(t, store)
	require.NoError(t, f.placeEntry(bridle.Buy, 9, bridle.USD(1950)))
	require.NoError(t, f.gate.Close())
	f.market.Advance(3 * time.Hour)
	f.market.SetPrice("ETH", bridle.USD(900))

	for range 2 {
		f.openGate()
		closed := f.getClosedTrades()
		require.Len(t, closed, 1)
		assert.Equal(t, bridle.ExitByLiquidation, closed[0].ExitCause)
		assert.True(t, closed[0].Funding.IsNegative() && closed[0].HasRMultiple())
		f.assertTradesSumToAccountPnL()
		require.NoError(t, f.gate.Close())
		f.assertEachTradeIsLoggedOnce()
	}
}

// lossyVenue drops fill and funding events on demand, so that a snapshot must supply them.
type lossyVenue struct {
	bridle.Venue
	dropsEvents *bool
}

func (v lossyVenue) Info() bridle.VenueInfo {
	info := v.Venue.Info()
	info.Lossless = false
	return info
}

func (v lossyVenue) Watch(ctx context.Context, symbols []string, handle func(bridle.Event)) (func(), error) {
	return v.Venue.Watch(ctx, symbols, func(event bridle.Event) {
		switch event.(type) {
		case bridle.FillEvent, bridle.FundingEvent:
			if *v.dropsEvents {
				return
			}
		}
		handle(event)
	})
}

func TestTradesSumToAccountPnLAcrossRestartsAndLostEvents(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		f, price, dropsEvents := newTradeFixture(t, risk.NewMemoryStore()), 2000, false
		if rapid.Bool().Draw(t, "isLossy") {
			f.venue = lossyVenue{f.account, &dropsEvents}
		}
		for range 25 {
			side := rapid.SampledFrom([]bridle.Side{bridle.Buy, bridle.Sell}).Draw(t, "side")
			dropsEvents = rapid.IntRange(0, 3).Draw(t, "dropsEvents") == 0
			switch rapid.IntRange(0, 5).Draw(t, "action") {
			case 0:
				require.NoError(t, f.gate.Close())
				f.market.Advance(40 * time.Minute)
				price += rapid.IntRange(-30, 30).Draw(t, "moveWhileDown")
				f.market.SetPrice("ETH", bridle.USD(price))
				f.openGate()
			case 1:
				f.market.Advance(rapid.SampledFrom([]time.Duration{time.Second, 50 * time.Minute}).Draw(t, "wait"))
				price += rapid.IntRange(-30, 30).Draw(t, "move")
				f.market.SetPrice("ETH", bridle.USD(price))
			default: // an entry, a pyramid, a partial exit or a flip; a refusal is as good as any
				_ = f.placeEntry(side, rapid.SampledFrom([]float64{0.3, 0.6, 1}).Draw(t, "size"), bridle.USD(price).Sub(side.Signed(bridle.USD(20))))
			}
		}
		dropsEvents = false
		for range 3 {
			f.market.Advance(time.Minute)
		}
		f.assertTradesSumToAccountPnL()
		require.NoError(t, f.gate.Close())
		f.assertEachTradeIsLoggedOnce()
	})
}

func TestTwoGatesOnAStoreLogATradeOnce(t *testing.T) {
	f := newTradeFixture(t, risk.NewMemoryStore())
	leader := f.gate
	f.openGate()
	for i := range 4 {
		require.NoError(t, f.placeEntry(bridle.Buy, 1, bridle.USD(1950)))
		_, err := f.gate.ClosePosition(t.Context(), "ETH", "test")
		require.NoError(t, err)
		f.market.Advance(time.Second)
		if i == 1 {
			require.NoError(t, leader.Close())
		}
	}
	f.market.Advance(time.Minute)
	require.NoError(t, f.gate.Close())
	f.assertEachTradeIsLoggedOnce()
	for record, err := range f.config.Log.Records(t.Context(), decisionlog.Filter{Tool: decisionlog.TradeClosed}) {
		require.NoError(t, err)
		assert.True(t, record.Trade.HasRMultiple())
	}
}

func TestStreamCandlesEndsOnAnUnknownSymbolOrAClosedGate(t *testing.T) {
	f := newTradeFixture(t, nil)
	require.NoError(t, f.gate.Close())
	for symbol, expected := range map[string]string{"NOSUCH": `no market "NOSUCH"`, "eth": risk.ErrClosed.Error()} {
		var errs []error
		for _, err := range f.gate.StreamCandles(t.Context(), time.Minute, symbol) {
			errs = append(errs, err)
		}
		require.Len(t, errs, 1)
		assert.ErrorContains(t, errs[0], expected)
	}
}
