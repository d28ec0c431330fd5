package hyperliquid_test

import (
	"context"
	"iter"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/hyperliquid"
	"github.com/bridle-go/bridle/hyperliquid/hyperliquidtest"
)

// collector keeps what a stream or a watch has given.
type collector[T any] struct {
	mu   sync.Mutex
	rows []T
	errs []error
}

func (h *collector[T]) add(row T) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.rows = append(h.rows, row)
}

func (h *collector[T]) all() []T {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.rows)
}

func (h *collector[T]) waitForRow(t testing.TB, what string, match func(T) bool) {
	t.Helper()
	waitUntil(t, what, func() bool { return slices.ContainsFunc(h.all(), match) })
}

// consumeStream consumes a stream until the test ends.
func consumeStream[T any](t testing.TB, stream iter.Seq2[T, error]) *collector[T] {
	h := &collector[T]{}
	var done sync.WaitGroup
	done.Go(func() {
		for row, err := range stream {
			if err == nil {
				h.add(row)
				continue
			}
			h.mu.Lock()
			h.errs = append(h.errs, err)
			h.mu.Unlock()
		}
	})
	t.Cleanup(done.Wait)
	return h
}

func waitForSubscriptions(t testing.TB, ex *hyperliquidtest.Exchange, expected ...string) {
	t.Helper()
	waitUntil(t, "the subscriptions", func() bool { return slices.Equal(expected, ex.Subscriptions()) })
}

func TestEveryStreamComesBackOnceAfterADrop(t *testing.T) {
	t.Parallel()
	ex, client := openFakeClient(t)
	ctx := t.Context()
	books, twin, best := consumeStream(t, client.StreamBooks(ctx, "eth")), consumeStream(t, client.StreamBooks(ctx, "ETH")), consumeStream(t, client.StreamBest(ctx, "ETH"))
	marks, trades := consumeStream(t, client.StreamMarks(ctx, "ETH")), consumeStream(t, client.StreamTrades(ctx, "ETH"))
	candles, state := consumeStream(t, client.StreamCandles(ctx, "ETH", time.Minute)), consumeStream(t, client.StreamState(ctx, ""))
	fills, orders, funding := consumeStream(t, client.StreamFills(ctx, epoch)), consumeStream(t, client.StreamOrders(ctx, epoch)), consumeStream(t, client.StreamFunding(ctx, epoch))

	for round := 1; round <= 2; round++ {
		waitForSubscriptions(t, ex, "activeAssetCtx ETH", "bbo ETH", "candle ETH", "clearinghouseState", "l2Book ETH", "orderUpdates", "trades ETH", "userFills", "userFundings", "userTwapSliceFills")
		assert.Equal(t, 1, ex.Sockets())
		price := bridle.USD(2000 + round)
		ex.SetPrice("ETH", price)
		order := ex.Account.Trade("ETH", bridle.Buy, num("1"))
		ex.PayFunding("ETH", bridle.Percent(round))

		for _, h := range []*collector[bridle.Book]{books, twin, best} {
			h.waitForRow(t, "the book", func(b bridle.Book) bool { return b.Mid().Equal(price) })
		}
		marks.waitForRow(t, "the mark", func(m bridle.MarkEvent) bool { return m.Price.Equal(price) })
		trades.waitForRow(t, "the trade", func(x hyperliquid.Trade) bool { return x.Price.Equal(order.AvgPrice) })
		candles.waitForRow(t, "the candle", func(k bridle.Candle) bool { return k.Close.Equal(order.AvgPrice) })
		state.waitForRow(t, "the state", func(s hyperliquid.State) bool {
			return len(s.Positions) == 1 && s.Positions[0].Size.Equal(bridle.Num(round))
		})
		fills.waitForRow(t, "the fill", func(f hyperliquid.Fill) bool { return f.OrderID == order.ID })
		orders.waitForRow(t, "the order", func(u hyperliquid.OrderUpdate) bool { return u.ID == order.ID && u.Status == bridle.Filled })
		funding.waitForRow(t, "the payment", func(f bridle.Funding) bool { return f.Rate.Equal(bridle.Percent(round)) })
		assert.Len(t, fills.all(), round)
		assert.Len(t, funding.all(), round)
		ex.DropSockets()
	}
}

