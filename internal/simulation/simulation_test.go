package simulation

import (
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/bridle-go/bridle"
)

const (
	stepsPerRun = 2000
	defaultRuns = 30
	// minRunsForRareEvents is the number of seeds from which even the rarest events must occur.
	minRunsForRareEvents = 200
)

// readEnvInt returns the integer in environment variable name, or fallback if it is empty.
func readEnvInt(name string, fallback int) int {
	text := os.Getenv(name)
	if text == "" {
		return fallback
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < 0 {
		panic(fmt.Sprintf("%s must be a whole number, but is %q", name, text))
	}
	return n
}

// runSeed runs sim in a synctest bubble, so that no timeout in a gate depends on the machine's load.
func runSeed(t *testing.T, sim *simulator, steps int) (err error) {
	synctest.Test(t, func(*testing.T) { err = sim.run(steps) })
	return err
}

func TestSimulation(t *testing.T) {
	first, runs := readEnvInt("BRIDLE_SIM_SEED", 1), defaultRuns
	if os.Getenv("BRIDLE_SIM_SEED") != "" {
		runs = 1
	}
	runs = readEnvInt("BRIDLE_SIM_RUNS", runs)

	var (
		mu         sync.Mutex
		counts     = map[string]int{}
		ratios     [marketKindCount]lossRatios
		worstSeeds [marketKindCount]int
		failed     int
		group      errgroup.Group
	)
	digestPath, digestLines := os.Getenv("BRIDLE_SIM_DIGESTS"), make([]string, runs)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for seed := first; seed < first+runs; seed++ {
		group.Go(func() error {
			sim := newSimulator(uint64(seed))
			if digestPath != "" {
				sim.digests = newDigests()
			}
			err := runSeed(t, sim, stepsPerRun)
			mu.Lock()
			defer mu.Unlock()
			if digestPath != "" {
				digestLines[seed-first] = fmt.Sprintf("seed=%d %s\n", seed, sim.digests)
			}
			if sim.bound.ratios.dailyToLimit > ratios[sim.scenario.market].dailyToLimit {
				worstSeeds[sim.scenario.market] = seed
			}
			ratios[sim.scenario.market].merge(sim.bound.ratios)
			for name, n := range sim.counts {
				counts[name] += n
			}
			if err != nil {
				report := err.Error()
				if failed++; failed > 1 {
					report, _, _ = strings.Cut(report, "\n")
				}
				t.Errorf("BRIDLE_SIM_SEED=%d: %s", seed, report)
			}
			return nil
		})
	}
	require.NoError(t, group.Wait())

	if digestPath != "" {
		require.NoError(t, os.WriteFile(digestPath, []byte(strings.Join(digestLines, "")), 0o600))
	}
	for kind, r := range ratios {
		t.Logf("%-10s  worst daily loss: %.3f of the limit (seed %d), %.3f of the bound; worst drawdown: %.3f of the limit",
			marketKind(kind), r.dailyToLimit, worstSeeds[kind], r.dailyToBound, r.drawdownToLimit)
	}

	var table strings.Builder
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		fmt.Fprintf(&table, "%10d  %s\n", counts[name], name)
	}
	if testing.Verbose() {
		t.Logf("%d runs from seed %d:\n%s", runs, first, &table)
	}
	if failed == 0 && runs >= defaultRuns {
		requireExercised(t, counts, runs)
	}
}

// requireExercised fails a simulation that proves nothing, as one would whose gate refused everything.
func requireExercised(t *testing.T, counts map[string]int, runs int) {
	for _, name := range []string{"entries", "exits", "fills", "partial fills", "stop fills", "stops placed by the gate", "views compared"} {
		assert.Greater(t, counts[name], 3*runs, name)
	}
	expected := []string{
		"funding payments", "swaps", "restarts", "kills", "daily halts", "lookups", "ids repeated", "store conflicts",
		"stops loosened", "closes by the gate", "positions left uncovered", "exits asked for during a halt or a store outage",
		"close to the limit: the worst-case position", "close to the limit: the worst-case daily loss",
		"groups opened", "limit changes", "retry loops", "calls outside the strategy's scope", "fired triggers left resting", "triggers resized",
		"entries repriced by the owner", "trailing stops placed by the owner",
	}
	rare := []string{"liquidations", "drawdown halts resumed", "stops armed by a margin cancel", "close to the limit: the day's spend"}
	daysAtLimit := 0
	for kind := range marketKindCount {
		name := "days that reached the limit: " + kind.String()
		rare, daysAtLimit = append(rare, name), daysAtLimit+counts[name]
	}
	assert.Positive(t, daysAtLimit, "days that reached the limit")
	for f := range faultCount {
		if f != marginCancel {
			expected = append(expected, faults[f].name)
		}
	}
	if runs >= minRunsForRareEvents {
		expected = append(expected, rare...)
	}
	for _, code := range []bridle.Code{
		bridle.InvalidOrder, bridle.SymbolNotAllowed, bridle.RateLimited, bridle.HaltedDailyLoss, bridle.NoStopLoss,
		bridle.TradeRiskTooLarge, bridle.PositionTooLarge, bridle.LeverageTooHigh, bridle.LiquidationTooClose,
		bridle.LossBudgetExceeded, bridle.TransactionTooLarge, bridle.DailySpendExceeded, bridle.KillSwitchActive,
		bridle.StaleData, bridle.StoreUnavailable, bridle.CheckFailed,
	} {
		expected = append(expected, "refused: "+string(code))
	}
	for _, name := range expected {
		assert.Positive(t, counts[name], name)
	}
}

func TestASeedReplaysItsRun(t *testing.T) {
	for seed := range uint64(4) {
		a, b := newSimulator(seed), newSimulator(seed)
		a.digests, b.digests = newDigests(), newDigests()
		require.NoError(t, runSeed(t, a, stepsPerRun/2))
		require.NoError(t, runSeed(t, b, stepsPerRun/2))
		require.Equal(t, a.counts, b.counts, "seed %d", seed)
		require.Equal(t, a.digests.String(), b.digests.String(), "seed %d", seed)
		require.Equal(t, a.formatState(), b.formatState(), "seed %d", seed)
	}
}
