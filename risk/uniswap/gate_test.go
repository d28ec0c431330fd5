package uniswap_test

import (
	"context"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/paper"
	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/risk/sqlstore"
	"github.com/bridle-go/bridle/risk/uniswap/uniswaptest"
	"github.com/bridle-go/bridle/stoploss"
)

func (f *fixture) newGateConfig() risk.Config {
	store, err := sqlstore.Open(f.ctx, filepath.Join(f.t.TempDir(), "store.db"))
	f.check(err)
	f.t.Cleanup(func() { _ = store.Close() })
	return risk.Config{
		Limits: risk.Limits{MaxDailyLoss: num("200"), MaxTransaction: num("1000"), MaxDailySpend: num("100000"), MaxOrdersPerMinute: 1000},
		Swaps:  f.client, Store: store,
	}
}

func (f *fixture) openGate(config risk.Config) *risk.Manager {
	gate, err := risk.Open(f.ctx, nil, config)
	f.check(err)
	f.t.Cleanup(func() { _ = gate.Close() })
	return gate
}

func (f *fixture) newPurchase(sizeUSD string) bridle.Swap {
	return bridle.Swap{Token: f.token.Token, Side: bridle.Buy, SizeUSD: num(sizeUSD), Reason: "test"}
}

func (f *fixture) buy(gate *risk.Manager, sizeUSD string) risk.SwapResult {
	f.t.Helper()
	result, err := gate.Swap(f.ctx, f.newPurchase(sizeUSD))
	f.check(err)
	return result
}

// buyDuring runs change while a purchase is pending.
func (f *fixture) buyDuring(ctx context.Context, gate *risk.Manager, change func()) (result risk.SwapResult, err error) {
	f.PauseMining(true)
	sentCount := len(f.proxy.listTransactions())
	var group sync.WaitGroup
	group.Go(func() { result, err = gate.Swap(ctx, f.newPurchase("400")) })
	f.waitUntil("the approval and the swap are sent", func() bool { return len(f.proxy.listTransactions()) >= sentCount+2 })
	change()
	f.PauseMining(false)
	group.Wait()
	return result, err
}

// readCashLoss returns what the wallet has lost in cash and gas, from the chain.
func (f *fixture) readCashLoss() decimal.Decimal {
	return num("10000").Sub(f.readBalance(f.Cash)).Add(f.readGasSpent())
}

func (f *fixture) readLastOutcome(gate *risk.Manager) *decisionlog.Outcome {
	records, err := gate.Decisions(f.ctx, 1)
	f.check(err)
	require.NotNil(f.t, records[0].Outcome)
	return records[0].Outcome
}

func TestGateOnAWalletAlone(t *testing.T) {
	f := newParallelFixture(t)
	config := f.newGateConfig()
	config.Limits.MaxDailyLoss, config.Limits.MaxDailyLossOfEquity = decimal.Decimal{}, num("0.02")
	gate := f.openGate(config)
	assertDecimal(t, num("200"), gate.Status().MaxDailyLoss)
	assert.Equal(t, f.wallet.Hex(), gate.Status().Venue.Account)
	_, err := gate.Place(f.ctx, bridle.Order{Symbol: "ETH", Side: bridle.Buy, SizeUSD: num("100"), Stop: num("1"), Reason: "test"})
	assert.ErrorIs(t, err, bridle.SymbolNotAllowed)

	purchase := f.buy(gate, "1000")
	outcome := f.readLastOutcome(gate)
	assert.Equal(t, purchase.Fill.Transaction, outcome.Transaction)
	assertNear(t, f.readGasSpent(), outcome.Fee, 0.001)
	_, err = gate.Swap(f.ctx, bridle.Swap{Token: f.token.Token, Side: bridle.Sell, SizeUSD: num("1"), Reason: "test"})
	assert.ErrorIs(t, err, bridle.NoMatch, "a part whose gas exceeds the exit band")
	_, err = gate.Swap(f.ctx, bridle.Swap{Token: f.token.Token, Side: bridle.Sell, All: true, Reason: "test"})
	require.NoError(t, err)
	assertNear(t, f.readCashLoss(), gate.Status().DayResult.Neg(), 0.001)
	assert.Empty(t, gate.Status().Halts)

	f.check(f.SetBehavior(f.ctx, f.token, uniswaptest.BlocksSales))
	_, err = gate.Swap(f.ctx, f.newPurchase("400"))
	assert.ErrorContains(t, err, "BLOCKED (TOKEN_NOT_SELLABLE)")
}

