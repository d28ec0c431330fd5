package risk_test

import (
	"testing"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/paper"
	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/stoploss"
)

// Promise 4: loss is budgeted, then enforced. Losses are measured on the venue's equity.

// movePrice moves ETH from one price to another, by step at each interval.
func (f *fixture) movePrice(from, to, step float64, interval time.Duration) {
	if to < from {
		step = -step
	}
	for i := range int((to - from) / step) {
		f.setPrice("ETH", from+float64(i+1)*step)
		f.wait(interval)
	}
}

func (f *fixture) haltCodes() (codes []bridle.Code) {
	for _, halt := range f.gate.Status().Halts {
		codes = append(codes, halt.Code)
	}
	return codes
}

func TestGainsNeverBuyALargerRisk(t *testing.T) {
	for name, request := range map[string]func(f *fixture, side bridle.Side) error{
		"entry": func(f *fixture, side bridle.Side) error {
			return errorOf(f.gate.Place(f.ctx, newEntry(side, 2, 729.5)))
		},
		"batch": func(f *fixture, side bridle.Side) error {
			return errorOf(f.gate.PlaceBatch(f.ctx, []bridle.Order{newEntry(side, 1, 300), newEntry(side, 1, 300)}))
		},
		"replace": func(f *fixture, side bridle.Side) error {
			return errorOf(f.gate.Replace(f.ctx, f.place(smallEntry).OrderID, newEntry(side, 2, 300)))
		},
		"looser stop": func(f *fixture, side bridle.Side) error {
			f.enter(newEntry(side, 2, 100))
			return errorOf(f.gate.SetStop(f.ctx, "ETH", n(2000-signed(side, 300)), "a test"))
		},
		"second lot": func(f *fixture, side bridle.Side) error {
			f.enter(newEntry(side, 1, 300))
			return errorOf(f.gate.Place(f.ctx, newEntry(side, 1, 300)))
		},
	} {
		t.Run(name, func(t *testing.T) {
			runBothSides(t, minuteBeforeMidnight, func(f *fixture, side bridle.Side) {
				f.enter(buy("BTC", 0.04, 100_000, 99_000))
				f.closeAt("BTC", 124_775)
				f.requireDecimal(991, f.gate.Status().DayResult)
				f.requireRefusal(bridle.LossBudgetExceeded, request(f, side))
			})
		})
	}
}

// The daily limit does not close an external position, so only its stop bounds the next day.
func TestGainsDoNotBuyALooserStopOnAnExternalPosition(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.tradeExternally("ETH", 1.5, 2000)
		f.setPrice("ETH", 3000)
		f.placeExternalStop(1.5, 2950)
		f.requireRefusal(bridle.LossBudgetExceeded, errorOf(f.gate.SetStop(f.ctx, "ETH", n(1700), "a test")))
		f.setStop("ETH", 2700)
	})
}

func TestTheTighterOfTheOwnersStopsCannotBeCancelled(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.tradeExternally("ETH", 1.5, 2000)
		f.setPrice("ETH", 3000)
		f.placeExternalStop(1.5, 1700)
		tighter := f.placeExternalStop(1.5, 2950)
		f.ErrorIs(errorOf(f.gate.Cancel(f.ctx, "", tighter.ID)), bridle.ErrRefused)
	})
}

func TestALotWithItsStopInProfitDoesNotOffsetAnothersRisk(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.enter(buy("BTC", 0.04, 100_000, 99_000))
		f.setPrice("BTC", 125_000)
		f.setStop("BTC", 124_000)
		f.requireRefused(bridle.LossBudgetExceeded, buy("ETH", 2, 2000, 1700))
		f.requireAdmitted(buy("ETH", 2, 2000, 1760))
	})
}

func TestTheBudgetCountsTheCostOfExitingThroughTheBook(t *testing.T) {
	runBothSides(t, withLimits(risk.Limits{MaxPosition: n(25_000)}), func(f *fixture, side bridle.Side) {
		entry := newEntry(side, 12.45, 2)
		f.requireAdmitted(entry)
		f.setThinBook(side, 2000, 2000-signed(side, 180))
		refusal := f.requireRefused(bridle.LossBudgetExceeded, entry)
		f.Less(refusal.MaxSizeUSD.InexactFloat64(), 6000.0)
		f.requireAdmitted(withNotional(refusal.MaxSizeUSD, entry))
	})
}

