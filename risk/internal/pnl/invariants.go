package pnl

import (
	"errors"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
	"github.com/bridle-go/bridle/risk/internal/amount"
)

// CheckInvariants recomputes the base of the daily PnL from the symbols' flows, and checks the cached bounds.
func (t *Tracker) CheckInvariants() error {
	if t.Ledger.UnpricedCount != 0 || !t.positions.Loaded {
		return nil // the next read recomputes it
	}
	if t.IsWithinBounds() {
		updated := *t
		updated.UpdatePeak()
		if updated.Ledger.trough != t.Ledger.trough || t.LossBreaches(exact.Number{}) != [2]*bridle.Refusal{} {
			return errors.New("the positions' value is within its cached bounds, but sets a peak or a trough, or reaches a loss limit")
		}
	}
	recomputed := *t
	recomputed.Rebase()
	return amount.CheckSum("the base of the daily PnL", t.Ledger.base, recomputed.Ledger.base)
}
