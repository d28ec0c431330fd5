package candlefile

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/runes"
	"golang.org/x/text/transform"
)

// maxTitleLines is the number of lines in which the header is looked for.
const maxTitleLines = 100

type header struct {
	// fields is nil if the file has no header.
	fields     []string
	fieldCount int
	layout     layout
	separator  rune
	// lineCount and byteCount measure the text before the first row.
	lineCount, byteCount int
}

func newCSVReader(text io.Reader, separator rune) *csv.Reader {
	r := csv.NewReader(text)
	r.Comma, r.FieldsPerRecord, r.ReuseRecord, r.TrimLeadingSpace = separator, -1, true, separator != '\t'
	return r
}

// findHeader returns the first line that names every required column, with any
// separator. Without one, it returns the layout that the first data row implies, or
// else an error about the line that came closest.
func (s *schema) findHeader(prefix []byte) (header, error) {
	if len(bytes.TrimSpace(prefix)) == 0 {
		return header{}, errors.New("the file is empty")
	}
	closestErr := fmt.Errorf("line 1: there is no header, such as %s, and the file is not JSON", s.header)
	closestCount := 1
	var (
		lineCount, byteCount int
		implied              *header
		// A line as wide as a row is no title: it is an unknown header, or a damaged row.
		isAfterTitlesOnly = true
	)
	for line := range bytes.Lines(prefix) {
		isTitle := true
		for _, separator := range ",;\t|" {
			fields, err := newCSVReader(bytes.NewReader(line), separator).Read()
			if err != nil {
				continue
			}
			named, err := s.newLayout(fields)
			if err == nil {
				return header{fields, len(fields), named, separator, lineCount + 1, byteCount + len(line)}, nil
			}
			if count := named.matchCount(); count > closestCount {
				closestCount, closestErr = count, fmt.Errorf("line %d: %w", lineCount+1, err)
			}
			if unnamed, found := s.impliedLayout(fields); found && isAfterTitlesOnly && closestCount == 1 && implied == nil {
				implied = &header{nil, len(fields), unnamed, separator, lineCount, byteCount}
			}
			isTitle = isTitle && countFilled(fields) < len(s.required)
		}
		isAfterTitlesOnly = isAfterTitlesOnly && isTitle
		lineCount, byteCount = lineCount+1, byteCount+len(line)
		if lineCount == maxTitleLines {
			break
		}
	}
	if implied != nil {
		return *implied, nil
	}
	return header{}, closestErr
}

// csvRows reads the rows after a header.
type csvRows struct {
	header header
	// line is the number of the line on which the latest record began.
	line int

	// Until the first quote, records are split from unquoted, a block of whole lines
	// of text. That is much faster than package csv.
	text     *bufio.Reader
	unquoted string
	fields   []string

	// records reads the rest, which starts after line recordsOffset.
	records       *csv.Reader
	limited       io.LimitedReader
	recordsOffset int
}

// newCSVRows returns the rows of text, which begins with prefix.
func newCSVRows(s *schema, text io.Reader, prefix []byte) (*csvRows, error) {
	if !bytes.Contains(prefix, []byte("\n")) { // spreadsheets on a Mac can end lines with CR alone
		prefix = bytes.ReplaceAll(prefix, []byte("\r"), []byte("\n"))
		text = transform.NewReader(text, runes.If(runes.Predicate(func(c rune) bool { return c == '\r' }), runes.Map(func(rune) rune { return '\n' }), nil))
	}
	h, err := s.findHeader(prefix)
	if err != nil {
		return nil, err
	}
	if _, err := io.CopyN(io.Discard, text, int64(h.byteCount)); err != nil {
		return nil, err
	}
	return &csvRows{header: h, text: bufio.NewReaderSize(text, bufferSize), line: h.lineCount}, nil
}

func (c *csvRows) next(r *row) error {
	h := &c.header
	for {
		fields, err := c.readRecord()
		if err != nil {
			return err
		}
		// A spreadsheet's #N/A is no comment.
		isComment := strings.HasPrefix(fields[0], "# ") || len(fields) == 1 && strings.HasPrefix(fields[0], "#")
		if isComment || !slices.ContainsFunc(fields, isFilled) || slices.Equal(fields, h.fields) {
			continue
		}
		if len(fields) > h.fieldCount && slices.ContainsFunc(fields[h.fieldCount:], isFilled) {
			return fmt.Errorf("line %d: the row has %d fields, but the file began with %d", c.line, len(fields), h.fieldCount)
		}
		r.Location = location{Line: c.line}
		if err := h.layout.fill(r, fields); err != nil {
			return err
		}
		if h.layout.field[openColumn] < 0 || !r.hasNoPrices() {
			return nil
		}
	}
}

func (c *csvRows) readRecord() ([]string, error) {
	if c.records == nil && c.unquoted == "" {
		c.readUnquoted()
	}
	if c.records == nil {
		return c.splitLine(), nil
	}
	c.limited.N = maxRowBytes
	fields, err := c.records.Read()
	if c.limited.N == 0 {
		return nil, fmt.Errorf("line %d: the row is over %d bytes long; is a quote left open?", c.line+1, maxRowBytes)
	}
	if err != nil {
		if invalid, ok := errors.AsType[*csv.ParseError](err); ok {
			return nil, fmt.Errorf("line %d: %w", c.recordsOffset+invalid.StartLine, invalid.Err)
		}
		return nil, err
	}
	line, _ := c.records.FieldPos(0)
	c.line = c.recordsOffset + line
	return fields, nil
}

// readUnquoted reads the buffered whole lines before the next quote. If there are none, it sets records.
func (c *csvRows) readUnquoted() {
	block, _ := c.text.Peek(bufferSize) // an error recurs when records reads that far
	block, _, _ = bytes.Cut(block, []byte(`"`))
	c.unquoted = string(block[:bytes.LastIndexByte(block, '\n')+1])
	_, _ = c.text.Discard(len(c.unquoted))
	if c.unquoted == "" {
		c.limited.R, c.recordsOffset = c.text, c.line
		c.records = newCSVReader(&c.limited, c.header.separator)
	}
}

// splitLine returns the fields of the next unquoted line, as records would.
func (c *csvRows) splitLine() []string {
	line, rest, _ := strings.Cut(c.unquoted, "\n")
	line = strings.TrimSuffix(line, "\r")
	c.unquoted, c.fields = rest, c.fields[:0]
	c.line++
	separator, start := byte(c.header.separator), 0
	for i := range len(line) + 1 {
		if i < len(line) && line[i] != separator {
			continue
		}
		field := line[start:i]
		if separator != '\t' && field != "" && (field[0] <= ' ' || field[0] >= utf8.RuneSelf) {
			field = strings.TrimLeftFunc(field, unicode.IsSpace)
		}
		c.fields, start = append(c.fields, field), i+1
	}
	return c.fields
}

// hasNoPrices reports whether r is no candle: a placeholder for a time with no data,
// or a further header row, such as yfinance's with the ticker over each column.
func (r *row) hasNoPrices() bool {
	open := r.Cells[openColumn]
	if r.Cells[highColumn] != open || r.Cells[lowColumn] != open || r.Cells[closeColumn] != open {
		return false
	}
	if hasDigit(r.Cells[timeColumn]) {
		return open == "" || strings.EqualFold(open, "null") || strings.EqualFold(open, "NaN")
	}
	return !isNumber(open) && !strings.HasPrefix(open, "#")
}

func isFilled(field string) bool { return strings.TrimSpace(field) != "" }

func countFilled(fields []string) (count int) {
	for _, field := range fields {
		if isFilled(field) {
			count++
		}
	}
	return count
}
