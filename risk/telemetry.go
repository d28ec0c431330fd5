package risk

import (
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/internal/core"
	"github.com/bridle-go/bridle/risk/internal/executor"
)

// Telemetry is what a monitoring system needs besides [Status] and [Health].
// Package risk/metrics exports all three to Prometheus.
type Telemetry struct {
	// Drawdown is the fraction that [Limits.MaxDrawdown] caps.
	Drawdown decimal.Decimal
	// Exposure is the USD value of the positions and working orders that [Limits.MaxLeverage] counts.
	Exposure decimal.Decimal
	// OpenOrderCount is what [Limits.MaxOpenOrders] caps.
	OpenOrderCount int
	// AccountAge is the time since the venue last confirmed the account.
	AccountAge time.Duration
	// Venue is the latest report of a venue that is a [bridle.HealthReader].
	Venue bridle.VenueHealth
	// Symbols has the markets that may be entered or that have exposure, sorted.
	Symbols []SymbolTelemetry
	// Strategies is in the order in which they were first added.
	Strategies []StrategyTelemetry

	// Decisions counts the requests since the gate opened, its own repairs and closes included.
	Decisions map[DecisionKind]uint64
	// Latencies has the real time taken since the gate opened, by operation: "send", "snapshot" and "store_commit".
	Latencies map[string]Latency
}

// SymbolTelemetry is one market's part of [Telemetry].
type SymbolTelemetry struct {
	Symbol string
	// Exposure is the USD value that the position cap counts, and UnprotectedUSD that of the size with no stop.
	Exposure, UnprotectedUSD decimal.Decimal
	// PriceAge is the age of the mark or, if that is older and the market may be entered, of the book.
	PriceAge time.Duration
}

// StrategyTelemetry is one strategy's part of [Telemetry].
type StrategyTelemetry struct {
	Name string
	// Drawdown is a fraction. LargestExposure is the USD value that its position cap counts in its largest market.
	Drawdown, LargestExposure decimal.Decimal
}

// DecisionKind is what decisions are counted by.
type DecisionKind struct {
	// Strategy and Tool are as in the decision log. Outcome is "accepted", "refused" (by
	// the gate), "rejected" (by the venue) or "failed" (with any other error).
	Strategy, Tool, Outcome string
	// Code is that of a refusal. After 64 distinct codes, further ones are "OTHER".
	Code bridle.Code
}

// Latency is a histogram of durations.
type Latency struct {
	Count uint64
	Sum   time.Duration
	// Buckets has, for each upper bound, the count of the durations up to it.
	Buckets map[time.Duration]uint64
}

// Telemetry returns a copy of the gate's figures. It does no I/O, and never waits for any.
func (m *Manager) Telemetry() Telemetry {
	if !m.isOpened() {
		return Telemetry{}
	}
	state := executor.Query(m.executor, core.View.Telemetry)
	t := Telemetry{
		Drawdown: state.Drawdown, Exposure: state.Exposure, OpenOrderCount: state.OpenOrderCount, AccountAge: state.AccountAge, Venue: state.Venue,
		Decisions: map[DecisionKind]uint64{}, Latencies: map[string]Latency{},
	}
	for _, symbol := range state.Symbols {
		t.Symbols = append(t.Symbols, SymbolTelemetry(symbol))
	}
	for _, strategy := range state.Strategies {
		t.Strategies = append(t.Strategies, StrategyTelemetry(strategy))
	}
	for kind, count := range state.Decisions {
		t.Decisions[DecisionKind(kind)] = count
	}
	for operation, histogram := range m.executor.Latencies() {
		t.Latencies[operation] = toLatency(histogram)
	}
	return t
}

func toLatency(histogram *executor.Histogram) Latency {
	latency := Latency{Sum: time.Duration(histogram.Sum.Load()), Buckets: map[time.Duration]uint64{}}
	for i := range histogram.Counts {
		latency.Count += histogram.Counts[i].Load()
		if i < len(executor.LatencyBounds) {
			latency.Buckets[executor.LatencyBounds[i]] = latency.Count
		}
	}
	return latency
}
