package risk_test

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/risk"
)

func TestADayThatEndedWhileNoGateRanIsLoggedOnce(t *testing.T) {
	runScenario(t, scenario{modes: storeModes, start: midnight.Add(-10 * time.Minute)}, func(f *fixture) {
		f.enter(buy("ETH", 1, 2000, 1950))
		f.enter(buy("SOL", 10, 100, 80))
		f.restart(func() {
			f.wait(5 * time.Minute)
			f.setTopOfBook("ETH", "sell", 1950, 1e6) // the stop fires
			f.setPrice("SOL", 103)
			f.wait(20 * time.Minute)
			f.setPrice("SOL", 110)
		})
		f.wait(time.Minute)
		f.restart(nil)
		f.wait(time.Minute)

		days := f.logRecords(decisionlog.DayEnd)
		f.Len(days, 1)
		f.Equal("2026-01-05", days[0].Request.Date)
		f.requireDecimal(-50+30, days[0].Request.ResultUSD)
		f.requireDecimal(-50, days[0].Request.RealizedPnLUSD)
		f.requireDecimal(500, days[0].Request.LimitUSD)
	})
}

func TestAStopThatFiredWhileNoGateRanIsNotListed(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.enter(buy("ETH", 1, 2000, 1950))
		f.restart(func() { f.setPrice("ETH", 1940) })
		f.Empty(f.gate.Status().Orders)
	})
}

func TestARestartDoesNotRestoreYesterdaysPnL(t *testing.T) {
	for closed, result := range map[float64]float64{2400: 400, 1700: -300} {
		runScenario(t, scenario{modes: storeModes, start: midnight.Add(-10 * time.Minute)}, func(f *fixture) {
			f.enter(buy("ETH", 1, 2000, 1600))
			f.closeAt("ETH", closed)
			f.wait(2 * time.Minute)
			f.requireDecimal(result, f.gate.Status().DayResult)
			f.wait(15 * time.Minute)
			f.restart(nil) // the store still has yesterday's rows
			f.requireDecimal(0, f.gate.Status().DayResult)
			f.requireDecimal(500, f.gate.Status().LossBudget)
		})
	}
}

func TestAMissedDayIsLoggedByItsOwnLimits(t *testing.T) {
	runScenario(t, scenario{modes: storeModes, start: midnight.Add(-10 * time.Minute)}, func(f *fixture) {
		f.enter(buy("ETH", 1, 2000, 1600))
		f.closeAt("ETH", 1700)
		f.restart(func() {
			f.wait(time.Hour)
			f.config.Limits = withRequiredLimits(risk.Limits{Symbols: []string{"SOL"}, Unmanaged: []string{"ETH"}, MaxDailyLoss: n(100)})
		})
		f.wait(time.Minute)
		f.requireDecimal(-300, f.lastRecord(decisionlog.DayEnd).Request.ResultUSD)
		f.requireDecimal(500, f.lastRecord(decisionlog.DayEnd).Request.LimitUSD)
	})
}

func TestAMissedDayNeedsNoPriceForWhatWasUnmanaged(t *testing.T) {
	s := withLimits(risk.Limits{Symbols: []string{"SOL"}, Unmanaged: []string{"ETH"}}).inModes(storeModes)
	s.start = midnight.Add(-10 * time.Minute)
	s.beforeOpen = func(f *fixture) {
		f.sendExternalTicket(bridle.Ticket{Symbol: "ETH", Side: bridle.Buy, Size: n(1), Price: n(2010), TimeInForce: bridle.Immediate})
		f.wait(time.Hour)
	}
	runScenario(t, s, func(f *fixture) {
		f.enter(buy("SOL", 10, 100, 80))
		f.closeAt("SOL", 90)
		f.restart(func() { f.wait(24 * time.Hour); f.config.Limits.Unmanaged = nil })
		f.wait(time.Minute)
		f.Len(f.logRecords(decisionlog.DayEnd), 1)
	})
}

func TestAMissedDaySurvivesASecondRestart(t *testing.T) {
	runScenario(t, scenario{modes: storeModes, start: midnight.Add(-10 * time.Minute)}, func(f *fixture) {
		f.enter(buy("ETH", 1, 2000, 1600))
		f.restart(func() { f.wait(time.Hour); f.venue.setFaults(faults{candles: errDown}) })
		f.restart(func() { f.venue.setFaults(faults{}) })
		f.wait(time.Minute)
		f.Len(f.logRecords(decisionlog.DayEnd), 1)
	})
}

// With no deposits, daily PnL equals the change in equity, across any restarts.
func TestEveryDayThatAGateSawIsLoggedOnceAndCorrectly(t *testing.T) {
	for seed := range uint64(10) {
		runScenario(t, scenario{modes: []mode{sqliteMode}, fees: true, lossy: seed%2 == 1, Config: risk.Config{Limits: risk.Limits{MaxDailyLoss: n(5000)}}}, func(f *fixture) {
			rng := rand.New(rand.NewPCG(seed, 0))
			price, start, up := 2000.0, f.account.Equity(), true
			results, seen := map[string]float64{}, map[string]bool{}
			today := func() string { return f.market.Now().Format(time.DateOnly) }
			for range 40 {
				switch op := rng.IntN(8); {
				case op < 2:
					price = math.Round(price * (0.97 + 0.06*rng.Float64()))
					f.setPrice("ETH", price)
				case op == 2 && up:
					_, _ = f.gate.Place(f.ctx, buy("ETH", 0.5, 0, price-40)) // it may be refused
				case op < 4:
					f.sendExternalTicket(bridle.Ticket{Symbol: "SOL", Side: bridle.Buy, Size: n(1), Price: n(101), TimeInForce: bridle.Immediate})
					f.sendExternalTicket(bridle.Ticket{Symbol: "SOL", Side: bridle.Sell, Size: n(1), Price: n(99), TimeInForce: bridle.Immediate})
				case op == 4:
					f.market.Advance(f.market.Now().Truncate(24*time.Hour).Add(24*time.Hour).Sub(f.market.Now()) - time.Millisecond)
					results[today()], start = f.account.Equity().Sub(start).InexactFloat64(), f.account.Equity()
					f.market.Advance(time.Millisecond)
				case up:
					f.store.failing.Store(op == 5) // a crash
					_ = f.gate.Close()
					f.store.failing.Store(false)
					up = false
				default:
					f.openGate()
					up = true
				}
				if f.market.Advance(2 * time.Minute); up {
					seen[today()] = true
					f.InDelta(f.account.Equity().Sub(start).InexactFloat64(), f.gate.Status().DayResult.InexactFloat64(), 0.05, "seed %d", seed)
				}
			}
			f.restart(nil)
			f.wait(time.Minute)
			for _, end := range f.logRecords(decisionlog.DayEnd) {
				f.Contains(results, end.Request.Date, "seed %d: logged twice", seed)
				f.InDelta(results[end.Request.Date], end.Request.ResultUSD.InexactFloat64(), 0.05, "seed %d", seed)
				delete(results, end.Request.Date)
			}
			for day := range results {
				f.False(seen[day], "seed %d: %s is not logged", seed, day)
			}
		})
	}
}
