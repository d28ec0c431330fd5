package venuetest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
)

// waitTimeout is how long a venue on the wall clock may take to report something.
const waitTimeout = 15 * time.Second

// tester is what the suite needs of a [testing.T].
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
	Context() context.Context
}

// session is the check of one rule on one harness.
type session struct {
	Harness
	t   tester
	ctx context.Context
	// rule is what a failure is reported as breaking.
	rule    string
	opening bridle.Snapshot
	events  *recorder
}

func num(v float64) decimal.Decimal { return bridle.Num(v) }

func (s *session) require(ok bool, format string, args ...any) {
	s.t.Helper()
	if !ok {
		s.t.Fatalf("broken rule: %s\n%s", s.rule, fmt.Sprintf(format, args...))
	}
}

func (s *session) requireNoError(call string, err error) {
	s.t.Helper()
	s.require(err == nil, "%s failed: %v", call, err)
}

func (s *session) requireEqual(what string, actual decimal.Decimal, expected float64) {
	s.t.Helper()
	s.require(actual.Equal(num(expected)), "%s is %s, expected %v", what, actual, expected)
}

// advanceTime lets time go by on the venue's clock.
func (s *session) advanceTime(d time.Duration) {
	if s.Advance != nil {
		s.Advance(d)
	} else {
		time.Sleep(d)
	}
}

// waitUntil waits for what a venue may report late. A stepped venue has one more step.
func (s *session) waitUntil(what string, done func() bool) {
	s.t.Helper()
	if done() {
		return
	}
	if s.Venue.Info().Stepped {
		s.advanceTime(time.Millisecond)
		s.require(done(), "after a further step, still waiting for %s", what)
		return
	}
	deadline := time.Now().Add(waitTimeout)
	for pause := time.Millisecond; !done(); pause = min(2*pause, 500*time.Millisecond) {
		s.require(time.Now().Before(deadline), "after %s, still waiting for %s", waitTimeout, what)
		time.Sleep(pause)
	}
}

// setMarket sets a book that is 1 deep at $1 from mid, 1 at $2 and 100 at $10.
func (s *session) setMarket(mid, mark float64) {
	book := bridle.Book{Symbol: s.Symbol, Time: s.Venue.Now()}
	for _, level := range []struct{ away, size float64 }{{1, 1}, {2, 1}, {10, 100}} {
		book.Bids = append(book.Bids, bridle.Level{Price: num(mid - level.away), Size: num(level.size), Orders: 1})
		book.Asks = append(book.Asks, bridle.Level{Price: num(mid + level.away), Size: num(level.size), Orders: 1})
	}
	s.SetMarket(book, num(mark))
}

func (s *session) setPrice(price float64) { s.setMarket(price, price) }

func newRef() (ref bridle.Ref) {
	_, _ = rand.Read(ref[:]) // never fails
	return ref
}

func (s *session) limit(side bridle.Side, size, price float64, tif bridle.TimeInForce) bridle.Ticket {
	return bridle.Ticket{Ref: newRef(), Symbol: s.Symbol, Side: side, Size: num(size), Price: num(price), TimeInForce: tif}
}

// trigger returns a reduce-only trigger that may fill up to $100 past its level.
func (s *session) trigger(kind bridle.Kind, side bridle.Side, size, level float64) bridle.Ticket {
	return bridle.Ticket{
		Ref: newRef(), Symbol: s.Symbol, Side: side, Kind: kind, ReduceOnly: true,
		Size: num(size), Trigger: num(level), Price: num(level).Add(side.Signed(num(100))),
	}
}

func (s *session) send(a bridle.Action) []bridle.OrderState {
	s.t.Helper()
	states, err := s.Venue.Send(s.ctx, a)
	s.requireNoError("Send", err)
	s.require(len(states) == len(a.Tickets), "Send returned %d states for %d tickets", len(states), len(a.Tickets))
	for i, state := range states {
		s.require(state.Ref == a.Tickets[i].Ref, "state %d has Ref %s, and its ticket %s", i, state.Ref, a.Tickets[i].Ref)
		s.require((state.Status == bridle.Rejected) == (state.Rejection != nil), "state %d is %q with Rejection %v", i, state.Status, state.Rejection)
	}
	return states
}

// place sends one ticket, which must come back with the status expected.
func (s *session) place(ticket bridle.Ticket, expected bridle.Status) bridle.OrderState {
	s.t.Helper()
	state := s.send(bridle.Action{Tickets: []bridle.Ticket{ticket}})[0]
	s.require(state.Status == expected, "Send returned %s, expected %s", describe(state), expected)
	s.require(state.ID != 0 || ticket.Kind != bridle.LimitOrder, "Send gave no ID to %s", describe(state))
	return state
}

// openPosition opens a position at the touch.
func (s *session) openPosition(side bridle.Side, size float64) {
	s.t.Helper()
	ticket := s.limit(side, size, 2000, bridle.Immediate)
	ticket.Price = ticket.Price.Add(side.Signed(num(20)))
	s.requireEqual("the size filled", s.place(ticket, bridle.Filled).Filled, size)
}

