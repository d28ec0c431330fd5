package risk

import (
	"context"
	"errors"
	"fmt"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
)

// TargetResult is what became of a [bridle.Target]. Sizes are signed, in units of the asset.
type TargetResult struct {
	Symbol string
	// Target is the size that was aimed for, Position the size afterwards, and Traded what this call bought or sold.
	Target, Position, Traded decimal.Decimal
	// Reached is true if the position and its working entries are within the tolerance of
	// Target, or nearer to it than the market's minimum order.
	Reached bool
	// Canceled has the ids of the working entries that were in excess of Target.
	Canceled []int64
	// Err is this target's own error among several.
	Err error
}

// SetTargetPosition trades toward target with immediate orders. Working entries count toward it, and are
// cancelled if they would pass it, so a repeated call trades nothing. A position on the other side is
// closed first. What is added is an entry like any other: if that is refused, the close still stands.
//
// A reduction is retried for up to [Config.CloseTimeout]. An entry is sent once, so it may fill
// in part: see [TargetResult.Reached]. A position that is over its cap has no tolerance.
func (t *Trader) SetTargetPosition(ctx context.Context, target bridle.Target) (TargetResult, error) {
	results, err := t.SetTargetPositions(ctx, []bridle.Target{target})
	if len(results) == 0 {
		return TargetResult{}, err
	}
	return results[0], results[0].Err
}

// SetTargetPositions is [Trader.SetTargetPosition] for up to [MaxBatch] symbols. It sends every reduction
// before any entry, and nothing if a target is invalid. The error joins the results' Err fields.
func (t *Trader) SetTargetPositions(ctx context.Context, targets []bridle.Target) ([]TargetResult, error) {
	if !t.isOpened() {
		return nil, errNotOpened
	}
	outcomes, err := t.executor.SetTargets(ctx, targets)
	var results []TargetResult
	for _, outcome := range outcomes {
		results = append(results, TargetResult(outcome))
		if outcome.Err != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", outcome.Symbol, outcome.Err))
		}
	}
	return results, err
}
