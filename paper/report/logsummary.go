package report

import (
	"cmp"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/decisionlog/stats"
)

// Names in a log are untrusted input, so their number and length are bounded.
const (
	maxSymbols    = 256
	maxCodes      = 64
	maxNameLength = 64
	otherName     = "(other)"
)

// markKind names a kind of mark on a price chart, as its legend has it.
type markKind string

const (
	boughtMark     markKind = "Buy entry"
	soldMark       markKind = "Sell entry"
	stopMark       markKind = "Stop set"
	exitMark       markKind = "Exit"
	stoppedMark    markKind = "Stopped out"
	liquidatedMark markKind = "Liquidated"
)

// logSummary is what the page needs from a log, collected in one pass.
type logSummary struct {
	first, last time.Time
	// timeWentBackward is true if time goes backward by more than clock skew explains.
	timeWentBackward bool
	previous         time.Time

	records, undatedCount, fills, refused, stopOuts, liquidations int
	// hasAgent is true if the log has an agent's tool calls.
	hasAgent bool

	// lateFills counts the fills since the log last gave the account's value.
	lateFills int

	equity   account
	days     map[int64]day
	refusals map[string]int
	symbols  map[string]*symbolActivity
	// moreSymbols is true if some were left off the price chart.
	moreSymbols bool
	decisions   decisionList
	statistics  stats.Collector
	strategyPnL strategyCurves
	trades      tradeList
}

type day struct {
	Day
	// ended marks a day that the gate closed. Before that a log has no costs.
	ended, costsKnown bool
}

// symbolActivity has the fills and markers of one symbol.
type symbolActivity struct {
	symbol string
	count  int
	fills  priceCurve
	marks  map[markKind]*marks
	// lastFillKind tells a further fill of one stop-out or liquidation from a new one.
	lastFillKind markKind
}

func newLogSummary() *logSummary {
	return &logSummary{days: map[int64]day{}, refusals: map[string]int{}, symbols: map[string]*symbolActivity{}}
}

func (d *logSummary) add(r *decisionlog.Record) {
	if r.Tool == "" {
		return // JSON, but no record
	}
	d.records++
	d.decisions.add(r)
	d.statistics.AddRecord(r)
	if r.Trade != nil {
		d.trades.add(r.Trade)
		d.strategyPnL.add(r.Trade)
	}
	// An agent's call repeats the refusal of the decision that it led to.
	if r.Tool == decisionlog.ToolCall || r.Tool == decisionlog.UntrustedText {
		d.hasAgent = true
		return
	}
	if r.Refused() {
		d.refused++
		code := getRefusalCode(r)
		if d.refusals[code] == 0 && len(d.refusals) >= maxCodes {
			code = otherName
		}
		d.refusals[code]++
	}
	if !isValidTime(r.Time) {
		d.undatedCount++
		return
	}
	d.addTime(r.Time)
	if r.Context != nil && bridle.IsSet(r.Context.AccountValueUSD) {
		d.equity.add(r.Time, r.Context.AccountValueUSD.Add(r.Context.SpotValueUSD))
		d.lateFills = 0
	} else if r.Tool == decisionlog.ExchangeFill {
		d.lateFills++
	}
	d.addDay(r)
	if r.Outcome != nil {
		d.addOutcome(r)
	}
}

func getRefusalCode(r *decisionlog.Record) string {
	return cmp.Or(cloneName(string(r.Risk.Code)), otherName)
}

func (d *logSummary) addTime(t time.Time) {
	d.timeWentBackward = d.timeWentBackward || d.previous.Sub(t) > 10*time.Minute
	d.previous = t
	if d.first.IsZero() || t.Before(d.first) {
		d.first = t
	}
	if t.After(d.last) {
		d.last = t
	}
}

func (d *logSummary) addDay(r *decisionlog.Record) {
	q := &r.Request
	if r.Tool == decisionlog.DayEnd {
		if date, err := time.Parse(time.DateOnly, q.Date); err == nil && isValidTime(date) {
			d.days[getDayKey(date)] = day{Day{date, q.ResultUSD, q.FeeUSD, q.FundingUSD, q.LimitUSD}, true, true}
		}
		return
	}
	key := getDayKey(r.Time)
	current, exists := d.days[key]
	switch {
	case current.ended:
		return
	case r.Context != nil:
		current.Result = cmp.Or(r.Context.DayResultUSD, r.Context.RealizedPnLTodayUSD)
	case !exists:
		return
	}
	current.Time = r.Time
	d.days[key] = current
}

func (d *logSummary) addOutcome(r *decisionlog.Record) {
	q, filled := &r.Request, r.Outcome.Kind == decisionlog.Filled
	if filled || r.Outcome.Kind == decisionlog.Resting {
		stop := q.StopLoss
		if r.Tool == decisionlog.SetStopLoss {
			stop = q.TriggerPrice
		}
		d.addMark(q.Symbol, stopMark, r.Time, stop)
	}
	if !filled || r.Tool == decisionlog.Spend {
		return
	}
	d.fills++
	kind, at := classifyFill(r), r.Time
	if activity := d.symbols[getSymbolKey(q.Symbol)]; activity == nil || activity.lastFillKind != kind {
		switch kind {
		case stoppedMark:
			d.stopOuts++
		case liquidatedMark:
			d.liquidations++
		}
	}
	if len(q.FillTimes) > 0 && isValidTime(q.FillTimes[0]) {
		at = q.FillTimes[0] // the record's own time is when the fill was noticed
	}
	d.addMark(q.Symbol, kind, at, r.Outcome.AvgPrice)
}

func classifyFill(r *decisionlog.Record) markKind {
	q := &r.Request
	switch {
	case q.Kind == "stop_loss" || r.Tool == decisionlog.SetStopLoss:
		return stoppedMark
	case q.Kind == "liquidation":
		return liquidatedMark
	case q.Kind == "take_profit", q.ReduceOnly, !q.RealizedPnLUSD.IsZero(),
		r.Tool == decisionlog.ClosePosition, r.Tool == decisionlog.SetTakeProfit,
		r.Tool == decisionlog.Swap && q.Side == bridle.Sell:
		return exitMark
	case q.Side == bridle.Sell:
		return soldMark
	}
	return boughtMark
}

func (d *logSummary) addMark(symbol string, kind markKind, at time.Time, price decimal.Decimal) {
	if symbol == "" || !price.IsPositive() {
		return
	}
	key := getSymbolKey(symbol)
	t := d.symbols[key]
	if t == nil && len(d.symbols) == maxSymbols {
		d.moreSymbols = true
		return
	}
	if t == nil {
		t = &symbolActivity{symbol: cloneName(symbol), marks: map[markKind]*marks{}}
		d.symbols[key] = t
	}
	if t.marks[kind] == nil {
		t.marks[kind] = new(marks)
	}
	t.count++
	t.marks[kind].add(point{at.UnixMilli(), toCoordinate(price)})
	if kind != stopMark {
		t.fills.add(at, price)
		t.lastFillKind = kind
	}
}

func getSymbolKey(symbol string) string { return strings.ToUpper(cloneName(symbol)) }

// cloneName copies s, since a record's strings keep its whole line in memory.
func cloneName(s string) string { return strings.Clone(truncate(s, maxNameLength)) }

func truncate(s string, maxLength int) string {
	if len(s) <= maxLength {
		return s
	}
	return strings.ToValidUTF8(s[:maxLength], "") + "…"
}
