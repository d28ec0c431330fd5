package hyperliquid_test

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/hyperliquid"
	"github.com/bridle-go/bridle/hyperliquid/hyperliquidtest"
)

func TestSnapshotReflectsExactlyTheFillsThatItLists(t *testing.T) {
	t.Parallel()
	for _, mode := range []hyperliquidtest.Mode{hyperliquidtest.Standard, hyperliquidtest.Unified} {
		reads := []string{"frontendOpenOrders", "clearinghouseState", "userFillsByTime"}
		if mode == hyperliquidtest.Unified {
			reads = append(reads, "spotClearinghouseState")
		}
		for _, read := range reads {
			for _, trade := range []struct {
				symbol string
				side   bridle.Side
				size   string
			}{{"ETH", bridle.Buy, "1"}, {"ETH", bridle.Sell, "1"}, {"ETH", bridle.Sell, "3"}, {"SOL", bridle.Buy, "5"}} {
				about := fmt.Sprint(mode, ": ", trade, " just before ", read)
				ex := hyperliquidtest.NewWith(t, hyperliquidtest.Config{NoRateLimits: true, Account: hyperliquidtest.AccountConfig{Mode: mode}})
				client := open(t, fakeConfig(ex))
				ex.Account.Trade("ETH", bridle.Buy, num("1"))
				ex.Inject(hyperliquidtest.Fault{On: read, Before: func() { ex.Account.Trade(trade.symbol, trade.side, num(trade.size)) }})
				s := try(client.Snapshot(t.Context(), epoch)).must(t)

				assert.Len(t, s.Fills, 2, about)
				assert.InDelta(t, ex.Account.Equity().InexactFloat64(), s.Equity.InexactFloat64(), 0.051, "%s; a new position is marked at its price", about)
				require.Len(t, s.Positions, len(ex.Account.Positions()), about)
				for _, p := range s.Positions {
					assertDecimal(t, ex.Account.Position(p.Symbol).Size.String(), p.Size, about)
					assertDecimal(t, ex.Account.Position(p.Symbol).Entry.String(), p.Entry, about)
					assert.Equal(t, 20, p.Leverage.Multiple, about)
				}
			}
		}
	}
}

func TestSnapshotWeighs42(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := newStub()
		client := s.open(t)
		time.Sleep(time.Minute)
		try(client.Snapshot(t.Context(), epoch)).must(t)
		s.take()
		try(client.Snapshot(t.Context(), epoch)).must(t)
		assert.Equal(t, []string{"frontendOpenOrders", "clearinghouseState", "userFillsByTime"}, s.takeTypes())

		time.Sleep(time.Hour)
		s.set("userFunding", fmt.Sprintf(`[{"time":%d,"delta":{"coin":"ETH","usdc":"-1","fundingRate":"0.0001"}}]`, time.Now().Add(-time.Minute).UnixMilli()))
		assert.Len(t, try(client.Snapshot(t.Context(), epoch)).must(t).Funding, 1, "funding is read again after the hour")
	})
}

func TestLiquidationBetweenTwoReads(t *testing.T) {
	t.Parallel()
	ex, client := openFakeClient(t)
	require.NoError(t, client.SetLeverage(t.Context(), "ETH", bridle.Leverage{Multiple: 20, Isolated: true}))
	send(t, client, bracket(limitTicket(bridle.Buy, "1", "2001", bridle.Immediate)))
	before := try(client.Snapshot(t.Context(), epoch)).must(t)
	ex.SetPrice("ETH", before.Positions[0].Liquidation.Floor())
	after := try(client.Snapshot(t.Context(), epoch)).must(t)
	assert.Empty(t, after.Positions)
	assert.Empty(t, after.Orders)
	assert.True(t, after.Fills[1].Liquidation && after.Fills[1].ClosedPnL.IsNegative())
}

