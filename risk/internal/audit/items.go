package audit

import (
	"slices"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/risk/internal/account"
	"github.com/bridle-go/bridle/risk/internal/halts"
	"github.com/bridle-go/bridle/risk/internal/orders"
	"github.com/bridle-go/bridle/risk/internal/pnl"
)

func (b *Outbox) postponedItem(entry Entry) outboxItem {
	return outboxItem{
		build: func(logged *LoggedRecords) *decisionlog.Record {
			if logged.ids[entry.Record.ID] {
				return nil
			}
			if order := entry.Order; order != nil && reportsFills(entry.Record) && (order.Intent.Logged || logged.byOrder[order.ID] != nil) {
				entry.Record.Outcome.TotalSize = decimal.Decimal{} // another gate has logged its fills meanwhile
			}
			late := *entry.Record
			late.ID += lateSuffix
			return &late
		},
		done: func() {
			b.postponed = b.postponed[1:]
			b.markLogged(entry.Order, entry.Record)
		},
	}
}

func (b *Outbox) outcomeItem(order *orders.Order) outboxItem {
	var record *decisionlog.Record
	return outboxItem{
		build: func(logged *LoggedRecords) *decisionlog.Record {
			record = logged.byOrder[order.ID]
			// An earlier order that was not placed may have had the same ClientID.
			if named := logged.byClient[clientKey{b.account.StrategyName(order.Slot()), order.Intent.ClientID}]; order.ID == 0 && named != nil && named.Time.UnixMilli() >= order.Intent.Sent.UnixMilli() {
				record = named
			}
			if record != nil {
				return nil
			}
			record = resolveRecord(b.account, order)
			if order.Intent.Logged {
				return nil
			}
			return record
		},
		done: func() { b.markLogged(order, record) },
	}
}

func (b *Outbox) fillItem(fills []account.CausedFill) outboxItem {
	return outboxItem{
		build: func(logged *LoggedRecords) *decisionlog.Record {
			if r := logged.byOrder[fills[0].OrderID]; r != nil && reportsFills(r) {
				return nil
			}
			return fillRecord(b.account, slices.DeleteFunc(slices.Clone(fills), func(f account.CausedFill) bool { return logged.fills[f.ID] }))
		},
		done: func() { b.account.History.Remove(fills) },
	}
}

func (b *Outbox) haltItem(note halts.Note) outboxItem {
	return outboxItem{
		build: func(logged *LoggedRecords) *decisionlog.Record {
			if logged.ids[note.ID] {
				return nil
			}
			return HaltRecord(b.account, &note)
		},
		done: func() { b.account.Halts.MarkLogged(note.ID) },
	}
}

func (b *Outbox) dayItem(day pnl.DayEnd) outboxItem {
	return outboxItem{
		build: func(logged *LoggedRecords) *decisionlog.Record {
			if logged.days[day.Date()] {
				return nil
			}
			return dayRecord(&day)
		},
		done: func() {
			b.account.PnL.Ledger.DropEnded(func(other pnl.DayEnd) bool { return other.Day.Equal(day.Day) })
		},
	}
}
