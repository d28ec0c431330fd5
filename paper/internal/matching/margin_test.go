package matching

import (
	"fmt"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/property"
)

func setPrice(e *Engine, m *bridle.Market, price decimal.Decimal) {
	levels := []bridle.Level{{Price: price, Size: bridle.Num(1_000_000)}}
	e.Apply(&Update{Market: m, Time: e.Now().Add(20 * time.Minute), HasBook: true, Bids: levels, Asks: levels, ResetsLiquidity: true, Mark: price})
}

// The running sum and the liquidation shortcut are compared with the full calculations.
func TestCachedMarginEqualsRecomputedMargin(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		e := NewEngine(Config{Balance: bridle.USD(10_000)})
		e.Advance(time.Date(2026, time.January, 5, 12, 0, 0, 0, time.UTC))
		var markets []*bridle.Market
		for i := range 3 {
			tiers := []bridle.MarginTier{{MaxLeverage: 20}, {From: bridle.USD(20_000), MaxLeverage: 20, MaintenanceRate: bridle.Percent(4)}}
			markets = append(markets, &bridle.Market{Symbol: fmt.Sprint("S", i), MaxLeverage: 20, Tiers: tiers, OnlyIsolated: i == 2})
			setPrice(e, markets[i], bridle.Num(100))
		}
		prices := rapid.Map(rapid.IntRange(80, 120), bridle.Num[int])
		for range 30 {
			m, price := rapid.SampledFrom(markets).Draw(t, "market"), prices.Draw(t, "price")
			setPrice(e, m, price)
			if size := rapid.IntRange(-600, 600).Draw(t, "size"); size%2 != 0 {
				ticket := bridle.Ticket{Side: bridle.Buy, Size: bridle.Num(size).Abs(), Price: price, TimeInForce: bridle.Immediate}
				if size < 0 {
					ticket.Side = bridle.Sell
				}
				_, err := e.Send(bridle.Action{Tickets: []bridle.Ticket{ticket}}, []*bridle.Market{m})
				require.NoError(t, err)
			}
			for _, l := range e.openPositions {
				require.True(t, l.market.MaintenanceMargin(l.position.Value().Abs()).Equal(l.maintenanceMargin().Decimal()))
				if !l.isIsolated() {
					require.Zero(t, e.crossEquityMinus((*Ledger).maintenanceMargin).Cmp(e.excessMargin(l)))
				}
				extreme, liquidation := prices.Draw(t, "extreme"), e.liquidationPrice(l)
				if e.isFarFromLiquidation(l, extreme) && liquidation.IsPositive() {
					require.True(t, l.position.Side().Beyond(extreme, liquidation))
				}
			}
		}
	})
}
