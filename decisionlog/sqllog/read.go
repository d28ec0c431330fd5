package sqllog

import (
	"context"
	"fmt"
	"iter"
	"strconv"
	"time"

	"github.com/bridle-go/bridle/decisionlog"
)

// Records reads the rows that exist when the loop starts, a page at a time. It
// holds no connection while the loop's body runs.
func (l *Log) Records(ctx context.Context, f decisionlog.Filter) iter.Seq2[decisionlog.Record, error] {
	return func(yield func(decisionlog.Record, error) bool) {
		c := cursor{log: l, filter: f}
		err := c.findRange(ctx)
		for size := 32; err == nil && c.low <= c.high; size = min(2*size, 512) {
			var page []decisionlog.Record
			page, err = c.readPage(ctx, size)
			for _, r := range page {
				if f.Match(&r) && !yield(r, nil) {
					return
				}
			}
		}
		if err != nil {
			yield(decisionlog.Record{}, l.wrapError("read", err))
		}
	}
}

// conditions is a WHERE clause under construction.
type conditions struct {
	sql    string
	values []any
}

// add appends a test that ends in a value, if enabled.
func (c *conditions) add(enabled bool, test string, value any) {
	if enabled {
		c.values = append(c.values, value)
		c.sql += " AND " + test + " $" + strconv.Itoa(len(c.values))
	}
}

// cursor has the rows from seq low to high still to read. Its SQL only narrows
// them down: [decisionlog.Filter.Match] decides.
type cursor struct {
	log       *Log
	filter    decisionlog.Filter
	low, high int64
}

// findRange does the work of the indexes once, so that pages can go by seq alone.
func (c *cursor) findRange(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	isBound := func(t time.Time) bool { return !t.IsZero() && t.Year() >= 1 && t.Year() <= 9999 }
	var where conditions
	where.add(isBound(c.filter.Since), "created_at >=", formatTimestamp(c.filter.Since))
	where.add(isBound(c.filter.Until), "created_at <", formatTimestamp(c.filter.Until))
	where.add(c.filter.TraceID != "", "trace_id =", truncateTraceID(c.filter.TraceID))
	query := `SELECT coalesce(min(seq), 1), coalesce(max(seq), 0) FROM {schema}.audit WHERE true` + where.sql
	if where.sql == "" { // SQLite finds both ends without a scan only if asked for each alone
		query = `SELECT coalesce((SELECT min(seq) FROM {schema}.audit), 1), coalesce((SELECT max(seq) FROM {schema}.audit), 0)`
	}
	return c.log.reader.QueryRowContext(ctx, c.log.schema.Qualify(query), where.values...).Scan(&c.low, &c.high)
}

func (c *cursor) readPage(ctx context.Context, size int) (page []decisionlog.Record, err error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	f, order := &c.filter, "ASC"
	if f.NewestFirst {
		order = "DESC"
	}
	where := conditions{values: []any{c.low, c.high, size}}
	where.add(f.Tool != "", "kind =", sanitizeText(f.Tool))
	where.add(f.TraceID != "", "trace_id =", truncateTraceID(f.TraceID))
	where.add(f.Refused, "blocked =", 1)
	where.add(f.Code != "", "block_code =", sanitizeText(string(f.Code)))
	where.add(f.Decisions, "kind <>", decisionlog.ToolCall)
	where.add(f.Decisions, "kind <>", decisionlog.UntrustedText)
	query := `SELECT seq, record_json FROM {schema}.audit WHERE seq BETWEEN $1 AND $2` + where.sql + ` ORDER BY seq ` + order + ` LIMIT $3`
	rows, err := c.log.reader.QueryContext(ctx, c.log.schema.Qualify(query), where.values...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var seq int64
	for rows.Next() {
		var line []byte
		var r decisionlog.Record
		if err := rows.Scan(&seq, &line); err != nil {
			return page, err
		}
		if err := r.UnmarshalJSON(line); err != nil {
			return page, fmt.Errorf("row %d: %w", seq, err)
		}
		page = append(page, r)
	}
	switch {
	case len(page) < size:
		c.low = c.high + 1
	case f.NewestFirst:
		c.high = seq - 1
	default:
		c.low = seq + 1
	}
	return page, rows.Err()
}
