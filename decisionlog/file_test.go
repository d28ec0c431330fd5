package decisionlog_test

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/internal/property"
)

func TestOpen(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a", "b", "log.jsonl")
	_, err := decisionlog.OpenReadOnly(path)
	require.ErrorIs(t, err, os.ErrNotExist)
	_, err = decisionlog.OpenReadOnly(t.TempDir())
	require.ErrorContains(t, err, "is a directory")

	log := openLog(t, path)
	info, err := os.Stat(path)
	require.NoError(t, err)
	if runtime.GOOS != "windows" {
		assert.Equal(t, os.FileMode(0o600), info.Mode().Perm())
	}
	reader, err := decisionlog.OpenReadOnly(path)
	require.NoError(t, err)
	done, cancel := context.WithCancel(t.Context())
	cancel()
	require.NoError(t, log.Append(done, makeOrderRecord(1)))
	assert.Equal(t, []string{"1"}, listIDs(readRecords(t, reader, decisionlog.Filter{})))
	_, err = decisionlog.Recent(done, reader, 1)
	require.ErrorIs(t, err, context.Canceled)
	require.ErrorContains(t, reader.Append(t.Context(), makeOrderRecord(2)), "reading only")
	require.NoError(t, reader.Close())

	require.ErrorContains(t, log.Append(t.Context(), nil), "nil")
	require.ErrorContains(t, log.Append(t.Context(), &decisionlog.Record{Reason: strings.Repeat("x", 16<<20)}), "over the limit")
	require.NoError(t, log.Close())
	require.ErrorIs(t, log.Append(t.Context(), makeOrderRecord(2)), os.ErrClosed)
}

func requireIDsInBothOrders(t *testing.T, log decisionlog.Log, expected ...string) {
	t.Helper()
	require.Equal(t, expected, listIDs(readRecords(t, log, decisionlog.Filter{})))
	backward := listIDs(readRecords(t, log, decisionlog.Filter{NewestFirst: true}))
	slices.Reverse(backward)
	require.Equal(t, expected, backward)
}

func TestATornLineCostsThatLineOnly(t *testing.T) {
	// The record quotes another, as the result of reading the log does.
	torn := encodeRecord(t, &decisionlog.Record{ID: "torn", Call: &decisionlog.Call{Result: []byte(encodeRecord(t, &decisionlog.Record{ID: "quoted"}))}})
	path := tempPath(t)
	survivor := openLog(t, path)
	for cut := range len(torn) + 1 {
		expected := []string{"1", "2"}
		if cut == len(torn) {
			expected = []string{"1", "torn", "2"}
		}
		for _, restart := range []bool{false, true} {
			require.NoError(t, os.WriteFile(path, []byte(encodeRecord(t, makeOrderRecord(1))+"\n"+torn[:cut]), 0o600))
			log := survivor
			requireIDsInBothOrders(t, log, expected[:len(expected)-1]...)
			if restart {
				log = openLog(t, path)
			}
			require.NoError(t, log.Append(t.Context(), makeOrderRecord(2)))
			requireIDsInBothOrders(t, log, expected...)
			assert.Equal(t, []string{"2"}, listIDs(readRecords(t, log, decisionlog.Filter{Since: makeOrderRecord(2).Time, Symbol: "btc"})))
			if text, _ := os.ReadFile(path); restart {
				require.Contains(t, string(text), "\n"+encodeRecord(t, makeOrderRecord(2))+"\n", "a restart begins a new line")
			}
		}
	}
}

func TestLinesThatAreNoRecordsAreSkipped(t *testing.T) {
	long := makeOrderRecord(2)
	long.Reason = strings.Repeat("long ", 50_000)
	requireIDsInBothOrders(t, openText(t, "\ufeff"+encodeRecord(t, makeOrderRecord(1))+"\r\n\r\n[1]\nnull\n\x00\x00\n"+encodeRecord(t, long)+"\n"+
		strings.Repeat("x", 33<<20)+"\n"+encodeRecord(t, makeOrderRecord(3))), "1", "2", "3")
}

