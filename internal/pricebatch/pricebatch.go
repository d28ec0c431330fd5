// Package pricebatch lets a paper account give a gate all the prices of a step in one event,
// without allocating. Every other watcher gets a [bridle.MarkEvent] or a [bridle.BookEvent] for each.
package pricebatch

import (
	"context"
	"sync"

	"github.com/bridle-go/bridle"
)

// Batch is a [bridle.Event] that stands for the events of its Marks and then of its Books. It is valid until the handler returns.
type Batch struct {
	bridle.Event // always nil: it only makes this type an event
	Marks        []bridle.MarkEvent
	Books        []bridle.Book
}

var pool = sync.Pool{New: func() any { return new(Batch) }}

// New returns an empty batch.
func New() *Batch {
	batch, _ := pool.Get().(*Batch)
	return batch
}

// Release empties b for reuse.
func (b *Batch) Release() {
	b.Marks, b.Books = b.Marks[:0], b.Books[:0]
	pool.Put(b)
}

type requestKey struct{}

// Request returns a context with which Watch asks venue for batches. A venue that it
// wraps does not send them, since the wrapper may be inspecting the events.
func Request(ctx context.Context, venue bridle.Venue) context.Context {
	return context.WithValue(ctx, requestKey{}, venue)
}

// IsRequested reports whether ctx asks venue, which must be a pointer, for batches.
func IsRequested(ctx context.Context, venue bridle.Venue) bool {
	return ctx.Value(requestKey{}) == venue
}
