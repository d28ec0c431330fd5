package hyperliquid_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/hyperliquid"
	"github.com/bridle-go/bridle/hyperliquid/hyperliquidtest"
	"github.com/bridle-go/bridle/risk"
)

func weightOf(c call) int {
	switch c.Type {
	case "exchange":
		return 1
	case "l2Book", "allMids", "clearinghouseState", "orderStatus", "exchangeStatus":
		return 2
	}
	return 20
}

// peakWeightPerMinute returns the most weight that calls spent in any minute.
func peakWeightPerMinute(calls []call) (maxValue int) {
	spent, first := 0, 0
	for _, c := range calls {
		for spent += weightOf(c); c.at.Sub(calls[first].at) >= time.Minute; first++ {
			spent -= weightOf(calls[first])
		}
		maxValue = max(maxValue, spent)
	}
	return maxValue
}

func TestConcurrentCallersStayWithinTheLimitAndLeaveTheReserve(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := newStub()
		client := s.open(t)
		ctx, stop := context.WithCancel(t.Context())
		var callers sync.WaitGroup
		for _, call := range []func(){
			func() { _, _ = client.OpenOrders(ctx) },
			func() { _, _ = client.Leverage(ctx, "ETH") },
			func() { _, _ = client.Send(ctx, entryAction()) },
		} {
			callers.Go(func() {
				for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
					call()
				}
			})
		}
		for range 20 {
			time.Sleep(10 * time.Second)
			began := time.Now()
			send(t, client, exitAction())
			assert.Zero(t, time.Since(began), "an exit never waits")
			try(client.Snapshot(ctx, began)).must(t)
			assert.Less(t, time.Since(began), time.Second)
		}
		stop()
		callers.Wait()
		maxValue := peakWeightPerMinute(s.take())
		assert.LessOrEqual(t, maxValue, 1200)
		assert.Greater(t, maxValue, 800)
	})
}

func TestFloodOfEntriesNeverMeetsTheExchangesLimit(t *testing.T) {
	t.Parallel()
	ex := hyperliquidtest.NewWith(t, hyperliquidtest.Config{WeightLimit: 400})
	client := open(t, fakeConfig(ex), func(c *hyperliquid.Config) { c.WeightLimit = 400 })
	ex.Account.Trade("ETH", bridle.Buy, num("1"))
	var err error
	for range 400 {
		_, err = client.Send(t.Context(), action(limitTicket(bridle.Buy, "0.01", "1900", bridle.Immediate)))
	}
	assert.ErrorIs(t, err, bridle.Throttled)
	assert.Equal(t, "rejected by the venue", classifyError(err))
	assert.Equal(t, bridle.Filled, send(t, client, exitAction())[0].Status)
	assert.False(t, slices.ContainsFunc(ex.Requests(), func(r hyperliquidtest.Request) bool { return r.Status == 429 }))
}

func TestEndOfTheAddressBudgetIsKeptForExits(t *testing.T) {
	t.Parallel()
	ex := hyperliquidtest.New(t)
	ex.Account.Trade("ETH", bridle.Buy, num("1"))
	ex.Account.SetRequestsLeft(202)
	client := open(t, fakeConfig(ex))
	resting := send(t, client, entryAction())
	send(t, client, entryAction())
	_, err := client.Send(t.Context(), entryAction())
	assert.ErrorIs(t, err, bridle.Throttled)
	assert.ErrorContains(t, err, "not sent")
	assert.Equal(t, 2, ex.Count("order"))
	assert.Equal(t, []error{nil}, try(client.Cancel(t.Context(), resting)).must(t))
	assert.Equal(t, bridle.Filled, send(t, client, exitAction())[0].Status)
}

func TestAfterA429OnlyExitsGoAtOnce(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := newStub()
		client := s.open(t)
		s.set("exchange", "HTTP 429", statusesReply(resting))
		for range 2 {
			assert.ErrorIs(t, try(client.Send(t.Context(), entryAction())).err, bridle.Throttled)
		}
		send(t, client, exitAction())
		assert.Len(t, s.take(), 2)

		began := time.Now()
		s.set("frontendOpenOrders", "HTTP 429", "[]")
		try(client.OpenOrders(t.Context())).must(t)
		assert.Equal(t, 1500*time.Millisecond, time.Since(began), "a read waits out each pause, and the pause doubles")
	})
}

