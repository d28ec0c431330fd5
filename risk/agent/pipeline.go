package agent

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/internal/preview"
)

// call is one tool call in the pipeline.
type call struct {
	tool   *tool
	args   json.RawMessage
	reason string
	trace  string

	// What follows is set by the tool's plan, and refined by preview and run.
	tier Tier
	exit bool
	// preview asks the gate, and returns what to show a person. It is nil for a read.
	preview func(context.Context) (any, error)
	// capped is true if the preview covers the spending caps, and gated if run
	// puts the same question to the gate again.
	capped, gated bool
	run           func(context.Context) (any, error)
	spend         decimal.Decimal
	request       *decisionlog.Request
	clientID      string
	remaining     decimal.Decimal
	logWarning    error
	// summary, if set, is logged in place of the result.
	summary any

	stages []decisionlog.Stage
	record decisionlog.Record
}

// callPool saves each call its largest allocation. Nothing may refer to a call once it is answered.
var callPool = sync.Pool{New: func() any { return new(call) }}

func (c *call) release() {
	*c = call{stages: c.stages[:0]}
	callPool.Put(c)
}

// becomeRepeat makes c a read of what an earlier call with the same id did.
func (c *call) becomeRepeat(read func(context.Context) (any, error)) {
	c.tier, c.spend, c.preview, c.run = ReadOnly, decimal.Decimal{}, nil, read
}

// The pipeline's own stages, as the log names them.
const (
	stageKillSwitch     = "kill_switch"
	stageDailySpend     = "daily_spend"
	stageTransactionCap = "transaction_cap"
	stageGate           = "gate"
	stageExit           = "exit"
	stageTier           = "tier"
	stageConfirmation   = "confirmation"
)

// Call runs the tool called name on args, a JSON object, and logs the call.
// Every error is an [*Error]. If ctx has a trace id (see
// [decisionlog.WithTrace]) the records get that one, and otherwise a new one.
func (c *Conversation) Call(ctx context.Context, name string, args json.RawMessage) (Result, error) {
	r := c.registry
	t := r.tools[name]
	if t == nil {
		return Result{}, &Error{Kind: BadArguments, Err: fmt.Errorf("there is no tool named %.80q (known: %s)", name, formatNames(r.names))}
	}
	n := normalizer{loose: c.loose && !t.hostDefined}
	if err := n.arguments(t.schema, args); err != nil {
		return Result{}, err
	}
	ctx, trace := ensureTrace(ctx)
	current, _ := callPool.Get().(*call)
	defer current.release()
	current.tool, current.args, current.reason, current.trace, current.tier = t, n.out, n.reason, trace, t.Tier

	var output json.RawMessage
	admitted := false
	err := callRecovering(func() error {
		if err := t.plan(current); err != nil {
			return err
		}
		// Nobody would read a preview, and the gate is about to give its real answer.
		direct := current.gated && current.capped && !current.exit && r.autopilot && len(r.hooks) == 0 && !bridle.IsSet(r.confirmAbove)
		if !direct {
			if current.gated {
				ctx = preview.WithSizingCache(ctx) // so that the order's record keeps the preview's sizing
			}
			if err := c.admit(ctx, current); err != nil {
				return err
			}
		}
		admitted = true
		value, err := current.run(ctx)
		if direct {
			current.recordDirectStages(err)
		}
		if err != nil {
			return err
		}
		output, err = marshalObject(value)
		return err
	})
	if bad, ok := errors.AsType[*Error](err); ok && !admitted && bad.Kind == BadArguments {
		return Result{}, bad
	}
	return r.finish(ctx, current, admitted, output, err)
}

func ensureTrace(ctx context.Context) (context.Context, string) {
	if id := decisionlog.TraceID(ctx); id != "" {
		return ctx, id
	}
	id := rand.Text()
	return decisionlog.WithTrace(ctx, id), id
}

// admit returns nil if the call may run.
func (c *Conversation) admit(ctx context.Context, current *call) error {
	r := c.registry
	var view any
	if current.preview != nil && !current.exit {
		var err error
		if view, err = current.preview(ctx); err != nil {
			current.recordGateStages(err)
			return err
		}
	}
	if current.preview != nil || current.exit {
		current.recordGateStages(nil)
	}
	if current.exit {
		return nil
	}

	needsConfirmation, err := c.checkTier(current)
	if err != nil || !needsConfirmation && len(r.hooks) == 0 {
		return err
	}
	var previewed json.RawMessage
	if view != nil {
		if previewed, err = marshalObject(view); err != nil {
			return err
		}
	}
	for _, hook := range r.hooks {
		if err := current.runHook(ctx, hook, previewed); err != nil {
			return err
		}
	}
	if needsConfirmation {
		if err := c.confirm(ctx, current, previewed); err != nil {
			return err
		}
	}
	if current.preview != nil && !current.gated {
		// The owner may have set the kill switch during the wait.
		if _, err := current.preview(ctx); err != nil {
			current.recordGateStages(err)
			return err
		}
	}
	return nil
}

