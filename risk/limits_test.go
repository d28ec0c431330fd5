package risk_test

import (
	"errors"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/property"
	"github.com/bridle-go/bridle/paper"
	"github.com/bridle-go/bridle/risk"
)

func TestAValueAtACapPassesAndOneStepMoreDoesNot(t *testing.T) {
	pct := bridle.Percent[float64]
	const none = -1
	for name, c := range map[string]struct {
		limits                 risk.Limits
		at, past               bridle.Order
		code                   bridle.Code
		limit, actual, maxSize float64
	}{
		"trade risk": {risk.Limits{MaxTradeRisk: n(50)},
			buy("ETH", 1, 2000, 1950), buy("ETH", 1.0001, 2000, 1950), bridle.TradeRiskTooLarge, 50, 50.005, 2000},
		"trade risk of a short": {risk.Limits{MaxTradeRisk: n(50)},
			sell("ETH", 1, 2000, 2050), sell("ETH", 1.0001, 2000, 2050), bridle.TradeRiskTooLarge, 50, 50.005, 2000},
		"trade risk of equity": {risk.Limits{MaxTradeRisk: n(80), MaxTradeRiskOfEquity: pct(0.5)},
			buy("ETH", 1, 2000, 1950), buy("ETH", 1.0001, 2000, 1950), bridle.TradeRiskTooLarge, 50, 50.005, 2000},
		"position": {risk.Limits{},
			buy("ETH", 2.5, 2000, 1990), buy("ETH", 2.5001, 2000, 1990), bridle.PositionTooLarge, 5000, 5000.2, 5000},
		"position of equity": {risk.Limits{MaxPositionOfEquity: pct(20)},
			sell("ETH", 1, 2000, 2010), sell("ETH", 1.0001, 2000, 2010), bridle.PositionTooLarge, 2000, 2000.2, 2000},
		"position in both forms": {risk.Limits{MaxPosition: n(1000), MaxPositionOfEquity: pct(20)},
			buy("ETH", 0.5, 2000, 1990), buy("ETH", 0.5001, 2000, 1990), bridle.PositionTooLarge, 1000, 1000.2, 1000},
		"account leverage": {risk.Limits{MaxPosition: n(1e6)},
			buy("ETH", 15, 2000, 1990), buy("ETH", 15.05, 2000, 1990), bridle.LeverageTooHigh, 3, 3.01, 30_000},
		"trade leverage": {risk.Limits{MaxTradeLeverage: 5},
			withCrossLeverage(5, buy("ETH", 1, 2000, 1990)), withCrossLeverage(6, buy("ETH", 1, 2000, 1990)), bridle.LeverageTooHigh, 5, 6, none},
		"the market's leverage": {risk.Limits{},
			withCrossLeverage(25, buy("ETH", 1, 2000, 1990)), withCrossLeverage(26, buy("ETH", 1, 2000, 1990)), bridle.LeverageTooHigh, 25, 26, none},
		// At 2.5% maintenance, 5× is liquidated at 100 × 0.8 ÷ 0.975 = 82.05.
		"distance to liquidation": {risk.Limits{MinLiquidationDistance: pct(20)},
			withIsolatedLeverage(4, buy("SOL", 1, 100, 99)), withIsolatedLeverage(5, buy("SOL", 1, 100, 99)), bridle.LiquidationTooClose, 0.2, 0.179487, none},
		"loss budget": {risk.Limits{},
			buy("ETH", 2, 2000, 1750), buy("ETH", 2.0001, 2000, 1750), bridle.LossBudgetExceeded, 500, 500.025, 4000},
		"loss budget of equity": {risk.Limits{MaxDailyLoss: n(500), MaxDailyLossOfEquity: pct(1)},
			sell("ETH", 1, 2000, 2100), sell("ETH", 1.0001, 2000, 2100), bridle.LossBudgetExceeded, 100, 100.01, 2000},
		"transaction": {risk.Limits{MaxTransaction: n(1000)},
			buy("ETH", 0.5, 2000, 1990), buy("ETH", 0.5001, 2000, 1990), bridle.TransactionTooLarge, 1000, 1000.2, 1000},
		"daily spend": {risk.Limits{MaxDailySpend: n(1000)},
			buy("ETH", 0.5, 2000, 1990), buy("ETH", 0.5001, 2000, 1990), bridle.DailySpendExceeded, 1000, 1000.2, 1000},
		"buying through the market": {risk.Limits{},
			buy("ETH", 1, 2100, 1990), buy("ETH", 1, 2100.1, 1990), bridle.PriceTooFar, 0.05, 0.05005, none},
		"selling through the market": {risk.Limits{MaxPriceDeviation: pct(1)},
			sell("ETH", 1, 1980, 2010), sell("ETH", 1, 1979.9, 2010), bridle.PriceTooFar, 0.01, 0.01005, none},
		"margin": {risk.Limits{MaxPosition: n(1e6)},
			withCrossLeverage(1, buy("ETH", 5, 2000, 1990)), withCrossLeverage(1, buy("ETH", 5.0001, 2000, 1990)), bridle.InsufficientMargin, 10_000, 10_000.2, 10_000},
	} {
		t.Run(name, func(t *testing.T) {
			runScenario(t, withLimits(c.limits), func(f *fixture) {
				refusal := f.requireRefused(c.code, c.past)
				f.requireDecimal(c.limit, refusal.Limit, "Limit")
				f.requireDecimal(c.actual, refusal.Got, "Got")
				if f.Equal(c.maxSize != none, bridle.IsSet(refusal.MaxSizeUSD)); c.maxSize != none {
					f.requireDecimal(c.maxSize, refusal.MaxSizeUSD, "MaxSizeUSD")
				}
				f.place(c.at)
			})
		})
	}
}

