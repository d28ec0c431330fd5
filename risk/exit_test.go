package risk_test

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/risk"
)

// Promise 6: you can always get out.

// requireExitsSucceed closes a long of 1 ETH through every kind of exit, and checks that none is delayed.
func (f *fixture) requireExitsSucceed(restingID int64) {
	f.t.Helper()
	start := f.gate.Now()
	if _, err := f.gate.Cancel(f.ctx, "", restingID); err != nil {
		f.ErrorIs(err, bridle.NotOpen, "only a halt may have cancelled it first")
	}
	_, err := f.gate.TightenStop(f.ctx, "ETH", n(1950), "tighter")
	f.NoError(err)
	f.requirePosition("ETH", 1, "1@1950")
	for _, o := range []bridle.Order{sell("ETH", 0.25, 0, 0), reduceOnly(sell("ETH", 0.25, 1990, 0))} {
		result, err := f.gate.Place(f.ctx, o)
		f.NoError(err)
		f.requireDecimal(0.25, result.Filled)
	}
	result, err := f.gate.ClosePosition(f.ctx, "ETH", "out")
	f.NoError(err)
	f.requireDecimal(0.5, result.Filled)
	f.Empty(f.venueSnapshot().Positions)
	f.Empty(f.venueSnapshot().Orders)
	f.WithinDuration(start, f.gate.Now(), 0)
}

func TestNothingBlocksAnExit(t *testing.T) {
	reopen := func(change func(*risk.Config)) func(*fixture) {
		return func(f *fixture) {
			change(&f.config)
			f.restart(nil)
		}
	}
	checking := func(check bridle.CheckFunc) func(*fixture) {
		return reopen(func(c *risk.Config) { c.Checks = []bridle.Check{check} })
	}
	for name, c := range map[string]struct {
		code  bridle.Code
		modes []mode
		block func(*fixture)
	}{
		"cap":         {bridle.PositionTooLarge, nil, reopen(func(c *risk.Config) { c.Limits.MaxPosition, c.Limits.MaxTransaction = n(1), n(1) })},
		"allowlist":   {bridle.SymbolNotAllowed, nil, reopen(func(c *risk.Config) { c.Limits.Symbols = []string{"BTC"} })},
		"rate limit":  {bridle.RateLimited, storeModes, reopen(func(c *risk.Config) { c.Limits.MaxOrdersPerMinute = 1 })},
		"open orders": {bridle.TooManyOpenOrders, nil, reopen(func(c *risk.Config) { c.Limits.MaxOpenOrders = 3 })},
		"halt": {bridle.HaltedDailyLoss, nil, func(f *fixture) {
			reopen(func(c *risk.Config) { c.Limits.KeepPositionsOnHalt = true })(f)
			f.tradeExternally("BTC", 0.1, 100_000)
			f.tradeExternally("BTC", -0.1, 90_000)
		}},
		"kill switch":     {bridle.KillSwitchActive, nil, func(f *fixture) { f.NoError(f.gate.Kill(f.ctx, risk.Pause, "stop")) }},
		"check":           {"NEVER", nil, checking(func(*bridle.Proposal) error { return bridle.Refuse("NEVER", "no") })},
		"panicking check": {bridle.CheckFailed, nil, checking(func(*bridle.Proposal) error { panic("oops") })},
		"stale feed": {bridle.StaleData, nil, func(f *fixture) {
			f.venue.setFaults(faults{drop: isNotTick, snapshot: failSnapshot})
			f.wait(time.Minute)
		}},
		"failing store": {bridle.StoreUnavailable, storeModes, func(f *fixture) { f.store.failing.Store(true) }},
		"hanging store": {bridle.StoreUnavailable, liveModeOnly, func(f *fixture) {
			f.store.hanging.Store(true)
			f.wait(time.Second)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			runScenario(t, scenario{modes: c.modes}, func(f *fixture) {
				f.enter(buy("ETH", 1, 2000, 1900))
				resting := f.place(smallEntry)
				c.block(f)
				f.requireRefused(c.code, smallEntry)
				f.requireExitsSucceed(resting.OrderID)
				f.Len(f.logRecords(decisionlog.ClosePosition), 1)
			})
		})
	}
}

