package stats

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/internal/param"
)

const (
	// A refused request can name any symbol. Names past these bounds count as otherName.
	maxNameCount  = 1024
	maxNameLength = 64
	otherName     = "(other)"

	// reorderBufferSize is how many records later a day's end may be logged and still be applied.
	reorderBufferSize = 2048
)

// FromLog returns the statistics of the records that filter selects, such as those of a
// period. It reads oldest first. For one symbol or strategy use [Summary.BySymbol] or [Summary.ByStrategy], not a filter.
func FromLog(ctx context.Context, log decisionlog.Log, filter decisionlog.Filter) (*Summary, error) {
	if log == nil || param.IsTypedNil(log) {
		return nil, errors.New("stats: log is nil")
	}
	var collector Collector
	filter.NewestFirst = false
	for record, err := range log.Records(ctx, filter) {
		if err != nil {
			return nil, fmt.Errorf("stats: %w", err)
		}
		collector.AddRecord(&record)
	}
	return collector.Summary(), nil
}

// Collector accumulates a [Summary]. The zero value is ready to use. It is not safe for concurrent use.
type Collector struct {
	// Equity takes equity samples. If it has any, they replace the equity in the records.
	Equity EquityCurve

	start, end time.Time
	total      tradingTotals
	// bySymbol is keyed in upper case.
	bySymbol, byStrategy totalsIndex

	loggedEquity EquityCurve
	// reorderBuffer has the records' equity samples that loggedEquity does not have yet.
	reorderBuffer []equitySample
}

type equitySample struct {
	time             time.Time
	equity, dailyPnL decimal.Decimal
}

// AddTrade adds a closed trade that is not also added as a record.
func (c *Collector) AddTrade(trade *bridle.ClosedTrade) {
	if c.start.IsZero() {
		c.includeTime(trade.OpenedAt)
	}
	c.includeTime(trade.ClosedAt)
	c.total.addTrade(trade)
	c.getSymbolTotals(trade.Symbol).addTrade(trade)
	if trade.Strategy != "" {
		c.byStrategy.getOrAdd(trade.Strategy, trade.Strategy).addTrade(trade)
	}
}

// AddRecord adds a record of the decision log. Add them in the log's order.
func (c *Collector) AddRecord(record *decisionlog.Record) {
	if record.Tool == decisionlog.ToolCall || record.Tool == decisionlog.UntrustedText {
		return // an agent's call repeats the refusal of the decision that it led to
	}
	c.includeTime(record.Time)
	if record.Trade != nil {
		c.AddTrade(record.Trade)
	}
	c.total.addRequest(record)
	if record.Request.Symbol != "" && (record.Refused() || record.Outcome != nil || isEntry(record)) {
		c.getSymbolTotals(record.Request.Symbol).addRequest(record)
	}
	if record.Strategy != "" {
		c.byStrategy.getOrAdd(record.Strategy, record.Strategy).addRequest(record)
	}
	if c.Equity.isEmpty() {
		c.addLoggedEquity(record)
	}
}

func isValidTime(t time.Time) bool {
	const year2200 = 7_258_118_400
	return t.Unix() > 0 && t.Unix() < year2200
}

func (c *Collector) includeTime(t time.Time) {
	if !isValidTime(t) {
		return
	}
	if c.start.IsZero() || t.Before(c.start) {
		c.start = t
	}
	if t.After(c.end) {
		c.end = t
	}
}

func (c *Collector) getSymbolTotals(symbol string) *tradingTotals {
	return c.bySymbol.getOrAdd(strings.ToUpper(symbol), symbol)
}

// totalsIndex has the totals of each symbol or strategy.
type totalsIndex struct{ byKey map[string]*tradingTotals }

func (x *totalsIndex) getOrAdd(key, name string) *tradingTotals {
	if totals := x.byKey[key]; totals != nil {
		return totals
	}
	if name != otherName && (len(x.byKey) >= maxNameCount || len(name) > maxNameLength) {
		return x.getOrAdd(otherName, otherName)
	}
	if x.byKey == nil {
		x.byKey = map[string]*tradingTotals{}
	}
	totals := &tradingTotals{name: strings.Clone(name)} // a record's strings keep its whole line in memory
	x.byKey[strings.Clone(key)] = totals
	return totals
}

func (x *totalsIndex) summarize(start, end time.Time) map[string]Trading {
	byName := map[string]Trading{}
	for _, totals := range x.byKey {
		byName[totals.name] = totals.summarize(start, end)
	}
	return byName
}

func (c *Collector) addLoggedEquity(record *decisionlog.Record) {
	account, sampleTime := record.Context, record.Time
	if account == nil || !bridle.IsSet(account.AccountValueUSD) || !bridle.IsSet(account.DayResultUSD) {
		return
	}
	if record.Tool == decisionlog.DayEnd {
		date, _ := time.Parse(time.DateOnly, record.Request.Date) // a zero date is not a valid time
		sampleTime = date.Add(dayLength - 1)
	}
	if !isValidTime(sampleTime) {
		return
	}
	equity := account.AccountValueUSD
	if !account.SpotValueUSD.IsZero() {
		equity = equity.Add(account.SpotValueUSD)
	}
	c.reorderBuffer = append(c.reorderBuffer, equitySample{sampleTime, equity, account.DayResultUSD})
	if len(c.reorderBuffer) == 2*reorderBufferSize {
		c.applyOldestSamples(&c.loggedEquity, reorderBufferSize)
		c.reorderBuffer = slices.Delete(c.reorderBuffer, 0, reorderBufferSize)
	}
}

func (c *Collector) applyOldestSamples(curve *EquityCurve, count int) {
	slices.SortStableFunc(c.reorderBuffer, func(a, b equitySample) int { return a.time.Compare(b.time) })
	for _, sample := range c.reorderBuffer[:count] {
		curve.addWithPnL(sample.time, sample.equity, sample.dailyPnL)
	}
}

// Summary returns the statistics so far. More can be added afterward.
func (c *Collector) Summary() *Summary {
	curve := c.Equity
	if curve.isEmpty() {
		curve = c.loggedEquity
		curve.closedDays = slices.Clip(curve.closedDays)
		c.applyOldestSamples(&curve, len(c.reorderBuffer))
	}
	c.includeTime(curve.start)
	c.includeTime(curve.end)
	summary := &Summary{Start: c.start, End: c.end, Trading: c.total.summarize(c.start, c.end)}
	summary.BySymbol, summary.ByStrategy = c.bySymbol.summarize(c.start, c.end), c.byStrategy.summarize(c.start, c.end)
	curve.summarize(summary)
	return summary
}
