package agent

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
)

// The most of a call's arguments and of its result that the log keeps, in bytes.
const (
	maxLoggedArgs   = 64 << 10
	maxLoggedResult = 8 << 10
)

// Result is a tool's answer.
type Result struct {
	// JSON is a compact JSON object. Amounts in it have exact digits. If the log
	// failed it has the key "logWarning", and the action stands all the same.
	JSON json.RawMessage
	// TraceID is that of the call's records in the log. It is set beside an error
	// too, except for BadArguments.
	TraceID string
}

// Text returns JSON indented by two spaces.
func (r Result) Text() string {
	var text bytes.Buffer
	_ = json.Indent(&text, r.JSON, "", "  ") // the Result beside an error has no JSON, and no text
	return text.String()
}

// finish logs the call and gives it its answer. A refusal is logged as one just
// once: by the gate if the call got that far, and otherwise here.
func (r *Registry) finish(ctx context.Context, c *call, admitted bool, output json.RawMessage, err error) (Result, error) {
	ctx = context.WithoutCancel(ctx)
	record := &c.record
	*record = decisionlog.Record{
		Tool: decisionlog.ToolCall, Reason: c.reason, TraceID: c.trace, Stages: c.stages,
		Call: &decisionlog.Call{Name: c.tool.Name, Args: truncateJSON(c.args, maxLoggedArgs), Result: truncateJSON(output, maxLoggedResult)},
	}
	if c.summary != nil {
		record.Call.Result, _ = marshal(c.summary) // ours, and plain
	}
	var failure *Error
	if err != nil {
		failure = c.classifyError(err)
		if refusal := failure.refusal(); refusal != nil && (!admitted || c.tool.hostDefined && !r.hasGateRefusal(ctx, c.trace)) {
			if record.Tool, record.Context = c.tool.Name, r.accountContext(); c.request != nil {
				record.Request = *c.request
			}
			record.Risk = &decisionlog.Risk{Code: refusal.Code, Detail: refusal.Reason}
		} else {
			record.Error = failure.text()
		}
	}
	// The gate's limits bound the calls that add risk, and they are always logged.
	write := r.recordWithinLimit
	if admitted && !c.exit && c.tier > ReadOnly && (err == nil || c.tool.hostDefined) {
		write = r.record
	}
	warning := cmp.Or(c.logWarning, write(ctx, record))
	if failure != nil {
		failure.LogWarning = warning
		return Result{TraceID: c.trace}, failure
	}
	if warning != nil {
		output = withMember(output, "logWarning", formatLogWarning(warning))
	}
	return Result{JSON: output, TraceID: c.trace}, nil
}

func (c *call) classifyError(err error) *Error {
	defaultKind := ExchangeFailed
	if c.tool.hostDefined {
		defaultKind = Failed
	}
	e := classify(err, defaultKind)
	if e.Kind == OutcomeUnknown {
		e.ClientID = c.clientID
	}
	if e.Code == NotFlat {
		e.Remaining = c.remaining
	}
	return e
}

// hasGateRefusal reports whether the gate has just logged a refusal under trace,
// as it has when a host's tool passes on the gate's own answer.
func (r *Registry) hasGateRefusal(ctx context.Context, trace string) bool {
	const maxRecordCount = 256
	seen := 0
	for record, err := range r.log.Records(ctx, decisionlog.Filter{Decisions: true, NewestFirst: true}) {
		if seen++; err != nil || seen > maxRecordCount {
			break
		}
		if record.TraceID == trace && record.Call == nil && record.Risk != nil && !record.Risk.Allowed {
			return true
		}
	}
	return false
}

func (r *Registry) accountContext() *decisionlog.Context {
	status := r.gate.Status()
	account := &decisionlog.Context{AccountValueUSD: status.Equity, RealizedPnLTodayUSD: status.Realized, DayResultUSD: status.DayResult}
	for i := range status.Positions {
		p := &status.Positions[i]
		account.PositionsUSD = append(account.PositionsUSD, decisionlog.PositionValue{Symbol: p.Symbol, USD: p.Value()})
	}
	return account
}

func orderRequest(o *bridle.Order) *decisionlog.Request {
	return &decisionlog.Request{
		Symbol: o.Symbol, Side: o.Side, ClientID: o.ClientID, SizeUSD: o.SizeUSD, Size: o.Size, LimitPrice: o.Price,
		StopLoss: o.Stop, TakeProfit: o.TakeProfit, ReduceOnly: o.ReduceOnly, TIF: o.TimeInForce, Leverage: o.Leverage,
	}
}

// truncateJSON returns value, or its size, digest and beginning if it is longer than maxLength.
func truncateJSON(value json.RawMessage, maxLength int) json.RawMessage {
	if len(value) <= maxLength {
		return value
	}
	short, _ := marshal(map[string]any{ // plain values cannot fail
		"bytes": len(value), "sha256": fmt.Sprintf("%x", sha256.Sum256(value)), "begins": string(value[:maxLength/2]),
	})
	return short
}

// marshal is json.Marshal without the escapes for HTML, which a model would copy.
func marshal(value any) (json.RawMessage, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSuffix(out.Bytes(), []byte("\n")), err
}

func marshalObject(value any) (json.RawMessage, error) {
	out, err := marshal(value)
	switch {
	case err != nil:
		return nil, &classifiedError{Internal, fmt.Errorf("the tool ran, but its result is not JSON: %w", err)}
	case string(out) == "null":
		return json.RawMessage("{}"), nil
	case out[0] != '{':
		return fmt.Appendf(nil, `{"result":%s}`, out), nil
	}
	return out, nil
}

func withMember(object json.RawMessage, key, text string) json.RawMessage {
	quoted, _ := marshal(text) // a string cannot fail
	separator := ","
	if len(object) == len("{}") {
		separator = ""
	}
	return fmt.Appendf(nil, "%s%s%q:%s}", object[:len(object)-1], separator, key, quoted)
}
