package sqllog_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/decisionlog/sqllog"
	"github.com/bridle-go/bridle/internal/pgtest"
)

var noon = time.Date(2026, 9, 24, 12, 0, 0, 0, time.UTC)

// runOnEachDatabase runs test with the location of an empty database of each kind.
func runOnEachDatabase(t *testing.T, test func(t *testing.T, location string)) {
	t.Run("SQLite", func(t *testing.T) { test(t, filepath.Join(t.TempDir(), "a?b #%", "audit.db")) })
	t.Run("PostgreSQL", func(t *testing.T) { test(t, pgtest.URL(t)) })
}

func TestLogsShareASchemaBehindAPooler(t *testing.T) {
	pooler := pgtest.NewPooler(t)
	shared, other := pooler.URL(), openLog(t, pooler.URL())
	for range 4 {
		openSample(t, shared)
	}
	assert.Len(t, readLines(t, openLog(t, shared), decisionlog.Filter{}), 4*7)
	assert.Len(t, readLines(t, openLog(t, shared), decisionlog.Filter{Refused: true, Since: noon}), 4)
	assert.Empty(t, readLines(t, other, decisionlog.Filter{}))
}

func openLog(t testing.TB, location string) *sqllog.Log {
	t.Helper()
	log, err := sqllog.Open(t.Context(), location)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, log.Close()) })
	return log
}

func connect(t *testing.T, location string) *sql.DB {
	t.Helper()
	driver := "pgx"
	if !strings.HasPrefix(location, "postgres") {
		driver, location = "sqlite", "file:"+strings.NewReplacer("%", "%25", "?", "%3f", "#", "%23").Replace(location)
	}
	db, err := sql.Open(driver, location)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	return db
}

func queryRows(t *testing.T, location, statement string) (lines []string) {
	t.Helper()
	rows, err := connect(t, location).QueryContext(t.Context(), statement)
	require.NoError(t, err)
	defer rows.Close()
	columns, err := rows.Columns()
	require.NoError(t, err)
	for rows.Next() {
		cells, into := make([]string, len(columns)), make([]any, len(columns))
		for i := range into {
			into[i] = new(sql.NullString)
		}
		require.NoError(t, rows.Scan(into...))
		for i := range into {
			cells[i] = into[i].(*sql.NullString).String
		}
		lines = append(lines, strings.Join(cells, "|"))
	}
	require.NoError(t, rows.Err())
	return lines
}

func readLines(t testing.TB, log decisionlog.Log, f decisionlog.Filter) (all []string) {
	t.Helper()
	for r, err := range log.Records(t.Context(), f) {
		require.NoError(t, err)
		line, err := r.MarshalJSON()
		require.NoError(t, err)
		all = append(all, string(line))
	}
	return all
}

func openSampleFile(t *testing.T) decisionlog.Log {
	log, err := decisionlog.OpenReadOnly("../testdata/v1.jsonl")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, log.Close()) })
	return log
}

func openSample(t *testing.T, location string) *sqllog.Log {
	log := openLog(t, location)
	for r, err := range openSampleFile(t).Records(t.Context(), decisionlog.Filter{}) {
		require.NoError(t, err)
		require.NoError(t, log.Append(t.Context(), &r))
	}
	return log
}

func makeRefusal(at time.Time, symbol string, code bridle.Code) *decisionlog.Record {
	return &decisionlog.Record{
		Time: at, Tool: decisionlog.PlaceOrder, Request: decisionlog.Request{Symbol: symbol},
		Sizing: &decisionlog.Sizing{}, Risk: &decisionlog.Risk{Code: code, Detail: "no"},
	}
}

