package report

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle/decisionlog/stats"
	"github.com/bridle-go/bridle/internal/display"
)

// maxYears bounds the table of monthly returns.
const maxYears = 50

type statisticsView struct {
	Rows            []stats.Row
	Symbols, Months *table
}

type table struct {
	Header []string
	Rows   []tableRow
}

type tableRow struct {
	Label string
	Cells []cell
}

// cell is a table cell. Its Style is a CSS class.
type cell struct{ Text, Style string }

func newUSDCell(usd decimal.Decimal) cell {
	return cell{formatSignedUSD(usd), selectSignStyle(usd.Round(2).Sign())}
}

// selectHeatStyle returns one of four shades for each sign. The darkest is that of maxMagnitude.
func selectHeatStyle(value, maxMagnitude float64) string {
	if value == 0 {
		return ""
	}
	return fmt.Sprintf("heat%.0f", math.Copysign(math.Ceil(4*min(1, math.Abs(value)/maxMagnitude)), value))
}

// newStatisticsView returns nil if there is neither equity nor a trade.
func newStatisticsView(summary *stats.Summary) *statisticsView {
	if len(summary.Days) == 0 && summary.TradeCount == 0 {
		return nil
	}
	view := &statisticsView{Rows: summary.ReturnRows(), Months: newMonthTable(summary.MonthlyReturns())}
	if summary.TradeCount > 0 {
		view.Rows, view.Symbols = append(view.Rows, summary.TradingRows()...), newSymbolTable(summary.BySymbol)
	}
	return view
}

func newSymbolTable(bySymbol map[string]stats.Trading) *table {
	symbols := slices.DeleteFunc(slices.Sorted(maps.Keys(bySymbol)), func(symbol string) bool { return bySymbol[symbol].TradeCount == 0 })
	slices.SortStableFunc(symbols, func(a, b string) int { return bySymbol[b].NetPnL.Abs().Cmp(bySymbol[a].NetPnL.Abs()) })
	symbolTable := &table{Header: []string{"Symbol", "Net PnL", "Trades", "Win rate", "Profit factor", "Fees", "Funding", "Time in market"}}
	for _, symbol := range symbols[:min(len(symbols), maxSymbols)] {
		trading := bySymbol[symbol]
		symbolTable.Rows = append(symbolTable.Rows, tableRow{symbol, append(newTradingCells(&trading), cell{Text: trading.TimeInMarket.Percent()})})
	}
	return symbolTable
}

// newTradingCells returns net PnL, trade count, win rate, profit factor, fees and funding.
func newTradingCells(trading *stats.Trading) []cell {
	return []cell{
		newUSDCell(trading.NetPnL), {Text: display.FormatCount(trading.TradeCount)}, {Text: trading.WinRate.Percent()},
		{Text: trading.ProfitFactor.String()}, {Text: display.FormatUSD(trading.Fees)}, {Text: formatSignedUSD(trading.Funding)},
	}
}

// newRefusedCell is highlighted if most entries were refused.
func newRefusedCell(trading *stats.Trading) cell {
	refused := cell{Text: display.FormatCount(trading.RefusedEntryCount) + " of " + display.FormatCount(trading.EntryCount)}
	if trading.Warning() != "" {
		refused.Style = "heat-3"
	}
	return refused
}

func newMonthTable(months []stats.Month) *table {
	if len(months) == 0 {
		return nil
	}
	monthTable := &table{Header: []string{"Year", "Total"}}
	for month := time.January; month <= time.December; month++ {
		monthTable.Header = append(monthTable.Header, month.String()[:3])
	}
	largest := slices.MaxFunc(months, func(a, b stats.Month) int { return cmp.Compare(math.Abs(a.Return), math.Abs(b.Return)) })
	var yearGrowth float64
	for i, month := range months {
		if i == 0 || month.Month == time.January {
			monthTable.Rows, yearGrowth = append(monthTable.Rows, tableRow{strconv.Itoa(month.Year), make([]cell, 13)}), 1
		}
		yearGrowth *= 1 + month.Return
		cells := monthTable.Rows[len(monthTable.Rows)-1].Cells
		cells[0] = cell{stats.NewMetric(yearGrowth - 1).Percent(), selectSignStyle(cmp.Compare(yearGrowth, 1))}
		cells[month.Month] = cell{stats.NewMetric(month.Return).Percent(), selectHeatStyle(month.Return, math.Abs(largest.Return))}
	}
	if len(monthTable.Rows) == 1 { // on a narrow screen, empty columns would push the run's months out of view
		first, last := int(months[0].Month), int(months[len(months)-1].Month)
		cells := monthTable.Rows[0].Cells
		monthTable.Rows[0].Cells = slices.Concat(cells[:1], cells[first:last+1])
		monthTable.Header = slices.Concat(monthTable.Header[:2], monthTable.Header[first+1:last+2])
	}
	monthTable.Rows = monthTable.Rows[max(0, len(monthTable.Rows)-maxYears):]
	return monthTable
}
