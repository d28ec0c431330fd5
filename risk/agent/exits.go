package agent

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
)

type stopArgs struct {
	Symbol  string          `json:"symbol" maxLength:"128" jsonschema:"The market of the position."`
	Trigger decimal.Decimal `json:"triggerPrice" exclusiveMinimum:"0" jsonschema:"The mark price at which to close: below the market for a long, above it for a short."`
	Reason  string          `json:"reason" maxLength:"8192" jsonschema:"Why the stop belongs there."`
}

type stopAnswer struct {
	Stop     stop    `json:"stopLoss"`
	Replaced []int64 `json:"replaced"`
	Warning  string  `json:"warning,omitempty"`
}

func (r *Registry) setStopLoss(c *call, in stopArgs) error {
	set := r.gate.SetStop
	c.gated = true
	c.preview = func(ctx context.Context) (any, error) {
		loosens, err := r.gate.PreviewStop(ctx, in.Symbol, in.Trigger)
		if !loosens {
			// TightenStop refuses the call if the old stop moves first and it would then loosen.
			// It also gives, and logs, whatever error the preview had.
			c.exit, set = true, r.gate.TightenStop
			return nil, nil
		}
		p := r.gate.Position(in.Symbol)
		c.request = &decisionlog.Request{Symbol: p.Symbol, Side: p.Side().Opposite(), Size: p.Size.Abs(), TriggerPrice: in.Trigger}
		replaces := []stop{}
		for _, o := range r.gate.Status().Orders {
			if o.Symbol == p.Symbol && o.Kind == bridle.StopLoss && o.Status == bridle.Open {
				replaces, c.request.Replaces = append(replaces, describeStop(&o, p.Size)), append(c.request.Replaces, o.ID)
			}
		}
		return map[string]any{"loosens": true, "markPrice": number(p.Mark), "replaces": replaces}, err
	}
	c.run = func(ctx context.Context) (any, error) {
		result, err := set(ctx, in.Symbol, in.Trigger, in.Reason)
		c.logWarning = result.LogWarning
		if err != nil {
			return nil, err
		}
		p := r.gate.Position(in.Symbol)
		answer := stopAnswer{Stop: describeStop(&result.Order, p.Size), Replaced: append([]int64{}, result.Replaced...)}
		switch {
		case result.Warning != nil:
			answer.Warning = result.Warning.Error()
		case result.Pending:
			answer.Warning = "Stops are being moved too fast. The old stop stands, and the latest move will be sent shortly."
		}
		return answer, nil
	}
	return nil
}

type takeProfitArgs struct {
	Symbol  string          `json:"symbol" maxLength:"128" jsonschema:"The market of the position."`
	Trigger decimal.Decimal `json:"triggerPrice" exclusiveMinimum:"0" jsonschema:"The mark price at which to close: above the market for a long, below it for a short."`
	Reason  string          `json:"reason" maxLength:"8192" jsonschema:"Why the take-profit belongs there."`
}

type takeProfitAnswer struct {
	TakeProfit stop    `json:"takeProfit"`
	Replaced   []int64 `json:"replaced"`
	Warning    string  `json:"warning,omitempty"`
}

func (r *Registry) setTakeProfit(c *call, in takeProfitArgs) error {
	c.exit = true
	c.run = func(ctx context.Context) (any, error) {
		result, err := r.gate.SetTakeProfit(ctx, in.Symbol, in.Trigger, in.Reason)
		c.logWarning = result.LogWarning
		if err != nil {
			return nil, err
		}
		answer := takeProfitAnswer{TakeProfit: describeStop(&result.Order, r.gate.Position(in.Symbol).Size), Replaced: append([]int64{}, result.Replaced...)}
		if result.Warning != nil {
			answer.Warning = result.Warning.Error()
		}
		return answer, nil
	}
	return nil
}

type cancelArgs struct {
	Symbol  string `json:"symbol" maxLength:"128" jsonschema:"The market of the order."`
	OrderID int64  `json:"orderId" jsonschema:"The id of an order (its oid) or of a stop."`
	Reason  string `json:"reason,omitempty" maxLength:"8192" jsonschema:"Why it is cancelled."`
}

