package settings_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/risk"
)

const trailing5 = `"stopRules": [{"type": "trailing", "threshold_pct": 0.05}]`

var fifth = bridle.Order{Size: num(0.2)}

func TestGateTrailsAStopAtTheVenue(t *testing.T) {
	for side, run := range map[bridle.Side]struct {
		prices []float64
		stop   string
	}{
		bridle.Buy:  {[]float64{2100, 2200, 2150, 2089}, "2090"},
		bridle.Sell: {[]float64{1900, 1800, 1850, 1891}, "1890"},
	} {
		t.Run(string(side), func(t *testing.T) {
			f := newFixture(t, trailing5)
			f.place(bridle.Order{Side: side, Size: num(0.2)})
			require.Len(t, f.venueStops(), 1, "the rule gives the entry its stop")
			f.movePrice(run.prices[:3]...)
			assert.Equal(t, []string{run.stop}, f.venueStops())
			moves := f.logRecords(decisionlog.Filter{Tool: decisionlog.SetStopLoss})
			require.NotEmpty(t, moves)
			assert.True(t, moves[0].ByGate)
			assert.Contains(t, moves[len(moves)-1].Reason, "trailing")

			f.closeGate() // the stop outlives the process
			f.movePrice(run.prices[3])
			assert.Empty(t, f.venuePositions())
		})
	}
}

func TestGateMovesAStopOnlyInWorthwhileSteps(t *testing.T) {
	f := newFixture(t, trailing5)
	f.place(fifth)
	for i := range 100 {
		f.movePrice(2010 + float64(i)/10)
	}
	assert.InDelta(t, 5, len(f.logRecords(decisionlog.Filter{Tool: decisionlog.SetStopLoss})), 1)
}

func TestGateNeverLoosensAStopForARule(t *testing.T) {
	f := newFixture(t, trailing5)
	f.place(bridle.Order{Size: num(0.2), Stop: num(1990)})
	f.movePrice(2050)
	assert.Equal(t, []string{"1990"}, f.venueStops())
}

func TestGateKeepsThePeakAcrossARestart(t *testing.T) {
	f := newFixture(t, `"stopRules": [{"type": "trailing", "threshold_pct": 0.2}]`)
	f.place(fifth)
	f.movePrice(2200, 2150)
	f.members = trailing5
	f.restart()
	f.movePrice(2150)
	assert.Equal(t, []string{"2090"}, f.venueStops())
}

func TestGateStartsEachTradeWithItsOwnPeak(t *testing.T) {
	f := newFixture(t, trailing5)
	f.place(fifth)
	f.movePrice(2400, 2000)
	f.place(fifth)
	f.restart()
	f.movePrice(2020)
	assert.Equal(t, []string{"1919"}, f.venueStops())
}

func TestGateKeepsTheAgeAcrossARestart(t *testing.T) {
	f := newFixture(t, `"stopRules": [{"type": "time_based", "max_age_ms": 3600000}]`)
	f.requireRefused(bridle.NoStopLoss, fifth)
	f.place(smallEntry)
	_, err := f.swap(bridle.Buy, 100)
	require.NoError(t, err)
	f.prices.Advance(40 * time.Minute)
	f.restart()
	f.prices.Advance(19 * time.Minute)
	require.Len(t, f.venuePositions(), 1)
	require.Len(t, f.venueHoldings(), 1)
	f.prices.Advance(time.Minute)
	assert.Empty(t, f.venuePositions())
	assert.Empty(t, f.venueStops())
	assert.Empty(t, f.venueHoldings())
	closed := f.logRecords(decisionlog.Filter{Tool: decisionlog.ClosePosition})
	require.Len(t, closed, 1)
	assert.Contains(t, closed[0].Reason, "time_based")
}

func TestGateTakesTheProfit(t *testing.T) {
	for side, prices := range map[bridle.Side][]float64{bridle.Buy: {2190, 2210}, bridle.Sell: {1810, 1790}} {
		f := newFixture(t, `"stopRules": [{"type": "fixed_percent", "threshold_pct": 0.05, "take_profit_pct": 0.1}]`)
		f.place(bridle.Order{Side: side, Size: num(0.2)})
		f.movePrice(prices[0])
		require.Len(t, f.venuePositions(), 1)
		f.closeGate() // a price rule rests at the venue
		f.movePrice(prices[1])
		assert.Empty(t, f.venuePositions(), side)
		f.openGate()
		f.movePrice(prices[1])
		assert.Empty(t, f.venueStops(), side)
	}
}

func TestGateMovesTheStopToBreakEven(t *testing.T) {
	f := newFixture(t, `"stopRules": [{"type": "break_even", "threshold_pct": 0.02}]`)
	entry := f.place(smallEntry).AvgPrice
	f.movePrice(2030)
	assert.Equal(t, []string{"1000"}, f.venueStops())
	f.movePrice(2050)
	assert.Equal(t, []string{entry.String()}, f.venueStops())
}

func TestGateTrailsWhatASwapBought(t *testing.T) {
	f := newFixture(t, trailing5)
	_, err := f.swap(bridle.Buy, 400)
	require.NoError(t, err)
	f.setPool(2400, 10_000_000)
	f.setPool(2300, 10_000_000)
	require.NoError(t, f.Kill(t.Context(), risk.Pause, "no halt keeps a rule from getting out"))
	f.restart()
	f.setPool(2290, 10_000_000)
	require.Equal(t, []string{"WETH"}, f.venueHoldings())
	f.setPool(2270, 10_000_000)
	assert.Empty(t, f.venueHoldings())
	sale := f.logRecords(decisionlog.Filter{Tool: decisionlog.Swap, NewestFirst: true})[0]
	assert.True(t, sale.ByGate)
	assert.Contains(t, sale.Reason, "trailing")
}

func TestGateLeavesExternalTradesUnchanged(t *testing.T) {
	f := newFixture(t, trailing5)
	_, err := f.venue.Send(t.Context(), bridle.Action{Tickets: []bridle.Ticket{{Symbol: "ETH", Side: bridle.Buy, Size: num(0.2), Price: num(2010), TimeInForce: bridle.Immediate}}})
	require.NoError(t, err)
	_, err = f.venue.Swap(t.Context(), bridle.SwapTicket{Token: weth, Side: bridle.Buy, In: num(400)})
	require.NoError(t, err)
	f.movePrice(2200, 1800)
	f.setPool(1800, 10_000_000)
	assert.Equal(t, []string{"0.2"}, f.venuePositions())
	assert.Empty(t, f.venueStops())
	assert.Equal(t, []string{"WETH"}, f.venueHoldings())
}
