package candlefile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/bridle-go/bridle/internal/exact"
)

const (
	// batchSize is the number of rows buffered at once. The first batch determines
	// the file's order, interval and number format.
	batchSize = 2048
	// maxRowBytes is the size in bytes of the longest row.
	maxRowBytes = 1 << 20
	bufferSize  = 64 << 10
)

// reader returns the rows of a file, oldest first.
type reader struct {
	schema *schema
	path   string
	text   *textFile
	// queue has the rows that were read ahead, and source returns those after them.
	queue  []row
	source func(*row) error
	spool  *spool // set if the file is sorted newest first
	// layout is that of the latest row read.
	layout *layout

	separator                    rune
	decimalComma                 bool
	numbers                      exact.Cache
	dates                        dateFormat
	timeLayout                   int
	current                      row
	returnedCount, bufferedCount int
	err                          error
}

// inspectFunc examines the first batch of rows, and reports their order.
type inspectFunc func([]row) (newestFirst bool, err error)

// open opens a file and reads its first batch of rows.
func (f *reader) open(path string, s *schema, inspectRows inspectFunc) error {
	return f.openWith(path, s, func(prefix []byte) error { return f.start(prefix, inspectRows) })
}

// openWith opens a file and calls start with its first bytes.
func (f *reader) openWith(path string, s *schema, start func(prefix []byte) error) (err error) {
	f.schema, f.path = s, path
	if f.text, err = openText(path); err != nil {
		return err
	}
	prefix, err := f.text.peekPrefix()
	if err == nil {
		err = start(prefix)
	}
	if err != nil {
		return errors.Join(fmt.Errorf("%s: %w", path, err), f.Close())
	}
	return nil
}

func (f *reader) start(prefix []byte, inspectRows inspectFunc) (err error) {
	if isJSON(prefix) {
		rows := newJSONRows(f.schema, f.text)
		f.source, f.layout = rows.next, &rows.layout
	} else {
		rows, err := newCSVRows(f.schema, f.text, prefix)
		if err != nil {
			return err
		}
		f.source, f.layout, f.separator = rows.next, &rows.header.layout, rows.header.separator
	}

	if f.queue, err = readBatch(f.source, nil); err != nil {
		return err
	}
	f.bufferedCount = len(f.queue)
	if f.bufferedCount == 0 {
		return fmt.Errorf("the file has no %ss", f.schema.noun)
	}
	if f.decimalComma, err = usesDecimalComma(f.queue, f.separator); err != nil {
		return err
	}
	f.dates = detectDateFormat(f.queue)
	newestFirst, err := inspectRows(f.queue)
	if err != nil || !newestFirst {
		return err
	}
	f.spool = new(spool)
	err = f.spool.fill(f.queue, f.source)
	f.queue, f.source, f.bufferedCount = nil, f.spool.next, f.spool.total
	return err
}

func isJSON(prefix []byte) bool {
	rest := bytes.TrimLeft(prefix, "[ \t\r\n")
	bracket := bytes.IndexByte(prefix[:len(prefix)-len(rest)], '[') >= 0
	// A bracket before a word begins a title, or a header such as [Date].
	return len(rest) > 0 && (rest[0] == '{' || bracket && bytes.IndexByte([]byte(`]"0123456789`), rest[0]) >= 0)
}

// readBatch reads up to a batch of rows, reusing the memory of rows.
func readBatch(source func(*row) error, rows []row) ([]row, error) {
	for rows = rows[:0]; len(rows) < batchSize; {
		rows = append(rows, row{})
		if err := source(&rows[len(rows)-1]); errors.Is(err, io.EOF) {
			return rows[:len(rows)-1], nil
		} else if err != nil {
			return nil, err
		}
	}
	return rows, nil
}

// next passes the next row to parse. After an error it keeps returning that error.
func (f *reader) next(parse func(*row) error) error {
	if f.err != nil {
		return f.err
	}
	var err error
	if len(f.queue) > 0 {
		f.current, f.queue = f.queue[0], f.queue[1:]
		if len(f.queue) == 0 {
			f.queue = nil // releases the batch
		}
	} else {
		err = f.source(&f.current)
	}
	if err != nil {
		f.setError(err)
		return f.err
	}
	if err := parse(&f.current); err != nil {
		f.setError(fmt.Errorf("%v: %w", f.current.Location, err))
		return f.err
	}
	f.returnedCount++
	return nil
}

func (f *reader) setError(err error) {
	switch {
	case errors.Is(err, io.EOF):
		f.err = io.EOF
	case err != nil:
		f.err = fmt.Errorf("%s: %w", f.path, err)
	}
}

// endsDescend is the inspectFunc for rows in order of receipt, where only the
// first and the last row show the direction.
func (f *reader) endsDescend(rows []row) (newestFirst bool, err error) {
	var ends [2]time.Time
	for i, r := range [...]*row{&rows[0], &rows[len(rows)-1]} {
		if ends[i], err = f.rowTime(r); err != nil {
			return false, fmt.Errorf("%v: %w", r.Location, err)
		}
	}
	return ends[1].Before(ends[0]), nil
}

// Progress returns the approximate fraction of the file that Next has returned.
func (f *reader) Progress() float64 {
	return f.text.progress() * min(1, float64(f.returnedCount)/float64(f.bufferedCount))
}

// Close releases the file.
func (f *reader) Close() error {
	if f.spool != nil {
		return errors.Join(f.text.close(), f.spool.close())
	}
	return f.text.close()
}
