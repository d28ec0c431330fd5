package pgtest

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Server is a PostgreSQL on loopback that belongs to one test, which may stop
// and start it. Call its methods from the test's goroutine.
type Server struct {
	// URL is the address of an empty database. It stays the same across restarts.
	URL string

	tb       testing.TB
	bin, dir string
	port     int
	running  bool
}

// NewServer starts a server, which is removed when the test ends. It takes a
// few seconds, so prefer [URL].
func NewServer(tb testing.TB) *Server {
	tb.Helper()
	s := allocateServer(tb)
	s.runTool("initdb", "-U", "bridle", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
	s.Start()
	return s
}

// NewStandby starts an asynchronous streaming replica of s.
func (s *Server) NewStandby() *Server {
	s.tb.Helper()
	standby := allocateServer(s.tb)
	standby.runTool("pg_basebackup", "-d", s.URL, "--write-recovery-conf", "--checkpoint=fast", "--no-sync")
	standby.Start()
	return standby
}

// WaitForReplay returns once the standby s has applied all that primary has written.
func (s *Server) WaitForReplay(primary *Server) {
	s.tb.Helper()
	position := QueryText(s.tb, primary.URL, `SELECT pg_current_wal_flush_lsn()::text`)
	deadline := time.Now().Add(time.Minute)
	for QueryText(s.tb, s.URL, `SELECT (pg_last_wal_replay_lsn() >= '`+position+`')::text`) != "true" {
		require.True(s.tb, time.Now().Before(deadline), "the standby did not reach %s", position)
		time.Sleep(20 * time.Millisecond)
	}
}

// Promote makes the standby s a primary.
func (s *Server) Promote() {
	s.tb.Helper()
	s.runTool("pg_ctl", "promote", "-w")
}

// MultiHostURL returns a URL that lists servers in order.
func MultiHostURL(servers ...*Server) string {
	hosts := make([]string, len(servers))
	for i, s := range servers {
		hosts[i] = fmt.Sprintf("127.0.0.1:%d", s.port)
	}
	return "postgres://bridle@" + strings.Join(hosts, ",") + "/postgres?sslmode=disable"
}

func allocateServer(tb testing.TB) *Server {
	tb.Helper()
	requireSharedURL(tb)
	s := &Server{tb: tb, bin: findPrograms(tb), port: findFreePort(tb)}
	s.URL = MultiHostURL(s)

	// Not tb.TempDir: the server's user could not enter its parent.
	var err error
	s.dir, err = os.MkdirTemp("", "bridle-postgres")
	require.NoError(tb, err)
	tb.Cleanup(func() {
		s.Stop()
		require.NoError(tb, os.RemoveAll(s.dir))
	})
	if os.Geteuid() == 0 {
		s.runCommand("chown", "postgres", s.dir)
	}
	return s
}

// Start returns once the server accepts connections.
func (s *Server) Start() {
	s.tb.Helper()
	// Only the server crashes, never the machine, so it need not sync all its files to recover.
	options := fmt.Sprintf("-h 127.0.0.1 -p %d -k '' -c fsync=off", s.port)
	s.runTool("pg_ctl", "start", "-w", "-l", filepath.Join(s.dir, "log"), "-o", options)
	s.running = true
}

// Stop ends the server as a crash would, with no checkpoint and no wait for its clients.
func (s *Server) Stop() {
	s.tb.Helper()
	if s.running {
		s.running = false
		s.runTool("pg_ctl", "stop", "-w", "-m", "immediate")
	}
}

func (s *Server) runTool(name string, args ...string) {
	s.tb.Helper()
	line := append([]string{filepath.Join(s.bin, name), "-D", filepath.Join(s.dir, "data")}, args...)
	if os.Geteuid() == 0 { // PostgreSQL will not run as root
		line = append([]string{"runuser", "-u", "postgres", "--"}, line...)
	}
	s.runCommand(line...)
}

func (s *Server) runCommand(line ...string) {
	s.tb.Helper()
	cmd := exec.Command(line[0], line[1:]...) //nolint:gosec // the installed PostgreSQL's own programs
	cmd.Dir = s.dir
	out, err := cmd.CombinedOutput()
	require.NoError(s.tb, err, "%v: %s", line, out)
}

// findPrograms looks where Debian puts the server's programs, then on PATH.
func findPrograms(tb testing.TB) string {
	tb.Helper()
	if found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(found) > 0 {
		return filepath.Dir(found[len(found)-1])
	}
	path, err := exec.LookPath("initdb")
	if err != nil {
		tb.Skip("this test starts its own PostgreSQL, and initdb is not on PATH")
	}
	return filepath.Dir(path)
}

func findFreePort(tb testing.TB) int {
	tb.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(tb, err)
	defer l.Close()
	return l.Addr().(*net.TCPAddr).Port
}
