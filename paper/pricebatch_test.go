package paper_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/paper"
	"github.com/bridle-go/bridle/risk"
)

// A gate gets each step's prices in one event from an account, and one by one through a wrapper.
func TestBatchedPricesGiveTheSameLog(t *testing.T) {
	type wrappedVenue struct{ *paper.Client }
	runReplay := func(wrap func(*paper.Client) bridle.Venue) (lines []string) {
		symbols := []string{"ETH", "SOL"}
		replay := paper.NewReplay(paper.ReplayConfig{},
			paper.Generate(paper.Walk{Symbol: "ETH", Price: bridle.USD(2000), Steps: 3000, Seed: 1}),
			paper.Generate(paper.Walk{Symbol: "SOL", Price: bridle.USD(100), Steps: 3000, Seed: 2}))
		gate, err := risk.Open(t.Context(), wrap(paper.New(replay, paper.Config{})), risk.Config{
			Limits: risk.Limits{Symbols: symbols, MaxPosition: bridle.USD(5000), MaxDailyLoss: bridle.USD(200)},
		})
		require.NoError(t, err)
		defer gate.Close()
		for step := 0; replay.Step(); step++ {
			symbol := symbols[step/20%2]
			if book, _ := gate.Book(symbol); step%20 == 0 {
				_, _ = gate.Place(t.Context(), bridle.Order{Symbol: symbol, Side: bridle.Buy, SizeUSD: bridle.USD(2000), Stop: book.Mid().Mul(bridle.Percent(99.7)), Reason: "a test"})
			}
		}
		for record, err := range gate.Log().Records(t.Context(), decisionlog.Filter{}) {
			require.NoError(t, err)
			line, err := json.Marshal(record)
			require.NoError(t, err)
			lines = append(lines, string(line))
		}
		return lines
	}
	expected := runReplay(func(account *paper.Client) bridle.Venue { return wrappedVenue{account} })
	require.Greater(t, len(expected), 100)
	require.Equal(t, expected, runReplay(func(account *paper.Client) bridle.Venue { return account }))
}
