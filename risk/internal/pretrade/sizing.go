package pretrade

import (
	"context"
	"fmt"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/internal/exact"
	"github.com/bridle-go/bridle/internal/preview"
	"github.com/bridle-go/bridle/risk/internal/amount"
	"github.com/bridle-go/bridle/risk/internal/position"
	"github.com/bridle-go/bridle/risk/internal/sizer"
)

// Size runs callSizer as a stage, and clips its result to the per-transaction cap.
func (r *StageRunner) Size(ctx context.Context, results *StageResults, callSizer func() (sizer.Result, error)) (decimal.Decimal, error) {
	if r.Config.Sizer == nil {
		return decimal.Decimal{}, ErrNoSize()
	}
	var result sizer.Result
	refusal := results.run(r.sizer, func() (err error) {
		result, err = callSizer()
		return err
	})
	if refusal == nil || len(result.Parts) > 0 {
		results.sizing = &decisionlog.Sizing{Strategy: r.sizer, ProposedUSD: result.Size, SizeUSD: result.Size, Parts: result.Parts}
	}
	if refusal != nil {
		return decimal.Decimal{}, refusal
	}
	preview.StoreSizing(ctx, results.sizing)
	results.fitted, results.sizerIndex = result.Fitted, len(results.Decisions)-1
	if result.BoundBy != "" {
		results.clip(result.Size, describeFit(result.Size, result.BoundBy))
	}
	if limit := r.Config.Limits().MaxTransaction; bridle.IsSet(limit) && exact.Above(result.Size, limit) {
		results.clip(limit, fmt.Sprintf("%s was clipped to the %s allowed in one transaction", amount.FormatUSD(result.Size), amount.FormatUSD(limit)))
	}
	return results.sizing.SizeUSD, nil
}

func describeFit(size decimal.Decimal, boundBy bridle.Code) string {
	return fmt.Sprintf("%s is the largest size that passes %s", amount.FormatUSD(size), boundBy)
}

func (s *StageResults) clip(size decimal.Decimal, reason string) {
	decision := &s.Decisions[s.sizerIndex]
	decision.Decision, decision.Reason = decisionlog.Clip, reason
	s.sizing.SizeUSD, s.sizing.Clipped = size, true
}

// FittedSize returns the sizer's size, and whether the sizer fitted it to the limits.
func (s *StageResults) FittedSize() (decimal.Decimal, bool) {
	if !s.fitted {
		return decimal.Decimal{}, false
	}
	return s.sizing.SizeUSD, true
}

// RecordRefit records that a fitted size was lowered again at admission.
func (s *StageResults) RecordRefit(size decimal.Decimal, boundBy bridle.Code) {
	s.clip(size, describeFit(size, boundBy))
	s.sizing.Parts = append(s.sizing.Parts, decisionlog.SizingPart{Name: "admission", SizeUSD: size, BoundBy: boundBy})
}

// Resize gives an entry another value in USD, whether or not it has been evaluated.
func (d *OrderDraft) Resize(value decimal.Decimal) error {
	d.ResetLimit()
	d.Order.Size = decimal.Decimal{}
	d.SetValue(value)
	return d.ComputeSize()
}

// ComputeValueBounds returns the USD value of the smallest valid entry, and that of one lot.
func (d *OrderDraft) ComputeValueBounds() (minValue, lotValue decimal.Decimal) {
	// The minimum applies at the lower of the limit and the mark, after rounding down to a lot.
	unitValue := exact.Of(d.unitValue)
	lot := exact.Of(d.market.Lot()).Mul(unitValue).Ceil(2)
	minimum := exact.Of(d.market.MinValue()).Mul(unitValue).Quo(exact.Of(amount.Min(d.Order.Price, d.mark)), 4)
	return minimum.Add(lot).Ceil(2).Decimal(), lot.Decimal()
}

// PendingOf returns a sized entry as a later sizer in its batch counts it.
func (r *StageRunner) PendingOf(draft *OrderDraft) sizer.Pending {
	o := &draft.Order
	return sizer.Pending{Token: position.PerpetualToken(r.venue, o.Symbol), Side: o.Side, Notional: o.SizeUSD, Risk: o.Size.Mul(draft.unitLoss)}
}
