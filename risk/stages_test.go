package risk_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/stoploss"
)

type resolverFunc func(bridle.Token) (bridle.Token, error)

func (f resolverFunc) Resolve(_ context.Context, t bridle.Token, _ bool) (bridle.Token, error) {
	return f(t)
}

func (resolverFunc) Name() string { return "resolver" }

func newFixedSizer(usd decimal.Decimal) bridle.Sizer {
	return bridle.SizerFunc(func(context.Context, *bridle.Proposal) (decimal.Decimal, error) { return usd, nil })
}

func withChecks(checks ...bridle.Check) scenario {
	return scenario{Config: risk.Config{Checks: checks}}
}

func withRules(rules ...bridle.ExitRule) scenario {
	return scenario{Config: risk.Config{ExitRules: rules}}
}

var unsizedEntry = withNotional(decimal.Decimal{}, buy("ETH", 0, 2000, 1990))

func TestStagesRunInOrderAndTheLimitsLast(t *testing.T) {
	s := withChecks(bridle.CheckFunc(func(*bridle.Proposal) error { return nil }))
	s.Tokens, s.Sizer = resolverFunc(func(t bridle.Token) (bridle.Token, error) { return t, nil }), newFixedSizer(n(4000))
	runScenario(t, s, func(f *fixture) {
		f.requireDecimal(2, f.place(unsizedEntry).Order.Size)
		f.requireRefused(bridle.PositionTooLarge, unsizedEntry)
		var stages []string
		for _, stage := range f.lastRecord(decisionlog.PlaceOrder).Stages {
			stages = append(stages, stage.Hook+" "+stage.Decision)
		}
		f.Equal([]string{"resolver allow", "sizer allow", "check_1 allow", "limits block"}, stages)
	})
}

func TestOnlyASizersAnswerIsClippedToTheTransactionCap(t *testing.T) {
	s := withLimits(risk.Limits{MaxTransaction: n(1000)})
	s.Sizer = newFixedSizer(n(4000))
	runScenario(t, s, func(f *fixture) {
		result := f.place(unsizedEntry)
		f.True(result.Clipped)
		f.requireDecimal(1000, result.Order.SizeUSD)
		f.requireDecimal(4000, f.lastRecord(decisionlog.PlaceOrder).Sizing.ProposedUSD)
		f.requireRefused(bridle.TransactionTooLarge, withNotional(n(4000), unsizedEntry))
	})
}

func TestAStageThatFailsRefusesTheEntry(t *testing.T) {
	configs := map[string]risk.Config{
		"resolver errs":               {Tokens: resolverFunc(func(t bridle.Token) (bridle.Token, error) { return t, errDown })},
		"resolver panics":             {Tokens: resolverFunc(func(bridle.Token) (bridle.Token, error) { panic("oops") })},
		"sizer panics":                {Sizer: bridle.SizerFunc(func(context.Context, *bridle.Proposal) (decimal.Decimal, error) { panic("oops") })},
		"sizer's result is negative":  {Sizer: newFixedSizer(n(-1))},
		"sizer's result is too large": {Sizer: newFixedSizer(hugeAmount)},
		"sizer's result is too small": {Sizer: newFixedSizer(tinyAmount)},
		"rule panics":                 {ExitRules: []bridle.ExitRule{bridle.ExitRuleFunc(func(bridle.Trade) bridle.Exit { panic("oops") })}},
		"rule's stop is out of range": {ExitRules: []bridle.ExitRule{bridle.ExitRuleFunc(func(bridle.Trade) bridle.Exit { return bridle.Exit{Stop: hugeAmount} })}},
	}
	for name, check := range map[string]bridle.CheckFunc{
		"check errs":                    func(*bridle.Proposal) error { return errors.New("no data") },
		"check panics":                  func(*bridle.Proposal) error { panic("oops") },
		"check gives nil":               func(*bridle.Proposal) error { return (*bridle.Refusal)(nil) },
		"check's bound is out of range": func(p *bridle.Proposal) error { p.BoundPrice(hugeAmount); return nil },
		"its refusal is out of range":   func(*bridle.Proposal) error { return &bridle.Refusal{Code: "X", MaxSizeUSD: hugeAmount} },
		"check claims a lost reply":     func(*bridle.Proposal) error { return bridle.ErrOutcomeUnknown },
	} {
		configs[name] = risk.Config{Sizer: newFixedSizer(n(100)), Checks: []bridle.Check{check}}
	}
	for name, config := range configs {
		t.Run(name, func(t *testing.T) {
			runScenario(t, scenario{Config: config, modes: []mode{memoryMode}}, func(f *fixture) {
				f.requireRefused(bridle.CheckFailed, unsizedEntry)
			})
		})
	}
}

