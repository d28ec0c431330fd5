package protection

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/internal/amount"
	"github.com/bridle-go/bridle/risk/internal/clock"
	"github.com/bridle-go/bridle/risk/internal/ids"
	"github.com/bridle-go/bridle/risk/internal/orders"
	"github.com/bridle-go/bridle/risk/internal/position"
)

// expectsStop reports whether a stop may be in place, or about to be, that the state cannot judge yet.
func (p *planner) expectsStop(symbol *position.Symbol) bool {
	for _, order := range symbol.Orders.Triggers {
		switch {
		case order.Kind != bridle.StopLoss:
		case order.Status != bridle.Open, order.IsLevelUnknown(), order.AwaitsLevel():
			return true
		}
	}
	return slices.ContainsFunc(symbol.Trade.Lots, func(t position.Lot) bool {
		order := p.account.Orders.ByRef[t.Entry]
		if order == nil || order.Intent == nil || order.Intent.Joins || order.Size.IsZero() {
			return false
		}
		return order.IsFullyFilled() && p.account.Orders.Leg(order, ids.StopLeg) == nil && clock.IsWithin(clock.EventTimeout, order.Intent.Sent, p.now)
	})
}

// planStopCoverage reports whether every lot has its stop.
func (p *planner) planStopCoverage(symbol *position.Symbol, plan *Plan) bool {
	tracker, side := p.tracker, symbol.Position.Side()
	symbol.UpdateTightestStop()
	var stops []*orders.Order
	var gaps []position.CoverageGap
	p.hasMatchingStops = symbol.HasMatchingStops()
	if !p.hasMatchingStops {
		stops = symbol.Stops(nil)
		gaps = symbol.CoverageGaps(stops)
	}
	passed := bridle.IsSet(symbol.TightestStop) && !side.Beyond(symbol.Position.Mark, symbol.TightestStop)
	if !passed {
		tracker.passed.Reset()
	} else {
		symbol.MarkDue()
		if !tracker.passed.IsRunning() {
			tracker.passed.Elapsed(p.now)
			tracker.passedSequence = p.Env.NewMoment(p.now).Sequence
		}
	}
	if len(gaps) == 0 {
		tracker.transition(symbol, noGapFound, p.now)
		p.account.Positions.ConfirmStops(symbol)
		if passed && !p.Venue.Lossless && tracker.passed.Elapsed(p.now) >= clock.EventTimeout && p.account.Reads.Last.Sequence < tracker.passedSequence {
			p.account.RequestSnapshot(p.now) // it should have fired
		}
		return true
	}

	symbol.MarkDue()
	tracker.transition(symbol, gapFound, p.now)
	waited := tracker.coverageGap.Elapsed(p.now)
	expected := waited < followerDelay && p.expectsStop(symbol)
	if symbol.TightenReason == "" {
		gaps = slices.DeleteFunc(gaps, func(g position.CoverageGap) bool {
			// A stand-in does not add to what may be another gate's repair.
			own := p.IDs.IsOwn(g.Lot.Entry)
			return !p.isResponsible(waited, own) || expected && !own && !p.Leads
		})
	}
	if tracker.dropCount > 0 || waited < clock.EventTimeout && (symbol.IsExiting() || expected) || len(gaps) == 0 || plan.CloseSize.IsPositive() && tracker.closeCount == 0 {
		return false
	}
	size := symbol.Position.Size.Abs()
	unprotectedSize := amount.PositiveDifference(symbol.Trade.Size(nil), position.TotalCoverage(stops, size))
	if plan.CloseSize.IsZero() && p.planEmergencyClose(symbol, gaps, unprotectedSize, waited, plan) {
		return false
	}
	isClosing := plan.CloseSize.IsPositive() || symbol.IsExiting()
	// A stop that is passed fires at once and fails as the closes do, and placing it would end their backoff.
	closesFail := tracker.closeCount >= MaxImmediateCloses && isClosing
	for _, g := range gaps {
		if closesFail && p.isPassed(symbol, g.Level) || isClosing && isFiredTakeProfit(symbol, g) {
			continue
		}
		request := TriggerRequest{Role: ids.RepairStop, Size: g.Size, Level: g.Level, Reason: fmt.Sprintf("%s %s%s had no stop at %s.", g.Size, symbol.Market.Symbol, p.describeEntry(g.Lot), g.Level)}
		if bridle.IsSet(g.Lot.PreviousStop) {
			if unprotectedSize.IsZero() && !p.moves.Take(symbol, p.now) {
				continue
			}
			request.Role, request.Reason = ids.TrailStop, cmp.Or(symbol.TightenReason, request.Reason)
		}
		// One stop stands in for the earlier repairs at its level, which then go.
		for _, order := range stops {
			if order.Role == ids.RepairStop && request.Role == ids.RepairStop && order.Trigger.Equal(g.Level) {
				request.Size, request.Replaces = amount.Min(size, request.Size.Add(order.CoveredSize(size))), append(request.Replaces, order)
			}
		}
		plan.Triggers = append(plan.Triggers, request)
		if p.Config.WholePositionStop {
			plan.Triggers[0].Size = amount.Zero
			break
		}
	}
	return false
}

