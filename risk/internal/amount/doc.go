// Package amount has the decimal arithmetic and formatting that the gate's packages share.
//
// # Invariants
//
//   - No function rounds unless its name says so.
//   - A function returns one of its operands where it can, since every operation on a decimal
//     allocates.
package amount
