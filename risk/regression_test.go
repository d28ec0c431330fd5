package risk_test

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/paper"
	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/stoploss"
)

// Each test here is a way in which trading bots have lost money or got stuck.

func TestAStopBeyondLiquidationIsRefused(t *testing.T) {
	s := scenario{markets: paper.DefaultMarkets()}
	s.markets[2] = bridle.Market{Symbol: "SOL", SizeDecimals: 2, MaxLeverage: 40} // 1.25% maintenance
	runScenario(t, s, func(f *fixture) {
		refusal := f.requireRefused(bridle.LiquidationTooClose, withIsolatedLeverage(20, buy("SOL", 1, 100, 95)))
		f.Contains(refusal.Reason, "96.20")
		f.Contains(refusal.Reason, "95")
		f.requireRefused(bridle.LiquidationTooClose, withIsolatedLeverage(20, buy("SOL", 1, 100, 96.2)))
		f.place(withIsolatedLeverage(20, buy("SOL", 1, 100, 96.21)))
		f.requireRefused(bridle.LiquidationTooClose, buy("SOL", 1, 100, 95)) // the market keeps the 20× isolated setting
	})
}

func TestAStopsLimitIsMeasuredFromItsTrigger(t *testing.T) {
	runScenario(t, scenario{Config: risk.Config{StopSlippage: bridle.Percent(5)}}, func(f *fixture) {
		f.enter(buy("ETH", 1, 2000, 1800))
		f.requireDecimal(1710, f.openOrders("ETH", bridle.StopLoss)[0].Price)
		f.cancelStopsExternally("ETH")
		f.wait(protectionDeadline)
		f.requireDecimal(1710, f.openOrders("ETH", bridle.StopLoss)[0].Price)
		f.requireDecimal(1805, f.setStop("ETH", 1900).Order.Price)
	})
}

func TestAGapPastAStopsLimitIsClosedByTheGate(t *testing.T) {
	runScenario(t, scenario{Config: risk.Config{StopSlippage: bridle.Percent(5)}}, func(f *fixture) {
		f.requireDecimal(90.25, f.enter(buy("SOL", 10, 100, 95)).Stop.Price)
		f.setPrice("SOL", 85)
		f.wait(protectionDeadline)
		f.requirePosition("SOL", 0)
		f.True(f.lastRecord(decisionlog.ClosePosition).ByGate)
		f.Len(f.drainEvents(risk.CloseEvent), 1)
	})
}

func TestMovingOneTriggerLeavesTheOther(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.enter(with(buy("ETH", 1, 2000, 1900), func(o *bridle.Order) { o.TakeProfit = n(2200) }))
		f.enter(with(buy("SOL", 1, 100, 90), func(o *bridle.Order) { o.TakeProfit = n(120) }))
		f.setStop("ETH", 1950)
		_, err := f.gate.SetTakeProfit(f.ctx, "SOL", n(110), "nearer")
		f.NoError(err)
		f.wait(protectionDeadline)
		f.requirePosition("ETH", 1, "1@1950")
		f.Equal([]string{"1@2200"}, f.orderLevels("ETH", bridle.TakeProfit))
		f.requirePosition("SOL", 1, "1@90")
		f.Equal([]string{"1@110"}, f.orderLevels("SOL", bridle.TakeProfit))

		f.setPrice("ETH", 2200)
		f.setPrice("SOL", 90)
		f.wait(protectionDeadline)
		f.Empty(f.venueSnapshot().Positions)
		f.Empty(f.venueSnapshot().Orders)
	})
}

func TestTheOldStopFiresWhileItIsBeingMoved(t *testing.T) {
	for _, before := range []bool{true, false} {
		runScenario(t, scenario{}, func(f *fixture) {
			f.enter(buy("ETH", 1, 2000, 1900))
			f.venue.setFaults(faults{send: func(a bridle.Action, send sendFunc) ([]bridle.OrderState, error) {
				if before {
					f.market.SetPrice("ETH", n(1890))
				} else {
					defer f.market.SetPrice("ETH", n(1890))
				}
				return send(a)
			}})
			_, _ = f.gate.SetStop(f.ctx, "ETH", n(1850), "more room")
			f.venue.setFaults(faults{})
			f.wait(protectionDeadline)
			f.requirePosition("ETH", 0)
			f.setPrice("ETH", 1800)
			f.requirePosition("ETH", 0)
		})
	}
}

