package executor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/internal/config"
	"github.com/bridle-go/bridle/risk/internal/core"
	"github.com/bridle-go/bridle/risk/internal/env"
	"github.com/bridle-go/bridle/risk/internal/halts"
	"github.com/bridle-go/bridle/risk/internal/ids"
	"github.com/bridle-go/bridle/risk/internal/pretrade"
)

// Name returns the name of the handle's strategy, which is empty for the default scope.
func (e *Executor) Name() string { return e.machine.Name() }

// ForOwner returns a handle that sees every scope's positions, orders and trades.
func (e *Executor) ForOwner() *Executor {
	owner := *e
	owner.machine = e.machine.ForOwner()
	return &owner
}

// AddStrategy registers strategy in the store, and returns its handle. It keeps settings, which must be valid and complete.
func (e *Executor) AddStrategy(ctx context.Context, strategy env.Strategy, settings *config.Config) (*Executor, error) {
	if _, err := e.beginCall(ctx); err != nil {
		return nil, err
	}
	defer e.endCall()
	if err := Query(e, func(v core.View) error { return v.CheckNewStrategy(strategy.Name, settings) }); err != nil {
		return nil, err
	}
	own := &Executor{gate: e.gate, stages: pretrade.NewStageRunner(settings, &e.info), targetLocks: new(sync.Map)}
	if err := own.createCandleStages(settings); err != nil {
		return nil, err
	}
	// The read comes first, since a commit that has nothing to write would not show another gate's change.
	if err := e.loadStore(ctx, storeTimeout); err != nil {
		return nil, fmt.Errorf("reading the store: %w", err)
	}
	if err := e.commit(ctx, core.CommitOptions{Strategy: &strategy}); err != nil {
		return nil, fmt.Errorf("writing the store: %w", err)
	}
	started := &core.StrategyStart{Strategy: strategy, Config: settings}
	e.start(started)
	if started.Err != nil {
		return nil, started.Err
	}
	own.machine = started.Machine
	own.startCandleRefresh(ctx)
	if len(settings.ExitRules) > 0 {
		e.watchExitRules(own)
	}
	return own, nil
}

// watchExitRules starts to run the exit rules of a handle's scope.
func (e *Executor) watchExitRules(own *Executor) {
	if !e.info.Stepped {
		go e.scheduler.repeat(own.runExitRules, nil) // Close does not wait for a rule that hangs
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.inlineStrategies = append(slices.Clip(e.inlineStrategies), own)
}

// runAllExitRules runs the exit rules of the default scope, and then those of each strategy.
func (e *Executor) runAllExitRules(ctx context.Context) {
	e.runExitRules(ctx)
	for _, own := range Query(e, func(core.View) []*Executor { return e.inlineStrategies }) {
		own.runExitRules(ctx)
	}
}

// addressNote returns note as one for the strategy called name, which another process may have added. An empty name means the account.
func (e *Executor) addressNote(ctx context.Context, note *halts.Note, name string) (halts.Note, error) {
	if name == "" {
		return *note, nil
	}
	find := func(v core.View) ids.Slot { return v.FindStrategy(name) }
	if Query(e, find) == ids.DefaultSlot {
		e.tryLoadStore(ctx)
	}
	if slot := Query(e, find); slot != ids.DefaultSlot {
		return note.ForStrategy(slot, name), nil
	}
	return *note, fmt.Errorf("risk: the account has no strategy %.64q", name)
}

// runChecks runs a strategy's own checks on its part of the account, and then the account's on the whole.
func (e *Executor) runChecks(p *core.Progress, proposal *bridle.Proposal) *bridle.Refusal {
	if e.stages != e.root.stages && e.stages.HasChecks() {
		e.exposures = e.describe(proposal, e.exposures[:0])
		refusal := e.stages.Check(p.Stages(), proposal)
		p.SetRefusedByOwnCheck(refusal != nil)
		if refusal != nil || !e.root.stages.HasChecks() {
			return refusal
		}
	}
	e.exposures = e.root.describe(proposal, e.exposures[:0])
	return e.root.stages.Check(p.Stages(), proposal)
}

// Refuse logs a call that was refused before it reached the machine, and returns refusal.
func (e *Executor) Refuse(ctx context.Context, tool, reason string, refusal error) error {
	if e.closed.Load() {
		return ErrClosed
	}
	_ = e.logUnsent(ctx, &core.UnsentRecord{Tool: tool, Reason: reason, Err: refusal}) // the record is queued for retry
	return refusal
}

// Sees reports whether what belongs to the strategy called name, or to the default scope, is visible through e.
func (e *Executor) Sees(name string) bool { return e.machine.SeesAll() || name == e.Name() }

// CloseAllParts is the owner's close of every scope's part of the position in symbol.
func (e *Executor) CloseAllParts(ctx context.Context, symbol, reason string) (total core.CloseResult, err error) {
	slots := Query(e, func(v core.View) []ids.Slot { return v.StrategiesIn(symbol) })
	if len(slots) == 0 {
		slots = []ids.Slot{ids.DefaultSlot}
	}
	total, err = e.closePart(ctx, &core.Closure{Name: symbol, Reason: reason, ByOwner: true, Slot: slots[0]})
	for _, slot := range slots[1:] {
		result, partErr := e.closePart(ctx, &core.Closure{Name: symbol, Reason: reason, ByOwner: true, Slot: slot})
		total, err = total.Add(&result), errors.Join(err, partErr)
	}
	return total, err
}
