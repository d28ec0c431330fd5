package simulation

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/paper"
	"github.com/bridle-go/bridle/risk"
)

// liveVenue presents a paper account as a live venue with Hyperliquid's request rates.
type liveVenue struct {
	*paper.Client
	mu     sync.Mutex
	handle func(bridle.Event)
}

func (v *liveVenue) Info() bridle.VenueInfo {
	return bridle.VenueInfo{Name: "simulated", Network: "paper", Account: "simulated", Live: true, Limits: bridle.VenueLimits{
		Snapshots: bridle.RequestRate{Interval: 4 * time.Second, Burst: 4},
		Lookups:   bridle.RequestRate{Interval: time.Second, Burst: 50},
	}}
}

func (v *liveVenue) Watch(ctx context.Context, symbols []string, handle func(bridle.Event)) (func(), error) {
	v.handle = handle
	return v.Client.Watch(ctx, symbols, v.emit)
}

func (v *liveVenue) emit(event bridle.Event) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.handle(event)
}

type durableStore struct{ risk.Store }

func (durableStore) Durable() bool { return true }

// blockingLog blocks every write while blocked is set, whatever its context, until released is closed.
type blockingLog struct {
	decisionlog.Log
	blocked  atomic.Bool
	released chan struct{}
}

func (l *blockingLog) Append(ctx context.Context, r *decisionlog.Record) error {
	if l.blocked.Load() {
		<-l.released
	}
	return l.Log.Append(ctx, r)
}

// The main simulation runs a gate's background tasks inline, where a blocked log would stop the clock.
func TestLossBoundWithBlockedLog(t *testing.T) {
	for name, step := range map[string]lossStep{
		"slow trend": {priceChange: 0.0005},
		"fast trend": {priceChange: maxTrendStep},
		"funding":    {fundingRate: heavyFundingRate},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { checkLossBoundWithBlockedLog(t, step) })
		})
	}
}

// lossStep is what one second costs a long position, as fractions of its notional.
type lossStep struct{ priceChange, fundingRate float64 }

func checkLossBoundWithBlockedLog(t *testing.T, step lossStep) {
	const balance, notional, limit = 10_000.0, 4900.0, 500.0
	time.Sleep(12 * time.Hour) // the clock starts at midnight
	prices, price := paper.NewManual(paper.ManualConfig{Clock: time.Now}), 2000.0
	prices.SetPrice("ETH", bridle.USD(price))
	venue := &liveVenue{Client: paper.New(prices, paper.Config{Balance: bridle.USD(balance)})}
	log := &blockingLog{Log: decisionlog.NewMemory(0), released: make(chan struct{})}
	gate, err := risk.Open(t.Context(), venue, risk.Config{
		Limits: risk.Limits{Symbols: []string{"ETH"}, MaxPosition: bridle.USD(5000), MaxDailyLoss: bridle.USD(limit), AllowUnprotected: true},
		Store:  durableStore{risk.NewMemoryStore()}, Log: log,
	})
	require.NoError(t, err)
	var strategy sync.WaitGroup
	defer func() {
		close(log.released)
		strategy.Wait()
		assert.NoError(t, gate.Close())
		assert.NoError(t, venue.Close())
	}()
	_, err = gate.Place(t.Context(), bridle.Order{Symbol: "ETH", Side: bridle.Buy, SizeUSD: bridle.USD(notional), Reason: "entry"})
	require.NoError(t, err)

	log.blocked.Store(true)
	strategy.Go(func() { _ = gate.Hold(t.Context(), "ETH", "a record that blocks") })
	for range 400 {
		time.Sleep(time.Second)
		price *= 1 - step.priceChange
		prices.SetPrice("ETH", bridle.USD(price).Round(1))
		if step.fundingRate > 0 {
			prices.PayFunding("ETH", bridle.Num(step.fundingRate))
		}
		venue.emit(bridle.AliveEvent{})
	}

	loss := balance - toFloat(venue.Equity())
	t.Logf("the loss is %.3f of the limit", loss/limit)
	assert.GreaterOrEqual(t, loss, limit)
	assert.LessOrEqual(t, loss, limit+notional*(step.priceChange+step.fundingRate+2*takerFee))
}
