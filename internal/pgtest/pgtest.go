// Package pgtest gives tests a real PostgreSQL. Its functions skip the test
// unless BRIDLE_TEST_POSTGRES holds the URL of a server.
package pgtest

import (
	"context"
	"crypto/rand"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
)

const variable = "BRIDLE_TEST_POSTGRES"

func requireSharedURL(tb testing.TB) string {
	tb.Helper()
	shared := os.Getenv(variable)
	if shared == "" {
		tb.Skip("set " + variable + " to the URL of a PostgreSQL server to run this test")
	}
	return shared
}

// URL returns the address of an empty schema, which is dropped when the test ends.
func URL(tb testing.TB) string {
	tb.Helper()
	shared := requireSharedURL(tb)
	u, err := url.Parse(shared)
	require.NoError(tb, err, variable)

	schema := "test_" + strings.ToLower(rand.Text())
	Exec(tb, shared, "CREATE SCHEMA "+schema)
	tb.Cleanup(func() { Exec(tb, shared, "DROP SCHEMA "+schema+" CASCADE") })

	query := u.Query()
	query.Set("search_path", schema)
	u.RawQuery = query.Encode()
	return u.String()
}

// Exec runs statements on a connection of their own, and fails the test if one fails.
func Exec(tb testing.TB, url, statements string) {
	tb.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	config, err := pgx.ParseConfig(url)
	require.NoError(tb, err)
	if searchPath, ok := config.RuntimeParams["search_path"]; ok { // a pooler refuses it as a startup parameter
		delete(config.RuntimeParams, "search_path")
		statements = "SET LOCAL search_path = " + searchPath + ";" + statements
	}
	conn, err := pgx.ConnectConfig(ctx, config)
	require.NoError(tb, err)
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, statements)
	require.NoError(tb, err)
}

// QueryText returns the one text value that query selects.
func QueryText(tb testing.TB, url, query string) (value string) {
	tb.Helper()
	conn, err := pgx.Connect(tb.Context(), url)
	require.NoError(tb, err)
	defer conn.Close(tb.Context())
	require.NoError(tb, conn.QueryRow(tb.Context(), query, pgx.QueryExecModeExec).Scan(&value))
	return value
}
