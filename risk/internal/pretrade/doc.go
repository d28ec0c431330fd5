// Package pretrade normalizes a request, and runs the limits on it in a fixed order.
//
// # Invariants
//
//   - The limits run last, on the request exactly as it will be sent.
//   - Every exit is priced by [Checker.ExitPrice], within StopSlippage of the mark. No cap or halt
//     refuses one.
//   - Every cap only tightens with size, which the search for the largest passing size relies on.
//   - [StageRunner] and [OrderDraft.ApplyExitRules] call the host's code, so they read no state and run
//     without the gate's lock.
package pretrade
