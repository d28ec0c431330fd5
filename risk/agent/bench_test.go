package agent_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/risk/agent"
)

func newBenchmarkFixture(b *testing.B, config agent.Config) *fixture {
	b.ReportAllocs()
	return newFixture(b, config, func(c *risk.Config) {
		c.Log, c.Swaps = decisionlog.NewMemory(1000), nil
		c.Limits.MaxDailySpend, c.Limits.MaxOrdersPerMinute = decimal.Decimal{}, 1000
	})
}

func (f *fixture) runBenchmark(b *testing.B, tool, args string) {
	for raw := []byte(args); b.Loop(); {
		if _, err := f.agent.Call(b.Context(), tool, raw); err != nil {
			b.Fatal(err)
		}
	}
}

// BenchmarkPipeline is the pipeline alone, around a tool that does nothing: an
// order's arguments, the kill switch, the tier, a hook, a yes and the log.
func BenchmarkPipeline(b *testing.B) {
	type order struct {
		Symbol   string          `json:"symbol" maxLength:"128"`
		Side     bridle.Side     `json:"side" enum:"buy,sell"`
		SizeUSD  decimal.Decimal `json:"sizeUsd" exclusiveMinimum:"0"`
		StopLoss decimal.Decimal `json:"stopLoss" exclusiveMinimum:"0"`
		Reason   string          `json:"reason"`
	}
	f := newBenchmarkFixture(b, agent.Config{
		Tools: []agent.Tool{agent.Func[order]{
			Name: "nothing", Description: "Does nothing.", Tier: agent.ConfirmAlways, Run: func(context.Context, order) (any, error) { return nil, nil },
		}},
		Hooks: []agent.Hook{{Name: "allow", Check: func(context.Context, agent.Call) error { return nil }}},
	})
	f.agent = f.tools.Conversation(agent.ConfirmerFunc(func(context.Context, agent.Call) (bool, error) { return true, nil }))
	f.runBenchmark(b, "nothing", buy)
}

// BenchmarkOrder places an order on paper. What a tool adds is its ns/op less that of "gate".
func BenchmarkOrder(b *testing.B) {
	order := bridle.Order{Symbol: "ETH", Side: bridle.Buy, SizeUSD: bridle.USD(990), Price: bridle.USD(1980), Stop: bridle.USD(1900), Reason: "dip"}
	for _, way := range []string{"gate", "autopilot", "confirmed"} {
		b.Run(way, func(b *testing.B) {
			f := newBenchmarkFixture(b, agent.Config{Autopilot: way == "autopilot"})
			f.agent = f.tools.Conversation(agent.ConfirmerFunc(func(context.Context, agent.Call) (bool, error) { return true, nil }))
			var placing time.Duration
			for raw := []byte(restingBuy); b.Loop(); {
				var err error
				start := time.Now()
				if way == "gate" {
					_, err = f.gate.Place(b.Context(), order)
				} else {
					_, err = f.agent.Call(b.Context(), "place_order", raw)
				}
				if placing += time.Since(start); err == nil {
					_, err = f.gate.ClosePosition(b.Context(), "ETH", "cancels the order")
				}
				if err != nil {
					b.Fatal(err)
				}
				f.market.Advance(time.Second)
			}
			b.ReportMetric(float64(placing.Nanoseconds())/float64(b.N), "ns/op")
		})
	}
}

func BenchmarkRead(b *testing.B) {
	for _, call := range [][2]string{{"get_limits", ``}, {"get_book", `{"symbol":"ETH"}`}, {"get_candles", `{"symbol":"ETH","interval":"1m","count":200}`}} {
		b.Run(call[0], func(b *testing.B) {
			f := newBenchmarkFixture(b, autopilot)
			for i := range 200 {
				f.market.SetPrice("ETH", bridle.USD(2000+i))
				f.market.Advance(time.Minute)
			}
			f.runBenchmark(b, call[0], call[1])
		})
	}
}

func BenchmarkFence(b *testing.B) {
	for name, piece := range map[string]string{
		"json": `{"time":"2026-01-05T12:01:00.000Z","open":2000.1,"high":2010.5},`, "prose": strings.Join(ordinaryTexts, " "), "brackets": "<",
	} {
		for _, size := range []int{1 << 10, 1 << 20} {
			b.Run(fmt.Sprint(name, "/", size), func(b *testing.B) {
				f, text := newBenchmarkFixture(b, autopilot), strings.Repeat(piece, size/len(piece))
				b.SetBytes(int64(len(text)))
				for b.Loop() {
					if _, err := f.tools.Fence(b.Context(), "news", text); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
