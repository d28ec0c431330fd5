package risk_test

import (
	"testing"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/stoploss"
)

// Promise 3: no position without a stop.

func TestAnEntryCarriesItsStopInOneRequestAndReadsNothing(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		before, _ := f.venue.requestCounts()
		result := f.place(with(buy("ETH", 1, 0, 1900), func(o *bridle.Order) { o.TakeProfit = n(2200) }))
		after, _ := f.venue.requestCounts()
		f.Equal(before, after, "reads")
		f.NoError(result.StopWarning)
		f.Equal(bridle.Open, result.Stop.Status)
		f.wait(protectionDeadline)
		f.Len(f.venue.sentActions(), 1)
		f.requirePosition("ETH", 1, "1@1900")
		f.Equal([]string{"1@2200"}, f.orderLevels("ETH", bridle.TakeProfit))
	})
}

func TestAnEntrysStopCoversItsOwnSizeAndMovesNoOther(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.enter(buy("ETH", 1, 2000, 1950))
		f.enter(buy("ETH", 0.5, 2000, 1800))
		f.wait(protectionDeadline)
		f.requirePosition("ETH", 1.5, "1@1950", "0.5@1800")
		f.setPrice("ETH", 1940)
		f.wait(protectionDeadline)
		f.requirePosition("ETH", 0.5, "0.5@1800")
	})
}

func TestAPartiallyFilledEntryGetsAStop(t *testing.T) {
	t.Run("immediate", func(t *testing.T) {
		runScenario(t, scenario{}, func(f *fixture) {
			f.setTopOfBook("ETH", bridle.Buy, 2000, 0.3)
			result := f.place(with(buy("ETH", 1, 0, 1900), func(o *bridle.Order) { o.TakeProfit = n(2200) }))
			f.requireDecimal(0.3, result.Filled)
			f.Error(result.StopWarning)
			f.wait(protectionDeadline)
			f.requirePosition("ETH", 0.3, "0.3@1900")
			f.Equal([]string{"0.3@2200"}, f.orderLevels("ETH", bridle.TakeProfit))
			f.NotEmpty(f.drainEvents(risk.RepairEvent))
		})
	})
	t.Run("resting", func(t *testing.T) {
		runScenario(t, scenario{}, func(f *fixture) {
			f.place(withClientID("dip", buy("ETH", 1, 1990, 1900)))
			for _, step := range []struct {
				part, held float64
				stop       string
			}{{0.3, 0.3, "0.3@1900"}, {0.2, 0.5, "0.5@1900"}, {0.5, 1, "1@1900"}} {
				f.market.PrintTrade("ETH", n(step.part), n(1989))
				f.wait(protectionDeadline)
				f.requirePosition("ETH", step.held, step.stop)
			}
			repair := f.lastRecord(decisionlog.SetStopLoss)
			f.True(repair.ByGate)
			f.Contains(repair.Reason, "dip")
		})
	})
}

func TestAMissingStopIsRestored(t *testing.T) {
	t.Run("reported", func(t *testing.T) {
		runScenario(t, scenario{}, func(f *fixture) {
			f.enter(sell("ETH", 1, 2000, 2100))
			f.cancelStopsExternally("ETH")
			f.requireAdmitted(smallEntry) // a stop repair in progress refuses no entry
			f.wait(protectionDeadline)
			f.requirePosition("ETH", -1, "1@2100")
		})
	})
	t.Run("unreported", func(t *testing.T) {
		runScenario(t, scenario{lossy: true}, func(f *fixture) {
			f.enter(buy("ETH", 1, 2000, 1900))
			f.venue.setFaults(faults{drop: func(e bridle.Event) bool { _, is := e.(bridle.OrderEvent); return is }})
			f.cancelStopsExternally("ETH")
			f.wait(protectionDeadline)
			f.requirePosition("ETH", 1, "1@1900")
		})
	})
	t.Run("across a reconnect", func(t *testing.T) {
		runScenario(t, scenario{}, func(f *fixture) {
			f.place(buy("ETH", 1, 1990, 1900))
			f.venue.setFaults(faults{drop: isNotTick})
			f.market.PrintTrade("ETH", n(0.4), n(1989))
			f.venue.setFaults(faults{})
			f.venue.emitEvent(bridle.ResyncEvent{})
			f.wait(protectionDeadline)
			f.requirePosition("ETH", 0.4, "0.4@1900")
		})
	})
	t.Run("across a crash", func(t *testing.T) {
		runScenario(t, scenario{modes: storeModes}, func(f *fixture) {
			f.enter(buy("ETH", 1, 2000, 1900))
			f.place(buy("SOL", 10, 99, 90))
			f.crash(func() {
				f.cancelStopsExternally("ETH")
				f.market.PrintTrade("SOL", n(4), n(98))
			})
			f.wait(protectionDeadline)
			f.requirePosition("ETH", 1, "1@1900")
			f.requirePosition("SOL", 4, "4@90")
		})
	})
}

