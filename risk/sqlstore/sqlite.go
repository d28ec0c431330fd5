package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/bridle-go/bridle/internal/sqlconn"
)

func (b *backend) openSQLite(ctx context.Context, path string) (err error) {
	// SQLite has one writer at a time, so nothing can come between the test and the insert.
	b.insertFormat = `INSERT INTO bridle_journal SELECT * FROM (VALUES %[1]s) WHERE %[3]s`
	b.rowFormat = `($1 + %d, $%d, $%d, $%d, $%d)`
	b.name, b.path, b.translateError = path, path, translateSQLiteError
	b.schema, b.serverID = sqlconn.SQLiteSchema, "0"
	b.begin = func(ctx context.Context, db *sql.DB) (*sql.Tx, error) { return db.BeginTx(ctx, nil) }

	if b.fileInfo, err = findOrCreate(ctx, path); err != nil {
		return err
	}
	if b.reader, err = connectSQLite(path); err != nil {
		return err
	}
	if b.writer, err = connectSQLite(path); err != nil {
		return err
	}
	return checkSQLite(ctx, b.writer)
}

// checkFileExists fails once the store's file is gone, when SQLite would go on writing
// where no other process and no restart would look.
func (b *backend) checkFileExists() error {
	if b.fileInfo == nil {
		return nil
	}
	now, err := os.Stat(b.path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !os.SameFile(b.fileInfo, now) {
		return errors.New("the file was deleted or replaced while in use")
	}
	return err
}

func connectSQLite(path string) (*sql.DB, error) {
	return sqlconn.OpenSQLite(path,
		fmt.Sprintf("busy_timeout(%d)", callTimeout.Milliseconds()),
		"synchronous(FULL)",
		"fullfsync(1)", // on macOS a plain fsync stops at the drive's cache
		"journal_size_limit(8388608)",
	)
}

func findOrCreate(ctx context.Context, path string) (fs.FileInfo, error) {
	// In this order, a store that another process is making never looks like an orphaned -wal file.
	_, walErr := os.Stat(path + "-wal")
	file, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		if walErr == nil {
			return nil, fmt.Errorf("the file is gone but %s-wal is not: restore the one, or delete the other to start afresh", filepath.Base(path))
		}
		if err := createFile(ctx, path); err != nil {
			return nil, err
		}
		file, err = os.Stat(path)
	}
	switch {
	case err != nil:
		return nil, err
	case !file.Mode().IsRegular():
		return nil, errors.New("it is not a file")
	case file.Size() == 0:
		return nil, errors.New("the file is empty, as a store never is: restore it, or delete it to start afresh")
	case file.Size() < 512: // the minimum page size; SQLite would take a single byte for a new database
		return nil, errors.New("the file is corrupt, or is not a store: it is too short")
	}
	return file, nil
}

// createFile builds the store under another name and links it into place. So no
// process ever sees half a store, and an empty file is known to be damage.
func createFile(ctx context.Context, path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	temporary, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	defer os.Remove(temporary.Name())
	if err := temporary.Close(); err != nil {
		return err
	}
	db, err := connectSQLite(temporary.Name())
	if err != nil {
		return err
	}
	_, err = db.ExecContext(ctx, `BEGIN;`+createTablesSQL("INTEGER", "BLOB")+`COMMIT; PRAGMA journal_mode = WAL;`)
	if err := errors.Join(err, db.Close()); err != nil {
		return err
	}
	if err := os.Link(temporary.Name(), path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil // another process was first
}

// checkSQLite writes nothing until it knows that the file is a valid store.
func checkSQLite(ctx context.Context, db *sql.DB) error {
	var tables int
	err := db.QueryRowContext(ctx, `SELECT count(*) FROM sqlite_schema WHERE name IN ('bridle_store', 'bridle_journal')`).Scan(&tables)
	if err != nil {
		return err
	}
	if tables == 0 {
		return errors.New("the file holds some other database: give the store a file of its own")
	}
	var result string
	if err := db.QueryRowContext(ctx, `PRAGMA quick_check(1)`).Scan(&result); err != nil {
		return err
	}
	if result != "ok" {
		return newCorruptionError("%s", strings.Join(strings.Fields(result), " "))
	}
	if err := checkSchema(ctx, db, tables); err != nil {
		return err
	}
	// A store restored from a dump is not in WAL mode yet.
	return db.QueryRowContext(ctx, `PRAGMA journal_mode = WAL`).Scan(&result)
}

func translateSQLiteError(err error) error {
	cause, ok := errors.AsType[*sqlite.Error](err)
	if !ok {
		return err
	}
	switch cause.Code() & 0xff {
	case sqlite3.SQLITE_CORRUPT:
		return newCorruptionError("%w", err)
	case sqlite3.SQLITE_NOTADB:
		return fmt.Errorf("the file is corrupt, or is not a store: %w", err)
	case sqlite3.SQLITE_FULL:
		return fmt.Errorf("the disk is full: %w", err)
	case sqlite3.SQLITE_IOERR:
		return fmt.Errorf("the disk is full or failing: %w", err)
	case sqlite3.SQLITE_BUSY:
		return fmt.Errorf("another process keeps the file locked: %w", err)
	}
	return err
}
