// Package executor runs a [core.Machine] against a venue, a store and a log. It has the locks, the
// goroutines, the I/O and the calls into the host's code.
//
// # Invariants
//
//   - It changes the machine only through its entry points, in one function that holds the mutex.
//   - The mutex is never held during I/O or a host's code.
//   - Every request takes one pipeline: normalize, check, reserve, commit, authorize, send, resolve,
//     log. An exit skips the checks and the commit.
//   - On a stepped venue the background tasks run inline, so a run repeats exactly.
package executor
