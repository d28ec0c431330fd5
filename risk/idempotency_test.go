package risk_test

import (
	"context"
	"testing"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/risk"
)

// Promise 7: at most once.

func TestAnEntryIsStoredBeforeItIsSentAndExpires(t *testing.T) {
	runScenario(t, scenario{modes: storeModes}, func(f *fixture) {
		f.venue.setFaults(faults{send: func(a bridle.Action, send sendFunc) ([]bridle.OrderState, error) {
			stored, err := risk.Inspect(f.ctx, f.store)
			f.NoError(err)
			f.Len(stored.Holds, 1)
			f.Equal("first", stored.Holds[0].ClientID)
			return send(a)
		}})
		f.place(withClientID("first", smallEntry))
		f.WithinDuration(noon.Add(10*time.Second), f.venue.sentActions()[0].Expires, 0)
	})
}

func TestALostReplyIsResolvedByLookup(t *testing.T) {
	runScenario(t, scenario{lossy: true}, func(f *fixture) {
		f.venue.setFaults(faults{send: loseReply, drop: isAccountEvent})
		f.requireDecimal(1, f.place(buy("ETH", 1, 0, 1900)).Filled)
		f.wait(protectionDeadline)
		f.Len(f.venue.sentActions(), 1)
		f.requirePosition("ETH", 1, "1@1900")
	})
}

func TestAnUnknownOutcomeStaysReservedUntilItIsKnown(t *testing.T) {
	order := withClientID("once", buy("ETH", 2, 2000, 1900))
	unknown := func(f *fixture) {
		f.t.Helper()
		result, err := f.gate.Place(f.ctx, order)
		f.ErrorIs(err, bridle.ErrOutcomeUnknown)
		f.NotErrorIs(err, bridle.ErrRefused)
		f.NotErrorIs(err, bridle.ErrRejected)
		f.Equal("once", result.Order.ClientID)
		f.Equal([]string{"once"}, f.gate.Status().Unsettled)
		f.Equal(1000.0, f.maxOrderNotional(bridle.Buy))
	}
	t.Run("it never arrived", func(t *testing.T) {
		runScenario(t, scenario{}, func(f *fixture) {
			f.venue.setFaults(faults{send: loseRequest})
			unknown(f)
			f.venue.setFaults(faults{})
			if f.wait(9 * time.Second); f.mode != memoryMode {
				f.crash(nil)
			}
			unknown(f)
			f.wait(4 * time.Second)
			_, err := f.gate.Resolve(f.ctx, "once")
			f.ErrorIs(err, bridle.ErrNotPlaced)
			f.Equal(5000.0, f.maxOrderNotional(bridle.Buy))
			f.Len(f.venue.sentActions(), 1)
			f.wait(protectionDeadline)
			f.Len(f.logRecords(decisionlog.Resolve), 1)
		})
	})
	t.Run("it arrived late", func(t *testing.T) {
		runScenario(t, scenario{}, func(f *fixture) {
			f.venue.setFaults(faults{send: loseRequest})
			unknown(f)
			f.venue.setFaults(faults{})
			f.wait(9 * time.Second)
			_, err := f.account.Send(f.ctx, f.venue.sentActions()[0])
			f.NoError(err)
			f.wait(3 * time.Second)
			f.Equal(bridle.Open, f.place(order).Status)
			f.Equal(1000.0, f.maxOrderNotional(bridle.Buy))
			f.Len(f.venue.sentActions(), 1)
		})
	})
	t.Run("the exchange cannot be asked", func(t *testing.T) {
		runScenario(t, scenario{}, func(f *fixture) {
			f.venue.setFaults(faults{send: loseRequest, lookup: errDown})
			unknown(f)
			f.wait(2 * time.Minute)
			unknown(f)
		})
	})
}

func TestACancelledCallKeepsTheReservation(t *testing.T) {
	runScenario(t, scenario{lossy: true}, func(f *fixture) {
		ctx, cancel := context.WithCancel(f.ctx)
		f.venue.setFaults(faults{drop: isAccountEvent, send: func(a bridle.Action, send sendFunc) ([]bridle.OrderState, error) {
			_, _ = send(a)
			cancel()
			return nil, ctx.Err()
		}})
		_, err := f.gate.Place(ctx, withClientID("slow", buy("ETH", 1, 0, 1900)))
		f.ErrorIs(err, bridle.ErrOutcomeUnknown)
		f.NotEmpty(f.lastRecord(decisionlog.PlaceOrder).Error)
		result, err := f.gate.Resolve(f.ctx, "slow")
		f.NoError(err)
		f.requireDecimal(1, result.Filled)

		_, err = f.gate.Place(ctx, smallEntry)
		f.ErrorIs(err, context.Canceled)
		f.NotErrorIs(err, bridle.ErrOutcomeUnknown)
		f.Len(f.venue.sentActions(), 1)
	})
}

func TestTheSameIDReturnsTheFirstOutcome(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		order := withClientID("a", withNotional(n(2000), buy("ETH", 0, 0, 1900)))
		first := f.place(order)
		again := func(f *fixture) {
			f.t.Helper()
			result := f.place(order)
			f.Equal(first.OrderID, result.OrderID)
			f.Equal(first.Filled.String(), result.Filled.String())
			f.Equal(first.AvgPrice.String(), result.AvgPrice.String())
		}
		again(f)
		f.setPrice("ETH", 1890) // its stop has fired, and would now be on the wrong side
		f.NoError(f.gate.Kill(f.ctx, risk.Pause, "a break"))
		again(f)
		if f.mode != memoryMode {
			f.wait(time.Second)
			f.crash(nil)
			again(f)
			again(f.openPeer())
		}
		f.Len(f.venue.sentActions(), 1)
		f.Len(f.logRecords(decisionlog.PlaceOrder), 1)
	})
}

