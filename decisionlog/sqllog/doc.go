// Package sqllog keeps the decision log in SQLite or PostgreSQL, for questions
// that are easier to ask in SQL.
//
// # Keeping one
//
// [Open] takes a file path or a postgres:// URL and returns a [decisionlog.Log].
// Hand it to the gate alone, or beside a file through [decisionlog.Tee].
//
// # The tables
//
// Table audit has a row for each record, in the order of seq:
//
//	created_at    when, in UTC
//	trace_id      the record's TraceID, or its ID if it has none
//	kind          the record's Tool
//	tool_name     the same, or the name of the tool that an agent called
//	tool_set      "trade" for the gate's orders, stops, take-profits, cancels, closes,
//	              swaps and spends; "gate" for its other records; "agent" for an agent's call
//	symbol        the request's symbol, or NULL
//	reason        the caller's reason
//	args_json     the request or the agent's arguments, with the symbol as "token"
//	result_json   the record's sizing, risk, outcome, error and trade, and a call's result
//	blocked       1 for a refusal, otherwise 0
//	block_code    a refusal's code, or NULL
//	block_reason  "CODE: detail", or NULL
//	record_json   the whole record, as a file would have it
//
// Table tier_events has a row for each stage that ran: audit_seq, step (from 1),
// trace_id, hook, decision and reason.
//
// # Asking
//
// Which tokens hit an exposure cap most? In SQLite:
//
//	SELECT json_extract(args_json, '$.token') AS token, count(*) AS refusals
//	FROM audit WHERE block_reason LIKE '%exposure%'
//	GROUP BY token ORDER BY refusals DESC;
//
// More queries, for both databases, are in docs/log.md.
package sqllog
