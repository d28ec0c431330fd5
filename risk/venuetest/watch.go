package venuetest

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bridle-go/bridle"
)

var watchRules = []rule{
	{"WatchPrices", "Watch gives the books and marks of its symbols", checkWatchPrices},
	{"WatchPositions", "Watch gives the mark of every open position, and its context bounds only the set-up", checkWatchPositions},
	{"WatchStop", "stop ends one Watch and no other", checkWatchStop},
	{"Heartbeat", "a live venue sends AliveEvents; a stepped one ends each step with a TickEvent, in which the handler may call it", checkHeartbeat},
}

// recorder keeps the events of one Watch.
type recorder struct {
	stop       func()
	busy       atomic.Bool
	overlapped atomic.Bool

	mu     sync.Mutex
	events []bridle.Event
}

func (s *session) watch(ctx context.Context, symbols ...string) *recorder {
	s.t.Helper()
	r := new(recorder)
	stop, err := s.Venue.Watch(ctx, symbols, r.handle)
	s.requireNoError("Watch", err)
	r.stop = sync.OnceFunc(stop)
	s.t.Cleanup(r.stop)
	return r
}

func (r *recorder) handle(e bridle.Event) {
	if r.busy.Swap(true) {
		r.overlapped.Store(true)
	}
	defer r.busy.Store(false)
	if _, isFill := e.(bridle.FillEvent); isFill {
		time.Sleep(time.Millisecond) // room for another call to overlap
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.events = append(r.events, e)
}

func (r *recorder) all() []bridle.Event {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.events)
}

// findEvent returns the first event of type E that match accepts.
func findEvent[E bridle.Event](r *recorder, match func(E) bool) (found E, ok bool) {
	for _, e := range r.all() {
		if e, ok := e.(E); ok && match(e) {
			return e, true
		}
	}
	return found, false
}

func waitForEvent[E bridle.Event](s *session, r *recorder, what string, match func(E) bool) (found E) {
	s.t.Helper()
	s.waitUntil(what, func() (ok bool) {
		found, ok = findEvent(r, match)
		return ok
	})
	return found
}

func (s *session) awaitOrderEvent(id int64, status bridle.Status) bridle.OrderEvent {
	s.t.Helper()
	return waitForEvent(s, s.events, "an OrderEvent that says "+string(status), func(e bridle.OrderEvent) bool { return e.ID == id && e.Status == status })
}

func (s *session) awaitMark(r *recorder, price float64) {
	s.t.Helper()
	waitForEvent(s, r, "a MarkEvent with the new mark and its time", func(e bridle.MarkEvent) bool {
		return e.Symbol == s.Symbol && e.Price.Equal(num(price)) && !e.Time.IsZero()
	})
}

func checkWatchPrices(s *session) {
	s.setMarket(2030, 2040)
	s.awaitMark(s.events, 2040)
	waitForEvent(s, s.events, "a BookEvent with the whole new book and its time", func(e bridle.BookEvent) bool {
		return e.Symbol == s.Symbol && e.Mid().Equal(num(2030)) && len(e.Bids) == 3 && len(e.Asks) == 3 && !e.Time.IsZero()
	})
}

func checkWatchPositions(s *session) {
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	before := s.watch(ctx)
	cancel()
	s.openPosition(bridle.Buy, 0.5)
	after := s.watch(s.ctx)
	s.setPrice(2040)
	s.awaitMark(before, 2040)
	s.awaitMark(after, 2040)
}

func checkWatchStop(s *session) {
	stopped := s.watch(s.ctx, s.Symbol)
	stopped.stop()
	s.openPosition(bridle.Buy, 0.5)
	s.setPrice(2040)
	s.awaitMark(s.events, 2040)
	_, received := findEvent(stopped, func(bridle.FillEvent) bool { return true })
	s.require(!received, "a FillEvent came after stop")
}

func checkHeartbeat(s *session) {
	info := s.Venue.Info()
	if info.Live && !info.Stepped {
		waitForEvent(s, s.events, "an AliveEvent", func(bridle.AliveEvent) bool { return true })
	}
	if !info.Stepped {
		return
	}
	s.setPrice(2005)
	events := s.events.all()
	s.require(len(events) > 0 && events[len(events)-1] == bridle.TickEvent{}, "a step gave the events %+v", events)

	var armed atomic.Bool
	var sendErr error
	stop, err := s.Venue.Watch(s.ctx, nil, func(e bridle.Event) {
		if _, tick := e.(bridle.TickEvent); tick && armed.Swap(false) {
			_, sendErr = s.Venue.Send(s.ctx, bridle.Action{Tickets: []bridle.Ticket{s.limit(bridle.Buy, 0.5, 2020, bridle.Immediate)}})
		}
	})
	s.requireNoError("Watch", err)
	defer stop()
	armed.Store(true)
	s.setPrice(2000)
	s.requireNoError("Send inside a TickEvent", sendErr)
	s.requirePosition(0.5)
}

// checkEvents compares the stream with the account. It ends every rule's check.
func (s *session) checkEvents() {
	s.t.Helper()
	s.rule = "Watch reports each fill as snapshots do and under the same ID, and calls to its handler do not overlap"
	fills := s.snapshot().Fills
	for _, expected := range fills {
		actual := waitForEvent(s, s.events, "the FillEvent of fill "+expected.ID, func(e bridle.FillEvent) bool { return e.ID == expected.ID }).Fill
		s.require(actual.OrderID == expected.OrderID && actual.Ref == expected.Ref && actual.Time.Equal(expected.Time) && actual.Symbol == expected.Symbol &&
			actual.Side == expected.Side && actual.Size.Equal(expected.Size) && actual.Price.Equal(expected.Price) && actual.Fee.Equal(expected.Fee) &&
			actual.ClosedPnL.Equal(expected.ClosedPnL) && actual.StartPosition.Equal(expected.StartPosition),
			"the event has\n%+v and the snapshot\n%+v", actual, expected)
	}
	extra, found := findEvent(s.events, func(e bridle.FillEvent) bool {
		return !slices.ContainsFunc(fills, func(f bridle.Fill) bool { return f.ID == e.ID })
	})
	s.require(!found, "no snapshot lists the fill %+v", extra.Fill)
	s.require(!s.events.overlapped.Load(), "the handler was called while it was running")
}
