package risk_test

import (
	"testing"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
)

func withTakeProfit(profit float64, o bridle.Order) bridle.Order {
	o.TakeProfit = n(profit)
	return o
}

// reducePosition sells size of ETH at 2000.
func (f *fixture) reducePosition(size float64) {
	f.t.Helper()
	f.enter(reduceOnly(sell("ETH", size, 2000, 0)))
}

func TestAStopLeftTooLargeDoesNotCloseTheNextEntry(t *testing.T) {
	for name, c := range map[string]struct {
		next  float64
		moved bool
	}{"smaller than the stop": {1.5, false}, "larger": {2.2, false}, "after a move": {1.5, true}} {
		t.Run(name, func(t *testing.T) {
			runScenario(t, scenario{}, func(f *fixture) {
				f.enter(buy("ETH", 2, 2000, 1980))
				if c.moved {
					f.setStop("ETH", 1980)
				}
				f.reducePosition(1.9)
				f.wait(protectionDeadline)
				f.requirePosition("ETH", 0.1, "2@1980") // it costs no request while it does no harm

				f.enter(buy("ETH", c.next, 2000, 1800))
				f.wait(2 * time.Second)
				own := n(c.next).String() + "@1800"
				f.requirePosition("ETH", n(c.next).Add(n(0.1)).InexactFloat64(), "0.1@1980", own)
				f.setPrice("ETH", 1975)
				f.wait(protectionDeadline)
				f.requirePosition("ETH", c.next, own)
			})
		})
	}
}

func TestAStopIsTrimmedOnceAmongSeveralGates(t *testing.T) {
	runScenario(t, scenario{modes: storeModes}, func(f *fixture) {
		other := f.openPeer()
		f.enter(buy("ETH", 2, 2000, 1980))
		f.reducePosition(1.9)
		f.wait(time.Second)
		other.enter(buy("ETH", 1.5, 2000, 1800))
		f.wait(protectionDeadline)
		f.requirePosition("ETH", 1.6, "0.1@1980", "1.5@1800")
		f.Len(f.logRecords(decisionlog.SetStopLoss), 1)
	})
}

func TestAStopStaysWhileItsSmallerOneCannotBePlaced(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.enter(buy("ETH", 2, 2000, 1980))
		f.reducePosition(1.9)
		f.venue.setFaults(faults{send: func(a bridle.Action, send sendFunc) ([]bridle.OrderState, error) {
			if a.Bracket {
				return send(a)
			}
			return rejectStops(a, send)
		}})
		f.enter(buy("ETH", 1.5, 2000, 1800))
		before := len(f.venue.sentActions())
		f.wait(time.Minute)
		f.requirePosition("ETH", 1.6, "2@1980", "1.5@1800")
		f.LessOrEqual(len(f.venue.sentActions())-before, 3)
	})
}

func TestATakeProfitLeftTooLargeDoesNotCloseTheNextEntry(t *testing.T) {
	for name, next := range map[string]bridle.Order{"with its own": withTakeProfit(2300, buy("ETH", 1.5, 2000, 1900)), "with none": buy("ETH", 1.5, 2000, 1900)} {
		t.Run(name, func(t *testing.T) {
			runScenario(t, scenario{}, func(f *fixture) {
				f.enter(withTakeProfit(2020, buy("ETH", 2, 2000, 1900)))
				f.reducePosition(1.9)
				f.wait(time.Second)
				f.enter(next)
				f.wait(2 * time.Second)
				f.setPrice("ETH", 2025)
				f.wait(protectionDeadline)
				f.requireDecimal(1.5, f.gate.Position("ETH").Size)
				f.requireDecimal(0, f.gate.Status().Positions[0].Uncovered)
			})
		})
	}
}

func TestAGuessedLevelLoosensNoStop(t *testing.T) {
	runScenario(t, scenario{modes: []mode{memoryMode}}, func(f *fixture) {
		f.enterPartially(0.5, buy("ETH", 1, 2000, 1990))
		f.enter(buy("ETH", 1, 2000, 1900))
		f.requirePosition("ETH", 1.5, "0.5@1990", "1@1900")
		f.restart(nil) // with no store, nothing tells which entry the first stop was for
		f.reducePosition(0.1)
		f.wait(time.Minute)
		f.requirePosition("ETH", 1.4, "0.5@1990", "1@1900")
	})
}

func TestAnExitTakesAnEntrysStopAndTakeProfitTogether(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.enter(withTakeProfit(2020, buy("ETH", 1, 2000, 1980)))
		f.enter(withTakeProfit(2300, buy("ETH", 1, 2000, 1800)))
		f.reducePosition(1)
		f.wait(protectionDeadline)
		f.requirePosition("ETH", 1, "1@1980") // the first entry is what is left
		f.Equal([]string{"1@2020"}, f.orderLevels("ETH", bridle.TakeProfit))
	})
}

