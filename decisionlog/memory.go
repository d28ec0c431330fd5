package decisionlog

import (
	"bytes"
	"context"
	"iter"
	"sync"
)

// Memory is a [Log] that ends with the process. It returns exactly what a
// [File] would. It is safe for concurrent use, and the zero Memory keeps all records.
type Memory struct {
	capacity int

	mu          sync.Mutex
	appendCount int64
	// These are only appended to and resliced, so a reader needs no copy.
	decisions, agentActivity []entry
}

type entry struct {
	sequence int64
	line     []byte
}

var _ Log = (*Memory)(nil)

// NewMemory returns a log that keeps the latest keep records, or all if keep is
// zero. [ToolCall] and [UntrustedText] records have a separate quota of that
// size, so that an agent's reads cannot evict its decisions.
func NewMemory(keep int) *Memory { return &Memory{capacity: keep} }

// Append adds a record, and drops the oldest if the log is full.
func (l *Memory) Append(_ context.Context, r *Record) error {
	return withLine(r, func(line []byte) error {
		line = bytes.Clone(line[1 : len(line)-1])
		list := &l.decisions
		if isAgentActivity(r.Tool) {
			list = &l.agentActivity
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		l.appendCount++
		*list = append(*list, entry{l.appendCount, line})
		if l.capacity > 0 && len(*list) > l.capacity {
			*list = (*list)[1:]
		}
		return nil
	})
}

// Records reads the log as it stands when the loop starts.
func (l *Memory) Records(ctx context.Context, f Filter) iter.Seq2[Record, error] {
	return filterLines(ctx, func(yield func([]byte, error) bool) {
		l.mu.Lock()
		a, b := l.decisions, l.agentActivity
		l.mu.Unlock()
		for len(a)+len(b) > 0 {
			var next entry
			if f.NewestFirst {
				if len(a) == 0 || len(b) > 0 && b[len(b)-1].sequence > a[len(a)-1].sequence {
					a, b = b, a
				}
				next, a = a[len(a)-1], a[:len(a)-1]
			} else {
				if len(a) == 0 || len(b) > 0 && b[0].sequence < a[0].sequence {
					a, b = b, a
				}
				next, a = a[0], a[1:]
			}
			if !yield(next.line, nil) {
				return
			}
		}
	}, f)
}
