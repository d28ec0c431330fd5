package decisionlog

import (
	"context"
	"errors"
	"iter"
	"slices"
)

// Recent returns the latest n records, newest first, leaving out [TradeClosed] and an agent's
// [ToolCall] and [UntrustedText] records. It reads no further back than it must.
func Recent(ctx context.Context, log Log, n int) ([]Record, error) {
	records := make([]Record, 0, min(max(n, 0), 64))
	if n <= 0 {
		return records, nil
	}
	for r, err := range log.Records(ctx, Filter{Decisions: true, NewestFirst: true}) {
		if err != nil {
			return nil, err
		}
		if r.Tool == TradeClosed {
			continue
		}
		if records = append(records, r); len(records) == n {
			break
		}
	}
	return records, nil
}

// Tee returns a log that appends to all of its logs and reads from primary.
// One that fails does not keep a record from the others. The caller closes them.
func Tee(primary Log, others ...Log) Log { return tee(slices.Concat([]Log{primary}, others)) }

type tee []Log

// Paths returns the files that a log writes to, for a sandbox to keep an agent from.
func Paths(log Log) (paths []string) {
	switch l := log.(type) {
	case tee:
		for _, part := range l {
			paths = append(paths, Paths(part)...)
		}
	case interface{ Path() string }:
		if l.Path() != "" {
			paths = append(paths, l.Path())
		}
	}
	return paths
}

func (t tee) Append(ctx context.Context, r *Record) error {
	if r != nil {
		r = r.Stamped()
	}
	var err error
	for _, log := range t {
		err = errors.Join(err, log.Append(ctx, r))
	}
	return err
}

func (t tee) Records(ctx context.Context, f Filter) iter.Seq2[Record, error] {
	return t[0].Records(ctx, f)
}
