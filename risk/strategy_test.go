package risk_test

import (
	"testing"
	"time"

	"github.com/bridle-go/bridle"
)

func TestAReplaceSaysWhichOrderRests(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		var id int64
		replace := func(o bridle.Order, resting ...string) {
			f.t.Helper()
			result, _ := f.gate.Replace(f.ctx, id, o)
			f.requireRestingOrders("ETH", resting...)
			if id = result.RestingID; len(resting) == 0 {
				f.Zero(id)
			} else {
				f.Equal(f.openOrders("ETH", bridle.LimitOrder)[0].ID, id)
			}
		}
		replace(buy("ETH", 1, 1950, 1900), "1@1950")
		replace(buy("ETH", 1, 1960, 1900), "1@1960")
		replace(buy("ETH", 3, 1960, 1900), "1@1960") // refused
		replace(bridle.Order{}, "1@1960")
		f.venue.setFaults(faults{cancel: errDown})
		replace(buy("ETH", 1, 1970, 1900), "1@1960")
		f.venue.setFaults(faults{})
		replace(with(buy("ETH", 1, 2010, 1900), func(o *bridle.Order) { o.TimeInForce = bridle.PostOnly })) // rejected
		replace(buy("ETH", 1, 1950, 1900), "1@1950")
		f.setPrice("ETH", 1940)
		replace(buy("ETH", 1, 1930, 1900)) // the old one has filled
		replace(buy("ETH", 1, 1945, 1900)) // the new one fills at once
	})
}

func TestBookIsAFreshCopyOrNothing(t *testing.T) {
	runScenario(t, scenario{modes: steppedModes}, func(f *fixture) {
		book, ok := f.gate.Book("eth")
		f.True(ok)
		f.requireDecimal(2000, book.Mid())
		book.Asks[0].Price = n(3000)
		book, _ = f.gate.Book("ETH")
		f.requireDecimal(2000, book.Mid())

		f.market.SetBook(bridle.Book{Symbol: "SOL", Bids: []bridle.Level{{Price: n(99), Size: n(1)}}})
		for _, symbol := range []string{"SOL", "DOGE", "nothing"} {
			_, ok = f.gate.Book(symbol)
			f.False(ok, symbol)
		}
		f.market.Stall(21 * time.Second)
		_, ok = f.gate.Book("ETH")
		f.False(ok)
	})
}
