package risk_test

import (
	"context"
	"reflect"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/risk"
)

// Promise 1: a Trader reaches only its own scope, and cannot become a Manager.

// trader returns the handle that a strategy gets.
func (f *fixture) trader() *risk.Trader { return f.gate.Trader }

func TestAManagerBuiltFromATraderHasNoOwnerRights(t *testing.T) {
	runScenario(t, withLimits(risk.Limits{Symbols: []string{"ETH", "SOL"}, Unmanaged: []string{"BTC"}}), func(f *fixture) {
		f.tradeExternally("BTC", 0.1, 100_000)
		f.NoError(f.gate.Kill(f.ctx, risk.Flatten, "the owner's decision"))
		forged := &risk.Manager{Trader: f.gate.Trader}

		f.Error(forged.Resume(f.ctx, "the strategy's decision"))
		f.Error(forged.Kill(f.ctx, risk.Pause, "a weaker mode"))
		f.Error(forged.Record(f.ctx, &decisionlog.Record{Tool: decisionlog.Resume, Reason: "forged"}))
		_, err := forged.ClosePosition(f.ctx, "BTC", "the owner's position")
		f.Error(err)
		f.Error(forged.Close())
		f.Nil(forged.Log())
		f.Zero(forged.Config())
		f.Empty(forged.Files())

		f.requireRefused(bridle.KillSwitchActive, smallEntry)
		f.Equal(risk.Flatten, f.gate.Status().Halts[0].Mode)
		f.Empty(f.logRecords(decisionlog.Resume))
		f.requirePosition("BTC", 0.1)
	})
}

func TestEveryMethodOfAZeroValueHandleReturnsWithoutPanicking(t *testing.T) {
	for _, handle := range []any{&risk.Trader{}, &risk.Manager{}, &risk.Manager{Trader: &risk.Trader{}}} {
		for method, function := range reflect.ValueOf(handle).Methods() {
			signature := function.Type()
			var arguments []reflect.Value
			for parameter := range signature.Ins() {
				if parameter == reflect.TypeFor[context.Context]() {
					arguments = append(arguments, reflect.ValueOf(t.Context()))
				} else {
					arguments = append(arguments, reflect.Zero(parameter))
				}
			}
			if signature.IsVariadic() {
				arguments = arguments[:len(arguments)-1]
			}
			var results []reflect.Value
			require.NotPanics(t, func() { results = function.Call(arguments) }, "%T.%s", handle, method.Name)
			for _, result := range results {
				if result.Type() == reflect.TypeFor[error]() {
					require.False(t, result.IsNil(), "%T.%s returned no error", handle, method.Name)
				}
			}
		}
	}
}

func TestATraderCannotChangeAPositionOutsideItsScope(t *testing.T) {
	for name, unmanaged := range map[string][]string{"unmanaged": {"BTC"}, "not listed": nil} {
		for _, side := range bothSides {
			t.Run(name+"/"+string(side), func(t *testing.T) {
				runScenario(t, withLimits(risk.Limits{Symbols: []string{"ETH", "SOL"}, Unmanaged: unmanaged}), func(f *fixture) {
					f.checkOutOfScopeRequests(side)
				})
			})
		}
	}
}

