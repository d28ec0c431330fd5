package sqlstore_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle/risk"
)

// makeReservation returns a row of the size and shape that a gate writes for an entry.
func makeReservation(i int, now time.Time) risk.Row {
	return risk.Row{
		Key: fmt.Sprintf("order/%032x", i),
		Value: fmt.Appendf(nil, `{"ref":"0x%032x","gate":"5f0c1d2e3a4b","symbol":"ETH","side":"buy","size":"0.%04d","price":"%d.5",`+
			`"stop":"%d","tif":"Gtc","sent":"2026-01-05T10:00:00.123456789Z","expires":"2026-01-05T10:00:10.123456789Z",`+
			`"reason":"breakout retest above the range of the last four hours, on rising volume"}`, i, 1+i%9999, 2000+i%97, 1900+i%89),
		Expires: now.Add(24 * time.Hour),
	}
}

// BenchmarkDurableHold has one reservation every 10 seconds of the venue's clock, so
// that rows expire and pruning is part of the cost. The baseline appends the
// same bytes to a file and syncs it.
func BenchmarkDurableHold(b *testing.B) {
	b.Run("bridle", func(b *testing.B) {
		benchmarkCommit(b, newFile(b))
	})
	b.Run("baseline", func(b *testing.B) {
		f, err := os.Create(filepath.Join(b.TempDir(), "holds"))
		require.NoError(b, err)
		defer f.Close()
		for i := 0; b.Loop(); i++ {
			if _, err := f.Write(makeReservation(i, start).Value); err != nil {
				b.Fatal(err)
			}
			if err := f.Sync(); err != nil {
				b.Fatal(err)
			}
		}
	})
}

func benchmarkCommit(b *testing.B, location string) {
	store := openStore(b, location)
	var version int64
	var err error
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		now := start.Add(time.Duration(i) * 10 * time.Second)
		if version, err = store.Commit(b.Context(), version, []risk.Row{makeReservation(i, now)}, now); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkCommit(b *testing.B) {
	for name, location := range databases {
		b.Run(name, func(b *testing.B) { benchmarkCommit(b, location(b)) })
	}
}

// BenchmarkPoll is the read that finds nothing new, which a gate makes all day.
func BenchmarkPoll(b *testing.B) {
	for name, location := range databases {
		b.Run(name, func(b *testing.B) {
			store := openStore(b, location(b))
			version := commitRows(b, store, 0, makeReservations(10_000)...)
			for b.Loop() {
				if _, _, err := store.Load(b.Context(), version); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func BenchmarkOpenAndLoad(b *testing.B) {
	for name, location := range databases {
		for _, n := range []int{1_000, 10_000, 100_000} {
			b.Run(fmt.Sprintf("%s/%d", name, n), func(b *testing.B) {
				location := location(b)
				store, rows := openStore(b, location), makeReservations(n)
				for version := int64(0); version < int64(n); {
					version = commitRows(b, store, version, rows[version:version+1000]...)
				}
				for b.Loop() {
					store := openStore(b, location)
					rows, _ := loadRows(b, store, 0)
					require.Len(b, rows, n)
					require.NoError(b, store.Close())
				}
			})
		}
	}
}

func makeReservations(n int) []risk.Row {
	rows := make([]risk.Row, n)
	for i := range rows {
		rows[i] = makeReservation(i, start)
	}
	return rows
}