func TestNoncesNeverRepeatAcrossGoroutinesAndLanes(t *testing.T) {
	t.Parallel()
	ex := newFake(t)
	var senders sync.WaitGroup
	for lane := range 3 {
		client := open(t, fakeConfig(ex), withoutRateLimit)
		client.AsAnotherProcess()
		client.SetLane(lane)
		for range 4 {
			senders.Go(func() {
				for range 30 {
					assert.NoError(t, client.Noop(t.Context()))
				}
			})
		}
	}
	senders.Wait()
	used, perLane := map[int64]bool{}, map[int64]int{}
	for _, r := range ex.Requests() {
		var c call
		if require.NoError(t, json.Unmarshal([]byte(r.Body), &c)); r.Action {
			require.False(t, used[c.Nonce])
			used[c.Nonce] = true
			perLane[c.Nonce%bridle.Lanes]++
		}
	}
	assert.Len(t, perLane, 3)
}

func TestClientsOfOneProcessCanShareAKey(t *testing.T) {
	t.Parallel()
	ex, master := openFakeClient(t)
	sub := open(t, fakeConfig(ex), func(c *hyperliquid.Config) {
		c.Account = ex.NewAccount(hyperliquidtest.AccountConfig{Master: ex.Account}).Address.Hex()
	})
	master.SetLane(0) // each account has a store of its own
	sub.SetLane(0)
	for range 20 {
		require.NoError(t, master.Noop(t.Context()))
		require.NoError(t, sub.Noop(t.Context()))
	}
}

func TestQuietProcessCatchesUpWithABusyOnesNonces(t *testing.T) {
	t.Parallel()
	ex, busy := openFakeClient(t)
	quiet := open(t, fakeConfig(ex))
	busy.SetLane(0)
	quiet.AsAnotherProcess()
	quiet.SetLane(1)
	for range 4000 { // a minute ahead of the clock
		try(busy.Sign(t.Context(), entryAction())).must(t)
	}
	for range 100 {
		require.NoError(t, busy.Noop(t.Context()))
	}
	send(t, quiet, entryAction())
	assert.Equal(t, 2, ex.Count("order"), "the first was turned down for its nonce")
	assert.Len(t, ex.Account.Orders(), 1)
}

func TestSnapshotsKeepComingWhileEverythingElseIsSpent(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := newStub()
		client := s.open(t)
		ctx, stop := context.WithCancel(t.Context())
		var maker sync.WaitGroup
		maker.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(500 * time.Millisecond) {
				_, _ = client.Send(ctx, exitAction())
				for range 20 {
					_, _ = client.Send(ctx, entryAction())
				}
			}
		})
		var longest time.Duration
		for end := time.Now().Add(5 * time.Minute); time.Now().Before(end); {
			last := time.Now()
			time.Sleep(2 * time.Second)
			try(client.Snapshot(ctx, last)).must(t)
			longest = max(longest, time.Since(last))
		}
		stop()
		maker.Wait()
		assert.LessOrEqual(t, longest, 15*time.Second, "the gate calls an account stale after 20")
		assert.LessOrEqual(t, peakWeightPerMinute(s.take()), 1200)
	})
}

func TestAFakeWithoutRateLimitsThrottlesNothing(t *testing.T) {
	t.Parallel()
	_, client := openFakeClient(t)
	miss := entryAction()
	miss.Tickets[0].TimeInForce = bridle.Immediate
	miss.Tickets = slices.Repeat(miss.Tickets, 500)
	for range 21 { // past the 10,000 that an address starts with
		send(t, client, miss)
	}
}

type durable struct{ risk.Store }

func (durable) Durable() bool { return true }

