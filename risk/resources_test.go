package risk_test

import (
	"context"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/risk"
)

// Promise 6: no caller can exhaust the request budget, memory, the store or the log.

func measureHeap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

func (f *fixture) storeRowCount() int {
	rows, _, err := f.store.Load(f.ctx, 0)
	f.NoError(err)
	return len(rows)
}

// Hyperliquid allows 1,200 requests a minute.
func TestNoRetryLoopExhaustsTheRequestBudget(t *testing.T) {
	unmatched := with(reduceOnly(sell("ETH", 1, 2100, 0)), func(o *bridle.Order) { o.TimeInForce = bridle.Immediate })
	crossing := with(reduceOnly(sell("ETH", 1, 1990, 0)), func(o *bridle.Order) { o.TimeInForce = bridle.PostOnly })
	for name, request := range map[string]func(f *fixture, filledID int64){
		"an exit that never matches":        func(f *fixture, _ int64) { _, _ = f.gate.Place(f.ctx, unmatched) },
		"a batch that never matches":        func(f *fixture, _ int64) { _, _ = f.gate.PlaceBatch(f.ctx, []bridle.Order{unmatched, unmatched}) },
		"a post-only exit that would cross": func(f *fixture, _ int64) { _, _ = f.gate.Place(f.ctx, crossing) },
		"an exit below the minimum":         func(f *fixture, _ int64) { _, _ = f.gate.Place(f.ctx, reduceOnly(sell("ETH", 0.0001, 0, 0))) },
		"an exit on the wrong side":         func(f *fixture, _ int64) { _, _ = f.gate.Place(f.ctx, reduceOnly(buy("ETH", 1, 0, 0))) },
		"a cancel of a filled order":        func(f *fixture, id int64) { _, _ = f.gate.Cancel(f.ctx, "", id) },
		"a replace of a filled order":       func(f *fixture, id int64) { _, _ = f.gate.Replace(f.ctx, id, reduceOnly(sell("ETH", 1, 2100, 0))) },
		"a close while flat":                func(f *fixture, _ int64) { _, _ = f.gate.Trader.ClosePosition(f.ctx, "SOL", "a test") },
		"a moving take-profit": func(f *fixture, _ int64) {
			_, _ = f.gate.SetTakeProfit(f.ctx, "ETH", bridle.Num(2100+f.gate.Now().Second()), "a test")
		},
		"a resting exit and its cancel": func(f *fixture, _ int64) {
			if result, err := f.gate.Place(f.ctx, reduceOnly(sell("ETH", 1, 2100, 0))); err == nil {
				_, _ = f.gate.Cancel(f.ctx, "", result.OrderID)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			runScenario(t, scenario{modes: liveModeOnly}, func(f *fixture) {
				filledID := f.enter(buy("ETH", 1, 2000, 1900)).OrderID
				countRequestsInAMinute := func() int {
					_, cancelsBefore := f.venue.requestCounts()
					actionsBefore := len(f.venue.sentActions())
					for end := time.Now().Add(time.Minute); time.Now().Before(end); time.Sleep(50 * time.Millisecond) {
						request(f, filledID)
					}
					_, cancels := f.venue.requestCounts()
					return len(f.venue.sentActions()) - actionsBefore + cancels - cancelsBefore
				}
				countRequestsInAMinute()
				f.Less(countRequestsInAMinute(), 200, "after the burst")
				f.Less(f.venue.reserveCount.Load(), int64(50))

				start := time.Now()
				f.NoError(errorOf(f.gate.Trader.ClosePosition(f.ctx, "ETH", "a test")))
				f.Less(time.Since(start), time.Second)
				f.Empty(f.venueSnapshot().Positions)
			})
		})
	}
}

