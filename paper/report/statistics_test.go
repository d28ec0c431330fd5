package report_test

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/decisionlog/stats"
	"github.com/bridle-go/bridle/paper/report"
)

func makeTradeRecord(minute int, symbol string, netPnL int, cause bridle.ExitCause) decisionlog.Record {
	return decisionlog.Record{Time: addMinutes(minute), Tool: decisionlog.TradeClosed, Trade: &bridle.ClosedTrade{
		Symbol: symbol, Side: bridle.Sell, OpenedAt: addMinutes(minute - 1), ClosedAt: addMinutes(minute), Size: bridle.Num(2),
		EntryPrice: bridle.USD(100), ExitPrice: bridle.USD(90), NetPnL: bridle.USD(netPnL), InitialRisk: bridle.USD(10), RMultiple: float64(netPnL) / 10, ExitCause: cause,
	}}
}

func makeFillRecord(kind string) decisionlog.Record {
	return decisionlog.Record{
		Time: startTime, Tool: decisionlog.ExchangeFill, Reason: "Not an agent decision: a fill.", Request: decisionlog.Request{Symbol: "ETH", Kind: kind},
		Outcome: &decisionlog.Outcome{Kind: decisionlog.Filled, AvgPrice: bridle.USD(100)},
	}
}

func (w parsedPage) getSection(id string) string {
	return extractText(extractBetween(w.html, `id="`+id+`">`, "</section>"))
}

func TestStopOutsCountPositionsAndNotFills(t *testing.T) {
	entry, stop := makeFillRecord("resting_order"), makeFillRecord("stop_loss")
	assert.Equal(t, "7|2 stop-outs", renderPage(t, &report.Page{}, newLog(t, entry, entry, stop, stop, stop, entry, stop)).getTile("Fills"))
	withTrades := newLog(t, entry, stop, entry, stop, makeTradeRecord(1, "ETH", -5, bridle.ExitByStopLoss))
	assert.Equal(t, "1|4 fills|1 stop-out", renderPage(t, &report.Page{}, withTrades).getTile("Trades"))
}

func TestPlainBotsPageDoesNotMentionAnAgent(t *testing.T) {
	getContent := func(records ...decisionlog.Record) string {
		return strings.ToLower(extractBetween(renderPage(t, &report.Page{}, newLog(t, records...)).html, "<body>", "<script>"))
	}
	assert.NotContains(t, getContent(makeFillRecord("stop_loss")), "agent")
	assert.Contains(t, getContent(decisionlog.Record{Tool: decisionlog.ToolCall}), "agent")
}

func TestStatisticsSymbolsMonthsAndTrades(t *testing.T) {
	var page report.Page
	page.AddEquity(startTime, bridle.USD(1000))
	page.AddEquity(startTime.AddDate(0, 0, 1), bridle.USD(1100))
	page.AddEquity(startTime.AddDate(0, 1, 0), bridle.USD(990))
	actual := renderPage(t, &page, newLog(t, makeTradeRecord(1, "ETH", 20, bridle.ExitByOrder), makeTradeRecord(2, "BTC", -30, bridle.ExitByStopLoss)))

	assert.Contains(t, actual.getSection("statistics"), "|Max drawdown|10.00%|")
	assert.Contains(t, actual.getSection("statistics"), "|Win rate|50.00%|Profit factor|0.67|")
	assert.Regexp(t, `\|BTC\|−\$30.00\|1\|0.00%.*\|ETH\|\+\$20.00\|1\|100.00%\|undefined`, actual.getSection("symbols"))
	assert.Contains(t, actual.getSection("months"), "|Total|Sep|Oct|2026|-1.00%|10.00%|-10.00%")
	require.Len(t, actual.Trades, 2)
	assert.Equal(t, []any{"BTC", "short", 2., 100., 90., -30., -3., "stop"}, actual.Trades[0][2:])
}

