package settings_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/exposure"
	"github.com/bridle-go/bridle/internal/property"
	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/risk/breaker"
	"github.com/bridle-go/bridle/risk/slippage"
	"github.com/bridle-go/bridle/risk/tokens"
	"github.com/bridle-go/bridle/sizing"
)

const looseLimits = `"maxTransactionAmount": 5000, "dailySpendCap": 1000000, `

// smallEntry is an entry that breaks no limit.
var smallEntry = bridle.Order{SizeUSD: num(100), Stop: num(1000)}

func TestGateClipsAComputedSizeAndRefusesAGivenOne(t *testing.T) {
	f := newFixture(t, `"sizing": {"strategy": "fixed_fraction", "fraction": 0.1}`)
	r := f.place(bridle.Order{Stop: num(1950)})
	assert.True(t, r.Clipped)
	assert.InDelta(t, 499.5, r.Order.SizeUSD.InexactFloat64(), 0.5)
	logged := f.logRecords(decisionlog.Filter{Tool: decisionlog.PlaceOrder})[0].Sizing
	assert.Equal(t, []any{"fixed_fraction", "1000", true}, []any{logged.Strategy, logged.ProposedUSD.String(), logged.Clipped})

	swapped, err := f.swap(bridle.Buy, 0)
	require.NoError(t, err)
	assert.True(t, swapped.Clipped)
	assert.Equal(t, "500", swapped.Fill.In.String())

	f.requireRefused(bridle.TransactionTooLarge, bridle.Order{SizeUSD: num(600), Stop: num(1950)})
	_, err = f.swap(bridle.Buy, 600)
	assert.ErrorIs(t, err, bridle.TransactionTooLarge)
}

func TestGateSizesByKelly(t *testing.T) {
	f := newFixture(t, looseLimits+`"sizing": {"strategy": "half_kelly"}`)
	order := bridle.Order{Price: num(1000), Stop: num(990)}
	assert.Equal(t, "200", f.place(order).Order.SizeUSD.String(), "the fallback")
	order.WinProbability, order.PayoffRatio = num(0.6), num(2)
	assert.Equal(t, "2000", f.place(order).Order.SizeUSD.String())
	order.WinProbability = num(0.3)
	f.requireRefused(sizing.NoEdge, order)
	order.WinProbability = num(1)
	f.requireRefused(bridle.InvalidOrder, order)
}

func TestGatePassesEverySizeForRisk(t *testing.T) {
	f := newFixture(t, looseLimits+`"sizing": {"strategy": "fixed_risk"}, "limits": {"maxTradeRiskUsd": 7.77}, "stopRules": [{"type": "fixed_percent", "threshold_pct": 0.0333}]`)
	property.Check(t, func(rt *rapid.T) {
		o := bridle.Order{Symbol: "ETH", Side: rapid.SampledFrom([]bridle.Side{bridle.Buy, bridle.Sell}).Draw(rt, "side"), Reason: "a test"}
		if rapid.Bool().Draw(rt, "priced") {
			o.Price = num(rapid.Float64Range(1990, 2010).Draw(rt, "price"))
		}
		if rapid.Bool().Draw(rt, "stopped") {
			o.Stop = num(2000).Sub(o.Side.Signed(num(rapid.Float64Range(20, 500).Draw(rt, "distance"))))
		}
		r, err := f.Preview(t.Context(), o)
		require.NoError(rt, err)
		assert.InDelta(rt, 7.77-0.25, r.RiskUSD.InexactFloat64(), 0.25)
	})
}

func TestGateCountsPerpsHoldingsAndOrdersTogether(t *testing.T) {
	f := newFixture(t, looseLimits+`"exposure": {"maxPerTokenUsd": 3000}`)
	f.place(bridle.Order{Size: num(0.5), Stop: num(1950)})
	f.place(bridle.Order{Size: num(0.5), Price: num(1990), Stop: num(1950)})
	_, err := f.swap(bridle.Buy, 500)
	require.NoError(t, err)

	for range 2 {
		refusal := f.requireRefused(exposure.TooLarge, bridle.Order{SizeUSD: num(600), Stop: num(1950)})
		assert.Contains(t, refusal.Reason, "per-token")
		assert.InDelta(t, 505, refusal.MaxSizeUSD.InexactFloat64(), 6)
		_, err = f.Preview(t.Context(), bridle.Order{Symbol: "ETH", Side: bridle.Buy, SizeUSD: refusal.MaxSizeUSD, Stop: num(1950), Reason: "a test"})
		assert.NoError(t, err)
		_, err = f.swap(bridle.Buy, 600)
		assert.ErrorIs(t, err, exposure.TooLarge)
		assert.InDelta(t, 498.5, f.lastRecord().Context.SpotValueUSD.InexactFloat64(), 0.1)
		f.restart()
	}
	_, err = f.swap(bridle.Sell, 0)
	require.NoError(t, err)
	f.place(bridle.Order{SizeUSD: num(600), Stop: num(1950)})
}

