package sqlstore_test

import (
	"context"
	"database/sql"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/risk/sqlstore"
)

func querySetting(t *testing.T, store *sqlstore.Store, query string) (value string) {
	t.Helper()
	require.NoError(t, store.Writer().QueryRow(query).Scan(&value))
	return value
}

func TestAFileNeedsNoSetUpAndIsFullySynced(t *testing.T) {
	t.Chdir(t.TempDir())
	name := filepath.Join("new directory", "a%20b#é&mode=ro.db")
	store := openStore(t, name)
	commitRows(t, store, 0, makeRow("a", 1))
	assert.True(t, store.Durable())
	assert.Equal(t, "wal", querySetting(t, store, `PRAGMA journal_mode`))
	assert.Equal(t, "2", querySetting(t, store, `PRAGMA synchronous`))

	path, err := filepath.Abs(name)
	require.NoError(t, err)
	assert.Equal(t, path, store.Path())
	require.NoError(t, store.Close())
	files, err := os.ReadDir("new directory")
	require.NoError(t, err)
	require.Len(t, files, 1)
	if info, err := files[0].Info(); assert.NoError(t, err) && runtime.GOOS != "windows" {
		assert.Equal(t, os.FileMode(0o600), info.Mode())
	}
}

func TestProcessesOpenANewFileAtOnce(t *testing.T) {
	const variable = "BRIDLE_TEST_CHILD_STORE"
	if path := os.Getenv(variable); path != "" {
		_, _ = os.Stdin.Read(make([]byte, 1)) // blocks until the parent closes startSignal
		require.NoError(t, incrementCounter(t.Context(), path, 8))
		return
	}
	t.Parallel()
	path := newFile(t)
	wait, startSignal, err := os.Pipe()
	require.NoError(t, err)
	defer wait.Close()
	children := make([]*exec.Cmd, 8)
	for i := range children {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env, child.Stdin, child.Stdout = append(os.Environ(), variable+"="+path), wait, t.Output()
		require.NoError(t, child.Start())
		children[i] = child
	}
	time.Sleep(100 * time.Millisecond)
	require.NoError(t, startSignal.Close())
	for _, child := range children {
		assert.NoError(t, child.Wait())
	}
	assert.Equal(t, "64", readCounter(t, path))
}

func TestAFullDiskIsAnErrorUntilThereIsRoom(t *testing.T) {
	t.Parallel()
	store := openStore(t, newFile(t))
	version := commitRows(t, store, 0, makeRow("halt", 1))
	querySetting(t, store, `PRAGMA max_page_count = 1`) // as low as the file allows
	for _, n := range []int{30, 100} {
		_, err := store.Commit(t.Context(), version, makeReservations(n), start)
		require.ErrorContains(t, err, "the disk is full")
	}
	rows, _ := loadRows(t, store, 0)
	assert.Equal(t, []risk.Row{makeRow("halt", 1)}, rows)

	querySetting(t, store, `PRAGMA max_page_count = 1000000`)
	commitRows(t, store, version, makeReservations(100)...)
}

func TestADeletedFileIsAnError(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("an open file cannot be deleted")
	}
	t.Parallel()
	path := newFile(t)
	store := openStore(t, path)
	version := commitRows(t, store, 0, makeRow("halt", 1))
	require.NoError(t, os.Remove(path))

	_, _, err := store.Load(t.Context(), version)
	assert.ErrorContains(t, err, "deleted or replaced")
	_, err = store.Commit(t.Context(), version, makeReservations(1), start)
	assert.ErrorContains(t, err, "deleted or replaced")
	_, err = sqlstore.Open(t.Context(), path)
	assert.ErrorContains(t, err, "bridle.db-wal is not")
}

func TestALockedFileFailsCommitsAndNotReads(t *testing.T) {
	t.Parallel()
	store := openStore(t, newFile(t))
	other, err := sql.Open("sqlite", store.Path()+"?_txlock=immediate")
	require.NoError(t, err)
	defer other.Close()
	lock, err := other.Begin()
	require.NoError(t, err)

	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err = store.Commit(ctx, 0, makeReservations(1), start)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	loadRows(t, store, 0)

	require.NoError(t, lock.Rollback())
	commitRows(t, store, 0, makeReservations(1)...)
}
