package agent

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk"
)

type positionsAnswer struct {
	Positions    map[string]json.Number `json:"positionsUsd"`
	Details      []positionDetail       `json:"positions,omitempty"`
	AccountValue json.Number            `json:"accountValueUsd"`
	Realized     json.Number            `json:"realizedPnlTodayUsd"`
	Stops        []stop                 `json:"stopLosses"`
	Unprotected  []string               `json:"unprotected"`
	Unmanaged    []string               `json:"unmanaged,omitempty"`
	Liquidation  []liquidation          `json:"liquidation,omitempty"`
	Orders       []openOrder            `json:"openOrders,omitempty"`
	Unsettled    []string               `json:"unsettledClientOrderIds,omitempty"`
	Holdings     []holding              `json:"holdings,omitempty"`
	Stale        bool                   `json:"stale,omitempty"`
}

type positionDetail struct {
	Symbol        string      `json:"symbol"`
	Size          json.Number `json:"size"`
	Entry         json.Number `json:"entryPrice"`
	Mark          json.Number `json:"markPrice"`
	UnrealizedPnL json.Number `json:"unrealizedPnlUsd"`
}

type stop struct {
	OrderID int64       `json:"orderId,omitempty"`
	Symbol  string      `json:"symbol"`
	Side    bridle.Side `json:"side"`
	Size    json.Number `json:"size"`
	Trigger json.Number `json:"triggerPrice"`
}

// describeStop describes o. A whole-position stop has no size, and is given positionSize.
func describeStop(o *bridle.OrderState, positionSize decimal.Decimal) stop {
	size := o.Size
	if o.WholePosition {
		size = positionSize.Abs()
	}
	return stop{o.ID, o.Symbol, o.Side, number(size), number(o.Trigger)}
}

type liquidation struct {
	Symbol     string      `json:"symbol"`
	Price      json.Number `json:"liquidationPrice"`
	Mark       json.Number `json:"markPrice"`
	Distance   json.Number `json:"distancePct"`
	MarginMode string      `json:"marginMode"`
}

type openOrder struct {
	OrderID    int64       `json:"orderId"`
	Symbol     string      `json:"symbol"`
	Side       bridle.Side `json:"side"`
	Size       json.Number `json:"size"`
	Price      json.Number `json:"limitPrice"`
	StopLoss   json.Number `json:"stopLoss,omitempty"`
	TakeProfit json.Number `json:"takeProfit,omitempty"`
	ReduceOnly bool        `json:"reduceOnly"`
}

type holding struct {
	token
	Size  json.Number `json:"size"`
	Value json.Number `json:"valueUsd"`
}

// unprotectedTolerance is the share of a position that may lack a stop unreported.
var unprotectedTolerance = bridle.Percent(0.1)

func (r *Registry) getPositions(context.Context, *call, struct{}) (any, error) {
	status := r.gate.Status()
	answer := positionsAnswer{
		Positions: map[string]json.Number{}, AccountValue: number(status.Equity), Realized: number(status.Realized),
		Stops: []stop{}, Unprotected: []string{}, Unsettled: status.Unsettled, Stale: status.Stale,
	}
	for i := range status.Positions {
		answer.addPosition(&status.Positions[i])
	}
	for i := range status.Orders {
		order := &status.Orders[i]
		if order.Kind != bridle.StopLoss && order.Status == bridle.Open {
			answer.Orders = append(answer.Orders, describeOpenOrder(order, &status))
		}
	}
	for _, h := range status.Holdings {
		answer.Holdings = append(answer.Holdings, holding{token(h.Token), number(h.Size), number(h.Size.Mul(h.Price))})
	}
	return answer, nil
}

// describeOpenOrder describes a resting order with its dormant triggers, or an armed take-profit.
func describeOpenOrder(order *bridle.OrderState, status *risk.Status) openOrder {
	view := openOrder{
		OrderID: order.ID, Symbol: order.Symbol, Side: order.Side, ReduceOnly: order.ReduceOnly,
		Size: number(order.Size.Sub(order.Filled)), Price: number(order.Price),
	}
	if order.Kind == bridle.TakeProfit {
		// Its own limit is only the slippage bound.
		view.Price, view.TakeProfit = number(order.Trigger), number(order.Trigger)
		index := slices.IndexFunc(status.Positions, func(p risk.Position) bool { return p.Symbol == order.Symbol })
		if order.WholePosition && index >= 0 {
			view.Size = number(status.Positions[index].Size.Abs())
		}
		return view
	}
	for i := range status.Orders {
		leg := &status.Orders[i]
		switch {
		case !isSameBracket(order.Ref, leg.Ref):
		case leg.Kind == bridle.StopLoss:
			view.StopLoss = number(leg.Trigger)
		case leg.Kind == bridle.TakeProfit:
			view.TakeProfit = number(leg.Trigger)
		}
	}
	return view
}

// isSameBracket relies on the stored format of the gate's refs, in which the legs
// of a bracket differ only in the role byte that follows the 3-byte tag.
func isSameBracket(a, b bridle.Ref) bool {
	return a != bridle.Ref{} && bytes.Equal(a[:3], b[:3]) && bytes.Equal(a[4:], b[4:])
}

func (a *positionsAnswer) addPosition(p *risk.Position) {
	a.Positions[p.Symbol] = number(p.Value())
	unrealizedPnL := p.Mark.Sub(p.Entry).Mul(p.Size).Round(2)
	a.Details = append(a.Details, positionDetail{p.Symbol, number(p.Size), number(p.Entry), number(p.Mark), number(unrealizedPnL)})
	for i := range p.Stops {
		a.Stops = append(a.Stops, describeStop(&p.Stops[i], p.Size))
	}
	if p.Unmanaged {
		a.Unmanaged = append(a.Unmanaged, p.Symbol)
	} else if p.Uncovered.GreaterThan(p.Size.Abs().Mul(unprotectedTolerance)) {
		a.Unprotected = append(a.Unprotected, p.Symbol)
	}
	if p.Liquidation.IsPositive() && p.Mark.IsPositive() {
		mode := "cross"
		if p.Leverage.Isolated {
			mode = "isolated"
		}
		distance := p.Mark.Sub(p.Liquidation).Abs().Shift(2).DivRound(p.Mark, 2)
		a.Liquidation = append(a.Liquidation, liquidation{p.Symbol, number(p.Liquidation), number(p.Mark), number(distance), mode})
	}
}