func TestGateAllowsAFirstTradeUnderTheClassCap(t *testing.T) {
	f := newFixture(t, looseLimits+`"version": 1`)
	f.place(bridle.Order{SizeUSD: num(3000), Stop: num(1950)})
	assert.Contains(t, f.requireRefused(exposure.TooLarge, bridle.Order{Symbol: "BTC", SizeUSD: num(1100), Stop: num(99_000)}).Reason, "crypto_major")
}

func TestGateSendsTheSlippageBound(t *testing.T) {
	f := newFixture(t, looseLimits+`"version": 1`)
	r := f.place(bridle.Order{SizeUSD: num(2000), Price: num(2080), TimeInForce: bridle.Immediate, Stop: num(1950)})
	assert.Equal(t, "2020", r.Order.Price.String())

	f.prices.SetBook(bridle.Book{
		Symbol: "ETH", Bids: []bridle.Level{{Price: num(1999), Size: num(10)}},
		Asks: []bridle.Level{{Price: num(2001), Size: num(0.1)}, {Price: num(2070), Size: num(10)}},
	})
	f.requireRefused(slippage.ImpactTooHigh, bridle.Order{SizeUSD: num(1500), Price: num(2080), Stop: num(1950)})

	swapped, err := f.swap(bridle.Buy, 500)
	require.NoError(t, err)
	assert.InDelta(t, 0.99, swapped.MinOut.Div(swapped.Quote.Out).InexactFloat64(), 0.01)
	f.setPool(2000, 10_000)
	_, err = f.swap(bridle.Buy, 500)
	assert.ErrorIs(t, err, slippage.ImpactTooHigh)
	_, err = f.swap(bridle.Sell, 0)
	assert.NoError(t, err, "a sale is an exit, however thin the pool")
}

func TestGateAllowsExitsFromABlockedToken(t *testing.T) {
	f := newFixture(t, `"version": 1`)
	f.place(smallEntry)
	_, err := f.swap(bridle.Buy, 100)
	require.NoError(t, err)

	f.members = `"allowedTokens": ["ETH"], "blockedTokens": ["ETH"]`
	f.restart()
	f.requireRefused(tokens.Blocked, smallEntry)
	assert.Equal(t, []decisionlog.Stage{{Hook: "tokens", Decision: decisionlog.Block, Reason: "BLOCKED (TOKEN_BLOCKED): " + f.lastRecord().Risk.Detail}}, f.lastRecord().Stages)
	_, err = f.swap(bridle.Buy, 100)
	assert.ErrorIs(t, err, tokens.Blocked)

	_, err = f.swap(bridle.Sell, 0)
	require.NoError(t, err)
	f.place(bridle.Order{Side: bridle.Sell, Size: num(1), ReduceOnly: true})
	assert.Empty(t, f.venuePositions())
	assert.Empty(t, f.venueHoldings())
}

func TestGateCapsTheDaysSpendAcrossRestarts(t *testing.T) {
	f := newFixture(t, `"dailySpendCap": 1000`)
	f.place(bridle.Order{SizeUSD: num(450), Stop: num(1950)})
	_, err := f.swap(bridle.Buy, 450)
	require.NoError(t, err)
	f.restart()
	_, err = f.swap(bridle.Buy, 450)
	require.ErrorIs(t, err, bridle.DailySpendExceeded)
	f.prices.Advance(12 * time.Hour)
	_, err = f.swap(bridle.Buy, 450)
	assert.NoError(t, err)
}

func TestGateCapsLeverageAt10(t *testing.T) {
	f := newFixture(t, `"version": 1`)
	f.requireRefused(bridle.LeverageTooHigh, bridle.Order{SizeUSD: num(100), Stop: num(1990), Leverage: 11})
	f.place(bridle.Order{SizeUSD: num(100), Stop: num(1990), Leverage: 10})
}

func TestGateStaysKilledWhateverTheFileSaysNext(t *testing.T) {
	f := newFixture(t, `"killSwitchActive": true`)
	f.requireRefused(bridle.KillSwitchActive, smallEntry)
	f.members = `"killSwitchActive": false`
	f.restart()
	f.requireRefused(bridle.KillSwitchActive, smallEntry)
	_, err := f.swap(bridle.Buy, 100)
	require.ErrorIs(t, err, bridle.KillSwitchActive)
	require.NoError(t, f.Resume(t.Context(), "checked"))
	f.place(smallEntry)
}

