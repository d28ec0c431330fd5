package risk_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/risk"
)

// Promises 1 and 9: everything is logged, once.

func TestEveryCallIsLoggedOnceWithItsReason(t *testing.T) {
	runScenario(t, withPools(risk.Limits{}), func(f *fixture) {
		ctx, g := decisionlog.WithTrace(f.ctx, "turn 1"), f.gate
		because := func(reason string, o bridle.Order) bridle.Order { o.Reason = reason; return o }
		_, _ = g.Place(ctx, because("a", buy("ETH", 0.5, 0, 1900)))
		_, _ = g.Place(ctx, because("b", buy("ETH", 9, 0, 1900)))
		resting, _ := g.Place(ctx, because("c", smallEntry))
		_, _ = g.Cancel(ctx, "d", resting.OrderID)
		_, _ = g.SetStop(ctx, "ETH", n(1950), "e")
		_, _ = g.SetTakeProfit(ctx, "ETH", n(2100), "f")
		_ = g.Hold(ctx, "eth", "g")
		_, _ = g.Swap(ctx, bridle.Swap{Token: pepe, Side: bridle.Buy, SizeUSD: n(10), Reason: "h"})
		_, _ = g.ClosePosition(ctx, "ETH", "i")
		_ = g.Kill(ctx, risk.Pause, "j")
		_ = g.Resume(ctx, "k")
		f.NoError(g.Record(ctx, &decisionlog.Record{Tool: "note", Reason: "l", TraceID: "turn 1"}))
		f.wait(time.Minute)

		var actual []string
		ids := map[string]bool{}
		for _, record := range f.logRecords("") {
			f.False(ids[record.ID])
			if ids[record.ID] = true; !record.ByGate {
				actual = append(actual, record.Tool+" "+record.Reason)
				f.Equal("turn 1", record.TraceID)
				f.WithinDuration(noon, record.Time, 0)
			}
		}
		f.Equal([]string{
			"place_order a", "place_order b", "place_order c", "cancel_order d", "set_stop_loss e", "set_take_profit f",
			"hold g", "swap h", "close_position i", "kill j", "resume k", "note l",
		}, actual)
		latest, err := g.Decisions(ctx, 2)
		f.NoError(err)
		f.Equal("l k", latest[0].Reason+" "+latest[1].Reason)
		f.requireRefusal(bridle.InvalidOrder, g.Hold(ctx, "", ""))
		f.Error(g.Record(ctx, nil))
	})
}

func TestAnOrdersRecordHasItsRequestContextAndOutcome(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.enter(sell("SOL", 10, 100, 110))
		f.setPrice("SOL", 101)
		result := f.place(withNotional(n(2002.1), buy("ETH", 0, 0, 1900)))
		record := f.lastRecord(decisionlog.PlaceOrder)
		q := record.Request
		f.True(q.Marketable)
		f.Equal(bridle.Immediate, q.TIF)
		f.requireDecimal(2002.1, q.SizeUSD)
		f.requireDecimal(2002.1, q.LimitPrice)
		f.requireDecimal(1900, q.StopLoss)
		f.requireDecimal(102.1, q.RiskUSD)
		f.requireDecimal(9990, record.Context.AccountValueUSD)
		f.Len(record.Context.PositionsUSD, 1, "from before the action")
		f.requireDecimal(-1010, record.Context.PositionsUSD[0].USD)
		f.True(record.Risk.Allowed)
		f.Equal(result.OrderID, record.Outcome.OrderID)
		f.requireDecimal(1, record.Outcome.TotalSize)
		f.requireDecimal(2000.1, record.Outcome.AvgPrice)

		f.requireRefused(bridle.SymbolNotAllowed, buy("DOGE", 100, 1, 0.9))
		f.Nil(f.lastRecord(decisionlog.PlaceOrder).Context)
		f.Nil(f.lastRecord(decisionlog.PlaceOrder).Outcome)
	})
}

// loggedFills lists the exchange_fill records as "kind size".
func (f *fixture) loggedFills() (fills []string) {
	for _, record := range f.logRecords(decisionlog.ExchangeFill) {
		f.True(strings.HasPrefix(record.Reason, "Not an agent decision:"))
		fills = append(fills, record.Request.Kind+" "+record.Outcome.TotalSize.String())
	}
	return fills
}

func TestWhatTheExchangeDidIsLoggedOnce(t *testing.T) {
	expected := []string{"resting_order 2", "stop_loss 1", "take_profit 2", "outside 0.01"}
	for name, duringDowntime := range map[string]func(f *fixture, trade func()){
		"running":        func(_ *fixture, trade func()) { trade() },
		"shut down":      func(f *fixture, trade func()) { f.restart(trade) },
		"log is failing": func(f *fixture, trade func()) { f.log.failing.Store(true); trade(); f.log.failing.Store(false) },
		"events lost": func(f *fixture, trade func()) {
			f.venue.setFaults(faults{drop: isAccountEvent})
			trade()
			f.venue.setFaults(faults{})
			f.venue.emitEvent(bridle.ResyncEvent{})
		},
	} {
		t.Run(name, func(t *testing.T) {
			runScenario(t, scenario{}, func(f *fixture) {
				f.enter(buy("ETH", 1, 2000, 1900))
				f.place(with(buy("SOL", 2, 99, 90), func(o *bridle.Order) { o.TakeProfit = n(110) }))
				duringDowntime(f, func() {
					f.setPrice("SOL", 98)
					f.setPrice("ETH", 1899)
					f.setPrice("SOL", 111)
					f.tradeExternally("BTC", 0.01, 100_000)
					f.wait(time.Second)
				})
				f.wait(2 * protectionDeadline)
				f.ElementsMatch(expected, f.loggedFills())
				f.restart(nil)
				f.wait(2 * protectionDeadline)
				f.ElementsMatch(expected, f.loggedFills())
			})
		})
	}
}

