package decisionlog

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"iter"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
)

// Log is an append-only record of decisions. Implementations are safe for
// concurrent use, and bound the time that a call can take.
type Log interface {
	// Append adds a record, even if ctx is done: an action that has happened must
	// be recorded. It does not change r, and keeps no reference to r or its parts.
	Append(ctx context.Context, r *Record) error
	// Records yields the records that match f, in the order they were appended.
	// An error ends the sequence.
	Records(ctx context.Context, f Filter) iter.Seq2[Record, error]
}

// Filter selects records. The zero Filter selects all.
type Filter struct {
	// Since is included and Until is not, to the millisecond. Zero means no bound.
	Since, Until time.Time
	// Tool, Symbol, Code and TraceID must match where they are not empty,
	// Symbol in any letter case.
	Tool, Symbol, TraceID string
	// Strategy must match exactly, if it is not empty.
	Strategy string
	Code     bridle.Code
	// Refused selects refusals only.
	Refused bool
	// Decisions leaves out [ToolCall] and [UntrustedText] records.
	Decisions bool
	// NewestFirst reverses the order, at a cost that grows only with what is read.
	NewestFirst bool
}

// Match reports whether f selects r.
func (f Filter) Match(r *Record) bool {
	var verdict Risk
	if r.Risk != nil {
		verdict = *r.Risk
	}
	return f.includesTime(r.Time) &&
		(f.Tool == "" || f.Tool == r.Tool) &&
		(f.Symbol == "" || strings.EqualFold(f.Symbol, r.Request.Symbol)) &&
		(f.Strategy == "" || f.Strategy == r.Strategy) &&
		(f.TraceID == "" || f.TraceID == r.TraceID) &&
		(f.Code == "" || f.Code == verdict.Code) &&
		(!f.Refused || r.Refused()) &&
		(!f.Decisions || !isAgentActivity(r.Tool))
}

func (f Filter) includesTime(t time.Time) bool {
	return (f.Since.IsZero() || t.UnixMilli() >= f.Since.UnixMilli()) &&
		(f.Until.IsZero() || t.UnixMilli() < f.Until.UnixMilli())
}

// The values of [Record.Tool] that the gate writes.
const (
	PlaceOrder    = "place_order"
	SetStopLoss   = "set_stop_loss"
	SetTakeProfit = "set_take_profit"
	CancelOrder   = "cancel_order"
	ClosePosition = "close_position"
	Swap          = "swap"
	Spend         = "spend"         // a host's own spending, under the gate's caps
	Hold          = "hold"          // a decision to wait
	Resolve       = "resolve"       // how an order of unknown outcome turned out
	ExchangeFill  = "exchange_fill" // a fill that no decision's record reports
	Halt          = "halt"
	Kill          = "kill"
	Resume        = "resume"
	SetLimits     = "set_limits"   // the owner's change of limits, in [Record.Changes]
	DayEnd        = "day_end"      // the PnL of a UTC day
	TradeClosed   = "trade_closed" // a round trip, in [Record.Trade]
)

// The values of [Record.Tool] that an agent's tools write beside the gate's.
const (
	ToolCall      = "tool_call"      // a call as the agent made it
	UntrustedText = "untrusted_text" // a finding in text from outside
)

func isAgentActivity(tool string) bool { return tool == ToolCall || tool == UntrustedText }

// Record is one line of the log. In JSON, amounts are numbers with exact
// digits, and those that are not set (see [bridle.IsSet]) are left out.
type Record struct {
	// ID is unique across processes and restarts.
	ID string
	// Time is kept to the millisecond, in UTC.
	Time time.Time
	// Tool says what was asked for or what happened.
	Tool string
	// Reason is the caller's own account of why. Nothing checks that it is true.
	Reason string
	// TraceID ties together the records of one tool call. See [WithTrace].
	TraceID string
	// Strategy is the name of the strategy that the record concerns, or empty.
	Strategy string
	// ByGate is true if the gate acted by itself, as in a repair.
	ByGate bool

	Request Request
	Context *Context
	Sizing  *Sizing
	// Stages has the decision of each stage and hook that ran, in order.
	Stages []Stage
	Risk   *Risk
	// Outcome is what came of the request, or Error says why that is not known.
	Outcome *Outcome
	Error   string
	// Call is set on the record of an agent's tool call.
	Call *Call
	// Trade is set on a [TradeClosed] record.
	Trade *bridle.ClosedTrade
	// Changes is set on a [SetLimits] record.
	Changes []Change

	// source is the JSON that the record was read from, if it was.
	source string
}

// Refused reports whether the record is of a request that the gate refused.
func (r *Record) Refused() bool { return r.Risk != nil && !r.Risk.Allowed }

// Stamped returns r if it has an ID and a Time, and otherwise a copy with a
// random ID or the present time in place of what is missing. Logs stamp what
// they append. A record that was read from a log is left as it is.
func (r *Record) Stamped() *Record {
	if r.source != "" || r.ID != "" && !r.Time.IsZero() {
		return r
	}
	stamped := *r
	if r.ID == "" {
		stamped.ID = rand.Text()
	}
	if r.Time.IsZero() {
		stamped.Time = time.Now()
	}
	return &stamped
}

