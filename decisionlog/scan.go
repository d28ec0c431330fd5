package decisionlog

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
)

const blockSize = 32 << 10

// readLines yields the lines of the first size bytes of a file, last first if
// backward. A line is valid until the next. One too long for a record is dropped.
func readLines(file io.ReaderAt, size int64, backward bool) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		block := make([]byte, min(blockSize, size))
		// The unread lines lie from start to end. Skipping is set inside an overlong line.
		start, end, skipping := int64(0), size, false
		for start < end {
			text := block[:min(int64(len(block)), end-start)]
			from, last := start, int64(len(text)) == end-start
			if backward {
				from = end - int64(len(text))
			}
			if n, err := file.ReadAt(text, from); n < len(text) {
				yield(nil, fmt.Errorf("decisionlog: read at byte %d: %w", from, err))
				return
			}
			used := len(text)
			for more := true; more; {
				var line []byte
				if line, text, more = cutLine(text, backward); !more && !last {
					used -= len(line)
					break
				}
				if !skipping && !yield(line, nil) {
					return
				}
				skipping = false
			}
			if used == 0 && len(block) <= 2*maxRecordSize { // a torn record and a whole one can share a line
				block = make([]byte, min(2*len(block), 2*maxRecordSize+1))
			} else if used == 0 {
				used, skipping = len(block), true
			}
			if backward {
				end -= int64(used)
			} else {
				start += int64(used)
			}
		}
	}
}

func cutLine(text []byte, backward bool) (line, rest []byte, found bool) {
	if !backward {
		return bytes.Cut(text, []byte("\n"))
	}
	i := bytes.LastIndexByte(text, '\n')
	return text[i+1:], text[:max(i, 0)], i >= 0
}

// filterLines yields the records in lines that f selects.
func filterLines(ctx context.Context, lines iter.Seq2[[]byte, error], f Filter) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		mayMatch := f.newPrefilter()
		var records []Record
		for line, err := range lines {
			if err == nil {
				err = ctx.Err()
			}
			if err != nil {
				yield(Record{}, err)
				return
			}
			if !mayMatch(line) {
				continue
			}
			records = appendRecords(records[:0], line)
			if f.NewestFirst {
				slices.Reverse(records)
			}
			for i := range records {
				if f.Match(&records[i]) && !yield(records[i], nil) {
					return
				}
			}
		}
	}
}

// appendRecords decodes a line's records. There is one, unless a writer crashed in
// mid-line and another process appended to that line.
func appendRecords(records []Record, line []byte) []Record {
	line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff")))
	if r, err := decodeRecord(line); err == nil {
		return append(records, r)
	}
	for len(line) > 0 {
		end := 1 + bytes.Index(line[1:], []byte(recordPrefix))
		if end == 0 {
			end = len(line)
		}
		if r, err := decodeRecord(line[:end]); err == nil {
			records = append(records, r)
		}
		line = line[end:]
	}
	return records
}

// newPrefilter returns a fast test that rejects most lines without decoding them,
// and never one that f would match.
func (f Filter) newPrefilter() func(line []byte) bool {
	var values [][]byte
	for _, value := range []string{f.Tool, f.TraceID, f.Strategy, string(f.Code)} {
		if value != "" {
			values = append(values, []byte(value))
		}
	}
	hasTimeRange := !f.Since.IsZero() || !f.Until.IsZero()
	return func(line []byte) bool {
		for _, value := range values {
			if !bytes.Contains(line, value) {
				return bytes.IndexByte(line, '\\') >= 0 // the value may be escaped
			}
		}
		if !hasTimeRange && !f.Refused && !f.Decisions && f.Symbol == "" {
			return true
		}
		if !bytes.HasPrefix(line, []byte(recordPrefix+`"id"`)) || bytes.Contains(line[1:], []byte(recordPrefix)) {
			return true // not written by this package, or torn
		}
		// In this package's key order, a record's own key precedes any nested key of that name.
		excludes := func(key string, accepts func(value string) bool) bool {
			_, rest, found := bytes.Cut(line, []byte(key))
			value, _, _ := bytes.Cut(rest, []byte(`"`))
			return found && bytes.IndexByte(value, '\\') < 0 && !accepts(string(value))
		}
		switch {
		case hasTimeRange && excludes(`"time":"`, func(text string) bool { return f.includesTime(parseTime(text)) }),
			f.Decisions && excludes(`"tool":"`, func(tool string) bool { return !isAgentActivity(tool) }),
			f.Symbol != "" && excludes(`"symbol":"`, func(symbol string) bool { return strings.EqualFold(symbol, f.Symbol) }),
			f.Refused && excludes(`"risk":{"allowed":`, func(rest string) bool { return !strings.HasPrefix(rest, "true") }):
			return false
		}
		return true
	}
}
