package risk_test

import (
	"testing"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/risk"
)

// Promise 4: loss is budgeted before it happens.

var minuteBeforeMidnight = scenario{start: midnight.Add(-time.Minute)}

func TestDailyPnLIsRealizedLessFeesPlusFundingPlusUnrealized(t *testing.T) {
	runScenario(t, scenario{fees: true}, func(f *fixture) {
		f.enter(buy("ETH", 1, 2000, 1900))
		f.closeAt("ETH", 2100) // +100, less 0.90 and 0.945
		f.enter(sell("SOL", 20, 100, 110))
		f.market.PayFunding("SOL", n(0.001)) // +2, less 0.90
		f.setPrice("SOL", 101)               // −20
		status := f.gate.Status()
		f.requireDecimal(2.745, status.Fees)
		f.requireDecimal(97.255, status.Realized)
		f.requireDecimal(2, status.Funding)
		f.requireDecimal(79.255, status.DayResult)
		f.requireDecimal(10_079.255, status.Equity)
		f.requireDecimal(500, status.LossRemaining)
		f.requireDecimal(500-200-1.89, status.LossBudget.Round(8), "the capital at risk, which the day's gain does not offset")
	})
}

func TestExternalTradesCountInDailyPnL(t *testing.T) {
	s := scenario{beforeOpen: func(f *fixture) {
		f.tradeExternally("ETH", 1, 2000)
		f.tradeExternally("ETH", -1, 1900)
		f.wait(5 * time.Minute)
	}}
	runScenario(t, s, func(f *fixture) {
		f.requireDecimal(-100, f.gate.Status().DayResult, "made before it opened")
		f.setPrice("DOGE", 0.1)
		f.tradeExternally("DOGE", -1000, 0.1)
		f.setPrice("DOGE", 0.15)
		f.requireDecimal(-150, f.gate.Status().DayResult, "in a symbol that is not listed")
		f.requireDecimal(350, f.gate.Status().LossRemaining)
	})
}

func TestDepositsAndWithdrawalsDoNotMoveDailyPnL(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.enter(buy("ETH", 1, 2000, 1800))
		f.setPrice("ETH", 1900)
		f.NoError(f.account.Withdraw(f.ctx, n(5000)))
		f.wait(3 * time.Second)
		f.requireDecimal(4900, f.gate.Status().Equity)
		f.requireDecimal(-100, f.gate.Status().DayResult)
		f.NoError(f.account.Deposit(f.ctx, n(20_000)))
		f.wait(3 * time.Second)
		f.requireDecimal(24_900, f.gate.Status().Equity)
		f.requireDecimal(-100, f.gate.Status().DayResult)
		f.Empty(f.gate.Status().Halts)
	})
}

func TestTheBudgetCountsEveryStop(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.enter(buy("BTC", 0.01, 100_000, 90_000))
		f.closeAt("BTC", 95_000)           // the day loses 50
		f.enter(buy("ETH", 1, 2000, 1900)) // and gains 30, with 130 from the mark to the stop
		f.setPrice("ETH", 2030)
		f.place(buy("SOL", 10, 90, 70)) // 200 from its limit to its stop
		f.requireDecimal(150, f.gate.Status().LossBudget)

		refusal := f.requireRefused(bridle.LossBudgetExceeded, sell("BTC", 0.01501, 110_000, 120_000))
		f.Contains(refusal.Reason, "ETH $130.00")
		f.Contains(refusal.Reason, "SOL $200.00")
		f.place(sell("BTC", 0.015, 110_000, 120_000))

		f.setPrice("ETH", 1900)
		f.market.PrintTrade("SOL", n(10), n(89))
		f.setTopOfBook("SOL", bridle.Sell, 70, 100)
		f.market.PrintTrade("BTC", n(1), n(110_010))
		f.setTopOfBook("BTC", bridle.Buy, 120_000, 1)
		f.wait(protectionDeadline)
		f.Empty(f.venueSnapshot().Positions)
		f.requireDecimal(9499.9, f.venueSnapshot().Equity, "the limit, and a tick of slippage in ETH")
	})
}

func TestATighterStopFreesBudget(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.enter(buy("ETH", 2, 2000, 1750))
		f.requireRefused(bridle.LossBudgetExceeded, smallEntry)
		f.setStop("ETH", 1900)
		f.requireDecimal(300, f.gate.Status().LossBudget)
	})
}

