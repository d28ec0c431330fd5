package hyperliquid_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/hyperliquid/hyperliquidtest"
)

// The tests in this file act as a strategy that tries to remove its own protection.

func TestShrinkingAStopLeavesNoSizeUnprotected(t *testing.T) {
	forEachBehavior(t, func(t *testing.T, ex *hyperliquidtest.Exchange) {
		gate, ctx := openDefaultGate(t, ex), t.Context()
		try(gate.Place(ctx, buyOneETH(1980))).must(t)
		try(gate.Place(ctx, bridle.Order{Symbol: "ETH", Side: bridle.Sell, Size: num("0.9"), ReduceOnly: true, Reason: "shrink"})).must(t)
		again := buyOneETH(1950)
		again.Size = num("0.9")
		try(gate.Place(ctx, again)).must(t)
		for end := time.Now().Add(2 * time.Second); time.Now().Before(end); time.Sleep(20 * time.Millisecond) {
			for _, o := range ex.Account.Orders() {
				_, _ = gate.Cancel(ctx, "remove", o.ID) // the gate refuses those that it needs
				require.False(t, stopCoverage(ex).LessThan(num("1")), "stops cover %s of 1", stopCoverage(ex))
			}
		}
	})
}

func TestRestrictedCallersLeaveTheReserve(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := newStub()
		s.on("l2Book", func(call) string {
			return fmt.Sprintf(`{"coin":"ETH","time":%d,"levels":[[],[]]}`, time.Now().UnixMilli())
		})
		client := s.open(t)
		time.Sleep(2 * time.Minute)
		restricted, stop := context.WithCancel(bridle.WithReserve(t.Context(), false))
		var callers sync.WaitGroup
		for _, call := range []func(){
			func() { _, _ = client.Send(restricted, exitAction()) },
			func() {
				_, _ = client.Cancel(restricted, []bridle.OrderState{{ID: 1, Ticket: exitAction().Tickets[0]}})
			},
			func() { _, _ = client.Lookup(restricted, bridle.Ref{1}, time.Time{}) },
			func() { _, _ = client.Snapshot(restricted, time.Now()) },
			func() { _, _ = client.Book(restricted, "ETH") },
		} {
			callers.Go(func() {
				for ; restricted.Err() == nil; time.Sleep(20 * time.Millisecond) {
					call()
				}
			})
		}
		for range 15 {
			time.Sleep(10 * time.Second)
			started := time.Now()
			try(client.Snapshot(t.Context(), started)).must(t)
			try(client.Book(t.Context(), "ETH")).must(t)
			send(t, client, exitAction())
			assert.Zero(t, time.Since(started), "the gate's own reads and exits do not wait")
		}
		stop()
		callers.Wait()
		assert.LessOrEqual(t, peakWeightPerMinute(s.take()), 1200)
	})
}

func TestRestrictedExitsLeaveTheLastHundredRequests(t *testing.T) {
	t.Parallel()
	ex := hyperliquidtest.New(t)
	ex.Account.SetRequestsLeft(101)
	client, restricted := open(t, fakeConfig(ex)), bridle.WithReserve(t.Context(), false)
	try(client.Send(restricted, exitAction())).must(t)
	assert.ErrorIs(t, try(client.Send(restricted, exitAction())).err, bridle.Throttled)
	send(t, client, exitAction())
	assert.Equal(t, 2, ex.Count("order"))
}

func TestUnifiedAccountKeepsTheEndOfItsDailyActionsForExits(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := newStub()
		s.set("userAbstraction", `"unifiedAccount"`)
		client, restricted := s.open(t), bridle.WithReserve(t.Context(), false)
		setUsed := func(used int) { // by another process
			s.set("userRateLimit", fmt.Sprintf(`{"cumVlm":"0","nRequestsUsed":%d,"nRequestsCap":1000000000}`, used))
			try(client.RateLimit(t.Context())).must(t)
		}
		setUsed(44_999)
		send(t, client, entryAction())
		assert.ErrorContains(t, try(client.Send(t.Context(), entryAction())).err, "50,000 a day")
		try(client.Send(restricted, exitAction())).must(t)
		setUsed(48_000)
		assert.ErrorIs(t, try(client.Send(restricted, exitAction())).err, bridle.Throttled)
		send(t, client, exitAction())
		time.Sleep(25 * time.Hour)
		send(t, client, entryAction())
	})
}

func TestOwnRestingExitsCostASnapshotNoFurtherReads(t *testing.T) {
	t.Parallel()
	ex, client := openFakeClient(t)
	ex.Account.Trade("ETH", bridle.Buy, num("4"))
	resting := limitTicket(bridle.Sell, "0.01", "2100", bridle.GoodTillCancel)
	resting.ReduceOnly = true
	send(t, client, action(slices.Repeat([]bridle.Ticket{resting}, 300)...))
	snapshot := try(client.Snapshot(t.Context(), epoch)).must(t)
	assert.Len(t, snapshot.Orders, 300)
	assert.False(t, snapshot.OrdersTruncated)
	assert.Zero(t, ex.Count("orderStatus"))
}
