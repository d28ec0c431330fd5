package candlefile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/shopspring/decimal"
	"github.com/tidwall/gjson"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
)

// bookLines reads a book file in JSON Lines.
type bookLines struct {
	scanner    *bufio.Scanner
	lineNumber int
	// unterminated is true if the current line is the last and has no line break.
	unterminated bool
	numbers      exact.Cache
	levels       []bridle.Level // scratch buffer
}

func newBookLines(text io.Reader) *bookLines {
	b := &bookLines{scanner: bufio.NewScanner(text)}
	b.scanner.Buffer(make([]byte, bufferSize), maxRowBytes)
	b.scanner.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		b.unterminated = atEOF && bytes.IndexByte(data, '\n') < 0
		return bufio.ScanLines(data, atEOF)
	})
	return b
}

var errNotJSON = errors.New("not a book in JSON, on a line of its own")

// next reads the next entry. It skips messages of other channels, and a last line that was truncated.
func (b *bookLines) next(entry *BookEntry) error {
	for b.scanner.Scan() {
		b.lineNumber++
		line := bytes.TrimSpace(b.scanner.Bytes())
		if len(line) == 0 {
			continue
		}
		*entry = BookEntry{Line: b.lineNumber}
		if b.parseCompactBook(line, entry) {
			return nil
		}
		if line[0] != '{' || !gjson.ValidBytes(line) {
			if b.unterminated && b.lineNumber > 1 || b.scanner.Err() != nil {
				continue
			}
			return fmt.Errorf("line %d: %w: %.40q", b.lineNumber, errNotJSON, line)
		}
		message, found := unwrapMessage(gjson.Parse(string(line)))
		if !found {
			continue
		}
		if err := b.parseEntry(&message, entry); err != nil {
			return fmt.Errorf("line %d: %w", b.lineNumber, err)
		}
		return nil
	}
	switch err := b.scanner.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return fmt.Errorf("line %d is over %d bytes long: give each book a line of its own", b.lineNumber+1, maxRowBytes)
	case err != nil:
		return err
	}
	return io.EOF
}

// bookMessage has the members of a line's object.
type bookMessage struct {
	coin, time, levels, mark, fundingRate, price, size gjson.Result
	// A stream message has a channel and data. The exchange's archive has that message in raw.
	channel, data, raw gjson.Result
}

func splitMessage(object gjson.Result) (m bookMessage) {
	for key, value := range object.ForEach {
		switch strings.ToLower(key.Str) {
		case "coin":
			m.coin = value
		case "time":
			m.time = value
		case "levels":
			m.levels = value
		case "markpx":
			m.mark = value
		case "fundingrate":
			m.fundingRate = value
		case "px":
			m.price = value
		case "sz":
			m.size = value
		case "channel":
			m.channel = value
		case "data":
			m.data = value
		case "raw":
			m.raw = value
		}
	}
	return m
}

// unwrapMessage removes the envelopes of object. It finds nothing in a channel other than l2Book.
func unwrapMessage(object gjson.Result) (m bookMessage, found bool) {
	m = splitMessage(object)
	if m.raw.IsObject() {
		m = splitMessage(m.raw)
	}
	switch m.channel.Str {
	case "":
		return m, true
	case "l2Book":
		return splitMessage(m.data), true
	}
	return m, false
}

func (m *bookMessage) parseTimeAndSymbol(entry *BookEntry) error {
	if m.time.Num < 1e11 || m.time.Num > 1e13 {
		return errors.New(`"time" must be given, in milliseconds`)
	}
	if m.coin.Type != gjson.String && m.coin.Type != gjson.Null {
		return fmt.Errorf(`"coin" must be a string, but is %.40s`, m.coin.Raw)
	}
	entry.Time, entry.Symbol = time.UnixMilli(int64(m.time.Num)).UTC(), m.coin.Str
	return nil
}

func (b *bookLines) parseEntry(m *bookMessage, entry *BookEntry) (err error) {
	if err := m.parseTimeAndSymbol(entry); err != nil {
		return err
	}
	sides := m.levels.Array()
	switch {
	case len(sides) == 2:
		if entry.Bids, err = b.parseLevels(sides[0]); err == nil {
			entry.Asks, err = b.parseLevels(sides[1])
		}
	case m.mark.Exists():
		entry.Kind = MarkKind
		entry.Value, err = b.parseNumber("markPx", &m.mark)
	case m.fundingRate.Exists():
		entry.Kind = RateKind
		entry.Value, err = b.parseNumber("fundingRate", &m.fundingRate)
	case m.price.Exists():
		entry.Kind = TradeKind
		if entry.Value, err = b.parseNumber("px", &m.price); err == nil {
			entry.Size, err = b.parseNumber("sz", &m.size)
		}
	default:
		err = errors.New(`it needs "levels" with bids and asks, "markPx", "fundingRate", or "px" and "sz"`)
	}
	return err
}

func (b *bookLines) parseLevels(side gjson.Result) (_ []bridle.Level, err error) {
	if !side.IsArray() && side.Type != gjson.Null {
		return nil, fmt.Errorf(`a side of "levels" must be an array, but is %.40s`, side.Raw)
	}
	b.levels = b.levels[:0]
	if side.Type == gjson.Null {
		return nil, nil
	}
	for _, object := range side.ForEach {
		var (
			level       bridle.Level
			price, size gjson.Result
		)
		for key, value := range object.ForEach {
			switch key.Str {
			case "px", "PX", "Px":
				price = value
			case "sz", "SZ", "Sz":
				size = value
			case "n", "N":
				level.Orders = int(value.Int())
			}
		}
		if level.Price, err = b.parseNumber("px", &price); err != nil {
			return nil, err
		}
		if level.Size, err = b.parseNumber("sz", &size); err != nil {
			return nil, err
		}
		b.levels = append(b.levels, level)
	}
	return slices.Clone(b.levels), nil
}

// parseNumber parses a JSON number, in quotes or not.
func (b *bookLines) parseNumber(name string, value *gjson.Result) (decimal.Decimal, error) {
	text := value.Raw
	if value.Type == gjson.String {
		text = value.Str
	}
	if n, ok := exact.ParsePlain(text); ok {
		return b.numbers.Decimal(n), nil
	}
	d, err := bridle.ParseAmount(text)
	if err != nil {
		return d, fmt.Errorf("%s: %w", name, err)
	}
	return d, nil
}
