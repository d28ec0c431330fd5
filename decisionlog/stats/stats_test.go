package stats_test

import (
	"encoding/json"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/decisionlog/stats"
)

var startTime = time.Date(2026, time.January, 28, 0, 0, 0, 0, time.UTC)

func addHours(hours int) time.Time { return startTime.Add(time.Duration(hours) * time.Hour) }

func assertMetric(t *testing.T, expected float64, metric stats.Metric) {
	t.Helper()
	actual, defined := metric.Float64()
	require.True(t, defined)
	assert.InDelta(t, expected, actual, 1e-9)
}

func makeTrade(symbol string, openHour, closeHour int, netPnL float64) *bridle.ClosedTrade {
	return &bridle.ClosedTrade{
		Symbol: symbol, OpenedAt: addHours(openHour), ClosedAt: addHours(closeHour), ExitCause: bridle.ExitByOrder,
		NetPnL: bridle.USD(netPnL), Fees: bridle.USD(0.5), Funding: bridle.USD(-0.25), InitialRisk: bridle.USD(10), RMultiple: netPnL / 10,
	}
}

func summarizeRecords(t *testing.T, records ...decisionlog.Record) *stats.Summary {
	log := decisionlog.NewMemory(0)
	for i := range records {
		require.NoError(t, log.Append(t.Context(), &records[i]))
	}
	summary, err := stats.FromLog(t.Context(), log, decisionlog.Filter{NewestFirst: true})
	require.NoError(t, err)
	return summary
}

// The expected values were computed with empyrical 0.5.5.
func TestRatiosMatchEmpyrical(t *testing.T) {
	var collector stats.Collector
	equity := bridle.USD(10_000)
	collector.Equity.Add(startTime, equity)
	for day, percent := range []int{1, 10, -4, 2, 3, 2, 1, -10} {
		equity = equity.Mul(bridle.Percent(100 + percent))
		collector.Equity.Add(addHours(24*day+23), equity)
	}
	summary := collector.Summary()
	assertMetric(t, 2.0746675114, summary.Sharpe)
	assertMetric(t, 3.1357573468, summary.Sortino)
	assertMetric(t, 47.1176287158, summary.Calmar)
	assertMetric(t, 0.9136465400*math.Sqrt(365.0/252), summary.Volatility)
	assertMetric(t, 0.1, summary.MaxDrawdown)
	assertMetric(t, 3, summary.LongestDrawdownDays)

	months := summary.MonthlyReturns()
	require.Len(t, months, 2)
	assert.InDelta(t, 1.01*1.1*0.96*1.02-1, months[0].Return, 1e-12)
	assert.InDelta(t, 1.03*1.02*1.01*0.9-1, months[1].Return, 1e-12)
}

func TestDrawdownIsIntradayAndMissingDaysAreFlat(t *testing.T) {
	var collector stats.Collector
	for _, sample := range [][2]int{{0, 100}, {1, 120}, {2, 90}, {1, 5}, {3, 110}, {73, 110}} {
		collector.Equity.Add(addHours(sample[0]), bridle.USD(sample[1]))
	}
	summary := collector.Summary()
	assertMetric(t, 0.25, summary.MaxDrawdown)
	assertMetric(t, 3, summary.LongestDrawdownDays)
	require.Len(t, summary.Days, 4)
	assert.Equal(t, stats.Day{Date: addHours(48), Equity: bridle.USD(110)}, summary.Days[2])
}

func TestTooLittleDataIsUndefined(t *testing.T) {
	var empty, flat, steady stats.Collector
	equity := bridle.USD(100)
	steady.Equity.Add(startTime, equity)
	for day := range 5 {
		flat.Equity.Add(addHours(24*day), bridle.USD(100))
		equity = equity.Mul(bridle.Percent(101))
		steady.Equity.Add(addHours(24*day+1), equity)
	}
	steady.AddTrade(makeTrade("ETH", 0, 1, 5))
	for collector, keys := range map[*stats.Collector][]string{
		&empty:  {"return", "volatility", "sharpe", "sortino", "calmar", "maxDrawdown", "winRate", "expectancy", "timeInMarket", "slippage"},
		&flat:   {"sharpe", "sortino", "calmar", "winRate"},
		&steady: {"sharpe", "sortino", "calmar", "profitFactor"},
	} {
		encoded, err := json.Marshal(collector.Summary())
		require.NoError(t, err)
		for _, key := range keys {
			assert.Contains(t, string(encoded), `"`+key+`":null`)
		}
		var decoded stats.Summary
		require.NoError(t, json.Unmarshal(encoded, &decoded))
		assert.Equal(t, collector.Summary().String(), decoded.String())
		assert.NotContains(t, decoded.String(), "NaN")
	}
}

