package decisionlog

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	fastjson "github.com/goccy/go-json"
)

const (
	formatVersion = 1
	// recordPrefix starts every record, and occurs nowhere else in one. So a
	// reader can find a record that follows a torn one.
	recordPrefix = `{"v":1,`
	// maxRecordSize is in bytes.
	maxRecordSize = 16 << 20
)

var errNotAnObject = errors.New("a record must be a JSON object")

// MarshalJSON returns the record as a line of the log has it, without the
// newline. A record that was read and not changed since is returned as it was
// read, with any keys that this package does not know.
func (r Record) MarshalJSON() ([]byte, error) {
	var buffer bytes.Buffer
	if err := encodeLine(&buffer, &r); err != nil {
		return nil, wrapError(err)
	}
	return buffer.Bytes()[:buffer.Len()-1], nil
}

// UnmarshalJSON reads a record from a JSON object. A key whose value is not of
// the expected type leaves its field empty, and is kept like an unknown one.
func (r *Record) UnmarshalJSON(data []byte) error {
	var line bytes.Buffer
	if err := json.Compact(&line, data); err != nil || line.String() == "null" {
		return wrapError(err)
	}
	decoded, err := decodeRecord(line.Bytes())
	if err != nil {
		return wrapError(err)
	}
	*r = decoded
	return nil
}

func decodeRecord(line []byte) (Record, error) {
	if !bytes.HasPrefix(line, []byte("{")) {
		return Record{}, errNotAnObject
	}
	var wire wireRecord
	err := json.Unmarshal(line, &wire)
	if _, isTypeError := errors.AsType[*json.UnmarshalTypeError](err); err != nil && !isTypeError {
		return Record{}, err // after a type error, every other key has been decoded
	}
	r := wire.toRecord()
	r.source = string(line)
	return r, nil
}

var (
	bufferPool = sync.Pool{New: func() any { return new(bytes.Buffer) }}
	wirePool   = sync.Pool{New: func() any { return new(wireRecord) }}
)

// withLine calls use with the stamped record between two newlines. The line is valid until use returns.
func withLine(r *Record, use func(line []byte) error) error {
	if r == nil {
		return errors.New("decisionlog: the record is nil")
	}
	buffer, _ := bufferPool.Get().(*bytes.Buffer)
	defer bufferPool.Put(buffer)
	buffer.Reset()
	buffer.WriteByte('\n')
	if err := encodeLine(buffer, r.Stamped()); err != nil {
		return wrapError(err)
	}
	return use(buffer.Bytes())
}

// encodeLine appends r and a newline to buffer.
func encodeLine(buffer *bytes.Buffer, r *Record) error {
	start := buffer.Len()
	if err := encodeFields(buffer, r); err != nil {
		return err
	}
	if r.source != "" && matchesSource(buffer.Bytes()[start:], r.source) {
		buffer.Truncate(start)
		buffer.WriteString(r.source + "\n")
	}
	if size := buffer.Len() - start - 1; size > maxRecordSize {
		return fmt.Errorf("a record of %d bytes is over the limit of %d", size, maxRecordSize)
	}
	return nil
}

// matchesSource reports whether the record in source encodes as line.
func matchesSource(line []byte, source string) bool {
	original, err := decodeRecord([]byte(source))
	if err != nil {
		return false
	}
	var buffer bytes.Buffer
	err = encodeFields(&buffer, &original)
	return err == nil && bytes.Equal(line, buffer.Bytes())
}

func encodeFields(buffer *bytes.Buffer, r *Record) error {
	bodyStart := buffer.Len() + len(recordPrefix)
	wire, _ := wirePool.Get().(*wireRecord)
	defer func() {
		*wire = wireRecord{}
		wirePool.Put(wire)
	}()
	*wire = newWireRecord(r)
	encoder := fastjson.NewEncoder(buffer) // with encoding/json, a paper order takes a fifth longer
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(wire); err != nil {
		return err
	}
	if body := buffer.Bytes()[bodyStart:]; needsEscaping(body) {
		escaped := lineEscaper.Replace(string(body))
		buffer.Truncate(bodyStart)
		buffer.WriteString(escaped)
	}
	return nil
}
