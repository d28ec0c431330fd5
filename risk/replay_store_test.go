package risk_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/paper"
	"github.com/bridle-go/bridle/risk"
)

type commitCountingStore struct {
	risk.Store
	commitCount int
}

func (s *commitCountingStore) Commit(ctx context.Context, seen int64, rows []risk.Row, now time.Time) (int64, error) {
	s.commitCount++
	return s.Store.Commit(ctx, seen, rows, now)
}

func TestAReplayCommitsRarelyAndStillSeesOtherGates(t *testing.T) {
	candles := make([]bridle.Candle, 1100)
	for i := range candles {
		price := bridle.USD(2000 + i%50)
		candles[i] = bridle.Candle{Time: time.Date(2025, 1, 1, 0, i, 0, 0, time.UTC), Open: price, High: price, Low: price, Close: price}
	}
	replay := paper.NewReplay(paper.ReplayConfig{}, paper.Candles("ETH", time.Minute, candles))
	defer replay.Close()
	venue, store := paper.New(replay, paper.Config{}), &commitCountingStore{Store: risk.NewMemoryStore()}
	config := risk.Config{Store: store, Limits: risk.Limits{Symbols: []string{"ETH"}, MaxPosition: bridle.USD(5000), MaxDailyLoss: bridle.USD(500)}}
	gate, err := risk.Open(t.Context(), venue, config)
	require.NoError(t, err)
	defer gate.Close()
	_, err = gate.Place(t.Context(), bridle.Order{Symbol: "ETH", Side: bridle.Buy, SizeUSD: bridle.USD(1000), Stop: bridle.USD(1900), Reason: "a test"})
	require.NoError(t, err)
	for range 1000 {
		require.True(t, replay.Step())
	}
	assert.Less(t, store.commitCount, 20)

	// The second gate sets the kill switch, and has closed before the next candle.
	second, err := risk.Open(t.Context(), venue, config)
	require.NoError(t, err)
	require.NoError(t, second.Kill(t.Context(), risk.Pause, "a test"))
	require.NoError(t, second.Close())
	require.True(t, replay.Step())
	require.Len(t, gate.Status().Halts, 1)
	assert.Equal(t, bridle.KillSwitchActive, gate.Status().Halts[0].Code)
}