func TestACheckCannotChangeTheOrderButToTightenItsPrice(t *testing.T) {
	mutateProposal := bridle.CheckFunc(func(p *bridle.Proposal) error {
		p.Order.Size, p.Order.Stop, p.Order.ReduceOnly, p.Account.Equity = n(100), n(1), true, n(1e9)
		p.BoundPrice(n(1995.55))
		p.BoundPrice(n(2050))
		return nil
	})
	runScenario(t, withChecks(mutateProposal), func(f *fixture) {
		f.place(buy("ETH", 1, 2010, 1900))
		f.place(buy("ETH", 1, 1990, 1900))
		f.requireRestingOrders("ETH", "1@1995.5", "1@1990")
		f.requireDecimal(500-95.5-90, f.gate.Status().LossBudget, "the limits are checked on the order as it is sent")
		f.requireRefused(bridle.InvalidOrder, buy("ETH", 0.1, 2010, 1998))
		f.requireRefused(bridle.PositionTooLarge, buy("ETH", 1, 1990, 1900))
	})
}

func TestAChecksMaxSizeIsCutToWhatTheLimitsAllow(t *testing.T) {
	shared := &bridle.Refusal{Code: "TOO_BIG", Reason: "over $4,000", MaxSizeUSD: n(4000)}
	runScenario(t, withChecks(bridle.CheckFunc(func(*bridle.Proposal) error { return shared })), func(f *fixture) {
		f.requireDecimal(2000, f.requireRefused("TOO_BIG", buy("ETH", 3, 2000, 1500)).MaxSizeUSD)
		f.requireDecimal(4000, f.requireRefused("TOO_BIG", buy("ETH", 3, 2000, 1990)).MaxSizeUSD)
	})
}

func TestACheckSeesTheAccountAndItsHistory(t *testing.T) {
	var seen bridle.Proposal
	runScenario(t, withChecks(bridle.CheckFunc(func(p *bridle.Proposal) error { seen = *p; return nil })), func(f *fixture) {
		f.enter(buy("ETH", 1, 2000, 1900))
		f.setTopOfBook("ETH", bridle.Sell, 1900, 10)
		f.wait(time.Second)
		f.enter(sell("ETH", 1, 1900, 2000))
		f.closeAt("ETH", 1950)
		f.enter(buy("SOL", 10, 100, 99))
		f.place(sell("SOL", 20, 110, 111))
		f.NoError(f.account.Deposit(f.ctx, n(1000)))
		if f.wait(protectionDeadline); f.mode != memoryMode {
			f.crash(nil)
		}
		f.requireAdmitted(smallEntry)
		a := seen.Account
		f.requireDecimal(99, seen.Order.SizeUSD)
		f.requireDecimal(10_850, a.Equity)
		f.requireDecimal(-150, a.DayResult)
		f.requireDecimal(1000, a.Exposures[0].Long)
		f.requireDecimal(2200, a.TotalExposure)
		f.requireDecimal(0.015, a.History.Drawdown)
		f.Equal(2, a.History.LosingStreak)
		f.WithinDuration(noon, a.History.StopOuts["ETH"], 0)

		f.NoError(f.gate.Resume(f.ctx, "a fresh start"))
		f.requireAdmitted(smallEntry)
		f.Zero(seen.Account.History.LosingStreak)
		f.requireDecimal(0.015, seen.Account.History.MaxDrawdown, "only resuming from a drawdown halt resets the peak")
	})
}

func TestACheckMayReadTheGatesStatus(t *testing.T) {
	s := scenario{beforeOpen: func(f *fixture) {
		f.config.Checks = []bridle.Check{bridle.CheckFunc(func(*bridle.Proposal) error {
			if len(f.gate.Status().Orders) > 0 {
				return bridle.Refuse("BUSY", "one at a time")
			}
			return nil
		})}
	}}
	runScenario(t, s, func(f *fixture) {
		f.place(smallEntry)
		f.requireRefused("BUSY", smallEntry)
	})
}

func TestTheTightestRuleGivesAnEntryItsStop(t *testing.T) {
	s := withRules(stoploss.Fixed{Distance: bridle.Percent(5), TakeProfit: bridle.Percent(10)}, stoploss.Fixed{Distance: bridle.Percent(2)})
	runScenario(t, s, func(f *fixture) {
		f.enter(sell("ETH", 1, 2000, 0))
		f.enter(buy("SOL", 1, 100, 99))
		f.wait(protectionDeadline)
		f.Len(f.venue.sentActions(), 2)
		f.requirePosition("ETH", -1, "1@2040")
		f.Equal([]string{"1@1800"}, f.orderLevels("ETH", bridle.TakeProfit))
		f.requirePosition("SOL", 1, "1@99")
	})
}

