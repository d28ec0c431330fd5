package hyperliquid_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/hyperliquid"
	"github.com/bridle-go/bridle/hyperliquid/hyperliquidtest"
	"github.com/bridle-go/bridle/risk"
)

// The tests in this file run the gate and the client against behavior that mainnet
// captures and other projects have shown. Each asserts on the exchange's state.

// behaviors has both readings of everything that is unverified.
var behaviors = map[string]hyperliquidtest.Behavior{
	"pessimistic": {},
	"optimistic": {
		CancelFiredRemainder: true, KeepMarketTriggerLimit: true, KeepTriggerSize: true,
		PublishResize: true, ListAllOrders: true, KeepSocketOpen: true,
	},
}

// forEachBehavior runs test in parallel on an exchange of each behavior.
func forEachBehavior(t *testing.T, test func(*testing.T, *hyperliquidtest.Exchange)) {
	t.Parallel()
	for name, behavior := range behaviors {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, hyperliquidtest.NewWith(t, hyperliquidtest.Config{Behavior: behavior}))
		})
	}
}

func openDefaultGate(t *testing.T, ex *hyperliquidtest.Exchange) *risk.Manager {
	return openGate(t, open(t, fakeConfig(ex)), gateConfig(t))
}

func buyOneETH(stop float64) bridle.Order {
	return bridle.Order{Symbol: "ETH", Side: bridle.Buy, Size: num("1"), Stop: bridle.USD(stop), Reason: "breakout"}
}

func restingBuy(price, stop float64) bridle.Order {
	order := buyOneETH(stop)
	order.Price = bridle.USD(price)
	return order
}

func waitUntilFlat(t *testing.T, ex *hyperliquidtest.Exchange) {
	t.Helper()
	waitUntil(t, "no position and no order", func() bool { return len(ex.Account.Positions())+len(ex.Account.Orders()) == 0 })
}

func TestFiredStopThatRestsIsCancelledAndClosed(t *testing.T) {
	forEachBehavior(t, func(t *testing.T, ex *hyperliquidtest.Exchange) {
		gate := openDefaultGate(t, ex)
		try(gate.Place(t.Context(), buyOneETH(1940))).must(t)
		ex.SetPrice("ETH", bridle.USD(1700))
		waitUntilFlat(t, ex)
		assertDecimal(t, "1699.9", ex.Account.Fills()[1].Price)
	})
}

func TestResizedReduceOnlyOrderIsNotAFill(t *testing.T) {
	forEachBehavior(t, func(t *testing.T, ex *hyperliquidtest.Exchange) {
		gate, ctx := openDefaultGate(t, ex), t.Context()
		try(gate.Place(ctx, buyOneETH(1940))).must(t)
		sell := bridle.Order{Symbol: "ETH", Side: bridle.Sell, Size: num("1"), Price: bridle.USD(2100), ReduceOnly: true, Reason: "target"}
		resting := try(gate.Place(ctx, sell)).must(t)
		sell.Size, sell.Price = num("0.5"), decimal.Decimal{}
		try(gate.Place(ctx, sell)).must(t)
		try(gate.Cancel(ctx, "done", resting.OrderID)).must(t)
		time.Sleep(200 * time.Millisecond) // lets the cancel's order update arrive
		assert.True(t, try(gate.ClosePosition(ctx, "ETH", "done")).must(t).Remaining.IsZero())
		assert.Empty(t, ex.Account.Positions())
	})
}

func TestTWAPLossCountsTowardTheDailyLimit(t *testing.T) {
	t.Parallel()
	for _, beforeOpen := range []bool{true, false} {
		ex := hyperliquidtest.New(t)
		var gate *risk.Manager
		if !beforeOpen {
			gate = openDefaultGate(t, ex)
		}
		ex.Account.TradeTWAPSlice("ETH", bridle.Buy, num("4"))
		ex.SetPrice("ETH", bridle.USD(1850))
		ex.Account.TradeTWAPSlice("ETH", bridle.Sell, num("4"))
		if beforeOpen {
			gate = openDefaultGate(t, ex)
		}
		waitUntil(t, "the daily PnL", func() bool { return gate.Status().DayResult.Equal(num("-607.73")) })
		assert.ErrorIs(t, try(gate.Place(t.Context(), buyOneETH(1800))).err, bridle.HaltedDailyLoss)
	}
}

