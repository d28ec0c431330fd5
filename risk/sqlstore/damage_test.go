package sqlstore_test

import (
	"database/sql"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle/internal/pgtest"
	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/risk/sqlstore"
)

// execSQL runs SQL on a separate connection.
func execSQL(t *testing.T, location, statements string) {
	t.Helper()
	if strings.HasPrefix(location, "postgres") {
		pgtest.Exec(t, location, statements)
		return
	}
	db, err := sql.Open("sqlite", location)
	require.NoError(t, err)
	defer db.Close()
	_, err = db.Exec(statements)
	require.NoError(t, err)
}

// openAndLoad does what a gate does on starting.
func openAndLoad(t *testing.T, location string) ([]risk.Row, error) {
	store, err := sqlstore.Open(t.Context(), location)
	if err != nil {
		return nil, err
	}
	defer store.Close()
	rows, _, err := store.Load(t.Context(), 0)
	return rows, err
}

func TestDamagedTablesAreAnError(t *testing.T) {
	for name, c := range map[string]struct{ damage, expected string }{
		"newer":         {`UPDATE bridle_store SET schema_version = 2; DROP TABLE bridle_journal`, "newer release"},
		"no version":    {`DELETE FROM bridle_store`, "no schema version"},
		"no journal":    {`DROP TABLE bridle_journal`, "is missing"},
		"only journal":  {`DROP TABLE bridle_store`, "is missing"},
		"changed value": {`UPDATE bridle_journal SET value = key WHERE seq = 1`, "row 1 does not match"},
		"changed time":  {`UPDATE bridle_journal SET expires = 1 WHERE seq = 2`, "row 2 does not match"},
	} {
		t.Run(name, func(t *testing.T) {
			runOnEachDatabase(t, func(t *testing.T, location string) {
				commitRows(t, openStore(t, location), 0, makeRow("a", 1), makeRow("halt", 2))
				execSQL(t, location, c.damage)
				for range 2 { // the first attempt must not have repaired it
					_, err := openAndLoad(t, location)
					assert.ErrorContains(t, err, c.expected)
				}
			})
		})
	}
}

// buildValidFile returns the bytes of a store that holds rows.
func buildValidFile(tb testing.TB, rows []risk.Row) []byte {
	store := openStore(tb, newFile(tb))
	commitRows(tb, store, 0, rows...)
	require.NoError(tb, store.Close())
	file, err := os.ReadFile(store.Path())
	require.NoError(tb, err)
	return file
}

func TestADamagedFileIsAnErrorAndIsNotModified(t *testing.T) {
	t.Parallel()
	valid := buildValidFile(t, makeReservations(100))
	other := newFile(t)
	execSQL(t, other, `CREATE TABLE customers (name TEXT)`)
	otherDatabase, err := os.ReadFile(other)
	require.NoError(t, err)
	zeroed := slices.Clone(valid)
	clear(zeroed[len(zeroed)-4096:])

	for name, c := range map[string]struct {
		file     []byte
		expected string
	}{
		"empty":           {nil, "is empty"},
		"one byte":        {valid[:1], "corrupt"},
		"half a header":   {valid[:50], "corrupt"},
		"first page only": {valid[:4096], "corrupt"},
		"a page short":    {valid[:len(valid)-4096], "corrupt"},
		"a byte short":    {valid[:len(valid)-1], "corrupt"},
		"a page zeroed":   {zeroed, "corrupt"},
		"a digit changed": {[]byte(strings.Replace(string(valid), `"size":"0.0050"`, `"size":"0.0010"`, 1)), "corrupt"},
		"a decision log":  {[]byte(strings.Repeat(`{"tool":"place_order"}`+"\n", 50)), "not a store"},
		"other database":  {otherDatabase, "some other database"},
	} {
		t.Run(name, func(t *testing.T) {
			path := newFile(t)
			require.NoError(t, os.WriteFile(path, c.file, 0o600))
			_, err := openAndLoad(t, path)
			require.ErrorContains(t, err, c.expected)
			assert.ErrorContains(t, err, path)
			after, err := os.ReadFile(path)
			require.NoError(t, err)
			assert.True(t, slices.Equal(c.file, after), "the file was changed")
		})
	}
}

func FuzzAChangedByteIsHarmlessOrAnError(f *testing.F) {
	rows := makeReservations(30)
	valid := buildValidFile(f, rows)
	// The header, and where each page says how many rows it has and where they are.
	for _, at := range []uint{0, 16, 18, 31, 2*4096 + 4, 2*4096 + 11, 3*4096 + 4, 3*4096 + 9, 4*4096 + 4, uint(len(valid) - 1)} {
		f.Add(at, byte(1))
	}
	f.Fuzz(func(t *testing.T, at uint, flip byte) {
		file := slices.Clone(valid)
		file[at%uint(len(file))] ^= flip
		path := newFile(t)
		require.NoError(t, os.WriteFile(path, file, 0o600))
		if actual, err := openAndLoad(t, path); err == nil {
			assert.Equal(t, rows, actual)
		}
	})
}
