package paper_test

import (
	"math"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/paper"
)

func TestTakerWalksTheBook(t *testing.T) {
	market, a := newManualAccount(t, paper.Config{})
	market.SetBook(parseBook("1@1999", "1@2001 2@2002 5@2010"))
	state := a.place(buy("5", "2005"))
	assert.Equal(t, []string{"buy 1 at 2001", "buy 2 at 2002"}, a.fills())
	assert.Equal(t, "3 2001.6666666667", state.Filled.String()+" "+state.AvgPrice.String())
	assert.Equal(t, "9992.297750", a.Equity().StringFixed(6), "10,000 less 5 to the mark and 0.045% of 6,005")
}

func TestConsumedLiquidityIsNotRestored(t *testing.T) {
	var books []bridle.Book
	for i, asks := range []string{"1@2001 9@2002", "1@2001 9@2002", "1.5@2001 9@2002", "9@2002", "1@2001 9@2002"} {
		b := parseBook("1@1999", asks)
		b.Time = noon.Add(time.Duration(i) * time.Second)
		books = append(books, b)
	}
	a := newReplayAccount(t, noFees, paper.Books(books))
	var filled []string
	for more := true; more; more = a.Step() {
		filled = append(filled, a.send(buy("2", "2001"))[0].Filled.String())
	}
	assert.Equal(t, []string{"1", "0", "0.5", "0", "1"}, filled)
}

func TestOrderMatchesTheBookAfterItsLatency(t *testing.T) {
	var books []bridle.Book
	for ms, asks := range []string{"1@2001", "1@2002", "1@2003"} {
		b := parseBook("1@1999", asks)
		b.Time = noon.Add(time.Duration(ms) * 200 * time.Millisecond)
		books = append(books, b)
	}
	for latency, expected := range map[time.Duration]string{-1: "2001", 0: "2002", time.Second: "2003"} {
		a := newReplayAccount(t, paper.Config{Latency: latency}, paper.Books(books))
		assert.Equal(t, expected, a.place(buy("1", "2010")).AvgPrice.String())
	}
}

func TestRestingOrderNeedsTheMarketThroughIt(t *testing.T) {
	market, a := newManualAccount(t, paper.Config{})
	a.place(bid("2", "1990"))
	market.SetBook(parseBook("1@1980", "5@1990"))
	market.PrintTrade("ETH", num("100"), num("1990"))
	market.SetMark("ETH", num("1980"))
	assert.Empty(t, a.fills(), "a touch, or the mark, fills nothing")

	market.PrintTrade("ETH", num("0.5"), num("1989.9"))
	market.SetBook(parseBook("1@1980", "1@1985 5@1990"))
	assert.Equal(t, []string{"buy 0.5 at 1990", "buy 1 at 1990"}, a.fills())
	assert.Equal(t, "0.2985", a.snapshot().Fills[1].Fee.String(), "0.015%")
}

func TestPostOnlyAndSelfTrade(t *testing.T) {
	market, a := newManualAccount(t, noFees)
	market.SetBook(parseBook("1@1990", "1@2010"))
	require.ErrorIs(t, a.send(order(bridle.Buy, "1", "2010", bridle.PostOnly))[0].Rejection, bridle.WouldCross)
	own := a.place(order(bridle.Sell, "1", "2005", bridle.PostOnly))
	require.ErrorIs(t, a.send(order(bridle.Buy, "1", "2005", bridle.PostOnly))[0].Rejection, bridle.WouldCross)

	a.place(buy("1", "2010"))
	assert.Equal(t, "selfTradeCanceled", a.detail(own))
	assert.Equal(t, []string{"buy 1 at 2010"}, a.fills())
}

func TestReduceOnly(t *testing.T) {
	_, a := newManualAccount(t, noFees)
	reducing := func(t bridle.Ticket) bridle.Ticket {
		t.ReduceOnly = true
		return t
	}
	require.ErrorIs(t, a.send(reducing(sell("1", "1990")))[0].Rejection, bridle.NothingToClose)
	a.place(buy("1", "2010"))
	older, newer := a.place(reducing(offer("1", "2100"))), a.place(reducing(offer("0.5", "2200")))
	assert.Equal(t, "reduceOnlyCanceled open", a.detail(older)+" "+a.detail(newer))

	assert.Equal(t, "1", a.place(reducing(sell("5", "1990"))).Filled.String())
	assert.Empty(t, a.snapshot().Positions)
	assert.Equal(t, "reduceOnlyCanceled", a.detail(newer))
}

