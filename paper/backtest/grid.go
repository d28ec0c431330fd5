package backtest

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
)

// maxCombinations bounds a [Grid].
const maxCombinations = 100_000

// Grid has the values to try for each parameter. It may have up to 100,000 combinations.
type Grid map[string][]float64

// Parameters is one combination of a [Grid].
type Parameters map[string]float64

// String returns the parameters in order of name, as in "fast=10 slow=30".
func (p Parameters) String() string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(p)) {
		pairs = append(pairs, name+"="+strconv.FormatFloat(p[name], 'f', -1, 64))
	}
	return strings.Join(pairs, " ")
}

// listCombinations orders the combinations by parameter name and then by value.
func (g Grid) listCombinations() ([]Parameters, error) {
	if len(g) == 0 {
		return nil, errors.New("backtest: Grid is empty")
	}
	combinations := []Parameters{{}}
	for _, name := range slices.Sorted(maps.Keys(g)) {
		values := slices.Compact(slices.Sorted(slices.Values(g[name])))
		switch {
		case len(values) == 0:
			return nil, fmt.Errorf("backtest: Grid[%q] has no values", name)
		case slices.ContainsFunc(values, func(value float64) bool { return math.IsNaN(value) || math.IsInf(value, 0) }):
			return nil, fmt.Errorf("backtest: Grid[%q] has a value that is not finite", name)
		case len(combinations)*len(values) > maxCombinations:
			return nil, fmt.Errorf("backtest: Grid has more than %d combinations", maxCombinations)
		}
		var extended []Parameters
		for _, partial := range combinations {
			for _, value := range values {
				parameters := maps.Clone(partial)
				parameters[name] = value
				extended = append(extended, parameters)
			}
		}
		combinations = extended
	}
	return combinations, nil
}