func TestColumns(t *testing.T) {
	runOnEachDatabase(t, func(t *testing.T, location string) {
		openSample(t, location)
		assert.Equal(t, []string{
			"t1|place_order|trade|0|", "a2|place_order|trade|1|EXPOSURE_TOO_LARGE", "t2|get_book|market|0|",
		}, queryRows(t, location, `SELECT trace_id, tool_name, tool_set, blocked, block_code FROM audit WHERE seq IN (1, 2, 5) ORDER BY seq`))
		assert.Equal(t, []string{
			`{"token":"ETH","symbol":"ETH","side":"sell","size":0.4,"triggerPrice":2470,"replaces":[2]}|{"risk":{"allowed":true},"outcome":{"kind":"resting","oid":3}}`,
			`{}|{}`, `{"token":"ETH","symbol":"ETH"}|{"result":{"mid":2480}}`,
		}, queryRows(t, location, `SELECT args_json, result_json FROM audit WHERE seq IN (3, 4, 5) ORDER BY seq`))
		assert.Equal(t, []string{"t1|sizing|clip", "t1|floor|allow", "a2|exposure|block"},
			queryRows(t, location, `SELECT trace_id, hook, decision FROM tier_events ORDER BY audit_seq, step`))
	})
}

func TestDocumentedQueries(t *testing.T) {
	page, err := os.ReadFile("../../docs/log.md")
	require.NoError(t, err)
	runOnEachDatabase(t, func(t *testing.T, location string) {
		log := openSample(t, location)
		midnight := noon.Add(12 * time.Hour)
		for _, r := range []*decisionlog.Record{
			makeRefusal(midnight.Add(-time.Millisecond), "BTC", bridle.NoStopLoss),
			makeRefusal(midnight, "SOL", "EXPOSURE_TOO_LARGE"),
			makeRefusal(midnight, "SOL", "EXPOSURE_TOO_LARGE"),
		} {
			require.NoError(t, log.Append(t.Context(), r))
		}
		var answers [][]string
		for _, block := range regexp.MustCompile("(?s)```sql\r?\n(--.*?\n)(.*?)```").FindAllStringSubmatch(string(page), -1) {
			if strings.Contains(block[1], filepath.Base(t.Name())) {
				answers = append(answers, queryRows(t, location, block[2]))
			}
		}
		assert.Equal(t, [][]string{
			{"place_order|ETH|exposure|EXPOSURE_TOO_LARGE: ETH exposure would be $1,904, over the cap of $1,500", "place_order|BTC||NO_STOP_LOSS: no"},
			{"1"},
			{"SOL|2", "ETH|1"},
		}, answers)
	})
}

func TestReadsBackWhatAFileWould(t *testing.T) {
	runOnEachDatabase(t, func(t *testing.T, location string) {
		log, memory := openLog(t, location), decisionlog.NewMemory(0)
		assert.Empty(t, readLines(t, log, decisionlog.Filter{}))
		for i := range 96 { // exactly two pages
			r := makeRefusal(noon.Add(time.Duration(i*37%96)*time.Minute), []string{"ETH", "kPEPE"}[i%2], bridle.Code("C"+strconv.Itoa(i%3)))
			if r.TraceID = strconv.Itoa(i % 5); i%4 == 0 {
				r.Tool, r.Risk = decisionlog.ToolCall, nil
			}
			require.NoError(t, decisionlog.Tee(log, memory).Append(t.Context(), r))
		}
		for _, f := range []decisionlog.Filter{
			{}, {Refused: true}, {Decisions: true}, {Tool: "tool_call"}, {Symbol: "kpepe", Code: "C1"}, {TraceID: "3"},
			{Since: noon.Add(time.Minute + 5), Until: noon.Add(time.Hour).In(time.FixedZone("", 3600))}, {Until: noon.AddDate(9000, 0, 0)},
		} {
			for _, f.NewestFirst = range []bool{false, true} {
				require.NotEmpty(t, readLines(t, memory, f))
				require.Equal(t, readLines(t, memory, f), readLines(t, log, f), "%+v", f)
			}
		}
		for r, err := range log.Records(t.Context(), decisionlog.Filter{}) {
			require.NoError(t, err)
			require.NoError(t, log.Append(t.Context(), &r))
		}
		assert.Len(t, readLines(t, log, decisionlog.Filter{}), 192)
	})
}

