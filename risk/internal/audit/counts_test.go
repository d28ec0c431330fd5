package audit

import (
	"testing"

	"github.com/bridle-go/bridle/decisionlog"
)

func BenchmarkMetricsCountDecision(b *testing.B) {
	var counts DecisionCounts
	record := &decisionlog.Record{Tool: decisionlog.PlaceOrder, Risk: allowed, Outcome: &decisionlog.Outcome{Kind: decisionlog.Filled}}
	for b.Loop() {
		counts.add(record)
	}
}
