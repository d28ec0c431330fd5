package core

import (
	"fmt"
	"strings"
	"time"

	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/risk/internal/account"
	"github.com/bridle-go/bridle/risk/internal/audit"
	"github.com/bridle-go/bridle/risk/internal/config"
)

// SymbolResolution finds the markets of Names. Starting it sets Symbols to the venue's spellings, or Err.
type SymbolResolution struct {
	Names []string

	Symbols []string
	Err     error
	// AddsSymbols is true if one of them is not allowed yet.
	AddsSymbols bool
}

func (t *SymbolResolution) start(m *Machine, _ time.Time) {
	symbols, err := m.account.Positions.FindAll(t.Names)
	t.Symbols, t.Err, t.AddsSymbols = nil, err, false
	for _, symbol := range symbols {
		t.Symbols, t.AddsSymbols = append(t.Symbols, symbol.Name), t.AddsSymbols || !symbol.Allowed
	}
}

// LimitsChange replaces the limits with Limits, whose symbols have been resolved. Starting it sets Entry, unless nothing changes.
type LimitsChange struct {
	Limits *config.Limits
	Reason string
	// MissedEvents is true if the venue's stream was replaced.
	MissedEvents bool

	Entry audit.Entry
}

func (t *LimitsChange) start(m *Machine, now time.Time) {
	s := m.account
	changes := s.Limits.ChangesTo(t.Limits)
	if len(changes) == 0 {
		return
	}
	s.SetLimits(t.Limits, now)
	m.checker.ApplyLimits(now)
	m.replica.ApplyLimits()
	if t.MissedEvents && !m.venue.Lossless {
		s.RequestSnapshot(now)
	}
	m.effects.Reconcile, m.effects.Read, m.effects.Replicate = true, true, true
	t.Entry = m.outbox.UrgentEntry(&decisionlog.Record{Tool: decisionlog.SetLimits, Reason: t.Reason, Changes: changes, Context: audit.ContextOf(s)}, now)
	s.Emit(account.LimitsEvent, now, "", "%s: %s", formatChanges(changes), t.Reason)
}

func formatChanges(changes []decisionlog.Change) string {
	var parts []string
	for _, change := range changes {
		parts = append(parts, fmt.Sprintf("%s %q to %q", change.Name, change.Old, change.New))
	}
	return strings.Join(parts, ", ")
}
