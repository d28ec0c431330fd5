package paper

import (
	"cmp"
	"fmt"
	"iter"
	"time"
)

// cursor reads a recording a batch ahead.
type cursor struct {
	name  string
	pull  func() ([]item, error, bool)
	stop  func()
	batch []item
	next  int
	err   error // the error that follows the batch
	// quote is that of lastSymbol, cached to avoid a lookup for each item.
	quote      *quote
	lastSymbol string
}

func newCursor(recording Recording) *cursor {
	const batchSize = 256
	c := &cursor{name: recording.name}
	c.pull, c.stop = iter.Pull2(func(yield func([]item, error) bool) {
		batch := make([]item, 0, batchSize)
		var (
			last    time.Time
			invalid error
			stopped bool
		)
		err := recording.read(func(it *item) bool {
			if err := it.check(last); err != nil {
				invalid = c.wrapError(it, err)
				return false
			}
			last = it.at
			batch = append(batch, *it)
			if len(batch) == batchSize {
				stopped, batch = !yield(batch, nil), batch[:0]
			}
			return !stopped
		})
		if !stopped {
			yield(batch, cmp.Or(invalid, withPrefix(err)))
		}
	})
	return c
}

// peek returns the next item, or nil at the end.
func (c *cursor) peek() (*item, error) {
	if c.next == len(c.batch) && c.err == nil {
		c.batch, c.err, _ = c.pull()
		c.next = 0
	}
	if c.next == len(c.batch) {
		return nil, c.err
	}
	return &c.batch[c.next], nil
}

func (c *cursor) wrapError(it *item, err error) error {
	if it.line > 0 {
		return fmt.Errorf("paper: %s: line %d: %w", c.name, it.line, err)
	}
	return fmt.Errorf("paper: %s: %.40q at %s: %w", c.name, it.symbol, it.at.Format(time.RFC3339Nano), err)
}