func TestCapHoldsWithATruncatedOrderList(t *testing.T) {
	t.Parallel()
	ex, client := openFakeClient(t)
	config := gateConfig(t)
	config.Limits.MaxPosition, config.Limits.MaxOrdersPerMinute = bridle.USD(3000), 1000
	gate := openGate(t, client, config)
	order := restingBuy(1990, 1950)
	order.Size = num("0.01")
	fillCap := func() {
		for range 160 {
			_, _ = gate.Place(t.Context(), order) // the cap refuses some
		}
	}
	fillCap()
	require.Len(t, ex.Account.Orders(), 300)
	time.Sleep(1100 * time.Millisecond) // the gate ends no absent order that is younger than a second
	ex.ResetRequests()
	ex.Account.Deposit(bridle.USD(1)) // makes the gate take a snapshot
	waitUntil(t, "a snapshot", func() bool { return ex.Count("userFillsByTime") > 0 })
	time.Sleep(200 * time.Millisecond)
	fillCap()
	assert.Len(t, ex.Account.Orders(), 300)

	require.NoError(t, gate.Kill(t.Context(), risk.Pause, "test"))
	waitUntilFlat(t, ex)
}

func TestOwnersTrailingStopStaysAndCountsOnceActive(t *testing.T) {
	t.Parallel()
	ex := hyperliquidtest.New(t)
	ex.Account.Trade("ETH", bridle.Buy, num("1"))
	stop := ex.Account.PlaceTrailingStop(hyperliquidtest.TrailingStop{
		Symbol: "ETH", Side: bridle.Sell, Size: num("1"), Retracement: bridle.Percent(3), Activation: bridle.USD(2050),
	})
	gate, order := openDefaultGate(t, ex), buyOneETH(1950)
	order.Size = num("0.1")
	assert.ErrorIs(t, try(gate.Place(t.Context(), order)).err, bridle.NoStopLoss, "an inactive trailing stop protects nothing")
	try(gate.SetTakeProfit(t.Context(), "ETH", bridle.USD(2300), "target")).must(t)

	ex.SetPrice("ETH", bridle.USD(2100))
	waitUntil(t, "an entry", func() bool { return try(gate.Place(t.Context(), order)).err == nil })
	try(gate.SetTakeProfit(t.Context(), "ETH", bridle.USD(2400), "target")).must(t)
	assert.True(t, slices.ContainsFunc(ex.Account.Orders(), func(o bridle.OrderState) bool {
		return o.ID == stop.ID && o.Trigger.Equal(num("2037"))
	}))
}

func TestRepricedEntryGetsItsStop(t *testing.T) {
	ex, gate := newGateFixture(t)
	result := try(gate.Place(t.Context(), restingBuy(1980, 1940))).must(t)
	ex.Account.Reprice(result.OrderID, bridle.USD(1990))
	ex.PrintTrade("ETH", bridle.Sell, num("1"), num("1989"))
	waitForStopCoverage(t, ex, "1")
	assertDecimal(t, "1940", ex.Account.Orders()[0].Trigger)
}

func TestTransferBetweenDexesDuringASnapshotIsNoLoss(t *testing.T) {
	t.Parallel()
	ex := hyperliquidtest.NewWith(t, hyperliquidtest.Config{NoRateLimits: true, Account: hyperliquidtest.AccountConfig{
		Balance: bridle.USD(5000), DexBalances: map[string]decimal.Decimal{"xyz": bridle.USD(5000)},
	}})
	ex.Account.Trade("ETH", bridle.Buy, num("1"))
	ex.SetPrice("ETH", bridle.USD(1700))
	ex.Account.Trade("ETH", bridle.Sell, num("1"))
	config := gateConfig(t)
	config.Limits.MaxDailyLoss, config.Limits.MaxDailyLossOfEquity = decimal.Decimal{}, bridle.Percent(5)
	client := open(t, fakeConfig(ex), withoutRateLimit, withDex)
	gate := openGate(t, client, config)
	transferDuringRead := func(from, to string) {
		ex.Inject(hyperliquidtest.Fault{On: "clearinghouseState", Skip: 1, Before: func() { ex.Account.Transfer(from, to, bridle.USD(4500)) }})
	}

	ex.ResetRequests()
	transferDuringRead("xyz", "")
	ex.Account.Deposit(bridle.USD(1)) // makes the gate take a snapshot
	waitUntil(t, "two snapshots", func() bool { return ex.Count("userFillsByTime") > 1 })
	assert.Empty(t, gate.Status().Halts)
	require.NoError(t, gate.Close())

	transferDuringRead("", "xyz")
	assertDecimal(t, ex.Account.Equity().String(), try(client.Snapshot(t.Context(), epoch)).must(t).Equity)
}