func TestLeftoverTriggersAreRemoved(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.enter(with(buy("ETH", 1, 2000, 1900), func(o *bridle.Order) { o.TakeProfit = n(2200) }))
		f.tradeExternally("ETH", -1, 2000)
		f.wait(protectionDeadline)
		f.Empty(f.venueSnapshot().Orders)
	})
}

func TestAPositionWhoseStopCannotBePlacedIsClosed(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.venue.setFaults(faults{send: rejectStops})
		f.Error(f.enter(buy("ETH", 1, 2000, 1900)).StopWarning)
		f.wait(2 * time.Second)
		f.requirePosition("ETH", 1)
		f.requireAdmitted(smallEntry)
		f.wait(protectionDeadline - 2*time.Second)
		f.requirePosition("ETH", 0)
		f.Len(f.drainEvents(risk.CloseEvent), 1)
		f.True(f.lastRecord(decisionlog.ClosePosition).ByGate)
	})
}

func TestARejectedStopIsPlacedAgain(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.venue.setFaults(faults{send: rejectStops})
		f.enter(buy("ETH", 1, 2000, 1900))
		f.venue.setFaults(faults{})
		f.wait(protectionDeadline)
		f.requirePosition("ETH", 1, "1@1900")
	})
}

func TestTheGateNeverClosesMoreThanItOpened(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.enter(buy("SOL", 1, 100, 95))
		f.tradeExternally("SOL", 2, 100)
		f.setPrice("SOL", 80)
		f.wait(3 * protectionDeadline)
		f.requirePosition("SOL", 2)
	})
}

func TestAStopPassedDuringDowntimeClosesThePosition(t *testing.T) {
	runScenario(t, scenario{modes: storeModes}, func(f *fixture) {
		f.enter(buy("ETH", 1, 2000, 1900))
		f.restart(func() {
			f.cancelStopsExternally("ETH")
			f.setPrice("ETH", 1890)
		})
		f.wait(protectionDeadline)
		f.requirePosition("ETH", 0)
	})
}

func TestShuttingDownLeavesEverythingInPlace(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.enter(buy("ETH", 1, 2000, 1900))
		f.place(smallEntry)
		f.restart(func() {
			f.wait(time.Minute)
			f.requirePosition("ETH", 1, "1@1900")
			f.requireRestingOrders("SOL", "1@99")
		})
		f.wait(protectionDeadline)
		f.Len(f.venue.sentActions(), 2, "nothing needed repair")
		f.cancelStopsExternally("ETH")
		f.wait(protectionDeadline)
		f.requirePosition("ETH", 1, "1@1900")
	})
}

func TestSettingAStopReplacesTheOthersAndIsPlacedFirst(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.enter(buy("ETH", 1, 2000, 1900))
		f.enter(buy("ETH", 0.5, 2000, 1800))
		old := f.openOrders("ETH", bridle.StopLoss)
		f.venue.setFaults(faults{send: func(a bridle.Action, send sendFunc) ([]bridle.OrderState, error) {
			f.requirePosition("ETH", 1.5, "1@1900", "0.5@1800")
			return send(a)
		}})
		result := f.setStop("eth", 1950)
		f.ElementsMatch([]int64{old[0].ID, old[1].ID}, result.Replaced)
		f.ElementsMatch(result.Replaced, f.lastRecord(decisionlog.SetStopLoss).Request.Replaces)
		f.wait(protectionDeadline)
		f.requirePosition("ETH", 1.5, "1.5@1950")
	})
}

