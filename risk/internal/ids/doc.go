// Package ids generates and parses client order ids (refs) and record ids.
//
// # Invariants
//
//   - A ref has Bridle's tag, a role, a session and a counter, so any gate can classify an order from
//     the venue alone.
//   - The legs of a bracket differ from their entry only in role.
//   - The roles' values are a stored format.
package ids
