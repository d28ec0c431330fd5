package venuetest

import (
	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
)

const (
	firesOnMark    = "a trigger fires when the mark, not the book, passes its level"
	tradedSizeOnly = "Filled counts only what traded, even if a reduce-only order shrank to fit the position"
)

var triggerRules = []rule{
	{"StopOfLong", firesOnMark, checkTrigger(bridle.Buy, bridle.StopLoss, -1)},
	{"StopOfShort", firesOnMark, checkTrigger(bridle.Sell, bridle.StopLoss, 1)},
	{"TakeProfitOfLong", firesOnMark, checkTrigger(bridle.Buy, bridle.TakeProfit, 1)},
	{"TakeProfitOfShort", firesOnMark, checkTrigger(bridle.Sell, bridle.TakeProfit, -1)},
	{"Gap", "a fired trigger is limited to its Price, and its remainder has ended or is Triggered and can be cancelled", checkGap},
	{"TriggerLimit", "a trigger fills no further than its Price, however close that is", checkTriggerLimit},
	{"ResizedOrder", tradedSizeOnly, checkResizedOrder},
	{"OversizedStop", tradedSizeOnly, checkOversizedStop},
	{"ManyOrders", "a snapshot lists every order with its status, or sets OrdersTruncated until it can", checkManyOrders},
	{"WholePosition", "a whole-position stop closes whatever is held when it fires", checkWholePosition},
	{"CancelTrigger", "a cancelled trigger does not fire", checkCancelTrigger},
	{"BracketFilled", "a bracket's triggers are armed once its entry has filled, and when one fills the other is cancelled", checkBracketFilled},
	{"BracketResting", "a bracket's triggers are dormant until its entry has filled completely", checkBracketResting},
	{"BracketCancelled", "a bracket's triggers do not outlive an entry that is cancelled or rejected", checkBracketCancelled},
}

// checkTrigger holds a position on side, with a trigger $50 away in direction.
func checkTrigger(side bridle.Side, kind bridle.Kind, direction float64) func(*session) {
	return func(s *session) {
		position := side.Signed(num(1)).InexactFloat64()
		s.openPosition(side, 0.8)
		ticket := s.trigger(kind, side.Opposite(), 0.5, 2000+50*direction)
		s.place(ticket, bridle.Open)

		s.setPrice(2000 - 60*direction)
		s.setMarket(2000+60*direction, 2000+40*direction)
		id := s.requireListed(ticket, bridle.Open).ID
		s.requirePosition(0.8 * position)

		s.setMarket(2000+40*direction, 2000+60*direction)
		s.requirePosition(0.3 * position)
		s.requireEnded(ticket, bridle.Filled, 0.5)
		fills := s.snapshot().Fills
		last := fills[len(fills)-1]
		s.require(last.Ref == ticket.Ref && last.OrderID == id, "expected the fill to name the trigger, %d and %s, and got %+v", id, ticket.Ref, last)
	}
}

func checkGap(s *session) {
	s.openPosition(bridle.Buy, 0.5)
	stop := s.trigger(bridle.StopLoss, bridle.Sell, 0.5, 1950)
	s.place(stop, bridle.Open)
	s.setPrice(1800)
	s.requirePosition(0.5)
	state, listed := s.findListed(stop)
	s.require(!listed || state.Status == bridle.Triggered && state.Kind == bridle.StopLoss,
		"a stop that fired and could not fill is listed as %s, not as a Triggered StopLoss", describe(state))
	found := s.lookup(stop)
	s.require(found.Status != bridle.Open && found.Filled.IsZero(), "Lookup of a stop that fired and could not fill returned %s", describe(found))
	if listed {
		s.requireNoError("Cancel of a fired stop", s.cancel(state)[0])
	}
	s.setPrice(2000)
	s.requirePosition(0.5)
}

func checkTriggerLimit(s *session) {
	s.openPosition(bridle.Buy, 3)
	stop := s.trigger(bridle.StopLoss, bridle.Sell, 3, 1950)
	stop.Price = num(1945)
	s.place(stop, bridle.Open)
	s.setPrice(1949) // two units are bid within the limit, and the rest at 1939
	s.requirePosition(1)
}

func checkResizedOrder(s *session) {
	s.openPosition(bridle.Buy, 1)
	resting := s.limit(bridle.Sell, 1, 2100, bridle.GoodTillCancel)
	resting.ReduceOnly = true
	state := s.place(resting, bridle.Open)
	s.openPosition(bridle.Sell, 0.5)
	if listed, isListed := s.findListed(resting); isListed {
		s.requireEqual("Filled of the reduce-only order, which has not traded,", listed.Filled, 0)
		s.requireNoError("Cancel", s.cancel(state)[0])
	}
	waitForEvent(s, s.events, "the OrderEvent of its cancel", func(e bridle.OrderEvent) bool { return e.Ref == resting.Ref && e.Status.Ended() })
	event, found := findEvent(s.events, func(e bridle.OrderEvent) bool { return e.Ref == resting.Ref && e.Filled.IsPositive() })
	s.require(!found, "an order that has not traded was reported as %s", describe(event.OrderState))
	s.requirePosition(0.5)
}