func TestAMoveNamesTheStopThatReconciliationCancelledFirst(t *testing.T) {
	runScenario(t, scenario{modes: liveModeOnly}, func(f *fixture) {
		f.enter(buy("ETH", 1, 2000, 1900))
		old := f.openOrders("ETH", bridle.StopLoss)[0]
		f.log.slow.Store(true)
		result := f.setStop("ETH", 1950)
		f.log.slow.Store(false)
		f.Equal([]int64{old.ID}, result.Replaced)
		f.wait(time.Second) // for the slow append to end
	})
}

func TestAMoveThatFailsLeavesTheOldStop(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.enter(buy("ETH", 1, 2000, 1900))
		f.venue.setFaults(faults{send: rejectStops})
		_, err := f.gate.SetStop(f.ctx, "ETH", n(1950), "tighter")
		f.ErrorIs(err, bridle.ErrRejected)
		f.wait(2 * protectionDeadline)
		f.requirePosition("ETH", 1, "1@1900")
	})
}

func TestAnOldStopWhoseCancelFailsIsCancelledLater(t *testing.T) {
	for _, to := range []float64{1950, 1850} {
		runScenario(t, scenario{}, func(f *fixture) {
			f.enter(buy("ETH", 1, 2000, 1900))
			f.venue.setFaults(faults{cancel: errDown})
			f.Error(f.setStop("ETH", to).Warning)
			f.venue.setFaults(faults{})
			f.wait(protectionDeadline)
			f.requirePosition("ETH", 1, "1@"+n(to).String())
		})
	}
}

func TestAMoveWhoseReplyIsLostEndsWithOneStop(t *testing.T) {
	runScenario(t, scenario{lossy: true}, func(f *fixture) {
		f.enter(buy("ETH", 1, 2000, 1900))
		f.venue.setFaults(faults{send: loseReply, lookup: errDown, drop: isAccountEvent})
		_, err := f.gate.SetStop(f.ctx, "ETH", n(1850), "more room")
		f.ErrorIs(err, bridle.ErrOutcomeUnknown)
		f.requireDecimal(350, f.gate.Status().LossBudget, "the looser stop may be the one in force")
		f.venue.setFaults(faults{})
		f.wait(protectionDeadline)
		f.requirePosition("ETH", 1, "1@1850")
	})
}

func TestLooseningIsNewRisk(t *testing.T) {
	runScenario(t, withLimits(risk.Limits{MaxTradeRisk: n(300)}), func(f *fixture) {
		f.enter(buy("ETH", 1, 2000, 1900))
		refuses := func(code bridle.Code, trigger float64) {
			f.t.Helper()
			loosens, err := f.gate.PreviewStop(f.ctx, "ETH", n(trigger))
			f.True(loosens)
			f.requireRefusal(code, err)
			_, err = f.gate.SetStop(f.ctx, "ETH", n(trigger), "more room")
			f.requireRefusal(code, err)
			f.Equal(code, f.lastRecord(decisionlog.SetStopLoss).Risk.Code)
		}
		refuses(bridle.TradeRiskTooLarge, 1699.9)
		f.place(buy("SOL", 30, 99, 89))
		refuses(bridle.LossBudgetExceeded, 1799.9)
		_, err := f.gate.TightenStop(f.ctx, "ETH", n(1800), "more room")
		f.requireRefusal(bridle.InvalidOrder, err)
		f.requirePosition("ETH", 1, "1@1900")

		f.setStop("ETH", 1800)
		f.requireDecimal(0, f.gate.Status().LossBudget)
		f.NoError(f.gate.Kill(f.ctx, risk.Pause, "a break"))
		refuses(bridle.KillSwitchActive, 1799)
		loosens, err := f.gate.PreviewStop(f.ctx, "ETH", n(1801))
		f.NoError(err)
		f.False(loosens)
		f.wait(protectionDeadline)
		f.requirePosition("ETH", 1, "1@1800")
	})
}

func TestAMovedStopIsTheOneRestored(t *testing.T) {
	for name, restart := range map[string]func(*fixture, func()){"restart": (*fixture).restart, "crash": (*fixture).crash} {
		t.Run(name, func(t *testing.T) {
			runScenario(t, scenario{modes: storeModes}, func(f *fixture) {
				f.enter(buy("ETH", 1, 2000, 1900))
				f.setStop("ETH", 1950)
				f.wait(5 * time.Second)
				restart(f, func() { f.cancelStopsExternally("ETH") })
				f.wait(protectionDeadline)
				f.requirePosition("ETH", 1, "1@1950")
			})
		})
	}
}

