package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"sync"
	"time"

	"github.com/bridle-go/bridle/internal/sqlconn"
	"github.com/bridle-go/bridle/risk"
)

const (
	callTimeout = 5 * time.Second
	// scanTimeout is for calls that read the whole store.
	scanTimeout = time.Minute
)

// Store is a [risk.Store] in a SQL database. Make one with [Open]. It is safe
// for concurrent use.
type Store struct {
	backend
	// preparedInserts caches SQLite's statement for each row count.
	preparedInserts sync.Map
	history         history
	pruner          pruner
	defaultLog      defaultLog
}

var _ risk.Store = (*Store)(nil)

// backend is all that differs between the two databases.
type backend struct {
	// name identifies the store in errors. It contains no password.
	name, path string
	// url locates a PostgreSQL store, and may contain a password. fmt does not follow the pointer.
	url            *string
	reader, writer *sql.DB
	schema         sqlconn.Schema
	// insertFormat is a statement that appends to the journal if [commitPrecondition] is true.
	// It takes the rows, their count and the precondition.
	// rowFormat takes a row's index, from 1, and the numbers of its four parameters.
	insertFormat, rowFormat string
	// serverID is an SQL expression whose value changes when another server process answers.
	serverID string
	// begin starts a write transaction.
	begin func(context.Context, *sql.DB) (*sql.Tx, error)
	// fileInfo identifies the file that was at path on opening.
	fileInfo fs.FileInfo
	// translateError adds the cause, in the user's terms, to a driver's error.
	translateError func(error) error
}

// Open opens the store at a file path, or at a postgres:// URL, and creates it
// if there is none. The context bounds only the opening.
func Open(ctx context.Context, pathOrURL string) (*Store, error) {
	ctx, cancel := context.WithTimeout(ctx, scanTimeout)
	defer cancel()

	s := new(Store)
	path, postgres, err := sqlconn.Parse(pathOrURL)
	switch {
	case err != nil:
	case postgres != nil:
		s.url = &pathOrURL
		err = s.openPostgres(ctx, postgres)
	default:
		err = s.openSQLite(ctx, path)
	}
	if err != nil {
		_ = s.closeDatabases()
		return nil, s.wrapError("open", err)
	}
	s.pruner.start(s.pruneIfDue)
	return s, nil
}

// Path returns the absolute path of the SQLite file, or "" for PostgreSQL.
func (s *Store) Path() string { return s.path }

// Durable returns true: a commit is on the disk before it returns.
func (s *Store) Durable() bool { return true }

// Close releases the database and the log of [Store.OpenLog]. Close the gates that use it first. It also
// reports it if the latest attempt to delete old rows failed, which loses nothing.
func (s *Store) Close() error {
	return errors.Join(s.wrapError("prune", s.pruner.stop()), s.defaultLog.close(), s.wrapError("close", s.closeDatabases()))
}

func (b *backend) closeDatabases() (err error) {
	for _, db := range []*sql.DB{b.reader, b.writer} {
		if db != nil {
			err = errors.Join(err, db.Close())
		}
	}
	return err
}

// wrapError adds the operation and the name of the store to err. Nil stays nil.
func (b *backend) wrapError(operation string, err error) error {
	if err == nil {
		return nil
	}
	if b.translateError != nil {
		err = b.translateError(err)
	}
	if errors.Is(err, risk.ErrConflict) {
		return risk.ErrConflict
	}
	return fmt.Errorf("sqlstore: %s: %w", strings.TrimSpace(operation+" "+b.name), err)
}