func TestAtMidnightTheDayStartsFromTheMark(t *testing.T) {
	runScenario(t, minuteBeforeMidnight, func(f *fixture) {
		f.enter(buy("ETH", 2, 2000, 1900))
		f.setPrice("ETH", 2200)
		f.requireAdmitted(smallEntry)
		f.wait(time.Minute + time.Second)
		f.requireDecimal(0, f.gate.Status().DayResult)
		f.Contains(f.requireRefused(bridle.LossBudgetExceeded, smallEntry).Reason, "ETH $600.00", "a winner carried overnight")
		f.setPrice("ETH", 2150)
		f.requireDecimal(-100, f.gate.Status().DayResult)
		f.closeAt("ETH", 2150)
		f.requireDecimal(-100, f.gate.Status().DayResult, "though the trade made 300")

		days := f.logRecords(decisionlog.DayEnd)
		f.Len(days, 1)
		f.Equal("2026-01-05", days[0].Request.Date)
		f.requireDecimal(400, days[0].Request.ResultUSD)
	})
}

func TestAfterDowntimeTheDayStartsFromTheMidnightCandle(t *testing.T) {
	overnight := func(f *fixture) {
		f.wait(30 * time.Second)
		f.setPrice("ETH", 2100)
		f.wait(30 * time.Second)
		f.setPrice("ETH", 2100)
		f.wait(10 * time.Minute)
		f.setPrice("ETH", 2040)
	}
	runScenario(t, minuteBeforeMidnight, func(f *fixture) {
		f.enter(buy("ETH", 1, 2000, 1900))
		f.restart(func() { overnight(f) })
		f.requireDecimal(-60, f.gate.Status().DayResult)
	})
	t.Run("and waits for it", func(t *testing.T) {
		runScenario(t, minuteBeforeMidnight, func(f *fixture) {
			f.enter(buy("ETH", 1, 2000, 1900))
			f.restart(func() {
				overnight(f)
				f.venue.setFaults(faults{candles: errDown})
			})
			f.requireRefused(bridle.StaleData, smallEntry)
			f.venue.setFaults(faults{})
			f.wait(3 * time.Second)
			f.requireAdmitted(smallEntry)
			f.requireDecimal(-60, f.gate.Status().DayResult)
		})
	})
	t.Run("and counts a stop that fired meanwhile", func(t *testing.T) {
		runScenario(t, minuteBeforeMidnight, func(f *fixture) {
			f.enter(buy("ETH", 1, 2000, 1900))
			f.restart(func() {
				overnight(f)
				f.setTopOfBook("ETH", bridle.Sell, 1900, 10)
			})
			f.requireDecimal(-200, f.gate.Status().DayResult)
		})
	})
}

func TestDailyPnLSurvivesARestart(t *testing.T) {
	runScenario(t, scenario{fees: true}, func(f *fixture) {
		f.enter(buy("ETH", 1, 2000, 1900))
		f.closeAt("ETH", 1950)
		f.enter(buy("SOL", 10, 100, 90))
		f.market.PayFunding("SOL", n(0.001))
		f.wait(2 * time.Minute)
		f.restart(func() { f.setPrice("SOL", 99) })
		f.requireDecimal(-50-0.9-0.8775-0.45-1-10, f.gate.Status().DayResult)
	})
}

// Promise 5: a halt stays.

// reachDailyLossLimit gaps a position through its stop, for a loss of exactly the limit.
func (f *fixture) reachDailyLossLimit() {
	f.t.Helper()
	f.enter(buy("ETH", 2, 2000, 1800))
	f.setTopOfBook("ETH", bridle.Sell, 1750, 100)
	f.setPrice("ETH", 2000)
	f.wait(time.Second)
}

func TestReachingTheLossLimitHaltsUntilMidnight(t *testing.T) {
	runScenario(t, minuteBeforeMidnight, func(f *fixture) {
		f.place(smallEntry)
		f.reachDailyLossLimit()
		f.requireRestingOrders("SOL")
		refusal := f.requireRefused(bridle.HaltedDailyLoss, smallEntry)
		f.requireDecimal(500, refusal.Got)
		f.WithinDuration(midnight, refusal.Until, 0)
		f.Len(f.drainEvents(risk.HaltEvent), 1)
		f.Len(f.logRecords(decisionlog.Halt), 1)

		f.NoError(f.gate.Resume(f.ctx, "let me back in"))
		f.wait(midnight.Sub(f.gate.Now()) - time.Millisecond)
		f.requireRefused(bridle.HaltedDailyLoss, smallEntry)
		f.wait(time.Millisecond)
		f.place(smallEntry)
		f.wait(time.Second)
		f.requireRestingOrders("SOL", "1@99")
	})
}

