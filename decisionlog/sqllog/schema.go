package sqllog

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	"github.com/bridle-go/bridle/internal/sqlconn"
)

const schemaVersion = 2

// The verbs are a dialect's serial, time and json.
const createTablesFormat = `
CREATE TABLE audit (
	seq          %[1]s PRIMARY KEY,
	created_at   %[2]s NOT NULL,
	trace_id     TEXT NOT NULL,
	kind         TEXT NOT NULL,
	tool_name    TEXT NOT NULL,
	tool_set     TEXT NOT NULL,
	symbol       TEXT,
	reason       TEXT NOT NULL,
	args_json    %[3]s NOT NULL,
	result_json  %[3]s NOT NULL,
	blocked      INTEGER NOT NULL,
	block_code   TEXT,
	block_reason TEXT,
	record_json  TEXT NOT NULL
);
CREATE INDEX audit_created_at ON audit (created_at);
CREATE INDEX audit_trace_id ON audit (trace_id);
CREATE TABLE tier_events (
	audit_seq BIGINT NOT NULL REFERENCES audit ON DELETE CASCADE,
	step      INTEGER NOT NULL,
	trace_id  TEXT NOT NULL,
	hook      TEXT NOT NULL,
	decision  TEXT NOT NULL,
	reason    TEXT NOT NULL,
	PRIMARY KEY (audit_seq, step)
);
CREATE INDEX tier_events_trace_id ON tier_events (trace_id);`

// dialect is all that differs between the two databases, once connected.
type dialect struct {
	serial, time, json string
	// lock serializes the setup of processes that start together.
	lock string
	// rejectFormat makes an insert that meets a condition fail with a message. PostgreSQL cuts that to 63 bytes.
	rejectFormat string
}

var (
	sqliteDialect = dialect{
		serial: "INTEGER", time: "TEXT", json: "TEXT",
		lock: "SELECT 1", // every transaction locks
		rejectFormat: `CREATE TRIGGER audit_reject_version_1 BEFORE INSERT ON audit
WHEN (SELECT %s FROM (SELECT new.tool_set AS tool_set, new.kind AS kind)) BEGIN SELECT raise(ABORT, '%s'); END`,
	}
	postgresDialect = dialect{
		serial: "BIGINT GENERATED ALWAYS AS IDENTITY", time: "TIMESTAMPTZ", json: "JSON",
		lock:         "SELECT pg_advisory_xact_lock(hashtext('bridle_log'))",
		rejectFormat: `ALTER TABLE audit ADD CONSTRAINT "%[2]s" CHECK (NOT (%[1]s)) NOT VALID`,
	}
)

// setUpSchema creates or migrates the tables in one transaction.
func (l *Log) setUpSchema(ctx context.Context, d dialect) error {
	ctx, cancel := context.WithTimeout(ctx, setupTimeout)
	defer cancel()
	tx, err := l.beginSetup(ctx)
	if err != nil {
		return err
	}
	defer tx.Rollback()
	if err := upgradeSchema(ctx, tx, d); err != nil {
		return err
	}
	if l.postgres != nil {
		if l.schema, err = sqlconn.FindSchema(ctx, tx, "bridle_log"); err != nil {
			return err
		}
		return tx.Commit()
	}
	if err := tx.Commit(); err != nil {
		return err
	}
	l.schema = sqlconn.SQLiteSchema
	l.preparedInsert, err = l.writer.PrepareContext(ctx, l.schema.Qualify(insertAudit))
	return err
}

func (l *Log) beginSetup(ctx context.Context) (*sql.Tx, error) {
	if l.postgres != nil {
		return l.postgres.Begin(ctx, l.writer)
	}
	return l.writer.BeginTx(ctx, nil)
}

func upgradeSchema(ctx context.Context, tx *sql.Tx, d dialect) error {
	if _, err := tx.ExecContext(ctx, d.lock+`; CREATE TABLE IF NOT EXISTS bridle_log (schema_version INTEGER NOT NULL)`); err != nil {
		return err
	}
	var version int
	if err := tx.QueryRowContext(ctx, `SELECT coalesce(max(schema_version), 0) FROM bridle_log`).Scan(&version); err != nil {
		return err
	}
	var operation, statements string
	switch version {
	case schemaVersion:
		return nil
	case 0:
		operation, statements = "creating the tables audit and tier_events", fmt.Sprintf(createTablesFormat, d.serial, d.time, d.json)
	case 1:
		operation, statements = "migrating table audit from schema version 1", d.buildMigrationFromVersion1()
	default:
		return fmt.Errorf("its schema is version %d, and this release of Bridle knows only up to %d: upgrade", version, schemaVersion)
	}
	setVersion := fmt.Sprintf(`DELETE FROM bridle_log; INSERT INTO bridle_log VALUES (%d)`, schemaVersion)
	if _, err := tx.ExecContext(ctx, statements+setVersion); err != nil {
		return fmt.Errorf("%s: %w", operation, err)
	}
	return nil
}

// buildMigrationFromVersion1 moves the gate's trading records from tool_set "gate" to "trade".
// A version 1 process checks the version only on opening, so the table also rejects such
// rows from one that is still running: queries would silently miss them.
func (d dialect) buildMigrationFromVersion1() string {
	isVersion1Row := `tool_set = 'gate' AND kind IN ('` + strings.Join(tradeTools, `', '`) + `')`
	update := `UPDATE audit SET tool_set = 'trade' WHERE ` + isVersion1Row + `;`
	reject := fmt.Sprintf(d.rejectFormat, isVersion1Row, "table audit is at schema version 2: upgrade Bridle")
	// In this order, PostgreSQL locks the table before the update.
	return reject + `;` + update
}
