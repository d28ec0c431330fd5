package breaker

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
	"github.com/bridle-go/bridle/internal/param"
)

var errNoActivity = errors.New("breaker: the proposal has no Activity")

// FundingRate refuses a perpetual entry on the side that pays more than Max. The side that is paid passes.
type FundingRate struct {
	// Max is the highest hourly rate to pay, as a fraction. It is required.
	Max decimal.Decimal
	// Latest returns a market's hourly Rate, which longs pay if positive, and the Time when it
	// was read. It is required, since a venue reports only the rates that the account has paid.
	// It must do no I/O: return what the host last read, or the zero value if there is none.
	Latest func(symbol string) bridle.Funding
	// MaxAge is the age past which a rate refuses entries as [bridle.StaleData]. Default: 2 hours.
	MaxAge time.Duration
}

// Name returns "funding_rate".
func (FundingRate) Name() string { return "funding_rate" }

// Validate returns an error that names a field that is missing or out of range.
func (b FundingRate) Validate() error {
	if b.Latest == nil {
		return errors.New("breaker: Latest is required")
	}
	return cmp.Or(param.BelowOne.Required("breaker: Max", b.Max), param.Duration("breaker: MaxAge", b.MaxAge))
}

// Check refuses with [FundingTooHigh].
func (b FundingRate) Check(p *bridle.Proposal) error {
	if p.Spot {
		return nil
	}
	funding, maxAge := b.Latest(p.Order.Symbol), cmp.Or(b.MaxAge, 2*time.Hour)
	if p.Time.Sub(funding.Time) > maxAge || bridle.CheckAmount(funding.Rate) != nil {
		return bridle.Refuse(bridle.StaleData, "%s has no valid funding rate from the last %s", p.Order.Symbol, maxAge)
	}
	paid := p.Order.Side.Signed(funding.Rate)
	if !paid.GreaterThan(b.Max) {
		return nil
	}
	r := bridle.Refuse(FundingTooHigh, "a %s in %s would pay %s%% an hour in funding, and the limit is %s%%", p.Order.Side, p.Order.Symbol, paid.Shift(2), b.Max.Shift(2))
	r.Limit, r.Got = b.Max, paid
	return r
}

// PriceMove pauses entries in a perpetual market after its mark has moved abnormally, up or
// down. It sees the marks since the gate opened, in steps of [bridle.MarkRangeInterval].
type PriceMove struct {
	// Max is the greatest normal distance between two marks, as a fraction of the lower. It is required.
	Max decimal.Decimal
	// Within is the longest time between those marks, and Pause runs from the later one.
	// Both are required, and their sum is at most [bridle.MarkRetention].
	Within, Pause time.Duration
}

// Name returns "price_move".
func (PriceMove) Name() string { return "price_move" }

// Validate returns an error that names a field that is missing or out of range.
func (b PriceMove) Validate() error {
	err := cmp.Or(param.Fraction.Required("breaker: Max", b.Max), param.RequiredDuration("breaker: Within", b.Within), param.RequiredDuration("breaker: Pause", b.Pause))
	if err == nil && b.Within > bridle.MarkRetention-b.Pause {
		return fmt.Errorf("breaker: Within and Pause must sum to at most %s, but are %s and %s", bridle.MarkRetention, b.Within, b.Pause)
	}
	return err
}

// Check refuses with [AbnormalMove], and says until when.
func (b PriceMove) Check(p *bridle.Proposal) error {
	if p.Spot {
		return nil
	}
	if p.Activity == nil {
		return errNoActivity
	}
	move := b.findLatestMove(p.Activity.Marks(p.Order.Symbol, p.Time.Add(-b.Within-b.Pause)))
	until := move.End.Add(b.Pause)
	if !p.Time.Before(until) {
		return nil
	}
	size := move.High.Sub(move.Low).DivRound(move.Low, 8)
	r := bridle.Refuse(AbnormalMove, "%s moved %s within %s, and the limit is %s; the pause ends at %s",
		p.Order.Symbol, param.Percent(size), b.Within, param.Percent(b.Max), formatTime(until))
	r.Limit, r.Got, r.Until = b.Max, size, until
	return r
}

// findLatestMove returns the abnormal move that began last, up to when it passed Max, or the zero value.
func (b PriceMove) findLatestMove(ranges []bridle.MarkRange) bridle.MarkRange {
	ratio := exact.New(1, 0).Add(exact.Of(b.Max))
	findMove := func(ranges []bridle.MarkRange, within time.Duration) bridle.MarkRange {
		move := ranges[0]
		for _, next := range ranges {
			if next.End.Sub(ranges[0].End) > within {
				break
			}
			move.End = next.End
			if exact.Above(next.High, move.High) {
				move.High = next.High
			}
			if exact.Above(move.Low, next.Low) {
				move.Low = next.Low
			}
			if exact.Of(move.High).Above(exact.Of(move.Low).Mul(ratio)) {
				return move
			}
		}
		return bridle.MarkRange{}
	}
	// In a calm market one pass over all the ranges rules out every window.
	if len(ranges) == 0 || findMove(ranges, 2*bridle.MarkRetention).End.IsZero() {
		return bridle.MarkRange{}
	}
	for start := range slices.Backward(ranges) {
		// Rounding up keeps a move of Within that straddles one more boundary.
		if move := findMove(ranges[start:], b.Within+bridle.MarkRangeInterval-1); !move.End.IsZero() {
			return move
		}
	}
	return bridle.MarkRange{}
}