func TestNoFillIsLostOrDoubled(t *testing.T) {
	t.Parallel()
	for seed := range uint64(6) {
		t.Run("", func(t *testing.T) {
			t.Parallel()
			ex, client := openFakeClient(t)
			random := rand.New(rand.NewPCG(seed, 0))
			trade := func(n int) {
				for range n {
					ex.Account.Trade("ETH", bridle.Buy, num("0.01"))
				}
			}
			trade(40) // more than the history that opens a feed
			fills := consumeStream(t, client.StreamFills(t.Context(), epoch))
			for range 3 {
				waitForSubscriptions(t, ex, "userFills", "userTwapSliceFills")
				for range 4 {
					ex.SetStreamFault(hyperliquidtest.StreamFault{Repeat: random.IntN(2) == 0, Delay: time.Duration(random.IntN(2)) * 5 * time.Millisecond})
					trade(random.IntN(10))
					time.Sleep(time.Duration(random.IntN(4)) * time.Millisecond)
				}
				ex.SetStreamFault(hyperliquidtest.StreamFault{Mute: true})
				trade(35 + random.IntN(10))
				ex.DropSockets()
				ex.SetStreamFault(hyperliquidtest.StreamFault{Channels: []string{"subscriptionResponse"}, Delay: time.Duration(random.IntN(20)) * time.Millisecond})
			}
			waitForSubscriptions(t, ex, "userFills", "userTwapSliceFills")
			trade(1)
			var expected, have []int64
			for _, f := range ex.Account.Fills() {
				expected = append(expected, f.OrderID)
			}
			fills.waitForRow(t, "the last fill", func(f hyperliquid.Fill) bool { return f.OrderID == expected[len(expected)-1] })
			for _, f := range fills.all() {
				have = append(have, f.OrderID)
			}
			slices.Sort(have)
			assert.Equal(t, expected, have)
		})
	}
}

func TestFailedBackfillIsReportedAndTriedAgain(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := newStub()
		client := s.open(t)
		first, second := fillJSON(time.Now(), 1, "0"), fillJSON(time.Now(), 2, "1")
		s.set("userFillsByTime", list(first), "HTTP 500", `[{"coin":`, list(first, second))
		fills := consumeStream(t, client.StreamFills(t.Context(), time.Time{}))
		time.Sleep(time.Minute)
		synctest.Wait()
		assert.Len(t, fills.rows, 2)
		assert.Len(t, fills.errs, 2)
	})
}

func TestWithoutASocketStreamsPollWithinTheLimit(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := newStub()
		s.servePrices()
		client := s.open(t)
		var books []*collector[bridle.Book]
		for range 50 {
			books = append(books, consumeStream(t, client.StreamBooks(t.Context(), "ETH")))
		}
		consumeStream(t, client.StreamFills(t.Context(), time.Time{}))
		assert.ErrorContains(t, collectRows(client.StreamTrades(t.Context(), "ETH")).err, "need a socket")
		time.Sleep(3 * time.Minute)
		assert.LessOrEqual(t, peakWeightPerMinute(s.take()), 480)
		assert.NotEmpty(t, books[0].all())
	})
}

func TestSlowConsumerHoldsUpNothingAndMayCallTheClient(t *testing.T) {
	t.Parallel()
	ex, client := openFakeClient(t)
	events := watch(t, client, "ETH")
	other := consumeStream(t, client.StreamMarks(t.Context(), "ETH"))
	n := 0
	for mark, err := range client.StreamMarks(t.Context(), "ETH") {
		require.NoError(t, err)
		if n++; n > 1 {
			assertDecimal(t, "2100", mark.Price, "it gets the latest")
			break
		}
		for price := range 101 {
			ex.SetPrice("ETH", bridle.USD(2000+price))
		}
		send(t, client, action(limitTicket(bridle.Buy, "1", "2200", bridle.Immediate)))
		events.waitForRow(t, "the watch's fill", is[bridle.FillEvent])
		other.waitForRow(t, "the other stream", func(m bridle.MarkEvent) bool { return m.Price.Equal(num("2100")) })
		for _, err := range client.StreamBest(t.Context(), "BTC") {
			require.NoError(t, err)
			break
		}
	}
}

func TestStreamsEnd(t *testing.T) {
	t.Parallel()
	ex, client := openFakeClient(t)
	ctx, stop := context.WithCancel(t.Context())
	kept := consumeStream(t, client.StreamBest(t.Context(), "BTC"))
	consumeStream(t, client.StreamBest(ctx, "ETH"))
	waitForSubscriptions(t, ex, "bbo BTC", "bbo ETH")
	stop()
	waitForSubscriptions(t, ex, "bbo BTC")

	assert.ErrorIs(t, collectRows(client.StreamBooks(t.Context(), "NOPE")).err, hyperliquid.ErrUnknownMarket)
	assert.ErrorContains(t, collectRows(client.StreamCandles(t.Context(), "ETH", time.Second)).err, "no candles of 1s")
	require.NoError(t, client.Close())
	waitUntil(t, "the end", func() bool {
		kept.mu.Lock()
		defer kept.mu.Unlock()
		return ex.Sockets() == 0 && len(kept.errs) == 1
	})
	assert.ErrorIs(t, kept.errs[0], hyperliquid.ErrClosed)
}
