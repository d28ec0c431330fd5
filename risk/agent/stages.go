package agent

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk"
)

// stageSummary describes a stage that entries or positions pass besides the limits.
type stageSummary struct {
	Kind     string `json:"kind"`
	Name     string `json:"name"`
	Settings any    `json:"settings,omitempty"`
}

// gateStages is the part of a gate's configuration that get_limits describes.
type gateStages struct {
	tokens    bridle.TokenResolver
	summaries []stageSummary
}

func newGateStages(config *risk.Config) gateStages {
	stages := gateStages{tokens: config.Tokens}
	add := func(kind string, stage any) {
		if stage == nil {
			return
		}
		name := "custom"
		if named, ok := stage.(interface{ Name() string }); ok {
			name = named.Name()
		}
		stages.summaries = append(stages.summaries, stageSummary{kind, name, describeSettings(reflect.ValueOf(stage))})
	}
	add("tokens", config.Tokens)
	add("sizer", config.Sizer)
	for _, check := range config.Checks {
		add("check", check)
	}
	for _, rule := range config.ExitRules {
		add("exitRule", rule)
	}
	return stages
}

// findBlocked returns the token resolver's reason for each of symbols that it refuses.
func (s *gateStages) findBlocked(ctx context.Context, symbols []string) map[string]string {
	if s.tokens == nil {
		return nil
	}
	blocked := map[string]string{}
	for _, symbol := range symbols {
		_, err := s.tokens.Resolve(ctx, bridle.Token{Symbol: symbol}, false)
		if refusal, ok := errors.AsType[*bridle.Refusal](err); ok {
			blocked[symbol] = refusal.Reason
		}
	}
	return blocked
}

var modulePath = reflect.TypeFor[bridle.Order]().PkgPath()

// describeSettings returns value for JSON, without what is not set, or nil. It shows the
// fields of Bridle's own types only, since those of a host's stage may hold a secret.
func describeSettings(value reflect.Value) any {
	switch v := value.Interface().(type) {
	case decimal.Decimal:
		return number(v)
	case time.Duration:
		return v.String()
	}
	switch value.Kind() {
	case reflect.Bool, reflect.Int, reflect.Float64:
		return value.Interface()
	case reflect.String:
		if isHostType(value.Type()) {
			return nil
		}
		return value.String()
	case reflect.Interface, reflect.Pointer:
		if value.IsNil() {
			return nil
		}
		return describeSettings(value.Elem())
	case reflect.Slice, reflect.Map, reflect.Struct:
		if !isHostType(value.Type()) {
			return describeElements(value)
		}
	}
	return nil
}

func isHostType(t reflect.Type) bool {
	path := t.PkgPath()
	return path != "" && path != modulePath && (!strings.HasPrefix(path, modulePath+"/") || strings.HasSuffix(path, "_test"))
}

func describeElements(value reflect.Value) any {
	members := map[string]any{}
	switch value.Kind() {
	case reflect.Slice:
		var items []any
		for _, item := range value.Seq2() {
			items = append(items, describeSettings(item))
		}
		return items
	case reflect.Map:
		for key, item := range value.Seq2() {
			members[fmt.Sprint(key)] = describeSettings(item)
		}
	default:
		for field, item := range value.Fields() {
			if !field.IsExported() || item.IsZero() {
				continue
			}
			if described := describeSettings(item); described != nil {
				members[strings.ToLower(field.Name[:1])+field.Name[1:]] = described
			}
		}
	}
	if len(members) == 0 {
		return nil
	}
	return members
}
