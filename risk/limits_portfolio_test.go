package risk_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/risk/breaker"
)

type symbolCaps = map[string]decimal.Decimal

func TestPortfolioGapLossBoundsSixLongsWithTightStops(t *testing.T) {
	symbols := []string{"AAA", "BBB", "CCC", "DDD", "EEE", "FFF"}
	for name, c := range map[string]struct {
		limits       risk.Limits
		expectedLoss float64
	}{
		"no cap": {risk.Limits{}, 2400},
		"capped": {risk.Limits{MaxGapLoss: n(1000), GapMove: bridle.Percent(8)}, 1000},
	} {
		// The fixture moves one market at a time, and a halt must not close the others before they gap.
		c.limits.Symbols, c.limits.MaxLeverage, c.limits.KeepPositionsOnHalt = symbols, n(4), true
		s := withLimits(c.limits)
		for _, symbol := range symbols {
			s.markets = append(s.markets, bridle.Market{Symbol: symbol, SizeDecimals: 2, MaxLeverage: 20})
		}
		for _, symbol := range []string{"BTC", "ETH", "SOL"} {
			s.markets = append(s.markets, bridle.Market{Symbol: symbol, SizeDecimals: 2, MaxLeverage: 20})
		}
		s.beforeOpen = func(f *fixture) {
			for _, symbol := range symbols {
				f.setPrice(symbol, 100)
			}
		}
		t.Run(name, func(t *testing.T) {
			runScenario(t, s, func(f *fixture) {
				for i, symbol := range symbols {
					order := buy(symbol, 50, 100, 99.8)
					if i >= 2 && bridle.IsSet(c.limits.MaxGapLoss) {
						order = withNotional(f.requireRefused(bridle.GapLossTooLarge, order).MaxSizeUSD, order)
						if order.SizeUSD.IsZero() {
							continue
						}
					}
					f.enter(order)
				}
				for _, symbol := range symbols {
					f.setTopOfBook(symbol, bridle.Sell, 92, 1e6)
				}
				f.wait(protectionDeadline)
				f.InDelta(c.expectedLoss, 10_000-f.venueEquity(), 5)
			})
		})
	}
}

func TestPortfolioNetExposureIsOffsetOnlyByPositions(t *testing.T) {
	runScenario(t, withLimits(risk.Limits{MaxNetExposure: n(3000)}), func(f *fixture) {
		f.enter(buy("ETH", 1, 2000, 1990))
		f.place(sell("BTC", 0.01, 110_000, 111_000))
		f.place(buy("SOL", 5, 90, 89))
		f.requireDecimal(550, f.requireRefused(bridle.NetExposureTooLarge, buy("ETH", 1, 2000, 1990)).MaxSizeUSD)
		f.requireDecimal(3900, f.requireRefused(bridle.NetExposureTooLarge, sell("SOL", 45, 100, 101)).MaxSizeUSD)
		f.enter(sell("SOL", 39, 100, 101))

		f.closeAt("ETH", 2000) // an exit that takes the net past the cap
		f.requireRefused(bridle.NetExposureTooLarge, sell("ETH", 0.01, 2000, 2010))
		f.requireAdmitted(buy("ETH", 2, 2000, 1990))
	})
}

func TestPortfolioLimitsCountTokens(t *testing.T) {
	for code, limits := range map[bridle.Code]risk.Limits{
		bridle.NetExposureTooLarge: {MaxNetExposure: n(1500)},
		bridle.GapLossTooLarge:     {MaxGapLoss: n(150), GapMove: bridle.Percent(10)},
	} {
		runScenario(t, withPools(limits), func(f *fixture) {
			f.swap(newPurchase(1000))
			f.InDelta(500, f.requireRefused(code, buy("ETH", 0.5, 2000, 1990)).MaxSizeUSD.InexactFloat64(), 30)
			maxSize := f.requireSwapRefused(code, newPurchase(1000)).MaxSizeUSD.InexactFloat64()
			f.requireSwapRefused(code, newPurchase(maxSize+1))
			f.swap(newPurchase(maxSize))
			f.swap(sellAll)
		})
	}
}

func TestPortfolioLimitsBindEachStrategyAndTheSum(t *testing.T) {
	for code, newLimits := range map[bridle.Code]func(usd float64) risk.Limits{
		bridle.PositionTooLarge:    func(usd float64) risk.Limits { return risk.Limits{MaxPositionBySymbol: symbolCaps{"eth": n(usd)}} },
		bridle.NetExposureTooLarge: func(usd float64) risk.Limits { return risk.Limits{MaxNetExposure: n(usd)} },
		bridle.GapLossTooLarge:     func(usd float64) risk.Limits { return risk.Limits{MaxGapLoss: n(usd / 10), GapMove: n(0.1)} },
	} {
		runScenario(t, withLimits(newLimits(2850)), func(f *fixture) {
			a, b := f.addStrategy("a", risk.StrategyConfig{Limits: newLimits(950)}), f.addStrategy("b", risk.StrategyConfig{})
			f.NoError(errorOf(b.Place(f.ctx, buy("ETH", 0.75, 1900, 1890))))
			refusal := f.requireRefusal(code, errorOf(a.Place(f.ctx, buy("ETH", 0.6, 1900, 1890))))
			f.Contains(refusal.Reason, "strategy a")
			f.requireDecimal(950, refusal.MaxSizeUSD)
			f.NoError(errorOf(a.Place(f.ctx, buy("ETH", 0.5, 1900, 1890))))
			f.requireDecimal(475, f.requireRefusal(code, errorOf(b.Place(f.ctx, buy("ETH", 0.5, 1900, 1890)))).MaxSizeUSD)
		})
	}
}

