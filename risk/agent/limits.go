package agent

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/bridle-go/bridle"
)

type limitsAnswer struct {
	Strategy        string              `json:"strategy,omitempty"`
	Limits          limitsSet           `json:"limits"`
	InForce         *limitsInForce      `json:"inForceUsd,omitempty"`
	Halted          bool                `json:"halted"`
	Halts           []halt              `json:"halts,omitempty"`
	Problems        []problem           `json:"problems,omitempty"`
	Stale           bool                `json:"stale,omitempty"`
	OrdersRemaining int                 `json:"ordersRemainingThisMinute"`
	AccountValue    json.Number         `json:"accountValueUsd"`
	Realized        json.Number         `json:"realizedPnlTodayUsd"`
	DayResult       json.Number         `json:"dayResultUsd"`
	LossRemaining   json.Number         `json:"lossRemainingUsd"`
	LossBudget      json.Number         `json:"lossBudgetUsd"`
	WorstCaseLoss   json.Number         `json:"worstCaseLossUsd"`
	Blocked         map[string]string   `json:"blockedSymbols,omitempty"`
	Stages          []stageSummary      `json:"stages,omitempty"`
	Spent           json.Number         `json:"spentTodayUsd,omitempty"`
	Exposure        map[string]exposure `json:"exposure"`
}

type limitsSet struct {
	MaxPosition         *json.Number           `json:"maxPositionUsd"`
	DailyLoss           *json.Number           `json:"dailyLossLimitUsd"`
	MaxLeverage         json.Number            `json:"maxLeverage"`
	Symbols             []string               `json:"symbolAllowlist"`
	MaxOrders           int                    `json:"maxOrdersPerMinute"`
	RequireStop         bool                   `json:"requireStopLoss"`
	MaxPositionPct      json.Number            `json:"maxPositionPct,omitempty"`
	DailyLossPct        json.Number            `json:"dailyLossLimitPct,omitempty"`
	MaxTradeRiskPct     json.Number            `json:"maxTradeRiskPct,omitempty"`
	MaxTradeRisk        json.Number            `json:"maxTradeRiskUsd,omitempty"`
	MinLiquidationDist  json.Number            `json:"minLiquidationDistancePct,omitempty"`
	MaxPositionBySymbol map[string]json.Number `json:"maxPositionBySymbolUsd,omitempty"`
	MaxNetExposure      json.Number            `json:"maxNetExposureUsd,omitempty"`
	MaxGapLoss          json.Number            `json:"maxGapLossUsd,omitempty"`
	GapMovePct          json.Number            `json:"gapMovePct,omitempty"`
	MaxTransaction      json.Number            `json:"maxTransactionUsd,omitempty"`
	MaxDailySpend       json.Number            `json:"maxDailySpendUsd,omitempty"`
	MaxTradeLeverage    int                    `json:"maxTradeLeverage,omitempty"`
	MaxDrawdownPct      json.Number            `json:"maxDrawdownPct"`
	KeepPositionsOnHalt bool                   `json:"keepPositionsOnHalt,omitempty"`
	ConfirmAbove        json.Number            `json:"confirmAboveUsd,omitempty"`
}

type limitsInForce struct {
	MaxPosition  json.Number `json:"maxPositionUsd"`
	DailyLoss    json.Number `json:"dailyLossLimitUsd"`
	MaxTradeRisk json.Number `json:"maxTradeRiskUsd,omitempty"`
	AccountValue json.Number `json:"atAccountValueUsd"`
}

type halt struct {
	Code   bridle.Code `json:"code"`
	Reason string      `json:"reason"`
	Until  string      `json:"until,omitempty"`
}

// problem is a condition, other than a halt, that stops entries.
type problem struct {
	Code   bridle.Code `json:"code"`
	Reason string      `json:"reason"`
}

type exposure struct {
	Current  json.Number `json:"currentUsd"`
	Headroom json.Number `json:"headroomUsd"`
}

func (r *Registry) getLimits(ctx context.Context, _ *call, _ struct{}) (any, error) {
	status := r.gate.Status()
	l := &status.Limits
	blocked := r.stages.findBlocked(ctx, l.Symbols)
	l.Symbols = slices.DeleteFunc(l.Symbols, func(symbol string) bool { return blocked[symbol] != "" })
	answer := limitsAnswer{
		Strategy: r.gate.Name(),
		Limits: limitsSet{
			MaxPosition: nullable(l.MaxPosition), DailyLoss: nullable(l.MaxDailyLoss), MaxLeverage: number(l.MaxLeverage),
			Symbols: l.Symbols, MaxOrders: l.MaxOrdersPerMinute, RequireStop: !l.AllowUnprotected,
			MaxPositionPct: optionalPercent(l.MaxPositionOfEquity), DailyLossPct: optionalPercent(l.MaxDailyLossOfEquity),
			MaxTradeRiskPct: optionalPercent(l.MaxTradeRiskOfEquity), MaxTradeRisk: optional(l.MaxTradeRisk),
			MinLiquidationDist:  optionalPercent(l.MinLiquidationDistance),
			MaxPositionBySymbol: map[string]json.Number{}, MaxNetExposure: optional(l.MaxNetExposure), MaxGapLoss: optional(l.MaxGapLoss), GapMovePct: optionalPercent(l.GapMove),
			MaxTransaction: optional(l.MaxTransaction), MaxDailySpend: optional(l.MaxDailySpend), MaxTradeLeverage: l.MaxTradeLeverage,
			MaxDrawdownPct: optionalPercent(l.MaxDrawdown), KeepPositionsOnHalt: l.KeepPositionsOnHalt, ConfirmAbove: optional(r.confirmAbove),
		},
		Halted: len(status.Halts) > 0, Stale: status.Stale, OrdersRemaining: status.OrdersRemaining,
		AccountValue: number(status.Equity), Realized: number(status.Realized), DayResult: number(status.DayResult),
		LossRemaining: number(status.LossRemaining), LossBudget: number(status.LossBudget),
		WorstCaseLoss: number(status.WorstCaseLoss), Blocked: blocked, Stages: r.stages.summaries,
		Exposure: map[string]exposure{},
	}
	for symbol, maxValue := range l.MaxPositionBySymbol {
		answer.Limits.MaxPositionBySymbol[symbol] = number(maxValue)
	}
	if bridle.IsSet(l.MaxPositionOfEquity) || bridle.IsSet(l.MaxDailyLossOfEquity) || bridle.IsSet(l.MaxTradeRiskOfEquity) {
		answer.InForce = &limitsInForce{number(status.MaxPosition), number(status.MaxDailyLoss), optional(status.MaxTradeRisk), number(status.Equity)}
	}
	if bridle.IsSet(l.MaxDailySpend) {
		answer.Spent = number(status.Spent)
	}
	for _, h := range status.Halts {
		view := halt{Code: h.Code, Reason: h.Reason}
		if !h.Until.IsZero() {
			view.Until = formatTime(h.Until)
		}
		answer.Halts = append(answer.Halts, view)
	}
	for _, p := range r.gate.Health().Problems {
		if !p.Warning && !slices.ContainsFunc(answer.Halts, func(h halt) bool { return h.Code == p.Code }) {
			answer.Problems = append(answer.Problems, problem{p.Code, p.Message})
		}
	}
	for i := range status.Positions {
		p := &status.Positions[i]
		answer.Exposure[p.Symbol] = exposure{number(p.Value()), number(p.Headroom)}
	}
	return answer, nil
}
