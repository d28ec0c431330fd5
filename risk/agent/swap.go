package agent

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/risk"
)

type swapArgs struct {
	Symbol         string          `json:"symbol,omitempty" maxLength:"128" jsonschema:"The token's ticker. Give it, the address or both."`
	Chain          string          `json:"chain,omitempty" maxLength:"128" jsonschema:"The token's chain, such as ethereum or hyperliquid."`
	Address        string          `json:"address,omitempty" maxLength:"128" jsonschema:"The token's contract address or id."`
	Side           bridle.Side     `json:"side" enum:"buy,sell"`
	SizeUSD        decimal.Decimal `json:"sizeUsd,omitzero" exclusiveMinimum:"0" jsonschema:"The value to trade. A purchase needs it unless the owner has set a sizing strategy."`
	Size           decimal.Decimal `json:"size,omitzero" exclusiveMinimum:"0" jsonschema:"For a sale, the number of tokens. A sale needs one of size, sizeUsd and all."`
	All            bool            `json:"all,omitempty" jsonschema:"True to sell all of the token that was bought through these tools."`
	WinProbability decimal.Decimal `json:"winProbability,omitzero" exclusiveMinimum:"0" jsonschema:"Your estimate, between 0 and 1, for a sizing strategy."`
	PayoffRatio    decimal.Decimal `json:"payoffRatio,omitzero" exclusiveMinimum:"0" jsonschema:"Your estimate of the mean win over the mean loss, for a sizing strategy."`
	Confidence     decimal.Decimal `json:"confidence,omitzero" minimum:"0" jsonschema:"The strength of your signal, from 0 to 1, for a sizing strategy."`
	ClientID       string          `json:"clientOrderId,omitempty" maxLength:"128" jsonschema:"A name of your own for this swap. Repeating the call with it returns the first outcome and sends nothing."`
	Reason         string          `json:"reason" maxLength:"8192" jsonschema:"Why this trade, why now and why this size. The owner reads it in the log."`
}

type token struct {
	Symbol  string `json:"symbol"`
	Chain   string `json:"chain,omitempty"`
	Address string `json:"address,omitempty"`
}

// swapAnswer is a swap's preview too. Its amounts are in the units of a [bridle.Quote].
type swapAnswer struct {
	token
	Side        bridle.Side `json:"side"`
	SizeUSD     json.Number `json:"sizeUsd"`
	Price       json.Number `json:"price,omitempty"` // a repeated call has no quote
	Impact      json.Number `json:"impactPct,omitempty"`
	MinOut      json.Number `json:"minReceived"`
	Paid        json.Number `json:"paid,omitempty"`
	Received    json.Number `json:"received,omitempty"`
	Clipped     bool        `json:"clipped,omitempty"`
	Partial     bool        `json:"reducedToBand,omitempty"`
	Repeat      bool        `json:"repeat,omitempty"`
	ClientID    string      `json:"clientOrderId,omitempty"`
	Gas         json.Number `json:"gasUsd,omitempty"`
	Transaction string      `json:"transaction,omitempty"`
}

func describeSwap(result *risk.SwapResult) swapAnswer {
	q := &result.Quote
	return swapAnswer{
		token(q.Token), q.Side, number(result.SizeUSD), optional(q.Price), optionalPercent(q.Impact), number(result.MinOut),
		optional(result.Fill.In), optional(result.Fill.Out), result.Clipped, result.LimitClamped, result.Repeat, result.ClientID,
		optional(result.Fill.Fee), result.Fill.Transaction,
	}
}

func (r *Registry) swap(c *call, in swapArgs) error {
	if in.Symbol == "" && in.Address == "" {
		return newArgumentError("symbol", "or address is required")
	}
	s := bridle.Swap{
		Token: bridle.Token{Symbol: in.Symbol, Chain: in.Chain, Address: in.Address}, Side: in.Side, SizeUSD: in.SizeUSD, Size: in.Size, All: in.All,
		WinProbability: in.WinProbability, PayoffRatio: in.PayoffRatio, Confidence: in.Confidence, ClientID: in.ClientID, Reason: in.Reason,
	}
	clipped := false
	c.exit, c.capped, c.gated = s.Side == bridle.Sell, true, true
	c.preview = func(ctx context.Context) (any, error) {
		result, err := r.gate.PreviewSwap(ctx, s)
		if errors.Is(err, bridle.ErrOutcomeUnknown) {
			_, _ = r.gate.Resolve(ctx, s.ClientID) // the next preview has its answer
			result, err = r.gate.PreviewSwap(ctx, s)
		}
		if c.clientID = s.ClientID; err == nil && result.Fill.In.IsPositive() {
			c.becomeRepeat(func(context.Context) (any, error) { return describeSwap(&result), nil })
			return describeSwap(&result), nil
		}
		if !bridle.IsSet(s.SizeUSD) {
			s.SizeUSD, clipped = result.SizeUSD, result.Clipped // a sizer must not choose again after a yes
		}
		// By what may be spent, since a later quote may take more of it than this one.
		if c.spend = s.SizeUSD; c.spend.LessThan(r.smallSwap) {
			c.tier = ConfirmOnce
		}
		c.request = &decisionlog.Request{Symbol: in.Symbol, Chain: in.Chain, Address: in.Address, Side: s.Side, SizeUSD: s.SizeUSD, ClientID: s.ClientID}
		return describeSwap(&result), err
	}
	c.run = func(ctx context.Context) (any, error) {
		result, err := r.gate.Swap(ctx, s)
		c.clientID, c.logWarning, result.Clipped = result.ClientID, result.LogWarning, result.Clipped || clipped
		return describeSwap(&result), err
	}
	return nil
}