func TestATrimmedTakeProfitGoesWhenItsEntryIsStoppedOut(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.enter(withTakeProfit(2020, buy("ETH", 2, 2000, 1980)))
		f.reducePosition(1)
		f.wait(protectionDeadline)
		f.enter(buy("ETH", 1, 2000, 1800))
		f.wait(protectionDeadline)
		f.setPrice("ETH", 1975)
		f.wait(protectionDeadline)
		f.setPrice("ETH", 2025)
		f.wait(protectionDeadline)
		f.requirePosition("ETH", 1, "1@1800")
	})
}

func TestAStopIsTrimmedBeforeARestingEntryCanFill(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.enter(buy("ETH", 2, 2000, 1980))
		f.reducePosition(1.9)
		f.place(buy("ETH", 1.5, 1990, 1800))
		f.wait(protectionDeadline)
		f.restart(func() { f.setPrice("ETH", 1985); f.setPrice("ETH", 1975) })
		f.wait(protectionDeadline)
		f.requirePosition("ETH", 1.5, "1.5@1800")
	})
}

func TestATrimmedTakeProfitClosesItsOwnEntry(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.enter(withTakeProfit(2020, buy("ETH", 2, 2000, 1900)))
		f.reducePosition(1)
		f.wait(protectionDeadline)
		f.enter(buy("ETH", 1, 2000, 1800))
		f.wait(protectionDeadline)
		f.setPrice("ETH", 2025)
		f.wait(protectionDeadline)
		f.requirePosition("ETH", 1, "1@1800")
	})
}

func TestATakeProfitThatWasSetStaysWithWhatItWasSetOn(t *testing.T) {
	runScenario(t, scenario{modes: storeModes}, func(f *fixture) {
		other := f.openPeer()
		f.enter(withTakeProfit(2300, buy("ETH", 1, 2000, 1980)))
		other.setTakeProfit(2100)
		f.wait(time.Second)
		f.enter(buy("ETH", 1, 2000, 1800))
		f.restart(nil)
		f.wait(time.Minute)
		f.Equal([]string{"1@2100"}, f.orderLevels("ETH", bridle.TakeProfit))

		f.NoError(other.gate.Close())
		f.restart(func() { f.setPrice("ETH", 1975) })
		f.wait(protectionDeadline)
		f.requirePosition("ETH", 1, "1@1800")
		f.Empty(f.orderLevels("ETH", bridle.TakeProfit))
	})
}

func TestATakeProfitOnAnExternalPositionStays(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.tradeExternally("ETH", 1, 2000)
		f.setTakeProfit(2100)
		f.setStop("ETH", 1950)
		f.enter(buy("ETH", 1, 2000, 1900))
		f.wait(time.Minute)
		f.restart(nil)
		f.wait(time.Minute)
		f.Equal([]string{"1@2100"}, f.orderLevels("ETH", bridle.TakeProfit))
	})
}

func TestAFlipsStopDoesNotCloseTheNextEntry(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.enter(buy("ETH", 0.5, 2000, 1900))
		f.enter(sell("ETH", 1, 2000, 2020))
		f.enter(sell("ETH", 0.5, 2000, 2200))
		f.wait(protectionDeadline)
		f.setPrice("ETH", 2025)
		f.wait(protectionDeadline)
		f.requirePosition("ETH", -0.5, "0.5@2200")
	})
}

func TestARepairThatReplacesAnotherCancelsIt(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.enter(buy("ETH", 0.3, 2000, 1900))
		for _, size := range []float64{0.4, 0.2} {
			f.enterPartially(size, buy("ETH", 1, 2000, 1980))
			f.wait(protectionDeadline)
		}
		f.requirePosition("ETH", 0.9, "0.6@1980", "0.3@1900")
	})
}

func TestATrimDoesNotLoosenAnotherGatesTighterRepair(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.enter(buy("ETH", 2, 2000, 1900))
		f.setStop("ETH", 1920)
		f.cancelStopsExternally("ETH")
		f.wait(protectionDeadline)
		repair := f.openOrders("ETH", bridle.StopLoss)[0].Ticket
		repair.Ref[6]++ // as from a gate whose rule has gone further
		repair.Trigger = n(1950)
		f.sendExternalTicket(repair)
		f.wait(time.Minute)
		f.reducePosition(0.5)
		f.wait(time.Minute)
		f.requirePosition("ETH", 1.5, "2@1950")
	})
}
