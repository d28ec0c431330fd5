package risk_test

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/stoploss"
)

func withExitRules(rules ...bridle.ExitRule) scenario {
	return scenario{Config: risk.Config{ExitRules: rules}}
}

// swingPrice closes minutes of ETH that each have a range of $20, and ends at 2,000.
func (f *fixture) swingPrice(minuteCount int) {
	for i := range 2 * minuteCount {
		f.setPrice("ETH", float64(1980+20*(i%2)))
		f.wait(30 * time.Second)
	}
	f.wait(10 * time.Second)
}

func TestATRStopsReadClosedCandles(t *testing.T) {
	rule := stoploss.ATR{Multiple: n(2), Interval: time.Minute, Window: 4}
	for expected, rule := range map[string]bridle.ExitRule{"1@1960": rule, "1@2060": stoploss.Chandelier(rule)} {
		runScenario(t, withExitRules(rule), func(f *fixture) {
			f.requireRefused(bridle.NoStopLoss, buy("ETH", 1, 1990, 0))
			f.swingPrice(7)
			f.enter(buy("ETH", 1, 2000, 0))
			f.requirePosition("ETH", 1, "1@1960")
			f.setPrice("ETH", 2100)
			f.wait(5 * time.Second)
			f.requirePosition("ETH", 1, expected)
		})
	}
}

func TestARuleSeesTheTradesSizeAndStops(t *testing.T) {
	var seen atomic.Pointer[bridle.Trade]
	record := bridle.ExitRuleFunc(func(trade bridle.Trade) bridle.Exit { seen.Store(&trade); return bridle.Exit{} })
	runBothSides(t, withExitRules(record, stoploss.Trailing{Distance: n(0.01), Activation: n(0.03)}), func(f *fixture, side bridle.Side) {
		f.enter(newEntry(side, 0.5, 100))
		f.setPrice("ETH", 2000+signed(side, 50))
		f.wait(5 * time.Second)
		f.requireDecimal(2000-signed(side, 100), seen.Load().Stop, "before the activation")
		f.setPrice("ETH", 2000+signed(side, 100))
		f.wait(5 * time.Second)
		trade := seen.Load()
		f.requireDecimal(0.5, trade.Size)
		f.requireDecimal(2000-signed(side, 100), trade.InitialStop)
		f.requireDecimal(map[bridle.Side]float64{bridle.Buy: 2079, bridle.Sell: 1919}[side], trade.Stop)
	})
}
