package decisionlog_test

import (
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// A limit on file size cuts a write short as a full disk does. It holds for a
// whole process, so the test runs in a child.
func TestAFullDiskCostsOneRecord(t *testing.T) {
	if os.Getenv("BRIDLE_TEST_FULL_DISK") == "" {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), "BRIDLE_TEST_FULL_DISK=1")
		out, err := child.CombinedOutput()
		require.NoError(t, err, "%s", out)
		return
	}
	path := tempPath(t)
	log := openLog(t, path)
	require.NoError(t, log.Append(t.Context(), makeOrderRecord(1)))

	var usual syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual))
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 700, Max: usual.Max}))
	require.ErrorIs(t, log.Append(t.Context(), makeOrderRecord(2)), syscall.EFBIG)
	require.ErrorIs(t, log.Append(t.Context(), makeOrderRecord(3)), syscall.EFBIG)
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &usual))

	require.NoError(t, log.Append(t.Context(), makeOrderRecord(4)))
	requireIDsInBothOrders(t, log, "1", "4")
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, "\n"+encodeRecord(t, makeOrderRecord(4))+"\n", string(text[700:]))
}