func TestSplittingAnEntryDoesNotReuseTheBooksLiquidity(t *testing.T) {
	runBothSides(t, withLimits(risk.Limits{MaxPosition: n(25_000), MaxOrdersPerMinute: 200}), func(f *fixture, side bridle.Side) {
		f.setThinBook(side, 2000, 2000-signed(side, 180))
		entry := with(newEntry(side, 0.1, 2), func(o *bridle.Order) { o.Price = n(2000 + signed(side, 0.1)) })
		for range 120 {
			_, _ = f.gate.Place(f.ctx, entry)
		}
		f.setThinBook(side, 2000-signed(side, 2), 2000-signed(side, 180))
		f.wait(protectionDeadline)
		f.requirePosition("ETH", 0)
		f.GreaterOrEqual(f.venueEquity(), 9490.0)
	})
}

func TestATrendThatReversesAtMidnightIsClosedAtTheDailyLimit(t *testing.T) {
	runBothSides(t, minuteBeforeMidnight, func(f *fixture, side bridle.Side) {
		f.enter(newEntry(side, 2.495, 100))
		peak := 2000 + signed(side, 600)
		f.setPrice("ETH", peak)
		f.wait(time.Minute + time.Second)
		startEquity := f.venueEquity()
		f.setPrice("ETH", peak-signed(side, 180))
		f.movePrice(peak-signed(side, 180), peak-signed(side, 220), 1, 5*time.Second)
		f.requirePosition("ETH", 0)
		f.InDelta(502.5, startEquity-f.venueEquity(), 3)
		f.requireRefused(bridle.HaltedDailyLoss, smallEntry)
		f.NotEmpty(f.drainEvents(risk.CloseEvent))
	})
}

func TestFundingIsClosedAtTheDailyLimit(t *testing.T) {
	runBothSides(t, scenario{}, func(f *fixture, side bridle.Side) {
		f.enter(newEntry(side, 2.495, 20))
		for range 23 {
			f.market.PayFunding("ETH", n(signed(side, 0.01)))
			f.wait(protectionDeadline)
		}
		f.requirePosition("ETH", 0)
		f.InDelta(9475, f.venueEquity(), 25, "the limit, and at most one payment")
	})
}

func TestAnUnprotectedPositionIsClosedAtTheDailyLimit(t *testing.T) {
	runBothSides(t, withLimits(risk.Limits{AllowUnprotected: true}), func(f *fixture, side bridle.Side) {
		f.enter(bridle.Order{Symbol: "ETH", Side: side, Size: n(2.495), Price: n(2000), Reason: "a test"})
		f.movePrice(2000-signed(side, 160), 2000-signed(side, 240), 2, 5*time.Second)
		f.requirePosition("ETH", 0)
		f.InDelta(9497, f.venueEquity(), 3)
	})
}

func TestKeepPositionsOnHaltOptsOutOfTheClose(t *testing.T) {
	runScenario(t, withLimits(risk.Limits{AllowUnprotected: true, KeepPositionsOnHalt: true}), func(f *fixture) {
		f.enter(buy("ETH", 2, 2000, 0))
		f.movePrice(2000, 1700, 50, protectionDeadline)
		f.requireRefused(bridle.HaltedDailyLoss, smallEntry)
		f.requirePosition("ETH", 2)
	})
}

func TestTheDailyLimitClosesOnlyWhatTheGateOpened(t *testing.T) {
	runScenario(t, withLimits(risk.Limits{AllowUnprotected: true}), func(f *fixture) {
		f.tradeExternally("SOL", 10, 100)
		f.tradeExternally("ETH", 1, 2000)
		f.enter(buy("ETH", 1, 2000, 0))
		f.movePrice(2000, 1700, 50, protectionDeadline)
		f.wait(time.Minute)
		f.requirePosition("ETH", 1)
		f.requirePosition("SOL", 10)
	})
}

func TestTheDailyLimitStillClosesAfterARestart(t *testing.T) {
	runScenario(t, withLimits(risk.Limits{AllowUnprotected: true}).inModes(storeModes), func(f *fixture) {
		f.enter(buy("ETH", 2, 2000, 0))
		f.venue.setFaults(faults{send: rejectAsThrottled})
		f.setPrice("ETH", 1740)
		f.wait(protectionDeadline)
		f.crash(func() { f.venue.setFaults(faults{}) })
		f.wait(protectionDeadline)
		f.requirePosition("ETH", 0)
	})
}

