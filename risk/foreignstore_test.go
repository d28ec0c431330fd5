package risk_test

import (
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/risk/sqlstore"
)

// Promise 2: a foreign store is detected.

// useNewStore gives the next gate that the fixture opens an empty store.
func (f *fixture) useNewStore() {
	f.store = &faultyStore{Store: risk.NewMemoryStore()}
	f.config.Store = f.store
}

func TestANewStoreOnAnActiveAccountOpensPaused(t *testing.T) {
	for name, trade := range map[string]func(f *fixture){
		"an open stop":    func(f *fixture) { f.enter(buy("ETH", 1, 2000, 1900)); f.wait(2 * time.Minute) },
		"a resting entry": func(f *fixture) { f.place(buy("ETH", 1, 1990, 1900)) },
		"today's fills":   func(f *fixture) { f.enter(buy("ETH", 1, 2000, 1900)); f.closeAt("ETH", 2000) },
	} {
		t.Run(name, func(t *testing.T) {
			runScenario(t, minuteBeforeMidnight.inModes(liveModeOnly), func(f *fixture) {
				trade(f)
				f.restart(f.useNewStore)
				f.Contains(f.requireRefused(bridle.KillSwitchActive, smallEntry).Reason, "store")
				f.wait(protectionDeadline)
				f.NotEmpty(f.drainEvents(risk.HaltEvent), "a host that subscribes after Open gets the alert")
				f.restart(nil)
				f.requireRefused(bridle.KillSwitchActive, smallEntry)

				f.NoError(f.gate.Resume(f.ctx, "the old store is lost"))
				f.wait(time.Minute)
				f.restart(nil)
				f.place(smallEntry)
			})
		})
	}
}

func TestANewStoreIgnoresExternalAndEarlierTrading(t *testing.T) {
	runScenario(t, minuteBeforeMidnight.inModes(liveModeOnly), func(f *fixture) {
		f.enter(buy("ETH", 1, 2000, 1900))
		f.closeAt("ETH", 2000)
		f.wait(5 * time.Minute)
		f.restart(func() {
			f.useNewStore()
			f.tradeExternally("ETH", 1, 2000)
			f.placeExternalStop(1, 1900)
		})
		f.place(smallEntry)
	})
}

func TestTwoGatesOnTwoStoresCannotExceedTheCap(t *testing.T) {
	for name, entry := range map[string]bridle.Order{"filled": buy("ETH", 2.49, 0, 1980), "resting": buy("ETH", 2.49, 1990, 1980)} {
		t.Run(name, func(t *testing.T) {
			runScenario(t, scenario{modes: liveModeOnly}, func(f *fixture) {
				template := *f
				template.useNewStore()
				other := template.openPeer()
				f.place(entry)
				f.wait(protectionDeadline)
				f.Contains(other.requireRefused(bridle.KillSwitchActive, smallEntry).Reason, "store")
				f.Len(other.drainEvents(risk.HaltEvent), 1)
			})
		})
	}
}

func TestGatesOnOneStoreNeverLookForeign(t *testing.T) {
	runScenario(t, scenario{modes: liveModeOnly}, func(f *fixture) {
		other := f.openPeer()
		other.store.failing.Store(true)
		f.enter(buy("ETH", 1, 2000, 1900))
		f.place(smallEntry)
		f.wait(time.Minute)
		other.store.failing.Store(false)
		f.wait(time.Minute)
		f.Empty(other.haltCodes())
	})
}

// The store prunes an entry's row a day after it ends, and the position lives on.
func TestAnOldPositionGetsItsStopAndDoesNotLookForeign(t *testing.T) {
	runScenario(t, scenario{modes: storeModes}, func(f *fixture) {
		f.venue.setFaults(faults{send: rejectStops})
		f.place(buy("ETH", 1, 0, 1900))
		f.crash(func() {
			f.venue.setFaults(faults{})
			f.wait(26 * time.Hour)
		})
		f.wait(protectionDeadline)
		f.requirePosition("ETH", 1, "1@1900")
		f.place(smallEntry)
	})
}

func TestTheVersion1SampleDoesNotLookForeignOnALiveVenue(t *testing.T) {
	directory := t.TempDir()
	require.NoError(t, os.CopyFS(directory, os.DirFS("testdata/store-v1")))
	synctest.Test(t, func(t *testing.T) {
		f, _ := newFileFixture(t, directory, noon.Add(20*time.Second), 2100)
		f.venue.live = true
		f.openGate()
		f.wait(protectionDeadline)
		f.Equal("a sample", f.gate.Status().Halts[0].Reason)
		f.NoError(f.gate.Resume(f.ctx, "a test"))
		f.wait(time.Minute)
		f.Equal([]bridle.Code{bridle.HaltedDailyLoss}, f.haltCodes())
		f.requirePosition("ETH", 1, "1@1950")
	})
}

func TestALiveGateWithoutALogKeepsOneBesideItsStore(t *testing.T) {
	s := scenario{modes: liveModeOnly, beforeOpen: func(f *fixture) {
		store, err := sqlstore.Open(f.ctx, filepath.Join(f.t.TempDir(), "store.db"))
		f.NoError(err)
		f.t.Cleanup(func() { _ = store.Close() })
		f.config.Store, f.config.Log = store, nil
	}}
	runScenario(t, s, func(f *fixture) {
		f.enter(buy("ETH", 1, 2000, 1900))
		for range 10_000 {
			_ = f.gate.Hold(f.ctx, "", "waiting")
		}
		f.restart(nil)
		f.log.Log = f.gate.Log()
		f.Len(f.logRecords(decisionlog.PlaceOrder), 1)
	})
}