func TestRulesOnlyTighten(t *testing.T) {
	follow := bridle.ExitRuleFunc(func(t bridle.Trade) bridle.Exit { return bridle.Exit{Stop: t.Mark.Sub(n(100)), Reason: "follow"} })
	runScenario(t, withRules(follow), func(f *fixture) {
		f.enter(buy("ETH", 1, 2000, 0))
		for _, step := range []struct {
			price float64
			stop  string
		}{{2100, "1@2000"}, {2050, "1@2000"}, {2101.9, "1@2000"}, {2102, "1@2002"}} {
			f.setPrice("ETH", step.price)
			f.wait(2 * time.Second)
			f.requirePosition("ETH", 1, step.stop)
		}
		f.Contains(f.lastRecord(decisionlog.SetStopLoss).Reason, "follow")
	})
}

func TestATrailingStopKeepsItsBestPriceAcrossARestart(t *testing.T) {
	var best atomic.Value
	spy := bridle.ExitRuleFunc(func(t bridle.Trade) bridle.Exit {
		best.Store(t.Best.String() + " " + t.Opened.UTC().Format(time.TimeOnly))
		return bridle.Exit{}
	})
	runScenario(t, withRules(stoploss.Trailing{Distance: bridle.Percent(10)}, spy).inModes(storeModes), func(f *fixture) {
		f.enter(buy("ETH", 1, 2000, 0))
		f.setPrice("ETH", 2200)
		f.wait(protectionDeadline)
		f.crash(func() { f.setPrice("ETH", 2100) })
		f.wait(protectionDeadline)
		f.Equal("2200 12:00:00", best.Load())
		f.requirePosition("ETH", 1, "1@1980")
	})
}

func TestARuleClosesOnlyWhatTheGateOpened(t *testing.T) {
	runScenario(t, withRules(stoploss.Timed{MaxAge: time.Minute}), func(f *fixture) {
		f.requireRefused(bridle.NoStopLoss, buy("ETH", 1, 2000, 0))
		f.enter(buy("ETH", 1, 2000, 1900))
		f.tradeExternally("ETH", 0.5, 2000)
		f.wait(59 * time.Second)
		f.requirePosition("ETH", 1.5, "1@1900")
		f.wait(protectionDeadline)
		f.requireDecimal(0.5, f.venueSnapshot().Positions[0].Size)
		f.Len(f.drainEvents(risk.CloseEvent), 1)
	})
}

func TestARuleDoesNotActOnAStalePrice(t *testing.T) {
	runScenario(t, withRules(stoploss.Timed{MaxAge: time.Minute}).inModes(steppedModes), func(f *fixture) {
		f.enter(buy("ETH", 1, 2000, 1900))
		f.market.Stall(time.Hour)
		f.requirePosition("ETH", 1, "1@1900")
		f.setPrice("ETH", 2000)
		f.requirePosition("ETH", 0)
	})
}

func TestARuleThatPanicsStopsNoOther(t *testing.T) {
	panicking := bridle.ExitRuleFunc(func(t bridle.Trade) bridle.Exit {
		if t.Mark.GreaterThan(t.Entry) {
			panic("oops")
		}
		return bridle.Exit{}
	})
	runScenario(t, withRules(panicking, stoploss.Trailing{Distance: bridle.Percent(10)}), func(f *fixture) {
		f.enter(buy("ETH", 1, 2000, 0))
		f.setPrice("ETH", 2200)
		f.wait(2 * time.Second)
		f.requirePosition("ETH", 1, "1@1980")
		backgroundErrors := f.drainEvents(risk.TroubleEvent)
		f.Len(backgroundErrors, 1)
		f.Contains(backgroundErrors[0].Message, "oops")
	})
}

func TestARuleThatHangsStopsNeitherRepairsNorExits(t *testing.T) {
	var release chan struct{}
	stuck := bridle.ExitRuleFunc(func(t bridle.Trade) bridle.Exit {
		if t.Now.After(t.Opened) {
			<-release
		}
		return bridle.Exit{}
	})
	s := withRules(stuck).inModes(liveModeOnly)
	s.beforeOpen = func(*fixture) { release = make(chan struct{}) }
	runScenario(t, s, func(f *fixture) {
		defer close(release)
		f.enter(buy("ETH", 1, 2000, 1900))
		resting := f.place(smallEntry)
		f.wait(time.Second)
		f.cancelStopsExternally("ETH")
		f.wait(protectionDeadline)
		f.requirePosition("ETH", 1, "1@1900")
		f.requireExitsSucceed(resting.OrderID)
		f.NoError(f.gate.Close())
	})
}
