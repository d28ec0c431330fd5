package paper_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/paper"
)

var spotETH = bridle.Token{Symbol: "UETH", Chain: "hyperliquid"}

func TestSpotBookIsWalkedConsumedAndSaved(t *testing.T) {
	market := paper.NewManual(paper.ManualConfig{})
	market.SetBook(bridle.Book{
		Symbol: "ETH",
		Bids:   []bridle.Level{{Price: num("1990"), Size: num("5")}},
		Asks:   []bridle.Level{{Price: num("2010"), Size: num("1")}, {Price: num("2050"), Size: num("2")}},
	})
	path := filepath.Join(t.TempDir(), "account")
	account, err := paper.Open(path, market, paper.Config{Pools: []paper.Pool{{Token: spotETH, Market: "eth", Fee: bridle.Percent(0)}}})
	require.NoError(t, err)

	quote, err := account.Quote(t.Context(), spotETH, bridle.Buy, num("4060"))
	require.NoError(t, err)
	assert.Equal(t, "4060 2 2000 0.015", fmt.Sprint(quote.In, quote.Out, quote.Price, quote.Impact))
	_, err = account.Swap(t.Context(), bridle.SwapTicket{Ref: bridle.Ref{1}, Token: spotETH, Side: bridle.Buy, In: quote.In, MinOut: quote.Out})
	require.NoError(t, err)

	ticket := bridle.SwapTicket{Ref: bridle.Ref{2}, Token: spotETH, Side: bridle.Buy, In: num("4100"), MinOut: num("2.01")}
	_, err = account.Swap(t.Context(), ticket)
	require.ErrorIs(t, err, bridle.NoMatch)
	ticket.MinOut = num("2")
	fill, err := account.Swap(t.Context(), ticket)
	require.NoError(t, err)
	assert.Equal(t, "2050 1", fmt.Sprint(fill.In, fill.Out), "only one token is left, and a partial fill keeps the ratio")
	assert.Equal(t, "3890", account.Equity().String())
	require.NoError(t, account.Close())

	market.SetPrice("ETH", bridle.USD(2100))
	account, err = paper.Open(path, market, paper.Config{})
	require.NoError(t, err)
	defer account.Close()
	holdings, err := account.Holdings(t.Context())
	require.NoError(t, err)
	require.Len(t, holdings, 1)
	assert.Equal(t, "3 2100", fmt.Sprint(holdings[0].Size, holdings[0].Price))
}

func TestSpotBookChargesItsFeeBothWays(t *testing.T) {
	market := paper.NewManual(paper.ManualConfig{})
	market.SetBook(bridle.Book{Symbol: "ETH", Bids: []bridle.Level{{Price: num("1999"), Size: num("5")}}, Asks: []bridle.Level{{Price: num("2000"), Size: num("5")}}})
	account := paper.New(market, paper.Config{Pools: []paper.Pool{{Token: spotETH, Market: "ETH"}}})
	bought, err := account.Swap(t.Context(), bridle.SwapTicket{Token: spotETH, Side: bridle.Buy, In: num("2000")})
	require.NoError(t, err)
	sold, err := account.Swap(t.Context(), bridle.SwapTicket{Token: spotETH, Side: bridle.Sell, In: bought.Out})
	require.NoError(t, err)
	assert.Equal(t, "0.9993 1996.202379", fmt.Sprint(bought.Out, sold.Out))
}

func TestSpotBookNeedsAPricedMarketAndNoReserves(t *testing.T) {
	for expected, pool := range map[string]paper.Pool{
		"no price yet":           {Token: spotETH, Market: "ETH"},
		"Market or its reserves": {Token: spotETH, Market: "ETH", USD: num("1")},
	} {
		account := paper.New(paper.NewManual(paper.ManualConfig{}), paper.Config{Pools: []paper.Pool{pool}})
		_, err := account.Quote(t.Context(), spotETH, bridle.Buy, num("100"))
		assert.ErrorContains(t, err, expected)
	}
}
