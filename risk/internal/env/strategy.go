package env

import (
	"slices"
	"strconv"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle/risk/internal/config"
	"github.com/bridle-go/bridle/risk/internal/ids"
)

// Strategy is a named scope of the account, with positions, limits and halts of its own.
type Strategy struct {
	Name    string          `json:"name"`
	Capital decimal.Decimal `json:"capital"`
	// Config is nil unless this gate runs the strategy. It has the strategy's own limits and stages.
	Config *config.Config `json:"-"`
}

// Strategy returns the strategy in slot. That is nil for the default scope, and until the store has named it.
func (e *Env) Strategy(slot ids.Slot) *Strategy {
	if slot == ids.DefaultSlot || int(slot) > len(e.Strategies) {
		return nil
	}
	return e.Strategies[slot-1]
}

// StrategyName returns the name of the strategy in slot, which is empty for the default scope.
func (e *Env) StrategyName(slot ids.Slot) string {
	if strategy := e.Strategy(slot); strategy != nil {
		return strategy.Name
	}
	if slot == ids.DefaultSlot {
		return ""
	}
	return "#" + strconv.Itoa(int(slot))
}

// ConfigOf returns the configuration of the scope in slot, or nil if this gate does not run it.
func (e *Env) ConfigOf(slot ids.Slot) *config.Config {
	if slot == ids.DefaultSlot {
		return e.Config
	}
	if strategy := e.Strategy(slot); strategy != nil {
		return strategy.Config
	}
	return nil
}

// FindStrategy returns the slot of the strategy called name, or DefaultSlot if there is none.
func (e *Env) FindStrategy(name string) ids.Slot {
	return ids.Slot(1 + slices.IndexFunc(e.Strategies, func(s *Strategy) bool { return s.Name == name }))
}

// MergeStrategies takes a stored list, in slot order. A strategy keeps its slot for ever.
func (e *Env) MergeStrategies(stored []Strategy) {
	for i, strategy := range stored {
		if i == len(e.Strategies) {
			e.Strategies = append(e.Strategies, &Strategy{Name: strategy.Name})
		}
		e.Strategies[i].Capital = strategy.Capital
	}
}

// RunStrategy gives the strategy in slot its configuration in this gate.
func (e *Env) RunStrategy(slot ids.Slot, settings *config.Config) { e.Strategy(slot).Config = settings }

// HasExitRules reports whether this gate runs exit rules for the scope in slot.
func (e *Env) HasExitRules(slot ids.Slot) bool {
	settings := e.ConfigOf(slot)
	return settings != nil && len(settings.ExitRules) > 0
}