func TestAHaltSurvivesARecovery(t *testing.T) {
	runScenario(t, withLimits(risk.Limits{AllowUnprotected: true, KeepPositionsOnHalt: true}), func(f *fixture) {
		f.enter(buy("ETH", 2, 2000, 0))
		f.setPrice("ETH", 1750.1)
		f.Empty(f.gate.Status().Halts)
		f.setPrice("ETH", 1750)
		f.setPrice("ETH", 2500)
		f.wait(time.Second)
		f.requireRefused(bridle.HaltedDailyLoss, smallEntry)
		f.requirePosition("ETH", 2)
		if f.mode != memoryMode {
			f.crash(nil)
			f.requireRefused(bridle.HaltedDailyLoss, smallEntry)
			f.openPeer().requireRefused(bridle.HaltedDailyLoss, smallEntry)
		}
	})
}

func TestAHaltKeepsTheStopOfAPartlyFilledEntry(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.place(buy("ETH", 1, 1990, 1900))
		f.place(buy("SOL", 1, 99, 98))
		f.market.PrintTrade("ETH", n(0.5), n(1989))
		f.place(reduceOnly(sell("ETH", 0.5, 2100, 0)))
		f.NoError(f.gate.Kill(f.ctx, risk.Pause, "a break"))
		f.wait(protectionDeadline)
		f.requireRestingOrders("SOL")
		f.requireRestingOrders("ETH", "0.5@2100")
		f.requirePosition("ETH", 0.5, "0.5@1900")
	})
}

func TestAnEntryInFlightWhenTheHaltBeginsIsCancelled(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.venue.setFaults(faults{send: func(a bridle.Action, send sendFunc) ([]bridle.OrderState, error) {
			f.NoError(f.gate.Kill(f.ctx, risk.Pause, "just then"))
			return send(a)
		}})
		f.place(smallEntry)
		f.wait(2 * time.Second)
		f.requireRestingOrders("SOL")
	})
}

func TestTheKillSwitchStaysUntilTheOwnerLiftsIt(t *testing.T) {
	runScenario(t, minuteBeforeMidnight.inModes(storeModes), func(f *fixture) {
		other := f.openPeer()
		other.place(smallEntry)
		f.NoError(f.gate.Kill(f.ctx, risk.Pause, "odd fills"))
		f.Contains(other.requireRefused(bridle.KillSwitchActive, smallEntry).Reason, "odd fills")
		f.wait(2 * time.Minute)
		f.requireRestingOrders("SOL")
		f.crash(nil)
		f.requireRefused(bridle.KillSwitchActive, smallEntry)

		f.ErrorIs(f.gate.Resume(f.ctx, " "), bridle.InvalidOrder)
		f.NoError(f.gate.Resume(f.ctx, "explained"))
		f.Len(f.drainEvents(risk.ResumeEvent), 1)
		other.place(smallEntry)
		f.wait(protectionDeadline)
		f.requireRestingOrders("SOL", "1@99")
		f.Len(f.logRecords(decisionlog.Kill), 1)
		f.Len(f.logRecords(decisionlog.Resume), 1)
	})
}

func TestTheStoreSaysFlattenedOnlyOnProof(t *testing.T) {
	runScenario(t, scenario{modes: storeModes}, func(f *fixture) {
		flattened := func() bool {
			saved, err := risk.Inspect(f.ctx, f.store)
			f.NoError(err)
			return saved.Flattened
		}
		f.enter(buy("ETH", 1, 2000, 1900))
		f.venue.setFaults(faults{send: func(bridle.Action, sendFunc) ([]bridle.OrderState, error) {
			return nil, bridle.ErrNotPlaced
		}})
		f.NoError(risk.Kill(f.ctx, f.store, risk.Flatten, "a close that fails"))
		f.wait(protectionDeadline)
		f.False(flattened())
		f.venue.setFaults(faults{})
		f.wait(time.Minute)
		f.True(flattened())

		isFillOrOrderEvent := func(e bridle.Event) bool {
			_, isFill := e.(bridle.FillEvent)
			_, isOrder := e.(bridle.OrderEvent)
			return isFill || isOrder
		}
		f.venue.setFaults(faults{drop: isFillOrOrderEvent, snapshot: func(*bridle.Snapshot) error { return errDown }})
		f.tradeExternally("BTC", 0.01, 100_000)
		time.Sleep(time.Millisecond) // a kill is identified by its time, and the test clock is frozen
		f.NoError(risk.Kill(f.ctx, f.store, risk.Flatten, "a position that the gate cannot see"))
		f.False(flattened(), "the proof was for the kill before")
		f.wait(protectionDeadline)
		f.False(flattened())
		f.venue.setFaults(faults{})
		f.wait(time.Minute)
		f.True(flattened())
		f.True(f.gate.Position("BTC").Size.IsZero())
		f.NoError(risk.Kill(f.ctx, f.store, risk.Pause, "no longer flattening"))
		f.False(flattened())
	})
}

