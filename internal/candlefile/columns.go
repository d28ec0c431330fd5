package candlefile

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// The columns of a row.
const (
	timeColumn = iota
	openColumn
	highColumn
	lowColumn
	closeColumn
	volumeColumn
	symbolColumn
	intervalColumn
	endColumn   // the closing time
	clockColumn // the time of day, where timeColumn is a date
	columnCount
)

// schema describes the columns of one kind of file.
type schema struct {
	noun, header, object string // for messages
	labels               [columnCount]string
	// names has each column's headers in lower-case letters, in order of priority.
	names    [columnCount][]string
	required []int
	// impliedHeader, if set, names the fields of a row in a file with no header.
	impliedHeader func(fields []string) []string
	// hasLevels is true if rows have the levels of a book.
	hasLevels bool
}

var (
	timeNames   = []string{"opentime", "timeopen", "starttime", "start", "t", "timestamp", "ts", "unix", "unixtime", "unixtimestamp", "epoch", "datetime", "date", "day", "time"}
	symbolNames = []string{"symbol", "s", "coin", "ticker"}
)

var candleSchema = &schema{
	noun: "candle", header: "time,open,high,low,close,volume", object: `{"t":…,"o":…,"h":…,"l":…,"c":…}`,
	labels: [columnCount]string{"time", "open", "high", "low", "close", "volume", "symbol", "interval", "closing time", "time of day"},
	names: [columnCount][]string{
		timeColumn:     timeNames,
		openColumn:     {"open", "o", "openprice"},
		highColumn:     {"high", "h", "highprice"},
		lowColumn:      {"low", "l", "lowprice"},
		closeColumn:    {"close", "c", "closeprice", "closelast"},
		volumeColumn:   {"volume", "v", "vol", "basevolume"},
		symbolColumn:   symbolNames,
		intervalColumn: {"interval", "i", "timeframe"},
		endColumn:      {"closetime", "timeclose", "endtime", "end"},
	},
	required:      []int{timeColumn, openColumn, highColumn, lowColumn, closeColumn},
	impliedHeader: impliedCandleHeader,
}

// row is a candle or a trade as text. Its fields are exported for package gob.
type row struct {
	Location location
	Cells    [columnCount]string
	TimeKind timeKind
	// Zone is what the header says of times that name none.
	Zone string
	// IsPercent is true if the header gives the close or rate column in percent.
	IsPercent bool
	// Levels has the cells of a book, fieldsPerDepth for each depth.
	Levels []string
}

// timeKind is what the header says of a row's time.
type timeKind uint8

const (
	atOpen  timeKind = iota
	atClose          // a column such as close_time
	// capitalT is the exchange's name for a candle's last millisecond, but could be a t.
	capitalT
)

// location identifies a row. Item counts the rows of JSON, where one line can have many.
type location struct{ Line, Item int }

func (p location) String() string {
	if p.Item > 0 {
		return fmt.Sprintf("line %d, object %d", p.Line, p.Item)
	}
	return fmt.Sprintf("line %d", p.Line)
}

// layout says which field of a file holds each column.
type layout struct {
	*schema
	field       [columnCount]int // −1 if none does
	timeKind    timeKind
	zone        string
	isPercent   bool
	levelFields []int
	// implied is the assumed header, if the file has none.
	implied string
}

var ordinalPrefix = regexp.MustCompile(`^\s*\d[a-zA-Z]?\. `)

// normalizeHeader drops case, punctuation, an ordinal as in "1. open", and a unit as in "Open time (ms)".
func normalizeHeader(header string) string {
	header = ordinalPrefix.ReplaceAllString(header, "")
	if unit := strings.IndexAny(header, "(["); unit > 0 && unicode.IsLetter(rune(header[0])) {
		header = header[:unit]
	}
	name := strings.Map(func(c rune) rune {
		if unicode.IsLetter(c) || unicode.IsDigit(c) {
			return unicode.ToLower(c)
		}
		return -1
	}, header)
	return strings.TrimSuffix(strings.TrimSuffix(name, "utc"), "ms")
}

