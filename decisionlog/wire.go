package decisionlog

import (
	"encoding/json"
	"math"
	"time"

	"github.com/bridle-go/bridle"
)

// The types in this file define the stored format. A new field needs a line in
// its wire type and in both conversions; TestEveryFieldSurvives checks that.

type wireRecord struct {
	Version  integer      `json:"v"`
	ID       string       `json:"id"`
	Time     string       `json:"time"`
	Tool     string       `json:"tool"`
	Reason   string       `json:"reason"`
	TraceID  string       `json:"traceId,omitempty"`
	Strategy string       `json:"strategy,omitempty"`
	ByGate   bool         `json:"byGate,omitempty"`
	Request  wireRequest  `json:"request"`
	Context  *wireContext `json:"context,omitempty"`
	Sizing   *wireSizing  `json:"sizing,omitempty"`
	Stages   []wireStage  `json:"stages,omitempty"`
	Risk     *wireRisk    `json:"risk,omitempty"`
	Outcome  *wireOutcome `json:"outcome,omitempty"`
	Error    string       `json:"error,omitempty"`
	Call     *wireCall    `json:"call,omitempty"`
	Trade    *wireTrade   `json:"trade,omitempty"`
	Changes  []wireChange `json:"changes,omitempty"`
}

func newWireRecord(r *Record) wireRecord {
	return wireRecord{
		Version: formatVersion, ID: r.ID, Time: formatTime(r.Time), Tool: r.Tool, Reason: r.Reason,
		TraceID: r.TraceID, Strategy: r.Strategy, ByGate: r.ByGate, Error: r.Error,
		Request: newWireRequest(&r.Request, r.Tool),
		Context: convertPointer(r.Context, newWireContext),
		Sizing:  convertPointer(r.Sizing, newWireSizing),
		Stages:  convertSlice(r.Stages, func(s Stage) wireStage { return wireStage(s) }),
		Risk:    convertPointer(r.Risk, newWireRisk),
		Outcome: convertPointer(r.Outcome, newWireOutcome),
		Call:    convertPointer(r.Call, newWireCall),
		Trade:   convertPointer(r.Trade, newWireTrade),
		Changes: convertSlice(r.Changes, func(c Change) wireChange { return wireChange(c) }),
	}
}

func (w *wireRecord) toRecord() Record {
	return Record{
		ID: w.ID, Time: parseTime(w.Time), Tool: w.Tool, Reason: w.Reason,
		TraceID: w.TraceID, Strategy: w.Strategy, ByGate: w.ByGate, Error: w.Error,
		Request: w.Request.toRequest(),
		Context: convertPointer(w.Context, (*wireContext).toContext),
		Sizing:  convertPointer(w.Sizing, (*wireSizing).toSizing),
		Stages:  convertSlice(w.Stages, func(s wireStage) Stage { return Stage(s) }),
		Risk:    convertPointer(w.Risk, (*wireRisk).toRisk),
		Outcome: convertPointer(w.Outcome, (*wireOutcome).toOutcome),
		Call:    (*Call)(w.Call),
		Trade:   convertPointer(w.Trade, (*wireTrade).toTrade),
		Changes: convertSlice(w.Changes, func(c wireChange) Change { return Change(c) }),
	}
}

type wireRequest struct {
	Kind           string    `json:"kind,omitempty"`
	Symbol         string    `json:"symbol,omitempty"`
	Side           string    `json:"side,omitempty"`
	Chain          string    `json:"chain,omitempty"`
	Address        string    `json:"address,omitempty"`
	ClientID       string    `json:"clientOrderId,omitempty"`
	OrderID        integer   `json:"orderId,omitempty"`
	SizeUSD        *amount   `json:"sizeUsd,omitempty"`
	Size           *amount   `json:"size,omitempty"`
	LimitPrice     *amount   `json:"limitPrice,omitempty"`
	Marketable     *bool     `json:"marketable,omitempty"`
	ReduceOnly     *bool     `json:"reduceOnly,omitempty"`
	TIF            string    `json:"tif,omitempty"`
	StopLoss       *amount   `json:"stopLoss,omitempty"`
	TakeProfit     *amount   `json:"takeProfit,omitempty"`
	RiskUSD        *amount   `json:"riskUsd,omitempty"`
	Leverage       integer   `json:"leverage,omitempty"`
	ReferencePrice *amount   `json:"referencePrice,omitempty"`
	MinOutput      *amount   `json:"minOutput,omitempty"`
	TriggerPrice   *amount   `json:"triggerPrice,omitempty"`
	Replaces       []integer `json:"replaces,omitzero"`
	FilledAt       string    `json:"filledAt,omitempty"`
	FillTimes      []string  `json:"fillTimes,omitempty"`
	FillIDs        []string  `json:"fillIds,omitempty"`
	Date           string    `json:"date,omitempty"`
	ResultUSD      *amount   `json:"resultUsd,omitempty"`
	LimitUSD       *amount   `json:"limitUsd,omitempty"`
	RealizedPnLUSD *amount   `json:"realizedPnlUsd,omitempty"`
	FeeUSD         *amount   `json:"feeUsd,omitempty"`
	FundingUSD     *amount   `json:"fundingUsd,omitempty"`
}