func TestAnyTextIsKeptAndBreaksNoQuery(t *testing.T) {
	runOnEachDatabase(t, func(t *testing.T, location string) {
		const odd = "'); DROP TABLE audit; -- \x00\xff\\u0000 $1"
		r := makeRefusal(noon, odd, odd)
		r.Reason, r.Risk.Detail = odd, odd
		for i := range 2000 {
			r.TraceID += strconv.Itoa(i*i) + "é"
		}
		r.Call = &decisionlog.Call{Name: odd, Args: json.RawMessage(`{"symbol":"\u0000\ud800","n":1e999999}`)}
		for range 70 {
			r.Stages = append(r.Stages, decisionlog.Stage{Hook: odd, Reason: odd})
		}
		log, memory := openLog(t, location), decisionlog.NewMemory(0)
		done, cancel := context.WithCancel(t.Context())
		cancel()
		require.NoError(t, decisionlog.Tee(log, memory).Append(done, r))
		assert.Equal(t, readLines(t, memory, decisionlog.Filter{}), readLines(t, log, decisionlog.Filter{TraceID: r.TraceID}))
		assert.Equal(t, []string{"\ufffd\ufffd|70"}, queryRows(t, location, `SELECT args_json ->> 'token', (SELECT max(step) FROM tier_events) FROM audit`))
	})
}

func TestSeveralLogsShareADatabase(t *testing.T) {
	runOnEachDatabase(t, func(t *testing.T, location string) {
		var group sync.WaitGroup
		for range 6 {
			group.Go(func() {
				log, err := sqllog.Open(t.Context(), location)
				if !assert.NoError(t, err) {
					return
				}
				for range 10 {
					assert.NoError(t, log.Append(t.Context(), makeRefusal(noon, "ETH", "C")))
				}
				assert.NoError(t, log.Close())
			})
		}
		group.Wait()
		assert.Len(t, readLines(t, openLog(t, location), decisionlog.Filter{}), 60)
	})
}

func TestOpenRefusesWhatIsNotItsOwn(t *testing.T) {
	runOnEachDatabase(t, func(t *testing.T, location string) {
		openSample(t, location)
		for _, step := range [][2]string{{`UPDATE bridle_log SET schema_version = 3`, "schema is version 3"}, {`DROP TABLE bridle_log`, "already exists"}} {
			queryRows(t, location, step[0])
			_, err := sqllog.Open(t.Context(), location)
			require.ErrorContains(t, err, step[1])
			assert.Equal(t, []string{"7"}, queryRows(t, location, `SELECT count(*) FROM audit`))
		}
	})
	jsonl := filepath.Join(t.TempDir(), "log.jsonl")
	require.NoError(t, os.WriteFile(jsonl, []byte(strings.Repeat("{}\n", 100)), 0o600))
	for location, expected := range map[string]string{
		jsonl: "not a database", "": "is required", "mysql://u:secret@127.0.0.1/x": "plain file path", "postgres://u:secret@127.0.0.1:port/x": "not valid",
	} {
		_, err := sqllog.Open(t.Context(), location)
		require.ErrorContains(t, err, expected)
		assert.NotContains(t, err.Error(), "secret")
	}
}

func BenchmarkLog(b *testing.B) {
	run := func(b *testing.B, location string) {
		log, i := openLog(b, location), 0
		b.Run("append", func(b *testing.B) {
			for ; b.Loop(); i++ {
				r := makeRefusal(noon.Add(time.Duration(i)*time.Second), fmt.Sprint("S", i%20), "C")
				r.Stages = []decisionlog.Stage{{Hook: "sizing", Decision: "allow"}, {Hook: "exposure", Decision: "allow"}, {Hook: "floor", Decision: "block"}}
				require.NoError(b, log.Append(b.Context(), r))
			}
		})
		b.Run("recent", func(b *testing.B) {
			for b.Loop() {
				_, err := decisionlog.Recent(b.Context(), log, 20)
				require.NoError(b, err)
			}
		})
	}
	b.Run("SQLite", func(b *testing.B) { run(b, filepath.Join(b.TempDir(), "audit.db")) })
	b.Run("PostgreSQL", func(b *testing.B) { run(b, pgtest.URL(b)) })
}
