// Package param validates and formats the settings and numbers that a host supplies.
package param

import (
	"fmt"
	"reflect"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
)

// Range is the values that a setting may have. The zero Range is every amount above 0.
type Range struct {
	// Max is the upper bound, or zero for none. ExcludesMax makes it exclusive.
	Max         int64
	ExcludesMax bool
	// AllowsZero includes 0.
	AllowsZero bool
}

// The common ranges.
var (
	Positive    = Range{}
	NotNegative = Range{AllowsZero: true}
	Fraction    = Range{Max: 1}
	BelowOne    = Range{Max: 1, ExcludesMax: true}
	// Multiple is for a share of equity that leverage can take past 1.
	Multiple = Range{Max: 100}
)

// Optional returns an error that begins with name if v is set and out of range.
func (r Range) Optional(name string, v decimal.Decimal) error {
	if !bridle.IsSet(v) {
		return nil
	}
	if err := bridle.CheckAmount(v); err != nil {
		return fmt.Errorf("%s %w", name, err)
	}
	const hint = "a ratio is a fraction: 0.05 is 5%"
	switch order := exact.Of(v).Cmp(exact.New(r.Max, 0)); {
	case r.AllowsZero && v.IsNegative():
		return fmt.Errorf("%s must not be negative, but is %s", name, v)
	case !r.AllowsZero && !v.IsPositive():
		return fmt.Errorf("%s must be above 0, but is %s", name, v)
	case r.ExcludesMax && order >= 0:
		return fmt.Errorf("%s must be below %d, but is %s (%s)", name, r.Max, v, hint)
	case r.Max > 0 && order > 0:
		return fmt.Errorf("%s must be at most %d, but is %s (%s)", name, r.Max, v, hint)
	}
	return nil
}

// Required is like [Range.Optional], but v must be set.
func (r Range) Required(name string, v decimal.Decimal) error {
	if !bridle.IsSet(v) {
		return fmt.Errorf("%s is required", name)
	}
	return r.Optional(name, v)
}

// Duration returns an error that begins with name if d is neither zero nor a
// millisecond or more. Anything between is a number that lacks its unit.
func Duration(name string, d time.Duration) error {
	switch {
	case d < 0:
		return fmt.Errorf("%s must not be negative, but is %s", name, d)
	case d > 0 && d < time.Millisecond:
		return fmt.Errorf("%s must be at least 1ms, but is %s (a duration needs its unit, as in %d*time.Second)", name, d, d)
	}
	return nil
}

// RequiredDuration is like [Duration], but d must not be zero.
func RequiredDuration(name string, d time.Duration) error {
	if d <= 0 {
		return fmt.Errorf("%s must be above 0, but is %s", name, d)
	}
	return Duration(name, d)
}

// IsTypedNil reports whether v is a nil pointer or function inside an interface,
// which does not compare equal to nil.
func IsTypedNil(v any) bool {
	value := reflect.ValueOf(v)
	return (value.Kind() == reflect.Pointer || value.Kind() == reflect.Func) && value.IsNil()
}

// Trim truncates the amounts that a host's code computed to the decimals that an
// amount may have, since each product adds to them. It reports whether all are
// then within the bounds of [bridle.CheckAmount].
func Trim(amounts ...*decimal.Decimal) bool {
	const keptDecimals, maxDecimals = 20, 100_000
	for _, d := range amounts {
		if bridle.CheckAmount(*d) == nil {
			continue
		}
		if d.Exponent() >= -maxDecimals {
			*d = d.Truncate(keptDecimals)
		}
		if bridle.CheckAmount(*d) != nil {
			return false
		}
	}
	return true
}

// USD formats an amount, rounded up to the cent so that one past a cap never reads as equal to it.
func USD(v decimal.Decimal) string { return "$" + v.RoundCeil(2).StringFixed(2) }

// Percent formats a fraction, rounded up for the same reason.
func Percent(v decimal.Decimal) string { return v.Shift(2).RoundCeil(3).String() + "%" }
