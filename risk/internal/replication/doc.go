// Package replication is the store's row formats, and a gate's replica of them: merging, checkpoints,
// the lease and rollbacks.
//
// # Invariants
//
//   - The rows are a released format. Keys are only ever added.
//   - A row that cannot be read is an error, never an empty row.
//   - New risk is committed only at the epoch that it was evaluated at.
//   - One gate at a time has the lease. It repairs stops, logs fills and saves the checkpoint.
package replication
