package venuetest

import (
	"slices"
	"strings"
	"time"

	"github.com/bridle-go/bridle"
)

var readRules = []rule{
	{"Info", "Info names the account and does not change, and Now does not go back", checkInfo},
	{"MarketData", "markets and books are current, match in any letter case, and are an error where there are none", checkMarketData},
	{"EmptyAccount", "a snapshot gives the equity, and a time on the venue's clock", checkEmptyAccount},
	{"SnapshotSince", "a snapshot lists the fills at or after since, and the whole position", checkSince},
	{"Valuation", "a position is valued at the mark", checkValuation},
	{"Leverage", "Leverage and positions show what SetLeverage set", checkLeverage},
}

const noSuchSymbol = "NOSUCHMARKET"

func checkInfo(s *session) {
	info, before := s.Venue.Info(), s.Venue.Now()
	s.require(info.Name != "", "Info has no Name")
	s.openPosition(bridle.Buy, 0.1)
	s.advanceTime(5 * time.Millisecond)
	s.require(s.Venue.Info() == info, "Info went from %+v to %+v", info, s.Venue.Info())
	s.require(s.Venue.Now().After(before), "Now went from %s to %s while time passed", before, s.Venue.Now())
}

func (s *session) market() bridle.Market {
	s.t.Helper()
	markets, err := s.Venue.Markets(s.ctx)
	s.requireNoError("Markets", err)
	market, ok := bridle.FindMarket(markets, s.Symbol)
	s.require(ok && market.Symbol == s.Symbol, "Markets does not list %s", s.Symbol)
	return market
}

func checkMarketData(s *session) {
	market := s.market()
	s.require(market.MaxLeverage > 0 && !market.Spot && !market.Delisted, "%s is listed as %+v", s.Symbol, market)

	s.setPrice(2050)
	for _, symbol := range []string{s.Symbol, strings.ToLower(s.Symbol), strings.ToUpper(s.Symbol)} {
		var book bridle.Book
		s.waitUntil("Book to show the new prices", func() bool {
			var err error
			book, err = s.Venue.Book(s.ctx, symbol)
			s.requireNoError("Book of "+symbol, err)
			return book.Mid().Equal(num(2050))
		})
		s.require(book.Symbol == s.Symbol && !book.Time.IsZero(), "the book of %s has Symbol %q and Time %s", symbol, book.Symbol, book.Time)
		s.require(len(book.Bids) == 3 && len(book.Asks) == 3, "the book has %d bids and %d asks, expected 3 of each", len(book.Bids), len(book.Asks))
		s.requireEqual("the last bid", book.Bids[2].Price, 2040)
		s.requireEqual("the size of the last ask", book.Asks[2].Size, 100)
	}
	_, err := s.Venue.Book(s.ctx, noSuchSymbol)
	s.require(err != nil, "Book of an unknown symbol returned no error")
	_, err = s.Venue.Candles(s.ctx, noSuchSymbol, time.Minute, s.Venue.Now().Add(-time.Hour), s.Venue.Now())
	s.require(err != nil, "Candles of an unknown symbol returned no error")
}

func checkEmptyAccount(s *session) {
	actual := s.snapshot()
	s.require(!actual.Equity.LessThan(num(10_000)), "Equity is %s, expected at least 10000", actual.Equity)
	s.require(len(actual.Positions)+len(actual.Orders)+len(actual.Fills) == 0, "a new account shows %+v", actual)
	age := s.Venue.Now().Sub(actual.Time)
	s.require(age >= 0 && age < time.Minute, "the snapshot's Time is %s, and Now is %s", actual.Time, s.Venue.Now())
}

func checkSince(s *session) {
	s.openPosition(bridle.Buy, 0.1)
	s.advanceTime(5 * time.Millisecond)
	s.openPosition(bridle.Buy, 0.2)
	fills := s.snapshot().Fills
	s.require(len(fills) == 2 && fills[1].Time.After(fills[0].Time), "two trades made apart are listed as %+v", fills)

	actual, err := s.Venue.Snapshot(s.ctx, fills[1].Time)
	s.requireNoError("Snapshot", err)
	s.require(len(actual.Fills) == 1 && actual.Fills[0].ID == fills[1].ID, "since the time of fill %s, the snapshot lists %+v", fills[1].ID, actual.Fills)
	s.requireEqual("the position", firstPosition(actual).Size, 0.3)
}

