package risk_test

import (
	"testing"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/risk"
)

func TestClosePositionsSendsOneActionAndRemovesTheStops(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.enter(buy("ETH", 1, 2000, 1900))
		f.enter(sell("SOL", 2, 100, 105))
		sentBefore := len(f.venue.sentActions())
		results, err := f.gate.ClosePositions(f.ctx, "done", "eth", "SOL", "ETH")
		f.NoError(err)
		f.Equal(1, len(f.venue.sentActions())-sentBefore)
		for i, expected := range []float64{1, 2, 1} {
			f.requireDecimal(expected, results[i].Filled)
		}
		f.wait(time.Second)
		f.requirePosition("ETH", 0)
		f.requirePosition("SOL", 0)
		f.Len(f.logRecords(decisionlog.ClosePosition), 2)
	})
}

func TestClosePositionsClosesTheOthersWhenOneFails(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.enter(buy("ETH", 1, 2000, 1800))
		f.enter(buy("SOL", 2, 100, 95))
		f.place(smallEntry)
		f.market.SetMarket(newBook("ETH", 2001, 2000, 0.4), n(2000))
		results, err := f.gate.ClosePositions(f.ctx, "done", "NOSUCH", "ETH", "SOL")
		f.ErrorIs(err, bridle.ErrRefused)
		f.ErrorIs(err, risk.ErrNotFlat)
		f.requireDecimal(0.6, results[1].Remaining)
		f.wait(time.Second)
		f.requirePosition("ETH", 0.6, "1@1800")
		f.requirePosition("SOL", 0)
		f.requireRestingOrders("SOL")
	})
}
