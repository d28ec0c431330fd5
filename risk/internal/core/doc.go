// Package core is the gate's state machine. [Machine] is its only way in:
//
//   - [Machine.Step] applies an [Input], and [Machine.Start] begins a [Task].
//   - [Machine.Normalize], [Machine.Reserve], [Machine.Authorize] and [Machine.Complete] take a [Request] through the pipeline.
//   - [Machine.Ready] returns the events and wake-ups that resulted, and [Machine.View] reads the state.
//
// # Invariants
//
//   - It does no I/O, starts no goroutine and is given the time.
//   - Checking and reserving are one call.
//   - [Machine.Authorize] is the only source of anything to send.
//   - Under the build tag invariants, [Machine.Ready] recomputes every running sum.
package core