func TestGateNeedsADurableStoreAndARealClock(t *testing.T) {
	f := newParallelFixture(t)
	config := f.newGateConfig()
	_, err := risk.Open(f.ctx, paper.New(paper.NewManual(paper.ManualConfig{}), paper.Config{}), config)
	assert.ErrorContains(t, err, "clock is simulated")

	config.Store = nil
	perpetuals := paper.New(paper.NewManual(paper.ManualConfig{Clock: time.Now}), paper.Config{})
	for _, venue := range []bridle.Venue{nil, perpetuals} {
		_, err = risk.Open(f.ctx, venue, config)
		assert.ErrorContains(t, err, "needs a durable Config.Store")
	}
	config.Swaps = perpetuals
	_, err = risk.Open(f.ctx, nil, config)
	assert.ErrorContains(t, err, "no bridle.SwapDescriber")
}

func TestGateCountsARevertAndReportsAShortFill(t *testing.T) {
	f := newParallelFixture(t)
	gate := f.openGate(f.newGateConfig())
	_, err := f.buyDuring(f.ctx, gate, func() { f.check(f.SetPrice(f.ctx, f.pool, num("44"))) })
	require.ErrorIs(t, err, bridle.ErrRejected)
	assertNear(t, f.readGasSpent(), gate.Status().DayResult.Neg(), 0.001)
	assertNear(t, f.readGasSpent(), f.readLastOutcome(gate).Fee, 0.001)

	alerts := gate.Alerts(f.ctx)
	result, err := f.buyDuring(f.ctx, gate, func() { f.check(f.SetBehavior(f.ctx, f.token, uniswaptest.TakesFee)) })
	require.ErrorIs(t, err, risk.ErrBelowMinOut)
	assertDecimal(t, f.readBalance(f.token), result.Fill.Out)
	assertDecimal(t, result.Fill.Out, f.readLastOutcome(gate).TotalSize)
	assert.Contains(t, (<-alerts).Message, "less than its minimum")
}

func TestRestartResolvesAPurchaseAndItsStopSells(t *testing.T) {
	f := newParallelFixture(t)
	config := f.newGateConfig()
	config.ExitRules = []bridle.ExitRule{stoploss.Fixed{Distance: bridle.Percent(5)}}
	gate := f.openGate(config)
	ctx, cancel := context.WithCancel(f.ctx)
	defer cancel()
	_, err := f.buyDuring(ctx, gate, func() {
		cancel()
		f.check(gate.Close())
	})
	require.ErrorIs(t, err, bridle.ErrOutcomeUnknown)
	f.check(f.Mine(f.ctx, 5))
	f.check(f.SetPrice(f.ctx, f.pool, num("37")))
	require.True(t, f.readBalance(f.token).IsPositive())

	config.Swaps = f.openClient()
	gate = f.openGate(config)
	f.waitUntil("the stop has sold", func() bool { return f.readBalance(f.token).IsZero() })
}

