//go:build unix

package benchmarks_test

import (
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// cpuTimer sums the process's user and system time, garbage collection included.
type cpuTimer struct {
	b     *testing.B
	total time.Duration
}

func (t *cpuTimer) read() time.Duration {
	var usage syscall.Rusage
	require.NoError(t.b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func (t *cpuTimer) measure(work func()) {
	start := t.read()
	work()
	t.total += t.read() - start
}

// report gives the time for each unit, of which every iteration has unitCount.
func (t *cpuTimer) report(unitCount int, unit string) {
	t.b.ReportMetric(float64(t.total)/float64(t.b.N*unitCount), "cpu-ns/"+unit)
}
