//go:build unix

package crashtest

import (
	"bytes"
	"database/sql"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/hyperliquid/hyperliquidtest"
	"github.com/bridle-go/bridle/internal/pgtest"
	"github.com/bridle-go/bridle/risk"
)

func TestAFullDiskStopsEntriesAndLosesNothing(t *testing.T) {
	t.Parallel()
	a := newAccount(t, newSQLitePath(t))
	a.setup.MaxDailySpend = 250
	b := a.startBot()
	b.mustCall("Place", immediateEntry)

	b.mustCall("FillDisk", true)
	r := b.call("Place", immediateEntry.withID("twice"))
	assert.Equal(t, bridle.StoreUnavailable, r.Code)
	assert.Contains(t, r.Error, "the disk is full")
	a.cancelStops("ETH")
	a.waitUntil(protectionTimeout, a.checkStopCoverage)
	assert.Contains(t, b.mustCall("ClosePosition", "ETH").LogWarning, "the decision log could not be written")
	assert.Empty(t, a.Positions())
	assert.Contains(t, b.call("Kill", risk.Pause).Error, "not yet in the store")
	assert.Contains(t, b.call("Resume", nil).Error, "the disk is full")

	expired := spawnBot(t)
	expired.mustCall("FillDisk", true)
	assert.Contains(t, expired.call("Open", a.setup).Error, "the disk is full")

	b.mustCall("FillDisk", false)
	a.waitUntil(settleTimeout, a.checkFillsLoggedOnce)
	store := a.openStore()
	a.waitUntil(settleTimeout, func() error {
		stored, err := risk.Inspect(t.Context(), store)
		return errorUnless(len(stored.Halts) == 1, "the store has %+v, %v", stored, err)
	})
	assert.Len(t, a.readRecords(decisionlog.Filter{Code: bridle.StoreUnavailable}), 1)
	b.kill()

	b = a.startBot()
	assert.Equal(t, bridle.KillSwitchActive, b.call("Place", immediateEntry).Code)
	b.mustCall("Resume", nil)
	b.mustCall("Place", immediateEntry.withID("twice"))
	assert.Equal(t, bridle.DailySpendExceeded, b.call("Place", immediateEntry).Code)
	assert.Len(t, filterEntries(a.AllOrders()), 2)
}

// execSQL runs statements directly on the store's database.
func (a *account) execSQL(statements string) {
	a.t.Helper()
	if strings.HasPrefix(a.setup.Store, "postgres") {
		pgtest.Exec(a.t, a.setup.Store, statements)
		return
	}
	db, err := sql.Open("sqlite", a.setup.Store+"?_pragma=busy_timeout(30000)")
	require.NoError(a.t, err)
	defer db.Close()
	_, err = db.Exec(statements)
	require.NoError(a.t, err)
}

// commitRow writes a row, as a later release might.
func (a *account) commitRow(key, value string) {
	a.t.Helper()
	store := a.openStore()
	a.waitUntil(settleTimeout, func() error {
		_, version, err := store.Load(a.t.Context(), 0)
		if err == nil {
			_, err = store.Commit(a.t.Context(), version, []risk.Row{{Key: key, Value: []byte(value)}}, time.Now())
		}
		return err
	})
}

type corruption struct {
	apply         func(*account)
	expectedError string
}

// invalidRows are tested both on opening and at runtime.
var invalidRows = map[string]corruption{
	"a newer format":   {func(a *account) { a.commitRow("account", `{"format":3}`) }, "a newer one may have written it"},
	"a newer row":      {func(a *account) { a.commitRow("embargo", `{}`) }, "a newer one may have written it"},
	"unreadable halts": {func(a *account) { a.commitRow("halts", `{"halts":7}`) }, `row "halts" cannot be used`},
}

// createHaltedStore leaves a store with the kill switch on, and no gate.
func (a *account) createHaltedStore() {
	b := a.startBot()
	b.mustCall("Place", immediateEntry)
	b.mustCall("Kill", risk.Pause)
	b.mustCall("Close", nil)
	b.kill()
}

// assertOpenFails tries twice, since the first try must not have started the store afresh.
func (a *account) assertOpenFails(expectedError string) {
	a.t.Helper()
	before, b := a.exchange.Count(hyperliquidtest.AnyAction), spawnBot(a.t)
	for range 2 {
		assert.Contains(a.t, b.call("Open", a.setup).Error, expectedError)
	}
	assert.Equal(a.t, before, a.exchange.Count(hyperliquidtest.AnyAction))
}