// A strategy trades at random from several goroutines, and abandons calls, while the price falls.
func TestLossBoundHoldsOnTheChain(t *testing.T) {
	f := newParallelFixture(t)
	config := f.newGateConfig()
	config.Limits.MaxDailyLoss = num("60")
	gate := f.openGate(config)
	isHalted := func() bool {
		return slices.ContainsFunc(gate.Status().Halts, func(h risk.Halt) bool { return h.Code == bridle.HaltedDailyLoss })
	}
	f.buy(gate, "500")
	strategyContext, stopStrategy := context.WithCancel(f.ctx)
	defer stopStrategy()
	var group sync.WaitGroup
	for seed := range uint64(3) {
		group.Go(func() {
			random := rand.New(rand.NewPCG(seed, 0))
			for strategyContext.Err() == nil {
				swap := f.newPurchase([]string{"0.01", "1", "20"}[random.IntN(3)])
				swap.Side = []bridle.Side{bridle.Buy, bridle.Sell}[random.IntN(2)]
				ctx, cancel := context.WithTimeout(strategyContext, time.Duration(random.IntN(1000))*time.Millisecond)
				_, _ = gate.Swap(ctx, swap)
				cancel()
				time.Sleep(50 * time.Millisecond)
			}
		})
	}
	// Each step is 2%, and the gate sees it before the next.
	for price := num("39.2"); !isHalted(); price = price.Mul(num("0.98")) {
		f.check(f.SetPrice(f.ctx, f.pool, price))
		f.waitUntil("the gate has the price", func() bool {
			return isHalted() || slices.ContainsFunc(gate.Status().Holdings, func(h bridle.Holding) bool { return !h.Cash && h.Price.LessThan(price.Mul(num("1.005"))) })
		})
	}
	f.waitUntil("the halt has sold the token", func() bool { return f.readBalance(f.token).LessThan(num("0.1")) })
	stopStrategy()
	group.Wait()
	f.waitUntil("the daily PnL is the chain's", func() bool {
		return f.readCashLoss().Sub(f.readBalance(f.token).Mul(num("36"))).Add(gate.Status().DayResult).Abs().LessThan(num("0.5"))
	})
	// The limit, one step on the $1,200 that the budget allows, and the cost of closing.
	assert.Less(t, f.readCashLoss().InexactFloat64(), 60+24+6.0)
	t.Logf("lost $%s, of which gas $%s", f.readCashLoss().Round(2), f.readGasSpent().Round(2))
}

func TestPurchaseTakesThreeRoundTrips(t *testing.T) {
	f := newParallelFixture(t)
	f.swap(bridle.Buy, "100")
	assert.Equal(t, 3, f.proxy.countRequestsBeforeSend(func() { f.swap(bridle.Buy, "200") }))
}

// BenchmarkPurchase reports the requests, which are sequential, that a gate makes before it sends a purchase of a known token.
func BenchmarkPurchase(b *testing.B) {
	f := newFixture(b)
	f.check(f.SetBalance(f.ctx, f.Cash, f.wallet, num("100000")))
	config := f.newGateConfig()
	config.Limits.MaxDailyLoss = num("100000")
	gate := f.openGate(config)
	f.buy(gate, "10")
	requestCount := 0
	for b.Loop() {
		requestCount += f.proxy.countRequestsBeforeSend(func() { f.buy(gate, "10") })
	}
	b.ReportMetric(float64(requestCount)/float64(b.N), "round-trips/op")
}

func TestTwoGatesShareAWalletBesideAPerpetualVenue(t *testing.T) {
	f := newParallelFixture(t)
	f.check(f.SetBalance(f.ctx, f.token, f.wallet, num("7"))) // the owner's
	path, perpetuals := filepath.Join(t.TempDir(), "shared.db"), paper.New(paper.NewManual(paper.ManualConfig{Clock: time.Now}), paper.Config{})
	var gates []*risk.Manager
	for range 2 {
		store, err := sqlstore.Open(f.ctx, path)
		require.NoError(t, err)
		t.Cleanup(func() { _ = store.Close() })
		config := f.newGateConfig()
		config.Store, config.Swaps = store, f.openClient()
		gate, err := risk.Open(f.ctx, perpetuals, config)
		require.NoError(t, err)
		t.Cleanup(func() { _ = gate.Close() })
		gates = append(gates, gate)
	}
	var group sync.WaitGroup
	for _, gate := range gates {
		group.Go(func() {
			_, err := gate.Swap(f.ctx, f.newPurchase("400"))
			assert.NoError(t, err)
		})
	}
	group.Wait()
	require.NoError(t, gates[1].Kill(f.ctx, risk.Flatten, "test"))
	f.waitUntil("both gates have the chain's PnL", func() bool {
		return f.readBalance(f.token).Equal(num("7")) && !slices.ContainsFunc(gates, func(gate *risk.Manager) bool {
			return gate.Status().DayResult.Add(f.readCashLoss()).Abs().GreaterThan(num("0.01"))
		})
	})
}
