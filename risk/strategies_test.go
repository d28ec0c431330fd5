package risk_test

import (
	"cmp"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/stoploss"
)

// strategyFixture is one strategy's Trader in a fixture.
type strategyFixture struct {
	*risk.Trader
	f *fixture
}

// addStrategy defaults to $5,000 of capital and the fixture's limits.
func (f *fixture) addStrategy(name string, config risk.StrategyConfig) strategyFixture {
	f.t.Helper()
	config.Limits, config.Capital = withRequiredLimits(config.Limits), cmp.Or(config.Capital, n(5000))
	trader, err := f.gate.AddStrategy(f.ctx, name, config)
	f.NoError(err)
	return strategyFixture{trader, f}
}

func (f *fixture) addTwoStrategies() (a, b strategyFixture) {
	f.t.Helper()
	return f.addStrategy("a", withDailyLimit(100)), f.addStrategy("b", risk.StrategyConfig{})
}

func withDailyLimit(usd float64) risk.StrategyConfig {
	return risk.StrategyConfig{Limits: risk.Limits{MaxDailyLoss: n(usd)}}
}

func (s strategyFixture) place(o bridle.Order) risk.Result {
	s.f.t.Helper()
	result, err := s.Place(s.f.ctx, o)
	s.f.NoError(err)
	synctest.Wait()
	return result
}

// fill sends o, which fills at its price.
func (s strategyFixture) fill(o bridle.Order) {
	s.f.t.Helper()
	s.f.setTopOfBook(o.Symbol, o.Side, o.Price.InexactFloat64(), 1e6)
	s.f.Equal(bridle.Filled, s.place(o).Status)
	s.f.setPrice(o.Symbol, o.Price.InexactFloat64())
}

func (s strategyFixture) requireRefused(code bridle.Code, o bridle.Order) bridle.Refusal {
	s.f.t.Helper()
	return s.f.requireRefusal(code, errorOf(s.Place(s.f.ctx, o)))
}

func (s strategyFixture) requireSize(symbol string, size float64) {
	s.f.t.Helper()
	s.f.requireDecimal(size, s.Position(symbol).Size, "the size of strategy "+s.Name())
}

func asImmediate(o bridle.Order) bridle.Order {
	o.TimeInForce = bridle.Immediate
	return o
}

func TestStrategiesHoldOneSymbolWithTheirOwnStops(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		a, b := f.addTwoStrategies()
		a.fill(buy("ETH", 1, 2000, 1950))
		b.fill(buy("ETH", 0.5, 2020, 1900))
		f.requirePosition("ETH", 1.5, "1@1950", "0.5@1900")
		f.requireDecimal(2020, b.Position("ETH").Entry)
		f.requireDecimal(1.5, f.gate.Position("ETH").Size)
		f.requireDecimal(0, f.gate.Trader.Position("ETH").Size)
		f.Len(f.gate.Status().Positions, 1)
		f.Len(f.gate.Status().Orders, 2)
		f.Len(a.Status().Orders, 1)

		f.NoError(errorOf(b.SetStop(f.ctx, "ETH", n(1910), "tighter")))
		f.wait(time.Second)
		f.requirePosition("ETH", 1.5, "1@1950", "0.5@1910")

		f.setPrice("ETH", 1940)
		f.wait(protectionDeadline)
		f.requirePosition("ETH", 0.5, "0.5@1910")
		a.requireSize("ETH", 0)
		b.requireSize("ETH", 0.5)
		closed, err := a.ClosedTrades(f.ctx, 10)
		f.NoError(err)
		f.Len(closed, 1)
		f.Equal("a", closed[0].Strategy)
		f.InDelta(-60, closed[0].NetPnL.InexactFloat64(), 1)
		closed, err = b.ClosedTrades(f.ctx, 10)
		f.NoError(err)
		f.Empty(closed)
		f.Equal("a", f.lastRecord(decisionlog.ExchangeFill).Strategy)
	})
}

func TestAnOppositeEntryNamesTheOtherStrategy(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		a, b := f.addTwoStrategies()
		a.place(buy("ETH", 1, 1990, 1950))
		f.Contains(b.requireRefused(bridle.OppositePosition, sell("ETH", 1, 2010, 2050)).Reason, "strategy a")
		f.setPrice("ETH", 1980)
		b.requireRefused(bridle.OppositePosition, asImmediate(sell("ETH", 0.5, 0, 2050)))
		f.requireRefused(bridle.OppositePosition, asImmediate(sell("ETH", 0.5, 0, 2050)))
		f.requirePosition("ETH", 1, "1@1950")
	})
}

