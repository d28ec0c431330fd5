package sqlstore

import (
	"context"
	"errors"
	"io"
	"sync"

	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/decisionlog/sqllog"
)

// logSuffix is appended to the path of a SQLite store to name its decision log.
const logSuffix = ".decisions.jsonl"

type closableLog interface {
	decisionlog.Log
	io.Closer
}

// defaultLog is the decision log that a [Store] opens on demand and closes.
type defaultLog struct {
	mu     sync.Mutex
	log    closableLog
	closed bool
}

// OpenLog returns the decision log that is kept with the store. A live gate
// with no [risk.Config.Log] calls it. For a SQLite store at PATH it is the JSON
// Lines file PATH.decisions.jsonl. For PostgreSQL it is the tables of package
// sqllog, in the store's schema.
//
// Every call returns the same log, and [Store.Close] closes it. Several
// processes can append to it. The context bounds only the opening.
func (s *Store) OpenLog(ctx context.Context) (decisionlog.Log, error) {
	d := &s.defaultLog
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed {
		return nil, s.wrapError("open the decision log of", errors.New("the store is closed"))
	}
	if d.log == nil {
		log, err := s.connectLog(ctx)
		if err != nil {
			return nil, s.wrapError("open the decision log of", err)
		}
		d.log = log
	}
	return d.log, nil
}

func (s *Store) connectLog(ctx context.Context) (closableLog, error) {
	if s.path != "" {
		return decisionlog.Open(s.path + logSuffix)
	}
	return sqllog.Open(ctx, *s.url)
}

func (d *defaultLog) close() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.closed = true
	if d.log == nil {
		return nil
	}
	return d.log.Close()
}