func TestFiltersAgreeWithMatch(t *testing.T) {
	file, memory := openLog(t, tempPath(t)), decisionlog.NewMemory(0)
	var all []*decisionlog.Record
	for i := range 90 {
		r := makeOrderRecord(i)
		r.TraceID = []string{"", "a", `"b"`, "ab"}[i%4]
		if i%7 == 0 {
			r.Tool, r.Risk = []string{decisionlog.Hold, decisionlog.ToolCall}[i%2], nil
		}
		all = append(all, r)
		require.NoError(t, decisionlog.Tee(file, memory).Append(t.Context(), r))
	}
	assert.Equal(t, []string{"19", "79"}, listIDs(readRecords(t, file, decisionlog.Filter{Refused: true, Symbol: "KPEPE"})))
	assert.Equal(t, []string{"3", "4"}, listIDs(readRecords(t, file, decisionlog.Filter{Since: all[3].Time.Add(500), Until: all[5].Time})))
	property.Check(t, func(rt *rapid.T) {
		pick := func(values ...string) string { return rapid.SampledFrom(append(values, "", "")).Draw(rt, "") }
		when := rapid.SampledFrom([]time.Time{{}, {}, all[20].Time, all[70].Time})
		f := decisionlog.Filter{
			Since: when.Draw(rt, "since"), Until: when.Draw(rt, "until"), Tool: pick("hold", "place_order"), Symbol: pick("eth"),
			TraceID: pick("a", `"b"`), Code: bridle.Code(pick("POSITION_TOO_LARGE")), Refused: pick("y") != "", NewestFirst: pick("y") != "",
			Decisions: pick("y") != "",
		}
		var expected []string
		for _, r := range all {
			if f.Match(r) {
				expected = append(expected, r.ID)
			}
		}
		if f.NewestFirst {
			slices.Reverse(expected)
		}
		require.Equal(rt, expected, listIDs(readRecords(t, file, f)))
		require.Equal(rt, expected, listIDs(readRecords(t, memory, f)))
	})
}

func TestMemoryKeepsTheLatest(t *testing.T) {
	log := decisionlog.NewMemory(3)
	var group sync.WaitGroup
	for i := range 50 {
		r := makeOrderRecord(i)
		require.NoError(t, log.Append(t.Context(), r))
		r.ID = "changed afterwards"
		group.Go(func() { assert.LessOrEqual(t, len(readRecords(t, log, decisionlog.Filter{})), 3) })
	}
	group.Wait()
	requireIDsInBothOrders(t, log, "47", "48", "49")
	for n, expected := range map[int][]string{-1: nil, 0: nil, 2: {"49", "48"}, 1 << 30: {"49", "48", "47"}} {
		recent, err := decisionlog.Recent(t.Context(), log, n)
		require.NoError(t, err)
		assert.Equal(t, expected, listIDs(recent))
	}
}

func TestToolCallsDoNotEvictDecisions(t *testing.T) {
	log := decisionlog.NewMemory(2)
	for i, tool := range []string{"hold", "tool_call", "tool_call", "tool_call", "hold", "untrusted_text"} {
		require.NoError(t, log.Append(t.Context(), &decisionlog.Record{ID: strconv.Itoa(i), Tool: tool}))
	}
	requireIDsInBothOrders(t, log, "0", "3", "4", "5")
	recent, err := decisionlog.Recent(t.Context(), log, 9)
	require.NoError(t, err)
	assert.Equal(t, []string{"4", "0"}, listIDs(recent))
}

func TestTeeOutlivesAFailingLog(t *testing.T) {
	broken, first, last := openLog(t, tempPath(t)), decisionlog.NewMemory(0), decisionlog.NewMemory(0)
	require.NoError(t, broken.Close())
	log, r := decisionlog.Tee(first, broken, last), &decisionlog.Record{Tool: decisionlog.Hold}
	require.ErrorIs(t, log.Append(t.Context(), r), os.ErrClosed)
	actual := readRecords(t, log, decisionlog.Filter{})
	assert.Equal(t, actual, readRecords(t, last, decisionlog.Filter{}))
	assert.NotEmpty(t, actual[0].ID)
	assert.Empty(t, r.ID)
	assert.Equal(t, []string{broken.Path()}, decisionlog.Paths(log))
}

