package metrics_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/paper"
	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/risk/metrics"
)

var (
	limits = risk.Limits{Symbols: []string{"ETH"}, MaxPosition: bridle.USD(5000), MaxDailyLoss: bridle.USD(500), MaxDailySpend: bridle.USD(8000)}
	entry  = bridle.Order{Symbol: "ETH", Side: bridle.Buy, Size: bridle.Num(1), Price: bridle.USD(1990), Stop: bridle.USD(1900), Reason: "a test"}
)

// testVenue reports a request budget and an expiry, and its Send waits for onSend.
type testVenue struct {
	*paper.Client
	onSend func()
}

func (v *testVenue) ReadHealth(context.Context) (bridle.VenueHealth, error) {
	return bridle.VenueHealth{HasRequestBudget: true, EntryRequestsLeft: 5000, SignerExpires: time.Unix(4e9, 0)}, nil
}

func (v *testVenue) Send(ctx context.Context, action bridle.Action) ([]bridle.OrderState, error) {
	if v.onSend != nil {
		v.onSend()
	}
	return v.Client.Send(ctx, action)
}

func openGate(tb testing.TB, config risk.Config) (*risk.Manager, *paper.Manual, *testVenue) {
	market := paper.NewManual(paper.ManualConfig{})
	market.SetPrice("ETH", bridle.USD(2000))
	market.SetPrice("SOL", bridle.USD(100))
	venue := &testVenue{Client: paper.New(market, paper.Config{TakerFee: bridle.Num(0), MakerFee: bridle.Num(0)})}
	config.Limits, config.Logger = limits, slog.New(slog.DiscardHandler)
	gate, err := risk.Open(tb.Context(), venue, config)
	require.NoError(tb, err)
	tb.Cleanup(func() { _ = gate.Close() })
	return gate, market, venue
}

