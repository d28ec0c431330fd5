// Package metrics exports a gate's state to Prometheus.
//
// The file rules.yml beside this package has alert rules for these metrics, and the
// [runbook] says what to do about each.
//
// [runbook]: https://github.com/bridle-go/bridle/blob/main/docs/operations.md
package metrics

import (
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk"
)

// descriptions has every metric that describe has made.
var descriptions []*prometheus.Desc

func describe(name, help string, labels ...string) *prometheus.Desc {
	description := prometheus.NewDesc("bridle_"+name, help, labels, nil)
	descriptions = append(descriptions, description)
	return description
}

var (
	canEnter        = describe("can_enter", "1 if an entry could pass now, and otherwise 0.")
	problemDuration = describe("problem_duration_seconds", "How long a current problem has lasted.", "code", "strategy", "symbol", "severity")

	equity        = describe("equity_usd", "The account's equity.")
	dayPnL        = describe("day_pnl_usd", "The UTC day's PnL, as the daily loss limit counts it.")
	dayFees       = describe("day_fees_usd", "The fees paid in the UTC day.")
	dayFunding    = describe("day_funding_usd", "The funding received in the UTC day, negative if paid.")
	worstCaseLoss = describe("worst_case_loss_usd", "The most that the day can lose with what is open, short of a gap.")
	limitUsage    = describe("limit_usage_ratio", "The part of a limit that is used: 1 is all of it. An empty strategy means the account.", "strategy", "limit")

	strategyEquity   = describe("strategy_equity_usd", "A strategy's capital plus its PnL to date. An empty strategy means the rest of the account.", "strategy")
	strategyDayPnL   = describe("strategy_day_pnl_usd", "A strategy's part of the UTC day's PnL.", "strategy")
	strategyExposure = describe("strategy_exposure_usd", "A strategy's positions, working entries and tokens.", "strategy")

	positionValue    = describe("position_usd", "A position's value at its mark, negative for a short.", "symbol")
	unprotectedValue = describe("unprotected_usd", "The value of the part of a position that has no stop.", "symbol")
	priceAge         = describe("price_age_seconds", "The age of a market's mark or book, whichever is older.", "symbol")
	accountAge       = describe("account_age_seconds", "The time since the venue last confirmed the account.")

	entryRequestsLeft = describe("entry_requests_left", "The orders that the venue's request budget still allows to add risk.")
	signerExpiry      = describe("signer_expiry_timestamp_seconds", "When the signer's approval ends.")
	clockSkew         = describe("clock_skew_seconds", "How far this machine's clock is ahead of the venue's.")

	decisions  = describe("decisions_total", "Requests by their outcome and, if refused, their code.", "strategy", "tool", "outcome", "code")
	ioDuration = describe("io_duration_seconds", "The time taken by calls to the venue and the store.", "operation")
)

// NewCollector returns a collector that reads gate at each scrape. A scrape does no I/O, and never waits for the
// store or the venue. To register several gates, give each a label with [prometheus.WrapRegistererWith].
func NewCollector(gate *risk.Manager) prometheus.Collector { return collector{gate} }

type collector struct{ gate *risk.Manager }

func (collector) Describe(out chan<- *prometheus.Desc) {
	for _, description := range descriptions {
		out <- description
	}
}

func (c collector) Collect(out chan<- prometheus.Metric) {
	s := scrape{out: out, status: c.gate.Status(), telemetry: c.gate.Telemetry()}
	s.collectHealth(c.gate.Health())
	s.collectAccount()
	s.collectLimits()
	s.collectStrategies(c.gate)
	s.collectVenue()
	s.collectCounters()
}

// scrape is one reading of a gate.
type scrape struct {
	out       chan<- prometheus.Metric
	status    risk.Status
	telemetry risk.Telemetry
}

func (s *scrape) send(description *prometheus.Desc, kind prometheus.ValueType, value float64, labels ...string) {
	for i, label := range labels {
		labels[i] = strings.ToValidUTF8(label, "?") // a host's check can make up any code
	}
	s.out <- prometheus.MustNewConstMetric(description, kind, value, labels...)
}

func (s *scrape) sendGauge(description *prometheus.Desc, value float64, labels ...string) {
	s.send(description, prometheus.GaugeValue, value, labels...)
}

func (s *scrape) sendAmount(description *prometheus.Desc, value decimal.Decimal, labels ...string) {
	s.sendGauge(description, value.InexactFloat64(), labels...)
}

func (s *scrape) collectHealth(health risk.Health) {
	value := 0.0
	if health.CanEnter {
		value = 1
	}
	s.sendGauge(canEnter, value)
	// A check's halt may share its code with a limit, and a series must not repeat.
	durations := map[[4]string]float64{}
	for _, problem := range health.Problems {
		labels := [4]string{string(problem.Code), problem.Strategy, problem.Symbol, "blocking"}
		if problem.Warning {
			labels[3] = "warning"
		}
		durations[labels] = max(durations[labels], health.Time.Sub(problem.Since).Seconds())
	}
	for labels, duration := range durations {
		s.sendGauge(problemDuration, duration, labels[:]...)
	}
}

