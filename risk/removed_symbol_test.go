package risk_test

import (
	"sync"
	"testing"
	"testing/synctest"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk"
)

// openSharedRemovedPosition leaves 1 ETH that the gate opened and 3 of the owner's, with ETH removed from Limits.Symbols.
func (f *fixture) openSharedRemovedPosition() {
	f.enter(buy("ETH", 1, 2000, 1900))
	f.setLimits(func(l *risk.Limits) { l.Symbols = []string{"SOL"} })
	f.tradeExternally("ETH", 3, 2000)
	f.wait(protectionDeadline)
}

func TestConcurrentClosesLeaveTheOwnersPartOfARemovedSymbol(t *testing.T) {
	runScenario(t, scenario{modes: liveModeOnly}, func(f *fixture) {
		f.openSharedRemovedPosition()
		f.venue.setFaults(faults{send: delaySend})
		var group sync.WaitGroup
		for range 4 {
			group.Go(func() { _, _ = f.trader().ClosePositions(f.ctx, "done", "ETH") })
		}
		group.Wait()
		f.wait(protectionDeadline)
		f.Equal(3.0, f.venuePositionSize("ETH"))
	})
}

func TestARestingExitDoesNotOutliveTheGatesPartOfARemovedSymbol(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.openSharedRemovedPosition()
		f.place(reduceOnly(sell("ETH", 1, 2010, 0)))
		f.wait(protectionDeadline)
		f.requireRestingOrders("ETH", "1@2010")
		_, err := f.trader().ClosePositions(f.ctx, "done", "ETH")
		f.NoError(err)
		f.wait(protectionDeadline)
		f.setPrice("ETH", 2020)
		f.Equal(3.0, f.venuePositionSize("ETH"))
	})
}

func TestATargetCountsOnlyTheGatesPartOfARemovedSymbol(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.openSharedRemovedPosition()
		for _, size := range []float64{0.5, 0} {
			f.requireDecimal(size, f.setTarget(newTarget("ETH", size, bridle.InUnits, 0)).Position)
			f.Equal(3+size, f.venuePositionSize("ETH"))
		}
	})
}

func TestASymbolRemovedDuringTheStoreCommitRefusesTheEntry(t *testing.T) {
	runScenario(t, scenario{modes: liveModeOnly}, func(f *fixture) {
		f.store.hanging.Store(true)
		var group sync.WaitGroup
		group.Go(func() { _, _ = f.trader().Place(f.ctx, buy("ETH", 1, 0, 1900)) })
		synctest.Wait()
		f.setLimits(func(l *risk.Limits) { l.Symbols = []string{"SOL"} })
		f.store.hanging.Store(false)
		group.Wait()
		f.Equal(0.0, f.venuePositionSize("ETH"))
	})
}

func TestAStopIsTrimmedToTheGatesPartOfARemovedSymbol(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.openSharedRemovedPosition()
		f.place(asImmediate(reduceOnly(sell("ETH", 0.9, 0, 0))))
		f.wait(protectionDeadline)
		f.requirePosition("ETH", 3.1, "0.1@1900")
		f.setPrice("ETH", 1899)
		f.wait(protectionDeadline)
		f.requirePosition("ETH", 3)
	})
}