func checkOversizedStop(s *session) {
	s.openPosition(bridle.Buy, 1)
	stop := s.trigger(bridle.StopLoss, bridle.Sell, 1, 1950)
	s.place(stop, bridle.Open)
	s.openPosition(bridle.Sell, 0.6)
	s.setPrice(1940)
	s.requirePosition(0)
	s.requireEnded(stop, bridle.Filled, 0.4)
}

func checkManyOrders(s *session) {
	const bracketCount = 60
	s.openPosition(bridle.Buy, 0.5)
	for range bracketCount {
		s.send(bridle.Action{Bracket: true, Tickets: []bridle.Ticket{
			s.limit(bridle.Buy, 0.1, 1000, bridle.GoodTillCancel), s.trigger(bridle.StopLoss, bridle.Sell, 0.1, 990),
		}})
	}
	stop := s.trigger(bridle.StopLoss, bridle.Sell, 0.5, 1950)
	s.place(stop, bridle.Open)
	s.waitUntil("a snapshot without OrdersTruncated", func() bool { return !s.snapshot().OrdersTruncated })
	counts := map[bridle.Status]int{}
	for _, order := range s.snapshot().Orders {
		counts[order.Status]++
	}
	s.require(counts[bridle.Open] == bracketCount+1 && counts[bridle.Dormant] == bracketCount,
		"of %d open and %d dormant orders, the snapshot lists %v", bracketCount+1, bracketCount, counts)
	s.requireListed(stop, bridle.Open)
}

func checkWholePosition(s *session) {
	s.openPosition(bridle.Buy, 0.3)
	stop := s.trigger(bridle.StopLoss, bridle.Sell, 0, 1950)
	stop.Size, stop.WholePosition = decimal.Decimal{}, true
	s.place(stop, bridle.Open)
	s.openPosition(bridle.Buy, 0.4)
	s.requireListed(stop, bridle.Open)
	s.setPrice(1940)
	s.requirePosition(0)
}

func checkCancelTrigger(s *session) {
	s.openPosition(bridle.Buy, 0.5)
	stop := s.trigger(bridle.StopLoss, bridle.Sell, 0.5, 1950)
	s.requireNoError("Cancel", s.cancel(s.place(stop, bridle.Open))[0])
	s.setPrice(1940)
	s.requireEnded(stop, bridle.Canceled, 0)
	s.requirePosition(0.5)
}

// bracket sends a buy with a stop at 1950 and a take-profit at 2050.
func (s *session) bracket(size, price float64, tif bridle.TimeInForce, expectedEntry, expectedTriggers bridle.Status) (entry, stop, takeProfit bridle.OrderState) {
	s.t.Helper()
	states := s.send(bridle.Action{Bracket: true, Tickets: []bridle.Ticket{
		s.limit(bridle.Buy, size, price, tif),
		s.trigger(bridle.StopLoss, bridle.Sell, size, 1950),
		s.trigger(bridle.TakeProfit, bridle.Sell, size, 2050),
	}})
	for i, expected := range []bridle.Status{expectedEntry, expectedTriggers, expectedTriggers} {
		s.require(states[i].Status == expected, "Send returned %s, expected %s", describe(states[i]), expected)
	}
	return states[0], states[1], states[2]
}

func checkBracketFilled(s *session) {
	s.openPosition(bridle.Buy, 0.2) // so that the take-profit would still have something to close
	_, stop, takeProfit := s.bracket(0.5, 2005, bridle.Immediate, bridle.Filled, bridle.Open)
	s.requireListed(stop.Ticket, bridle.Open)
	s.requireListed(takeProfit.Ticket, bridle.Open)

	s.setPrice(1940)
	s.requireEnded(stop.Ticket, bridle.Filled, 0.5)
	s.requireEnded(takeProfit.Ticket, bridle.Canceled, 0)
	s.setPrice(2060)
	s.requirePosition(0.2)
}

func checkBracketResting(s *session) {
	entry, stop, takeProfit := s.bracket(1.5, 2001, bridle.GoodTillCancel, bridle.Open, bridle.Dormant)
	s.setPrice(2060)
	s.requirePosition(1)
	s.requireListed(stop.Ticket, bridle.Dormant)
	s.requireListed(takeProfit.Ticket, bridle.Dormant)

	s.setPrice(2010)
	s.setPrice(1990)
	s.requireEnded(entry.Ticket, bridle.Filled, 1.5)
	s.requireListed(stop.Ticket, bridle.Open)
	s.setPrice(2060)
	s.requirePosition(0)
}

func checkBracketCancelled(s *session) {
	entry, _, _ := s.bracket(0.5, 1990, bridle.GoodTillCancel, bridle.Open, bridle.Dormant)
	s.requireNoError("Cancel", s.cancel(entry)[0])

	states, err := s.Venue.Send(s.ctx, bridle.Action{Bracket: true, Tickets: []bridle.Ticket{
		s.limit(bridle.Buy, 0.5, 2005, bridle.PostOnly),
		s.trigger(bridle.StopLoss, bridle.Sell, 0.5, 1950),
	}})
	s.require(notPlaced(nil, err) || len(states) == 2 && states[0].Status == bridle.Rejected && states[1].Status.Ended(),
		"for a bracket whose entry would be rejected, Send returned %+v and %v", states, err)
	remaining := s.snapshot().Orders
	s.require(len(remaining) == 0, "the snapshot still lists %+v", remaining)
}
