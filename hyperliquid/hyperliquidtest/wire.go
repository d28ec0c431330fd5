package hyperliquidtest

import (
	"encoding/json"
	"strconv"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
)

// object is a JSON object as alternating keys and values, in the exchange's order.
type object []any

// list is a JSON array, [] when empty.
type list []any

func listOf[T any](items []T, wire func(T) object) list {
	out := make(list, len(items))
	for i, item := range items {
		out[i] = wire(item)
	}
	return out
}

// appendJSON writes v in the exchange's habits: times in milliseconds, and
// decimals as strings that always have a point.
func appendJSON(b []byte, v any) []byte {
	switch v := v.(type) {
	case object:
		b = append(b, '{')
		for i := 0; i < len(v); i += 2 {
			b = appendJSON(append(appendJSON(comma(b, i), v[i]), ':'), v[i+1])
		}
		return append(b, '}')
	case list:
		b = append(b, '[')
		for i, item := range v {
			b = appendJSON(comma(b, i), item)
		}
		return append(b, ']')
	case time.Time:
		return strconv.AppendInt(b, v.UnixMilli(), 10)
	case decimal.Decimal:
		b = append(append(b, '"'), v.String()...)
		if v.IsInteger() {
			b = append(b, ".0"...)
		}
		return append(b, '"')
	}
	text, _ := json.Marshal(v) // only strings, numbers, addresses and checked JSON come here
	return append(b, text...)
}

func comma(b []byte, index int) []byte {
	if index > 0 {
		return append(b, ',')
	}
	return b
}

// orNull returns v, or JSON's null for the zero value.
func orNull[T comparable](v T) any {
	var zero T
	if v == zero {
		return nil
	}
	return v
}

// with adds a key that the exchange leaves out unless it applies.
func (o object) with(applies bool, key string, value any) object {
	if applies {
		return append(o, key, value)
	}
	return o
}

func sideLetter(side bridle.Side) string {
	if side == bridle.Buy {
		return "B"
	}
	return "A"
}

func acceptedReply(kind string, statuses list) object {
	return object{"status", "ok", "response", object{"type", kind}.with(statuses != nil, "data", object{"statuses", statuses})}
}

func defaultReply() object { return acceptedReply("default", nil) }

func refusedReply(text string) object { return object{"status", "err", "response", text} }
