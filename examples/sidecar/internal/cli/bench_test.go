package cli

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// newBenchmarkFixture is paper in memory, with no simulated latency and limits that never bind.
func newBenchmarkFixture(b *testing.B) *fixture {
	return newPaperFixture(b).with(vars{"BRIDLE_PAPER_BALANCE": "1e9", "BRIDLE_DAILY_LOSS_USD": "1e8", "BRIDLE_MAX_ORDERS_PER_MIN": "1e9"})
}

// benchOrders are by turns an entry with a stop and the sale that closes it. Both fill.
var benchOrders = func() (orders []string) {
	for i := range 17 * 41 {
		orders = append(orders,
			fmt.Sprintf(`{"symbol":"ETH","side":"buy","sizeUsd":%d,"stopLoss":%d,"reason":"breakout retest"}`, 20+i%17, 1900+i%41),
			`{"symbol":"ETH","side":"sell","sizeUsd":100,"reduceOnly":true,"reason":"taking it off"}`)
	}
	return orders
}()

func benchOrder(i int) string { return benchOrders[i%len(benchOrders)] }

func benchHTTP(b *testing.B, f *fixture, route string, body func(int) string) {
	s := f.serveHTTP()
	for i := 0; b.Loop(); i++ {
		if status, answer, err := s.send(b.Context(), testToken, route, body(i)); status != 200 {
			b.Fatal(i, string(answer), err)
		}
	}
}

func noBody(int) string { return "" }

// The baseline is an empty request to the same process.
func BenchmarkHTTPOrder(b *testing.B) {
	b.Run("bridle", func(b *testing.B) { benchHTTP(b, newBenchmarkFixture(b), "POST /orders", benchOrder) })
	b.Run("baseline", func(b *testing.B) { benchHTTP(b, newBenchmarkFixture(b), "GET /health", noBody) })
}

// As "bridle init" sets it up: the account, the store and the log are on disk.
func BenchmarkHTTPOrderOnDisk(b *testing.B) {
	benchHTTP(b, newBenchmarkFixture(b).with(vars{"BRIDLE_PAPER_FILE": "paper.json", "BRIDLE_LOG_FILE": "log.jsonl"}), "POST /orders", benchOrder)
}

// The baseline is a ping.
func BenchmarkMCPOrder(b *testing.B) {
	b.Run("bridle", func(b *testing.B) {
		s := newBenchmarkFixture(b).connect(protocols[0], nil)
		for i := 0; b.Loop(); i++ {
			if result, err := s.CallTool(b.Context(), call("place_order", benchOrder(i))); err != nil || result.IsError {
				b.Fatal(i, string(encode(result)), err)
			}
		}
	})
	b.Run("baseline", func(b *testing.B) {
		s := newBenchmarkFixture(b).connect(protocols[0], nil)
		for b.Loop() {
			if err := s.Ping(b.Context(), nil); err != nil {
				b.Fatal(err)
			}
		}
	})
}

// BenchmarkIdleMemory gives the resident set of a sidecar that holds a position
// and has followed the stream for five seconds.
func BenchmarkIdleMemory(b *testing.B) {
	for name, newFixture := range map[string]func(testing.TB) *fixture{"paper": newPaperFixture, "live": newLiveFixture} {
		b.Run(name, func(b *testing.B) {
			s := newFixture(b).with(vars{"BRIDLE_PAPER_FILE": "paper.json", "BRIDLE_LOG_FILE": "log.jsonl"}).serveHTTP()
			s.expect(200, "POST /orders", ethEntry)
			for b.Loop() {
				time.Sleep(5 * time.Second)
			}
			status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.Process.Pid))
			if err != nil {
				b.Skip("needs Linux's /proc")
			}
			kB, err := strconv.ParseFloat(regexp.MustCompile(`VmRSS:\s*(\d+)`).FindStringSubmatch(string(status))[1], 64)
			require.NoError(b, err)
			b.ReportMetric(kB*1024/1e6, "MB")
			b.ReportMetric(0, "ns/op")
		})
	}
}