func TestAStrategyCannotTouchAnothersSize(t *testing.T) {
	for name, attempt := range map[string]func(f *fixture, a strategyFixture){
		"an oversized exit": func(_ *fixture, a strategyFixture) { a.place(asImmediate(reduceOnly(sell("ETH", 2, 0, 0)))) },
		"repeated closes": func(f *fixture, a strategyFixture) {
			var group sync.WaitGroup
			for range 8 {
				group.Go(func() { _, _ = a.ClosePosition(f.ctx, "ETH", "done") })
				group.Go(func() { _, _ = a.Place(f.ctx, asImmediate(reduceOnly(sell("ETH", 1, 0, 0)))) })
			}
			group.Wait()
		},
		"two resting exits": func(f *fixture, a strategyFixture) {
			a.place(reduceOnly(sell("ETH", 1, 2010, 0)))
			a.requireRefused(bridle.InvalidOrder, reduceOnly(sell("ETH", 1, 2011, 0)))
			f.setPrice("ETH", 2020)
		},
		"a resting exit that outlives its position": func(f *fixture, a strategyFixture) {
			a.place(reduceOnly(sell("ETH", 1, 2010, 0)))
			f.NoError(errorOf(a.ClosePosition(f.ctx, "ETH", "done")))
			f.wait(time.Second)
			f.setPrice("ETH", 2020)
		},
		"a stop that outlives part of its position": func(f *fixture, a strategyFixture) {
			a.place(asImmediate(reduceOnly(sell("ETH", 0.6, 0, 0))))
			f.wait(2 * time.Second)
			f.setPrice("ETH", 1940)
		},
		"a cancel": func(f *fixture, a strategyFixture) {
			for _, stop := range f.openOrders("ETH", bridle.StopLoss) {
				if stop.Trigger.Equal(n(1900)) {
					f.ErrorIs(errorOf(a.Cancel(f.ctx, "a test", stop.ID)), risk.ErrNoOrder)
				}
			}
			f.NoError(errorOf(a.ClosePosition(f.ctx, "ETH", "done")))
		},
	} {
		t.Run(name, func(t *testing.T) {
			runScenario(t, scenario{}, func(f *fixture) {
				a, b := f.addTwoStrategies()
				a.fill(buy("ETH", 1, 2000, 1950))
				b.fill(buy("ETH", 1, 2000, 1900))
				attempt(f, a)
				f.wait(protectionDeadline)
				f.requirePosition("ETH", 1, "1@1900")
				b.requireSize("ETH", 1)
				f.ErrorIs(errorOf(a.Place(f.ctx, reduceOnly(sell("ETH", 1, 0, 0)))), risk.ErrNoPosition)
			})
		})
	}
}

func TestAStrategysDailyLimitHaltsOnlyIt(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		a, b := f.addTwoStrategies()
		alerts := b.Alerts(f.ctx)
		f.Contains(a.requireRefused(bridle.LossBudgetExceeded, buy("ETH", 1, 2000, 1850)).Reason, "strategy a")
		a.fill(buy("ETH", 1, 2000, 1950))
		a.fill(buy("SOL", 2, 100, 90))
		b.fill(buy("SOL", 2, 100, 80))
		a.place(buy("BTC", 0.001, 99_000, 98_000))
		f.setPrice("ETH", 1880)
		f.wait(protectionDeadline)

		a.requireRefused(bridle.HaltedDailyLoss, smallEntry)
		f.requirePosition("SOL", 2, "2@80")
		f.requireRestingOrders("BTC")
		f.Empty(f.gate.Status().Halts)
		f.Equal("a", f.lastRecord(decisionlog.Halt).Strategy)
		f.Empty(alerts)
		b.place(smallEntry)

		f.wait(13 * time.Hour)
		a.place(smallEntry)
	})
}

func TestAStrategysDrawdownHoldsUntilItIsResumed(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		a := f.addStrategy("a", risk.StrategyConfig{Capital: n(1000), Limits: risk.Limits{MaxDrawdown: n(0.1), MaxLeverage: n(3)}})
		a.fill(buy("ETH", 1, 2000, 1800))
		f.setPrice("ETH", 2100)
		f.wait(time.Second)
		f.setPrice("ETH", 1980)
		f.wait(protectionDeadline)
		f.requirePosition("ETH", 0)
		f.NoError(f.gate.Resume(f.ctx, "the account's"))
		a.requireRefused(bridle.HaltedDrawdown, smallEntry)
		f.NoError(f.gate.ResumeStrategy(f.ctx, "a", "reviewed"))
		a.place(smallEntry)
	})
}

