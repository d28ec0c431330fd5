package candlefile

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
)

// spool returns rows in reverse order. It keeps one batch in memory, and the others
// in a temporary file, each followed by its length.
type spool struct {
	rows                 []row
	file                 *os.File
	size                 int64
	unlinked             bool
	total, returnedCount int
}

// fill takes a first batch and all that source has after it.
func (s *spool) fill(rows []row, source func(*row) error) (err error) {
	for len(rows) == batchSize {
		if err := s.push(rows); err != nil {
			return fmt.Errorf("reversing the file, which is sorted newest first: %w", err)
		}
		s.total += len(rows)
		if rows, err = readBatch(source, rows); err != nil {
			return err
		}
	}
	s.rows, s.total = rows, s.total+len(rows)
	return nil
}

func (s *spool) push(rows []row) (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "candles-*"); err != nil {
			return err
		}
		// Where an open file can be removed, even a killed process leaves nothing behind.
		s.unlinked = os.Remove(s.file.Name()) == nil
	}
	var data bytes.Buffer
	if err := gob.NewEncoder(&data).Encode(rows); err != nil {
		return err
	}
	n, err := s.file.Write(binary.BigEndian.AppendUint64(data.Bytes(), uint64(data.Len())))
	s.size += int64(n)
	return err
}

func (s *spool) pop() error {
	var length [8]byte
	end := s.size - int64(len(length))
	if _, err := s.file.ReadAt(length[:], end); err != nil {
		return err
	}
	s.size = end - int64(binary.BigEndian.Uint64(length[:]))
	clear(s.rows[:cap(s.rows)]) // gob leaves alone the fields that were empty
	return gob.NewDecoder(io.NewSectionReader(s.file, s.size, end-s.size)).Decode(&s.rows)
}

func (s *spool) next(r *row) error {
	if s.returnedCount == s.total {
		return io.EOF
	}
	if len(s.rows) == 0 {
		if err := s.pop(); err != nil {
			return fmt.Errorf("reading back a temporary file: %v", err) //nolint:errorlint // an EOF here must not pass for the end of the rows
		}
	}
	last := len(s.rows) - 1
	*r, s.rows = s.rows[last], s.rows[:last]
	s.returnedCount++
	return nil
}

func (s *spool) close() error {
	switch {
	case s.file == nil:
		return nil
	case s.unlinked:
		return s.file.Close()
	}
	return errors.Join(s.file.Close(), os.Remove(s.file.Name()))
}
