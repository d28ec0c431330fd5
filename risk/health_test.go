package risk_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/hyperliquid/hyperliquidtest"
	"github.com/bridle-go/bridle/risk"
)

// alertDeadline is how long a problem or a recovery may go without an alert.
const alertDeadline = 5 * time.Second

// formatProblems lists problems as "CODE" or "CODE symbol".
func formatProblems(health risk.Health) (names []string) {
	for _, problem := range health.Problems {
		names = append(names, formatProblem(problem.Code, problem.Symbol))
	}
	return names
}

func formatProblem(code bridle.Code, symbol string) string {
	if symbol == "" {
		return string(code)
	}
	return string(code) + " " + symbol
}

// requireHealth checks the problems, and that CanEnter agrees with a preview of smallEntry.
func (f *fixture) requireHealth(canEnter bool, problems ...string) risk.Health {
	f.t.Helper()
	health := f.gate.Health()
	f.Equal(problems, formatProblems(health))
	f.Equal(canEnter, health.CanEnter)
	err := errorOf(f.gate.Preview(f.ctx, smallEntry))
	f.Equal(canEnter, err == nil, "the preview gave %v", err)
	return health
}

// requireAlerts waits for alertDeadline, and checks the events of a kind.
func (f *fixture) requireAlerts(kind risk.EventKind, expected ...string) {
	f.t.Helper()
	f.wait(alertDeadline)
	var actual []string
	for _, event := range f.drainEvents(kind) {
		actual = append(actual, formatProblem(event.Code, event.Symbol))
	}
	f.Equal(expected, actual)
}

func TestOrdinaryTradingIsHealthyAndRaisesNoProblem(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.requireHealth(true)
		f.enterPartially(0.5, buy("ETH", 1, 2000, 1900))
		f.wait(time.Minute)
		f.closeAt("ETH", 2010)
		f.requireHealth(true)
		f.requireAlerts(risk.ProblemEvent)
		f.NoError(f.gate.Close())
		f.False(f.gate.Health().CanEnter)
	})
}

func TestAnUnprotectedManualPositionIsAProblemUntilItHasAStop(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.wait(time.Minute)
		f.tradeExternally("ETH", 1, 2000)
		began := f.gate.Now()
		f.requireAlerts(risk.ProblemEvent, "NO_STOP_LOSS ETH")
		f.wait(time.Minute)
		f.WithinDuration(began, f.requireHealth(false, "NO_STOP_LOSS ETH").Problems[0].Since, time.Second)
		f.Empty(f.drainEvents(risk.ProblemEvent), "a lasting problem is alerted once")
		f.Len(f.gate.Alerts(f.ctx), 1, "a later subscriber is told of it too")
		f.setStop("ETH", 1900)
		f.requireHealth(true)
		f.requireAlerts(risk.RecoveryEvent, "NO_STOP_LOSS ETH")
	})
}

func TestAFrozenFeedIsAProblemOfItsSymbol(t *testing.T) {
	runScenario(t, withLimits(risk.Limits{Symbols: []string{"ETH", "SOL"}}).inModes(liveModeOnly), func(f *fixture) {
		freeze := func(isFrozen func(symbol string) bool) {
			f.venue.setFaults(faults{drop: func(event bridle.Event) bool {
				book, isBook := event.(bridle.BookEvent)
				return isBook && isFrozen(book.Symbol)
			}})
			f.wait(20 * time.Second)
		}
		freeze(func(symbol string) bool { return symbol == "ETH" })
		f.requireAlerts(risk.ProblemEvent, "STALE_DATA ETH")
		f.requireHealth(true, "STALE_DATA ETH")
		freeze(func(string) bool { return true })
		f.requireAlerts(risk.ProblemEvent, "STALE_DATA SOL")
		f.requireHealth(false, "STALE_DATA ETH", "STALE_DATA SOL")
		f.venue.setFaults(faults{})
		f.requireAlerts(risk.RecoveryEvent, "STALE_DATA ETH", "STALE_DATA SOL")
		f.requireHealth(true)
	})
}

func TestAHaltIsAProblemWithOneAlert(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.NoError(f.gate.Kill(f.ctx, risk.Pause, "a drill"))
		began := f.gate.Now()
		f.requireAlerts(risk.ProblemEvent)
		f.True(began.Equal(f.requireHealth(false, "KILL_SWITCH_ACTIVE").Problems[0].Since))
		f.NoError(f.gate.Resume(f.ctx, "the drill is over"))
		f.requireAlerts(risk.RecoveryEvent, "KILL_SWITCH_ACTIVE")
	})
}

