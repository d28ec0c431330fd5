package stats

import (
	"encoding/json"
	"fmt"
	"math"
)

// Metric is a statistic that may be undefined. The zero value is undefined. In JSON it is a number or null.
type Metric struct {
	value   float64
	defined bool
}

// NewMetric returns value as a Metric, which is undefined if value is NaN or infinite.
func NewMetric(value float64) Metric {
	if math.IsNaN(value) || math.IsInf(value, 0) {
		return Metric{}
	}
	return Metric{value, true}
}

// Float64 returns the value, and whether it is defined.
func (m Metric) Float64() (value float64, defined bool) { return m.value, m.defined }

// String returns the value to two decimals, or "undefined".
func (m Metric) String() string { return m.format("%.2f", 1) }

// Percent returns a fraction as a percentage, such as "12.50%", or "undefined".
func (m Metric) Percent() string { return m.format("%.2f%%", 100) }

func (m Metric) format(layout string, scale float64) string {
	if !m.defined {
		return "undefined"
	}
	return fmt.Sprintf(layout, m.value*scale)
}

// MarshalJSON implements [json.Marshaler].
func (m Metric) MarshalJSON() ([]byte, error) {
	if !m.defined {
		return []byte("null"), nil
	}
	return json.Marshal(m.value)
}

// UnmarshalJSON implements [json.Unmarshaler].
func (m *Metric) UnmarshalJSON(data []byte) error {
	value := math.NaN() // null leaves it unchanged
	err := json.Unmarshal(data, &value)
	*m = NewMetric(value)
	return err
}