func TestATrailingStopMovesAboutAHundredTimesInTenThousandRises(t *testing.T) {
	runScenario(t, withRules(stoploss.Trailing{Distance: bridle.Percent(2)}).inModes([]mode{memoryMode}), func(f *fixture) {
		f.enter(buy("BTC", 0.01, 100_000, 0))
		price := n(100_000)
		for range 10_000 {
			price = price.Mul(n(1.00001)).Round(4)
			f.market.SetMark("BTC", price)
			f.market.Advance(100 * time.Millisecond)
		}
		f.InDelta(100, len(f.logRecords(decisionlog.SetStopLoss)), 5)
		f.InDelta(100, len(f.venue.sentActions()), 5)
		f.InEpsilon(price.InexactFloat64()*0.98, f.openOrders("BTC", bridle.StopLoss)[0].Trigger.InexactFloat64(), 0.0011)
		f.closeAt("BTC", 110_000)
		f.requirePosition("BTC", 0)
	})
}

func TestACloseNeedsNoFreeMargin(t *testing.T) {
	runScenario(t, scenario{paper: paper.Config{Balance: n(100)}}, func(f *fixture) {
		f.enter(withCrossLeverage(2, buy("SOL", 2, 100, 90)))
		f.setPrice("SOL", 95)
		f.requireRefused(bridle.InsufficientMargin, buy("SOL", 0.2, 95, 94))
		f.closeAt("SOL", 95)
		f.requirePosition("SOL", 0)
	})
}

func TestARemainderUnderTheMinimumIsClosedWhole(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.enter(buy("SOL", 1, 100, 90))
		f.place(sell("SOL", 0.94, 0, 0))
		f.closeAt("SOL", 100)
		f.requirePosition("SOL", 0)
		ticket := f.venue.sentActions()[2].Tickets[0]
		f.True(ticket.ReduceOnly)
		f.requireDecimal(0.06, ticket.Size)
	})
}

func TestMarginMustCoverTheFee(t *testing.T) {
	runScenario(t, scenario{fees: true, paper: paper.Config{Balance: n(100)}}, func(f *fixture) {
		order := withCrossLeverage(3, withNotional(n(300), buy("ETH", 0, 2000, 1990)))
		order.SizeUSD = f.requireRefused(bridle.InsufficientMargin, order).MaxSizeUSD
		f.requireDecimal(299.4, order.SizeUSD, "100 ÷ (1/3 + 0.045%) is 299.59, and a lot is $0.20")
		f.enter(order)
	})
}

func TestFeesAloneCannotPassTheDailyLimit(t *testing.T) {
	s := withLimits(risk.Limits{MaxDailyLoss: n(50), MaxOrdersPerMinute: 100})
	s.fees = true
	runScenario(t, s, func(f *fixture) {
		order := buy("ETH", 0.5, 2000, 1999.8)
		for range 55 {
			f.setTopOfBook("ETH", bridle.Buy, 2000, 1)
			f.place(order)
			f.closeAt("ETH", 2000)
		}
		f.requireRefused(bridle.LossBudgetExceeded, order)
		f.requireDecimal(49.5, f.gate.Status().Fees)
	})
}

func TestAFailedAccountReadChangesNothing(t *testing.T) {
	for name, fault := range map[string]func(*bridle.Snapshot) error{
		"an error":   failSnapshot,
		"no balance": func(s *bridle.Snapshot) error { s.Equity, s.Positions = decimal.Decimal{}, nil; return nil },
		"no mark":    func(s *bridle.Snapshot) error { s.Positions[0].Mark = decimal.Decimal{}; return nil },
	} {
		t.Run(name, func(t *testing.T) {
			runScenario(t, scenario{lossy: true}, func(f *fixture) {
				f.enter(buy("ETH", 1, 2000, 1900))
				f.venue.setFaults(faults{snapshot: fault})
				f.wait(protectionDeadline)
				f.requireAdmitted(smallEntry)
				f.wait(2 * protectionDeadline)
				f.requireRefused(bridle.StaleData, smallEntry)
				f.requireDecimal(10_000, f.gate.Status().Equity)
				f.Empty(f.gate.Status().Halts)
				f.requirePosition("ETH", 1, "1@1900")
				f.NotEmpty(f.drainEvents(risk.TroubleEvent))

				f.venue.setFaults(faults{})
				f.wait(3 * time.Second)
				f.place(smallEntry)
			})
		})
	}
}

func TestAGateThatCannotReadTheAccountDoesNotOpen(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.venue.setFaults(faults{snapshot: failSnapshot})
		gate, err := risk.Open(f.ctx, f.venue, f.config)
		f.ErrorIs(err, errDown)
		f.Nil(gate)
	})
}

