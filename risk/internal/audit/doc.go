// Package audit builds decision records, and keeps the outbox that logs each of them once.
//
// # Invariants
//
//   - An order's row says whether its record covers its fills.
//   - After a failed append, a restart or a change of lease, the end of the log is scanned before
//     anything is written again.
//   - Records for which nothing was sent are rate-limited, and those over the limit are counted.
package audit
