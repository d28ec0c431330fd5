package sqlstore_test

import (
	"fmt"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/bridle-go/bridle/internal/pgtest"
	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/risk/sqlstore"
)

func TestRecoversAfterTheServerRestarts(t *testing.T) {
	t.Parallel()
	server := pgtest.NewServer(t)
	store := openStore(t, server.URL)
	version := commitRows(t, store, 0, makeRow("halt", 1))

	server.Stop()
	_, err := store.Commit(t.Context(), version, makeReservations(1), start)
	require.Error(t, err)
	require.NotErrorIs(t, err, risk.ErrConflict)
	_, _, err = store.Load(t.Context(), version)
	require.ErrorContains(t, err, "PostgreSQL")

	server.Start()
	commitRows(t, store, version, makeRow("hold", 2))
	rows, _ := loadRows(t, store, 0)
	assert.Equal(t, []risk.Row{makeRow("halt", 1), makeRow("hold", 2)}, rows)
}

// A commit is delayed after it has begun, while the store moves on and the row
// that would have been in its way is pruned.
func TestAStalledCommitCannotFillAPrunedGap(t *testing.T) {
	t.Parallel()
	url := pgtest.URL(t)
	slow, fast := openStore(t, url+"&application_name=slow"), openStore(t, url)
	version := commitRows(t, fast, 0, makeRow("lease", 0))
	execSQL(t, url, `
CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
	IF current_setting('application_name') = 'slow' THEN PERFORM pg_sleep(1); END IF;
	RETURN NULL;
END $$;
CREATE TRIGGER stall BEFORE INSERT ON bridle_journal EXECUTE FUNCTION stall()`)

	stalled := make(chan error)
	go func() {
		_, err := slow.Commit(t.Context(), version, []risk.Row{makeRow("hold", 1)}, start)
		stalled <- err
	}()
	time.Sleep(200 * time.Millisecond)
	_, overtook := fast.Commit(t.Context(), version, []risk.Row{makeRow("lease", 1), makeRow("lease", 2)}, start)
	require.NoError(t, fast.Prune(t.Context(), start))
	assert.ElementsMatch(t, []error{nil, risk.ErrConflict}, []error{overtook, <-stalled})
}

func TestUnsafeServerSettingsAreOverridden(t *testing.T) {
	t.Parallel()
	url := pgtest.URL(t) + "&synchronous_commit=off&default_transaction_isolation=serializable"
	assert.Empty(t, openStore(t, url).Path())
	execSQL(t, url, `
CREATE FUNCTION require_sync() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
	ASSERT current_setting('synchronous_commit') = 'on', 'the commit is asynchronous';
	RETURN NULL;
END $$;
CREATE CONSTRAINT TRIGGER require_sync AFTER INSERT ON bridle_journal INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION require_sync()`)
	var group errgroup.Group
	for range 6 {
		group.Go(func() error { return incrementCounter(t.Context(), url, 12) })
	}
	require.NoError(t, group.Wait())
	assert.Equal(t, "72", readCounter(t, url))
}

func TestSchemasStaySeparateBehindOnePooler(t *testing.T) {
	t.Parallel()
	pooler := pgtest.NewPooler(t)
	var stores []*sqlstore.Store
	for i := range 4 {
		stores = append(stores, openStore(t, pooler.URL()))
		commitRows(t, stores[i], 0, makeRow("account", i))
	}
	for i, store := range stores {
		rows, _ := loadRows(t, store, 0)
		assert.Equal(t, []risk.Row{makeRow("account", i)}, rows)
	}
}

func TestAnEmptiedJournalIsAnError(t *testing.T) {
	t.Parallel()
	url := pgtest.URL(t)
	commitRows(t, openStore(t, url), 0, makeRow("halt", 1))
	execSQL(t, url, `TRUNCATE bridle_journal`)
	_, err := openAndLoad(t, url)
	assert.ErrorContains(t, err, "corrupt")
}

func TestAMissingSchemaIsNamed(t *testing.T) {
	t.Parallel()
	url := pgtest.URL(t)
	openStore(t, url)
	schema := pgtest.QueryText(t, url, `SELECT current_schema()`)
	execSQL(t, url, "DROP SCHEMA "+schema+" CASCADE")
	defer execSQL(t, url, "CREATE SCHEMA "+schema)
	_, err := openAndLoad(t, url)
	assert.ErrorContains(t, err, "schema in search_path does not exist")
}

func TestASilentServerTimesOut(t *testing.T) {
	t.Parallel()
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer silent.Close()
	_, err = sqlstore.Open(t.Context(), fmt.Sprintf("postgres://bot@%s/db?sslmode=disable&connect_timeout=1", silent.Addr()))
	assert.ErrorContains(t, err, "timeout")
}

func TestNoErrorShowsThePassword(t *testing.T) {
	t.Parallel()
	closingListener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer closingListener.Close()
	go func() {
		for {
			conn, err := closingListener.Accept()
			if err != nil {
				return
			}
			_ = conn.Close()
		}
	}()
	// Where a password could be misread, the host that results is still this listener.
	for _, format := range []string{
		"postgres://bot:hunter2@%s/db",
		"postgresql://bot@%s/db?password=hunter2",
		"postgres://bot:hunter2@%s/db?sslmode=sometimes",
		"postgres://bot:hunter2%%zz@%s/db",
		"postgres://bot:hunter2@%sx/db?password=hunter2",
		"postgres://%[1]s/hunter2@%[1]s/db",
		"postgres://%[1]s?hunter2=@%[1]s/db",
		"postgres://bot:a@%[1]s/hunter2@%[1]s/db",
	} {
		_, err := sqlstore.Open(t.Context(), fmt.Sprintf(format, closingListener.Addr()))
		require.Error(t, err, format)
		assert.NotContains(t, fmt.Sprintf("%+v", err), "hunter2", format)
	}
}
