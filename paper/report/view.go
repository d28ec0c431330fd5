package report

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog/stats"
	"github.com/bridle-go/bridle/internal/display"
)

// With lineBuckets and maxComparisons, these keep the charts under 3.5 MB
// for any input. The decision list gets the remaining bytes.
const (
	maxDays          = 4000
	maxPricesPerPage = 12_000
	maxMarksPerPage  = 12_000
)

// view is the page's content.
type view struct {
	Title, Note, Span string
	Tiles             []tile
	Notices           []string
	// Warning is shown prominently, above the tiles.
	Warning    string
	HasAgent   bool
	Statistics *statisticsView
	Strategies *strategiesView
	Runs       *runsView
	Figures    []figure
	Refusals   []refusal
	// EquityNote, DaysNote and CostsNote are shown below their headings.
	EquityNote, DaysNote, CostsNote string
	Charts                          charts
}

// tile is a headline figure. Its Style is "gain", "loss" or "".
type tile struct {
	Label, Value, Style string
	Notes               []string
}

type refusal struct {
	Code, Count string
	// Width is that of its bar, in percent.
	Width int
}

// charts is the data of the page's script: RunReport in web/report.js.
type charts struct {
	Accounts   []accountChart    `json:"accounts"`
	Days       dayChart          `json:"days"`
	Markets    []marketChart     `json:"markets"`
	Records    int               `json:"records"`
	Rows       []json.RawMessage `json:"rows"`
	TradeCount int               `json:"tradeCount"`
	Trades     []tradeRow        `json:"trades"`
	Strategies []strategyChart   `json:"strategies"`
}

type accountChart struct {
	Name     string `json:"name"`
	Equity   series `json:"equity"`
	Drawdown series `json:"drawdown"`
}

// dayChart has fees and funding as running totals.
type dayChart struct {
	Time    []int64      `json:"time"`
	Result  []coordinate `json:"result"`
	Limit   []coordinate `json:"limit"`
	Fees    []coordinate `json:"fees"`
	Funding []coordinate `json:"funding"`
}

type marketChart struct {
	Symbol string              `json:"symbol"`
	Note   string              `json:"note"`
	Price  series              `json:"price"`
	Marks  map[markKind]series `json:"marks"`
}

func (p *Page) buildView(d *logSummary) (*view, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.err != nil {
		return nil, p.err
	}
	v := &view{Title: cmp.Or(truncate(p.Title, 200), "Bridle report"), Note: truncate(p.Note, maxDetailLength)}
	v.Charts.Records = d.records
	primary := &p.equity
	if primary.isEmpty() {
		primary, v.EquityNote = &d.equity, "As the log has it at each decision. Moves in between are not seen, and deposits and withdrawals count."
		if d.lateFills > 0 {
			v.Notices = append(v.Notices, "Equity and drawdown leave out "+formatPlural(d.lateFills, "fill")+" since the log last gave the account's value.")
		}
	}
	v.addSpan(d, primary)
	v.addAccounts(primary, p.comparisons)
	v.addDays(d.days, p.days, p.DailyLoss)
	d.statistics.Equity = p.equityStatistics
	summary := d.statistics.Summary()
	v.Warning, v.HasAgent, v.Figures = summary.Warning(), d.hasAgent, p.figures
	v.Statistics, v.Runs = newStatisticsView(summary), newRunsView(p.runs)
	v.Charts.TradeCount, v.Charts.Trades = summary.TradeCount, d.trades.listRows()
	v.addStrategies(p, d, summary.ByStrategy)
	v.addCounts(d, summary)
	v.addMarkets(d, p.prices)
	if d.undatedCount > 0 {
		v.Notices = append(v.Notices, "The charts and the count of fills leave out "+formatPlural(d.undatedCount, "record")+" whose time cannot be read.")
	}
	if d.timeWentBackward {
		v.Notices = append(v.Notices, "Time runs backward in this log. If it holds several runs, the figures mix them.")
	}
	return v, nil
}

func (v *view) addSpan(d *logSummary, primary *account) {
	var times []int64
	if !d.first.IsZero() {
		times = append(times, d.first.UnixMilli(), d.last.UnixMilli())
	}
	if !primary.isEmpty() {
		times = append(times, primary.start.time, primary.equity.buckets[len(primary.equity.buckets)-1].last.time)
	}
	if len(times) == 0 {
		return
	}
	const layout = "2 Jan 2006 15:04"
	v.Span = time.UnixMilli(slices.Min(times)).UTC().Format(layout) + " to " + time.UnixMilli(slices.Max(times)).UTC().Format(layout) + " UTC"
}