func TestAHangingCheckBlocksNeitherReconciliationNorAnExit(t *testing.T) {
	release := map[mode]chan struct{}{}
	s := scenario{beforeOpen: func(f *fixture) {
		release[f.mode] = make(chan struct{})
		f.config.Checks = []bridle.Check{bridle.CheckFunc(func(p *bridle.Proposal) error {
			if p.Order.Symbol == "BTC" {
				<-release[f.mode]
			}
			return nil
		})}
	}}
	runScenario(t, s, func(f *fixture) {
		defer close(release[f.mode])
		f.enter(buy("ETH", 1, 2000, 1900))
		resting := f.place(smallEntry)
		go func() { _, _ = f.gate.Place(f.ctx, buy("BTC", 0.01, 0, 99_000)) }()
		synctest.Wait()

		f.cancelStopsExternally("ETH")
		f.wait(protectionDeadline)
		f.requirePosition("ETH", 1, "1@1900")
		f.requireExitsSucceed(resting.OrderID)
		f.requireRefused(bridle.CheckFailed, smallEntry)
		f.NoError(f.gate.Close())
	})
}

func TestExitsAndRepairsMaySpendTheReservedBudget(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.enter(buy("ETH", 1, 2000, 1900))
		f.setStop("ETH", 1850)
		f.setStop("ETH", 1950)
		f.cancelStopsExternally("ETH")
		f.wait(protectionDeadline)
		f.place(sell("ETH", 0.5, 0, 0))
		f.closeAt("ETH", 2000)
		var urgent []bool
		for _, a := range f.venue.sentActions() {
			urgent = append(urgent, a.Urgent)
			f.False(a.Expires.IsZero())
		}
		f.Equal([]bool{false, false, true, true, true, true}, urgent)
	})
}

func TestRapidStopMovesAreCoalesced(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.enter(buy("ETH", 1, 2000, 1800))
		var last risk.StopResult
		for i := range 150 {
			last = f.setStop("ETH", float64(1801+i))
		}
		f.True(last.Pending)
		f.Len(f.openOrders("ETH", bridle.StopLoss), 1)
		f.wait(3 * time.Second)
		f.requirePosition("ETH", 1, "1@1950")
		f.LessOrEqual(len(f.venue.sentActions()), 1+30+1)
	})
}

func TestNoWayOfMovingStopsSpendsTheReservedBudget(t *testing.T) {
	for name, move := range map[string]func(f *fixture, i int){
		"loosening":      func(f *fixture, i int) { _, _ = f.gate.SetStop(f.ctx, "ETH", n(float64(1899-i)), "looser") },
		"back and forth": func(f *fixture, i int) { _, _ = f.gate.SetStop(f.ctx, "ETH", n(float64(1890-i%2)), "dithering") },
	} {
		t.Run(name, func(t *testing.T) {
			runScenario(t, scenario{}, func(f *fixture) {
				f.enter(buy("ETH", 1, 2000, 1900))
				for i := range 150 {
					move(f, i)
				}
				urgent := slices.DeleteFunc(f.venue.sentActions(), func(a bridle.Action) bool { return !a.Urgent })
				f.LessOrEqual(len(urgent), 30)
				f.wait(protectionDeadline)
				f.Len(f.openOrders("ETH", bridle.StopLoss), 1)
			})
		})
	}
}

func TestEntriesEndWellBeforeAThousandOpenOrders(t *testing.T) {
	s := withLimits(risk.Limits{MaxOrdersPerMinute: 1000})
	runScenario(t, s.inModes([]mode{memoryMode}), func(f *fixture) {
		f.enter(buy("ETH", 1, 2000, 1900))
		var err error
		for err == nil {
			_, err = f.gate.Place(f.ctx, buy("SOL", 0.11, 99, 98))
		}
		f.requireRefusal(bridle.TooManyOpenOrders, err)
		f.InDelta(799, len(f.venueSnapshot().Orders), 1)
		f.setStop("ETH", 1950)
	})
}

func TestCloseCancelsEntriesAndRemovesTriggers(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.enter(with(sell("ETH", 1, 2000, 2100), func(o *bridle.Order) { o.TakeProfit = n(1800) }))
		f.place(sell("ETH", 1, 2050, 2100))
		f.place(smallEntry)
		result, err := f.gate.ClosePosition(f.ctx, "eth", "done")
		f.NoError(err)
		f.Equal("ETH", result.Symbol)
		f.requireDecimal(2000, result.SizeUSD)
		f.requireDecimal(1, result.Filled)
		f.requireDecimal(2000.1, result.AvgPrice)
		f.requireDecimal(0, result.Remaining)
		f.Len(result.CanceledStops, 2)
		f.requirePosition("ETH", 0)
		f.requireRestingOrders("ETH")
		f.requireRestingOrders("SOL", "1@99")

		result, err = f.gate.ClosePosition(f.ctx, "SOL", "nothing held")
		f.NoError(err)
		f.requireDecimal(0, result.Filled)
		f.requireRestingOrders("SOL")
	})
}