// newLayout reads a header. Even with an error, it has the columns that were found.
func (s *schema) newLayout(header []string) (l layout, err error) {
	l.schema = s
	normalized := make([]string, len(header))
	for i, name := range header {
		normalized[i] = normalizeHeader(name)
		if strings.TrimSpace(name) == "T" && slices.ContainsFunc(header, func(other string) bool { return other != strings.ToUpper(other) }) {
			normalized[i] = "T"
		}
	}
	for column := range l.field {
		l.field[column] = -1
		for _, name := range s.names[column] {
			i := slices.Index(normalized, name)
			if i < 0 {
				continue
			}
			// Two times of one name are t and T in one case, and their values tell them apart.
			l.field[column] = i
			if column != timeColumn && slices.Contains(normalized[i+1:], name) {
				err = fmt.Errorf("two columns are named %.40q", header[i])
			}
			break
		}
	}
	if l.field[volumeColumn] < 0 { // as in "Volume BTC"
		l.field[volumeColumn] = slices.IndexFunc(normalized, func(name string) bool {
			return strings.HasPrefix(name, "volume") && !strings.Contains(name, "usd") && !strings.Contains(name, "quote")
		})
	}
	ending := atClose
	if l.field[endColumn] < 0 {
		l.field[endColumn], ending = slices.Index(normalized, "T"), capitalT
	}
	if s.hasLevels {
		l.levelFields = findLevelFields(header)
	}
	if len(l.levelFields) > 0 {
		l.field[priceColumn] = l.levelFields[0]
	}
	if i := l.field[rateColumn]; i >= 0 {
		l.isPercent = strings.Contains(header[i], "%")
	}
	switch i := l.field[timeColumn]; {
	case i < 0 && l.field[endColumn] < 0:
		l.field[timeColumn] = l.findUnnamedIndex(normalized)
	case i < 0:
		l.field[timeColumn], l.field[endColumn], l.timeKind = l.field[endColumn], -1, ending
	case normalized[i] == "date" || normalized[i] == "day":
		l.field[clockColumn] = slices.Index(normalized, "time")
	}
	for _, column := range []int{timeColumn, clockColumn} {
		if i := l.field[column]; i >= 0 {
			l.zone = cmp.Or(l.zone, zoneIn(header[i]))
		}
	}
	for _, column := range s.required {
		if l.field[column] < 0 {
			return l, fmt.Errorf("there is no %s column among %.200q", s.labels[column], strings.Join(header, ", "))
		}
	}
	return l, err
}

// findUnnamedIndex returns the field of a pandas index in a candle file, or −1. It is
// the first and has no name, or has the name that yfinance gives to its row of column names.
func (l *layout) findUnnamedIndex(normalized []string) int {
	switch {
	case l.field[openColumn] < 0:
		return -1
	case normalized[0] == "":
		return 0
	}
	return slices.Index(normalized, "price")
}

// matchCount counts the columns that the header names.
func (l *layout) matchCount() (n int) {
	for _, i := range l.field {
		if i >= 0 {
			n++
		}
	}
	return n
}

func (l *layout) fill(r *row, fields []string) error {
	r.TimeKind, r.Zone, r.IsPercent, r.Levels = l.timeKind, l.zone, l.isPercent, r.Levels[:0]
	for _, i := range l.levelFields {
		if i >= len(fields) {
			return fmt.Errorf("%v: the row ends before its last level", r.Location)
		}
		r.Levels = append(r.Levels, strings.TrimSpace(fields[i]))
	}
	for column, i := range l.field {
		switch {
		case i < 0:
			r.Cells[column] = ""
		case i < len(fields):
			r.Cells[column] = strings.TrimSpace(fields[i])
		default:
			return fmt.Errorf("%v: the row ends before its %s", r.Location, l.labels[column])
		}
	}
	return nil
}
