package settings_test

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/exposure"
	"github.com/bridle-go/bridle/hyperliquid"
	"github.com/bridle-go/bridle/hyperliquid/hyperliquidtest"
	"github.com/bridle-go/bridle/paper"
	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/risk/slippage"
	"github.com/bridle-go/bridle/risk/sqlstore"
	"github.com/bridle-go/bridle/risk/tokens"
	"github.com/bridle-go/bridle/sizing"
)

func newFixtureWith(tb testing.TB, venue bridle.Venue, members string, host risk.Config) *risk.Manager {
	config, err := safety(tb, members).Apply(host)
	require.NoError(tb, err)
	gate, err := risk.Open(tb.Context(), venue, config)
	require.NoError(tb, err)
	tb.Cleanup(func() { assert.NoError(tb, gate.Close()) })
	return gate
}

func TestGateRunsAHostsOwnStagesInOrder(t *testing.T) {
	prices := paper.NewManual(paper.ManualConfig{})
	venue := paper.New(prices, paper.Config{})
	for i := range 30 { // 1% up or down each hour is 4.87% a day
		prices.SetPrice("ETH", num(2000+20*float64(i%2)))
		prices.Advance(time.Hour)
	}
	host := hostConfig()
	host.Sizer = sizing.Volatility{Prices: venue, Target: num(0.002), Window: 24}
	host.Checks = []bridle.Check{bridle.CheckFunc(func(*bridle.Proposal) error { return nil })}
	host.ExitRules = []bridle.ExitRule{bridle.ExitRuleFunc(func(t bridle.Trade) bridle.Exit {
		return bridle.Exit{Close: t.Mark.GreaterThan(num(2100)), Reason: "my rule"}
	})}
	gate := newFixtureWith(t, venue, trailing5, host)

	r, err := gate.Place(t.Context(), bridle.Order{Symbol: "ETH", Side: bridle.Buy, Reason: "a test"})
	require.NoError(t, err)
	assert.InDelta(t, 20/0.04875, r.Order.SizeUSD.InexactFloat64(), 0.5)
	records, err := gate.Decisions(t.Context(), 1)
	require.NoError(t, err)
	assert.Equal(t, "[{tokens allow } {volatility allow } {exposure allow } {slippage allow } {check_3 allow } {limits allow }]", fmt.Sprint(records[0].Stages))

	prices.SetPrice("ETH", num(2101))
	assert.Empty(t, gate.Status().Positions)
	for r, err := range gate.Log().Records(t.Context(), decisionlog.Filter{Tool: decisionlog.ClosePosition}) {
		require.NoError(t, err)
		records[0] = r
	}
	assert.Contains(t, records[0].Reason, "my rule")
}

func TestGateGuardsHyperliquidSpot(t *testing.T) {
	ctx := t.Context()
	ex := hyperliquidtest.NewWith(t, hyperliquidtest.Config{NoRateLimits: true, Account: hyperliquidtest.AccountConfig{
		SpotBalances: map[string]decimal.Decimal{"USDC": num(5000)},
	}})
	client, err := hyperliquid.Open(ctx, hyperliquid.Config{Network: ex.Network, BaseURL: ex.URL, Account: ex.Account.Address.Hex(), Signer: ex.Signer, WeightLimit: 1 << 20})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, client.Close()) })
	store, err := sqlstore.Open(ctx, filepath.Join(t.TempDir(), "state.db"))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, store.Close()) })
	pairs, err := client.SpotMarkets(ctx)
	require.NoError(t, err)
	purr, hype := pairs[0].Base, pairs[1].Base

	host := hostConfig()
	host.Limits.Symbols, host.Store, host.Swaps = []string{"HYPE"}, store, client
	gate := newFixtureWith(t, client, fmt.Sprintf(`"defaultChain": "hl", "exposure": {"maxPerTokenUsd": 700, "maxTotalExposureUsd": 1000},
		"knownTokens": [{"symbol": "HYPE", "chain": "hyperliquid", "address": %q}]`, hype.Address), host)
	buy := func(token bridle.Token, usd float64) error {
		_, err := gate.Swap(ctx, bridle.Swap{Token: token, Side: bridle.Buy, SizeUSD: num(usd), Reason: "a test"})
		return err
	}

	require.ErrorIs(t, buy(bridle.Token{Symbol: "HYPE", Address: purr.Address}, 100), tokens.Impostor)
	require.NoError(t, buy(bridle.Token{Symbol: "hype"}, 400), "the quote balance is not exposure")
	_, err = gate.Place(ctx, bridle.Order{Symbol: "HYPE", Side: bridle.Buy, SizeUSD: num(400), Stop: num(39), Reason: "a test"})
	require.ErrorIs(t, err, exposure.TooLarge, "the holding and the perpetual are one token")

	ex.SetBook(bridle.Book{
		Symbol: "HYPE/USDC", Bids: []bridle.Level{{Price: num(39.99), Size: num(100)}},
		Asks: []bridle.Level{{Price: num(40.01), Size: num(1)}, {Price: num(41.5), Size: num(100)}},
	})
	require.ErrorIs(t, buy(hype, 250), slippage.ImpactTooHigh)
	_, err = gate.Swap(ctx, bridle.Swap{Token: bridle.Token{Symbol: "hype"}, Side: bridle.Sell, All: true, Reason: "a test"})
	require.NoError(t, err)
	assert.True(t, ex.Account.Balance("HYPE").LessThan(num(0.01)))
}

// BenchmarkExitRules is a price update through the gate, for a young position and an old one.
func BenchmarkExitRules(b *testing.B) {
	for _, age := range []int{10, 100_000} {
		b.Run(fmt.Sprint("updates=", age), func(b *testing.B) {
			prices := paper.NewManual(paper.ManualConfig{})
			prices.SetPrice("ETH", num(2000))
			gate := newFixtureWith(b, paper.New(prices, paper.Config{}), `"stopRules": [{"type": "trailing", "threshold_pct": 0.05, "max_age_ms": 1e11}]`, hostConfig())
			_, err := gate.Place(b.Context(), bridle.Order{Symbol: "ETH", Side: bridle.Buy, Size: num(0.2), Reason: "a test"})
			require.NoError(b, err)
			update := func(i int) {
				prices.Advance(time.Second)
				prices.SetPrice("ETH", bridle.USD(2000+i%37))
			}
			for i := range age {
				update(i)
			}
			for i := 0; b.Loop(); i++ {
				update(i)
			}
			require.Len(b, gate.Status().Positions, 1)
		})
	}
}
