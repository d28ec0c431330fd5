package venuetest

import (
	"errors"
	"sync"
	"time"

	"github.com/bridle-go/bridle"
)

var orderRules = []rule{
	{"Immediate", "an immediate order takes the book up to its limit, and the rest is dropped", checkImmediate},
	{"Resting", "a resting order is listed until the market passes through it, and then fills as a maker", checkResting},
	{"PartlyFilled", "Filled is never more than has traded, and is exact once the order has ended", checkPartlyFilled},
	{"PostOnly", "a post-only order rests, or is rejected if it would fill at once", checkPostOnly},
	{"ReduceOnly", "a reduce-only order never grows or flips a position", checkReduceOnly},
	{"Rejections", "a ticket that breaks the market's rules is rejected with its cause, and never rounded", checkRejections},
	{"Batch", "Send returns one state for each ticket, in order, and does not keep the tickets", checkBatch},
	{"Cancel", "Cancel takes an ID or a Ref, and returns one result for each order", checkCancel},
	{"Expiry", "an action does not run after it expires", checkExpiry},
	{"LookupUnknown", "an order that the venue does not know is of unknown outcome until its action expires, and not placed after", checkLookupUnknown},
	{"Concurrent", "a venue is safe for concurrent use, and each snapshot is of one moment", checkConcurrent},
}

func checkImmediate(s *session) {
	s.requireRejected(s.limit(bridle.Buy, 1, 2000, bridle.Immediate), bridle.NoMatch)

	ticket := s.limit(bridle.Buy, 2.5, 2005, bridle.Immediate)
	state := s.place(ticket, bridle.Filled)
	s.requireEqual("Filled", state.Filled, 2)
	s.requireEqual("AvgPrice", state.AvgPrice, 2001.5)
	s.requireEnded(ticket, bridle.Filled, 2)
	s.requirePosition(2)

	feeRate := s.market().TakerFee
	for _, fill := range s.snapshot().Fills {
		s.require(fill.OrderID == state.ID && fill.Ref == ticket.Ref && fill.Taker && !fill.Liquidation,
			"expected a taker's fill of order %d, %s, and got %+v", state.ID, ticket.Ref, fill)
		most := fill.Size.Mul(fill.Price).Mul(feeRate).Add(num(0.01))
		s.require(!fill.Fee.GreaterThan(most), "a fee of %s is more than the market's TakerFee, %s, allows", fill.Fee, feeRate)
	}
}

func checkResting(s *session) {
	ticket := s.limit(bridle.Sell, 0.5, 2020, bridle.GoodTillCancel)
	state := s.place(ticket, bridle.Open)
	s.setPrice(2015)
	s.require(s.requireListed(ticket, bridle.Open).ID == state.ID, "the snapshot and Send give the order different IDs")
	s.require(s.lookup(ticket).Status == bridle.Open, "Lookup of a resting order returned %s", describe(s.lookup(ticket)))
	s.requirePosition(0)

	s.setPrice(2030)
	s.requireEnded(ticket, bridle.Filled, 0.5)
	s.requirePosition(-0.5)
	fill := s.snapshot().Fills[0]
	s.require(fill.Ref == ticket.Ref && !fill.Taker && fill.Price.Equal(ticket.Price), "expected a maker's fill at 2020 with the order's Ref, and got %+v", fill)
	s.awaitOrderEvent(state.ID, bridle.Filled)
}

func checkPartlyFilled(s *session) {
	ticket := s.limit(bridle.Buy, 1.5, 2001, bridle.GoodTillCancel)
	state := s.place(ticket, bridle.Open)
	s.require(!state.Filled.GreaterThan(num(1)), "Send returned %s, and only 1 was on offer", describe(state))
	s.setPrice(2005)
	s.requireEqual("Filled, in the snapshot,", s.requireListed(ticket, bridle.Open).Filled, 1)

	s.requireNoError("Cancel", s.cancel(state)[0])
	s.requireEnded(ticket, bridle.Canceled, 1)
	s.requirePosition(1)
	s.requireEqual("Filled, in the OrderEvent,", s.awaitOrderEvent(state.ID, bridle.Canceled).Filled, 1)
}

