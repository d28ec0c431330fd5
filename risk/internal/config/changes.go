package config

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle/decisionlog"
)

// ChangesTo returns the fields in which next differs from l, in the order of their declaration.
func (l *Limits) ChangesTo(next *Limits) (changes []decisionlog.Change) {
	before, after := reflect.ValueOf(*l), reflect.ValueOf(*next)
	for i := range before.NumField() {
		change := decisionlog.Change{Name: before.Type().Field(i).Name, Old: formatLimit(before.Field(i)), New: formatLimit(after.Field(i))}
		if change.Old != change.New {
			changes = append(changes, change)
		}
	}
	return changes
}

// formatLimit returns "" for a limit that is not set.
func formatLimit(field reflect.Value) string {
	if names, isList := field.Interface().([]string); isList {
		return strings.Join(names, ",")
	}
	if caps, isMap := field.Interface().(map[string]decimal.Decimal); isMap {
		var items []string
		for _, name := range slices.Sorted(maps.Keys(caps)) {
			items = append(items, name+"="+caps[name].String())
		}
		return strings.Join(items, ",")
	}
	if field.IsZero() && field.Kind() != reflect.Bool {
		return ""
	}
	return fmt.Sprint(field.Interface())
}
