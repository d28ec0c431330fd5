package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk"
)

type reduceArgs struct {
	Symbol   string          `json:"symbol" maxLength:"128" jsonschema:"The market of the position."`
	Percent  decimal.Decimal `json:"percent,omitzero" exclusiveMinimum:"0" maximum:"100" jsonschema:"The part to close: 50 is half. Give percent or size."`
	Size     decimal.Decimal `json:"size,omitzero" exclusiveMinimum:"0" jsonschema:"The part to close, in units of the asset."`
	ClientID string          `json:"clientOrderId,omitempty" maxLength:"128" jsonschema:"A name of your own for this order. Repeating the call with it returns the first outcome and sends nothing."`
	Reason   string          `json:"reason" maxLength:"8192" jsonschema:"Why you are reducing it."`
}

func (r *Registry) reducePosition(c *call, in reduceArgs) error {
	switch {
	case bridle.IsSet(in.Percent) == bridle.IsSet(in.Size):
		return newArgumentError("percent", "or size is required, and not both")
	case in.Percent.GreaterThan(bridle.Num(100)): // loose ranges skip the schema's maximum
		return newArgumentError("percent", "must be at most 100, not %s", in.Percent)
	}
	c.exit = true
	c.run = func(ctx context.Context) (any, error) {
		p := &placement{call: c, gate: r.gate, order: bridle.Order{Symbol: in.Symbol, ReduceOnly: true, ClientID: in.ClientID, Reason: in.Reason}}
		// A repeat would compute another size, from the position that the first call left.
		if in.ClientID != "" {
			result, err := r.gate.Resolve(ctx, in.ClientID)
			switch {
			case errors.Is(err, risk.ErrNoOrder), errors.Is(err, bridle.ErrNotPlaced), errors.Is(err, bridle.ErrRejected):
			case err == nil && (!result.Order.ReduceOnly || !strings.EqualFold(result.Order.Symbol, in.Symbol)):
				return nil, newFailure("clientOrderId %q belongs to another order", in.ClientID)
			default:
				p.isRepeat = true
				return p.handleResult(result, err)
			}
		}
		position := r.gate.Position(in.Symbol)
		if position.Size.IsZero() {
			return nil, fmt.Errorf("%w in %s", risk.ErrNoPosition, in.Symbol)
		}
		p.order.Side = position.Side().Opposite()
		p.order.Size = cmp.Or(in.Size, position.Size.Abs().Mul(in.Percent).Shift(-2).Truncate(18))
		return p.place(ctx)
	}
	return nil
}