func TestPortfolioMarginWithoutAUSDCRowOpensAndCloses(t *testing.T) {
	t.Parallel()
	ex := hyperliquidtest.NewWith(t, hyperliquidtest.Config{Account: hyperliquidtest.AccountConfig{Mode: hyperliquidtest.PortfolioMargin}})
	ex.Account.Trade("ETH", bridle.Buy, num("1"))
	ex.Inject(hyperliquidtest.Fault{
		On: "spotClearinghouseState", Times: hyperliquidtest.Forever,
		Body: `{"portfolioMarginEnabled":true,"balances":[{"coin":"HYPE","token":150,"total":"300.0","hold":"0.0","entryNtl":"0.0"}]}`,
	})
	gate := openDefaultGate(t, ex)
	assert.ErrorIs(t, try(gate.Place(t.Context(), buyOneETH(1950))).err, bridle.ErrRefused)
	try(gate.ClosePosition(t.Context(), "ETH", "done")).must(t)
	assert.Empty(t, ex.Account.Positions())
}

func TestSaleOfAllTokensExcludesThoseInRestingOrders(t *testing.T) {
	t.Parallel()
	ex := hyperliquidtest.NewWith(t, hyperliquidtest.Config{Account: hyperliquidtest.AccountConfig{Mode: hyperliquidtest.Unified}})
	client, config := open(t, fakeConfig(ex)), gateConfig(t)
	config.Swaps, config.Limits.MaxTransaction, config.Limits.MaxDailySpend = client, bridle.USD(500), bridle.USD(2000)
	gate := openGate(t, client, config)
	swap := bridle.Swap{Token: bridle.Token{Symbol: "PURR"}, Side: bridle.Buy, SizeUSD: bridle.USD(200), Reason: "momentum"}
	assertDecimal(t, "996", try(gate.Swap(t.Context(), swap)).must(t).Fill.Out.Floor())
	ex.Account.Place(bridle.Ticket{Symbol: "PURR/USDC", Side: bridle.Sell, Size: num("100"), Price: num("0.3"), TimeInForce: bridle.GoodTillCancel})

	sale := bridle.Swap{Token: swap.Token, Side: bridle.Sell, All: true, Reason: "done"}
	assertDecimal(t, "896", try(gate.Swap(t.Context(), sale)).must(t).Fill.In)
}

func TestDexAbstractionDrawsOnTheMainBalance(t *testing.T) {
	t.Parallel()
	ex := hyperliquidtest.NewWith(t, hyperliquidtest.Config{Account: hyperliquidtest.AccountConfig{Mode: hyperliquidtest.DexAbstraction}})
	client, config := open(t, fakeConfig(ex), withDex), gateConfig(t)
	config.Limits.Symbols = []string{"xyz:TSLA"}
	order := bridle.Order{Symbol: "xyz:TSLA", Side: bridle.Buy, SizeUSD: bridle.USD(400), Stop: bridle.USD(390), Reason: "earnings"}
	assert.Equal(t, bridle.Filled, try(openGate(t, client, config).Place(t.Context(), order)).must(t).Status)
	assertDecimal(t, ex.Account.Equity().String(), try(client.Snapshot(t.Context(), epoch)).must(t).Equity)
}

