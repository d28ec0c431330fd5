package risk_test

import (
	"reflect"
	"slices"
	"testing"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/paper"
	"github.com/bridle-go/bridle/risk"
)

func TestMarketDataDoesNotLeadToTheVenue(t *testing.T) {
	runScenario(t, scenario{}.inModes([]mode{memoryMode}), func(f *fixture) {
		data := f.gate.MarketData()
		f.NotImplements((*bridle.Venue)(nil), data)
		for value, i := reflect.ValueOf(data), 0; i < value.NumField(); i++ {
			f.False(value.Field(i).CanInterface(), "reflection, as in a template or a script binding, would reach it")
		}
		book, err := data.Book(f.ctx, "ETH")
		f.NoError(err)
		f.True(book.Sound())
	})
}

// The store would keep another id in its place, and a retry after a restart would order again.
func TestAClientIDMustBeText(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		_, err := f.gate.Place(f.ctx, withClientID("\xff\xfe", smallEntry))
		f.Contains(f.requireRefusal(bridle.InvalidOrder, err).Reason, "UTF-8")
		f.place(withClientID("注文-1", smallEntry))
	})
}

func TestReduceOnlyOrdersThatCloseNothingCannotExhaustTheExitCapacity(t *testing.T) {
	s := withLimits(risk.Limits{MaxPosition: n(25_000)}).inModes([]mode{memoryMode})
	s.paper = paper.Config{Balance: n(100_000)}
	runScenario(t, s, func(f *fixture) {
		f.enter(buy("ETH", 10, 2000, 1990))
		var err error
		for i := 0; err == nil && i < 1100; i++ {
			_, err = f.gate.Place(f.ctx, reduceOnly(sell("ETH", 0.006, 3000, 0)))
		}
		f.requireRefusal(bridle.TooManyOpenOrders, err)
		f.Len(f.venueSnapshot().Orders, 900)
		urgent := slices.DeleteFunc(f.venue.sentActions(), func(a bridle.Action) bool { return !a.Urgent })
		f.Len(urgent, 30)

		f.setStop("ETH", 1995)
		f.place(sell("ETH", 10, 0, 0))
		f.True(f.venue.sentActions()[len(f.venue.sentActions())-1].Urgent)
	})
}

func TestCancelRefusesMoreIDsThanThereCanBeOrders(t *testing.T) {
	runScenario(t, scenario{}.inModes([]mode{memoryMode}), func(f *fixture) {
		_, err := f.gate.Cancel(f.ctx, "", make([]int64, 5001)...)
		f.Contains(f.requireRefusal(bridle.InvalidOrder, err).Reason, "5000")
		f.Len(f.logRecords(""), 1)
	})
}
