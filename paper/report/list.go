package report

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/internal/display"
)

const (
	maxListBytes    = 4_000_000
	maxKinds        = 128
	maxDetailLength = 2000
)

// decisionList retains the rows that the page shows. Past maxListBytes, the kind
// with the most bytes drops its oldest row.
type decisionList struct {
	queues []*queue
	byKind map[rowKind]*queue
	added  int
	bytes  int
}

type rowKind struct{ action, status string }

type queue struct {
	rows  []row
	bytes int
}

type row struct {
	number int
	json   json.RawMessage
}

func (l *decisionList) add(r *decisionlog.Record) {
	kind := rowKind{describeAction(r), describeStatus(r)}
	// Strings and integers always encode. The order is that of Row in web/report.js.
	cells := []any{
		toMilliseconds(r.Time), kind.action, truncate(r.Request.Symbol, maxNameLength), truncate(describeRequest(r), maxDetailLength),
		selectStyle(r), kind.status, truncate(describeOutcome(r), maxDetailLength), truncate(describeReason(r), bridle.MaxReasonLength),
	}
	if r.Strategy != "" {
		cells = append(cells, truncate(r.Strategy, maxNameLength))
	}
	encoded, _ := json.Marshal(cells)
	q := l.getQueue(kind)
	l.added++
	q.rows = append(q.rows, row{l.added, encoded})
	q.bytes += len(encoded) + 1
	l.bytes += len(encoded) + 1
	l.trim(maxListBytes)
}

func (l *decisionList) getQueue(kind rowKind) *queue {
	if l.byKind[kind] == nil && len(l.queues) >= maxKinds {
		kind = rowKind{}
	}
	if l.byKind == nil {
		l.byKind = map[rowKind]*queue{}
	}
	if l.byKind[kind] == nil {
		l.byKind[kind] = new(queue)
		l.queues = append(l.queues, l.byKind[kind])
	}
	return l.byKind[kind]
}

// trim drops rows until they take at most maxBytes of JSON.
func (l *decisionList) trim(maxBytes int) {
	for l.bytes > max(maxBytes, 0) {
		q := slices.MaxFunc(l.queues, func(a, b *queue) int { return a.bytes - b.bytes })
		size := len(q.rows[0].json) + 1
		q.rows[0] = row{}
		q.rows, q.bytes, l.bytes = q.rows[1:], q.bytes-size, l.bytes-size
	}
}

// listRows returns the retained rows in the log's order.
func (l *decisionList) listRows() []json.RawMessage {
	var kept []row
	for _, q := range l.queues {
		kept = append(kept, q.rows...)
	}
	slices.SortFunc(kept, func(a, b row) int { return a.number - b.number })
	rows := make([]json.RawMessage, len(kept))
	for i := range kept {
		rows[i] = kept[i].json
	}
	return rows
}

var actions = map[string]string{
	decisionlog.PlaceOrder:    "order",
	decisionlog.SetStopLoss:   "set stop",
	decisionlog.SetTakeProfit: "set take-profit",
	decisionlog.CancelOrder:   "cancel",
	decisionlog.ClosePosition: "close",
	decisionlog.Hold:          "wait",
}

var fillActions = map[string]string{
	"stop_loss":     "stop fired",
	"take_profit":   "take-profit fired",
	"resting_order": "resting order filled",
	"liquidation":   "liquidation",
	"outside":       "outside fill",
}

func describeAction(r *decisionlog.Record) string {
	if known := fillActions[r.Request.Kind]; known != "" && r.Tool == decisionlog.ExchangeFill {
		return known
	}
	text := cmp.Or(actions[r.Tool], formatIdentifier(r.Tool))
	if r.ByGate && actions[r.Tool] != "" {
		return text + " (by the gate)"
	}
	return text
}

func formatIdentifier(s string) string { return strings.ReplaceAll(cloneName(s), "_", " ") }

func describeStatus(r *decisionlog.Record) string {
	switch {
	case r.Refused():
		return getRefusalCode(r)
	case r.Outcome != nil:
		return formatIdentifier(r.Outcome.Kind)
	case r.Error != "":
		return "error"
	}
	return ""
}

// selectStyle returns the CSS class of a row's status.
func selectStyle(r *decisionlog.Record) string {
	switch {
	case r.Refused():
		return "refused"
	case r.Error != "", r.Outcome != nil && r.Outcome.Kind == decisionlog.Rejected:
		return "failed"
	}
	return ""
}

// textParts collects the non-empty parts of a table cell.
type textParts []string

func (p *textParts) addText(s string) {
	if s != "" {
		*p = append(*p, s)
	}
}

func (p *textParts) addNumber(label string, d decimal.Decimal) {
	if bridle.IsSet(d) {
		*p = append(*p, label+d.Round(10).String())
	}
}

func (p *textParts) addUSD(label string, d decimal.Decimal) {
	if bridle.IsSet(d) {
		*p = append(*p, label+display.FormatUSD(d))
	}
}

func describeRequest(r *decisionlog.Record) string {
	q, p := &r.Request, make(textParts, 0, 8)
	if r.Call != nil {
		p.addText(r.Call.Name)
		p.addText(truncate(string(r.Call.Args), maxDetailLength/4))
	}
	p.addText(q.Date)
	p.addText(string(q.Side))
	p.addUSD("", q.SizeUSD)
	if !bridle.IsSet(q.SizeUSD) {
		p.addNumber("", q.Size)
	}
	if r.Sizing != nil && r.Sizing.Clipped {
		p.addText("(clipped from " + display.FormatUSD(r.Sizing.ProposedUSD) + ")")
	}
	if q.Chain != "" {
		p.addText("on " + q.Chain)
	}
	if !q.Marketable {
		p.addNumber("at ", q.LimitPrice)
	}
	p.addNumber("at ", q.TriggerPrice)
	p.addNumber("stop ", q.StopLoss)
	p.addNumber("target ", q.TakeProfit)
	if q.ReduceOnly {
		p.addText("reduce-only")
	}
	switch {
	case r.Tool == decisionlog.Kill:
		p.addText(q.Kind)
	case r.Tool == decisionlog.CancelOrder && q.OrderID != 0:
		p.addText("order " + strconv.FormatInt(q.OrderID, 10))
	}
	return strings.Join(p, " ")
}

func describeOutcome(r *decisionlog.Record) string {
	q, p := &r.Request, make(textParts, 0, 4)
	if r.Risk != nil {
		p.addText(r.Risk.Detail)
	}
	if o := r.Outcome; o != nil {
		if o.Kind == decisionlog.Filled && bridle.IsSet(o.AvgPrice) {
			p.addNumber(o.TotalSize.Round(10).String()+" at ", o.AvgPrice)
		}
		p.addText(o.Message)
	}
	p.addText(r.Error)
	if r.Trade != nil {
		p.addUSD("net PnL ", r.Trade.NetPnL)
	}
	p.addUSD("result ", q.ResultUSD)
	if !bridle.IsSet(q.ResultUSD) && !q.RealizedPnLUSD.IsZero() {
		p.addUSD("closed ", q.RealizedPnLUSD)
	}
	p.addUSD("fees ", q.FeeUSD)
	p.addUSD("funding ", q.FundingUSD)
	return strings.Join(p, ", ")
}

// describeReason drops the gate's note that a fill was not an agent's decision, which the action already shows.
func describeReason(r *decisionlog.Record) string {
	if r.Tool == decisionlog.ExchangeFill {
		return strings.TrimPrefix(r.Reason, "Not an agent decision: ")
	}
	return r.Reason
}
