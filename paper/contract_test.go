package paper_test

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/paper"
	"github.com/bridle-go/bridle/risk/venuetest"
)

func TestContract(t *testing.T) {
	t.Run("stepped", func(t *testing.T) {
		venuetest.Run(t, func(*testing.T) venuetest.Harness {
			market := paper.NewManual(paper.ManualConfig{})
			return venuetest.Harness{Venue: paper.New(market, paper.Config{}), Symbol: "ETH", SetMarket: market.SetMarket, Advance: market.Advance}
		})
	})
	t.Run("other market rules", func(t *testing.T) {
		venuetest.Run(t, func(*testing.T) venuetest.Harness {
			market := paper.NewManual(paper.ManualConfig{Markets: []bridle.Market{futuresMarket}})
			return venuetest.Harness{Venue: paper.New(market, paper.Config{}), Symbol: "ETH", SetMarket: market.SetMarket, Advance: market.Advance}
		})
	})
	t.Run("wall clock and file", func(t *testing.T) {
		venuetest.Run(t, func(t *testing.T) venuetest.Harness {
			market := paper.NewManual(paper.ManualConfig{Clock: time.Now})
			venue, err := paper.Open(filepath.Join(t.TempDir(), "account"), market, paper.Config{})
			require.NoError(t, err)
			t.Cleanup(func() { require.NoError(t, venue.Close()) })
			return venuetest.Harness{Venue: venue, Symbol: "ETH", SetMarket: market.SetMarket}
		})
	})
}
