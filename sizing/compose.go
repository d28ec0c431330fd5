package sizing

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
	"github.com/bridle-go/bridle/internal/param"
)

// Min returns a sizer that takes the smallest of the sizers' sizes. If one of them
// declines or fails, so does Min.
func Min(sizers ...bridle.Sizer) bridle.Sizer {
	return newComposite("min", nil, nil, sizers...)
}

// ScaleByDrawdown returns a sizer that reduces the size in proportion to the drawdown:
// the whole size at an equity peak, half at half of zeroAt, and none from zeroAt on.
// zeroAt is a fraction, and the drawdown is [bridle.History.Drawdown].
func ScaleByDrawdown(sizer bridle.Sizer, zeroAt decimal.Decimal) bridle.Sizer {
	adjust := func(_ context.Context, p *bridle.Proposal, size decimal.Decimal) (decimal.Decimal, bridle.Code, error) {
		drawdown, limit := exact.Max(exact.Of(p.Account.History.Drawdown), exact.Number{}), exact.Of(zeroAt)
		if !limit.Above(drawdown) {
			r := bridle.Refuse(bridle.SizerDeclined, "the drawdown is %s, and the size is zero from %s", param.Percent(drawdown.Decimal()), param.Percent(zeroAt))
			r.Limit, r.Got = zeroAt, drawdown.Decimal()
			return decimal.Decimal{}, "", r
		}
		return exact.Of(size).Mul(limit.Sub(drawdown)).Quo(limit, 2).Decimal(), "", nil
	}
	return newComposite("scale_by_drawdown", adjust, param.Fraction.Required("sizing: zeroAt", zeroAt), sizer)
}

// ScaleByConfidence returns a sizer that multiplies the size by the order's
// Confidence. It refuses an order without one as [bridle.InvalidOrder].
func ScaleByConfidence(sizer bridle.Sizer) bridle.Sizer {
	adjust := func(_ context.Context, p *bridle.Proposal, size decimal.Decimal) (decimal.Decimal, bridle.Code, error) {
		if err := (param.Range{Max: 1, AllowsZero: true}).Required("Confidence", p.Order.Confidence); err != nil {
			return decimal.Decimal{}, "", bridle.Refuse(bridle.InvalidOrder, "the size is scaled by confidence: %v", err)
		}
		return scaleSize(size, p.Order.Confidence), "", nil
	}
	return newComposite("scale_by_confidence", adjust, nil, sizer)
}

// FitToLimits returns a sizer that clips the size to the largest that every limit and
// check of the gate passes, and records which one bound it. It never raises a size.
// If no size passes, the size is left unchanged and the gate refuses the order with
// the cause. Without FitToLimits the gate refuses an oversized order.
func FitToLimits(sizer bridle.Sizer) bridle.Sizer {
	adjust := func(ctx context.Context, p *bridle.Proposal, size decimal.Decimal) (decimal.Decimal, bridle.Code, error) {
		if p.View == nil {
			return size, "", nil
		}
		maxSize, boundBy := p.View.MaxSize(ctx, size)
		if !maxSize.IsPositive() {
			return size, "", nil
		}
		return maxSize, boundBy, nil
	}
	return newComposite("fit_to_limits", adjust, nil, sizer)
}

// WithCandles declares that sizer reads up to count candles of interval from its
// [bridle.SizerView], so that the gate keeps them loaded. See [bridle.CandleSizer].
func WithCandles(sizer bridle.Sizer, interval time.Duration, count int) bridle.Sizer {
	c := newComposite("with_candles", nil, nil, sizer)
	c.windows = append(c.windows, bridle.CandleWindow{Interval: interval, Count: count})
	return c
}

// adjustFunc changes a positive size, and returns the code of the limit that bound it, if any.
type adjustFunc func(ctx context.Context, p *bridle.Proposal, size decimal.Decimal) (decimal.Decimal, bridle.Code, error)

// composite takes the minimum of its parts' sizes, and then adjusts it.
type composite struct {
	name    string
	parts   []bridle.Sizer
	adjust  adjustFunc
	windows []bridle.CandleWindow
	// configErr is the result of Validate.
	configErr error
}

func newComposite(name string, adjust adjustFunc, configErr error, parts ...bridle.Sizer) *composite {
	c := &composite{name: name, parts: slices.Clone(parts), adjust: adjust, configErr: configErr}
	if len(parts) == 0 {
		c.configErr = errors.New("sizing: Min needs at least one sizer")
	}
	for _, part := range parts {
		if part == nil || param.IsTypedNil(part) {
			c.configErr = fmt.Errorf("sizing: %s was given a nil sizer", name)
			break
		}
		if validator, ok := part.(interface{ Validate() error }); ok {
			c.configErr = cmp.Or(c.configErr, validator.Validate())
		}
		if declarer, ok := part.(bridle.CandleSizer); ok {
			c.windows = append(c.windows, declarer.CandleWindows()...)
		}
	}
	return c
}

func (c *composite) Name() string { return c.name }

func (c *composite) Validate() error { return c.configErr }

func (c *composite) CandleWindows() []bridle.CandleWindow { return slices.Clone(c.windows) }

func (c *composite) Size(ctx context.Context, p *bridle.Proposal) (decimal.Decimal, error) {
	if c.configErr != nil {
		return decimal.Decimal{}, c.configErr
	}
	var size decimal.Decimal
	for i, part := range c.parts {
		partSize, err := evaluatePart(ctx, p, part)
		if err != nil {
			return decimal.Decimal{}, err
		}
		if i == 0 || exact.Above(size, partSize) {
			size = partSize
		}
	}
	var boundBy bridle.Code
	if c.adjust != nil && size.IsPositive() {
		var err error
		size, boundBy, err = c.adjust(ctx, p, size)
		if err != nil {
			return decimal.Decimal{}, err
		}
	}
	recordPart(p, c, size, boundBy)
	return size, nil
}

// evaluatePart returns a part's size once it is known to be safe for arithmetic.
func evaluatePart(ctx context.Context, p *bridle.Proposal, part bridle.Sizer) (decimal.Decimal, error) {
	size, err := part.Size(ctx, p)
	if _, isComposite := part.(*composite); err != nil || isComposite {
		return size, err
	}
	inRange := param.Trim(&size)
	if !inRange || size.IsNegative() {
		return decimal.Decimal{}, fmt.Errorf("sizing: %s returned a size that is negative or not finite", getName(part))
	}
	recordPart(p, part, size, "")
	return size, nil
}

func recordPart(p *bridle.Proposal, part bridle.Sizer, size decimal.Decimal, boundBy bridle.Code) {
	if p.View != nil {
		p.View.RecordPart(getName(part), size, boundBy)
	}
}

func getName(sizer bridle.Sizer) string {
	if named, ok := sizer.(interface{ Name() string }); ok {
		return named.Name()
	}
	return "sizer"
}
