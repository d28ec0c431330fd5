package decisionlog

import (
	"bytes"
	"encoding/json"
	"strconv"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
)

// The types in this file decode a value of an unexpected type as empty, so that
// one bad value does not lose its record.

const (
	// outOfRange is written for an amount that would take too long to print. A refused request can contain one.
	outOfRange      = `"out of range"`
	maxAmountLength = 256
)

// amount is a JSON number with exact digits, whatever the decimal package's global settings.
type amount decimal.Decimal

// ifSet returns nil if d is not set.
func ifSet(d *decimal.Decimal) *amount {
	if !bridle.IsSet(*d) {
		return nil
	}
	return (*amount)(d)
}

func (a *amount) value() decimal.Decimal {
	if a == nil {
		return decimal.Decimal{}
	}
	return decimal.Decimal(*a)
}

func (a *amount) MarshalJSON() ([]byte, error) {
	return appendAmount(make([]byte, 0, 16), a.value(), ""), nil
}

func (a *amount) UnmarshalJSON(data []byte) error {
	*a = amount(parseAmount(data))
	return nil
}

// quotedAmount is an amount in a JSON string.
type quotedAmount amount

func (a *quotedAmount) MarshalJSON() ([]byte, error) {
	return appendAmount(make([]byte, 0, 16), decimal.Decimal(*a), `"`), nil
}

func (a *quotedAmount) UnmarshalJSON(data []byte) error { return (*amount)(a).UnmarshalJSON(data) }

// integer also decodes from 7.0 and "7", as other tools rewrite it.
type integer int64

func (i *integer) UnmarshalJSON(data []byte) error {
	*i = integer(parseAmount(data).IntPart())
	return nil
}

func appendAmount(b []byte, d decimal.Decimal, quote string) []byte {
	if !isInRange(d) {
		return append(b, outOfRange...)
	}
	return append(exact.Append(append(b, quote...), d), quote...)
}

// parseAmount reads a JSON number or a string that contains one. Anything else is not set.
func parseAmount(data []byte) decimal.Decimal {
	if len(data) > maxAmountLength {
		return decimal.Decimal{}
	}
	d, err := decimal.NewFromString(string(bytes.Trim(data, `"`)))
	if err != nil || !isInRange(d) {
		return decimal.Decimal{}
	}
	return d
}

// isInRange is wider than [bridle.CheckAmount], to admit products of amounts too.
func isInRange(d decimal.Decimal) bool {
	exponent := int(d.Exponent())
	return exponent >= -120 && exponent <= 18 && d.NumDigits()+max(exponent, 0) <= 200
}

// positions is a JSON object by symbol. Unlike a map, it keeps its order.
type positions []PositionValue

func (p positions) MarshalJSON() ([]byte, error) {
	b := append(make([]byte, 0, 2+24*len(p)), '{')
	for i := range p {
		if i > 0 {
			b = append(b, ',')
		}
		b = append(append(b, quoteString(p[i].Symbol)...), ':')
		b = appendAmount(b, p[i].USD, "")
	}
	return append(b, '}'), nil
}

func (p *positions) UnmarshalJSON(data []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	if token, err := decoder.Token(); token != json.Delim('{') {
		return err
	}
	for decoder.More() {
		key, err := decoder.Token()
		if err != nil {
			return err
		}
		var usd amount
		if err := decoder.Decode(&usd); err != nil {
			return err
		}
		symbol, _ := key.(string)
		*p = append(*p, PositionValue{Symbol: symbol, USD: usd.value()})
	}
	return nil
}

func quoteString(s string) []byte {
	quoted, _ := json.Marshal(s) // cannot fail for a string
	return quoted
}

// formatTime returns UTC with milliseconds. Package time has a fast path for RFC 3339 only, which has none.
func formatTime(t time.Time) string {
	b := t.UTC().AppendFormat(make([]byte, 0, 32), time.RFC3339)
	b = strconv.AppendInt(b[:len(b)-1], int64(1000+t.Nanosecond()/1e6), 10)
	b[len(b)-4] = '.' // replaces the leading 1
	return string(append(b, 'Z'))
}

// timeLayouts has the log's own layout, and those of other tools that rewrite one.
var timeLayouts = []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02 15:04:05Z07:00", "2006-01-02 15:04:05Z0700"}

// parseTime returns the zero time if text is in none of the layouts.
func parseTime(text string) time.Time {
	if text == "" {
		return time.Time{}
	}
	for _, layout := range timeLayouts {
		if t, err := time.Parse(layout, text); err == nil {
			return t.UTC()
		}
	}
	return time.Time{}
}