func TestTheLastStopCannotBeCancelled(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.enter(buy("ETH", 1, 2000, 1900))
		f.enter(buy("ETH", 1, 2000, 1950))
		resting := f.place(smallEntry)
		for _, o := range f.venueSnapshot().Orders {
			if o.Kind == bridle.StopLoss {
				_, err := f.gate.Cancel(f.ctx, "in the way", o.ID)
				f.requireRefusal(bridle.NoStopLoss, err)
			}
		}
		f.Len(f.logRecords(decisionlog.CancelOrder), 3)
		f.requirePosition("ETH", 2, "1@1900", "1@1950")
		_, err := f.gate.Cancel(f.ctx, "", resting.OrderID)
		f.NoError(err)
		f.Len(f.venueSnapshot().Orders, 2)
	})
}

func TestOneCancelCannotRemoveBothRedundantStops(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.tradeExternally("ETH", 1, 2000)
		a, b := f.placeExternalStop(1, 1900), f.placeExternalStop(1, 1890)
		f.wait(3 * time.Second)
		result, err := f.gate.Cancel(f.ctx, "both", a.ID, b.ID)
		f.requireRefusal(bridle.NoStopLoss, err)
		f.Len(result.Canceled, 1)
		f.Len(f.openOrders("ETH", bridle.StopLoss), 1)
	})
}

// placeExternalStop places a stop for a long position in ETH, without the gate.
func (f *fixture) placeExternalStop(size, trigger float64) bridle.OrderState {
	return f.sendExternalTicket(bridle.Ticket{Symbol: "ETH", Side: bridle.Sell, Kind: bridle.StopLoss, Size: n(size), Trigger: n(trigger), Price: n(trigger - 100), ReduceOnly: true})
}

func TestAnExternalPositionIsUnchangedAndBlocksEntries(t *testing.T) {
	s := scenario{beforeOpen: func(f *fixture) { f.tradeExternally("ETH", 1, 2000) }}
	s.ExitRules = []bridle.ExitRule{stoploss.Trailing{Distance: bridle.Percent(1)}}
	for name, resolve := range map[string]func(*fixture){
		"their stop": func(f *fixture) {
			f.placeExternalStop(0.5, 1800)
			f.requireRefused(bridle.NoStopLoss, smallEntry)
			f.placeExternalStop(0.5, 1800)
		},
		"our stop": func(f *fixture) { f.setStop("ETH", 1800) },
		"a close":  func(f *fixture) { f.closeAt("ETH", 1900) },
	} {
		t.Run(name, func(t *testing.T) {
			runScenario(t, s, func(f *fixture) {
				f.setPrice("ETH", 1900)
				f.wait(3 * protectionDeadline)
				f.Empty(f.venue.sentActions())
				f.Contains(f.requireRefused(bridle.NoStopLoss, smallEntry).Reason, "ETH")
				f.requireDecimal(1, f.gate.Status().Positions[0].Uncovered)
				resolve(f)
				f.wait(3 * time.Second)
				f.requireAdmitted(smallEntry)
			})
		})
	}
}

func TestTheOwnersStopOnAnUnmanagedSymbolCannotBeChanged(t *testing.T) {
	runScenario(t, withLimits(risk.Limits{Symbols: []string{"SOL"}, Unmanaged: []string{"ETH"}, AllowUnprotected: true}), func(f *fixture) {
		f.tradeExternally("ETH", 1, 2000)
		stop := f.sendExternalTicket(bridle.Ticket{Symbol: "ETH", Side: bridle.Sell, Kind: bridle.StopLoss, Size: n(1), Trigger: n(1900), Price: n(1800), ReduceOnly: true})
		f.wait(protectionDeadline)

		f.requireRefusal(bridle.SymbolNotAllowed, errorOf(f.gate.Cancel(f.ctx, "in the way", stop.ID)))
		f.requireRefusal(bridle.SymbolNotAllowed, errorOf(f.gate.SetStop(f.ctx, "ETH", n(1000), "looser")))
		f.requireRefusal(bridle.SymbolNotAllowed, errorOf(f.gate.SetStop(f.ctx, "ETH", n(1950), "tighter")))
		f.requirePosition("ETH", 1, "1@1900")
	})
}

