package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"

	fastjson "github.com/goccy/go-json"
	"github.com/google/jsonschema-go/jsonschema"
	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/risk"
)

// Tier says whose consent a call needs. An exit needs nobody's, whatever the
// tier of its tool.
type Tier int

// The tiers. Autopilot waives the confirmation of the middle two.
const (
	ReadOnly      Tier = 1 // changes nothing, so needs no consent
	ConfirmOnce   Tier = 2 // a person says yes once for each tool and conversation
	ConfirmAlways Tier = 3 // a person says yes to each call
	Manual        Tier = 4 // a person says yes to each call, autopilot or not
)

// Spec describes a tool, for the tool list of a model's SDK or of a protocol.
type Spec struct {
	Name, Description string
	// Schema is the JSON Schema of the arguments. Its type is always "object".
	Schema json.RawMessage
	// Tier is the highest that a call can have.
	Tier Tier
	// ReadOnly is true if the tool changes nothing but the log, and Destructive
	// if it can do what cannot be undone. They are MCP's hints of those names.
	ReadOnly, Destructive bool
}

// Tool is what a [Registry] takes. Write one as a [Func].
type Tool interface {
	compile(gate *risk.Trader) (*tool, error)
}

// Func is a host's own tool, whose arguments are the struct In.
//
// The schema comes from In's fields, named by their json tags. A field is
// required unless it is omitempty or omitzero, and a decimal.Decimal is a
// number. The tag jsonschema describes a field to the model. The tags enum
// (comma-separated), minimum, exclusiveMinimum, maximum, minLength, maxLength
// (both in bytes) and default mean what they do in JSON Schema, and are
// enforced. An empty string counts as absent, unless minLength is "0". A string
// field named "reason" becomes the reason in the log.
type Func[In any] struct {
	// Name is 1 to 64 letters, digits, underscores or hyphens.
	Name string
	// Description tells the model what the tool does and when to use it.
	Description string
	// Tier is required. The kill switch stops every tool above ReadOnly.
	Tier Tier
	// Spends, if set, returns the USD that a call would spend, which puts the tool
	// under the gate's halts and its daily-spend and per-transaction caps. The sum
	// counts as spent unless Run's error matches [bridle.ErrNotPlaced],
	// [bridle.ErrRejected] or [bridle.ErrRefused].
	Spends func(in In) decimal.Decimal
	// Run does the work, perhaps on several goroutines at once. A result that is
	// not a JSON object is given to the model as {"result": …}.
	Run func(ctx context.Context, in In) (any, error)
}

func (f Func[In]) compile(gate *risk.Trader) (*tool, error) {
	switch {
	case f.Run == nil:
		return nil, fmt.Errorf("agent: tool %q has no Run", f.Name)
	case f.Spends != nil && f.Tier == ReadOnly:
		return nil, fmt.Errorf("agent: tool %q spends, so its Tier cannot be ReadOnly", f.Name)
	}
	t, err := builtin[In]{f.Name, f.Tier, f.Description, func(c *call, in In) error {
		run := func(ctx context.Context) (any, error) { return f.Run(ctx, in) }
		switch {
		case f.Spends != nil:
			planSpend(gate, c, f.Spends(in), run)
		case f.Tier == ReadOnly:
			c.run = run
		default:
			c.run, c.preview = run, newKillSwitchPreview(gate)
		}
		return nil
	}}.compile(gate)
	if err != nil {
		return nil, err
	}
	t.hostDefined = true
	return t, nil
}

func planSpend(gate *risk.Trader, c *call, usd decimal.Decimal, run func(context.Context) (any, error)) {
	c.capped = true
	c.preview = func(ctx context.Context) (any, error) {
		if bridle.CheckAmount(usd) == nil {
			c.spend, c.request = usd, &decisionlog.Request{SizeUSD: usd}
		}
		return map[string]json.Number{"spendsUsd": number(c.spend)}, gate.PreviewSpend(ctx, usd)
	}
	c.run = func(ctx context.Context) (result any, err error) {
		err = gate.Spend(ctx, usd, cmp.Or(c.reason, "A call of "+c.tool.Name+"."), func(ctx context.Context) error {
			return callRecovering(func() (err error) {
				result, err = run(ctx)
				return err
			})
		})
		return result, err
	}
}