func TestFeeScaleIsPerAsset(t *testing.T) {
	t.Parallel()
	s := newStub()
	s.set("perpDexs", `[null,{"name":"para"}]`)
	s.set("meta", `{"universe":[
		{"name":"para:ANSEM","szDecimals":0,"maxLeverage":3,"deployerFeeScale":"0.5"},
		{"name":"para:HIGH","szDecimals":0,"maxLeverage":3,"deployerFeeScale":"3.0","growthMode":"enabled"},
		{"name":"para:OLD","szDecimals":0,"maxLeverage":3}]}`)
	markets := try(s.open(t, func(c *hyperliquid.Config) { c.Dexes = []string{"para"} }).Markets(t.Context())).must(t)[3:]
	for i, multiplier := range []string{"1.5", "0.6", "2"} {
		assertDecimal(t, multiplier, markets[i].TakerFee.Div(num("0.00045")), markets[i].Symbol)
	}
}

func TestRejectionsSayWhetherToWait(t *testing.T) {
	ex, gate := newGateFixture(t)
	ex.SetPostOnly(true)
	assert.ErrorIs(t, try(gate.Place(t.Context(), buyOneETH(1950))).err, bridle.PostOnlyPeriod)
	assert.True(t, bridle.PostOnlyPeriod.Transient())
	ex.SetPostOnly(false)
	for message, expected := range map[string]bridle.Cause{
		"Order would increase open interest while open interest is capped":                   bridle.OpenInterestCap,
		"Order rejected due to price more aggressive than oracle while at open interest cap": bridle.OpenInterestCap,
		"Order would increase open interest too quickly":                                     bridle.OpenInterestCap,
		"Order would cause position to exceed margin tier limit at current leverage":         bridle.MarginTierLimit,
	} {
		ex.Inject(hyperliquidtest.Fault{On: "order", Reject: message})
		assert.ErrorIs(t, try(gate.Place(t.Context(), buyOneETH(1950))).err, expected, message)
		assert.Equal(t, strings.Contains(message, "open interest"), expected.Transient())
	}
}

func TestPositionIsProtectedAfterAPostOnlyPeriod(t *testing.T) {
	ex, gate := newGateFixture(t)
	try(gate.Place(t.Context(), restingBuy(1990, 1950))).must(t)
	ex.SetPostOnly(true)
	ex.PrintTrade("ETH", bridle.Sell, num("0.4"), num("1989"))
	waitUntil(t, "two rejected repairs", func() bool { return ex.Count("order") > 2 })
	ex.SetPostOnly(false)
	waitUntil(t, "a stop or a close", func() bool { return stopCoverage(ex).Equal(ex.Account.Position("ETH").Size) })
}

func TestMarginCancelArmsTheStop(t *testing.T) {
	ex, gate := newGateFixture(t)
	result := try(gate.Place(t.Context(), restingBuy(1990, 1950))).must(t)
	ex.PrintTrade("ETH", bridle.Sell, num("0.4"), num("1989"))
	waitForStopCoverage(t, ex, "0.4")
	require.True(t, ex.Account.CancelForMargin(result.OrderID))
	// Only a gate that knows of both stops can remove one, or report both.
	waitUntil(t, "one stop for the position", func() bool { return len(ex.Account.Orders()) == 1 && stopCoverage(ex).Equal(num("0.4")) })
	try(gate.ClosePosition(t.Context(), "ETH", "done")).must(t)
	waitUntilFlat(t, ex)
}

func TestOpeningRetriesAfterA429(t *testing.T) {
	t.Parallel()
	ex := hyperliquidtest.New(t)
	for _, read := range []string{"exchangeStatus", "userRole", "frontendOpenOrders"} {
		ex.Inject(hyperliquidtest.Fault{On: read, Status: 429})
	}
	gate := openDefaultGate(t, ex)
	waitUntil(t, "an entry", func() bool { return try(gate.Place(t.Context(), buyOneETH(1950))).err == nil })
}

func TestOpeningReadsRecentFillsOnce(t *testing.T) {
	t.Parallel()
	const fillCount = 8200
	s, times := newStub(), make([]int64, fillCount)
	for i := range times {
		times[i] = time.Now().UnixMilli() - 40_000 + int64(i)
	}
	s.on("userFillsByTime", servePages(times, 2000, func(i int) string { return fillJSON(time.UnixMilli(times[i]), i+1, fmt.Sprint(i-fillCount)) }))
	ctx, cancel := context.WithTimeout(t.Context(), 25*time.Second) // reading them twice takes over a minute of weight
	defer cancel()
	client := open(t, s.config(t))
	for range 3 {
		assert.Len(t, try(client.Snapshot(ctx, epoch)).must(t).Fills, fillCount)
	}
}

