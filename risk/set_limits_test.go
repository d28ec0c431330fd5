package risk_test

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/hyperliquid/hyperliquidtest"
	"github.com/bridle-go/bridle/risk"
)

func (f *fixture) trySetLimits(change func(*risk.Limits)) error {
	limits := f.gate.Config().Limits
	change(&limits)
	defer synctest.Wait()
	return f.gate.SetLimits(f.ctx, limits, "a review")
}

func (f *fixture) setLimits(change func(*risk.Limits)) {
	f.t.Helper()
	f.NoError(f.trySetLimits(change))
}

func TestSetLimitsBindsTheNextEntryAndIsLogged(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		entry := buy("ETH", 2, 1990, 1980)
		f.requireAdmitted(entry)
		f.setLimits(func(l *risk.Limits) { l.MaxPosition, l.MaxTradeRisk, l.StaleAfter = n(1000), n(50), time.Minute })
		f.requireRefused(bridle.PositionTooLarge, entry)
		f.requireDecimal(1000, f.gate.Status().MaxPosition)
		f.requireDecimal(1000, f.gate.Config().Limits.MaxPosition)
		record := f.lastRecord(decisionlog.SetLimits)
		f.Equal("a review", record.Reason)
		f.Equal([]decisionlog.Change{{Name: "MaxPosition", Old: "5000", New: "1000"}, {Name: "MaxTradeRisk", New: "50"}, {Name: "StaleAfter", Old: "20s", New: "1m0s"}}, record.Changes)
		f.Len(f.drainEvents(risk.LimitsEvent), 1)

		f.setLimits(func(l *risk.Limits) { l.MaxPosition = n(5000) })
		f.requireAdmitted(entry)
		f.setLimits(func(*risk.Limits) {})
		f.Len(f.logRecords(decisionlog.SetLimits), 2, "a call that changes nothing is not logged")
	})
}

func TestInvalidLimitsChangeNothing(t *testing.T) {
	runScenario(t, withPools(risk.Limits{}), func(f *fixture) {
		before := f.gate.Config().Limits
		for expected, change := range map[string]func(*risk.Limits){
			"MaxDailyLoss":     func(l *risk.Limits) { l.MaxDailyLoss = n(-1) },
			`no market "ABCD"`: func(l *risk.Limits) { l.Symbols = []string{"ETH", "ABCD"} },
			"Unmanaged":        func(l *risk.Limits) { l.Symbols, l.Unmanaged = []string{"ETH"}, []string{"SOL"} },
			"MaxOpenOrders":    func(l *risk.Limits) { l.MaxOpenOrders = 1_000_000 },
			"MaxDailySpend":    func(l *risk.Limits) { l.MaxDailySpend = decimal.Decimal{} },
		} {
			f.ErrorContains(f.trySetLimits(func(l *risk.Limits) { l.MaxPosition = n(1); change(l) }), expected)
		}
		f.ErrorContains(f.gate.SetLimits(f.ctx, before, ""), "Reason")
		f.Equal(before, f.gate.Config().Limits)
		f.requireAdmitted(smallEntry)
		f.Empty(f.logRecords(decisionlog.SetLimits))
		f.NoError(f.gate.Close())
		f.ErrorIs(f.gate.SetLimits(f.ctx, before, "a review"), risk.ErrClosed)
	})
}

func TestRaisingALimitLiftsNoHalt(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.tradeExternally("ETH", 2, 2000)
		f.tradeExternally("ETH", -2, 1700)
		f.wait(protectionDeadline)
		f.setLimits(func(l *risk.Limits) { l.MaxDailyLoss = n(5000) })
		f.wait(protectionDeadline)
		f.requireRefused(bridle.HaltedDailyLoss, smallEntry)
	})
}

func TestLoweringTheLossLimitBelowTheLossHaltsAndCloses(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.enter(buy("ETH", 2, 2000, 1800))
		f.setPrice("ETH", 1900)
		f.setLimits(func(l *risk.Limits) { l.MaxDailyLoss = n(150) })
		f.wait(protectionDeadline)
		f.requirePosition("ETH", 0)
		f.requireRefused(bridle.HaltedDailyLoss, smallEntry)
	})
}