func TestStopWatchesTheMarkAndFillsOnTheBook(t *testing.T) {
	market, a := newManualAccount(t, noFees)
	a.place(buy("2", "2010"), stop("2", "1950", "1900"))
	market.SetMarket(parseBook("1@1940 0.5@1910 9@1899", "1@1941"), num("1951"))
	assert.Len(t, a.fills(), 1)

	market.SetMark("ETH", num("1950"))
	assert.Equal(t, []string{"sell 1 at 1940", "sell 0.5 at 1910"}, a.fills()[1:], "no further than its limit")
	assert.Empty(t, a.snapshot().Orders)
}

func TestGapPastAStopsLimitLeavesThePositionOpen(t *testing.T) {
	for _, limit := range []string{"90.25", "50"} { // its own limit, and the exchange's 10%
		market, a := newManualAccount(t, noFees)
		market.SetPrice("SOL", num("100"))
		a.place(withSymbol("SOL", buy("1", "101")), withSymbol("SOL", stop("1", "95", limit)))
		market.SetPrice("SOL", num("85"))
		s := a.snapshot()
		assert.Len(t, s.Positions, 1)
		assert.Empty(t, s.Orders)
	}
}

func TestAnExitNeedsNoMarginAndNoMinimum(t *testing.T) {
	market, a := newManualAccount(t, paper.Config{Balance: num("101")})
	a.place(buy("1", "2010"))
	market.SetPrice("ETH", num("1960"))
	require.ErrorIs(t, a.send(buy("0.01", "1970"))[0].Rejection, bridle.NoMargin)
	a.place(sell("0.997", "1950"))

	rest := sell("0.003", "1950")
	require.ErrorIs(t, a.send(rest)[0].Rejection, bridle.BelowMinimum)
	rest.ReduceOnly = true
	a.place(rest)
	assert.Empty(t, a.snapshot().Positions)
}

func TestBadNumbersLeaveTheBalanceAlone(t *testing.T) {
	_, a := newManualAccount(t, paper.Config{})
	for _, bad := range []decimal.Decimal{bridle.Num(math.NaN()), bridle.Num(math.Inf(1)), {}, num("0"), num("-1"), decimal.New(1, 999999999), decimal.New(1, -999999999)} {
		size, price, trigger := buy("1", "2010"), buy("1", "2010"), stop("1", "1950", "1900")
		size.Size, price.Price, trigger.Trigger = bad, bad, bad
		require.ErrorIs(t, a.send(size)[0].Rejection, bridle.BadSize)
		require.ErrorIs(t, a.send(price)[0].Rejection, bridle.BadPrice)
		_, err := a.Send(t.Context(), bridle.Action{Bracket: true, Tickets: []bridle.Ticket{buy("1", "2010"), trigger}})
		require.ErrorIs(t, err, bridle.BadPrice)
		require.Error(t, a.Deposit(t.Context(), bad))
		require.Error(t, a.Withdraw(t.Context(), bad))
	}
	assert.Empty(t, a.fills())
	assert.Equal(t, "10000", a.Equity().String())
}

func TestMalformedActionsAreRejectedWhole(t *testing.T) {
	_, a := newManualAccount(t, noFees)
	entry, guard := buy("1", "2010"), stop("1", "1950", "1900")
	for expected, tickets := range map[string][]bridle.Ticket{
		"Orders are empty":         nil,
		"Side must be":             {order("long", "1", "2010", bridle.Immediate)},
		"TimeInForce must be":      {order(bridle.Buy, "1", "2010", "")},
		"Unknown market":           {withSymbol("NOPE", entry)},
		"80% away":                 {buy("1", "3601")},
		"cannot be trigger":        {guard, entry},
		"one stop loss":            {entry, guard, guard},
		"on the other side of the": {sell("1", "1990"), guard},
	} {
		_, err := a.Send(t.Context(), bridle.Action{Tickets: tickets, Bracket: true})
		require.ErrorIs(t, err, bridle.ErrRejected)
		require.ErrorContains(t, err, expected)
	}
	assert.Empty(t, a.fills())
}