func TestAGatesLimitHaltsAllButClosesOnlyItsOwnSymbols(t *testing.T) {
	runScenario(t, withLimits(risk.Limits{Symbols: []string{"SOL"}, MaxDailyLoss: n(2000), AllowUnprotected: true}).inModes(storeModes), func(f *fixture) {
		template := *f
		template.config.Limits.MaxDailyLoss = n(500)
		strict := template.openPeerForSymbol("ETH")
		f.enter(buy("SOL", 1, 100, 90))
		strict.enter(buy("ETH", 2, 2000, 0))
		f.movePrice(2000, 1700, 50, protectionDeadline)
		f.requirePosition("ETH", 0)
		f.requirePosition("SOL", 1, "1@90")
		f.requireRefused(bridle.HaltedDailyLoss, smallEntry)
	})
}

func TestASpotLossCountsInDailyPnL(t *testing.T) {
	runScenario(t, withPools(risk.Limits{MaxDailySpend: n(9000)}), func(f *fixture) {
		f.swap(newPurchase(2000))
		f.NoError(f.account.SetPool(newPool(0.6915)))
		_, _ = f.gate.Swap(f.ctx, sellAll)
		f.wait(protectionDeadline)
		f.requireTokenBalance(0)
		f.InDelta(-617, f.gate.Status().DayResult.InexactFloat64(), 0.1)
		f.requireSwapRefused(bridle.HaltedDailyLoss, newPurchase(100))
		f.requireRefused(bridle.HaltedDailyLoss, smallEntry)
		if f.mode != memoryMode {
			f.crash(nil)
			f.InDelta(-617, f.gate.Status().DayResult.InexactFloat64(), 0.1)
		}
	})
}

func TestSpotIsSoldAtTheDailyLimitAndTheOwnersTokensAreNotCounted(t *testing.T) {
	s := withPools(risk.Limits{})
	s.beforeOpen = func(f *fixture) { f.buyTokensExternally(5000) }
	runScenario(t, s, func(f *fixture) {
		f.swap(newPurchase(2000))
		for cents := 99; cents >= 60; cents-- {
			f.NoError(f.account.SetPool(newPool(float64(cents) / 100)))
			f.wait(protectionDeadline)
		}
		f.requireTokenBalance(5000)
		f.InDelta(7490, f.venueEquity(), 11, "the gate's tokens lose 500, and the owner's 2,000")
	})
}

func TestRoundTripsThroughAShallowPoolCannotPassTheDailyLimit(t *testing.T) {
	s := withPools(risk.Limits{MaxTransaction: n(5000), MaxDailySpend: n(1e6), MaxOrdersPerMinute: 100})
	s.paper.Pools = []paper.Pool{{Token: pepe, Tokens: n(1e6), USD: n(1e6), Fee: bridle.Percent(1)}}
	runScenario(t, s, func(f *fixture) {
		for range 30 {
			_, _ = f.gate.Swap(f.ctx, newPurchase(2000))
			_, _ = f.gate.Swap(f.ctx, sellAll)
			f.wait(protectionDeadline) // until a snapshot shows the sale's proceeds
		}
		f.InDelta(9500, f.venueEquity(), 150)
		f.GreaterOrEqual(f.venueEquity(), 9460.0, "the limit, and the cost of one round trip")
	})
}

func TestASpotPurchaseReducesTheMarginCollateralAtOnce(t *testing.T) {
	s := withPools(risk.Limits{MaxTransaction: n(5000), MaxDailySpend: n(9000)})
	s.paper.Balance = n(2000)
	entry := buy("ETH", 2.495, 2000, 1980)
	t.Run("purchase first", func(t *testing.T) {
		runScenario(t, s, func(f *fixture) {
			f.swap(newPurchase(1480))
			f.requireRefused(bridle.LeverageTooHigh, entry)
		})
	})
	t.Run("position first", func(t *testing.T) {
		runScenario(t, s, func(f *fixture) {
			f.enter(entry)
			f.requireSwapRefused(bridle.LeverageTooHigh, newPurchase(1480))
			f.swap(newPurchase(300))
		})
	})
}