func TestFeesCountInTheBudgetButNotInTheTradeRisk(t *testing.T) {
	runScenario(t, scenario{fees: true, Config: risk.Config{Limits: risk.Limits{MaxTradeRisk: n(100), MaxDailyLoss: n(203.51)}}}, func(f *fixture) {
		order := withNotional(bridle.SizeForRisk(n(100), n(2000), n(1900)), buy("ETH", 0, 2000, 1900))
		f.requireDecimal(100, f.place(order).RiskUSD)
		f.place(order) // each loses 100 + 0.045% of 2000 and of 1900
		f.requireDecimal(0, f.gate.Status().LossBudget)
		f.requireDecimal(0, f.requireRefused(bridle.LossBudgetExceeded, smallEntry).MaxSizeUSD)
	})
}

func TestTheFirstMatchingCodeWins(t *testing.T) {
	l := risk.Limits{
		MaxOrdersPerMinute: 1, MaxTradeRisk: n(100), MaxLeverage: n(0.2), MinLiquidationDistance: bridle.Percent(10),
		MaxDailyLoss: n(50), MaxTransaction: n(100),
	}
	s := withLimits(l)
	s.start = midnight.Add(-90 * time.Second)
	runScenario(t, s, func(f *fixture) {
		f.enter(buy("SOL", 1, 100, 60))
		f.tradeExternally("BTC", 0.01, 100_000)
		f.tradeExternally("BTC", -0.01, 90_000)
		f.closeAt("SOL", 100)

		// The order breaks every limit, and the violations are corrected one at a time.
		o := withIsolatedLeverage(20, buy("DOGE", 10, 2000, 0))
		o.Reason = ""
		f.requireRefused(bridle.InvalidOrder, o)
		o.Reason = "now with a reason"
		f.requireRefused(bridle.SymbolNotAllowed, o)
		o.Symbol = "ETH"
		f.requireRefused(bridle.RateLimited, o)
		f.wait(time.Minute)
		f.requireRefused(bridle.HaltedDailyLoss, o)
		f.wait(time.Minute)
		f.requireRefused(bridle.NoStopLoss, o)
		o.Stop = n(1900)
		f.requireRefused(bridle.TradeRiskTooLarge, o)
		o.Stop = n(1990)
		f.requireRefused(bridle.PositionTooLarge, o)
		o.Size = n(2)
		f.requireRefused(bridle.LeverageTooHigh, o)
		o.Size, o.Stop = n(0.9), n(1900)
		f.requireRefused(bridle.LiquidationTooClose, o)
		o.Leverage = 2
		f.requireRefused(bridle.LossBudgetExceeded, o)
		o.Stop = n(1990)
		f.requireRefused(bridle.TransactionTooLarge, o)
		o.Size = n(0.05)
		f.place(o)
	})
}