func TestPointlessRequestsDoNotGrowMemoryTheStoreOrTheLog(t *testing.T) {
	const callCount = 10_000
	for name, request := range map[string]func(f *fixture, reason string) error{
		"exit while flat": func(f *fixture, reason string) error {
			return errorOf(f.gate.Place(f.ctx, with(reduceOnly(sell("ETH", 1, 0, 0)), func(o *bridle.Order) { o.Reason = reason })))
		},
		"refused entry": func(f *fixture, reason string) error {
			return errorOf(f.gate.Place(f.ctx, with(buy("ETH", 100, 2000, 1900), func(o *bridle.Order) { o.Reason = reason })))
		},
		"hold": func(f *fixture, reason string) error { return f.gate.Hold(f.ctx, "ETH", reason) },
		"close while flat": func(f *fixture, reason string) error {
			return errorOf(f.gate.Trader.ClosePosition(f.ctx, "ETH", reason))
		},
		"stop while flat": func(f *fixture, reason string) error { return errorOf(f.gate.SetStop(f.ctx, "ETH", n(1900), reason)) },
		"unknown cancel":  func(f *fixture, reason string) error { return errorOf(f.gate.Cancel(f.ctx, reason, 12345)) },
		"sale of nothing": func(f *fixture, reason string) error {
			return errorOf(f.gate.Swap(f.ctx, bridle.Swap{Token: pepe, Side: bridle.Sell, Size: n(100), Reason: reason}))
		},
		"spend of a cent": func(f *fixture, reason string) error { return f.gate.Spend(f.ctx, n(0.01), reason, spendNothing) },
	} {
		t.Run(name, func(t *testing.T) {
			runScenario(t, withPools(risk.Limits{}).inModes(liveModeOnly), func(f *fixture) {
				heapBefore, rowsBefore := measureHeap(), f.storeRowCount()
				for range callCount {
					_ = request(f, strings.Repeat("x", 8000))
				}
				f.Empty(f.venue.sentActions())
				f.Less(f.storeRowCount()-rowsBefore, callCount/8)
				f.Less(measureHeap()-heapBefore, 16e6, "the heap, which includes the log; unbounded growth is 80 MB")

				f.enter(buy("ETH", 1, 2000, 1900))
				f.Equal("a test", f.lastRecord(decisionlog.PlaceOrder).Reason, "an order that is sent is always logged")
			})
		})
	}
}

func TestHoldReportsItsRateLimit(t *testing.T) {
	runScenario(t, scenario{modes: []mode{memoryMode}}, func(f *fixture) {
		var err error
		reason := strings.Repeat("x", 8000)
		for i := 0; err == nil && i < 10_000; i++ {
			err = f.gate.Hold(f.ctx, "ETH", reason)
		}
		f.requireRefusal(bridle.RateLimited, err)
		f.wait(time.Minute)
		f.NoError(f.gate.Hold(f.ctx, "ETH", reason))
	})
}

// blockingLog blocks and ignores its context, as a write to a full pipe does.
type blockingLog struct {
	decisionlog.Log
	blocked atomic.Bool
	release chan struct{}
}

func (l *blockingLog) Append(ctx context.Context, record *decisionlog.Record) error {
	if l.blocked.Load() {
		<-l.release
	}
	return l.Log.Append(context.WithoutCancel(ctx), record)
}

func TestABlockedLogDelaysNoExit(t *testing.T) {
	for name, exit := range map[string]func(f *fixture){
		"flatten": func(f *fixture) { _ = f.gate.Kill(f.ctx, risk.Flatten, "a test") },
		"close":   func(f *fixture) { _, _ = f.gate.ClosePosition(f.ctx, "ETH", "a test") },
		"batch":   func(f *fixture) { _, _ = f.gate.PlaceBatch(f.ctx, []bridle.Order{{}, sell("ETH", 1, 0, 0)}) },
		"order":   func(f *fixture) { _, _ = f.gate.Place(f.ctx, sell("ETH", 1, 0, 0)) },
		"daily limit": func(f *fixture) {
			for range 7 {
				f.market.PayFunding("ETH", n(0.04))
				time.Sleep(time.Millisecond)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			var log *blockingLog
			s := scenario{modes: liveModeOnly, beforeOpen: func(f *fixture) {
				log = &blockingLog{Log: f.log, release: make(chan struct{})}
				f.config.Log = log
			}}
			runScenario(t, s, func(f *fixture) {
				defer close(log.release)
				f.enter(buy("ETH", 1, 2000, 1900))
				f.place(buy("ETH", 0.1, 1950, 1900))
				log.blocked.Store(true)
				go func() { _ = f.gate.Hold(f.ctx, "", "the first write to block") }()
				f.cancelStopsExternally("ETH")
				f.wait(protectionDeadline)
				f.requirePosition("ETH", 1, "1@1900")

				go exit(f)
				f.wait(5 * time.Second)
				f.Empty(f.venueSnapshot().Positions)
			})
		})
	}
}
