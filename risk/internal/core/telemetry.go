package core

import (
	"maps"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/internal/amount"
	"github.com/bridle-go/bridle/risk/internal/audit"
	"github.com/bridle-go/bridle/risk/internal/ids"
	"github.com/bridle-go/bridle/risk/internal/position"
)

// Telemetry is what a monitoring system needs besides [Status]. Package risk documents the fields.
type Telemetry struct {
	Drawdown, Exposure decimal.Decimal
	OpenOrderCount     int
	AccountAge         time.Duration
	Venue              bridle.VenueHealth
	Symbols            []SymbolTelemetry
	Strategies         []StrategyTelemetry
	Decisions          map[audit.DecisionKind]uint64
}

// SymbolTelemetry has the same fields as its namesake in package risk.
type SymbolTelemetry struct {
	Symbol                   string
	Exposure, UnprotectedUSD decimal.Decimal
	PriceAge                 time.Duration
}

// StrategyTelemetry has the same fields as its namesake in package risk.
type StrategyTelemetry struct {
	Name                      string
	Drawdown, LargestExposure decimal.Decimal
}

// Telemetry returns a copy of the figures.
func (v View) Telemetry() Telemetry {
	s := v.m.account
	s.Portfolio.Refresh()
	t := Telemetry{
		Drawdown: amount.OrZero(s.PnL.History().Drawdown), Exposure: amount.OrZero(s.Portfolio.All.Exposure), OpenOrderCount: s.Orders.OpenCount,
		AccountAge: v.ageOf(s.Reads.ConfirmedAt), Venue: v.m.health.venue, Decisions: maps.Clone(v.m.outbox.Counts.ByKind),
	}
	for _, symbol := range s.Positions.Active {
		if exposure := symbol.MarketTotals().Exposure; symbol == symbol.Root() && (symbol.Allowed || !exposure.IsZero()) {
			t.Symbols = append(t.Symbols, v.symbolTelemetry(symbol))
		}
	}
	for i := range s.Strategies {
		t.Strategies = append(t.Strategies, v.strategyTelemetry(ids.Slot(i+1)))
	}
	return t
}

func (v View) symbolTelemetry(symbol *position.Symbol) SymbolTelemetry {
	t := SymbolTelemetry{Symbol: symbol.Name, Exposure: amount.OrZero(symbol.MarketTotals().Exposure), UnprotectedUSD: amount.Zero, PriceAge: v.ageOf(symbol.MarkTime)}
	for part := range symbol.Family {
		t.UnprotectedUSD = t.UnprotectedUSD.Add(amount.Mul(part.Totals.UnprotectedSize, part.Position.Mark))
	}
	if symbol.Allowed {
		t.PriceAge = max(t.PriceAge, v.ageOf(symbol.Book.Time))
	}
	return t
}

func (v View) strategyTelemetry(slot ids.Slot) StrategyTelemetry {
	s := v.m.account
	t := StrategyTelemetry{Name: s.StrategyName(slot), Drawdown: amount.OrZero(s.PnL.StrategyHistory(slot).Drawdown), LargestExposure: amount.Zero}
	for _, part := range s.Positions.PartsOf(slot) {
		t.LargestExposure = amount.Max(t.LargestExposure, part.Totals.Exposure)
	}
	return t
}

// ageOf counts data that has never arrived from the opening of the gate.
func (v View) ageOf(confirmedAt time.Time) time.Duration {
	if confirmedAt.IsZero() {
		confirmedAt = v.m.account.OpenedAt
	}
	return max(v.now.Sub(confirmedAt), 0)
}
