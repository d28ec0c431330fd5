// Package spot is the spot balances, and the tokens that the gates bought with their PnL.
//
// # Invariants
//
//   - A swap is applied to a purchase once, whichever gates resolve it.
//   - A missing balance is a loss only where a token's own contract can remove it.
//   - Collateral that a purchase spends is reserved until a snapshot shows it.
package spot
