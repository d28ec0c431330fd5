package settings

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/param"
)

// value reads and formats one field of the settings as JSON.
type value struct {
	// read sets it. An error begins with name.
	read func(name string, raw json.RawMessage) error
	// format returns "" if it is not set.
	format func() string
}

// scalar returns the text of a string, number or boolean. People quote numbers
// and leave the quotes off chain ids, and neither is ambiguous.
func scalar(raw json.RawMessage) (string, bool) {
	var s string
	if raw[0] == '"' && json.Unmarshal(raw, &s) == nil {
		return strings.TrimSpace(s), true
	}
	return string(raw), raw[0] != '{' && raw[0] != '[' && !isNull(raw)
}

func newTypeError(name, expected string, raw json.RawMessage) error {
	return fmt.Errorf("%s must be %s, but is %.60s", name, expected, strings.Join(strings.Fields(string(raw)), " "))
}

func quote(s string) string {
	quoted, _ := json.Marshal(s) // a string always marshals
	return string(quoted)
}

func number(name string, raw json.RawMessage) (decimal.Decimal, error) {
	s, _ := scalar(raw)
	d, err := bridle.ParseAmount(s)
	if err != nil {
		return d, newTypeError(name, "a plain number of ordinary size, such as 2500 or 0.05", raw)
	}
	return d, nil
}

func amount(target *decimal.Decimal, r param.Range) value {
	return value{
		read: func(name string, raw json.RawMessage) (err error) {
			if *target, err = number(name, raw); err != nil {
				return err
			}
			return r.Optional(name, *target)
		},
		format: func() string {
			if !bridle.IsSet(*target) {
				return ""
			}
			return target.String()
		},
	}
}

func leverage(target *decimal.Decimal) value {
	return checked(amount(target, param.Positive), func() error {
		if target.GreaterThan(bridle.Num(100)) {
			return fmt.Errorf("leverage must be at most 100, but is %s", target)
		}
		return nil
	})
}

// positiveInteger is a count of units, from 1 to maxValue.
func positiveInteger[T int | time.Duration](target *T, unit, maxValue T) value {
	return value{
		read: func(name string, raw json.RawMessage) error {
			d, err := number(name, raw)
			if err != nil || !d.IsInteger() || !d.IsPositive() || d.GreaterThan(bridle.Num(int64(maxValue/unit))) {
				return newTypeError(name, fmt.Sprintf("a whole number from 1 to %d", int64(maxValue/unit)), raw)
			}
			*target = T(d.IntPart()) * unit
			return nil
		},
		format: func() string {
			if *target == 0 {
				return ""
			}
			return strconv.FormatInt(int64(*target/unit), 10)
		},
	}
}

func milliseconds(target *time.Duration) value {
	return positiveInteger(target, time.Millisecond, maxDuration)
}

func flag(target *bool) value {
	return value{
		read: func(name string, raw json.RawMessage) error {
			s, _ := scalar(raw)
			if *target = strings.EqualFold(s, "true"); !*target && !strings.EqualFold(s, "false") {
				return newTypeError(name, "true or false", raw)
			}
			return nil
		},
		format: func() string { return strconv.FormatBool(*target) },
	}
}

func text(target *string) value {
	return value{
		read: func(name string, raw json.RawMessage) error {
			var ok bool
			if *target, ok = scalar(raw); !ok {
				return newTypeError(name, "text", raw)
			}
			return nil
		},
		format: func() string {
			if *target == "" {
				return ""
			}
			return quote(*target)
		},
	}
}

func choice(target *string, options ...string) value {
	v := text(target)
	v.read = func(name string, raw json.RawMessage) error {
		s, _ := scalar(raw)
		if *target = strings.ToLower(s); !slices.Contains(options, *target) {
			return newTypeError(name, "one of "+strings.Join(options, ", "), raw)
		}
		return nil
	}
	return v
}

// names is a list of text, or one text with commas.
func names(target *[]string) value {
	return value{
		read: func(name string, raw json.RawMessage) error {
			*target = nil
			for _, item := range items(raw) {
				s, _ := scalar(item)
				if item[0] != '"' {
					return newTypeError(name, `a list of names, such as ["BTC", "ETH"]`, raw)
				}
				for part := range strings.SplitSeq(s, ",") {
					if part = strings.TrimSpace(part); part != "" {
						*target = append(*target, part)
					}
				}
			}
			return nil
		},
		format: func() string { return joinDelimited("[", *target, quote, "]") },
	}
}

// nonEmptyNames is for a list that would allow all if empty, where the writer may mean none.
func nonEmptyNames(target *[]string) value {
	v := names(target)
	return value{
		read: func(name string, raw json.RawMessage) error {
			if err := v.read(name, raw); err != nil || len(*target) > 0 {
				return err
			}
			return fmt.Errorf("%s is empty: name a market, or leave the key out", name)
		},
		format: func() string {
			if len(*target) == 0 {
				return ""
			}
			return v.format()
		},
	}
}

// overrides is an object of amounts by name, which may be zero.
func overrides(target *map[string]decimal.Decimal, r param.Range) value {
	r.AllowsZero = true
	return value{
		read: func(name string, raw json.RawMessage) error {
			members, err := uniqueMembers(name, raw)
			if err != nil {
				return err
			}
			*target = make(map[string]decimal.Decimal, len(members))
			for _, m := range members {
				if m.name == "" {
					return fmt.Errorf("%s has an empty name", name)
				}
				var d decimal.Decimal
				if err := amount(&d, r).read(fmt.Sprintf("%s[%.80q]", name, m.name), m.value); err != nil {
					return err
				}
				(*target)[m.name] = d
			}
			return nil
		},
		format: func() string {
			return joinDelimited("{", slices.Sorted(maps.Keys(*target)), func(name string) string { return quote(name) + ": " + (*target)[name].String() }, "}")
		},
	}
}

// records is a list of objects. bind gives an item's keys, and a check of the whole item or nil.
func records[T any](target *[]T, bind func(*T) (keys, func(name string) error)) value {
	return value{
		read: func(name string, raw json.RawMessage) error {
			list := items(raw)
			*target = make([]T, len(list))
			for i, item := range list {
				name := fmt.Sprintf("%s[%d]", name, i)
				ks, check := bind(&(*target)[i])
				err := ks.read(name, item, map[string]bool{})
				if err == nil && check != nil {
					err = check(name)
				}
				if err != nil {
					return err
				}
			}
			return nil
		},
		format: func() string {
			return joinDelimited("[", *target, func(item T) string {
				ks, _ := bind(&item)
				ks = slices.DeleteFunc(ks, func(k key) bool { return k.format() == "" })
				return joinDelimited("{", ks, func(k key) string { return quote(k.name) + ": " + k.format() }, "}")
			}, "]")
		},
	}
}

// checked adds a check that runs once the value is read.
func checked(v value, check func() error) value {
	return value{
		read: func(name string, raw json.RawMessage) error {
			if err := v.read(name, raw); err != nil {
				return err
			}
			if err := check(); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			return nil
		},
		format: v.format,
	}
}

// items returns the items of a list, or raw alone if it is not a list.
func items(raw json.RawMessage) []json.RawMessage {
	var list []json.RawMessage
	if json.Unmarshal(raw, &list) != nil {
		return []json.RawMessage{raw}
	}
	return list
}

func joinDelimited[T any](open string, list []T, format func(T) string, end string) string {
	shown := make([]string, len(list))
	for i, item := range list {
		shown[i] = format(item)
	}
	return open + strings.Join(shown, ", ") + end
}
