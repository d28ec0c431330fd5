// Package env is what every layer of one gate's state shares: the configuration, the venue's
// description, the id generator and the sequence.
//
// # Invariants
//
//   - The sequence only rises, so it orders events against the reads that are under way.
package env
