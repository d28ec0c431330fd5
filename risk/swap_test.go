package risk_test

import (
	"cmp"
	"context"
	"errors"
	"testing"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/paper"
	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/stoploss"
)

var pepe = bridle.Token{Symbol: "PEPE", Chain: "ethereum", Address: "0x01"}

// newPool is deep, and charges nothing.
func newPool(price float64) paper.Pool {
	return paper.Pool{Token: pepe, Tokens: n(1e9), USD: n(1e9 * price), Fee: n(0)}
}

// withPools has PEPE at $1, and allows $2,000 a swap and $2,500 a day unless l says otherwise.
func withPools(l risk.Limits) scenario {
	l.MaxTransaction, l.MaxDailySpend = cmp.Or(l.MaxTransaction, n(2000)), cmp.Or(l.MaxDailySpend, n(2500))
	s := withLimits(l)
	s.paper.Pools = []paper.Pool{newPool(1)}
	return s
}

func newPurchase(usd float64) bridle.Swap {
	return bridle.Swap{Token: bridle.Token{Symbol: "pepe"}, Side: bridle.Buy, SizeUSD: n(usd), Reason: "a test"}
}

var sellAll = bridle.Swap{Token: bridle.Token{Symbol: "PEPE"}, Side: bridle.Sell, All: true, Reason: "a test"}

func spendNothing(context.Context) error { return nil }

func (f *fixture) swap(s bridle.Swap) risk.SwapResult {
	f.t.Helper()
	result, err := f.gate.Swap(f.ctx, s)
	f.NoError(err)
	return result
}

func (f *fixture) requireSwapRefused(code bridle.Code, s bridle.Swap) bridle.Refusal {
	f.t.Helper()
	_, err := f.gate.PreviewSwap(f.ctx, s)
	f.requireRefusal(code, err)
	_, err = f.gate.Swap(f.ctx, s)
	f.Equal(code, f.lastRecord(decisionlog.Swap).Risk.Code)
	return f.requireRefusal(code, err)
}

// requireTokenBalance checks the venue's balance of PEPE, to the nearest token.
func (f *fixture) requireTokenBalance(tokens float64) {
	f.t.Helper()
	holdings, err := f.account.Holdings(f.ctx)
	f.NoError(err)
	var size decimal.Decimal
	for _, h := range holdings {
		if h.Token == pepe {
			size = h.Size
		}
	}
	f.requireDecimal(tokens, size.Round(0))
}

func TestSwapsAreBoundedByTheSpendingCaps(t *testing.T) {
	runScenario(t, withPools(risk.Limits{}), func(f *fixture) {
		f.True(f.gate.CanSwap())
		f.requireDecimal(2000, f.requireSwapRefused(bridle.TransactionTooLarge, newPurchase(2000.01)).MaxSizeUSD)
		preview, err := f.gate.PreviewSwap(f.ctx, newPurchase(2000))
		f.NoError(err)
		f.requireTokenBalance(0)
		result := f.swap(newPurchase(2000))
		f.Equal(pepe, result.Quote.Token)
		f.Equal(preview.Quote.Out.String(), result.Fill.Out.String())
		f.requireDecimal(1900, result.MinOut.Round(0), "no swap is a true market order")
		f.Equal(decisionlog.Filled, f.lastRecord(decisionlog.Swap).Outcome.Kind)

		f.place(smallEntry) // entries draw on the same $2,500
		f.requireDecimal(401, f.requireSwapRefused(bridle.DailySpendExceeded, newPurchase(401.01)).MaxSizeUSD)
		f.swap(newPurchase(401))
		f.swap(sellAll)
		f.requireTokenBalance(0)
		if f.mode != memoryMode {
			f.crash(nil)
		}
		f.requireSwapRefused(bridle.DailySpendExceeded, newPurchase(10))
	})
}

