// Package decisionlog is the append-only record of what was asked of the gate,
// why, and what came of it.
//
// # Keeping a log
//
// [Open] gives a log in a JSON Lines file and [NewMemory] one in memory; hand
// either to the gate. Package sqllog keeps the same records in SQL tables, and
// [Tee] writes to several logs at once.
//
// # Reading one
//
// [Recent] returns the latest records, and [Log.Records] goes through those that
// match a [Filter]. Neither loads the file. [OpenReadOnly] opens a log that
// another process is writing. The file is meant for other tools too:
//
//	jq -r 'select(.risk.allowed == false) | [.time, .risk.code, .reason] | @tsv' decisions.jsonl
//
// The file may be rotated or deleted while it is open: later records go to its path.
//
// # Durability
//
// A record that Append has accepted survives the death of the process. A crash
// or a full disk can tear a line; that costs the torn record only. The file is
// synced when it is closed, so a power failure can lose the latest records. Nothing
// here is tamper-proof, and a reason is only what the caller claimed.
//
// A record can be at most 16 MiB. Text that is not UTF-8 is repaired, and a number
// too large or too fine to be an amount is written as "out of range".
package decisionlog
