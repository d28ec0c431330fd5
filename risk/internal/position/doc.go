// Package position is each symbol's position, its lots with their stop levels, and its totals.
//
// # Invariants
//
//   - The lots never sum to more than the position. The rest of it is external.
//   - A slice of lots is replaced, never changed, so that the fill history can rewind to it.
//   - Whatever changes a symbol's totals invalidates them. They are recomputed when next read.
package position
