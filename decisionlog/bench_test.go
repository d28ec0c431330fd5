package decisionlog_test

import (
	"os"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle/decisionlog"
)

func makeOrderRecords(n int) (records []*decisionlog.Record) {
	for i := range n {
		records = append(records, makeOrderRecord(i))
	}
	return records
}

func buildLog(b *testing.B, n int) (log *decisionlog.File, size int64) {
	path, records := tempPath(b), makeOrderRecords(1000)
	log = openLog(b, path)
	for i := range n {
		require.NoError(b, log.Append(b.Context(), records[i%len(records)]))
	}
	info, err := os.Stat(path)
	require.NoError(b, err)
	return log, info.Size()
}

func BenchmarkAppend(b *testing.B) {
	for name, path := range map[string]string{"file": tempPath(b), "discard": os.DevNull} {
		b.Run(name, func(b *testing.B) {
			log, records, ctx := openLog(b, path), makeOrderRecords(1000), b.Context()
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				if err := log.Append(ctx, records[i%len(records)]); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func BenchmarkRecentDecisions(b *testing.B) {
	run := func(records int) func(*testing.B) {
		return func(b *testing.B) {
			log, _ := buildLog(b, records)
			for b.Loop() {
				if recent, err := decisionlog.Recent(b.Context(), log, 20); len(recent) != 20 {
					b.Fatal(len(recent), err)
				}
			}
		}
	}
	b.Run("bridle", run(1_000_000))
	b.Run("baseline", run(1000))
}

// BenchmarkFilter reads a log of 10 MB, or of 1 GB if BRIDLE_BENCH_LARGE is set.
func BenchmarkFilter(b *testing.B) {
	records := 20_000
	if os.Getenv("BRIDLE_BENCH_LARGE") != "" {
		records *= 100
	}
	log, size := buildLog(b, records)
	for name, f := range map[string]decisionlog.Filter{
		"all": {}, "refused": {Refused: true}, "code": {Code: "POSITION_TOO_LARGE"}, "time": {Since: makeOrderRecord(990).Time},
	} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(size)
			for b.Loop() {
				for _, err := range log.Records(b.Context(), f) {
					if err != nil {
						b.Fatal(err)
					}
				}
			}
			var memory runtime.MemStats
			runtime.ReadMemStats(&memory)
			b.ReportMetric(float64(memory.HeapSys)/1e6, "peak-heap-MB")
		})
	}
}