func TestAnAddedSymbolCanBeTradedAndFillsAreCountedOnce(t *testing.T) {
	runScenario(t, withLimits(risk.Limits{Symbols: []string{"ETH"}}), func(f *fixture) {
		f.place(buy("ETH", 1, 1990, 1900))
		f.requireRefused(bridle.SymbolNotAllowed, smallEntry)
		f.setLimits(func(l *risk.Limits) { l.Symbols = []string{"ETH", "sol"} })
		f.enter(buy("SOL", 10, 100, 95))
		f.setPrice("ETH", 1980)
		f.wait(time.Minute)
		f.requirePosition("SOL", 10, "10@95")
		f.requireDecimal(1, f.gate.Position("ETH").Size)
		f.Len(f.drainEvents(risk.FillEvent), 2)
		f.Equal([]string{"ETH", "SOL"}, f.gate.Status().Limits.Symbols)
	})
}

func TestARemovedSymbolLosesItsEntriesAndKeepsItsStop(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.enter(buy("ETH", 1, 2000, 1900))
		f.place(buy("ETH", 1, 1950, 1900))
		f.setLimits(func(l *risk.Limits) { l.Symbols = []string{"SOL"} })
		f.wait(protectionDeadline)
		f.requireRestingOrders("ETH")
		f.requireRefused(bridle.SymbolNotAllowed, buy("ETH", 0.1, 1990, 1980))
		f.cancelStopsExternally("ETH")
		f.wait(protectionDeadline)
		f.requirePosition("ETH", 1, "1@1900")
		f.NoError(errorOf(f.gate.Trader.ClosePosition(f.ctx, "ETH", "done")))
		f.requirePosition("ETH", 0)
	})
}

func TestASymbolAddedByOneGateLeavesTheScopeOfItsPeer(t *testing.T) {
	runScenario(t, withLimits(risk.Limits{Symbols: []string{"ETH"}}).inModes(storeModes), func(f *fixture) {
		peer := f.openPeer()
		f.setLimits(func(l *risk.Limits) { l.Symbols = []string{"ETH", "SOL"} })
		f.enter(buy("SOL", 10, 100, 95))
		f.wait(5 * time.Second)
		f.ErrorIs(errorOf(peer.gate.Trader.ClosePosition(f.ctx, "SOL", "done")), bridle.SymbolNotAllowed)
	})
}

func TestANewAssumedMoveRevaluesOrdersWithoutStops(t *testing.T) {
	runScenario(t, withLimits(risk.Limits{AllowUnprotected: true}), func(f *fixture) {
		f.tradeExternally("ETH", 1, 2000)
		f.sendExternalTicket(bridle.Ticket{Symbol: "SOL", Side: bridle.Buy, Size: n(10), Price: n(90), TimeInForce: bridle.GoodTillCancel})
		f.requireDecimal(500-145, f.gate.Status().LossBudget)
		f.setLimits(func(l *risk.Limits) { l.AssumedMove = bridle.Percent(10) })
		f.requireDecimal(500-290, f.gate.Status().LossBudget)
	})
}

func TestEntriesSeeOneVersionOfTheLimits(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		// Each version refuses the entry by a different limit, so a mixture of the two would admit it.
		versions := []risk.Limits{withRequiredLimits(risk.Limits{MaxPosition: n(1000)}), withRequiredLimits(risk.Limits{MaxTradeRisk: n(1)})}
		f.NoError(f.gate.SetLimits(f.ctx, versions[0], "a review"))
		var owner sync.WaitGroup
		owner.Go(func() {
			for i := range 100 {
				_ = f.gate.SetLimits(f.ctx, versions[i%2], "a review")
			}
		})
		for range 100 {
			f.ErrorIs(errorOf(f.gate.Preview(f.ctx, buy("ETH", 1, 1990, 1980))), bridle.ErrRefused)
		}
		owner.Wait()
	})
}

func TestASymbolIsAddedOnTheExchange(t *testing.T) {
	t.Parallel()
	exchange, _, gate := openOnFakeExchange(t, hyperliquidtest.AccountConfig{})
	limits := gate.Config().Limits
	limits.Symbols = []string{"ETH", "SOL"}
	require.NoError(t, gate.SetLimits(t.Context(), limits, "a review"))
	mark := gate.Position("SOL").Mark.InexactFloat64()
	require.NoError(t, errorOf(gate.Place(t.Context(), buy("SOL", 1, 0, mark*0.95))))
	require.NoError(t, errorOf(gate.Place(t.Context(), buy("ETH", 1, 0, 1900))))
	require.Len(t, exchange.Account.Orders(), 2)
}