func checkPostOnly(s *session) {
	s.requireRejected(s.limit(bridle.Buy, 0.5, 2001, bridle.PostOnly), bridle.WouldCross)
	ticket := s.limit(bridle.Buy, 0.5, 2000, bridle.PostOnly)
	s.place(ticket, bridle.Open)
	s.requireListed(ticket, bridle.Open)
}

func checkReduceOnly(s *session) {
	reduce := func(side bridle.Side, size, price float64) bridle.Ticket {
		ticket := s.limit(side, size, price, bridle.Immediate)
		ticket.ReduceOnly = true
		return ticket
	}
	s.requireRejected(reduce(bridle.Sell, 0.5, 1980), bridle.NothingToClose)
	s.openPosition(bridle.Buy, 0.5)
	s.requireRejected(reduce(bridle.Buy, 0.1, 2020), bridle.NothingToClose)

	resting := reduce(bridle.Sell, 0.5, 2020)
	resting.TimeInForce = bridle.GoodTillCancel
	s.place(resting, bridle.Open)
	s.requireEqual("Filled", s.place(reduce(bridle.Sell, 0.8, 1980), bridle.Filled).Filled, 0.5)
	s.setPrice(2030)
	s.requirePosition(0)
}

func checkRejections(s *session) {
	market := s.market()
	s.requireRejected(s.limit(bridle.Buy, 0.5, 1990.12345, bridle.GoodTillCancel), bridle.BadPrice)

	ticket := s.limit(bridle.Buy, 0.5, 1990, bridle.GoodTillCancel)
	ticket.Size = ticket.Size.Add(market.Lot().Shift(-1))
	s.requireRejected(ticket, bridle.BadSize)

	if ticket.Size = market.Lot(); ticket.Size.Mul(ticket.Price).LessThan(market.MinValue()) {
		s.requireRejected(ticket, bridle.BelowMinimum)
	}
	ticket.Size = market.SizeFor(s.opening.Equity.Mul(bridle.Num(2*market.MaxLeverage)), ticket.Price)
	s.requireRejected(ticket, bridle.NoMargin)

	ticket = s.limit(bridle.Buy, 0.5, 2020, bridle.Immediate)
	ticket.Symbol = noSuchSymbol
	states, err := s.Venue.Send(s.ctx, bridle.Action{Tickets: []bridle.Ticket{ticket}})
	s.require(notPlaced(states, err), "for an unknown symbol Send returned %+v and %v", states, err)
	s.requirePosition(0)
}

// notPlaced reports whether a reply says for certain that a lone ticket did not reach the book.
func notPlaced(states []bridle.OrderState, err error) bool {
	if err != nil {
		return errors.Is(err, bridle.ErrRejected) || errors.Is(err, bridle.ErrNotPlaced)
	}
	return len(states) == 1 && states[0].Status == bridle.Rejected
}

func checkBatch(s *session) {
	resting := s.limit(bridle.Buy, 0.2, 1990, bridle.GoodTillCancel)
	tickets := []bridle.Ticket{resting, s.limit(bridle.Buy, 0.3, 2005, bridle.PostOnly), s.limit(bridle.Buy, 0.4, 2005, bridle.Immediate)}
	states := s.send(bridle.Action{Tickets: tickets})
	for i, expected := range []bridle.Status{bridle.Open, bridle.Rejected, bridle.Filled} {
		s.require(states[i].Status == expected && sameTicket(states[i].Ticket, tickets[i]), "state %d is %s, expected its ticket, %s", i, describe(states[i]), expected)
	}
	clear(tickets)
	s.requireListed(resting, bridle.Open)
	s.requirePosition(0.4)
}