func TestCloseWidensItsLimitUntilFlat(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.enter(buy("ETH", 1, 2000, 1800))
		f.market.SetMarket(newBook("ETH", 2001, 2000, 0.5, 1980, 0.25, 1900, 1), n(2000))
		result, err := f.gate.ClosePosition(f.ctx, "ETH", "out")
		f.NoError(err)
		f.requireDecimal(1970, result.AvgPrice)
		f.requirePosition("ETH", 0)
	})
}

// newBook has one ask, and bids given as price and size in turn.
func newBook(symbol string, ask float64, bids ...float64) bridle.Book {
	b := bridle.Book{Symbol: symbol, Asks: []bridle.Level{{Price: n(ask), Size: n(1000)}}}
	for i := 0; i < len(bids); i += 2 {
		b.Bids = append(b.Bids, bridle.Level{Price: n(bids[i]), Size: n(bids[i+1])})
	}
	return b
}

func TestCloseStopsAtItsDeadlineAndReportsWhatRemains(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.enter(buy("ETH", 1, 2000, 1800))
		f.market.SetMarket(newBook("ETH", 2001, 2000, 0.4), n(2000))
		result, err := f.gate.ClosePosition(f.ctx, "ETH", "out")
		f.ErrorIs(err, risk.ErrNotFlat)
		f.requireDecimal(0.4, result.Filled)
		f.requireDecimal(0.6, result.Remaining)
		f.requirePosition("ETH", 0.6, "1@1800")
		if f.mode == liveMode {
			f.WithinDuration(noon.Add(30*time.Second), f.gate.Now(), 2*time.Second)
		}
		result, err = f.gate.ClosePosition(f.ctx, "ETH", "again")
		f.ErrorIs(err, bridle.NoMatch)
		f.requireDecimal(0.6, result.Remaining)
	})
}

func TestCloseEndsWithItsContext(t *testing.T) {
	runScenario(t, scenario{modes: liveModeOnly}, func(f *fixture) {
		f.enter(buy("ETH", 1, 2000, 1800))
		f.venue.setFaults(faults{send: loseRequest})
		ctx, cancel := context.WithTimeout(f.ctx, 2*time.Second)
		defer cancel()
		result, err := f.gate.ClosePosition(ctx, "ETH", "out")
		f.Error(err)
		f.requireDecimal(1, result.Remaining)
		f.WithinDuration(noon.Add(2*time.Second), f.gate.Now(), time.Second)
	})
}

func TestAnExitHasAWorstPriceFromTheLastGoodOne(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.enter(buy("ETH", 1, 2000, 1800))
		f.cancelStopsExternally("ETH")
		f.venue.setFaults(faults{drop: isNotTick, snapshot: failSnapshot, book: errDown, send: rejectStops})
		f.setPrice("ETH", 1000)
		_, err := f.gate.ClosePosition(f.ctx, "ETH", "out")
		f.Error(err)
		f.requirePosition("ETH", 1)
		for _, a := range f.venue.sentActions()[1:] {
			f.GreaterOrEqual(a.Tickets[0].Price.InexactFloat64(), 1620.0)
		}
	})
}

func TestACloseIsRetriedOnlyAfterRereadingThePosition(t *testing.T) {
	for name, c := range map[string]struct {
		fault func(bridle.Action, sendFunc) ([]bridle.OrderState, error)
		sends int32
	}{"reply lost": {loseReply, 1}, "request lost": {loseRequest, 2}} {
		t.Run(name, func(t *testing.T) {
			runScenario(t, scenario{lossy: true}, func(f *fixture) {
				f.enter(buy("ETH", 1, 2000, 1900))
				var sends atomic.Int32
				f.venue.setFaults(faults{lookup: errDown, drop: isAccountEvent, send: func(a bridle.Action, send sendFunc) ([]bridle.OrderState, error) {
					if sends.Add(1) == 1 {
						return c.fault(a, send)
					}
					return send(a)
				}})
				result, err := f.gate.ClosePosition(f.ctx, "ETH", "out")
				f.NoError(err)
				f.requireDecimal(0, result.Remaining)
				f.requireDecimal(1, result.Filled, "Filled and Remaining both zero would mean that there was no position")
				f.requirePosition("ETH", 0)
				f.Equal(c.sends, sends.Load())
			})
		})
	}
}

