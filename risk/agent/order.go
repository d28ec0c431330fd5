package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
	"github.com/bridle-go/bridle/risk"
)

// orderTerms are the arguments that place_order and preview_order share.
type orderTerms struct {
	Symbol         string             `json:"symbol" maxLength:"128" jsonschema:"The market, such as BTC. It must be on the allowlist of get_limits."`
	Side           bridle.Side        `json:"side" enum:"buy,sell"`
	SizeUSD        decimal.Decimal    `json:"sizeUsd,omitzero" exclusiveMinimum:"0" jsonschema:"The order's value in USD, not its margin. Required unless the owner has set a sizing strategy."`
	Price          decimal.Decimal    `json:"price,omitzero" exclusiveMinimum:"0" jsonschema:"The limit price. Leave it out to trade at once."`
	StopLoss       decimal.Decimal    `json:"stopLoss,omitzero" exclusiveMinimum:"0" jsonschema:"The price at which to close at a loss: below the entry for a buy, above it for a sell."`
	TakeProfit     decimal.Decimal    `json:"takeProfit,omitzero" exclusiveMinimum:"0" jsonschema:"The price at which to take the gain."`
	ReduceOnly     bool               `json:"reduceOnly,omitempty" jsonschema:"True for an order that may only shrink a position. It takes no stopLoss."`
	TimeInForce    bridle.TimeInForce `json:"tif,omitempty" enum:"Gtc,Ioc,Alo" jsonschema:"Gtc rests on the book, Ioc fills now or is dropped, Alo only rests. Default: Gtc with a price, Ioc without."`
	Leverage       int                `json:"leverage,omitempty" minimum:"1" jsonschema:"Leverage to set on the market first. It changes the margin, not the size."`
	WinProbability decimal.Decimal    `json:"winProbability,omitzero" exclusiveMinimum:"0" jsonschema:"Your estimate, between 0 and 1, for a sizing strategy."`
	PayoffRatio    decimal.Decimal    `json:"payoffRatio,omitzero" exclusiveMinimum:"0" jsonschema:"Your estimate of the mean win over the mean loss, for a sizing strategy."`
	Confidence     decimal.Decimal    `json:"confidence,omitzero" minimum:"0" jsonschema:"The strength of your signal, from 0 to 1, for a sizing strategy."`
	ClientID       string             `json:"clientOrderId,omitempty" maxLength:"128" jsonschema:"A name of your own for this order. Repeating the call with it returns the first outcome and sends nothing."`
}

func (t *orderTerms) order(reason string) bridle.Order {
	return bridle.Order{
		Symbol: t.Symbol, Side: t.Side, SizeUSD: t.SizeUSD, Price: t.Price, TimeInForce: t.TimeInForce, ReduceOnly: t.ReduceOnly,
		Stop: t.StopLoss, TakeProfit: t.TakeProfit, Leverage: t.Leverage,
		WinProbability: t.WinProbability, PayoffRatio: t.PayoffRatio, Confidence: t.Confidence, ClientID: t.ClientID, Reason: reason,
	}
}

type orderArgs struct {
	orderTerms
	Reason string `json:"reason" maxLength:"8192" jsonschema:"Why this trade, why now and why this size. The owner reads it in the log."`
}

type previewArgs struct {
	orderTerms
	Reason string `json:"reason,omitempty" maxLength:"8192"`
}

type orderPreview struct {
	Symbol      string             `json:"symbol"`
	Side        bridle.Side        `json:"side"`
	SizeUSD     json.Number        `json:"sizeUsd"`
	Size        json.Number        `json:"size"`
	LimitPrice  json.Number        `json:"limitPrice"`
	TimeInForce bridle.TimeInForce `json:"tif"`
	ReduceOnly  bool               `json:"reduceOnly"`
	StopLoss    json.Number        `json:"stopLoss,omitempty"`
	TakeProfit  json.Number        `json:"takeProfit,omitempty"`
	RiskUSD     json.Number        `json:"riskUsd,omitempty"`
	Clipped     bool               `json:"clipped,omitempty"`
}

func describeOrder(result *risk.Result) orderPreview {
	o := &result.Order
	return orderPreview{
		o.Symbol, o.Side, number(o.SizeUSD), number(o.Size), number(o.Price), o.TimeInForce, o.ReduceOnly,
		optional(o.Stop), optional(o.TakeProfit), optional(result.RiskUSD), result.Clipped,
	}
}

func (r *Registry) previewOrder(ctx context.Context, _ *call, in previewArgs) (any, error) {
	result, err := r.gate.Preview(ctx, in.order(cmp.Or(in.Reason, "A preview.")))
	return describeOrder(&result), err
}

// placement is a call of place_order.
type placement struct {
	*call
	gate *risk.Trader
	// sizeUSD and price are as the agent wrote them.
	sizeUSD, price    decimal.Decimal
	order             bridle.Order
	clipped, isRepeat bool
	// stopWarning is the preview's, for an order that is then sent without its triggers.
	stopWarning error
}