func TestKilledWritersLoseNothing(t *testing.T) {
	if path := os.Getenv("BRIDLE_TEST_LOG"); path != "" {
		log := openLog(t, path)
		for i := range 5000 {
			r := makeOrderRecord(i)
			r.ID = strconv.Itoa(os.Getpid()) + "-" + r.ID
			require.NoError(t, log.Append(t.Context(), r))
			fmt.Println(r.ID)
		}
		time.Sleep(time.Minute)
	}
	path := tempPath(t)
	var acknowledged [4][]string
	var group sync.WaitGroup
	for i := range acknowledged {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), "BRIDLE_TEST_LOG="+path)
		out, err := child.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, child.Start())
		group.Go(func() {
			for lines := bufio.NewScanner(out); lines.Scan(); {
				if acknowledged[i] = append(acknowledged[i], lines.Text()); len(acknowledged[i]) == 200 {
					assert.NoError(t, child.Process.Kill())
				}
			}
			assert.Error(t, child.Wait())
		})
	}
	group.Wait()
	seen := map[string]int{}
	for _, id := range listIDs(readRecords(t, openLog(t, path), decisionlog.Filter{})) {
		seen[id]++
	}
	all := slices.Concat(acknowledged[:]...)
	require.GreaterOrEqual(t, len(all), 800)
	for _, id := range all {
		require.Equal(t, 1, seen[id], id)
	}
}

func FuzzRecords(f *testing.F) {
	sample, err := os.ReadFile("testdata/v1.jsonl")
	require.NoError(f, err)
	for line := range strings.Lines(string(sample)) {
		f.Add(line[:40] + line + line)
	}
	path := tempPath(f)
	log := openLog(f, path)
	f.Fuzz(func(t *testing.T, text string) {
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		require.NoError(t, log.Append(t.Context(), makeOrderRecord(1)))
		records := readRecords(t, log, decisionlog.Filter{})
		requireIDsInBothOrders(t, log, listIDs(records)...)
		require.Equal(t, encodeRecord(t, makeOrderRecord(1)), encodeRecord(t, &records[len(records)-1]))
		for _, r := range records {
			require.Contains(t, text+encodeRecord(t, makeOrderRecord(1)), encodeRecord(t, &r))
			r.Reason += "changed"
			encodeRecord(t, &r)
		}
	})
}

func TestAnotherKindOfFileIsRefused(t *testing.T) {
	for text, expected := range map[string]string{
		"\ufeff{\r\n  \"safety\": {}\r\n}": "one whole JSON object on each line",
		`[{"t": 1}]`:                       "one whole JSON object on each line",
		`{"format":"bridle paper account","version":1}` + "\n": "no line of it is a record",
		"time,open,high,low,close\n1733436900,1,1,1,1\n":       "no line of it is a record",
		`{"safety": {}}`:      "no line of it is a record",
		"BRIDLE_KEY=0x01":     "no line of it is a record",
		"SQLite format 3\x00": "SQLite database",
		"\xff\xfe{\x00":       "UTF-16",
	} {
		path := filepath.Join(t.TempDir(), "file")
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		_, err := decisionlog.Open(path)
		assert.ErrorContains(t, err, expected)
	}
}

func TestTimesAsOtherToolsFormatThem(t *testing.T) {
	for _, spelled := range []string{"2026-09-24 12:00:00.000Z", "2026-09-24T14:00:00+0200", "2026-09-24 07:00:00-05:00"} {
		records, err := decisionlog.Recent(t.Context(), openText(t, `{"tool":"hold","time":"`+spelled+`"}`), 1)
		require.NoError(t, err)
		assert.Equal(t, noon, records[0].Time, spelled)
	}
}
