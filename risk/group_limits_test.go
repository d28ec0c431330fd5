package risk_test

import (
	"encoding/json"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/paper"
	"github.com/bridle-go/bridle/risk"
)

var highSpendingCaps = risk.Limits{MaxTransaction: n(5000), MaxDailySpend: n(20_000)}

// newUnhedgedGroup is $4,000 long, with stops that would lose $800.
func newUnhedgedGroup(maxLoss float64) risk.Group {
	return risk.Group{Orders: []bridle.Order{buy("ETH", 1, 0, 1600), buy("SOL", 20, 0, 80)}, MaxLoss: n(maxLoss), Reason: "no hedge"}
}

// dropPrices loses the marks and books of symbol, and waits until they are stale.
func (f *fixture) dropPrices(symbol string) {
	f.venue.setFaults(faults{book: errDown, snapshot: failSnapshot, drop: func(e bridle.Event) bool {
		switch event := e.(type) {
		case bridle.MarkEvent:
			return event.Symbol == symbol
		case bridle.BookEvent:
			return event.Symbol == symbol
		}
		return false
	}})
	f.wait(time.Minute)
}

func TestALegThatEndsWhileItsGroupOpensClosesTheOthers(t *testing.T) {
	for name, prices := range map[string]map[string]float64{
		"one leg":   {"ETH": 1989},
		"every leg": {"ETH": 1989, "SOL": 101},
	} {
		t.Run(name, func(t *testing.T) {
			runScenario(t, scenario{}, func(f *fixture) {
				var entryCount atomic.Int64
				f.venue.setFaults(faults{send: func(a bridle.Action, send sendFunc) ([]bridle.OrderState, error) {
					states, err := send(a)
					if a.Bracket && entryCount.Add(1) == 2 {
						for symbol, price := range prices {
							f.market.SetPrice(symbol, n(price))
						}
					}
					return states, err
				}})
				group := newPair(400)
				group.Orders[0].Stop, group.Orders[1].Stop = n(1990), n(100.9)
				_, _ = f.gate.PlaceGroup(f.ctx, group) // it may be reported as open if the stop's fill has not arrived
				f.requirePairClosed()
				f.Greater(f.gate.Status().LossBudget.InexactFloat64(), 450.0)
			})
		})
	}
}

func TestALegThatEndsClosesTheOthersWhileAPriceIsStale(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.placeGroup(newPair(100))
		f.dropPrices("ETH")
		f.setPrice("ETH", 1590)
		f.wait(protectionDeadline)
		f.Zero(f.venuePositionSize("ETH"))
		f.Zero(f.venuePositionSize("SOL"))
	})
}

func TestRepeatedUnhedgedGroupsStayWithinAStrategysDailyLimit(t *testing.T) {
	runScenario(t, scenario{fees: true}, func(f *fixture) {
		a, before := f.addStrategy("a", withDailyLimit(100)), f.venueEquity()
		for step := range 100 {
			_, _ = a.PlaceGroup(f.ctx, newUnhedgedGroup(10)) // most are refused
			_, _ = a.SetStop(f.ctx, "ETH", n(1500), "looser")
			_, _ = a.Place(f.ctx, reduceOnly(sell("ETH", 0.01, 2050, 0)))
			f.setPrice("ETH", 2000-4*float64(step))
			f.setPrice("SOL", 100-0.2*float64(step))
			f.wait(2 * time.Second)
		}
		f.requirePairClosed()
		f.InDelta(before-100, f.venueEquity(), 15)
	})
}

func TestAGroupsGainDoesNotRaiseTheNextDaysLimit(t *testing.T) {
	runScenario(t, scenario{start: midnight.Add(-time.Minute), modes: storeModes}, func(f *fixture) {
		a := f.addStrategy("a", withDailyLimit(100))
		f.NoError(errorOf(a.PlaceGroup(f.ctx, newUnhedgedGroup(20))))
		f.setPrice("ETH", 2500)
		f.wait(2 * time.Minute)
		f.crash(nil)
		f.addStrategy("a", withDailyLimit(100))
		before := f.venueEquity()
		for price := 2490.0; price > 2200; price -= 10 {
			f.setPrice("ETH", price)
			f.wait(2 * time.Second)
		}
		f.requirePairClosed()
		f.InDelta(before-105, f.venueEquity(), 10)
	})
}

func TestAGroupIsClosedByALeaderWithOtherSymbols(t *testing.T) {
	s := withPools(highSpendingCaps)
	s.paper.Pools, s.modes = []paper.Pool{{Token: pepe, Market: "BTC", Fee: n(0)}}, storeModes
	runScenario(t, s, func(f *fixture) {
		peerConfig := f.config
		f.config.Limits.Symbols, f.config.Swaps = []string{"BTC"}, nil
		f.restart(nil)
		f.wait(time.Minute)
		f.config = peerConfig
		peer := f.openPeer()
		group := newPair(100)
		group.Swaps = []bridle.Swap{newPurchase(500)}
		f.NoError(errorOf(peer.addStrategy("a", risk.StrategyConfig{}).PlaceGroup(f.ctx, group)))
		f.wait(protectionDeadline)
		f.Equal(1.0, f.venuePositionSize("ETH"))
		f.setPrice("ETH", 1890)
		f.wait(protectionDeadline)
		f.Zero(f.venuePositionSize("ETH"))
		f.Zero(f.venuePositionSize("SOL"))
		f.requireTokenBalance(0)
		f.wait(protectionDeadline)
		f.Empty(peer.gate.Status().Groups)
	})
}

