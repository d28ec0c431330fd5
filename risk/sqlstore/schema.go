package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
)

const schemaVersion = 1

// createTablesSQL returns the statements that create the tables, given the database's types for a row number and for bytes.
//
// The journal only grows at its end, and has no index but its row numbers, so
// that a commit writes as little as one page. The store's version is the number
// of its newest row. Keys are bytes because they hold ids that users choose.
func createTablesSQL(number, bytes string) string {
	return fmt.Sprintf(`
CREATE TABLE bridle_store (
	schema_version BIGINT NOT NULL,
	prune_at       BIGINT NOT NULL DEFAULT 0
);
CREATE TABLE bridle_journal (
	seq      %[1]s PRIMARY KEY,
	key      %[2]s NOT NULL,
	value    %[2]s NOT NULL,
	expires  BIGINT NOT NULL,
	checksum BIGINT NOT NULL
);
INSERT INTO bridle_store (schema_version) VALUES (%[3]d);`, number, bytes, schemaVersion)
}

// latestSeq is the number of the journal's newest row, in SQL.
const latestSeq = `(SELECT coalesce(max(seq), 0) FROM {schema}.bridle_journal)`

var errCorrupt = errors.New("the store is corrupt, and continuing without it would lose its halts and reservations")

func newCorruptionError(format string, args ...any) error {
	return fmt.Errorf("%w: %w", errCorrupt, fmt.Errorf(format, args...))
}

// rowQuerier is a connection pool or a transaction.
type rowQuerier interface {
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

// checkSchema is given how many of the two tables exist.
func checkSchema(ctx context.Context, db rowQuerier, tableCount int) error {
	var version int64
	err := db.QueryRowContext(ctx, `SELECT schema_version FROM bridle_store`).Scan(&version)
	switch {
	case version > schemaVersion:
		return fmt.Errorf("a newer release of Bridle wrote the store (schema %d, and this one reads up to %d): upgrade", version, schemaVersion)
	case tableCount < 2:
		return newCorruptionError("one of the tables bridle_store and bridle_journal is missing")
	case errors.Is(err, sql.ErrNoRows), err == nil && version < 1:
		return newCorruptionError("it has no schema version")
	}
	return err
}