func newWireRequest(q *Request, tool string) wireRequest {
	w := wireRequest{
		Kind: q.Kind, Symbol: q.Symbol, Side: string(q.Side), Chain: q.Chain, Address: q.Address,
		ClientID: q.ClientID, OrderID: integer(q.OrderID), TIF: string(q.TIF), Leverage: integer(q.Leverage),
		SizeUSD: ifSet(&q.SizeUSD), Size: ifSet(&q.Size), LimitPrice: ifSet(&q.LimitPrice),
		StopLoss: ifSet(&q.StopLoss), TakeProfit: ifSet(&q.TakeProfit), RiskUSD: ifSet(&q.RiskUSD),
		ReferencePrice: ifSet(&q.ReferencePrice), MinOutput: ifSet(&q.MinOutput), TriggerPrice: ifSet(&q.TriggerPrice),
		Replaces:  convertSlice(q.Replaces, func(id int64) integer { return integer(id) }),
		FillTimes: convertSlice(q.FillTimes, formatTime), FillIDs: q.FillIDs,
		Date: q.Date, ResultUSD: ifSet(&q.ResultUSD), LimitUSD: ifSet(&q.LimitUSD),
		RealizedPnLUSD: ifSet(&q.RealizedPnLUSD), FeeUSD: ifSet(&q.FeeUSD), FundingUSD: ifSet(&q.FundingUSD),
	}
	if len(w.FillTimes) > 0 {
		w.FilledAt = w.FillTimes[0]
	}

	// Each tool has keys that are written even when their value is empty.
	isPricedOrder := tool == PlaceOrder && w.LimitPrice != nil
	if isPricedOrder || q.Marketable {
		w.Marketable = &q.Marketable
	}
	if isPricedOrder || q.ReduceOnly {
		w.ReduceOnly = &q.ReduceOnly
	}
	if tool == SetStopLoss && w.Replaces == nil {
		w.Replaces = []integer{}
	}
	if tool == ExchangeFill || tool == DayEnd {
		w.RealizedPnLUSD, w.FeeUSD = (*amount)(&q.RealizedPnLUSD), (*amount)(&q.FeeUSD)
	}
	if tool == DayEnd {
		w.ResultUSD, w.FundingUSD = (*amount)(&q.ResultUSD), (*amount)(&q.FundingUSD)
	}
	return w
}

func (w *wireRequest) toRequest() Request {
	q := Request{
		Kind: w.Kind, Symbol: w.Symbol, Side: bridle.Side(w.Side), Chain: w.Chain, Address: w.Address,
		ClientID: w.ClientID, OrderID: int64(w.OrderID), TIF: bridle.TimeInForce(w.TIF), Leverage: int(w.Leverage),
		Marketable: isTrue(w.Marketable), ReduceOnly: isTrue(w.ReduceOnly),
		SizeUSD: w.SizeUSD.value(), Size: w.Size.value(), LimitPrice: w.LimitPrice.value(),
		StopLoss: w.StopLoss.value(), TakeProfit: w.TakeProfit.value(), RiskUSD: w.RiskUSD.value(),
		ReferencePrice: w.ReferencePrice.value(), MinOutput: w.MinOutput.value(), TriggerPrice: w.TriggerPrice.value(),
		Replaces:  convertSlice(w.Replaces, func(id integer) int64 { return int64(id) }),
		FillTimes: convertSlice(w.FillTimes, parseTime), FillIDs: w.FillIDs,
		Date: w.Date, ResultUSD: w.ResultUSD.value(), LimitUSD: w.LimitUSD.value(),
		RealizedPnLUSD: w.RealizedPnLUSD.value(), FeeUSD: w.FeeUSD.value(), FundingUSD: w.FundingUSD.value(),
	}
	if filledAt := parseTime(w.FilledAt); q.FillTimes == nil && !filledAt.IsZero() {
		q.FillTimes = []time.Time{filledAt}
	}
	return q
}

