package agent

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/goccy/go-json"
	"github.com/google/jsonschema-go/jsonschema"
	"github.com/shopspring/decimal"
	"github.com/tidwall/gjson"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
)

// maxArguments bounds a call's arguments, in bytes of JSON.
const maxArguments = 4 << 20

// normalizer checks arguments against their schema and writes them in the one
// spelling that the tool, the hooks and the person all see: numbers as numbers,
// choices in their own case, defaults filled in and blanks left out.
type normalizer struct {
	out []byte
	// loose skips maximum and exclusiveMinimum.
	loose bool
	// reason is the top-level argument of that name.
	reason string
}

func (n *normalizer) arguments(s *jsonschema.Schema, raw []byte) *Error {
	if len(raw) > maxArguments {
		return newArgumentError("", "is %d bytes long, and may be %d at most", len(raw), maxArguments)
	}
	if raw = bytes.TrimSpace(raw); len(raw) == 0 || string(raw) == "null" {
		raw = []byte("{}")
	}
	if !json.Valid(raw) {
		return newArgumentError("", "is not valid JSON: %v", json.Unmarshal(raw, new(any)))
	}
	n.out = make([]byte, 0, len(raw)+32)
	return n.object(s, string(raw), "")
}

func (n *normalizer) value(s *jsonschema.Schema, raw, field string) *Error {
	switch s.Type {
	case "object":
		return n.object(s, raw, field)
	case "array":
		return n.array(s, raw, field)
	case "string":
		return n.text(s, raw, field)
	case "number", "integer":
		return n.number(s, raw, field)
	case "boolean":
		word := strings.ToLower(strings.TrimSpace(unquote(raw)))
		if word != "true" && word != "false" {
			return newArgumentError(field, "must be true or false, not %.40s", raw)
		}
		raw = word
	}
	n.out = append(n.out, raw...)
	return nil
}

// member is a name with its value in JSON.
type member struct{ name, value string }

// parseMembers appends the members of a valid JSON object to list, and sorts it by name.
func parseMembers(list []member, raw, field string) ([]member, *Error) {
	if raw[0] != '{' {
		return nil, newArgumentError(field, "must be a JSON object, not %.40s", raw)
	}
	for key, value := range gjson.Parse(raw).ForEach {
		list = append(list, member{unquote(key.Raw), value.Raw})
	}
	slices.SortFunc(list, func(a, b member) int { return strings.Compare(a.name, b.name) })
	for i := 1; i < len(list); i++ {
		if list[i].name == list[i-1].name {
			return nil, newArgumentError(joinFieldPath(field, list[i].name), "is given twice")
		}
	}
	return list, nil
}

func (n *normalizer) object(s *jsonschema.Schema, raw, field string) *Error {
	given, err := parseMembers(make([]member, 0, 16), raw, field)
	if err != nil {
		return err
	}
	n.out = append(n.out, '{')
	if s.Properties == nil {
		err = n.entries(s.AdditionalProperties, given, field)
	} else {
		err = n.properties(s, given, field)
	}
	n.out = append(bytes.TrimSuffix(n.out, []byte(",")), '}')
	return err
}

// entries writes the members of a Go map.
func (n *normalizer) entries(s *jsonschema.Schema, given []member, field string) *Error {
	for _, m := range given {
		key, _ := json.Marshal(m.name) // a string cannot fail
		n.out = append(append(n.out, key...), ':')
		if err := n.value(s, m.value, joinFieldPath(field, m.name)); err != nil {
			return err
		}
		n.out = append(n.out, ',')
	}
	return nil
}

// properties writes the members of a Go struct.
func (n *normalizer) properties(s *jsonschema.Schema, given []member, field string) *Error {
	for _, m := range given {
		if !slices.Contains(s.PropertyOrder, m.name) {
			return newArgumentError(joinFieldPath(field, m.name), "is not an argument (known: %s)", formatNames(s.PropertyOrder))
		}
	}
	for _, name := range s.PropertyOrder {
		property := s.Properties[name]
		value := string(property.Default)
		if i := slices.IndexFunc(given, func(m member) bool { return m.name == name }); i >= 0 && !isBlank(property, given[i].value) {
			value = given[i].value
		}
		if value == "" {
			if slices.Contains(s.Required, name) {
				return newArgumentError(joinFieldPath(field, name), "is required")
			}
			continue
		}
		n.out = append(append(append(n.out, '"'), name...), '"', ':') // a json tag holds nothing to escape
		if err := n.value(property, value, joinFieldPath(field, name)); err != nil {
			return err
		}
		n.out = append(n.out, ',')
	}
	return nil
}

