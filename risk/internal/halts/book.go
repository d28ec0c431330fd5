package halts

import (
	"slices"
	"time"
)

// Book has the halts that bind this gate: the stored ones, and its own that
// the store has yet to take.
type Book struct {
	Stored  Row
	Pending []Note
	// LoggedIDs has the ids of stored notes that are in the log.
	LoggedIDs []string
	// FlattenSince is the Since of the kill switch if that flattens, and FlattenSequence is when this gate learned of it.
	FlattenSince    time.Time
	FlattenSequence int64
}

// Merged returns the row as this gate would store it.
func (b *Book) Merged() Row {
	row := b.Stored
	if len(b.LoggedIDs) > 0 {
		row.Notes = slices.DeleteFunc(slices.Clone(row.Notes), func(n Note) bool { return slices.Contains(b.LoggedIDs, n.ID) })
	}
	for _, n := range b.Pending {
		row = row.With(n)
	}
	return row
}

// HasPending reports whether a crash would lose a change.
func (b *Book) HasPending() bool { return len(b.Pending) > 0 }

// Add applies note at once. If a store is shared, it stays pending until that has it.
func (b *Book) Add(note Note, shared bool) {
	if shared {
		b.Pending = append(b.Pending, note)
	} else {
		b.Stored, b.LoggedIDs = b.Merged().With(note), nil
	}
}

// SetStored takes in the store's row, which includes the first takenCount pending notes.
func (b *Book) SetStored(row *Row, takenCount int) {
	isStored := func(id string) bool {
		return slices.ContainsFunc(row.Notes, func(n Note) bool { return n.ID == id })
	}
	// A commit that was reported as failed may have stored some of the others.
	b.Stored, b.Pending = *row, slices.DeleteFunc(b.Pending[takenCount:], func(n Note) bool { return isStored(n.ID) })
	b.LoggedIDs = slices.DeleteFunc(b.LoggedIDs, func(id string) bool { return !isStored(id) })
}

// KeepThroughRollback makes the stored halts pending again, so that a store that lost them cannot lift them.
func (b *Book) KeepThroughRollback(now time.Time) {
	b.Pending = slices.Insert(b.Pending, 0, Note{Halt: Halt{Since: now}, restored: new(b.Stored)})
}

// MarkLogged notes that the log has the stored note with id.
func (b *Book) MarkLogged(id string) { b.LoggedIDs = append(b.LoggedIDs, id) }

// SetFlatten records when the kill switch was set to flatten, and the sequence at which this gate saw that.
func (b *Book) SetFlatten(since time.Time, sequence int64) {
	b.FlattenSince, b.FlattenSequence = since, sequence
}