// recordGateStages records the gate's verdict as the corresponding stages.
func (c *call) recordGateStages(err error) {
	refusal, refused := errors.AsType[*bridle.Refusal](err)
	switch {
	case refused && refusal.Code == bridle.KillSwitchActive:
		c.recordStage(stageKillSwitch, decisionlog.Block, refusal.Reason)
	case refused && refusal.Code == bridle.DailySpendExceeded:
		c.recordStage(stageDailySpend, decisionlog.Block, refusal.Reason)
	case refused && refusal.Code == bridle.TransactionTooLarge:
		c.recordStage(stageTransactionCap, decisionlog.Block, refusal.Reason)
	case refused:
		c.recordStage(stageGate, decisionlog.Block, refusal.Reason)
	case c.exit:
		c.allow(stageExit, "nothing blocks an exit")
	case err == nil:
		c.allow(stageKillSwitch, "")
		if c.capped {
			c.allow(stageDailySpend, "")
			c.allow(stageTransactionCap, "")
		}
	}
}

// recordDirectStages records the stages of a call that went directly to the gate.
func (c *call) recordDirectStages(err error) {
	if errors.Is(err, bridle.ErrRefused) {
		c.recordGateStages(err)
	} else if c.recordGateStages(nil); !c.exit {
		c.allow(stageTier, "autopilot")
	}
}

// checkTier says whether a person must be asked, and refuses if there is none to ask.
func (c *Conversation) checkTier(current *call) (needsConfirmation bool, err error) {
	name, threshold := current.tool.Name, c.registry.confirmAbove
	decidedBySize := bridle.IsSet(threshold) && current.spend.IsPositive() && current.tier != Manual && current.tier != ReadOnly
	if decidedBySize {
		current.tier = ConfirmAlways
	}
	switch {
	case current.tier == ReadOnly:
		current.allow(stageTier, "read-only")
	case decidedBySize && !current.spend.GreaterThan(threshold):
		current.allow(stageTier, "not above the confirmation threshold")
	case !decidedBySize && current.tier != Manual && c.registry.autopilot:
		current.allow(stageTier, "autopilot")
	case current.tier == ConfirmOnce && c.isAllowed(name):
		current.allow(stageTier, "confirmed earlier in this conversation")
	case c.confirmer != nil:
		current.allow(stageTier, "a person is present")
		return true, nil
	case decidedBySize:
		refusal := bridle.Refuse(ConfirmationRequired, "a call of %s above $%s needs a person's confirmation, and none is present.", name, threshold)
		refusal.Limit, refusal.Got, refusal.MaxSizeUSD = threshold, current.spend, threshold
		return false, current.block(stageTier, refusal)
	case current.tier == Manual:
		return false, current.block(stageTier, bridle.Refuse(ManualOnly, "%s always needs a person's confirmation, and no person is present.", name))
	default:
		return false, current.block(stageTier, bridle.Refuse(ConfirmationRequired,
			"this call of %s needs a person's confirmation: none is present, and autopilot is off. Reads and exits still work.", name))
	}
	return false, nil
}

func (c *Conversation) isAllowed(name string) bool {
	_, ok := c.allowed.Load(name)
	return ok
}

func (c *call) runHook(ctx context.Context, hook Hook, preview json.RawMessage) error {
	err := callRecovering(func() error { return hook.Check(ctx, c.publicView(preview)) })
	if err == nil {
		c.allow(hook.Name, "")
		return nil
	}
	refusal, ok := errors.AsType[*bridle.Refusal](err)
	if !ok || refusal.Code == "" {
		refusal = bridle.Refuse(bridle.CheckFailed, "hook %s: %v", hook.Name, err)
	}
	return c.block(hook.Name, refusal)
}

func (c *Conversation) confirm(ctx context.Context, current *call, preview json.RawMessage) error {
	var approved bool
	err := callRecovering(func() (err error) {
		approved, err = c.confirmer.Confirm(ctx, current.publicView(preview))
		return err
	})
	if err == nil {
		err = ctx.Err() // a yes that comes after the caller has gone is too late
	}
	switch {
	case err != nil:
		return current.block(stageConfirmation, bridle.Refuse(NotConfirmed, "no answer came from the person: %v", err))
	case !approved:
		return current.block(stageConfirmation, bridle.Refuse(NotConfirmed, "the person said no. Do not ask for the same thing again."))
	case current.tier == ConfirmOnce:
		c.allowed.Store(current.tool.Name, true)
	}
	current.allow(stageConfirmation, "the person said yes")
	return nil
}

func (c *call) publicView(preview json.RawMessage) Call {
	return Call{
		Tool: c.tool.Name, Tier: c.tier, Args: slices.Clone(c.args), Reason: c.reason,
		Preview: slices.Clone(preview), SizeUSD: c.spend, TraceID: c.trace,
	}
}

func (c *call) recordStage(stage, decision, reason string) {
	c.stages = append(c.stages, decisionlog.Stage{Hook: stage, Decision: decision, Reason: reason})
}

func (c *call) allow(stage, reason string) { c.recordStage(stage, decisionlog.Allow, reason) }

func (c *call) block(stage string, refusal *bridle.Refusal) error {
	c.recordStage(stage, decisionlog.Block, refusal.Reason)
	return refusal
}