func TestTradeStatisticsBySymbolAndInTotal(t *testing.T) {
	summary := summarizeRecords(t,
		decisionlog.Record{Time: startTime, Tool: decisionlog.Hold},
		decisionlog.Record{Time: addHours(3), Tool: decisionlog.TradeClosed, Trade: makeTrade("kPEPE", 2, 3, -10)},
		decisionlog.Record{Time: addHours(4), Tool: decisionlog.TradeClosed, Trade: makeTrade("ETH", -5, 4, 30)},
		decisionlog.Record{Time: addHours(9), Tool: decisionlog.TradeClosed, Trade: makeTrade("ETH", 8, 9, -5)},
		decisionlog.Record{Time: addHours(10), Tool: decisionlog.TradeClosed, Trade: makeTrade("ETH", 9, 10, 0)},
	)
	assert.Equal(t, "4 15 2 -1", fmt.Sprint(summary.TradeCount, summary.NetPnL, summary.Fees, summary.Funding))
	assertMetric(t, 0.25, summary.WinRate)
	assertMetric(t, 2, summary.ProfitFactor)
	assertMetric(t, 3.75, summary.Expectancy)
	assertMetric(t, 0.375, summary.MeanRMultiple)
	assertMetric(t, 0.6, summary.TimeInMarket)
	assertMetric(t, 6, summary.BySymbol["ETH"].ProfitFactor)
	assertMetric(t, 0.1, summary.BySymbol["kPEPE"].TimeInMarket)
	assert.Regexp(t, `Net PnL +\$15.00 +\$25.00 +−\$10.00`, summary.String())
}

func TestDepositsAndLateDayEndsDoNotDistortALog(t *testing.T) {
	makeRecord := func(hour, equity, dailyPnL int) decisionlog.Record {
		return decisionlog.Record{Time: addHours(hour), Tool: decisionlog.Hold, Context: &decisionlog.Context{AccountValueUSD: bridle.USD(equity), DayResultUSD: bridle.USD(dailyPnL)}}
	}
	dayEnd := makeRecord(26, 1100, 100)
	dayEnd.Tool, dayEnd.Request.Date = decisionlog.DayEnd, "2026-01-28"
	summary := summarizeRecords(t,
		makeRecord(1, 1000, 0), makeRecord(25, 1100, 0), dayEnd,
		makeRecord(30, 5050, 50),  // after a deposit of 3,900
		makeRecord(50, 101, -101), // after a withdrawal of 4,848
	)
	assertMetric(t, 1.1*1.01*0.98-1, summary.Return)
	assertMetric(t, 0.02, summary.MaxDrawdown)
}

func TestLongLogKeepsEveryDay(t *testing.T) {
	var collector stats.Collector
	const dayCount = 5000
	for day := range dayCount {
		collector.AddRecord(&decisionlog.Record{Time: addHours(24 * day), Context: &decisionlog.Context{AccountValueUSD: bridle.USD(10_001 + day), DayResultUSD: bridle.USD(1)}})
		if day%1500 == 0 {
			require.Len(t, collector.Summary().Days, day+1)
		}
	}
	assertMetric(t, 0.5, collector.Summary().Return)
}

func TestSlippageIsSignedAndWeightedByValue(t *testing.T) {
	makeFill := func(side bridle.Side, size, price float64) decisionlog.Record {
		return decisionlog.Record{
			Time: startTime, Tool: decisionlog.ExchangeFill, Request: decisionlog.Request{Symbol: "ETH", Side: side, ReferencePrice: bridle.USD(100)},
			Outcome: &decisionlog.Outcome{Kind: decisionlog.Filled, TotalSize: bridle.Num(size), AvgPrice: bridle.USD(price)},
		}
	}
	assertMetric(t, (0.1+3*0.5)/400, summarizeRecords(t, makeFill(bridle.Buy, 1, 100.1), makeFill(bridle.Sell, 3, 99.5)).Slippage)
}

func TestMostlyRefusedRunIsFlagged(t *testing.T) {
	allowed := decisionlog.Record{Time: startTime, Tool: decisionlog.PlaceOrder, Request: decisionlog.Request{Symbol: "ETH"}, Risk: &decisionlog.Risk{Allowed: true}}
	refused, exit := allowed, allowed
	refused.Risk, refused.Request.Symbol, exit.Request.ReduceOnly = &decisionlog.Risk{Code: bridle.PositionTooLarge}, "\x1b[2J", true
	call := refused
	call.Tool = decisionlog.ToolCall

	assert.Empty(t, summarizeRecords(t, allowed, refused, call).Warning())
	text := summarizeRecords(t, allowed, exit, exit, refused, refused, call).String()
	assert.Regexp(t, "^WARNING: 2 of 3 entries were refused, most often as POSITION_TOO_LARGE", text)
	assert.NotContains(t, text, "\x1b")
}

func BenchmarkMillionTrades(b *testing.B) {
	trades := make([]*bridle.ClosedTrade, 1_000_000)
	for i := range trades {
		trades[i] = makeTrade([]string{"BTC", "ETH", "SOL"}[i%3], i-i%7, i+1, float64(i%201-100)/4)
	}
	for b.Loop() {
		var collector stats.Collector
		for _, trade := range trades {
			collector.AddTrade(trade)
		}
		require.Equal(b, len(trades), collector.Summary().TradeCount)
	}
}

func TestStatisticsByStrategy(t *testing.T) {
	trend, external := makeTrade("ETH", 0, 1, 30), makeTrade("ETH", 1, 2, 5)
	trend.Strategy = "trend"
	summary := summarizeRecords(t,
		decisionlog.Record{Time: startTime, Tool: decisionlog.TradeClosed, Strategy: "trend", Trade: trend},
		decisionlog.Record{Time: startTime, Tool: decisionlog.TradeClosed, Trade: external},
		decisionlog.Record{Time: startTime, Tool: decisionlog.Halt, Strategy: "reversion"},
	)
	assert.Regexp(t, `(?s)Total +reversion +trend.*Net PnL +\$35.00 +\$0.00 +\$30.00`, summary.String())
	assert.Equal(t, []int{1, 1, 0}, []int{summary.HaltCount, summary.ByStrategy["reversion"].HaltCount, summary.ByStrategy["trend"].HaltCount})
}
