package decisionlog

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"sync"
)

// File is a [Log] in a JSON Lines file. It is safe for concurrent use, and several
// processes on one machine can share the file. Make one with [Open] or
// [OpenReadOnly].
//
// A File follows its path: once the file is deleted or rotated, records are
// appended to and read from a new file at that path.
type File struct {
	path     string
	readOnly bool
	// stream is set if path is a pipe or a device, where a write can block.
	stream *streamWriter

	mu     sync.Mutex
	writer *lineWriter
	closed bool
}

var _ Log = (*File)(nil)

// Open opens a log for appending and reading. It creates the file and its
// directories if need be, accessible to the owner only.
func Open(path string) (*File, error) { return openFile(path, false) }

// OpenReadOnly opens a log that exists, for reading. It may be in use elsewhere.
func OpenReadOnly(path string) (*File, error) { return openFile(path, true) }

func openFile(path string, readOnly bool) (*File, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, wrapError(err)
	}
	writer, err := openLineWriter(path, readOnly)
	if err != nil {
		return nil, wrapError(err)
	}
	l := &File{path: path, readOnly: readOnly, writer: writer}
	if !writer.info.Mode().IsRegular() {
		l.stream = newStreamWriter(writer)
	}
	return l, nil
}

// Path returns the file's absolute path.
func (l *File) Path() string { return l.path }

// Append hands the record to the operating system in one write. Once it has
// returned, the record outlives the process, though not always a power failure.
//
// On a pipe or a device that does not accept the record, it fails after five
// seconds, or 100 ms after ctx is done. The record may still be written later.
func (l *File) Append(ctx context.Context, r *Record) error {
	if l.readOnly {
		return fmt.Errorf("decisionlog: %s is open for reading only", l.path)
	}
	return withLine(r, func(line []byte) error {
		if l.stream != nil {
			return wrapError(l.stream.writeLine(ctx, line))
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		if err := l.reopenIfRotated(); err != nil {
			return wrapError(err)
		}
		return wrapError(l.writer.writeLine(line))
	})
}

// reopenIfRotated replaces l.writer if l.path no longer names its file. l.mu is locked.
func (l *File) reopenIfRotated() error {
	if l.closed {
		return &fs.PathError{Op: "write", Path: l.path, Err: fs.ErrClosed}
	}
	info, err := os.Stat(l.path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil, os.SameFile(info, l.writer.info):
		return nil // an inaccessible path is no evidence of a rotation
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s was replaced by something that is not a regular file", l.path)
	}
	writer, err := openLineWriter(l.path, false)
	if err != nil {
		return err
	}
	_ = l.writer.file.Close() // every write to it has already reported its result
	l.writer = writer
	return nil
}

// Records reads the file that is at the path when the loop starts, in constant
// memory. It skips lines that are not JSON objects.
func (l *File) Records(ctx context.Context, f Filter) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		file, err := l.openForReading()
		if errors.Is(err, fs.ErrNotExist) {
			return // rotated, and nothing has been appended since
		}
		if err != nil {
			yield(Record{}, wrapError(err))
			return
		}
		defer file.Close()
		info, err := file.Stat()
		if err != nil {
			yield(Record{}, wrapError(err))
			return
		}
		filterLines(ctx, readLines(file, info.Size(), f.NewestFirst), f)(yield)
	}
}

// openForReading gives a reader its own descriptor, which a rotation does not close.
func (l *File) openForReading() (*os.File, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.closed:
		return nil, &fs.PathError{Op: "read", Path: l.path, Err: fs.ErrClosed}
	case l.stream != nil:
		return nil, fmt.Errorf("%s is not a regular file, and cannot be read back", l.path)
	}
	return os.Open(l.path)
}

// Close flushes the file to disk and closes it. It does not wait for a blocked
// pipe. A second call does nothing.
func (l *File) Close() (err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return nil
	}
	l.closed = true
	if l.stream == nil && !l.readOnly {
		err = l.writer.file.Sync()
	}
	return wrapError(errors.Join(err, l.writer.file.Close()))
}

func wrapError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("decisionlog: %w", err)
}
