package risk_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/risk"
)

// withLatency makes each action take d.
func withLatency(d time.Duration) faults {
	return faults{send: func(a bridle.Action, send sendFunc) ([]bridle.OrderState, error) {
		time.Sleep(d)
		return send(a)
	}}
}

// A command that places one order and exits does just this.
func TestClosingTheGateFirstProtectsWhatHasFilled(t *testing.T) {
	runScenario(t, scenario{}.inModes(liveModeOnly), func(f *fixture) {
		f.setTopOfBook("ETH", bridle.Buy, 2000, 0.4)
		f.venue.setFaults(faults{drop: isAccountEvent})
		f.Error(f.place(buy("ETH", 1, 0, 1900)).StopWarning)
		f.NoError(f.gate.Close())
		f.requirePosition("ETH", 0.4, "0.4@1900")
	})
}

func TestClosingTheGateWaitsForACallUntilATimeout(t *testing.T) {
	for latency, records := range map[time.Duration]int{time.Second: 1, time.Minute: 0} {
		runScenario(t, scenario{}.inModes(liveModeOnly), func(f *fixture) {
			f.venue.setFaults(withLatency(latency))
			go func() { _, _ = f.gate.Place(f.ctx, smallEntry) }()
			f.wait(0)
			startTime := time.Now()
			f.NoError(f.gate.Close())
			f.Less(time.Since(startTime), protectionDeadline)
			f.Len(f.logRecords(decisionlog.PlaceOrder), records)
			f.wait(latency)
		})
	}
}

func TestNoEntryLeavesAClosedGate(t *testing.T) {
	s := scenario{}.inModes(liveModeOnly)
	s.Sizer = bridle.SizerFunc(func(context.Context, *bridle.Proposal) (decimal.Decimal, error) {
		time.Sleep(protectionDeadline)
		return n(100), nil
	})
	runScenario(t, s, func(f *fixture) {
		time.AfterFunc(time.Second, func() { _ = f.gate.Close() })
		_, err := f.gate.Place(f.ctx, withNotional(decimal.Decimal{}, smallEntry))
		f.ErrorIs(err, risk.ErrClosed)
		f.Empty(f.venue.sentActions())
	})
}

func TestTheKillSwitchStopsTheRestOfABatch(t *testing.T) {
	runScenario(t, withLimits(risk.Limits{MaxOrdersPerMinute: 100}).inModes(liveModeOnly), func(f *fixture) {
		f.venue.setFaults(withLatency(500 * time.Millisecond))
		var sent int
		killed := make(chan error)
		time.AfterFunc(100*time.Millisecond, func() {
			err := f.gate.Kill(f.ctx, risk.Pause, "stop")
			sent = len(f.venue.sentActions())
			killed <- err
		})
		results, _ := f.gate.PlaceBatch(f.ctx, slices.Repeat([]bridle.Order{buy("SOL", 1, 0, 98)}, 40))
		f.NoError(<-killed)
		f.Len(f.venue.sentActions(), sent)
		f.requireRefusal(bridle.KillSwitchActive, results[39].Err)
		f.Len(f.logRecords(decisionlog.PlaceOrder), 40)
		f.wait(protectionDeadline)
		f.Empty(f.gate.Status().Unsettled)
	})
}
