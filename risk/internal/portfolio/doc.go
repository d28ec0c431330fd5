// Package portfolio sums the symbols' totals into equity, exposure, margin and the loss at the stops.
//
// # Invariants
//
//   - After [Portfolio.Refresh] each sum equals the sum over the symbols.
//   - Only the symbols that have changed are recomputed, so a check costs the same however much is
//     open.
package portfolio