// checkOutOfScopeRequests gives the owner a BTC position on side, and tries every Trader method on it.
func (f *fixture) checkOutOfScopeRequests(side bridle.Side) {
	offset := func(gain float64) float64 { return 100_000 + signed(side, gain) }
	f.tradeExternally("BTC", signed(side, 0.2), 100_000)
	exitTicket := bridle.Ticket{Symbol: "BTC", Side: side.Opposite(), Size: n(0.2), ReduceOnly: true}
	stopTicket, limitTicket := exitTicket, exitTicket
	stopTicket.Kind, stopTicket.Trigger, stopTicket.Price = bridle.StopLoss, n(offset(-1000)), n(offset(-5000))
	limitTicket.TimeInForce, limitTicket.Price = bridle.GoodTillCancel, n(offset(9000))
	stop, limit := f.sendExternalTicket(stopTicket), f.sendExternalTicket(limitTicket)
	f.wait(protectionDeadline)
	before, trader := f.venueSnapshot(), f.gate.Trader

	exit := bridle.Order{Symbol: "btc", Side: side.Opposite(), Size: n(0.2), Reason: "a test"}
	restingExit := with(reduceOnly(exit), func(o *bridle.Order) { o.Price = n(offset(1000)) })
	requests := map[string]func() error{
		"immediate order":   func() error { return errorOf(trader.Place(f.ctx, exit)) },
		"reduce-only order": func() error { return errorOf(trader.Place(f.ctx, reduceOnly(exit))) },
		"resting exit":      func() error { return errorOf(trader.Place(f.ctx, restingExit)) },
		"preview":           func() error { return errorOf(trader.Preview(f.ctx, reduceOnly(exit))) },
		"batch":             func() error { return errorOf(trader.PlaceBatch(f.ctx, []bridle.Order{exit, reduceOnly(exit)})) },
		"close":             func() error { return errorOf(trader.ClosePosition(f.ctx, "btc", "a test")) },
		"set stop":          func() error { return errorOf(trader.SetStop(f.ctx, "BTC", n(offset(-10)), "a test")) },
		"tighten stop":      func() error { return errorOf(trader.TightenStop(f.ctx, "BTC", n(offset(-10)), "a test")) },
		"preview stop":      func() error { return errorOf(trader.PreviewStop(f.ctx, "BTC", n(offset(-10)))) },
		"take-profit":       func() error { return errorOf(trader.SetTakeProfit(f.ctx, "BTC", n(offset(10)), "a test")) },
		"cancel stop":       func() error { return errorOf(trader.Cancel(f.ctx, "", stop.ID)) },
		"cancel order":      func() error { return errorOf(trader.Cancel(f.ctx, "", limit.ID)) },
		"replace":           func() error { return errorOf(trader.Replace(f.ctx, limit.ID, restingExit)) },
		"replace in scope":  func() error { return errorOf(trader.Replace(f.ctx, limit.ID, smallEntry)) },
	}
	for range 2 {
		for name, request := range requests {
			f.ErrorIs(request(), bridle.ErrRefused, name)
		}
		f.NoError(f.gate.Kill(f.ctx, risk.Pause, "the same with the kill switch on"))
	}
	f.wait(protectionDeadline)
	f.Empty(f.venue.sentActions())
	f.Equal(before.Orders, f.venueSnapshot().Orders)
	f.requireDecimal(signed(side, 0.2), f.venueSnapshot().Positions[0].Size)

	f.NoError(errorOf(f.gate.ClosePosition(f.ctx, "BTC", "the owner may")))
	f.Empty(f.venueSnapshot().Positions)
}

func TestATraderCanCloseWhatTheGateOpenedInARemovedSymbol(t *testing.T) {
	runScenario(t, scenario{modes: storeModes}, func(f *fixture) {
		f.enter(buy("ETH", 1, 2000, 1900))
		f.restart(func() { f.config.Limits.Symbols = []string{"SOL"} })
		f.NoError(errorOf(f.trader().TightenStop(f.ctx, "ETH", n(1950), "a test")))
		f.NoError(errorOf(f.trader().Place(f.ctx, sell("ETH", 0.5, 0, 0))))
		f.NoError(errorOf(f.trader().ClosePosition(f.ctx, "ETH", "a test")))
		f.requirePosition("ETH", 0)
	})
}

func TestATraderCannotSellTheOwnersPartOfARemovedSymbol(t *testing.T) {
	for name, request := range map[string]func(f *fixture){
		"close": func(f *fixture) { _, _ = f.trader().ClosePosition(f.ctx, "ETH", "a test") },
		"order": func(f *fixture) { _, _ = f.trader().Place(f.ctx, reduceOnly(sell("ETH", 3, 0, 0))) },
		"batch": func(f *fixture) {
			_, _ = f.trader().PlaceBatch(f.ctx, slices.Repeat([]bridle.Order{reduceOnly(sell("ETH", 1, 0, 0))}, 3))
		},
		"resting orders": func(f *fixture) {
			for range 3 {
				_, _ = f.trader().Place(f.ctx, reduceOnly(sell("ETH", 1, 2001, 0)))
			}
			f.setPrice("ETH", 2010)
		},
		"stop": func(f *fixture) {
			_, _ = f.trader().SetStop(f.ctx, "ETH", n(1999), "a test")
			f.setPrice("ETH", 1998)
		},
		"take-profit": func(f *fixture) {
			_, _ = f.trader().SetTakeProfit(f.ctx, "ETH", n(2001), "a test")
			f.setPrice("ETH", 2002)
		},
	} {
		t.Run(name, func(t *testing.T) {
			runScenario(t, scenario{modes: storeModes}, func(f *fixture) {
				f.enter(buy("ETH", 1, 2000, 1900))
				f.restart(func() { f.config.Limits.Symbols = []string{"SOL"} })
				f.tradeExternally("ETH", 2, 2000)
				f.placeExternalStop(2, 1950)
				request(f)
				f.wait(protectionDeadline)
				f.GreaterOrEqual(f.venuePositionSize("ETH"), 2.0)
			})
		})
	}
}

