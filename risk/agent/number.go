package agent

import (
	"encoding/json"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
)

// number writes an amount as a JSON number with its exact digits.
func number(d decimal.Decimal) json.Number { return json.Number(exact.String(d)) }

// optional is number for a key that is left out when the amount is not set.
func optional(d decimal.Decimal) json.Number {
	if !bridle.IsSet(d) {
		return ""
	}
	return number(d)
}

// nullable is number for a key that is null when the amount is not set.
func nullable(d decimal.Decimal) *json.Number {
	if !bridle.IsSet(d) {
		return nil
	}
	return new(number(d))
}

func optionalPercent(fraction decimal.Decimal) json.Number {
	if !bridle.IsSet(fraction) {
		return ""
	}
	return number(fraction.Shift(2))
}