func TestHaltsBlockPurchasesButNotSales(t *testing.T) {
	runScenario(t, withPools(risk.Limits{MaxTransaction: n(5000), MaxDailySpend: n(9000), KeepPositionsOnHalt: true}), func(f *fixture) {
		f.swap(newPurchase(2000))
		f.NoError(f.account.SetPool(newPool(0.5)))
		f.wait(time.Minute)
		f.requireSwapRefused(bridle.HaltedDailyLoss, newPurchase(10))
		f.NoError(f.gate.Kill(f.ctx, risk.Pause, "a break"))
		f.requireSwapRefused(bridle.KillSwitchActive, newPurchase(10))
		if f.mode != memoryMode {
			f.store.failing.Store(true)
		}
		f.swap(bridle.Swap{Token: pepe, Side: bridle.Sell, SizeUSD: n(250), Reason: "by value"})
		f.requireTokenBalance(1500)
		f.swap(bridle.Swap{Token: bridle.Token{Address: "0x01"}, Side: bridle.Sell, Size: n(500), Reason: "by size"})
		f.requireTokenBalance(1000)
		f.swap(sellAll)
		f.requireTokenBalance(0)
		f.requireDecimal(-1000, f.gate.Status().DayResult.Round(0))
		_, err := f.gate.Swap(f.ctx, sellAll)
		f.ErrorIs(err, risk.ErrNoPosition)
	})
}

func TestASwapIsMadeAtMostOnce(t *testing.T) {
	runScenario(t, withPools(risk.Limits{}), func(f *fixture) {
		order := newPurchase(1000)
		order.ClientID = "s"
		f.venue.setFaults(faults{swapReply: errDown, lookup: errDown})
		for range 2 {
			_, err := f.gate.Swap(f.ctx, order)
			f.ErrorIs(err, bridle.ErrOutcomeUnknown)
			f.requireDecimal(1000, f.gate.Status().Spent)
			if f.mode != memoryMode {
				f.crash(nil)
			}
		}
		f.venue.setFaults(faults{})
		f.requireDecimal(1000, f.swap(order).Fill.In)
		f.requireTokenBalance(1000)
		order.SizeUSD = n(999)
		f.requireSwapRefused(bridle.InvalidOrder, order)
		f.requireRefused(bridle.InvalidOrder, withClientID("s", smallEntry))

		f.venue.setFaults(faults{swapReply: errDown, lookup: errDown})
		_, err := f.gate.Swap(f.ctx, bridle.Swap{Token: pepe, Side: bridle.Sell, Size: n(300), Reason: "trim"})
		f.ErrorIs(err, bridle.ErrOutcomeUnknown)
		f.venue.setFaults(faults{})
		f.wait(time.Minute)
		f.requireTokenBalance(700)
	})
}

func TestChecksSeeHoldingsAndCanBoundASwap(t *testing.T) {
	var seen bridle.Account
	s := withPools(risk.Limits{})
	s.Checks = []bridle.Check{bridle.CheckFunc(func(p *bridle.Proposal) error {
		if seen = p.Account; p.Order.Reason == "greedy" {
			p.BoundOutput(p.Quote.Out.Add(n(1)))
		}
		return nil
	})}
	runScenario(t, s, func(f *fixture) {
		f.swap(newPurchase(1000))
		greedy := newPurchase(500)
		greedy.Reason = "greedy"
		_, err := f.gate.Swap(f.ctx, greedy)
		f.ErrorIs(err, bridle.ErrRejected)
		f.requireDecimal(1000, seen.TotalExposure.Round(0))
		f.requireDecimal(1000, seen.SpotValue.Round(0))
		f.requireDecimal(1000, f.gate.Status().Spent, "a rejected swap is released")
	})
}

func TestExitRulesWatchWhatWasBought(t *testing.T) {
	s := withPools(risk.Limits{})
	s.ExitRules = []bridle.ExitRule{stoploss.Trailing{Distance: bridle.Percent(10)}}
	runScenario(t, s, func(f *fixture) {
		move := func(price float64) {
			f.NoError(f.account.SetPool(newPool(price)))
			f.wait(protectionDeadline)
		}
		f.swap(newPurchase(1000))
		if move(2); f.mode != memoryMode {
			f.crash(nil)
		}
		move(1.81)
		f.requireTokenBalance(1000)
		move(1.79)
		f.requireTokenBalance(0)
		f.True(f.lastRecord(decisionlog.Swap).ByGate)
		f.Len(f.drainEvents(risk.CloseEvent), 1)
	})
}

