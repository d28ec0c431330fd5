// Package account applies venue events and snapshots to the packages below it, in one fixed order.
//
// # Invariants
//
//   - Each fill and funding payment is counted once, and a symbol's fills in the order in which they
//     happened.
//   - A snapshot is a consistent cut: what the stream has reported and the snapshot does not reflect is
//     applied on top of it.
//   - No halt latches from a snapshot that disagrees with the events, and no halt closes before a
//     snapshot confirms it.
//   - Absence from a truncated list ends no order.
package account
