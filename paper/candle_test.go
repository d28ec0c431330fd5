package paper_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/bridle-go/bridle"
)

func TestWhatACandleSettles(t *testing.T) {
	type tickets = []bridle.Ticket
	long := tickets{buy("1", "2010"), stop("1", "1950", "1800")}
	short := tickets{sell("1", "1990"), stop("1", "2050", "2200"), takeProfit("1", "1900", "2000")}
	short[1].Side, short[2].Side = bridle.Buy, bridle.Buy
	// The book stands 0.2 to each side of the price.
	const bought = "buy 1 at 2000.2"
	for name, c := range map[string]struct {
		orders   tickets
		candle   string
		expected []string
	}{
		"a stop out of reach":            {long, "2000 2100 1950.1 2000", []string{bought}},
		"a quarter of the way to a low":  {long, "2000 2000 1850 2000", []string{bought, "sell 1 at 1924.8"}},
		"a gap fills at the open":        {long, "1900 2000 1850 2000", []string{bought, "sell 1 at 1899.8"}},
		"a gap past the limit":           {long, "1790 2000 1790 2000", []string{bought}},
		"a fall through the limit":       {long, "2000 2000 1000 2000", []string{bought, "sell 1 at 1800"}},
		"a long's stop before its gain":  {append(long[:2:2], takeProfit("1", "2050", "2000")), "2000 2100 1950 2000", []string{bought, "sell 1 at 1949.8"}},
		"a short's stop before its gain": {short, "2000 2090 1800 1800", []string{"sell 1 at 1999.8", "buy 1 at 2060.2"}},
		"a touch":                        {tickets{bid("1", "1990")}, "2000 2000 1990 2000", nil},
		"no more than the volume":        {tickets{bid("1", "1990")}, "2000 2000 1989 2000 0.25", []string{"buy 0.25 at 1990"}},
		"a gap gives no better price":    {tickets{bid("1", "1990")}, "1900 1900 1900 1900", []string{"buy 1 at 1990"}},
		"an entry and then its stop":     {tickets{bid("1", "1990"), stop("1", "1950", "1800")}, "2000 2000 1950 2000", []string{"buy 1 at 1990", "sell 1 at 1949.8"}},
		"a high before the entry":        {tickets{bid("1", "1990"), takeProfit("1", "2050", "2000")}, "2000 2100 1980 1985", []string{"buy 1 at 1990"}},
	} {
		a := newReplayAccount(t, noFees, minuteCandles(flatCandle, c.candle))
		a.place(c.orders...)
		a.finish()
		assert.Equal(t, c.expected, a.fills(), name)
	}
}

func TestAnOrderIsNotMatchedAgainstTheCandleBeforeIt(t *testing.T) {
	a := newReplayAccount(t, noFees, minuteCandles("2000 2000 1500 2000", flatCandle))
	a.place(bid("1", "1990"))
	a.place(buy("1", "2010"), stop("1", "1950", "1800"))
	a.finish()
	assert.Len(t, a.fills(), 1)
}

func TestCandleSlippageIsASetting(t *testing.T) {
	for part, expected := range map[string]string{"0": "sell 1 at 1949.8", "1": "sell 1 at 1849.8"} {
		cfg := noFees
		cfg.CandleSlippage = num(part)
		a := newReplayAccount(t, cfg, minuteCandles(flatCandle, "2000 2000 1850 2000"))
		a.place(buy("1", "2010"), stop("1", "1950", "1800"))
		a.finish()
		assert.Equal(t, expected, a.fills()[1])
	}
}

func TestAWickLiquidates(t *testing.T) {
	for trigger, forced := range map[string]bool{"1960": false, "1900": true} {
		a := newReplayAccount(t, noFees, minuteCandles(flatCandle, "2000 2000 1890 2000"))
		a.setLeverage("ETH", 20, true) // liquidated at 1939
		a.place(buy("1", "2010"), stop("1", trigger, "1800"))
		a.finish()
		assert.Equal(t, forced, a.snapshot().Fills[1].Liquidation)
		assert.Empty(t, a.snapshot().Positions)
	}
}
