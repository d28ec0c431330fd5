package sqlstore_test

import (
	"context"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/bridle-go/bridle/internal/property"
	"github.com/bridle-go/bridle/risk"
)

func TestPruningKeepsExactlyWhatIsLive(t *testing.T) {
	runOnEachDatabase(t, func(t *testing.T, location string) {
		ctx, store := t.Context(), openStore(t, location)
		// Each run goes on from where the last left the store.
		var version int64
		now, expected := start, map[string]risk.Row{}
		property.Check(t, func(t *rapid.T) {
			rows := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) risk.Row {
				r := makeRow(rapid.StringMatching(`[a-f]`).Draw(t, "key"), rapid.Int().Draw(t, "value"))
				if life := rapid.IntRange(0, 4).Draw(t, "life"); life > 0 {
					r.Expires = now.Add(time.Duration(life) * time.Second)
				}
				return r
			}), 1, 6).Draw(t, "rows")
			wait := time.Duration(rapid.IntRange(0, 5).Draw(t, "wait")) * time.Second

			seen := version
			var err error
			version, err = store.Commit(ctx, seen, rows, now)
			require.NoError(t, err)
			for _, r := range rows {
				expected[r.Key] = r
			}
			now = now.Add(wait)
			require.NoError(t, store.Prune(ctx, now))

			kept, at, err := store.Load(ctx, 0)
			require.NoError(t, err)
			require.Equal(t, version, at)
			var live []risk.Row
			for key, r := range expected {
				if r.Expires.IsZero() || !r.Expires.Before(now) || key == rows[len(rows)-1].Key {
					live = append(live, r)
				}
			}
			require.ElementsMatch(t, live, kept)

			for _, stale := range []int64{0, seen, version - 1} {
				_, err = store.Commit(ctx, stale, rows, now)
				require.ErrorIs(t, err, risk.ErrConflict, "version %d of %d", stale, version)
			}
		})
	})
}

func TestAnInterruptedPruneRestoresNoObsoleteRow(t *testing.T) {
	t.Parallel()
	store := openStore(t, newFile(t))
	rows := make([]risk.Row, 300)
	for i := range rows {
		rows[i] = makeRow("hold", i)
	}
	rows[299].Expires = start
	commitRows(t, store, 0, append(rows, makeRow("lease", 0))...)
	execSQL(t, store.Path(), `CREATE TRIGGER fail BEFORE DELETE ON bridle_journal WHEN old.seq = 1 BEGIN SELECT raise(ABORT, 'cut short'); END`)
	require.ErrorContains(t, store.Prune(t.Context(), start.Add(time.Hour)), "cut short")

	latest := map[string]risk.Row{}
	kept, _ := loadRows(t, store, 0)
	for _, r := range kept {
		latest[r.Key] = r
	}
	assert.Equal(t, rows[299], latest["hold"])
}

func TestSizeStaysFlat(t *testing.T) {
	runOnEachDatabase(t, func(t *testing.T, location string) {
		// A reservation a minute, each rewritten once and kept for a day.
		const live = 24 * 60
		store := openStore(t, location)
		var version int64
		for hour := 0; hour < 6*24; hour++ {
			now := start.Add(time.Duration(hour) * time.Hour)
			var rows []risk.Row
			for i := range 120 {
				rows = append(rows, makeReservation(hour*60+i/2, now))
			}
			var err error
			version, err = store.Commit(t.Context(), version, rows, now)
			require.NoError(t, err)
		}
		require.Eventually(t, func() bool {
			rows, _, err := store.Load(context.Background(), 0)
			return err == nil && len(rows) < 3*live
		}, 30*time.Second, 20*time.Millisecond, "%d rows were written", version)
	})
}

func TestTheFileReusesPrunedSpace(t *testing.T) {
	t.Parallel()
	path := newFile(t)
	var version int64
	sizes := make([]int64, 6)
	for day := range sizes {
		store, now := openStore(t, path), start.Add(time.Duration(day)*25*time.Hour)
		rows := make([]risk.Row, 300)
		for i := range rows {
			rows[i] = makeReservation(day*len(rows)+i, now)
		}
		version = commitRows(t, store, version, rows...)
		require.NoError(t, store.Prune(t.Context(), now))
		require.NoError(t, store.Close())
		file, err := os.Stat(path)
		require.NoError(t, err)
		sizes[day] = file.Size()
	}
	assert.Less(t, sizes[5], sizes[1]*11/10, fmt.Sprint(sizes))
}
