//go:build unix

package crashtest

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/hyperliquid"
	"github.com/bridle-go/bridle/hyperliquid/hyperliquidtest"
	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/risk/sqlstore"
)

// host is a bot in the benchmark's own process.
type host struct {
	*risk.Manager
	client *hyperliquid.Client
	close  func()
}

func openHost(b *testing.B, s *Setup) *host {
	b.Helper()
	client, err := s.openClient(b.Context())
	require.NoError(b, err)
	store, err := sqlstore.Open(b.Context(), s.Store)
	require.NoError(b, err)
	log, err := decisionlog.Open(s.Log)
	require.NoError(b, err)
	config := s.newConfig(store, log)
	config.Limits.AllowUnprotected, config.Limits.MaxOpenOrders = true, 2000
	gate, err := risk.Open(b.Context(), client, config)
	require.NoError(b, err)
	return &host{gate, client, func() {
		assert.NoError(b, gate.Close())
		assert.NoError(b, log.Close())
		assert.NoError(b, store.Close())
		assert.NoError(b, client.Close())
	}}
}

func newFundedExchange(b *testing.B, markets []hyperliquidtest.Market) *hyperliquidtest.Exchange {
	return hyperliquidtest.NewWith(b, hyperliquidtest.Config{
		NoRateLimits: true, Markets: markets, Heartbeat: 5 * time.Second, Account: hyperliquidtest.AccountConfig{Balance: bridle.USD(1e6)},
	})
}

// BenchmarkStoredOrder times an entry that fills, with its stop, a synced reservation, a
// file log and its stream events. The fake exchange is in the figure too,
// and "unguarded" is that and the client alone.
func BenchmarkStoredOrder(b *testing.B) {
	for _, goroutines := range []int{1, 64} {
		b.Run(fmt.Sprintf("unguarded/%d", goroutines), func(b *testing.B) {
			exchange := newFundedExchange(b, nil)
			setup := newSetup(b, exchange, "")
			client, err := setup.openClient(b.Context())
			require.NoError(b, err)
			defer client.Close()
			stop, err := client.Watch(b.Context(), []string{"ETH"}, func(bridle.Event) {})
			require.NoError(b, err)
			defer stop()
			timeOrders(b, goroutines, func(o bridle.Order) error {
				_, err := client.Send(b.Context(), bridle.Action{Bracket: true, Tickets: []bridle.Ticket{
					{Symbol: o.Symbol, Side: bridle.Buy, Size: o.Size, Price: bridle.Num(2002), TimeInForce: bridle.Immediate},
					{Symbol: o.Symbol, Side: bridle.Sell, Size: o.Size, Price: bridle.Num(1620), Kind: bridle.StopLoss, Trigger: o.Stop, ReduceOnly: true},
				}})
				return err
			}, func() { exchange.Account.Trade("ETH", bridle.Sell, exchange.Account.Position("ETH").Size) })
		})
		for _, store := range stores {
			b.Run(fmt.Sprintf("%s/%d", store.name, goroutines), func(b *testing.B) {
				setup := newSetup(b, newFundedExchange(b, nil), store.make(b), "ETH")
				h := openHost(b, &setup)
				defer h.close()
				timeOrders(b, goroutines, func(o bridle.Order) error {
					_, err := h.Place(b.Context(), o)
					return err
				}, func() {
					_, err := h.ClosePosition(b.Context(), "ETH", "a benchmark")
					require.NoError(b, err)
				})
			})
		}
	}
}

// timeOrders places b.N orders, and flattens with the timer stopped before their stops accumulate.
func timeOrders(b *testing.B, goroutines int, place func(bridle.Order) error, flatten func()) {
	const round = 128
	elapsed := make([]time.Duration, b.N)
	b.ResetTimer()
	for first := 0; first < b.N; first += round {
		var taken atomic.Int64
		var group sync.WaitGroup
		for range goroutines {
			group.Go(func() {
				for n := int(taken.Add(1)) - 1; n < min(round, b.N-first); n = int(taken.Add(1)) - 1 {
					o := Order{Symbol: "ETH", Side: bridle.Buy, Size: float64(100+n) / 1e4, Stop: float64(1800 + n%50)}.toOrder()
					startTime := time.Now()
					assert.NoError(b, place(o))
					elapsed[first+n] = time.Since(startTime)
				}
			})
		}
		group.Wait()
		b.StopTimer()
		flatten()
		b.StartTimer()
	}
	b.StopTimer()
	slices.Sort(elapsed)
	b.ReportMetric(elapsed[b.N/2].Seconds()*1e3, "p50-ms")
	b.ReportMetric(elapsed[b.N*99/100].Seconds()*1e3, "p99-ms")
}

// BenchmarkStartUp times opening the client, the store, the log and the gate, on
// an account that a gate has traded today. A restart finds that gate's store and
// log. A first start has neither, and reads the day from the exchange.
func BenchmarkStartUp(b *testing.B) {
	for _, size := range []struct{ orders, markets, fills int }{
		{10, 2, 100}, {100, 20, 1000}, {1000, 2, 100}, {10, 200, 100}, {10, 2, 9990}, {1000, 200, 9990},
	} { // the exchange cannot show that a day of 10,000 fills or more is whole
		b.Run(fmt.Sprintf("orders=%d,markets=%d,fills=%d", size.orders, size.markets, size.fills), func(b *testing.B) {
			exchange, traded := newTradedAccount(b, size.orders, size.markets, size.fills)
			timeOpening := func(b *testing.B, setup func() Setup) {
				for b.Loop() {
					s := setup()
					h := openHost(b, &s)
					b.StopTimer()
					status := h.Status()
					require.Len(b, status.Orders, size.orders)
					require.False(b, status.Stale)
					h.close()
					b.StartTimer()
				}
			}
			b.Run("restart", func(b *testing.B) { timeOpening(b, func() Setup { return traded }) })
			b.Run("first", func(b *testing.B) {
				timeOpening(b, func() Setup { return newSetup(b, exchange, newSQLitePath(b), traded.Symbols...) })
			})
		})
	}
}

func newTradedAccount(b *testing.B, orders, markets, fills int) (*hyperliquidtest.Exchange, Setup) {
	var listed []hyperliquidtest.Market
	var symbols []string
	for i := range markets {
		symbols = append(symbols, fmt.Sprint("COIN", i))
		listed = append(listed, hyperliquidtest.Market{Symbol: symbols[i], SizeDecimals: 2, MaxLeverage: 20, Price: bridle.Num(100)})
	}
	exchange := newFundedExchange(b, listed)
	setup := newSetup(b, exchange, newSQLitePath(b), symbols...)
	h := openHost(b, &setup)
	defer h.close()

	place := func(n int, order func(i int) Order) {
		var all []bridle.Order
		for i := range n {
			all = append(all, order(i).toOrder())
		}
		for batch := range slices.Chunk(all, risk.MaxBatch) {
			_, err := h.PlaceBatch(b.Context(), batch)
			require.NoError(b, err)
		}
	}
	place(fills, func(i int) Order { return Order{Symbol: symbols[i%markets], Side: bridle.Buy, Size: 0.2} })
	place(orders, func(i int) Order { return Order{Symbol: symbols[i%markets], Side: bridle.Buy, Size: 0.2, Price: 90} })
	require.Len(b, exchange.Account.Fills(), fills)
	exchange.Advance(leaseDuration) // so that the last fills are older than the lease
	return exchange, setup
}