type wireContext struct {
	AccountValueUSD     *amount   `json:"accountValueUsd,omitempty"`
	SpotValueUSD        *amount   `json:"spotValueUsd,omitempty"`
	RealizedPnLTodayUSD *amount   `json:"realizedPnlTodayUsd"`
	DayResultUSD        *amount   `json:"dayResultUsd,omitempty"`
	PositionsUSD        positions `json:"positionsUsd"`
}

func newWireContext(c *Context) *wireContext {
	return &wireContext{
		AccountValueUSD: ifSet(&c.AccountValueUSD), SpotValueUSD: ifSet(&c.SpotValueUSD), DayResultUSD: ifSet(&c.DayResultUSD),
		RealizedPnLTodayUSD: (*amount)(&c.RealizedPnLTodayUSD), PositionsUSD: c.PositionsUSD,
	}
}

func (w *wireContext) toContext() *Context {
	return &Context{
		AccountValueUSD: w.AccountValueUSD.value(), SpotValueUSD: w.SpotValueUSD.value(), DayResultUSD: w.DayResultUSD.value(),
		RealizedPnLTodayUSD: w.RealizedPnLTodayUSD.value(), PositionsUSD: w.PositionsUSD,
	}
}

type wireSizing struct {
	Strategy    string           `json:"strategy,omitempty"`
	ProposedUSD *amount          `json:"proposedUsd,omitempty"`
	SizeUSD     *amount          `json:"sizeUsd,omitempty"`
	Clipped     bool             `json:"clipped"`
	Parts       []wireSizingPart `json:"parts,omitempty"`
}

type wireSizingPart struct {
	Name    string  `json:"name,omitempty"`
	SizeUSD *amount `json:"sizeUsd,omitempty"`
	BoundBy string  `json:"boundBy,omitempty"`
}

func newWireSizing(s *Sizing) *wireSizing {
	return &wireSizing{
		Strategy: s.Strategy, ProposedUSD: ifSet(&s.ProposedUSD), SizeUSD: ifSet(&s.SizeUSD), Clipped: s.Clipped,
		Parts: convertSlice(s.Parts, func(p SizingPart) wireSizingPart {
			return wireSizingPart{Name: p.Name, SizeUSD: ifSet(&p.SizeUSD), BoundBy: string(p.BoundBy)}
		}),
	}
}

func (w *wireSizing) toSizing() *Sizing {
	return &Sizing{
		Strategy: w.Strategy, ProposedUSD: w.ProposedUSD.value(), SizeUSD: w.SizeUSD.value(), Clipped: w.Clipped,
		Parts: convertSlice(w.Parts, func(p wireSizingPart) SizingPart {
			return SizingPart{Name: p.Name, SizeUSD: p.SizeUSD.value(), BoundBy: bridle.Code(p.BoundBy)}
		}),
	}
}

type wireStage struct {
	Hook     string `json:"hook"`
	Decision string `json:"decision"`
	Reason   string `json:"reason,omitempty"`
}

type wireChange struct {
	Name string `json:"name"`
	Old  string `json:"old"`
	New  string `json:"new"`
}

type wireRisk struct {
	Allowed *bool  `json:"allowed"`
	Code    string `json:"code,omitempty"`
	Detail  string `json:"detail,omitempty"`
}

func newWireRisk(r *Risk) *wireRisk {
	return &wireRisk{Allowed: &r.Allowed, Code: string(r.Code), Detail: r.Detail}
}

func (w *wireRisk) toRisk() *Risk {
	if *w == (wireRisk{}) {
		return nil // a value of another type must not read as a refusal
	}
	return &Risk{Allowed: isTrue(w.Allowed), Code: bridle.Code(w.Code), Detail: w.Detail}
}

type wireOutcome struct {
	Kind        string        `json:"kind"`
	OrderID     integer       `json:"oid,omitempty"`
	TotalSize   *quotedAmount `json:"totalSize,omitempty"`
	AvgPrice    *quotedAmount `json:"avgPrice,omitempty"`
	Message     string        `json:"message,omitempty"`
	Fee         *quotedAmount `json:"fee,omitempty"`
	Transaction string        `json:"transaction,omitempty"`
}

