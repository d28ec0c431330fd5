package settings

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/param"
	"github.com/bridle-go/bridle/risk"
)

const strategiesKey = "strategies"

// A strategy can have the keys of strategyGroups, except accountOnlyKeys.
var (
	strategyGroups  = []string{"maxTransactionAmount", "dailySpendCap", "sizing", "stopRules", "breakers", "limits"}
	accountOnlyKeys = []string{"limits.unmanaged", "limits.minLiquidationDistance", "limits.maxOpenOrders", "limits.staleAfterMs", "limits.assumedMove"}
)

// strategy is an item of strategies.
type strategy struct {
	name    string
	capital decimal.Decimal
	// own has its limits, sizing, breakers and stop rules.
	own *Settings
}

// strategyList formats the list as the file has it, so that no default is written into an item.
func strategyList(target *[]strategy, source *string) value {
	return value{
		read: func(name string, raw json.RawMessage) error {
			*target = nil
			for i, item := range items(raw) {
				next, err := readStrategy(fmt.Sprintf("%s[%d]", name, i), item)
				if err != nil {
					return err
				}
				if slices.ContainsFunc(*target, func(other strategy) bool { return other.name == next.name }) {
					return fmt.Errorf("%s has %.80q twice: keep one", name, next.name)
				}
				*target = append(*target, next)
			}
			var compact bytes.Buffer
			err := json.Compact(&compact, raw)
			*source = compact.String()
			return err
		},
		format: func() string { return cmp.Or(*source, "[]") },
	}
}

func readStrategy(name string, raw json.RawMessage) (strategy, error) {
	s := strategy{own: Default()}
	s.own.limits = risk.Limits{} // the account's caps bind it already
	ownKeys := slices.DeleteFunc(s.own.keys(), func(k key) bool {
		group, _, _ := strings.Cut(k.name, ".")
		return !slices.Contains(strategyGroups, group) || slices.Contains(accountOnlyKeys, k.name)
	})
	given := map[string]bool{}
	if err := append(keys{{"name", text(&s.name)}, {"capitalUsd", amount(&s.capital, param.Positive)}}, ownKeys...).read(name, raw, given); err != nil {
		return s, err
	}
	for path := range given {
		s.own.given[section+strings.TrimPrefix(path, name)] = true
	}
	if s.name == "" || !bridle.IsSet(s.capital) {
		return s, fmt.Errorf("%s needs a name and a capitalUsd", name)
	}
	if err := cmp.Or(s.own.validate(), requireLimits(&s.own.limits, nil, nil)); err != nil {
		return s, fmt.Errorf("%s (%.80s): %s", name, s.name, strings.NewReplacer("settings: ", "", section+".", "").Replace(err.Error()))
	}
	return s, nil
}

// StrategyNames returns the names in "strategies", in the file's order.
func (s *Settings) StrategyNames() (names []string) {
	for _, strategy := range s.strategies {
		names = append(names, strategy.name)
	}
	return names
}

// Strategy returns the configuration of the strategy called name, for [risk.Manager.AddStrategy].
func (s *Settings) Strategy(name string) (risk.StrategyConfig, error) {
	i := slices.IndexFunc(s.strategies, func(other strategy) bool { return other.name == name })
	if i < 0 {
		return risk.StrategyConfig{}, fmt.Errorf("settings: %s.%s has no strategy %.80q, only %q", section, strategiesKey, name, s.StrategyNames())
	}
	own := s.strategies[i].own
	return risk.StrategyConfig{
		Limits: own.Limits(), Capital: s.strategies[i].capital, Sizer: own.buildSizer(), Checks: own.breakers(), ExitRules: own.exitRules(),
	}, nil
}
