package paper_test

import (
	"context"
	"errors"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/paper"
	"github.com/bridle-go/bridle/risk/venuetest"
)

// polledSource shows a manual market as an exchange with no stream: an account sees
// only what it reads.
type polledSource struct {
	bridle.MarketData
	market *paper.Manual
	isDown atomic.Bool
}

func newPolledSource(cfg paper.ManualConfig) *polledSource {
	market := paper.NewManual(cfg)
	market.SetPrice("ETH", num("2000"))
	return &polledSource{MarketData: market, market: market}
}

func (p *polledSource) Now() time.Time { return p.market.Now() }

func (p *polledSource) Marks(ctx context.Context) (map[string]decimal.Decimal, error) {
	return p.market.Marks(ctx)
}

func (p *polledSource) Candles(ctx context.Context, symbol string, interval time.Duration, from, to time.Time) ([]bridle.Candle, error) {
	if p.isDown.Load() {
		return nil, errors.New("no candles")
	}
	return p.market.Candles(ctx, symbol, interval, from, to)
}

// tradeAt sets ETH to each price in turn, for the duration each.
func (p *polledSource) tradeAt(each time.Duration, prices ...string) {
	for _, price := range prices {
		p.market.SetPrice("ETH", num(price))
		p.market.Advance(each)
	}
}

func TestAnOrderDoesNotReadMarketsThatPollingJustHas(t *testing.T) {
	prices := newPolledSource(paper.ManualConfig{})
	prices.market.SetPrice("SOL", num("100"))
	a := account{paper.New(prices, noFees), t}
	a.place(buy("1", "2010"))
	prices.isDown.Store(true) // which fails only a market that the account is in
	a.place(withSymbol("SOL", buy("1", "101")))

	prices.market.Advance(time.Minute)
	_, err := a.Send(t.Context(), bridle.Action{Tickets: []bridle.Ticket{withSymbol("SOL", buy("1", "101"))}})
	assert.ErrorContains(t, err, "reading ETH")
}

// noCandleSource has no candles: its book moves without a trade.
type noCandleSource struct{ *polledSource }

func (u noCandleSource) Candles(ctx context.Context, symbol string, interval time.Duration, from, to time.Time) ([]bridle.Candle, error) {
	_, err := u.polledSource.Candles(ctx, symbol, interval, from, to)
	return nil, err
}

func TestContractOnPolledPrices(t *testing.T) {
	venuetest.Run(t, func(t *testing.T) venuetest.Harness {
		prices := newPolledSource(paper.ManualConfig{Clock: time.Now})
		venue := paper.New(noCandleSource{prices}, paper.Config{Latency: -1, PollInterval: 20 * time.Millisecond})
		t.Cleanup(func() { require.NoError(t, venue.Close()) })
		return venuetest.Harness{Venue: venue, Symbol: "ETH", SetMarket: func(b bridle.Book, mark decimal.Decimal) {
			prices.market.SetMarket(b, mark)
			_, err := venue.Book(t.Context(), b.Symbol)
			require.NoError(t, err)
		}}
	})
}

func TestBetweenPollsOnlyWhatFollowedTheOrderCounts(t *testing.T) {
	prices := newPolledSource(paper.ManualConfig{})
	a := account{paper.New(prices, noFees), t}
	prices.tradeAt(5*time.Second, "1985", "2000")
	near := a.place(bid("1", "1990"))
	a.place(bid("1", "1970"))
	prices.tradeAt(5*time.Second, "2001")
	assert.Empty(t, a.fills(), "this minute's low came before the order")

	prices.tradeAt(5*time.Second, "1980", "2000")
	results, err := a.Cancel(t.Context(), []bridle.OrderState{near})
	require.NoError(t, err)
	require.ErrorIs(t, results[0], bridle.NotOpen)
	assert.Equal(t, []string{"buy 1 at 1990"}, a.fills())
}