func (s *scrape) collectAccount() {
	s.sendAmount(equity, s.status.Equity)
	s.sendAmount(dayPnL, s.status.DayResult)
	s.sendAmount(dayFees, s.status.Fees)
	s.sendAmount(dayFunding, s.status.Funding)
	s.sendAmount(worstCaseLoss, s.status.WorstCaseLoss)
	s.sendGauge(accountAge, s.telemetry.AccountAge.Seconds())
	for _, position := range s.status.Positions {
		s.sendAmount(positionValue, position.Size.Mul(position.Mark), position.Symbol)
	}
	for _, symbol := range s.telemetry.Symbols {
		s.sendAmount(unprotectedValue, symbol.UnprotectedUSD, symbol.Symbol)
		s.sendGauge(priceAge, symbol.PriceAge.Seconds(), symbol.Symbol)
	}
}

func (s *scrape) collectLimits() {
	account := risk.StrategyTelemetry{Drawdown: s.telemetry.Drawdown}
	for _, symbol := range s.telemetry.Symbols {
		if slices.Contains(s.status.Limits.Symbols, symbol.Symbol) {
			account.LargestExposure = decimal.Max(account.LargestExposure, symbol.Exposure)
		}
	}
	s.collectScopeLimits(&account, &s.status, s.telemetry.Exposure)
	s.sendUsage("", "open_orders", bridle.Num(s.telemetry.OpenOrderCount), bridle.Num(s.status.Limits.MaxOpenOrders))
}

func (s *scrape) collectStrategies(gate *risk.Manager) {
	exposures := map[string]decimal.Decimal{}
	for _, strategy := range s.status.Strategies {
		exposures[strategy.Name] = strategy.Exposure
		s.sendAmount(strategyEquity, strategy.Equity, strategy.Name)
		s.sendAmount(strategyDayPnL, strategy.DayResult, strategy.Name)
		s.sendAmount(strategyExposure, strategy.Exposure, strategy.Name)
	}
	for _, strategy := range s.telemetry.Strategies {
		if trader, _ := gate.FindStrategy(strategy.Name); trader != nil { // only its own process knows its limits
			s.collectScopeLimits(&strategy, new(trader.Status()), exposures[strategy.Name])
		}
	}
}

// collectScopeLimits sends the limits that both the account and a strategy have.
func (s *scrape) collectScopeLimits(scope *risk.StrategyTelemetry, status *risk.Status, exposure decimal.Decimal) {
	limits := &status.Limits
	s.sendUsage(scope.Name, "daily_loss", decimal.Max(status.DayResult.Neg(), decimal.Zero), status.MaxDailyLoss)
	s.sendUsage(scope.Name, "loss_budget", status.MaxDailyLoss.Sub(status.LossBudget), status.MaxDailyLoss)
	s.sendUsage(scope.Name, "drawdown", scope.Drawdown, limits.MaxDrawdown)
	s.sendUsage(scope.Name, "position", scope.LargestExposure, status.MaxPosition)
	s.sendUsage(scope.Name, "leverage", exposure, limits.MaxLeverage.Mul(status.Equity))
	s.sendUsage(scope.Name, "daily_spend", status.Spent, limits.MaxDailySpend)
	s.sendUsage(scope.Name, "order_rate", bridle.Num(limits.MaxOrdersPerMinute-status.OrdersRemaining), bridle.Num(limits.MaxOrdersPerMinute))
}

// sendUsage omits a limit that is not set.
func (s *scrape) sendUsage(strategy, name string, used, limit decimal.Decimal) {
	if limit.IsPositive() {
		s.sendGauge(limitUsage, used.InexactFloat64()/limit.InexactFloat64(), strategy, name)
	}
}

func (s *scrape) collectVenue() {
	venue := &s.telemetry.Venue
	s.sendGauge(clockSkew, venue.ClockSkew.Seconds())
	if venue.HasRequestBudget {
		s.sendGauge(entryRequestsLeft, float64(venue.EntryRequestsLeft))
	}
	if !venue.SignerExpires.IsZero() {
		s.sendGauge(signerExpiry, float64(venue.SignerExpires.Unix()))
	}
}

func (s *scrape) collectCounters() {
	for kind, count := range s.telemetry.Decisions {
		s.send(decisions, prometheus.CounterValue, float64(count), kind.Strategy, kind.Tool, kind.Outcome, string(kind.Code))
	}
	for operation, latency := range s.telemetry.Latencies {
		buckets := map[float64]uint64{}
		for bound, count := range latency.Buckets {
			buckets[bound.Seconds()] = count
		}
		s.out <- prometheus.MustNewConstHistogram(ioDuration, latency.Count, latency.Sum.Seconds(), buckets, operation)
	}
}