func TestAllowlist(t *testing.T) {
	s := withLimits(risk.Limits{Symbols: []string{"eth", "KPEPE"}})
	s.beforeOpen = func(f *fixture) { f.setPrice("kPEPE", 0.01) }
	runScenario(t, s, func(f *fixture) {
		f.Equal("kPEPE", f.place(buy("kpepe", 2000, 0, 0.009)).Order.Symbol)
		f.Equal([]string{"ETH", "kPEPE"}, f.gate.Status().Limits.Symbols)
		f.Contains(f.requireRefused(bridle.SymbolNotAllowed, smallEntry).Reason, "ETH, kPEPE")
		f.requireRefused(bridle.SymbolNotAllowed, buy("UNLISTED", 1, 100, 99))
	})
}

func TestRateLimitIsARollingMinuteOfEntriesSent(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.enter(buy("ETH", 1, 2000, 1900))
		f.wait(30 * time.Second)
		f.requireRefused(bridle.NoStopLoss, buy("SOL", 1, 99, 0))
		f.place(sell("ETH", 0.1, 0, 0))
		f.setStop("ETH", 1950)
		f.Equal(11, f.gate.Status().OrdersRemaining, "refusals, exits and stops are free")

		crossing := with(buy("SOL", 1, 101, 98), func(o *bridle.Order) { o.TimeInForce = bridle.PostOnly })
		_, err := f.gate.Place(f.ctx, crossing)
		f.ErrorIs(err, bridle.WouldCross)
		for range 10 {
			f.place(smallEntry)
		}
		refusal := f.requireRefused(bridle.RateLimited, smallEntry)
		f.requireDecimal(12, refusal.Limit)
		f.WithinDuration(noon.Add(time.Minute), refusal.Until, 0)

		f.wait(30*time.Second - time.Millisecond)
		f.requireRefused(bridle.RateLimited, smallEntry)
		f.wait(time.Millisecond)
		f.place(smallEntry)
		f.requireRefused(bridle.RateLimited, smallEntry)
	})
}

func TestDailySpendIsReservedThenCommittedOrReleased(t *testing.T) {
	s := withLimits(risk.Limits{MaxDailySpend: n(3000)})
	s.start = midnight.Add(-time.Minute)
	runScenario(t, s, func(f *fixture) {
		order := withClientID("a", buy("ETH", 1, 1900, 1800))
		resting := f.place(order)
		f.place(order)
		f.requireDecimal(1900, f.gate.Status().Spent, "once for each id")
		refusal := f.requireRefused(bridle.DailySpendExceeded, buy("SOL", 20, 100, 99))
		f.requireDecimal(1100, refusal.MaxSizeUSD)
		f.WithinDuration(midnight, refusal.Until, 0)

		f.market.PrintTrade("ETH", n(0.25), n(1899))
		_, err := f.gate.Cancel(f.ctx, "enough", resting.OrderID)
		f.NoError(err)
		f.wait(3 * time.Second)
		f.requireDecimal(475, f.gate.Status().Spent, "only what filled")
		f.closeAt("ETH", 2000)
		f.requireDecimal(475, f.gate.Status().Spent, "an exit neither spends nor refunds")
		f.wait(time.Minute)
		f.requireDecimal(0, f.gate.Status().Spent)
		f.place(buy("SOL", 30, 100, 99))
	})
}

func TestNoEquityIsTooMuchLeverage(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.NoError(f.account.Withdraw(f.ctx, n(10_000)))
		f.wait(3 * time.Second)
		f.requireRefused(bridle.LeverageTooHigh, smallEntry)
	})
}

