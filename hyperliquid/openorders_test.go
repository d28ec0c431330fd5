package hyperliquid_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/hyperliquid/hyperliquidtest"
)

func countByStatus(orders []bridle.OrderState) map[bridle.Status]int {
	counts := map[bridle.Status]int{}
	for _, o := range orders {
		counts[o.Status]++
	}
	return counts
}

func TestTruncatedListIsFlaggedUntilItIsComplete(t *testing.T) {
	t.Parallel()
	ex, client := openFakeClient(t)
	ex.Account.Trade("ETH", bridle.Buy, num("2"))
	for range 159 {
		ex.Account.Place(stopLoss("0.01", "1800", "1620"))
	}
	ex.Account.Place(stopLoss("0.01", "1990", "1791"))
	first := try(client.Snapshot(t.Context(), epoch)).must(t)
	assert.True(t, first.OrdersTruncated)
	assert.Len(t, first.Orders, 150)

	second := try(client.Snapshot(t.Context(), epoch)).must(t)
	assert.False(t, second.OrdersTruncated)
	assert.Equal(t, map[bridle.Status]int{bridle.Open: 160}, countByStatus(second.Orders))
	assert.False(t, slices.ContainsFunc(second.Orders, func(o bridle.OrderState) bool { return o.Kind != bridle.StopLoss || !o.Trigger.IsPositive() }))
	assert.Equal(t, 60, ex.Count("orderStatus"), "each omitted order is read once")

	ex.SetMarket(bridle.Book{Symbol: "ETH"}, num("1985"))
	third := try(client.Snapshot(t.Context(), epoch)).must(t)
	assert.Equal(t, map[bridle.Status]int{bridle.Open: 159, bridle.Triggered: 1}, countByStatus(third.Orders), "cached details do not hide that a stop fired")
}

func TestListIsTruncatedIfTheShortListOmitsTriggers(t *testing.T) {
	t.Parallel()
	ex, client := openFakeClient(t)
	ex.Account.Trade("ETH", bridle.Buy, num("2"))
	send(t, client, action(slices.Repeat([]bridle.Ticket{stopLoss("0.01", "1800", "1620")}, 101)...))
	ex.Inject(hyperliquidtest.Fault{On: "openOrders", Body: "[]", Times: hyperliquidtest.Forever})
	require.True(t, try(client.Snapshot(t.Context(), epoch)).must(t).OrdersTruncated)
	assert.ErrorContains(t, try(client.OpenOrders(t.Context())).err, "truncated")
}

func TestTriggerOfAnUnknownTypeIsNeitherCoverageNorATakeProfit(t *testing.T) {
	t.Parallel()
	s := newStub()
	s.set("frontendOpenOrders", `[{"coin":"ETH","side":"A","limitPx":"1","sz":"1","oid":1,"timestamp":1,"isTrigger":true,"triggerPx":"2","reduceOnly":true,"orderType":"New"}]`)
	order := try(s.open(t).OpenOrders(t.Context())).must(t)[0]
	assert.Equal(t, []any{bridle.Dormant, bridle.StopLoss, false}, []any{order.Status, order.Kind, bridle.IsSet(order.Trigger)})
}
