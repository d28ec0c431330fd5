package executor

import (
	"context"
	"errors"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/sizerview"
	"github.com/bridle-go/bridle/risk/internal/amount"
	"github.com/bridle-go/bridle/risk/internal/config"
	"github.com/bridle-go/bridle/risk/internal/core"
	"github.com/bridle-go/bridle/risk/internal/pretrade"
	"github.com/bridle-go/bridle/risk/internal/sizer"
)

const (
	// The relative precision of a search for the largest size. Each step of a swap's costs a quote.
	entrySizeTolerance, swapSizeTolerance = 1e-5, 0.01
	// firstCandlesTimeout is how long Open waits for a sizer's candles on a live venue.
	firstCandlesTimeout = 10 * time.Second
)

// minSwapValue is the smallest purchase that a search tries: above the usual minimum of $10.
var minSwapValue = bridle.USD(11)

// startCandleRefresh keeps the sizer's candles loaded, so that no order waits for a request.
func (e *Executor) startCandleRefresh(ctx context.Context) {
	e.keepCandlesCurrent(ctx, e.sizer)
	e.keepCandlesCurrent(ctx, e.ruleCandles)
}

func (e *Executor) keepCandlesCurrent(ctx context.Context, stage *sizer.Stage) {
	if stage == nil || !stage.NeedsRefresh() {
		return
	}
	loaded := make(chan struct{}, 1)
	e.scheduler.group.Go(func() {
		ctx := bridle.WithReserve(e.scheduler.ctx, false)
		for ctx.Err() == nil {
			wait, err := stage.RefreshCandles(ctx, Query(e, core.View.AllowedSymbols), e.venue.Now)
			e.reportError("reading candles", err)
			signal(loaded)
			sleep(ctx, wait)
		}
	})
	select {
	case <-loaded:
	case <-ctx.Done():
	case <-time.After(firstCandlesTimeout):
	}
}

func (e *Executor) runSizer(ctx context.Context, results *pretrade.StageResults, proposal *bridle.Proposal, gate sizer.Gate, pending []sizer.Pending) (decimal.Decimal, error) {
	e.describe(proposal, nil)
	return e.stages.Size(ctx, results, func() (sizer.Result, error) { return e.sizer.Size(ctx, proposal, gate, pending) })
}

// sizeEntry sizes request as if the earlier ones of its batch had been admitted, and the
// orders of replacement, which may be nil, had been cancelled.
func (e *Executor) sizeEntry(ctx context.Context, request *core.OrderRequest, earlier []core.OrderRequest, replacement *core.Replacement) (decimal.Decimal, error) {
	var pending []sizer.Pending
	if replacement != nil {
		pending = Query(e, func(v core.View) []sizer.Pending { return v.ReplacedEntries(replacement) })
	}
	for i := range earlier {
		if other := &earlier[i]; other.Progress().IsAlive() && !other.IsExit() {
			pending = append(pending, e.stages.PendingOf(other.Draft()))
		}
	}
	return e.runSizer(ctx, request.Progress().Stages(), e.stages.ProposalOf(request.Draft()), entryGate{sizerGate{e}, request, replacement}, pending)
}

// refit lowers a refused entry that its sizer had fitted to the limits, since other orders may
// have taken the headroom. It reports whether the entry must be evaluated again.
func (e *Executor) refit(request core.Request) bool {
	entry, isEntry := request.(*core.OrderRequest)
	results := request.Progress().Stages()
	fittedSize, isFitted := results.FittedSize()
	if !isEntry || !isFitted || !errors.Is(request.Progress().Err(), bridle.ErrRefused) {
		return false
	}
	size, boundBy := e.findMaxEntrySize(entry, fittedSize)
	if !size.IsPositive() || boundBy == "" {
		return false
	}
	results.RecordRefit(size, boundBy)
	return entry.Draft().Resize(size) == nil
}

// findMaxEntrySize evaluates copies of request, and reserves nothing. The caller holds the admission lock.
func (e *Executor) findMaxEntrySize(request *core.OrderRequest, upTo decimal.Decimal) (decimal.Decimal, bridle.Code) {
	minValue, lotValue := request.Draft().ComputeValueBounds()
	evaluateSize := func(size decimal.Decimal) *bridle.Refusal {
		candidate, err := request.CopyWithValue(size)
		if err != nil {
			return convertToRefusal(err)
		}
		e.evaluate(candidate, false)
		return convertToRefusal(candidate.Progress().Err())
	}
	return sizerview.Search{Evaluate: evaluateSize, MinSize: minValue, Step: lotValue, Tolerance: entrySizeTolerance}.FindMaxSize(upTo)
}

