package sqlstore_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/bridle-go/bridle/internal/pgtest"
	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/risk/sqlstore"
)

var start = time.Date(2026, 1, 5, 10, 0, 0, 0, time.UTC)

// databases gives the location of a new store of each kind.
var databases = map[string]func(testing.TB) string{"sqlite": newFile, "postgres": pgtest.URL, "pgbouncer": pgtest.PooledURL}

func newFile(tb testing.TB) string { return filepath.Join(tb.TempDir(), "bridle.db") }

func runOnEachDatabase(t *testing.T, test func(t *testing.T, location string)) {
	t.Parallel()
	for name, location := range databases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, location(t))
		})
	}
}

func openStore(tb testing.TB, location string) *sqlstore.Store {
	tb.Helper()
	store, err := sqlstore.Open(tb.Context(), location)
	require.NoError(tb, err)
	tb.Cleanup(func() { assert.NoError(tb, store.Close()) })
	return store
}

func makeRow(key string, n int) risk.Row {
	return risk.Row{Key: key, Value: fmt.Appendf(nil, `{"n":%d}`, n)}
}

func commitRows(tb testing.TB, store risk.Store, seen int64, rows ...risk.Row) int64 {
	tb.Helper()
	version, err := store.Commit(tb.Context(), seen, rows, start)
	require.NoError(tb, err)
	require.Greater(tb, version, seen)
	return version
}

func loadRows(tb testing.TB, store risk.Store, after int64) ([]risk.Row, int64) {
	tb.Helper()
	rows, version, err := store.Load(tb.Context(), after)
	require.NoError(tb, err)
	return rows, version
}

func TestRowsOutliveTheStoreThatWroteThem(t *testing.T) {
	runOnEachDatabase(t, func(t *testing.T, location string) {
		store := openStore(t, location)
		rows, version := loadRows(t, store, 0)
		assert.Empty(t, rows)
		assert.Zero(t, version)

		written := []risk.Row{
			makeRow("halt", 1),
			{Key: "id/'); DROP TABLE bridle_journal; --", Value: []byte(`{"a": "é\u0000"}`), Expires: start.Add(time.Nanosecond)},
			makeRow("id/\x00\xff", 3),
			makeRow("", 4),
		}
		first := commitRows(t, store, 0, written[0])
		last := commitRows(t, store, first, written[1:]...)
		require.NoError(t, store.Close())

		store = openStore(t, location)
		for after, expected := range map[int64][]risk.Row{0: written, first: written[1:], last: nil} {
			rows, version = loadRows(t, store, after)
			assert.Equal(t, expected, rows)
			assert.Equal(t, last, version)
		}
	})
}

func TestOnlyTheCurrentVersionCommits(t *testing.T) {
	runOnEachDatabase(t, func(t *testing.T, location string) {
		store := openStore(t, location)
		version := commitRows(t, store, 0, makeRow("a", 1), makeRow("b", 2))
		for _, seen := range []int64{-1, 0, version - 1, version + 1} {
			for _, n := range []int{1, 2, 100} {
				_, err := store.Commit(t.Context(), seen, makeReservations(n), start)
				assert.Equal(t, risk.ErrConflict, err, "%d rows at version %d", n, seen)
			}
		}
		rows, _ := loadRows(t, store, 0)
		assert.Len(t, rows, 2)
	})
}

func TestACommitIsAtomic(t *testing.T) {
	runOnEachDatabase(t, func(t *testing.T, location string) {
		store := openStore(t, location)
		var version int64
		for _, n := range []int{2, 32, 33, 1000} {
			broken := makeReservations(n)
			broken[n-1].Value = nil
			_, err := store.Commit(t.Context(), version, broken, start)
			require.Error(t, err)
			require.NotErrorIs(t, err, risk.ErrConflict)

			before := version
			version = commitRows(t, store, version, makeReservations(n)...)
			rows, _ := loadRows(t, store, before)
			assert.Equal(t, makeReservations(n), rows)
		}
		_, err := store.Commit(t.Context(), version, nil, start)
		assert.ErrorContains(t, err, "at least one row")
	})
}

