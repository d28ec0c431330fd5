package core

import (
	"time"

	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/risk/internal/audit"
	"github.com/bridle-go/bridle/risk/internal/halts"
)

// UnsentRecord is a hold, or a call that ended in Err before it became a [Request]. Starting it sets Entry.
type UnsentRecord struct {
	Tool, Reason string
	Request      decisionlog.Request
	Err          error

	Entry audit.Entry
}

func (t *UnsentRecord) start(m *Machine, now time.Time) {
	record := &decisionlog.Record{Tool: t.Tool, Strategy: m.name, Reason: t.Reason, Request: t.Request}
	if t.Err != nil {
		record.Context = audit.ContextOf(m.account)
		t.Entry = m.outbox.EntryFor(record, nil, t.Err, now)
		return
	}
	if symbol := m.account.Positions.Find(t.Request.Symbol); symbol != nil {
		record.Request.Symbol = symbol.Market.Symbol
	}
	record.Context = audit.ContextOf(m.account)
	t.Entry = m.outbox.UnsentEntry(record, now)
}

// HaltRecord is the record of the owner's kill or resume. Starting it sets Entry.
type HaltRecord struct {
	Note *halts.Note

	Entry audit.Entry
}

func (t *HaltRecord) start(m *Machine, now time.Time) {
	t.Entry = m.outbox.UrgentEntry(audit.HaltRecord(m.account, t.Note), now)
}

// HostRecord gives a host's own record an id and a time, where it has none.
type HostRecord struct{ Record *decisionlog.Record }

func (e HostRecord) apply(m *Machine, now time.Time) { m.outbox.Stamp(e.Record, now) }

// AppendResult is the log's answer to an entry. One that failed is queued for retry.
type AppendResult struct {
	Entry audit.Entry
	Err   error
}

func (e AppendResult) apply(m *Machine, now time.Time) { m.outbox.EndAppend(e.Entry, e.Err, now) }

// SuppressedRecords is the summary of what the log rate limit dropped. Starting it sets Entry if one is due.
type SuppressedRecords struct {
	IsClosing bool

	Entry audit.Entry
}

func (t *SuppressedRecords) start(m *Machine, now time.Time) {
	t.Entry = m.outbox.SummarizeSuppressed(t.IsClosing, now)
}

// OutboxFlush is one pass over what happened without a call. Starting it sets Since, which is zero if there is nothing to log.
type OutboxFlush struct {
	// Since is the time of the oldest item. With NeedsScan, the log may have some already, and must be read back that far.
	Since     time.Time
	NeedsScan bool

	batch audit.Batch
}

func (t *OutboxFlush) start(m *Machine, now time.Time) {
	t.batch = m.outbox.Collect(now)
	t.Since, t.NeedsScan = t.batch.Since, t.batch.NeedsScan
}

// OutboxRecord acknowledges the previous record of Flush, and sets Record to the next one that Logged lacks, or nil.
type OutboxRecord struct {
	Flush  *OutboxFlush
	Logged *audit.LoggedRecords

	Record *decisionlog.Record
}

func (t *OutboxRecord) start(m *Machine, now time.Time) {
	t.Record = m.outbox.NextRecord(&t.Flush.batch, t.Logged, now)
}

// OutboxFlushEnd ends an [OutboxFlush].
type OutboxFlushEnd struct{ Err error }

func (e OutboxFlushEnd) apply(m *Machine, now time.Time) { m.outbox.EndFlush(e.Err, now) }

// HasUnlogged reports whether the outbox may have something for the log.
func (v View) HasUnlogged() bool { return v.m.outbox.HasWork() }
