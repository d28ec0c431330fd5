package hyperliquid_test

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/hyperliquid"
	"github.com/bridle-go/bridle/hyperliquid/hyperliquidtest"
	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/risk/sqlstore"
)

func gateConfig(t testing.TB) risk.Config {
	store := try(sqlstore.Open(t.Context(), filepath.Join(t.TempDir(), "state.db"))).must(t)
	t.Cleanup(func() { _ = store.Close() })
	return risk.Config{Store: store, Limits: risk.Limits{Symbols: []string{"ETH"}, MaxPosition: bridle.USD(5000), MaxDailyLoss: bridle.USD(500)}}
}

func openGate(t testing.TB, venue bridle.Venue, config risk.Config) *risk.Manager {
	gate := try(risk.Open(t.Context(), venue, config)).must(t)
	t.Cleanup(func() { _ = gate.Close() })
	return gate
}

// newGateFixture returns a gate on a client with default settings, at a fake with the real limits.
func newGateFixture(t *testing.T) (*hyperliquidtest.Exchange, *risk.Manager) {
	t.Parallel()
	ex := hyperliquidtest.New(t)
	return ex, openGate(t, open(t, fakeConfig(ex)), gateConfig(t))
}

func buyETH() bridle.Order {
	return bridle.Order{Symbol: "ETH", Side: bridle.Buy, SizeUSD: bridle.USD(3000), Stop: bridle.USD(1950), Reason: "breakout retest"}
}

// stopCoverage returns the size of the account's armed stops.
func stopCoverage(ex *hyperliquidtest.Exchange) (size decimal.Decimal) {
	for _, o := range ex.Account.Orders() {
		if o.Kind == bridle.StopLoss && o.Status == bridle.Open {
			size = size.Add(o.Size)
		}
	}
	return size
}

func waitForStopCoverage(t *testing.T, ex *hyperliquidtest.Exchange, size string) {
	t.Helper()
	waitUntil(t, "a stop for "+size, func() bool { return stopCoverage(ex).Equal(num(size)) })
	assertDecimal(t, size, ex.Account.Position("ETH").Size)
}

func readLogSummaries(t *testing.T, gate *risk.Manager) (lines []string) {
	for _, r := range collectRows(gate.Log().Records(t.Context(), decisionlog.Filter{})).value {
		lines = append(lines, fmt.Sprint(r.Tool, " refused=", r.Refused()))
	}
	return lines
}

// These are the steps of examples/quickstart, with only the venue and the store changed.
func TestQuickstartStrategy(t *testing.T) {
	ex, gate := newGateFixture(t)
	order := buyETH()
	result := try(gate.Place(t.Context(), order)).must(t)
	assert.Equal(t, "1.4984 2000.1 1950", fmt.Sprint(result.Filled, result.AvgPrice, result.Stop.Trigger))
	assertDecimal(t, "1.4984", stopCoverage(ex))

	order.Reason = "it can only go up"
	assert.ErrorIs(t, try(gate.Place(t.Context(), order)).err, bridle.PositionTooLarge)

	ex.SetPrice("ETH", bridle.USD(1948))
	waitUntil(t, "the stop's record", func() bool { return len(readLogSummaries(t, gate)) == 3 })
	assert.Equal(t, []string{"place_order refused=false", "place_order refused=true", "exchange_fill refused=false"}, readLogSummaries(t, gate))
	assertDecimal(t, ex.Account.Equity().Sub(bridle.USD(10_000)).String(), gate.Status().DayResult)
	assert.Empty(t, gate.Status().Positions)
	assert.Equal(t, 1, ex.Count(hyperliquidtest.AnyAction))
}

func TestGuardedEntryIsOneRequestOfWeightOne(t *testing.T) {
	ex, gate := newGateFixture(t)
	order := buyETH()
	order.SizeUSD = bridle.USD(100)
	// The gate's own reconciling reads come seconds apart, but on a busy machine one snapshot can meet a few of these.
	alone := 0
	for range 10 {
		ex.ResetRequests()
		try(gate.Place(t.Context(), order)).must(t)
		if requests := ex.Requests(); len(requests) == 1 && requests[0].Weight == 1 {
			assert.Contains(t, requests[0].Body, `"tpsl":"sl"`)
			alone++
		}
		assert.Equal(t, 1, ex.Count(hyperliquidtest.AnyAction))
	}
	assert.GreaterOrEqual(t, alone, 6)

	ex.Inject(hyperliquidtest.Fault{On: hyperliquidtest.AnyRead, Times: hyperliquidtest.Forever, Status: 500})
	assert.Equal(t, bridle.Filled, try(gate.Place(t.Context(), order)).must(t).Status, "it depends on no read")
	waitForStopCoverage(t, ex, "0.5489")
}

func TestGateProtectsAPartialFill(t *testing.T) {
	for name, fault := range map[string]hyperliquidtest.StreamFault{"received": {}, "received twice": {Repeat: true}, "missed in a drop": {Mute: true}} {
		t.Run(name, func(t *testing.T) {
			ex, gate := newGateFixture(t)
			order := buyETH()
			order.Price = bridle.USD(1990)
			try(gate.Place(t.Context(), order)).must(t)
			ex.SetStreamFault(fault)
			ex.PrintTrade("ETH", bridle.Sell, num("0.4"), num("1989"))
			if fault.Mute {
				ex.DropSockets()
				ex.SetStreamFault(hyperliquidtest.StreamFault{})
			}
			waitForStopCoverage(t, ex, "0.4")
			assertDecimal(t, "0.4", gate.Status().Positions[0].Size)
		})
	}
}

