package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/bridle-go/bridle/internal/sqlconn"
)

const (
	postgresConnections = 3
	// setupLockID is the advisory lock under which the tables are created: "bridle" in ASCII.
	setupLockID = 0x627269646c65

	// A statement sees the journal as it was when it began, by when later rows may
	// have been inserted and pruned. So commits queue on one row, which has the version too.
	// The setting is changed here because a pooler keeps no session state.
	postgresInsertFormat = `WITH head AS (
	UPDATE {schema}.bridle_store SET version = version + %[2]d WHERE version = $1 AND %[3]s
	RETURNING CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END)
INSERT INTO {schema}.bridle_journal SELECT new.* FROM (VALUES %[1]s) AS new, head`
)

func (b *backend) openPostgres(ctx context.Context, postgres *sqlconn.Postgres) error {
	b.insertFormat = postgresInsertFormat
	b.rowFormat = `($1::bigint + %d, $%d::bytea, $%d::bytea, $%d::bigint, $%d::bigint)`
	b.serverID = `(SELECT (extract(epoch FROM pg_postmaster_start_time()) * 1000000)::bigint)`
	b.name, b.begin, b.translateError = postgres.Name(), postgres.Begin, translatePostgresError
	b.writer = postgres.OpenPool(postgresConnections)
	b.reader = b.writer

	tx, err := b.begin(ctx, b.writer)
	if err != nil {
		return err
	}
	defer tx.Rollback()
	tableCount, err := createPostgresTables(ctx, tx)
	if err != nil {
		return err
	}
	if err := checkSchema(ctx, tx, tableCount); err != nil {
		return err
	}
	if b.schema, err = sqlconn.FindSchema(ctx, tx, "bridle_store"); err != nil {
		return err
	}
	var version, seq int64
	query := b.schema.Qualify(`SELECT version, ` + latestSeq + ` FROM bridle_store`)
	if err := tx.QueryRowContext(ctx, query).Scan(&version, &seq); err != nil {
		return err
	}
	if version != seq {
		return newCorruptionError("it reached version %d, but its journal ends at %d", version, seq)
	}
	return tx.Commit()
}

// createPostgresTables creates the tables if neither exists, and returns how many exist.
func createPostgresTables(ctx context.Context, tx *sql.Tx) (tableCount int, err error) {
	if _, err := tx.ExecContext(ctx, `SELECT pg_advisory_xact_lock($1)`, int64(setupLockID)); err != nil {
		return 0, err
	}
	err = tx.QueryRowContext(ctx, `SELECT count(DISTINCT tablename) FROM pg_tables
WHERE schemaname = ANY (current_schemas(false)) AND tablename IN ('bridle_store', 'bridle_journal')`).Scan(&tableCount)
	if err != nil || tableCount > 0 {
		return tableCount, err
	}
	_, err = tx.ExecContext(ctx, createTablesSQL("BIGINT", "BYTEA")+`ALTER TABLE bridle_store ADD version BIGINT NOT NULL DEFAULT 0;`)
	return 2, err
}

// isSerializationFailure reports whether err is how a server that defaults to a
// stricter isolation level rejects a statement that raced with another.
func isSerializationFailure(err error) bool {
	cause, ok := errors.AsType[*pgconn.PgError](err)
	return ok && cause.Code == "40001"
}

func translatePostgresError(err error) error {
	cause, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return err
	}
	switch cause.Code {
	case "53100": // disk_full
		return fmt.Errorf("the disk is full: %w", err)
	case "XX001", "XX002", "42P01": // data_corrupted, index_corrupted, undefined_table
		return newCorruptionError("%w", err)
	case "25006": // read_only_sql_transaction
		return fmt.Errorf("the server is read-only: name the primary, or every host, in the URL: %w", err)
	case "3F000": // invalid_schema_name
		return fmt.Errorf("the schema in search_path does not exist: %w", err)
	}
	return err
}