// isFiredTakeProfit reports whether gap is the size that a fired take-profit has left.
func isFiredTakeProfit(symbol *position.Symbol, gap position.CoverageGap) bool {
	return gap.Lot.TakeProfit.Equal(gap.Level) && symbol.FiredLevel.Equal(gap.Level)
}

// isPassed reports whether a stop at level would fire at the current mark.
func (p *planner) isPassed(symbol *position.Symbol, level decimal.Decimal) bool {
	return !symbol.Position.Side().Beyond(symbol.Position.Mark, level) && p.IsFresh(symbol.MarkTime, p.now)
}

func (p *planner) describeEntry(t *position.Lot) string {
	if order := p.account.Orders.ByRef[t.Entry]; order != nil && order.Intent != nil {
		return " from entry " + order.Intent.ClientID
	}
	return ""
}

// planEmergencyClose closes what cannot be given its stop. It reports whether stops should wait for that.
func (p *planner) planEmergencyClose(symbol *position.Symbol, gaps []position.CoverageGap, unprotectedSize decimal.Decimal, waited time.Duration, plan *Plan) bool {
	tracker := p.tracker
	var size decimal.Decimal
	var reason string
	for _, g := range gaps {
		if isFiredTakeProfit(symbol, g) {
			size, reason = amount.Add(size, g.Size), fmt.Sprintf("The take-profit at %s has fired, and the position is still open.", g.Level)
		} else if p.isPassed(symbol, g.Level) {
			size, reason = amount.Add(size, g.Size), fmt.Sprintf("The market at %s has passed the stop at %s, and the position is still open.", symbol.Position.Mark, g.Level)
		} else if symbol.FiredLevel.Equal(g.Level) {
			size, reason = amount.Add(size, g.Size), fmt.Sprintf("The stop at %s has fired, and the position is still open.", g.Level)
		}
	}
	if exposed := max(waited, symbol.UnprotectedTimer.Elapsed(p.now)); tracker.state == stopFailing && exposed >= stopDeadline && unprotectedSize.GreaterThan(size) {
		plan.UnlessCovered = size.IsZero()
		size, reason = unprotectedSize, fmt.Sprintf("No stop could be placed for %s.", exposed.Round(time.Second))
	} else if size.IsPositive() && !p.Venue.Lossless && (p.account.Reads.Last.Sequence < tracker.passedSequence || p.account.Reads.Last.Time.Before(tracker.coverageGap.Since)) {
		// The stop may have filled unheard. Only a fresh read tells.
		if waited >= eventDelay {
			p.account.RequestSnapshot(p.now)
		}
		return waited < stopDeadline
	}
	size = closableSize(symbol, amount.Min(size, symbol.Trade.OpenedSize()))
	if size.IsZero() {
		return false
	}
	if p.mayClose(symbol, size) {
		plan.CloseSize, plan.CloseRole, plan.CloseReason = size, ids.EmergencyClose, reason
	}
	return tracker.closeCount < 2 && waited < stopDeadline
}

// closableSize raises size to what the venue will take, or returns zero if that is more than the gates opened.
func closableSize(symbol *position.Symbol, size decimal.Decimal) decimal.Decimal {
	positionSize, mark := symbol.Position.Size.Abs(), symbol.Position.Mark
	// The order's own limit is up to a tenth under the mark.
	minimum := symbol.Market.SizeFor(symbol.Market.MinValue().Mul(bridle.Num(1.15)), mark).Add(symbol.Market.Lot())
	if size.IsZero() || !size.LessThan(positionSize) || !size.LessThan(minimum) {
		return size
	}
	size = amount.Min(minimum, positionSize)
	if size.GreaterThan(symbol.Trade.OpenedSize()) {
		return amount.Zero
	}
	return size
}
