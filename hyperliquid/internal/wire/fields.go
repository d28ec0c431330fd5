package wire

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/goccy/go-json"
	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
)

// Parse decodes JSON into W and converts it.
func Parse[W, T any](data []byte, convert func(*W) (T, error)) (none T, err error) {
	var value W
	if err := Decode(data, &value); err != nil {
		return none, err
	}
	return convert(&value)
}

// Decode unmarshals data. JSON null is an error.
func Decode(data []byte, into any, options ...json.DecodeOptionFunc) (err error) {
	// The decoder trades checks for speed, and a host must outlive a bad reply.
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("unreadable JSON: %v", r)
		}
	}()
	if string(bytes.TrimSpace(data)) == "null" {
		return errors.New("it is null")
	}
	return json.UnmarshalWithOption(data, into, options...)
}

// ConvertEach converts a list, given the conversion of an item.
func ConvertEach[W, T any](convert func(*W) (T, error)) func(*[]W) ([]T, error) {
	return func(wires *[]W) ([]T, error) {
		values := make([]T, len(*wires))
		for i := range *wires {
			var err error
			if values[i], err = convert(&(*wires)[i]); err != nil {
				return nil, fmt.Errorf("item %d: %w", i, err)
			}
		}
		return values, nil
	}
}

// Fields converts the fields of one object and keeps the first error, so that a
// missing field is an error and never a zero.
type Fields struct{ Err error }

// Fail records an error, unless one is recorded already.
func (f *Fields) Fail(format string, args ...any) {
	if f.Err == nil {
		f.Err = fmt.Errorf(format, args...)
	}
}

// Require records that the field name is missing unless present is true.
func (f *Fields) Require(name string, present bool) {
	if !present {
		f.Fail("%s is missing", name)
	}
}

// Text returns a required string field.
func (f *Fields) Text(name, value string) string {
	f.Require(name, value != "")
	return value
}

// OptionalDecimal leaves the amount unset if the field is absent or null.
func (f *Fields) OptionalDecimal(name, text string) decimal.Decimal {
	if text == "" {
		return decimal.Decimal{}
	}
	d, err := bridle.ParseAmount(text)
	if err != nil {
		f.Fail("%s: %w", name, err)
	}
	return d
}

// Decimal returns a required decimal field.
func (f *Fields) Decimal(name, text string) decimal.Decimal {
	return f.OptionalDecimal(name, f.Text(name, text))
}

// Size returns a required decimal field that is not negative.
func (f *Fields) Size(name, text string) decimal.Decimal {
	d := f.Decimal(name, text)
	if d.IsNegative() {
		f.Fail("%s is %s, below 0", name, d)
	}
	return d
}

// Price returns a required decimal field that is above zero.
func (f *Fields) Price(name, text string) decimal.Decimal {
	d := f.Decimal(name, text)
	if !d.IsPositive() {
		f.Fail("%s is %s, not above 0", name, d)
	}
	return d
}

// Time returns a required field of Unix milliseconds.
func (f *Fields) Time(name string, ms int64) time.Time {
	t, err := ParseTime(name, ms)
	if err != nil {
		f.Fail("%w", err)
	}
	return t
}

// Side returns a required side field.
func (f *Fields) Side(text string) bridle.Side {
	if text == "B" {
		return bridle.Buy
	}
	if text != "A" {
		f.Fail("side is %.20q, not A or B", text)
	}
	return bridle.Sell
}

// Ref returns an optional cloid field.
func (f *Fields) Ref(cloid string) (ref bridle.Ref) {
	if cloid == "" {
		return ref
	}
	if err := ref.UnmarshalText([]byte(cloid)); err != nil {
		f.Fail("%w", err)
	}
	return ref
}

// Address returns a required address field.
func (f *Fields) Address(name, text string) common.Address {
	f.Require(name, common.IsHexAddress(text))
	return common.HexToAddress(text)
}

// FormatAddress returns an address in lower-case hex, as the exchange does.
func FormatAddress(a common.Address) string { return hexutil.Encode(a[:]) }

// lastMillisecond is in 2200, which is still within reach of a time.Duration.
const lastMillisecond = 7258118400000

// ParseTime converts the Unix milliseconds of the field name.
func ParseTime(name string, ms int64) (time.Time, error) {
	if ms <= 0 || ms > lastMillisecond {
		return time.Time{}, fmt.Errorf("%s is missing or is no time: %d", name, ms)
	}
	return time.UnixMilli(ms).UTC(), nil
}

// Pair is a JSON array of two values of different types.
type Pair[A, B any] struct {
	First  A
	Second B
}

// UnmarshalJSON implements json.Unmarshaler.
func (p *Pair[A, B]) UnmarshalJSON(data []byte) error {
	var parts []json.RawMessage
	if err := json.Unmarshal(data, &parts); err != nil {
		return err
	}
	if len(parts) < 2 {
		return fmt.Errorf("a pair has %d items", len(parts))
	}
	return errors.Join(json.Unmarshal(parts[0], &p.First), json.Unmarshal(parts[1], &p.Second))
}

// SizeDecimals returns a szDecimals field.
func (f *Fields) SizeDecimals(n *int32) int32 {
	if n == nil || *n < 0 || *n > 18 {
		f.Fail("szDecimals is missing or out of range")
		return 0
	}
	return *n
}

// Leverage is a margin setting.
type Leverage struct {
	Type  string
	Value int
}

// Leverage returns a required leverage field.
func (f *Fields) Leverage(w Leverage) bridle.Leverage {
	f.Require("leverage", w.Type != "" && w.Value > 0)
	return bridle.Leverage{Multiple: w.Value, Isolated: w.Type != "cross"}
}