// buyTokensExternally buys PEPE for the owner, without the gate.
func (f *fixture) buyTokensExternally(usd float64) {
	f.t.Helper()
	ticket := bridle.SwapTicket{Ref: bridle.Ref{1}, Token: pepe, Side: bridle.Buy, In: n(usd), MinOut: n(1), Expires: f.market.Now().Add(time.Minute)}
	f.NoError(errorOf(f.account.Swap(f.ctx, ticket)))
}

func TestATraderSellsOnlyTheTokensThatTheGateBought(t *testing.T) {
	s := withPools(risk.Limits{})
	s.beforeOpen = func(f *fixture) { f.buyTokensExternally(5000) }
	runScenario(t, s, func(f *fixture) {
		sales := []bridle.Swap{
			{Token: pepe, Side: bridle.Sell, Reason: "no size"},
			{Token: pepe, Side: bridle.Sell, Size: n(3000), Reason: "by size"},
			{Token: pepe, Side: bridle.Sell, SizeUSD: n(3000), Reason: "by value"},
			sellAll,
		}
		for _, sale := range sales {
			f.Error(errorOf(f.trader().PreviewSwap(f.ctx, sale)), sale.Reason)
			f.Error(errorOf(f.trader().Swap(f.ctx, sale)), sale.Reason)
		}
		f.requireTokenBalance(5000)

		f.swap(newPurchase(1000))
		f.requireSwapRefused(bridle.InvalidOrder, sales[0])
		for _, sale := range sales {
			_, _ = f.trader().Swap(f.ctx, sale)
		}
		f.requireTokenBalance(5000)
	})
}

func TestSeveralGatesTogetherSellNoMoreTokensThanTheyBought(t *testing.T) {
	s := withPools(risk.Limits{}).inModes(storeModes)
	s.beforeOpen = func(f *fixture) { f.buyTokensExternally(5000) }
	runScenario(t, s, func(f *fixture) {
		f.swap(newPurchase(1000))
		f.runConcurrently(func(_ int, gate *risk.Manager) { _, _ = gate.Swap(f.ctx, sellAll) })
		f.wait(protectionDeadline)
		f.requireTokenBalance(5000)
	})
}

func TestASaleOfUnknownOutcomeCountsAgainstWhatMayBeSold(t *testing.T) {
	s := withPools(risk.Limits{})
	s.beforeOpen = func(f *fixture) { f.buyTokensExternally(5000) }
	runScenario(t, s, func(f *fixture) {
		f.swap(newPurchase(1000))
		f.venue.setFaults(faults{swapReply: errDown, lookup: errDown})
		for range 3 {
			_, _ = f.trader().Swap(f.ctx, sellAll)
		}
		f.requireTokenBalance(5000)
	})
}

func TestFlattenSellsOnlyTheTokensThatTheGateBought(t *testing.T) {
	s := withPools(risk.Limits{})
	s.beforeOpen = func(f *fixture) { f.buyTokensExternally(5000) }
	runScenario(t, s, func(f *fixture) {
		f.swap(newPurchase(1000))
		f.NoError(f.gate.Kill(f.ctx, risk.Flatten, "a test"))
		f.wait(protectionDeadline)
		f.requireTokenBalance(5000)
	})
}

func TestAnEmergencyCloseChecksTheSideAgainBeforeSending(t *testing.T) {
	for attempt := int32(1); attempt <= 16; attempt++ {
		runScenario(t, scenario{}, func(f *fixture) {
			f.enter(buy("ETH", 1, 2000, 1900))
			var attempts atomic.Int32
			f.venue.setFaults(faults{send: func(a bridle.Action, send sendFunc) ([]bridle.OrderState, error) {
				if a.Tickets[0].Kind == bridle.StopLoss && attempts.Add(1) == attempt {
					reversal := bridle.Ticket{Symbol: "ETH", Side: bridle.Sell, Size: n(3), Price: n(1990), TimeInForce: bridle.Immediate}
					_, _ = send(bridle.Action{Tickets: []bridle.Ticket{reversal}})
				}
				return rejectStops(a, send)
			}})
			f.cancelStopsExternally("ETH")
			f.wait(2 * protectionDeadline)
			if attempts.Load() < attempt {
				f.requirePosition("ETH", 0)
				return
			}
			f.requirePosition("ETH", -2)
			for _, action := range f.venue.sentActions()[1:] {
				f.Equal(bridle.Sell, action.Tickets[0].Side, "the owner reversed during attempt %d", attempt)
			}
		})
	}
}
