package cli

import (
	"context"
	"crypto/rand"
	"database/sql"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	fake "github.com/bridle-go/bridle/hyperliquid/hyperliquidtest"
)

func postgresURL(t *testing.T) string {
	url := os.Getenv("BRIDLE_TEST_POSTGRES")
	if url == "" {
		t.Skip("BRIDLE_TEST_POSTGRES is not set")
	}
	db, err := sql.Open("pgx", url)
	require.NoError(t, err)
	schema := "sidecar_" + strings.ToLower(rand.Text())
	_, err = db.ExecContext(t.Context(), "CREATE SCHEMA "+schema)
	require.NoError(t, err)
	t.Cleanup(func() {
		_, _ = db.ExecContext(context.Background(), "DROP SCHEMA "+schema+" CASCADE")
		_ = db.Close()
	})
	return url + "&search_path=" + schema
}

func TestKillSwitch(t *testing.T) {
	t.Parallel()
	for name, newFixture := range map[string]func(*testing.T) *fixture{
		"paper":    func(t *testing.T) *fixture { return newPaperFixture(t).with(vars{"BRIDLE_PAPER_FILE": "paper.json"}) },
		"live":     func(t *testing.T) *fixture { return newLiveFixture(t) },
		"postgres": func(t *testing.T) *fixture { return newLiveFixture(t).with(vars{"BRIDLE_STATE": postgresURL(t)}) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			owner := f.with(vars{"BRIDLE_PRIVATE_KEY": ""})
			s := f.serveHTTP()
			s.expect(200, "POST /orders", ethEntry)
			require.Regexp(t, `running +1\n +halts +none\n(.*\n)* +(position|working) .*0.4994 ETH`, owner.runExpectingSuccess("status"))

			require.Contains(t, owner.runExpectingSuccess("kill", "--reason", "gone fishing"), "gone fishing")
			require.Equal(t, "KILL_SWITCH_ACTIVE", s.expect(400, "POST /orders", ethEntry)["code"], "the very next entry")
			require.Len(t, s.expect(200, "GET /positions", "")["positionsUsd"], 1)

			s.stop()
			require.Contains(t, owner.runExpectingFailure("kill", "--flatten"), "no sidecar is running")
			owner.runExpectingSuccess("unkill")
			owner.runExpectingSuccess("kill")
			s = f.serveHTTP()
			require.Contains(t, s.stderr.String(), "HALTED")
			require.Equal(t, "KILL_SWITCH_ACTIVE", s.previewCode())

			require.NotContains(t, owner.runExpectingSuccess("kill", "--flatten"), "position")
			require.Empty(t, f.ex.Account.Positions())
			require.Empty(t, s.expect(200, "GET /positions", "")["positionsUsd"])

			require.NotContains(t, owner.runExpectingSuccess("unkill"), "HALTED")
			waitUntil(t, "entries pass", func() bool { return s.previewCode() == nil })
			s.expect(200, "POST /orders", ethEntry)
		})
	}
}

func TestFlattenStraightAfterAFillLeavesOnlyTheUnmanaged(t *testing.T) {
	t.Parallel()
	f := newLiveFixture(t).with(vars{"BRIDLE_SETTINGS": "settings.json"})
	f.writeFile("settings.json", `{"safety":{"maxTransactionAmount":2000,"limits":{"unmanaged":["sol"]}}}`)
	f.ex.Account.Trade("SOL", bridle.Buy, bridle.Num(1))
	f.serveHTTP().expect(200, "POST /orders", ethEntry)
	f.runExpectingSuccess("kill", "--flatten")
	require.Len(t, f.ex.Account.Positions(), 1)
	require.Equal(t, "SOL", f.ex.Account.Positions()[0].Symbol)
}

func TestKillSaysIfItGuessedTheWrongSidecar(t *testing.T) {
	t.Parallel()
	owner := newEmptyFixture(t, fake.Config{})
	owner.runExpectingSuccess("init")
	onPaper := owner.with(defaultLimits).with(entryOf(t, owner.readFile(".mcp.json")).Env).serveHTTP()
	live := owner.with(defaultLimits).inLiveMode().serveHTTP()

	_, advice, found := strings.Cut(owner.runExpectingFailure("kill"), "STILL TRADING")
	require.True(t, found)
	require.Equal(t, "KILL_SWITCH_ACTIVE", onPaper.previewCode())
	_, state, _ := strings.Cut(strings.TrimSpace(advice), "BRIDLE_STATE=")
	owner.with(vars{"BRIDLE_STATE": state}).runExpectingSuccess("kill")
	require.Equal(t, "KILL_SWITCH_ACTIVE", live.previewCode())
	owner.runExpectingSuccess("kill")

	onPaper.stop()
	require.Contains(t, owner.runExpectingFailure("kill"), "is not running")
}

