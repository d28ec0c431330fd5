package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/shopspring/decimal"
	"golang.org/x/time/rate"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/risk"
)

// Config is the owner's grant to an agent. The zero Config asks a person before
// every call that adds risk.
type Config struct {
	// Autopilot waives confirmation for the tiers ConfirmOnce and ConfirmAlways.
	// The gate's limits, the hooks and the Manual tier hold all the same.
	Autopilot bool
	// SmallSwap is the USD value under which a purchase is ConfirmOnce instead
	// of ConfirmAlways. Default: none is.
	SmallSwap decimal.Decimal
	// ConfirmAbove decides confirmation by size, in USD, in place of Autopilot and
	// SmallSwap: an entry, a purchase or a spend above it is ConfirmAlways, and one up
	// to it needs no confirmation. It does not change Manual tools or calls without
	// a size, such as loosening a stop. Default: size does not decide.
	ConfirmAbove decimal.Decimal
	// Strategy names one that [risk.Manager.AddStrategy] has added. The tools then see and trade only that
	// strategy's part of the account, and its name is in their records. Default: the account's default scope.
	Strategy string
	// Tickers gives get_markets the marks and funding rates, by symbol. Default: it
	// shows only the mid prices of the gate's books.
	Tickers func(ctx context.Context) (map[string]Ticker, error)
	// Tools are the host's own, listed after the built-in ones.
	Tools []Tool
	// Hooks are the host's rules for calls.
	Hooks []Hook
}

// Hook is a host's rule for tool calls. Hooks run after the kill switch, the
// caps and the tiers, and before a person is asked. They never see an exit.
type Hook struct {
	// Name names the hook in the log.
	Name string
	// Priority orders the hooks, lowest first. Equals run in the order given.
	Priority int
	// Check returns nil or a [bridle.Refusal]. Any other error, or a panic, refuses
	// the call as [bridle.CheckFailed]. It may run on several goroutines at once.
	Check func(ctx context.Context, call Call) error
}

// Registry is the tools that an agent may call on one gate. It does not change once
// made, and is safe for concurrent use. Make one with [New].
type Registry struct {
	// The owner's Manager is not kept, so no tool can reach Kill or Resume.
	gate   *risk.Trader
	log    decisionlog.Log
	record func(context.Context, *decisionlog.Record) error
	stages gateStages

	logBudget       *rate.Limiter
	suppressedCount atomic.Int64

	autopilot    bool
	smallSwap    decimal.Decimal
	confirmAbove decimal.Decimal
	tickers      func(context.Context) (map[string]Ticker, error)
	hooks        []Hook
	tools        map[string]*tool
	names        []string
}

// New returns the built-in tools on gate, together with those of cfg.
func New(gate *risk.Manager, config Config) (*Registry, error) {
	if gate == nil || gate.Log() == nil {
		return nil, errors.New("agent: the gate is nil, or was not returned by risk.Open")
	}
	if bridle.CheckAmount(config.SmallSwap) != nil || config.SmallSwap.IsNegative() {
		return nil, errors.New("agent: SmallSwap must be a finite amount, and not negative")
	}
	if bridle.CheckAmount(config.ConfirmAbove) != nil || config.ConfirmAbove.IsNegative() {
		return nil, errors.New("agent: ConfirmAbove must be a finite amount, and not negative")
	}
	for i, hook := range config.Hooks {
		if hook.Name == "" || hook.Check == nil {
			return nil, fmt.Errorf("agent: Hooks[%d] needs a Name and a Check", i)
		}
	}
	trader, stages, err := findScope(gate, config.Strategy)
	if err != nil {
		return nil, err
	}
	record := func(ctx context.Context, r *decisionlog.Record) error {
		r.Strategy = config.Strategy
		return gate.Record(ctx, r)
	}
	r := &Registry{
		gate: trader, log: gate.Log(), record: record, stages: stages,
		logBudget: rate.NewLimiter(logBytesPerSecond, logBurstBytes),
		autopilot: config.Autopilot, smallSwap: config.SmallSwap, confirmAbove: config.ConfirmAbove, tickers: config.Tickers,
		hooks: slices.Clone(config.Hooks), tools: map[string]*tool{},
	}
	slices.SortStableFunc(r.hooks, func(a, b Hook) int { return cmp.Compare(a.Priority, b.Priority) })
	for _, definition := range slices.Concat(r.builtins(), config.Tools) {
		if definition == nil {
			return nil, errors.New("agent: Tools holds a nil")
		}
		t, err := definition.compile(r.gate)
		if err != nil {
			return nil, err
		}
		if r.tools[t.Name] != nil {
			return nil, fmt.Errorf("agent: two tools are named %q", t.Name)
		}
		r.tools[t.Name], r.names = t, append(r.names, t.Name)
	}
	return r, nil
}

