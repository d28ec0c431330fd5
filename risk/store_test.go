package risk_test

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/paper"
	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/risk/sqlstore"
	"github.com/bridle-go/bridle/stoploss"
)

var writeSample = flag.String("write-sample", "", "write a sample store into this directory, for a new format")

// The sample's orders, by which its client ids can be repeated.
var (
	samplePosition = withClientID("position", buy("ETH", 1, 2000, 1900))
	sampleResting  = withClientID("resting", buy("SOL", 10, 95, 90))
	sampleSwap     = bridle.Swap{Token: pepe, Side: bridle.Buy, SizeUSD: n(500), ClientID: "swap", Reason: "a test"}
)

// newFileFixture returns a fixture whose store and account are the files in directory. Its gate is not open yet.
func newFileFixture(t *testing.T, directory string, now time.Time, eth float64) (*fixture, *sqlstore.Store) {
	f := &fixture{Assertions: require.New(t), t: t, ctx: t.Context(), mode: sqliteMode, log: &faultyLog{Log: decisionlog.NewMemory(0)}}
	f.market = paper.NewManual(paper.ManualConfig{Start: now})
	f.setPrice("ETH", eth)
	f.setPrice("SOL", 100)
	f.setPrice("BTC", 100_000)
	var err error
	f.account, err = paper.Open(filepath.Join(directory, "account.json"), f.market, paper.Config{Account: "sample", TakerFee: n(0), MakerFee: n(0), Pools: []paper.Pool{newPool(1)}})
	f.NoError(err)
	store, err := sqlstore.Open(f.ctx, filepath.Join(directory, "store.db"))
	f.NoError(err)
	t.Cleanup(func() {
		f.NoError(store.Close())
		f.NoError(f.account.Close())
	})
	f.venue = &faultyVenue{Client: f.account}
	f.config = risk.Config{
		Limits: withRequiredLimits(risk.Limits{MaxTransaction: n(5000), MaxDailySpend: n(20_000)}), Store: store, Log: f.log, Swaps: f.venue,
		ExitRules: []bridle.ExitRule{stoploss.Trailing{Distance: bridle.Percent(20)}},
	}
	f.config.Limits.KeepPositionsOnHalt = true // the sample has a loss halt and a position
	return f, store
}

// makeSample trades a day that ends in a halt, with an entry that would not cancel.
func makeSample(t *testing.T, directory string) {
	synctest.Test(t, func(t *testing.T) {
		f, _ := newFileFixture(t, directory, noon, 2000)
		f.openGate()
		f.enter(samplePosition)
		f.setStop("ETH", 1950)
		f.place(sampleResting)
		f.swap(sampleSwap)
		f.enter(buy("BTC", 0.04, 100_000, 95_000))
		f.venue.setFaults(faults{cancel: errDown})
		f.setTopOfBook("BTC", bridle.Sell, 87_000, 1)
		f.setPrice("ETH", 2100)
		f.NoError(f.gate.Kill(f.ctx, risk.Pause, "a sample"))
		f.wait(10 * time.Second)
	})
	require.NoError(t, os.Remove(filepath.Join(directory, "account.json.lock")))
}

func TestStoredSamplesOpenWhole(t *testing.T) {
	if *writeSample != "" {
		makeSample(t, *writeSample)
	}
	fresh := t.TempDir()
	makeSample(t, fresh)
	for name, sample := range map[string]string{"format 1": "testdata/store-v1", "format 2": "testdata/store-v2", "written now": fresh} {
		t.Run(name, func(t *testing.T) {
			directory := t.TempDir()
			require.NoError(t, os.CopyFS(directory, os.DirFS(sample)))
			synctest.Test(t, func(t *testing.T) { checkSample(newFileFixture(t, directory, noon.Add(20*time.Second), 2100)) })
		})
	}
}

func checkSample(f *fixture, store *sqlstore.Store) {
	saved, err := risk.Inspect(f.ctx, store)
	f.NoError(err)
	f.Equal("sample", saved.Venue.Account)
	f.Zero(saved.Gates)
	f.Len(saved.Halts, 2)
	f.Equal(risk.Pause, saved.Halts[0].Mode)
	f.Len(saved.Holds, 1)
	f.Equal("resting", saved.Holds[0].ClientID)
	f.requireDecimal(90, saved.Holds[0].Stop)
	f.Len(saved.Positions, 1)
	f.requireDecimal(-420, saved.DayResult.Round(2))

	// Only the store knows where the stop stood.
	f.cancelStopsExternally("ETH")
	f.openGate()
	f.Contains(f.gate.Files(), store.Path())
	f.Contains(f.gate.Files(), f.account.Path())
	f.wait(protectionDeadline)
	f.requirePosition("ETH", 1, "1@1950")
	f.requireRestingOrders("SOL")
	f.Empty(f.loggedFills(), "the stop-out was logged by the gate that saw it")
	status := f.gate.Status()
	f.requireDecimal(-420, status.DayResult.Round(2))
	f.requireDecimal(-520, status.Realized)
	f.requireDecimal(6500, status.Spent)
	f.Equal(9, status.OrdersRemaining)

	f.requireDecimal(1, f.place(samplePosition).Filled)
	f.Equal(bridle.Canceled, f.place(sampleResting).Status)
	f.requireDecimal(500, f.swap(sampleSwap).Fill.In)
	f.requireRefused(bridle.KillSwitchActive, smallEntry)
	f.NoError(f.gate.Resume(f.ctx, "seen"))
	f.requireRefused(bridle.HaltedDailyLoss, smallEntry)

	f.requireTokenBalance(500)
	f.NoError(f.account.SetPool(newPool(0.79)))
	f.wait(protectionDeadline)
	f.requireTokenBalance(0)
}

