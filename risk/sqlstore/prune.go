package sqlstore

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// pruneIntervalRows is the minimum number of rows written between two prunes.
	pruneIntervalRows = 1024
	// Pruning takes short steps, so that it never delays a commit for long.
	rowsPerScan   = 2048
	rowsPerDelete = 128
)

// pruner runs one prune at a time, off the path of the commits that ask for it.
type pruner struct {
	due    chan time.Time
	cancel context.CancelFunc
	done   chan struct{}
	// err is that of the latest prune. Read it after done.
	err error
}

func (p *pruner) start(prune func(ctx context.Context, now time.Time) error) {
	ctx, cancel := context.WithCancel(context.Background())
	*p = pruner{due: make(chan time.Time, 1), cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(p.done)
		for {
			select {
			case <-ctx.Done():
				return
			case now := <-p.due:
				if err := prune(ctx, now); ctx.Err() == nil {
					p.err = err
				}
			}
		}
	}()
}

// notify goes by the store's version, not by a count of its own, so that
// processes take turns and short-lived ones do their share.
func (p *pruner) notify(from, to int64, now time.Time) {
	if from/pruneIntervalRows != to/pruneIntervalRows {
		select {
		case p.due <- now:
		default:
		}
	}
}

func (p *pruner) stop() error {
	p.cancel()
	<-p.done
	return p.err
}

// prunePlan is the state of the store that a prune starts from.
type prunePlan struct {
	seq, serverID int64
	due           bool
}

func (s *Store) planPrune(ctx context.Context) (plan prunePlan, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	query := s.schema.Qualify(`SELECT ` + latestSeq + `, ` + s.serverID + `, ` + latestSeq + ` >= prune_at FROM {schema}.bridle_store`)
	err = s.reader.QueryRowContext(ctx, query).Scan(&plan.seq, &plan.serverID, &plan.due)
	return plan, err
}

func (s *Store) pruneIfDue(ctx context.Context, now time.Time) error {
	plan, err := s.planPrune(ctx)
	if err != nil || !plan.due {
		return err
	}
	return s.prune(ctx, plan, now)
}

// prune deletes the rows up to plan.seq that are overwritten or expired. On one server an
// obsolete row stays obsolete, so it needs no lock, and may be interrupted or run concurrently.
func (s *Store) prune(ctx context.Context, plan prunePlan, now time.Time) error {
	obsolete, liveCount, err := s.findObsolete(ctx, plan.seq, toNanos(now))
	if err != nil {
		return err
	}
	// After a failover, the write that made a row obsolete may be lost.
	sameServer := s.serverID + ` = $1`
	// Oldest first: an expired row must outlast the rows it overwrote, or they would reappear.
	slices.Sort(obsolete)
	for chunk := range slices.Chunk(obsolete, rowsPerDelete) {
		list := make([]string, len(chunk))
		for i, seq := range chunk {
			list[i] = strconv.FormatInt(seq, 10)
		}
		statement := `DELETE FROM {schema}.bridle_journal WHERE seq IN (` + strings.Join(list, ",") + `) AND ` + sameServer
		if err := s.execInTransaction(ctx, statement, plan.serverID); err != nil {
			return err
		}
	}
	// A prune reads every row, so the interval grows with their number and the cost per commit does not.
	statement := `UPDATE {schema}.bridle_store SET prune_at = $2 WHERE ` + sameServer
	return s.execInTransaction(ctx, statement, plan.serverID, plan.seq+int64(liveCount/2))
}

// findObsolete looks at the rows up to version. The last of them carries that
// version, so it is kept even if it has expired.
func (s *Store) findObsolete(ctx context.Context, version, now int64) (obsolete []int64, liveCount int, err error) {
	latest := make(map[string]int64)
	for after := int64(0); after < version; {
		page, err := s.scanPage(ctx, after, version)
		if err != nil {
			return nil, 0, err
		}
		if len(page) == 0 { // another process has pruned the rest
			break
		}
		for _, row := range page {
			if older, ok := latest[row.key]; ok {
				obsolete = append(obsolete, older)
			}
			if row.expires != 0 && row.expires < now && row.seq < version {
				obsolete = append(obsolete, row.seq)
				delete(latest, row.key)
			} else {
				latest[row.key] = row.seq
			}
			after = row.seq
		}
	}
	return obsolete, len(latest), nil
}

type rowHeader struct {
	seq, expires int64
	key          string
}

func (s *Store) scanPage(ctx context.Context, after, upTo int64) ([]rowHeader, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	query := s.schema.Qualify(`SELECT seq, key, expires FROM {schema}.bridle_journal WHERE seq > $1 AND seq <= $2 ORDER BY seq LIMIT $3`)
	result, err := s.reader.QueryContext(ctx, query, after, upTo, rowsPerScan)
	if err != nil {
		return nil, err
	}
	defer result.Close()
	var page []rowHeader
	for result.Next() {
		var row rowHeader
		if err := result.Scan(&row.seq, &row.key, &row.expires); err != nil {
			return nil, err
		}
		page = append(page, row)
	}
	return page, result.Err()
}

func (s *Store) execInTransaction(ctx context.Context, statement string, args ...any) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	tx, err := s.begin(ctx, s.writer)
	if err != nil {
		return err
	}
	defer tx.Rollback()
	if _, err := tx.ExecContext(ctx, s.schema.Qualify(statement), args...); err != nil {
		return err
	}
	return tx.Commit()
}