// findScope returns the Trader of the strategy called name, or the default scope's, with the stages that its entries pass.
func findScope(gate *risk.Manager, name string) (*risk.Trader, gateStages, error) {
	account := gate.Config()
	if name == "" {
		return gate.Trader, newGateStages(&account), nil
	}
	trader, own := gate.FindStrategy(name)
	if trader == nil {
		return nil, gateStages{}, fmt.Errorf("agent: the gate runs no strategy %.80q: add it with AddStrategy first", name)
	}
	own.Checks = append(own.Checks, account.Checks...)
	return trader, newGateStages(&own), nil
}

// Tools describes every tool, always in the same order.
func (r *Registry) Tools() []Spec {
	specs := make([]Spec, len(r.names))
	for i, name := range r.names {
		specs[i] = r.tools[name].Spec
		specs[i].Schema = slices.Clone(specs[i].Schema)
	}
	return specs
}

// Call is a tool call as a hook or a person sees it. Changing it changes nothing.
type Call struct {
	Tool string
	// Tier is that of this call, which may be lower than its tool's.
	Tier Tier
	// Args are the arguments exactly as they will be used, as a JSON object.
	Args json.RawMessage
	// Reason is the agent's own account of why, if it gave one. It is untrusted.
	Reason string
	// Preview is what the gate says the call would do, as a JSON object, or nil
	// for a tool that the gate does not evaluate.
	Preview json.RawMessage
	// SizeUSD is the value that the call would trade or spend, or zero.
	SizeUSD decimal.Decimal
	// TraceID is that of the call's records in the log.
	TraceID string
}

// String returns the call as a question for a person. Characters that could
// hide or reorder text are shown as escapes.
func (c Call) String() string {
	text := "Allow " + c.Tool + "?\nArguments: " + string(c.Args)
	if c.Preview != nil {
		text += "\nPreview: " + string(c.Preview)
	}
	if c.Tier == ConfirmOnce {
		text += "\nA yes also allows later calls of this kind in this conversation."
	}
	return escapeHidden(text)
}

// Confirmer asks a person whether a call may run.
type Confirmer interface {
	// Confirm returns true for a yes, which is good for this one call. An error
	// is a no. It gets the call's context, should return when that ends, and may
	// run on several goroutines at once.
	Confirm(ctx context.Context, call Call) (bool, error)
}

// ConfirmerFunc makes a function a [Confirmer].
type ConfirmerFunc func(ctx context.Context, call Call) (bool, error)

// Confirm calls f.
func (f ConfirmerFunc) Confirm(ctx context.Context, call Call) (bool, error) { return f(ctx, call) }

// Conversation is one agent's run of calls. It remembers which ConfirmOnce tools a
// person has allowed. It is safe for concurrent use, and no call waits for another.
// Get one from [Registry.Conversation].
type Conversation struct {
	registry  *Registry
	confirmer Confirmer
	loose     bool
	allowed   *sync.Map // by tool name
}

// Conversation starts a conversation. A nil confirmer means that no person is present.
func (r *Registry) Conversation(confirmer Confirmer) *Conversation {
	return &Conversation{registry: r, confirmer: confirmer, allowed: new(sync.Map)}
}

// WithConfirmer returns the same conversation with another way to ask, for a
// host whose confirmation channel belongs to one request.
func (c *Conversation) WithConfirmer(confirmer Confirmer) *Conversation {
	view := *c
	view.confirmer = confirmer
	return &view
}

// WithLooseRanges returns the same conversation for a program instead of a
// model. The built-in tools then serve a larger depth or count than their schemas
// allow, cut a limit to 50, and leave an amount of zero or less for the gate to
// refuse as [bridle.InvalidOrder]. A host's tools keep their ranges.
func (c *Conversation) WithLooseRanges() *Conversation {
	view := *c
	view.loose = true
	return &view
}