func TestStopSlippageHoldsAtEverySetting(t *testing.T) {
	t.Parallel()
	for _, percent := range []float64{0.5, 2, 9.5, 10, 20} {
		t.Run(fmt.Sprint(percent), func(t *testing.T) {
			t.Parallel()
			ex, config := hyperliquidtest.New(t), gateConfig(t)
			config.StopSlippage = bridle.Percent(percent)
			gate := openGate(t, open(t, fakeConfig(ex)), config)
			try(gate.Place(t.Context(), buyOneETH(1950))).must(t)
			bid := bridle.USD(1950).Mul(num("0.997").Sub(config.StopSlippage)).Floor()
			ex.SetMarket(bridle.Book{
				Symbol: "ETH", Bids: []bridle.Level{{Price: num("1949"), Size: num("0.1")}, {Price: bid, Size: num("100")}},
				Asks: []bridle.Level{{Price: num("1951"), Size: num("100")}},
			}, bridle.USD(1950))
			assertDecimal(t, "0.9", ex.Account.Position("ETH").Size, "the bid at %s is beyond the band", bid)
			ex.SetPrice("ETH", bridle.USD(1945))
			waitUntilFlat(t, ex)
		})
	}
}

func TestSnapshotAgreesWithPositionsWhileHistoryLags(t *testing.T) {
	t.Parallel()
	for _, watching := range []bool{true, false} {
		ex, client := openFakeClient(t)
		if watching {
			t.Cleanup(try(client.Watch(t.Context(), nil, func(bridle.Event) {})).must(t))
		}
		try(client.Snapshot(t.Context(), epoch)).must(t)
		ex.SetHistoryLag(1200 * time.Millisecond)
		ex.Account.Trade("ETH", bridle.Buy, num("1"))
		ex.Account.TradeTWAPSlice("SOL", bridle.Buy, num("1"))
		snapshot := try(client.Snapshot(t.Context(), epoch)).must(t)
		assert.Len(t, snapshot.Positions, 2)
		assert.Len(t, snapshot.Fills, 2, "watching=%t", watching)
	}
}

func TestLookupDoesNotTrustLaggingHistory(t *testing.T) {
	t.Parallel()
	ex, client := openFakeClient(t)
	ex.SetHistoryLag(5 * time.Second)
	a := action(limitTicket(bridle.Buy, "1", "2001", bridle.Immediate))
	a.Tickets[0].Ref, a.Expires = bridle.Ref{1}, client.Now().Add(time.Minute)
	send(t, client, a)
	expires := client.Now()
	ex.Advance(3 * time.Second)
	assert.NotErrorIs(t, try(client.Lookup(t.Context(), bridle.Ref{1}, expires)).err, bridle.ErrNotPlaced)
	ex.Advance(3 * time.Second)
	assertDecimal(t, "1", try(client.Lookup(t.Context(), bridle.Ref{1}, expires)).must(t).Filled)
}

func TestBadSubscriptionDoesNotStopAccountEvents(t *testing.T) {
	t.Parallel()
	ex, client := openFakeClient(t)
	var (
		mu     sync.Mutex
		events []bridle.Event
	)
	t.Cleanup(try(client.Watch(t.Context(), []string{"ETH", "MATIC"}, func(event bridle.Event) {
		mu.Lock()
		defer mu.Unlock()
		events = append(events, event)
	})).must(t))
	waitUntil(t, "two confirmations in a row", func() bool {
		mu.Lock()
		defer mu.Unlock()
		aliveCount := 0
		for _, event := range events {
			switch event.(type) {
			case bridle.AliveEvent:
				aliveCount++
			case bridle.ResyncEvent:
				aliveCount = 0
			}
		}
		return aliveCount >= 2
	})
	assert.Contains(t, ex.Subscriptions(), "l2Book ETH")
}
