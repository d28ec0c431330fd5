package agent

import (
	"context"
	"encoding/json"
	"math"
	"slices"
	"strings"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
)

type tradesArgs struct {
	Symbol string `json:"symbol,omitempty" maxLength:"128" jsonschema:"Return only the trades of this market."`
	Limit  int    `json:"limit,omitempty" minimum:"1" maximum:"50" default:"10" jsonschema:"How many trades to return."`
}

const maxTrades = 50

type tradeSummary struct {
	Symbol     string           `json:"symbol"`
	Side       bridle.Side      `json:"side"`
	OpenedAt   string           `json:"openedAt"`
	ClosedAt   string           `json:"closedAt"`
	Size       json.Number      `json:"size"`
	EntryPrice json.Number      `json:"entryPrice"`
	ExitPrice  json.Number      `json:"exitPrice"`
	Fees       json.Number      `json:"feesUsd"`
	Funding    json.Number      `json:"fundingUsd"`
	NetPnL     json.Number      `json:"netPnlUsd"`
	RMultiple  json.Number      `json:"rMultiple,omitempty"`
	ExitCause  bridle.ExitCause `json:"exitCause"`
}

func (r *Registry) getClosedTrades(ctx context.Context, _ *call, in tradesArgs) (any, error) {
	trades, err := r.gate.ClosedTrades(ctx, math.MaxInt)
	if err != nil {
		return nil, err
	}
	summaries := []tradeSummary{}
	for _, trade := range slices.Backward(trades) {
		if len(summaries) < min(in.Limit, maxTrades) && (in.Symbol == "" || strings.EqualFold(in.Symbol, trade.Symbol)) {
			summaries = append(summaries, summarizeTrade(&trade))
		}
	}
	return map[string][]tradeSummary{"trades": summaries}, nil
}

func summarizeTrade(trade *bridle.ClosedTrade) tradeSummary {
	summary := tradeSummary{
		Symbol: trade.Symbol, Side: trade.Side, OpenedAt: formatTime(trade.OpenedAt), ClosedAt: formatTime(trade.ClosedAt),
		Size: number(trade.Size), EntryPrice: number(trade.EntryPrice), ExitPrice: number(trade.ExitPrice),
		Fees: number(trade.Fees), Funding: number(trade.Funding), NetPnL: number(trade.NetPnL), ExitCause: trade.ExitCause,
	}
	if trade.HasRMultiple() {
		summary.RMultiple = number(decimal.NewFromFloat(trade.RMultiple).Round(2))
	}
	return summary
}
