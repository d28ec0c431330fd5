package hyperliquid_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/hyperliquid"
	"github.com/bridle-go/bridle/hyperliquid/hyperliquidtest"
)

func TestPlaceRoundsAndPricesAMarketOrder(t *testing.T) {
	t.Parallel()
	ex, client := openFakeClient(t)
	order := bridle.Order{Symbol: "eth", Side: bridle.Buy, SizeUSD: num("333.33"), Stop: num("1950.123"), TakeProfit: num("2100"), Leverage: 3}
	placed := try(client.Place(t.Context(), order)).must(t)
	assert.Equal(t, "0.1666 2020 2000.1 1950.2 2100", fmt.Sprint(placed.Filled, placed.Price, placed.AvgPrice, placed.Stop.Trigger, placed.TakeProfit.Trigger))
	assertDecimal(t, "0.1666", stopCoverage(ex))
	assert.Equal(t, 3, ex.Account.Leverage("ETH").Multiple)

	placed = try(client.Place(t.Context(), bridle.Order{Symbol: "ETH", Side: bridle.Sell, Size: num("0.12349"), Price: num("2050.01"), ReduceOnly: true})).must(t)
	assert.Equal(t, "open 0.1234 2050.1", fmt.Sprintf("%s %s %s", placed.Status, placed.Size, placed.Price))
}

func TestPlaceValuesAMarketableSellAtTheMid(t *testing.T) {
	t.Parallel()
	_, client := openFakeClient(t)
	order := bridle.Order{Symbol: "ETH", Side: bridle.Sell, SizeUSD: num("1000"), Price: num("1000")}
	assertDecimal(t, "0.5", try(client.Place(t.Context(), order)).must(t).Filled)
}

func TestPlaceReturnsEveryFailureAsAnError(t *testing.T) {
	t.Parallel()
	ex, client := openFakeClient(t)
	for expected, order := range map[error]bridle.Order{
		bridle.BelowMinimum:   {Symbol: "ETH", Side: bridle.Buy, SizeUSD: num("5")},
		bridle.BadSize:        {Symbol: "ETH", Side: bridle.Buy, Size: num("0.00001")},
		bridle.NothingToClose: {Symbol: "ETH", Side: bridle.Sell, Size: num("1"), ReduceOnly: true},
		bridle.UnknownMarket:  {Symbol: "NOPE", Side: bridle.Buy, Size: num("1")},
		bridle.InvalidOrder:   {Symbol: "ETH", Side: bridle.Buy, Size: num("1"), Stop: num("2010")},
		bridle.ErrNotPlaced:   {Symbol: "ETH", Side: bridle.Buy},
		bridle.ErrRefused:     {Symbol: "ETH", Side: bridle.Buy, Size: num("1"), ClientID: "once"},
	} {
		assert.ErrorIs(t, try(client.Place(t.Context(), order)).err, expected)
	}
	require.Empty(t, ex.Account.Fills())

	order := bridle.Order{Symbol: "ETH", Side: bridle.Buy, Size: num("1"), Stop: num("1950")}
	ex.Inject(hyperliquidtest.Fault{On: "order", LoseReply: true})
	placed, err := client.Place(t.Context(), order)
	require.ErrorIs(t, err, bridle.ErrOutcomeUnknown)
	assertDecimal(t, "1", try(client.Lookup(t.Context(), placed.Ref, placed.Expires)).must(t).Filled)

	ex.Inject(hyperliquidtest.Fault{On: "order", Reject: "Invalid TP/SL price.", Leg: 1})
	placed, err = client.Place(t.Context(), order)
	assert.ErrorIs(t, err, hyperliquid.ErrTriggerNotArmed)
	assert.NotErrorIs(t, err, bridle.ErrRejected, "the order has filled")
	assertDecimal(t, "1", placed.Filled)

	ex.SetBook(bridle.Book{Symbol: "ETH", Bids: []bridle.Level{{Price: num("1999"), Size: num("1")}}, Asks: []bridle.Level{{Price: num("2001"), Size: num("0.3")}}})
	assert.ErrorIs(t, try(client.Place(t.Context(), order)).err, hyperliquid.ErrTriggerNotArmed)
}
