// Package wire encodes the exchange's actions and decodes its replies. It does no I/O.
//
// Invariants:
//   - An action's JSON and the msgpack that is signed are written in one pass.
//   - A missing or malformed field is an error, never a zero. Unknown fields and
//     statuses pass.
//   - A reduce-only order's filled size is never inferred from its remaining size.
package wire