func TestRefusedGroupsDoNotUseTheAccountsOrderRate(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		a, b := f.addTwoStrategies()
		expected := b.Status().OrdersRemaining
		group := newPair(50)
		group.Orders[1].Size = n(60)
		for range 100 {
			f.requireRefusal(bridle.PositionTooLarge, errorOf(a.PlaceGroup(f.ctx, group)))
		}
		f.Equal(expected, b.Status().OrdersRemaining)
		f.requireDecimal(500, f.gate.Status().LossBudget)
	})
}

func TestAGroupLeavesAnotherStrategysSizeAndTokens(t *testing.T) {
	runScenario(t, withPools(highSpendingCaps), func(f *fixture) {
		a, b := f.addTwoStrategies()
		b.fill(buy("ETH", 0.5, 2000, 1800))
		f.NoError(errorOf(b.Swap(f.ctx, newPurchase(200))))
		group := newPair(30)
		group.Swaps = []bridle.Swap{newPurchase(200)}
		f.NoError(errorOf(a.PlaceGroup(f.ctx, group)))
		f.setPrice("SOL", 102)
		f.wait(protectionDeadline)
		f.Empty(f.gate.Status().Groups)
		f.requirePosition("ETH", 0.5, "0.5@1800")
		f.requireTokenBalance(200)
	})
}

func TestAKilledStrategyCannotPlaceAGroup(t *testing.T) {
	runScenario(t, withPools(highSpendingCaps), func(f *fixture) {
		a, _ := f.addTwoStrategies()
		group := newPair(30)
		group.Swaps = []bridle.Swap{newPurchase(200)}
		f.NoError(errorOf(a.PlaceGroup(f.ctx, group)))
		f.NoError(f.gate.KillStrategy(f.ctx, "a", risk.Flatten, "a test"))
		f.requirePairClosed()
		f.requireTokenBalance(0)
		f.requireRefusal(bridle.KillSwitchActive, errorOf(a.PlaceGroup(f.ctx, group)))
	})
}

func TestAStrategysDecisionsAndRefusalsOmitAnothersPositions(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		a, b := f.addStrategy("a", risk.StrategyConfig{}), f.addStrategy("b", risk.StrategyConfig{})
		b.fill(buy("SOL", 20, 100, 80))
		refusal := a.requireRefused(bridle.LossBudgetExceeded, buy("ETH", 1, 2000, 1800))
		f.NotContains(refusal.Reason, "SOL")
		f.wait(time.Second)
		records, err := a.Decisions(f.ctx, 10)
		f.NoError(err)
		f.NotEmpty(records)
		for _, record := range records {
			encoded, err := json.Marshal(record)
			f.NoError(err)
			f.NotContains(string(encoded), "SOL")
		}
		f.NotEmpty(f.lastRecord(decisionlog.PlaceOrder).Context.PositionsUSD, "the owner's log has the account")
	})
}

func TestAPeerWhoseEventsLagDoesNotCloseANewGroup(t *testing.T) {
	runScenario(t, withPools(highSpendingCaps).inModes(liveModeOnly), func(f *fixture) {
		peer := f.openPeer()
		f.venue.setFaults(faults{drop: isAccountEvent})
		group := newPair(100)
		group.Swaps = []bridle.Swap{newPurchase(200)}
		peer.placeGroup(group)
		f.wait(5 * time.Second)
		f.venue.setFaults(faults{})
		f.wait(2 * time.Minute)
		f.requirePosition("ETH", 1, "1@1600")
		f.requirePosition("SOL", -20, "20@120")
		f.False(peer.gate.Status().Groups[0].Closing)
	})
}

func TestATokenLegIsReducedToMatchAndStaysOpen(t *testing.T) {
	runScenario(t, withPools(highSpendingCaps), func(f *fixture) {
		f.setTopOfBook("SOL", bridle.Sell, 100, 7)
		group := newPair(150)
		group.Swaps = []bridle.Swap{newPurchase(333)}
		f.requireDecimal(0.35, f.placeGroup(group).Fraction)
		f.wait(protectionDeadline)
		f.Equal(0.35, f.venuePositionSize("ETH"))
		f.False(f.gate.Status().Groups[0].Closing)
	})
}

func TestAGroupWithAnUnknownOutcomeIsClosed(t *testing.T) {
	for name, fault := range map[string]faults{
		"lost replies":      {send: loseReply, lookup: errDown},
		"lost requests":     {send: loseRequest},
		"rejected stops":    {send: rejectStops},
		"a lost swap reply": {swapReply: errDown, lookup: errDown},
	} {
		t.Run(name, func(t *testing.T) {
			runScenario(t, withPools(highSpendingCaps), func(f *fixture) {
				a, _ := f.addTwoStrategies()
				group := newPair(50)
				group.Swaps = []bridle.Swap{newPurchase(200)}
				f.venue.setFaults(fault)
				_, _ = a.PlaceGroup(f.ctx, group)
				f.wait(protectionDeadline)
				f.venue.setFaults(faults{})
				f.wait(2 * time.Minute)
				f.setPrice("ETH", 1940) // past MaxLoss, in case events resolved the legs and the group opened
				f.requirePairClosed()
				f.requireTokenBalance(0)
			})
		})
	}
}

func TestARemainderThatCannotBeClosedDoesNotHoldAGroupsBudget(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		a, b := f.addStrategy("a", risk.StrategyConfig{}), f.addStrategy("b", risk.StrategyConfig{})
		b.fill(buy("ETH", 0.5, 2000, 1990))
		f.NoError(errorOf(a.PlaceGroup(f.ctx, newPair(450))))
		a.place(asImmediate(reduceOnly(sell("ETH", 0.998, 0, 0))))
		f.wait(protectionDeadline)
		a.requireSize("SOL", 0)
		a.requireSize("ETH", 0.002) // $4 is under the venue's minimum
		f.Greater(f.gate.Status().LossBudget.InexactFloat64(), 480.0)
	})
}