func TestARepeatedExitIsNotSentAgainButARejectedOrderIs(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.enter(buy("ETH", 1, 2000, 1900))
		crossing := with(withClientID("maker", buy("SOL", 1, 101, 98)), func(o *bridle.Order) { o.TimeInForce = bridle.PostOnly })
		for range 2 {
			f.requireDecimal(0.4, f.place(withClientID("trim", sell("ETH", 0.4, 0, 0))).Filled)
			_, err := f.gate.Place(f.ctx, crossing)
			f.ErrorIs(err, bridle.WouldCross)
		}
		for range 2 {
			f.requireDecimal(0.6, f.place(withClientID("rest", sell("ETH", 0.6, 0, 0))).Filled)
		}
		f.Len(f.venue.sentActions(), 5)
	})
}

func TestAnIDLastsUntilADayAfterItsOrderEnds(t *testing.T) {
	runScenario(t, scenario{modes: steppedModes}, func(f *fixture) {
		order := withClientID("a", smallEntry)
		first := f.place(order)
		f.wait(48 * time.Hour)
		_, err := f.gate.Cancel(f.ctx, "", first.OrderID)
		f.NoError(err)
		if f.wait(24 * time.Hour); f.mode != memoryMode {
			f.restart(nil)
		}
		f.Equal(bridle.Canceled, f.place(order).Status)
		f.wait(26 * time.Hour)
		_, err = f.gate.Resolve(f.ctx, "a")
		f.ErrorIs(err, risk.ErrNoOrder)
		f.NotEqual(first.OrderID, f.place(order).OrderID)
	})
}

func TestTheSameIDWithOtherContentsIsInvalid(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		order := withClientID("a", smallEntry)
		f.place(order)
		for _, change := range []func(*bridle.Order){
			func(o *bridle.Order) { o.Symbol = "ETH" },
			func(o *bridle.Order) { o.Side, o.Stop = bridle.Sell, n(110) },
			func(o *bridle.Order) { o.Size = n(2) },
			func(o *bridle.Order) { o.Price = n(98.5) },
			func(o *bridle.Order) { o.Stop = n(97) },
			func(o *bridle.Order) { o.TakeProfit = n(120) },
			func(o *bridle.Order) { o.TimeInForce = bridle.PostOnly },
			func(o *bridle.Order) { o.Leverage = 2 },
		} {
			f.requireRefused(bridle.InvalidOrder, with(order, change))
		}
		f.place(with(order, func(o *bridle.Order) { o.Symbol, o.Reason = "sol", "in other words" }))
		f.Len(f.venue.sentActions(), 1)
	})
}

func TestARefusalDoesNotUseAnIDUp(t *testing.T) {
	runScenario(t, scenario{modes: storeModes}, func(f *fixture) {
		f.requireRefused(bridle.NoStopLoss, withClientID("a", buy("SOL", 2, 99, 0)))
		f.store.losingReplies.Store(true)
		_, err := f.gate.Place(f.ctx, withClientID("a", buy("SOL", 3, 99, 98)))
		f.requireRefusal(bridle.StoreUnavailable, err)
		f.store.losingReplies.Store(false)
		f.place(withClientID("a", smallEntry))
		f.wait(time.Second)
		f.restart(nil)
		f.Equal(bridle.Open, f.place(withClientID("a", smallEntry)).Status)
		f.requireRestingOrders("SOL", "1@99")
		f.requireDecimal(99, f.gate.Status().Spent)
	})
}

func TestOneIDTwiceInABatchIsOneOrder(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		results, err := f.gate.PlaceBatch(f.ctx, []bridle.Order{withClientID("a", smallEntry), withClientID("a", smallEntry)})
		f.requireRestingOrders("SOL", "1@99")
		f.NoError(err)
		f.Equal(results[0].OrderID, results[1].OrderID)
	})
}

func TestAPartialReductionOfUnknownOutcomeIsNotRetried(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.enter(buy("ETH", 1, 2000, 1900))
		f.venue.setFaults(faults{send: loseRequest})
		_, err := f.gate.Place(f.ctx, sell("ETH", 0.5, 0, 0))
		f.ErrorIs(err, bridle.ErrOutcomeUnknown)
		f.venue.setFaults(faults{})
		f.wait(time.Minute)
		f.requirePosition("ETH", 1, "1@1900")
		f.Len(f.venue.sentActions(), 2)
	})
}

func TestAnotherGateResolvesACrashedGatesReservations(t *testing.T) {
	runScenario(t, scenario{modes: storeModes}, func(f *fixture) {
		other := f.openPeer()
		f.venue.setFaults(faults{send: loseRequest, lookup: errDown})
		_, err := f.gate.Place(f.ctx, buy("ETH", 2, 2000, 1900))
		f.ErrorIs(err, bridle.ErrOutcomeUnknown)
		f.store.failing.Store(true)
		_ = f.gate.Close()
		other.Equal(1000.0, other.maxOrderNotional(bridle.Buy))
		other.wait(2 * protectionDeadline)
		other.Equal(5000.0, other.maxOrderNotional(bridle.Buy))
	})
}
