package pgtest

import (
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
)

// Round-robin makes consecutive transactions of a client use different sessions.
const poolerConfigFormat = `[databases]
* = host=%s port=%d user=%s %s
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 3
server_round_robin = 1
`

// Pooler is a PgBouncer in transaction mode, in front of the shared server.
type Pooler struct {
	tb      testing.TB
	address string
}

// NewPooler starts a pooler on loopback, which is stopped when the test ends.
func NewPooler(tb testing.TB) *Pooler {
	tb.Helper()
	server, err := pgx.ParseConfig(requireSharedURL(tb))
	require.NoError(tb, err)
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		program = "/usr/sbin/pgbouncer" // where Debian has it, outside a user's PATH
	}
	password := ""
	if server.Password != "" {
		password = "password=" + server.Password
	}
	port, configPath := findFreePort(tb), filepath.Join(tb.TempDir(), "pgbouncer.ini")
	config := fmt.Sprintf(poolerConfigFormat, server.Host, server.Port, server.User, password, port)
	if os.Geteuid() == 0 { // PgBouncer will not run as root
		config += "user = postgres\n"
	}
	require.NoError(tb, os.WriteFile(configPath, []byte(config), 0o600))

	cmd := exec.Command(program, "--quiet", configPath) //nolint:gosec // the installed PgBouncer
	require.NoError(tb, cmd.Start(), "this test needs pgbouncer")
	tb.Cleanup(func() {
		require.NoError(tb, cmd.Process.Kill())
		_ = cmd.Wait() // reports the signal
	})
	p := &Pooler{tb: tb, address: fmt.Sprintf("127.0.0.1:%d", port)}
	require.Eventually(tb, func() bool {
		conn, err := net.Dial("tcp", p.address)
		return err == nil && conn.Close() == nil
	}, time.Minute, 10*time.Millisecond, "pgbouncer is not listening")
	return p
}

// URL returns the address, through the pooler, of a new empty schema.
func (p *Pooler) URL() string {
	p.tb.Helper()
	u, err := url.Parse(URL(p.tb))
	require.NoError(p.tb, err)
	u.Host = p.address
	return u.String()
}

// PooledURL is like [URL], through a new [Pooler].
func PooledURL(tb testing.TB) string {
	tb.Helper()
	return NewPooler(tb).URL()
}