// overwriteRow commits a row as another program might.
func (f *fixture) overwriteRow(key, value string) {
	f.t.Helper()
	_, version, err := f.store.Load(f.ctx, 0)
	f.NoError(err)
	_, err = f.store.Commit(f.ctx, version, []risk.Row{{Key: key, Value: []byte(value)}}, f.market.Now())
	f.NoError(err)
}

// findRowKey returns the first key with a prefix, or the prefix if there is none.
func (f *fixture) findRowKey(prefix string) string {
	rows, _, err := f.store.Load(f.ctx, 0)
	f.NoError(err)
	for _, row := range rows {
		if strings.HasPrefix(row.Key, prefix) {
			return row.Key
		}
	}
	return prefix
}

func TestADamagedRowIsAnErrorAndNeverAReset(t *testing.T) {
	for name, c := range map[string]struct{ key, value, expected string }{
		"newer format":        {"account", `{"format":3,"somethingNew":true}`, "newer"},
		"unknown row":         {"budgets", `{}`, "newer"},
		"cut short":           {"halts", `{"halts":[{"code":"KILL`, `"halts"`},
		"empty":               {"halts", ``, `"halts"`},
		"null":                {"halts", `null`, `"halts"`},
		"wrong type":          {"ledger", `{"equity":[]}`, `"ledger"`},
		"amount out of range": {"ledger", `{"symbols":[{"symbol":"ETH","size":"1e9999"}]}`, "out of range"},
		"order without an id": {"order/", `{"side":"buy"}`, `"order/`},
	} {
		t.Run(name, func(t *testing.T) {
			runScenario(t, scenario{modes: storeModes}, func(f *fixture) {
				f.enter(buy("ETH", 1, 2000, 1900))
				resting := f.place(smallEntry)
				f.overwriteRow(f.findRowKey(c.key), c.value)
				f.Contains(f.requireRefused(bridle.StoreUnavailable, smallEntry).Reason, c.expected)
				f.requireExitsSucceed(resting.OrderID)
				_ = f.gate.Close()

				_, err := risk.Open(f.ctx, f.venue, f.config)
				f.ErrorContains(err, c.expected)
				_, err = risk.Inspect(f.ctx, f.store)
				f.ErrorContains(err, c.expected)
			})
		})
	}
}

type otherAccount struct {
	bridle.Venue
	info bridle.VenueInfo
}

func (v otherAccount) Info() bridle.VenueInfo { return v.info }

func TestAStoreServesOneAccountOnOneNetwork(t *testing.T) {
	runScenario(t, scenario{modes: storeModes}, func(f *fixture) {
		account, network := f.venue.Info(), f.venue.Info()
		account.Account, network.Network = "another", "another"
		for _, info := range []bridle.VenueInfo{account, network} {
			_, err := risk.Open(f.ctx, otherAccount{f.venue, info}, f.config)
			f.ErrorContains(err, "belongs to account paper")
		}
		f.place(smallEntry)
	})
}

func TestAStoreThatWasEmptiedRefusesEntries(t *testing.T) {
	runScenario(t, scenario{modes: []mode{sqliteMode}}, func(f *fixture) {
		f.place(smallEntry)
		f.store.Store = risk.NewMemoryStore()
		f.requireRefused(bridle.StoreUnavailable, smallEntry)
	})
}

// FuzzStoredRow changes one row of a sample. A gate then opens or says why not, and never panics.
func FuzzStoredRow(f *testing.F) {
	directory := f.TempDir()
	require.NoError(f, os.CopyFS(directory, os.DirFS("testdata/store-v1")))
	sample, err := sqlstore.Open(f.Context(), filepath.Join(directory, "store.db"))
	require.NoError(f, err)
	rows, _, err := sample.Load(f.Context(), 0)
	require.NoError(f, err)
	require.NoError(f, sample.Close())
	for i, row := range rows {
		f.Add(uint(i), row.Value)
	}
	f.Fuzz(func(t *testing.T, i uint, value []byte) {
		store := risk.NewMemoryStore()
		_, err := store.Commit(t.Context(), 0, append(rows[:len(rows):len(rows)], risk.Row{Key: rows[i%uint(len(rows))].Key, Value: value}), noon)
		require.NoError(t, err)
		market := paper.NewManual(paper.ManualConfig{Start: noon.Add(time.Minute)})
		market.SetPrice("ETH", n(2000))
		gate, err := risk.Open(t.Context(), paper.New(market, paper.Config{Account: "sample"}), risk.Config{Limits: withRequiredLimits(risk.Limits{}), Store: store})
		if err != nil {
			require.ErrorContains(t, err, "store")
			return
		}
		_, _ = gate.Place(t.Context(), samplePosition)
		market.Advance(time.Minute)
		require.Equal(t, "10000", gate.Status().Equity.Round(-2).String())
		require.NoError(t, gate.Close())
	})
}
