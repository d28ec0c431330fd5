package paper_test

import (
	"context"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/paper"
	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/stoploss"
)

func openGate(t *testing.T, venue *paper.Client, symbol string, configure ...func(*risk.Config)) *risk.Manager {
	t.Helper()
	config := risk.Config{Limits: risk.Limits{Symbols: []string{symbol}, MaxPosition: num("5000"), MaxDailyLoss: num("500")}}
	for _, apply := range configure {
		apply(&config)
	}
	gate, err := risk.Open(t.Context(), venue, config)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, gate.Close()) })
	return gate
}

func TestAGapThroughAnEntryAndItsStopClosesAtTheOpen(t *testing.T) {
	const before = "101 101 101 101 500"
	for name, test := range map[string]struct {
		side          bridle.Side
		stop          string
		rows          []string
		wholePosition bool
		expectedPnL   float64
	}{
		"long":                {bridle.Buy, "96", []string{before, "80 107 80 107 500"}, false, -200.6},
		"short":               {bridle.Sell, "104", []string{"99 99 99 99 500", "120 120 93 93 500"}, false, -200.9},
		"whole-position stop": {bridle.Buy, "96", []string{before, "80 107 80 107 500"}, true, -200.6},
		"within the limit":    {bridle.Buy, "96", []string{before, "90 107 90 107 500"}, false, -100.7},
		"partial fill":        {bridle.Buy, "96", []string{before, "90 107 90 107 4"}, false, -40.3},
	} {
		t.Run(name, func(t *testing.T) {
			a := newReplayAccount(t, paper.Config{}, minuteCandles(test.rows...))
			gate := openGate(t, a.Client, "ETH", func(config *risk.Config) {
				if test.wholePosition {
					config.WholePositionStop, config.ExitRules = true, []bridle.ExitRule{stoploss.Trailing{Distance: bridle.Percent(4)}}
				}
			})
			entry := bridle.Order{Symbol: "ETH", Side: test.side, Size: num("10"), Price: num("100"), Reason: "test"}
			if !test.wholePosition {
				entry.Stop = num(test.stop)
			}
			_, err := gate.Place(t.Context(), entry)
			require.NoError(t, err)
			a.finish()
			assert.Empty(t, a.snapshot().Positions)
			assert.InDelta(t, 10_000+test.expectedPnL, a.Equity().InexactFloat64(), 0.2, a.fills())
		})
	}
}

func TestAGapAndItsCandleShareOneVolume(t *testing.T) {
	a := newReplayAccount(t, noFees, minuteCandles("101 101 101 101 500", "90 107 90 107 4"))
	a.place(bid("10", "100"))
	a.finish()
	assert.Equal(t, []string{"buy 4 at 100"}, a.fills())
}

func TestZeroVolumeFillsNoRestingOrder(t *testing.T) {
	for _, candle := range []string{"101 101 99 101 0", "101 101 99 99 0", "99 99 99 99 0"} {
		for firstVolume, expected := range map[string][]string{"500": nil, "0": {"buy 40 at 100"}} {
			rows := []string{"101 101 101 101 " + firstVolume, candle}
			file := writeTempFile(t, strings.ReplaceAll("open high low close volume time\n"+rows[0]+" 1767614400\n"+rows[1]+" 1767614460\n", " ", ","))
			for _, recording := range []paper.Recording{minuteCandles(rows...), paper.CandleFile(file, "ETH")} {
				a := newReplayAccount(t, noFees, recording)
				a.place(bid("40", "100"))
				a.finish()
				assert.Equal(t, expected, a.fills(), rows)
			}
		}
	}

	a := newReplayAccount(t, noFees, minuteCandles("101 101 101 101 0", "101 101 99 99 0", "101 101 101 101 500"))
	a.place(bid("40", "100"))
	a.finish()
	assert.Empty(t, a.fills(), "the first volume comes after the empty candle")
}

func TestSmallPricesFillNearTheClose(t *testing.T) {
	for _, symbol := range []string{"PEPE", "DOGE", "BTC"} {
		for _, price := range []string{"0.00012345", "0.00001234", "0.0000000012345", "0.05"} {
			t.Run(symbol+" at "+price, func(t *testing.T) {
				row := strings.Repeat(price+" ", 4)
				a := newReplayAccount(t, noFees, paper.Candles(symbol, time.Minute, parseCandles(noon, time.Minute, row, row)))
				gate := openGate(t, a.Client, symbol)
				for range 2 {
					result, err := gate.Place(t.Context(), bridle.Order{Symbol: symbol, Side: bridle.Buy, SizeUSD: num("1000"), Stop: num(price).Mul(num("0.95")), Reason: "test"})
					require.NoError(t, err)
					assert.InEpsilon(t, num(price).InexactFloat64(), result.AvgPrice.InexactFloat64(), 0.0005)
				}
				a.finish()
				_, err := gate.ClosePosition(t.Context(), symbol, "test")
				require.NoError(t, err)
				assert.InDelta(t, 9999.3, a.Equity().InexactFloat64(), 0.6)
			})
		}
	}
}

