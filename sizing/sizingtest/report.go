package sizingtest

import (
	"bytes"
	_ "embed" // the page template
	"fmt"
	"html/template"
	"io"
	"math"
	"strings"
	"text/tabwriter"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

//go:embed page.html
var reportTemplate string

// String returns the results as a text table, one row for each sizer.
func (c *Comparison) String() string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range c.formatRows() {
		_, _ = io.WriteString(table, strings.Join(row, "\t")+"\n") // a Builder does not fail
	}
	_ = table.Flush()
	return c.formatSummary() + "\n" + text.String()
}

// WriteHTML writes a page with the table and a fan chart of each sizer's equity. The page
// has no script and loads nothing.
func (c *Comparison) WriteHTML(w io.Writer) error {
	page, err := template.New("page").Parse(reportTemplate)
	if err != nil {
		return err
	}
	rows := c.formatRows()
	return page.Execute(w, struct {
		Summary string
		Header  []string
		Rows    [][]string
		Charts  []fanChart
	}{c.formatSummary(), rows[0], rows[1:], layoutCharts(c.Results)})
}

// AddToReport adds each sizer's fan chart to page, which is typically a
// [github.com/bridle-go/bridle/paper/report.Page].
func (c *Comparison) AddToReport(page interface {
	AddFigure(title string, svg []byte)
}) error {
	layout, err := template.New("page").Parse(reportTemplate)
	if err != nil {
		return err
	}
	for _, chart := range layoutCharts(c.Results) {
		var svg bytes.Buffer
		if err := layout.ExecuteTemplate(&svg, "chart", chart); err != nil {
			return err
		}
		page.AddFigure("Equity under "+chart.Name+": the median, and 50% and 90% of paths", svg.Bytes())
	}
	return nil
}

func (c *Comparison) formatSummary() string {
	return message.NewPrinter(language.English).Sprintf("%d paths of %d trades from %s, drawn from %d trades in blocks of %d. Ruin is a loss of %.4g%%.",
		c.Config.Paths, c.Config.TradesPerPath, formatUSD(c.Config.Equity.InexactFloat64()), c.SampleSize, c.Config.BlockLength, 100*c.Config.RuinLoss)
}

// formatRows returns the header and then the results.
func (c *Comparison) formatRows() [][]string {
	rows := [][]string{{"sizer", "growth/trade", "equity p5", "median", "p95", "drawdown median", "p95", "ruin", "refused"}}
	for _, r := range c.Results {
		rows = append(rows, []string{
			r.Name, fmt.Sprintf("%.3f%%", 100*r.GrowthRate),
			formatUSD(r.FinalEquity.P5), formatUSD(r.FinalEquity.Median), formatUSD(r.FinalEquity.P95),
			formatPercent(r.MaxDrawdown.Median), formatPercent(r.MaxDrawdown.P95), formatPercent(r.RuinProbability), formatPercent(r.RefusedFraction),
		})
	}
	return rows
}

func formatPercent(fraction float64) string {
	if fraction > 0 && fraction < 0.0005 {
		return "<0.1%"
	}
	return fmt.Sprintf("%.1f%%", 100*fraction)
}

func formatUSD(amount float64) string {
	switch {
	case amount < 10 || amount >= 999.5e9:
		return fmt.Sprintf("$%.3g", amount)
	case amount >= 999.5e6:
		return fmt.Sprintf("$%.3gB", amount/1e9)
	case amount >= 1e6:
		return fmt.Sprintf("$%.3gM", amount/1e6)
	}
	return message.NewPrinter(language.English).Sprintf("$%d", int64(math.Round(amount)))
}