func TestALimitWithNoRoomLeftIsAProblem(t *testing.T) {
	for problem, limits := range map[string]risk.Limits{
		"RATE_LIMITED":              {MaxOrdersPerMinute: 1},
		"DAILY_SPEND_EXCEEDED":      {MaxDailySpend: n(4000)},
		"LOSS_BUDGET_EXCEEDED":      {MaxDailyLoss: n(200)},
		"TOO_MANY_OPEN_ORDERS":      {MaxOpenOrders: 3},
		"LEVERAGE_TOO_HIGH":         {MaxLeverage: n(0.3)},
		"LIQUIDATION_TOO_CLOSE ETH": {MinLiquidationDistance: bridle.Percent(20)},
	} {
		t.Run(problem, func(t *testing.T) {
			runScenario(t, scenario{}, func(f *fixture) {
				f.enter(withIsolatedLeverage(10, buy("ETH", 2, 2000, 1900)))
				f.setLimits(func(l *risk.Limits) { *l = withRequiredLimits(limits) })
				f.requireHealth(false, problem)
			})
		})
	}
}

func TestAFailingStoreIsAProblemAndAFailingLogAWarning(t *testing.T) {
	runScenario(t, scenario{modes: storeModes}, func(f *fixture) {
		f.log.failing.Store(true)
		f.place(smallEntry)
		f.requireAlerts(risk.ProblemEvent, "LOG_UNAVAILABLE")
		f.True(f.requireHealth(true, "LOG_UNAVAILABLE").Problems[0].Warning)
		f.store.failing.Store(true)
		f.requireAlerts(risk.ProblemEvent, "STORE_UNAVAILABLE")
		f.requireHealth(false, "STORE_UNAVAILABLE", "LOG_UNAVAILABLE")
		f.store.failing.Store(false)
		f.log.failing.Store(false)
		f.wait(alertDeadline)
		f.Len(f.drainEvents(risk.RecoveryEvent), 2)
		f.requireHealth(true)
	})
}

// reportingVenue is a venue with a fixed health.
type reportingVenue struct {
	bridle.Venue
	health bridle.VenueHealth
}

func (v reportingVenue) ReadHealth(context.Context) (bridle.VenueHealth, error) { return v.health, nil }

func TestTheVenuesReportBecomesProblemsAndWarnings(t *testing.T) {
	for _, c := range []struct {
		health   bridle.VenueHealth
		canEnter bool
		problems []string
	}{
		{bridle.VenueHealth{SignerExpires: noon.AddDate(0, 0, 8), HasRequestBudget: true, EntryRequestsLeft: 1000, ClockSkew: time.Second}, true, nil},
		{bridle.VenueHealth{SignerExpires: noon.AddDate(0, 0, 6), HasRequestBudget: true, EntryRequestsLeft: 999, ClockSkew: -6 * time.Second}, true, []string{"SIGNER_EXPIRING", "REQUEST_BUDGET_LOW", "CLOCK_SKEWED"}},
		{bridle.VenueHealth{SignerExpires: noon}, false, []string{"SIGNER_UNAUTHORIZED"}},
		{bridle.VenueHealth{HasRequestBudget: true}, false, []string{"REQUEST_BUDGET_EXHAUSTED"}},
	} {
		runScenario(t, scenario{modes: []mode{memoryMode}}, func(f *fixture) {
			gate, err := risk.Open(f.ctx, reportingVenue{f.venue, c.health}, f.config)
			f.NoError(err)
			defer gate.Close()
			f.Equal(c.problems, formatProblems(gate.Health()))
			f.Equal(c.canEnter, gate.Health().CanEnter)
		})
	}
}

func TestARevokedWalletIsAProblemUntilAnActionSucceeds(t *testing.T) {
	t.Parallel()
	exchange, _, gate := openOnFakeExchange(t, hyperliquidtest.AccountConfig{})
	require.Empty(t, gate.Health().Problems)
	exchange.Account.RevokeAgent(exchange.Signer.Address())
	require.ErrorIs(t, errorOf(gate.Place(t.Context(), buy("ETH", 1, 0, 1900))), bridle.Unauthorized)
	for alert := range gate.Alerts(t.Context()) {
		if alert.Kind == risk.ProblemEvent {
			require.Equal(t, bridle.SignerUnauthorized, alert.Code)
			break
		}
	}
	require.False(t, gate.Health().CanEnter)
	exchange.Account.ApproveAgent(exchange.Signer.Address(), "again", time.Time{})
	require.NoError(t, errorOf(gate.Place(t.Context(), buy("ETH", 1, 0, 1900))))
	require.Eventually(t, func() bool { return gate.Health().CanEnter }, 20*time.Second, 10*time.Millisecond)
}