// isBlank reports whether a value stands for one that was left out.
func isBlank(s *jsonschema.Schema, raw string) bool {
	if raw != `""` {
		return raw == "null"
	}
	return s.Type == "number" || s.Type == "integer" || s.Type == "boolean" || s.Type == "string" && (s.MinLength == nil || *s.MinLength > 0)
}

func (n *normalizer) array(s *jsonschema.Schema, raw, field string) *Error {
	var items []json.RawMessage
	if raw[0] != '[' || json.Unmarshal([]byte(raw), &items) != nil {
		return newArgumentError(field, "must be an array, not %.40s", raw)
	}
	if s.MaxItems != nil && len(items) != *s.MaxItems {
		return newArgumentError(field, "must have %d items, not %d", *s.MaxItems, len(items))
	}
	n.out = append(n.out, '[')
	for i, item := range items {
		if err := n.value(s.Items, string(item), field+"["+strconv.Itoa(i)+"]"); err != nil {
			return err
		}
		n.out = append(n.out, ',')
	}
	n.out = append(bytes.TrimSuffix(n.out, []byte(",")), ']')
	return nil
}

func (n *normalizer) text(s *jsonschema.Schema, raw, field string) *Error {
	if raw[0] != '"' {
		return newArgumentError(field, "must be a string, not %.40s", raw)
	}
	written := unquote(raw)
	text := written
	switch {
	case s.MaxLength != nil && len(text) > *s.MaxLength:
		return newArgumentError(field, "is %d bytes long, and may be %d at most", len(text), *s.MaxLength)
	case s.MinLength != nil && len(text) < *s.MinLength:
		return newArgumentError(field, "must be at least %d bytes long", *s.MinLength)
	case s.Enum != nil:
		choice, ok := matchEnum(s.Enum, strings.TrimSpace(text))
		if !ok {
			return newArgumentError(field, "must be one of %v, not %.40s", s.Enum, raw)
		}
		text = choice
	case field == "reason":
		n.reason = text
	}
	// Written afresh, so that no escape can disguise a letter from a hook.
	if text == written && isUnescapedString(raw) {
		n.out = append(n.out, raw...)
		return nil
	}
	quoted, _ := marshal(text) // a string cannot fail
	n.out = append(n.out, quoted...)
	return nil
}

// matchEnum finds text among the choices. A word matches in any case, but a
// quantity must be exact: "1M" is a month, not a minute.
func matchEnum(choices []any, text string) (string, bool) {
	if slices.Contains(choices, any(text)) {
		return text, true
	}
	if first, _ := utf8.DecodeRuneInString(text); unicode.IsLetter(first) {
		for _, choice := range choices {
			if word, _ := choice.(string); strings.EqualFold(word, text) {
				return word, true
			}
		}
	}
	return "", false
}

func (n *normalizer) number(s *jsonschema.Schema, raw, field string) *Error {
	d, err := bridle.ParseAmount(strings.TrimSpace(unquote(raw)))
	switch {
	case err != nil:
		return newArgumentError(field, "must be a number: %v", err)
	case s.Type == "integer" && !d.IsInteger():
		return newArgumentError(field, "must be a whole number, not %s", d)
	case s.Minimum != nil && d.LessThan(toDecimal(*s.Minimum)):
		return newArgumentError(field, "must be at least %s, not %s", toDecimal(*s.Minimum), d)
	case !n.loose && s.ExclusiveMinimum != nil && !d.GreaterThan(toDecimal(*s.ExclusiveMinimum)):
		return newArgumentError(field, "must be above %s, not %s", toDecimal(*s.ExclusiveMinimum), d)
	case !n.loose && s.Maximum != nil && d.GreaterThan(toDecimal(*s.Maximum)):
		return newArgumentError(field, "must be at most %s, not %s", toDecimal(*s.Maximum), d)
	}
	n.out = exact.Append(n.out, d)
	return nil
}

func toDecimal(f float64) decimal.Decimal { return decimal.NewFromFloat(f) }

// isUnescapedString reports whether a JSON string is its own text between quotes.
func isUnescapedString(raw string) bool {
	return strings.IndexByte(raw, '\\') < 0 && utf8.ValidString(raw)
}

// unquote returns the text of a JSON string, and any other value as it is written.
func unquote(raw string) string {
	if raw[0] != '"' {
		return raw
	}
	if isUnescapedString(raw) {
		return raw[1 : len(raw)-1]
	}
	var text string
	_ = json.Unmarshal([]byte(raw), &text) // the whole input is known to be valid
	return text
}

// joinFieldPath names a member of field. The name may be the model's, and of any length.
func joinFieldPath(field, name string) string {
	if len(name) > 80 {
		name = strings.ToValidUTF8(name[:80], "") + "…"
	}
	if field == "" {
		return name
	}
	return field + "." + name
}

func formatNames(names []string) string {
	if len(names) == 0 {
		return "none"
	}
	return strings.Join(names, ", ")
}
