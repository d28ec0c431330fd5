package paper

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/pricebatch"
	"github.com/bridle-go/bridle/paper/internal/matching"
)

type watcher struct {
	handle  func(bridle.Event)
	symbols map[string]bool
	stopped atomic.Bool
	// takesBatches is true if it gets consecutive prices as one [pricebatch.Batch].
	takesBatches bool
}

type delivery struct {
	to    *watcher
	event bridle.Event
}

// Watch implements [bridle.Venue]. It delivers the current marks and books
// before it returns, and the events of a call before that call returns.
func (c *Client) Watch(ctx context.Context, symbols []string, handle func(bridle.Event)) (stop func(), err error) {
	if handle == nil {
		return nil, errors.New("paper: Watch needs a handler")
	}
	markets, err := c.prepare(ctx, symbols...)
	if err != nil {
		return nil, err
	}
	w := &watcher{handle: handle, symbols: map[string]bool{}, takesBatches: c.info.Stepped && pricebatch.IsRequested(ctx, c)}
	for _, m := range markets {
		w.symbols[m.Symbol] = true
	}
	release := c.source.follow(ctx, c, markets)
	stop = sync.OnceFunc(func() {
		w.stopped.Store(true)
		c.mu.Lock()
		c.watchers = slices.DeleteFunc(slices.Clone(c.watchers), func(other *watcher) bool { return other == w })
		c.mu.Unlock()
		release()
	})
	err = c.updateAndFlush(func(e *matching.Engine) error {
		c.watchers = append(slices.Clip(c.watchers), w)
		c.queuePrices(w, e.Ledgers(), true)
		if !c.info.Stepped {
			c.queue = append(c.queue, delivery{w, bridle.AliveEvent{}})
		}
		return nil
	})
	if err != nil {
		stop()
		return nil, err
	}
	return stop, nil
}

// publish queues the account's events, and then its new prices. c.mu is held.
func (c *Client) publish() {
	c.engine.Publish(func(events []bridle.Event, extremes []bridle.MarkEvent, repriced []*matching.Ledger) {
		for _, event := range events {
			for _, w := range c.watchers {
				if event == nil {
					c.queueMark(w, &extremes[0])
				} else {
					c.queue = append(c.queue, delivery{w, event})
				}
			}
			if event == nil {
				extremes = extremes[1:]
			}
		}
		for _, w := range c.watchers {
			c.queuePrices(w, repriced, false)
		}
	})
}

// queuePrices queues the marks and then the books of ledgers: all that are known, or only the new ones.
func (c *Client) queuePrices(w *watcher, ledgers []*matching.Ledger, all bool) {
	for _, l := range ledgers {
		if mark := l.Mark(); (all || l.HasNewMark()) && !mark.Time.IsZero() && (!l.IsFlat() || w.symbols[mark.Symbol]) {
			c.queueMark(w, &mark)
		}
	}
	for _, l := range ledgers {
		if book := l.Book(); (all || l.HasNewBook()) && !book.Time.IsZero() && w.symbols[book.Symbol] {
			c.queueBook(w, &book)
		}
	}
}

func (c *Client) queueMark(w *watcher, mark *bridle.MarkEvent) {
	if !w.takesBatches {
		c.queue = append(c.queue, delivery{w, *mark})
		return
	}
	batch := c.lastBatch(w)
	if batch == nil || len(batch.Books) > 0 {
		batch = c.queueBatch(w)
	}
	batch.Marks = append(batch.Marks, *mark)
}

func (c *Client) queueBook(w *watcher, book *bridle.Book) {
	if !w.takesBatches {
		c.queue = append(c.queue, delivery{w, bridle.BookEvent{Book: *book}})
		return
	}
	batch := c.lastBatch(w)
	if batch == nil {
		batch = c.queueBatch(w)
	}
	batch.Books = append(batch.Books, *book)
}

// lastBatch returns the end of the queue if that is a batch for w, and otherwise nil.
func (c *Client) lastBatch(w *watcher) *pricebatch.Batch {
	if len(c.queue) == 0 || c.queue[len(c.queue)-1].to != w {
		return nil
	}
	batch, _ := c.queue[len(c.queue)-1].event.(*pricebatch.Batch)
	return batch
}

func (c *Client) queueBatch(w *watcher) *pricebatch.Batch {
	batch := pricebatch.New()
	c.queue = append(c.queue, delivery{w, batch})
	return batch
}

// flush returns once everything queued has been delivered, by this goroutine or another.
func (c *Client) flush() {
	c.delivering.Lock()
	defer c.delivering.Unlock()
	c.mu.Lock()
	batch := c.queue
	c.queue = c.spareQueue[:0]
	c.mu.Unlock()
	c.spareQueue = batch
	for _, d := range batch {
		if !d.to.stopped.Load() {
			d.to.handle(d.event)
		}
		if prices, isBatch := d.event.(*pricebatch.Batch); isBatch {
			prices.Release()
		}
	}
	clear(batch)
}

// emitTick ends a step. It holds no lock, since handlers may call the venue.
func (c *Client) emitTick() {
	c.mu.Lock()
	watchers := c.watchers
	c.mu.Unlock()
	for _, w := range watchers {
		if !w.stopped.Load() {
			w.handle(bridle.TickEvent{})
		}
	}
}