func (v *view) addAccounts(primary *account, others []*account) {
	v.Charts.Accounts = []accountChart{}
	if primary.isEmpty() {
		return
	}
	draw := func(name string, a *account) {
		v.Charts.Accounts = append(v.Charts.Accounts, accountChart{name, a.equity.buildLine(a.start), a.drawdown.buildLine(point{a.start.time, 0})})
	}
	draw("This run", primary)
	change := newUSDTile("Change in equity", primary.last.Sub(primary.first), display.FormatUSD(primary.first)+" to "+display.FormatUSD(primary.last))
	drawdown := tile{Label: "Worst drawdown", Value: formatDrawdown(primary.maxDrawdown)}
	for _, other := range others {
		label := cloneName(other.name)
		draw(label, other)
		change.Notes = append(change.Notes, label+": "+formatSignedUSD(other.last.Sub(other.first)))
		drawdown.Notes = append(drawdown.Notes, label+": "+formatDrawdown(other.maxDrawdown))
	}
	v.Tiles = append(v.Tiles, change, drawdown)
}

// addDays takes each day from the first available source: its DayEnd record,
// then [Page.AddDay], then the context of its last record.
func (v *view) addDays(days, supplied map[int64]day, dailyLoss decimal.Decimal) {
	for key, d := range supplied {
		if !days[key].ended {
			days[key] = d
		}
	}
	keys, chart := slices.Sorted(maps.Keys(days)), &v.Charts.Days
	if len(keys) == 0 {
		return
	}
	var worst day
	var limit, fees, funding decimal.Decimal
	var daysOverLimit, openDayCount int
	for i, key := range keys {
		d := days[key]
		limit = cmp.Or(d.Limit, dailyLoss, limit)
		d.Limit = limit
		if i == 0 || d.Result.LessThan(worst.Result) {
			worst = d
		}
		limitLine, totalFees, totalFunding := gap, gap, gap
		if bridle.IsSet(limit) {
			limitLine = -toCoordinate(limit)
			if d.Result.LessThan(limit.Neg()) {
				daysOverLimit++
			}
		}
		if d.costsKnown {
			fees, funding = fees.Add(d.Fees), funding.Add(d.Funding)
			totalFees, totalFunding = toCoordinate(fees.Round(2)), toCoordinate(funding.Round(2))
		} else {
			openDayCount++
		}
		if len(keys)-i <= maxDays {
			chart.Time, chart.Result, chart.Limit = append(chart.Time, key), append(chart.Result, toCoordinate(d.Result)), append(chart.Limit, limitLine)
			chart.Fees, chart.Funding = append(chart.Fees, totalFees), append(chart.Funding, totalFunding)
		}
	}

	worstTile := newUSDTile("Worst day", worst.Result, worst.Time.UTC().Format("2 Jan 2006"))
	if bridle.IsSet(worst.Limit) {
		worstTile.Notes = append(worstTile.Notes, "loss limit "+display.FormatUSD(worst.Limit))
	}
	v.Tiles = append(v.Tiles, worstTile)
	if bridle.IsSet(limit) {
		v.DaysNote = fmt.Sprintf("Past the limit on %s of %s.", display.FormatCount(daysOverLimit), formatPlural(len(keys), "day"))
	}
	if len(keys) > maxDays {
		v.DaysNote += fmt.Sprintf(" The latest %s are drawn.", display.FormatCount(maxDays))
	}
	costs := tile{Label: "Fees", Value: display.FormatUSD(fees), Notes: []string{"funding " + formatSignedUSD(funding)}}
	v.CostsNote = "Running totals. Funding below zero was paid."
	if openDayCount > 0 {
		missing := formatPlural(openDayCount, "day") + " with no end in the log"
		v.DaysNote += " Shown as at the last decision: " + missing + "."
		v.CostsNote += " Left out: " + missing + "."
		costs.Notes = append(costs.Notes, "without "+missing)
	}
	if openDayCount < len(keys) {
		v.Tiles = append(v.Tiles, costs)
	}
}

