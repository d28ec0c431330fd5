package sqlstore_test

import (
	"fmt"
	"net"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle/internal/pgtest"
	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/risk/sqlstore"
)

// cluster is a primary with an asynchronous standby.
type cluster struct {
	primary, standby *pgtest.Server
	// url lists the standby first.
	url string
}

func newCluster(t *testing.T) *cluster {
	primary := pgtest.NewServer(t)
	standby := primary.NewStandby()
	return &cluster{primary, standby, pgtest.MultiHostURL(standby, primary)}
}

// stopReplication makes the next failover lose every later commit.
func (c *cluster) stopReplication() {
	c.standby.WaitForReplay(c.primary)
	c.standby.Stop()
}

func (c *cluster) failOver() {
	c.primary.Stop()
	c.standby.Start()
	c.standby.Promote()
}

func (c *cluster) createSchema(t *testing.T, name string) (url string) {
	pgtest.Exec(t, c.primary.URL, "CREATE SCHEMA "+name)
	return c.url + "&search_path=" + name
}

// dropDeadConnections makes the next call of store reach the server.
func dropDeadConnections(store *sqlstore.Store) {
	store.Writer().SetMaxIdleConns(0)
}

func requireRolledBack(t *testing.T, store *sqlstore.Store, version int64, commitFirst bool) {
	t.Helper()
	for _, isCommit := range []bool{commitFirst, !commitFirst} {
		var err error
		if isCommit {
			_, err = store.Commit(t.Context(), version, []risk.Row{makeRow("unsafe", 0)}, start)
		} else {
			_, _, err = store.Load(t.Context(), version)
		}
		require.ErrorIs(t, err, risk.ErrStoreRolledBack)
	}
}

func TestAFailoverThatLosesACommitIsDetected(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	surviving, lost := makeRow("account", 0), []risk.Row{makeRow("halt", 1), makeRow("lease", 1)}
	cases := map[string]struct {
		// replacement is what another process commits to the new primary.
		replacement []risk.Row
		prune       bool
	}{
		"behind":        {},
		"same_version":  {replacement: []risk.Row{makeRow("order", 2), makeRow("lease", 2)}},
		"same_last_row": {replacement: []risk.Row{makeRow("order", 2), makeRow("lease", 1)}},
		"ahead":         {replacement: []risk.Row{makeRow("order", 2), makeRow("lease", 2), makeRow("order", 3)}},
		"pruned":        {replacement: []risk.Row{makeRow("lease", 2), makeRow("lease", 3), makeRow("lease", 4)}, prune: true},
	}
	type processes struct {
		url            string
		writer, reader *sqlstore.Store
	}
	all := map[string]processes{}
	for name := range cases {
		url := c.createSchema(t, name)
		all[name] = processes{url, openStore(t, url), openStore(t, url)}
		commitRows(t, all[name].writer, 0, surviving)
	}
	intact := openStore(t, c.createSchema(t, "intact"))
	intactVersion := commitRows(t, intact, 0, lost...)
	c.stopReplication()
	const lostVersion = 3
	for _, p := range all {
		require.EqualValues(t, lostVersion, commitRows(t, p.writer, 1, lost...))
		loadRows(t, p.reader, 0)
	}
	c.failOver()

	dropDeadConnections(intact)
	assert.Equal(t, intactVersion+1, commitRows(t, intact, intactVersion, makeRow("order", 2)), "nothing was lost")
	for name, testCase := range cases {
		t.Run(name, func(t *testing.T) {
			p := all[name]
			other := openStore(t, p.url)
			if len(testCase.replacement) > 0 {
				commitRows(t, other, 1, testCase.replacement...)
			}
			if testCase.prune {
				require.NoError(t, other.Prune(t.Context(), start))
			}
			expected, _ := loadRows(t, other, 0)
			for _, store := range []*sqlstore.Store{p.reader, p.writer} {
				dropDeadConnections(store)
				requireRolledBack(t, store, lostVersion, store == p.writer)
				rows, version := loadRows(t, store, 0)
				assert.Equal(t, expected, rows)
				assert.Greater(t, version, int64(lostVersion))
				requireRolledBack(t, store, lostVersion, true) // for another gate on this Store
			}

			_, version := loadRows(t, p.writer, 0)
			_, readerVersion := loadRows(t, p.reader, 0)
			commitRows(t, p.writer, version, lost...)
			rows, _ := loadRows(t, p.reader, readerVersion)
			assert.Equal(t, lost, rows)
		})
	}
}

func TestReplacedRowsAreDetectedOnTheSameServer(t *testing.T) {
	runOnEachDatabase(t, func(t *testing.T, location string) {
		store := openStore(t, location)
		version := commitRows(t, store, 0, makeRow("account", 0), makeRow("halt", 1))
		rollback := `DELETE FROM bridle_journal WHERE seq = 2;`
		if store.Path() == "" {
			rollback += `UPDATE bridle_store SET version = 1`
		}
		execSQL(t, location, rollback)
		require.Equal(t, version, commitRows(t, openStore(t, location), 1, makeRow("order", 2)))
		requireRolledBack(t, store, version, true)
	})
}

func TestAPruneThatSpansAServerChangeDeletesNothing(t *testing.T) {
	t.Parallel()
	server := pgtest.NewServer(t)
	store := openStore(t, server.URL)
	commitRows(t, store, 0, makeRow("halt", 1), makeRow("halt", 2))
	finishPrune, err := store.StartPrune(t.Context(), start)
	require.NoError(t, err)
	server.Stop()
	server.Start()
	dropDeadConnections(store)
	require.NoError(t, finishPrune())
	rows, _ := loadRows(t, store, 0)
	assert.Len(t, rows, 2)
}

func TestAMultiHostURLSkipsAHostThatDoesNotAnswer(t *testing.T) {
	t.Parallel()
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer silent.Close()
	location := pgtest.URL(t)
	parsed, err := url.Parse(location)
	require.NoError(t, err)
	store := openStore(t, strings.Replace(location, parsed.Host, fmt.Sprint(silent.Addr(), ",", parsed.Host), 1))
	version := commitRows(t, store, 0, makeRow("a", 1))
	dropDeadConnections(store)
	commitRows(t, store, version, makeRow("a", 2)) // within the timeout of one call
}