func TestPricesFinerThanTheTickAreAnError(t *testing.T) {
	markets := []bridle.Market{{Symbol: "PEPE", MaxLeverage: 3}}
	recording := paper.Candles("PEPE", time.Minute, parseCandles(noon, time.Minute, strings.Repeat("0.00001234 ", 4)))
	require.ErrorContains(t, paper.NewReplay(paper.ReplayConfig{Markets: markets}, recording).Err(), "the tick of 0.000001 is too coarse for the price 0.00001234")
}

func TestEachFundingRateIsPaidOnce(t *testing.T) {
	const rate, calmRate = "ETH -0.8", "ETH -0.05"
	for name, test := range map[string]struct {
		hours       []int
		candleCount int
		expected    []string
	}{
		"every 8 hours":    {[]int{1, 9}, 16, []string{rate, rate}},
		"first after 8":    {[]int{8, 16}, 17, []string{rate, rate}},
		"past the history": {[]int{1, 3}, 7, []string{rate, rate, calmRate, calmRate}},
		"a missing hour":   {[]int{1, 2, 4, 5}, 6, []string{rate, rate, calmRate, rate, rate}},
		"a repeated entry": {[]int{1, 1, 2}, 3, []string{rate, rate}},
	} {
		var rates []bridle.Funding
		for _, hour := range test.hours {
			rates = append(rates, bridle.Funding{Symbol: "eth", Time: noon.Add(time.Duration(hour) * time.Hour), Rate: num("0.0002")})
		}
		prices := parseCandles(noon, time.Hour, strings.Split(strings.Repeat(flatCandle+",", test.candleCount-1)+flatCandle, ",")...)
		a := newReplayAccount(t, noFees, paper.Candles("ETH", time.Hour, prices), paper.FundingRates(rates))
		a.place(buy("2", "2010"))
		a.finish()
		assert.Equal(t, test.expected, a.payments(), name)
	}
}

func TestSnapshotReportsLostHistory(t *testing.T) {
	market, path := paper.NewManual(paper.ManualConfig{}), filepath.Join(t.TempDir(), "account")
	market.SetPrice("ETH", num("2000"))
	a := openAccount(t, path, market, noFees)
	roundTrips := func(count int) {
		var tickets []bridle.Ticket
		for range count {
			tickets = append(tickets, buy("0.01", "2010"), sell("0.01", "1990"))
		}
		_, err := a.Send(t.Context(), bridle.Action{Tickets: tickets})
		require.NoError(t, err)
		market.Advance(time.Minute)
	}
	roundTrips(1)
	roundTrips(4999)
	_, err := a.Snapshot(t.Context(), noon)
	require.NoError(t, err, "exactly 10,000 fills")

	roundTrips(1)
	for range 2 {
		_, err = a.Snapshot(t.Context(), noon)
		require.ErrorIs(t, err, bridle.ErrHistoryLost)
		snapshot, err := a.Snapshot(t.Context(), noon.Add(time.Second))
		require.NoError(t, err)
		assert.Len(t, snapshot.Fills, 10_000)
		require.NoError(t, a.Close())
		a = openAccount(t, path, market, noFees)
	}

	gate := openGate(t, a.Client, "ETH")
	_, err = gate.Place(t.Context(), entryWithStop)
	require.ErrorIs(t, err, bridle.ErrRefused, "the daily PnL is unknown")
}

func TestSnapshotReportsLostFunding(t *testing.T) {
	market, a := newManualAccount(t, noFees)
	a.place(buy("1", "2010"))
	market.SetFundingRate("ETH", num("0.000001"))
	market.Advance(10_001 * time.Hour)
	_, err := a.Snapshot(t.Context(), noon.Add(time.Hour))
	require.ErrorIs(t, err, bridle.ErrHistoryLost)
	_, err = a.Snapshot(t.Context(), noon.Add(2*time.Hour))
	require.NoError(t, err)
}

func TestZeroValuesReturnErrors(t *testing.T) {
	for _, handle := range []any{&paper.Manual{}, &paper.Replay{}, &paper.Client{}, &paper.Recorder{}} {
		for method, function := range reflect.ValueOf(handle).Methods() {
			var arguments []reflect.Value
			for parameter := range function.Type().Ins() {
				argument := reflect.Zero(parameter)
				switch parameter {
				case reflect.TypeFor[context.Context]():
					argument = reflect.ValueOf(t.Context())
				case reflect.TypeFor[bridle.Event]():
					argument = reflect.ValueOf(bridle.MarkEvent{})
				}
				arguments = append(arguments, argument)
			}
			if function.Type().IsVariadic() {
				arguments = arguments[:len(arguments)-1]
			}
			for _, result := range function.Call(arguments) {
				if result.Type() == reflect.TypeFor[error]() {
					assert.False(t, result.IsNil(), "%T.%s", handle, method.Name)
				}
			}
		}
	}
	_, err := paper.New(&paper.Manual{}, paper.Config{}).Markets(t.Context())
	require.ErrorContains(t, err, "create it with NewManual")
}