func TestALostHistoryRefusesEntriesUntilMidnightButNotExits(t *testing.T) {
	runScenario(t, minuteBeforeMidnight, func(f *fixture) {
		f.enter(buy("ETH", 1, 2000, 1900))
		resting := f.place(smallEntry)
		f.restart(func() {
			f.wait(5 * time.Second)
			f.venue.setFaults(faults{historyStart: f.market.Now().Add(-time.Second)})
		})
		f.requireRefused(bridle.StaleData, smallEntry)
		f.requireExitsSucceed(resting.OrderID)
		f.wait(30 * time.Second)
		f.requireRefused(bridle.StaleData, smallEntry)
		f.restart(nil)
		f.requireRefused(bridle.StaleData, smallEntry)
		f.wait(2 * time.Minute)
		f.place(smallEntry)
	})
}

func TestALiquidationBetweenTwoReads(t *testing.T) {
	runScenario(t, scenario{lossy: true}, func(f *fixture) {
		f.enter(withIsolatedLeverage(10, buy("SOL", 10, 100, 95)))
		f.venue.setFaults(faults{drop: isAccountEvent})
		f.setPrice("SOL", 80)
		f.wait(protectionDeadline)
		f.Equal([]string{"liquidation 10"}, f.loggedFills())
		status := f.gate.Status()
		f.requireDecimal(-100, status.DayResult)
		f.Empty(status.Positions)
		f.Empty(status.Orders)
		f.requirePosition("SOL", 0)
	})
}

func TestAFillOfAnOrderThatWasReportedAsFailed(t *testing.T) {
	for _, failure := range []error{&bridle.Rejection{Message: "Internal error."}, fmt.Errorf("%w: timeout", bridle.ErrNotPlaced)} {
		runScenario(t, scenario{}, func(f *fixture) {
			f.venue.setFaults(faults{send: func(a bridle.Action, send sendFunc) ([]bridle.OrderState, error) {
				_, _ = send(bridle.Action{Tickets: a.Tickets[:1]})
				return nil, failure
			}, drop: isAccountEvent})
			_, err := f.gate.Place(f.ctx, buy("ETH", 1, 1990, 1900))
			f.ErrorIs(err, failure)
			f.venue.setFaults(faults{})
			f.setPrice("ETH", 1980)
			f.wait(protectionDeadline)
			f.requireDecimal(-10, f.gate.Status().DayResult)
			f.Equal([]string{"resting_order 1"}, f.loggedFills())
			f.requirePosition("ETH", 1, "1@1900")
		})
	}
}

func TestAnEntryIsNotSentIfItsLeverageCannotBeSet(t *testing.T) {
	for _, failure := range []error{&bridle.Rejection{Message: "No."}, errDown} {
		runScenario(t, scenario{}, func(f *fixture) {
			order := withClientID("a", withCrossLeverage(3, buy("ETH", 2.5, 2000, 1900)))
			f.venue.setFaults(faults{setLeverage: failure})
			_, err := f.gate.Place(f.ctx, order)
			f.ErrorContains(err, "leverage")
			f.NotErrorIs(err, bridle.ErrOutcomeUnknown)
			f.Empty(f.venue.sentActions())
			f.venue.setFaults(faults{})
			f.enter(order)
			f.Equal(3, f.venueSnapshot().Positions[0].Leverage.Multiple)
		})
	}
}

func TestALimitKeepsToTheDecimalsThatTheSizeLeaves(t *testing.T) {
	s := withLimits(risk.Limits{Symbols: []string{"MINOR"}})
	s.markets = append(paper.DefaultMarkets(), bridle.Market{Symbol: "MINOR", SizeDecimals: 1, MaxLeverage: 3})
	s.beforeOpen = func(f *fixture) { f.setPrice("MINOR", 0.0812) }
	runScenario(t, s, func(f *fixture) {
		f.requireDecimal(0.08123, f.requireAdmitted(buy("MINOR", 1000, 0.081236, 0.08)).Order.Price)
		f.requireDecimal(0.08124, f.requireAdmitted(sell("MINOR", 1000, 0.081236, 0.09)).Order.Price)
	})
}

func TestANumberThatIsNaNEmptyNegativeOrZeroIsInvalid(t *testing.T) {
	runScenario(t, scenario{fees: true}, func(f *fixture) {
		for _, bad := range []decimal.Decimal{n(math.NaN()), n(-1), n(0)} {
			f.requireRefused(bridle.InvalidOrder, with(smallEntry, func(o *bridle.Order) { o.Price = bad }))
			f.requireRefused(bridle.InvalidOrder, with(smallEntry, func(o *bridle.Order) { o.Size = bad }))
		}
		f.requireRefused(bridle.InvalidOrder, with(smallEntry, func(o *bridle.Order) { o.Size = decimal.Decimal{} }))
		f.requireDecimal(10_000, f.venueSnapshot().Equity)
	})
}
