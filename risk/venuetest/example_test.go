package venuetest_test

import (
	"testing"

	"github.com/bridle-go/bridle/paper"
	"github.com/bridle-go/bridle/risk/venuetest"
)

// This is how a test holds the paper venue to the contract.
func ExampleRun() {
	testContract := func(t *testing.T) {
		venuetest.Run(t, func(*testing.T) venuetest.Harness {
			market := paper.NewManual(paper.ManualConfig{})
			return venuetest.Harness{
				Venue:     paper.New(market, paper.Config{}),
				Symbol:    "ETH",
				SetMarket: market.SetMarket,
				Advance:   market.Advance,
			}
		})
	}
	_ = testContract // in a test file, declare it as func TestContract
}