func newWireOutcome(o *Outcome) *wireOutcome {
	return &wireOutcome{
		Kind: o.Kind, OrderID: integer(o.OrderID), Message: o.Message,
		TotalSize: (*quotedAmount)(ifSet(&o.TotalSize)), AvgPrice: (*quotedAmount)(ifSet(&o.AvgPrice)),
		Fee: (*quotedAmount)(ifSet(&o.Fee)), Transaction: o.Transaction,
	}
}

func (w *wireOutcome) toOutcome() *Outcome {
	return &Outcome{
		Kind: w.Kind, OrderID: int64(w.OrderID), Message: w.Message,
		TotalSize: (*amount)(w.TotalSize).value(), AvgPrice: (*amount)(w.AvgPrice).value(),
		Fee: (*amount)(w.Fee).value(), Transaction: w.Transaction,
	}
}

type wireCall struct {
	Name    string          `json:"name"`
	ToolSet string          `json:"toolSet,omitempty"`
	Args    json.RawMessage `json:"args,omitempty"`
	Result  json.RawMessage `json:"result,omitempty"`
}

func newWireCall(c *Call) *wireCall {
	return &wireCall{Name: c.Name, ToolSet: c.ToolSet, Args: sanitizeJSON(c.Args), Result: sanitizeJSON(c.Result)}
}

type wireTrade struct {
	ID             string  `json:"id"`
	Symbol         string  `json:"symbol"`
	Side           string  `json:"side"`
	OpenedAt       string  `json:"openedAt"`
	ClosedAt       string  `json:"closedAt"`
	Size           *amount `json:"size,omitempty"`
	EntryPrice     *amount `json:"entryPrice,omitempty"`
	ExitPrice      *amount `json:"exitPrice,omitempty"`
	Fees           *amount `json:"fees,omitempty"`
	Funding        *amount `json:"funding,omitempty"`
	NetPnL         *amount `json:"netPnl,omitempty"`
	InitialRisk    *amount `json:"initialRisk,omitempty"`
	RMultiple      float64 `json:"rMultiple,omitempty"`
	WorstExcursion *amount `json:"worstExcursion,omitempty"`
	BestExcursion  *amount `json:"bestExcursion,omitempty"`
	ExitCause      string  `json:"exitCause"`
	Strategy       string  `json:"strategy,omitempty"`
}

func newWireTrade(t *bridle.ClosedTrade) *wireTrade {
	w := &wireTrade{
		ID: t.ID, Symbol: t.Symbol, Strategy: t.Strategy, Side: string(t.Side), ExitCause: string(t.ExitCause),
		OpenedAt: formatTime(t.OpenedAt), ClosedAt: formatTime(t.ClosedAt),
		Size: ifSet(&t.Size), EntryPrice: ifSet(&t.EntryPrice), ExitPrice: ifSet(&t.ExitPrice),
		Fees: ifSet(&t.Fees), Funding: ifSet(&t.Funding), NetPnL: ifSet(&t.NetPnL), InitialRisk: ifSet(&t.InitialRisk),
		WorstExcursion: ifSet(&t.WorstExcursion), BestExcursion: ifSet(&t.BestExcursion),
	}
	if !math.IsNaN(t.RMultiple) && !math.IsInf(t.RMultiple, 0) {
		w.RMultiple = t.RMultiple
	}
	return w
}

func (w *wireTrade) toTrade() *bridle.ClosedTrade {
	return &bridle.ClosedTrade{
		ID: w.ID, Symbol: w.Symbol, Strategy: w.Strategy, Side: bridle.Side(w.Side), ExitCause: bridle.ExitCause(w.ExitCause),
		OpenedAt: parseTime(w.OpenedAt), ClosedAt: parseTime(w.ClosedAt),
		Size: w.Size.value(), EntryPrice: w.EntryPrice.value(), ExitPrice: w.ExitPrice.value(),
		Fees: w.Fees.value(), Funding: w.Funding.value(), NetPnL: w.NetPnL.value(), InitialRisk: w.InitialRisk.value(),
		WorstExcursion: w.WorstExcursion.value(), BestExcursion: w.BestExcursion.value(), RMultiple: w.RMultiple,
	}
}

func convertPointer[From, To any](from *From, convert func(*From) *To) *To {
	if from == nil {
		return nil
	}
	return convert(from)
}

// convertSlice returns nil for an empty slice.
func convertSlice[From, To any](from []From, convert func(From) To) []To {
	if len(from) == 0 {
		return nil
	}
	to := make([]To, len(from))
	for i := range from {
		to[i] = convert(from[i])
	}
	return to
}

func isTrue(value *bool) bool { return value != nil && *value }
