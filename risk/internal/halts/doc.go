// Package halts is the halts and the kill switch, as stored and as pending.
//
// # Invariants
//
//   - A halt binds its own gate at once, and stays pending until the store has it.
//   - A resume never lifts a daily loss halt, and a rollback of the store never lifts any.
//   - A row is a value: each change returns a copy.
package halts
