package venuetest

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/paper"
)

func paperHarness(clock func() time.Time) Harness {
	market := paper.NewManual(paper.ManualConfig{Clock: clock})
	h := Harness{Venue: paper.New(market, paper.Config{}), Symbol: "ETH", SetMarket: func(book bridle.Book, mark decimal.Decimal) {
		market.SetBook(book)
		market.SetMark(book.Symbol, mark)
	}}
	if clock == nil {
		h.Advance = market.Advance
	}
	return h
}

func TestAValidVenuePasses(t *testing.T) {
	for name, clock := range map[string]func() time.Time{"stepped": nil, "wall clock": time.Now} {
		t.Run(name, func(t *testing.T) {
			Run(t, func(*testing.T) Harness { return paperHarness(clock) })
		})
	}
}

// faulty is a venue with one thing wrong: each hook that is set distorts what passes it.
type faulty struct {
	bridle.Venue
	action   func(*bridle.Action)
	ticket   func(*bridle.Ticket)
	states   func([]bridle.OrderState)
	snapshot func(*bridle.Snapshot)
	lookup   func(*bridle.OrderState, *error)
	event    func(bridle.Event) bridle.Event

	sendsTwice, neverCancels, ignoresSince, ignoresLeverage, neverStops, stopsWithContext bool
}

func (f faulty) Send(ctx context.Context, a bridle.Action) ([]bridle.OrderState, error) {
	a.Tickets = slices.Clone(a.Tickets)
	if f.action != nil {
		f.action(&a)
	}
	for i := range a.Tickets {
		if f.ticket != nil {
			f.ticket(&a.Tickets[i])
		}
	}
	states, err := f.Venue.Send(ctx, a)
	if f.sendsTwice {
		a.Tickets[0].Ref = newRef()
		_, _ = f.Venue.Send(ctx, a)
	}
	if f.states != nil && err == nil {
		f.states(states)
	}
	return states, err
}

func (f faulty) Cancel(ctx context.Context, orders []bridle.OrderState) ([]error, error) {
	if f.neverCancels {
		return make([]error, len(orders)), nil
	}
	return f.Venue.Cancel(ctx, orders)
}

func (f faulty) Snapshot(ctx context.Context, since time.Time) (bridle.Snapshot, error) {
	if f.ignoresSince {
		since = time.Time{}
	}
	s, err := f.Venue.Snapshot(ctx, since)
	if f.snapshot != nil {
		f.snapshot(&s)
	}
	return s, err
}

func (f faulty) Lookup(ctx context.Context, ref bridle.Ref, expires time.Time) (bridle.OrderState, error) {
	state, err := f.Venue.Lookup(ctx, ref, expires)
	if f.lookup != nil {
		f.lookup(&state, &err)
	}
	return state, err
}

func (f faulty) SetLeverage(ctx context.Context, symbol string, l bridle.Leverage) error {
	if f.ignoresLeverage {
		return nil
	}
	return f.Venue.SetLeverage(ctx, symbol, l)
}

func (f faulty) Watch(ctx context.Context, symbols []string, handle func(bridle.Event)) (func(), error) {
	stop, err := f.Venue.Watch(ctx, symbols, func(e bridle.Event) {
		if f.event != nil {
			e = f.event(e)
		}
		if e != nil && (!f.stopsWithContext || ctx.Err() == nil) {
			handle(e)
		}
	})
	if f.neverStops {
		stop = func() {}
	}
	return stop, err
}

func drop[E bridle.Event](e bridle.Event) bridle.Event {
	if _, ok := e.(E); ok {
		return nil
	}
	return e
}

func eachOrder(change func(*bridle.OrderState)) func(*bridle.Snapshot) {
	return func(s *bridle.Snapshot) {
		for i := range s.Orders {
			change(&s.Orders[i])
		}
	}
}

// failureRecorder takes a rule's failure in place of the test.
type failureRecorder struct {
	*testing.T
	failure string
}

func (v *failureRecorder) Fatalf(format string, args ...any) {
	v.failure = fmt.Sprintf(format, args...)
	runtime.Goexit()
}

