package sandbox_test

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/gofrs/flock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle/risk/sandbox"
)

// newTerminal skips only where bubblewrap itself cannot run, so that a fault in
// our own use of it fails the tests.
func newTerminal(t testing.TB, config sandbox.Config) *fixture {
	if out, err := exec.Command("bwrap", "--unshare-all", "--unshare-user", "--disable-userns", "--ro-bind", "/", "/", "--proc", "/proc", "true").CombinedOutput(); err != nil {
		t.Skipf("bubblewrap does not work here: %v %s", err, out)
	}
	f := newFixture(t, config)
	require.NoError(t, f.box.CheckTerminal())
	return f
}

func (f *fixture) sh(format string, args ...any) object {
	f.t.Helper()
	return f.mustCall("terminal", object{"command": fmt.Sprintf(format, args...)})
}

func TestACommandWorksInTheDirectory(t *testing.T) {
	f := newTerminal(t, sandbox.Config{})
	f.writeFile("prices", "3\n1\n2\n")
	assert.Equal(t, object{"exitCode": 3.0, "stdout": "/workspace\n", "stderr": "oops\n"},
		f.sh("sort prices > /tmp/sorted && cp /tmp/sorted . && pwd; cat; echo oops >&2; exit 3"))
	assert.Equal(t, "1\n2\n3\n", contentOf(t, f.dir, "sorted"))
	assert.Empty(t, f.sh("ls -A /tmp")["stdout"], "/tmp outlasted a command")
}

func TestACommandSeesNoOtherFile(t *testing.T) {
	f := newTerminal(t, sandbox.Config{})
	require.NoError(t, os.Symlink(f.key, filepath.Join(f.dir, "link")))
	for _, path := range []string{f.key, "../key.json", "link"} {
		assert.Contains(t, f.sh("cat '%s'", path)["stderr"], "No such file", path)
		assert.NotZero(t, f.sh("echo changed > '%s'", path)["exitCode"], path)
	}
	assert.Equal(t, secret, contentOf(t, f.key))
	assert.Subset(t, strings.Fields("bin dev etc lib lib32 lib64 proc sbin tmp usr workspace"), strings.Fields(f.sh("ls /")["stdout"].(string)))
	assert.Equal(t, "/tmp\n/workspace\n", f.sh(`for d in / /*; do test -w $d && echo $d; done`)["stdout"])
}

func TestACommandGetsNoneOfTheHostsEnvironment(t *testing.T) {
	t.Setenv("BRIDLE_TEST_SECRET", secret)
	f := newTerminal(t, sandbox.Config{Env: []string{"PAIR=a=b"}})
	assert.Equal(t, "HOME=/workspace\nLANG=C.UTF-8\nPAIR=a=b\nPATH=/usr/local/bin:/usr/bin:/bin\nTMPDIR=/tmp\n",
		f.sh("env | grep -Ev '^(PWD|SHLVL|_)=' | sort")["stdout"])
	// Process 1 is bubblewrap itself, which the host started.
	assert.Equal(t, "0\n", f.sh("grep -c BRIDLE_TEST_SECRET < /proc/1/environ || test -r /proc/1/environ || echo 0")["stdout"])
	assert.Equal(t, "2\n", f.sh("echo $$")["stdout"], "it shares the host's processes")
}

func TestACommandHasNoNetwork(t *testing.T) {
	f := newTerminal(t, sandbox.Config{})
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	defer listener.Close()
	connect := fmt.Sprintf("bash -c 'echo > /dev/tcp/127.0.0.1/%d'", listener.Addr().(*net.TCPAddr).Port)

	require.NoError(t, exec.Command("sh", "-c", connect).Run(), "the command must work outside")
	assert.Contains(t, f.sh("%s", connect)["stderr"], "Connection refused")
}