func TestAGateDoesNotOpenOnACorruptStore(t *testing.T) {
	t.Parallel()
	for _, cases := range []map[string]corruption{invalidRows, {
		"a newer schema": {func(a *account) { a.execSQL(`UPDATE bridle_store SET schema_version = 2`) }, "a newer release of Bridle wrote the store"},
		"a changed row":  {func(a *account) { a.execSQL(`UPDATE bridle_journal SET value = key WHERE seq = 1`) }, "the store is corrupt"},
		"a lost table":   {func(a *account) { a.execSQL(`DROP TABLE bridle_journal`) }, "the store is corrupt"},
	}} {
		for name, d := range cases {
			t.Run(name, func(t *testing.T) {
				runOnBothStores(t, func(_ *testing.T, a *account) {
					a.createHaltedStore()
					d.apply(a)
					a.assertOpenFails(d.expectedError)
				})
			})
		}
	}
}

func TestAGateDoesNotOpenOnACorruptFile(t *testing.T) {
	t.Parallel()
	a := newAccount(t, newSQLitePath(t))
	a.createHaltedStore()
	validContents, err := os.ReadFile(a.setup.Store)
	require.NoError(t, err)
	for expectedError, file := range map[string][]byte{
		"the file is empty":           nil,
		"the store is corrupt":        validContents[:len(validContents)/2],
		"does not match its checksum": bytes.ReplaceAll(validContents, []byte("KILL_SWITCH_ACTIVE"), []byte("KILL_SWITCH_ACTIVF")),
	} {
		require.NoError(t, os.WriteFile(a.setup.Store, file, 0o600))
		a.assertOpenFails(expectedError)
	}
	require.NoError(t, os.WriteFile(a.setup.Store, validContents, 0o600))
	assert.Equal(t, bridle.KillSwitchActive, a.startBot().call("Place", restingEntry).Code, "once the file is restored")
}

func TestAStoreCorruptedAtRuntimeAllowsOnlyExits(t *testing.T) {
	t.Parallel()
	for _, cases := range []map[string]corruption{invalidRows, {
		"emptied":      {func(a *account) { a.execSQL(`DELETE FROM bridle_journal`) }, "emptied or restored from a backup"},
		"a lost table": {func(a *account) { a.execSQL(`DROP TABLE bridle_journal`) }, "bridle_journal"},
	}} {
		for name, d := range cases {
			t.Run(name, func(t *testing.T) {
				runOnBothStores(t, func(t *testing.T, a *account) {
					b := a.startBot()
					b.mustCall("Place", immediateEntry)
					d.apply(a)
					r := b.call("Place", immediateEntry)
					assert.Equal(t, bridle.StoreUnavailable, r.Code)
					assert.Contains(t, r.Error, d.expectedError)
					b.mustCall("ClosePosition", "ETH")
					a.waitUntil(settleTimeout, a.checkFlat)
					assert.Len(t, filterEntries(a.AllOrders()), 1)
				})
			})
		}
	}
}

func TestAGateWithANewStoreProtectsExistingPositions(t *testing.T) {
	t.Parallel()
	a := newAccount(t, newSQLitePath(t))
	b := a.startBot()
	b.mustCall("PlaceBatch", slices.Repeat([]Order{immediateEntry}, 20))
	b.mustCall("SetStop", Order{Symbol: "ETH", Stop: 1900})
	a.waitUntil(settleTimeout, func() error { return errorUnless(len(a.armedStops("ETH")) == 1, "the old stops are still there") })
	b.kill()
	a.exchange.Advance(leaseDuration)

	a.setup.Store = newSQLitePath(t)
	b = a.startBot()
	a.cancelStops("ETH")
	a.waitUntil(protectionTimeout, a.checkStopCoverage)
	assert.Equal(t, "1900", a.armedStops("ETH")[0].Trigger.String())
	b.mustCall("Close", nil)
	assert.NoError(t, a.checkFillsLoggedOnce())

	// Were each old entry kept apart, opening would take time and memory by the square of their number.
	rows, _, err := a.openStore().Load(t.Context(), 0)
	require.NoError(t, err)
	i := slices.IndexFunc(rows, func(r risk.Row) bool { return r.Key == "ledger" })
	require.GreaterOrEqual(t, i, 0)
	assert.NotContains(t, string(rows[i].Value), `"entry":"0x`)
}