func TestCloseDoesNotReportFlatFromStaleData(t *testing.T) {
	runScenario(t, scenario{lossy: true}, func(f *fixture) {
		f.place(buy("ETH", 1, 1990, 1900))
		f.venue.setFaults(faults{drop: isAccountEvent, snapshot: failSnapshot})
		f.market.PrintTrade("ETH", n(1), n(1989))
		f.wait(time.Minute)
		_, err := f.gate.ClosePosition(f.ctx, "ETH", "out")
		f.Error(err)
		f.venue.setFaults(faults{drop: isAccountEvent})
		result, err := f.gate.ClosePosition(f.ctx, "ETH", "out")
		f.NoError(err)
		f.requireDecimal(1, result.Filled)
	})
}

// consumeStopMoves leaves a long in ETH with its stop at 1830 and the given number of stop moves left in the rate limit's burst.
func (f *fixture) consumeStopMoves(left int) {
	f.enter(buy("ETH", 1, 2000, 1800))
	for i := left; i < 30; i++ {
		f.setStop("ETH", float64(1801+i))
	}
}

func TestAPendingStopIsSupersededOnlyByALaterSetStop(t *testing.T) {
	for _, later := range []float64{1900, 1800} {
		runScenario(t, scenario{}, func(f *fixture) {
			f.consumeStopMoves(0)
			f.True(f.setStop("ETH", 1950).Pending)
			_, err := f.gate.TightenStop(f.ctx, "ETH", n(later), "superseded")
			f.requireRefusal(bridle.InvalidOrder, err)
			f.setStop("ETH", later)
			f.wait(protectionDeadline)
			f.requirePosition("ETH", 1, "1@"+n(later).String())
		})
	}
}

func TestAPendingStopSurvivesTheReplyToAnEarlierMove(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.consumeStopMoves(1)
		f.venue.setFaults(faults{send: func(a bridle.Action, send sendFunc) ([]bridle.OrderState, error) {
			f.venue.setFaults(faults{})
			f.True(f.setStop("ETH", 1950).Pending)
			return send(a)
		}})
		f.setStop("ETH", 1900)
		f.wait(protectionDeadline)
		f.requirePosition("ETH", 1, "1@1950")
	})
}

func TestAMoveOfUnknownOutcomeDoesNotMakeATighterStopALoosening(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.enter(buy("ETH", 1, 2000, 1900))
		f.NoError(f.gate.Kill(f.ctx, risk.Pause, "enough"))
		f.venue.setFaults(faults{send: loseRequest})
		_, err := f.gate.SetStop(f.ctx, "ETH", n(1980), "much tighter")
		f.ErrorIs(err, bridle.ErrOutcomeUnknown)

		f.venue.setFaults(faults{})
		f.setStop("ETH", 1950)
		f.wait(2 * protectionDeadline)
		f.requirePosition("ETH", 1, "1@1950")
	})
}

func TestACloseReportsAnEntryThatWouldNotCancel(t *testing.T) {
	runScenario(t, scenario{modes: storeModes}, func(f *fixture) {
		f.enter(buy("ETH", 0.5, 2000, 1900))
		f.place(buy("ETH", 1, 1980, 1900))
		f.venue.setFaults(faults{cancel: errDown})
		result, err := f.gate.ClosePosition(f.ctx, "ETH", "done")
		f.NoError(err)
		f.ErrorContains(result.Warning, "1 of the gate's entries in ETH")

		f.restart(func() { f.venue.setFaults(faults{}) })
		f.wait(protectionDeadline)
		f.requireRestingOrders("ETH")
	})
}

func TestACloseDoesNotWaitForASlowCancel(t *testing.T) {
	runScenario(t, scenario{modes: liveModeOnly}, func(f *fixture) {
		f.enter(buy("ETH", 0.5, 2000, 1900))
		f.place(buy("ETH", 1, 1980, 1900))
		f.venue.setFaults(faults{cancelLatency: 8 * time.Second})
		done := make(chan risk.CloseResult)
		go func() {
			result, _ := f.gate.ClosePosition(f.ctx, "ETH", "done")
			done <- result
		}()
		f.wait(2 * time.Second)
		f.Empty(f.venueSnapshot().Positions)
		f.NoError((<-done).Warning)
		f.requireRestingOrders("ETH")
	})
}

func TestACloseComesSoonAfterAnOutageThatEndsInRejectedStops(t *testing.T) {
	for outage := 40 * time.Second; outage < 56*time.Second; outage += 3 * time.Second {
		runScenario(t, scenario{modes: liveModeOnly}, func(f *fixture) {
			f.enter(buy("ETH", 1, 2000, 1900))
			f.venue.setFaults(faults{send: loseRequest, lookup: errDown, snapshot: failSnapshot})
			f.cancelStopsExternally("ETH")
			f.wait(outage)
			f.venue.setFaults(faults{send: rejectStops})
			f.wait(protectionDeadline)
			f.requirePosition("ETH", 0)
		})
	}
}