func TestFlattenClosesEveryPosition(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.enter(buy("ETH", 1, 2000, 1900))
		f.place(smallEntry)
		f.tradeExternally("BTC", -0.01, 100_000)
		f.Error(f.gate.Kill(f.ctx, "halt", "a mode that does not exist"))
		f.NoError(f.gate.Kill(f.ctx, risk.Pause, ""))
		f.wait(protectionDeadline)
		f.Len(f.venueSnapshot().Positions, 2)

		f.venue.setFaults(faults{send: loseRequest})
		f.NoError(f.gate.Kill(f.ctx, risk.Flatten, "get out"))
		f.wait(3 * time.Second)
		f.venue.setFaults(faults{})
		f.wait(protectionDeadline)
		f.Empty(f.venueSnapshot().Positions)
		f.Empty(f.venueSnapshot().Orders)
		f.Equal(risk.Flatten, f.gate.Status().Halts[0].Mode)
	})
}

func TestTheKillSwitchBindsWhileTheStoreIsUnavailable(t *testing.T) {
	runScenario(t, scenario{modes: storeModes}, func(f *fixture) {
		f.enter(buy("ETH", 1, 2000, 1900))
		f.store.failing.Store(true)
		f.ErrorContains(f.gate.Kill(f.ctx, risk.Flatten, "get out"), "disk full")
		f.wait(protectionDeadline)
		f.requirePosition("ETH", 0)
		f.Error(f.gate.Resume(f.ctx, "too early"))
		f.store.failing.Store(false)
		f.wait(time.Second)
		f.crash(nil)
		f.requireRefused(bridle.KillSwitchActive, smallEntry)
	})
}

func TestKillAndResumeThroughTheStoreAlone(t *testing.T) {
	runScenario(t, scenario{modes: storeModes}, func(f *fixture) {
		f.enter(buy("ETH", 1, 2000, 1900))
		f.NoError(risk.Kill(f.ctx, f.store, risk.Flatten, "from the shell"))
		f.wait(time.Second)
		f.requirePosition("ETH", 0)
		f.requireRefused(bridle.KillSwitchActive, smallEntry)
		f.restart(func() { f.NoError(risk.Resume(f.ctx, f.store, "all clear")) })
		f.place(smallEntry)
		f.wait(protectionDeadline)
		f.Len(f.logRecords(decisionlog.Kill), 1)
		f.Len(f.logRecords(decisionlog.Resume), 1)
		f.Error(risk.Kill(f.ctx, nil, risk.Pause, "no store"))
	})
}

func TestStartKilled(t *testing.T) {
	runScenario(t, scenario{Config: risk.Config{StartKilled: true}, modes: storeModes}, func(f *fixture) {
		f.requireRefused(bridle.KillSwitchActive, smallEntry)
		f.NoError(f.gate.Kill(f.ctx, risk.Flatten, "harder"))
		f.restart(nil)
		f.Equal(risk.Flatten, f.gate.Status().Halts[0].Mode, "it does not soften the switch")
		f.config.StartKilled = false
		f.restart(nil)
		f.requireRefused(bridle.KillSwitchActive, smallEntry)
	})
}

func TestACheckCanHalt(t *testing.T) {
	for name, until := range map[string]time.Time{"for a time": noon.Add(time.Minute), "until resumed": {}} {
		t.Run(name, func(t *testing.T) {
			trip := bridle.CheckFunc(func(p *bridle.Proposal) error {
				if p.Order.Symbol == "BTC" {
					return &bridle.Refusal{Code: "TRIPPED", Reason: "enough", Halt: true, Until: until}
				}
				return nil
			})
			runScenario(t, scenario{Config: risk.Config{Checks: []bridle.Check{trip}}}, func(f *fixture) {
				f.place(smallEntry)
				_, err := f.gate.Preview(f.ctx, buy("BTC", 0.01, 0, 99_000))
				f.requireRefusal("TRIPPED", err)
				f.Empty(f.gate.Status().Halts, "a preview changes nothing")
				f.requireRefused("TRIPPED", buy("BTC", 0.01, 0, 99_000))
				f.wait(59 * time.Second)
				f.requireRestingOrders("SOL")
				f.requireRefused("TRIPPED", smallEntry)
				if f.wait(time.Second); until.IsZero() {
					f.requireRefused("TRIPPED", smallEntry)
					f.NoError(f.gate.Resume(f.ctx, "seen"))
				}
				f.place(smallEntry)
			})
		})
	}
}

func TestALiveVenueNeedsADurableStore(t *testing.T) {
	runScenario(t, scenario{modes: liveModeOnly}, func(f *fixture) {
		for _, store := range []risk.Store{nil, risk.NewMemoryStore()} {
			_, err := risk.Open(f.ctx, f.venue, risk.Config{Limits: f.config.Limits, Store: store})
			f.ErrorContains(err, "durable")
		}
	})
}