func TestABrokenVenueFails(t *testing.T) {
	for name, c := range map[string]struct {
		rule, expectedText string
		venue              faulty
	}{
		"sends twice":        {"Expiry", "the position is 0.6", faulty{sendsTwice: true}},
		"ignores expiry":     {"Expiry", "after it expires", faulty{action: func(a *bridle.Action) { a.Expires = time.Time{} }}},
		"only says cancel":   {"CancelTrigger", "does not fire", faulty{neverCancels: true}},
		"ignores since":      {"SnapshotSince", "at or after since", faulty{ignoresSince: true}},
		"ignores leverage":   {"Leverage", "what SetLeverage set", faulty{ignoresLeverage: true}},
		"never stops":        {"WatchStop", "came after stop", faulty{neverStops: true}},
		"stops with context": {"WatchPositions", "only the set-up", faulty{stopsWithContext: true}},
		"reorders states":    {"Batch", "in order", faulty{states: slices.Reverse[[]bridle.OrderState]}},
		"drops fills":        {"Immediate", "Watch reports each fill", faulty{event: drop[bridle.FillEvent]}},
		"drops orders":       {"Resting", "an OrderEvent", faulty{event: drop[bridle.OrderEvent]}},
		"drops books":        {"WatchPrices", "a BookEvent", faulty{event: drop[bridle.BookEvent]}},
		"drops ticks":        {"Heartbeat", "TickEvent", faulty{event: drop[bridle.TickEvent]}},
		"drops reduce-only":  {"ReduceOnly", "never grows or flips", faulty{ticket: func(t *bridle.Ticket) { t.ReduceOnly = false }}},
		"rounds prices":      {"Rejections", "never rounded", faulty{ticket: func(t *bridle.Ticket) { t.Price = t.Price.Round(0) }}},
		"hides the equity":   {"EmptyAccount", "Equity is 0", faulty{snapshot: func(s *bridle.Snapshot) { s.Equity = decimal.Zero }}},
		"freezes the equity": {"Valuation", "reflect exactly its fills", faulty{snapshot: func(s *bridle.Snapshot) { s.Equity = num(10_000) }}},
		"hides what filled":  {"PartlyFilled", "is exact", faulty{lookup: func(o *bridle.OrderState, _ *error) { o.Filled = decimal.Zero }}},
		"counts shrinking as a fill": {"ResizedOrder", "only what traded", faulty{
			snapshot: eachOrder(func(o *bridle.OrderState) { o.Filled = num(0.5) }),
		}},
		"reports a stop's whole size": {"OversizedStop", "only what traded", faulty{lookup: func(o *bridle.OrderState, _ *error) { o.Filled = o.Size }}},
		"truncates silently": {"ManyOrders", "lists every order", faulty{
			snapshot: func(s *bridle.Snapshot) { s.Orders = s.Orders[:min(len(s.Orders), 100)] },
		}},
		"widens a trigger's limit": {"TriggerLimit", "no further than its Price", faulty{ticket: func(t *bridle.Ticket) {
			if t.Kind == bridle.StopLoss {
				t.Price = num(1800)
			}
		}}},
		"shows dormant stops as armed": {"BracketResting", "dormant until", faulty{
			snapshot: eachOrder(func(o *bridle.OrderState) { o.Status = bridle.Open }),
		}},
		"omits the trigger": {"StopOfLong", "the snapshot lists", faulty{
			snapshot: eachOrder(func(o *bridle.OrderState) { o.Trigger = decimal.Zero }),
		}},
		"claims a full fill": {"Immediate", "Filled is 2.5", faulty{states: func(s []bridle.OrderState) { s[0].Filled = s[0].Size }}},
		"lets a stop chase a gap": {"Gap", "limited to its Price", faulty{ticket: func(t *bridle.Ticket) {
			if t.Kind == bridle.StopLoss {
				t.Price = num(1000)
			}
		}}},
		"gives up on an order early": {"LookupUnknown", "before expiry", faulty{lookup: func(_ *bridle.OrderState, err *error) {
			if errors.Is(*err, bridle.ErrOutcomeUnknown) {
				*err = bridle.ErrNotPlaced
			}
		}}},
		"renames fills in the stream": {"Immediate", "under the same ID", faulty{event: func(e bridle.Event) bridle.Event {
			if fill, ok := e.(bridle.FillEvent); ok {
				fill.ID += "/stream"
				return fill
			}
			return e
		}}},
	} {
		t.Run(name, func(t *testing.T) {
			h := paperHarness(nil)
			c.venue.Venue = h.Venue
			h.Venue = c.venue

			v, done := &failureRecorder{T: t}, make(chan struct{})
			go func() {
				defer close(done)
				rules[slices.IndexFunc(rules, func(r rule) bool { return r.name == c.rule })].run(v, h)
			}()
			<-done
			assert.Contains(t, v.failure, "broken rule: ")
			assert.Contains(t, v.failure, c.expectedText)
		})
	}
}
