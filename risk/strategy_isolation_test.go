package risk_test

import (
	"testing"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk"
)

func TestAStrategysExitsLeaveAnothersSize(t *testing.T) {
	withTakeProfit := with(buy("ETH", 1, 2000, 1950), func(o *bridle.Order) { o.TakeProfit = n(2050) })
	for name, attempt := range map[string]func(f *fixture, a strategyFixture){
		"a take-profit after a partial exit": func(f *fixture, a strategyFixture) {
			a.fill(withTakeProfit)
			a.place(asImmediate(reduceOnly(sell("ETH", 0.5, 0, 0))))
		},
		"a take-profit after a close": func(f *fixture, a strategyFixture) {
			a.fill(withTakeProfit)
			f.NoError(errorOf(a.ClosePositions(f.ctx, "a test", "ETH", "eth")))
		},
		"a take-profit and then a resting exit": func(f *fixture, a strategyFixture) {
			a.fill(withTakeProfit)
			_, _ = a.Place(f.ctx, reduceOnly(sell("ETH", 1, 2050, 0)))
		},
		"a resting exit and then a take-profit": func(f *fixture, a strategyFixture) {
			a.fill(buy("ETH", 1, 2000, 1950))
			a.place(reduceOnly(sell("ETH", 1, 2050, 0)))
			_, _ = a.SetTakeProfit(f.ctx, "ETH", n(2050), "a test")
		},
		"a take-profit and the remainder of a crossing exit": func(f *fixture, a strategyFixture) {
			a.fill(withTakeProfit)
			f.setTopOfBook("ETH", bridle.Sell, 2000, 0.25)
			f.requireDecimal(0.25, a.place(reduceOnly(sell("ETH", 1, 2000, 0))).Filled)
		},
		"a resting exit and then an entry with a take-profit": func(f *fixture, a strategyFixture) {
			a.fill(buy("ETH", 0.5, 2000, 1950))
			a.place(reduceOnly(sell("ETH", 0.5, 2050, 0)))
			a.fill(withTakeProfit)
			f.wait(protectionDeadline)
			f.requireRestingOrders("ETH", "0.5@2050")
		},
		"a batch of exits": func(f *fixture, a strategyFixture) {
			a.fill(buy("ETH", 1, 2000, 1950))
			exit := reduceOnly(sell("ETH", 1, 2050, 0))
			_, _ = a.PlaceBatch(f.ctx, []bridle.Order{exit, exit, asImmediate(reduceOnly(sell("ETH", 1, 0, 0))), asImmediate(sell("ETH", 1, 0, 0))})
		},
		"a replaced exit": func(f *fixture, a strategyFixture) {
			a.fill(buy("ETH", 1, 2000, 1950))
			exit := reduceOnly(sell("ETH", 1, 2050, 0))
			id := a.place(exit).RestingID
			_, _ = a.ReplaceBatch(f.ctx, []int64{id, id, 0}, []bridle.Order{exit, exit, exit})
		},
	} {
		t.Run(name, func(t *testing.T) {
			runScenario(t, scenario{}, func(f *fixture) {
				a, b := f.addTwoStrategies()
				b.fill(buy("ETH", 1, 2000, 1900))
				attempt(f, a)
				f.wait(protectionDeadline)
				f.setPrice("ETH", 2060)
				f.wait(protectionDeadline)
				b.requireSize("ETH", 1)
				f.requirePosition("ETH", 1, "1@1900")
			})
		})
	}
}

func TestAStrategyCannotMoveAnothersLiquidationPastItsStop(t *testing.T) {
	runScenario(t, withLimits(risk.Limits{MaxPosition: n(20_000)}), func(f *fixture) {
		a, b := f.addStrategy("a", risk.StrategyConfig{}), f.addStrategy("b", risk.StrategyConfig{})
		b.fill(withIsolatedLeverage(5, buy("ETH", 0.2, 2000, 1700)))
		f.setPrice("ETH", 2400)
		_, _ = a.Place(f.ctx, buy("ETH", 2, 0, 2390))
		f.wait(time.Second)
		for price := 2390.0; price > 1710; price -= 10 {
			f.setPrice("ETH", price)
			f.wait(time.Second)
		}
		b.requireSize("ETH", 0.2)
	})
}