func (v *view) addCounts(d *logSummary, summary *stats.Summary) {
	if d.records == 0 {
		return
	}
	// A log without closed trades has only runs of fills to count stop-outs by.
	activity, stopOuts, liquidations := tile{Label: "Fills", Value: display.FormatCount(d.fills)}, d.stopOuts, d.liquidations
	if summary.TradeCount > 0 {
		activity = tile{Label: "Trades", Value: display.FormatCount(summary.TradeCount), Notes: []string{formatPlural(d.fills, "fill")}}
		stopOuts, liquidations = summary.ExitCauses[bridle.ExitByStopLoss], summary.ExitCauses[bridle.ExitByLiquidation]
	}
	activity.Notes = append(activity.Notes, formatPlural(stopOuts, "stop-out"))
	if liquidations > 0 {
		activity.Notes = append(activity.Notes, formatPlural(liquidations, "liquidation"))
	}
	v.Tiles = append(v.Tiles, activity, tile{Label: "Refusals", Value: display.FormatCount(d.refused), Notes: []string{"in " + formatPlural(d.records, "record")}})
	codes := slices.SortedFunc(maps.Keys(d.refusals), func(a, b string) int {
		return cmp.Or(d.refusals[b]-d.refusals[a], strings.Compare(a, b))
	})
	for _, code := range codes {
		n := d.refusals[code]
		v.Refusals = append(v.Refusals, refusal{code, display.FormatCount(n), max(1, 100*n/d.refusals[codes[0]])})
	}
}

// addMarkets adds a chart for each symbol that was traded or sampled, the most active first.
func (v *view) addMarkets(d *logSummary, prices map[string]*priceCurve) {
	sampled := map[string]*priceCurve{}
	for _, symbol := range slices.Sorted(maps.Keys(prices)) {
		key := getSymbolKey(symbol)
		sampled[key] = prices[symbol]
		if d.symbols[key] == nil {
			d.symbols[key] = &symbolActivity{symbol: cloneName(symbol)}
		}
	}
	all := slices.SortedFunc(maps.Values(d.symbols), func(a, b *symbolActivity) int {
		return cmp.Or(b.count-a.count, strings.Compare(a.symbol, b.symbol))
	})
	if d.moreSymbols || len(all) > maxSymbols {
		all, v.Notices = all[:maxSymbols], append(v.Notices, fmt.Sprintf("Prices are drawn for only %d of the symbols.", maxSymbols))
	}
	downsampleMarks(all)
	v.Charts.Markets = []marketChart{}
	for _, t := range all {
		chart, price := marketChart{Symbol: t.symbol, Marks: map[markKind]series{}}, sampled[getSymbolKey(t.symbol)]
		if price == nil {
			price, chart.Note = &t.fills, "The line joins the prices of the fills. "
		}
		chart.Price = price.buildBand(maxPricesPerPage / len(all))
		drawn := 0
		for kind, m := range t.marks {
			chart.Marks[kind] = newSeries(m.points)
			drawn += len(m.points)
		}
		if drawn < t.count {
			chart.Note += fmt.Sprintf("The page has an even sample of %s of the %s markers.", display.FormatCount(drawn), display.FormatCount(t.count))
		}
		v.Charts.Markets = append(v.Charts.Markets, chart)
	}
}

// downsampleMarks downsamples the most frequent markers first, so that rare ones are all kept.
func downsampleMarks(all []*symbolActivity) {
	for maxCount := maxMarks; ; maxCount /= 2 {
		total := 0
		for _, t := range all {
			for _, m := range t.marks {
				if len(m.points) > maxCount {
					m.halve()
				}
				total += len(m.points)
			}
		}
		if total <= maxMarksPerPage {
			return
		}
	}
}

func newUSDTile(label string, usd decimal.Decimal, note string) tile {
	return tile{label, formatSignedUSD(usd), selectSignStyle(usd.Round(2).Sign()), []string{note}}
}

func selectSignStyle(sign int) string { return [...]string{"loss", "", "gain"}[1+sign] }

func formatSignedUSD(usd decimal.Decimal) string {
	if usd.Round(2).IsPositive() {
		return "+" + display.FormatUSD(usd)
	}
	return display.FormatUSD(usd)
}

// formatDrawdown formats a drawdown without its sign.
func formatDrawdown(drawdown coordinate) string { return fmt.Sprintf("%.2f%%", 0-drawdown) }

func formatPlural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return display.FormatCount(n) + " " + noun + "s"
}