func TestSpend(t *testing.T) {
	runScenario(t, withLimits(risk.Limits{MaxTransaction: n(100), MaxDailySpend: n(250)}), func(f *fixture) {
		never := func(context.Context) error { f.Fail("it ran"); return nil }
		f.requireRefusal(bridle.TransactionTooLarge, f.gate.Spend(f.ctx, n(100.01), "data", never))
		f.NoError(f.gate.Spend(f.ctx, n(100), "data", func(context.Context) error {
			f.requireDecimal(100, f.gate.Status().Spent, "reserved first")
			return nil
		}))
		f.ErrorIs(f.gate.Spend(f.ctx, n(100), "data", func(context.Context) error { return bridle.ErrNotPlaced }), bridle.ErrNotPlaced)
		f.ErrorIs(f.gate.Spend(f.ctx, n(50), "data", func(context.Context) error { return errDown }), errDown)
		f.ErrorContains(f.gate.Spend(f.ctx, n(50), "data", func(context.Context) error { panic(errors.New("oops")) }), "oops")
		f.requireDecimal(200, f.gate.Status().Spent, "what may have been spent counts")
		f.NoError(f.gate.PreviewSpend(f.ctx, n(50)))
		f.requireRefusal(bridle.DailySpendExceeded, f.gate.PreviewSpend(f.ctx, n(50.01)))

		f.NoError(f.gate.Kill(f.ctx, risk.Pause, "a break"))
		f.requireRefusal(bridle.KillSwitchActive, f.gate.PreviewSpend(f.ctx, n(0)))
		f.requireRefusal(bridle.KillSwitchActive, f.gate.Spend(f.ctx, n(1), "data", never))
		f.Error(f.gate.Spend(f.ctx, n(1), "data", nil))
		f.wait(time.Minute)
		f.Len(f.logRecords(decisionlog.Spend), 6)
		f.Empty(f.logRecords(decisionlog.Resolve))
	})
}

func TestAPurchaseNeedsAValidQuote(t *testing.T) {
	runScenario(t, withPools(risk.Limits{}), func(f *fixture) {
		for _, fault := range []func(*bridle.Quote) error{
			func(*bridle.Quote) error { return errDown },
			func(q *bridle.Quote) error { q.Out = n(0); return nil },
			func(q *bridle.Quote) error { q.Price = hugeAmount; return nil },
			func(q *bridle.Quote) error { q.In = n(101); return nil },
		} {
			f.venue.setFaults(faults{quote: fault})
			_, err := f.gate.Swap(f.ctx, newPurchase(100))
			f.ErrorIs(err, bridle.ErrNotPlaced)
		}
		f.venue.setFaults(faults{quote: func(q *bridle.Quote) error { q.Time = noon.Add(-21 * time.Second); return nil }})
		f.requireSwapRefused(bridle.StaleData, newPurchase(100))
		f.requireTokenBalance(0)
	})
}

func TestTheResolverChecksTheTokenThatTheVenueMeansAndNeverASale(t *testing.T) {
	s := withPools(risk.Limits{})
	s.Sizer = newFixedSizer(n(9000))
	runScenario(t, s.inModes(storeModes), func(f *fixture) {
		result := f.swap(bridle.Swap{Token: pepe, Side: bridle.Buy, Reason: "sized for me"})
		f.True(result.Clipped)
		f.requireTokenBalance(2000)
		f.config.Tokens = resolverFunc(func(t bridle.Token) (bridle.Token, error) {
			if t.Address == pepe.Address {
				return t, bridle.Refuse("FAKE", "a copy")
			}
			return t, nil
		})
		f.restart(nil)
		f.requireSwapRefused("FAKE", newPurchase(100))
		f.swap(bridle.Swap{Token: pepe, Side: bridle.Sell, All: true, Reason: "out"})
		f.requireTokenBalance(0)
	})
}

func TestASpendInterruptedByACrashCountsAsSpent(t *testing.T) {
	runScenario(t, withLimits(risk.Limits{MaxDailySpend: n(100)}).inModes(storeModes), func(f *fixture) {
		_ = f.gate.Spend(f.ctx, n(80), "data", func(context.Context) error {
			f.crash(nil)
			return bridle.ErrNotPlaced
		})
		f.wait(time.Minute)
		f.requireDecimal(20, f.requireRefusal(bridle.DailySpendExceeded, f.gate.PreviewSpend(f.ctx, n(21))).MaxSizeUSD)
	})
}