func TestAnOrderKeepsTheBuilderFeeItWasSentWith(t *testing.T) {
	market, a := newManualAccount(t, noFees)
	require.NoError(t, a.SetBuilderFee(num("0.001")))
	a.place(bid("1", "1990"))
	require.NoError(t, a.SetBuilderFee(num("0")))
	market.SetPrice("ETH", num("1980"))
	assert.Equal(t, "1.99", a.snapshot().Fills[0].Fee.String())
}

func TestBadSettingsNameTheField(t *testing.T) {
	market, _ := newManualAccount(t, noFees)
	for field, cfg := range map[string]paper.Config{
		"Balance":        {Balance: num("-1")},
		"TakerFee":       {TakerFee: num("0.045")},
		"MakerFee":       {MakerFee: bridle.Num(math.NaN())},
		"BuilderFee":     {BuilderFee: num("-0.0001")},
		"CandleSlippage": {CandleSlippage: num("25")},
		"PollInterval":   {PollInterval: -1},
		"Chain":          {Pools: []paper.Pool{{}}},
	} {
		_, err := paper.New(market, cfg).Snapshot(t.Context(), noon)
		require.ErrorContains(t, err, field)
	}
	_, err := paper.New(nil, noFees).Markets(t.Context())
	require.ErrorContains(t, err, "prices is nil")

	market.SetPrice("ETH", num("-1"))
	_, err = paper.New(market, noFees).Send(t.Context(), bridle.Action{Tickets: []bridle.Ticket{buy("1", "2010")}})
	require.ErrorIs(t, err, bridle.ErrNotPlaced)
	require.ErrorContains(t, err, "the price must be above 0")
}

func TestFeeTierFollowsTwoWeeksOfVolume(t *testing.T) {
	market, a := newManualAccount(t, paper.Config{Balance: num("1000000")})
	rate := func() string { return a.trade(market, "ETH", bridle.Buy, "1", "2000").Fee.Div(num("2000")).String() }
	a.trade(market, "ETH", bridle.Buy, "2501", "2000")
	assert.Equal(t, "0.00045", rate(), "the tier changes at midnight")
	market.Advance(14 * 24 * time.Hour)
	assert.Equal(t, "0.0004", rate())
	market.Advance(24 * time.Hour)
	assert.Equal(t, "0.00045", rate())
}

func TestFundingIsPaidOnTheHour(t *testing.T) {
	market, a := newManualAccount(t, noFees)
	market.SetFundingRate("ETH", num("0.0001"))
	market.Advance(59 * time.Minute)
	a.place(buy("1", "2010"))
	market.Advance(61 * time.Minute)
	a.place(sell("3", "1990"))
	market.Advance(119 * time.Minute)
	assert.Equal(t, []string{"ETH -0.2", "ETH -0.2", "ETH 0.4"}, a.payments())
	assert.Equal(t, noon.Add(time.Hour), a.snapshot().Funding[0].Time)
}

func TestUnknownFundingCostsBothSides(t *testing.T) {
	for _, entry := range []bridle.Ticket{buy("1", "2010"), sell("1", "1990")} {
		a := newReplayAccount(t, noFees, paper.Candles("ETH", time.Hour, parseCandles(noon, time.Hour, flatCandle, flatCandle)))
		a.place(entry)
		a.finish()
		assert.Equal(t, []string{"ETH -0.025"}, a.payments())
	}
}

func TestRecordedRatesHoldForTheirOwnHourInEveryMarket(t *testing.T) {
	hours, one := parseCandles(noon, time.Hour, flatCandle, flatCandle), noon.Add(time.Hour+48*time.Millisecond)
	a := newReplayAccount(t, noFees, paper.Candles("BTC", time.Hour, hours), paper.Candles("ETH", time.Hour, hours),
		paper.FundingRates([]bridle.Funding{{Time: one, Symbol: "BTC", Rate: num("0.001")}, {Time: one, Symbol: "ETH", Rate: num("-0.002")}}))
	a.place(buy("1", "2010"))
	a.place(withSymbol("BTC", buy("1", "2010")))
	a.finish()
	assert.Equal(t, []string{"BTC -2", "ETH 4"}, a.payments())
}