func TestAFailedReadLosesNothing(t *testing.T) {
	prices := newPolledSource(paper.ManualConfig{})
	a := account{paper.New(prices, noFees), t}
	a.place(buy("1", "2010"), stop("1", "1950", "1800"))
	prices.tradeAt(time.Minute, "2000", "1940", "2000")

	prices.isDown.Store(true)
	_, err := a.Snapshot(t.Context(), noon)
	require.ErrorContains(t, err, "no candles")
	_, err = a.Send(t.Context(), bridle.Action{Tickets: []bridle.Ticket{sell("1", "1990")}})
	require.ErrorIs(t, err, bridle.ErrNotPlaced)

	prices.isDown.Store(false)
	assert.Equal(t, []string{"buy 1 at 2000.1", "sell 1 at 1939.9"}, a.fills())
}

func TestMarketsAreCaughtUpTogetherInTimeOrder(t *testing.T) {
	prices := newPolledSource(paper.ManualConfig{})
	prices.market.SetPrice("SOL", num("100"))
	a := account{paper.New(prices, noFees), t}
	a.place(bid("1", "1990"), stop("1", "1950", "1800"))
	a.place(withSymbol("SOL", bid("1", "99")))
	prices.tradeAt(time.Minute, "2000", "1980")
	prices.market.SetPrice("SOL", num("98"))
	prices.tradeAt(time.Minute, "1980", "1940", "2000")
	assert.Equal(t, []string{"buy 1 at 1990", "buy 1 at 99", "sell 1 at 1939.9"}, a.fills())
}

// delayedRateSource publishes each hour's rate once it is set.
type delayedRateSource struct {
	*polledSource
	rates []bridle.Funding
}

func (l *delayedRateSource) FundingRates(context.Context, string, time.Time, time.Time) ([]bridle.Funding, error) {
	return l.rates, nil
}

func TestFundingWaitsForItsRateAcrossARestart(t *testing.T) {
	prices, path := &delayedRateSource{polledSource: newPolledSource(paper.ManualConfig{})}, filepath.Join(t.TempDir(), "account")
	a := openAccount(t, path, prices, noFees)
	a.place(buy("1", "2010"))
	prices.market.Advance(time.Hour + time.Second)
	assert.Empty(t, a.payments())
	a.place(sell("1", "1990"))
	require.NoError(t, a.Close())

	prices.rates = []bridle.Funding{{Time: noon.Add(time.Hour + 48*time.Millisecond), Rate: num("0.001")}}
	prices.market.Advance(time.Minute)
	a = openAccount(t, path, prices, noFees)
	for range 2 {
		assert.Equal(t, []string{"ETH -2"}, a.payments())
		prices.market.Advance(time.Hour)
	}
}

func TestWatchIsSilentWhilePricesCannotBeRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		prices := newPolledSource(paper.ManualConfig{Clock: time.Now})
		a := account{paper.New(prices, noFees), t}
		defer a.Close()
		a.place(buy("1", "2010"), stop("1", "1950", "1800"))
		var (
			mu           sync.Mutex
			alive, fills int
		)
		_, err := a.Watch(t.Context(), []string{"ETH"}, func(e bridle.Event) {
			mu.Lock()
			defer mu.Unlock()
			switch e.(type) {
			case bridle.AliveEvent:
				alive++
			case bridle.FillEvent:
				fills++
			}
		})
		require.NoError(t, err)
		during := func(d time.Duration) (int, int) {
			time.Sleep(d)
			mu.Lock()
			defer mu.Unlock()
			defer func() { alive, fills = 0, 0 }()
			return alive, fills
		}
		prices.isDown.Store(true)
		during(7 * time.Second)
		prices.market.SetPrice("ETH", num("1940"))
		prices.market.SetPrice("ETH", num("2000"))
		received, _ := during(time.Minute)
		assert.Zero(t, received)

		prices.isDown.Store(false)
		received, filled := during(time.Minute)
		assert.GreaterOrEqual(t, received, 12)
		assert.Equal(t, 1, filled)
	})
}
