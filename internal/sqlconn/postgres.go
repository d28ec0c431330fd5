package sqlconn

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
)

const (
	defaultConnectTimeout = 5 * time.Second
	// hostSearchTimeout is shared by the hosts of a multi-host URL, so that a
	// five-second call reaches the last host when the others do not answer.
	hostSearchTimeout = 4 * time.Second
)

// Postgres connects to PostgreSQL without session state, which a pooler in
// transaction mode does not keep: no named prepared statement and no session
// setting. A statement outside [Postgres.Begin] must name its [Schema].
type Postgres struct {
	config     *pgx.ConnConfig
	hosts      []string
	searchPath string
}

func newPostgres(config *pgx.ConnConfig, url string) *Postgres {
	p := &Postgres{config: config, hosts: listHosts(config), searchPath: config.RuntimeParams["search_path"]}
	delete(config.RuntimeParams, "search_path") // PgBouncer refuses or drops it
	if !strings.Contains(url, "default_query_exec_mode=") {
		config.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, defaultConnectTimeout)
	if len(p.hosts) == 1 {
		return p
	}
	config.ConnectTimeout = min(config.ConnectTimeout, hostSearchTimeout/time.Duration(len(p.hosts)))
	if config.ValidateConnect == nil && !strings.Contains(url, "target_session_attrs=") && os.Getenv("PGTARGETSESSIONATTRS") == "" {
		config.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	}
	return p
}

func listHosts(config *pgx.ConnConfig) []string {
	hosts := []string{net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port)))}
	for _, fallback := range config.Fallbacks {
		hosts = append(hosts, net.JoinHostPort(fallback.Host, strconv.Itoa(int(fallback.Port))))
	}
	return slices.Compact(hosts) // a host is listed once for each TLS mode
}

// Name identifies the database in errors. It contains no password.
func (p *Postgres) Name() string {
	return fmt.Sprintf("PostgreSQL database %q at %s", p.config.Database, strings.Join(p.hosts, ","))
}

// OpenPool returns a pool that keeps up to maxConnections open.
func (p *Postgres) OpenPool(maxConnections int) *sql.DB {
	db := stdlib.OpenDB(*p.config)
	db.SetMaxOpenConns(maxConnections)
	db.SetMaxIdleConns(maxConnections)
	return db
}

// Begin starts a read-committed transaction with the URL's search_path. The server
// aborts it after five idle seconds, so that a frozen process cannot keep its locks.
func (p *Postgres) Begin(ctx context.Context, db *sql.DB) (*sql.Tx, error) {
	tx, err := db.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	if err != nil {
		return nil, err
	}
	_, err = tx.ExecContext(ctx, `SELECT set_config('idle_in_transaction_session_timeout', '5s', true),
	set_config('search_path', coalesce(nullif($1, ''), current_setting('search_path')), true)`, p.searchPath)
	if err != nil {
		_ = tx.Rollback() // err is the cause
		return nil, err
	}
	return tx, nil
}

// FindSchema returns the schema in which the search_path of tx finds table.
func FindSchema(ctx context.Context, tx *sql.Tx, table string) (schema Schema, err error) {
	err = tx.QueryRowContext(ctx, `SELECT relnamespace::regnamespace::text FROM pg_class WHERE oid = to_regclass($1)`, table).Scan(&schema)
	return schema, err
}
