// Package protection compares the stops that each position requires with those that are open, and
// plans the difference.
//
// # Invariants
//
//   - A symbol's protection state changes only in its transition function.
//   - A plan never closes more than the gates opened, other than for Flatten.
//   - A stop is cancelled only once the one that replaces it is in place.
//   - A symbol is in one round at a time.
package protection