// Request is what was asked for. Each tool uses some of the fields.
type Request struct {
	Symbol         string
	Side           bridle.Side
	Chain, Address string // of a swap's token
	ClientID       string
	OrderID        int64

	// Size is in units of the asset; other amounts are in USD.
	SizeUSD, Size, LimitPrice     decimal.Decimal
	StopLoss, TakeProfit, RiskUSD decimal.Decimal
	// Marketable is true if the caller gave no price.
	Marketable, ReduceOnly bool
	TIF                    bridle.TimeInForce
	Leverage               int
	// ReferencePrice is what slippage is measured from: the mid when an order was
	// sent, or the trigger of the stop or take-profit that filled.
	ReferencePrice decimal.Decimal
	// MinOutput is the minimum output of a swap.
	MinOutput decimal.Decimal

	// TriggerPrice is where a stop was set, and Replaces the ids of those it replaced.
	TriggerPrice decimal.Decimal
	Replaces     []int64

	// Kind says what caused an exchange fill: "stop_loss", "take_profit",
	// "resting_order", "liquidation" or "outside". For a kill it is "pause" or "flatten".
	Kind string
	// FillTimes and FillIDs have an item for each part of an exchange fill.
	FillTimes []time.Time
	FillIDs   []string
	// RealizedPnLUSD, before fees, and FeeUSD are those of an exchange fill or a day.
	RealizedPnLUSD, FeeUSD decimal.Decimal

	// Date (YYYY-MM-DD) is the day that ended, with its PnL, funding and loss limit.
	Date                            string
	ResultUSD, FundingUSD, LimitUSD decimal.Decimal
}

// Context is the account just before the action, or just after an exchange fill, in USD.
type Context struct {
	AccountValueUSD decimal.Decimal
	// SpotValueUSD is the value of the spot balances that AccountValueUSD leaves out, if there are any.
	SpotValueUSD decimal.Decimal
	// RealizedPnLTodayUSD is realized PnL less fees since 00:00 UTC.
	// DayResultUSD adds funding and the change in unrealized PnL.
	RealizedPnLTodayUSD, DayResultUSD decimal.Decimal
	// PositionsUSD is an object by symbol in JSON.
	PositionsUSD []PositionValue
}

// PositionValue is a position's value in USD, negative for a short.
type PositionValue struct {
	Symbol string
	USD    decimal.Decimal
}

// Sizing says how a sizer chose the size.
type Sizing struct {
	Strategy string
	// ProposedUSD is the sizer's answer, and SizeUSD what was used.
	ProposedUSD, SizeUSD decimal.Decimal
	// Clipped is true if the per-transaction cap made it smaller.
	Clipped bool
	// Parts has the answer of each sizer in a combined one.
	Parts []SizingPart
}

// SizingPart is the size that one part of a combined sizer allowed.
type SizingPart struct {
	Name    string
	SizeUSD decimal.Decimal
	// BoundBy is the code of the limit that determined SizeUSD, if one did.
	BoundBy bridle.Code
}

// The values of [Stage.Decision] that the gate writes.
const (
	Allow = "allow"
	Block = "block"
	Clip  = "clip"
)

// Stage is the decision of one stage of the gate, or of one hook of an agent's tools.
type Stage struct {
	Hook, Decision, Reason string
}

// Change is a limit that the owner changed. Name is its field in package risk, and an empty value means not set.
type Change struct {
	Name, Old, New string
}

// Risk is the verdict. Code and Detail are those of the refusal, if there was one.
type Risk struct {
	Allowed bool
	Code    bridle.Code
	Detail  string
}

// The values of [Outcome.Kind].
const (
	Resting  = "resting"
	Filled   = "filled" // wholly or partly
	Rejected = "rejected"
	Canceled = "cancelled"
	Pending  = "pending" // a stop move that the gate will send shortly
)

// Outcome is the venue's answer.
type Outcome struct {
	Kind    string
	OrderID int64
	// TotalSize, in units, and AvgPrice are strings in JSON.
	TotalSize, AvgPrice decimal.Decimal
	// Message is the venue's reason for a rejection, or says that a swap yielded less than its minimum.
	Message string
	// Fee and Transaction are those of a [bridle.SwapFill]. Fee is a string in JSON.
	Fee         decimal.Decimal
	Transaction string
}

// Call is an agent's tool call as the agent made it.
type Call struct {
	Name, ToolSet string
	Args, Result  json.RawMessage
}

type traceKey struct{}

// WithTrace returns a context under which the gate gives its records this TraceID.
func WithTrace(ctx context.Context, id string) context.Context {
	return context.WithValue(ctx, traceKey{}, id)
}

// TraceID returns the id that [WithTrace] put in ctx, or "".
func TraceID(ctx context.Context) string {
	id, _ := ctx.Value(traceKey{}).(string)
	return id
}
