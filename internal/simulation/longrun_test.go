package simulation

import (
	"context"
	"iter"
	"math/rand/v2"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/paper"
	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/stoploss"
)

// longRun is a bot that runs for days. It counts the rows, records and fills that gates read.
type longRun struct {
	t         *testing.T
	rng       *rand.Rand
	prices    *paper.Manual
	account   *paper.Client
	store     risk.Store
	log       *decisionlog.Memory
	gate      *risk.Manager
	orders    int
	resting   int64
	readCount int
}

type countedVenue struct {
	*paper.Client
	read *int
}

func (v countedVenue) Snapshot(ctx context.Context, since time.Time) (bridle.Snapshot, error) {
	s, err := v.Client.Snapshot(ctx, since)
	*v.read += len(s.Fills) + len(s.Funding) + len(s.Orders)
	return s, err
}

type countedStore struct {
	risk.Store
	read *int
}

func (s countedStore) Load(ctx context.Context, after int64) ([]risk.Row, int64, error) {
	rows, version, err := s.Store.Load(ctx, after)
	*s.read += len(rows)
	return rows, version, err
}

type countedLog struct {
	decisionlog.Log
	read *int
}

func (l countedLog) Records(ctx context.Context, f decisionlog.Filter) iter.Seq2[decisionlog.Record, error] {
	return func(yield func(decisionlog.Record, error) bool) {
		for r, err := range l.Log.Records(ctx, f) {
			if *l.read++; !yield(r, err) {
				return
			}
		}
	}
}

func (l *longRun) open() *risk.Manager {
	gate, err := risk.Open(ctx, countedVenue{l.account, &l.readCount}, risk.Config{
		Limits: risk.Limits{
			Symbols: symbols[:], MaxPosition: bridle.USD(50_000), MaxDailyLoss: bridle.USD(100_000), MaxOrdersPerMinute: 100,
		},
		ExitRules: []bridle.ExitRule{stoploss.Fixed{Distance: bridle.Percent(5)}},
		Store:     countedStore{l.store, &l.readCount}, Log: countedLog{l.log, &l.readCount},
	})
	require.NoError(l.t, err)
	return gate
}

func (l *longRun) place(o bridle.Order) risk.Result {
	l.orders++
	o.ClientID, o.Reason = "order "+strconv.Itoa(l.orders), "keeping busy"
	result, err := l.gate.Place(ctx, o)
	require.NoError(l.t, err)
	return result
}

// runRound sends five orders over d. BTC is quoted and never fills, SOL is closed or
// stopped out, and ETH is added to and reduced but never flat.
func (l *longRun) runRound(d time.Duration) {
	if l.resting != 0 {
		_, err := l.gate.Cancel(ctx, "requoting", l.resting)
		require.NoError(l.t, err)
	}
	l.resting = l.place(bridle.Order{Symbol: "BTC", Side: bridle.Buy, SizeUSD: bridle.USD(100), Price: bridle.USD(59_000 + l.rng.IntN(500))}).OrderID
	l.place(bridle.Order{Symbol: "ETH", Side: bridle.Buy, Size: bridle.Num(0.05)})
	l.place(bridle.Order{Symbol: "SOL", Side: bridle.Buy, Size: bridle.Num(2), Stop: bridle.USD(149)})
	l.prices.Advance(d / 2)
	l.place(bridle.Order{Symbol: "ETH", Side: bridle.Sell, Size: bridle.Num(0.05), ReduceOnly: true})
	l.place(bridle.Order{Symbol: "SOL", Side: bridle.Sell, Size: bridle.Num(1), ReduceOnly: true})
	if l.rng.IntN(2) == 0 {
		l.prices.SetPrice("SOL", bridle.USD(148.9))
		l.prices.SetPrice("SOL", bridle.USD(150))
	} else {
		_, err := l.gate.ClosePosition(ctx, "SOL", "done")
		require.NoError(l.t, err)
	}
	_, err := l.gate.Place(ctx, bridle.Order{Symbol: "ETH", Side: bridle.Buy, SizeUSD: bridle.USD(60_000), ClientID: "refused " + strconv.Itoa(l.orders), Reason: "greed"})
	require.ErrorIs(l.t, err, bridle.ErrRefused)
	l.prices.Advance(d / 2)
}

// footprint is what must not grow with age.
type footprint struct{ heap, goroutines, rows, storeBytes, readToStart, openOrders int }

func liveHeap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // pools take two
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

// restart measures the gate and replaces it. Its heap is what closing it frees,
// which leaves out the paper account and the log.
func (l *longRun) restart() (f footprint) {
	f.goroutines, f.openOrders = runtime.NumGoroutine(), len(l.gate.Status().Orders)
	f.heap = liveHeap()
	require.NoError(l.t, l.gate.Close())
	l.gate = nil
	f.heap -= liveHeap()

	rows, _, err := l.store.Load(ctx, 0)
	require.NoError(l.t, err)
	for _, r := range rows {
		f.rows, f.storeBytes = f.rows+1, f.storeBytes+len(r.Key)+len(r.Value)
	}
	l.readCount = 0
	l.gate = l.open()
	f.readToStart = l.readCount
	return f
}

// TestLongRun compares a gate's footprint after warmUpDays with that after several times as long. The warm-up
// exceeds the day for which client IDs are kept.
func TestLongRun(t *testing.T) {
	const warmUpDays = 2
	days, roundsPerDay := 8, 150
	if readEnvInt("BRIDLE_SIM_LONG", 0) > 0 {
		days, roundsPerDay = 30, 6700
	}
	l := &longRun{t: t, rng: rand.New(rand.NewPCG(1, 0)), store: risk.NewMemoryStore(), log: decisionlog.NewMemory(10_000)}
	l.prices = paper.NewManual(paper.ManualConfig{})
	l.account = paper.New(l.prices, paper.Config{Balance: bridle.USD(1_000_000)})
	for i, symbol := range symbols {
		l.prices.SetPrice(symbol, bridle.USD(initialPrices[i]))
	}
	l.gate = l.open()
	for range 1000 { // the gate keeps this many closed trades, so the baseline must have them all
		l.place(bridle.Order{Symbol: "ETH", Side: bridle.Buy, Size: bridle.Num(0.01)})
		_, err := l.gate.ClosePosition(ctx, "ETH", "filling the trade history")
		require.NoError(t, err)
		l.prices.Advance(10 * time.Second)
	}
	l.place(bridle.Order{Symbol: "ETH", Side: bridle.Buy, Size: bridle.Num(1)})
	runDays := func(days int) footprint {
		for range days * roundsPerDay {
			l.runRound(24 * time.Hour / time.Duration(roundsPerDay))
		}
		return l.restart()
	}
	baseline, old := runDays(warmUpDays), runDays(days)
	require.NoError(t, l.gate.Close())
	t.Logf("%d orders\nafter %2d days:      %+v\nafter %2d days more: %+v", l.orders, warmUpDays, baseline, days, old)

	assertFlat := func(name string, baseline, old, tolerance int) {
		assert.LessOrEqual(t, old, baseline+baseline/4+tolerance, name)
	}
	require.Positive(t, baseline.heap, "closing the gate frees it")
	assertFlat("bytes of heap", baseline.heap, old.heap, 64<<10)
	assertFlat("goroutines", baseline.goroutines, old.goroutines, 0)
	assertFlat("rows in the store", baseline.rows, old.rows, 10)
	assertFlat("bytes in the store", baseline.storeBytes, old.storeBytes, 1<<10)
	assertFlat("items read to start", baseline.readToStart, old.readToStart, 10)
	assertFlat("open orders", baseline.openOrders, old.openOrders, 2)
}