func TestKillReadsAnEntryAsItsClientWould(t *testing.T) {
	t.Parallel()
	f := newPaperFixture(t)
	s := f.with(vars{"BRIDLE_PAPER_FILE": "agent/run-7.json"}).serveHTTP()
	f.writeFile("agent/.mcp.json", `{"mcpServers":{"bridle":{"env":{"BRIDLE_PAPER_FILE":"${NAME:-run}-${RUN}.json","BRIDLE_MAX_POSITION_USD":5000}}}}`)
	f.with(vars{"RUN": "7"}).runExpectingSuccess("kill", "--file", "agent/.mcp.json")
	require.Equal(t, "KILL_SWITCH_ACTIVE", s.previewCode())
}

func TestKillNeverSucceedsOnAStoreThatNobodyReads(t *testing.T) {
	t.Parallel()
	for _, f := range []*fixture{newEmptyFixture(t, fake.Config{}), newPaperFixture(t), newLiveFixture(t), newLiveFixture(t).with(vars{"BRIDLE_STATE": "typo.db"})} {
		require.Contains(t, f.runExpectingFailure("kill"), "no store to act on")
		files, err := os.ReadDir(f.directory)
		require.NoError(t, err)
		require.Empty(t, files)
	}
	require.Contains(t, newLiveFixture(t).with(vars{"BRIDLE_STATE": postgresURL(t)}).runExpectingFailure("kill"), "no sidecar has used")
}

func TestStoreNameHidesItsPassword(t *testing.T) {
	for _, url := range []string{"postgres://me:secret@db/x", "postgres://db/x?password=secret", "postgres://me:secret%zz@db/x"} {
		require.NotContains(t, (&storageConfig{state: url}).stateName(), "secret")
	}
}

func TestConfig(t *testing.T) {
	t.Parallel()
	const key = "safety.exposure.maxPerTokenUsd"
	f := newPaperFixture(t)
	require.Equal(t, "5000\n", f.runExpectingSuccess("config", "get", key))
	set := f.command("config", "set", key, "250").start()
	require.Zero(t, set.exitCode())
	require.Contains(t, set.stderr.String(), "Not in force")

	f = f.with(vars{"BRIDLE_SETTINGS": "settings.json"})
	before := f.readFile("settings.json")
	require.Contains(t, f.runExpectingFailure("config", "set", key, "lots"), "maxPerTokenUsd")
	require.Contains(t, f.runExpectingFailure("config", "get", "safety.nope"), "nope")
	require.Equal(t, before, f.readFile("settings.json"))
	require.Regexp(t, `maxPerTokenUsd +250\n.*maxPerChainUsd +15000 \(default\)`, f.runExpectingSuccess("config", "list"))
	require.Contains(t, f.serveHTTP().expect(400, "POST /orders", strings.Replace(ethEntry, "1000", "300", 1))["error"], "250")
}

func TestReportNeverReplacesTheLog(t *testing.T) {
	t.Parallel()
	f := newEmptyFixture(t, fake.Config{})
	require.Contains(t, f.runExpectingFailure("report"), "--log")
	require.Contains(t, f.runExpectingFailure("report", "--log", "missing.jsonl"), "missing.jsonl")
	require.NoFileExists(t, filepath.Join(f.directory, "report.html"))

	const line = `{"id":"1","time":"2026-01-05T12:00:00.000Z","tool":"hold","reason":"too quiet","request":{}}` + "\n"
	f.writeFile("log.jsonl", line)
	f.runExpectingFailure("report", "--log", "log.jsonl", "--out", "./log.jsonl")
	require.Equal(t, line, f.readFile("log.jsonl"))
	f.runExpectingSuccess("report", "--log", "log.jsonl", "--out", "run.html")
	require.Contains(t, f.readFile("run.html"), "too quiet")
}
