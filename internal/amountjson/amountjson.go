// Package amountjson encodes structs whose decimal fields are optional. Package
// decimal writes an unset value as 0, and the omitzero tag also drops a computed
// zero; either would change what the struct means once it is decoded.
package amountjson

import (
	"encoding/json"
	"reflect"

	"github.com/shopspring/decimal"
)

// Marshal encodes a struct of exported, untagged fields without its unset decimals.
func Marshal(value any) ([]byte, error) {
	fields := map[string]any{}
	for field, fieldValue := range reflect.ValueOf(value).Fields() {
		amount, isAmount := reflect.TypeAssert[decimal.Decimal](fieldValue)
		if !isAmount || amount != (decimal.Decimal{}) {
			fields[field.Name] = fieldValue.Interface()
		}
	}
	return json.Marshal(fields)
}
