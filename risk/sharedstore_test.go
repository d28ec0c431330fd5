package risk_test

import (
	"testing"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/risk/breaker"
	"github.com/bridle-go/bridle/stoploss"
)

// openPeerForSymbol opens another bot on the account and the store, which trades only symbol.
func (f *fixture) openPeerForSymbol(symbol string, rules ...bridle.ExitRule) *fixture {
	other := *f
	other.config.Limits.Symbols, other.config.ExitRules = []string{symbol}, rules
	return other.openPeer()
}

func TestGatesOnAStoreMustAgreeOnWhatIsUnmanaged(t *testing.T) {
	runScenario(t, withLimits(risk.Limits{Symbols: []string{"ETH"}, Unmanaged: []string{"BTC", "SOL"}}).inModes(storeModes), func(f *fixture) {
		config := f.config
		config.Limits.Symbols, config.Limits.Unmanaged = []string{"BTC"}, []string{"ETH", "SOL"}
		_, err := risk.Open(f.ctx, f.venue, config)
		f.ErrorContains(err, "Limits.Unmanaged [BTC SOL]")

		f.config.Limits.Unmanaged = []string{"sol", "btc"}
		f.openPeer().requireAdmitted(buy("ETH", 1, 1990, 1950))
	})
}

func TestALossCountsOnceItsSymbolIsManagedAgain(t *testing.T) {
	runScenario(t, scenario{modes: storeModes}, func(f *fixture) {
		managed := f.config.Limits
		f.enter(buy("ETH", 2, 2000, 1800))
		f.restart(func() { f.config.Limits.Symbols, f.config.Limits.Unmanaged = []string{"SOL"}, []string{"ETH"} })
		f.setPrice("ETH", 1800)
		f.wait(2 * time.Minute)
		f.requireDecimal(0, f.gate.Status().DayResult)
		logged := len(f.logRecords(""))

		f.restart(func() { f.config.Limits = managed })
		f.wait(time.Minute)
		f.requireDecimal(-400.2, f.gate.Status().DayResult)
		f.requireRefused(bridle.LossBudgetExceeded, buy("ETH", 2, 1790, 1700))
		f.Len(f.logRecords(""), logged+1, "no fill is logged again")
	})
}

func TestExitRulesKeepToTheirOwnBotsMarkets(t *testing.T) {
	s := withLimits(risk.Limits{Symbols: []string{"ETH"}}).inModes(storeModes)
	s.ExitRules = []bridle.ExitRule{stoploss.Timed{MaxAge: 5 * time.Second}}
	runScenario(t, s, func(f *fixture) {
		other := f.openPeerForSymbol("SOL", stoploss.Timed{MaxAge: 2 * time.Minute})
		other.enter(buy("SOL", 10, 100, 90))
		f.wait(time.Minute)
		f.requirePosition("SOL", 10, "10@90")

		other.restart(nil) // it no longer knows the position for its own, and has no lease
		f.wait(time.Minute + protectionDeadline)
		f.requirePosition("SOL", 0)
	})
}

func TestKillingAStoreThatNoGateHasOpenedIsAnError(t *testing.T) {
	runScenario(t, scenario{modes: storeModes}, func(f *fixture) {
		f.restart(func() {
			f.config.Store = risk.NewMemoryStore()
			if f.mode == liveMode {
				f.config.Store = &faultyStore{Store: f.config.Store}
			}
			f.ErrorContains(risk.Kill(f.ctx, f.config.Store, risk.Pause, "stop"), "no gate has ever opened")
		})
		f.requireRefused(bridle.KillSwitchActive, smallEntry)
	})
}

func TestChangingWhatIsUnmanagedIsNoDrawdown(t *testing.T) {
	s := scenario{modes: storeModes, Config: risk.Config{Checks: []bridle.Check{breaker.Drawdown{Max: bridle.Percent(5)}}}}
	runScenario(t, s, func(f *fixture) {
		managed := f.config.Limits
		f.enter(buy("ETH", 2, 2000, 1900))
		f.restart(func() { f.config.Limits.Symbols, f.config.Limits.Unmanaged = []string{"SOL"}, []string{"ETH"} })
		f.wait(time.Minute)
		f.requireAdmitted(smallEntry)
		f.restart(func() { f.config.Limits = managed })
		f.wait(time.Minute)
		f.requireAdmitted(smallEntry)
	})
}

func TestPurchasesAreWatchedThoughTheLeaderHasNoRules(t *testing.T) {
	runScenario(t, withPools(risk.Limits{}).inModes(storeModes), func(f *fixture) {
		other := f.openPeerForSymbol("SOL", stoploss.Trailing{Distance: bridle.Percent(10)})
		f.openPeerForSymbol("BTC", stoploss.Trailing{Distance: bridle.Percent(10)})
		other.swap(newPurchase(1000))
		f.NoError(f.account.SetPool(newPool(0.8)))
		f.wait(protectionDeadline)
		f.requireTokenBalance(0)
		f.Len(f.logRecords(decisionlog.Swap), 2)
	})
}

func TestRulesRunThoughTheLeaderHasOthersForTheSameSymbols(t *testing.T) {
	s := withLimits(risk.Limits{Symbols: []string{"ETH"}}).inModes(storeModes)
	s.ExitRules = []bridle.ExitRule{stoploss.Trailing{Distance: bridle.Percent(20)}}
	runScenario(t, s, func(f *fixture) {
		other := f.openPeerForSymbol("ETH", stoploss.Timed{MaxAge: 2 * time.Minute})
		other.enter(buy("ETH", 1, 2000, 1900))
		other.restart(nil)
		f.wait(10 * time.Minute)
		f.requirePosition("ETH", 0)
	})
}

func TestTwoGatesThatFollowOneRuleLeaveTheOwnersPart(t *testing.T) {
	s := withLimits(risk.Limits{Symbols: []string{"ETH"}}).inModes(liveModeOnly)
	s.ExitRules = []bridle.ExitRule{stoploss.Timed{MaxAge: time.Minute}}
	runScenario(t, s, func(f *fixture) {
		o := *f
		o.config.Limits.Symbols = []string{"ETH", "SOL"}
		other := o.openPeer()
		f.tradeExternally("ETH", 1, 2000)
		f.sendExternalTicket(bridle.Ticket{Symbol: "ETH", Side: bridle.Sell, Kind: bridle.StopLoss, Size: n(1), Trigger: n(1950), Price: n(1800), ReduceOnly: true})
		f.wait(time.Second)
		f.enter(buy("ETH", 1, 2000, 1900))
		slow := faults{send: func(a bridle.Action, send sendFunc) ([]bridle.OrderState, error) {
			time.Sleep(300 * time.Millisecond)
			return send(a)
		}}
		f.venue.setFaults(slow)
		other.venue.setFaults(slow)
		f.wait(2 * time.Minute)
		f.requireDecimal(1, f.gate.Position("ETH").Size, "the owner keeps their 1 ETH")
	})
}
