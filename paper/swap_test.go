package paper_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/property"
	"github.com/bridle-go/bridle/paper"
)

var (
	pepe     = bridle.Token{Symbol: "PEPE", Chain: "ethereum", Address: "0xAb01"}
	pepePool = paper.Pool{Token: pepe, Tokens: num("50000"), USD: num("100000")}
	pooled   = paper.Config{Pools: []paper.Pool{pepePool}}
)

func TestSwapFollowsTheConstantProduct(t *testing.T) {
	_, a := newManualAccount(t, pooled)
	q, err := a.Quote(t.Context(), bridle.Token{Symbol: "pepe"}, bridle.Buy, num("1000"))
	require.NoError(t, err)
	// 50,000 × 997 ÷ 100,997
	assert.Equal(t, "2 493.579017 0.00997", fmt.Sprint(q.Price, " ", q.Out.StringFixed(6), " ", q.Impact))
	assert.Equal(t, pepe, q.Token)

	ticket := bridle.SwapTicket{Ref: bridle.Ref{1}, Token: q.Token, Side: bridle.Buy, In: q.In, MinOut: q.Out}
	fill, err := a.Swap(t.Context(), ticket)
	require.NoError(t, err)
	assert.Equal(t, q.Out, fill.Out)
	assert.Equal(t, "9000", a.Equity().String())
	holdings, err := a.Holdings(t.Context())
	require.NoError(t, err)
	require.Len(t, holdings, 1)
	assert.Equal(t, "493.579017 2.0401", holdings[0].Size.StringFixed(6)+" "+holdings[0].Price.StringFixed(4))

	found, err := a.LookupSwap(t.Context(), ticket)
	require.NoError(t, err)
	assert.Equal(t, fill, found)
}

func TestRejectedSwapsChangeNothing(t *testing.T) {
	market, a := newManualAccount(t, pooled)
	for i, c := range []struct {
		ticket   bridle.SwapTicket
		expected error
	}{
		{bridle.SwapTicket{Token: pepe, Side: bridle.Buy, In: num("1000"), MinOut: num("494")}, bridle.NoMatch},
		{bridle.SwapTicket{Token: pepe, Side: bridle.Buy, In: num("10001")}, bridle.NoMargin},
		{bridle.SwapTicket{Token: pepe, Side: bridle.Sell, In: num("1")}, bridle.NoMargin},
		{bridle.SwapTicket{Token: pepe, Side: bridle.Buy, In: num("-1")}, bridle.BadSize},
		{bridle.SwapTicket{Token: pepe, Side: bridle.Buy, In: num("1"), Expires: noon.Add(-1)}, bridle.Expired},
		{bridle.SwapTicket{Token: pepe, In: num("1")}, bridle.ErrRejected},
		{bridle.SwapTicket{Token: bridle.Token{Symbol: "PEPE", Chain: "base"}, Side: bridle.Buy, In: num("1")}, bridle.ErrRejected},
		{bridle.SwapTicket{Token: bridle.Token{Symbol: "PEPE", Address: "0xbad"}, Side: bridle.Buy, In: num("1")}, bridle.ErrRejected},
	} {
		c.ticket.Ref = bridle.Ref{1, byte(i)}
		_, err := a.Swap(t.Context(), c.ticket)
		require.ErrorIs(t, err, c.expected, i)
		_, err = a.LookupSwap(t.Context(), c.ticket)
		require.ErrorIs(t, err, bridle.ErrNotPlaced, i)
	}
	assert.Equal(t, "10000", a.Equity().String())

	lost := bridle.SwapTicket{Ref: bridle.Ref{2}, Expires: noon.Add(time.Second)}
	_, err := a.LookupSwap(t.Context(), lost)
	require.ErrorIs(t, err, bridle.ErrOutcomeUnknown)
	market.Advance(time.Minute)
	_, err = a.LookupSwap(t.Context(), lost)
	require.ErrorIs(t, err, bridle.ErrNotPlaced)
}

func TestATickerInTwoPoolsNeedsItsAddress(t *testing.T) {
	_, a := newManualAccount(t, pooled)
	require.NoError(t, a.SetPool(paper.Pool{Token: bridle.Token{Symbol: "PEPE", Chain: "ethereum", Address: "0xbad"}, Tokens: num("1"), USD: num("7")}))
	_, err := a.Quote(t.Context(), bridle.Token{Symbol: "PEPE", Chain: "ethereum"}, bridle.Buy, num("10"))
	require.ErrorContains(t, err, "give its chain and address")
	q, err := a.Quote(t.Context(), bridle.Token{Address: "0xab01"}, bridle.Buy, num("10"))
	require.NoError(t, err)
	assert.Equal(t, "2", q.Price.String())
}

func TestNoRoundTripOfSwapsGains(t *testing.T) {
	property.Check(t, func(r *rapid.T) {
		_, a := newManualAccount(t, paper.Config{Pools: []paper.Pool{{
			Token: pepe, Fee: num("0"),
			Tokens: bridle.Num(rapid.Int64Range(1, 1e15).Draw(r, "tokens")), USD: bridle.Num(rapid.Int64Range(1000, 1e9).Draw(r, "usd")),
		}}})
		for _, cents := range rapid.SliceOfN(rapid.IntRange(1, 100_000), 1, 5).Draw(r, "purchases") {
			_, err := a.Swap(t.Context(), bridle.SwapTicket{Token: pepe, Side: bridle.Buy, In: bridle.Num(cents).Shift(-2)})
			require.NoError(r, err)
		}
		holdings, err := a.Holdings(t.Context())
		require.NoError(r, err)
		_, err = a.Swap(t.Context(), bridle.SwapTicket{Token: pepe, Side: bridle.Sell, In: holdings[0].Size})
		require.NoError(r, err)
		lost := num("10000").Sub(a.Equity())
		require.True(r, !lost.IsNegative() && lost.LessThan(num("0.00001")), "lost %s", lost)
	})
}
