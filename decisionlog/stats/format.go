package stats

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/display"
)

// Row is a statistic formatted for a table.
type Row struct{ Label, Value string }

// ReturnRows formats the statistics of the equity curve.
func (s *Summary) ReturnRows() []Row {
	return []Row{
		{"Return", s.Return.Percent()},
		{"Annual return", s.AnnualReturn.Percent()},
		{"Annual volatility", s.Volatility.Percent()},
		{"Sharpe ratio", s.Sharpe.String()},
		{"Sortino ratio", s.Sortino.String()},
		{"Calmar ratio", s.Calmar.String()},
		{"Max drawdown", s.MaxDrawdown.Percent()},
		{"Longest drawdown", s.LongestDrawdownDays.format("%.1f days", 1)},
	}
}

// TradingRows formats the statistics of the trades and requests.
func (t *Trading) TradingRows() []Row {
	expectancy := t.Expectancy.String()
	if t.Expectancy.defined {
		expectancy = display.FormatUSD(bridle.USD(t.Expectancy.value))
	}
	return []Row{
		{"Trades", display.FormatCount(t.TradeCount)},
		{"Net PnL", display.FormatUSD(t.NetPnL)},
		{"Win rate", t.WinRate.Percent()},
		{"Profit factor", t.ProfitFactor.String()},
		{"Expectancy", expectancy},
		{"Mean R multiple", t.MeanRMultiple.String()},
		{"Stop-outs", display.FormatCount(t.ExitCauses[bridle.ExitByStopLoss])},
		{"Time in market", t.TimeInMarket.Percent()},
		{"Fees", display.FormatUSD(t.Fees)},
		{"Funding", display.FormatUSD(t.Funding)},
		{"Slippage", t.Slippage.format("%.1f bp", 1e4)},
		{"Entries refused", display.FormatCount(t.RefusedEntryCount) + " of " + display.FormatCount(t.EntryCount)},
	}
}

// String returns the summary as a text table, with [Trading.Warning] first and a column for each strategy,
// or else for each of several symbols.
func (s *Summary) String() string {
	var text strings.Builder
	if warning := s.Warning(); warning != "" {
		fmt.Fprintf(&text, "WARNING: %s\n\n", warning)
	}
	if !s.Start.IsZero() {
		fmt.Fprintf(&text, "%s to %s UTC\n\n", s.Start.UTC().Format(time.DateTime), s.End.UTC().Format(time.DateTime))
	}
	var lines [][]string
	for _, row := range s.ReturnRows() {
		lines = append(lines, []string{row.Label, row.Value})
	}
	lines = append(append(lines, nil), s.formatTradingLines()...)
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, cells := range lines {
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	_ = table.Flush() // a strings.Builder cannot fail
	return text.String()
}

func (s *Summary) formatTradingLines() (lines [][]string) {
	columns := []Trading{s.Trading}
	parts := s.ByStrategy
	if len(parts) == 0 && len(s.BySymbol) > 1 {
		parts = s.BySymbol
	}
	if len(parts) > 0 {
		header := []string{"", "Total"}
		for _, name := range slices.Sorted(maps.Keys(parts)) {
			header, columns = append(header, escapeText(name)), append(columns, parts[name])
		}
		lines = append(lines, header)
	}
	for i, row := range s.TradingRows() {
		cells := []string{row.Label}
		for _, column := range columns {
			cells = append(cells, column.TradingRows()[i].Value)
		}
		lines = append(lines, cells)
	}
	for _, code := range s.sortRefusalCodes() {
		cells := []string{"  " + escapeText(string(code))}
		for _, column := range columns {
			cells = append(cells, display.FormatCount(column.Refusals[code]))
		}
		lines = append(lines, cells)
	}
	return lines
}

// escapeText keeps control characters in a log's text from reaching a terminal.
func escapeText(text string) string { return strings.Trim(strconv.Quote(text), `"`) }