func convertToRefusal(err error) *bridle.Refusal {
	if refusal, isRefusal := errors.AsType[*bridle.Refusal](err); isRefusal || err == nil {
		return refusal
	}
	return bridle.Refuse(bridle.CheckFailed, "%v", err)
}

// sizerGate is the part of [sizer.Gate] that does not depend on the order.
type sizerGate struct{ e *Executor }

func (g sizerGate) ClosedTrades() []bridle.ClosedTrade { return Query(g.e, core.View.ClosedTrades) }

func (g sizerGate) Positions() []bridle.OpenPosition { return Query(g.e, core.View.OpenPositions) }

func (g sizerGate) LossBudget() decimal.Decimal { return Query(g.e, core.View.LossBudget) }

func (g sizerGate) OpenRisk(symbol string) decimal.Decimal {
	return Query(g.e, func(v core.View) decimal.Decimal { return v.OpenRisk(symbol) })
}

func (g sizerGate) FindAllowedSymbol(name string) (symbol string, isAllowed bool) {
	isAllowed = Query(g.e, func(v core.View) (found bool) {
		symbol, found = v.FindAllowedSymbol(name)
		return found
	})
	return symbol, isAllowed
}

// entryGate is the [sizer.Gate] of a perpetual order.
type entryGate struct {
	sizerGate
	request     *core.OrderRequest
	replacement *core.Replacement
}

func (g entryGate) FindMaxSize(ctx context.Context, upTo decimal.Decimal) (decimal.Decimal, bridle.Code) {
	e := g.e
	if err := e.acquireAdmission(ctx); err != nil {
		return amount.Zero, bridle.CheckFailed
	}
	defer e.admission.Release(1)
	if g.replacement != nil {
		e.step(core.ReplacementDryRun{Replacement: g.replacement, Active: true})
		defer e.step(core.ReplacementDryRun{Replacement: g.replacement})
	}
	return e.findMaxEntrySize(g.request, upTo)
}

// purchaseGate is the [sizer.Gate] of a spot purchase.
type purchaseGate struct {
	sizerGate
	swap  bridle.Swap
	token bridle.Token
}

func (g purchaseGate) FindMaxSize(ctx context.Context, upTo decimal.Decimal) (decimal.Decimal, bridle.Code) {
	evaluateSize := func(size decimal.Decimal) *bridle.Refusal { return convertToRefusal(g.evaluateSize(ctx, size)) }
	return sizerview.Search{Evaluate: evaluateSize, MinSize: minSwapValue, Step: amount.One, Tolerance: swapSizeTolerance}.FindMaxSize(upTo)
}

// evaluateSize requests a quote only for a size within the spending caps.
func (g purchaseGate) evaluateSize(ctx context.Context, size decimal.Decimal) error {
	e := g.e
	if refusal := Query(e, func(v core.View) *bridle.Refusal { return v.CheckSpend(size) }); refusal != nil {
		return refusal
	}
	candidate := core.NewSwapRequest(&g.swap)
	if err := e.quote(ctx, candidate, g.token, size); err != nil {
		return err
	}
	if err := e.acquireAdmission(ctx); err != nil {
		return err
	}
	defer e.admission.Release(1)
	e.evaluate(candidate, false)
	return candidate.Progress().Err()
}

// createCandleStages gives e the stages that read candles for the sizer and the exit rules of settings.
func (e *Executor) createCandleStages(settings *config.Config) (err error) {
	e.sizer, err = sizer.NewStage(settings.Sizer, e.candles, e.info.Stepped)
	if err == nil {
		e.ruleCandles, err = sizer.NewRuleStage(settings.ExitRules, e.candles, e.info.Stepped)
	}
	return err
}

// newRuleReader returns the candles for the exit rules, or nil if they declare none.
func (e *Executor) newRuleReader(ctx context.Context) bridle.CandleReader {
	if e.ruleCandles == nil {
		return nil
	}
	return e.ruleCandles.NewReader(ctx, entryGate{sizerGate: sizerGate{e}}, e.venue.Now())
}
