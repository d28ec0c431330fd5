package executor

import (
	"cmp"
	"context"
	"errors"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle/risk/internal/amount"
	"github.com/bridle-go/bridle/risk/internal/core"
)

// GroupOutcome is what became of a group. Its legs' results are in the request.
type GroupOutcome struct {
	// ID is empty unless the group is open, with Fraction of each leg.
	ID       string
	Fraction decimal.Decimal
}

// PlaceGroup admits the legs of request together, sends them, and brings them in line.
func (e *Executor) PlaceGroup(ctx context.Context, request *core.GroupRequest) (GroupOutcome, error) {
	ctx, err := e.beginCall(ctx)
	if err != nil {
		return GroupOutcome{}, err
	}
	defer e.endCall()
	err = e.admitGroup(ctx, request)
	for _, swap := range request.Swaps {
		e.dispatch(ctx, swap)
		if failure := swap.Progress().Err(); failure != nil && err == nil {
			err = failure
			e.step(core.GroupAbort{Request: request})
		}
	}
	e.sendEntries(ctx, request.Orders, nil)
	for _, leg := range request.Legs() {
		err = cmp.Or(err, leg.Progress().Err())
	}

	// What has filled must be brought in line even if the caller has stopped waiting.
	ctx = context.WithoutCancel(ctx)
	alignment := &core.GroupAlignment{Request: request}
	e.start(alignment)
	aligned := &core.GroupAligned{Request: request, Succeeded: e.reduceLegs(ctx, alignment)}
	e.step(aligned)
	if aligned.ID == "" {
		return GroupOutcome{Fraction: amount.Zero}, cmp.Or(err, errors.New("risk: the legs could not be brought in line, so the gate closes them"))
	}
	e.commitIfDue(ctx) // a crash before this closes the group
	return GroupOutcome{ID: aligned.ID, Fraction: alignment.Fraction}, nil
}

func (e *Executor) admitGroup(ctx context.Context, request *core.GroupRequest) error {
	for _, leg := range request.Legs() {
		e.normalize(ctx, leg)
	}
	if err := request.FailTogether(); err != nil {
		return err
	}
	e.prepareEntries(ctx, request.Orders, nil, nil)
	for _, swap := range request.Swaps {
		swap.Progress().Fail(e.preparePurchase(ctx, swap))
		swap.Progress().EndPreparation()
	}
	if err := request.FailTogether(); err != nil {
		return err
	}
	e.admit(ctx, sendRequests, request.Admission()...)
	return request.FailTogether()
}

// reduceLegs reports whether every exit of alignment filled completely.
func (e *Executor) reduceLegs(ctx context.Context, alignment *core.GroupAlignment) bool {
	for i := range alignment.Exits {
		result, err := e.Place(ctx, &alignment.Exits[i])
		if err != nil || result.Filled.LessThan(result.Order.Size) {
			return false
		}
	}
	for i := range alignment.Sales {
		result, err := e.Swap(ctx, &alignment.Sales[i])
		if err != nil || result.LimitClamped {
			return false
		}
	}
	return true
}

// watchGroups closes the groups that have reached their limit or lost a leg.
func (e *Executor) watchGroups(ctx context.Context) {
	watch := &core.GroupWatch{}
	e.start(watch)
	for _, sale := range watch.Sales {
		e.sellPurchase(ctx, sale.Purchase, sale.Reason)
	}
}
