package simulation

import (
	"maps"
	"slices"
	"strings"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
)

// logAudit compares the log's records with the venue's fills.
type logAudit struct {
	refs    map[bridle.Ref]bool
	ids     map[string]bool
	fillIDs map[string]bool
	// totalsByOrder is indexed by order ID. The orders of one close share one item.
	totalsByOrder map[int64]*fillTotals
	byFill        map[string]loggedFill
}

// fillTotals has sizes in units. warned is the size for which the caller got a log warning.
type fillTotals struct{ traded, logged, warned float64 }

type loggedFill struct {
	order int64
	size  float64
}

func newLogAudit() logAudit {
	return logAudit{map[bridle.Ref]bool{}, map[string]bool{}, map[string]bool{}, map[int64]*fillTotals{}, map[string]loggedFill{}}
}

func (r *logAudit) totalsFor(order int64) *fillTotals {
	if r.totalsByOrder[order] == nil {
		r.totalsByOrder[order] = &fillTotals{}
	}
	return r.totalsByOrder[order]
}

func (r *logAudit) recordFill(f *bridle.Fill) {
	r.totalsFor(f.OrderID).traded += toFloat(f.Size)
	r.byFill[f.ID] = loggedFill{f.OrderID, toFloat(f.Size)}
}

func (sim *simulator) checkRecord(p *process, r *decisionlog.Record, failed bool) {
	c, book := sim.currentCall(), &sim.logAudit
	var outcome decisionlog.Outcome
	if r.Outcome != nil {
		outcome = *r.Outcome
	}
	sim.tracef("gate %d logs %s (%s) %s #%d %s %v failed=%t", p.slot, r.Tool, r.Reason, outcome.Kind, outcome.OrderID, outcome.TotalSize, slices.Clone(r.Request.FillIDs), failed)
	_, retried := book.ids[strings.TrimSuffix(r.ID, "-late")]
	if !retried && (r.Reason == c.reason && !r.ByGate && r.Tool != decisionlog.Resolve || c.purpose == reconciliation && r.ByGate) {
		c.recordCount++
	}
	if r.Reason == "" || !failed && book.ids[r.ID] {
		sim.failPromise(9, "a %s record has no reason, or the id of another", r.Tool)
	}
	book.ids[r.ID] = !failed

	switch {
	case r.Tool == decisionlog.ExchangeFill && !failed:
		for _, id := range r.Request.FillIDs {
			f, found := book.byFill[id]
			if !found || book.fillIDs[id] {
				sim.failPromise(9, "fill %s is logged twice, or never happened", id)
			}
			book.fillIDs[id] = true
			book.totalsFor(f.order).logged += f.size
			sim.increment("exchange fills logged")
		}
	case r.Tool == decisionlog.ExchangeFill, r.Tool == decisionlog.Swap, outcome.OrderID == 0:
	case failed:
		sim.mergeFillTotals(c, r).warned += toFloat(outcome.TotalSize)
	default:
		sim.mergeFillTotals(c, r).logged += toFloat(outcome.TotalSize)
	}
}

// mergeFillTotals returns the totals for a decision's record. The record of a close covers all its orders.
func (sim *simulator) mergeFillTotals(c *call, r *decisionlog.Record) *fillTotals {
	t := sim.logAudit.totalsFor(r.Outcome.OrderID)
	if r.Tool != decisionlog.ClosePosition {
		return t
	}
	for _, ticket := range c.sent {
		s, err := sim.account.Lookup(ctx, ticket.Ref, sim.now)
		if other := sim.logAudit.totalsByOrder[s.ID]; err == nil && other != nil && other != t && ticket.ReduceOnly && s.Symbol == r.Request.Symbol {
			t.traded, t.logged, t.warned = t.traded+other.traded, t.logged+other.logged, t.warned+other.warned
			for id, same := range sim.logAudit.totalsByOrder {
				if same == other {
					sim.logAudit.totalsByOrder[id] = t
				}
			}
		}
	}
	return t
}

func (sim *simulator) checkFillsLogged() {
	for _, id := range slices.Sorted(maps.Keys(sim.logAudit.totalsByOrder)) {
		if t := sim.logAudit.totalsByOrder[id]; t.logged > t.traded+epsilon || t.logged+t.warned < t.traded-epsilon {
			sim.failPromise(9, "order #%d traded %.6g, but the log has %.6g", id, t.traded, t.logged)
		}
	}
}