func TestMostlyRefusedRunHasAWarning(t *testing.T) {
	const warning = `class="warning"`
	assert.Contains(t, renderPage(t, &report.Page{}, newLog(t, makeRecord(0), makeRecord(1), makeRecord(5))).html, warning+` role="alert">2 of 3 entries were refused`)
	assert.NotContains(t, renderPage(t, &report.Page{}, newLog(t, makeRecord(0), makeRecord(1))).html, warning)
}

func TestHeatMapHasTheBestRunOfEachCell(t *testing.T) {
	var page report.Page
	for _, run := range [][4]float64{{1, 10, 0, -2}, {1, 20, 0, 0.5}, {1, 20, 1, 1}, {2, 30, 0, 2}} {
		page.AddRun(report.Run{
			Name: fmt.Sprint("<b>", run[3]), Parameters: map[string]float64{"fast": run[0], "slow": run[1], "stop": run[2]},
			Stats: &stats.Summary{Sharpe: stats.NewMetric(run[3])},
		})
	}
	actual := renderPage(t, &page, nil)
	assert.Contains(t, actual.html, `<tr><th>1</th><td class="heat-4">-2.00</td><td class="heat2">1.00</td><td></td></tr>`)
	assert.Regexp(t, `Entries refused\|<b>2\|.*\|<b>1\|.*\|<b>0.5\|.*\|<b>-2\|`, actual.getSection("runs"))

	page.AddRun(report.Run{})
	assert.ErrorContains(t, page.Write(t.Context(), io.Discard, nil), "Stats is nil")
}

func TestLargeSweepIsGrouped(t *testing.T) {
	var page report.Page
	for i := range 1000 {
		page.AddRun(report.Run{Parameters: map[string]float64{"period": float64(i)}, Stats: &stats.Summary{Sharpe: stats.NewMetric(float64(i))}})
	}
	section := renderPage(t, &page, nil).getSection("runs")
	assert.Contains(t, section, "|980–999|19.00|39.00|")
	assert.Contains(t, section, "The first 100 are listed")
}

func TestInABrowserTradesAndFiguresAreShown(t *testing.T) {
	var page report.Page
	page.AddFigure("Fan chart", []byte(`<svg xmlns="http://www.w3.org/2000/svg"><script>console.log(1)</script></svg>`))
	document := loadInBrowser(t, &page, newLog(t, makeTradeRecord(1, "<img>", 25, bridle.ExitByTakeProfit)), "")
	assert.Equal(t, "<img>|$25.00|2.50|short|2026-09-24 12:00:00|2026-09-24 12:01:00|2|100|90|take-profit", extractText(extractBetween(document, `id="trade-rows">`, "</tbody>")))
	assert.Contains(t, document, `alt="Fan chart" src="data:image/svg+xml;base64,`)
}

func TestInABrowserStrategiesAreDrawnAndFiltered(t *testing.T) {
	var records []decisionlog.Record
	for i, strategy := range []string{"trend", "<pair>", "trend"} {
		record := makeTradeRecord(1+i, "ETH", 10*(1+i), bridle.ExitByOrder)
		record.Strategy, record.Trade.Strategy = strategy, strategy
		records = append(records, record)
	}
	log := newLog(t, append(records, decisionlog.Record{Time: addMinutes(9), Tool: decisionlog.Halt, Strategy: "trend"})...)
	assert.Regexp(t, `\|<pair>\|\+\$20.00\|1\|.*\|0\|trend\|\+\$40.00\|2\|.*\|1$`, renderPage(t, &report.Page{}, log).getSection("strategies"))

	document := loadInBrowser(t, &report.Page{}, log, "strategy=<pair>")
	assert.Contains(t, extractBetween(document, `id="strategy-pnl"`, "</section>"), "<canvas")
	assert.Equal(t, "2026-09-24 12:02:00|trade closed · <pair>|net PnL $20.00", extractRows(document))
}
