// Package sqlconn connects to a SQLite or PostgreSQL database, given its
// location. Its errors never quote a location that may contain a password.
package sqlconn

import (
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5"
	"modernc.org/sqlite"
)

var (
	postgresURL = regexp.MustCompile(`^postgres(ql)?://`)
	// Taken for a file name, any of these would quietly give the process a database of its own.
	notAPath = regexp.MustCompile(`(?i)://|^\s*(:memory:$|file:|postgres(ql)?:)|(^|\s)(host|dbname|user|password)\s*=`)
	// An unescaped / ? # or @ in a password moves part of it into the host or the
	// database name, which errors show.
	unescapedPassword = regexp.MustCompile(`^\w+://([^/?#]*/[^?]*@|[^/?#@]*@[^/?#]*@|[^/?#@]*:[^/?#@]*[?#].*@)`)
)

// Parse returns either the absolute path of a SQLite file or the settings of a PostgreSQL connection.
func Parse(pathOrURL string) (path string, postgres *Postgres, err error) {
	switch {
	case strings.TrimSpace(pathOrURL) == "":
		return "", nil, errors.New("a file path or a postgres:// URL is required")
	case postgresURL.MatchString(pathOrURL):
		config, err := pgx.ParseConfig(pathOrURL)
		if err != nil || unescapedPassword.MatchString(pathOrURL) {
			return "", nil, errors.New("the PostgreSQL URL is not valid: check its port, options and certificate files, and percent-encode any / ? # @ or % in its password")
		}
		return "", newPostgres(config, pathOrURL), nil
	case notAPath.MatchString(pathOrURL):
		return "", nil, errors.New("the location must be a plain file path, or a URL that starts with postgres://")
	case strings.HasPrefix(pathOrURL, "~/"):
		return "", nil, fmt.Errorf("%s starts with ~, which only a shell understands: give the full path", pathOrURL)
	}
	path, err = filepath.Abs(pathOrURL)
	return path, nil, err
}

// Schema is the quoted name of the schema that has a component's tables.
type Schema string

// SQLiteSchema is the schema of a SQLite file's own tables.
const SQLiteSchema Schema = "main"

// Qualify replaces each {schema} in statement.
func (s Schema) Qualify(statement string) string {
	return strings.ReplaceAll(statement, "{schema}", string(s))
}

// OpenSQLite returns a pool of one connection, as goroutines queue for it more
// fairly than SQLite polls for a lock. It never creates the file.
func OpenSQLite(path string, pragmas ...string) (*sql.DB, error) {
	options := url.Values{"mode": {"rw"}, "_txlock": {"immediate"}, "_pragma": pragmas}
	address := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: options.Encode()}
	connector, err := sqlite.NewConnector(address.String())
	if err != nil {
		return nil, err
	}
	db := sql.OpenDB(connector)
	db.SetMaxOpenConns(1)
	return db, nil
}
