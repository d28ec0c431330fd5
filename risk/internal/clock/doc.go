// Package clock has the time arithmetic and the intervals that the gate's packages share.
//
// # Invariants
//
//   - Nothing here reads a clock: the time is always an argument.
//   - A clock that jumps back cannot postpone what is due.
package clock
