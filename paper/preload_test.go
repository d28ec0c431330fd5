package paper_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/paper"
)

func TestPreloadedRecordingNoLongerReadsItsFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "btc.csv")
	require.NoError(t, os.WriteFile(path, []byte("t,o,h,l,c\n1767225600,100,100,100,100\n1767225660,100,101,100,101\n"), 0o600))
	recording, err := paper.CandleFile(path, "BTC").Preload(t.Context())
	require.NoError(t, err)
	require.NoError(t, os.Remove(path))
	for range 2 {
		replay := paper.NewReplay(paper.ReplayConfig{}, recording)
		assert.True(t, replay.Step())
		assert.False(t, replay.Step())
		candles, err := replay.AppendClosedCandles(nil, "BTC", time.Minute, time.Time{})
		require.NoError(t, err)
		assert.Len(t, candles, 2)
	}
	_, err = paper.CandleFile(path, "BTC").Preload(t.Context())
	assert.ErrorIs(t, err, os.ErrNotExist)
}

func TestPreloadOfAnEndlessRecordingEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := paper.Generate(paper.Walk{Symbol: "BTC", Price: bridle.USD(100)}).Preload(ctx)
	assert.ErrorIs(t, err, context.Canceled)
}
