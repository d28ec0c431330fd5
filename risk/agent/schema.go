package agent

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/shopspring/decimal"
)

// schemaFor derives the schema of a tool's arguments from their struct.
func schemaFor(t reflect.Type) (*jsonschema.Schema, error) {
	schema, err := jsonschema.ForType(t, &jsonschema.ForOptions{
		TypeSchemas: map[reflect.Type]*jsonschema.Schema{
			reflect.TypeFor[decimal.Decimal](): {Type: "number"},
			reflect.TypeFor[json.Number]():     {Type: "number"},
			reflect.TypeFor[json.RawMessage](): {},
		},
	})
	if err != nil {
		return nil, err
	}
	if t.Kind() != reflect.Struct || schema.Type != "object" {
		return nil, fmt.Errorf("the arguments must be a struct, not %s", t)
	}
	return schema, applyConstraints(schema, t)
}

// applyConstraints adds to s what the tags of t's fields ask for, at every depth.
func applyConstraints(s *jsonschema.Schema, t reflect.Type) error {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	// Null counts as absent, and several model APIs take only a single type.
	if len(s.Types) == 2 && s.Types[0] == "null" {
		s.Type, s.Types = s.Types[1], nil
	}
	switch {
	case s.Items != nil:
		return applyConstraints(s.Items, t.Elem())
	case t.Kind() == reflect.Map:
		return applyConstraints(s.AdditionalProperties, t.Elem())
	case s.Type != "object":
		return nil
	case s.Properties == nil:
		s.Properties = map[string]*jsonschema.Schema{} // some APIs require the key
	}
	for _, field := range reflect.VisibleFields(t) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		name = cmp.Or(name, field.Name)
		property := s.Properties[name]
		if property == nil || field.Anonymous || !field.IsExported() {
			continue
		}
		if err := applyConstraints(property, field.Type); err != nil {
			return err
		}
		if property.Type == "string" && slices.Contains(s.Required, name) {
			property.MinLength = new(1)
		}
		if err := applyTags(property, field.Tag); err != nil {
			return fmt.Errorf("field %s: %w", field.Name, err)
		}
	}
	return nil
}

func applyTags(s *jsonschema.Schema, tag reflect.StructTag) error {
	if values, ok := tag.Lookup("enum"); ok {
		if s.Type != "string" {
			return errors.New("enum is for strings")
		}
		for value := range strings.SplitSeq(values, ",") {
			s.Enum = append(s.Enum, strings.TrimSpace(value))
		}
		s.MinLength = nil
	}
	for key, bound := range map[string]any{
		"minimum": &s.Minimum, "exclusiveMinimum": &s.ExclusiveMinimum, "maximum": &s.Maximum,
		"minLength": &s.MinLength, "maxLength": &s.MaxLength,
	} {
		value, ok := tag.Lookup(key)
		if !ok {
			continue
		}
		if isText := strings.HasSuffix(key, "Length"); isText && s.Type != "string" || !isText && s.Type != "number" && s.Type != "integer" {
			return fmt.Errorf("%s does not apply to type %q", key, s.Type)
		}
		if json.Unmarshal([]byte(value), bound) != nil {
			return fmt.Errorf("%s is %q, which is not a number", key, value)
		}
	}
	if value, ok := tag.Lookup("default"); ok {
		var n normalizer
		if err := n.value(s, strconv.Quote(value), "default"); err != nil {
			return err.Err
		}
		s.Default = n.out
	}
	return nil
}