// loseOneDay loses up to 480 at a stop, and waits for the next day. It returns the entry's refusal.
func (f *fixture) loseOneDay() error {
	f.setPrice("ETH", 2000)
	if _, err := f.gate.Place(f.ctx, buy("ETH", 2, 0, 1760)); err != nil {
		return err
	}
	f.movePrice(2000, 1760, 5, time.Second)
	f.wait(24 * time.Hour)
	return nil
}

func TestLossesEndAtMaxDrawdownUntilTheOwnerResumes(t *testing.T) {
	runScenario(t, scenario{modes: steppedModes}, func(f *fixture) {
		var err error
		for range 21 {
			err = f.loseOneDay()
		}
		f.requireRefusal(bridle.HaltedDrawdown, err)
		f.InDelta(4995, f.venueEquity(), 6)
		if f.mode != memoryMode {
			f.crash(nil)
			f.requireRefused(bridle.HaltedDrawdown, smallEntry)
		}

		f.NoError(f.gate.Resume(f.ctx, "the strategy is replaced"))
		f.NoError(f.loseOneDay(), "resuming from a drawdown halt resets the peak")
		f.Empty(f.haltCodes())
	})
}

func TestDrawdownIsMeasuredFromThePeak(t *testing.T) {
	runScenario(t, withLimits(risk.Limits{MaxDrawdown: bridle.Percent(2)}), func(f *fixture) {
		f.enter(buy("ETH", 2, 2000, 1950))
		f.movePrice(2000, 2500, 250, protectionDeadline)
		f.movePrice(2500, 2300, 5, 5*time.Second)
		f.Equal([]bridle.Code{bridle.HaltedDrawdown}, f.haltCodes())
		f.requirePosition("ETH", 0)
		f.InDelta(10_775, f.venueEquity(), 6, "2% under the peak of 11,000")
	})
}

func TestResumingFromTheKillSwitchKeepsTheDrawdown(t *testing.T) {
	var history bridle.History
	s := withChecks(bridle.CheckFunc(func(p *bridle.Proposal) error { history = p.Account.History; return nil }))
	runScenario(t, s, func(f *fixture) {
		f.enter(buy("ETH", 2, 2000, 1800))
		f.closeAt("ETH", 1850)
		f.NoError(f.gate.Kill(f.ctx, risk.Pause, "maintenance"))
		f.NoError(f.gate.Resume(f.ctx, "maintenance is over"))
		if f.mode != memoryMode {
			f.restart(func() {
				f.NoError(risk.Kill(f.ctx, f.store, risk.Pause, "through the store"))
				f.NoError(risk.Resume(f.ctx, f.store, "through the store"))
			})
		}
		f.requireAdmitted(smallEntry)
		f.InDelta(0.03, history.Drawdown.InexactFloat64(), 0.0001)
	})
}

func TestWorstCaseLossBoundsAThinBook(t *testing.T) {
	runBothSides(t, scenario{}, func(f *fixture, side bridle.Side) {
		f.requireDecimal(500, f.gate.Status().WorstCaseLoss)
		f.enter(newEntry(side, 2, 200))
		f.requireDecimal(900, f.gate.Status().WorstCaseLoss)

		stop := 2000 - signed(side, 200)
		f.setThinBook(side, stop, stop*(1-signed(side, 0.099)))
		f.wait(protectionDeadline)
		f.requirePosition("ETH", 0)
		f.InDelta(800, 10_000-f.venueEquity(), 100)
	})
}

func TestEachSymbolGetsAFairShareOfStopMoves(t *testing.T) {
	runScenario(t, withRules(stoploss.Trailing{Distance: bridle.Percent(1)}), func(f *fixture) {
		prices := map[string]float64{"BTC": 100_000, "ETH": 2000, "SOL": 100}
		for symbol, price := range prices {
			f.enter(buy(symbol, 1000/price, price, 0))
		}
		for range 90 {
			for _, symbol := range []string{"BTC", "ETH", "SOL"} {
				prices[symbol] *= 1.0012
				f.market.SetPrice(symbol, n(prices[symbol]).Round(2))
			}
			f.wait(2 * time.Second)
		}
		for symbol, price := range prices {
			f.InEpsilon(0.99*price, f.openOrders(symbol, bridle.StopLoss)[0].Trigger.InexactFloat64(), 0.01, symbol)
		}
	})
}