func TestAStrategysOwnLimitsBind(t *testing.T) {
	for code, limits := range map[bridle.Code]risk.Limits{
		bridle.PositionTooLarge:    {MaxPositionOfEquity: n(0.1)},
		bridle.LeverageTooHigh:     {MaxLeverage: n(0.1)},
		bridle.TradeRiskTooLarge:   {MaxTradeRisk: n(5)},
		bridle.DailySpendExceeded:  {MaxDailySpend: n(500)},
		bridle.TransactionTooLarge: {MaxTransaction: n(500)},
		bridle.RateLimited:         {MaxOrdersPerMinute: 1},
		bridle.SymbolNotAllowed:    {Symbols: []string{"sol"}},
	} {
		t.Run(string(code), func(t *testing.T) {
			runScenario(t, scenario{modes: []mode{memoryMode}}, func(f *fixture) {
				a, b := f.addStrategy("a", risk.StrategyConfig{Limits: limits}), f.addStrategy("b", risk.StrategyConfig{})
				b.place(buy("ETH", 0.3, 1990, 1950))
				a.place(smallEntry)
				a.requireRefused(code, buy("ETH", 0.3, 1990, 1950))
				b.place(buy("ETH", 0.3, 1990, 1950))
			})
		})
	}
}

func TestTheAccountsLimitsBindTheSum(t *testing.T) {
	runScenario(t, withLimits(risk.Limits{MaxPosition: n(3000), MaxDailyLoss: n(150)}), func(f *fixture) {
		a, b := f.addTwoStrategies()
		a.fill(buy("ETH", 1, 2000, 1910))
		b.requireRefused(bridle.PositionTooLarge, buy("ETH", 0.6, 2000, 1990))
		b.requireRefused(bridle.LossBudgetExceeded, buy("SOL", 10, 100, 92))
		b.fill(buy("SOL", 5, 100, 92))
		f.setPrice("ETH", 1800)
		f.wait(protectionDeadline)
		f.requirePosition("SOL", 0)
		b.requireRefused(bridle.HaltedDailyLoss, smallEntry)
	})
}

func TestKillStrategyLeavesTheOthers(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		a, b := f.addTwoStrategies()
		a.fill(buy("ETH", 1, 2000, 1950))
		b.fill(buy("ETH", 1, 2000, 1900))
		f.ErrorContains(f.gate.KillStrategy(f.ctx, "c", risk.Flatten, "a test"), `no strategy "c"`)
		f.NoError(f.gate.KillStrategy(f.ctx, "a", risk.Flatten, "a test"))
		f.wait(protectionDeadline)
		f.requirePosition("ETH", 1, "1@1900")
		a.requireRefused(bridle.KillSwitchActive, smallEntry)
		b.place(smallEntry)
		f.NoError(f.gate.ResumeStrategy(f.ctx, "a", "reviewed"))
		a.fill(buy("ETH", 1, 2000, 1950))

		result, err := f.gate.ClosePosition(f.ctx, "ETH", "the owner closes all")
		f.NoError(err)
		f.requireDecimal(2, result.Filled)
		f.requirePosition("ETH", 0)
	})
}

func TestExitRulesAndChecksKeepToTheirStrategy(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		var seen bridle.Account
		record := bridle.CheckFunc(func(p *bridle.Proposal) error { seen = p.Account; return nil })
		a := f.addStrategy("a", risk.StrategyConfig{ExitRules: []bridle.ExitRule{stoploss.Trailing{Distance: n(0.02)}}, Checks: []bridle.Check{record}})
		b := f.addStrategy("b", risk.StrategyConfig{})
		b.fill(buy("ETH", 1, 2000, 1900))
		a.fill(buy("ETH", 0.5, 2000, 0))
		f.requireDecimal(5000, seen.Equity)
		f.requireDecimal(0, seen.TotalExposure)
		f.setPrice("ETH", 2100)
		f.wait(protectionDeadline)
		f.requirePosition("ETH", 1.5, "0.5@2058", "1@1900")
	})
}