func TestAnyPositionNearLiquidationBlocksEntries(t *testing.T) {
	runScenario(t, withLimits(risk.Limits{MinLiquidationDistance: bridle.Percent(5)}), func(f *fixture) {
		f.enter(withIsolatedLeverage(10, buy("ETH", 1, 2000, 1850))) // liquidated at 1836.73, which is 5% under 1933.4
		f.setPrice("ETH", 1934)
		f.requireAdmitted(smallEntry)
		f.setPrice("ETH", 1933)
		f.Contains(f.requireRefused(bridle.LiquidationTooClose, smallEntry).Reason, "ETH")
	})
}

func TestCrossStopMustComeBeforeLiquidation(t *testing.T) {
	s := withLimits(risk.Limits{MaxLeverage: n(20), MaxDailyLoss: n(5000)})
	s.paper.Balance = n(400)
	runScenario(t, s, func(f *fixture) {
		// 400 + 2 × (p − 2000) = 2% × 2p at p = 1836.73.
		f.requireRefused(bridle.LiquidationTooClose, buy("ETH", 2, 2000, 1836))
		f.enter(buy("ETH", 2, 2000, 1841))
		_, err := f.gate.SetStop(f.ctx, "ETH", n(1836), "more room")
		f.requireRefusal(bridle.LiquidationTooClose, err)
	})
}

func TestMaxSizeAllowsForTheLimitsThatComeLater(t *testing.T) {
	runScenario(t, withLimits(risk.Limits{MaxTradeRisk: n(400), MaxTransaction: n(1500)}), func(f *fixture) {
		refusal := f.requireRefused(bridle.TradeRiskTooLarge, buy("ETH", 5, 2000, 1900))
		f.requireDecimal(1500, refusal.MaxSizeUSD)
		f.Contains(refusal.Reason, "$1500.00 would pass")
	})
}

func TestMaxSizePassesAndALittleMoreDoesNot(t *testing.T) {
	prices := map[string]float64{"BTC": 97_531, "ETH": 2345.6, "SOL": 187.65, "DOGE": 0.13579}
	symbols := []string{"BTC", "ETH", "SOL", "DOGE"}
	suggestionCount := 0
	property.Check(t, func(t *rapid.T) {
		between := func(name string, minimum, maxSize int) decimal.Decimal {
			return bridle.Num(rapid.IntRange(minimum, maxSize).Draw(t, name))
		}
		optional := func(name string, minimum, maxSize int, shift int32) (d decimal.Decimal) {
			if rapid.Bool().Draw(t, "has "+name) {
				d = between(name, minimum, maxSize).Shift(shift)
			}
			return d
		}
		market := paper.NewManual(paper.ManualConfig{})
		for _, symbol := range symbols {
			market.SetPrice(symbol, n(prices[symbol]))
		}
		gate, err := risk.Open(t.Context(), paper.New(market, paper.Config{Balance: between("balance", 200, 5000)}), risk.Config{Limits: risk.Limits{
			Symbols: symbols, MaxPosition: between("position", 500, 50_000), MaxDailyLoss: between("loss", 20, 5000),
			MaxLeverage: optional("leverage", 1, 30, 0), MaxTradeRisk: optional("risk", 5, 2000, 0), MinLiquidationDistance: optional("distance", 1, 30, -2),
			MaxTransaction: optional("transaction", 100, 20_000, 0), MaxDailySpend: optional("spend", 100, 50_000, 0),
		}})
		require.NoError(t, err)
		defer gate.Close()

		for range 8 {
			o := bridle.Order{
				Symbol: rapid.SampledFrom(symbols).Draw(t, "symbol"), Side: rapid.SampledFrom([]bridle.Side{bridle.Buy, bridle.Sell}).Draw(t, "side"),
				SizeUSD: between("size", 20, 30_000), Leverage: rapid.IntRange(0, 10).Draw(t, "multiple"), Reason: "a test",
			}
			behind := func(basisPoints decimal.Decimal) decimal.Decimal {
				return n(prices[o.Symbol]).Mul(n(1).Sub(o.Side.Signed(basisPoints.Shift(-4))))
			}
			o.Price, o.Stop = behind(between("price", -100, 100)), behind(between("stop", 110, 2500))
			o.Isolated = o.Leverage > 0 && rapid.Bool().Draw(t, "isolated")
			_, err := gate.Preview(t.Context(), o)
			if refusal, ok := errors.AsType[*bridle.Refusal](err); ok && bridle.IsSet(refusal.MaxSizeUSD) {
				// A lot is worth under $2 in each market, and an order needs $10.
				_, err = gate.Preview(t.Context(), withNotional(decimal.Max(refusal.MaxSizeUSD, n(11)).Add(n(2)), o))
				require.ErrorIs(t, err, bridle.ErrRefused, "more than %v", refusal)
				if o.SizeUSD = refusal.MaxSizeUSD; o.SizeUSD.IsPositive() {
					_, err = gate.Preview(t.Context(), o)
					require.NoError(t, err, "after %v", refusal)
					suggestionCount++
				}
			}
			_, _ = gate.Place(t.Context(), o)
		}
	})
	require.Positive(t, suggestionCount)
}

