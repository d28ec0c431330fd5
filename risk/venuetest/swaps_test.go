package venuetest

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/paper"
)

func newPaperSwapHarness(t *testing.T) SwapHarness {
	venue := paper.New(paper.NewManual(paper.ManualConfig{}), paper.Config{})
	token := bridle.Token{Symbol: "TOKEN", Chain: "base", Address: "0x00000000000000000000000000000000000000aa"}
	return SwapHarness{Venue: venue, Token: token, Now: venue.Now, SetPrice: func(price decimal.Decimal) {
		require.NoError(t, venue.SetPool(paper.Pool{Token: token, Tokens: num(100_000), USD: price.Mul(num(100_000))}))
	}}
}

func TestPaperPassesTheSwapContract(t *testing.T) { RunSwaps(t, newPaperSwapHarness) }

// faultySwaps is a swap venue with one fault. Each hook that is set distorts what passes it.
type faultySwaps struct {
	bridle.SwapVenue
	quote  func(*bridle.Quote)
	ticket func(*bridle.SwapTicket)
	fill   func(*bridle.SwapFill)
	lookup func(*bridle.SwapTicket)
}

func applyHook[T any](hook func(*T), value T) T {
	if hook != nil {
		hook(&value)
	}
	return value
}

func (f faultySwaps) Quote(ctx context.Context, token bridle.Token, side bridle.Side, in decimal.Decimal) (bridle.Quote, error) {
	quote, err := f.SwapVenue.Quote(ctx, token, side, in)
	return applyHook(f.quote, quote), err
}

func (f faultySwaps) Swap(ctx context.Context, ticket bridle.SwapTicket) (bridle.SwapFill, error) {
	fill, err := f.SwapVenue.Swap(ctx, applyHook(f.ticket, ticket))
	return applyHook(f.fill, fill), err
}

func (f faultySwaps) LookupSwap(ctx context.Context, ticket bridle.SwapTicket) (bridle.SwapFill, error) {
	return f.SwapVenue.LookupSwap(ctx, applyHook(f.lookup, ticket))
}

func TestEachSwapRuleDetectsItsFault(t *testing.T) {
	for name, venue := range map[string]faultySwaps{
		"Quote":        {quote: func(q *bridle.Quote) { q.Token.Symbol = "" }},
		"RoundTrip":    {fill: func(f *bridle.SwapFill) { f.Out = f.Out.Mul(num(1.001)) }},
		"MinOut":       {ticket: func(t *bridle.SwapTicket) { t.MinOut = num(0) }},
		"InvalidSwaps": {ticket: func(t *bridle.SwapTicket) { t.Expires = time.Time{} }},
		"LookupSwap":   {lookup: func(t *bridle.SwapTicket) { t.Expires = t.Expires.Add(-time.Minute) }},
	} {
		rule := swapRules[slices.IndexFunc(swapRules, func(r swapRule) bool { return r.name == name })]
		harness, recorder := newPaperSwapHarness(t), &failureRecorder{T: t}
		venue.SwapVenue, harness.Venue = harness.Venue, &venue
		var group sync.WaitGroup
		group.Go(func() { rule.run(recorder, harness) })
		group.Wait()
		assert.Contains(t, recorder.failure, "broken rule: "+rule.text, name)
	}
}
