//go:build unix

package benchmarks_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/hyperliquid"
	"github.com/bridle-go/bridle/hyperliquid/hyperliquidtest"
	"github.com/bridle-go/bridle/paper"
	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/risk/sqlstore"
)

// roundTripTime is long enough that CPU time adds little to a count of round trips.
const roundTripTime = 300 * time.Millisecond

// copyDelayed copies source to destination, each chunk roundTripTime after it was read.
func copyDelayed(destination, source net.Conn) {
	type chunk struct {
		data []byte
		due  time.Time
	}
	chunks := make(chan chunk, 1024)
	defer close(chunks)
	go func() {
		defer destination.Close()
		for c := range chunks {
			time.Sleep(time.Until(c.due))
			_, _ = destination.Write(c.data)
		}
	}()
	buffer := make([]byte, 32<<10)
	for {
		count, err := source.Read(buffer)
		if err != nil {
			return
		}
		chunks <- chunk{bytes.Clone(buffer[:count]), time.Now().Add(roundTripTime)}
	}
}

// startDelayingProxy returns the URL of a proxy on loopback that delays what is sent to targetURL.
func startDelayingProxy(b *testing.B, targetURL string) string {
	listener, err := new(net.ListenConfig).Listen(b.Context(), "tcp", "127.0.0.1:0")
	require.NoError(b, err)
	b.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := new(net.Dialer).DialContext(b.Context(), "tcp", strings.TrimPrefix(targetURL, "http://"))
			if err != nil {
				_ = client.Close()
				continue
			}
			go copyDelayed(server, client)
			go func() {
				defer client.Close()
				_, _ = io.Copy(client, server)
			}()
		}
	}()
	return "http://" + listener.Addr().String()
}

// liveFixture is a fake exchange with ten markets at $100, one round trip away.
type liveFixture struct {
	exchange *hyperliquidtest.Exchange
	symbols  []string
	url      string
}

func newLiveFixture(b *testing.B) *liveFixture {
	f, defaults := &liveFixture{}, hyperliquidtest.DefaultMarkets()
	template := defaults[slices.IndexFunc(defaults, func(m hyperliquidtest.Market) bool { return m.Symbol == "SOL" })]
	var markets []hyperliquidtest.Market
	for i := range 10 {
		template.Symbol = fmt.Sprint("COIN", i)
		f.symbols, markets = append(f.symbols, template.Symbol), append(markets, template)
	}
	f.exchange = hyperliquidtest.NewWith(b, hyperliquidtest.Config{Markets: markets, NoRateLimits: true})
	for _, symbol := range f.symbols {
		f.exchange.SetPrice(symbol, bridle.USD(100))
	}
	f.url = startDelayingProxy(b, f.exchange.URL)
	return f
}

func (f *liveFixture) openClient(b *testing.B) *hyperliquid.Client {
	ex := f.exchange
	client, err := hyperliquid.Open(b.Context(), hyperliquid.Config{Network: ex.Network, BaseURL: f.url, Account: ex.Account.Address.Hex(), Signer: ex.Signer})
	require.NoError(b, err)
	b.Cleanup(func() { _ = client.Close() })
	return client
}

func (f *liveFixture) openGate(b *testing.B, client *hyperliquid.Client, symbolCount int) *risk.Manager {
	store, err := sqlstore.Open(b.Context(), filepath.Join(b.TempDir(), "state.db"))
	require.NoError(b, err)
	b.Cleanup(func() { _ = store.Close() })
	gate, err := risk.Open(b.Context(), client, risk.Config{Store: store, Limits: risk.Limits{
		Symbols: f.symbols[:symbolCount], MaxPosition: bridle.USD(5000), MaxDailyLoss: bridle.USD(5000), MaxOrdersPerMinute: 1000, AllowUnprotected: true,
	}})
	require.NoError(b, err)
	b.Cleanup(func() { _ = gate.Close() })
	return gate
}

// countRoundTrips reports the time that work takes, in round trips.
func countRoundTrips(b *testing.B, name string, work func()) {
	start := time.Now()
	work()
	b.ReportMetric(float64(time.Since(start))/float64(roundTripTime), name+"-round-trips")
}

func BenchmarkOpenLiveGate(b *testing.B) {
	for b.Loop() {
		f := newLiveFixture(b)
		var client *hyperliquid.Client
		countRoundTrips(b, "client", func() { client = f.openClient(b) })
		countRoundTrips(b, "gate", func() { f.openGate(b, client, 4) })
	}
}

func BenchmarkReplaceQuotes(b *testing.B) {
	for name, stop := range map[string]bridle.Order{"plain": {}, "stops": {Stop: bridle.USD(90)}} {
		b.Run(name, func(b *testing.B) {
			f := newLiveFixture(b)
			gate, orderIDs, quotes := f.openGate(b, f.openClient(b), 1), make([]int64, 20), make([]bridle.Order, 20)
			for i := range quotes {
				quotes[i] = bridle.Order{
					Symbol: f.symbols[0], Side: bridle.Buy, SizeUSD: bridle.USD(20), Price: bridle.USD(99 - 0.125*float64(i)),
					TimeInForce: bridle.PostOnly, Stop: stop.Stop, Reason: "a quote",
				}
			}
			replace := func() {
				results, err := gate.ReplaceBatch(b.Context(), orderIDs, quotes)
				require.NoError(b, err)
				for i := range results {
					orderIDs[i] = results[i].OrderID
				}
			}
			replace()
			for b.Loop() {
				countRoundTrips(b, "replace", replace)
			}
		})
	}
}

type slowStore struct{ risk.Store }

func (s slowStore) Commit(ctx context.Context, seen int64, rows []risk.Row, now time.Time) (int64, error) {
	time.Sleep(5 * time.Millisecond)
	return s.Store.Commit(ctx, seen, rows, now)
}

// BenchmarkConcurrentEntries places 64 entries at once, on a store whose commit takes 5 ms.
func BenchmarkConcurrentEntries(b *testing.B) {
	market := paper.NewManual(paper.ManualConfig{Clock: time.Now})
	market.SetPrice("ETH", bridle.USD(2000))
	gate, err := risk.Open(b.Context(), paper.New(market, paper.Config{Balance: bridle.USD(1e9)}), risk.Config{Store: slowStore{risk.NewMemoryStore()}, Limits: largeLimits})
	require.NoError(b, err)
	defer gate.Close()
	order := bridle.Order{Symbol: "ETH", Side: bridle.Buy, SizeUSD: bridle.USD(990), Price: bridle.USD(1980), Stop: bridle.USD(1900), Reason: "a bid under the market"}
	for b.Loop() {
		var group sync.WaitGroup
		for range 64 {
			group.Go(func() {
				if _, err := gate.Place(b.Context(), order); err != nil {
					b.Error(err)
				}
			})
		}
		group.Wait()
		b.StopTimer()
		_, err := gate.ClosePosition(b.Context(), "ETH", "cancels the entries")
		require.NoError(b, err)
		b.StartTimer()
	}
}