func TestStrategiesSumToTheAccount(t *testing.T) {
	runScenario(t, scenario{fees: true}, func(f *fixture) {
		a, b := f.addTwoStrategies()
		a.fill(buy("ETH", 0.9, 2000, 1950))
		b.fill(buy("ETH", 0.3, 2010, 1900))
		f.tradeExternally("ETH", 0.1, 2010)
		f.market.PayFunding("ETH", n(0.001))
		f.wait(time.Second)
		f.InDelta(-0.9*2010*0.001, a.Status().Funding.InexactFloat64(), 0.001)

		// An external sale takes the external size first, and then from each strategy in proportion.
		f.tradeExternally("ETH", -0.5, 2030)
		f.wait(protectionDeadline)
		a.requireSize("ETH", 0.6)
		b.requireSize("ETH", 0.2)
		f.requirePosition("ETH", 0.8, "0.6@1950", "0.2@1900")

		fees := func(notional float64) float64 { return notional * 0.00045 }
		statuses := f.gate.Status().Strategies
		f.Len(statuses, 3)
		for i, expected := range []float64{
			0.9*30 - 0.9*2.01 - fees(0.9*2000+0.3*2030), 0.3*20 - 0.3*2.01 - fees(0.3*2010+0.1*2030), 0.1*20 - 0.1*2.01 - fees(0.1*2010+0.1*2030),
		} {
			f.InDelta(expected, statuses[i].PnL.InexactFloat64(), 0.005, statuses[i].Name)
			f.InDelta(expected, statuses[i].DayResult.InexactFloat64(), 0.005, statuses[i].Name)
		}
		f.InDelta(f.venueEquity(), statuses[0].Equity.Add(statuses[1].Equity).Add(statuses[2].Equity).InexactFloat64(), 0.005)
	})
}

func TestStrategiesSurviveARestart(t *testing.T) {
	for name, stop := range map[string]func(*fixture, func()){"close": (*fixture).restart, "crash": (*fixture).crash} {
		t.Run(name, func(t *testing.T) {
			runScenario(t, scenario{modes: storeModes}, func(f *fixture) {
				a, b := f.addTwoStrategies()
				a.fill(buy("SOL", 5, 100, 90))
				a.fill(buy("ETH", 0.5, 2000, 1950))
				b.fill(buy("ETH", 1, 2000, 1800))
				f.NoError(f.gate.KillStrategy(f.ctx, "b", risk.Pause, "a test"))
				stop(f, func() {
					f.setPrice("ETH", 1940)
					f.cancelStopsExternally("SOL")
				})
				f.wait(protectionDeadline)
				f.requirePosition("SOL", 5, "5@90") // although its strategy is not running
				f.False(f.gate.Status().Strategies[0].Running)

				b, a = f.addStrategy("b", risk.StrategyConfig{}), f.addStrategy("a", withDailyLimit(100))
				a.requireSize("ETH", 0)
				b.requireSize("ETH", 1)
				f.InDelta(-30, a.Status().DayResult.InexactFloat64(), 1)
				a.requireRefused(bridle.LossBudgetExceeded, buy("ETH", 1, 1900, 1870))
				b.requireRefused(bridle.KillSwitchActive, smallEntry)
			})
		})
	}
}

func TestEachProcessRunsItsOwnStrategy(t *testing.T) {
	runScenario(t, scenario{modes: storeModes}, func(f *fixture) {
		peer := f.openPeer()
		a, b := peer.addStrategy("a", withDailyLimit(100)), f.addStrategy("b", risk.StrategyConfig{})
		a.place(buy("BTC", 0.001, 99_000, 98_000))
		b.requireRefused(bridle.OppositePosition, sell("BTC", 0.001, 101_000, 102_000))
		a.fill(buy("ETH", 1, 2000, 1950))
		a.fill(buy("SOL", 2, 100, 90))
		b.fill(buy("SOL", 3, 100, 80))
		f.setPrice("ETH", 1880)
		f.wait(protectionDeadline)
		f.requirePosition("SOL", 3, "3@80")
		b.requireSize("SOL", 3)
		f.Equal(bridle.HaltedDailyLoss, f.gate.Status().Strategies[0].Halts[0].Code)

		f.NoError(peer.gate.KillStrategy(f.ctx, "b", risk.Flatten, "from the other process"))
		f.wait(protectionDeadline)
		f.requirePosition("SOL", 0)
	})
}

