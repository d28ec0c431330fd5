package agent

import (
	"context"
	"errors"
	"fmt"

	"github.com/bridle-go/bridle/decisionlog"
)

// The records of calls that add no risk share logBurstBytes at once, and then
// logBytesPerSecond. Each counts as recordOverhead plus its text.
const (
	logBurstBytes     = 16 << 20
	logBytesPerSecond = 16 << 10
	recordOverhead    = 256
)

var errLogRateLimited = errors.New("tool calls exceed the log rate limit of 16 KiB a second, so this one is only counted")

// recordWithinLimit appends record unless the log rate limit is exceeded. The next
// record that fits is preceded by one with the number of those that did not.
func (r *Registry) recordWithinLimit(ctx context.Context, record *decisionlog.Record) error {
	size := recordOverhead + len(record.Reason) + len(record.Error)
	if record.Call != nil {
		size += len(record.Call.Args) + len(record.Call.Result)
	}
	if !r.logBudget.AllowN(r.gate.Now(), size) {
		r.suppressedCount.Add(1)
		return errLogRateLimited
	}
	var summaryErr error
	if count := r.suppressedCount.Swap(0); count > 0 {
		reason := fmt.Sprintf("%d tool calls exceeded the log rate limit, and were not logged.", count)
		summaryErr = r.record(ctx, &decisionlog.Record{Tool: decisionlog.Hold, ByGate: true, Reason: reason})
	}
	return errors.Join(summaryErr, r.record(ctx, record))
}