// newKillSwitchPreview is the preview of a call that spends nothing, and so is not
// stopped by a halt for losses. A store that cannot be read may hold a kill.
func newKillSwitchPreview(gate *risk.Trader) func(context.Context) (any, error) {
	return func(ctx context.Context) (any, error) {
		err := gate.PreviewSpend(ctx, decimal.Zero)
		if errors.Is(err, bridle.ErrRefused) && !errors.Is(err, bridle.KillSwitchActive) && !errors.Is(err, bridle.StoreUnavailable) {
			err = nil
		}
		return nil, err
	}
}

// tool is a Tool made ready to call.
type tool struct {
	Spec
	schema      *jsonschema.Schema
	hostDefined bool // the host wrote it
	// plan decodes c.args and says, in c, what the call would do. It does no I/O.
	plan func(c *call) error
}

// builtin is a tool that plans its own call.
type builtin[In any] struct {
	name        string
	tier        Tier
	description string
	plan        func(c *call, in In) error
}

var toolName = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)

func (b builtin[In]) compile(*risk.Trader) (*tool, error) {
	switch {
	case !toolName.MatchString(b.name):
		return nil, fmt.Errorf("agent: tool name %q is not 1 to 64 letters, digits, underscores or hyphens", b.name)
	case b.description == "":
		return nil, fmt.Errorf("agent: tool %q has no Description", b.name)
	case b.tier < ReadOnly || b.tier > Manual:
		return nil, fmt.Errorf("agent: tool %q needs a Tier from 1 to 4, but has %d", b.name, b.tier)
	}
	schema, err := schemaFor(reflect.TypeFor[In]())
	if err != nil {
		return nil, fmt.Errorf("agent: tool %q: %w", b.name, err)
	}
	text, err := json.Marshal(schema)
	if err != nil {
		return nil, fmt.Errorf("agent: tool %q: %w", b.name, err)
	}
	spec := Spec{Name: b.name, Description: b.description, Schema: text, Tier: b.tier, ReadOnly: b.tier == ReadOnly, Destructive: b.tier != ReadOnly}
	return &tool{Spec: spec, schema: schema, plan: func(c *call) error {
		var in In
		decode := fastjson.Unmarshal
		if c.tool.hostDefined {
			decode = json.Unmarshal // whose rules a host's types are written for
		}
		if err := decode(c.args, &in); err != nil {
			return findUndecodableArgument[In](c.args, err)
		}
		return b.plan(c, in)
	}}, nil
}

// findUndecodableArgument names the argument that fits the schema but not its Go type. A
// type's own decoder does not say which it was, so each is tried alone.
func findUndecodableArgument[In any](args json.RawMessage, err error) *Error {
	given, _ := parseMembers(nil, string(args), "") // they have been checked
	for _, m := range given {
		alone, _ := json.Marshal(map[string]json.RawMessage{m.name: json.RawMessage(m.value)})
		switch err := json.Unmarshal(alone, new(In)); {
		case errors.As(err, new(*json.UnmarshalTypeError)):
			return newArgumentError(m.name, "is out of range")
		case err != nil:
			return newArgumentError(m.name, "cannot be read: %.200s", err)
		}
	}
	return newArgumentError("", "cannot be read: %.200s", err)
}

// newReadTool is a built-in tool that only reads.
func newReadTool[In any](name, description string, run func(context.Context, *call, In) (any, error)) Tool {
	return builtin[In]{name, ReadOnly, description, func(c *call, in In) error {
		c.run = func(ctx context.Context) (any, error) { return run(ctx, c, in) }
		return nil
	}}
}