// incrementCounter adds one to a counter n times, as a gate makes a reservation: read, decide, commit.
func incrementCounter(ctx context.Context, location string, n int) error {
	store, err := sqlstore.Open(ctx, location)
	if err != nil {
		return err
	}
	var version int64
	for count := 0; n > 0; {
		rows, seen, err := store.Load(ctx, version)
		if err != nil {
			return err
		}
		version = seen
		for _, r := range rows {
			if r.Key == "count" {
				count, _ = strconv.Atoi(string(r.Value))
			}
		}
		// The padding makes the journal long enough to be pruned meanwhile.
		next := []risk.Row{{Key: "count", Value: []byte(strconv.Itoa(count + 1))}}
		for range 4 + n%2*32 {
			next = append(next, makeRow("padding", n))
		}
		switch _, err := store.Commit(ctx, version, next, start); {
		case err == nil:
			n--
		case !errors.Is(err, risk.ErrConflict):
			return err
		}
	}
	return store.Close()
}

func readCounter(t *testing.T, location string) (value string) {
	rows, _ := loadRows(t, openStore(t, location), 0)
	for _, r := range rows {
		if r.Key == "count" {
			value = string(r.Value)
		}
	}
	return value
}

func TestStoresOpenedAtOnceLoseNoUpdate(t *testing.T) {
	runOnEachDatabase(t, func(t *testing.T, location string) {
		var group errgroup.Group
		for range 6 {
			group.Go(func() error { return incrementCounter(t.Context(), location, 12) })
		}
		require.NoError(t, group.Wait())
		assert.Equal(t, "72", readCounter(t, location))
	})
}

func TestAStoreThatRolledBackIsAnError(t *testing.T) {
	runOnEachDatabase(t, func(t *testing.T, location string) {
		store := openStore(t, location)
		version := commitRows(t, store, 0, makeRow("a", 1), makeRow("halt", 2))
		execSQL(t, location, `DELETE FROM bridle_journal WHERE seq = 2`)
		_, _, err := store.Load(t.Context(), version)
		assert.ErrorContains(t, err, "behind version 2")
	})
}

func TestACancelledOrClosedStoreFails(t *testing.T) {
	runOnEachDatabase(t, func(t *testing.T, location string) {
		store := openStore(t, location)
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		_, err := store.Commit(ctx, 0, makeReservations(1), start)
		assert.ErrorIs(t, err, context.Canceled)
		version := commitRows(t, store, 0, makeRow("a", 1))

		require.NoError(t, store.Close())
		_, err = store.Commit(t.Context(), version, makeReservations(1), start)
		assert.ErrorContains(t, err, "closed")
		_, _, err = store.Load(t.Context(), 0)
		assert.ErrorContains(t, err, "closed")
	})
}

func TestOpenRefusesWhatIsNeitherPathNorURL(t *testing.T) {
	t.Chdir(t.TempDir())
	for location, expected := range map[string]string{
		"":                                       "is required",
		" ":                                      "is required",
		"~/bridle.db":                            "full path",
		".":                                      "not a file",
		":memory:":                               "plain file path",
		"file:bridle.db?mode=memory":             "plain file path",
		"mysql://bot:hunter2@127.0.0.1/db":       "plain file path",
		"Postgres://bot:hunter2@127.0.0.1/db":    "postgres://",
		" postgres://bot:hunter2@127.0.0.1/db":   "postgres://",
		"postgres:/bot:hunter2@127.0.0.1/db":     "postgres://",
		"host=127.0.0.1 password=hunter2 user=b": "postgres://",
	} {
		_, err := sqlstore.Open(t.Context(), location)
		require.ErrorContains(t, err, expected, location)
		assert.NotContains(t, err.Error(), "hunter2")
	}
	made, err := os.ReadDir(".")
	require.NoError(t, err)
	assert.Empty(t, made)
}