func TestAFillIsLoggedOnceAcrossACrashAndSeveralGates(t *testing.T) {
	runScenario(t, scenario{modes: storeModes}, func(f *fixture) {
		other := f.openPeer()
		other.enter(buy("ETH", 1, 2000, 1900))
		f.wait(time.Second)
		f.store.failing.Store(true)
		f.setPrice("ETH", 1899)
		f.wait(time.Second)
		f.crash(nil)
		f.wait(3 * protectionDeadline)
		f.Equal([]string{"stop_loss 1"}, f.loggedFills())
		f.requireDecimal(-101.1, f.lastRecord(decisionlog.ExchangeFill).Request.RealizedPnLUSD)
	})
}

func TestAFailedLogWriteIsOnlyAWarning(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.log.failing.Store(true)
		f.ErrorContains(f.enter(buy("ETH", 1, 2000, 1900)).LogWarning, "disk full")
		f.Error(f.setStop("ETH", 1950).LogWarning)
		cancelled, err := f.gate.Cancel(f.ctx, "", f.place(smallEntry).OrderID)
		f.NoError(err)
		f.Error(cancelled.LogWarning)
		closed, err := f.gate.ClosePosition(f.ctx, "ETH", "out")
		f.NoError(err)
		f.Error(closed.LogWarning)
		f.Error(f.gate.Hold(f.ctx, "", "waiting"))
		f.wait(3 * time.Second)
		f.NotEmpty(f.drainEvents(risk.TroubleEvent))

		f.log.failing.Store(false)
		f.wait(protectionDeadline)
		f.Len(f.logRecords(decisionlog.PlaceOrder), 2, "it is written once the log is back")
		f.Len(f.logRecords(decisionlog.ClosePosition), 1)
		f.Empty(f.loggedFills())
	})
}

func TestAFailedStoreWriteRefusesTheEntry(t *testing.T) {
	runScenario(t, scenario{modes: storeModes}, func(f *fixture) {
		f.store.failing.Store(true)
		f.Contains(f.requireRefused(bridle.StoreUnavailable, buy("ETH", 2, 2000, 1900)).Reason, "disk full")
		f.wait(time.Minute)
		f.store.failing.Store(false)
		f.Equal(5000.0, f.maxOrderNotional(bridle.Buy))
		f.Equal(12, f.gate.Status().OrdersRemaining)
		f.place(smallEntry)
	})
}

func TestEventsReportFillsAndEndWithTheirContext(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		ctx, cancel := context.WithCancel(f.ctx)
		events := f.gate.Events(ctx)
		f.enter(buy("ETH", 1, 2000, 1900))
		f.setPrice("ETH", 1899)
		cancel()
		var causes []string
		for e := range events {
			if e.Kind == risk.FillEvent {
				causes = append(causes, e.Cause)
				f.requireDecimal(1, e.Fill.Size)
			}
		}
		f.Equal([]string{"order", "stop_loss"}, causes)
	})
}

func TestASubscriberThatDoesNotReadBlocksNothing(t *testing.T) {
	runScenario(t, scenario{modes: []mode{memoryMode, liveMode}}, func(f *fixture) {
		f.place(buy("ETH", 2, 1990, 1900))
		for range 1100 {
			f.market.PrintTrade("ETH", n(0.001), n(1989))
		}
		f.wait(protectionDeadline)
		f.requireDecimal(0, f.gate.Status().Positions[0].Uncovered)
		f.Len(f.events, 1024)
		f.drainEvents(risk.FillEvent)
		f.closeAt("ETH", 2000)
		f.GreaterOrEqual((<-f.events).Missed, 1100-1024)
	})
}

func TestAlertsLeaveOutTheFillsThatWereAskedFor(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		alerts := f.gate.Alerts(f.ctx)
		f.place(buy("ETH", 1, 0, 1900))
		f.market.SetPrice("ETH", n(1890))
		f.Equal("stop_loss", (<-alerts).Cause)
		f.Equal("order", f.drainEvents(risk.FillEvent)[0].Cause, "another subscriber still receives them")
	})
}

func TestASubscriberMayCallTheGate(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		events, done := f.gate.Events(f.ctx), make(chan error)
		go func() {
			<-events
			_, err := f.gate.ClosePosition(f.ctx, "ETH", "on its fill")
			done <- err
		}()
		f.place(buy("ETH", 1, 0, 1900))
		f.NoError(<-done)
		f.wait(protectionDeadline)
		f.requirePosition("ETH", 0)
	})
}
