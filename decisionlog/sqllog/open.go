package sqllog

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/cenkalti/backoff/v5"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/internal/sqlconn"
)

const (
	writeTimeout = 5 * time.Second
	readTimeout  = time.Minute
	// setupTimeout allows for the migration of a large table.
	setupTimeout = 30 * time.Minute
)

// Log is a [decisionlog.Log] in a database. It is safe for concurrent use, and
// several processes can share the database. Make one with [Open].
type Log struct {
	// A long read does not block a write.
	writer, reader *sql.DB
	schema         sqlconn.Schema
	// postgres is nil for SQLite, and preparedInsert for PostgreSQL, where a pooler would lose it.
	postgres       *sqlconn.Postgres
	preparedInsert *sql.Stmt
	name, path     string
}

var _ decisionlog.Log = (*Log)(nil)

// Open opens the log in a SQLite file or at a postgres:// URL. It creates the
// tables, and a file with its directories, if need be, and migrates tables of an
// earlier release. The context bounds only the opening.
func Open(ctx context.Context, pathOrURL string) (*Log, error) {
	l := &Log{name: "a database"}
	d, err := l.connect(ctx, pathOrURL)
	if err == nil {
		err = l.setUpSchema(ctx, d)
	}
	if err != nil {
		return nil, errors.Join(l.wrapError("open", err), l.Close())
	}
	return l, nil
}

func (l *Log) connect(ctx context.Context, pathOrURL string) (dialect, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	path, postgres, err := sqlconn.Parse(pathOrURL)
	switch {
	case err != nil:
		return dialect{}, err
	case postgres == nil:
		l.name, l.path = path, path
		return sqliteDialect, l.connectSQLite(ctx)
	}
	l.name, l.postgres = postgres.Name(), postgres
	l.writer, l.reader = postgres.OpenPool(4), postgres.OpenPool(2)
	return postgresDialect, nil
}

func (l *Log) connectSQLite(ctx context.Context) (err error) {
	if err := os.MkdirAll(filepath.Dir(l.path), 0o700); err != nil {
		return err
	}
	// Closing a file that is in use would drop this process's SQLite locks on it.
	if file, err := os.OpenFile(l.path, os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		_ = file.Close() // nothing was written
	} else if !errors.Is(err, os.ErrExist) {
		return err
	}
	pragmas := []string{fmt.Sprintf("busy_timeout(%d)", writeTimeout.Milliseconds()), "synchronous(NORMAL)"}
	if l.writer, err = sqlconn.OpenSQLite(l.path, pragmas...); err != nil {
		return err
	}
	if l.reader, err = sqlconn.OpenSQLite(l.path, pragmas...); err != nil {
		return err
	}
	// SQLite does not wait for the lock that a change of journal needs.
	_, err = backoff.Retry(ctx, func() (sql.Result, error) {
		result, err := l.writer.ExecContext(ctx, "PRAGMA journal_mode = WAL")
		if cause, ok := errors.AsType[*sqlite.Error](err); ok && cause.Code()&0xff != sqlite3.SQLITE_BUSY {
			err = backoff.Permanent(err)
		}
		return result, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(10*time.Millisecond)))
	return err
}

// Path returns the absolute path of the SQLite file, or "" for PostgreSQL.
func (l *Log) Path() string { return l.path }

// Close closes the connections. A second call does nothing.
func (l *Log) Close() (err error) {
	for _, db := range []*sql.DB{l.reader, l.writer} {
		if db != nil {
			err = errors.Join(err, db.Close())
		}
	}
	return l.wrapError("close", err)
}

func (l *Log) wrapError(operation string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("sqllog: %s %s: %w", operation, l.name, err)
}
