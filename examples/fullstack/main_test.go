package main

import (
	"database/sql"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/decisionlog/sqllog"
	"github.com/bridle-go/bridle/internal/pgtest"
)

func TestEveryStageActs(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run(t.Context(), &out, decisionlog.NewMemory(0)))
	expected, err := os.ReadFile("testdata/output.txt")
	require.NoError(t, err)
	assert.Equal(t, strings.ReplaceAll(string(expected), "\r", ""), out.String())
}

// findInManual returns the matches of pattern in the log's manual.
func findInManual(t *testing.T, pattern string) [][]string {
	page, err := os.ReadFile("../../docs/log.md")
	require.NoError(t, err)
	return regexp.MustCompile(pattern).FindAllStringSubmatch(string(page), -1)
}

func rows(t *testing.T, db *sql.DB, query string) (lines []string) {
	result, err := db.QueryContext(t.Context(), query)
	require.NoError(t, err)
	defer result.Close()
	columns, err := result.Columns()
	require.NoError(t, err)
	for result.Next() {
		cells, into := make([]string, len(columns)), make([]any, len(columns))
		for i := range cells {
			into[i] = &cells[i]
		}
		require.NoError(t, result.Scan(into...))
		code, _, _ := strings.Cut(strings.Join(cells, " "), ":")
		lines = append(lines, code)
	}
	require.NoError(t, result.Err())
	return lines
}

func TestTheDocumentedSQLAnswers(t *testing.T) {
	for name, driver := range map[string]string{"SQLite": "sqlite", "PostgreSQL": "pgx"} {
		t.Run(name, func(t *testing.T) {
			location := filepath.Join(t.TempDir(), "audit.db")
			if driver == "pgx" {
				location = pgtest.URL(t)
			}
			audit, err := sqllog.Open(t.Context(), location)
			require.NoError(t, err)
			require.NoError(t, run(t.Context(), io.Discard, audit))
			require.NoError(t, audit.Close())
			db, err := sql.Open(driver, location)
			require.NoError(t, err)
			defer db.Close()

			var answers [][]string
			for _, block := range findInManual(t, "(?s)```sql\r?\n(--.*?\n)(.*?)```") {
				if strings.Contains(block[1], name) {
					answers = append(answers, rows(t, db, block[2]))
				}
			}
			assert.Equal(t, [][]string{{
				"swap SQUID tokens SCAM_TOKEN",
				"swap USDC tokens IMPOSTOR_TOKEN",
				"place_order DOGE tokens TOKEN_BLOCKED",
				"place_order ETH kelly NO_EDGE",
				"swap WETH exposure EXPOSURE_TOO_LARGE",
				"swap THIN slippage PRICE_IMPACT_TOO_HIGH",
				"place_order BTC limits LOSS_BUDGET_EXCEEDED",
				"place_order ETH cooldown COOLING_DOWN",
			}, {"1"}, {"WETH 1"}}, answers)
			assert.Equal(t, []string{"tokens allow", "kelly clip", "cooldown allow", "exposure allow", "slippage allow", "limits allow"},
				rows(t, db, `SELECT hook, decision FROM tier_events JOIN audit USING (trace_id) WHERE audit.reason = 'ETH, a strong signal' ORDER BY step`))
		})
	}
}

func TestTheDocumentedJQAnswers(t *testing.T) {
	if _, err := exec.LookPath("jq"); err != nil {
		t.Skip("jq is not installed")
	}
	log, err := decisionlog.Open(filepath.Join(t.TempDir(), "decisions.jsonl"))
	require.NoError(t, err)
	require.NoError(t, run(t.Context(), io.Discard, log))
	require.NoError(t, log.Close())

	var answers []string
	for _, command := range findInManual(t, `(?m)^jq (-\w+) '(.*)' decisions.jsonl`) {
		out, err := exec.CommandContext(t.Context(), "jq", command[1], command[2], log.Path()).CombinedOutput()
		require.NoError(t, err, "%s", out)
		answers = append(answers, strings.ReplaceAll(string(out), "\r", ""))
	}
	require.Len(t, answers, 4)
	assert.Contains(t, answers[0], "2026-09-24T12:00:00.000Z\tSCAM_TOKEN\tSQUID is trending\n")
	assert.Regexp(t, `^2026-09-24T12:05:00.000Z\tETH\t8\d\.\d+\n$`, answers[1])
	assert.Regexp(t, `^2026-09-24\t\d+\.\d+\t500\n$`, answers[2])
	assert.Len(t, strings.Fields(answers[3]), 8)
}