func TestHIP3(t *testing.T) {
	t.Parallel()
	ex := hyperliquidtest.NewWith(t, hyperliquidtest.Config{
		NoRateLimits: true, Account: hyperliquidtest.AccountConfig{DexBalances: map[string]decimal.Decimal{"xyz": bridle.USD(500)}},
	})
	named, unnamed := open(t, fakeConfig(ex), withDex), open(t, fakeConfig(ex))
	s := try(named.Snapshot(t.Context(), epoch)).must(t)
	assertDecimal(t, "10500", s.Equity)
	assertDecimal(t, "500", s.Pools["xyz"])
	market, _ := bridle.FindMarket(try(named.Markets(t.Context())).must(t), "xyz:TSLA")
	assert.Equal(t, "xyz", market.Pool)

	send(t, named, action(bridle.Ticket{Symbol: "XYZ:tsla", Side: bridle.Buy, Size: num("1"), Price: num("401"), TimeInForce: bridle.Immediate}))
	s = try(unnamed.Snapshot(t.Context(), epoch)).must(t)
	require.Len(t, s.Positions, 1, "a fill reveals a dex that was not named")
	assert.Equal(t, "xyz:TSLA", s.Positions[0].Symbol)
	assertDecimal(t, ex.Account.Equity().String(), s.Equity)
	assert.ErrorIs(t, try(named.Book(t.Context(), "abc:TSLA")).err, hyperliquid.ErrUnknownMarket)
}

func TestANewClientFindsOldPositionsOnDexesThatItDoesNotName(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(30 * time.Minute)
		hour := time.Now().Truncate(time.Hour).UnixMilli()
		for request, row := range map[string]string{
			"userFunding":     fmt.Sprintf(`[{"time":%d,"delta":{"coin":"xyz:TSLA","usdc":"-0.01","fundingRate":"0.0001"}}]`, hour),
			"userFillsByTime": fmt.Sprintf(`[{"time":%d,"coin":"xyz:TSLA","px":"400","sz":"1","side":"B","startPosition":"0","closedPnl":"0","fee":"0","oid":1,"tid":1}]`, hour+1000),
		} {
			s := newStub()
			s.set("perpDexs", `[null,{"name":"xyz"}]`)
			s.set(request, row)
			try(s.open(t).Snapshot(t.Context(), time.Now())).must(t)
			assert.True(t, slices.ContainsFunc(s.take(), func(c call) bool { return c.Type == "clearinghouseState" && c.Dex == "xyz" }), request)
		}
	})
}

func TestDexIsReadUntilASnapshotFindsItIdle(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := newStub()
		client := s.open(t)
		s.set("perpDexs", `[null,{"name":"xyz"}]`)
		s.set("meta", `{"universe":[{"name":"xyz:TSLA","szDecimals":3,"maxLeverage":10}]}`)
		a := entryAction()
		a.Tickets[0].Symbol = "xyz:TSLA"
		send(t, client, a)
		time.Sleep(time.Hour)
		for _, expected := range []bool{true, false} {
			s.take()
			try(client.Snapshot(t.Context(), epoch)).must(t)
			read := false
			for _, c := range s.take() {
				read = read || c.Dex == "xyz"
			}
			assert.Equal(t, expected, read)
		}
	})
}

func TestChangeOfModeIsNotALoss(t *testing.T) {
	t.Parallel()
	s := newStub()
	client := s.serve(t)
	assertDecimal(t, "1000", try(client.Snapshot(t.Context(), epoch)).must(t).Equity)
	s.set("userAbstraction", `"unifiedAccount"`)
	s.set("clearinghouseState", stateJSON("0", time.Now()))
	s.set("spotClearinghouseState", `{"balances":[{"coin":"USDC","token":0,"total":"1000"},{"coin":"+10","total":"5"}]}`)
	assertDecimal(t, "1000", try(client.Snapshot(t.Context(), epoch)).must(t).Equity, "an outcome's balance has no token, and is not USDC")

	s.set("spotClearinghouseState", `{"balances":[]}`)
	s.set("clearinghouseState", stateJSON("0", time.Now(), `{"position":{"coin":"ETH","szi":"1","entryPx":"2000","positionValue":"2000","marginUsed":"200","leverage":{"type":"cross","value":10}}}`))
	s.set("userFillsByTime", list(fillJSON(time.Now().Add(-time.Second), 1, "0")))
	assert.ErrorContains(t, try(client.Snapshot(t.Context(), epoch)).err, "no balance")
}
