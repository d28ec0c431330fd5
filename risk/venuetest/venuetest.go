package venuetest

import (
	"slices"
	"testing"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
)

// Harness is a venue together with the means to move its market.
type Harness struct {
	// Venue is an account with at least $10,000, and no position, order or fill.
	Venue bridle.Venue
	// Symbol names a market that takes prices from $1,000 to $3,000 in steps of
	// $1, sizes in steps of 0.1, and isolated and cross leverage of 5.
	Symbol string
	// SetMarket replaces the market's book and then its mark, which must not follow
	// the book meanwhile. It returns once the exchange has matched resting orders
	// and triggers against them, and a stepped venue has ended its step.
	SetMarket func(book bridle.Book, mark decimal.Decimal)
	// Advance moves the venue's clock forward, which is one step for a stepped
	// venue. Leave it nil if the venue runs on the wall clock.
	Advance func(time.Duration)
}

// Run checks each rule of the contract in a subtest, one after another, on a
// new harness from open. Release what open makes with t.Cleanup.
func Run(t *testing.T, open func(t *testing.T) Harness) {
	t.Helper()
	for _, r := range rules {
		t.Run(r.name, func(t *testing.T) { r.run(t, open(t)) })
	}
}

// rule is one part of the contract.
type rule struct {
	name, text string
	check      func(*session)
}

var rules = slices.Concat(readRules, orderRules, triggerRules, watchRules)

func (r rule) run(t tester, h Harness) {
	t.Helper()
	if h.Venue == nil || h.Symbol == "" || h.SetMarket == nil || h.Venue.Info().Stepped && h.Advance == nil {
		t.Fatalf("a Harness needs Venue, Symbol and SetMarket, and Advance if the venue is stepped")
	}
	s := &session{Harness: h, t: t, ctx: t.Context(), rule: r.text}
	s.setPrice(2000)
	s.opening = s.snapshot()
	s.events = s.watch(s.ctx, h.Symbol)
	r.check(s)
	s.checkAccounting(s.snapshot())
	s.checkEvents()
}
