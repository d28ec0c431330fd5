package sqllog

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bridle-go/bridle/decisionlog"
)

const insertAudit = `INSERT INTO {schema}.audit (created_at, trace_id, kind, tool_name, tool_set, symbol, reason,
	args_json, result_json, blocked, block_code, block_reason, record_json)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13) RETURNING seq`

// Append adds a record and its stages in one transaction, with a timeout of five
// seconds. In SQLite it then outlives the process, though not always a power failure.
func (l *Log) Append(ctx context.Context, r *decisionlog.Record) error {
	if r == nil {
		return l.wrapError("append to", errors.New("the record is nil"))
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), writeTimeout)
	defer cancel()
	return l.wrapError("append to", l.insertRecord(ctx, r.Stamped()))
}

func (l *Log) insertRecord(ctx context.Context, r *decisionlog.Record) error {
	encoded, err := r.MarshalJSON()
	if err != nil {
		return err
	}
	line := strings.ToValidUTF8(string(encoded), "\ufffd")
	args, result, err := extractJSONColumns(line)
	if err != nil {
		return err
	}
	trace := truncateTraceID(cmp.Or(r.TraceID, r.ID))
	name, set := classifyTool(r)
	var blocked int
	var code, blockReason string
	if r.Risk != nil {
		code = string(r.Risk.Code)
	}
	if r.Refused() {
		blocked, blockReason = 1, code+": "+r.Risk.Detail
	}

	tx, err := l.writer.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	if err != nil {
		return err
	}
	defer tx.Rollback()
	var seq int64
	err = l.insertRow(ctx, tx, formatTimestamp(r.Time), trace, sanitizeText(r.Tool), sanitizeText(name), sanitizeText(set),
		toNullString(r.Request.Symbol), sanitizeText(r.Reason), args, result, blocked, toNullString(code), toNullString(blockReason), line).Scan(&seq)
	if err != nil {
		return err
	}
	step := 0
	for stages := range slices.Chunk(r.Stages, 64) {
		var rows []string
		values := []any{seq, trace}
		for _, s := range stages {
			step++
			rows = append(rows, fmt.Sprintf("($1, %d, $2, $%d, $%d, $%d)", step, len(values)+1, len(values)+2, len(values)+3))
			values = append(values, sanitizeText(s.Hook), sanitizeText(s.Decision), sanitizeText(s.Reason))
		}
		statement := `INSERT INTO {schema}.tier_events (audit_seq, step, trace_id, hook, decision, reason) VALUES ` + strings.Join(rows, ", ")
		if _, err := tx.ExecContext(ctx, l.schema.Qualify(statement), values...); err != nil {
			return err
		}
	}
	return tx.Commit()
}

func (l *Log) insertRow(ctx context.Context, tx *sql.Tx, values ...any) *sql.Row {
	if l.preparedInsert != nil {
		return tx.StmtContext(ctx, l.preparedInsert).QueryRowContext(ctx, values...)
	}
	return tx.QueryRowContext(ctx, l.schema.Qualify(insertAudit), values...)
}

// tradeTools are the gate's requests that can change a position, an order or a balance.
var tradeTools = []string{
	decisionlog.PlaceOrder, decisionlog.SetStopLoss, decisionlog.SetTakeProfit, decisionlog.CancelOrder,
	decisionlog.ClosePosition, decisionlog.Swap, decisionlog.Spend,
}

// classifyTool returns the columns tool_name and tool_set. An agent's call is not
// in the set "trade", so that the order it led to is counted once.
func classifyTool(r *decisionlog.Record) (name, set string) {
	switch {
	case r.Call != nil:
		return cmp.Or(r.Call.Name, r.Tool), cmp.Or(r.Call.ToolSet, "agent")
	case slices.Contains(tradeTools, r.Tool):
		return r.Tool, "trade"
	}
	return r.Tool, "gate"
}

// extractJSONColumns returns the columns args_json and result_json of the record in line.
func extractJSONColumns(line string) (args, result string, err error) {
	var record, call, arguments map[string]json.RawMessage
	if err := json.Unmarshal([]byte(line), &record); err != nil {
		return "", "", err
	}
	_ = json.Unmarshal(record["call"], &call) // nil unless it is an object
	record["result"] = call["result"]
	var members []string
	for _, key := range []string{"sizing", "risk", "outcome", "error", "trade", "result"} {
		if value := record[key]; value != nil {
			members = append(members, `"`+key+`":`+string(value))
		}
	}
	args = cmp.Or(string(call["args"]), string(record["request"]), "{}")
	_ = json.Unmarshal([]byte(args), &arguments) // nil unless it is an object
	if arguments["symbol"] != nil && arguments["token"] == nil {
		args = `{"token":` + string(arguments["symbol"]) + "," + args[1:]
	}
	return withoutNUL.Replace(args), withoutNUL.Replace("{" + strings.Join(members, ",") + "}"), nil
}

// One NUL in one row's JSON would fail every PostgreSQL query of that column.
var withoutNUL = strings.NewReplacer(`\\`, `\\`, `\u0000`, `\ufffd`)

// sanitizeText returns s as PostgreSQL will take it. Column record_json keeps the original.
func sanitizeText(s string) string {
	return strings.Map(func(c rune) rune { return cmp.Or(c, '\ufffd') }, s)
}

func toNullString(s string) sql.NullString {
	return sql.NullString{String: sanitizeText(s), Valid: s != ""}
}

// truncateTraceID cuts an id to a size that can be indexed.
func truncateTraceID(id string) string { return sanitizeText(id[:min(len(id), 256)]) }

// formatTimestamp returns text that sorts in SQLite, and that PostgreSQL reads as a time.
func formatTimestamp(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }
