package candlefile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/tidwall/gjson"
)

// maxBraces bounds the search for the end of an object.
const maxBraces = 64

// jsonRows reads rows that are objects or arrays, from one or more enclosing arrays or from none.
type jsonRows struct {
	schema  *schema
	objects *bufio.Scanner
	// location is that of the scanner's next byte.
	location location
	inArray  bool

	// keys and layout are those of the last object parsed, and template is its text
	// between values. Nearly every object matches the template of the one before, and
	// needs no parsing: offsets then has the start and end of each of its values.
	keys, template []string
	layout         layout
	offsets        []int
	values         []string
}

func newJSONRows(s *schema, text io.Reader) *jsonRows {
	j := &jsonRows{schema: s, objects: bufio.NewScanner(text), location: location{Line: 1, Item: 1}}
	j.objects.Buffer(make([]byte, bufferSize), maxRowBytes)
	j.objects.Split(j.split)
	return j
}

func (j *jsonRows) split(data []byte, atEOF bool) (advance int, object []byte, err error) {
	closer := byte('}')
scan:
	for ; advance < len(data); advance++ {
		switch c := data[advance]; {
		case c == '{':
			break scan
		case c == '[':
			content := bytes.TrimLeft(data[advance+1:], " \t\r\n")
			if len(content) == 0 && !atEOF {
				return advance, nil, nil
			}
			if j.inArray || len(content) > 0 && (content[0] == '"' || numeral[content[0]]) {
				closer = ']'
				break scan
			}
			j.inArray = true
		case c == ']' && j.inArray:
			j.inArray = false
		case c == '\n':
			j.location.Line++
		case c != ',' && c != ' ' && c != '\t' && c != '\r':
			return 0, nil, fmt.Errorf("found %.20q in place of an object such as %s", data[advance:], j.schema.object)
		}
	}
	rest, end := data[advance:], 0
	if size := j.matchTemplate(rest); size > 0 {
		return advance + size, rest[:size], nil
	}
	j.offsets = j.offsets[:0]
	// A row is flat, so its first closing brace is nearly always its own.
	for range maxBraces {
		brace := bytes.IndexByte(rest[end:], closer)
		switch {
		case brace >= 0:
			end += brace + 1
			if gjson.ValidBytes(rest[:end]) {
				return advance + end, rest[:end], nil
			}
		case !atEOF || len(rest) == 0 && !j.inArray:
			return advance, nil, nil
		case end == 0:
			return 0, nil, errors.New("the file is cut short")
		}
	}
	return 0, nil, fmt.Errorf("%.160q is not valid JSON", rest[:end])
}

func (j *jsonRows) next(r *row) error {
	if !j.objects.Scan() {
		switch err := j.objects.Err(); {
		case errors.Is(err, bufio.ErrTooLong):
			return fmt.Errorf("%v: the object is over %d bytes long", j.location, maxRowBytes)
		case err != nil:
			return fmt.Errorf("%v: %w", j.location, err)
		}
		return io.EOF
	}
	r.Location = j.location
	j.location.Item++
	j.location.Line += bytes.Count(j.objects.Bytes(), []byte("\n"))

	object := j.objects.Text()
	j.values = j.values[:0]
	for i := 0; i < len(j.offsets); i += 2 {
		j.values = append(j.values, object[j.offsets[i]:j.offsets[i+1]])
	}
	if len(j.offsets) == 0 {
		if err := j.parse(object); err != nil {
			return fmt.Errorf("%v: %w", r.Location, err)
		}
	}
	return j.layout.fill(r, j.values)
}

func (j *jsonRows) parse(object string) (err error) {
	var keys []string
	var end int
	j.template = j.template[:0]
	for key, value := range gjson.Parse(object).ForEach {
		text, quote := value.Raw, 0
		switch value.Type {
		case gjson.String:
			text, quote = value.Str, 1
		case gjson.Null:
			text = ""
		}
		keys, j.values = append(keys, key.Str), append(j.values, text)
		j.template = append(j.template, object[end:value.Index+quote])
		end = value.Index + len(value.Raw) - quote
	}
	j.template = append(j.template, object[end:])
	if object[0] == '[' {
		return j.implyLayout(object, keys)
	}
	if j.keys == nil || j.layout.implied != "" || !slices.Equal(keys, j.keys) {
		j.keys = keys
		j.layout, err = j.schema.newLayout(keys)
	}
	return err
}

// implyLayout sets the layout of a row that is an array. It keeps that of the rows before, if they are as wide.
func (j *jsonRows) implyLayout(array string, keys []string) error {
	if j.layout.implied != "" && len(keys) == len(j.keys) {
		return nil
	}
	implied, found := j.schema.impliedLayout(j.values)
	switch {
	case j.keys != nil:
		return fmt.Errorf("%.80q does not have the fields of the rows before it", array)
	case !found:
		return fmt.Errorf("found %.80q in place of an array of %s", array, j.schema.header)
	}
	j.keys, j.layout = keys, implied
	return nil
}

// numeral marks the bytes of a number, and letter those of a string without escapes.
var numeral, letter = func() (numeral, letter [256]bool) {
	for c := ' '; c <= '~'; c++ {
		numeral[c], letter[c] = c >= '0' && c <= '9' || c == '.', c != '"' && c != '\\'
	}
	return numeral, letter
}()

// matchTemplate returns the size of the object that starts data if it matches the template, or zero.
func (j *jsonRows) matchTemplate(data []byte) (size int) {
	j.offsets = j.offsets[:0]
	for i, text := range j.template {
		start := size + len(text)
		if start > len(data) || string(data[size:start]) != text {
			return 0
		}
		size = start
		if i == len(j.template)-1 {
			break
		}
		allowed := &numeral
		if data[start-1] == '"' {
			allowed = &letter
		}
		for size < len(data) && allowed[data[size]] {
			size++
		}
		if size == start {
			return 0
		}
		j.offsets = append(j.offsets, start, size)
	}
	return size
}