// With no socket, a snapshot is the only way to learn of a partial fill or a lost stop.
func TestAGateWithoutASocketNeverRunsOutOfSnapshots(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		dexes   []string
		limit   int
		longest time.Duration
	}{
		{nil, 1200, 5 * time.Second},
		{[]string{"a"}, 1200, 7500 * time.Millisecond},
		{[]string{"a", "b"}, 1200, 10500 * time.Millisecond},
		{[]string{"a", "b", "c"}, 1200, 15500 * time.Millisecond},
		{nil, 600, 12000 * time.Millisecond},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := newStub()
			market := `{"markPx":"2000","oraclePx":"2000","funding":"0","openInterest":"1","dayNtlVlm":"1"}`
			s.set("metaAndAssetCtxs", "["+stubMeta+",["+market+","+market+","+market+"]]")
			s.set("perpDexs", `[null,{"name":"a"},{"name":"b"},{"name":"c"}]`)
			s.on("l2Book", func(call) string {
				return fmt.Sprintf(`{"coin":"ETH","time":%d,"levels":[[{"px":"1999","sz":"9","n":1}],[{"px":"2001","sz":"9","n":1}]]}`, time.Now().UnixMilli())
			})
			s.on("meta", func(c call) string {
				if c.Dex == "" {
					return stubMeta
				}
				return fmt.Sprintf(`{"universe":[{"name":"%s:X","szDecimals":2,"maxLeverage":5}]}`, c.Dex)
			})
			client := s.open(t, func(config *hyperliquid.Config) { config.Dexes, config.WeightLimit = c.dexes, c.limit })
			limits := risk.Limits{Symbols: []string{"ETH"}, MaxPosition: bridle.USD(5000), MaxDailyLoss: bridle.USD(500)}
			openGate(t, client, risk.Config{Limits: limits, Store: durable{risk.NewMemoryStore()}})
			time.Sleep(10 * time.Minute)

			reads := slices.DeleteFunc(s.take(), func(c call) bool { return c.Type != "userFillsByTime" })
			require.Greater(t, len(reads), 10)
			var longest time.Duration
			for i := 1; i < len(reads); i++ {
				if reads[i].at.Sub(reads[0].at) > 90*time.Second { // opening has spent some of the first minute
					longest = max(longest, reads[i].at.Sub(reads[i-1].at))
				}
			}
			assert.LessOrEqual(t, longest, c.longest, "%d dexes, a limit of %d", len(c.dexes), c.limit)
			t.Logf("%d dexes, a limit of %d: %s", len(c.dexes), c.limit, longest)
		})
	}
}

func TestClientsOfOneProcessShareTheDefaultLimits(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := newStub()
		config := s.config(t)
		ctx, stop := context.WithTimeout(t.Context(), 3*time.Minute)
		defer stop()
		var callers sync.WaitGroup
		for range 4 {
			client := open(t, config)
			callers.Go(func() {
				for ; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
					_, _ = client.Send(ctx, entryAction())
					_, _ = client.Snapshot(ctx, time.Now())
				}
			})
		}
		callers.Wait()
		assert.LessOrEqual(t, peakWeightPerMinute(s.take()), 1200)
	})
}

// socketRefuser fails every WebSocket handshake with a status, and counts them.
type socketRefuser struct {
	*stub
	status    int
	dialCount atomic.Int64
}

func (r *socketRefuser) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method == http.MethodPost {
		return r.stub.RoundTrip(request)
	}
	r.dialCount.Add(1)
	return &http.Response{StatusCode: r.status, Body: http.NoBody}, nil
}

func TestReconnectsOfManyWatchesStayWithinTheAddressLimit(t *testing.T) {
	t.Parallel()
	for status, maxDials := range map[int]int64{http.StatusServiceUnavailable: 30, http.StatusTooManyRequests: 16} {
		synctest.Test(t, func(t *testing.T) {
			transport := &socketRefuser{stub: newStub(), status: status}
			config := transport.config(t)
			config.NoSocket, config.HTTPClient = false, &http.Client{Transport: transport}
			client, started := open(t, config), time.Now()
			for range 8 {
				t.Cleanup(try(client.Watch(t.Context(), nil, func(bridle.Event) {})).must(t))
			}
			time.Sleep(time.Minute - time.Since(started))
			assert.LessOrEqual(t, transport.dialCount.Load(), maxDials)
		})
	}
}

// slowTransport adds a round-trip time to each request.
type slowTransport struct{ *stub }

func (s slowTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	time.Sleep(100 * time.Millisecond)
	return s.stub.RoundTrip(request)
}

func TestOpenTakesTwoRoundTrips(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s, started := newStub(), time.Now()
		open(t, s.config(t), func(c *hyperliquid.Config) { c.HTTPClient = &http.Client{Transport: slowTransport{s}} })
		assert.Len(t, s.take(), 7)
		assert.Equal(t, 200*time.Millisecond, time.Since(started))
	})
}