func TestGateSettlesALostReplyWithoutOrderingAgain(t *testing.T) {
	ex, gate := newGateFixture(t)
	ex.Inject(hyperliquidtest.Fault{On: "order", LoseReply: true})
	order := buyETH()
	order.ClientID = "once"
	for range 2 {
		assert.Equal(t, bridle.Filled, try(gate.Place(t.Context(), order)).must(t).Status)
	}
	waitForStopCoverage(t, ex, "1.4984")
	assert.Len(t, ex.Account.Fills(), 1)
}

func TestGateReplacesARejectedStop(t *testing.T) {
	ex, gate := newGateFixture(t)
	ex.Inject(hyperliquidtest.Fault{On: "order", Reject: "Invalid TP/SL price.", Leg: 1})
	assert.Error(t, try(gate.Place(t.Context(), buyETH())).must(t).StopWarning)
	waitForStopCoverage(t, ex, "1.4984")
}

func TestGateProtectsAFillOfAnOrderReportedAsFailed(t *testing.T) {
	ex, gate := newGateFixture(t)
	order := buyETH()
	order.Price = bridle.USD(1990)
	ex.Inject(hyperliquidtest.Fault{On: "order", Body: refusalReply("Something went wrong."), Execute: true})
	ex.SetStreamFault(hyperliquidtest.StreamFault{Channels: []string{"orderUpdates"}, Mute: true})
	require.ErrorIs(t, try(gate.Place(t.Context(), order)).err, bridle.ErrRejected)
	ex.PrintTrade("ETH", bridle.Sell, num("0.4"), num("1989"))
	waitForStopCoverage(t, ex, "0.4")
	waitUntil(t, "its record", func() bool { return slices.Contains(readLogSummaries(t, gate), "exchange_fill refused=false") })
}

func TestGateSendsNoEntryIfLeverageCannotBeSet(t *testing.T) {
	ex, gate := newGateFixture(t)
	ex.Inject(hyperliquidtest.Fault{On: "updateLeverage", Status: 502})
	order := buyETH()
	order.Leverage = 3
	assert.Equal(t, "not placed", classifyError(try(gate.Place(t.Context(), order)).err))
	assert.Zero(t, ex.Count("order"))
}

func TestGateClosesWhatAGapLeaves(t *testing.T) {
	ex, gate := newGateFixture(t)
	order := buyETH()
	order.SizeUSD = bridle.USD(1000)
	try(gate.Place(t.Context(), order)).must(t)
	ex.SetPrice("ETH", bridle.USD(1700))
	waitUntil(t, "the close", func() bool { return len(ex.Account.Positions()) == 0 })
	assert.Equal(t, 2, len(ex.Account.Fills()))
}

func TestGateCountsALiquidation(t *testing.T) {
	ex, gate := newGateFixture(t)
	order := buyETH()
	order.Leverage, order.Isolated = 20, true
	try(gate.Place(t.Context(), order)).must(t)
	ctx, stop := context.WithTimeout(t.Context(), waitTimeout)
	defer stop()
	events := gate.Events(ctx)
	ex.SetPrice("ETH", bridle.USD(1700))
	for e := range events {
		if e.Cause == "liquidation" {
			break
		}
	}
	require.NoError(t, ctx.Err(), "no liquidation was reported")
	assert.Empty(t, gate.Status().Positions)
	assertDecimal(t, ex.Account.Equity().Sub(bridle.USD(10_000)).String(), gate.Status().DayResult)
}

func TestGateTradesHIP3AndSpot(t *testing.T) {
	t.Parallel()
	ex := hyperliquidtest.NewWith(t, hyperliquidtest.Config{Account: hyperliquidtest.AccountConfig{Mode: hyperliquidtest.Unified}})
	client, config := open(t, fakeConfig(ex), withDex), gateConfig(t)
	config.Swaps, config.Limits.Symbols = client, []string{"xyz:tsla"}
	config.Limits.MaxTransaction, config.Limits.MaxDailySpend = bridle.USD(500), bridle.USD(2000)
	gate, ctx := openGate(t, client, config), t.Context()

	try(gate.Place(ctx, bridle.Order{Symbol: "xyz:TSLA", Side: bridle.Sell, SizeUSD: bridle.USD(400), Stop: bridle.USD(410), Reason: "overbought"})).must(t)
	assert.True(t, stopCoverage(ex).Equal(ex.Account.Position("xyz:TSLA").Size.Neg()) && stopCoverage(ex).IsPositive())
	try(gate.ClosePosition(ctx, "xyz:TSLA", "done")).must(t)
	assert.Empty(t, ex.Account.Positions())

	swap := bridle.Swap{Token: bridle.Token{Symbol: "PURR"}, Side: bridle.Buy, SizeUSD: bridle.USD(100), Reason: "a cat"}
	assertDecimal(t, try(gate.Swap(ctx, swap)).must(t).Fill.Out.String(), ex.Account.Balance("PURR"))
	swap.Side, swap.SizeUSD, swap.All = bridle.Sell, decimal.Decimal{}, true
	try(gate.Swap(ctx, swap)).must(t)
	assert.True(t, ex.Account.Balance("PURR").LessThan(num("1")))
}

func TestGateWithoutASocketStillTrades(t *testing.T) {
	t.Parallel()
	ex := hyperliquidtest.New(t)
	gate := openGate(t, open(t, fakeConfig(ex), func(c *hyperliquid.Config) { c.NoSocket = true }), gateConfig(t))
	try(gate.Place(t.Context(), buyETH())).must(t)
	waitForStopCoverage(t, ex, "1.4984")
	assert.True(t, try(gate.ClosePosition(t.Context(), "ETH", "done")).must(t).Remaining.IsZero())
	assert.Empty(t, ex.Account.Orders())
}