func (r *Registry) placeOrder(c *call, in orderArgs) error {
	p := &placement{call: c, gate: r.gate, sizeUSD: in.SizeUSD, price: in.Price, order: in.order(in.Reason)}
	c.run, c.preview = p.place, p.previewOrder
	c.exit, c.capped, c.gated = in.ReduceOnly, true, true
	return nil
}

func (p *placement) place(ctx context.Context) (any, error) {
	return p.handleResult(p.gate.Place(ctx, p.order))
}

func (p *placement) resolve(ctx context.Context) (any, error) {
	p.isRepeat = true
	return p.handleResult(p.gate.Resolve(ctx, p.order.ClientID))
}

func (p *placement) handleResult(result risk.Result, err error) (any, error) {
	p.exit, p.clientID, p.logWarning = result.Order.ReduceOnly, cmp.Or(result.Order.ClientID, p.order.ClientID), result.LogWarning
	if err != nil {
		return nil, err
	}
	return p.buildAnswer(&result), nil
}

func (p *placement) previewOrder(ctx context.Context) (any, error) {
	order := &p.order
	result, err := p.gate.Preview(ctx, *order)
	p.request = orderRequest(order)
	if result.Order.Symbol != "" {
		p.request = orderRequest(&result.Order)
	}
	p.request.Marketable, p.request.RiskUSD, p.spend = !bridle.IsSet(order.Price), result.RiskUSD, result.Order.SizeUSD
	// The account may change before the order is sent. A repeat must send nothing,
	// an exit must stay one, and a sizer must not choose again after a yes.
	switch {
	case err == nil && result.Status != "" || errors.Is(err, bridle.ErrOutcomeUnknown):
		p.becomeRepeat(p.resolve)
		err = nil
	case err == nil && result.Order.ReduceOnly:
		p.exit, order.ReduceOnly, order.Stop, order.TakeProfit = true, true, decimal.Decimal{}, decimal.Decimal{}
		p.stopWarning = result.StopWarning
	case !bridle.IsSet(order.SizeUSD):
		order.SizeUSD, p.clipped = result.Order.SizeUSD, result.Clipped
	}
	return describeOrder(&result), err
}

type orderAnswer struct {
	Kind         string      `json:"kind"`
	OrderID      int64       `json:"oid"`
	TotalSize    string      `json:"totalSize,omitempty"`
	AvgPrice     string      `json:"avgPrice,omitempty"`
	SizeUSD      json.Number `json:"sizeUsd"`
	LimitPrice   json.Number `json:"limitPrice"`
	Stop         any         `json:"stopLoss,omitempty"`
	StopWarning  string      `json:"stopLossWarning,omitempty"`
	Resting      json.Number `json:"restingSize,omitempty"`
	FilledUSD    json.Number `json:"filledUsd,omitempty"`
	Dropped      json.Number `json:"droppedSize,omitempty"`
	Clipped      bool        `json:"clipped,omitempty"`
	LimitClamped bool        `json:"limitClamped,omitempty"`
	Repeat       bool        `json:"repeat,omitempty"`
	ClientID     string      `json:"clientOrderId"`
}

type dormantStop struct {
	Trigger json.Number `json:"triggerPrice"`
	Placed  string      `json:"placed"`
}

func (p *placement) buildAnswer(result *risk.Result) orderAnswer {
	sent, filled := &result.Order, result.Filled.IsPositive()
	answer := orderAnswer{
		Kind: "resting", OrderID: result.OrderID, Clipped: result.Clipped || p.clipped, ClientID: sent.ClientID,
		SizeUSD: number(cmp.Or(p.sizeUSD, sent.SizeUSD)), LimitPrice: number(cmp.Or(p.price, sent.Price)),
		LimitClamped: result.LimitClamped, Repeat: result.Repeat || p.isRepeat,
	}
	if result.LimitClamped {
		answer.LimitPrice = number(sent.Price)
	}
	switch {
	case filled:
		answer.Kind, answer.TotalSize, answer.AvgPrice = "filled", exact.String(result.Filled), exact.String(result.AvgPrice)
		if rest := sent.Size.Sub(result.Filled); rest.IsPositive() {
			if answer.FilledUSD = number(result.Filled.Mul(result.AvgPrice).Round(2)); result.Status == bridle.Open {
				answer.Resting = number(rest)
			} else {
				answer.Dropped = number(rest)
			}
		}
	case result.Status.Ended():
		answer.Kind = "cancelled" // a repeated call, for an order that has gone since
		return answer
	}
	stopWarning := cmp.Or(result.StopWarning, p.stopWarning)
	switch {
	case stopWarning != nil:
		answer.StopWarning = stopWarning.Error()
	case !bridle.IsSet(sent.Stop):
	case filled && bridle.IsSet(result.Stop.Trigger):
		answer.Stop = describeStop(&result.Stop, result.Filled)
	case filled:
		answer.Stop = stop{Symbol: sent.Symbol, Side: sent.Side.Opposite(), Size: number(result.Filled), Trigger: number(sent.Stop)}
	default:
		answer.Stop = dormantStop{number(sent.Stop), "with the order: it is armed as the order fills"}
	}
	return answer
}