func TestGateKeepsTheFilesKillFromWeakeningAFlatten(t *testing.T) {
	f := newFixture(t, `"killSwitchActive": true`)
	require.NoError(t, f.Kill(t.Context(), risk.Flatten, "get out"))
	f.restart()
	assert.Equal(t, risk.Flatten, f.Status().Halts[0].Mode)
}

// stopOut buys ETH and has its stop fire, for a loss of about $20 on each $1,000.
func (f *fixture) stopOut(usd float64, down bool) {
	f.t.Helper()
	f.place(bridle.Order{SizeUSD: num(usd), Stop: num(1970)})
	if down {
		f.closeGate()
		defer f.openGate()
	}
	f.movePrice(1960, 2000)
	require.Empty(f.t, f.venuePositions())
}

// runWithAndWithoutDowntime runs test with the losses falling while the gate is up, and while it is down.
func runWithAndWithoutDowntime(t *testing.T, test func(t *testing.T, down bool)) {
	t.Run("up", func(t *testing.T) { test(t, false) })
	t.Run("down", func(t *testing.T) { test(t, true) })
}

func TestGateKeepsACooldownAcrossARestart(t *testing.T) {
	runWithAndWithoutDowntime(t, func(t *testing.T, down bool) {
		f := newFixture(t, `"breakers": {"cooldownMs": 3600000}`)
		f.stopOut(100, down)
		f.restart()
		until := f.requireRefused(breaker.CoolingDown, smallEntry).Until
		assert.Equal(t, 59*time.Minute, until.Sub(f.Now()))
		f.place(bridle.Order{Symbol: "BTC", SizeUSD: num(100), Stop: num(99_000)})
		f.prices.Advance(until.Sub(f.Now()))
		f.place(smallEntry)
	})
}

func TestGateKeepsALosingStreakAcrossRestarts(t *testing.T) {
	runWithAndWithoutDowntime(t, func(t *testing.T, down bool) {
		f := newFixture(t, `"breakers": {"losingStreak": 2, "losingStreakPauseMs": 3600000}`)
		f.stopOut(100, down)
		f.place(smallEntry)
		f.movePrice(2100)
		_, err := f.ClosePosition(t.Context(), "ETH", "a win ends the streak")
		require.NoError(t, err)
		f.movePrice(2000)
		f.stopOut(100, down)
		f.restart()
		f.restart() // reading the same fills again does not count them again
		f.stopOut(100, down)
		f.restart()
		assert.Equal(t, "2", f.requireRefused(breaker.HaltedLosingStreak, smallEntry).Got.String())
		f.prices.Advance(time.Hour)
		f.place(smallEntry)
	})
}

func TestGateKeepsADrawdownHaltUntilResumed(t *testing.T) {
	runWithAndWithoutDowntime(t, func(t *testing.T, down bool) {
		f := newFixture(t, looseLimits+`"breakers": {"maxDrawdown": 0.01}`)
		f.place(bridle.Order{Symbol: "BTC", SizeUSD: num(100), Price: num(90_000), Stop: num(89_000)})
		f.stopOut(3000, down)
		f.restart()
		f.prices.Advance(24 * time.Hour)
		f.stopOut(3000, down)
		require.NoError(t, f.venue.Deposit(t.Context(), num(1000)), "a deposit does not hide it")
		f.restart()
		f.requireRefused(breaker.HaltedDrawdown, smallEntry)
		f.prices.Advance(time.Second)
		assert.Empty(t, f.Status().Orders, "resting entries are cancelled")

		f.members = `"version": 1` // nor does taking the breaker away lift it
		f.restart()
		f.prices.Advance(48 * time.Hour)
		f.requireRefused(breaker.HaltedDrawdown, smallEntry)
		f.members = `"breakers": {"maxDrawdown": 0.01}`
		f.restart()
		require.NoError(t, f.Resume(t.Context(), "checked"))
		f.place(smallEntry)
	})
}

func TestGateTakesNoWithdrawalForADrawdown(t *testing.T) {
	f := newFixture(t, `"breakers": {"maxDrawdown": 0.01}`)
	f.place(smallEntry)
	require.NoError(t, f.venue.Withdraw(t.Context(), num(5000)))
	f.movePrice(2000)
	f.restart()
	f.place(smallEntry)
}