func checkValuation(s *session) {
	s.openPosition(bridle.Sell, 0.5)
	s.setMarket(2030, 2040)
	actual := firstPosition(s.snapshot())
	s.requireEqual("a short's Size", actual.Size, -0.5)
	s.requireEqual("Entry", actual.Entry, 1999)
	s.requireEqual("Mark", actual.Mark, 2040)
	s.require(actual.Margin.IsPositive() && actual.Leverage.Multiple > 0, "the position has Margin %s and Leverage %+v", actual.Margin, actual.Leverage)
	s.require(actual.Liquidation.GreaterThan(actual.Mark), "a short marked at %s has Liquidation %s", actual.Mark, actual.Liquidation)
	s.checkAccounting(s.snapshot())

	s.place(s.limit(bridle.Buy, 0.8, 2031, bridle.Immediate), bridle.Filled)
	s.requirePosition(0.3)
}

func checkLeverage(s *session) {
	for _, expected := range []bridle.Leverage{{Multiple: 5}, {Multiple: 3, Isolated: true}} {
		s.requireNoError("SetLeverage", s.Venue.SetLeverage(s.ctx, s.Symbol, expected))
		actual, err := s.Venue.Leverage(s.ctx, s.Symbol)
		s.requireNoError("Leverage", err)
		s.require(actual == expected, "Leverage is %+v, expected %+v", actual, expected)
	}
	err := s.Venue.SetLeverage(s.ctx, s.Symbol, bridle.Leverage{Multiple: s.market().MaxLeverage + 1})
	s.require(err != nil, "SetLeverage above the market's maximum returned no error")

	s.openPosition(bridle.Buy, 0.5)
	actual := firstPosition(s.snapshot())
	s.require(actual.Leverage == bridle.Leverage{Multiple: 3, Isolated: true}, "the position has Leverage %+v, expected 3 and isolated", actual.Leverage)
	s.require(actual.Liquidation.GreaterThan(num(1300)) && actual.Liquidation.LessThan(num(1600)),
		"an isolated 3× long from 2001 has Liquidation %s", actual.Liquidation)
}

// checkAccounting replays a snapshot's fills on the opening account. It ends every rule's check.
func (s *session) checkAccounting(actual bridle.Snapshot) {
	s.t.Helper()
	defer func(rule string) { s.rule = rule }(s.rule)
	s.rule = "a snapshot's equity and positions reflect exactly its fills and funding, which are oldest first, each fill with an ID of its own"

	var expected bridle.Position
	equity, cent := s.opening.Equity, num(0.01)
	for i, fill := range actual.Fills {
		s.require(fill.ID != "" && fill.OrderID != 0 && fill.Symbol == s.Symbol && fill.Size.IsPositive(), "a fill is incomplete: %+v", fill)
		s.require(!slices.ContainsFunc(actual.Fills[:i], func(f bridle.Fill) bool { return f.ID == fill.ID }), "two fills have the ID %s", fill.ID)
		s.require(i == 0 || !fill.Time.Before(actual.Fills[i-1].Time), "fill %s is older than the one before it", fill.ID)
		s.require(fill.StartPosition.Equal(expected.Size), "fill %s has StartPosition %s, expected %s", fill.ID, fill.StartPosition, expected.Size)
		closed := expected.Trade(fill.Side, fill.Size, fill.Price)
		s.require(closed.Sub(fill.ClosedPnL).Abs().LessThan(cent), "fill %s has ClosedPnL %s, expected %s", fill.ID, fill.ClosedPnL, closed)
		equity = equity.Add(closed).Sub(fill.Fee)
	}
	for _, payment := range actual.Funding {
		equity = equity.Add(payment.Amount)
	}
	position := firstPosition(actual)
	s.require(len(actual.Positions) <= 1 && position.Size.Equal(expected.Size), "the fills add up to %s, and the positions are %+v", expected.Size, actual.Positions)
	equity = equity.Add(expected.Size.Mul(position.Mark.Sub(expected.Entry)))
	s.require(equity.Sub(actual.Equity).Abs().LessThan(cent), "Equity is %s, and the fills and the mark make it %s", actual.Equity, equity)
}