func TestAnUnmanagedSymbolCountsOnlyTowardMarginAndLeverage(t *testing.T) {
	s := withLimits(risk.Limits{Symbols: []string{"ETH", "SOL"}, Unmanaged: []string{"btc"}})
	runScenario(t, s, func(f *fixture) {
		f.tradeExternally("BTC", 0.25, 100_000)
		f.setPrice("BTC", 96_000)
		f.wait(protectionDeadline)
		status := f.gate.Status()
		f.requireDecimal(9000, status.Equity)
		f.requireDecimal(500, status.LossBudget)
		f.True(status.Positions[0].Unmanaged)
		f.requireDecimal(3000, f.requireRefused(bridle.LeverageTooHigh, buy("ETH", 2, 2000, 1990)).MaxSizeUSD)

		f.enter(buy("ETH", 1, 2000, 1990))
		f.NoError(f.gate.Kill(f.ctx, risk.Flatten, "going home"))
		f.wait(protectionDeadline)
		f.requirePosition("ETH", 0)
		f.requirePosition("BTC", 0.25)
	})
}

func TestAllowUnprotected(t *testing.T) {
	runScenario(t, withLimits(risk.Limits{AllowUnprotected: true}), func(f *fixture) {
		f.enter(buy("ETH", 2, 2000, 0))
		f.enter(buy("SOL", 10, 100, 99))
		_, err := f.gate.Cancel(f.ctx, "removing the stop", f.openOrders("SOL", bridle.StopLoss)[0].ID)
		f.NoError(err)
		f.wait(3 * protectionDeadline)
		f.requirePosition("ETH", 2)
		f.requirePosition("SOL", 10)
		f.requireDecimal(250, f.gate.Status().LossBudget, "5% of 4,000 and of 1,000")
	})
	runScenario(t, withLimits(risk.Limits{AllowUnprotected: true, AssumedMove: bridle.Percent(20)}), func(f *fixture) {
		f.requireDecimal(2500, f.requireRefused(bridle.LossBudgetExceeded, buy("ETH", 2, 2000, 0)).MaxSizeUSD)
	})
}

func TestWholePositionStop(t *testing.T) {
	config := risk.Config{WholePositionStop: true, ExitRules: []bridle.ExitRule{stoploss.Fixed{Distance: bridle.Percent(5)}}}
	runScenario(t, scenario{Config: config}, func(f *fixture) {
		f.requireRefused(bridle.InvalidOrder, smallEntry)
		_, err := f.gate.PlaceBatch(f.ctx, []bridle.Order{buy("ETH", 1, 1980, 0), buy("ETH", 1, 1960, 0), sell("ETH", 1, 2020, 0)})
		f.NoError(err)
		f.Len(f.venue.sentActions(), 1)
		f.Len(f.venueSnapshot().Orders, 3)
		f.requireDecimal(500-99-98-101, f.gate.Status().LossBudget)

		f.market.PrintTrade("ETH", n(1), n(1979))
		f.wait(protectionDeadline)
		f.requirePosition("ETH", 1, "all@1881")
		f.market.PrintTrade("ETH", n(1), n(1959))
		f.wait(protectionDeadline)
		f.requirePosition("ETH", 2, "all@1881")
		f.market.PrintTrade("ETH", n(1), n(2021))
		f.wait(protectionDeadline)
		f.requirePosition("ETH", 1, "all@1881")

		f.enter(sell("ETH", 2, 2000, 0))
		f.wait(protectionDeadline)
		f.requirePosition("ETH", -1, "all@2100")
		f.setPrice("ETH", 2100)
		f.wait(protectionDeadline)
		f.requirePosition("ETH", 0)
	})
}

func TestOneGateAtATimeRepairsAndAStandbyTakesOver(t *testing.T) {
	runScenario(t, scenario{modes: storeModes}, func(f *fixture) {
		other := f.openPeer()
		f.enter(buy("ETH", 1, 2000, 1900))
		f.wait(time.Second)
		f.cancelStopsExternally("ETH")
		f.wait(protectionDeadline)
		f.requirePosition("ETH", 1, "1@1900")
		f.Len(f.logRecords(decisionlog.SetStopLoss), 1)

		f.store.failing.Store(true)
		_ = f.gate.Close()
		f.cancelStopsExternally("ETH")
		other.wait(protectionDeadline)
		other.requirePosition("ETH", 1, "1@1900")
	})
}