func newHandler(gate *risk.Manager) http.Handler {
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(metrics.NewCollector(gate))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

func scrape(tb testing.TB, handler http.Handler) string {
	response := httptest.NewRecorder()
	handler.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	require.Equal(tb, http.StatusOK, response.Code, response.Body)
	return response.Body.String()
}

func runPromtool(t *testing.T, input string, args ...string) {
	if _, err := exec.LookPath("promtool"); err != nil {
		t.Skip("promtool is not installed")
	}
	command := exec.CommandContext(t.Context(), "promtool", args...)
	command.Stdin = strings.NewReader(input)
	output, err := command.CombinedOutput()
	require.NoError(t, err, "%s", output)
}

// scrapeBusyGate returns the metrics of a gate with a losing position, a refusal and a position with no stop.
func scrapeBusyGate(t *testing.T) string {
	gate, market, venue := openGate(t, risk.Config{})
	_, err := gate.Place(t.Context(), entry)
	require.NoError(t, err)
	market.SetPrice("ETH", bridle.USD(1950))
	large := entry
	large.Size, large.Price = bridle.Num(2), bridle.USD(1940)
	_, err = gate.Place(t.Context(), large)
	require.ErrorIs(t, err, bridle.PositionTooLarge)
	_, err = venue.Send(t.Context(), bridle.Action{Tickets: []bridle.Ticket{{Symbol: "SOL", Side: bridle.Sell, Size: bridle.Num(2), Price: bridle.USD(99), TimeInForce: bridle.Immediate}}})
	require.NoError(t, err)
	gate.Health()
	market.Advance(30 * time.Second)
	return scrape(t, newHandler(gate))
}

func TestMetricsShowTheAccountAndItsLimits(t *testing.T) {
	text := scrapeBusyGate(t)
	requireSamples(t, text, map[string]float64{
		`can_enter`: 0,
		`problem_duration_seconds{code="NO_STOP_LOSS",severity="blocking",strategy="",symbol="SOL"}`: 30,
		`equity_usd`:  9960,
		`day_pnl_usd`: -40,
		`limit_usage_ratio{limit="daily_loss",strategy=""}`:                                           0.08,
		`limit_usage_ratio{limit="drawdown",strategy=""}`:                                             0.008,
		`limit_usage_ratio{limit="position",strategy=""}`:                                             0.39,
		`limit_usage_ratio{limit="leverage",strategy=""}`:                                             2150.0 / 3 / 9960,
		`limit_usage_ratio{limit="daily_spend",strategy=""}`:                                          1990.0 / 8000,
		`limit_usage_ratio{limit="order_rate",strategy=""}`:                                           1.0 / 12,
		`limit_usage_ratio{limit="open_orders",strategy=""}`:                                          1.0 / 800,
		`position_usd{symbol="ETH"}`:                                                                  1950,
		`position_usd{symbol="SOL"}`:                                                                  -200,
		`unprotected_usd{symbol="ETH"}`:                                                               0,
		`unprotected_usd{symbol="SOL"}`:                                                               200,
		`entry_requests_left`:                                                                         5000,
		`decisions_total{code="",outcome="accepted",strategy="",tool="place_order"}`:                  1,
		`decisions_total{code="POSITION_TOO_LARGE",outcome="refused",strategy="",tool="place_order"}`: 1,
		`io_duration_seconds_count{operation="send"}`:                                                 1,
	})
	runPromtool(t, text, "check", "metrics")
}

func TestMetricsShowEachStrategy(t *testing.T) {
	gate, market, _ := openGate(t, risk.Config{})
	for _, name := range []string{"trend", "carry"} {
		trader, err := gate.AddStrategy(t.Context(), name, risk.StrategyConfig{
			Capital: bridle.USD(2000), Limits: risk.Limits{Symbols: []string{"ETH"}, MaxPosition: bridle.USD(3000), MaxDailyLoss: bridle.USD(100)},
		})
		require.NoError(t, err)
		_, err = trader.Place(t.Context(), entry)
		require.NoError(t, err)
	}
	market.SetPrice("ETH", bridle.USD(1950))
	require.NoError(t, gate.KillStrategy(t.Context(), "carry", risk.Pause, "a test"))
	requireSamples(t, scrape(t, newHandler(gate)), map[string]float64{
		`can_enter`: 1,
		`problem_duration_seconds{code="KILL_SWITCH_ACTIVE",severity="blocking",strategy="carry",symbol=""}`: 0,
		`day_pnl_usd`:                                                                     -80,
		`position_usd{symbol="ETH"}`:                                                      3900,
		`strategy_day_pnl_usd{strategy="trend"}`:                                          -40,
		`strategy_equity_usd{strategy="trend"}`:                                           1960,
		`strategy_equity_usd{strategy=""}`:                                                6000,
		`limit_usage_ratio{limit="daily_loss",strategy="trend"}`:                          0.4,
		`limit_usage_ratio{limit="drawdown",strategy="trend"}`:                            0.04,
		`limit_usage_ratio{limit="position",strategy="trend"}`:                            0.65,
		`limit_usage_ratio{limit="position",strategy=""}`:                                 0.78,
		`decisions_total{code="",outcome="accepted",strategy="carry",tool="place_order"}`: 1,
	})
}

func requireSamples(t *testing.T, text string, samples map[string]float64) {
	for series, expected := range samples {
		_, line, found := strings.Cut(text, "\nbridle_"+series+" ")
		require.True(t, found, "%s is not in\n%s", series, text)
		var actual float64
		_, err := fmt.Sscan(line, &actual)
		require.NoError(t, err)
		require.InDelta(t, expected, actual, math.Abs(expected)*0.001, series)
	}
}

func TestRulesFireOnlyForTheirCause(t *testing.T) {
	runPromtool(t, "", "test", "rules", "testdata/rules_test.yml")
}

func TestRulesUseExportedMetricsAndTheRunbookHasBoth(t *testing.T) {
	text := scrapeBusyGate(t)
	rules, err := os.ReadFile("rules.yml")
	require.NoError(t, err)
	runbook, err := os.ReadFile("../../docs/operations.md")
	require.NoError(t, err)
	for _, name := range regexp.MustCompile(`bridle_\w+`).FindAllString(string(rules), -1) {
		require.Contains(t, text, "\n"+name)
	}
	for _, match := range regexp.MustCompile(`(?:alert:|# TYPE) (\w+)`).FindAllStringSubmatch(string(rules)+text, -1) {
		require.True(t, bytes.Contains(runbook, []byte("`"+match[1]+"`")), "the runbook lacks %s", match[1])
	}
}

// blockingStore is a store whose Commit waits for release, once isBlocking is set.
type blockingStore struct {
	risk.Store
	isBlocking atomic.Bool
	release    chan struct{}
}

func (s *blockingStore) Commit(ctx context.Context, version int64, rows []risk.Row, now time.Time) (int64, error) {
	if s.isBlocking.Load() {
		<-s.release
	}
	return s.Store.Commit(ctx, version, rows, now)
}

func TestAScrapeWaitsForNeitherTheStoreNorTheVenue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, releaseSend := &blockingStore{Store: risk.NewMemoryStore(), release: make(chan struct{})}, make(chan struct{})
		gate, _, venue := openGate(t, risk.Config{Store: store})
		store.isBlocking.Store(true)
		venue.onSend = func() { <-releaseSend }
		placed := make(chan error)
		go func() {
			_, err := gate.Place(t.Context(), entry)
			placed <- err
		}()
		time.Sleep(3 * time.Second)
		began := time.Now()
		require.Contains(t, scrape(t, newHandler(gate)), `code="STORE_UNAVAILABLE"`)
		close(store.release)
		synctest.Wait()
		require.Contains(t, scrape(t, newHandler(gate)), "\nbridle_can_enter 1")
		require.Zero(t, time.Since(began))
		close(releaseSend)
		require.NoError(t, <-placed)
	})
}

func TestAnyCodeAndAClosedGateCanBeScraped(t *testing.T) {
	refuse := bridle.CheckFunc(func(*bridle.Proposal) error { return bridle.Refuse("BAD_\xff", "a test") })
	gate, _, _ := openGate(t, risk.Config{Checks: []bridle.Check{refuse}})
	_, err := gate.Place(t.Context(), entry)
	require.ErrorIs(t, err, bridle.ErrRefused)
	require.NoError(t, gate.Close())
	require.Contains(t, scrape(t, newHandler(gate)), "\nbridle_can_enter 0")
	require.Contains(t, scrape(t, newHandler(&risk.Manager{})), "\nbridle_can_enter 0")
}

func BenchmarkScrape(b *testing.B) {
	gate, _, _ := openGate(b, risk.Config{})
	handler := newHandler(gate)
	for b.Loop() {
		scrape(b, handler)
	}
}
