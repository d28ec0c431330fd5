package risk_test

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/risk"
)

// Promise 8: no guessing.

var (
	hugeAmount = decimal.New(1, 999_999_999)
	tinyAmount = decimal.New(1, -999_999_999)
	// outOfRangeAmounts are the amounts that nothing may accept.
	outOfRangeAmounts = []decimal.Decimal{n(0), n(-1), n(math.NaN()), n(math.Inf(1)), hugeAmount, tinyAmount}
)

func TestDataIsStaleAfterTwentySeconds(t *testing.T) {
	runScenario(t, scenario{modes: steppedModes}, func(f *fixture) {
		f.enter(buy("ETH", 1, 2000, 1900))
		f.market.Stall(20 * time.Second)
		f.requireAdmitted(smallEntry)
		f.market.Stall(time.Millisecond)
		f.requireRefused(bridle.StaleData, smallEntry)
		f.True(f.gate.Status().Stale)
		_, err := f.gate.SetStop(f.ctx, "ETH", n(1800), "more room")
		f.requireRefusal(bridle.StaleData, err)

		f.market.Stall(time.Hour)
		f.requirePosition("ETH", 1, "1@1900")
		f.setPrice("SOL", 100)
		f.Contains(f.requireRefused(bridle.StaleData, smallEntry).Reason, "ETH", "the budget needs every position's mark")
		f.setPrice("ETH", 2000)
		f.place(smallEntry)
	})
}

func TestABookThatIsMissingOrCrossedRefusesEntries(t *testing.T) {
	runScenario(t, withLimits(risk.Limits{Symbols: []string{"SOL", "XRP"}}), func(f *fixture) {
		f.requireRefused(bridle.StaleData, buy("XRP", 100, 2, 1.9))
		f.enter(buy("SOL", 1, 100, 90))
		for _, b := range []bridle.Book{newBook("SOL", 100), newBook("SOL", 100, 100, 1), newBook("SOL", 100, 101, 1), {Symbol: "SOL"}} {
			f.market.SetMarket(b, n(100))
			f.wait(time.Second)
			f.requireRefused(bridle.StaleData, smallEntry)
			f.requirePosition("SOL", 1, "1@90")
		}
	})
}

func TestAnInvalidEventIsNeverZeroFlatOrAReasonToClose(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.enter(buy("ETH", 1, 2000, 1900))
		for _, bad := range outOfRangeAmounts {
			now := f.gate.Now()
			f.venue.emitEvent(bridle.MarkEvent{Symbol: "ETH", Time: now, Price: bad})
			f.requireDecimal(10_000, f.gate.Status().Equity)
			f.venue.emitEvent(bridle.FillEvent{Fill: bridle.Fill{ID: "x", Time: now, Symbol: "ETH", Side: bridle.Sell, Size: n(1), Price: bad, StartPosition: n(1)}})
			f.venue.emitEvent(bridle.BookEvent{Book: bridle.Book{Symbol: "SOL", Time: now, Bids: []bridle.Level{{Price: bad}}, Asks: []bridle.Level{{Price: n(100)}}}})
			f.requireRefused(bridle.StaleData, smallEntry)
			f.requireDecimal(1, f.gate.Position("ETH").Size)
		}
		f.venue.emitEvent(bridle.FundingEvent{Funding: bridle.Funding{Symbol: "ETH", Time: f.gate.Now(), Amount: hugeAmount}})
		f.venue.emitEvent(bridle.OrderEvent{OrderState: bridle.OrderState{ID: 99, Filled: hugeAmount}})
		f.venue.emitEvent(nil)
		f.setPrice("SOL", 100)
		f.wait(protectionDeadline)
		f.requirePosition("ETH", 1, "1@1900")
		f.requireDecimal(0, f.gate.Status().DayResult)
		f.requireAdmitted(smallEntry)
	})
}

func TestEventsThatComeTwiceOrOutOfOrderCountOnce(t *testing.T) {
	runScenario(t, scenario{lossy: true}, func(f *fixture) {
		f.place(buy("ETH", 1, 1990, 1900))
		f.venue.setFaults(faults{drop: isAccountEvent})
		f.market.PrintTrade("ETH", n(0.25), n(1989))
		f.market.PrintTrade("ETH", n(0.75), n(1989))
		f.market.PayFunding("ETH", n(0.001))
		truth := f.venueSnapshot()
		for range 2 {
			f.venue.emitEvent(bridle.FundingEvent{Funding: truth.Funding[0]})
			f.venue.emitEvent(bridle.FillEvent{Fill: truth.Fills[1]})
			f.venue.emitEvent(bridle.FillEvent{Fill: truth.Fills[0]})
		}
		f.venue.emitEvent(bridle.MarkEvent{Symbol: "ETH", Time: noon.Add(-time.Second), Price: n(1000)})
		f.requireDecimal(1, f.gate.Position("ETH").Size)
		f.requireDecimal(8, f.gate.Status().DayResult)
		f.wait(protectionDeadline)
		f.requireDecimal(8, f.gate.Status().DayResult)
		f.requirePosition("ETH", 1, "1@1900")
	})
}

func TestSizesRoundDownAndPricesNeverToWorse(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		o := f.place(buy("ETH", 0.12349, 1990.19, 1900.11)).Order
		f.Equal("0.1234 1990.1 1900.2", o.Size.String()+" "+o.Price.String()+" "+o.Stop.String())
		o = f.place(withNotional(n(1000), sell("ETH", 0, 2010.11, 2100.19))).Order
		f.Equal("0.4974 2010.2 2100.1", o.Size.String()+" "+o.Price.String()+" "+o.Stop.String())

		o = f.requireAdmitted(buy("ETH", 1, 0, 1900)).Order
		f.requireDecimal(2002.1, o.Price, "0.1% past the ask")
		f.Equal(bridle.Immediate, o.TimeInForce)
	})
}

