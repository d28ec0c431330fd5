package sqlstore_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/risk/sqlstore"
)

func openDefaultLog(t *testing.T, store *sqlstore.Store) decisionlog.Log {
	t.Helper()
	log, err := store.OpenLog(t.Context())
	require.NoError(t, err)
	return log
}

func TestTheDefaultLogIsSharedAndSurvivesARestart(t *testing.T) {
	runOnEachDatabase(t, func(t *testing.T, location string) {
		for id, store := range map[string]*sqlstore.Store{"a": openStore(t, location), "b": openStore(t, location)} {
			log := openDefaultLog(t, store)
			assert.Same(t, log, openDefaultLog(t, store))
			require.NoError(t, log.Append(t.Context(), &decisionlog.Record{ID: id, Tool: decisionlog.Hold}))
			require.NoError(t, store.Close())

			require.ErrorContains(t, log.Append(t.Context(), &decisionlog.Record{}), "closed")
			_, err := store.OpenLog(t.Context())
			require.ErrorContains(t, err, "the store is closed")
		}

		store := openStore(t, location)
		records, err := decisionlog.Recent(t.Context(), openDefaultLog(t, store), 10)
		require.NoError(t, err)
		require.Len(t, records, 2)
		assert.ElementsMatch(t, []string{"a", "b"}, []string{records[0].ID, records[1].ID})
		if store.Path() != "" {
			assert.Equal(t, []string{location + ".decisions.jsonl"}, decisionlog.Paths(openDefaultLog(t, store)))
		}
	})
}
