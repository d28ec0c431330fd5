// Package orders is the lifecycle, the indexes and the reservations of every known order.
//
// # Invariants
//
//   - An order's state changes only in its transition function. Other than by a newer snapshot, it only
//     advances.
//   - Its filled size only rises.
//   - A reservation outlives its order: it lasts until the position shows the order's fills.
//   - The running sums equal the sums over the live orders.
//   - The book calls nothing above it. Its caller takes the [Change] after each call.
package orders
