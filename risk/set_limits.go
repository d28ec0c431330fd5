package risk

import (
	"context"
	"fmt"
	"slices"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/internal/config"
)

// SetLimits replaces all the limits of a running gate, in one step: every entry is held to
// the old limits or to the new. To change one, start from the Limits of [Manager.Config].
// After an error nothing has changed. The change is logged with its old and new values.
//
// Raising a limit lifts no halt. Lowering a loss limit to what is already lost halts the gate, and
// closes its positions, at once. Lowering any other limit closes nothing. Removing a symbol cancels
// the resting entries that this gate placed there; its position keeps its stop, and can be closed.
//
// The limits are not stored, and bind no other gate on the store. [Limits.Unmanaged] cannot
// change, since it determines the equity that the day's PnL is measured on.
func (m *Manager) SetLimits(ctx context.Context, limits Limits, reason string) error {
	if !m.isOpened() {
		return errNotOpened
	}
	if err := bridle.ValidateReason(reason); err != nil {
		return err
	}
	if err := limits.validate(m.config.Swaps != nil); err != nil {
		return err
	}
	if err := limits.validateSwaps(m.config.Swaps); err != nil {
		return err
	}
	if current := m.executor.Limits().Unmanaged; !containsAll(current, limits.Unmanaged) || !containsAll(limits.Unmanaged, current) {
		return fmt.Errorf("risk: Limits.Unmanaged cannot change from %v to %v while the gate runs", current, limits.Unmanaged)
	}
	limits = limits.withDefaults()
	if err := limits.fitOrderLimit(new(m.executor.Venue().Info().Limits)); err != nil {
		return err
	}
	return m.executor.SetLimits(ctx, new(config.Limits(limits)), reason)
}

func containsAll(symbols, names []string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return !config.IsListed(symbols, name) })
}
