package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bridle-go/bridle/risk"
)

const (
	// rowsPerInsert bounds the size and number of prepared statements.
	rowsPerInsert = 32
	// maxCommitAttempts bounds the retries of a commit that was rejected though no other preceded it.
	maxCommitAttempts = 4

	// commitPrecondition is true if the journal ends at row $1, which has checksum $2,
	// and the server's id is $3. The expression for that id follows it.
	commitPrecondition = latestSeq + ` = $1
AND coalesce((SELECT checksum FROM {schema}.bridle_journal WHERE seq = $1), 0) = $2 AND $3 = `
)

// Commit writes rows if the store is still at version seen, as [risk.Store]
// describes. The version rises by one for each row.
func (s *Store) Commit(ctx context.Context, seen int64, rows []risk.Row, now time.Time) (version int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	version, err = s.commit(ctx, seen, rows, now)
	return version, s.wrapError("write", err)
}

func (s *Store) commit(ctx context.Context, seen int64, rows []risk.Row, now time.Time) (version int64, err error) {
	if err := s.checkFileExists(); err != nil {
		return 0, err
	}
	if len(rows) == 0 {
		return 0, errors.New("a commit needs at least one row")
	}
	for range maxCommitAttempts {
		known := s.history.snapshot()
		seq, err := known.toSeq(seen)
		if err != nil {
			return 0, err
		}
		if seq < known.head().seq {
			break
		}
		if seq == known.head().seq {
			version, err := s.appendRows(ctx, known, rows, now)
			if !errors.Is(err, risk.ErrConflict) && !isSerializationFailure(err) {
				return version, err
			}
		}
		// A read distinguishes another commit, a rollback, and a new server that lost nothing.
		_, latest, err := s.load(ctx, known.offset+seq)
		if err != nil {
			return 0, err
		}
		if latest != known.offset+seq {
			break
		}
	}
	return 0, risk.ErrConflict
}

// appendRows returns [risk.ErrConflict] unless the journal ends as known does, on the same server.
func (s *Store) appendRows(ctx context.Context, known historyState, rows []risk.Row, now time.Time) (version int64, err error) {
	var (
		head    = known.head()
		digests = make([]rowDigest, 0, len(rows))
		inserts []insertCall
	)
	for chunk := range slices.Chunk(rows, rowsPerInsert) {
		args := append(make([]any, 0, 3+4*len(chunk)), head.seq, head.checksum, known.serverID)
		for _, row := range chunk {
			key, expires := []byte(row.Key), toNanos(row.Expires)
			head = rowDigest{head.seq + 1, computeChecksum(head.seq+1, key, row.Value, expires)}
			args, digests = append(args, key, row.Value, expires, head.checksum), append(digests, head)
		}
		inserts = append(inserts, insertCall{len(chunk), args})
	}
	if len(inserts) == 1 {
		err = s.execInsert(ctx, inserts[0])
	} else {
		err = s.execInserts(ctx, inserts)
	}
	if err != nil {
		return 0, err
	}
	s.pruner.notify(known.head().seq, head.seq, now)
	return s.history.advance(known, known.serverID, digests)
}

// insertCall is the arguments of one statement from [Store.buildInsertSQL].
type insertCall struct {
	rowCount int
	args     []any
}

// execInsert needs no transaction, as it is one statement.
func (s *Store) execInsert(ctx context.Context, call insertCall) error {
	if s.url != nil { // a pooler would lose a prepared statement
		return checkInserted(s.writer.ExecContext(ctx, s.buildInsertSQL(call.rowCount), call.args...))
	}
	statement, err := s.prepareInsert(ctx, call.rowCount)
	if err != nil {
		return err
	}
	return checkInserted(statement.ExecContext(ctx, call.args...))
}

func (s *Store) execInserts(ctx context.Context, calls []insertCall) error {
	tx, err := s.begin(ctx, s.writer)
	if err != nil {
		return err
	}
	defer tx.Rollback()
	for _, call := range calls {
		if err := checkInserted(tx.ExecContext(ctx, s.buildInsertSQL(call.rowCount), call.args...)); err != nil {
			return err
		}
	}
	return tx.Commit()
}

func checkInserted(result sql.Result, err error) error {
	if err != nil {
		return err
	}
	rowCount, err := result.RowsAffected()
	if err == nil && rowCount == 0 {
		return risk.ErrConflict
	}
	return err
}

func (s *Store) prepareInsert(ctx context.Context, rowCount int) (*sql.Stmt, error) {
	if cached, ok := s.preparedInserts.Load(rowCount); ok {
		return cached.(*sql.Stmt), nil
	}
	statement, err := s.writer.PrepareContext(ctx, s.buildInsertSQL(rowCount))
	if err != nil {
		return nil, err
	}
	cached, raced := s.preparedInserts.LoadOrStore(rowCount, statement)
	if raced {
		_ = statement.Close()
	}
	return cached.(*sql.Stmt), nil
}

// buildInsertSQL returns a statement that takes the three parameters of
// [commitPrecondition], and then each row's key, value, expiry and checksum.
func (s *Store) buildInsertSQL(rowCount int) string {
	values := make([]string, rowCount)
	for i := range values {
		first := 4 + 4*i
		values[i] = fmt.Sprintf(s.rowFormat, i+1, first, first+1, first+2, first+3)
	}
	return s.schema.Qualify(fmt.Sprintf(s.insertFormat, strings.Join(values, ", "), rowCount, commitPrecondition+s.serverID))
}
