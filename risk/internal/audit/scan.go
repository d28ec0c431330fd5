package audit

import (
	"context"
	"strings"
	"time"

	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/risk/internal/account"
)

// LoggedRecords is what the end of the log has.
type LoggedRecords struct {
	ids, fills, days map[string]bool
	// byClient and byOrder have the records that tell an outcome.
	byClient map[clientKey]*decisionlog.Record
	byOrder  map[int64]*decisionlog.Record
	// hasExchangeFill has the orders with an exchange fill's record.
	hasExchangeFill map[int64]bool
}

// Scan reads the log back to since, so that what a crashed gate wrote is not written again.
func Scan(ctx context.Context, log decisionlog.Log, since time.Time) (*LoggedRecords, error) {
	w := &LoggedRecords{map[string]bool{}, map[string]bool{}, map[string]bool{}, map[clientKey]*decisionlog.Record{}, map[int64]*decisionlog.Record{}, map[int64]bool{}}
	for r, err := range log.Records(ctx, decisionlog.Filter{Decisions: true, NewestFirst: true}) {
		if err != nil {
			return nil, err
		}
		if r.Time.Before(since.Add(-account.SnapshotOverlap)) {
			if strings.HasSuffix(r.ID, lateSuffix) {
				continue
			}
			break
		}
		w.ids[strings.TrimSuffix(r.ID, lateSuffix)] = true
		for _, id := range r.Request.FillIDs {
			w.fills[id], w.hasExchangeFill[r.Request.OrderID] = true, true
		}
		if r.Tool == decisionlog.DayEnd {
			w.days[r.Request.Date] = true
		}
		if r.Outcome != nil && r.Tool != decisionlog.ExchangeFill && r.Tool != decisionlog.CancelOrder {
			outcome := &decisionlog.Record{Time: r.Time, Tool: r.Tool, Outcome: r.Outcome}
			if key := (clientKey{r.Strategy, r.Request.ClientID}); key.id != "" && w.byClient[key] == nil {
				w.byClient[key] = outcome
			}
			if w.byOrder[r.Outcome.OrderID] == nil || reportsFills(outcome) {
				w.byOrder[r.Outcome.OrderID] = outcome
			}
		}
	}
	delete(w.byOrder, 0)
	return w, nil
}

type clientKey struct{ strategy, id string }
