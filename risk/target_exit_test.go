package risk_test

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bridle-go/bridle"
)

func TestAFailedCancelDoesNotBlockATargetsReduction(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.enter(buy("ETH", 1, 2000, 1900))
		f.place(buy("ETH", 0.5, 1950, 1900))
		f.venue.setFaults(faults{cancel: errDown})
		_, err := f.trader().SetTargetPosition(f.ctx, newTarget("ETH", 0.1, bridle.InUnits, 0))
		f.ErrorIs(err, errDown)
		f.Equal(0.1, f.venuePositionSize("ETH"))
	})
}

func TestATargetThatCannotFillDelaysNoOtherSymbolsReduction(t *testing.T) {
	runScenario(t, scenario{modes: liveModeOnly}, func(f *fixture) {
		f.enter(buy("ETH", 1, 2000, 1900))
		f.enter(buy("SOL", 2, 100, 95))
		f.enter(buy("BTC", 0.02, 100_000, 99_000))
		f.venue.setFaults(faults{send: func(action bridle.Action, send sendFunc) ([]bridle.OrderState, error) {
			if action.Tickets[0].Symbol == "ETH" {
				action.Tickets[0].Price = n(2100) // above the best bid, so the exit does not fill
			}
			return send(action)
		}})
		var group sync.WaitGroup
		defer group.Wait()
		for _, targets := range [][]bridle.Target{
			{newTarget("ETH", 0, bridle.InUnits, 0), newTarget("SOL", 1, bridle.InUnits, 0)},
			{newTarget("BTC", 0.01, bridle.InUnits, 0)},
		} {
			group.Go(func() { _, _ = f.gate.SetTargetPositions(f.ctx, targets) })
			synctest.Wait()
		}
		f.wait(time.Second)
		f.Equal(1.0, f.venuePositionSize("SOL"))
		f.Equal(0.01, f.venuePositionSize("BTC"))
		group.Go(func() { _, _ = f.gate.SetTargetPosition(f.ctx, newTarget("SOL", 0, bridle.InUnits, 0)) })
		f.wait(time.Second)
		f.Zero(f.venuePositionSize("SOL"))
	})
}

func TestAStaleMarkRefusesOnlyItsOwnTarget(t *testing.T) {
	runScenario(t, scenario{modes: liveModeOnly}, func(f *fixture) {
		f.enter(buy("ETH", 1, 2000, 1900))
		f.enter(buy("SOL", 2, 100, 95))
		f.venue.setFaults(faults{drop: func(bridle.Event) bool { return true }, snapshot: failSnapshot, book: errDown})
		f.wait(time.Minute)
		targets := []bridle.Target{newTarget("ETH", 0, bridle.InUnits, 0), newTarget("SOL", 300, bridle.InUSD, 95)}
		f.ErrorIs(errorOf(f.gate.SetTargetPositions(f.ctx, targets)), bridle.StaleData)
		f.Zero(f.venuePositionSize("ETH"))
		f.requirePosition("SOL", 2, "2@95")
	})
}