func TestEventsIncludeRefusalsAndOrderUpdates(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		alerts := f.gate.Alerts(f.ctx)
		refusal := f.requireRefused(bridle.PositionTooLarge, withClientID("large", buy("ETH", 3, 1990, 1980)))
		refusals := f.drainEvents(risk.RefusalEvent)
		f.Len(refusals, 1, "a preview is no event")
		f.Equal([]any{"ETH", "large", bridle.PositionTooLarge, &refusal}, []any{refusals[0].Symbol, refusals[0].ClientID, refusals[0].Code, refusals[0].Err})

		result := f.place(withClientID("small", smallEntry))
		f.NoError(errorOf(f.gate.Cancel(f.ctx, "done", result.OrderID)))
		f.wait(time.Minute)
		var statuses []bridle.Status
		for _, event := range f.drainEvents(risk.OrderEvent) {
			if event.ClientID == "small" {
				statuses = append(statuses, event.Order.Status)
				f.Equal(result.OrderID, event.Order.ID)
			}
		}
		f.Equal([]bridle.Status{bridle.Open, bridle.Canceled}, statuses)
		f.Empty(alerts)
	})
}

func TestAFloodOfRefusalsDisplacesNoFill(t *testing.T) {
	runScenario(t, scenario{modes: []mode{memoryMode}}, func(f *fixture) {
		for range 2000 {
			f.Error(errorOf(f.gate.Place(f.ctx, buy("ETH", 3, 1990, 1980))))
		}
		f.enter(buy("ETH", 1, 2000, 1900))
		f.Len(f.drainEvents(risk.FillEvent), 1)
	})
}

// lockedBuffer is a logger's output, whose writes wait while release is open.
type lockedBuffer struct {
	release chan struct{}
	mu      sync.Mutex
	buffer  bytes.Buffer
}

func (b *lockedBuffer) Write(line []byte) (int, error) {
	<-b.release
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(line)
}

func TestBackgroundErrorsReachTheLoggerWithoutASubscriber(t *testing.T) {
	runScenario(t, scenario{modes: storeModes}, func(f *fixture) {
		f.NoError(f.gate.Close())
		output := &lockedBuffer{release: make(chan struct{})}
		f.config.Logger = slog.New(slog.NewTextHandler(output, nil))
		gate, err := risk.Open(f.ctx, f.venue, f.config)
		f.NoError(err)
		f.store.failing.Store(true)
		f.wait(time.Second)
		f.store.failing.Store(false)
		f.NoError(errorOf(gate.Place(f.ctx, smallEntry)), "a blocked logger delays no order")
		close(output.release)
		f.NoError(gate.Close())
		f.Regexp(`level=ERROR msg="bridle: reading the store: .*" kind=trouble`, output.buffer.String())
	})
}

func TestATroubleEventWrapsItsError(t *testing.T) {
	runScenario(t, scenario{modes: liveModeOnly}, func(f *fixture) {
		failure := errors.New("the node is down")
		f.venue.setFaults(faults{snapshot: func(*bridle.Snapshot) error { return failure }})
		f.wait(time.Minute)
		f.ErrorIs(f.drainEvents(risk.TroubleEvent)[0].Err, failure)
	})
}

func TestDecisionCountsAreBounded(t *testing.T) {
	count := 0
	refuseWithNewCode := bridle.CheckFunc(func(*bridle.Proposal) error {
		count++
		return bridle.Refuse(bridle.Code(fmt.Sprint("CODE_", count)), "a test")
	})
	runScenario(t, scenario{modes: []mode{memoryMode}, Config: risk.Config{Checks: []bridle.Check{refuseWithNewCode}}}, func(f *fixture) {
		for range 100 {
			f.Error(errorOf(f.gate.Place(f.ctx, smallEntry)))
		}
		counts := f.gate.Telemetry().Decisions
		f.Len(counts, 65)
		f.EqualValues(36, counts[risk.DecisionKind{Tool: decisionlog.PlaceOrder, Outcome: "refused", Code: "OTHER"}])
	})
}

func TestAStrategysProblemStopsOnlyThatStrategy(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		add := func(name string) *risk.Trader {
			limits := withRequiredLimits(risk.Limits{Symbols: []string{"ETH"}, MaxDailySpend: n(1990)})
			trader, err := f.gate.AddStrategy(f.ctx, name, risk.StrategyConfig{Limits: limits, Capital: n(3000)})
			f.NoError(err)
			return trader
		}
		trend, carry := add("trend"), add("carry")
		carryAlerts := carry.Alerts(f.ctx)
		f.NoError(errorOf(trend.Place(f.ctx, buy("ETH", 1, 1990, 1900))))
		f.wait(alertDeadline)
		f.Equal("trend", f.drainEvents(risk.ProblemEvent)[0].Strategy)
		f.Empty(carryAlerts)
		f.Equal("trend", f.requireHealth(true, "DAILY_SPEND_EXCEEDED").Problems[0].Strategy)
		f.False(trend.Health().CanEnter)
		f.Equal(risk.Health{Time: f.gate.Now(), CanEnter: true, Problems: []risk.Problem{}}, carry.Health())

		f.NoError(f.gate.KillStrategy(f.ctx, "carry", risk.Pause, "a drill"))
		f.tradeExternally("ETH", 1, 2000)
		f.Equal([]string{"NO_STOP_LOSS ETH", "KILL_SWITCH_ACTIVE"}, formatProblems(carry.Health()))
	})
}
