package hyperliquid_test

import (
	"bytes"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/hyperliquid"
	"github.com/bridle-go/bridle/hyperliquid/hyperliquidtest"
	"github.com/bridle-go/bridle/risk"
)

// instantOrders answers each entry and its stop at once, and leaves reads and the
// socket to the fake.
func instantOrders(t testing.TB) option {
	var oid atomic.Int64
	rest := &http.Transport{}
	t.Cleanup(rest.CloseIdleConnections)
	return func(c *hyperliquid.Config) {
		c.HTTPClient = &http.Client{Transport: roundTripper(func(r *http.Request) (*http.Response, error) {
			if r.URL.Path != "/exchange" {
				return rest.RoundTrip(r)
			}
			reply := append(make([]byte, 0, 128), `{"status":"ok","response":{"type":"order","data":{"statuses":[{"resting":{"oid":`...)
			reply = append(strconv.AppendInt(reply, oid.Add(1), 10), `}},"waitingForFill"]}}}`...)
			return &http.Response{StatusCode: http.StatusOK, ContentLength: int64(len(reply)), Body: io.NopCloser(bytes.NewReader(reply))}, nil
		})}
	}
}

func instantExchange(b *testing.B) (*hyperliquidtest.Exchange, *hyperliquid.Client) {
	ex := newFake(b)
	client := open(b, fakeConfig(ex), withoutRateLimit, instantOrders(b))
	client.DisableSocketLimits()
	return ex, client
}

// inMemory lets a gate do without a store.
type inMemory struct{ *hyperliquid.Client }

func (v inMemory) Info() bridle.VenueInfo {
	info := v.Client.Info()
	info.Live = false
	return info
}

func benchConfig(b *testing.B, config risk.Config) risk.Config {
	log := try(decisionlog.Open(filepath.Join(b.TempDir(), "decisions.jsonl"))).must(b)
	b.Cleanup(func() { _ = log.Close() })
	config.Log, config.Limits = log, risk.Limits{
		Symbols: []string{"ETH", "BTC", "SOL", "HYPE"}, MaxPosition: bridle.USD(25_000), MaxDailyLoss: bridle.USD(2000), MaxOrdersPerMinute: 1 << 20,
	}
	return config
}

// restingEntries are as many as one gate takes before the benchmarks open another.
func restingEntries() []bridle.Order {
	orders := make([]bridle.Order, 300)
	for i := range orders {
		n := int64(i)
		orders[i] = bridle.Order{
			Symbol: "ETH", Side: bridle.Buy, SizeUSD: decimal.New(2000+n*37%3000, -2),
			Price: decimal.New(19900-n, -1), Stop: decimal.New(19300-2*n, -1), Reason: "a bid under the market",
		}
	}
	return orders
}

func BenchmarkGuardedOrder(b *testing.B) {
	b.Run("bridle", func(b *testing.B) {
		_, client := instantExchange(b)
		config, orders := benchConfig(b, risk.Config{}), restingEntries()
		var gate *risk.Manager
		b.ReportAllocs()
		for i := 0; b.Loop(); i++ {
			if i%len(orders) == 0 {
				b.StopTimer()
				if gate != nil {
					require.NoError(b, gate.Close())
				}
				gate = try(risk.Open(b.Context(), inMemory{client}, config)).must(b)
				b.StartTimer()
			}
			if r, err := gate.Place(b.Context(), orders[i%len(orders)]); err != nil || r.Stop.Status != bridle.Dormant || r.LogWarning != nil {
				b.Fatal(r, err)
			}
		}
		require.NoError(b, gate.Close())
	})
	b.Run("baseline", signBaseline)
}

func reportPercentiles(b *testing.B, times []time.Duration) {
	slices.Sort(times)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(times[len(times)/2].Microseconds()), "p50-µs")
	b.ReportMetric(float64(times[len(times)*99/100].Microseconds()), "p99-µs")
}

// runBackgroundLoad moves a price every millisecond, for about 4000 socket messages a second.
func runBackgroundLoad(b *testing.B, ex *hyperliquidtest.Exchange) {
	var done sync.WaitGroup
	b.Cleanup(done.Wait)
	done.Go(func() {
		ticker := time.NewTicker(time.Millisecond)
		defer ticker.Stop()
		for i := int64(0); b.Context().Err() == nil; i++ {
			<-ticker.C
			ex.SetPrice("SOL", decimal.New(10_000+i%50, -2))
		}
	})
}

// The time is that of Place on SQLite, without the exchange's share. The fake that
// feeds the stream runs on the same cores.
func BenchmarkDurableOrderLatency(b *testing.B) {
	ex, client := instantExchange(b)
	runBackgroundLoad(b, ex)
	orders := restingEntries()
	var (
		gate  *risk.Manager
		times []time.Duration
	)
	for i := 0; b.Loop(); i++ {
		if i%len(orders) == 0 {
			if gate != nil {
				require.NoError(b, gate.Close())
			}
			gate = openGate(b, client, benchConfig(b, gateConfig(b)))
		}
		began := time.Now()
		_, err := gate.Place(b.Context(), orders[i%len(orders)])
		times = append(times, time.Since(began))
		require.NoError(b, err)
	}
	reportPercentiles(b, times)
}

// The time is from a partial fill at the fake, over the socket and through a gate
// on SQLite, to the signed stop reaching the fake.
func BenchmarkPartialFillToStop(b *testing.B) {
	var times []time.Duration
	for b.Loop() {
		ex := try(hyperliquidtest.Start(hyperliquidtest.Config{})).must(b)
		client := open(b, fakeConfig(ex))
		gate := openGate(b, client, benchConfig(b, gateConfig(b)))
		order := buyETH()
		order.Price = bridle.USD(1990)
		try(gate.Place(b.Context(), order)).must(b)
		time.Sleep(5 * time.Millisecond) // for the entry's own events

		arrived := make(chan time.Time, 1)
		ex.Inject(hyperliquidtest.Fault{On: "order", Before: func() { arrived <- time.Now() }})
		began := time.Now()
		ex.PrintTrade("ETH", bridle.Sell, num("0.4"), num("1989"))
		times = append(times, (<-arrived).Sub(began))
		_, _, _ = gate.Close(), client.Close(), ex.Close()
	}
	reportPercentiles(b, times)
}