// requireRejected requires that ticket is turned down, by itself or with its action, and changes nothing.
func (s *session) requireRejected(ticket bridle.Ticket, cause bridle.Cause) {
	s.t.Helper()
	before := s.snapshot()
	states, err := s.Venue.Send(s.ctx, bridle.Action{Tickets: []bridle.Ticket{ticket}})
	if err == nil {
		s.require(len(states) == 1 && states[0].Status == bridle.Rejected && states[0].Rejection != nil,
			"Send returned %+v, expected a Rejected state with its Rejection (%s)", states, cause)
		err = states[0].Rejection
	}
	s.require(errors.Is(err, bridle.ErrRejected) && errors.Is(err, cause), "the error %q does not match ErrRejected and the cause %q", err, cause)
	after := s.snapshot()
	s.require(len(after.Fills) == len(before.Fills) && len(after.Orders) == len(before.Orders), "a rejected order (%s) traded or rests", cause)
}

func (s *session) cancel(orders ...bridle.OrderState) []error {
	s.t.Helper()
	results, err := s.Venue.Cancel(s.ctx, orders)
	s.requireNoError("Cancel", err)
	s.require(len(results) == len(orders), "Cancel returned %d results for %d orders", len(results), len(orders))
	return results
}

func (s *session) snapshot() bridle.Snapshot {
	s.t.Helper()
	snapshot, err := s.Venue.Snapshot(s.ctx, s.opening.Time)
	s.requireNoError("Snapshot", err)
	return snapshot
}

func firstPosition(snapshot bridle.Snapshot) bridle.Position {
	if len(snapshot.Positions) == 0 {
		return bridle.Position{}
	}
	return snapshot.Positions[0]
}

// requirePosition requires that the account's signed position is size.
func (s *session) requirePosition(size float64) {
	s.t.Helper()
	s.requireEqual("the position", firstPosition(s.snapshot()).Size, size)
}

// requireListed requires that a snapshot shows the whole of ticket, with the status expected.
func (s *session) requireListed(ticket bridle.Ticket, expected bridle.Status) bridle.OrderState {
	s.t.Helper()
	actual, ok := s.findListed(ticket)
	s.require(ok, "the snapshot does not list %s", describe(bridle.OrderState{Ticket: ticket, Status: expected}))
	s.require(actual.Status == expected && actual.ID != 0, "the snapshot lists %s, expected %s and with an ID", describe(actual), expected)
	s.require(sameTicket(actual.Ticket, ticket), "the snapshot lists\n%+v for\n%+v", actual.Ticket, ticket)
	return actual
}

func (s *session) findListed(ticket bridle.Ticket) (bridle.OrderState, bool) {
	s.t.Helper()
	orders := s.snapshot().Orders
	if i := slices.IndexFunc(orders, func(o bridle.OrderState) bool { return o.Ref == ticket.Ref }); i >= 0 {
		return orders[i], true
	}
	return bridle.OrderState{}, false
}

// requireEnded requires that the order has left the snapshot, and that Lookup tells how.
func (s *session) requireEnded(ticket bridle.Ticket, expected bridle.Status, filled float64) {
	s.t.Helper()
	actual, ok := s.findListed(ticket)
	s.require(!ok, "the snapshot still lists %s", describe(actual))
	actual = s.lookup(ticket)
	s.require(actual.Status == expected, "Lookup returned %s, expected %s", describe(actual), expected)
	s.requireEqual("Filled, from Lookup of the ended order,", actual.Filled, filled)
}

func (s *session) lookup(ticket bridle.Ticket) bridle.OrderState {
	s.t.Helper()
	actual, err := s.Venue.Lookup(s.ctx, ticket.Ref, s.Venue.Now().Add(time.Minute))
	s.requireNoError("Lookup", err)
	s.require(actual.Ref == ticket.Ref && actual.Symbol == ticket.Symbol && actual.Side == ticket.Side && actual.ID != 0,
		"Lookup of %s returned %s", ticket.Ref, describe(actual))
	return actual
}

func sameTicket(a, b bridle.Ticket) bool {
	return a.Symbol == b.Symbol && a.Side == b.Side && a.Kind == b.Kind && a.TimeInForce == b.TimeInForce &&
		a.ReduceOnly == b.ReduceOnly && a.WholePosition == b.WholePosition &&
		a.Size.Equal(b.Size) && a.Price.Equal(b.Price) && a.Trigger.Equal(b.Trigger)
}

func describe(o bridle.OrderState) string {
	text := fmt.Sprintf("%s %s %s at %s %s%s, id %d, %q, %s filled", o.Side, o.Size, o.Symbol, o.Price, o.TimeInForce, o.Kind, o.ID, o.Status, o.Filled)
	if o.Rejection != nil {
		text += ", " + o.Rejection.Error()
	}
	return "(" + text + ")"
}