func TestACommandIsStoppedWithAllThatItStarted(t *testing.T) {
	f := newTerminal(t, sandbox.Config{MaxOutput: 1024})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	// A process in a session of its own holds a lock for as long as it lives.
	const linger = `rm -f held; setsid flock lock sh -c 'touch held; sleep 100' >/dev/null 2>&1 & until test -e held; do sleep 0.01; done; `
	gone := func() {
		t.Helper()
		lock := flock.New(filepath.Join(f.dir, "lock"))
		require.Eventually(t, func() bool { free, _ := lock.TryLock(); return free }, 20*time.Second, 10*time.Millisecond)
		require.NoError(t, lock.Unlock())
	}
	assert.Zero(t, f.sh(linger)["exitCode"])
	gone()

	answer := f.sh(linger + "yes 日本")
	assert.Contains(t, answer["stopped"], "output passed 1024 bytes")
	assert.Equal(t, strings.Repeat("日本\n", 146), answer["stdout"])
	gone()

	done := make(chan error)
	go func() {
		_, err := f.agent.Call(ctx, "terminal", fmt.Appendf(nil, `{"command":%q}`, linger+"touch started; sleep 100"))
		done <- err
	}()
	require.Eventually(t, func() bool { _, err := os.Stat(filepath.Join(f.dir, "started")); return err == nil }, 20*time.Second, 10*time.Millisecond)
	cancel()
	require.ErrorIs(t, <-done, context.Canceled)
	gone()
}

func TestACommandIsStoppedAtTheTimeout(t *testing.T) {
	f := newTerminal(t, sandbox.Config{Timeout: 200 * time.Millisecond})
	assert.Equal(t, "It ran for longer than 200ms.", f.sh("sleep 20")["stopped"])
}

func TestACommandCancelledAsItStartsDoesNotRunOn(t *testing.T) {
	f := newTerminal(t, sandbox.Config{})
	for i := range 40 {
		ctx, cancel := context.WithTimeout(t.Context(), time.Duration(i)*250*time.Microsecond)
		_, err := f.agent.Call(ctx, "terminal", []byte(`{"command":"for i in $(seq 100); do test -e go && touch survived; sleep 0.05; done"}`))
		cancel()
		require.ErrorIs(t, err, context.DeadlineExceeded)
	}
	f.sh("touch go; sleep 0.3")
	assert.NoFileExists(t, filepath.Join(f.dir, "survived"))
}

func TestAPipeLeftByACommandBlocksNoTool(t *testing.T) {
	f := newTerminal(t, sandbox.Config{})
	f.sh("mkfifo pipe")
	f.requireError("read_file", object{"path": "pipe"}, "not a regular file")
	f.requireError("write_file", object{"path": "pipe", "content": "x"}, "only regular files")
	assert.Empty(t, f.mustCall("search_files", object{"pattern": "x"})["matches"])
	assert.Empty(t, f.mustCall("search_files", object{"pattern": "x", "path": "pipe"})["matches"])
}

func TestTheTerminalRefusesWhereItCannotConfine(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("these reasons are those of Linux")
	}
	refuses := func(f *fixture, reason string) {
		t.Helper()
		require.ErrorIs(t, f.box.CheckTerminal(), sandbox.ErrNoTerminal)
		f.requireError("terminal", object{"command": "touch ran"}, reason)
		assert.NoFileExists(t, filepath.Join(f.dir, "ran"))
		f.mustCall("write_file", object{"path": "notes.md", "content": "the file tools still work"})
	}
	const broken = "#!/bin/sh\necho 'no user namespaces' >&2; exit 1\n"
	programs := t.TempDir()
	t.Setenv("PATH", programs)
	refuses(newFixture(t, sandbox.Config{}), "is not installed")

	require.NoError(t, os.WriteFile(filepath.Join(programs, "bwrap"), []byte(broken), 0o700))
	refuses(newFixture(t, sandbox.Config{}), "no user namespaces")
	refuses(newFixture(t, sandbox.Config{Private: []string{"/usr/local/etc/bridle-test/key.json"}}), "commands can read")

	f := newFixture(t, sandbox.Config{})
	require.NoError(t, os.WriteFile(filepath.Join(f.dir, "bwrap"), []byte(broken), 0o700))
	t.Setenv("PATH", f.dir)
	refuses(f, "must lie outside")
}

func BenchmarkTerminal(b *testing.B) {
	f := newTerminal(b, sandbox.Config{})
	for b.Loop() {
		f.sh("true")
	}
}
