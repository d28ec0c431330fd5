//go:build unix

package decisionlog_test

import (
	"bufio"
	"context"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle/decisionlog"
)

func TestRecordsGoToThePathAfterRotation(t *testing.T) {
	for name, rotate := range map[string]func(path string) error{
		"deleted":           os.Remove,
		"directory deleted": func(path string) error { return os.RemoveAll(filepath.Dir(path)) },
		"renamed":           func(path string) error { return os.Rename(path, path+".1") },
		"truncated":         func(path string) error { return os.Truncate(path, 0) },
		"renamed and created": func(path string) error {
			require.NoError(t, os.Rename(path, path+".1"))
			return os.WriteFile(path, nil, 0o600)
		},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "logs", "log.jsonl")
			first, second := openLog(t, path), openLog(t, path)
			reader, err := decisionlog.OpenReadOnly(path)
			require.NoError(t, err)
			defer reader.Close()
			require.NoError(t, first.Append(t.Context(), makeOrderRecord(1)))

			require.NoError(t, rotate(path))
			assert.Empty(t, readRecords(t, reader, decisionlog.Filter{}))
			require.NoError(t, first.Append(t.Context(), makeOrderRecord(2)))
			require.NoError(t, second.Append(t.Context(), makeOrderRecord(3)))
			for _, log := range []decisionlog.Log{first, second, reader, openLog(t, path)} {
				requireIDsInBothOrders(t, log, "2", "3")
			}
		})
	}
}

func TestRotationDoesNotInterruptAReader(t *testing.T) {
	path := tempPath(t)
	log := openLog(t, path)
	const recordCount = 300 // several blocks
	for i := range recordCount {
		require.NoError(t, log.Append(t.Context(), makeOrderRecord(i)))
	}
	readCount := 0
	for _, err := range log.Records(t.Context(), decisionlog.Filter{}) {
		require.NoError(t, err)
		require.NoError(t, os.Remove(path))
		require.NoError(t, log.Append(t.Context(), makeOrderRecord(0)))
		readCount++
	}
	assert.Equal(t, recordCount, readCount)
}

func TestAReplacementThatIsNotALogIsNotModified(t *testing.T) {
	path := tempPath(t)
	log := openLog(t, path)
	require.NoError(t, os.Remove(path))
	require.NoError(t, os.WriteFile(path, []byte("SQLite format 3\x00"), 0o600))
	require.ErrorContains(t, log.Append(t.Context(), makeOrderRecord(1)), "SQLite database")
	require.NoError(t, os.Remove(path))
	require.NoError(t, log.Append(t.Context(), makeOrderRecord(2)))
	requireIDsInBothOrders(t, log, "2")
}

func openPipe(t *testing.T) *decisionlog.File {
	path := tempPath(t)
	require.NoError(t, syscall.Mkfifo(path, 0o600))
	return openLog(t, path)
}

// largeRecord exceeds a pipe's buffer.
var largeRecord = &decisionlog.Record{ID: "large", Time: noon, Reason: strings.Repeat("x", 2<<20)}

func TestABlockedPipeHonorsTheContextAndRecovers(t *testing.T) {
	t.Parallel()
	log := openPipe(t)
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	require.ErrorIs(t, log.Append(ctx, largeRecord), context.DeadlineExceeded)
	require.ErrorIs(t, log.Append(ctx, makeOrderRecord(1)), context.DeadlineExceeded)

	pipe, err := os.Open(log.Path())
	require.NoError(t, err)
	defer pipe.Close()
	reader := bufio.NewReader(pipe)
	requireLine := func(expected *decisionlog.Record) {
		line, err := reader.ReadString('\n')
		require.NoError(t, err)
		require.Equal(t, encodeRecord(t, expected)+"\n", line)
	}
	requireLine(largeRecord)
	require.NoError(t, log.Append(t.Context(), makeOrderRecord(2)))
	requireLine(makeOrderRecord(2))
}

func TestABlockedPipeTimesOutAndDoesNotBlockClose(t *testing.T) {
	t.Parallel()
	log := openPipe(t)
	require.ErrorIs(t, log.Append(t.Context(), largeRecord), os.ErrDeadlineExceeded)
	result := make(chan error)
	go func() { result <- log.Append(t.Context(), makeOrderRecord(1)) }()
	require.NoError(t, log.Close())
	require.Error(t, <-result)
}