func TestPortfolioLimitsChangeWhileRunning(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		limits := f.gate.Config().Limits
		limits.MaxPositionBySymbol = symbolCaps{"SOL": n(1000), "BTC": n(2000)}
		f.NoError(f.gate.SetLimits(f.ctx, limits, "a test"))
		limits.MaxPositionBySymbol["SOL"], f.gate.Config().Limits.MaxPositionBySymbol["SOL"] = n(5000), n(5000)
		f.requireRefused(bridle.PositionTooLarge, buy("SOL", 11, 100, 99))
		f.requireAdmitted(buy("ETH", 2, 2000, 1990))
		record, err := json.Marshal(f.lastRecord("set_limits"))
		f.NoError(err)
		f.Contains(string(record), "BTC=2000,SOL=1000")
	})
}

func TestPortfolioLimitsAreValidated(t *testing.T) {
	for expected, limits := range map[string]risk.Limits{
		"not in Limits.Symbols": {MaxPositionBySymbol: symbolCaps{"EHT": n(1)}},
		"another letter case":   {MaxPositionBySymbol: symbolCaps{"ETH": n(1), "eth": n(2)}},
		`["ETH"]`:               {MaxPositionBySymbol: symbolCaps{"ETH": n(0)}},
		"MaxNetExposure":        {MaxNetExposure: n(-1)},
		"set together":          {MaxGapLoss: n(100)},
		"GapMove":               {MaxGapLoss: n(100), GapMove: n(8)},
	} {
		require.ErrorContains(t, new(withRequiredLimits(limits)).Validate(), expected)
	}
}

func TestPortfolioRepeatedOrderCountsOnlyWhatWasSent(t *testing.T) {
	s := withPools(risk.Limits{MaxDailySpend: n(50_000)})
	s.Checks = []bridle.Check{breaker.RepeatedOrder{Within: time.Minute}}
	runScenario(t, s, func(f *fixture) {
		order := buy("ETH", 0.1, 0, 1900)
		f.requireAdmitted(order)
		f.requireAdmitted(order)
		f.place(withClientID("first", order))
		f.True(f.place(withClientID("first", order)).Repeat)
		f.swap(newPurchase(100))
		f.setPrice("ETH", 2030)
		refusal := f.requireRefused(breaker.OrderRepeated, withClientID("second", order))
		f.WithinDuration(noon.Add(time.Minute), refusal.Until, time.Second)
		f.requireSwapRefused(breaker.OrderRepeated, newPurchase(100))
		f.requireAdmitted(buy("ETH", 0.2, 0, 1900))

		quote := buy("SOL", 1, 90, 89)
		resting := f.place(quote)
		f.requireRefused(breaker.OrderRepeated, quote)
		f.requireAdmitted(buy("SOL", 1, 89.9, 89))
		f.NoError(errorOf(f.gate.Cancel(f.ctx, "a test", resting.OrderID)))
		f.wait(time.Second)
		f.requireAdmitted(quote)

		if f.mode != memoryMode {
			peer := f.openPeer()
			peer.requireRefused(breaker.OrderRepeated, order)
			f.place(quote) // the peer's next commit conflicts with this one
			peer.place(buy("SOL", 2, 90, 89))
			peer.requireRefused(breaker.OrderRepeated, quote)
			f.restart(nil)
			f.requireRefused(breaker.OrderRepeated, order)
		}
		f.wait(time.Minute)
		f.place(order)
	})
}

func TestPortfolioPriceMovePausesOneMarket(t *testing.T) {
	s := scenario{Config: risk.Config{Checks: []bridle.Check{breaker.PriceMove{Max: bridle.Percent(5), Within: time.Minute, Pause: 2 * time.Minute}}}}
	runScenario(t, s, func(f *fixture) {
		order := buy("SOL", 1, 0, 80)
		f.place(order)
		for _, price := range []float64{104, 108, 112} {
			f.wait(90 * time.Second)
			f.setPrice("SOL", price)
			f.requireAdmitted(order)
		}
		f.wait(30 * time.Second)
		f.setPrice("SOL", 116)
		until := f.requireRefused(breaker.AbnormalMove, order).Until
		f.WithinDuration(f.market.Now().Add(2*time.Minute), until, bridle.MarkRangeInterval)
		f.requireAdmitted(buy("ETH", 0.1, 0, 1900))
		f.closeAt("SOL", 116)
		f.wait(until.Sub(f.market.Now()) - time.Second)
		f.requireRefused(breaker.AbnormalMove, order)
		f.wait(time.Second)
		f.requireAdmitted(order)
		f.setPrice("SOL", 105)
		f.requireRefused(breaker.AbnormalMove, order)
	})
}

func TestPortfolioFundingRateRefusesThePayingSide(t *testing.T) {
	rates := map[string]bridle.Funding{"ETH": {Time: noon, Rate: n(0.0002)}, "SOL": {Time: noon, Rate: n(-0.0002)}}
	check := breaker.FundingRate{Max: n(0.0001), MaxAge: time.Minute, Latest: func(symbol string) bridle.Funding { return rates[symbol] }}
	runScenario(t, scenario{Config: risk.Config{Checks: []bridle.Check{check}}}, func(f *fixture) {
		f.requireRefused(breaker.FundingTooHigh, buy("ETH", 0.1, 0, 1900))
		f.requireAdmitted(sell("ETH", 0.1, 0, 2100))
		f.requireRefused(breaker.FundingTooHigh, sell("SOL", 1, 0, 110))
		f.requireRefused(bridle.StaleData, buy("BTC", 0.001, 0, 99_000))
		f.wait(61 * time.Second)
		f.requireRefused(bridle.StaleData, sell("ETH", 0.1, 0, 2100))
	})
}