func TestInvalidConfigurationDoesNotStart(t *testing.T) {
	market := paper.NewManual(paper.ManualConfig{})
	venue := paper.New(market, paper.Config{})
	var unset decimal.Decimal
	for _, c := range []struct {
		expected string
		change   func(*risk.Config)
	}{
		{"Symbols is required", func(c *risk.Config) { c.Limits.Symbols = nil }},
		{"empty name", func(c *risk.Config) { c.Limits.Symbols = []string{" "} }},
		{`no market "ETHH"`, func(c *risk.Config) { c.Limits.Symbols = []string{"ETHH"} }},
		{"Unmanaged", func(c *risk.Config) { c.Limits.Unmanaged = []string{"eth"} }},
		{"MaxPosition", func(c *risk.Config) { c.Limits.MaxPosition = unset }},
		{"MaxPosition", func(c *risk.Config) { c.Limits.MaxPosition = hugeAmount }},
		{"MaxDailyLoss", func(c *risk.Config) { c.Limits.MaxDailyLoss = unset }},
		{"MaxDailyLoss", func(c *risk.Config) { c.Limits.MaxDailyLoss = n(-500) }},
		{"MaxDailyLossOfEquity", func(c *risk.Config) { c.Limits.MaxDailyLossOfEquity = n(5) }},
		{"MaxTradeRisk", func(c *risk.Config) { c.Limits.MaxTradeRisk = n(0) }},
		{"MaxLeverage", func(c *risk.Config) { c.Limits.MaxLeverage = n(0) }},
		{"MaxTradeLeverage", func(c *risk.Config) { c.Limits.MaxTradeLeverage = -1 }},
		{"MinLiquidationDistance", func(c *risk.Config) { c.Limits.MinLiquidationDistance = n(10) }},
		{"MaxOrdersPerMinute", func(c *risk.Config) { c.Limits.MaxOrdersPerMinute = -1 }},
		{"MaxOpenOrders", func(c *risk.Config) { c.Limits.MaxOpenOrders = -1 }},
		{"StaleAfter", func(c *risk.Config) { c.Limits.StaleAfter = -1 }},
		{"StopSlippage", func(c *risk.Config) { c.StopSlippage = n(10) }},
		{"CloseTimeout", func(c *risk.Config) { c.CloseTimeout = -1 }},
		{"MaxDailySpend", func(c *risk.Config) { c.Swaps, c.Limits.MaxTransaction = venue, n(100) }},
		{"exit rule", func(c *risk.Config) { c.WholePositionStop = true }},
		{"Checks[0] is nil", func(c *risk.Config) { c.Checks = []bridle.Check{nil} }},
		{"Checks[0]: no threshold", func(c *risk.Config) { c.Checks = []bridle.Check{misconfigured{}} }},
		{"Checks[0]: panic", func(c *risk.Config) { c.Checks = []bridle.Check{struct{ *misconfigured }{}} }},
	} {
		config := risk.Config{Limits: withRequiredLimits(risk.Limits{})}
		c.change(&config)
		_, err := risk.Open(t.Context(), venue, config)
		require.ErrorContains(t, err, c.expected)
	}
	_, err := risk.Open(t.Context(), nil, risk.Config{Limits: withRequiredLimits(risk.Limits{})})
	require.ErrorContains(t, err, "venue")
}

type misconfigured struct{ bridle.CheckFunc }

func (misconfigured) Validate() error { return errors.New("no threshold") }
