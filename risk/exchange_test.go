package risk_test

import (
	"context"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/hyperliquid"
	"github.com/bridle-go/bridle/hyperliquid/hyperliquidtest"
	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/risk/sqlstore"
)

// These tests need the exchange's request limits or its account modes, so they
// run the live client against the fake exchange, in real time.

// findHYPE returns the token with its id, without which the client refuses a purchase.
func findHYPE(t *testing.T, client *hyperliquid.Client) bridle.Token {
	markets, err := client.SpotMarkets(t.Context())
	require.NoError(t, err)
	require.Equal(t, "HYPE", markets[1].Base.Symbol)
	return markets[1].Base
}

func openOnFakeExchange(t *testing.T, account hyperliquidtest.AccountConfig) (*hyperliquidtest.Exchange, *hyperliquid.Client, *risk.Manager) {
	exchange := hyperliquidtest.NewWith(t, hyperliquidtest.Config{Account: account})
	client, err := hyperliquid.Open(t.Context(), hyperliquid.Config{
		Network: exchange.Network, BaseURL: exchange.URL, Account: exchange.Account.Address.Hex(), Signer: exchange.Signer,
	})
	require.NoError(t, err)
	t.Cleanup(func() { _ = client.Close() })
	store, err := sqlstore.Open(t.Context(), filepath.Join(t.TempDir(), "store.db"))
	require.NoError(t, err)
	t.Cleanup(func() { _ = store.Close() })
	limits := withRequiredLimits(risk.Limits{Symbols: []string{"ETH"}, MaxTransaction: n(5000), MaxDailySpend: n(20_000)})
	gate, err := risk.Open(t.Context(), client, risk.Config{Limits: limits, Store: store, Swaps: client})
	require.NoError(t, err)
	t.Cleanup(func() { _ = gate.Close() })
	return exchange, client, gate
}

func TestAUnifiedAccountsSpotPurchaseCountsTowardLeverage(t *testing.T) {
	t.Parallel()
	_, client, gate := openOnFakeExchange(t, hyperliquidtest.AccountConfig{Mode: hyperliquidtest.Unified, Balance: n(2000)})
	require.NoError(t, errorOf(gate.Swap(t.Context(), bridle.Swap{Token: findHYPE(t, client), Side: bridle.Buy, SizeUSD: n(1480), Reason: "a test"})))
	require.ErrorIs(t, errorOf(gate.Place(t.Context(), buy("ETH", 2.49, 0, 1980))), bridle.LeverageTooHigh)
}

func TestTheOwnersSpotBalanceOnTheExchangeCannotBeSold(t *testing.T) {
	t.Parallel()
	exchange, client, gate := openOnFakeExchange(t, hyperliquidtest.AccountConfig{SpotBalances: map[string]decimal.Decimal{"HYPE": n(2500)}})
	for _, sale := range []bridle.Swap{{}, {All: true}, {Size: n(100)}} {
		sale.Token, sale.Side, sale.Reason = findHYPE(t, client), bridle.Sell, "a test"
		require.Error(t, errorOf(gate.Swap(t.Context(), sale)))
	}
	require.Equal(t, "2500", exchange.Account.Balance("HYPE").String())
}

func TestARetryLoopLeavesRequestsForARepairAndAClose(t *testing.T) {
	t.Parallel()
	exchange, _, gate := openOnFakeExchange(t, hyperliquidtest.AccountConfig{})
	entry, err := gate.Place(t.Context(), buy("ETH", 1, 0, 1900))
	require.NoError(t, err)
	unmatched := with(reduceOnly(sell("ETH", 1, 2100, 0)), func(o *bridle.Order) { o.TimeInForce = bridle.Immediate })
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
	defer cancel()
	for i := 0; i < 1500 && ctx.Err() == nil; i++ {
		_, _ = gate.Place(ctx, unmatched)
		_, _ = gate.Cancel(ctx, "", entry.OrderID)
	}
	require.Less(t, exchange.Count(hyperliquidtest.AnyAction), 300)

	require.True(t, exchange.Account.Cancel(exchange.Account.Orders()[0].ID))
	require.Eventually(t, func() bool { return len(exchange.Account.Orders()) == 1 }, 20*time.Second, 10*time.Millisecond)
	require.NoError(t, errorOf(gate.Trader.ClosePosition(t.Context(), "ETH", "a test")))
	require.Empty(t, exchange.Account.Positions())
}

func TestAFloodOfMarketReadsDelaysNeitherARepairNorALossLimit(t *testing.T) {
	t.Parallel()
	exchange, _, gate := openOnFakeExchange(t, hyperliquidtest.AccountConfig{})
	require.NoError(t, errorOf(gate.Place(t.Context(), buy("ETH", 2.4, 0, 1950))))
	ctx, cancel := context.WithCancel(bridle.WithReserve(t.Context(), true))
	var readers sync.WaitGroup
	defer readers.Wait()
	defer cancel()
	for range 16 {
		readers.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(time.Millisecond) {
				_, _ = gate.MarketData().Candles(ctx, "ETH", time.Minute, gate.Now().Add(-time.Hour), gate.Now())
				_, _ = gate.MarketData().Book(ctx, "SOL")
			}
		})
	}
	require.Eventually(t, func() bool { return exchange.Weight() > 600 }, 20*time.Second, 10*time.Millisecond)
	time.Sleep(time.Second)

	require.True(t, exchange.Account.Cancel(exchange.Account.Orders()[0].ID))
	require.Eventually(t, func() bool { return len(exchange.Account.Orders()) == 1 }, 20*time.Second, 10*time.Millisecond)
	for range 3 {
		exchange.PayFunding("ETH", n(0.04))
		time.Sleep(5 * time.Millisecond)
	}
	require.Eventually(t, func() bool { return len(exchange.Account.Positions()) == 0 }, 20*time.Second, 10*time.Millisecond)
}
