package account

import (
	"cmp"
	"fmt"
)

// CheckInvariants recomputes every running sum and index, and returns the first difference. It changes no result.
func (a *Account) CheckInvariants() error {
	if err := cmp.Or(a.Orders.CheckInvariants(), a.Positions.CheckInvariants(), a.Portfolio.CheckInvariants(), a.PnL.CheckInvariants()); err != nil {
		return fmt.Errorf("invariant violated: %w", err)
	}
	return nil
}
