// Package sqlstore keeps a gate's reservations, halts, kill switch and counters in
// SQLite or PostgreSQL, so that they outlive the process and bind every process
// that trades the account.
//
// # One machine
//
// Give [Open] a file path, and pass the result as [risk.Config.Store]. The file
// is made if it is missing, and every commit is synced to the disk. Any number
// of processes may open it at once. Keep it on a local disk, together with the
// -wal and -shm files beside it: SQLite does not work over a network file system.
//
// # Several machines
//
// Give [Open] a URL such as postgres://bot@db.example.com/trading. It makes the
// tables bridle_store and bridle_journal. A store
// serves one account, so give each account its own schema with
// ?search_path=NAME. A password may be in the URL, in PGPASSWORD or in a .pgpass
// file; it never appears in an error.
//
// The URL may name a pooler such as PgBouncer in transaction mode, or several
// hosts, of which the writable one is used:
// postgres://bot@db1.example.com,db2.example.com/trading.
//
// # The decision log
//
// [Store.OpenLog] keeps a decision log beside the store.
//
// # When something is wrong
//
// A call fails after five seconds without an answer; opening, and loading the
// whole store, may take a minute. While calls fail a gate refuses entries and
// still gets out of positions. Once the server is back or the disk has room, the
// same Store works again.
//
// A failover to an asynchronous standby can lose the latest commits. A Store that
// wrote or read one of them detects that, even if another process has since
// reached the same version, and returns [risk.ErrStoreRolledBack]. Its gate then
// writes the lost rows again, and refuses entries until it has reconciled.
//
// A store never starts afresh by itself. One that is corrupt, cut short, emptied
// or written by a newer release is an error, and so is a file that holds some
// other database. What cannot be seen is a loss that leaves a valid store behind
// while no gate is running: all its files deleted, an old backup restored, or
// the -wal file lost after a crash.
//
// # Size
//
// Rows that have been overwritten or have expired are deleted in the background,
// so size and start-up time follow what is live, not what has ever been traded.
package sqlstore