func TestEachStrategyHasItsOwnClientIDsAndTokens(t *testing.T) {
	runScenario(t, withPools(risk.Limits{}), func(f *fixture) {
		config := risk.StrategyConfig{Limits: risk.Limits{MaxTransaction: n(1000), MaxDailySpend: n(1000)}}
		a, b := f.addStrategy("a", config), f.addStrategy("b", config)
		f.False(a.place(withClientID("1", smallEntry)).Repeat)
		f.False(b.place(withClientID("1", smallEntry)).Repeat)
		f.True(a.place(withClientID("1", smallEntry)).Repeat)

		f.NoError(errorOf(a.Swap(f.ctx, newPurchase(300))))
		f.NoError(errorOf(b.Swap(f.ctx, newPurchase(200))))
		sale, err := a.Swap(f.ctx, sellAll)
		f.NoError(err)
		f.InDelta(300, sale.Fill.In.InexactFloat64(), 0.01)
		f.Error(errorOf(a.Swap(f.ctx, sellAll)))
		f.wait(time.Minute)
		f.InDelta(200, b.Status().Holdings[0].Size.InexactFloat64(), 0.01)
	})
}

func TestAddStrategyNamesWhatIsWrong(t *testing.T) {
	runScenario(t, scenario{modes: []mode{memoryMode}}, func(f *fixture) {
		f.addStrategy("taken", risk.StrategyConfig{})
		valid := risk.StrategyConfig{Capital: n(1000), Limits: withRequiredLimits(risk.Limits{})}
		for cause, change := range map[string]func(*risk.StrategyConfig){
			"Capital":          func(c *risk.StrategyConfig) { c.Capital = n(0) },
			"DOGE":             func(c *risk.StrategyConfig) { c.Limits.Symbols = []string{"DOGE"} },
			"AllowUnprotected": func(c *risk.StrategyConfig) { c.Limits.AllowUnprotected = true },
			"StaleAfter":       func(c *risk.StrategyConfig) { c.Limits.StaleAfter = time.Hour },
			"MaxDailyLoss":     func(c *risk.StrategyConfig) { c.Limits.MaxDailyLoss = decimal.Decimal{} },
		} {
			config := valid
			change(&config)
			f.ErrorContains(errorOf(f.gate.AddStrategy(f.ctx, "a", config)), cause)
		}
		f.ErrorContains(errorOf(f.gate.AddStrategy(f.ctx, "taken", valid)), "already")
		f.ErrorContains(errorOf(f.gate.AddStrategy(f.ctx, "a b", valid)), "name")
		for i := range 254 {
			f.addStrategy(strconv.Itoa(i), valid)
		}
		f.ErrorContains(errorOf(f.gate.AddStrategy(f.ctx, "a", valid)), "at most 255")
	})
}

// delaySend keeps each action on its way for a second.
func delaySend(action bridle.Action, send sendFunc) ([]bridle.OrderState, error) {
	time.Sleep(time.Second)
	return send(action)
}

func TestSlowClosesDoNotTakeAnotherStrategysSize(t *testing.T) {
	for name, closeAll := range map[string]func(*fixture, strategyFixture){
		"by the strategy": func(f *fixture, a strategyFixture) {
			for range 4 {
				go func() { _, _ = a.ClosePosition(f.ctx, "SOL", "done") }()
			}
		},
		"for a halt, in two processes": func(f *fixture, _ strategyFixture) { f.setPrice("ETH", 1880) },
	} {
		t.Run(name, func(t *testing.T) {
			runScenario(t, scenario{modes: liveModeOnly}, func(f *fixture) {
				peer := f.openPeer()
				a, b := peer.addStrategy("a", withDailyLimit(100)), f.addStrategy("b", risk.StrategyConfig{})
				a.fill(buy("ETH", 1, 2000, 1950))
				a.fill(buy("SOL", 2, 100, 90))
				b.fill(buy("SOL", 3, 100, 80))
				f.venue.setFaults(faults{send: delaySend})
				peer.venue.setFaults(faults{send: delaySend})
				closeAll(f, a)
				f.wait(protectionDeadline)
				f.requirePosition("SOL", 3, "3@80")
			})
		})
	}
}

func TestAStrategyThatOnlySwapsNeedsNoSymbols(t *testing.T) {
	runScenario(t, withPools(risk.Limits{}), func(f *fixture) {
		limits := risk.Limits{MaxDailyLoss: n(30), MaxTransaction: n(1000), MaxDailySpend: n(1000)}
		trader, err := f.gate.AddStrategy(f.ctx, "spot", risk.StrategyConfig{Capital: n(1000), Limits: limits})
		f.NoError(err)
		f.requireRefusal(bridle.LossBudgetExceeded, errorOf(trader.Swap(f.ctx, newPurchase(900))))
		f.NoError(errorOf(trader.Swap(f.ctx, newPurchase(300))))
		f.requireRefusal(bridle.SymbolNotAllowed, errorOf(trader.Place(f.ctx, smallEntry)))
	})
}
