package decisionlog

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

const (
	streamWriteTimeout = 5 * time.Second
	// cancelGracePeriod lets a stream that is being read accept a record whose context is done.
	cancelGracePeriod = 100 * time.Millisecond
)

// lineWriter appends lines to one open file. It is not safe for concurrent use.
type lineWriter struct {
	file *os.File
	info fs.FileInfo
	// torn is true if the file is known to end in mid-line.
	torn bool
}

func openLineWriter(path string, readOnly bool) (*lineWriter, error) {
	flag := os.O_RDONLY
	if !readOnly {
		flag = os.O_RDWR | os.O_APPEND | os.O_CREATE
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return nil, err
		}
	}
	file, err := os.OpenFile(path, flag, 0o600)
	if err != nil {
		return nil, err
	}
	w := &lineWriter{file: file}
	if err := w.inspectFile(); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return w, nil
}

// inspectFile sets w.info and w.torn, and fails if the file is not a log.
func (w *lineWriter) inspectFile() (err error) {
	w.info, err = w.file.Stat()
	switch {
	case err != nil:
		return err
	case w.info.IsDir():
		return fmt.Errorf("%s is a directory", w.file.Name())
	case !w.info.Mode().IsRegular(), w.info.Size() == 0:
		return nil
	}
	var lastByte [1]byte
	if _, err := w.file.ReadAt(lastByte[:], w.info.Size()-1); err != nil {
		return err
	}
	w.torn = lastByte[0] != '\n'
	return checkFormat(w.file, w.info.Size())
}

// writeLine takes a line with a newline at each end. It writes the first only to terminate a torn line.
func (w *lineWriter) writeLine(line []byte) error {
	if !w.torn {
		line = line[1:]
	}
	n, err := w.file.Write(line)
	if n > 0 {
		w.torn = line[n-1] != '\n'
	}
	return err
}

// streamWriter bounds the wait for a pipe or a device. It writes in a goroutine,
// because write deadlines do not work on pipes on every platform.
type streamWriter struct {
	path string
	// idle contains the writer while no write is in progress.
	idle chan *lineWriter
}

func newStreamWriter(writer *lineWriter) *streamWriter {
	s := &streamWriter{path: writer.file.Name(), idle: make(chan *lineWriter, 1)}
	s.idle <- writer
	return s
}

func (s *streamWriter) writeLine(ctx context.Context, line []byte) error {
	wait, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	timeout := time.AfterFunc(streamWriteTimeout, func() { cancel(os.ErrDeadlineExceeded) })
	defer timeout.Stop()
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(cancelGracePeriod, func() { cancel(ctx.Err()) }) })
	defer stop()

	result := make(chan error, 1)
	for idle := s.idle; ; idle = nil {
		select {
		case writer := <-idle:
			line := bytes.Clone(line) // the write can outlive this call
			go func() {
				result <- writer.writeLine(line)
				s.idle <- writer
			}()
		case err := <-result:
			return err
		case <-wait.Done():
			return fmt.Errorf("write to %s is blocked, as its reader is not reading: %w", s.path, context.Cause(wait))
		}
	}
}
