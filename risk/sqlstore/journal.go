package sqlstore

import (
	"cmp"
	"context"
	"errors"
	"hash/crc32"
	"time"

	"github.com/bridle-go/bridle/risk"
)

// Load returns the rows written after version after, as [risk.Store] describes.
// It returns [risk.ErrStoreRolledBack] if a commit up to that version has been lost.
// Loading from version 0 then returns the surviving rows, with a higher version than any before.
func (s *Store) Load(ctx context.Context, after int64) (rows []risk.Row, version int64, err error) {
	timeout := callTimeout
	if after == 0 {
		timeout = scanTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	rows, version, err = s.load(ctx, after)
	if after == 0 && errors.Is(err, risk.ErrStoreRolledBack) {
		rows, version, err = s.load(ctx, 0) // this caller has read nothing that was lost
	}
	if err == nil && version < after {
		err = newBehindError(after)
	}
	if err != nil {
		return nil, 0, s.wrapError("read", err)
	}
	return rows, version, nil
}

// load also verifies the journal against s.history, and updates that.
func (s *Store) load(ctx context.Context, after int64) (rows []risk.Row, version int64, err error) {
	if err := s.checkFileExists(); err != nil {
		return nil, 0, err
	}
	known := s.history.snapshot()
	afterSeq, err := known.toSeq(after)
	if err != nil {
		return nil, 0, err
	}
	fromSeq := afterSeq
	if len(known.recent) > 0 {
		fromSeq = min(afterSeq, known.head().seq)
	}
	tail, err := s.readTail(ctx, fromSeq, afterSeq)
	if err == nil && tail.serverID != known.serverID && len(known.recent) > 0 && known.recent[0].seq < fromSeq {
		tail, err = s.readTail(ctx, known.recent[0].seq, afterSeq)
	}
	if err != nil {
		return nil, 0, err
	}
	if err := known.verify(tail); err != nil {
		s.history.reset(known)
		return nil, 0, err
	}
	version, err = s.history.advance(known, tail.serverID, tail.digests)
	return tail.rows, version, err
}

// journalTail is the end of the journal, from one consistent view.
type journalTail struct {
	serverID int64
	digests  []rowDigest
	rows     []risk.Row
}

// readTail returns the digests of the rows from fromSeq on, and the rows after afterSeq.
func (s *Store) readTail(ctx context.Context, fromSeq, afterSeq int64) (*journalTail, error) {
	query := s.schema.Qualify(`SELECT ` + s.serverID + `, seq, key, value, expires, checksum
FROM {schema}.bridle_journal WHERE seq >= $1 ORDER BY seq`)
	result, err := s.reader.QueryContext(ctx, query, fromSeq)
	if err != nil {
		return nil, err
	}
	defer result.Close()
	tail := new(journalTail)
	for result.Next() {
		var (
			digest     rowDigest
			key, value []byte
			expires    int64
		)
		if err := result.Scan(&tail.serverID, &digest.seq, &key, &value, &expires, &digest.checksum); err != nil {
			return nil, err
		}
		if digest.checksum != computeChecksum(digest.seq, key, value, expires) {
			return nil, newCorruptionError("row %d does not match its checksum", digest.seq)
		}
		tail.digests = append(tail.digests, digest)
		if digest.seq > afterSeq {
			tail.rows = append(tail.rows, risk.Row{Key: string(key), Value: value, Expires: fromNanos(expires)})
		}
	}
	if err := result.Err(); err != nil || len(tail.digests) > 0 {
		return tail, err
	}
	return tail, s.reader.QueryRowContext(ctx, `SELECT `+s.serverID).Scan(&tail.serverID)
}

// computeChecksum catches what SQLite does not: a changed byte inside a valid page.
func computeChecksum(seq int64, key, value []byte, expires int64) int64 {
	return int64(crc32.Update(crc32.ChecksumIEEE(key), crc32.IEEETable, value)) ^ seq ^ expires
}

// toNanos returns Unix nanoseconds, with 0 kept for the zero time. Times beyond
// the years that fit become the nearest that does.
func toNanos(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return cmp.Or(int64(t.Sub(time.Unix(0, 0))), 1)
}

func fromNanos(n int64) time.Time {
	if n == 0 {
		return time.Time{}
	}
	return time.Unix(0, n).UTC()
}