func TestMalformedOrdersAreRefusedByField(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		for _, c := range []struct {
			expected string
			order    bridle.Order
		}{
			{"Symbol", bridle.Order{}},
			{"Symbol", buy(strings.Repeat("x", 1<<20), 1, 100, 99)},
			{"Side", with(smallEntry, func(o *bridle.Order) { o.Side = "long" })},
			{"Reason", with(smallEntry, func(o *bridle.Order) { o.Reason = "\n" })},
			{"Reason", with(smallEntry, func(o *bridle.Order) { o.Reason = strings.Repeat("é", 1<<20) })},
			{"ClientID", withClientID(strings.Repeat("x", 129), smallEntry)},
			{"TimeInForce", with(smallEntry, func(o *bridle.Order) { o.TimeInForce = "FOK" })},
			{"Leverage", withCrossLeverage(-1, smallEntry)},
			{"SizeUSD", withNotional(decimal.Decimal{}, smallEntry)},
			{"Stop", buy("SOL", 1, 99, 99)},
			{"Stop", buy("SOL", 1, 102, 101)},
			{"Stop", sell("SOL", 1, 0, 95)},
			{"TakeProfit", with(smallEntry, func(o *bridle.Order) { o.TakeProfit = n(98.5) })},
			{"Price", buy("SOL", 1, 1e-9, 0)},
			{"$10", buy("SOL", 0.1, 99, 98)},
			{"Size", buy("SOL", 0.001, 99, 98)},
			{"no market", reduceOnly(sell("NOPE", 1, 0, 0))},
		} {
			f.Contains(f.requireRefused(bridle.InvalidOrder, c.order).Reason, c.expected)
		}
		for _, record := range f.logRecords("") {
			f.Less(len(record.Reason)+len(record.Request.Symbol)+len(record.Risk.Detail), 10_000)
		}
	})
}

func TestOutOfRangeAmountsAreRefusedByEveryMethod(t *testing.T) {
	runScenario(t, withPools(risk.Limits{}), func(f *fixture) {
		f.enter(buy("ETH", 1, 2000, 1900))
		resting := f.place(smallEntry)
		for _, bad := range outOfRangeAmounts {
			_, stop := f.gate.SetStop(f.ctx, "ETH", bad, "why")
			_, tighten := f.gate.TightenStop(f.ctx, "ETH", bad, "why")
			_, preview := f.gate.PreviewStop(f.ctx, "ETH", bad)
			_, profit := f.gate.SetTakeProfit(f.ctx, "ETH", bad, "why")
			_, replace := f.gate.Replace(f.ctx, resting.OrderID, withNotional(bad, smallEntry))
			_, swap := f.gate.Swap(f.ctx, bridle.Swap{Token: pepe, Side: bridle.Sell, Size: bad, Reason: "why"})
			_, unknown := f.gate.SetStop(f.ctx, "NOPE", bad, "why")
			_, unexplained := f.gate.Place(f.ctx, bridle.Order{Symbol: "ETH", Side: bridle.Buy, Size: bad, Price: bad, Stop: bad})
			for _, err := range []error{stop, tighten, preview, profit, replace, swap, unknown, unexplained} {
				f.requireRefusal(bridle.InvalidOrder, err)
			}
			if !bad.IsZero() {
				f.requireRefusal(bridle.InvalidOrder, f.gate.Spend(f.ctx, bad, "why", spendNothing))
			}
		}
		f.Len(f.venue.sentActions(), 2)
		f.requireRestingOrders("SOL", "1@99")
		f.Len(f.logRecords(decisionlog.SetTakeProfit), len(outOfRangeAmounts))
	})
}

func TestRequestsWithNothingToActOn(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		_, err := f.gate.SetStop(f.ctx, "ETH", n(1900), "why")
		f.ErrorIs(err, risk.ErrNoPosition)
		_, err = f.gate.Place(f.ctx, bridle.Order{Symbol: "ETH", Side: bridle.Sell, ReduceOnly: true, Reason: "why"})
		f.requireRefusal(bridle.InvalidOrder, err)
		_, err = f.gate.Place(f.ctx, reduceOnly(sell("ETH", 1, 0, 0)))
		f.ErrorIs(err, bridle.NothingToClose)
		_, err = f.gate.Cancel(f.ctx, "", 12345)
		f.ErrorIs(err, risk.ErrNoOrder)
		_, err = f.gate.Cancel(f.ctx, "", 0)
		f.ErrorIs(err, risk.ErrNoOrder)
		_, err = f.gate.Resolve(f.ctx, "")
		f.ErrorIs(err, risk.ErrNoOrder)
		_, err = f.gate.ClosePosition(f.ctx, "NOPE", "why")
		f.requireRefusal(bridle.InvalidOrder, err)
		_, err = f.gate.ClosePosition(f.ctx, "ETH", "")
		f.requireRefusal(bridle.InvalidOrder, err)
		_, err = f.gate.Swap(f.ctx, newPurchase(100))
		f.requireRefusal(bridle.InvalidOrder, err)
		f.False(f.gate.CanSwap())
		f.requireDecimal(0, f.gate.Position("NOPE").Size)
		f.Empty(f.venueSnapshot().Fills)
	})
}