func checkCancel(s *session) {
	filled := s.place(s.limit(bridle.Buy, 0.1, 2005, bridle.Immediate), bridle.Filled)
	first := s.place(s.limit(bridle.Buy, 0.2, 1990, bridle.GoodTillCancel), bridle.Open)
	second := s.place(s.limit(bridle.Buy, 0.3, 1989, bridle.GoodTillCancel), bridle.Open)
	kept := s.place(s.limit(bridle.Buy, 0.4, 1988, bridle.GoodTillCancel), bridle.Open)
	byID := bridle.OrderState{Ticket: bridle.Ticket{Symbol: s.Symbol}, ID: first.ID}
	byRef := bridle.OrderState{Ticket: bridle.Ticket{Symbol: s.Symbol, Ref: second.Ref}}

	results := s.cancel(byRef, filled, byID)
	s.require(results[0] == nil && errors.Is(results[1], bridle.NotOpen) && results[2] == nil,
		"cancelling an open, a filled and an open order returned %v, expected nil, NotOpen and nil", results)
	s.requireEnded(first.Ticket, bridle.Canceled, 0)
	s.requireEnded(second.Ticket, bridle.Canceled, 0)
	s.requireListed(kept.Ticket, bridle.Open)
	s.awaitOrderEvent(first.ID, bridle.Canceled)

	again := s.cancel(byID)[0]
	s.require(errors.Is(again, bridle.NotOpen), "cancelling twice returned %v, expected NotOpen", again)
	s.setPrice(1970)
	s.requirePosition(0.5)
}

func checkExpiry(s *session) {
	late := bridle.Action{Tickets: []bridle.Ticket{s.limit(bridle.Buy, 0.2, 2005, bridle.Immediate)}, Expires: s.Venue.Now().Add(-time.Minute)}
	states, err := s.Venue.Send(s.ctx, late)
	s.require(notPlaced(states, err), "for an expired action Send returned %+v and %v", states, err)
	s.requirePosition(0)

	s.send(bridle.Action{Tickets: []bridle.Ticket{s.limit(bridle.Buy, 0.3, 2005, bridle.Immediate)}, Expires: s.Venue.Now().Add(time.Minute)})
	s.requirePosition(0.3)
}

func checkLookupUnknown(s *session) {
	_, err := s.Venue.Lookup(s.ctx, newRef(), s.Venue.Now().Add(time.Minute))
	s.require(errors.Is(err, bridle.ErrOutcomeUnknown) && !errors.Is(err, bridle.ErrNotPlaced), "before expiry Lookup returned %v, expected ErrOutcomeUnknown", err)
	_, err = s.Venue.Lookup(s.ctx, newRef(), s.Venue.Now().Add(-time.Minute))
	s.require(errors.Is(err, bridle.ErrNotPlaced), "after expiry Lookup returned %v, expected ErrNotPlaced", err)

	ticket := s.limit(bridle.Buy, 0.2, 2005, bridle.Immediate)
	s.place(ticket, bridle.Filled)
	state, err := s.Venue.Lookup(s.ctx, ticket.Ref, s.Venue.Now().Add(-time.Minute))
	s.require(err == nil && state.Status == bridle.Filled, "after expiry Lookup of a filled order returned %s and %v", describe(state), err)
}

func checkConcurrent(s *session) {
	const n = 8
	var (
		group     sync.WaitGroup
		errs      [2 * n]error
		snapshots [n]bridle.Snapshot
	)
	for i := range n {
		group.Go(func() {
			_, errs[i] = s.Venue.Send(s.ctx, bridle.Action{Tickets: []bridle.Ticket{s.limit(bridle.Buy, 0.1, 2005, bridle.Immediate)}})
		})
		group.Go(func() { snapshots[i], errs[n+i] = s.Venue.Snapshot(s.ctx, s.opening.Time) })
	}
	group.Wait()
	s.requireNoError("a concurrent call", errors.Join(errs[:]...))
	for _, snapshot := range snapshots {
		s.checkAccounting(snapshot)
	}
	s.requirePosition(0.8)
}