func (r *Registry) cancelOrder(c *call, in cancelArgs) error {
	status := r.gate.Status()
	var view any
	// Taking a stop away is the furthest that it can be loosened.
	switch i := slices.IndexFunc(status.Orders, func(o bridle.OrderState) bool { return o.ID == in.OrderID }); {
	case i < 0:
		// It may be a stop that the gate has not seen yet, and where stops are not
		// required the gate would cancel it.
		c.exit = !status.Limits.AllowUnprotected && len(status.Limits.Unmanaged) == 0
	case !strings.EqualFold(status.Orders[i].Symbol, in.Symbol):
		return newFailure("order %d is on %s, not %s, so it was not cancelled", in.OrderID, status.Orders[i].Symbol, in.Symbol)
	case status.Orders[i].Kind == bridle.StopLoss:
		p := r.gate.Position(in.Symbol)
		view = map[string]stop{"removesStop": describeStop(&status.Orders[i], p.Size)}
	default:
		c.exit = true
	}
	c.request = &decisionlog.Request{Symbol: in.Symbol, OrderID: in.OrderID}
	c.preview = func(ctx context.Context) (any, error) {
		_, err := newKillSwitchPreview(r.gate)(ctx)
		return view, err
	}
	c.run = func(ctx context.Context) (any, error) {
		result, err := r.gate.Cancel(ctx, in.Reason, in.OrderID)
		c.logWarning = result.LogWarning
		return map[string]int64{"cancelled": in.OrderID}, err
	}
	return nil
}

type closeArgs struct {
	Symbol string `json:"symbol" maxLength:"128" jsonschema:"The market of the position."`
	Reason string `json:"reason" maxLength:"8192" jsonschema:"Why you are getting out."`
}

type closeAnswer struct {
	Closed          bool        `json:"closed"`
	Detail          string      `json:"detail,omitempty"`
	Kind            string      `json:"kind,omitempty"`
	OrderID         *int64      `json:"oid,omitempty"`
	TotalSize       string      `json:"totalSize,omitempty"`
	AvgPrice        string      `json:"avgPrice,omitempty"`
	SizeUSD         json.Number `json:"sizeUsd,omitempty"`
	CanceledStops   []int64     `json:"cancelledStopLosses,omitempty"`
	CanceledEntries []int64     `json:"cancelledEntries,omitempty"`
	Warning         string      `json:"warning,omitempty"`
}

func (r *Registry) restingEntryIDs(symbol string) (ids []int64) {
	for _, order := range r.gate.Status().Orders {
		if !order.ReduceOnly && strings.EqualFold(order.Symbol, symbol) {
			ids = append(ids, order.ID)
		}
	}
	return ids
}

func (r *Registry) closePosition(c *call, in closeArgs) error {
	c.exit = true
	c.run = func(ctx context.Context) (any, error) {
		entryIDs := r.restingEntryIDs(in.Symbol)
		result, err := r.gate.ClosePosition(ctx, in.Symbol, in.Reason)
		c.logWarning, c.remaining = result.LogWarning, result.Remaining
		if err != nil {
			return nil, err
		}
		stillResting := r.restingEntryIDs(in.Symbol)
		entryIDs = slices.DeleteFunc(entryIDs, func(id int64) bool { return slices.Contains(stillResting, id) })
		var warning string
		if result.Warning != nil {
			warning = result.Warning.Error() + "."
		}
		if result.Filled.IsZero() {
			detail := "There is no open position in " + in.Symbol + "."
			if len(entryIDs) > 0 {
				detail += " Its resting entries were cancelled."
			}
			return closeAnswer{Detail: detail, CanceledEntries: entryIDs, Warning: warning}, nil
		}
		return closeAnswer{
			Closed: true, Kind: "filled", OrderID: &result.OrderID, TotalSize: result.Filled.String(), AvgPrice: result.AvgPrice.String(),
			SizeUSD: number(result.SizeUSD), CanceledStops: result.CanceledStops, CanceledEntries: entryIDs, Warning: warning,
		}, nil
	}
	return nil
}
